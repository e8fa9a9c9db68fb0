"""Trajectories for the tests, and their interpolation by SciPy."""

import numpy as np
from scipy.interpolate import BPoly

from robot_statics import Trajectory

UR_POSE = np.array([0.3, -1.2, 1.5, -1.8, -1.4, 0.2])


def lift(acceleration=10.0):
    """The pendulum leaves the level at a constant acceleration, and brakes as hard."""
    time, peak = np.array([0, 0.1, 0.2]), 0.1 * acceleration
    position, velocity = np.array([[0], [0.05], [0.1]]) * peak, np.array([[0], [peak], [0]])
    return Trajectory(("hinge",), time, position, velocity)


def swings(robot, points=6, seconds=3.0, swing=0.5, centre=UR_POSE):
    """A smooth motion from rest to rest, with velocities and accelerations."""
    time, rate = np.linspace(0, seconds, points), np.pi / seconds
    turns = 1 + np.arange(len(robot.joints)) % 3
    angle = rate * turns * time[:, None]
    return Trajectory(
        robot.joints,
        time,
        centre - swing * np.cos(angle) / turns,
        swing * rate * np.sin(angle),
        swing * rate**2 * turns * np.cos(angle),
    )


def states_at(trajectory, time):
    """Position, velocity and acceleration between the waypoints."""
    fields = trajectory.position, trajectory.velocity, trajectory.acceleration
    known = np.stack([values for values in fields if values is not None], axis=1)
    curve = BPoly.from_derivatives(trajectory.time, known)
    return curve(time), curve(time, 1), curve(time, 2)
