"""Checks of a joint state stream that use only the robot file and the measurements."""
