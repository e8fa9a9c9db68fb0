"""The wrench for an admittance controller, with which a hand can lead the arm.

Wrenches in this module have shape (2, 3): the force, N, above the moment about the tool, N m.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from robot_statics.estimation.estimate import Estimate
from robot_statics.mechanics.frames import frame_jacobian, placements
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot

DEAD_BAND = 3.0
"""Standard deviations of the force, and of the moment, that move nothing."""
MAX_FORCE, MAX_MOMENT = 8.0, 2.0
"""Saturation, N and N m. It gives 40 mm/s and 0.2 rad/s with config/admittance_controller.yaml.
The force of a collision grows with the speed, since the estimate lags."""
UPDATE_PERIOD = 0.1
"""Of the state, s. The guiding wrench itself follows every sample."""
HISTORY_LENGTH, MIN_HISTORY_LENGTH = 20, 3
"""A baseline is the median of this many updates, which leaves out the onset of a push."""
SLIDING_SPEED = 0.02
"""Above this joint speed, stiction does not bias the estimate, rad/s or m/s."""
MAX_UNGUIDED_COUNT = 5
"""After this many updates in which the arm moves without contact, and not along the guiding
wrench, another controller is moving it. What it carries then is not a hand."""
LOAD_TIMEOUT, DROP_TIMEOUT = 6.0, 1.5
"""A wrench that is constant for this long is a load and not a hand, s. The second applies if it
equals the wrench of an empty tool."""
CONSTANT_TOLERANCE = 0.1
"""A wrench is constant while it stays within this share of its size, plus the dead band."""
MAX_COM_DISTANCE = 0.2
"""From the tool frame to an undeclared load's centre of mass, m."""
GAIN_DECREASE, GAIN_INCREASE, GAIN_TIMEOUT = 0.4, 1.15, 1.0
"""The gain's factor for an update in which the force reverses, as it does against a stiff surface;
for one in which it does not; and the time without force that restores a gain of 1, s."""


class Baseline(NamedTuple):
    """The range of wrenches that are not a hand's.

    Attributes:
        bounds_in_root: The least and the greatest wrench in root axes, shape (2, 2, 3).
        root_from_tool: The tool's orientation when they were measured, shape (3, 3).
    """

    bounds_in_root: Array
    root_from_tool: Array

    @classmethod
    def from_wrenches(cls, wrenches_in_root: Sequence[Array], root_from_tool: Array) -> Baseline:
        """Return the smallest range that contains all of ``wrenches_in_root``."""
        return cls(np.sort(wrenches_in_root, axis=0)[[0, -1]], root_from_tool)


