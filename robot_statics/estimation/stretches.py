"""A whole recording through the conditioner, with the benefit of hindsight."""

from __future__ import annotations

from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.conditioning import Conditioner, Sample
from robot_statics.estimation.filters import GAP
from robot_statics.estimation.status import Notes
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Recording
from robot_statics.validation.effort_step import EffortStep
from robot_statics.validation.status import Status

DROPPED = (Status.BAD_STAMP, Status.BAD_POSITION, Status.POSITION_JUMP)
"""The statuses of rows whose stamp and pose are not believed."""
REPEATED = -1
"""In place of a status, for a row whose stamp repeats the last one or comes before it."""

_HINDSIGHT = 0.6  # s. A fault that takes time to show may have begun this much earlier.


class Cleaned(NamedTuple):
    """What the conditioner makes of a recording.

    Attributes:
        stretches: The row numbers of each unbroken run of good samples, and that run.
        status: Of each row: the value of a ``Status``, or `REPEATED`.
        is_first: Whether each row may be another driver's than the one before.
        reasons: For each status that a row has.
        effort_steps: Each step in effort that may be a change of gain, by its row.
    """

    stretches: list[tuple[Array, Recording]]
    status: Array
    is_first: Array
    reasons: dict[Status, str]
    effort_steps: dict[int, EffortStep]


def clean_recording(robot: Robot, recording: Recording) -> list[Recording]:
    """Return the unbroken stretches of a recording's good samples, on the joints' side.

    Their angles do not wrap, and their velocity is always present and mended. Effort stays as the
    driver reported it, and its gain is not needed. Each has all the causes in ``problems``.

    Raises:
        RobotStaticsError: No sample is good.
    """
    notes = Notes()
    stretches, status, _, reasons, _ = clean_rows(robot, recording, notes)
    problems = (
        *(f"{np.sum(status == kind)} samples are left out: {why}" for kind, why in reasons.items()),
        *notes.summary(),
    )
    if not stretches:
        raise RobotStaticsError(f"{recording.name} has no usable sample. {' '.join(problems)}")
    return [replace(stretch, problems=problems) for _, stretch in stretches]


def clean_rows(robot: Robot, recording: Recording, notes: Notes) -> Cleaned:
    """Return `clean_recording`'s stretches with what became of each row, and add to ``notes``."""
    time, driver = recording.time, Driver(robot)
    q, v = recording.position, recording.velocity
    if driver.reports_motors:
        q, known = np.array(q, dtype=float), (np.abs(q) < 1e6).all(axis=1)
        q[known] = driver.joint_positions(q[known])
        if v is not None:
            v = np.array(v, dtype=float)
            v[known] = driver.joint_velocity(q[known], v[known])
    on_joints = replace(recording, position=q, velocity=v, events=())
    status, is_first, is_mended, reasons, steps = _conditioned(Conditioner(robot, notes), on_joints)
    for frozen in (Status.FROZEN_EFFORT, Status.FROZEN_POSITION):
        status[_leads_up_to(time, status == frozen) & (status == Status.VALID)] = frozen
    rows = np.flatnonzero(status == Status.VALID)
    dt = np.diff(time[rows])
    is_break = (dt <= 0) | (dt >= GAP) | (np.diff(np.cumsum(is_first)[rows]) > 0)
    runs = np.split(rows, np.flatnonzero(is_break) + 1) if rows.size else []
    stretches = [(run, _mended(robot, on_joints.rows(run), is_mended[run])) for run in runs]
    reasons = {kind: why for kind, why in reasons.items() if kind in status}
    return Cleaned(stretches, status, is_first, reasons, steps)


def _conditioned(
    conditioner: Conditioner, recording: Recording
) -> tuple[Array, Array, Array, dict[Status, str], dict[int, EffortStep]]:
    """Return each row's status, the tracks' first rows, the wrong velocities, reasons and steps."""
    time, q, v, effort = recording.time, recording.position, recording.velocity, recording.effort
    reasons, steps, check, change_count = {}, {}, conditioner.effort_check, 0
    status, is_first = np.zeros(len(time), dtype=int), np.zeros(len(time), dtype=bool)
    is_mended, is_wrong = np.full(q.shape, v is None), np.zeros(q.shape, dtype=bool)
    optional = (repeat(None) if values is None else values for values in (v, effort))
    for row, state in enumerate(zip(time.tolist(), q, *optional, strict=False)):
        sample = conditioner.clean(*state)
        if isinstance(sample, Sample):
            if sample.position is state[1]:  # It was usual, and has passed as it is.
                continue
            if v is not None:
                is_mended[row] = sample.velocity != state[2]
                is_wrong[row] = is_mended[row] & conditioner.velocity_check.has_changed
        elif sample is None:
            status[row] = REPEATED
            continue
        else:
            status[row], reasons[sample.status] = sample
            if sample.status in DROPPED:
                continue
        is_first[row], change_count = check.change_count > change_count, check.change_count
        if check.last_step:
            steps[row], check.last_step = check.last_step, None
        if conditioner.continuity.is_new:
            first = row  # The rows that were held back until the new pose had lasted are good.
            while status[first - 1] == Status.POSITION_JUMP and effort is not None:
                is_whole = np.isfinite(effort[first - 1]).all() and effort[first - 1].any()
                if not (is_whole and conditioner.continuity.since <= time[first - 1] < time[first]):
                    break
                first -= 1
                status[first], is_mended[first] = Status.VALID, is_mended[row]
            is_first[row], is_first[first] = False, True
    for joint in np.flatnonzero(is_wrong.any(axis=0)):
        is_mended[:, joint] |= _leads_up_to(time, is_wrong[:, joint])
    conditioner.finish()
    return status, is_first, is_mended, reasons, steps


def _leads_up_to(time: Array, is_marked: Array) -> Array:
    """Return which rows are marked, or come shortly before one that is."""
    marked = np.flatnonzero(is_marked)
    if not marked.size:
        return is_marked
    following = marked[np.searchsorted(marked, np.arange(marked[-1] + 1))]
    is_near = np.abs(time[following] - time[: len(following)]) < _HINDSIGHT
    return np.pad(is_near, (0, len(time) - len(following)))


def _mended(robot: Robot, stretch: Recording, is_mended: Array) -> Recording:
    """Return a stretch with its angles unwrapped, and differenced where ``is_mended`` says."""
    q, v = stretch.position, stretch.velocity
    if (np.abs(np.diff(q, axis=0)) > np.pi).any():
        q = np.where(robot.prismatic, q, np.unwrap(q, axis=0))
    rates = np.diff(q, axis=0) / np.diff(stretch.time)[:, None]
    rates = np.vstack([rates[:1], rates]) if len(rates) else 0 * q
    v = rates if v is None else np.where(is_mended | ~np.isfinite(v), rates, v)
    return replace(stretch, position=q, velocity=v)
