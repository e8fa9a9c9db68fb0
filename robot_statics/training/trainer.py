"""Gradient descent on the network's weights, through the filter."""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import Any

import numpy as np

from robot_statics.errors import require
from robot_statics.estimation.kalman.network import Weights
from robot_statics.estimation.kalman.state import FilterState, create_state
from robot_statics.model.arrays import Array
from robot_statics.training.batches import SLOT_GROUP_COUNT, Batch
from robot_statics.training.jax_backend import jax, jnp
from robot_statics.training.losses import compute_loss

optax = require("optax")

# Muon orthogonalises each matrix's step, and takes Adam's for vectors. The rate is applied later.
_OPTIMIZER = optax.chain(
    optax.zero_nans(),
    optax.clip_by_global_norm(100.0),
    optax.contrib.muon(1.0, beta=0.95, weight_decay=0.01, adam_b2=0.99, consistent_rms=0.2),
)


class Trainer:
    """Holds the weights, the optimiser and each slot's filter between steps.

    Attributes:
        weights: The present ones.
    """

    def __init__(self, weights: Weights, first_batch: Batch) -> None:
        self.weights = {name: jnp.asarray(values, np.float32) for name, values in weights.items()}
        self._optimizer_state = _OPTIMIZER.init(self.weights)
        self._states = deque(
            _create_states(self.weights, first_batch) for _ in range(SLOT_GROUP_COUNT)
        )

    def run_step(self, batch: Batch, learning_rate: float, coupling: float) -> dict[str, Array]:
        """Take one step, and return each part of the loss for each slot.

        Args:
            batch: Of the next group of slots in turn.
            learning_rate: About five times the RMS change of a weight.
            coupling: From 0 to 1, the share of the filter's gradient that reaches the noise.
        """
        self.weights, self._optimizer_state, states, parts = _update_weights(
            self.weights,
            self._optimizer_state,
            self._states.popleft(),
            batch,
            learning_rate,
            coupling,
        )
        self._states.append(states)
        return jax.device_get(parts)


def _to_float64(batch: Batch) -> Batch:
    return jax.tree.map(lambda values: values.astype(float), batch)


@jax.jit
def _create_states(weights: Weights, batch: Batch) -> FilterState:
    return jax.vmap(partial(create_state, jnp, weights))(_to_float64(batch).arm)


@partial(jax.jit, donate_argnames="states")
def _update_weights(
    weights: Weights,
    optimizer_state: Any,
    states: FilterState,
    batch: Batch,
    learning_rate: float,
    coupling: float,
) -> tuple[Weights, Any, FilterState, dict[str, Array]]:
    def compute_mean_loss(weights: Weights) -> tuple[Array, Any]:
        batched = jax.vmap(compute_loss, (None, 0, 0, None))
        losses, auxiliary = batched(weights, states, _to_float64(batch), coupling)
        return losses.mean(), auxiliary

    gradient, (parts, new_states) = jax.grad(compute_mean_loss, has_aux=True)(weights)
    steps, optimizer_state = _OPTIMIZER.update(gradient, optimizer_state, weights)
    weights = {name: values + learning_rate * steps[name] for name, values in weights.items()}
    return weights, optimizer_state, new_states, parts