class HandGuiding:
    """Keeps the baseline from before a contact until the estimate has returned to it.

    Attributes:
        baseline: None between contacts, when the guiding wrench is zero.
        gain: The guiding wrench's scale, from 0 to 1.
    """

    def __init__(self, robot: Robot) -> None:
        """Start with no contact and no history."""
        self._robot, self._payload = robot, robot.payload
        self._history: deque[Array] = deque(maxlen=HISTORY_LENGTH)
        self._sliding_history: deque[Array] = deque(maxlen=HISTORY_LENGTH)
        self._update_time = self._force_time = -math.inf
        self._had_contact, self._force_in_root = False, np.zeros(3)
        self._constant_duration, self._unguided_count = 0.0, 0
        self._initial = self._constant = Baseline(np.zeros((2, 2, 3)), np.eye(3))
        self.baseline: Baseline | None = None
        self.gain = 1.0

    def update(
        self, position: Sequence[float], velocity: Sequence[float], estimate: Estimate
    ) -> None:
        """Take one estimate and its joint state, rad or m and per s, shape (n,)."""
        if self._robot.payload is not self._payload or self._unguided_count >= MAX_UNGUIDED_COUNT:
            self._reset()
        is_onset, self._had_contact = estimate.contact > self._had_contact, estimate.contact
        is_due = is_onset or abs(estimate.time - self._update_time) >= UPDATE_PERIOD
        if not is_due or estimate.wrench is None:
            return
        self._update_time, robot, q = estimate.time, self._robot, np.asarray(position)
        root_from_tool = compute_tool_rotation(robot, q)
        wrench_in_root = estimate.wrench.reshape(2, 3).dot(root_from_tool.T)
        is_sliding = 2 * sum(abs(speed) > SLIDING_SPEED for speed in velocity) > len(velocity)
        if self.baseline is None:
            if not estimate.contact or len(self._history) < MIN_HISTORY_LENGTH:
                self._history.append(wrench_in_root)
                if is_sliding:
                    self._sliding_history.append(wrench_in_root)
                return
            self.baseline = self._initial = self._compute_baseline(root_from_tool)
            self._constant_duration, self._unguided_count = 0.0, 0
        guiding = compute_guiding_wrench(estimate, self.baseline, root_from_tool)
        self._update_gain(estimate.time, root_from_tool.dot(guiding[:3]))
        if is_sliding:
            power = guiding.dot(frame_jacobian(robot, q, robot.tool_id, pin.LOCAL)).dot(velocity)
            self._unguided_count = 0 if estimate.contact or power > 0 else self._unguided_count + 1
        if guiding.any():
            if self._detect_load(estimate, wrench_in_root, root_from_tool):
                wrenches_in_root = [*self.baseline.bounds_in_root, *self._constant.bounds_in_root]
                self.baseline = Baseline.from_wrenches(wrenches_in_root, root_from_tool)
        elif not estimate.contact and _is_within(estimate, self._initial, root_from_tool):
            self.baseline = None
        elif self._constant_duration and not _is_within(estimate, self._constant, root_from_tool):
            self._constant_duration = 0.0

    def _reset(self) -> None:
        """Discard the baseline and the history, which are from before a change of load."""
        self._payload, self.baseline, self._unguided_count = self._robot.payload, None, 0
        self._history.clear()
        self._sliding_history.clear()

    def _compute_baseline(self, root_from_tool: Array) -> Baseline:
        """Return the range from the wrench of the last motion to the latest one.

        At rest, stiction adds a false force in any direction. So of a change since the last
        motion, only what a weight could cause counts: the vertical force and the moment.
        """
        latest = sliding = np.median(self._history, axis=0)
        if len(self._sliding_history) >= MIN_HISTORY_LENGTH:
            sliding, gravity = np.median(self._sliding_history, axis=0), self._robot.gravity
            mass = gravity.dot(latest[0] - sliding[0]) / (gravity.dot(gravity) or 1.0)
            latest[0] = sliding[0] + mass * gravity
        return Baseline.from_wrenches([latest, sliding], root_from_tool)

    def _update_gain(self, time: float, force_in_root: Array) -> None:
        if abs(time - self._force_time) > GAIN_TIMEOUT:
            self.gain, self._force_in_root = 1.0, force_in_root
        if force_in_root.any():
            has_reversed = force_in_root.dot(self._force_in_root) < 0
            self.gain = min(self.gain * (GAIN_DECREASE if has_reversed else GAIN_INCREASE), 1.0)
            self._force_time, self._force_in_root = time, force_in_root

    def _detect_load(
        self, estimate: Estimate, wrench_in_root: Array, root_from_tool: Array
    ) -> bool:
        """Return whether the wrench has been constant until its timeout."""
        if not self._constant_duration or not _is_within(estimate, self._constant, root_from_tool):
            margin = CONSTANT_TOLERANCE * np.linalg.norm(wrench_in_root, axis=1, keepdims=True)
            bounds_in_root = np.array([wrench_in_root - margin, wrench_in_root + margin])
            self._constant, self._constant_duration = Baseline(bounds_in_root, root_from_tool), 0.0
        self._constant_duration += UPDATE_PERIOD
        if self._constant_duration < DROP_TIMEOUT:
            return False
        # An empty tool reads zero, or the opposite of a declared payload's weight.
        for force_in_root in (np.zeros(3), -self._payload.mass * self._robot.gravity):
            lost_weight = math.dist(force_in_root, self._initial.bounds_in_root[0, 0])
            margin = np.array([[CONSTANT_TOLERANCE * lost_weight], [math.inf]])
            empty = Baseline(
                np.array([force_in_root - margin, force_in_root + margin]), root_from_tool
            )
            if _is_within(estimate, empty, root_from_tool):
                return True
        return self._constant_duration >= LOAD_TIMEOUT


def compute_guiding_wrench(estimate: Estimate, baseline: Baseline, root_from_tool: Array) -> Array:
    """Return the estimate's excess over ``baseline``, N and N m in the tool frame, shape (6,).

    The force and the moment are each reduced by the dead band and saturated, and keep their
    direction. Both are zero while the estimate is withheld.
    """
    guiding = np.zeros(6)
    if estimate.wrench is None or estimate.covariance is None:
        return guiding
    wrench_in_root = estimate.wrench.reshape(2, 3).dot(root_from_tool.T)
    lower, upper = baseline.bounds_in_root
    expected_in_root = np.minimum(np.maximum(wrench_in_root, lower), upper)
    excess = (wrench_in_root - expected_in_root).dot(root_from_tool).ravel()
    # An undeclared weight's moment changes by up to weight * distance * angle as the tool turns.
    squared_angle = max(3 - np.vdot(root_from_tool, baseline.root_from_tool), 0.0)
    moment_sigma = math.hypot(*expected_in_root[0]) * MAX_COM_DISTANCE / DEAD_BAND
    covariance = estimate.covariance.copy()
    covariance[3:, 3:] += squared_angle * moment_sigma**2 * np.eye(3)
    is_blind = estimate.blind_directions is not None and len(estimate.blind_directions) > 0
    for part, limit in (slice(0, 3), MAX_FORCE), (slice(3, 6), MAX_MOMENT):
        # A blind direction can dominate both variances. Each part is then judged given the other.
        precision = (
            np.linalg.inv(covariance)[part, part]
            if is_blind
            else np.linalg.inv(covariance[part, part])
        )
        squared_z_score = excess[part].dot(precision).dot(excess[part])
        if squared_z_score > DEAD_BAND**2:
            scale = 1 - DEAD_BAND / math.sqrt(squared_z_score)
            guiding[part] = excess[part] * min(scale, limit / math.hypot(*excess[part]))
    return guiding


def compute_tool_rotation(robot: Robot, position: Array) -> Array:
    """Return the root-from-tool rotation at the joint ``position``, shape (3, 3)."""
    return placements(robot, position, robot.tool_id)[0].rotation


def _is_within(estimate: Estimate, baseline: Baseline, root_from_tool: Array) -> bool:
    """Return whether the estimate is within the dead band of ``baseline``."""
    return not compute_guiding_wrench(estimate, baseline, root_from_tool).any()
