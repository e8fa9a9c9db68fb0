"""Validates effort for as long as the stream runs: raw values, the unit, and each joint's gain."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from robot_statics.model.robot import Robot
from robot_statics.validation.effort_gain import GainMonitor
from robot_statics.validation.effort_raw import RawEffortCheck
from robot_statics.validation.effort_sample import EffortSample, Ratings
from robot_statics.validation.effort_step import EffortStep
from robot_statics.validation.effort_unit import UnitCheck
from robot_statics.validation.status import Fault


class EffortValidator:
    """Takes raw effort in `check_raw`, and filtered samples in `add_sample` from `next_time` on.

    Attributes:
        raw: The checks of unfiltered effort.
        unit: The check of all joints together, at the start and after a change of driver.
        gain: The check of each joint, which runs once the gain is declared or accepted.
        fault: That of ``unit`` or ``gain``. It withholds estimates, but samples must keep coming.
        next_time: The stamp from which the next sample is needed, s.
        change_count: How often the driver or a gain may have changed. Filters must then restart.
        last_step: The newest step in raw effort, whether or not it was a change of gain.
    """

    def __init__(self, robot: Robot, ratings: Ratings) -> None:
        """Start with no joint state."""
        self.raw, self.unit = RawEffortCheck(robot, ratings.torque), UnitCheck(robot, ratings)
        self.gain = GainMonitor(robot, ratings)
        self.change_count = 0
        self.last_step: EffortStep | None = None
        self.fault, self.next_time = self.unit.fault, -math.inf

    def check_raw(
        self,
        q: Sequence[float],
        effort: Sequence[float],
        before: Sequence[float],
        *,
        is_outage: bool,
    ) -> Fault | None:
        """Return the fault of one joint state's ``effort``; ``before`` is the last without one."""
        raw, unit = self.raw, self.unit
        if fault := raw.check_zero(q, effort, before, is_torque=unit.is_declared or unit.accepted):
            return fault
        is_large = math.dist(effort, before) >= raw.compute_usual_step(before)
        if (
            is_large
            and not (is_outage or self.fault)
            and (fault := raw.check_spike(effort, before))
        ):
            return fault
        is_rescaled = (is_large or is_outage) and raw.is_rescaled(q, effort, before)
        if is_rescaled or is_outage:
            self.reopen(is_rescaled=is_rescaled)
        elif step := raw.find_step(effort, before):
            self.apply_step(step)
        return None

    def reopen(self, *, is_rescaled: bool) -> None:
        """Validate as at the start, because the driver may have changed."""
        self.unit.reopen(is_rescaled=is_rescaled)
        self.gain.restart()
        if is_rescaled:
            self.gain.set_factors(np.where(self.gain.factors == -1, -1.0, 1.0))
        self.change_count += 1
        self._update_state()

    def apply_step(self, step: EffortStep) -> bool:
        """Return whether a step in raw effort is a change of gain, which sets or ends a fault."""
        self.last_step = step
        is_change = self.gain.apply_step(step)
        self.change_count += is_change
        self._update_state()
        return is_change

    def add_sample(self, time: float, sample: EffortSample) -> None:
        """Compare filtered effort with the model."""
        unit, gain = self.unit, self.gain
        if not unit.accepted and time >= unit.next_time:
            unit.add_sample(time, sample)
        if not (unit.is_declared or unit.accepted):
            gain.restart()
        elif time >= gain.next_time:
            gain.update(time, sample)
        self._update_state()

    def _update_state(self) -> None:
        unit, gain = self.unit, self.gain
        # At one pose, a single reversed joint can look like a reversed gain. The monitor names it.
        is_reversed = unit.slope < 0 and (gain.factors == -1).any()
        self.fault = gain.fault if is_reversed else unit.fault or gain.fault
        self.next_time = min(gain.next_time, math.inf if unit.accepted else unit.next_time)
