"""Bringing an arm to rest through a link of unknown delay, with a model that may be wrong."""

from __future__ import annotations

import math

import numpy as np
import pinocchio as pin

from robot_statics.control.motion import Motion
from robot_statics.mechanics.dynamics import rotor_torque
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot

DAMPING_RATE = 40.0
"""How fast the damping takes speed away, 1/s."""
MAX_DAMPING_PER_SAMPLE = 0.4
"""The greatest share of the speed that one sample's torque may take away."""
MIN_DELAY, MAX_DELAY = 0.025, 0.1
"""The range of round trips that the brake tunes itself to, s. It starts from the longest."""
HOLD_PHASE = 0.45
"""The natural frequency of the hold, rad/s, times the round trip."""
MIN_GAIN = 0.7
"""The links' masses are known, so a joint that swings keeps this share of their inertia."""
MAX_GAIN = 1.45
"""Against a push, the inertia is taken as this many times the least. Below 2 it still calms."""
PUSH_MEMORY = 0.3
"""How long a push that started the motion is expected to last, s."""
USUAL_ROTOR = 1 / 250
"""The inertia that gears usually add to a joint, kg m² per N m of its effort limit."""
FIRST_ROTOR_SHARE = 0.001
"""The share of that inertia which is assumed until the joint has shown that it needs more."""


class Brake:
    """Damps the joints in proportion to their momentum, and holds them against a steady push.

    Damping adds energy if it comes late or overrates the inertia, so there are three safeguards.
    It does not send again the braking that is still on its way, for which it times the round trip.
    It starts from the least inertia that the arm can have. And a joint that it throws back gets
    less, while a joint that keeps going gets more.

    Attributes:
        holding: The torque with which it holds against a steady push, N m or N, shape (n,).
    """

    def __init__(self, robot: Robot, commanded: Array, rest_speed: Array) -> None:
        """Brake the ``commanded`` joints, which count as still below ``rest_speed``."""
        self._robot, self._commanded, self._rest_speed = robot, commanded, rest_speed
        self._point_masses = _point_masses(robot)
        self._data = self._point_masses.createData()
        self._usual_rotor = USUAL_ROTOR * np.where(commanded, robot.limits.effort, 0.0)
        self.reset()

    def reset(self) -> None:
        """Forget the last stop."""
        count = len(self._commanded)
        self.holding, self._in_flight, self._speed, self._push = np.zeros((4, count))
        self._direction, self._stroke_time, self._recent_speed, self._turns = np.zeros((4, count))
        self._gain, self._rotor_share = np.ones(count), np.full(count, FIRST_ROTOR_SHARE)
        self._delay, self._braked_for, self._peak_energy = MAX_DELAY, 0.0, 0.0
        self._is_delay_measured = False

    def expect_push(self, v: Array, moving_for: float) -> None:
        """Note that something other than the command gave the arm this velocity in this time, s.

        The push may go on, and then it hides the arrival of as much braking.
        """
        self._push = np.maximum(self._push, np.abs(v) / (moving_for + 0.01))
        self._gain[self._turns == 0] = MAX_GAIN

    def record_round_trip(self) -> None:
        """Take the time since the first braking as the measured round trip of this stop."""
        if not self._is_delay_measured:
            self._delay = min(max(self._braked_for, MIN_DELAY), MAX_DELAY)
            self._is_delay_measured = True

    def hold(self, motion: Motion, *, builds_up: bool) -> Array:
        """Return ``holding``, which builds up like a spring but lets go of a joint that returns."""
        q, v = motion.q, motion.v * self._commanded
        self._time_round_trip(v.dot(self._momentum(q, v)))
        frequency = HOLD_PHASE / max(self._delay, 2 * motion.period)
        step = motion.step() * self._commanded * builds_up
        self.holding = self.holding - frequency**2 * self._momentum(q, step)
        is_returning = v * np.sign(self.holding) > self._rest_speed
        self.holding[is_returning] *= max(1 - motion.dt / MAX_DELAY, 0.0)
        return self.holding

    def damping(self, motion: Motion) -> Array:
        """Return the torque against the motion's velocity, N m or N, shape (n,)."""
        dt, v = motion.dt, motion.v * self._commanded
        speed = np.abs(v)
        self._braked_for += dt
        self._adapt(dt, v)
        self._push *= max(1 - dt / PUSH_MEMORY, 0.0)
        seen = np.maximum(self._speed + self._push * dt - speed, 0.0)
        overdue = self._in_flight * min(dt / self._delay, 1.0)
        self._in_flight, self._speed = np.clip(self._in_flight - seen - overdue, 0.0, speed), speed
        rate = min(DAMPING_RATE, MAX_DAMPING_PER_SAMPLE / motion.period)
        deceleration = rate * (speed - self._in_flight)
        self._in_flight += deceleration * dt
        return -self._momentum(motion.q, np.sign(v) * deceleration)

    def _time_round_trip(self, energy: float) -> None:
        """Take the time from the first braking to the first clear fall in a fast arm's energy."""
        self._peak_energy = max(self._peak_energy, energy)
        if energy < 0.7 * self._peak_energy and self._direction.any() and not self._turns.any():
            self._delay = min(self._delay, max(self._braked_for, MIN_DELAY))

    def _adapt(self, dt: float, v: Array) -> None:
        """Back off where a joint has turned round, and stiffen where it is not slowing down."""
        speed = np.abs(v)
        is_moving = speed > self._rest_speed
        is_fast = speed > 4 * self._rest_speed
        has_turned = is_fast & (v * self._direction < 0)
        self._direction = np.where(is_fast, np.sign(v), self._direction)
        self._stroke_time = np.where(is_moving & ~has_turned, self._stroke_time + dt, 0.0)
        self._recent_speed += (speed - self._recent_speed) * min(dt / self._delay, 1.0)
        self._turns += has_turned
        if (self._turns > 1).any() and not self._is_delay_measured:
            self._delay = MAX_DELAY  # It swings, so the round trip is longer than estimated.
        timeout = self._delay * (2 + 2 * self._turns)
        keeps_going = (self._stroke_time > timeout) & (speed > 0.8 * self._recent_speed)
        change = np.where(keeps_going, 2 ** min(dt / self._delay, 1.0), 1.0)
        change[has_turned], self._push[has_turned] = 0.5, 0.0
        self._gain = np.clip(self._gain * change, MIN_GAIN, MAX_GAIN)
        self._rotor_share = np.clip(self._rotor_share * change**2, 1e-5, 1.0)

    def _momentum(self, q: Array, v: Array) -> Array:
        """Return M v for the inertia that the brake assumes, which is positive definite."""
        robot, tree, scale = self._robot, self._robot.joint_map, np.sqrt(self._gain)
        still, scaled = np.zeros(len(q)), scale * v
        motion = tree.positions(q), tree.rates(still), tree.rates(scaled)
        links = tree.gather(pin.rnea(self._point_masses, self._data, *motion))
        known = scale * (links + rotor_torque(robot, q, still, scaled))
        return known + self._rotor_share * self._usual_rotor * v


