"""A threshold on the force at the tool, for moves that are to stop on touch."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
import pinocchio as pin

from robot_statics.control.force_threshold import (
    Crossing,
    ForceThreshold,
    compute_force,
    compute_levers,
    find_unobservable_direction,
)
from robot_statics.control.stop_monitor import ADVANCE_TOLERANCE, StopMonitor
from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.estimate import Estimate
from robot_statics.estimation.filters import delay
from robot_statics.mechanics.frames import placements
from robot_statics.model.arrays import Array, ArrayLike, checked
from robot_statics.model.robot import Robot

OBSERVABILITY_PERIOD = 0.05
"""Time between checks of the guarded direction, s. A check costs as much as several samples."""
MAX_CORRECTION = 0.001
"""Maximum tool travel back to where the arm first stopped, m, so that a hold is never a jump."""
MAX_RESOLUTION = 0.002
"""The coarsest encoder count of hobby servos, rad or m. A larger step is motion."""


class GuardState(IntEnum):
    """Whether the guard is watching. One that has tripped stays so until it is set again."""

    DISARMED = 0
    ARMED = 1
    TRIPPED = 2


class TripCause(IntEnum):
    """Why the guard tripped. Only `FORCE` means that the tool touched something."""

    NONE = 0
    FORCE = 1
    WITHHELD = 2
    SILENCE = 3
    SHUTDOWN = 4
    CONTROLLER = 5


@dataclass(frozen=True)
class GuardEvent:
    """The guard's last change of state, or its last request to stop the arm again.

    Attributes:
        state: What it changed to.
        cause: Why it tripped.
        reason: The same in a sentence.
        time: The stamp of the newest joint state then, s.
        threshold: The force that it was armed with, N.
        force: The change of force on the tool since arming, N in the root link's axes, shape (3,).
        root_from_tool: The tool's pose then, shape (4, 4).
    """

    state: GuardState = GuardState.DISARMED
    cause: TripCause = TripCause.NONE
    reason: str = ""
    time: float = 0.0
    threshold: float = 0.0
    force: Array = field(default_factory=lambda: np.zeros(3))
    root_from_tool: Array = field(default_factory=lambda: np.eye(4))


class ForceGuard:
    """Trips when the force on the tool has changed by a threshold, or can no longer be observed.

    After a trip it requests another stop whenever the tool presses harder, until it is set again or
    the tool has retreated.

    Attributes:
        is_armed: Whether the guard is armed and has not tripped.
        is_monitoring: Whether `update` must be called for each joint state.
        event: The last change of state. Each trip and each further stop is a new object.
        force: The present change of force since arming, N in the root link's axes, shape (3,).
        elapsed_time: How long it has monitored, by the stamps, s.
    """

    def __init__(self, robot: Robot) -> None:
        """Start disarmed."""
        self._robot, self._delay = robot, delay(robot.settings["estimate.bandwidth"])
        self.is_armed = self.is_monitoring = False
        self.event, self.force, self.elapsed_time = GuardEvent(), np.zeros(3), 0.0
        self._time, self._observed_time = 0.0, -math.inf
        self._position = np.zeros(len(robot.joints))
        self._min_steps: list[float] = []  # Of each joint since arming.
        self._direction: Array | None = None
        self._frame_id = robot.tool_id
        self._detector: ForceThreshold | None = None
        self._monitor: StopMonitor | None = None
        self._last_touch: tuple[StopMonitor, Array] | None = None  # With the unloaded force.

    @property
    def is_stopping(self) -> bool:
        """Whether the guard has tripped and the tool has not yet stopped advancing."""
        return self._monitor is not None and self._monitor.is_stopping

    @property
    def is_blocking(self) -> bool:
        """Whether the guard has stopped an approach from which the tool has not yet retreated."""
        return self._monitor is not None and self.is_monitoring

    def arm(
        self, force: float, direction: ArrayLike, frame: str, position: Array, estimate: Estimate
    ) -> None:
        """Start monitoring, or stop if ``force`` is 0. A refused request changes nothing.

        Args:
            force: The threshold, N, counted from the force in ``estimate``.
            direction: Only force along this line counts, in either sense. Zero is any direction.
            frame: The axes of ``direction``; the tool's if empty.
            position: The present joint positions, rad or m, shape (n,).
            estimate: The present estimate.
        """
        robot = self._robot
        if not 0 <= force < math.inf:
            raise RobotStaticsError(f"The guard's force must be 0 N or more, and not {force}.")
        frame_id = robot.frame_id(frame if force else "")
        tool, axes = placements(robot, position, robot.tool_id, frame_id)
        if force:
            vector = checked(direction, 3, "direction")
            if estimate.wrench is None:
                raise RobotStaticsError(f"The guard has no estimate to watch. {estimate.reason}")
            unit = vector / math.hypot(*vector) if vector.any() else None
            in_root = None if unit is None else axes.rotation.dot(unit)
            if fault := self._check_observability(position, tool, estimate, in_root):
                raise RobotStaticsError(fault)
            preload = self._find_preload(tool, estimate)
            if in_root is not None:
                preload = in_root.dot(preload) * in_root
            self._detector = ForceThreshold(force, self._delay, tool, estimate, preload)
            self._direction, self._frame_id = unit, frame_id
        self._time, self._position, self._monitor = estimate.time, position, None
        self._min_steps, self.force = [math.inf] * len(position), np.zeros(3)
        self.is_armed = self.is_monitoring = force > 0
        state = GuardState.ARMED if force else GuardState.DISARMED
        self.event = GuardEvent(
            state, time=self._time, threshold=float(force), root_from_tool=tool.homogeneous
        )

    def update(self, position: Array | None, estimate: Estimate) -> bool:
        """Take one joint state's estimate, and return whether the arm must be stopped now."""
        if not (self.is_monitoring and (detector := self._detector)):
            return False
        dt, self._time = abs(estimate.time - self._time), estimate.time
        self.elapsed_time += dt
        if position is not None:
            for index, step in enumerate((position - self._position).tolist()):
                if 0 < abs(step) < self._min_steps[index]:
                    self._min_steps[index] = abs(step)
            self._position = position
        tool, axes = placements(self._robot, self._position, self._robot.tool_id, self._frame_id)
        is_valid = estimate.wrench is not None
        if is_valid:
            self.force = compute_force(estimate, tool) - detector.baseline
        if monitor := self._monitor:
            is_pressing = monitor.update(dt, tool.translation, self.force if is_valid else None)
            if is_pressing:
                self.event = replace(self.event)
            self.is_monitoring = not monitor.has_retreated
            return is_pressing
        if not is_valid:
            return self._stop_unobserved(tool, f"The estimate is withheld. {estimate.reason}")
        direction = None if self._direction is None else axes.rotation.dot(self._direction)
        if crossing := detector.update(dt, tool, estimate, self.force, direction):
            return self._trip_on_force(detector, crossing, tool)
        if abs(self._time - self._observed_time) >= OBSERVABILITY_PERIOD:
            self._observed_time = self._time
            if direction is None and len(self._position) < 6 and detector.motion.is_moving:
                direction = detector.motion.heading
            if fault := self._check_observability(self._position, tool, estimate, direction):
                return self._stop_unobserved(tool, fault)
        return False

    def trip(self, cause: TripCause, reason: str) -> bool:
        """Trip the guard if it is armed, and return whether it was."""
        if not (self.is_armed and self._detector):
            return False
        (tool,) = placements(self._robot, self._position, self._robot.tool_id)
        # A tool that has not moved has no direction of approach, so the threshold stays in force.
        if (heading := self._detector.motion.heading).any():
            self._start_monitor(self._detector, tool, heading, -heading)
        self._set_tripped(cause, reason, tool)
        return True

    def compute_hold_position(self) -> Array:
        """Return joint positions that undo the tool's advance since the first stop, shape (n,)."""
        if not self._monitor:
            return self._position
        gradient = self._monitor.approach @ compute_levers(self._robot, self._position)
        correction = min(max(self._monitor.overshoot, 0.0), MAX_CORRECTION)
        # The damping, m², bounds the joint travel near a singularity.
        return self._position - correction * gradient / (gradient.dot(gradient) + 1e-3)

    def _find_preload(self, tool: pin.SE3, estimate: Estimate) -> Array:
        """Return the part of the present force that a retreat would release, N, shape (3,)."""
        force = compute_force(estimate, tool)
        if self._last_touch:
            monitor, unloaded_force = self._last_touch
            if (monitor is self._monitor and self.is_blocking) or monitor.is_near(tool.translation):
                load = force - unloaded_force
                return load * (monitor.force_direction.dot(load) > 0)
        gravity = self._robot.gravity
        # Putting down a weight also releases a force, and that is a touch.
        may_be_weight = force.dot(gravity) > 0.5 * math.hypot(*force) * math.hypot(*gravity)
        return force if estimate.contact and not may_be_weight else np.zeros(3)

    def _trip_on_force(self, detector: ForceThreshold, crossing: Crossing, tool: pin.SE3) -> bool:
        motion, threshold = detector.motion, self.event.threshold
        approach = motion.heading if motion.is_moving else -crossing.direction
        monitor = self._start_monitor(detector, tool, approach, crossing.direction)
        if crossing.is_touch:
            self._last_touch = monitor, detector.baseline - detector.preload
            self._set_tripped(TripCause.FORCE, f"The force passed {threshold:g} N.", tool)
        else:
            reason = (
                f"The estimate passed {threshold:g} N, but that may be friction: its standard "
                f"deviation is {crossing.sigma:.0f} N. Move the arm for a few seconds so that it "
                "is learnt, or raise the threshold."
            )
            self._set_tripped(TripCause.WITHHELD, reason, tool)
        return True

    def _stop_unobserved(self, tool: pin.SE3, reason: str) -> bool:
        """Trip, or after a trip at rest, stop any motion while its force cannot be observed."""
        if self.is_armed:
            return self.trip(TripCause.WITHHELD, reason)
        travel = math.dist(tool.translation, self.event.root_from_tool[:3, 3])
        if has_moved := travel > ADVANCE_TOLERANCE + self._compute_resolution():
            self._set_tripped(TripCause.WITHHELD, reason, tool)
        return has_moved

    def _set_tripped(self, cause: TripCause, reason: str, tool: pin.SE3) -> None:
        self.is_armed, state, threshold = False, GuardState.TRIPPED, self.event.threshold
        self.event = GuardEvent(
            state, cause, reason, self._time, threshold, self.force, tool.homogeneous
        )

    def _start_monitor(
        self, detector: ForceThreshold, tool: pin.SE3, approach: Array, force_direction: Array
    ) -> StopMonitor:
        position, resolution = tool.translation.copy(), self._compute_resolution()
        threshold, sigma = self.event.threshold, detector.compute_baseline_sigma(force_direction)
        self._monitor = StopMonitor(
            position, approach, force_direction, threshold, sigma, resolution
        )
        return self._monitor

    def _compute_resolution(self) -> float:
        """Return the largest tool travel of one encoder count, m, from the smallest joint steps."""
        counts = [step if step <= MAX_RESOLUTION else 0.0 for step in self._min_steps]
        levers = np.linalg.norm(compute_levers(self._robot, self._position), axis=0)
        return float((levers * counts).max())

    def _check_observability(
        self, position: Array, tool: pin.SE3, estimate: Estimate, direction: Array | None
    ) -> str:
        """Return why a force along ``direction`` would be missed; empty if it would not."""
        hidden = find_unobservable_direction(self._robot, position, tool, estimate, direction)
        if hidden is None:
            return ""
        return (
            f"The joints cannot observe a force along {(hidden.round(2) + 0.0).tolist()} in "
            f"{self._robot.root_frame} at this pose: the arm is near a singularity, or has no "
            "joint that such a force loads. Guard another direction, or change the pose."
        )
