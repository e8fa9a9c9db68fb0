"""Feeding a recording to the node's own step, and gathering its answers into arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.adaptive_model import Learning
from robot_statics.estimation.estimate import Estimate
from robot_statics.estimation.force_sensor import ForceSensor
from robot_statics.io.source import Source
from robot_statics.model.arrays import MAX_MAGNITUDE, Array
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Event, PayloadEvent, Recording
from robot_statics.pipeline.replay_result import Replay, Signals
from robot_statics.pipeline.step import Pipeline
from robot_statics.validation.status import Status


class Player:
    """Plays one recording through one pipeline, as the node would have met it.

    Attributes:
        result: Gets the payloads, the contacts and the causes of withheld estimates.
    """

    def __init__(self, robot: Robot, source: Source, *, keep: bool, with_torques: bool) -> None:
        """``with_torques`` asks for the filtered measured torque too, which a report draws."""
        self._pipeline = Pipeline(robot)
        self._robot, self._source, self._with_torques = robot, source, with_torques
        self._sensor = ForceSensor(robot) if "force_sensor.mass" in robot.settings else None
        self._payload = robot.payload
        self._looked_at = self._progress = np.nan
        self.result = Replay(robot, source, self._pipeline.stamps, keep=keep)

    def blocks(self) -> Iterator[tuple[Recording, Signals]]:
        """Yield each block of the recording with its outputs, then complete ``result``."""
        for block in self._source.blocks(self._robot):
            yield block, self._answer(block)
        self.result.learning = self.learning.summary if self.learning.enabled else ""
        self.result.finish(self._pipeline.conditioner.finish())

    @property
    def learning(self) -> Learning:
        """How far learning has come."""
        return self._pipeline.estimator.learning

    def learned_robot(self) -> Robot:
        """Return the robot with what has been learnt so far."""
        return self._pipeline.estimator.learned_robot()

    def _answer(self, block: Recording) -> Signals:
        count, n = block.position.shape
        answer, estimator = self._pipeline.answer, self._pipeline.estimator
        sensor = self._sensor if block.wrench is not None else None
        gravity, values, measured, sensed = (np.full((count, k), np.nan) for k in (n, n + 6, n, 6))
        runs: list[tuple[int, Estimate, list[float]]] = []
        shared: object = self
        for row, state in self._joint_states(block):
            try:
                outputs = answer(*state)
            except RobotStaticsError as error:
                status = Status.BAD_POSITION if np.isfinite(state[0]) else Status.BAD_STAMP
                estimate = Estimate.withheld(state[0], status, str(error))
            else:
                estimate, torque = outputs.estimate, outputs.gravity_torque
                if torque is not None:
                    gravity[row] = torque
                if sensor:
                    sensed[row] = compensated(sensor, outputs.position, block.wrench[row])  # type: ignore[index]
            # All but the torques and the wrench stays the same from one refresh to the next.
            if estimate.uncertainty is not shared or shared is None:
                shared = estimate.uncertainty
                runs.append((row, estimate, self._note_news(row, estimate)))
            if estimate.values is not None:
                values[row] = estimate.values
                if self._with_torques:
                    measured[row] = estimator.measured_torque()
        found = {"time": block.time, "gravity_torque": gravity}
        found |= self._spread(runs, values)
        if self._with_torques:
            found["measured_torque"] = measured
        if block.wrench is not None:
            found["sensor_wrench"] = sensed if sensor else block.wrench
        return found

    def _note_news(self, row: int, estimate: Estimate) -> list[float]:
        """Note what a refresh found, and return the payload's mass, its error and the learning."""
        estimator = self._pipeline.estimator
        if estimator.contact:
            self.result.note_contact(estimator.contact)
        if self._robot.payload is not self._payload:
            self._note_payload(row)
        time, load = estimate.time, estimator.payload_estimate if estimate.valid else None
        if not abs(time - self._looked_at) < 1:  # These take long to put into words.
            self._looked_at = time
            self._progress = estimator.learning.progress if self._with_torques else np.nan
            if load and load.problem:
                self._pipeline.conditioner.notes.add(time, "payload", load.problem)
        return [load.mass, load.mass_error, self._progress] if load else [np.nan] * 3

    def _note_payload(self, row: int) -> None:
        self._payload = self._robot.payload
        self.result.payloads.append((self.result.samples + row, self._payload))

    def _spread(self, runs: list[tuple[int, Estimate, list[float]]], values: Array) -> Signals:
        """Return the signals of every sample, given what each run of them shares."""
        firsts, estimates, news = zip(*runs, strict=True)
        run_of = np.repeat(np.arange(len(runs)), np.diff([*firsts, len(values)]))
        valid = np.array([estimate.valid for estimate in estimates])
        sigma, rotation = np.full((len(runs), 6), np.nan), np.zeros((len(runs), 3, 3))
        for index, estimate in enumerate(estimates):
            if estimate.uncertainty:
                sigma[index] = estimate.uncertainty.sigma
                rotation[index] = estimate.uncertainty.root_from_tool
        withheld = Counter((each.status, each.reason) for each in estimates if not each.valid)
        for (status, reason), count in withheld.items():
            self.result.note_withheld(status, reason, count)
        mass, mass_error, learning = np.array(news)[run_of].T
        return {
            "external_torque": values[:, :-6],
            "wrench": values[:, -6:],
            "force": np.einsum("ijk,ik->ij", rotation[run_of], values[:, -6:-3]),
            "sigma": sigma[run_of],
            "valid": valid[run_of],
            "contact": np.array([estimate.contact for estimate in estimates])[run_of],
            "payload_mass": mass,
            "payload_mass_error": mass_error,
            "learning": learning,
        }

    def _joint_states(self, block: Recording) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """Return each row with the arguments of ``Pipeline.answer``."""
        optional = (repeat(None) if x is None else x for x in (block.velocity, block.effort))
        rows = enumerate(zip(block.time.tolist(), block.position, *optional, strict=False))
        return self._after_events(block, rows) if block.events or block.other_positions else rows

    def _after_events(self, block: Recording, rows: Iterator[Any]) -> Iterator[Any]:
        """Yield each row once the other joints are placed and the events before it have passed."""
        events, others = list(block.events[::-1]), block.other_positions
        have_moved = np.zeros(len(block.time), dtype=bool)
        for values in others.values():
            have_moved |= np.diff(values, prepend=np.nan) != 0
        for has_moved, (row, state) in zip(have_moved.tolist(), rows, strict=True):
            if has_moved:
                self._robot.set_other_positions({name: x[row] for name, x in others.items()})
            while events and events[-1][0] == row:
                self._apply(events.pop()[1], row, state[0])
            yield row, state

    def _apply(self, event: Event, row: int, time: float) -> None:
        try:
            if isinstance(event, PayloadEvent):
                self._pipeline.set_payload(*event)
                self._note_payload(row)
            else:
                self._pipeline.set_imu(*event)
        except RobotStaticsError as error:
            self._pipeline.conditioner.notes.add(time, type(event).__name__, str(error))


def compensated(sensor: ForceSensor, q: Array, reading: Array) -> Array:
    """Return a force sensor's reading less its bias and load, with NaN where it has no number."""
    known = np.abs(reading) < MAX_MAGNITUDE / 6
    return np.where(known, sensor.compensate(q, np.where(known, reading, 0)), np.nan)
