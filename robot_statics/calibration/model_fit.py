"""Identification: from recordings to a calibrated robot."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from robot_statics.calibration.bodies import Bodies
from robot_statics.calibration.gains import UNKNOWN, Gains, check_gains, find_gains, guess_gains
from robot_statics.calibration.omissions import (
    describe_gravity,
    find_gravity,
    find_springs,
    find_tool,
    tilted,
)
from robot_statics.calibration.recordings import Reader, Recordings, listed
from robot_statics.calibration.regression import Fit, rms, rounded, select
from robot_statics.calibration.regressor import FRICTION, Regressor
from robot_statics.calibration.sensor_fit import check_sign, with_contact
from robot_statics.calibration.signals import PRESLIDING, read_signals
from robot_statics.calibration.standstill import describe_standstill_contact, find_standstill
from robot_statics.calibration.uncertainty import FitUncertainty, assess
from robot_statics.calibration.verdict import (
    Finding,
    Judged,
    detect_contact,
    judge_gains,
    load_change,
    unsigned_effort,
    wrong_payload,
)
from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.scales import arm_scales
from robot_statics.model.arrays import Array
from robot_statics.model.calibration_record import CalibrationRecord, joint_geometry
from robot_statics.model.driver import Driver
from robot_statics.model.friction import TERMS
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotLike
from robot_statics.model.settings import KEYS, keys_in

MAX_JOINTS = 40
_FAIR_GAIN = 0.75
_LEAST_ROWS = 35
_MAX_GRAVITY_ERROR = np.radians(1)  # Moves the gravity torque by 2% of its maximum.
_MORE = "Record a motion that turns every joint both ways, slowly and fast, such as excite makes."
_FITTED_KEYS = [name for name in KEYS if name.startswith(("friction.", "noise.", "effort.offset"))]


@dataclass(frozen=True)
class Calibration(Judged):
    """What ``calibrate`` found. Arrays over time are filtered, (rows, n), in N m or N.

    Attributes:
        robot: The fitted robot; ``save_robot`` writes its file.
        gains: Of effort: declared, found or assumed.
        improved: False if the fit did no better than the URDF, whose model was therefore kept.
        gravity_shift: RMS of fitted less URDF gravity torque over the joint limits, shape (n,).
        unidentified: What the recordings left open.
        mute: The joints whose effort says nothing, which get no weight in the wrench.
        time: s from the start, with the recordings end to end, shape (rows,).
        measured: Joint torque from effort.
        before: Joint torque by the URDF and the declared settings.
        after: By the fit, each row from a fit that did not see its stretch.
        motor_velocity: rad/s or m/s.
        measured_friction: Motor torque that the fitted bodies, rotors and offsets leave.
        fitted_friction: What the fitted friction makes of it.
    """

    robot: Robot
    gains: Gains
    improved: bool
    gravity_shift: Array
    unidentified: list[str]
    mute: list[str]
    time: Array
    measured: Array
    before: Array
    after: Array
    motor_velocity: Array
    measured_friction: Array
    fitted_friction: Array

    @property
    def joint_rms_before(self) -> Array:
        """Each joint's error with the URDF, shape (n,)."""
        return rms(self.measured - self.before)

    @property
    def joint_rms_after(self) -> Array:
        """Each joint's error on held-out stretches, shape (n,)."""
        return rms(self.measured - self.after)

    @property
    def rms_before(self) -> float:
        """Error with the URDF, over all joints."""
        return float(rms(self.joint_rms_before))

    @property
    def rms_after(self) -> float:
        """Error on held-out stretches, over all joints."""
        return float(rms(self.joint_rms_after))


