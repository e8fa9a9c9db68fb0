"""Joint stiffness, from loads on the tool and the deflections that they caused.

A wrench F at the tool moves it by J diag(1/k) Jᵀ F, which is linear in each joint's compliance 1/k.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from robot_statics.calibration.clearance import Clearance
from robot_statics.calibration.regression import MAX_GOOD_ERROR, rms, rounded
from robot_statics.calibration.verdict import Finding, Judged
from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.scales import arm_scales
from robot_statics.files import PathLike
from robot_statics.io.columns import WRENCH_AXES
from robot_statics.io.table import read_table
from robot_statics.io.units import check_positions
from robot_statics.mechanics.frames import jacobian
from robot_statics.mechanics.statics import weight_torque
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotLike, as_robot

MAX_ROWS = 20_000
_GAUGE, _GAUGE_READINGS = 1e-5, 2  # m: the noise assumed beforehand, and how firmly.
_SETTLED = 0.05  # Relative error.
_SOFTEST = 0.5  # rad or m that a joint yields under its rated torque.
_OUTLIER, _MAX_OUTLIERS = 5.0, 20
_POOR = 0.3  # Of the deflections' RMS.
_TRIAL_POSES, _MAX_SUGGESTIONS = 200, 8
_WRENCH = [f"wrench.{axis}" for axis in WRENCH_AXES]
_DEFLECTION = [f"deflection.{axis}" for axis in "xyz"]


@dataclass(frozen=True)
class Measurement:
    """A measurement to make.

    Attributes:
        position: Of the joints, rad or m, shape (n,).
        force: On the tool's origin in root axes, N, shape (3,).
        axis: The root axis along which to read the deflection: ``x``, ``y`` or ``z``.
    """

    position: Array
    force: Array
    axis: str


@dataclass(frozen=True)
class StiffnessFit(Judged):
    """The ``stiffness`` key, as measured.

    Attributes:
        robot: A copy of the robot that has it. An open joint keeps the value that it had, or else
            takes that of the measured joint with the nearest rating.
        stiffness: N m/rad or N/m, shape (n,); NaN for an open joint.
        stiffness_error: Its standard deviation, in the same form.
        open_joints: The joints that the measurements do not give to within a fifth.
        suggestions: Further measurements that would settle those that move the tool's origin.
        rms_error: Of the deflections that the fit leaves, m.
    """

    robot: Robot
    stiffness: Array
    stiffness_error: Array
    open_joints: list[str]
    suggestions: list[Measurement]
    rms_error: float


def identify_stiffness(robot: RobotLike, table: PathLike | Mapping[str, ArrayLike]) -> StiffnessFit:
    """Return each joint's stiffness, with error bars.

    Args:
        robot: The arm. It is not changed.
        table: A CSV file, or its columns by name, with one row for each load: ``<joint>.position``
            (rad or m), ``wrench.fx`` to ``wrench.tz`` (what was added to the tool, N and N m), and
            ``deflection.x`` to ``.z`` (how far that moved it, m). Both are at the tool's origin, in
            root axes. A wrench's empty cell is zero; a deflection's was not measured.
    """
    robot = as_robot(robot)
    q, wrench, deflection = _read(robot, table)
    was_read = np.isfinite(deflection)
    matrix, readings = _regressor(robot, q, wrench)[was_read], deflection[was_read]
    if not matrix.any():
        raise RobotStaticsError("No row has a load that moves the tool along a measured axis.")
    used = _without_outliers(matrix, readings)
    give, covariance, noise = _solve(matrix[used], readings[used])
    give_error, left = np.sqrt(covariance.diagonal()), rms((readings - matrix @ give)[used])
    _refuse_misfit(give, give_error, left / max(rms(readings[used]), 1e-12), left / _GAUGE)
    is_open = give_error > MAX_GOOD_ERROR * give
    # `give` is in rad or m at each motor's rating; the key may be on the joint side of a gear.
    per_key = robot.copy({"stiffness": 1.0}).stiffness * robot.transmission.gear**2
    rating = arm_scales(robot).torque
    found = np.where(is_open, np.nan, rating / per_key / np.where(is_open, 1, give))
    unlike = np.where(is_open, np.inf, np.abs(np.log(rating[:, None] / rating)))
    guess = give[unlike.argmin(axis=1)]
    filled = np.where(is_open, robot.per_joint("stiffness", rating / per_key / guess), found)
    suggestions, can_show = _suggest(robot, q, covariance, guess, is_open, noise)

    joints, findings, caveats = np.array(robot.joints), [], []
    if (unsettled := is_open & can_show).any():
        cause = (
            f"The measurements leave {', '.join(joints[unsettled])} open, so the stiffness stays "
            "marked as illustrative."
        )
        findings.append(Finding("narrow", cause, "Add the suggested measurements."))
    if (unseen := is_open & ~can_show).any():
        caveats.append(
            f"{', '.join(joints[unseen])} cannot move the origin of {robot.tool_frame}, so the "
            "stiffness there is assumed, and matters only to the tool's rotation. To measure it, "
            "use a tool frame that is off that axis."
        )
    if not used.all():
        rows = ", ".join(map(str, np.unique(np.nonzero(was_read)[0][~used]) + 1))
        caveats.append(f"Readings that disagree with the rest were left out, in rows {rows}.")
    if used.sum() < np.linalg.matrix_rank(matrix) + 5:
        cause = (
            f"Few readings are to spare, so the errors assume a gauge good to {_GAUGE * 1e6:g} µm."
        )
        findings.append(Finding("narrow", cause, "Measure at more poses."))
    keys = {
        "stiffness": rounded(filled),
        "stiffness_is_illustrative": bool(unsettled.any()) or None,
    }
    error = found * give_error / np.where(is_open, 1, give)
    named = joints[is_open].tolist()
    return StiffnessFit(
        (), findings, caveats, robot.copy(keys), found, error, named, suggestions, float(left)
    )


def _read(robot: Robot, table: PathLike | Mapping[str, ArrayLike]) -> tuple[Array, Array, Array]:
    """Return positions, wrenches and deflections, with one row for each load."""
    names = {f"{name}.position": joint for name, joint in Driver(robot).names.items()}
    known = [*names, *_WRENCH, *_DEFLECTION]
    if isinstance(table, str | os.PathLike):
        spellings = list(names.values())
        required = [f"{joint}.position" for joint in robot.joints if spellings.count(joint) == 1]
        source, columns = str(table), read_table(table, required, known)
    else:
        source, columns = "The table", {name: table[name] for name in known if name in table}
    try:
        values = np.array(list(columns.values()), dtype=float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise RobotStaticsError("The table's columns must be numbers, and equally long.") from error
    by_name = {names.get(name, name): row for name, row in zip(columns, values, strict=False)}
    for group, what in (*(([j], f"{j}.position") for j in robot.joints), (_WRENCH, "wrench.fz")):
        if by_name.keys().isdisjoint(group):
            raise RobotStaticsError(f"{source} lacks a column such as {what}.")
    if values.shape[1] > MAX_ROWS:
        raise RobotStaticsError(f"{source} is over the limit of {MAX_ROWS} rows.")
    empty = np.full(values.shape[1], np.nan)
    q, wrench, deflection = (
        np.column_stack([by_name.get(name, empty) for name in group])
        for group in (robot.joints, _WRENCH, _DEFLECTION)
    )
    if np.isnan(deflection).all():
        raise RobotStaticsError(f"{source} has no number for deflection.x, .y or .z.")
    for is_bad, fault in (
        (np.isnan(q).any(axis=1), "lacks a joint's position"),
        (np.isnan(wrench).all(axis=1), "has no load"),
        ((np.abs(values) > 1e9).any(axis=0), "has a number that is far too large"),
    ):
        if is_bad.any():
            raise RobotStaticsError(f"{source}: row {is_bad.argmax() + 1} {fault}.")
    check_positions(source, robot, robot.joints, np.zeros(len(q)), q, is_log=False)
    return Driver(robot).joint_positions(q), np.nan_to_num(wrench), deflection


def _regressor(robot: Robot, q: Array, wrench: Array) -> Array:
    """Return deflection per unit of each joint's yield at its rating, shape (rows, 3, n)."""
    drive = robot.transmission
    per_motor = jacobian(robot, q) @ drive.jacobian(q) * drive.gear
    shares = (wrench[:, None] @ per_motor) / arm_scales(robot).torque
    return per_motor[:, :3] * shares


