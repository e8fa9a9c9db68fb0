"""The payload estimate: the filter's undeclared mass on top of the declared one."""

from __future__ import annotations

import numpy as np

from robot_statics.estimation.kalman.wrench_filter import FilterResult
from robot_statics.estimation.weighing import SETTLING, PayloadEstimate
from robot_statics.model.arrays import Array
from robot_statics.model.payload import Payload

Z_SCORE_THRESHOLD = 2.5
"""Two masses differ from this many standard deviations."""
MAX_SIGMA_GROWTH = 3.0
"""A mass is unsettled once its error bar has grown by this factor, as when stiction hides it."""


def get_mass_moments(payload: Payload) -> Array:
    """Return the mass, kg, and its first moment in the tool frame, kg m, shape (4,)."""
    return payload.mass * np.array([1.0, *payload.com])


class PayloadTracker:
    """Notices changes of the load, and reports it.

    Attributes:
        estimate: After the last update, or None before the first.
    """

    def __init__(self, max_lever: float) -> None:
        """``max_lever``, m, bounds the centre of a mass that is too small to locate."""
        self._max_lever = max_lever
        self.estimate: PayloadEstimate | None = None
        # The best estimate of the present load, kg, and the stamp of its last change, s.
        self._reference_mass = self._reference_sigma = self._change_time = 0.0

    def update(self, time: float, declared: Payload, result: FilterResult) -> None:
        """Take the ``result`` of the update at ``time``, s, beyond the ``declared`` payload."""
        moments = get_mass_moments(declared) + result.payload
        mass, sigma = float(moments[0]), float(result.payload_sigma[0])
        difference = abs(mass - self._reference_mass)
        has_changed = not self.estimate or difference > Z_SCORE_THRESHOLD * self._reference_sigma
        if has_changed or sigma > MAX_SIGMA_GROWTH * self._reference_sigma:
            self._change_time = time
        if has_changed or sigma < self._reference_sigma:
            self._reference_mass, self._reference_sigma = mass, sigma
        per_mass = mass / (mass**2 + sigma**2)
        com = (moments[1:] * per_mass).clip(-self._max_lever, self._max_lever)
        com_error = np.hypot(result.payload_sigma[1:], com * sigma) / max(abs(mass), sigma)
        is_settled = time - self._change_time >= SETTLING
        self.estimate = PayloadEstimate(
            time=time,
            mass=mass,
            com=tuple(com.tolist()),
            mass_error=sigma,
            com_error=tuple(com_error.tolist()),
            since=self._change_time,
            declared_mass=declared.mass,
            disagrees=is_settled and abs(mass - declared.mass) > Z_SCORE_THRESHOLD * sigma,
        )
