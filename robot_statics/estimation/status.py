"""The notes on a stream that withhold no estimate."""

from __future__ import annotations

import math
from collections.abc import Sequence

NOTE_LIFETIME = 2.0  # s
LARGEST = 1e7
"""No joint state holds a number this large."""

Floats = Sequence[float]
"""One number for each joint. For so few, the checks are much faster on lists than on arrays."""


class Notes:
    """What is wrong with a stream but withholds nothing. A note lapses unless it is renewed.

    Attributes:
        start: The stream's first stamp, from which `summary` counts time, s.
    """

    def __init__(self) -> None:
        self.start = math.nan
        self._first: dict[str, float] = {}
        self._newest: dict[str, tuple[float, str]] = {}

    def add(self, time: float, subject: str, sentence: str) -> None:
        """Raise or renew the note on a subject."""
        self._newest[subject] = time, sentence
        self._first.setdefault(subject, time)

    def at(self, time: float) -> list[str]:
        """Return the notes in force at a stamp. Any thread may ask."""
        newest = list(self._newest.values())
        return [sentence for since, sentence in newest if abs(time - since) < NOTE_LIFETIME]

    def summary(self) -> list[str]:
        """Return the last note on each subject, lapsed or not, with the time of the first."""
        return [
            f"{sentence} (First noted {self._first[subject] - self.start:.1f} s from the start.)"
            for subject, (_, sentence) in self._newest.items()
        ]
