"""Effort that has stopped changing although the arm moves, as when a driver repeats old values."""

from __future__ import annotations

from collections import deque
from itertools import pairwise
from operator import eq
from typing import NamedTuple

import numpy as np

from robot_statics.estimation.scales import arm_scales
from robot_statics.estimation.status import Floats
from robot_statics.mechanics.dynamics import link_torque
from robot_statics.mechanics.statics import weight_torque
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.validation.status import Fault, Status

_LOOKS = 12
_MIN_DURATION, _SHORT, _LONG = 0.095, 0.195, 0.5  # s
_SLID = 0.01  # rad or m. In stiction, a motor need not answer a change of its load.
_FAR = 0.3  # rad or m
_SPEED = 0.1  # rad/s or m/s
_ALL_JOINTS, _ONE_JOINT = 0.02, 0.04  # Of the rating: a change that must show in the effort.


class _Look(NamedTuple):
    time: float
    position: Floats
    velocity: Floats
    effort: Floats


class FreezeCheck:
    """Finds joints whose effort repeats to the last bit when it cannot have stayed the same.

    A simulator or a coarse servo may rightly repeat a value, so there must be a second sign:
    the effort was noisy until then, the joint has turned round, or the torque it needs has changed.

    Attributes:
        efforts: Those that have come since the last look. The caller appends them.
        fault: That of the frozen joints, or None.
    """

    def __init__(self, robot: Robot) -> None:
        """Start with no joint state."""
        self._robot, self._driver = robot, Driver(robot)
        rating = arm_scales(robot).torque
        # A small joint may be read in steps as coarse as the large ones.
        self._rating = np.maximum(rating, rating[~robot.prismatic].max(initial=0) / 4)
        self._limit = 0.95 * robot.limits.effort
        if self._driver.reports_motors:
            self._rating, self._limit = (
                x / robot.transmission.gear for x in (self._rating, self._limit)
            )
        # A joint that is declared to be this noisy has no say in the wrench.
        self._is_mute = robot.per_joint("noise.moving", 0) >= rating / robot.transmission.gear / 2
        self._has_gravity = robot.settings["effort.includes_gravity"]
        self.efforts: list[Floats] = []
        self._looks: deque[_Look] = deque(maxlen=_LOOKS)
        self._held: dict[int, list[_Look]] = {}  # The looks up to a value's first repeat.
        self._frozen: set[int] = set()
        self.fault: Fault | None = None

    def restart(self) -> None:
        """Compare nothing with earlier joint states."""
        self._looks.clear()
        self._held, self._frozen, self.fault = {}, set(), None

    def look(self, time: float, q: Floats, v: Floats, effort: Floats) -> None:
        """Take a joint state, some tens of milliseconds after the last one."""
        looks, now = self._looks, _Look(time, q, v, effort)
        efforts, self.efforts = self.efforts, []
        if looks and (self._held or any(map(eq, effort, looks[-1].effort))):
            columns = enumerate(zip(looks[-1].effort, *efforts, strict=True))
            repeated = [j for j, column in columns if column.count(effort[j]) == len(column)]
            self._held = {j: self._held.get(j) or [*looks, now] for j in repeated}
            frozen = {j for j in repeated if j in self._frozen or self._is_frozen(j, now)}
            if frozen != self._frozen:
                names = ", ".join(self._robot.joints[j] for j in sorted(frozen))
                reason = f"effort of {names} is frozen: it has not changed although the arm moves."
                self._frozen = frozen
                self.fault = Fault(Status.FROZEN_EFFORT, reason) if frozen else None
        looks.append(now)

    def has_thawed(self, effort: Floats) -> bool:
        """Return whether a frozen effort has changed since the last look."""
        return any(effort[j] != self._looks[-1].effort[j] for j in self._frozen)

    def _is_frozen(self, joint: int, now: _Look) -> bool:
        earlier = self._held[joint]
        start, value = earlier[-2], now.effort[joint]
        travel, duration = abs(now.position[joint] - start.position[joint]), now.time - start.time
        is_saturated = abs(value * self._driver.gain[joint]) > self._limit[joint]
        if travel < _SLID or duration < _MIN_DURATION or is_saturated or self._is_mute[joint]:
            return False
        is_whole = len(self._held) == len(now.effort) > 1 and now.effort == start.effort
        values = [look.effort[joint] for look in earlier]
        # One joint's value repeats by chance for longer than all do, and zero may be a dead band.
        # An effort that never repeated before needs less time to show that it has stopped.
        min_duration = _SHORT if len(set(values)) >= _LOOKS else _LONG
        has_stopped = (
            value and (is_whole or duration > min_duration) and len(set(values)) >= _LOOKS / 2
        )
        if has_stopped:
            reversals = sum(a * b < 0 for a, b in pairwise(np.diff(values)))
            was_noisy = reversals >= 3 and len(set(values)) >= _LOOKS - 2
            speed, speed_then = now.velocity[joint], start.velocity[joint]
            # Friction flips at a turn. Only a value that never repeated shows a lesser change.
            has_turned = speed * speed_then < -(_SPEED**2)
            is_fine = len(set(values)) == _LOOKS and abs(speed - speed_then) > _SPEED
            if was_noisy or (travel > _FAR and (has_turned or is_fine)):
                return True
        then = self._needed(*earlier[-2:])
        gravity, whole = np.abs(self._needed(self._looks[-1], now) - then)[:, joint]
        # A push also changes what a joint needs, but not the part that gravity takes.
        change = whole if has_stopped else min(gravity, whole - gravity / 4)
        return bool(change > (_ALL_JOINTS if is_whole else _ONE_JOINT) * self._rating[joint])

    def _needed(self, before: _Look, now: _Look) -> Array:
        """Return the gravity torque and the links' whole torque, between two looks."""
        robot = self._robot
        q, v = np.mean([before[1:3], now[1:3]], axis=0)
        a = np.subtract(now.velocity, before.velocity) / (now.time - before.time)
        torques = np.array([weight_torque(robot, q), link_torque(robot, q, v, a)])
        if not self._has_gravity:
            torques -= torques[0].copy()
        return (
            robot.transmission.motor_torque(q, torques) if self._driver.reports_motors else torques
        )
