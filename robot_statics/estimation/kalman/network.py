"""The recurrent network that sets the filter's noise. It never computes a torque or a force.

Its weights are shared between joints and it pools over them, so it serves any number of joints.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robot_statics.model.arrays import Array

Weights = Mapping[str, Array]

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
JOINT_HIDDEN_SIZE, ARM_HIDDEN_SIZE = 48, 64


class Features(NamedTuple):
    """The network's inputs, each of about unit size.

    Attributes:
        odd: Those of each joint that change sign with the joint's axis, shape (n, odd_count).
        even: Its others, shape (n, even_count).
        arm: Those of the whole arm, shape (arm_count,).
    """

    odd: Array
    even: Array
    arm: Array


class Activations(NamedTuple):
    """The new hidden states, and the last layer for each joint and for the arm."""

    joint_hidden: Array
    arm_hidden: Array
    joint_summary: Array
    arm_summary: Array


@cache
def load_weights(path: Path = WEIGHTS_PATH) -> Weights:
    """Return the weights that training wrote to ``path``."""
    with np.load(path, allow_pickle=False) as arrays:
        return {name: array.astype(float) for name, array in arrays.items()}


def run_network(
    xp: Any,
    weights: Weights,
    features: Features,
    joint_hidden: Array,
    arm_hidden: Array,
    mask: Array,
) -> Activations:
    """Return the activations for one update. ``mask``, shape (n,), is 0 for a padded joint."""
    odd, even, arm, mask = (part.astype(arm_hidden.dtype) for part in (*features, mask))
    even, odd = apply_layer(xp, weights, "even", even), odd @ weights["odd"]
    # The sum is the same if the joint's axis is reversed.
    symmetric = activate(xp, even + odd) + activate(xp, even - odd)
    embedding = activate(xp, apply_layer(xp, weights, "embedding", symmetric))
    joints = xp.concatenate([embedding, joint_hidden], axis=1)
    mean, maximum = mask @ joints / mask.sum(), (joints + 9 * (mask[:, None] - 1)).max(axis=0)
    pooled = xp.concatenate([mean, maximum, arm])
    arm_input = activate(xp, apply_layer(xp, weights, "pooling", pooled))
    arm_hidden = _update_memory(
        xp, arm_hidden, apply_layer(xp, weights, "arm_memory", arm_input, arm_hidden)
    )
    arm_summary = activate(xp, apply_layer(xp, weights, "arm_head", arm_input, arm_hidden, arm))
    context = apply_layer(xp, weights, "context", arm_summary, arm_hidden)
    gate_count = 2 * JOINT_HIDDEN_SIZE
    joint_hidden = _update_memory(
        xp, joint_hidden, joints @ weights["joint_memory"] + context[:gate_count]
    )
    joints = xp.concatenate([embedding, joint_hidden], axis=1)
    joint_summary = activate(xp, joints @ weights["joint_head"] + context[gate_count:])
    return Activations(joint_hidden, arm_hidden, joint_summary, arm_summary)


def apply_layer(xp: Any, weights: Weights, name: str, *inputs: Array) -> Array:
    """Return the affine layer ``name`` of the ``inputs``, joined along their last axis."""
    joined = xp.concatenate(inputs, axis=-1) if len(inputs) > 1 else inputs[0]
    return joined @ weights[name] + weights[f"{name}_bias"]


def apply_output(xp: Any, weights: Weights, name: str, summary: Array, ranges: Array) -> Array:
    """Return the logarithms of outputs whose ``ranges``, shape (count, 3), are low, usual, high."""
    low, usual, high = np.log(ranges).T
    middle, half = (high + low) / 2, (high - low) / 2
    shift = np.arctanh((usual - middle) / half)
    return middle + half * xp.tanh(shift + 2 / half * apply_layer(xp, weights, name, summary))


def activate(xp: Any, values: Array) -> Array:
    """Return the sigmoid-weighted linear unit of ``values``."""
    return values * compute_sigmoid(xp, values)


def compute_sigmoid(xp: Any, values: Array) -> Array:
    """Return the logistic function of ``values``, without overflow."""
    return 0.5 + 0.5 * xp.tanh(0.5 * values)


def _update_memory(xp: Any, hidden: Array, preactivation: Array) -> Array:
    """Return a minimal gated unit's new state. The first half of ``preactivation`` is its gate."""
    size = hidden.shape[-1]
    gate, candidate = preactivation[..., :size], preactivation[..., size:]
    return hidden + compute_sigmoid(xp, gate) * (xp.tanh(candidate) - hidden)
