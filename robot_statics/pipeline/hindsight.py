"""Feeding finished recordings to the smoother, in overlapping parts so that memory stays flat."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.adaptive_model import Learning
from robot_statics.estimation.contact import Contact
from robot_statics.estimation.force_sensor import ForceSensor
from robot_statics.estimation.gaussian import lapack
from robot_statics.estimation.offline_gain_check import OfflineGainCheck
from robot_statics.estimation.smoothing import Smoother
from robot_statics.estimation.stamps import StampStatistics
from robot_statics.estimation.status import Notes
from robot_statics.estimation.stretches import DROPPED, REPEATED, clean_rows
from robot_statics.io.reading import joined
from robot_statics.io.source import Findings, Source
from robot_statics.mechanics.statics import weight_torque
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.model.samples import ImuEvent, PayloadEvent, Recording
from robot_statics.model.state import RobotState
from robot_statics.pipeline.inputs import BaseImu
from robot_statics.pipeline.parallel import parallel_map, read_ahead
from robot_statics.pipeline.player import compensated
from robot_statics.pipeline.replay_result import Replay, Signals
from robot_statics.validation.status import Fault, Status

PART_SAMPLES = 30_000
MAX_JOBS = 4
"""At most this many processes share a recording, as each holds a part in memory."""
OVERLAP = 3.0
"""How much of its neighbours a part is smoothed with, s."""
MAX_KEPT_SAMPLES = 300_000
"""Up to this many samples stay in memory after learning. The rest are read again."""

_STEADY_GRAVITY = 0.15  # m/s² RMS
_MOVING_BASE = Fault(
    Status.BAD_IMU,
    "Smoothing needs a steady base, and the IMU shows none. Replay it as it was live.",
)


class _Part(NamedTuple):
    """Some rows of a recording, and what the smoother needs in order to estimate them.

    Attributes:
        block: The rows as they were recorded.
        stretches: Good samples, each after its row numbers in ``block``. They go beyond its ends.
        status: Of each row, as in ``Cleaned``.
        reasons: For each status.
        state: The payload and gravity.
        notes: What was wrong with the recording up to its end, but withholds nothing.
    """

    block: Recording
    stretches: list[tuple[Array, Recording]]
    status: Array
    reasons: dict[Status, str]
    state: RobotState
    notes: Notes


class Hindsight:
    """One smoother for all of an arm's recordings. Each has a number of its own.

    Attributes:
        robot: The arm. Its state follows the part that is being worked on.
    """

    def __init__(self, robot: Robot) -> None:
        """Start with nothing learnt."""
        self.robot, self._smoother, self._first_state = robot, Smoother(robot), robot.state
        self._kept: dict[int, tuple[list[_Part], Findings]] = {}
        self._samples = 0

    def learn(self, number: int, source: Source, jobs: int) -> None:
        """Learn from a recording. With several jobs, another process reads and conditions it."""
        parts: list[_Part] = []

        def stretches(read: Iterable[_Part]) -> Iterator[Recording]:
            for part in read:
                self.robot.set_state(part.state)
                self._samples += len(part.status)
                parts[:] = [*parts, part] if self._samples <= MAX_KEPT_SAMPLES else []
                yield from (stretch.rows(_inside(rows, part)) for rows, stretch in part.stretches)

        with read_ahead(source, self._parts(number, source), jobs) as read:
            lapack()  # Its slow import fills the wait for the first part.
            self._smoother.learn(stretches(read))
        if parts:
            self._kept[number] = parts, source.findings

    @property
    def learning(self) -> Learning:
        """How far learning has come."""
        return self._smoother.learning

    def learned_robot(self) -> Robot:
        """Return the robot with what has been learnt."""
        return self._smoother.learned_robot()

    def blocks(
        self, number: int, source: Source, result: Replay, jobs: int
    ) -> Iterator[tuple[Recording, Signals]]:
        """Yield each part of a recording with its outputs, then complete ``result``."""
        parts: Iterable[_Part]
        if number in self._kept:
            parts, source.findings = self._kept[number]
        else:
            parts = self._parts(number, source)
        answers = parallel_map(self._estimate, parts, min(jobs, MAX_JOBS))
        learning, payload = self.learning, result.robot.payload
        for part, (status, reasons, outputs, contacts) in answers:
            result.robot.set_state(part.state)
            if part.state.payload != payload:
                payload = part.state.payload
                result.payloads.append((result.samples, payload))
            for contact, continues in contacts:
                result.join_contact(contact, continues=continues)
            for kind, reason in reasons.items():
                if withheld := int(np.sum(status == kind)):
                    result.note_withheld(kind, reason, withheld)
            _count_stamps(result.pace, part.block.time[~np.isin(status, DROPPED)])
            yield part.block, outputs | {"learning": np.full(len(status), learning.progress)}
        result.learning, result.smoothed = learning.summary if learning.enabled else "", True
        result.finish(part.notes.summary())

    def _estimate(
        self, part: _Part
    ) -> tuple[Array, dict[Status, str], Signals, list[tuple[Contact, bool]]]:
        """Return a part's final statuses, their reasons, its outputs, and its contacts.

        Each contact comes with whether it began before the part.
        """
        self.robot.set_state(part.state)
        contacts = []
        block, status, reasons = part.block, part.status.copy(), dict(part.reasons)
        count, n = block.position.shape
        shapes = {"external_torque": [n], "measured_torque": [n], "wrench": [6], "sigma": [6]}
        shapes |= {"force": [3], "payload_mass": [], "payload_mass_error": []}
        found = {name: np.full((count, *shape), np.nan) for name, shape in shapes.items()}
        found["contact"] = np.zeros(count, dtype=bool)
        for rows, stretch in part.stretches:
            smoothed, inside = self._smoother.estimate(stretch), _inside(rows, part)
            if smoothed.fault:
                status[rows[inside]], reasons[smoothed.fault.status] = smoothed.fault
                continue
            for name, values in found.items():
                values[rows[inside]] = getattr(smoothed, name)[inside]
            first, last = stretch.time[inside][[0, -1]]
            for contact in smoothed.contacts:
                ended = contact if contact.end else replace(contact, end=float(stretch.time[-1]))
                if contact.start <= last and (ended.end or last) >= first:
                    contacts.append((ended, contact.start < first))
        if (status == REPEATED).any():  # They get the last estimate again, as they do live.
            last_new = np.maximum.accumulate(np.where(status == REPEATED, 0, np.arange(count)))
            status, found = status[last_new], {name: x[last_new] for name, x in found.items()}
        found |= {"time": block.time, "valid": status == Status.VALID}
        return status, reasons, found | self._at_each_pose(block, status), contacts

    def _at_each_pose(self, block: Recording, status: Array) -> Signals:
        """Return the gravity torque, and any force sensor's reading as ``Replay`` has it."""
        robot = self.robot
        rows = np.flatnonzero(~np.isin(status, DROPPED))
        q = Driver(robot).joint_positions(block.position[rows])
        found = {"gravity_torque": np.full(block.position.shape, np.nan)}
        moves = np.zeros(len(rows), dtype=bool)
        for values in block.other_positions.values():
            moves |= np.diff(values[rows], prepend=np.nan) != 0
        for start, end in pairwise(np.unique([0, *np.flatnonzero(moves), len(rows)])):
            robot.set_other_positions({j: x[rows[start]] for j, x in block.other_positions.items()})
            if robot.has_mass:
                found["gravity_torque"][rows[start:end]] = weight_torque(robot, q[start:end])
        if block.wrench is not None:
            found["sensor_wrench"] = sensed = block.wrench.copy()
            if "force_sensor.mass" in robot.settings:
                sensor, sensed[:] = ForceSensor(robot), np.nan
                for row, pose in zip(rows, q, strict=True):
                    sensed[row] = compensated(sensor, pose, block.wrench[row])
        return found

    def _parts(self, number: int, source: Source) -> Iterator[_Part]:
        """Yield a recording's parts, conditioned, with the robot in the state of each."""
        robot, notes, driver_starts = self.robot, Notes(), 0
        robot.set_state(self._first_state)
        gain_check = OfflineGainCheck(robot)
        for window, body in _windows(robot, source):
            cleaned, fault = clean_rows(robot, window, notes), _take_gravity(robot, window)
            stretches, status, is_first, reasons, _ = (
                cleaned if fault else gain_check.withhold_faults(cleaned, body)
            )
            if fault:
                status[status == Status.VALID], reasons[fault.status] = fault
                stretches = []
            # The smoother judges effort anew under each name, and a new driver may change its unit.
            is_first[: body.start] = False
            starts = driver_starts + np.cumsum(is_first)
            driver_starts = starts[body.stop - 1]
            named = [
                (rows - body.start, replace(stretch, name=f"{number}/{starts[rows[0]]}"))
                for rows, stretch in stretches
                if ((rows >= body.start) & (rows < body.stop)).any()
            ]
            yield _Part(window.rows(body), named, status[body], reasons, robot.state, notes)


