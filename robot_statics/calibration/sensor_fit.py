"""A recorded force sensor: its bias, the weight of its tool, and the contact that it felt."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pinocchio as pin
from scipy.special import fdtri

from robot_statics.calibration.payload_fit import (
    MAX_COM_ERROR,
    UNSURE_CENTRE,
    estimate_com,
    judge_mass,
    weight_figures,
)
from robot_statics.calibration.recordings import Reader, Recordings, listed
from robot_statics.calibration.regression import rms, rounded
from robot_statics.calibration.regressor import Regressor
from robot_statics.calibration.signals import Signals
from robot_statics.calibration.verdict import Finding, Judged
from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.force_sensor import ForceSensor, sensed_payload, weight_regressor
from robot_statics.estimation.noise import UNMODELLED
from robot_statics.estimation.scales import STANDARD_GRAVITY, arm_scales
from robot_statics.mechanics.frames import frame_pose, jacobian
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotLike

MAX_ROWS = 5000
_LEAST_TILT = 0.1  # RMS spread of gravity's direction in the tool frame, rad.
_SAME_TILT = 0.2  # Readings this close in that direction share their error.
_OUTLIER = 3.0
_PRIOR = 1e-8
_IDLE = 0.02  # Of what the arm can push with: a sensor this near its idle reading touches nothing.
_MOSTLY = 0.6
_LEAST_TURN = np.radians(3)
_AXES_CONFIDENCE = 0.99  # Noise alone refuses at most one in a hundred correct sensors.
_POOR = 0.25  # Of the weight.


@dataclass(frozen=True)
class SensorFit(Judged):
    """The ``force_sensor`` keys, in the tool frame. Errors are standard deviations.

    Attributes:
        robot: A copy of the robot that has them.
        mass: Beyond the sensor, without the declared payload, kg.
        com: Its centre, m, shape (3,).
        bias: N and N m, shape (6,).
        mass_error: kg.
        com_error: m, shape (3,).
        time: s from the start, with the recordings end to end, shape (rows,).
        measured: The readings, shape (rows, 6).
        modelled: Bias and weight.
    """

    robot: Robot
    mass: float
    com: Array
    bias: Array
    mass_error: float
    com_error: Array
    time: Array
    measured: Array
    modelled: Array

    @property
    def figures(self) -> list[tuple[str, float, float]]:
        """The name with its unit, the value and the error of the mass and its centre."""
        return weight_figures(self.mass, self.com, self.mass_error, self.com_error)


def identify_force_sensor(
    robot: RobotLike | None,
    *recordings: Recordings,
    overrides: Mapping[str, Any] | None = None,
    topic: str | None = None,
    sensor_topic: str | None = None,
    rate: float | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
) -> SensorFit:
    """Return a sensor's bias and its tool's weight, from slow readings at several tilts.

    The arguments are those of ``calibrate``.
    """
    reader = Reader(listed(*recordings), topic, sensor_topic, rate, progress)
    robot = reader.robot(robot, overrides)
    time, gravity_in_tool, reading = _readings(robot, reader)
    if not _is_tilted(gravity_in_tool):
        raise RobotStaticsError(
            "The tool keeps one tilt, so the sensor's bias cannot be told from its weight. Record "
            "it pointing in three or more directions."
        )
    found, covariance, modelled = _fit_weight(gravity_in_tool, reading)
    _check_axes(robot, gravity_in_tool, reading[:, :3])
    payload = sensed_payload(robot)
    mass, moment = found[0] - payload.mass, found[1:4] - payload.mass * np.array(payload.com)
    mass_error, findings = float(np.sqrt(covariance[0, 0])), []
    if mass < -max(4 * mass_error, 0.02):
        raise RobotStaticsError(
            f"The sensor shows a mass of {mass:.3g} kg beyond the payload. It must read what the "
            "world applies to the tool; if its driver takes the payload out, set "
            "force_sensor.includes_payload to false."
        )
    mass, scales = max(float(mass), 0.0), arm_scales(robot)
    com, com_error = np.array(robot.settings["force_sensor.com"]), np.full(3, np.nan)
    if np.isnan(reading[:, 3:]).all():
        cause = "The readings have no moments, so the centre of mass is unknown."
        findings.append(Finding("narrow", cause, "Record the sensor's moments too."))
    elif mass > max(2 * mass_error, 1e-3):
        if (distance := np.linalg.norm(found[1:4] / found[0])) > max(scales.reach, 1.0):
            raise RobotStaticsError(
                f"The moments put the tool's centre of mass {distance:.3g} m away, so "
                "they look like N mm. Give them in N m, or state the unit: 'wrench.tx [N mm]'."
            )
        com, com_error = estimate_com(np.r_[mass, moment], covariance[:4, :4], com, scales.reach)
        findings += [UNSURE_CENTRE] * bool(com_error.max() > MAX_COM_ERROR * scales.reach)
    step = "Record the tool at rest in more directions, further apart."
    findings += judge_mass(mass, mass_error, scales.force / STANDARD_GRAVITY, step)
    left = np.quantile(np.linalg.norm((reading - modelled)[:, :3], axis=1), 0.7)
    if left > max(_POOR * found[0] * np.linalg.norm(robot.gravity), _IDLE * scales.force):
        cause = f"The readings do not follow one tool's weight: a fit leaves {left:.2g} N."
        step = "Record slowly, with one tool, no contact, and no zeroing of the sensor on the way."
        findings.append(Finding("poor", cause, step))
    # The bias takes the mean of whatever the written mass and centre leave of the fitted weight.
    excess = np.r_[found[0] - payload.mass, moment] - mass * np.r_[1, com]
    bias = found[4:] + (weight_regressor(gravity_in_tool) @ excess).mean(axis=0)
    bias = np.where(np.isnan(reading).all(axis=0), robot.settings["force_sensor.bias"], bias)
    keys = {"mass": rounded(np.array(mass)), "com": rounded(com), "bias": rounded(bias)}
    return SensorFit(
        recordings=tuple(reader.notes),
        findings=findings,
        notes=reader.problems,
        robot=robot.copy({"force_sensor": keys}),
        mass=mass,
        com=com,
        bias=bias,
        mass_error=mass_error,
        com_error=com_error,
        time=time,
        measured=reading,
        modelled=modelled,
    )


def _readings(robot: Robot, reader: Reader) -> tuple[Array, Array, Array]:
    """Return time, gravity in the tool's axes and the reading, evenly thinned."""
    parts, start, count = [], 0.0, 0
    for index in range(len(reader.sources)):
        had = count
        for part in reader.parts(robot, index):
            if part.wrench is None:
                continue
            rows = np.flatnonzero(np.isfinite(part.wrench[:, :3].sum(1) + part.position.sum(1)))
            count += len(rows)
            if len(rows := rows[:: 1 + count // MAX_ROWS]):
                q = Driver(robot).joint_positions(part.position[rows])
                time = start + part.time[rows] - part.time[rows[0]]
                parts.append((time, _gravity_in_tool(robot, q), part.wrench[rows]))
                start = time[-1]
        if count == had:
            cause = " ".join(reader.notes[part.name]) or "A table needs wrench.fx, .fy and .fz."
            raise RobotStaticsError(f"{part.name} has no force sensor. {cause}")
    time, gravity_in_tool, reading = map(np.concatenate, zip(*parts, strict=True))
    return time, gravity_in_tool, reading


def _gravity_in_tool(robot: Robot, q: Array) -> Array:
    return robot.gravity @ frame_pose(robot, q)[:, :3, :3]


def _is_tilted(gravity_in_tool: Array) -> bool:
    """Whether the tool points in enough directions to tell its weight from a bias."""
    return gravity_in_tool.var(axis=0).sum() > np.sum((_LEAST_TILT * gravity_in_tool[0]) ** 2)


def _tilts(gravity_in_tool: Array) -> Array:
    """Return for each reading the number of its group, whose tools point the same way."""
    down = gravity_in_tool / np.linalg.norm(gravity_in_tool[0])
    return np.unique(np.rint(down / _SAME_TILT), axis=0, return_inverse=True)[1].ravel()


def _fit_weight(gravity_in_tool: Array, reading: Array) -> tuple[Array, Array, Array]:
    """Return mass, first moment and bias; their covariance; and the readings that they give.

    Each tilt counts once, and a knock hardly at all.
    """
    matrix = np.zeros((len(reading), 6, 10))
    matrix[..., :4], matrix[..., 4:] = weight_regressor(gravity_in_tool), np.eye(6)
    tilt = _tilts(gravity_in_tool)
    share, reading = np.isfinite(reading) / np.bincount(tilt)[tilt, None], np.nan_to_num(reading)
    weights = share
    for _ in range(10):
        weighted = (matrix * weights[..., None]).reshape(-1, 10).T
        information = weighted @ matrix.reshape(-1, 10)
        information += np.eye(10) * _PRIOR * max(information[1:4, 1:4].trace() / 100, 1)
        found = np.linalg.solve(information, weighted @ reading.ravel())
        size = np.abs(reading - matrix @ found)
        noise = np.quantile(size.reshape(-1, 2, 3), 0.68, axis=(0, 2)).repeat(3) + 1e-4
        weights = share / np.maximum(noise, size / _OUTLIER) ** 2
    # The residuals understate the noise, as forces and moments each fit about five unknowns.
    reading_count = 3 * (tilt.max() + 1)
    covariance = np.linalg.inv(information) * reading_count / max(reading_count - 5, 1)
    return found, covariance, matrix @ found


def _check_axes(robot: Robot, gravity_in_tool: Array, force: Array) -> None:
    """Refuse forces that follow gravity far better in turned or mirrored axes."""
    tilt = _tilts(gravity_in_tool)
    both = np.hstack([gravity_in_tool, force])
    # One real reading stands for each tilt: the nearest to the median, so never a knock.
    groups = (both[tilt == index] for index in range(tilt.max() + 1))
    typical = np.array([g[np.abs(g - np.median(g, axis=0)).sum(axis=1).argmin()] for g in groups])
    gravity, force = np.hsplit(typical - typical.mean(axis=0), 2)

    def misfit(axes: Array) -> float:
        turned = gravity @ axes.T
        left = force - turned * np.vdot(turned, force) / np.vdot(turned, turned)
        return float(np.hypot(rms(left.ravel()), 0.005 * rms(force.ravel())))

    before, _, after = np.linalg.svd(force.T @ gravity)
    way = np.linalg.det(before @ after)
    turn, mirror = (before * [1, 1, way * sign] @ after for sign in (1, -1))
    axes = mirror if 2 * misfit(mirror) < misfit(turn) else turn
    # With two tilts, or a tool too light to show, any axes can be made to fit.
    if len(typical) < 3 or misfit(axes) > rms(force.ravel()) / 4:
        return
    # An F test of the three angles, beside the bias and the mass: few tilts need a larger drop.
    spare_count = 3 * len(typical) - 7
    ratio = np.sqrt(1 + 3 * fdtri(3, spare_count, _AXES_CONFIDENCE) / spare_count)
    if misfit(axes) > misfit(np.eye(3)) / max(ratio, 2):
        return
    if axes is mirror:
        names = " and ".join(np.array(list("xyz"))[axes.diagonal() < -0.9])
        fault = f"mirrored, with {names} negated" if axes.trace() > 0.9 and names else "mirrored"
    else:
        angle = np.linalg.norm(rotation := pin.log3(axes.T))
        if angle < _LEAST_TURN:
            return
        axis = ((rotation / angle).round(2) + 0.0).tolist()
        fault = f"turned {np.degrees(angle):.0f}° about {axis}"
    raise RobotStaticsError(
        f"The force sensor's axes are {fault}, compared with {robot.tool_frame}. Correct the "
        "readings, or the frame that they are said to be in."
    )


def with_contact(robots: Sequence[Robot], signals: Signals) -> Signals:
    """Return the rows with the contact that a force sensor felt; ``robots`` has one a recording.

    The sensor's bias and its tool's weight are the ``force_sensor`` keys if those are set, and
    are otherwise found from each recording. Moments that the sensor lacks count as zero.
    """
    contact, was_read = signals.contact.copy(), np.isfinite(signals.reading[:, :3]).all(axis=1)
    for index, robot in enumerate(robots):
        if not (rows := was_read & (signals.take == index)).any():
            continue
        q, reading = signals.position[rows], signals.reading[rows]
        if "force_sensor.mass" in robot.settings:
            sensor = ForceSensor(robot)
            wrench = reading + [sensor.compensate(pose, np.zeros(6)) for pose in q]
        else:
            wrench = _less_idle(robot, q, reading)
        contact[rows] = (np.nan_to_num(wrench)[:, None] @ jacobian(robot, q, form="body"))[:, 0]
    return replace(signals, contact=contact)


def _less_idle(robot: Robot, q: Array, reading: Array) -> Array:
    """Return the readings less what the sensor shows when nothing touches the tool."""
    gravity_in_tool, tolerance = _gravity_in_tool(robot, q), _IDLE * arm_scales(robot).force
    if _is_tilted(gravity_in_tool):
        contact = reading - _fit_weight(gravity_in_tool, reading)[2]
    else:
        contact = reading - np.median(reading, axis=0)
    size = np.linalg.norm(contact[:, :3], axis=1)
    if np.mean(size < tolerance) > _MOSTLY and size[[0, -1]].min() < tolerance:
        return contact * (size > tolerance)[:, None]
    # Mostly in contact, so only the ends can be idle. Sensors are zeroed, so take the lighter end,
    # or the lightest reading between the two if they agree.
    first, change = reading[0], reading[-1] - reading[0]
    share = np.clip(-first[:3] @ change[:3] / (change[:3] @ change[:3] + 1e-12), 0, 1)
    agree = np.linalg.norm(change[:3]) < 3 * tolerance
    return reading - first - (share if agree else round(share)) * change


def check_sign(design: Regressor, measured: Array) -> None:
    """Refuse a sensor whose force is the opposite of what the joints feel."""
    signals = design.signals
    sensed = signals.contact - signals.contact.mean(axis=0)
    felt = signals.links - design.on_joint_side(measured)
    felt = felt - felt.mean(axis=0)
    # A force that stiction can hold need not reach the motors.
    is_strong = (np.abs(sensed) > UNMODELLED * design.joint_rating).any()
    if is_strong and np.vdot(sensed, felt) < -0.7 * np.linalg.norm(sensed) * np.linalg.norm(felt):
        raise RobotStaticsError(
            "The force sensor reads the opposite of what the joints feel. It must give the force "
            "that the world applies to the tool, in the tool's axes."
        )
