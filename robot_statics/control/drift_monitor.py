"""Distinguishes an unmodelled weight from a guiding hand, when either moves the arm slowly.

Both are a force on the tool, so the monitor tests how the force responds. It resists a vertical
drift, with an integral controller that slows the tool to a share of its speed. A weight is a
constant force and settles at that speed. A hand pushes harder, until the resistance saturates.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from robot_statics.control.motion import Motion
from robot_statics.control.runaway import compute_signed_travel
from robot_statics.estimation.scales import arm_scales
from robot_statics.mechanics.frames import frame_jacobian
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot

UPDATE_PERIOD = 0.0195
"""Just under 20 ms, so that rounding in the stamps skips no sample, s."""
START_SHARE, RESTART_SHARE, LATCH_SHARE = 0.3, 0.7, 0.6
"""Shares of the travel limit: the drift that starts a test; the same after a hand has passed one;
and the least travel within a test that shows a weight."""
UNTESTED_SHARE = 1.2
"""The greatest drift without a test. It is over 1, so that a wrench's own travel latches first."""
MAX_DAMPING, DAMPING_PER_FORCE = 110.0, 1.0
"""The resistance saturates at this damping times the speed that it is to take away, N s/m. That is
more than a geared arm's viscous friction and less than a hand's impedance. A light arm gets the
second constant, in s/m, times the force that it can apply."""
SPEED_SHARE = 0.3
"""The target speed, as a share of the peak speed."""
RISE_TIME = 0.2
"""The resistance saturates in this time if the tool does not slow down, s."""
HAND_TIMEOUT, REST_TIMEOUT = 0.25, 0.5
"""A test ends after this long at saturation, which outlasts the arm's momentum, or at rest, s."""
FORCE_TIME_CONSTANT, PEAK_TIME_CONSTANT = 0.3, 1.0
"""Of the mean resistance, and of the peak speed's decay while there is no resistance, s."""


@dataclass
class _DriftTest:
    """The integral controller of one test. Forces are in N, and speeds in m/s along the drift."""

    sign: int  # 1 if the tool rises, -1 if it sinks.
    direction_in_root: Array
    damping: float
    force: float = 0.0
    mean_force: float = 0.0
    peak_speed: float = 0.0
    travel: float = 0.0
    saturated_duration: float = 0.0
    rest_duration: float = 0.0
    has_settled: bool = False

    def update(self, dt: float, displacement_in_root: Array) -> None:
        """Take the tool's displacement over ``dt`` s, m, shape (3,)."""
        along = displacement_in_root.dot(self.direction_in_root)
        speed = math.copysign(math.hypot(*displacement_in_root), along) / dt
        decay = 1.0 if self.force else math.exp(-dt / PEAK_TIME_CONSTANT)
        self.peak_speed = max(self.peak_speed * decay, speed)
        target_speed = SPEED_SHARE * self.peak_speed
        max_force = self.damping * (self.peak_speed - target_speed)
        increment = self.damping * (speed - target_speed) * dt / RISE_TIME
        self.force = min(max(self.force + increment, 0.0), max_force)
        self.mean_force += (self.force - self.mean_force) * min(dt / FORCE_TIME_CONSTANT, 1.0)
        self.travel += speed * dt
        is_saturated, is_resting = self.force == max_force, speed < target_speed / 4
        self.saturated_duration = self.saturated_duration + dt if is_saturated else 0.0
        self.rest_duration = self.rest_duration + dt if is_resting and not self.force else 0.0
        # A hand that goes on raises the force, and a hand that stops falls below the target speed.
        is_rising = is_saturated or self.force > 1.02 * self.mean_force
        self.has_settled = not is_rising and speed > 0.9 * target_speed


class DriftMonitor:
    """Tests each vertical drift of the tool for whether a weight causes it.

    Attributes:
        resistance: The torque that opposes the drift, N m or N, shape (n,); None outside a test.
        torque: The part of it to apply: None while the tool moves back, so that it adds no energy.
    """

    def __init__(self, robot: Robot) -> None:
        """Start with no drift."""
        self._robot, self._limit = robot, robot.settings["command.travel_limit"]
        self._damping = min(MAX_DAMPING, DAMPING_PER_FORCE * arm_scales(robot).force)
        self._drift_in_root: dict[int, Array] = {}  # By the sign of the vertical motion.
        self.reset()

    def reset(self, start_share: float = START_SHARE) -> None:
        """End any test, and start the next after a drift of ``start_share`` of the travel limit."""
        self._start_travel, self._elapsed = start_share * self._limit, 0.0
        self._travel = 0.0
        self._previous_q: Array | None = None
        self._test: _DriftTest | None = None
        self.resistance: Array | None = None
        self.torque: Array | None = None

    def get_fault(self) -> str:
        """Return that a weight moves the tool; empty unless a test has shown that."""
        test = self._test
        if test is None and self._travel > UNTESTED_SHARE * self._limit:
            return f"The tool drifted by {self._travel:.2f} m (see command.travel_limit)."
        if not (test and test.has_settled and test.travel > LATCH_SHARE * self._limit):
            return ""
        verb, amount = ("rose", "less") if test.sign > 0 else ("sank", "more")
        return (
            f"The tool {verb} under a constant force (see command.travel_limit): the arm carries "
            f"{amount} than the declared payload."
        )

    def update(self, motion: Motion, *, may_resist: bool) -> None:
        """Take one joint state. Unless it ``may_resist``, a drift is limited but not tested."""
        if self._previous_q is None:
            self._previous_q = motion.q
            self._drift_in_root = {1: np.zeros(3), -1: np.zeros(3)}
            return
        self._elapsed += motion.dt
        if self._elapsed < UPDATE_PERIOD:
            return
        robot, dt = self._robot, self._elapsed
        jacobian = frame_jacobian(robot, motion.q, robot.tool_id, pin.LOCAL_WORLD_ALIGNED)[:3]
        displacement_in_root = jacobian.dot(motion._replace(previous_q=self._previous_q).step())
        up_in_root = -robot.gravity / (math.hypot(*robot.gravity) or 1.0)
        self._previous_q, self._elapsed = motion.q, 0.0
        sign = self._add_drift(displacement_in_root, up_in_root)
        if self._test is None:
            if not (may_resist and self._travel > self._start_travel):
                return
            self._test = _DriftTest(sign, displacement_in_root, self._damping)
        test = self._test
        test.update(dt, displacement_in_root)
        self.resistance = -test.sign * test.force * up_in_root.dot(jacobian)
        self.torque = self.resistance if sign == test.sign else None
        if test.saturated_duration > HAND_TIMEOUT:
            self.reset(RESTART_SHARE)
        elif test.rest_duration > REST_TIMEOUT:
            self.reset()

    def _add_drift(self, displacement_in_root: Array, up_in_root: Array) -> int:
        """Update the drifts since the lowest and the highest point; return the present sign."""
        for sign, drift_in_root in self._drift_in_root.items():
            drift_in_root += displacement_in_root
            if sign * up_in_root.dot(drift_in_root) <= 0:
                drift_in_root[:] = 0
        sign = 1 if up_in_root.dot(displacement_in_root) > 0 else -1
        drift_in_root = self._drift_in_root[sign]
        advance = sign * up_in_root.dot(drift_in_root)
        self._travel = compute_signed_travel(advance, math.hypot(*drift_in_root))
        return sign
