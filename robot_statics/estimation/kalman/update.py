"""One update of the Kalman filter.

    residual = -Y θ + Jᵀ (F + W p) + e + white noise,        0 = F + noise

θ are the model's corrections, p the undeclared payload, F the contact wrench and e the motors'
correlated errors. The second equation is a pseudo-measurement: its noise says how far a contact
is possible now, and so whether a residual goes to F or to θ.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robot_statics.estimation.filters import GAP
from robot_statics.estimation.kalman.backend import Backend
from robot_statics.estimation.kalman.features import compute_features, update_history
from robot_statics.estimation.kalman.inputs import MOTOR_TERMS, ArmConstants, FilterInputs
from robot_statics.estimation.kalman.network import (
    Weights,
    apply_layer,
    apply_output,
    compute_sigmoid,
    run_network,
)
from robot_statics.estimation.kalman.state import FilterState, get_layout
from robot_statics.model.arrays import Array

PERIOD = 0.02
"""Between updates, s. A slower stream has one update for each sample."""


class JointNoise(NamedTuple):
    """Each motor's noise, shape (n,): standard deviations for one `PERIOD`, and a decay rate."""

    error_step: Any
    error_decay: Any
    white: Any
    dry_drift: Any
    speed_drift: Any
    offset_drift: Any


class ArmNoise(NamedTuple):
    """The same for the arm. A contact may grow along its own line, or along the tool's motion."""

    force_step: Any
    force_step_along_force: Any
    force_step_along_motion: Any
    moment_step: Any
    force_size: Any
    force_size_along_force: Any
    force_size_along_motion: Any
    moment_size: Any
    force_decay: Any
    moment_decay: Any
    mass_drift: Any
    centre_drift: Any
    link_drift: Any
    friction_scale_drift: Any


# The least value that the network can choose, the one that it starts from, and the greatest.
JOINT_RANGES = np.array(
    JointNoise(
        error_step=(3e-6, 2e-3, 1),
        error_decay=(1e-4, 0.05, 10),
        white=(3e-6, 1e-3, 1),
        dry_drift=(1e-6, 1e-4, 0.1),
        speed_drift=(1e-6, 1e-4, 0.3),
        offset_drift=(1e-7, 1e-5, 0.05),
    )
)
ARM_RANGES = np.array(
    ArmNoise(
        force_step=(1e-6, 2e-3, 3),
        force_step_along_force=(1e-6, 1e-3, 3),
        force_step_along_motion=(1e-6, 1e-3, 3),
        moment_step=(1e-6, 1e-3, 3),
        force_size=(1e-4, 0.1, 100),
        force_size_along_force=(1e-4, 0.03, 100),
        force_size_along_motion=(1e-4, 0.03, 100),
        moment_size=(1e-4, 0.05, 100),
        force_decay=(1e-5, 0.02, 10),
        moment_decay=(1e-5, 0.02, 10),
        mass_drift=(1e-6, 3e-4, 0.5),
        centre_drift=(1e-6, 2e-4, 0.5),
        link_drift=(1e-6, 5e-5, 0.1),
        friction_scale_drift=(1e-5, 5e-4, 0.3),
    )
)
# Which of the dry, speed and offset drifts each of MOTOR_TERMS takes.
_DRIFT_OF_TERM = np.array(
    [0 if name in ("coulomb", "load", "slow_presliding") else 1 for name in MOTOR_TERMS[:-1]] + [2]
)
_IS_FRICTION = np.array([name not in ("rotor_inertia", "offset") for name in MOTOR_TERMS])
_SATURATION_VARIANCE = 0.1  # Drift fades beyond it, so an unobserved parameter stays bounded.


