"""Monitors each joint's effort gain for as long as the stream runs."""

from __future__ import annotations

import math
from collections import deque
from itertools import chain
from typing import NamedTuple

import numpy as np

from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.validation.effort_sample import EffortSample, Ratings, normalize_sample
from robot_statics.validation.effort_step import EffortStep, find_step_factors
from robot_statics.validation.gain_fit import (
    MAX_FACTOR,
    MIN_SPEED,
    MIN_TORQUE,
    GainFit,
    is_major_torque,
)
from robot_statics.validation.status import Fault, Status

SAMPLE_PERIOD = 0.095
"""Minimum time between two samples of the window, s."""

_WINDOW_LENGTH, _FIT_INTERVAL = 25, 4  # Samples: 2.5 s of motion, fitted every 0.4 s.
_REST_LENGTH = 3  # Samples kept of each rest, so that the window spans a reversal across it.
_LOAD_CHANGE = 0.08  # Of the rating: a larger change of effort at rest is more than stiction.
_CERTAIN_STEP = 0.2  # Of the rating. Real currents have smaller glitches, so those must persist.
_CONFIRMATION_DELAY = 0.07  # s after the next sample was due, for the low-pass to settle.
# An effort of so many ratings would dominate any fit, until it has left the low-pass after some s.
_MAX_EFFORT, _SETTLING_TIME = 30.0, 0.5
_START_SPEED = 0.05  # rad/s or m/s. Above it, the low-pass's initial zero acceleration is suspect.
# Cost by which a hypothesis must win: likelihood ratios of 20 and of 20,000.
_WEAK_MARGIN, _STRONG_MARGIN = 6.0, 20.0
# Chi-square of a hypothesis that holds, and beyond which the window has something that none models.
_GOOD_MISFIT, _MAX_MISFIT = 15.0, 30.0
_MIN_DRIVE_TORQUE = 0.01  # Of the rating: negative friction or inertia that is worth a fit.
_ZERO_FACTOR = 0.05  # A smaller factor may be no effort at all.
_MIN_CURRENT_GAIN = 1.2  # A declared gain beyond this ratio of 1 means that effort is a current.


class _PendingChange(NamedTuple):
    """New factors, the step that suggests them, the sample before it, and when to confirm it."""

    factors: Array
    step: Array
    before: EffortSample
    time: float


