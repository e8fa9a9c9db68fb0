"""What the tool carries, from the joints' effort."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pinocchio as pin

from robot_statics.calibration.bodies import Bodies, frame_change
from robot_statics.calibration.omissions import describe_gravity, find_gravity
from robot_statics.calibration.recordings import Reader, Recordings, listed
from robot_statics.calibration.regression import (
    MAX_GOOD_ERROR,
    MAX_USABLE_ERROR,
    URDF_ERROR,
    Regression,
    rms,
)
from robot_statics.calibration.regressor import FRICTION, MOTOR_TERMS, Regressor
from robot_statics.calibration.signals import read_signals, under_gravity
from robot_statics.calibration.verdict import Finding, Judged, load_change, unsigned_effort
from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.effort_check import EffortCheck
from robot_statics.estimation.noise import Noise, stiction_variance
from robot_statics.estimation.scales import arm_scales
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.driver import Driver
from robot_statics.model.payload import INERTIA_TERMS, Payload, is_physical
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotLike

_FITTED_BODIES = 1e-4  # Their doubt is in the calibration's noise already.
_FITTED_FRICTION = 0.1  # Of its prior's spread: how much warmth and load may have changed it.
_LEAST_GAIN_ERROR = 0.01
_RADIUS = 0.15  # Of the reach: how large a payload may be.
_SHOWN = 0.25  # An inertia is reported if its error is below this share of its largest moment.
# Of what the arm can hold: a mass error this small is good, or usable, however light the load.
_GOOD_MASS_ERROR, _USABLE_MASS_ERROR = 0.01, 0.04
MAX_COM_ERROR = 0.1
"""Of the reach: about the size of a tool. A centre that is less certain makes a fit narrow."""
_MAX_USABLE_COM_ERROR = 0.2  # Of the reach: more than any tool's centre is from the flange.
_ROUNDS = 5
UNSURE_CENTRE = Finding(
    "narrow", "The centre of mass is uncertain.", "Tilt the tool in more directions."
)
_TERMS = [4, 5, 7, 6, 8, 9]  # ixx, ixy, ixz, iyy, iyz, izz among Pinocchio's parameters.


@dataclass(frozen=True)
class PayloadFit(Judged):
    """The whole payload to declare. Errors are standard deviations.

    Attributes:
        robot: A copy of the robot that declares it.
        payload: In the tool frame. Its inertia is zero unless the motion showed it.
        mass_error: kg.
        com_error: m, shape (3,).
        inertia_error: kg m², shape (6,); None if the motion did not show the inertia.
        time: s from the start, with the recordings end to end, shape (rows,).
        measured: The joint torque that the arm without a payload leaves, shape (rows, n).
        modelled: The payload's part in it.
    """

    robot: Robot
    payload: Payload
    mass_error: float
    com_error: Array
    inertia_error: Array | None
    time: Array
    measured: Array
    modelled: Array

    @property
    def figures(self) -> list[tuple[str, float, float]]:
        """The name with its unit, the value and the error of each figure."""
        payload = self.payload
        rows = weight_figures(payload.mass, payload.com, self.mass_error, self.com_error)
        if self.inertia_error is not None:
            names = (f"{term}, kg m²" for term in INERTIA_TERMS)
            rows += zip(names, payload.inertia, self.inertia_error, strict=True)
        return rows


def weight_figures(
    mass: float, com: ArrayLike, mass_error: float, com_error: Array
) -> list[tuple[str, float, float]]:
    """Return the ``figures`` of a mass and its centre."""
    names = (f"centre {axis}, m" for axis in "xyz")
    return [("mass, kg", mass, mass_error), *zip(names, com, com_error, strict=True)]


def judge_mass(mass: float, error: float, capacity: float, next_step: str) -> Iterator[Finding]:
    """Yield a finding if ``error`` is large against both ``mass`` and ``capacity``, all in kg."""
    cause = f"The mass is uncertain: {mass:.3g} ± {error:.2g} kg."
    if error > max(MAX_USABLE_ERROR * abs(mass), _USABLE_MASS_ERROR * capacity):
        yield Finding("poor", cause, next_step)
    elif error > max(MAX_GOOD_ERROR * abs(mass), _GOOD_MASS_ERROR * capacity):
        yield Finding("narrow", cause, next_step)


def estimate_com(
    moments: Array, covariance: Array, prior: ArrayLike, reach: float
) -> tuple[Array, Array]:
    """Return a centre of mass and its standard deviations, m, each of shape (3,).

    Args:
        moments: Mass and first moment, kg and kg m, shape (4,).
        covariance: Theirs, shape (4, 4).
        prior: The centre that is kept along each direction that is not identified.
        reach: Of the arm, m.
    """
    com = np.clip(moments[1:] / moments[0], -reach, reach)
    jacobian = np.column_stack([-com, np.eye(3)]) / moments[0]
    com_covariance = jacobian @ covariance @ jacobian.T
    variances, axes = np.linalg.eigh(com_covariance)
    unidentified = axes[:, variances > (_MAX_USABLE_COM_ERROR * reach) ** 2]
    return com + unidentified @ unidentified.T @ (prior - com), np.sqrt(com_covariance.diagonal())


def identify_payload(
    robot: RobotLike | None,
    *recordings: Recordings,
    overrides: Mapping[str, Any] | None = None,
    topic: str | None = None,
    sensor_topic: str | None = None,
    rate: float | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
) -> PayloadFit:
    """Return the whole payload that the arm carried, in free motion or in still poses.

    The links, friction and offsets are unknowns too, as far as the model may be wrong, so that
    their doubt reaches the error bars. The arguments are those of ``calibrate``.
    """
    reader = Reader(listed(*recordings), topic, sensor_topic, rate, progress)
    robot = reader.robot(robot, overrides)
    fit = _Weighing(robot, reader)
    findings = list(unsigned_effort(fit.design))
    if not findings and robot.settings["effort.includes_gravity"]:
        gravity = find_gravity([robot] * len(reader.sources), fit.design, Driver(robot).gain)
        if gravity is not None:
            findings.append(
                Finding("poor", describe_gravity(robot, gravity), "Set gravity to that.")
            )
    for _ in range(_ROUNDS):
        fit.improve()
    if not findings:
        fit.check_effort()
    design, scales, found, covariance = fit.design, fit.scales, fit.found, fit.covariance
    mass = float(found[0])
    gain_error = robot.calibration.gain_error.mean() if robot.calibration else 0.0
    mass_error = float(
        np.hypot(np.sqrt(covariance[0, 0]), max(gain_error, _LEAST_GAIN_ERROR) * mass)
    )
    if mass_error > fit.capacity:
        raise RobotStaticsError(
            "The recordings do not show the payload: record poses in which its weight loads the "
            "joints, or a brisk motion."
        )
    notes, findings = reader.problems, findings or list(load_change(design, fit.error))
    if findings:  # No one payload fits, so the error takes in all that is left over.
        mass_error = float(
            np.hypot(mass_error, np.linalg.norm(fit.error) / np.linalg.norm(design.per_kg))
        )
    step = "Record a motion, with nothing touching the arm: at rest, stiction hides the weight."
    if not robot.calibration:
        step = f"Calibrate without the payload first. {step}"
    findings += judge_mass(mass, mass_error, fit.capacity, step)
    if not robot.calibration:
        notes.append(
            "The robot is not calibrated, so whatever the URDF lacks near the tool counts as "
            "payload. Calibrate without the payload for a closer figure."
        )
    payload, com_error, inertia_error = Payload(), np.full(3, np.nan), None
    if mass > 1e-4 * fit.capacity:
        payload, com_error, inertia_error = _described(found, covariance, robot, scales.reach)
        if com_error.max() > MAX_COM_ERROR * scales.reach and mass > 2 * mass_error:
            findings.append(UNSURE_CENTRE)
    elif mass < -3 * mass_error:
        notes.append(
            f"The arm is {-mass:.3g} kg lighter than its model. Was a tool taken off, or is "
            "effort.gain too small?"
        )
        taken_off, taken_off_error, _ = _described(found, covariance, robot, scales.reach)
        with suppress(RobotStaticsError):  # The last link may not have that much to lose.
            payload, com_error = robot.copy({"payload": vars(taken_off)}).payload, taken_off_error
    if inertia_error is None:
        notes.append("The motion does not show the payload's inertia.")
    carried = fit.torque_of(payload.to_body().toDynamicParameters())
    return PayloadFit(
        tuple(reader.notes),
        findings,
        notes,
        robot.copy({"payload": vars(payload)}),
        payload,
        mass_error,
        com_error,
        inertia_error,
        design.signals.time,
        design.on_joint_side(fit.torque_of(found) + fit.error),
        design.on_joint_side(carried),
    )


class _Weighing:
    """The regression, whose weights, friction and prior all depend on its result.

    Attributes:
        found: Pinocchio's ten parameters of the whole payload, in the tool frame.
        covariance: Theirs.
        capacity: About what the arm can hold, kg.
    """

    def __init__(self, robot: Robot, reader: Reader) -> None:
        robot.require_mass()
        bare = robot.copy({"payload.mass": 0})
        sized = bare if bare.has_mass else robot
        self._robot, self.scales = robot, arm_scales(sized)
        bodies, tool = Bodies(sized, self.scales), robot.model.frames[robot.tool_id]
        if tool.parentJoint not in bodies.indices:
            raise RobotStaticsError(
                f"{robot.tool_frame} must be fixed to the link of one of the robot's joints."
            )
        # A driver that takes gravity out still leaves that of an undeclared load in.
        whole = robot.copy({"effort.includes_gravity": True})
        signals = read_signals(reader, [whole] * len(reader.sources), bodies.indices)
        self.design = design = Regressor(whole, signals, bodies)
        self._measured = design.measured(Driver(robot).gain)
        if not robot.settings["effort.includes_gravity"]:
            weightless = under_gravity(
                signals, [whole] * len(reader.sources), bodies.indices, np.zeros(3)
            )
            self._measured += robot.transmission.motor_torque(
                signals.position, signals.links - weightless.links
            )
        first = 10 * bodies.indices.index(tool.parentJoint)
        self._block = block = slice(first, first + 10)
        self._to_tool = frame_change(tool.placement.inverse())
        self._to_joint = frame_change(tool.placement)
        self._declared = self.found = robot.payload.to_body().toDynamicParameters()
        self.capacity = self.scales.force / 9.81
        self.covariance, self.error = np.zeros((10, 10)), np.zeros_like(self._measured)

        design.mean[design.columns["bodies"]] = 0
        if robot.calibration:
            design.spread[design.chosen(*MOTOR_TERMS, "offset")] *= _FITTED_FRICTION
        share = _FITTED_BODIES if robot.calibration else URDF_ERROR
        self._precision = design.precision(share, hidden_tool=False)
        self._link_covariance = np.linalg.inv(self._precision[block, block])
        self._unknowns, self._free = design.mean.copy(), design.identifiable()
        self._noise, self._shares = (
            Noise(robot, self.scales),
            signals.sample_weights[:, None] * ~design.mute,
        )

    def torque_of(self, parameters: Array) -> Array:
        """Return the motor torque that a body in the tool frame needs, shape (rows, n)."""
        return self.design.matrix[..., self._block] @ (self._to_joint @ parameters)

    def improve(self) -> None:
        """Solve once more."""
        design, block = self.design, self._block
        design.set_load(design.known + self.torque_of(self.found - self._declared))
        design.widen_motor_priors(self._unknowns)
        motors = np.flatnonzero(design.chosen(*MOTOR_TERMS))
        self._precision[motors, motors] = design.spread[motors] ** -2
        mean, spread = self._prior()
        design.mean[block] = self._to_joint @ (mean - self._declared)
        self._precision[block, block] = self._to_tool.T / spread**2 @ self._to_tool
        regression = Regression(design, self._measured, self._shares / self._variance())
        self._unknowns = regression.solve(self._precision, self._free)
        self.error = regression.error(self._unknowns)
        self.found = self._declared + self._to_tool @ self._unknowns[block]
        own = regression.covariance(self._precision, self._free)[block, block]
        self.covariance = self._to_tool @ (own + self._link_covariance) @ self._to_tool.T

    def check_effort(self) -> None:
        """Refuse effort that is not N m, with or without any payload that the arm could hold."""
        design, time = self.design, self.design.signals.time
        measured = design.on_joint_side(self._measured)
        v = self._robot.transmission.joint_velocity(
            design.signals.position, design.signals.velocity
        )
        is_possible = 0 < self.found[0] < self.capacity
        for added in (0 * self.found, is_possible * (self.found - self._declared)):
            check = EffortCheck(self._robot)
            modelled = design.on_joint_side(design.known + self.torque_of(added))
            for row in range(len(time)):
                if not check.accepted:
                    check.update(time[row], measured[row], modelled[row], modelled[row], v[row])
            if not check.fault:
                return
            reason = check.fault.reason
        raise RobotStaticsError(reason)

    def _prior(self) -> tuple[Array, Array]:
        """Return a mean and spread that leave mass and centre free, and keep the body compact."""
        mass, reach = max(self.found[0], 1e-3 * self.capacity), self.scales.reach
        com = np.clip(self.found[1:4] / mass, -reach, reach)
        mean = pin.Inertia(mass, com, np.zeros((3, 3))).toDynamicParameters()
        mean[:4] = 0
        heavy = max(mass, 0.1 * self.capacity)
        spread = 20 * self.capacity, heavy * reach, heavy * (_RADIUS * reach) ** 2
        return mean, np.repeat(spread, (1, 3, 6))

    def _variance(self) -> Array:
        """Return each row's, from the calibration or the errors so far, whichever is larger."""
        design, robot, noise = self.design, self._robot, self._noise
        signals = design.signals
        stuck = noise.stuck(design.speed)
        if noise.known:
            rows = zip(signals.position, design.speed, stuck, strict=True)
            level = robot.friction.levels(design.speed, design.load)[0]
            variance = np.array([noise.variance(*row) for row in rows])
            variance += stiction_variance(stuck * level**2, signals.direction[..., 0])
            variance *= np.maximum(np.mean(self.error**2 / variance, axis=0), 1)
        else:
            has_slid = design.has_slid
            friction = rms(design.part(self._unknowns, *FRICTION)) ** 2
            floor = (1e-4 * design.rating) ** 2 + rms(self.error) ** 2
            variance = floor + stuck**2 * np.where(has_slid, friction, noise.unmodelled)
        return np.maximum(variance, np.abs(self.error) * np.sqrt(variance) / 3)


def _described(
    found: Array, covariance: Array, robot: Robot, reach: float
) -> tuple[Payload, Array, Array | None]:
    """Return the payload of ten parameters, and the errors of its centre and inertia."""
    mass = found[0]
    com, com_error = estimate_com(found[:4], covariance[:4, :4], robot.payload.com, reach)
    point = pin.Inertia(mass, com, np.zeros((3, 3))).toDynamicParameters()
    inertia, error = (found - point)[_TERMS], np.sqrt(covariance.diagonal()[_TERMS])
    if mass > 0 and error.max() < _SHOWN * inertia.max() and is_physical(tuple(inertia)):
        return Payload(mass, tuple(com), tuple(inertia)), com_error, error
    return Payload(mass, tuple(com)), com_error, None
