"""The sense of touch: when the arm is touched, where, and what the tool carries."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from robot_statics.estimation.contact import Contact
from robot_statics.estimation.detection import ContactDetector
from robot_statics.estimation.load_fit import LOAD_ERROR
from robot_statics.estimation.location import MANY_LINKS, ContactLocator, Load
from robot_statics.estimation.residual import Residual, reports_current
from robot_statics.estimation.scales import Scales
from robot_statics.estimation.weighing import PayloadEstimate, Weigher
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot

AVERAGING = 0.1
"""Time constant of the average torque that is located, s. Noise and ringing cancel in it."""
LOCATING_PERIOD = 0.095
"""While a contact lasts, the strongest moment of each such period is located, s."""


class Touch:
    """Turns the residual into contact events and a payload estimate.

    Attributes:
        active: Whether the arm is in contact.
        away_from_tool: Whether it is, and most likely on a link that does not carry the tool.
        contact: The present contact, or else the last one, or None.
        carried: The motor torque of an undeclared weight that is known to be carried, or None.
    """

    def __init__(self, robot: Robot, scales: Scales) -> None:
        """Start out of contact."""
        self._robot, self._payload = robot, robot.payload
        self._detector = ContactDetector(robot, scales)
        self._locator = ContactLocator(robot, scales)
        self._weigher = Weigher(robot, scales)
        self.active = self.away_from_tool = False
        self.contact: Contact | None = None
        self.carried: Array | None = None
        self._event: _Event | None = None
        self._time = -math.inf

    @property
    def is_pushed_at_rest(self) -> bool:
        """Whether such motion as there is comes from a contact, and not from the drives."""
        return self._detector.baseline.activity < (0.5 if self._detector.is_pushed else 0.05)

    @property
    def payload_estimate(self) -> PayloadEstimate | None:
        """What the tool carries now, or None before the first sample."""
        return self._weigher.estimate

    @property
    def load_changed_at(self) -> float:
        """The stamp of the last pick or drop that was noticed, or of the start, s."""
        return self._weigher.changed_at

    def restart(self) -> None:
        """End any contact and start afresh, after a gap in the samples or a new zero."""
        self._detector.restart()
        self._weigher.restart()
        self._end()

    def update(self, residual: Residual) -> Array | None:
        """Take a refresh, and return the motor torque that stiction has kept of a push, if any."""
        if self._robot.payload != self._payload:
            self._payload = self._robot.payload
            self._detector.restart()
            self._weigher.follow_declaration()
        self._time, self.carried = residual.time, self._weigher.update(residual)
        if self.carried is not None:
            doubt = residual.doubt + (LOAD_ERROR * self.carried) ** 2
            residual = residual._replace(torque=residual.torque - self.carried, doubt=doubt)
        kept = self._detector.update(residual)
        if self._detector.active:
            self._event = self._event or _Event(
                residual.time, self._locator, self._detector, reports_current(self._robot)
            )
            if contact := self._event.update(residual):
                self.contact, self.active, self.away_from_tool = contact, True, not contact.at_tool
        elif self.active:
            self._end()
        return kept

    def _end(self) -> None:
        if self._event:
            self.contact, self._event = self._event.finish(self._time), None
        self.active = self.away_from_tool = False


class _Event:
    """Averages the torque of one contact, and locates its strongest moments."""

    def __init__(
        self, start: float, locator: ContactLocator, detector: ContactDetector, is_geared: bool
    ) -> None:
        self._is_geared = is_geared
        self._start, self._locator, self._detector = start, locator, detector
        self._time, self._located_at = start - 0.02, -math.inf
        self._lever = detector.tolerance.lever
        # The averages start from zero, and `_weight` is what a constant 1 has come to in them.
        self._torque = self._friction = self._shock = 0 * self._lever
        self._weight = self._peak = self._force_per_torque = 0.0
        self._pending: tuple[float, Load] | None = None
        self._strongest: tuple[float, Contact] | None = None

    def update(self, residual: Residual) -> Contact | None:
        """Take a refresh, and return the contact if it is due to be located again."""
        baseline, tolerance = self._detector.baseline, self._detector.tolerance
        change, gain = baseline.change, 1 - math.exp(-abs(residual.time - self._time) / AVERAGING)
        friction = residual.stuck * residual.dry_friction * change.direction
        self._shock = np.maximum((1 - gain) * self._shock, abs(change.shock))
        self._torque = self._torque + gain * (change.torque - self._torque)
        self._friction = self._friction + gain * (friction - self._friction)
        self._time, self._weight = residual.time, self._weight + gain * (1 - self._weight)
        self._peak, strength = max(self._peak, self._size(change.torque)), self._size(self._torque)
        if self._pending is None or strength > self._pending[0]:
            torque, friction = self._torque / self._weight, self._friction / self._weight
            variance = tolerance.load_variance(residual, baseline)
            level, doubt = residual.dry_friction, residual.friction_doubt
            readings = [(torque, variance + residual.stuck * (level**2 + doubt))]
            if not self._is_geared and (level**2 < 4 * doubt).all():
                # Until the arm has moved, only these torques tell whether stiction hides any.
                readings.append((torque - friction, variance + (0.05 * friction) ** 2))
            self._pending = strength, Load(residual.position, readings, self._shock)
        period = LOCATING_PERIOD * max(len(self._lever) / MANY_LINKS, 1) ** 3
        is_due = self._time - self._located_at >= period
        return self._locate(*self._pending) if is_due else None

    def finish(self, end: float) -> Contact | None:
        """Return the contact as it was at its strongest."""
        if self._pending:
            self._locate(*self._pending)
        peak_force = self._peak * self._force_per_torque
        return self._strongest and replace(self._strongest[1], end=end, peak_force=peak_force)

    def _locate(self, strength: float, load: Load) -> Contact:
        contact = self._locator.locate(self._start, load)
        if self._strongest is None or strength > self._strongest[0]:
            self._strongest = strength, contact
            # The average hides the peak of a blow, so its force is scaled up by the torques.
            self._force_per_torque = contact.peak_force / max(
                self._size(load.readings[0][0]), 1e-12
            )
        self._pending, self._located_at = None, self._time
        return replace(contact, peak_force=self._peak * self._force_per_torque)

    def _size(self, torque: Array) -> float:
        return math.hypot(*(torque / self._lever).tolist())
