"""Checks of unfiltered effort, which withhold the very joint state that shows a fault."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from robot_statics.mechanics.statics import weight_torque
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.validation.effort_step import MIN_STEP, NOISE_MULTIPLE, EffortStep
from robot_statics.validation.effort_unit import NO_GRAVITY_ADVICE
from robot_statics.validation.gain_fit import UNIT_RATIO
from robot_statics.validation.status import Fault, Status

_MIN_GRAVITY = 0.002  # Of a joint's rating: less gravity than this may round to zero effort.
_LOADED_GRAVITY = 0.02  # Of a joint's rating: more than this needs a clear effort.
_UNPOWERED_RATIO = 0.03  # Of the gravity torque: below it, no motor holds the arm.
_MAX_STEP = 2.5  # Of a joint's rating: more than a motor's swing from one limit to the other.
_NOISE_MEMORY = 30  # Joint states over which the usual change of effort is averaged.

_ZERO = Fault(
    Status.ZERO_EFFORT,
    "effort is exactly zero on every joint although they carry gravity: the driver or simulator "
    f"does not fill it. Enable its effort state interface. {NO_GRAVITY_ADVICE}",
)
_UNPOWERED = Fault(
    Status.ZERO_EFFORT,
    "effort is nearly zero on every joint although they carry gravity: the motors are off, and "
    f"brakes or a support hold the arm. {NO_GRAVITY_ADVICE}",
)


class RawEffortCheck:
    """Finds zeros, unpowered motors, spikes and steps. Efforts are in the driver's unit."""

    def __init__(self, robot: Robot, rating: Array) -> None:
        """Take each joint's rated torque, N m or N."""
        self._robot, self._rating, self._driver = robot, rating, Driver(robot)
        gear = robot.transmission.gear if self._driver.reports_motors else 1
        self._effort_rating = rating / gear / np.abs(self._driver.gain)
        self._min_rating = float(self._effort_rating.min())
        self._has_gravity = robot.settings["effort.includes_gravity"]
        self._zero_fault: Fault | None = None
        self._spike: Sequence[float] | None = None
        self._noise, self._noise_count = np.zeros(len(rating)), 0

    def compute_usual_step(self, effort: Sequence[float]) -> float:
        """Return a distance from ``effort`` within which the next needs none of these checks."""
        unit_step = 0.6 * math.hypot(*effort) + 0.05 * self._min_rating
        gain_step = max(
            NOISE_MULTIPLE * math.hypot(*self._noise.tolist()), MIN_STEP * self._min_rating
        )
        return float(min(unit_step, gain_step, _MAX_STEP * self._min_rating))

    def check_zero(
        self,
        q: Sequence[float],
        effort: Sequence[float],
        before: Sequence[float],
        *,
        is_torque: bool,
    ) -> Fault | None:
        """Return the fault of zero effort, or of nearly zero effort if it ``is_torque``."""
        size = math.hypot(*(effort / self._effort_rating).tolist())
        if not self._has_gravity or (size and not is_torque) or size > 2 * _UNPOWERED_RATIO:
            self._zero_fault = None
            return None
        gravity = self._compute_gravity(q)
        limit = _UNPOWERED_RATIO * math.hypot(*gravity)
        loaded_count = np.count_nonzero(gravity > _LOADED_GRAVITY)
        if not size:
            self._zero_fault = _ZERO if gravity.max() > _MIN_GRAVITY else self._zero_fault
        elif size > 2 * limit:
            self._zero_fault = None
        elif size < limit and loaded_count:
            # A growing push can cancel the weight, but neither at once nor exactly on each joint.
            has_dropped = math.hypot(*(before / self._effort_rating)) > 10 * limit or not any(
                before
            )
            has_faded = loaded_count > 1 and size < limit / 4
            if has_dropped or has_faded or self._zero_fault:
                self._zero_fault = _UNPOWERED
        return self._zero_fault

    def check_spike(self, effort: Sequence[float], before: Sequence[float]) -> Fault | None:
        """Return the fault of a change that no motor can make, unless it comes a second time."""
        spike, self._spike = self._spike, None
        allowed = _MAX_STEP * self._effort_rating + max(map(abs, before))
        is_beyond = np.abs(np.subtract(effort, before)) > allowed
        is_repeated = spike is not None and math.dist(effort, spike) < math.hypot(*effort) / 3
        if is_repeated or not is_beyond.any():
            return None
        self._spike = effort
        names = ", ".join(np.array(self._robot.joints)[is_beyond])
        return Fault(Status.EFFORT_SPIKE, f"effort of {names} jumps by more than a motor can give.")

    def is_rescaled(
        self, q: Sequence[float], effort: Sequence[float], before: Sequence[float]
    ) -> bool:
        """Return whether the efforts that carry the arm have all changed to another unit."""
        new, old = np.array([effort, before]) / self._effort_rating
        factor = new @ old / (old @ old + 1e-30)
        return bool(
            not 1 / UNIT_RATIO < abs(factor) < UNIT_RATIO
            and np.count_nonzero(np.abs(old) > 0.15 * np.abs(old).max()) > 1
            and np.linalg.norm(new - factor * old) < 0.25 * np.linalg.norm(new)
            and self._has_gravity
            and self._compute_gravity(q).max() > _LOADED_GRAVITY
        )

    def find_step(self, effort: Sequence[float], before: Sequence[float]) -> EffortStep | None:
        """Return the change between two consecutive efforts if it is far beyond the usual one."""
        noise, change = self._noise, np.abs(np.subtract(effort, before))
        threshold = np.maximum(NOISE_MULTIPLE * noise, MIN_STEP * self._effort_rating)
        self._noise_count = min(self._noise_count + 1, _NOISE_MEMORY)
        self._noise = noise + (np.minimum(change, threshold) - noise) / self._noise_count
        is_step = self._noise_count > 3 and (change > threshold).any()
        return EffortStep(np.array(before), np.array(effort), noise) if is_step else None

    def _compute_gravity(self, q: Sequence[float]) -> Array:
        return np.abs(weight_torque(self._robot, np.array(q))) / self._rating
