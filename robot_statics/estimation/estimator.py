"""The streaming estimator: joint states in, external torque and tool wrench out.

    M(q) q̈ + C(q, q̇) q̇ + g(q) + rotors + friction = τ + τ_ext,        τ_ext = Jᵀ F

The observer solves the first equation for τ_ext at every sample. What changes slowly (friction's
size, learning, the error bars, contact, and the weights that solve the second for F) is refreshed
at 25 to 50 Hz.
"""

from __future__ import annotations

import math

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.adaptive_model import MAX_JOINTS, AdaptiveModel, Learning
from robot_statics.estimation.conditioning import Conditioner, Sample
from robot_statics.estimation.contact import Contact
from robot_statics.estimation.estimate import Estimate
from robot_statics.estimation.learnt_robot import learnt_robot
from robot_statics.estimation.noise import Noise
from robot_statics.estimation.observer import DisturbanceObserver
from robot_statics.estimation.scales import arm_scales
from robot_statics.estimation.schedule import PERIOD, RefreshSchedule
from robot_statics.estimation.touch import Touch
from robot_statics.estimation.weighing import PayloadEstimate
from robot_statics.estimation.wrench import Uncertainty, WrenchSolver, tool_pose
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotLike, as_robot
from robot_statics.validation.status import Fault, Status

# What was learnt holds as long as these keys do not change.
_LEARNT_FROM = ("effort", "friction", "noise", "springs", "drives", "calibration", "transmissions")


