"""Measurements of speed and accuracy. Not installed with the package."""
