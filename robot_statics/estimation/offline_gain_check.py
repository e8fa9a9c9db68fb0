"""The gain monitor on a finished recording, where a fault is also withheld before it was found."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from robot_statics.estimation.effort_check import compute_ratings
from robot_statics.estimation.observer import build_effort_sample
from robot_statics.estimation.stretches import Cleaned
from robot_statics.estimation.zero_phase import SmoothTerms
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.validation.effort import EffortValidator
from robot_statics.validation.effort_gain import GainMonitor
from robot_statics.validation.effort_sample import EffortSample
from robot_statics.validation.effort_step import EffortStep
from robot_statics.validation.status import Fault

_SAMPLE_PERIOD = 0.1  # s
_STEP_WIDTH = 0.12  # s on either side of a step over which the zero-phase filter spreads it.

# A row, its stamp, and what happens there. None is the start of a new driver.
_Event = tuple[int, float, EffortSample | EffortStep | None]


class OfflineGainCheck:
    """Checks the consecutive parts of one recording."""

    def __init__(self, robot: Robot) -> None:
        """Start with no fault."""
        self._robot, self._ratings = robot, compute_ratings(robot)
        self._validator = EffortValidator(robot, self._ratings)

    def withhold_faults(self, cleaned: Cleaned, body: slice) -> Cleaned:
        """Return ``cleaned`` without rows of a wrong gain. Rows outside ``body`` are overlap."""
        validator = self._validator
        events = sorted(
            (event for event in self._get_events(cleaned) if body.start <= event[0] < body.stop),
            key=lambda event: event[0],
        )
        fault = validator.gain.fault
        is_faulty = np.full(len(cleaned.status), fault is not None)
        for index, (row, time, event) in enumerate(events):
            had_fault = validator.gain.fault is not None
            if event is None:
                validator.reopen(is_rescaled=False)
            elif isinstance(event, EffortStep):
                validator.apply_step(event)
            else:
                validator.add_sample(time, event)
            fault = validator.fault if validator.gain.fault else fault
            if had_fault and not validator.gain.fault:
                is_faulty[row:] = False
            elif validator.gain.fault and not had_fault:
                is_step = isinstance(event, EffortStep)
                is_faulty[row if is_step else self._find_onset(events[: index + 1]) :] = True
        return _remove_rows(cleaned, is_faulty, fault) if fault else cleaned

    def _find_onset(self, events: list[_Event]) -> int:
        """Return the last row before the present fault at which the gains were shown right."""
        monitor = GainMonitor(self._robot, self._ratings)
        monitor.restart(is_new_stream=False)
        monitor.set_factors(self._validator.gain.factors)
        for row, time, event in reversed(events):
            if isinstance(event, EffortStep):
                monitor.apply_step(event._replace(before=event.after, after=event.before))
            elif event is not None:
                monitor.update(-time, event)
            if event is None or not monitor.fault:
                return row
        return 0

    def _get_events(self, cleaned: Cleaned) -> Iterator[_Event]:
        yield from ((row, 0.0, None) for row in np.flatnonzero(cleaned.is_first).tolist())
        for rows, stretch in cleaned.stretches:
            smooth = SmoothTerms(self._robot, stretch)
            indices = np.arange(0, len(smooth.time) - 1, round(_SAMPLE_PERIOD / smooth.step))
            for row, step in cleaned.effort_steps.items():
                if rows[0] <= row <= rows[-1]:
                    time = stretch.time[rows.searchsorted(row)]
                    indices = indices[abs(smooth.time[indices] - time) > _STEP_WIDTH]
                    yield row, time, step
            sample_rows = rows[
                stretch.time.searchsorted(smooth.time[indices]).clip(max=len(rows) - 1)
            ]
            for row, index in zip(sample_rows.tolist(), indices.tolist(), strict=True):
                sample = build_effort_sample(self._robot, smooth.at(index), smooth.measured[index])
                yield row, smooth.time[index], sample


def _remove_rows(cleaned: Cleaned, is_faulty: Array, fault: Fault) -> Cleaned:
    """Return ``cleaned`` with its stretches cut at the faulty rows, which get the fault."""
    status, stretches = cleaned.status.copy(), []
    for rows, stretch in cleaned.stretches:
        status[rows[is_faulty[rows]]] = fault.status
        cuts = np.flatnonzero(np.diff(is_faulty[rows])) + 1
        stretches += [
            (rows[start:end], stretch.rows(slice(start, end)))
            for start, end in pairwise([0, *cuts, len(rows)])
            if not is_faulty[rows[start]]
        ]
    reasons = cleaned.reasons | {fault.status: fault.reason}
    return cleaned._replace(stretches=stretches, status=status, reasons=reasons)