class Estimator:
    """External torque without measured accelerations, and the tool wrench with error bars.

    It learns the arm from its free motion. Time comes only from the stamps, so the same samples
    always give the same numbers.

    Attributes:
        robot: The model. Changes to its payload or gravity take effect at the next sample.
        conditioner: The first stage, which judges the samples.
        expects_load: Set it while the tool is known to be working, and nothing is learnt.
    """

    def __init__(self, robot: RobotLike) -> None:
        """Prepare for the first sample."""
        self.robot = robot = as_robot(robot)
        if robot.settings["learning.adopt_tool"] and robot.settings["command.source"]:
            raise RobotStaticsError(
                "learning.adopt_tool cannot be on with the effort command, whose torque it would "
                "change. Declare the tool as the payload."
            )
        scales = arm_scales(robot)
        self.conditioner = Conditioner(robot)
        self.expects_load = False
        self._observer = DisturbanceObserver(robot)
        self._model = AdaptiveModel(robot, scales)
        self._noise = Noise(robot, scales)
        self._touch = Touch(robot, scales)
        self._schedule = RefreshSchedule(len(robot.joints))
        self._solver = WrenchSolver(robot, scales)
        self._started = self._refresh_at = -math.inf
        self._load_seen: tuple[object, ...] = ()
        self._present: Contact | None = None
        self._uncertainty: Uncertainty | None = None
        self._fault: Fault | None = Fault(Status.NO_SAMPLE, "No joint state has arrived.")

    def step(
        self, time: float, position: ArrayLike, velocity: ArrayLike, effort: ArrayLike
    ) -> Estimate:
        """Take one sample. Arrays have shape (n,) and the order of ``robot.joints``.

        Args:
            time: Its stamp, s.
            position: Of the joints, rad or m.
            velocity: Of the joints; where it is None or NaN, positions are differenced.
            effort: As the driver reports it; None or NaN withholds the estimate.
        """
        sample = self.conditioner.clean(time, position, velocity, effort)
        if type(sample) is Sample:
            self._observer.update(sample)
            if time >= self._refresh_at or not sample.dt:
                self._refresh_at = time + PERIOD
                self._observer.validate_effort(time, self.conditioner)
                if not (sample.dt and self._schedule.can_wait(self._observer.outputs()[:-6])):
                    self._refresh(sample)
            self._fault = self.conditioner.effort_check.fault
        elif isinstance(sample, Fault):
            self._observer.skip(self.conditioner.velocity)
            self._fault = sample
        if self._fault:
            return Estimate.withheld(time, *self._fault)
        return Estimate(time, self._observer.outputs(), self._uncertainty, self._present)

    def _refresh(self, sample: Sample) -> None:
        time, model, touch = sample.time, self._model, self._touch
        if not sample.dt:
            self._started = time
            touch.restart()
        ahead = self._schedule.ahead
        terms = self._observer.terms(ahead)
        tool = tool_pose(self.robot, terms, self._observer.delay)
        drives = model.drives(terms)
        age = time - self._started
        residual = self._noise.residual(
            time, age, terms, drives, model.learnt, model.friction_per_load
        )
        # Effort that is not yet believed must give no contact and no weight.
        kept_by_stiction = None if self.conditioner.effort_check.fault else touch.update(residual)
        self._present = touch.contact if touch.active else None
        self._watch_load()
        may_learn = age > self._noise.settling and not (
            self.expects_load or self._fault or touch.is_pushed_at_rest
        )
        model.follow(residual, tool, may_learn=may_learn, is_touched=touch.active)
        if kept_by_stiction is not None:
            residual = residual._replace(torque=residual.torque - kept_by_stiction)
            drives = drives._replace(offset=drives.offset - kept_by_stiction)
        gain, self._uncertainty = self._solver.solve(tool, residual)
        self._observer.set_outputs(model.carried_ahead(drives, terms, ahead), gain)
        is_calm = model.is_moving and not (touch.active or self._solver.sees_load or self._fault)
        self._schedule.refreshed(self._observer.outputs()[:-6], is_calm=is_calm)
        if tool_found := model.adopt_tool():
            self._observer.declare(tool_found, terms)
            self._load_seen = ()
            self._refresh(sample)

    def _watch_load(self) -> None:
        """Tell the learner of each touch, pick, declaration and gap, which may come at rest."""
        touch = self._touch
        seen = (
            touch.contact and touch.contact.start,
            touch.load_changed_at,
            self.robot.payload,
            self._started,
        )
        if seen != self._load_seen:
            if self._load_seen:
                self._model.learner.suspect_load()
            self._load_seen = seen

    @property
    def contact(self) -> Contact | None:
        """The present contact, or else the last one, or None if there has been none."""
        return self._touch.contact

    @property
    def payload_estimate(self) -> PayloadEstimate | None:
        """What the tool carries now, or None before the first sample."""
        return self._touch.payload_estimate

    @property
    def learning(self) -> Learning:
        """How far learning has come."""
        return self._model.status()

    def measured_torque(self) -> Array:
        """Return the newest low-passed effort as joint torque, N m or N, shape (n,)."""
        return self._observer.measured_torque()

    def tare(self) -> None:
        """Take the present external torque as zero. Refused in motion.

        It holds until a joint slides, and after that too unless stiction could have caused it.
        """
        if self._fault:
            raise RobotStaticsError(f"There is no estimate to tare. {self._fault.reason}")
        terms = self._observer.terms()
        if terms.is_moving:
            raise RobotStaticsError("The arm is in motion: tare it at rest.")
        self._model.tare(self._model.drives(terms).external_torque(terms))
        self._rezero()

    def clear_tare(self) -> None:
        """Undo every ``tare``."""
        self._model.clear_tare()
        self._rezero()

    def set_learning(self, enabled: bool) -> None:
        """Switch learning on or off. What has been learnt stays in use."""
        if enabled and len(self.robot.joints) > MAX_JOINTS:
            raise RobotStaticsError(f"Learning is limited to {MAX_JOINTS} joints.")
        self._model.enabled = enabled

    def restart_learning(self) -> None:
        """Forget what was learnt, and go back to the robot file's model."""
        self._model.restart()
        self._rezero()

    def learned_robot(self) -> Robot:
        """Return a copy of the robot with what has been learnt in it, for ``save_robot``."""
        return learnt_robot(self.robot, self._model)

    def inherit(self, earlier: Estimator) -> bool:
        """Take over what another estimator has learnt, if it holds here, and say whether it did."""
        ours, theirs = (
            (
                robot.urdf.text,
                robot.joints,
                robot.tool_frame,
                robot.settings["joint_states_side"],
                robot.settings["learning.adopt_tool"],
                *map(robot.settings.nested().get, _LEARNT_FROM),
            )
            for robot in (self.robot, earlier.robot)
        )
        if ours == theirs:
            self._model.take_over(earlier._model)
            self._load_seen = (None,)
        return ours == theirs

    def _rezero(self) -> None:
        self._touch.restart()
        self._schedule.hurry()
        self._refresh_at = -math.inf
