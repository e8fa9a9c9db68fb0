"""Whether the force on the tool has passed the guard's threshold, and whether that is a touch.

Friction that is not yet learnt also reads as a force against the motion. It is a step at
breakaway and constant afterwards, whereas the force of a touch rises while the tool moves steadily.
Vectors are in the root link's axes, shape (3,).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from robot_statics.estimation.estimate import Estimate
from robot_statics.mechanics.frames import frame_jacobian
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot

MIN_TRAVEL = 0.0004
"""Tool travel that gives a heading, m. It is well above the noise of industrial encoders."""
MIN_CREEP = 0.00002
"""Tool travel that shows which way the drives push before breakaway, m."""
MAX_STEP_TIME = 1.0
"""A tool that needs longer than this for `MIN_TRAVEL` is at rest, s."""
MIN_HEADING_COSINE = math.cos(math.radians(30))
"""A larger turn changes which joints slide, and thus their friction along the heading."""
SETTLING_DELAYS = 2
"""Time for the estimate to settle after a step of friction, in multiples of its delay."""
MAX_LEAD_RATIO = 0.3
"""Maximum compensation for the estimate's delay, as a fraction of the threshold."""
MIN_RISE_RATIO = 0.25
"""Minimum rise in steady motion that is a touch and not ripple, as a fraction of the threshold."""
MIN_CONTACT_TIME = 0.5
"""A contact that outlasts a slow servo's breakaway confirms a rise within the error bars, s."""
MAX_EXCESS_RATIO, MAX_EXCESS_DELAYS = 1.5, 4
"""A force that may be friction is tolerated up to this multiple of the threshold, and for this
many delays. With the delay, that keeps a slow touch under twice the threshold."""
SIDEWAYS_RATIO = 2.0
"""Threshold multiple for a force across the motion, which a standing joint's stiction mimics."""
Z_SCORE, BREAKAWAY_Z_SCORE = 3.0, 6.0
"""A force of this many standard deviations is not a model error. Friction reverses at breakaway,
so the error can then be twice as large."""
MIN_LEVER_RATIO = 0.07
"""A force is unobservable if its lever about the joints is under this fraction of the longest.
That is so along an arm whose elbow is within 18° of straight."""
MAX_UNOBSERVABLE_RATIO = 0.3
"""Maximum fraction of a force along the guarded direction that the estimate may lack."""


class Crossing(NamedTuple):
    """A force beyond the threshold.

    Attributes:
        direction: Unit vector of the force that counted.
        is_touch: False if friction or model error could explain it.
        sigma: Standard deviation of that force, N.
    """

    direction: Array
    is_touch: bool
    sigma: float


class ToolMotion:
    """Follows the tool's heading by travel, so that it works at any speed and sample rate.

    Attributes:
        heading: Unit vector of the last `MIN_TRAVEL`; zero until the tool has moved.
        offset: Travel since that step, or since the tool came to rest, m.
        is_moving: Whether the steps continue.
        is_steady: Whether they have kept their heading until the estimate has settled.
    """

    def __init__(self, delay: float, position: Array) -> None:
        self._delay, self._anchor = delay, position
        self.heading = self.offset = self._first_heading = np.zeros(3)
        self.is_moving = self.is_steady = False
        self._step_time = self._step_timeout = self._segment_time = 0.0

    def update(self, dt: float, position: Array) -> None:
        """Take the tool's position, m, ``dt`` s after the last."""
        self._step_time += dt
        self._segment_time += dt
        self.offset = position - self._anchor
        if (distance := math.hypot(*self.offset.tolist())) >= MIN_TRAVEL:
            self.heading, self._anchor = self.offset / distance, position
            if not self.is_moving or self._first_heading.dot(self.heading) < MIN_HEADING_COSINE:
                self._first_heading, self._segment_time = self.heading, 0.0
            self._step_timeout = min(3 * self._step_time + self._delay, MAX_STEP_TIME)
            self.is_moving, self._step_time = True, 0.0
        elif self.is_moving and self._step_time > self._step_timeout:
            self.is_moving, self._anchor = False, position
        self.is_steady = self.is_moving and self._segment_time >= SETTLING_DELAYS * self._delay