def _inside(rows: Array, part: _Part) -> slice:
    """Return which of a stretch's rows are the part's own."""
    return slice(*np.searchsorted(rows, [0, len(part.status)]))


def _windows(robot: Robot, source: Source) -> Iterator[tuple[Recording, slice]]:
    """Yield runs of rows, with the slice of each that is no overlap. Each payload starts a run."""
    pending: list[Recording] = []
    done = 0
    for block in source.blocks(robot):
        declared = {row: e for row, e in block.events if isinstance(e, PayloadEvent)}
        for start, end in pairwise(sorted({0, *declared, len(block.time)})):
            if start in declared:
                if pending:
                    window = joined(pending, robot, source)
                    yield window, slice(done, len(window.time))
                pending, done = [], 0
                robot.set_payload(*declared[start])
            pending.append(block.rows(slice(start, end)))
        if sum(len(piece.time) for piece in pending) >= PART_SAMPLES:
            window = joined(pending, robot, source)
            count = len(window.time)
            is_near = np.abs(window.time[-count // 4 :] - window.time[-1]) <= OVERLAP
            overlap = max(int(is_near.sum()), 1)
            yield window, slice(done, count - overlap)
            pending, done = [window.rows(slice(count - 2 * overlap, None))], overlap
    window = joined(pending, robot, source)
    yield window, slice(done, len(window.time))


def _take_gravity(robot: Robot, window: Recording) -> Fault | None:
    """Give the robot the mean gravity that an IMU read, or return why one gravity will not do."""
    events = [event for _, event in window.events if isinstance(event, ImuEvent)]
    imu, readings = BaseImu(robot), []
    for event in events[:: 1 + len(events) // 500]:
        with suppress(RobotStaticsError):
            readings.append(imu.gravity(*event))
    if not readings:
        return None
    if faults := [reading for reading in readings if isinstance(reading, Fault)]:
        return faults[0]
    gravity = np.array(readings)
    robot.set_gravity(gravity.mean(axis=0))
    return _MOVING_BASE if np.linalg.norm(gravity.std(axis=0)) > _STEADY_GRAVITY else None


def _count_stamps(pace: StampStatistics, time: Array) -> None:
    if len(time):
        pace.step(float(time[0]))
    if len(time) > 1:
        pace.extend(time[1:].tolist())
    pace.review()
