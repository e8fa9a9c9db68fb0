"""The streaming estimator on the Kalman filter: joint states in, an `Estimate` for each out.

The disturbance observer runs at every sample, and the filter at every `PERIOD`. Between two
updates the wrench follows the external torque through the last update's gain.
"""

from __future__ import annotations

import math

import numpy as np
import pinocchio as pin

from robot_statics.estimation.conditioning import Conditioner, Sample
from robot_statics.estimation.contact import Contact
from robot_statics.estimation.estimate import Estimate
from robot_statics.estimation.kalman.contacts import ContactTracker
from robot_statics.estimation.kalman.exact_model import ExactModelCheck, compute_least_squares_gain
from robot_statics.estimation.kalman.network import Weights, load_weights
from robot_statics.estimation.kalman.payload import PayloadTracker, get_mass_moments
from robot_statics.estimation.kalman.update import PERIOD
from robot_statics.estimation.kalman.wrench_filter import FilterResult, WrenchFilter
from robot_statics.estimation.observer import DisturbanceObserver, Drives, Terms
from robot_statics.estimation.scales import arm_scales
from robot_statics.estimation.weighing import PayloadEstimate
from robot_statics.estimation.wrench import Observability, Uncertainty, tool_pose
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.payload import Payload
from robot_statics.model.robot import Robot
from robot_statics.validation.status import Fault, Status

ADOPTION_TIME = 5.0
"""Free motion after which ``learning.adopt_tool`` declares the tool, s."""

_MAX_PAYLOAD_LEVER = 0.3  # As a share of the reach.
_MIN_PERIOD = 0.95 * PERIOD  # Jitter in the stamps must not skip a sample, s.
_HOLD_TIME = 0.4 * PERIOD  # From an update to the middle of the samples that use it, s.


class KalmanEstimator:
    """Gives the external torque, the wrench, contacts and the payload from one filter.

    Attributes:
        robot: The model. A change to its payload or gravity takes effect at the next sample.
        conditioner: The first stage, which validates the samples.
    """

    def __init__(self, robot: Robot, weights: Weights | None = None) -> None:
        """Prepare for the first sample. ``weights`` replace the network's shipped ones."""
        scales, self.robot, self.conditioner = arm_scales(robot), robot, Conditioner(robot)
        self._observer, self._observability = (
            DisturbanceObserver(robot),
            Observability(robot, scales),
        )
        self._filter = WrenchFilter(robot, weights or load_weights())
        self._filter.is_payload_reported = not robot.settings["learning.adopt_tool"]
        self._exact_model = ExactModelCheck(robot, self._filter.scaler)
        self._contacts = ContactTracker(robot)
        self._payload = PayloadTracker(_MAX_PAYLOAD_LEVER * scales.reach)
        self._declared_payload, self._free_motion_time = robot.payload, 0.0
        self._update_time = self._next_update_time = -math.inf
        self._output_offset = np.zeros(len(robot.joints) + 6)
        self._uncertainty: Uncertainty | None = None
        self._fault: Fault | None = Fault(Status.NO_SAMPLE, "No joint state has arrived.")

    @property
    def contact(self) -> Contact | None:
        """The present contact, or else the last one, or None if there has been none."""
        return self._contacts.contact

    @property
    def payload_estimate(self) -> PayloadEstimate | None:
        """What the tool carries now, or None before the first sample."""
        return self._payload.estimate

    def step(
        self, time: float, position: ArrayLike, velocity: ArrayLike, effort: ArrayLike
    ) -> Estimate:
        """Take one sample, as ``Estimator.step`` does."""
        if self.robot.payload is not self._declared_payload:
            self._declare_payload(self.robot.payload, is_measured=False)
        sample = self.conditioner.clean(time, position, velocity, effort)
        if type(sample) is Sample:
            self._observer.update(sample)
            if not sample.dt:
                self._filter.restart()
                self._contacts.end_contact()
            if time >= self._next_update_time or not sample.dt:
                self._observer.validate_effort(time, self.conditioner)
                self._update(time, sample.effort)
            self._fault = self.conditioner.effort_check.fault
        elif isinstance(sample, Fault):
            self._observer.skip(self.conditioner.velocity)
            self._fault = sample
        if self._fault:
            return Estimate.withheld(time, *self._fault)
        outputs = self._observer.outputs() + self._output_offset
        return Estimate(time, outputs, self._uncertainty, self._contacts.active_contact)

    def _update(self, time: float, effort: Array) -> None:
        terms, period = self._observer.terms(), min(abs(time - self._update_time), 2 * PERIOD)
        self._update_time, self._next_update_time = time, time + _MIN_PERIOD
        result = self._filter.update(
            time, terms, is_learning=self.robot.settings["learning.enabled"]
        )
        self._set_outputs(terms, result, effort)
        self._contacts.update(time, terms.position, result)
        self._payload.update(time, self.robot.payload, result)
        if not self._filter.is_payload_reported and terms.is_moving:
            self._free_motion_time += period * (self._contacts.active_contact is None)
            if self._free_motion_time > ADOPTION_TIME:
                self._adopt_tool()

    def _set_outputs(self, terms: Terms, result: FilterResult, effort: Array) -> None:
        robot = self.robot
        later = terms._replace(position=terms.position + _HOLD_TIME * terms.joint_velocity)
        tool = tool_pose(robot, later, self._observer.delay)
        tool_from_root = pin.SE3(tool.rotation.T, np.zeros(3)).action
        drives, gain = result.drives, tool_from_root @ result.wrench_gain
        wrench = tool_from_root @ result.wrench_in_root
        covariance = tool_from_root @ result.wrench_covariance @ tool_from_root.T
        offset = wrench - gain @ result.external_torque
        if self._exact_model.is_exact:
            friction = robot.friction.levels(abs(terms.velocity), abs(terms.load))
            drives = Drives(*friction, robot.rotor_inertia, 0 * terms.load)
            gain = compute_least_squares_gain(self._filter.scaler, tool.per_motor, result.residual)
            exact_wrench, offset = gain @ result.residual, np.zeros(6)
            covariance += np.outer(exact_wrench - wrench, exact_wrench - wrench)
            self._exact_model.update(effort, result, math.hypot(*exact_wrench[:3]))
        self._observer.set_outputs(drives, gain)
        self._output_offset[-6:] = offset
        self._uncertainty = Uncertainty(tool, lambda: covariance, self._observability)

    def _adopt_tool(self) -> None:
        self._filter.is_payload_reported, estimate = True, self._payload.estimate
        assert estimate
        if estimate.mass > 0 and abs(estimate.mass - estimate.declared_mass) > estimate.mass_error:
            tool = Payload(estimate.mass, estimate.com, self.robot.payload.inertia)
            self._observer.declare(tool, self._observer.terms())
            self._declare_payload(self.robot.payload, is_measured=True)
        self._next_update_time = -math.inf

    def _declare_payload(self, payload: Payload, *, is_measured: bool) -> None:
        change = get_mass_moments(payload) - get_mass_moments(self._declared_payload)
        self._filter.declare_payload(change, is_measured=is_measured)
        self._declared_payload = payload
