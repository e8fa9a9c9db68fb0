"""The step: one joint state in, all outputs out. The node and ``replay`` both call it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from robot_statics.control.command import EffortCommand
from robot_statics.control.force_guard import ForceGuard
from robot_statics.control.hand_guiding import (
    HandGuiding,
    compute_guiding_wrench,
    compute_tool_rotation,
)
from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.conditioning import Conditioner, Row, Sample
from robot_statics.estimation.estimate import Estimate
from robot_statics.estimation.estimator import Estimator
from robot_statics.mechanics.dynamics import motion_torque
from robot_statics.mechanics.statics import static_torques, weight_torque
from robot_statics.mechanics.wrenches import Load
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.driver import Driver, JointMatcher
from robot_statics.model.payload import Payload
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotLike, as_robot
from robot_statics.model.samples import Reference
from robot_statics.pipeline.inputs import BaseImu, Expiring, SpeedScaling, reference_from
from robot_statics.validation.status import Fault, Status


class WrenchEstimator(Protocol):
    """What a ``Pipeline`` needs of an estimator of your own."""

    def step(self, time: float, position: Array, velocity: Array, effort: Array) -> Estimate:
        """Answer one sample, as ``Estimator.step`` does."""


class Outputs:
    """The answer to one joint state. Whatever the pipeline is told later leaves it as it is.

    Torques are in N m or N, of shape (n,), and None for a URDF without masses. Each is computed
    when it is read, so read it in the pipeline's thread.

    Attributes:
        time: The joint state's stamp, s.
        estimate: The external torque and wrench.
        command: For a forward effort controller, in ``command.joints`` order; None if it is off.
        state: The robot's payload, gravity and other joints at that time.
    """

    __slots__ = (
        "_baseline",
        "_believed",
        "_gain",
        "_inputs",
        "_robot",
        "command",
        "estimate",
        "state",
        "time",
    )

    def __init__(
        self,
        robot: Robot,
        time: float,
        believed: Row,
        inputs: tuple[Load | None, Reference | None],
        estimate: Estimate,
        guiding: HandGuiding,
    ) -> None:
        """Hold the conditioned joint state, the inputs, the estimate and hand guiding's state."""
        self._baseline, self._gain = guiding.baseline, guiding.gain
        self._robot, self._believed, self._inputs = robot, believed, inputs
        self.time, self.estimate, self.state = time, estimate, robot.state
        self.command: Array | None = None

    @property
    def position(self) -> Array:
        """The joints' positions, rad or m."""
        return np.array(self._believed[1])

    @property
    def velocity(self) -> Array:
        """The joints' velocities, reported or differenced, rad/s or m/s."""
        return np.array(self._believed[2])

    @property
    def gravity_torque(self) -> Array | None:
        """g(q), payload included."""
        return self._as_then(weight_torque, self.position)

    @property
    def holding_torque(self) -> Array | None:
        """The gravity torque less JᵀF of the tool wrench."""
        if (load := self._inputs[0]) is None:
            return self.gravity_torque
        torques = self._as_then(static_torques, self.position, load)
        return torques and torques.holding

    @property
    def motor_torque(self) -> Array | None:
        """The holding torque on the motor side."""
        torques = self._as_then(static_torques, self.position, self._inputs[0])
        return torques and torques.motor

    @property
    def feedforward_torque(self) -> Array | None:
        """The whole τ for the reference and the tool wrench; holding torque with no reference."""
        load, wanted = self._inputs
        if wanted is None:
            return self.holding_torque
        motion = wanted.position, wanted.velocity, wanted.acceleration
        return self._as_then(motion_torque, *motion, load)

    @property
    def guiding_wrench(self) -> Array:
        """The wrench's change since before a contact, saturated, shape (6,); zeros if withheld."""
        if self._baseline is None:
            return np.zeros(6)
        root_from_tool = compute_tool_rotation(self._robot, self.position)
        return self._gain * compute_guiding_wrench(self.estimate, self._baseline, root_from_tool)

    def _as_then(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function of the robot in the state that it had, or give None without masses."""
        robot = self._robot
        if (now := robot.state) is self.state:
            return function(robot, *arguments) if robot.has_mass else None
        robot.set_state(self.state)
        try:
            return function(robot, *arguments) if robot.has_mass else None
        finally:
            robot.set_state(now)


class Pipeline:
    """Everything that the node does with a joint state, without ROS.

    Attributes:
        robot: The model, which the pipeline changes as payloads, tilts and other joints arrive.
        estimator: An ``Estimator``, unless you gave your own.
        conditioner: Checks the joint states before the estimator and the command get them.
        stamps: Their ``rate`` and ``duration``.
        command: The effort command, if ``command.source`` is set.
        guard: The force guard, which `set_guard` arms.
        latest: The last outputs, if there have been any.
    """

    def __init__(self, robot: RobotLike, *, estimator: WrenchEstimator | None = None) -> None:
        """Prepare for the first joint state.

        Args:
            robot: The arm.
            estimator: Any object with ``Estimator``'s ``step``. It gets the samples that pass the
                checks: joint positions and velocities, and effort as the driver reports it.
        """
        self.robot = robot = as_robot(robot)
        self.estimator: Any = Estimator(robot) if estimator is None else estimator
        self._is_ours = isinstance(self.estimator, Estimator)
        self._estimate: Callable[..., Estimate]
        if isinstance(self.estimator, Estimator):
            self.conditioner, self._estimate = self.estimator.conditioner, self.estimator.step
        else:
            self.conditioner, self._estimate = Conditioner(robot), self._estimate_with_other
        self.stamps = self.conditioner.stamps
        self.command = EffortCommand(robot) if "command.source" in robot.settings else None
        self.guard = ForceGuard(robot)
        self._guiding = HandGuiding(robot)
        self.latest: Outputs | None = None
        self._driver, self._matcher = Driver(robot), JointMatcher(robot)
        self._load: Expiring[Load] = Expiring(robot.settings["input_timeout"])
        self._reference: Expiring[Reference] = Expiring(robot.settings["input_timeout"])
        self._imu_fault: Expiring[Fault | None] = Expiring(robot.settings["input_timeout"])
        self._imu, self._scaling, self._is_holding = BaseImu(robot), SpeedScaling(), False
        self._converts = self._driver.reports_motors or not robot.transmission.constant

    @property
    def load(self) -> Load | None:
        """The tool wrench in force."""
        return self._load.value

    @property
    def reference(self) -> Reference | None:
        """The reference in force."""
        return self._reference.value

    @property
    def problems(self) -> list[str]:
        """What is wrong with the streams or the payload now, but does not withhold the estimate."""
        is_valid = self.latest is not None and self.latest.estimate.valid
        load = self.estimator.payload_estimate if self._is_ours and is_valid else None
        return self.conditioner.problems + ([load.problem] if load and load.problem else [])

    @property
    def waiting_for(self) -> str:
        """Which joints the joint states lack; empty if none."""
        missing = ", ".join(self._matcher.waiting_for)
        return missing and f"No joint state for {missing}. Other names can go in aliases."

    def step(
        self,
        time: float,
        names: Sequence[str],
        position: ArrayLike,
        velocity: Array | None,
        effort: Array | None,
    ) -> Outputs | None:
        """Answer one joint state, given as in its message; None if it does not complete the arm.

        Raises:
            RobotStaticsError: The message is malformed. The next good one is answered.
        """
        state = self._matcher.match(time, names, position, velocity, effort)
        return None if state is None else self.answer(time, *state)

    def answer(
        self, time: float, position: Array, velocity: Array | None, effort: Array | None
    ) -> Outputs:
        """Do what `step` does, for a joint state that is in the order of ``robot.joints``."""
        if self._converts:
            position, velocity = self._to_joints(position, velocity)
        estimate = self._estimate(time, position, velocity, effort)
        if not estimate.valid:
            if estimate.status in (Status.BAD_POSITION, Status.BAD_STAMP):
                raise RobotStaticsError(estimate.reason)
            if estimate.status is Status.POSITION_JUMP and self.latest:
                return self._hold(self.latest, estimate)
            if estimate.status is Status.BAD_IMU:
                self._imu_fault.age(time)
                self.conditioner.withhold(self._imu_fault.value)
        if self._load.value is not None:
            self._load.age(time)
            if self._load.value is None:
                self._expect_load(False)
        if self._reference.value is not None:
            self._reference.age(time)
        inputs = self._load.value, self._reference.value
        row = self.conditioner.last
        self._guiding.update(row[1], row[2], estimate)
        outputs = Outputs(self.robot, time, row, inputs, estimate, self._guiding)
        if self.guard.is_monitoring and not self._is_lone_spike(estimate):
            self.guard.update(outputs.position, estimate)
        self.latest, self._is_holding = outputs, False
        if self.command:
            motion = outputs.position, outputs.velocity
            outputs.command = self.command.update(time, *motion, *inputs, row[3])
        return outputs

    def _is_lone_spike(self, estimate: Estimate) -> bool:
        was_valid = self.latest is not None and self.latest.estimate.valid
        return estimate.status is Status.EFFORT_SPIKE and was_valid

    def _hold(self, last: Outputs, estimate: Estimate) -> Outputs:
        """Answer a joint state that was dropped, for the arm as it was last seen."""
        inputs = self._load.value, self._reference.value
        outputs = Outputs(
            self.robot, estimate.time, self.conditioner.last, inputs, estimate, self._guiding
        )
        if not self._is_holding:  # One stray message changes nothing, not even `latest`.
            outputs.command = None if last.command is None else last.command.copy()
        else:
            self.latest = outputs
            if self.guard.is_monitoring:
                self.guard.update(outputs.position, estimate)
            outputs.command = self.command.release() if self.command else None
        self._is_holding = True
        return outputs

    def set_guard(self, force: float, direction: ArrayLike = (0, 0, 0), frame: str = "") -> None:
        """Arm `guard` to trip when the force on the tool has changed by this much, N; 0 disarms.

        Args:
            force: The threshold, counted from the present force.
            direction: The only direction that counts, in either sense; zeros mean any.
            frame: The axes of that direction; the tool's if it is empty.
        """
        if self.latest is None:
            raise RobotStaticsError("No joint state has arrived, so the guard cannot be set.")
        self.guard.arm(force, direction, frame, self.latest.position, self.latest.estimate)

    def set_tool_wrench(self, wrench: ArrayLike, frame: str = "") -> None:
        """Say what the world applies to the tool, N and N m, until ``input_timeout`` passes."""
        self._load.set(Load(self.robot, wrench, frame), self._now)
        self._expect_load(bool(np.any(wrench)))

    def _expect_load(self, is_working: bool) -> None:
        if self._is_ours:
            self.estimator.expects_load = is_working

    def set_reference(
        self,
        names: Sequence[str],
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
        speed_scaling: float = 1.0,
    ) -> None:
        """Say what motion the feedforward is for, until ``input_timeout`` passes."""
        present = self.latest.position if self.latest else None
        motion = position, velocity, acceleration
        reference = reference_from(self.robot, names, *motion, speed_scaling, present)
        self._reference.set(reference, self._now)

    def set_controller_state(
        self,
        time: float,
        names: Sequence[str],
        position: Array,
        velocity: Array,
        acceleration: Array,
        speed_scaling: float = 1.0,
    ) -> None:
        """Take a trajectory controller's reference, with its message's stamp, s.

        Where the controller does not state its speed scaling, the reference's progress gives it.
        """
        motion = np.asarray(position, dtype=float), np.asarray(velocity, dtype=float)
        factor = self._scaling.factor(time, *motion, speed_scaling)
        self.set_reference(names, position, velocity, acceleration, factor)

    def set_payload(self, payload: Payload, frame: str = "") -> None:
        """Replace the payload by one described in any frame fixed to the tool."""
        self.robot.set_payload(payload, frame)

    def set_imu(
        self, orientation: ArrayLike | None, acceleration: ArrayLike | None, frame: str = ""
    ) -> None:
        """Turn gravity with a base that tilts or accelerates.

        Args:
            orientation: The world-from-IMU quaternion (x, y, z, w), with the world's z up.
            acceleration: What the accelerometer reads, m/s²: upwards at rest.
            frame: The IMU's frame; the root link if it is empty.
        """
        gravity, time = self._imu.gravity(orientation, acceleration, frame), self._now
        fault = gravity if isinstance(gravity, Fault) else None
        self._imu_fault.set(fault, time)
        self.conditioner.withhold(fault)
        if not fault:
            self.robot.set_gravity(gravity)
        if self._imu.note and time is not None:
            self.conditioner.notes.add(time, "IMU", self._imu.note)

    @property
    def _now(self) -> float | None:
        return self.conditioner.last[0] if self.latest else None

    def _estimate_with_other(
        self, time: float, position: ArrayLike, velocity: ArrayLike, effort: ArrayLike
    ) -> Estimate:
        sample = self.conditioner.clean(time, position, velocity, effort)
        if isinstance(sample, Sample):
            return self.estimator.step(time, sample.position, sample.velocity, sample.effort)
        if sample is None and self.latest:
            return self.latest.estimate
        return Estimate.withheld(time, *(sample or (Status.NO_SAMPLE, "The stamp is repeated.")))

    def _to_joints(self, position: Array, velocity: Array | None) -> tuple[Array, Array | None]:
        """Return the joint side of a state, refusing one outside the mechanism's range."""
        position = np.asarray(position, dtype=float)
        if not (np.abs(position) < 1e6).all():
            return position, velocity  # The conditioner names the joint.
        if not self._driver.reports_motors:
            self.robot.transmission.motor_positions(position)
        q = self._driver.joint_positions(position)
        return q, None if velocity is None else self._driver.joint_velocity(q, np.asarray(velocity))
