"""What the pipeline is told besides joint states: a tool wrench, a reference, the base's tilt."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import pinocchio as pin

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.filters import GAP
from robot_statics.model.arrays import Array, ArrayLike, checked
from robot_statics.model.driver import find_joints
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Reference
from robot_statics.validation.status import Fault, Status

Value = TypeVar("Value")
_MAX_SCALING = 10
_SCALING_MEMORY = 0.03  # s
_GRAVITY_RANGE = (0.5, 1.5)  # Of what an accelerometer reads, in units of gravity.
_IMU_AGREEMENT = 0.15  # m/s²
_DISAGREE = "The IMU's orientation and acceleration disagree about which way is down."


class Expiring(Generic[Value]):
    """An input that lapses when it is no longer sent, by the joint states' clock."""

    def __init__(self, lifetime: float) -> None:
        """Start empty; ``lifetime`` is in s."""
        self._lifetime = lifetime
        self._since: float | None = None
        self.value: Value | None = None

    def set(self, value: Value, time: float | None) -> None:
        """Hold ``value`` from ``time``, or from the first sample if there has been none."""
        self.value, self._since = value, time

    def age(self, time: float) -> None:
        """Drop the value if it is too old at ``time``, or is from before a jump of the clock."""
        if self._since is None:
            self._since = time
        elif abs(time - self._since) > self._lifetime:
            self.value = None


def reference_from(
    robot: Robot,
    names: Sequence[str],
    position: ArrayLike,
    velocity: ArrayLike | None,
    acceleration: ArrayLike | None,
    speed_scaling: float,
    present: Array | None,
) -> Reference:
    """Return a reference in the robot's order. Joints that it omits rest at ``present``.

    A trajectory controller slows its clock by ``speed_scaling`` but not the derivatives that it
    reports, so they are scaled here.
    """
    if not 0 <= speed_scaling <= _MAX_SCALING:
        raise RobotStaticsError(f"The speed scaling factor {speed_scaling} is not within 0 to 10.")
    found = find_joints(robot, names, "The reference")
    if not found.slots.size or (present is None and found.missing):
        raise RobotStaticsError(f"The reference lacks the joints {', '.join(found.missing)}.")
    motion = np.zeros((3, len(robot.joints)))
    if present is not None:
        motion[0] = present
    parts = {"position": position, "velocity": velocity, "acceleration": acceleration}
    for order, (what, values) in enumerate(parts.items()):
        if order == 0 or (values is not None and len(values)):
            given = checked(values, len(names), f"The reference's {what}")
            motion[order, found.slots] = given[found.columns] * speed_scaling**order
    robot.transmission.motor_positions(motion[0])  # Refuses a pose that the motors cannot reach.
    return Reference(*motion)


class SpeedScaling:
    """How fast a trajectory controller's clock runs, from its messages or from what they show.

    Some controllers send no factor, some leave it at 0, and some send 1 whatever it is. Until one
    has sent any other value, the factor is the reference's progress over its stated velocity.
    """

    def __init__(self) -> None:
        """Start at full speed."""
        self._is_stated = False
        self._last: tuple[float, Array, Array] | None = None
        self._progress = self._stated_progress = 0.0
        self._measured = 1.0

    def factor(self, time: float, position: Array, velocity: Array, stated: float) -> float:
        """Return the factor for a reference with this stamp, s, whose message says ``stated``."""
        self._is_stated = self._is_stated or 0 < stated < 1 or 1 < stated <= _MAX_SCALING
        if self._is_stated or stated not in (0, 1):
            return stated
        last, self._last = self._last, (time, position.copy(), velocity.copy())
        is_alike = last and len({x.shape for x in (*last[1:], position, velocity)}) == 1
        if last and is_alike and 0 < time - last[0] < GAP:
            self._measure(time - last[0], position - last[1], (velocity + last[2]) / 2)
        return 1.0 if abs(self._measured - 1) < 0.05 else self._measured

    def _measure(self, dt: float, step: Array, velocity: Array) -> None:
        speed = math.hypot(*velocity)
        if not speed > 1e-4:
            return  # At rest, the last factor is the best guess for the next motion.
        progress = float(step.dot(velocity)) / speed
        # A new trajectory may start anywhere, which says nothing of the clock.
        is_along = math.hypot(*step) <= min(1.5 * progress, 3 * speed * dt)
        if is_along and not 0 < progress < 1e-4 * speed * dt:
            fade = math.exp(-dt / _SCALING_MEMORY) if progress else 0.0
            self._progress = fade * self._progress + progress
            self._stated_progress = fade * self._stated_progress + speed * dt
            self._measured = self._progress / self._stated_progress


