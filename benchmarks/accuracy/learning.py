"""How well the estimator learns an arm, and whether it still feels a load afterwards."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import robot_statics as rs
from benchmarks.accuracy.real import MOVING_SPEED, add_force
from benchmarks.accuracy.recordings import Library

Force = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives a force in the root's axes, N, for the time since it began and the tool's velocity."""


@dataclass(frozen=True)
class Quietness:
    """Figures of free motion, over the moving rows after the first 5 s of them: N m, N, shares.

    ``resting_rms`` is the false force of the other rows from then on, if they last a second.
    """

    joint_rms: float
    force_median: float
    force_rms: float
    force_peak: float
    coverage: float
    contact_share: float
    resting_rms: float | None


@dataclass(frozen=True)
class Hearing:
    """What is left of an added force in its last 5 s: its share, and the median error in N."""

    kept: float
    error: float
    coverage: float


def bare(library: Library, arm: str) -> rs.Robot:
    """Return an arm with its URDF and gains. Only the UR10e is known to carry no tool."""
    return library.load_robot(arm, {"learning.adopt_tool": arm != "ur10e"})


def whole_xmate(library: Library) -> rs.Recording:
    """Return the xMate's motion, which is stored in two halves."""
    halves = [library.read_recording("xmate3", name) for name in ("first", "last")]
    fields = "time", "position", "velocity", "effort"
    return rs.Recording(*(np.concatenate([vars(h)[name] for h in halves]) for name in fields))


def motion_time(recording: rs.Recording) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows move, and for how many seconds the arm has moved at each."""
    moves = np.abs(recording.velocity).max(axis=1) > MOVING_SPEED
    return moves, np.cumsum(moves * np.diff(recording.time, prepend=recording.time[0]))


def quietness(robot: rs.Robot, recording: rs.Recording) -> Quietness:
    """Return the figures of a free motion."""
    found, (moves, moved) = rs.replay(robot, recording), motion_time(recording)
    rows = moves & (moved > 5)
    sizes, rests = np.linalg.norm(found.wrench[:, :3], axis=1), ~moves & (moved > 5)
    force, rest_time = sizes[rows], np.gradient(recording.time)[rests].sum()
    return Quietness(
        joint_rms=np.sqrt(np.mean(found.external_torque[rows] ** 2)),
        force_median=np.median(force),
        force_rms=np.sqrt(np.mean(force**2)),
        force_peak=force.max(),
        coverage=np.mean(np.abs(found.wrench[rows, :3]) <= 2 * found.sigma[rows, :3]),
        contact_share=found.contact[rows].mean(),
        resting_rms=np.sqrt(np.mean(sizes[rests] ** 2)) if rest_time >= 1 else None,
    )


def step(force: np.ndarray) -> Force:
    """Return a constant force."""
    return lambda since, velocity: np.tile(force, (len(since), 1))


def ramp(rate: np.ndarray) -> Force:
    """Return a force that grows at ``rate``, N/s."""
    return lambda since, velocity: np.outer(since, rate)


def drag(size: float) -> Force:
    """Return a force against the tool's motion, which fades below 2 cm/s."""
    return lambda since, v: -size * v / np.hypot(np.linalg.norm(v, axis=1, keepdims=True), 0.02)


def with_force(
    robot: rs.Robot, recording: rs.Recording, force: Force, on: np.ndarray
) -> tuple[rs.Recording, np.ndarray]:
    """Return the recording with a force's torques added on some rows, and it in the tool's axes."""
    time, jacobian = recording.time, rs.jacobian(robot, recording.position)[:, :3]
    velocity = np.einsum("tij,tj->ti", jacobian, recording.velocity)
    return add_force(robot, recording, force(time - time[on][0], velocity) * on[:, None])


def hearing(robot: rs.Robot, recording: rs.Recording, force: Force) -> Hearing:
    """Add a force to real efforts after 8 s of motion, for 20 s or as long as they last."""
    on = motion_time(recording)[1] > 8
    rows = recording.time < recording.time[on][0] + 20
    loaded, truth = with_force(robot, recording.rows(rows), force, on[rows])
    last = loaded.time > loaded.time[-1] - 5
    found = rs.replay(robot, loaded)
    felt, truth = found.wrench[last, :3], truth[last]
    return Hearing(
        kept=float((felt * truth).sum() / (truth * truth).sum()),
        error=float(np.median(np.linalg.norm(felt - truth, axis=1))),
        coverage=float(np.mean(np.abs(felt - truth) <= 2 * found.sigma[last, :3])),
    )