class GainMonitor:
    """Finds joints whose effort is reversed or scaled, and holds the fault until it is disproved.

    Attributes:
        factors: Each joint's reported torque over its true torque, shape (n,); 1 where it is right.
        fault: Names the joints whose factor is not 1, or is None.
        next_time: The stamp from which `update` needs its next sample, s.
    """

    def __init__(self, robot: Robot, ratings: Ratings) -> None:
        """Assume that every gain is right."""
        self._robot, self._ratings, self._driver = robot, ratings, Driver(robot)
        gain_error = abs(np.log(abs(self._driver.gain))).max()
        self._is_current = bool(gain_error > math.log(_MIN_CURRENT_GAIN))
        self._window: deque[EffortSample] = deque(maxlen=_WINDOW_LENGTH)
        self.set_factors(np.ones(len(robot.joints)))
        self.restart()

    def restart(self, *, is_new_stream: bool = True) -> None:
        """Discard the samples, because the driver may have changed. A fault stays."""
        self._window.clear()
        self.next_time, self._sample_count, self._rest_count = -math.inf, 0, 0
        self._is_new_stream = is_new_stream
        self._last_sample: EffortSample | None = None
        self._pending: _PendingChange | None = None

    def set_factors(self, factors: Array) -> None:
        """Set `factors` and `fault`."""
        self.factors, self.fault = factors, _describe_factors(self._robot, factors)

    def apply_step(self, step: EffortStep) -> bool:
        """Return whether a step in effort changes `factors` at once. A small one may later."""
        robot, ratings, sample = self._robot, self._ratings, self._last_sample
        if sample is None:
            return False
        gear = robot.transmission.gear if self._driver.reports_motors else 1
        before, after, noise = np.multiply(step, self._driver.gain * gear / ratings.torque)
        factors = (
            find_step_factors(robot, ratings, sample, EffortStep(after, before, abs(noise)))
            if self.fault
            else None
        )
        if factors is not None and (self.factors[factors != 1] != 1).any():
            # The step undoes the fault. A joint with little effort may show none, and goes along.
            factors = np.where((factors != 1) | (abs(before) < _CERTAIN_STEP / 2), 1, self.factors)
        else:
            factors = find_step_factors(
                robot, ratings, sample, EffortStep(before, after, abs(noise))
            )
            if factors is None:
                return False
            factors = np.where(factors == 1, self.factors, factors)
        self._pending = _PendingChange(
            factors, after - before, sample, self.next_time + _CONFIRMATION_DELAY
        )
        if abs(after - before).max() < _CERTAIN_STEP:
            return False
        self._commit_change(factors)
        return True

    def _commit_change(self, factors: Array) -> None:
        sample = self._last_sample
        self.set_factors(factors)
        self.restart(is_new_stream=False)
        self._last_sample = sample

    def _confirm_change(self, pending: _PendingChange, sample: EffortSample) -> None:
        """Commit a change of gain if its step is still in effort, and not in the model."""
        factors, step, before, _ = pending
        has_changed, self._pending = factors != self.factors, None
        rigid_change = sample.rigid - before.rigid
        error = abs(sample.measured - before.measured - step) + abs(rigid_change)
        # A joint that has stopped or reversed meanwhile shows the same step from its friction.
        direction = np.sign(before.velocity) * (abs(before.velocity) > MIN_SPEED)
        is_friction = (direction * step < 0) & (direction * sample.velocity < MIN_SPEED)
        has_changed &= ~is_friction
        if np.linalg.norm(error[has_changed]) < np.linalg.norm(step[has_changed]) / 2:
            self._commit_change(factors)

    def update(self, time: float, sample: EffortSample) -> None:
        """Add a sample to the window, and evaluate the window if that is due."""
        window, speed = self._window, abs(sample.velocity).max()
        self._last_sample = sample = normalize_sample(self._robot, self._ratings, sample)
        if abs(sample.measured).max() > _MAX_EFFORT:
            self._window.clear()
            self._rest_count, self.next_time = 0, time + _SETTLING_TIME
            return
        if self._pending and time >= self._pending.time:
            self._confirm_change(self._pending, sample)
        self.next_time = time + SAMPLE_PERIOD
        self._sample_count += 1
        self._rest_count = self._rest_count + 1 if speed < MIN_SPEED else 0
        self._is_new_stream &= self._sample_count <= _REST_LENGTH
        if self._sample_count == 1 and speed > _START_SPEED:
            return
        if self._rest_count > _REST_LENGTH:
            if abs(sample.measured - window[-1].measured).max() < _LOAD_CHANGE:
                return
            window.clear()
        window.append(sample)
        is_due = self._sample_count % _FIT_INTERVAL == 0 or self._rest_count >= _REST_LENGTH
        if is_due or self._is_new_stream:
            stacked = EffortSample(*np.stack(window, axis=1))
            is_suspect = _find_suspects(stacked, self._ratings) | (self.factors != 1)
            if is_suspect.any():
                self._evaluate_window(stacked, is_suspect)

    def _evaluate_window(self, window: EffortSample, is_suspect: Array) -> None:
        """Replace `factors` if the window gives enough evidence for others."""
        fit, ones = GainFit(self._robot, self._ratings, window), np.ones_like(self.factors)
        held = fit.score_free(self.factors)
        if held.misfit < _WEAK_MARGIN and not self.fault:
            return
        right = fit.score_right_gains(self.factors)
        if right.misfit < _STRONG_MARGIN / 2 and not (self.fault or self._is_new_stream):
            return
        factors = fit.find_factors(is_suspect)
        found = fit.score_free(factors)
        if self.fault:
            held = min(held, fit.score_loaded(self.factors))
            if (factors == 1).all() or right.cost < found.cost:
                # A large load can make a wrong gain look right, so that needs stronger evidence.
                is_free = fit.score_free(ones).misfit < _GOOD_MISFIT
                margin = _STRONG_MARGIN / 2 if is_free else _STRONG_MARGIN
                # Large factors also cost for their wider priors, which counts only half.
                evidence = (held.cost + held.misfit - right.cost - right.misfit) / 2
                if evidence > margin and right.misfit < _MAX_MISFIT:
                    self.set_factors(ones)
                return
        alternatives = chain(
            [right, held], fit.score_alternatives(factors, is_current=self._is_current)
        )
        is_wrong = factors != 1
        is_loaded = fit.find_loaded_joints()[is_wrong].any()
        is_refinement = self.fault and (np.sign(factors) == np.sign(self.factors)).all()
        if is_refinement or (is_loaded and self._is_new_stream):
            # A load on a link can mimic any factor at one pose, but streams seldom start with one.
            margin = _WEAK_MARGIN
        else:
            # Until a joint reverses, its friction looks like a load that came with the motion.
            velocity = window.velocity[:, is_wrong]
            has_reversed = (np.minimum(-velocity.min(0), velocity.max(0)) > MIN_SPEED).all()
            multiple = len(set(factors[is_wrong])) + (not (is_loaded or has_reversed))
            margin = max(multiple * _STRONG_MARGIN, 2 * found.misfit)
            alternatives = chain(alternatives, fit.score_link_loads())
        if abs(found.misfit) < _MAX_MISFIT and all(
            other.cost > found.cost + margin for other in alternatives
        ):
            self.set_factors(factors)


