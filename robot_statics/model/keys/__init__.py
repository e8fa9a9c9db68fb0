"""The robot file's keys, each declared once with its type, bounds and description."""
