"""Recognises a change of gain between two consecutive joint states."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.validation.effort_sample import (
    EffortSample,
    Ratings,
    compute_driver_jacobian,
    compute_motor_coupling,
)
from robot_statics.validation.gain_fit import MIN_TORQUE, is_major_torque, is_wrong_factor

MIN_STEP = 0.03
"""The smallest step that is examined, as a fraction of the rating."""
NOISE_MULTIPLE = 8.0
"""A step is at least this many times the mean change between consecutive joint states."""

_MIN_NOISE = 0.001  # Of the rating.
_FACTOR_TOLERANCE = 0.05  # Relative: how closely the joints must share one factor.
_MAX_SMALL_FACTOR = 0.15  # Amperes, taken for N m, give about 0.1.
_REVERSAL_TOLERANCE = 0.2  # Of a factor of -1, as measured through noise.
_WEIGHT_TOLERANCE = 0.45  # Relative: what friction and an unknown tool add to a gravity torque.
_MIN_SLIDING_SPEED = 0.05  # rad/s or m/s. A slower joint may reverse, which flips its friction.
_MAX_SAMPLE_AGE = 0.15  # s: the time between two filtered samples, and the low-pass's lag.


class EffortStep(NamedTuple):
    """Effort before and after a step, and its usual change per joint state, each of shape (n,)."""

    before: Array
    after: Array
    noise: Array


def find_step_factors(
    robot: Robot, ratings: Ratings, sample: EffortSample, step: EffortStep
) -> Array | None:
    """Return each joint's factor if ``step`` scales some joints alike and leaves the others.

    A load adds torque to every joint that it reaches, whatever that joint carried before. So it is
    no change of gain if a force on the tool explains it. ``sample`` is the last one before the
    step. Its torques and those of ``step`` are fractions of the rating.
    """
    before, after, noise = step
    change, noise = after - before, noise + _MIN_NOISE
    has_stepped = abs(change) > NOISE_MULTIPLE / 2 * noise
    is_flipped = abs(after + before) < np.minimum(NOISE_MULTIPLE / 2 * noise, abs(change) / 5)
    # A factor shows on a joint that carried its weight. A small joint's friction can take over
    # that weight at any time, so only a reversal counts there.
    weight = abs(sample.gravity)
    has_weight = (weight > MIN_TORQUE) & (abs(before - sample.gravity) < weight * _WEIGHT_TOLERANCE)
    is_reference = has_weight & (is_major_torque(weight * ratings.torque) | is_flipped)
    # A reversal also shows on a joint that overcame its friction.
    friction = (np.copysign(sample.measured, before) - sample.rigid) * np.sign(sample.velocity)
    later_velocity = sample.velocity + _MAX_SAMPLE_AGE * sample.acceleration
    speed = np.minimum(abs(sample.velocity), later_velocity * np.sign(sample.velocity))
    # The friction of a joint that shares a motor can reverse while the joint does not.
    coupling = abs(compute_motor_coupling(robot, sample.position))
    is_coupled = np.count_nonzero(coupling.T @ coupling, axis=0) > 1
    is_sliding = (speed > _MIN_SLIDING_SPEED) & ~is_coupled
    is_reference |= is_flipped & is_sliding & (friction > MIN_STEP / 2)
    # Growth shows on any two joints that were clear of their noise.
    has_grown = (abs(after) > 2 * abs(before)) & (abs(before) > NOISE_MULTIPLE / 2 * noise)
    is_reference |= has_grown & (np.count_nonzero(has_grown) > 1)
    is_reference &= abs(change) > np.maximum(NOISE_MULTIPLE * noise, MIN_STEP)
    if not is_reference.any():
        return None
    reference = before * is_reference
    factor = reference @ after / (reference @ reference)
    tolerance = NOISE_MULTIPLE / 2 * noise * max(1, abs(factor)) + _FACTOR_TOLERANCE * abs(after)
    if not is_wrong_factor(factor) or (abs(after - factor * before) > tolerance)[has_stepped].any():
        return None
    is_reversal = abs(factor + 1) < _REVERSAL_TOLERANCE
    # A push on one link lowers its joint's effort by any amount, but seldom to almost nothing.
    is_ambiguous = not is_wrong_factor(-factor) or (
        np.count_nonzero(has_stepped) == 1 and _MAX_SMALL_FACTOR < abs(factor) < 1
    )
    if is_ambiguous and not is_reversal:
        return None
    factors = np.where(has_stepped, -1.0 if is_reversal else factor, 1.0)
    jacobian = compute_driver_jacobian(robot, sample.position, robot.tool_id)[:3]
    columns = jacobian.T / (ratings.torque * noise)[:, None]
    unexplained = change / noise - columns @ np.linalg.lstsq(columns, change / noise, rcond=None)[0]
    is_force = abs(unexplained).max() < NOISE_MULTIPLE / 2
    return None if is_force and not is_flipped[has_stepped].all() else factors
