"""Checks the unit of effort when a stream starts. Drivers send N m, amperes, mA or zeros."""

from __future__ import annotations

import math

import numpy as np
import pinocchio as pin

from robot_statics.mechanics.frames import frame_jacobian
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.validation.effort_sample import EffortSample, Ratings
from robot_statics.validation.gain_fit import MIN_SPEED, UNIT_RATIO
from robot_statics.validation.status import Fault, Status

WINDOW = 0.2
"""How long effort must agree with the model, s."""

_MIN_TORQUE_RATIO = 0.02  # Of the largest rating: less model torque than this shows nothing.
_MIN_GRAVITY = 0.08  # Of a joint's rating: more gravity than this shows through its friction.
_MAX_FRICTION = 0.125  # Of a joint's rating: a larger error is more than friction at low speed.
_MAX_VISCOUS, _MAX_ROTOR_INERTIA = 1.5, 1.0  # s and s², times the rating: highly geared drives.
_MIN_SLOPE, _MAX_SLOPE = 0.4, 2.0  # Of effort over model: what wrong masses and friction explain.
_FORGETTING_FACTOR = 0.995  # Per sample: a memory of some seconds.
_MAX_PAYLOAD = 0.5  # Weight, as a fraction of the rated force.
_RECOVERY_TIME = 1.0  # s of agreement with the model, in a pose that cannot confirm the gain.
_MIN_TRAVEL = 0.03  # rad or m
_CALIBRATE = "run 'robot-statics calibrate' to find it"
_DECLARE = f"declare effort.gain (N m per unit of effort), or {_CALIBRATE}."

_CHECKING = Fault(
    Status.CHECKING_EFFORT, "Checking that effort holds N m; declare effort.gain to skip this."
)
_UNLOADED = Fault(
    Status.CHECKING_EFFORT,
    "Cannot tell yet whether effort holds N m, as the joints carry too little torque. "
    "Move the arm to a pose where gravity loads it, or declare effort.gain.",
)
NO_GRAVITY_ADVICE = (
    "If a simulated world has no gravity, set gravity to [0, 0, 0]. If the driver takes gravity "
    "out, set effort.includes_gravity to false."
)
_NO_GRAVITY = Fault(
    Status.WRONG_EFFORT,
    f"effort has no gravity torque in it. {NO_GRAVITY_ADVICE} Otherwise the motors may be off.",
)


