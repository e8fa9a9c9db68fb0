"""What training minimises over a run of updates. All errors are in the units of `FilterInputs`."""

from __future__ import annotations

from functools import partial
from typing import Any

from robot_statics.estimation.filters import GAP
from robot_statics.estimation.kalman.inputs import ArmConstants, FilterInputs
from robot_statics.estimation.kalman.network import Weights
from robot_statics.estimation.kalman.readout import Readout, read_out
from robot_statics.estimation.kalman.state import FilterState, create_state, get_layout
from robot_statics.estimation.kalman.update import (
    PERIOD,
    ArmNoise,
    JointNoise,
    Posterior,
    compute_model_regressor,
    update_filter,
)
from robot_statics.model.arrays import Array
from robot_statics.training.batches import Batch
from robot_statics.training.dataset import Truth
from robot_statics.training.jax_backend import create_backend, jax, jnp

LOSS_WEIGHTS = {
    "force_error": 0.5,
    "force_likelihood": 0.5,
    "overconfidence": 4.0,
    "moment": 0.2,
    "contact": 3.0,
    "contact_torque": 0.15,
    "mass": 0.3,
    "model": 0.4,
    "future_model": 0.4,
}
"""Of the losses on the filter's results."""
NOISE_LOSS_WEIGHTS = 0.4, 0.04
"""Of the loss on the noise itself, at a coupling of 0 and of 1."""

# The pseudo-measurement is repeated at every update, so it is this much wider than the load.
_PSEUDO_MEASUREMENT_INFLATION = 8.0


def compute_loss(
    weights: Weights, state: FilterState, batch: Batch, coupling: Any
) -> tuple[Array, tuple[dict[str, Array], FilterState]]:
    """Return one episode's loss summed over its updates, each part's mean, and the last state."""
    backend, arm = create_backend(coupling), batch.arm
    initial = create_state(jnp, weights, arm)
    is_start = batch.is_start + ~jnp.isfinite(state.mean).all()
    state = jax.tree.map(partial(jnp.where, is_start), initial, state)
    state, results = jax.lax.scan(
        partial(update_filter, backend, weights, arm), state, batch.inputs
    )
    readouts = jax.vmap(partial(read_out, backend, weights, arm))(batch.inputs, results)
    parts = jax.vmap(partial(_score_results, arm))(batch.inputs, results, readouts, batch.truth)
    future = jax.vmap(partial(_score_future_model, arm, state))
    parts["future_model"] = future(batch.future_inputs, batch.future_model_torque)
    rest, previous = (
        jax.tree.map(lambda values, rows=rows: values[rows], (batch.inputs, results, batch.truth))
        for rows in (slice(1, None), slice(None, -1))
    )
    parts["noise"] = jax.vmap(partial(_score_noise, arm))(*rest, previous[2])
    parts = {name: values.mean() for name, values in parts.items()}
    uncoupled, coupled = NOISE_LOSS_WEIGHTS
    loss = (uncoupled + coupling * (coupled - uncoupled)) * parts["noise"]
    loss += sum(weight * parts[name] for name, weight in LOSS_WEIGHTS.items())
    return loss * len(batch.inputs.period), (parts, state)


def _score_results(
    arm: ArmConstants, inputs: FilterInputs, result: Posterior, readout: Readout, truth: Truth
) -> dict[str, Array]:
    error, variance = readout.wrench - truth.wrench, jnp.abs(jnp.diagonal(readout.covariance))
    likelihood = _compute_surprisal(error, variance, 20)
    # A likelihood alone accepts rare errors far beyond the error bars.
    log_z = jnp.log(jnp.max(error[:3] ** 2 / variance[:3]) + 1e-6) / 2
    at_tool = {
        "force_error": _soften_norm(error[:3], 0.02),
        "force_likelihood": likelihood[:3].mean(),
        "overconfidence": jax.nn.sigmoid(5 * (log_z - jnp.log(3.6))),
        "moment": likelihood[3:].mean() + _soften_norm(error[3:], 0.04),
    }
    torque_error, mass_error = (
        readout.contact_torque - truth.contact_torque,
        result.mass - truth.mass,
    )
    torque_likelihood = _compute_surprisal(torque_error, readout.contact_torque_variance + 1e-7, 4)
    # The corrections are scored against the best ones. Scoring the external torque against its
    # truth would reward them for absorbing stiction, and training would end at zero force.
    model_error = result.external_torque - inputs.residual - truth.model_torque
    logit = result.contact_logit
    return {name: loss * truth.is_at_tool for name, loss in at_tool.items()} | {
        "contact": jax.nn.softplus(logit) - truth.is_contact * logit,
        "contact_torque": _average_joints(arm, torque_likelihood),
        "mass": _compute_surprisal(mass_error, readout.mass_sigma**2, 10)
        + _soften_norm(mass_error, 0.03),
        "model": _soften_norm(model_error * jnp.sqrt(arm.relative_rating), 0.01),
    }


