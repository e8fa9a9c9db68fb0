"""The time step of the population, and the random draws that its parts share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import signal

from robot_statics.model.arrays import Array

TIME_STEP = 0.004
"""Of the simulation, s. Streams are sampled at multiples of it."""

_SETTLING_ROWS = 2000  # Discarded, so that filtered noise is stationary from its first row.


class Sampler(np.random.Generator):
    """A seeded generator with the distributions of the population."""

    def __init__(self, seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def draw_flag(self, probability: float) -> bool:
        """Return True with ``probability``."""
        return bool(self.random() < probability)

    def draw_key(self, weights: Mapping[str, float]) -> str:
        """Return a key of ``weights``, with a probability in proportion to its value."""
        values = np.array(list(weights.values()))
        return list(weights)[self.choice(len(values), p=values / values.sum())]

    def draw_scale(self, low: float, high: float, size: Any = None) -> Any:
        """Return log-uniform values from ``low`` to ``high``."""
        return np.exp(self.uniform(np.log(low), np.log(high), size))

    def draw_factors(self, log_sigma: float, size: Any = None) -> Any:
        """Return log-normal factors with a median of 1."""
        return np.exp(self.normal(0, log_sigma, size))

    def draw_direction(self) -> Array:
        """Return a uniformly distributed unit vector, shape (3,)."""
        return normalize(self.normal(size=3))

    def draw_lowpass_noise(self, shape: tuple[int, ...], cutoff: float, order: int = 1) -> Array:
        """Return unit-variance noise below ``cutoff``, Hz, with time along the first axis."""
        return self._filter_noise(signal.butter(order, 2 * TIME_STEP * cutoff, output="sos"), shape)

    def draw_bandpass_noise(self, shape: tuple[int, ...], frequency: float) -> Array:
        """Return unit-variance noise near ``frequency``, Hz, with time along the first axis."""
        resonator = signal.iirpeak(frequency, self.uniform(2, 10), fs=1 / TIME_STEP)
        return self._filter_noise(signal.tf2sos(*resonator), shape)

    def draw_ripple(self, position: Array, low: float, high: float) -> Array:
        """Return a unit-variance function of each column of ``position``, rad.

        It has ``low`` to ``high`` cycles per turn.
        """
        shape = 3, 1, position.shape[1]
        phase = position * self.draw_scale(low, high, shape) + self.uniform(0, 2 * np.pi, shape)
        return np.sin(phase.astype(np.float32)).sum(axis=0) / np.sqrt(1.5)

    def _filter_noise(self, sections: Array, shape: tuple[int, ...]) -> Array:
        white = self.normal(size=(*shape[1:], shape[0] + _SETTLING_ROWS))
        noise = signal.sosfilt(sections, white)
        return np.moveaxis(noise[..., _SETTLING_ROWS:] / noise.std(), -1, 0)


def normalize(vectors: Array, softening: float = 1e-12) -> Array:
    """Return unit vectors along the last axis. Those shorter than ``softening`` fade to zero."""
    return vectors / np.sqrt((vectors**2).sum(axis=-1, keepdims=True) + softening**2)


def differentiate(values: Array) -> Array:
    """Return the backward difference of rows that are `TIME_STEP` apart, per second."""
    return np.diff(values, axis=0, prepend=values[:1]) / TIME_STEP


def apply_lag(values: Array, time_constant: float) -> Array:
    """Return rows that are `TIME_STEP` apart through a first-order lag of ``time_constant``, s."""
    retention = np.exp(-TIME_STEP / time_constant)
    return values[0] + signal.lfilter([1 - retention], [1, -retention], values - values[0], axis=0)