class Posterior(NamedTuple):
    """The results of an update, for the readout and for training.

    Attributes:
        external_torque: The residual with the model's corrections, shape (n,).
        model_variance: What the corrections' uncertainty adds to it, shape (n,).
        errors: The motors' correlated errors, shape (n,).
        contact_wrench: F, shape (6,).
        wrench: F and the payload's wrench, shape (6,).
        wrench_covariance: Of that sum, shape (6, 6).
        wrench_gain: That sum's change per unit of residual, shape (6, n).
        mass: Of the undeclared payload.
        mass_variance: Of that mass.
        contact_logit: The log odds that something touches the arm.
        joint_summary: The network's last layer for each joint.
        arm_summary: That for the arm.
        log_joint_noise: The logarithm of `JointNoise`, shape (n, 6).
        log_arm_noise: That of `ArmNoise`, shape (14,).
        force_directions: Of F and of the tool's motion, shape (2, 3); shorter than 1 if unclear.
    """

    external_torque: Array
    model_variance: Array
    errors: Array
    contact_wrench: Array
    wrench: Array
    wrench_covariance: Array
    wrench_gain: Array
    mass: Array
    mass_variance: Array
    contact_logit: Array
    joint_summary: Array
    arm_summary: Array
    log_joint_noise: Array
    log_arm_noise: Array
    force_directions: Array


def compute_model_regressor(xp: Any, inputs: FilterInputs) -> Array:
    """Return Y, the motors' torque per unit of the corrections θ, shape (n, 11 n)."""
    n = len(inputs.residual)
    motors = (inputs.motor_regressor[:, :, None] * np.eye(n)[:, None]).reshape(n, -1)
    return xp.concatenate([motors, inputs.link_regressor], axis=1)


def update_filter(
    backend: Backend, weights: Weights, arm: ArmConstants, state: FilterState, inputs: FilterInputs
) -> tuple[FilterState, Posterior]:
    """Return the state after ``inputs``, and the results."""
    xp, n, J = backend.xp, len(arm.mask), inputs.jacobian
    layout, Y = get_layout(n), compute_model_regressor(xp, inputs)
    payload_torque = J @ inputs.payload_regressor
    H = xp.concatenate([-Y, payload_torque, J, np.eye(n)], axis=1)

    known = backend.detach(state)
    slow_size = layout.payload.stop
    torque_before = inputs.residual - H[:, :slow_size] @ known.mean[:slow_size]
    innovation = torque_before - H[:, slow_size:] @ known.mean[slow_size:]
    features = compute_features(backend, arm, known, inputs, torque_before, innovation)
    layers = run_network(xp, weights, features, state.joint_hidden, state.arm_hidden, arm.mask)
    log_joint_noise = apply_output(xp, weights, "joint_noise", layers.joint_summary, JOINT_RANGES)
    log_arm_noise = apply_output(xp, weights, "arm_noise", layers.arm_summary, ARM_RANGES)
    contact_logit = 3 * apply_layer(xp, weights, "contact", layers.arm_summary)[0]
    joint_noise = JointNoise(*xp.exp(backend.couple(log_joint_noise)).T)
    arm_noise = ArmNoise(*xp.exp(backend.couple(log_arm_noise)))
    directions = xp.array([known.mean[layout.wrench][:3], inputs.tool_velocity])
    directions = directions / xp.sqrt((directions**2).sum(axis=1, keepdims=True) + 0.003**2)

    mean, P = predict_state(backend, arm, state, inputs, joint_noise, arm_noise, directions)
    H = xp.concatenate([H, np.eye(len(mean))[layout.wrench]])
    cross = P @ H.T
    sigmas = xp.concatenate(
        [joint_noise.white, _repeat_for_wrench(xp, arm_noise.force_size, arm_noise.moment_size)]
    )
    sizes = xp.array([arm_noise.force_size_along_force, arm_noise.force_size_along_motion])
    spreads = sizes[:, None] * directions @ np.eye(n + 6)[n : n + 3]
    precision = backend.invert(H @ cross + xp.diag(sigmas**2) + spreads.T @ spreads)
    precision = (precision + precision.T) / 2  # Asymmetry would grow in P from update to update.
    gain = cross @ precision
    # Without learning this is Schmidt's filter: θ keeps its mean and covariance, and still counts.
    is_model = np.arange(len(mean)) < layout.model.stop
    is_frozen = (1 - inputs.is_learning) * is_model
    correction = gain @ (xp.concatenate([inputs.residual, np.zeros(6)]) - H @ mean)
    mean = mean + (1 - is_frozen) * correction
    reduction = gain @ cross.T
    P = P - reduction + is_frozen[:, None] * reduction * is_frozen

    external_torque = inputs.residual + Y @ mean[layout.model]
    model_rows = H[:n] * is_model
    model_variance = xp.abs((model_rows @ backend.detach(P) * model_rows).sum(axis=1))
    loads = slice(layout.payload.start, layout.wrench.stop)
    to_wrench = xp.concatenate([inputs.payload_regressor, np.eye(6)], axis=1)
    history = update_history(
        xp,
        known.history,
        inputs,
        torque_before,
        torque=external_torque - payload_torque @ mean[layout.payload],
        innovation=innovation,
        model_variance=model_variance,
        precision=precision[:n, :n],
        contact_probability=compute_sigmoid(xp, contact_logit).astype(mean.dtype),
    )
    posterior = Posterior(
        external_torque=external_torque,
        model_variance=model_variance,
        errors=mean[layout.errors],
        contact_wrench=mean[layout.wrench],
        wrench=to_wrench @ mean[loads],
        wrench_covariance=to_wrench @ P[loads, loads] @ to_wrench.T,
        wrench_gain=to_wrench @ gain[loads, :n],
        mass=mean[layout.payload.start],
        mass_variance=xp.abs(P[layout.payload.start, layout.payload.start]),
        contact_logit=contact_logit,
        joint_summary=layers.joint_summary,
        arm_summary=layers.arm_summary,
        log_joint_noise=log_joint_noise,
        log_arm_noise=log_arm_noise,
        force_directions=directions,
    )
    state = FilterState(mean, P, layers.joint_hidden, layers.arm_hidden, backend.detach(history))
    return state, posterior