def calibrate(
    robot: RobotLike | None,
    *recordings: Recordings,
    unloaded: Recordings = (),
    overrides: Mapping[str, Any] | None = None,
    topic: str | None = None,
    sensor_topic: str | None = None,
    rate: float | None = None,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Calibration:
    """Fit link and rotor inertias, friction, offsets, noise and any undeclared gains.

    A tilted mount and counterbalance springs are found too. Look at the result's ``verdict``.

    Args:
        robot: As for ``load_robot``. It is not changed; an earlier calibration is replaced.
        recordings: Bags or CSV files of free motion, or of contact that a force sensor in them
            measured. The declared payload counts as known; its centre is found if it is zero.
        unloaded: More recordings, made without that payload. Its weight then fixes the gains.
        overrides: Robot file keys.
        topic: The bags' JointState topic, if there are several.
        sensor_topic: The force sensor's topic, if there are several.
        rate: Of the rows of a table that has no time, Hz.
        progress: Called with the fraction done.
    """
    reader = Reader(listed(*recordings, unloaded), topic, sensor_topic, rate, progress)
    robot = reader.robot(robot, overrides)
    earlier = robot.calibration
    if earlier:
        robot = robot.copy(dict.fromkeys(["calibration", *_FITTED_KEYS]))
    carriers = _carriers(robot, len(listed(*recordings)), len(listed(unloaded)))
    bodies = Bodies(robot, arm_scales(robot))
    signals = with_contact(carriers, read_signals(reader, carriers, bodies.indices))
    if len(signals.time) < _LEAST_ROWS:
        raise RobotStaticsError("The recordings are too short: calibrate needs a second of them.")
    design = unfiltered = Regressor(robot, signals, bodies)
    if standstill := find_standstill(signals):
        rows = np.delete(np.arange(len(signals.time)), np.concatenate(standstill))
        design = Regressor(robot, signals.select_rows(rows), bodies)
    notes = reader.problems
    declared, findings = robot.per_joint("effort.gain"), list(unsigned_effort(design))
    none = np.zeros(len(declared))
    has_fitted_gains = "effort.gain" not in keys_in(overrides or {})
    gain_error = earlier.gain_error if earlier and has_fitted_gains else none
    gains = Gains(np.nan_to_num(declared, nan=1.0), gain_error, none > 0)
    # Without gravity in effort there is no known torque, and such a driver works in N m.
    if not findings and robot.settings["effort.includes_gravity"]:
        robot, design = _with_omissions(robot, carriers, design, findings, notes)
        free = _unknowns(robot, design)
        payload_findings = list(wrong_payload(design, free, declared, robot.payload.mass))
        findings += payload_findings
        if np.isnan(declared).any():
            gains = find_gains(design, free, declared)
        elif not payload_findings:
            _doubt_gains(robot, design, findings, notes)
        if (tool := find_tool(design, free, gains.value)) is not None:
            design = Regressor(robot, design.signals, Bodies(robot, arm_scales(robot), tool))
    elif not findings:
        _doubt_gains(robot, design, findings, notes)
    notes += describe_standstill_contact(unfiltered, standstill, gains.value, reader.names)
    return _fitted(robot, design, gains, Judged(tuple(reader.notes), findings, notes), reader.names)


def _carriers(robot: Robot, loaded: int, unloaded: int) -> list[Robot]:
    """Return the robot, with the payload that it carried, for each recording."""
    robot.require_mass()
    if not loaded:
        raise RobotStaticsError("calibrate needs a recording.")
    if unloaded and not robot.payload.mass:
        raise RobotStaticsError("Unloaded recordings need payload.mass for the other ones.")
    if len(robot.joints) > MAX_JOINTS:
        raise RobotStaticsError(f"calibrate takes at most {MAX_JOINTS} joints: set joints.")
    return [robot] * loaded + [robot.copy({"payload.mass": 0}) for _ in range(unloaded)]


def _unknowns(robot: Robot, design: Regressor) -> Array:
    """Return what to fit, with the centre of a payload of which only the mass is declared."""
    finds_centre = robot.payload.mass > 0 and not any(robot.payload.com)
    return design.identifiable() | (design.chosen("payload_com") & finds_centre)


def _doubt_gains(
    robot: Robot, design: Regressor, findings: list[Finding], notes: list[str]
) -> None:
    """Add what speaks against the robot's gains. Too much torque may just be a tool."""
    ratios = check_gains(design, Driver(robot).gain, robot.joints)
    for name, ratio in zip(robot.joints, ratios, strict=True):
        seen = f"{name} reports {ratio:.2f} times the URDF's torque"
        if ratio < _FAIR_GAIN:
            cause = f"{seen}, so its effort.gain or the URDF is wrong."
            step = "Check effort.gain with a known weight: a wrong gain scales every force."
            findings.append(Finding("narrow", cause, step))
        elif ratio > 1 / _FAIR_GAIN:
            notes.append(
                f"{seen}: the arm carries an undeclared tool, or its effort.gain is wrong. The fit "
                "hides either, but a wrong gain scales every force."
            )


def _with_omissions(
    robot: Robot,
    carriers: list[Robot],
    design: Regressor,
    findings: list[Finding],
    notes: list[str],
) -> tuple[Robot, Regressor]:
    """Return both with the gravity and springs that effort shows, and add those to ``notes``."""
    declared = robot.per_joint("effort.gain")
    if estimate := find_gravity(carriers, design, declared):
        gravity = estimate.gravity
        notes.append(f"{describe_gravity(robot, estimate)} The fit sets the key gravity to that.")
        if estimate.error > _MAX_GRAVITY_ERROR:
            cause = f"The direction of gravity is uncertain by {np.degrees(estimate.error):.1f}°."
            findings.append(Finding("narrow", cause, "Declare gravity, if you know the mounting."))
        design, robot = tilted(carriers, design, gravity), robot.copy({"gravity": gravity})
    start = guess_gains(design, declared)[0]
    at_zero, stiffness = find_springs(design, start, UNKNOWN * np.isnan(declared))
    if at_zero.any():
        notes.append(
            "Something like a spring carries part of the weight on "
            f"{', '.join(compress(robot.joints, at_zero))}. The fit sets the key springs for it; "
            "if the arm has none, check payload.mass and effort.gain."
        )
        found = {"springs.torque": at_zero, "springs.stiffness": stiffness}
        robot = robot.copy({key: robot.per_joint(key, 0) + more for key, more in found.items()})
        design = Regressor(robot, design.signals, design.bodies)
    return robot, design


def _fitted(
    robot: Robot, design: Regressor, gains: Gains, so_far: Judged, names: Mapping[int, str]
) -> Calibration:
    """Return the calibration under these gains, with what is left to say about it."""
    measured, urdf = design.measured(gains.value), design.as_declared()
    check_sign(design, measured)
    before = design.known + design.matrix @ urdf
    fits_presliding = "friction.presliding" not in robot.settings
    fit = select(design, measured, _unknowns(robot, design), fits_presliding=fits_presliding)
    errors = fit.error, measured - before
    ours, theirs = (np.linalg.norm(design.on_joint_side(e * ~design.mute)) for e in errors)
    improved = bool(ours < theirs)
    if not improved:
        fit = replace(fit, unknowns=urdf, presliding=0 * fit.presliding, error=measured - before)
        design.set_presliding(fit.presliding)
    uncertainty, mute = assess(robot, design, fit), list(compress(robot.joints, design.mute))
    findings = so_far.findings
    if so_far.verdict != "poor":
        findings += list(load_change(design, fit.error)) or detect_contact(
            design, measured, fit, names
        )
    findings += judge_gains(gains, robot.joints)
    findings += [
        Finding("narrow", f"Not identified: {x}.", _MORE) for x in uncertainty.unidentified
    ]
    if mute:
        cause = f"The effort of {', '.join(mute)} is mute: nearly always zero, even under load."
        step = "Mute joints get no weight in the wrench. Check whether the driver can report them."
        findings.append(Finding("narrow", cause, step))
    notes = so_far.notes
    if assumed := ", ".join(compress(robot.joints, gains.assumed)):
        notes.append(
            f"The gains of {assumed} are assumed from similar joints. They widen the error bars; "
            "declare effort.gain if you know it."
        )
    friction = design.part(fit.unknowns, *FRICTION)
    return Calibration(
        recordings=so_far.recordings,
        findings=findings,
        notes=notes,
        robot=robot.copy(_settings(robot, design, fit, gains, uncertainty)),
        gains=gains,
        improved=improved,
        gravity_shift=uncertainty.gravity_shift,
        unidentified=uncertainty.unidentified,
        mute=mute,
        time=design.signals.time,
        measured=design.on_joint_side(measured),
        before=design.on_joint_side(before),
        after=design.on_joint_side(measured - fit.error),
        motor_velocity=design.signals.velocity,
        measured_friction=measured - design.known - design.matrix @ fit.unknowns + friction,
        fitted_friction=friction,
    )


def _settings(
    robot: Robot, design: Regressor, fit: Fit, gains: Gains, uncertainty: FitUncertainty
) -> dict[str, Any]:
    """Return the robot file keys of a fit."""
    part = {name: fit.unknowns[where] for name, where in design.columns.items()}
    q, gear = design.signals.position, robot.transmission.gear
    gain_error = np.nan_to_num(gains.error)
    record = CalibrationRecord(
        geometry=joint_geometry(robot.urdf, robot.model, robot.joints).round(6),
        body=part["bodies"].reshape(-1, 10),
        rotor_inertia=rounded(part["rotor_inertia"] - robot.rotor_inertia),
        gain_error=rounded(gain_error),
        far_error=rounded(uncertainty.far),
        visited=rounded(np.column_stack([q.min(axis=0), q.max(axis=0), design.speed.max(axis=0)])),
    )
    lengths = np.where(
        fit.presliding, PRESLIDING[fit.presliding - 1] * gear, robot.friction.presliding
    )
    fitted = {
        **{f"friction.{term.name}": np.minimum(part[term.name], term.high) for term in TERMS},
        "friction.presliding": lengths,
        "effort.offset": part["offset"],
        # The noise was measured in N m through the gain, so it is no surer than the gain is.
        "noise.moving": uncertainty.moving * (1 + gain_error),
        "noise.stiction": uncertainty.stiction,
    }
    return {
        **{name: rounded(values) for name, values in fitted.items()},
        "effort.gain": gains.value,
        "payload.com": robot.payload.com + rounded(part["payload_com"]),
        "calibration": record.to_setting(robot.joints),
    }