def _find_suspects(window: EffortSample, ratings: Ratings) -> Array:
    """Return which joints' effort is far from the model's, or falls as their motion grows."""
    measured, rigid = window.measured, window.rigid
    size = np.sqrt((rigid**2).mean(axis=0))
    slope = (measured * rigid).mean(axis=0) / (size**2 + 1e-12)
    is_major = is_major_torque(size * ratings.torque)
    is_far = np.where(is_major, (slope < 0.5) | (slope > 2), (slope < -0.5) | (slope > MAX_FACTOR))
    motion = np.array([np.tanh(window.velocity / MIN_SPEED), window.velocity, window.acceleration])
    motion -= motion.mean(axis=1, keepdims=True)
    # The torque that goes with direction, velocity and acceleration.
    torque = (motion * (measured - rigid)).mean(axis=1) / (motion.std(axis=1) + MIN_SPEED)
    is_negative = (torque.min(axis=0) < -_MIN_DRIVE_TORQUE) & (torque.sum(axis=0) < 0)
    return (is_far & (size > MIN_TORQUE)) | is_negative


def _describe_factors(robot: Robot, factors: Array) -> Fault | None:
    causes = []
    for factor in np.unique(factors[factors != 1]):
        names = ", ".join(np.array(robot.joints)[factors == factor])
        is_single = np.count_nonzero(factors != 1) == 1 < len(factors)
        error = "reversed in sign" if factor == -1 else f"{factor:.2g} times the joint's torque"
        if abs(factor) < _ZERO_FACTOR:
            error += ", as with a motor that is off or a world without gravity"
        causes.append(f"effort of {names}{' alone' if is_single else ''} is {error}")
    cure = (
        "Correct the driver or effort.gain; 'robot-statics calibrate' finds the gains. The "
        "estimate resumes when effort agrees with the model, which may take a motion."
    )
    return Fault(Status.WRONG_EFFORT, f"{'; '.join(causes)}. {cure}") if causes else None