def _score_future_model(
    arm: ArmConstants, state: FilterState, inputs: FilterInputs, model_torque: Array
) -> Array:
    """Score the corrections at a later update, which stands for all that truncation hides."""
    Y, part = compute_model_regressor(jnp, inputs), get_layout(len(arm.mask)).model
    error = Y @ state.mean[part] - model_torque
    variance = jnp.abs((Y @ state.covariance[part, part] * Y).sum(axis=1)) + 0.001**2
    likelihood = _average_joints(arm, _compute_surprisal(error, variance, 4))
    return likelihood + 0.5 * _soften_norm(error * jnp.sqrt(arm.relative_rating), 0.01)


def _score_noise(
    arm: ArmConstants, inputs: FilterInputs, result: Posterior, truth: Truth, previous: Truth
) -> Array:
    """Score the noise as a model of the true loads and errors, without the filter."""
    joints = JointNoise(*jnp.exp(result.log_joint_noise).T)
    noise, step_count = ArmNoise(*jnp.exp(result.log_arm_noise)), inputs.period / PERIOD
    along_force, along_motion = result.force_directions**2

    def combine(isotropic: Array, first: Array, second: Array, moment: Array) -> Array:
        force = isotropic**2 + first**2 * along_force + second**2 * along_motion
        return jnp.concatenate([force, jnp.full(3, moment**2)])

    decay = jnp.repeat(jnp.stack([noise.force_decay, noise.moment_decay]), 3)
    wrench_step = truth.contact_wrench - jnp.exp(-decay * step_count) * previous.contact_wrench
    size_variance = combine(*noise[4:8]) / _PSEUDO_MEASUREMENT_INFLATION**2
    loads = _compute_surprisal(wrench_step, step_count * combine(*noise[:4]) + 3e-4**2, 4)
    loads += _compute_surprisal(truth.contact_wrench, size_variance + 1e-3**2, 4)
    mass_variance = step_count * noise.mass_drift**2 + 1e-4**2
    error_step = truth.errors - jnp.exp(-joints.error_decay * step_count) * previous.errors
    error_variance = step_count * joints.error_step**2 + joints.white**2 + 3e-5**2
    return (inputs.period < GAP) * (
        loads[:3].mean()
        + 0.3 * loads[3:].mean()
        + 0.3 * _compute_surprisal(truth.mass - previous.mass, mass_variance, 20)
        + _average_joints(arm, _compute_surprisal(error_step, error_variance, 6))
    )


def _compute_surprisal(error: Array, variance: Array, degrees_of_freedom: float) -> Array:
    """Return Student's negative log likelihood, less a constant. Its gradient is bounded."""
    tail = jnp.log1p(error**2 / variance / degrees_of_freedom)
    return ((degrees_of_freedom + 1) * tail + jnp.log(variance / 0.002**2)) / 2


def _soften_norm(error: Array, unit: float) -> Array:
    """Return the norm of ``error`` in units of ``unit``, smooth at zero."""
    return jnp.sqrt(jnp.sum(error**2) / unit**2 + 0.01)


def _average_joints(arm: ArmConstants, values: Array) -> Array:
    return values @ arm.mask / arm.mask.sum()
