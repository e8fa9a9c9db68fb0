"""The network's layer sizes, and its weights before training."""

from __future__ import annotations

import numpy as np

from robot_statics.estimation.kalman import readout, update
from robot_statics.estimation.kalman.network import ARM_HIDDEN_SIZE, JOINT_HIDDEN_SIZE
from robot_statics.estimation.kalman.state import CORRELATED_GROUPS, PRIOR_GROUPS
from robot_statics.model.arrays import Array

# The lengths of the feature vectors.
_ODD_COUNT, _EVEN_COUNT, _ARM_COUNT, _READOUT_COUNT = 32, 15, 31, 13
_SYMMETRIC_SIZE, _EMBEDDING_SIZE, _POOLED_SIZE, _SUMMARY_SIZE = 96, 48, 96, 64
_JOINT_SIZE = _EMBEDDING_SIZE + JOINT_HIDDEN_SIZE

_HIDDEN_LAYERS = {
    "odd": (_ODD_COUNT, _SYMMETRIC_SIZE),
    "even": (_EVEN_COUNT, _SYMMETRIC_SIZE),
    "embedding": (_SYMMETRIC_SIZE, _EMBEDDING_SIZE),
    "pooling": (2 * _JOINT_SIZE + _ARM_COUNT, _POOLED_SIZE),
    "arm_memory": (_POOLED_SIZE + ARM_HIDDEN_SIZE, 2 * ARM_HIDDEN_SIZE),
    "arm_head": (_POOLED_SIZE + ARM_HIDDEN_SIZE + _ARM_COUNT, _SUMMARY_SIZE),
    "context": (_SUMMARY_SIZE + ARM_HIDDEN_SIZE, 2 * JOINT_HIDDEN_SIZE + _SUMMARY_SIZE),
    "joint_memory": (_JOINT_SIZE, 2 * JOINT_HIDDEN_SIZE),
    "joint_head": (_JOINT_SIZE, _SUMMARY_SIZE),
    "readout_head": (_SUMMARY_SIZE + _READOUT_COUNT, _SUMMARY_SIZE),
}
_OUTPUT_SIZES = {
    "joint_noise": len(update.JOINT_RANGES),
    "arm_noise": len(update.ARM_RANGES),
    "contact": 1,
    "joint_readout": len(readout.JOINT_RANGES),
    "arm_readout": len(readout.ARM_RANGES),
}
_LAYERS_WITHOUT_BIAS = "odd", "joint_memory", "joint_head"
# Roughly the population's standard deviations, where training starts from.
_PRIOR_SIGMAS = {
    "coulomb": 0.035,
    "load": 0.05,
    "sqrt_speed": 0.025,
    "viscous": 0.04,
    "rotor_inertia": 0.015,
    "slow_presliding": 0.015,
    "offset": 0.006,
    "link_mass": 0.1,
    "link_centre": 0.12,
    "payload_mass": 0.05,
    "payload_centre": 0.03,
}


def create_weights(seed: int) -> dict[str, Array]:
    """Return random weights, with which every output is near its usual value."""
    rng, weights = np.random.default_rng(seed), {}
    outputs = {name: (_SUMMARY_SIZE, size) for name, size in _OUTPUT_SIZES.items()}
    for name, shape in (_HIDDEN_LAYERS | outputs).items():
        scale = 0.02 if name in outputs else 1.0
        weights[name] = rng.normal(0, scale / np.sqrt(shape[0]), shape)
        if name not in _LAYERS_WITHOUT_BIAS:
            weights[f"{name}_bias"] = np.zeros(shape[1])
    # The gates start with time constants from one update to several hundred.
    weights["arm_memory_bias"][:ARM_HIDDEN_SIZE] = np.linspace(-6, 1, ARM_HIDDEN_SIZE)
    weights["context_bias"][:JOINT_HIDDEN_SIZE] = np.linspace(-6, 1, JOINT_HIDDEN_SIZE)
    prior = np.zeros((4, len(PRIOR_GROUPS)))
    prior[0], prior[1] = np.log([_PRIOR_SIGMAS[name] for name in PRIOR_GROUPS]), np.log(0.25)
    weights["prior"], weights["prior_sharing"] = prior.ravel(), np.zeros(len(CORRELATED_GROUPS))
    return {name: values.astype(np.float32) for name, values in weights.items()}
