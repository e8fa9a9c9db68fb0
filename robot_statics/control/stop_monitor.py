"""After a trip: whether the tool has stopped, presses harder, or has retreated.

Position decides first, since it needs no estimate. Vectors are in the root link's axes, shape (3,).
"""

from __future__ import annotations

import math

from robot_statics.control.force_threshold import MIN_CREEP
from robot_statics.model.arrays import Array

ADVANCE_TOLERANCE = 0.0002
"""Further travel that counts as pressing harder, m. It adds 4 N on a surface of 20 kN/m."""
FORCE_TOLERANCE_RATIO = 0.5
"""Further force that counts as pressing harder, as a fraction of the threshold."""
STOP_TIME = 0.1
"""The tool has stopped if it has not advanced for this long, s: two periods of a 20 Hz sender."""
RETREAT_DISTANCE, CLEARANCE = 0.002, 0.02
"""Once unloaded, the tool has retreated after this travel backwards, or in any direction, m."""


class StopMonitor:
    """Limits the tool's travel along the direction of approach, and its force.

    Attributes:
        approach: Unit vector along which the tool must not advance.
        force_direction: Unit vector along which the force must not rise.
        is_stopping: Whether the tool has advanced within the last `STOP_TIME`.
        has_retreated: Whether it is unloaded and away from where it stopped.
        overshoot: Its travel along ``approach`` since the first stop, m.
    """

    def __init__(
        self,
        position: Array,
        approach: Array,
        force_direction: Array,
        threshold: float,
        sigma: float,
        resolution: float,
    ) -> None:
        """Start at the tool's position, m.

        ``threshold`` and the force's ``sigma`` at rest are in N. ``resolution`` is the tool's
        travel for one encoder count, m.
        """
        self.approach, self.force_direction = approach, force_direction
        self._origin, self._threshold = position, threshold
        # A standing servo winds up against stiction, which reads as a rising force.
        self._force_tolerance = max(FORCE_TOLERANCE_RATIO * threshold, 2 * sigma)
        self._tolerance = ADVANCE_TOLERANCE + resolution
        self.is_stopping, self.has_retreated, self._is_first_stop = True, False, True
        self.overshoot = self._limit = self._furthest = self._still_time = 0.0
        self._force_limit = self._first_force_limit = threshold

    def is_near(self, position: Array) -> bool:
        """Return whether the tool at ``position`` may still touch what stopped it."""
        offset = position - self._origin
        is_clear = math.hypot(*offset.tolist()) > CLEARANCE
        return not is_clear and self.approach.dot(offset) > -RETREAT_DISTANCE

    def update(self, dt: float, position: Array, force: Array | None) -> bool:
        """Return whether the tool presses harder. ``force`` is the change since arming, N."""
        load = 0.0 if force is None else self.force_direction.dot(force)
        self.overshoot = advance = self.approach.dot(position - self._origin)
        is_pressing = advance > self._limit + self._tolerance
        if is_pressing:
            self._limit = advance
        is_receding = advance < self._limit - MIN_CREEP
        if self.is_stopping:  # The estimate lags, so it still rises after the tool has stopped.
            self._force_limit = max(self._force_limit, load)
        elif load > self._force_limit + self._force_tolerance:
            is_pressing |= not is_receding
        self._still_time += dt
        if is_pressing or advance > self._furthest + self._tolerance / 2:
            self._furthest, self._still_time = advance, 0.0
        if self.is_stopping and self._still_time >= STOP_TIME:
            self._set_limits(advance, load)
        self.is_stopping = self._still_time < STOP_TIME and (self.is_stopping or is_pressing)
        is_unloaded = load < FORCE_TOLERANCE_RATIO * self._threshold
        self.has_retreated = is_unloaded and not (self.is_stopping or self.is_near(position))
        return bool(is_pressing)

    def _set_limits(self, advance: float, load: float) -> None:
        """Count from the position at rest, so that repeated attempts do not accumulate."""
        if self._is_first_stop:
            self._origin = self._origin + max(advance, 0.0) * self.approach
            self.overshoot = advance = min(advance, 0.0)
            self._is_first_stop, self._first_force_limit = False, self._force_limit
        self._limit = self._furthest = max(advance, 0.0)
        self._force_limit = max(load, self._first_force_limit)