class UnitCheck:
    """Compares all joints' effort with the model, until it is accepted.

    Attributes:
        accepted: Whether effort has been seen to hold torque.
        is_declared: Whether the gain is declared, or was accepted before `reopen`.
        next_time: The stamp from which `update` needs its next sample, s.
        fault: Why the estimate is withheld, or None.
        slope: Effort over the model's torque, at the last wrong unit or sign that was reported.
    """

    def __init__(self, robot: Robot, ratings: Ratings) -> None:
        """Trust a declared gain until it is shown wrong, and an undeclared one once shown right."""
        self._robot, self._ratings = robot, ratings
        self._joints, self._rating = robot.joints, ratings.torque
        self.is_declared = self._has_gain = Driver(robot).has_gain
        self._has_gravity = robot.settings["effort.includes_gravity"]
        self._is_ur = "shoulder_pan_joint" in " ".join(robot.joints)
        # A driver that takes gravity out works in N m, and leaves nothing to compare with.
        self.accepted = not self._has_gravity
        self._cause, self._is_rescaled = "", False
        self._moments: Array
        self.slope = 1.0
        self.fault = None if self.is_declared or self.accepted else _CHECKING
        self._reset_history()

    def reopen(self, *, is_rescaled: bool) -> None:
        """Check effort as at the start, because the driver may now send another unit.

        If it ``is_rescaled`` after it was accepted, a smaller error shows that.
        """
        self._is_rescaled = is_rescaled and self.accepted
        self.is_declared = self.is_declared or self.accepted  # As a gain of 1.
        self.accepted = not self._has_gravity
        if self.is_declared:
            self._reset_history()

    def add_sample(self, time: float, sample: EffortSample) -> None:
        """Call `update` for a sample, with any evident load on the tool added to the model."""
        modelled = sample.modelled + self._fit_load(sample) * self._rating
        self.update(
            time, sample.measured, modelled, sample.gravity, sample.velocity, sample.acceleration
        )

    def update(
        self,
        time: float,
        measured: Array,
        modelled: Array,
        gravity: Array,
        velocity: Array,
        acceleration: Array | float = 0.0,
    ) -> None:
        """Add one sample. Arrays have shape (n,), in SI units.

        Args:
            time: Its stamp, s.
            measured: Effort as joint torque.
            modelled: The joint torque by the robot file, friction included.
            gravity: The part of ``modelled`` that is due to gravity.
            velocity: Of the joints.
            acceleration: Of the joints.
        """
        window = self._window
        if window and time < window[-1][0]:
            window.clear()
        elif window and self._travel is not None:
            self._travel += velocity * min(time - window[-1][0], WINDOW)
        # In fractions of each rating, so that a rail's newtons do not outweigh the arm.
        measured, modelled, gravity = np.array([measured, modelled, gravity]) / self._rating
        # The low-pass starts with zero acceleration, so at first the drives' torque has any sign.
        excess = _subtract_drives(
            measured - modelled, velocity, acceleration, is_settled=len(window) > 2
        )
        torques = np.array([measured, modelled, gravity, excess])
        window.append((time, torques))
        while len(window) > 1 and time - window[1][0] >= WINDOW:
            del window[0]
        direction = np.tanh(velocity / MIN_SPEED)
        columns = np.array([gravity, modelled - gravity, direction, velocity, measured])
        self._moments = _FORGETTING_FACTOR * self._moments + columns @ columns.T
        is_full = time - window[0][0] >= WINDOW - 1e-6
        if not (is_full or self.is_declared):
            return
        torques = np.stack([torques for _, torques in window], axis=1)
        if self.is_declared:
            is_right = self._check_declared(time, torques, velocity)
        else:
            is_right = self._check_undeclared(*torques[:3])
        if is_right:
            self.accepted, self.fault, self._cause = is_full, None, ""

    def _fit_load(self, sample: EffortSample) -> Array:
        """Return the torque of a tool force or a payload that explains the error, or zeros."""
        measured, modelled = sample.measured / self._rating, sample.modelled / self._rating
        error = measured - modelled
        jacobian = frame_jacobian(
            self._robot, sample.position, self._robot.tool_id, pin.LOCAL_WORLD_ALIGNED
        )
        columns = (jacobian[:3] * self._ratings.force / self._rating).T
        force = np.linalg.lstsq(columns, error, rcond=None)[0]
        # A force that makes effort small is what a current looks like.
        is_plausible = (
            self.is_declared
            and force @ force < 1
            and _compute_rms(measured) > _compute_rms(modelled) / 2
        )
        # Only joints beyond the force's three degrees of freedom can tell it from a factor.
        factor_misfit = _compute_rms(measured - _compute_slope(measured, modelled) * modelled)
        if (
            len(error) > 4
            and is_plausible
            and _compute_rms(error - columns @ force) < factor_misfit / 3
        ):
            return columns @ force
        gravity = self._robot.gravity
        weight = -columns @ gravity / (np.linalg.norm(gravity) + 1e-9)
        payload = weight * np.clip(_compute_slope(error, weight), 0, _MAX_PAYLOAD)
        return payload * (_compute_rms(error - payload) < _compute_rms(error) / 4)

    def _reset_history(self) -> None:
        self._window: list[tuple[float, Array]] = []
        self._moments = np.zeros((5, 5))  # Of the columns in `update`.
        self._disagreed_at = self.next_time = -math.inf
        self._travel: Array | None = None  # Since effort last agreed with the model.

    def _check_declared(self, time: float, torques: Array, velocity: Array) -> bool:
        """Return whether a declared gain is confirmed, and set `fault` if it is disproved."""
        measured, modelled, gravity, excess = torques
        is_loaded = np.minimum(_compute_rms(modelled), _compute_rms(gravity)) > _MIN_GRAVITY / 2
        # Friction can reverse a joint's torque, so size is checked apart from sign.
        slopes = _compute_slope(measured, modelled)[is_loaded]
        sizes = _compute_rms(measured)[is_loaded] / _compute_rms(modelled)[is_loaded]
        errors = _compute_rms(measured - modelled) / (_MAX_FRICTION * (1 + np.abs(velocity)))
        is_large = sizes > UNIT_RATIO
        gravity_gain, lacks_gravity = self._fit_gravity()
        has_match = ((slopes > 0.5) & (slopes < _MAX_SLOPE)).any() and gravity_gain > 0.3
        if (
            has_match
            and not is_large.any()
            and np.count_nonzero(errors > 2) <= (gravity_gain < _MAX_SLOPE)
        ):
            return True
        size, model_size = (_compute_rms(torque.ravel()) for torque in (measured, modelled))
        if _compute_rms((measured - modelled).ravel()) < 0.1 * model_size > 1e-4:
            return True  # However light the load, no wrong gain fits every joint this well.
        is_small = size < model_size / 2
        lacks_gravity &= is_small
        is_alike = (slopes < -0.2).all() or is_large.all() or (sizes < 1 / UNIT_RATIO).all()
        # Large drives can explain a large error in motion, but not a small effort on every joint.
        unexplained = _compute_rms(measured - modelled if is_small else excess) / _MAX_FRICTION
        threshold = 0 if self._is_rescaled or lacks_gravity else 1
        is_off = (is_alike or lacks_gravity) and (unexplained[is_loaded] >= threshold).any()
        if is_off or errors.max() >= 1:
            self._disagreed_at = time
        elif time - self._disagreed_at >= _RECOVERY_TIME:
            self.fault, self._cause, self._travel = None, "", np.zeros(len(errors))
            self.next_time = time + WINDOW / 2
        # A gain that fitted at this pose a moment ago still fits: the arm is being pushed.
        is_driven = (errors > 2) & (unexplained > 1)
        if self._travel is not None:
            if np.abs(self._travel).max() < _MIN_TRAVEL:
                return False
            is_driven &= self._travel * measured[-1] > 0
            is_off &= is_small  # The gain monitor tells other factors from a push.
        # An upright arm shows a large gain only in its friction, but on nearly every joint.
        overall = float(size / max(model_size, 1e-12))
        if overall > UNIT_RATIO and np.count_nonzero(is_driven) > max(3, len(errors) / 2):
            self._report_declared(overall)
        elif is_off and lacks_gravity:
            self._cause, self.fault = "", _NO_GRAVITY
        elif is_off:
            self._report_declared(float(np.median(sizes if is_large.all() else slopes)))
        return False

    def _report_declared(self, slope: float) -> None:
        size = "reversed" if slope < -0.2 else "far too " + ("large" if slope > 1 else "small")
        if not self._has_gain:
            cure = f"Has the driver changed its unit? Declare effort.gain, or {_CALIBRATE}."
        elif slope > 1 and self._is_ur:
            cure = "If the driver now sends N m (use_currents_as_efforts:=false), set it to 1."
        else:
            cure = f"Correct effort.gain, or remove it and {_CALIBRATE}."
        if abs(slope) < 0.2:
            cure += f" {NO_GRAVITY_ADVICE}"
        self._report(
            f"{'effort.gain' if self._has_gain else 'effort now'} looks {size}", slope, cure
        )

    def _check_undeclared(self, measured: Array, modelled: Array, gravity: Array) -> bool:
        """Return whether effort holds N m, and otherwise set `fault`."""
        weight = self._rating / self._rating.max()
        if _compute_rms(modelled * weight).max() < _MIN_TORQUE_RATIO:
            if self.fault is _CHECKING:
                self.fault = _UNLOADED
            return False
        actual, expected = (measured * weight).ravel(), (modelled * weight).ravel()
        slope = float(_compute_slope(actual, expected))
        correlation = slope * _compute_rms(expected) / max(_compute_rms(actual), 1e-12)
        slopes = _compute_slope(measured, modelled)
        is_loaded = np.minimum(_compute_rms(gravity), _compute_rms(modelled)) > _MIN_GRAVITY
        outliers = np.flatnonzero(is_loaded & ((slopes < 0.25) | (slopes > 8)))
        is_torque = _MIN_SLOPE < slope < _MAX_SLOPE
        gravity_gain, lacks_gravity = self._fit_gravity()
        if lacks_gravity:
            self._cause, self.fault = "", _NO_GRAVITY
        elif is_torque and correlation > 0.7 and gravity_gain > _MIN_SLOPE and not outliers.size:
            return True
        elif outliers.size and (is_torque or (is_loaded & (abs(slopes - 1.05) < 0.35)).any()):
            names = ", ".join(self._joints[index] for index in outliers)
            cause = f"effort of {names} is reversed or in another unit"
            self._report(cause, slopes[outliers[0]], f"If nothing touches the arm, {_DECLARE}")
        elif -_MAX_SLOPE < slope < -0.5 and correlation < -0.7:
            self._report("effort looks reversed", slope, f"Set effort.gain to -1, or {_CALIBRATE}.")
        elif abs(correlation) > 0.4 and abs(slope) < 0.5:
            driver = "Start the UR driver with use_currents_as_efforts:=false, or"
            cure = f"{driver if self._is_ur else 'To use it,'} {_DECLARE}"
            self._report("effort looks like motor current in amperes", slope, cure)
        elif abs(correlation) > 0.7 and abs(slope) > 10:
            cause = "effort looks like motor current in mA, or a servo's own unit"
            self._report(cause, slope, f"To use it, {_DECLARE}")
        else:
            cause = (
                "effort does not follow the model, so it may be motor current, or lack gravity "
                "(effort.includes_gravity), or the payload may be undeclared"
            )
            self._report(cause, slope, f"Otherwise {_DECLARE}")
        return False

    def _fit_gravity(self) -> tuple[float, bool]:
        """Return the factor on gravity in effort, and whether gravity alone is missing from it."""
        moments = self._moments
        if moments[0, 0] < _MIN_TORQUE_RATIO**2:
            return 1.0, False
        # Priors of zero keep the other coefficients out of the fit until the arm moves.
        regularized = moments[:4, :4] + np.diag([0, 1e-3, 1, 1]) * moments[0, 0]
        gravity, dynamics, *_ = np.linalg.solve(regularized, moments[:4, 4]).tolist()
        # A current has a factor of over 0.02 on gravity and dynamics alike. Friction can add 0.2.
        return gravity, abs(gravity) < (0.2 if dynamics > 0.4 else 0.02)

    def _report(self, cause: str, slope: float, cure: str) -> None:
        # The slope changes with every window; the message changes only with its cause.
        if cause != self._cause:
            reason = f"{cause}: it is {slope:.2g} times the model's torque. {cure}"
            self.slope = slope
            self._cause, self.fault = cause, Fault(Status.WRONG_EFFORT, reason)


def _subtract_drives(
    excess: Array, velocity: Array, acceleration: Array | float, *, is_settled: bool
) -> Array:
    """Return what no viscous friction and rotor inertia can explain of ``excess``."""
    drives = np.array(
        np.broadcast_arrays(_MAX_VISCOUS * velocity, _MAX_ROTOR_INERTIA * acceleration)
    )
    margin = 0 if is_settled else abs(drives[0])
    low, high = drives.clip(max=0).sum(axis=0) - margin, drives.clip(min=0).sum(axis=0) + margin
    return excess - excess.clip(low, high)


def _compute_rms(values: Array) -> Array:
    return np.sqrt(np.mean(values * values, axis=0))


def _compute_slope(measured: Array, modelled: Array) -> Array:
    return (measured * modelled).sum(axis=0) / ((modelled * modelled).sum(axis=0) + 1e-30)
