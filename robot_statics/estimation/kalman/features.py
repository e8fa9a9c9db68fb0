"""The network's inputs, and the running statistics that they need.

Each feature is a ratio through asinh, or a logarithm. So its unit only says where the feature is
most sensitive, and a factor of a few in any constant here is made up for by training.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from robot_statics.estimation.filters import GAP
from robot_statics.estimation.kalman.backend import Backend
from robot_statics.estimation.kalman.inputs import MOTOR_TERMS, ArmConstants, FilterInputs
from robot_statics.estimation.kalman.network import Features
from robot_statics.estimation.kalman.state import FilterState, History, get_layout
from robot_statics.model.arrays import Array

_COULOMB, _LOAD, _VISCOUS, _ROTOR, _SLOW = map(
    MOTOR_TERMS.index, ("coulomb", "load", "viscous", "rotor_inertia", "slow_presliding")
)
_AVERAGE_TIMES = np.array([[0.25], [3.0], [1.5]])  # Of History.averages, s.
_NOISE_TIMES = np.array([[1.0], [8.0], [5.0]])  # Of History.log_noise, s.
_NOISE_FLOOR = 2e-5


def compute_features(
    backend: Backend,
    arm: ArmConstants,
    state: FilterState,
    inputs: FilterInputs,
    torque: Array,
    innovation: Array,
) -> Features:
    """Return the features for an update.

    Args:
        backend: The array library.
        arm: The arm's constants.
        state: After the last update.
        inputs: Of this update.
        torque: The external torque by that state's model, without the payload's, shape (n,).
        innovation: What that state's wrench and errors leave of ``torque``, shape (n,).
    """
    xp, history, layout = backend.xp, state.history, get_layout(len(torque))
    motors = state.mean[layout.motors].reshape(len(MOTOR_TERMS), -1)
    variances = xp.abs(xp.diagonal(state.covariance))
    wrench, error, columns = (
        state.mean[layout.wrench],
        state.mean[layout.errors],
        inputs.motor_regressor.T,
    )
    direction, velocity, acceleration = columns[_COULOMB], columns[_VISCOUS], columns[_ROTOR]
    step_noise, noise, moving_noise = xp.exp(history.log_noise)
    friction = inputs.dry_friction + motors[_COULOMB] + motors[_LOAD] * xp.abs(inputs.load)
    friction_sigma = xp.sqrt(variances[layout.motors].reshape(len(MOTOR_TERMS), -1)[_COULOMB])
    band = xp.abs(friction) + friction_sigma + noise
    is_continuous = inputs.period < GAP
    change = (torque - history.torque) * is_continuous
    fast, slow, baseline = (torque - history.averages) * is_continuous
    weighted = history.precision @ innovation
    standardized = weighted / xp.sqrt(xp.abs(xp.diagonal(history.precision)))

    # The parts of four torque vectors that a force at the tool explains, and the rest.
    whitening = arm.mask / noise
    levers = inputs.jacobian[:, :3] * whitening[:, None]
    vectors = xp.array([innovation, torque, fast, baseline]) * whitening
    normal = levers.T @ levers
    forces = vectors @ levers @ backend.invert(normal + np.eye(3) * (1e-3 * xp.trace(normal) + 1))
    explained = forces @ levers.T
    norms = _compute_norms(xp, xp.concatenate([explained, vectors - explained]))

    odd = [
        innovation / 1e-3, innovation / step_noise, innovation / band, standardized,
        torque / 1e-3, torque / 0.05, torque / moving_noise, torque / band,
        change / step_noise, change / 0.003, inputs.residual_rate * 0.02 / step_noise,
        history.innovation / step_noise, error / noise, error / band,
        fast / noise, slow / noise, baseline / noise, baseline / band,
        inputs.jacobian @ wrench / noise, explained[0], explained[3], inputs.residual / 0.01,
        velocity / 0.001, velocity / 0.1, acceleration / 0.1, 10 * direction,
        (direction - history.direction) / 0.03, 10 * (direction + columns[_SLOW]),
        inputs.travel / 2e-5, history.deflection / 2e-4,
        inputs.load / 0.05, (inputs.load - history.load) * is_continuous / 0.002,
    ]  # fmt: skip
    down = _normalize(xp, inputs.payload_regressor[:3, 0], 1e-3)
    sizes = [
        step_noise, noise, moving_noise, friction_sigma,
        xp.sqrt(history.model_variance), xp.sqrt(variances[layout.errors]),
        xp.abs(xp.diagonal(history.precision)) ** -0.5,
    ]  # fmt: skip
    ratios = [
        friction / 0.003, motors[_VISCOUS] / 0.02, motors[_ROTOR] / 0.01,
        _compute_norms(xp, inputs.jacobian[:, :3]) / 0.1,
        _compute_norms(xp, inputs.jacobian[:, 3:]) / 0.1,
        xp.abs(inputs.jacobian[:, :3] @ down) / 0.1,
        arm.relative_rating / 0.1, 10 * arm.is_prismatic,
    ]  # fmt: skip
    even = xp.concatenate(
        [xp.log(xp.array(sizes) / 0.003 + 0.003) / 2.5, xp.arcsinh(xp.array(ratios)) / 2.5]
    )

    force, heading = wrench[:3], _normalize(xp, inputs.tool_velocity, 0.002)
    vectors = xp.array([force, forces[0], forces[3]])
    whole_arm = [
        _compute_norms(xp, vectors) / 0.003, vectors @ down / 0.003, vectors @ heading / 0.003,
        norms,
        xp.array([
            _compute_norms(xp, wrench[3:]) / 0.005,
            _compute_norms(xp, inputs.tool_velocity) / 0.003,
            5 * heading @ down,
            xp.sqrt(xp.abs(weighted @ innovation)),
            xp.sqrt(variances[layout.wrench][:3].sum()) / 0.003,
            state.mean[layout.payload][0] / 0.005,
            xp.sqrt(variances[layout.payload][0]) / 0.003,
            10 * history.contact_probability,
            10 * xp.exp(-history.age * is_continuous / 0.3),
            10 * xp.exp(-history.total_time / 4),
            (inputs.period - 0.02) / 0.005,
            xp.minimum(arm.mask.sum(), 7) - 6,  # Training has no more joints.
            5 * arm.reports_current,
            5 * (1 - inputs.is_learning),
        ]),
    ]  # fmt: skip
    mask = arm.mask[:, None]
    return Features(
        xp.arcsinh(xp.array(odd).T) / 2.5 * mask,
        even.T * mask,
        xp.arcsinh(xp.concatenate(whole_arm)) / 2.5,
    )


def update_history(
    xp: Any, history: History, inputs: FilterInputs, torque_before: Array, **current: Array
) -> History:
    """Return the history after an update.

    Args:
        xp: The array library.
        history: From before the update.
        inputs: Of the update.
        torque_before: The external torque by the model from before the update.
        current: The fields of `History` that the filter computes itself.
    """
    period, is_continuous = xp.minimum(inputs.period, GAP), inputs.period < GAP
    elapsed = period * is_continuous
    age, total_time = (history.age + period) * is_continuous, history.total_time + elapsed
    is_free, always = (1 - current["contact_probability"]) ** 2, xp.ones_like(torque_before)
    is_sliding = xp.tanh(xp.abs(inputs.motor_regressor[:, _VISCOUS]) / 0.02)
    # Until a time constant has passed, each statistic is a plain mean.
    average_rate = xp.array([always, always, is_free * always]) * period / _AVERAGE_TIMES
    average_rate = xp.maximum(average_rate, period / (age + period))
    noise_rate = xp.array([always, is_free * always, is_free * is_sliding]) * elapsed
    noise_rate = noise_rate / xp.minimum(_NOISE_TIMES, total_time + period)
    deviations = torque_before - xp.array([history.torque, history.averages[0], 0 * always])
    log_size = xp.log(2 * xp.abs(deviations) + _NOISE_FLOOR)
    return History(
        age=age,
        total_time=total_time,
        load=inputs.load,
        direction=inputs.motor_regressor[:, _COULOMB],
        deflection=history.deflection * (1 - period) * is_continuous + inputs.travel,
        averages=history.averages + average_rate * (current["torque"] - history.averages),
        log_noise=history.log_noise + noise_rate * xp.clip(log_size - history.log_noise, -3, 3),
        **current,
    )


def _compute_norms(xp: Any, vectors: Array) -> Array:
    return xp.sqrt((vectors * vectors).sum(axis=-1))


def _normalize(xp: Any, vector: Array, softening: float) -> Array:
    return vector / xp.sqrt(vector @ vector + softening**2)
