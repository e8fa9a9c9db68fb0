"""Replaces arrival times that come in bursts, as a buffered connection gives, by an even clock."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from robot_statics.model.arrays import Array

_MAX_STEP = 0.25  # s. A longer step is a gap in the recording, and stays one.
_SHORT_STEP = 0.25  # Of the mean step: rows that are closer than this arrived together.
_MIN_SHORT_SHARE = 0.6  # Of the steps. Two publishers, or rows logged twice, give only half.
_MIN_BURSTS = 3
_ANCHOR_PERIOD = (
    1.0  # s between stamps that are kept, so that their jitter hardly changes the rate.
)


class EvenClock:
    """Restamps the consecutive blocks of one recording."""

    def __init__(self, problems: list[str]) -> None:
        """Add a note to ``problems`` when stamps are first replaced."""
        self._problems, self._has_noted = problems, False
        self._last_time = self._period = np.nan  # Of the last block, if its end was restamped.

    def restamp(self, time: Array, position: Array) -> Array:
        """Return ``time``, s, with every run of bursts evenly spaced. ``position`` has its rows."""
        with np.errstate(invalid="ignore"):
            steps = np.diff(time)
        breaks = np.flatnonzero(~((steps >= 0) & (steps < _MAX_STEP))) + 1
        if len(breaks) > len(time) / (2 * _MIN_BURSTS):
            return time
        runs = pairwise([0, *breaks, len(time)])
        return np.concatenate([self._restamp_run(time[i:j], position[i:j]) for i, j in runs])

    def _restamp_run(self, time: Array, position: Array) -> Array:
        last_time, self._last_time = self._last_time, np.nan
        rows, steps = np.arange(len(time)), np.diff(time)
        is_continued = abs(time[0] - last_time) < _MAX_STEP
        period = self._period if is_continued else steps.sum() / max(len(steps), 1)
        is_short = steps < _SHORT_STEP * period
        # The last row of a burst has waited least, so its stamp is the nearest to the truth.
        ends = np.flatnonzero(~is_short)
        if len(ends) >= _MIN_BURSTS:
            has_moved = np.count_nonzero(position[1:] != position[:-1], axis=1) > 0
            # Rows that were only logged several times are no burst.
            if (
                is_short.mean() < _MIN_SHORT_SHARE
                or has_moved[is_short].mean() < has_moved[ends].mean() / 2
            ):
                return time
            self._period = (time[ends[-1]] - time[ends[0]]) / (ends[-1] - ends[0])
            count = 2 + int((time[-1] - time[0]) / _ANCHOR_PERIOD)
            anchors = np.unique(ends[np.linspace(0, len(ends) - 1, count).astype(int)])
            offsets = time[anchors] - self._period * anchors
            if is_continued:
                anchors, offsets = (
                    np.r_[-1, anchors[1:]],
                    np.r_[last_time + self._period, offsets[1:]],
                )
            even = self._period * rows + np.interp(rows, anchors, offsets)
            self._add_note(float(np.percentile(steps[ends], 75)))
        elif is_continued:
            even = last_time + self._period * (rows + 1)
        else:
            return time
        self._last_time = even[-1]
        return even

    def _add_note(self, burst_period: float) -> None:
        if not self._has_noted:
            self._has_noted = True
            self._problems.append(
                f"The stamps come in bursts {1000 * burst_period:.0f} ms apart, as arrival times "
                f"do, so the rows are put on an even clock of {1 / self._period:.0f} Hz."
            )
