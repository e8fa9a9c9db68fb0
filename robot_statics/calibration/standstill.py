"""Intervals in which no joint moves: stiction hides contact there, so a fit excludes them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from robot_statics.calibration.recordings import SETTLING
from robot_statics.calibration.regressor import Regressor
from robot_statics.calibration.signals import Signals
from robot_statics.model.arrays import Array

_MAX_TRAVEL = 0.01  # rad or m: more than a position servo yields to a push by hand.
_EDGE_DURATION = 0.5  # s: kept at each end, for the pose itself and for stopping and starting.
_AVERAGING_TIME = 0.2  # s: removes the noise of motor current, but not a push.
_MIN_MOTION_DURATION = 1.0  # s: with less motion, the standstill is all that a fit can use.
_MIN_TORQUE_CHANGE = 0.02  # Of the largest rating: above the drift of a standing servo.


def find_standstill(signals: Signals) -> list[Array]:
    """Return the row indices of each standstill, without `_EDGE_DURATION` at either end.

    A recording in which a force sensor measured contact has none.
    """
    q, take, edge_count = signals.position, signals.take, _count_rows(signals, _EDGE_DURATION)
    starts = [0]
    for row in range(len(q)):
        if take[row] != take[starts[-1]] or np.abs(q[row] - q[starts[-1]]).max() > _MAX_TRAVEL:
            starts.append(row)
    intervals = [rows for rows in np.split(np.arange(len(q)), starts) if len(rows) > 2 * edge_count]
    if len(q) - sum(map(len, intervals)) < _count_rows(signals, _MIN_MOTION_DURATION):
        return []
    has_sensor = signals.has_measured_contact
    return [rows[edge_count:-edge_count] for rows in intervals if not has_sensor[rows[0]]]


def describe_standstill_contact(
    design: Regressor, intervals: Sequence[Array], gain: Array, names: Mapping[int, str]
) -> Iterator[str]:
    """Yield a note for each recording whose motor torque changes in the excluded ``intervals``."""
    signals, torque = design.signals, design.measured(gain)
    width = _count_rows(signals, _AVERAGING_TIME)
    is_touched = np.zeros(len(torque), dtype=bool)
    for rows in intervals:
        change = np.ptp(uniform_filter1d(torque[rows], width, axis=0), axis=0)
        is_touched[rows] = (change > _MIN_TORQUE_CHANGE * design.largest_rating).any()
    for index in np.unique(signals.take[is_touched]):
        is_own = signals.take == index
        time = signals.time[is_own & is_touched] - signals.time[is_own][0] + SETTLING
        yield (
            f"{names[int(index)]}: effort changes at standstill between {time[0]:.1f} and "
            f"{time[-1]:.1f} s, as when something touches the arm. The standstill is left out."
        )


def _count_rows(signals: Signals, duration: float) -> int:
    return max(round(duration / np.median(np.diff(signals.time))), 1)
