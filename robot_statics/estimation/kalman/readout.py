"""What is reported: the filter's wrench shrunk towards zero, and calibrated error bars.

The filter must stay open to any load that is possible, or the corrections would absorb it. So its
own wrench is noisy in free motion. The readout applies a second, narrower prior that does not feed
back into the filter.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robot_statics.estimation.kalman.backend import Backend
from robot_statics.estimation.kalman.inputs import ArmConstants, FilterInputs
from robot_statics.estimation.kalman.network import Weights, activate, apply_layer, apply_output
from robot_statics.estimation.kalman.update import Posterior
from robot_statics.model.arrays import Array


class _ArmScales(NamedTuple):
    """The priors of the loads, and the parts of the error bars. Each is a standard deviation."""

    force_prior: Any
    along_force_prior: Any
    moment_prior: Any
    mass_prior: Any
    centre_prior: Any
    filter_scale: Any
    hidden_force: Any
    hidden_moment: Any
    shrinkage_scale: Any
    gain_error: Any
    mass_scale: Any
    mass_floor: Any


class _JointScales(NamedTuple):
    """The torque that a motor could hide, and how much of its correlated error is a contact."""

    hidden_torque: Any
    model_scale: Any
    error_odds: Any


# The least value that the network can choose, the one that it starts from, and the greatest.
ARM_RANGES = np.array(
    _ArmScales(
        force_prior=(1e-6, 0.02, 100),
        along_force_prior=(1e-6, 0.01, 100),
        moment_prior=(1e-6, 0.01, 100),
        mass_prior=(1e-6, 0.02, 100),
        centre_prior=(1e-6, 0.01, 100),
        filter_scale=(0.01, 0.7, 30),
        hidden_force=(2e-4, 0.03, 3),
        hidden_moment=(2e-4, 0.03, 3),
        shrinkage_scale=(0.01, 0.3, 10),
        gain_error=(1e-4, 0.05, 3),
        mass_scale=(0.03, 1, 30),
        mass_floor=(1e-4, 0.01, 1),
    )
)
JOINT_RANGES = np.array(
    _JointScales(
        hidden_torque=(1e-5, 0.01, 3), model_scale=(0.01, 0.5, 30), error_odds=(1e-3, 0.1, 1e3)
    )
)
MIN_SIGMA = 5e-4
"""No error bar is narrower, in units of the wrench."""


class Readout(NamedTuple):
    """The reported results, in the units of `FilterInputs`. Wrenches are in root axes.

    Attributes:
        wrench: On the tool, with the undeclared payload's, shape (6,).
        covariance: Of that wrench, shape (6, 6).
        gain: Its change per unit of residual until the next update, shape (6, n).
        contact_torque: Of a contact anywhere on the arm, shape (n,).
        contact_torque_variance: Of that torque, shape (n,).
        mass_sigma: The standard deviation of the payload's mass.
    """

    wrench: Array
    covariance: Array
    gain: Array
    contact_torque: Array
    contact_torque_variance: Array
    mass_sigma: Array


def read_out(
    backend: Backend, weights: Weights, arm: ArmConstants, inputs: FilterInputs, result: Posterior
) -> Readout:
    """Return what is reported for the ``result`` of one update."""
    xp, J, W = backend.xp, inputs.jacobian, inputs.payload_regressor
    P = result.wrench_covariance + 1e-12 * np.eye(6)
    features = _compute_features(backend, backend.detach(result)).astype(result.arm_summary.dtype)
    hidden = activate(xp, apply_layer(xp, weights, "readout_head", result.arm_summary, features))
    scales = _ArmScales(*xp.exp(apply_output(xp, weights, "arm_readout", hidden, ARM_RANGES)))
    joints = _JointScales(
        *xp.exp(apply_output(xp, weights, "joint_readout", result.joint_summary, JOINT_RANGES)).T
    )

    payload_priors = xp.array([scales.mass_prior, *(scales.centre_prior,) * 3])
    along_force = xp.concatenate([result.force_directions[0], np.zeros(3)])
    prior = (
        _create_diagonal(xp, scales.force_prior, scales.moment_prior * arm.allows_moment)
        + xp.outer(along_force, along_force) * scales.along_force_prior**2
        + W * payload_priors**2 @ W.T
    )
    # This form keeps its precision where the prior is much wider than P.
    discarded = P @ backend.invert(prior + P)
    shrinkage, removed = np.eye(6) - discarded, discarded @ result.wrench
    wrench = result.wrench - removed

    torque_variance = joints.hidden_torque**2 + joints.model_scale**2 * result.model_variance
    hidden_precision = _create_diagonal(xp, 1 / scales.hidden_force, 1 / scales.hidden_moment)
    spreads = xp.array([scales.shrinkage_scale * removed, scales.gain_error * wrench])
    covariance = (
        scales.filter_scale**2 * shrinkage @ P
        + backend.invert(J.T / torque_variance @ J + hidden_precision)
        + spreads.T @ spreads
        + MIN_SIGMA**2 * np.eye(6)
    )
    error_share = joints.error_odds / (1 + joints.error_odds)
    return Readout(
        wrench=wrench,
        covariance=covariance,
        gain=shrinkage @ result.wrench_gain,
        contact_torque=J @ result.contact_wrench + error_share * result.errors,
        contact_torque_variance=torque_variance,
        mass_sigma=xp.sqrt(scales.mass_scale**2 * result.mass_variance + scales.mass_floor**2),
    )


def _compute_features(backend: Backend, result: Posterior) -> Array:
    """Return the sizes of the filter's loads, alone and over their standard deviations."""
    xp, variances = backend.xp, backend.xp.abs(backend.xp.diagonal(result.wrench_covariance))
    vectors = xp.array([result.wrench**2, result.contact_wrench**2, variances])
    sizes = xp.sqrt(vectors.reshape(3, 2, 3).sum(axis=2) + 1e-12)
    mass_ratio = result.mass / xp.sqrt(result.mass_variance + 1e-12)
    ratios = [sizes.reshape(-1) / 0.003, (3 * sizes[:2] / sizes[2]).reshape(-1)]
    ratios.append(xp.array([result.mass / 0.003, mass_ratio, result.contact_logit]))
    return xp.arcsinh(xp.concatenate(ratios)) / 2.5


def _create_diagonal(xp: Any, force_sigma: Array, moment_sigma: Array) -> Array:
    return xp.diag(xp.repeat(xp.array([force_sigma, moment_sigma]), 3) ** 2)