def _solve(matrix: Array, readings: Array) -> tuple[Array, Array, float]:
    """Return the unknowns, their covariance, and the readings' noise in m."""
    give, _, rank, _ = np.linalg.lstsq(matrix, readings, rcond=1e-7)
    squares = np.sum((readings - matrix @ give) ** 2) + _GAUGE_READINGS * _GAUGE**2
    variance = squares / (len(readings) - rank + _GAUGE_READINGS)
    # The prior leaves the data alone, and makes what they do not show very uncertain.
    prior = np.eye(len(give)) / (1000 * _SOFTEST) ** 2
    information = matrix.T @ matrix / variance
    covariance = np.linalg.inv(information + prior + 1e-13 * np.diag(information.diagonal()))
    return give, covariance, float(np.sqrt(variance))


def _without_outliers(matrix: Array, readings: Array) -> Array:
    """Return a mask that drops each reading that the others predict to be something else."""
    used = np.ones(len(readings), dtype=bool)
    for _ in range(min(len(readings) // 8, _MAX_OUTLIERS)):
        give, covariance, noise = _solve(matrix[used], readings[used])
        leverage = (matrix @ covariance * matrix).sum(axis=1) / noise**2
        surprise = used * np.abs(readings - matrix @ give) / np.sqrt(np.maximum(1 - leverage, 1e-6))
        others = used & (np.arange(len(used)) != surprise.argmax())
        if surprise.max() < _OUTLIER * _solve(matrix[others], readings[others])[2]:
            break
        used = others
    return used


def _refuse_misfit(give: Array, error: Array, share_left: float, gauges_left: float) -> None:
    """Refuse measurements that no arm of elastic joints could give, or that show no joint."""
    is_clear = np.abs(give) * MAX_GOOD_ERROR > error
    axes = "Both must be in the root link's axes, and the wrench is what is applied to the tool."
    if (give[is_clear] < 0).any():
        raise RobotStaticsError(f"The tool moves against its load. {axes}")
    if share_left > _POOR and gauges_left > _OUTLIER:
        raise RobotStaticsError(
            f"The deflections do not follow the loads: a fit leaves {share_left:.0%} of them. "
            f"{axes} If they are, the loads are too light for the gauge."
        )
    if not is_clear.any():
        raise RobotStaticsError(
            "The measurements settle no joint. Use heavier loads, and more poses that differ."
        )
    if np.median(give[is_clear]) > _SOFTEST:
        raise RobotStaticsError(
            "The deflections are too large to be in metres. State their unit in the header, as in "
            "'deflection.z [mm]'."
        )


def _suggest(
    robot: Robot, q: Array, covariance: Array, guess: Array, is_open: Array, noise: float
) -> tuple[list[Measurement], Array]:
    """Return the measurements that add most to the open joints, and which joints any can show."""
    if not is_open.any():
        return [], is_open
    random, limits, scales = np.random.default_rng(0), robot.limits, arm_scales(robot)
    shifts = random.uniform(-1, 1, (_TRIAL_POSES, q.shape[1])) * np.where(robot.prismatic, 0.2, 1.5)
    poses = (q[random.integers(len(q), size=_TRIAL_POSES)] + shifts).round(2)
    poses = poses.clip(limits.lower, limits.upper) if robot.transmission.constant else q[:50]
    can_show = np.abs(jacobian(robot, poses)[:, :3]).max(axis=(0, 1)) > 1e-3 * scales.reach
    wanted = is_open & can_show
    if not wanted.any():
        return [], can_show
    clearance = Clearance(robot)
    poses = np.array([*(pose for pose in poses if clearance.is_clear(pose[None])), q[0]])
    # A weight, or a level pull, that takes at most half of what any joint has to spare.
    directions = np.tile([[0, 0, -1.0], [1, 0, 0], [0, 1, 0]], (len(poses), 1))
    poses = poses.repeat(3, axis=0)
    spare = np.maximum(scales.torque - np.abs(weight_torque(robot, poses)), 0) / 2
    levers = np.abs(directions[:, None] @ jacobian(robot, poses)[:, :3])[:, 0] + 1e-9
    sizes = np.minimum((spare / levers).min(axis=1), scales.force / 2)
    forces = directions * np.array([float(f"{size:.2g}") for size in sizes])[:, None]
    rows = _regressor(robot, poses, np.pad(forces, ((0, 0), (0, 3)))).reshape(-1, q.shape[1])
    chosen: list[Measurement] = []
    while len(chosen) < _MAX_SUGGESTIONS:
        variances = covariance.diagonal()[wanted]
        if (variances < (_SETTLED * guess[wanted]) ** 2).all():
            break
        gains = rows @ covariance
        spreads = (gains * rows).sum(axis=1) + noise**2
        after = np.maximum(variances - gains[:, wanted] ** 2 / spreads[:, None], 0)
        best = np.log(after + (_SETTLED * guess[wanted]) ** 2).sum(axis=1).argmin()
        covariance = covariance - np.outer(gains[best], gains[best]) / spreads[best]
        chosen.append(Measurement(poses[best // 3], forces[best // 3], "xyz"[best % 3]))
        rows[best] = 0
    return chosen, can_show
