"""The robot-statics command: one module for each of its commands."""