class ForceThreshold:
    """Compares the change of force since arming with a threshold.

    Attributes:
        motion: The tool's.
        baseline: The force from which changes count, N.
        preload: The part of ``baseline`` that is a contact, N. Its release does not count.
    """

    def __init__(
        self, threshold: float, delay: float, tool: pin.SE3, estimate: Estimate, preload: Array
    ) -> None:
        """Take the threshold, N, the estimate's delay, s, and the pose and estimate at arming."""
        self._threshold, self._delay, self.preload = threshold, delay, preload
        self.motion = ToolMotion(delay, tool.translation.copy())
        self.baseline = compute_force(estimate, tool)
        self._baseline_covariance = _compute_covariance(estimate, tool)
        self._delayed_force = np.zeros(3)
        self._min_resistance = math.inf
        self._rise = self._excess_time = self._contact_time = 0.0

    def update(
        self, dt: float, tool: pin.SE3, estimate: Estimate, change: Array, direction: Array | None
    ) -> Crossing | None:
        """Take a valid estimate, ``dt`` s after the last, and its force less ``baseline``.

        ``direction`` is the guarded unit vector, or None for any.
        """
        motion, threshold = self.motion, self._threshold
        motion.update(dt, tool.translation.copy())
        force = self._remove_preload(change)
        increase = force - self._delayed_force
        self._delayed_force += min(dt / self._delay, 1.0) * increase
        heading = motion.heading if motion.is_moving else None
        self._update_rise(force)
        self._contact_time = self._contact_time + dt if estimate.contact else 0.0
        # The joints that move the tool are sliding, so the estimate is best along its heading.
        axis, level = heading if direction is None else direction, 0.0
        if axis is not None:
            level = float(axis.dot(force))
            if level < 0:
                axis, level = -axis, -level
            is_near = motion.is_steady and level >= (1 - MAX_LEAD_RATIO) * threshold
            if is_near and axis.dot(motion.heading) < 0 < axis.dot(increase):
                level += min(axis.dot(increase), MAX_LEAD_RATIO * threshold)
        if direction is None and level < threshold and (size := math.hypot(*force.tolist())):
            # The stiction that came with a preload is released at other times than the preload.
            is_preloaded = math.hypot(*self.preload.tolist()) > MIN_RISE_RATIO * threshold
            may_be_stiction = is_preloaded or (motion.heading.any() and not estimate.contact)
            axis, level = force / size, size / SIDEWAYS_RATIO if may_be_stiction else size
        if axis is None or level < threshold:
            self._excess_time = 0.0
            return None
        self._excess_time += dt
        return self._classify(axis, axis.dot(force), level, tool, estimate)

    def compute_baseline_sigma(self, axis: Array) -> float:
        """Return the standard deviation of the force at arming along a unit vector, N."""
        return math.sqrt(max(axis @ self._baseline_covariance @ axis, 0))

    def _remove_preload(self, force: Array) -> Array:
        """Return the change of force without the part that only releases the preload."""
        if not (squared_size := math.hypot(*self.preload.tolist()) ** 2):
            return force
        released = min(max(-force.dot(self.preload) / squared_size, 0.0), 1.0) * self.preload
        if self.motion.is_steady:  # At rest, stiction can hide a force that is still there.
            self.baseline, self.preload = self.baseline - released, self.preload - released
        return force + released

    def _update_rise(self, force: Array) -> None:
        """Track how far the force against the heading has risen in steady motion."""
        motion = self.motion
        # A compliant arm stalls against the obstacle while the force continues to rise.
        is_stalled = not motion.is_moving and self._rise >= MIN_RISE_RATIO * self._threshold
        if motion.is_steady or is_stalled:
            resistance = -float(motion.heading.dot(force))
            self._min_resistance = min(self._min_resistance, resistance)
            self._rise = resistance - self._min_resistance
        else:
            self._min_resistance, self._rise = math.inf, 0.0

    def _classify(
        self, axis: Array, size: float, level: float, tool: pin.SE3, estimate: Estimate
    ) -> Crossing | None:
        """Return the crossing, or None while more samples can still tell a touch from friction."""
        motion, variance = self.motion, max(axis @ _compute_covariance(estimate, tool) @ axis, 0)
        sigma = math.sqrt(variance + self.compute_baseline_sigma(axis) ** 2)
        is_final = (
            level >= MAX_EXCESS_RATIO * self._threshold
            or self._excess_time >= MAX_EXCESS_DELAYS * self._delay
        )
        # Friction opposes the motion. It can raise the contact flag, and at breakaway it can exceed
        # the error bars. At rest it shows only once the tool creeps, hence the wait for is_final.
        if motion.is_moving:
            is_opposing = axis.dot(motion.heading) < -0.5
        else:
            is_opposing = axis.dot(motion.offset) < -MIN_CREEP
        is_contact = estimate.contact and not is_opposing and (motion.is_moving or is_final)
        z_score = BREAKAWAY_Z_SCORE if is_opposing and not motion.is_steady else Z_SCORE
        is_significant = self._contact_time >= MIN_CONTACT_TIME or self._rise >= math.sqrt(variance)
        has_risen = is_significant and self._rise >= MIN_RISE_RATIO * self._threshold
        is_touch = bool(has_risen or is_contact or size >= z_score * sigma)
        return Crossing(axis, is_touch, sigma) if is_touch or is_final else None


