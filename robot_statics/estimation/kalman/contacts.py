"""Contact events: when the filter's contact probability is high, and where the contact is."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from robot_statics.estimation.contact import Contact
from robot_statics.estimation.kalman.wrench_filter import FilterResult
from robot_statics.estimation.location import MANY_LINKS, ContactLocator, Load
from robot_statics.estimation.scales import arm_scales
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot

START_LOGIT, END_LOGIT = 3.0, 0.0
"""The log odds of a contact at which one starts, and at which it ends."""
AVERAGING_TIME = 0.1
"""Time constant of the average torque that is located, s. Noise and ringing cancel in it."""
LOCATION_PERIOD = 0.095
"""While a contact lasts, the strongest instant of each such period is located, s."""


class ContactTracker:
    """Turns the filter's results into `Contact` events.

    Attributes:
        contact: The present contact, or else the last one, or None.
    """

    def __init__(self, robot: Robot) -> None:
        scales, joint_count = arm_scales(robot), len(robot.joints)
        self._locator = ContactLocator(robot, scales)
        self._lever = np.where(robot.prismatic, 1, scales.reach) / robot.transmission.gear
        # Locating takes time in proportion to the cube of the joint count.
        self._location_period = LOCATION_PERIOD * max(joint_count / MANY_LINKS, 1) ** 3
        self.contact: Contact | None = None
        self._event: _Event | None = None
        self._time = -math.inf

    @property
    def active_contact(self) -> Contact | None:
        """The present contact, or None."""
        return self.contact if self._event else None

    def update(self, time: float, position: Array, result: FilterResult) -> None:
        """Take the ``result`` of the update at ``time``, s, and the joints' ``position`` then."""
        period, self._time = abs(time - self._time), time
        if result.contact_logit < (END_LOGIT if self._event else START_LOGIT):
            self.end_contact()
            return
        self._event = event = self._event or _Event(time, self._locator, self._lever)
        event.add_result(period, position, result)
        if abs(time - event.location_time) >= self._location_period:
            event.location_time, self.contact = time, event.locate_pending_load()

    def end_contact(self) -> None:
        """End any present contact at the last update."""
        if self._event:
            self.contact, self._event = self._event.finish(self._time), None


class _Event:
    """Averages the torque of one contact, and locates its strongest instants."""

    def __init__(self, start: float, locator: ContactLocator, lever: Array) -> None:
        self._start, self._locator, self._lever = start, locator, lever
        self.location_time = -math.inf
        # The average starts from zero, and `_weight` is what a constant 1 has come to in it.
        self._average, self._shock, self._weight = 0 * lever, 0 * lever, 0.0
        self._peak_size = self._force_per_size = 0.0
        self._pending: tuple[float, Load] | None = None
        self._strongest: tuple[float, Contact] | None = None

    def add_result(self, period: float, position: Array, result: FilterResult) -> None:
        gain, deviation = (
            -math.expm1(-period / AVERAGING_TIME),
            result.contact_torque - self._average,
        )
        self._shock = np.maximum((1 - gain) * self._shock, abs(deviation))
        self._average = self._average + gain * deviation
        self._weight += gain * (1 - self._weight)
        self._peak_size = max(self._peak_size, self._compute_size(result.contact_torque))
        strength = self._compute_size(self._average)
        if self._pending is None or strength > self._pending[0]:
            reading = self._average / self._weight, result.contact_torque_variance
            self._pending = strength, Load(position, [reading], self._shock)

    def locate_pending_load(self) -> Contact:
        assert self._pending
        (strength, load), self._pending = self._pending, None
        contact = self._locator.locate(self._start, load)
        if self._strongest is None or strength > self._strongest[0]:
            self._strongest = strength, contact
            # The average hides the peak of a blow, so its force is scaled up by the torques.
            size = max(self._compute_size(load.readings[0][0]), 1e-12)
            self._force_per_size = contact.peak_force / size
        return replace(contact, peak_force=self._peak_size * self._force_per_size)

    def finish(self, end: float) -> Contact:
        """Return the contact as it was at its strongest."""
        if self._pending:
            self.locate_pending_load()
        assert self._strongest
        peak_force = self._peak_size * self._force_per_size
        return replace(self._strongest[1], end=end, peak_force=peak_force)

    def _compute_size(self, torque: Array) -> float:
        return math.hypot(*(torque / self._lever).tolist())
