"""Telling a runaway from wanted motion."""

from __future__ import annotations

import math

import numpy as np
import pinocchio as pin

from robot_statics.control.motion import Motion
from robot_statics.control.ramps import PayloadRamp
from robot_statics.estimation.scales import arm_scales
from robot_statics.mechanics.frames import frame_jacobian
from robot_statics.mechanics.wrenches import Load
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Reference

TURNING_LIMIT, SLIDING_LIMIT = 0.5, 0.25
"""Default speed limits, rad/s and m/s."""
LEVER = 0.2
"""A turn under a commanded moment counts as the travel of a point this far from the axis, m."""
SIDEWAYS = 3.0
"""A tool seldom goes straight along a force. Its path counts, up to this times its advance."""
LAPSE_TIME, MEMORY_TIME = 2.0, 10.0
"""A lapsed wrench may be waiting for its next message, and is remembered, for this long, s."""
TRAVEL_PERIOD = 0.005
"""The travel under a wrench is brought up to date this often, s."""
RETRY_SHARE, MAX_TRAVEL_SHARE = 0.1, 1.4
"""A wrench that comes again gets this share of the travel limit more, up to this share in all."""
PRESSED_DRIFT_SHARE = 0.65
"""Under a wrench, an unproven arm may drift by at least this share of the travel limit."""
REST_SHARE, REST_TRAVEL = 0.1, 0.004
"""An arm rests below this share of the speed limit, and within this travel, rad or m."""


class Rest:
    """Measures how long the arm has rested or moved.

    Attributes:
        speed: Below this a joint is still, rad/s or m/s, shape (n,).
        is_still: Whether every joint is.
        still_for: How long that has been so, s.
        moving_for: How long it has not, s.
        in_place_for: How long the arm has been still without even creeping, s.
    """

    def __init__(self, speed_limit: Array) -> None:
        """Start with no rest."""
        self.speed, self.is_still = REST_SHARE * speed_limit, True
        self.still_for = self.moving_for = self.in_place_for = 0.0
        self._place = [0.0] * len(speed_limit)

    def restart(self) -> None:
        """Count the rest from now."""
        self.still_for = self.in_place_for = 0.0

    def update(self, motion: Motion) -> None:
        """Take one joint state."""
        dt, place = motion.dt, motion.q.tolist()
        self.is_still = bool((np.abs(motion.v) < self.speed).all())
        self.still_for = self.still_for + dt if self.is_still else 0.0
        self.moving_for = 0.0 if self.is_still else self.moving_for + dt
        if self.is_still and math.dist(place, self._place) < REST_TRAVEL:
            self.in_place_for += dt
        else:
            self.in_place_for, self._place = 0.0, place


class SpeedLimit:
    """How much faster than its reference each joint may go.

    Attributes:
        limit: rad/s or m/s, shape (n,).
    """

    def __init__(self, robot: Robot) -> None:
        """Read the limits."""
        self._robot = robot
        usual = np.where(robot.prismatic, SLIDING_LIMIT, TURNING_LIMIT)
        self.limit = np.minimum(
            robot.per_joint("command.speed_limit", usual), robot.limits.velocity
        )

    def exceeded(self, v: Array, reference: Reference | None) -> str:
        """Return which joint is too fast for the ``reference``; empty if none is."""
        robot, allowed = self._robot, self.limit
        if reference is not None:
            allowed = np.minimum(allowed + np.abs(reference.velocity), robot.limits.velocity)
        excess = np.abs(v) - allowed
        worst = excess.argmax()
        if excess[worst] <= 0:
            return ""
        unit = "m/s" if robot.prismatic[worst] else "rad/s"
        return (
            f"{robot.joints[worst]} reached {abs(v[worst]):.2f} {unit}, past its limit of "
            f"{allowed[worst]:.2f} (command.speed_limit)."
        )