class BaseImu:
    """Gravity as the arm feels it, from an IMU on its base.

    The accelerometer measures just that, the base's own acceleration included, but with noise.
    The orientation is smooth, so it serves for as long as the two agree.

    Attributes:
        note: What is wrong with the last reading, although gravity is known; otherwise empty.
    """

    def __init__(self, robot: Robot) -> None:
        """Take the robot file's gravity as the one to expect."""
        self._robot, self._expected = robot, np.array(robot.settings["gravity"])
        self._strength = math.hypot(*self._expected)
        self._difference = np.zeros(3)
        self.note = ""

    def gravity(
        self, orientation: ArrayLike | None, acceleration: ArrayLike | None, frame: str
    ) -> Array | Fault:
        """Return gravity in the root link's axes, m/s², or why the reading leaves it unknown.

        The arguments are those of ``Pipeline.set_imu``.
        """
        robot, self.note = self._robot, ""
        root_from_imu = robot.fixed_placement(frame or robot.root_frame, robot.root_frame)
        if root_from_imu is None:
            raise RobotStaticsError(
                f"The IMU's frame '{frame}' is not fixed to {robot.root_frame}."
            )
        down, tilted, felt = -root_from_imu.rotation, None, None
        if orientation is not None and np.any(quaternion := checked(orientation, 4, "orientation")):
            if abs(quaternion @ quaternion - 1) > 0.05:
                raise RobotStaticsError("The IMU's orientation is not a unit quaternion.")
            tilted = down @ pin.Quaternion(quaternion).normalized().matrix()[2] * self._strength
        if acceleration is not None:
            felt = down @ checked(acceleration, 3, "linear_acceleration")
        size = 0.0 if felt is None else math.hypot(*felt)
        if (
            felt is not None
            and _GRAVITY_RANGE[0] < size / (self._strength or 1) < _GRAVITY_RANGE[1]
        ):
            return felt if tilted is None else self._choose(tilted, felt)
        if tilted is not None:
            if size > _GRAVITY_RANGE[1] * self._strength:
                return Fault(
                    Status.BAD_IMU,
                    f"The IMU's acceleration of {size:.3g} is a jolt, or is not in m/s².",
                )
            return tilted  # The acceleration is not filled in, or has had gravity taken out.
        if felt is None:
            raise RobotStaticsError("The IMU gives neither orientation nor acceleration.")
        raise RobotStaticsError(
            f"The IMU has no orientation, and its acceleration of {size:.3g} is not gravity "
            "in m/s²."
        )

    def _choose(self, tilted: Array, felt: Array) -> Array | Fault:
        self._difference += 0.2 * (felt - tilted - self._difference)
        if math.hypot(*self._difference) < _IMU_AGREEMENT:
            return tilted
        if felt @ tilted > -0.8 * self._strength**2:
            if math.hypot(*self._difference) > self._strength / 4:
                self.note = f"{_DISAGREE} The acceleration is used."
            return felt
        # Either has the opposite convention, and only the robot file can say which.
        share = felt @ self._expected / self._strength**2
        if abs(share) < 0.5:
            return Fault(
                Status.BAD_IMU,
                f"{_DISAGREE} Send an orientation in east-north-up axes and an acceleration that "
                "points up at rest, or set gravity to roughly its direction.",
            )
        wrong = "orientation looks north-east-down" if share > 0 else "acceleration looks reversed"
        self.note = f"{_DISAGREE} Its {wrong}, and is not used."
        return felt if share > 0 else tilted
