"""The terms of the equation of motion for a whole recording, low-passed without lag."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from robot_statics.estimation.filters import dahl_states, zero_phase
from robot_statics.estimation.observer import Terms
from robot_statics.mechanics.dynamics import link_torque
from robot_statics.mechanics.statics import weight_torque
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Recording

NARROWING = 0.55
"""The share of the live bandwidth that is kept. With no lag to pay, a quieter filter is better."""

_STEP = 0.01  # Of the grid, s, unless the bandwidth needs a finer one.
_OTHERS_TOLERANCE = 0.002  # Other joints are placed anew after this much travel, rad or m.


class SmoothTerms:
    """A clean stretch on an even grid. Arrays have a row for each of its instants.

    Attributes:
        time: Of the grid, s. It covers the stretch.
        step: Between its instants, s.
        terms: The filtered terms.
        measured: The filtered effort as joint torque, N m or N.
    """

    def __init__(self, robot: Robot, stretch: Recording) -> None:
        """Take a stretch from ``clean_recording``."""
        bandwidth, drive, stamps = (
            robot.settings["estimate.bandwidth"],
            robot.transmission,
            stretch.time,
        )
        assert stretch.velocity is not None
        assert stretch.effort is not None
        self.step = step = min(_STEP, 0.45 / bandwidth)
        bandwidth *= NARROWING
        self.time = stamps[0] + step * np.arange(int((stamps[-1] - stamps[0]) / step) + 2)
        travel = drive.motor_velocity(stretch.position, stretch.velocity)
        travel = travel * np.diff(stamps, prepend=stamps[0] - 0.01)[:, None]
        direction = dahl_states(travel / robot.friction.presliding)
        q = interpolated(self.time, stamps, stretch.position)
        rates = np.hstack([stretch.velocity, stretch.effort, direction])
        v, effort, direction = np.hsplit(_averaged(self.time, stamps, rates), 3)
        a = np.gradient(v, step, axis=0)
        others = {
            name: np.interp(self.time, stamps, x) for name, x in stretch.other_positions.items()
        }
        links, removed = _link_torques(robot, q, v, a, others)
        measured = Driver(robot).joint_torque(q, effort)
        raw = np.hstack([direction, v, a, links - removed - measured, links, measured])
        direction, v, a, imbalance, links, self.measured = np.hsplit(
            zero_phase(raw, step, bandwidth), 6
        )
        imbalance, load = drive.motor_torque(q, imbalance), drive.motor_torque(q, links)
        self.terms = Terms(
            direction, drive.motor_velocity(q, v), drive.motor_velocity(q, a),
            imbalance, np.gradient(imbalance, step, axis=0),
            load, np.gradient(load, step, axis=0), q, v, a,
            None if drive.direct else drive.jacobian(q),
        )  # fmt: skip
        self._by_row = np.stack(self.terms[:-1], axis=1)

    def at(self, row: int) -> Terms:
        """Return the terms of one instant."""
        to_joints = self.terms.joint_from_motor
        if to_joints is not None and to_joints.ndim == 3:
            to_joints = to_joints[row]
        return Terms._make((*self._by_row[row], to_joints))


def interpolated(at: Array, known_at: Array, values: Array) -> Array:
    """Return the rows of ``values`` joined by straight lines, and held beyond the ends."""
    place = np.interp(at, known_at, np.arange(len(known_at)))
    before = place.astype(int)
    result = np.diff(values, axis=0, append=values[-1:]).take(before, axis=0)
    result *= (place - before).reshape(-1, *[1] * (values.ndim - 1))
    result += values.take(before, axis=0)
    return result


def _averaged(grid: Array, stamps: Array, values: Array) -> Array:
    """Return the mean of ``values`` around each instant, so that fast noise does not alias."""
    step = grid[1] - grid[0]
    if len(stamps) < 1.5 * len(grid):
        return interpolated(grid, stamps, values)
    edges = np.r_[grid[0] - step, (stamps[1:] + stamps[:-1]) / 2, grid[-1] + step] - grid[0]
    area = np.zeros((len(edges), values.shape[1]))
    np.cumsum(values * np.diff(edges)[:, None], axis=0, out=area[1:])
    cells = step * (np.arange(len(grid) + 1) - 0.5)
    return np.diff(interpolated(cells, edges, area), axis=0) / step


def _link_torques(robot: Robot, q: Array, v: Array, a: Array, others: dict[str, Array]) -> Array:
    """Return the torque that moves the links, and any gravity that the driver took out."""
    torques, state = np.zeros((2, *q.shape)), robot.state
    places = np.round(np.reshape(list(others.values()), (-1, len(q))) / _OTHERS_TOLERANCE)
    changes = np.flatnonzero(np.diff(places).any(axis=0)) + 1
    for start, end in pairwise([0, *changes, len(q)]):
        robot.set_other_positions({name: values[start] for name, values in others.items()})
        torques[0, start:end] = link_torque(robot, q[start:end], v[start:end], a[start:end])
        if not robot.settings["effort.includes_gravity"]:
            torques[1, start:end] = weight_torque(robot, q[start:end])
    robot.set_state(state)
    return torques