def compute_force(estimate: Estimate, tool: pin.SE3) -> Array:
    """Return a valid estimate's force, N, given the root-from-tool transform."""
    assert estimate.wrench is not None
    return tool.rotation.dot(estimate.wrench[:3])


def find_unobservable_direction(
    robot: Robot, position: Array, tool: pin.SE3, estimate: Estimate, direction: Array | None
) -> Array | None:
    """Return a guarded direction along which the joints observe no force, or None.

    ``direction`` is a unit vector, or None for every direction, which needs six joints.
    """
    is_full_rank = len(robot.joints) >= 6
    if direction is None and not is_full_rank:
        return None
    levers = compute_levers(robot, position)
    longest = np.linalg.norm(levers, axis=0).max(where=~robot.prismatic, initial=1e-3)
    levers = levers / np.where(robot.prismatic, 1, longest)
    squared_gains, axes = np.linalg.eigh(levers @ levers.T)
    subspaces = [axes.T[squared_gains < MIN_LEVER_RATIO**2]]
    # Below six joints the estimate always takes a force to be likelier than the equivalent moment.
    if is_full_rank and (blind := estimate.blind_directions) is not None:
        subspaces.append(blind[:, :3] @ tool.rotation.T)
    for rows in filter(len, subspaces):
        worst = np.linalg.svd(rows)[2][0] if direction is None else direction
        if np.sum((rows @ worst) ** 2) > MAX_UNOBSERVABLE_RATIO:
            return worst
    return None


def compute_levers(robot: Robot, position: Array) -> Array:
    """Return the tool's velocity per joint rate at joint positions, shape (3, n)."""
    return frame_jacobian(robot, position, robot.tool_id, pin.LOCAL_WORLD_ALIGNED)[:3]


def _compute_covariance(estimate: Estimate, tool: pin.SE3) -> Array:
    """Return the covariance of the observable part of the force, N², shape (3, 3)."""
    if estimate.covariance is None or (blind := estimate.blind_directions) is None:
        return np.zeros((3, 3))
    projection = tool.rotation @ (np.eye(6) - blind.T @ blind)[:3]
    return projection @ estimate.covariance @ projection.T
