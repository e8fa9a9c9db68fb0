"""Ramps that take the steps out of the effort command's wrench, reference and payload."""

from __future__ import annotations

import math

import numpy as np
import pinocchio as pin

from robot_statics.control.motion import Motion
from robot_statics.estimation.force_sensor import weight_regressor
from robot_statics.mechanics.dynamics import motion_torque
from robot_statics.mechanics.frames import frame_jacobian, placements
from robot_statics.mechanics.statics import weight_torque
from robot_statics.mechanics.wrenches import Load
from robot_statics.model.arrays import Array
from robot_statics.model.payload import Payload
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Reference

HURRY, HURRY_SPEED = 2.0, 0.02
"""A payload's ramp goes this much faster while its lateness moves the tool at this speed, m/s."""
SHEDDING_HEIGHT = 0.03
"""While latched, the payload's weight is shed over this much rise of the tool, m."""


class Fade:
    """What is left of past steps. It shrinks in a straight line, to None within ``duration`` s."""

    def __init__(self, duration: float) -> None:
        """Start with nothing left."""
        self._duration, self._rate = duration, 0.0
        self.remainder: Array | None = None

    def add(self, step: Array) -> None:
        """Take on another step."""
        self.remainder = step if self.remainder is None else self.remainder + step
        self._rate = max(self._rate, math.hypot(*self.remainder) / self._duration)

    def advance(self, dt: float) -> None:
        """Let ``dt`` s pass."""
        if self.remainder is not None:
            size, fall = math.hypot(*self.remainder), self._rate * dt
            if size > fall:
                self.remainder = self.remainder * (1 - fall / size)
            else:
                self.clear()

    def clear(self) -> None:
        """Forget the steps."""
        self.remainder, self._rate = None, 0.0


class WrenchRamp:
    """The torque -JᵀF for a tool wrench, with every change of wrench spread over the ramp time."""

    def __init__(self, robot: Robot) -> None:
        """Start with no wrench."""
        self._fade = Fade(robot.settings["command.ramp_time"])
        self._load: Load | None = None

    def torque(self, dt: float, q: Array, load: Load | None) -> Array | None:
        """Return the torque, N m or N, shape (n,); None while there is none."""
        fade = self._fade
        fade.advance(dt)
        wanted = None if load is None else -load.torque(q)
        if load is not self._load:
            before = np.zeros(len(q)) if self._load is None else -self._load.torque(q)
            fade.add(before if wanted is None else before - wanted)
            self._load = load
        if wanted is None or fade.remainder is None:
            return fade.remainder if wanted is None else wanted
        return wanted + fade.remainder

    def cut(self) -> None:
        """Drop the wrench at once. If it is still given, it ramps in again."""
        self._fade.clear()
        self._load = None


class ReferenceRamp:
    """The torque beyond gravity for a reference. Only its start and end are ramped.

    Smoothing the reference itself would make the feedforward late.
    """

    def __init__(self, robot: Robot) -> None:
        """Start with no reference."""
        self._robot = robot
        self._duration = robot.settings["command.ramp_time"]
        self._friction = robot.settings["command.friction"]
        self._share = 0.0
        self._whole = np.zeros(len(robot.joints))

    def torque(self, dt: float, reference: Reference | None) -> Array | None:
        """Return the torque, N m or N, shape (n,); None while there is none."""
        if reference is None:
            self._share = max(self._share - dt / self._duration, 0.0)
        else:
            self._share = min(self._share + dt / self._duration, 1.0)
            motion = reference.position, reference.velocity, reference.acceleration
            self._whole = motion_torque(self._robot, *motion, friction=self._friction)
            self._whole -= weight_torque(self._robot, reference.position)
        return self._share * self._whole if self._share else None

    def cut(self) -> None:
        """Drop the reference at once. If it is still given, it ramps in again."""
        self._share = 0.0


