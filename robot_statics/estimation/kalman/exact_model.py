"""A simulation of the robot file's own model gets the exact answer, with no prior to shrink it."""

from __future__ import annotations

import numpy as np

from robot_statics.estimation.kalman.inputs import InputScaler
from robot_statics.estimation.kalman.wrench_filter import FilterResult
from robot_statics.estimation.scales import arm_scales
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot

# Noise reverses the effort's trend at most updates, and motion or a load at few.
_MAX_REVERSAL_COUNT, _REVERSAL_RETENTION = 2.5, 0.9
_MIN_CHANGE = 1e-5  # Of the effort, as a share of the rating. A smaller one is rounding.
# A correction contradicts the model from this many standard deviations and share of the rating.
_MIN_Z_SCORE, _MIN_CORRECTION = 4.0, 0.003
# A model's error changes with the motion, so a force that stays within this share of its recent
# average is a load, whatever the filter made of it.
_MAX_STEADY_DEVIATION, _AVERAGE_RETENTION = 0.2, 0.9

_DAMPING = 7e-4  # Of the least squares solve, in ratings for a unit of wrench.
_MAX_LEVERAGE = 15.0  # The force is at most this many times the least that explains the torques.


class ExactModelCheck:
    """Takes the model as exact until the stream shows noise, or the filter finds a correction.

    Attributes:
        is_exact: Whether neither has happened yet.
    """

    def __init__(self, robot: Robot, scaler: InputScaler) -> None:
        self._unit, self.is_exact = scaler.torque_unit, True
        self._min_change = _MIN_CHANGE * arm_scales(robot).torque / abs(Driver(robot).gain)
        self._effort, self._trend, self._reversal_counts = np.zeros((3, len(self._unit)))
        self._average_force: float | None = None

    def update(self, effort: Array, result: FilterResult, force_size: float) -> None:
        """Take one update's raw ``effort``, its ``result`` and the exact model's force, N."""
        change, self._effort = effort - self._effort, np.array(effort)
        trend = np.where(abs(change) > self._min_change, np.sign(change), self._trend)
        self._reversal_counts *= _REVERSAL_RETENTION
        self._reversal_counts += trend * self._trend < 0
        self._trend = trend
        threshold = np.maximum(_MIN_Z_SCORE * result.model_sigma, _MIN_CORRECTION * self._unit)
        is_corrected = (abs(result.external_torque - result.residual) > threshold).any()
        deviation = 0.0 if self._average_force is None else force_size - self._average_force
        self._average_force = force_size - _AVERAGE_RETENTION * deviation
        is_steady = abs(deviation) < _MAX_STEADY_DEVIATION * force_size
        if (is_corrected and not is_steady) or self._reversal_counts.max() > _MAX_REVERSAL_COUNT:
            self.is_exact = False


def compute_least_squares_gain(scaler: InputScaler, jacobian: Array, torque: Array) -> Array:
    """Return the wrench per unit of motor torque, shape (6, n), for a model that is exact.

    Args:
        scaler: The arm's units.
        jacobian: Of the tool, per unit of motor travel, shape (6, n).
        torque: The present external torque, N m or N, shape (n,). Near a singularity the solve
            is damped until the force for it is plausible.
    """
    # With under six joints a force and a couple can feel alike, and the force is likelier.
    lever = (0.4 if len(torque) < 6 else 10.0) * float(scaler.constants.allows_moment)
    prior = scaler.wrench_unit * np.repeat([1, lever], 3)
    J, torque = jacobian * prior[:, None] / scaler.torque_unit, torque / scaler.torque_unit
    weights = scaler.constants.relative_rating**2
    limit = _MAX_LEVERAGE**2 * (torque**2 @ weights) / ((J[:3] ** 2).sum(axis=0) @ weights + 1e-3)
    damping = np.full(6, _DAMPING**2)
    while True:
        gain = np.linalg.solve(J @ J.T + np.diag(damping), J)
        force = gain[:3] @ torque
        if force @ force <= limit or damping[0] > 1:
            return prior[:, None] * gain / scaler.torque_unit
        damping[:3] *= 4
