"""A seeded population of simulated arms, tasks and drivers, with the true loads.

The estimator is trained and scored on it. If the estimator fails on a real arm, the physics that
caused the failure belongs here.
"""