class PayloadRamp:
    """Ramps to each declared payload, and lets the arm's motion correct it while latched.

    A runaway does not say whether a payload is missing or the arm was shoved. So the weight then
    falls to nothing as the tool rises, and grows to the heaviest candidate as the tool sinks.
    Payloads are held as mass and first moment in the tool frame, kg and kg m.

    Attributes:
        steady_for: The time since a latch last changed the weight, s.
    """

    def __init__(self, robot: Robot) -> None:
        """Carry nothing until the first sample, and then the whole payload: it may be held."""
        self._robot = robot
        self._fade = Fade(robot.settings["command.ramp_time"])
        self._payload: Payload | None = None
        self._is_commanded = not robot.settings["command.hardware_adds_gravity"]
        self._declared = self._proven = self._at_trip = self._heaviest = np.zeros(4)
        self._q_at_trip: Array | None = None
        self._is_behind, self.steady_for = False, math.inf
        self._share_shed = self._highest = self._lowest = self._wait = 0.0

    @property
    def is_ramping(self) -> bool:
        """Whether the carried payload differs from the declared one."""
        return self._fade.remainder is not None

    @property
    def has_weight(self) -> bool:
        """Whether the arm may be holding a payload that was declared, now or before."""
        return bool(self._heaviest[0] > 0)

    def take_declaration(self) -> bool:
        """Start towards the robot's payload, and return whether it has been declared anew."""
        payload = self._robot.payload
        if payload is self._payload:
            return False
        mass = payload.mass if self._is_commanded else 0.0
        is_first, declared = self._payload is None, mass * np.array([1.0, *payload.com])
        if not is_first and (declared != self._declared).any():
            self._fade.add(self._declared - declared)
        self._payload, self._declared = payload, declared
        self._heaviest = self._heaviest_candidate()
        return not is_first

    def correction(self, motion: Motion) -> Array | None:
        """Return what to add to the model's gravity torque, shape (n,); None if nothing."""
        robot, fade, dt, q = self._robot, self._fade, motion.dt, motion.q
        if self._q_at_trip is None:
            fade.advance(dt * (HURRY if self._is_behind else 1.0))
        else:
            if self._wait > 0:
                self._wait, self._q_at_trip = self._wait - dt, q
            shed = self._shed(self.displacement(self._q_at_trip, q)[0])
            end = np.zeros(4) if shed > 0 else self._heaviest
            carried = self._at_trip + (end - self._at_trip) * abs(shed)
            has_changed = abs(carried[0] - self._carried()[0]) > 1e-6
            self.steady_for = 0.0 if has_changed else self.steady_for + dt
            fade.clear()
            fade.add(carried - self._declared)
        if fade.remainder is None:
            return None
        (root_from_tool,) = placements(robot, q, robot.tool_id)
        weight = weight_regressor(robot.gravity @ root_from_tool.rotation) @ fade.remainder
        torque = -weight @ frame_jacobian(robot, q, robot.tool_id, pin.LOCAL)
        self._is_behind = bool(torque.dot(motion.v) > HURRY_SPEED * math.hypot(*weight[:3]))
        return torque

    def displacement(self, start: Array, end: Array) -> tuple[float, float]:
        """Return how far the payload's centre rises between two poses, and moves in all, m."""
        robot, gravity = self._robot, self._robot.gravity
        centre_in_tool = self._heaviest[1:] / (self._heaviest[0] or 1.0)
        before = placements(robot, start, robot.tool_id)[0].act(centre_in_tool)
        moved = placements(robot, end, robot.tool_id)[0].act(centre_in_tool) - before
        return -gravity.dot(moved) / (math.hypot(*gravity) or 1.0), math.hypot(*moved)

    def confirm(self) -> None:
        """Note that the arm has rested under the declared payload."""
        self._proven = self._heaviest = self._declared

    def trip(self, q: Array, wait: float = 0.0) -> None:
        """Let the arm's motion from ``q`` set the weight, after ``wait`` s and until ``resume``."""
        self._wait = wait
        self._at_trip, self._heaviest = self._carried(), self._heaviest_candidate()
        self._q_at_trip = q if self.has_weight else None
        self._share_shed = self._highest = self._lowest = 0.0

    def resume(self) -> None:
        """Ramp back to the declared payload."""
        self._q_at_trip, self.steady_for = None, math.inf

    def _shed(self, rise: float) -> float:
        """Return how much weight to shed at this ``rise``, m, from -1 (add all) to 1 (shed all).

        Only a new extreme counts. A spring would make a delayed arm bounce.
        """
        beyond = max(rise - self._highest, 0.0) + min(rise - self._lowest, 0.0)
        self._highest, self._lowest = max(self._highest, rise), min(self._lowest, rise)
        # Once the tool has been far to both sides, the true weight lies in between: go gently.
        height = SHEDDING_HEIGHT + 4 * min(self._highest, -self._lowest)
        self._share_shed = min(max(self._share_shed + beyond / height, -1.0), 1.0)
        return self._share_shed

    def _carried(self) -> Array:
        remainder = self._fade.remainder
        return self._declared if remainder is None else self._declared + remainder

    def _heaviest_candidate(self) -> Array:
        return max(self._carried(), self._declared, self._proven, key=lambda each: each[0])
