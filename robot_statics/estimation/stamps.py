"""What the joint states' stamps say about their clock, their publisher and the network."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from robot_statics.estimation.filters import GAP
from robot_statics.estimation.status import Notes
from robot_statics.validation.status import Fault, Status

MIN_STEP = 1e-5
"""A stamp that is less than this after the last one repeats it, s."""
LATE = 0.1
"""A stamp up to this much before the last one is out of order; further back is a new clock, s."""
MIN_RATE = 90.0
"""Below this rate, accelerations are too coarse for a good estimate in motion, Hz."""
MAX_REPEATS = 200

_REVIEW_EVERY = 1.0  # s
_MAX_UNREVIEWED = 5000
_TOLERATED = 0.02  # The share of missing or disordered samples that goes unmentioned.
_STALLED = Fault(Status.STALLED_STAMPS, "The joint states' stamps do not advance.")


class StampStatistics:
    """Judges each stamp against the last one, and reviews their pace once a second.

    Attributes:
        start: The first stamp, s.
        last: The newest stamp that was in order, s.
        duration: The time that the reviewed stamps cover, without their backward jumps, s.
        recent_rate: The usual rate at the last review, Hz; NaN if it is not known.
    """

    def __init__(self, notes: Notes) -> None:
        """Start with no stamp. Faults go to ``notes``."""
        self.start = self.recent_rate = math.nan
        self.last = self._review_at = -math.inf
        self.duration = self._regular_time = 0.0
        self._regular_steps = self._repeats = 0
        self._notes = notes
        self._unreviewed: list[float] = []

    @property
    def rate(self) -> float:
        """The mean rate of the reviewed stamps between their gaps, Hz, or NaN."""
        return self._regular_steps / self._regular_time if self._regular_time > 0 else math.nan

    @property
    def fault(self) -> Fault | None:
        """The fault of a clock that has stopped, or None."""
        return _STALLED if self._repeats > MAX_REPEATS else None

    def step(self, time: float) -> float:
        """Take a finite stamp, and return the time since the last one, s.

        It is zero for a stamp that is repeated or out of order, and infinite on a new clock.
        """
        dt = time - self.last
        self._unreviewed.append(time)
        if -LATE < dt < MIN_STEP:
            self._repeats += 1
            if len(self._unreviewed) > _MAX_UNREVIEWED:
                self.review()
            return 0.0
        self.last, self._repeats = time, 0
        if time >= self._review_at or dt < 0:
            self.review()
        return dt if dt > 0 else math.inf

    def extend(self, times: Sequence[float]) -> None:
        """Take stamps that are known to follow the last one, each a step after the one before."""
        self._unreviewed += times
        self.last = times[-1]

    def review(self) -> None:
        """Count and judge the stamps that have come since the last review."""
        stamps, self._unreviewed = self._unreviewed, self._unreviewed[-1:]
        self._review_at = self.last + _REVIEW_EVERY
        if len(stamps) < 2:
            if math.isnan(self.start):
                self.start = self.last
            if math.isnan(self._notes.start):
                self._notes.start = self.last
            return
        steps = np.diff(stamps)
        regular = steps[(steps > -LATE) & (steps < GAP)]
        self._regular_steps += len(regular)
        self._regular_time += float(regular.sum())
        self.duration += float(steps[steps > -LATE].sum())
        forward = np.sort(steps[steps >= MIN_STEP])
        # A review that a jump or the end brings on may have too few steps to tell the pace.
        is_telling = len(forward) >= 5 or not self.recent_rate > 5
        if is_telling and len(forward):
            self.recent_rate = float(1 / forward[(len(forward) - 1) // 2])
        jumps = (steps <= -LATE) | (steps >= max(GAP, 3 / self.recent_rate))
        if jumps.any():
            self._notes.add(
                self.last,
                "jump",
                f"The joint states' clock jumped by {steps[jumps][-1]:+.3g} s, so the estimate "
                "started afresh.",
            )
        if is_telling and len(forward) and not jumps.all():
            self._judge_pace(steps[~jumps])

    def _judge_pace(self, steps: np.ndarray) -> None:
        rate, found = self.recent_rate, {}
        if rate < MIN_RATE:
            found["slow"] = (
                f"Joint states are too slow, at {rate:.3g} Hz: the estimate is poor in motion. "
                "Use the driver's full-rate topic."
            )
        expected = np.round(steps * rate).sum()
        if expected - len(steps) > max(2, _TOLERATED * expected):
            found["loss"] = (
                f"Joint states are being dropped: {1 - len(steps) / expected:.0%} of {rate:.0f} Hz "
                "are missing. The publisher, the network or this computer is overloaded."
            )
        if (disordered := np.count_nonzero(steps < MIN_STEP)) > max(2, _TOLERATED * len(steps)):
            found["disorder"] = (
                f"{disordered / len(steps):.0%} of the joint states repeat a stamp or come out of "
                "order. Do two publishers send the same joints, or does a logger read them twice?"
            )
        for subject, sentence in found.items():
            self._notes.add(self.last, subject, sentence)
