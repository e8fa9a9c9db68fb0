"""The recordings of a fit, read a part at a time and cut into clean stretches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.filters import GAP
from robot_statics.estimation.stretches import clean_recording
from robot_statics.io.reading import RecordingLike, load_robot_for, open_recording, read_parts
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotLike, load_robot
from robot_statics.model.samples import Recording

Recordings = RecordingLike | Sequence[RecordingLike]

SETTLING = 0.2
"""Left out after each start and gap, s."""
PART_SAMPLES = 30_000
"""How much of a recording is in memory at once."""

_STILL = 1e-3  # rad or m, and ten times that per second


def listed(*groups: Recordings) -> list[Any]:
    """Return single recordings and lists of them as one list."""
    return [one for some in groups for one in (some if isinstance(some, list | tuple) else [some])]


@dataclass
class Reader:
    """The recordings of one fit. The fields before ``notes`` are arguments of ``calibrate``.

    Attributes:
        notes: What was left out of each recording that has been read, or mended, by its name.
        names: The name of each recording that has been read, by its index in ``sources``.
    """

    sources: list[Any]
    topic: str | None
    sensor_topic: str | None
    rate: float | None
    progress: Callable[[float], None]
    notes: dict[str, list[str]] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)

    @property
    def problems(self) -> list[str]:
        """The notes, each once, with the name of its recording."""
        found = (f"{name}: {note}" for name, notes in self.notes.items() for note in notes)
        return list(dict.fromkeys(found))

    def robot(self, robot: RobotLike | None, overrides: Mapping[str, Any] | None) -> Robot:
        """Return a robot of the fit's own. The first bag gives the URDF if nothing else does."""
        if not self.sources:
            raise RobotStaticsError("A fit needs a recording.")
        if isinstance(robot, Robot):
            return load_robot(robot, overrides)
        return load_robot_for(robot, self.sources[0], overrides, self.topic)

    def parts(self, robot: Robot, index: int) -> Iterator[Recording]:
        """Yield one recording in parts, as the driver reported it."""
        with open_recording(
            self.sources[index], self.topic, self.sensor_topic, self.rate
        ) as source:
            self.names[index] = source.name
            notes = self.notes.setdefault(source.name, [])
            for part in read_parts(robot, source, PART_SAMPLES):
                self.progress((index + source.fraction_read) / len(self.sources))
                yield replace(part, problems=())
            notes += source.problems

    def stretches(self, robot: Robot, index: int) -> Iterator[Recording]:
        """Yield one recording's stretches that are long enough to fit, on the joints' side.

        A pose that was noted in a few samples is held for as long as the filter needs.
        """
        failure, has_stretch = None, False
        for part in self.parts(robot, index):
            try:
                if part.effort is None or not np.nan_to_num(part.effort).any():
                    raise RobotStaticsError(
                        f"{part.name} has no effort: it is missing, NaN or all zero."
                    )
                pieces = clean_recording(robot, part)
            except RobotStaticsError as error:  # The other parts of a long recording may be good.
                failure = error
                continue
            self.notes[part.name] += pieces[0].problems
            for piece in pieces:
                is_long = len(piece.time) > 2 and np.ptp(piece.time) > 2 * SETTLING
                if is_long or _is_still(piece):
                    has_stretch = True
                    yield piece if is_long else _held(piece)
        if not has_stretch:
            raise failure or RobotStaticsError(
                f"{part.name} has no still pose, and no {2 * SETTLING:g} s of good joint states "
                f"that are less than {GAP:g} s apart. {' '.join(self.notes[part.name])}"
            )
        if failure:
            self.notes[part.name].append(f"A part is left out. {failure}")


def _is_still(piece: Recording) -> bool:
    speed = np.abs(np.asarray(piece.velocity)).max()
    return bool(np.ptp(piece.position, axis=0).max() < _STILL and speed < 10 * _STILL)


def _held(piece: Recording) -> Recording:
    time = np.linspace(0, 2.5 * SETTLING, 6)
    held = piece.rows(np.zeros(len(time), dtype=int))
    effort = np.tile(np.mean(np.asarray(piece.effort), axis=0), (len(time), 1))
    return replace(held, time=time, velocity=0 * held.position, effort=effort)
