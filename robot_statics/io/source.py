"""A recording as a source of blocks in the robot's terms, from memory or from a table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from robot_statics.errors import RobotStaticsError
from robot_statics.io.burst_stamps import EvenClock
from robot_statics.io.columns import MotionTable
from robot_statics.io.table import MemoryTable
from robot_statics.io.units import check_recorded_positions
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.model.samples import SAMPLED_FIELDS, Recording

BLOCK_SAMPLES = 4096

Findings = tuple[str, dict[str, str], list[str], float]


class Source(ABC):
    """An open recording.

    Attributes:
        name: Its path, for messages.
        layout: Its format, in words.
        files: The files that it consists of, which no output may replace.
        topics: The topics in use, by what they give.
        problems: What could not be read; complete once `blocks` has ended.
        fraction_read: How far `blocks` has come, from 0 to 1.
    """

    def __init__(self, name: str, layout: str, files: Iterable[Path] = ()) -> None:
        self.name, self.layout, self.files = name, layout, list(files)
        self.topics: dict[str, str] = {}
        self.problems: list[str] = []
        self.fraction_read = 0.0

    def description(self) -> str | None:
        """Return the recorded ``robot_description``, if there is one."""
        return None

    @abstractmethod
    def blocks(self, robot: Robot) -> Iterator[Recording]:
        """Yield stretches of samples with their events: at least one, and none empty."""

    @property
    def findings(self) -> Findings:
        """What reading has shown so far. Set it to take over from another reader of the same."""
        return self.layout, dict(self.topics), list(self.problems), self.fraction_read

    @findings.setter
    def findings(self, findings: Findings) -> None:
        self.layout, topics, self.problems[:], self.fraction_read = findings
        self.topics.update(topics)

    def lacks_joints(self, missing: Iterable[str], present: Iterable[str]) -> RobotStaticsError:
        """Return the error for a recording without the positions of some of the robot's joints."""
        return RobotStaticsError(
            f"{self.name} has no position for {', '.join(missing)}. Its joints are: "
            f"{', '.join(present) or 'none':.1000}. If the names differ from the URDF's, map them "
            "with aliases (--set aliases.RECORDED=URDF_JOINT)."
        )


class MemorySource(Source):
    """A recording that is already in memory."""

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording.name, "recording in memory")
        self.problems = list(recording.problems)
        self._recording = recording

    def blocks(self, robot: Robot) -> Iterator[Recording]:
        """Yield the recording in stretches, having checked its shapes."""
        given, joints = self._recording, len(robot.joints)
        samples = np.size(given.time)
        if not samples:
            raise RobotStaticsError(f"{self.name} has no samples.")
        arrays: dict[str, Any] = {}
        for field in SAMPLED_FIELDS:
            if (values := getattr(given, field)) is not None:
                arrays[field] = np.asarray(values, dtype=float)
                shape = (samples, *{"time": (), "wrench": (6,)}.get(field, (joints,)))
                if arrays[field].shape != shape:
                    raise RobotStaticsError(
                        f"{self.name}: {field} has shape {arrays[field].shape}, not {shape}."
                    )
        whole, clock = replace(given, **arrays), EvenClock(self.problems)
        for start in range(0, samples, BLOCK_SAMPLES):
            self.fraction_read = start / samples
            block = whole.rows(slice(start, start + BLOCK_SAMPLES))
            block = replace(block, time=clock.restamp(block.time, block.position))
            check_recorded_positions(self.name, robot, block)
            yield block


class TableSource(Source):
    """A CSV file, a mapping of columns or a data frame."""

    def __init__(self, table: Any, topic: str | None, rate: float | None) -> None:
        files = [table] if isinstance(table, Path) else []
        super().__init__(str(table) if files else MemoryTable.path, "CSV", files)
        self._table, self._topic, self._rate = table, topic, rate

    def blocks(self, robot: Robot) -> Iterator[Recording]:
        """Yield the file's rows."""
        motion = MotionTable(self._table, robot, self._topic, self._rate)
        self.layout, joints = motion.layout, robot.joints
        present = motion.joints_with("position")
        if missing := [joint for joint in joints if joint not in present]:
            raise self.lacks_joints(missing, present)
        has_velocity, has_effort = (self._has(motion, robot, f) for f in ("velocity", "effort"))
        if not has_effort:
            self.problems.append("No column is known to hold effort: name them in columns.effort.")
        others = [joint for joint in present if joint in robot.joint_map.others]
        last_others = np.array([robot.joint_map.others[joint] for joint in others])
        samples = untimed = 0
        clock = EvenClock(self.problems)
        for rows in motion.blocks():
            self.fraction_read = motion.table.fraction_read
            placed = _held(motion.pick(rows, "position", others), last_others)
            last_others = placed[-1]
            time = motion.time(rows)
            keep = np.isfinite(time)
            untimed += int(np.count_nonzero(~keep))
            if motion.is_sparse:  # The other rows belong to other topics.
                keep &= ~np.isnan(motion.pick(rows, "position", joints)).all(axis=1)
            rows = rows[keep]
            if not len(rows):
                continue
            position = motion.pick(rows, "position", joints)
            time = clock.restamp(time[keep], position)
            motion.check_units(rows, joints, is_log=True, time=time)
            samples += len(rows)
            yield Recording(
                time,
                position,
                motion.pick(rows, "velocity", joints) if has_velocity else None,
                motion.pick(rows, "effort", joints) if has_effort else None,
                motion.sensor_wrench(rows),
                dict(zip(others, placed[keep].T, strict=True)),
            )
        self.problems += motion.problems + motion.table.problems
        if untimed:
            self.problems.append(f"Rows without a time are skipped: {untimed}.")
        if not samples:
            raise RobotStaticsError(f"{self.name} has a header but no rows with a time.")

    def _has(self, motion: MotionTable, robot: Robot, field: str) -> bool:
        missing = [joint for joint in robot.joints if (field, joint) not in motion.columns]
        if 0 < len(missing) < len(robot.joints):
            self.problems.append(f"There is no {field} column for {', '.join(missing)}.")
        return len(missing) < len(robot.joints)


def _held(values: Array, before: Array) -> Array:
    """Return ``values`` with each NaN replaced by the last number above it, or ``before``'s."""
    values = np.vstack([before, values])
    last = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(last), axis=0)[1:]