def predict_state(
    backend: Backend,
    arm: ArmConstants,
    state: FilterState,
    inputs: FilterInputs,
    joint_noise: JointNoise,
    arm_noise: ArmNoise,
    directions: Array,
) -> tuple[Array, Array]:
    """Return the mean and the covariance of the state vector after ``inputs.period``."""
    xp, n, size = backend.xp, len(arm.mask), len(state.mean)
    layout, step_count = get_layout(n), xp.minimum(inputs.period, GAP) / PERIOD
    slow_size, known = layout.payload.stop, backend.detach(state)
    wrench_decay = _repeat_for_wrench(xp, arm_noise.force_decay, arm_noise.moment_decay)
    retention = xp.exp(-step_count * xp.concatenate([wrench_decay, joint_noise.error_decay]))

    def decay_rows(matrix: Array) -> Array:
        # Scaling only these rows spares training from storing the whole covariance of each update.
        return xp.concatenate([matrix[:slow_size], retention[:, None] * matrix[slow_size:]])

    motor_drifts = [joint_noise.dry_drift, joint_noise.speed_drift, joint_noise.offset_drift]
    model_drifts = [motor_drifts[index] for index in _DRIFT_OF_TERM]
    model_drift = xp.concatenate([*model_drifts, arm_noise.link_drift * np.ones(4 * n)])
    payload_drift = xp.array([arm_noise.mass_drift, *(arm_noise.centre_drift,) * 3])
    drifts = xp.concatenate([inputs.is_learning * model_drift, payload_drift])
    saturation = 1 + (xp.diagonal(known.covariance)[:slow_size] / _SATURATION_VARIANCE) ** 2
    moment_step = arm_noise.moment_step * arm.allows_moment
    wrench_steps = _repeat_for_wrench(xp, arm_noise.force_step, moment_step)
    variances = xp.concatenate([drifts**2 / saturation, wrench_steps**2, joint_noise.error_step**2])

    # Temperature scales all friction together, the robot file's and its corrections.
    friction = known.mean[layout.motors] * np.repeat(_IS_FRICTION, n)
    friction += xp.pad(inputs.dry_friction, (0, len(friction) - n))
    friction *= inputs.is_learning * arm_noise.friction_scale_drift
    steps = xp.array([arm_noise.force_step_along_force, arm_noise.force_step_along_motion])
    force_spreads = steps[:, None] * directions
    process_noise = (
        variances * np.eye(size)
        + xp.pad(xp.outer(friction, friction), (0, size - len(friction)))
        + xp.pad(force_spreads.T @ force_spreads, (slow_size, 3 + n))
    )
    covariance = decay_rows(decay_rows(state.covariance).T)
    return decay_rows(state.mean[:, None])[:, 0], covariance + step_count * process_noise


def _repeat_for_wrench(xp: Any, for_force: Array, for_moment: Array) -> Array:
    return xp.repeat(xp.array([for_force, for_moment]), 3)
