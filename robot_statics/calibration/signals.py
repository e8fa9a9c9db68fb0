"""Recordings as rows to fit: the terms of the equation of motion, filtered as the estimator does.

Samples are averaged onto an even grid first, so the cost follows the duration and not the rate.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from robot_statics.calibration.recordings import SETTLING, Reader
from robot_statics.estimation.filters import dahl_states, filtered_rows
from robot_statics.estimation.regressor import link_regressor
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Recording

STEP = 0.01
"""Of the grid, s."""
PRESLIDING = 2e-4 * 2.0 ** np.arange(-2, 6)
"""Joint travels over which dry friction may turn round, rad or m."""
MAX_ROWS = 3000
CORRELATION_TIME = 0.3
"""Model errors closer in time than this count as one sample, s."""
# Model errors are also equal in states this close: rad or m, and rad/s or m/s.
_POSITION_RADIUS, _VELOCITY_RADIUS = 0.025, 0.1
_CHUNK_VALUES = 500_000


@dataclass(frozen=True)
class Signals:
    """Filtered terms with one row per kept instant. Torques are on the joint side, N m or N.

    Attributes:
        time: s from the start, with the recordings end to end, shape (rows,).
        take: Which recording the row is from, shape (rows,).
        mass: Of the declared payload, kg, shape (rows,).
        position: Of the joints, shape (rows, n).
        velocity: Of the motors, shape (rows, n).
        acceleration: Of the motors, shape (rows, n).
        effort: As reported, shape (rows, n).
        silent: The share of its samples that were exactly zero, shape (rows, n).
        reading: Of a force sensor, in the tool frame, shape (rows, 6); NaN where there is none.
        links: What the robot's present model needs to move its links, less any gravity that the
            driver took out, shape (rows, n).
        carried: The same with nothing taken out: the load that friction grows with.
        regressor: ∂links/∂(Pinocchio's ten parameters of each chosen body), (rows, n, 10 bodies).
        direction: Sign of each motor's dry friction, shape (rows, n, choices): for the robot's
            own presliding travel, then for each of `PRESLIDING`.
        travelled: By each motor since the start or the last gap, shape (rows, n).
        contact: JᵀF of a contact that is known, shape (rows, n); zero until a fit fills it in.
    """

    time: Array
    take: Array
    mass: Array
    position: Array
    velocity: Array
    acceleration: Array
    effort: Array
    silent: Array
    reading: Array
    links: Array
    carried: Array
    regressor: Array
    direction: Array
    travelled: Array
    contact: Array

    @cached_property
    def sample_weights(self) -> Array:
        """Weights, shape (rows,), that sum to 1 in each group of correlated rows.

        The model's error is a function of the state, so a wait or a repeated cycle counts once.
        """
        position, velocity = self.position / _POSITION_RADIUS, self.velocity / _VELOCITY_RADIUS
        state = np.column_stack([position, velocity, 2 * np.sign(self.mass)])
        state_and_time = np.column_stack([state, self.time / CORRELATION_TIME])
        total_count, pass_count = (
            KDTree(points).query_ball_point(points, 1, p=np.inf, return_length=True)
            for points in (state, state_and_time)
        )
        return np.minimum(self.time_weight * pass_count, 1) / total_count

    @property
    def time_weight(self) -> float:
        """The share of `CORRELATION_TIME` that one row covers, at most 1."""
        return min(float(np.median(np.diff(self.time))) / CORRELATION_TIME, 1)

    @property
    def has_measured_contact(self) -> Array:
        """Whether each row is from a recording with a known ``contact``, shape (rows,)."""
        return np.isin(self.take, self.take[self.contact.any(axis=1)])

    def select_rows(self, rows: Array) -> Signals:
        """Return the rows that indices or a mask select."""
        return Signals(*(getattr(self, field.name)[rows] for field in fields(self)))


def read_signals(reader: Reader, robots: Sequence[Robot], bodies: Sequence[int]) -> Signals:
    """Return the rows of recordings, evenly thinned where they are long.

    Args:
        reader: The recordings.
        robots: For each of them, the robot with the payload that it carried.
        bodies: The Pinocchio joints whose bodies the regressor covers.
    """
    parts, elapsed = [], 0.0
    for index, robot in enumerate(robots):
        moved = robot.copy()  # The recording places its other joints.
        for piece in reader.stretches(robot, index):
            start, elapsed = elapsed, elapsed + piece.time[-1] - piece.time[0]
            part = _piece_signals(moved, piece, bodies, _stride(elapsed))
            parts.append(replace(part, time=part.time + start, take=part.take + index))
    # The length was not known at the start, so the early parts have more rows than their share.
    steps = np.concatenate([part.time for part in parts]) / STEP
    kept = np.unique((steps + 0.5) // _stride(elapsed), return_index=True)[1]
    columns = (np.concatenate([vars(part)[f.name] for part in parts]) for f in fields(Signals))
    return Signals(*(column[kept] for column in columns))


def probe_signals(robot: Robot, q: Array, v: Array, a: Array, bodies: Sequence[int]) -> Signals:
    """Return rows for unrelated states, each of shape (rows, n), with zero time and effort."""
    drive, zero = robot.transmission, np.zeros(len(q))
    terms = _link_terms(robot, robot.joint_map.positions(q), v, a, bodies)
    speed = drive.motor_velocity(q, v)
    return Signals(
        time=zero,
        take=zero,
        mass=zero,
        position=q,
        velocity=speed,
        acceleration=drive.motor_acceleration(q, v, a),
        effort=0 * q,
        silent=0 * q,
        reading=np.full((len(q), 6), np.nan),
        links=terms[..., 0],
        carried=terms[..., 1],
        regressor=terms[..., 2:],
        direction=np.sign(speed)[..., None],
        travelled=np.abs(speed),
        contact=0 * q,
    )


def under_gravity(
    signals: Signals, robots: Sequence[Robot], bodies: Sequence[int], gravity: Array
) -> Signals:
    """Return the rows as `read_signals` would have, had ``robots`` had another gravity."""
    changes = []
    for index, robot in enumerate(robots):
        q, tilted = signals.position[signals.take == index], robot.copy()
        tilted.set_gravity(gravity - robot.gravity)
        if len(q):
            changes.append(_link_terms(tilted, robot.joint_map.positions(q), 0 * q, 0 * q, bodies))
    change = np.concatenate(changes)
    links, carried = signals.links + change[..., 0], signals.carried + change[..., 1]
    return replace(
        signals, links=links, carried=carried, regressor=signals.regressor + change[..., 2:]
    )


def _stride(duration: float) -> int:
    """Return how many steps of the grid lie between kept rows."""
    return max(2, math.ceil(duration / STEP / MAX_ROWS))


def _piece_signals(robot: Robot, piece: Recording, bodies: Sequence[int], stride: int) -> Signals:
    drive, time = robot.transmission, piece.time - piece.time[0]
    edges = np.arange(0, time[-1], STEP)
    before = np.searchsorted(time[:-1], edges, "right") - 1
    steps = np.diff(time)[:, None]

    def on_grid(values: ArrayLike) -> Array:
        """Average values that each hold from the sample before until their own."""
        flat = values.reshape(len(time), -1)[1:]
        area = np.cumsum(flat * steps, axis=0)[before]
        area -= flat[before] * (time[before + 1] - edges)[:, None]
        return (np.diff(area, axis=0) / STEP).reshape(-1, *values.shape[1:])

    def filtered(values: Array) -> Array:
        return filtered_rows(values, STEP, kept)

    q, v, effort = piece.position, np.asarray(piece.velocity), np.asarray(piece.effort)
    a = on_grid(np.diff(v, axis=0, prepend=v[:1]) / np.vstack([steps[:1], steps]))
    travel = drive.motor_velocity(q, v) * np.diff(time, prepend=0)[:, None]
    lengths = np.column_stack([robot.friction.presliding, np.outer(drive.gear, PRESLIDING)])
    direction = on_grid(dahl_states(travel[..., None] / lengths))
    q, v = on_grid(q), on_grid(v)
    others = {name: on_grid(values) for name, values in piece.other_positions.items()}
    kept = np.arange(round(SETTLING / STEP), len(q), stride)
    parts = []
    chunk = kept // max(100, _CHUNK_VALUES // (10 * robot.model.nv**2))
    for rows in np.split(kept, np.flatnonzero(np.diff(chunk)) + 1):
        span = slice(max(0, rows[0] - round(2 * SETTLING / STEP)), rows[-1] + 1)  # Time to settle.
        positions = _tree_positions(robot, q[span], {j: x[span] for j, x in others.items()})
        terms = _link_terms(robot, positions, v[span], a[span], bodies)
        parts.append(filtered_rows(terms, STEP, rows - span.start))
    terms = np.concatenate(parts)
    reading = np.full((len(kept), 6), np.nan)
    if piece.wrench is not None:
        was_read = filtered(on_grid(np.isfinite(piece.wrench) * 1.0))
        sums = filtered(on_grid(np.nan_to_num(piece.wrench)))
        reading = sums / np.where(was_read > 0.01, was_read, np.nan)
    speed = filtered(drive.motor_velocity(q, v))
    return Signals(
        time=edges[kept + 1],
        take=np.zeros(len(kept)),
        mass=np.full(len(kept), robot.payload.mass),
        position=filtered(q),
        velocity=speed,
        acceleration=filtered(drive.motor_acceleration(q, v, a)),
        effort=filtered(on_grid(effort)),
        silent=on_grid((effort == 0) * 1.0)[kept],
        reading=reading,
        links=terms[..., 0],
        carried=terms[..., 1],
        regressor=terms[..., 2:],
        direction=filtered(direction),
        travelled=np.cumsum(np.abs(speed), axis=0) * stride * STEP,
        contact=0 * speed,
    )


def _tree_positions(robot: Robot, q: Array, others: dict[str, Array]) -> Array:
    if not others:
        return robot.joint_map.positions(q)
    rows = []
    for index, pose in enumerate(q):
        robot.set_other_positions({name: values[index] for name, values in others.items()})
        rows.append(robot.joint_map.positions(pose))
    return np.array(rows)


def _link_terms(robot: Robot, positions: Array, v: Array, a: Array, bodies: Sequence[int]) -> Array:
    """Return the links, carried and regressor of `Signals` side by side, unfiltered."""
    parameters = np.concatenate([b.toDynamicParameters() for b in list(robot.model.inertias)[1:]])
    whole = link_regressor(robot, positions, v, a)
    carried = whole @ parameters
    if not robot.settings["effort.includes_gravity"]:
        whole -= link_regressor(robot, positions, 0 * v, 0 * a)
    columns = (10 * (np.array(bodies)[:, None] - 1) + np.arange(10)).ravel()
    return np.dstack([whole @ parameters, carried, whole[..., columns]])