class WrenchTravel:
    """How far the tool has given way to commanded wrenches.

    A wrench that lapses and comes again is one press, so a lapse gives no travel back. Moving the
    tool back does, and so does a wrench of zero.

    Attributes:
        is_pressing: Whether a wrench other than zero is in force.
    """

    def __init__(self, robot: Robot) -> None:
        """Start with no travel."""
        self._counted_q, self._uncounted_for = np.zeros(len(robot.joints)), 0.0
        self._robot, self._limit = robot, robot.settings["command.travel_limit"]
        self._reach, self._max_path_ratio = arm_scales(robot).reach, SIDEWAYS
        self.reset()

    def reset(self) -> None:
        """Forget the last press."""
        self._load: Load | None = None
        self._force = self._travel = 0.0
        self._allowed, self._is_coasting = self._limit, False
        self.is_pressing, self._lapsed_for = False, math.inf

    @property
    def is_recent(self) -> bool:
        """Whether a wrench is in force, or has lapsed so lately that it may come again."""
        return self._lapsed_for < LAPSE_TIME

    @property
    def is_spent(self) -> bool:
        """Whether the tool has gone so far that the wrench gets no further try."""
        return self._travel > MAX_TRAVEL_SHARE * self._limit

    @property
    def is_giving_way(self) -> bool:
        """Whether a wrench has moved the tool far enough to account for a drift."""
        return self.is_recent and self._travel > RETRY_SHARE * self._limit

    def allow_retry(self) -> None:
        """Let the tool go a little further, which is enough to press on what is now there."""
        self._allowed = max(self._limit, self._travel + RETRY_SHARE * self._limit)

    def update(
        self, motion: Motion, load: Load | None, reference: Reference | None, is_still: bool
    ) -> None:
        """Add the tool's travel in one joint state, less the reference's."""
        dt, q = motion.dt, motion.q
        if load is not None and load is not self._load:
            if self._load is None:
                self._counted_q, self._uncounted_for = q, 0.0
            wrench = load.in_link(q)
            self._load, self._force = load, math.hypot(*wrench[:3], *wrench[3:] / LEVER)
            if not self._force:
                self.reset()
            else:  # A turn under a moment moves the tool by up to the arm's reach per radian.
                moment_share = math.hypot(*wrench[3:]) / LEVER / self._force
                self._max_path_ratio = max(SIDEWAYS, moment_share * self._reach / LEVER)
        if self._load is None:
            return
        self.is_pressing = load is not None
        self._lapsed_for = 0.0 if self.is_pressing else self._lapsed_for + dt
        self._is_coasting = self.is_pressing or (self._is_coasting and not is_still)
        self._uncounted_for += dt
        if self._uncounted_for >= TRAVEL_PERIOD or not dt:
            step = motion._replace(previous_q=self._counted_q).step()
            self._add(
                self._load,
                q,
                step if reference is None else step - reference.velocity * self._uncounted_for,
            )
            self._counted_q, self._uncounted_for = q, 0.0
        if not (self._travel or self._is_coasting or self._lapsed_for < MEMORY_TIME):
            self.reset()

    def exceeded(self) -> str:
        """Return that the tool has given way too far; empty if it has not."""
        if self._travel <= self._allowed:
            return ""
        return (
            f"The tool gave way by {self._limit:g} m (command.travel_limit): it has nothing to "
            "press on."
        )

    def _add(self, load: Load, q: Array, step: Array) -> None:
        """Count a ``step`` of the joints. Once the arm has rested after a press, only a retreat."""
        advance = -load.torque(q).dot(step) / self._force
        if self._is_coasting or advance < 0:
            path = frame_jacobian(self._robot, q, self._robot.tool_id, pin.LOCAL)[:3].dot(step)
            self._travel = max(
                self._travel
                + compute_signed_travel(advance, math.hypot(*path), self._max_path_ratio),
                0.0,
            )


class GravityTrial:
    """Doubt about the gravity part, which lasts until the arm has rested under it.

    Only while it is open does a drift count as a fault. Afterwards `DriftMonitor` tests it.

    Attributes:
        is_open: Whether there is doubt.
        start: The joint positions from which the drift is measured, once there are any.
    """

    def __init__(self, robot: Robot, payload: PayloadRamp) -> None:
        """Start with no doubt."""
        self._payload, self._limit = payload, robot.settings["command.travel_limit"]
        self._allowed = self._time_left = 0.0
        self._can_open = not robot.settings["command.hardware_adds_gravity"]
        self.is_open = False
        self.start: Array | None = None

    def open(self, share: float, duration: float = math.inf) -> None:
        """Allow a ``share`` of the travel limit, and doubt for at most ``duration`` s."""
        self.is_open, self.start = self._can_open, None
        self._allowed, self._time_left = share * self._limit, duration

    def exceeded(self, motion: Motion, has_rested: bool, is_pressed: bool) -> str:
        """Return that the tool has drifted too far; empty if it has not."""
        if not self.is_open:
            return ""
        self._time_left -= motion.dt
        if has_rested or self._time_left < 0:
            self.is_open, self.start = False, None
            self._payload.confirm()
            return ""
        if self.start is None:
            self.start = motion.q
        if is_pressed:
            self._allowed = max(self._allowed, PRESSED_DRIFT_SHARE * self._limit)
        if (
            abs(compute_signed_travel(*self._payload.displacement(self.start, motion.q)))
            <= self._allowed
        ):
            return ""
        return (
            f"The tool drifted by {self._allowed:g} m (see command.travel_limit): the arm does not "
            "carry the declared payload, or its masses are wrong."
        )


def compute_signed_travel(advance: float, path: float, max_ratio: float = SIDEWAYS) -> float:
    """Return the travel that counts, with the sign of the ``advance`` along a force, m."""
    size = abs(advance)
    return math.copysign(max(size, min(path, max_ratio * size)), advance)
