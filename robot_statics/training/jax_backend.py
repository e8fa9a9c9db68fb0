"""The filter's `Backend` for JAX, with the gradients that training needs."""

from __future__ import annotations

from typing import Any

import numpy as np

from robot_statics.errors import require
from robot_statics.estimation.kalman.backend import Backend
from robot_statics.model.arrays import Array

jax = require("jax")
jnp = jax.numpy
# The covariance spans more orders of magnitude than float32 holds. The network stays in float32.
jax.config.update("jax_enable_x64", True)

_MAX_GRADIENT_NORM = 10.0  # For one update of one episode, whose loss is of the order of 1.


def create_backend(coupling: Any) -> Backend:
    """Return a backend that passes the share ``coupling`` of the filter's gradient to the noise."""

    def couple(log_noise: Array) -> Array:
        constant = jax.lax.stop_gradient(log_noise)
        return constant + coupling * (_clip_gradient(log_noise) - constant)

    return Backend(jnp, _invert, jax.lax.stop_gradient, couple)


@jax.custom_vjp
def _clip_gradient(values: Array) -> Array:
    """Return ``values``. Their gradient is clipped, so one divergent episode decides no step."""
    return values


def _clip_cotangent(_: None, cotangent: Array) -> tuple[Array]:
    return (cotangent / jnp.maximum(1, jnp.linalg.norm(cotangent) / _MAX_GRADIENT_NORM),)


_clip_gradient.defvjp(lambda values: (values, None), _clip_cotangent)


@jax.custom_jvp
def _invert(matrix: Array) -> Array:
    """Return the inverse by Gauss-Jordan sweeps, which XLA fuses; a library call it cannot."""
    for index, unit in enumerate(np.eye(len(matrix))):
        pivot, row, column = matrix[index, index], matrix[index], matrix[:, index]
        reduced = matrix - jnp.outer(column, row / pivot)
        reduced = jnp.where(unit[:, None], row / pivot, reduced)
        matrix = jnp.where(unit, (jnp.where(unit, 1, -column) / pivot)[:, None], reduced)
    return matrix


@_invert.defjvp
def _differentiate_inverse(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    inverse = _invert(*primals)
    return inverse, -inverse @ tangents[0] @ inverse
