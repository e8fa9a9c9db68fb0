"""Fitting a model, a payload or a force sensor, and the motions that make it work."""
