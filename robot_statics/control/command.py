"""The torque for a forward effort controller, which moves a real arm and never times out."""

from __future__ import annotations

import math

import numpy as np

from robot_statics.control.brake import StepDetector
from robot_statics.control.latch import Latch
from robot_statics.control.motion import MAX_JOINT_STEP, Motion, add_torques
from robot_statics.control.ramps import PayloadRamp, ReferenceRamp, WrenchRamp
from robot_statics.control.runaway import REST_TRAVEL
from robot_statics.errors import RobotStaticsError, unknown_name
from robot_statics.mechanics.statics import weight_torque
from robot_statics.mechanics.wrenches import Load
from robot_statics.model.arrays import MAX_MAGNITUDE, Array, ArrayLike
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Reference

MAX_STEP = 0.25
"""Stamps further apart than this are a stall or a jump of the clock, s."""
BLIND_TIME = 0.1
"""With no new stamp, the arm may move as far as the speed limit takes it in this time, s."""
_LOOK_PERIOD = 0.015  # Long enough for an encoder's flicker not to pass for speed, s.
_REQUIRED = ("command.source", "command.joints", "command.hardware_adds_gravity")


class EffortCommand:
    """Gravity at the measured position, plus a ramped wrench and reference, within the limits.

    Attributes:
        joints: The controller's joints or motors: the order of every command.
    """

    def __init__(self, robot: Robot) -> None:
        """Refuse settings that leave anything about the controller or the hardware to a guess."""
        settings = robot.settings
        if missing := [key for key in _REQUIRED if key not in settings]:
            raise RobotStaticsError(
                f"The effort command needs {' and '.join(missing)}: there is no safe default."
            )
        robot.require_mass()
        self._robot, self._source = robot, settings["command.source"]
        self._at_motors = settings["command.side"] == "motor"
        self._adds_gravity = not settings["command.hardware_adds_gravity"]
        self.joints = tuple(settings["command.joints"])
        self._slots = _slots_of(robot, self.joints, at_motors=self._at_motors)
        self._limits_motors = bool(np.isfinite(robot.limits.motor_effort).any())
        self._wrench, self._reference = WrenchRamp(robot), ReferenceRamp(robot)
        self._payload = PayloadRamp(robot)
        commanded = np.isin(np.arange(len(robot.joints)), self._slots)
        self._latch = Latch(robot, self._payload, commanded)
        self._step_detector = StepDetector(robot, commanded)
        self._time, self._period = math.nan, 0.01
        self._q = self._stamped_q = self._gravity = self._torque = np.zeros(len(robot.joints))
        self._started, self._is_active = False, True
        self._unreported = math.nan, self._q, self._q

    @property
    def status(self) -> str:
        """Why the command has latched off and what ends that; empty if it has not."""
        return self._latch.status

    def set_active(self, is_active: bool) -> None:
        """Say whether the controller that takes the command is active, which is the default.

        While it is not, something else moves the arm, so the command is the gravity part alone and
        nothing latches. On activation the wrench and the reference ramp in.
        """
        if is_active != self._is_active:
            self._is_active = is_active
            self._latch.reset()

    def update(
        self,
        time: float,
        q: Array,
        v: Array,
        load: Load | None,
        reference: Reference | None,
        effort: ArrayLike = math.nan,
    ) -> Array:
        """Return the command for one joint state, N m or N, in the order of ``joints``.

        Args:
            time: Its stamp, s.
            q: Finite joint positions, shape (n,), in the robot's order.
            v: Joint velocities, the same shape.
            load: The tool wrench in force.
            reference: The reference in force.
            effort: As the driver reports it, shape (n,), or NaN. It only times the round trip.
        """
        load = None if self._source == "gravity" else load
        reference = reference if self._source == "feedforward" else None
        dt, sees_speed = self._tick(time, q)
        speed = math.hypot(*v.tolist())
        if not speed:
            v = self._unreported_velocity(time, q)
        motion = Motion(dt, self._period, q, v, self._q if self._started else q)
        self._q, self._started, latch = q, True, self._latch
        if self._payload.take_declaration():
            latch.note_declaration(q)
        if self._adds_gravity:
            self._gravity = add_torques(
                weight_torque(self._robot, q), self._payload.correction(motion)
            )
        if not (self._is_active and sees_speed and speed < MAX_MAGNITUDE):
            return self._gravity_alone()
        was_latched = bool(latch.cause)
        latch.update(motion, load, reference)
        torque = latch.add_torque(self._gravity, motion, reference)
        if latch.cause:
            if not was_latched:
                self._step_detector.expect_step(torque - self._torque, q, effort)
            elif self._step_detector.has_arrived(q, effort):
                latch.confirm_braking()
            self._cut()
            return self._for_controller(torque)
        asked = self._wrench.torque(dt, q, load), self._reference.torque(dt, reference)
        self._torque = add_torques(torque, *asked)
        return self._for_controller(self._torque)

    def release(self) -> Array | None:
        """Return the gravity part alone, to leave applied; None before the first joint state."""
        return self._gravity_alone() if self._started else None

    def _gravity_alone(self) -> Array:
        self._cut()
        return self._for_controller(add_torques(self._gravity, self._latch.undeclared_weight))

    def _cut(self) -> None:
        self._wrench.cut()
        self._reference.cut()

    def _tick(self, time: float, q: Array) -> tuple[float, bool]:
        """Return the time that has passed, and whether the velocity can be trusted."""
        dt = time - self._time
        if not -MAX_STEP < dt < 0:  # A sample that is out of order does not turn the clock back.
            self._time = time
        if 0 < dt < MAX_STEP:
            # One stall must not pass for a slow driver, which would weaken the damping.
            self._period += 0.2 * (min(dt, 3 * self._period) - self._period)
            self._stamped_q = q
            return dt, True
        # Velocity comes with new stamps: under a stopped clock a runaway would go unseen.
        reach = BLIND_TIME * self._latch.speed_limit
        return 0.0, not self._started or bool((np.abs(q - self._stamped_q) < reach).all())

    def _unreported_velocity(self, time: float, q: Array) -> Array:
        """Return the velocity of an arm that reports none, if it clearly moves; otherwise zero.

        Conditioning needs a while to be sure that such a velocity is wrong, and a runaway is quick.
        """
        since, before, v = self._unreported
        if not 0 <= time - since < _LOOK_PERIOD:
            step = q - before
            least = 0.0 if v.any() else REST_TRAVEL
            is_moving = 0 < time - since < MAX_STEP and least < np.abs(step).max() < MAX_JOINT_STEP
            v = step / (time - since) if is_moving else np.zeros(len(q))
            self._unreported = time, q, v
        return v

    def _for_controller(self, torque: Array) -> Array:
        """Return a joint torque within the limits of joints and motors, on the command's side."""
        limits, drive = self._robot.limits, self._robot.transmission
        if not math.isfinite(torque.dot(torque)):
            torque = self._gravity
        torque = _clamped(torque, limits.effort)
        if self._at_motors or self._limits_motors:
            torque = _clamped(drive.motor_torque(self._q, torque), limits.motor_effort)
            if not self._at_motors:
                torque = _clamped(drive.joint_torque(self._q, torque), limits.effort)
        return torque[self._slots]


def _slots_of(robot: Robot, names: tuple[str, ...], *, at_motors: bool) -> Array:
    """Return the robot's index of each of the controller's joints, which must have a limit."""
    slot_of = {name: slot for slot, name in enumerate(robot.joints)}
    limit = robot.limits.effort
    if at_motors:
        slot_of |= {name: slot for slot, name in enumerate(robot.transmission.motors)}
        limit = np.minimum(limit, robot.limits.motor_effort)
    slots = []
    for name in map(robot.joint_name, names):
        if name not in slot_of:
            raise unknown_name("joint in command.joints", name, slot_of)
        if slot_of[name] in slots:
            raise RobotStaticsError(f"command.joints names '{name}' twice.")
        if not 0 < limit[slot_of[name]] < math.inf:
            raise RobotStaticsError(
                f"The effort command needs a positive effort limit for {name}: set limits.effort."
            )
        slots.append(slot_of[name])
    if not slots:
        raise RobotStaticsError("command.joints is empty: list the controller's joints.")
    return np.array(slots)


def _clamped(torque: Array, limit: Array) -> Array:
    return np.minimum(np.maximum(torque, -limit), limit)