def _point_masses(robot: Robot) -> pin.Model:
    """Return the arm without gravity, payload or the links' own moments of inertia.

    Masses that were far off would show at once in the gravity torque. Nothing checks the moments,
    which are often placeholders, and a declared payload may not be there.
    """
    model = robot.copy({"payload.mass": 0, "gravity": [0, 0, 0]}).model
    for index, body in enumerate(model.inertias):
        model.inertias[index] = pin.Inertia(body.mass, body.lever, np.zeros((3, 3)))
    return model


class StepDetector:
    """Detects when a step in the command appears in the reported effort.

    The arm's speed cannot show that while a push goes on. Effort that is missing or in an unknown
    unit matches no step.
    """

    def __init__(self, robot: Robot, commanded: Array) -> None:
        """Compare the ``commanded`` joints, a mask of shape (n,)."""
        self._driver, self._commanded = Driver(robot), commanded
        self._expected, self._tolerance = np.zeros(len(commanded)), 0.0

    def expect_step(self, step: Array, q: Array, effort: ArrayLike) -> None:
        """Start to look for a ``step`` of joint torque, N m or N, from the present ``effort``."""
        self._expected = self._driver.joint_torque(q, np.asarray(effort)) + step
        self._tolerance = math.hypot(*step[self._commanded]) / 2

    def has_arrived(self, q: Array, effort: ArrayLike) -> bool:
        """Return whether ``effort``, as the driver reports it, is within half a step of the end."""
        error = self._driver.joint_torque(q, np.asarray(effort)) - self._expected
        return math.hypot(*error[self._commanded]) < self._tolerance
