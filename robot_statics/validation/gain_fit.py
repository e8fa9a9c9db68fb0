"""Model selection between a wrong effort gain and an external load, on a window of samples.

    measured = factor * (rigid-body torque + drive torque + model error - external torque)

Each hypothesis is a factor for each joint and a model of the load. It is scored by a
least-squares fit with Gaussian priors. Drive parameters cannot be negative, so friction that
would add energy fits only with a negative factor. Torques are fractions of each joint's rating.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from robot_statics.mechanics.frames import frame_pose
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.model.transmission import times
from robot_statics.validation.effort_sample import (
    EffortSample,
    Ratings,
    compute_driver_jacobian,
    compute_motor_coupling,
)

MAX_FACTOR = 3.0
"""A positive factor within this ratio of 1 cannot be told from an error in the link masses."""
UNIT_RATIO = 4.5
"""Effort that is this many times too large or too small is in another unit."""
MIN_SPEED = 0.01
"""Below this a joint may be in stiction, rad/s or m/s."""

# Prior standard deviations, as fractions of the rating, that cover the drives of real arms: Coulomb
# friction, its growth per unit of load, viscous friction (s) and rotor inertia (s²).
_DRIVE_SIGMAS = (0.06, 0.15, 0.7, 0.4)
_OFFSET_SIGMAS = (0.01, 0.04)  # The same for an effort offset, and the torque held by stiction.
_MASS_SIGMA, _LINK_MASS_SIGMA = 0.3, 0.12  # Relative model error: of all joints, and of each.
_FREE = 30.0  # A sigma that leaves a factor unconstrained.
# Sigmas of a load, as fractions of the arm's rated force: unnoticed, on a link, guiding, pressing.
_SMALL_LOAD, _LINK_LOAD, _HAND_LOAD, _LARGE_LOAD = 0.1, 0.15, 0.25, 0.6
_FORCE_HARMONICS = 6  # Of a varying force: up to about 1 Hz in a full window.
MIN_TORQUE = 0.03  # Of the rating: less is hidden by stiction.
_JOINT_PENALTY = 2.0  # Cost of each factor that is not 1, so that only evident joints are named.
_STANDARD_GRAVITY = 9.81  # m/s²
_LEVER = 0.06  # Typical distance of a load from its frame, as a fraction of the reach.
_MIN_NOISE, _STICTION_NOISE = 0.003, 0.03  # Fractions of the rating.
_REVERSAL_TIME = 0.06  # s before and after a reversal in which filtered friction has no known sign.
_INDEPENDENT_SAMPLES = 10  # Per window: model errors are correlated in time.
_MAX_ITERATIONS = 8


def is_wrong_factor(factor: Array) -> Array:
    """Return, elementwise, whether ``factor`` is negative or beyond `MAX_FACTOR` either way."""
    return (factor < 1 / MAX_FACTOR) | (factor > MAX_FACTOR)


def is_major_torque(torque: Array) -> Array:
    """Return which of ``torque``, shape (n,), are large. Friction can outweigh the others."""
    return torque > torque.max() / 4


class Score(NamedTuple):
    """How well a hypothesis explains a window. Lower is better.

    Attributes:
        cost: -2 log of the marginal likelihood, up to a constant.
        misfit: The chi-square, less that of a fit with free factors and unconstrained drives.
    """

    cost: float
    misfit: float


class GainFit:
    """Scores hypotheses on one window. Columns have shape (samples, n, count), in prior sigmas."""

    def __init__(self, robot: Robot, ratings: Ratings, window: EffortSample) -> None:
        """Take a ``window`` whose fields have shape (samples, n), from `normalize_sample`."""
        self._robot, self._ratings, self._window = robot, ratings, window
        # Friction opposes each motor's motion. On a coupled joint it may act along the joint's.
        coupling, rigid = compute_motor_coupling(robot, window.position), window.rigid
        from_motors = coupling.swapaxes(-1, -2) * ratings.torque / ratings.torque[:, None]
        velocity, acceleration = (
            times(coupling, x) for x in (window.velocity, window.acceleration)
        )
        direction, load = np.tanh(velocity / MIN_SPEED), times(np.linalg.inv(from_motors), rigid)
        self._drives = from_motors @ _expand_per_joint(
            [direction, direction * abs(load), velocity, acceleration], _DRIVE_SIGMAS
        )
        self._offsets = from_motors @ _expand_per_joint(
            [np.ones_like(rigid), 1 - abs(direction)], _OFFSET_SIGMAS
        )
        self._masses = np.dstack(
            [_expand_per_joint([rigid], [_LINK_MASS_SIGMA]), _MASS_SIGMA * rigid]
        )
        self._tool_load, self._motion_load = self._build_tool_columns()
        self._is_mute = (
            robot.per_joint("noise.moving", 0) >= ratings.torque / robot.transmission.gear / 2
        )
        is_sliding = abs(velocity) > 2 * MIN_SPEED + _REVERSAL_TIME * abs(acceleration)
        motor_variance = np.where(is_sliding, _MIN_NOISE, _STICTION_NOISE) ** 2
        self._variance = times(from_motors**2, motor_variance) + 1e12 * self._is_mute
        self._free_scores: dict[bytes, Score] = {}
        self._ones, self._min_chi_square = np.ones(len(robot.joints)), 0.0
        # The unconstrained fit gives each joint's noise, and the factor that is worth trying.
        free = np.dstack(
            [
                _expand_per_joint([rigid], [_FREE]),
                4 * self._drives,
                4 * self._offsets,
                _SMALL_LOAD * self._tool_load,
            ]
        )
        target = window.measured - rigid
        residual = target - free @ self._solve(free, target, 0)[1]
        self._variance += 2 * np.average(residual**2, axis=0, weights=1 / self._variance)
        score, parameters = self._solve(free, target, 0)
        self._min_chi_square, self._ratios = score.misfit, 1 + _FREE * parameters[: len(self._ones)]

    def score_free(self, factors: Array) -> Score:
        """Score ``factors``, shape (n,), with no more than a small load on the tool."""
        key = factors.tobytes()
        if key not in self._free_scores:
            self._free_scores[key] = self._score(factors)
        return self._free_scores[key]

    def score_loaded(self, factors: Array) -> Score:
        """Score ``factors`` with a large load on the tool."""
        return self._score(factors, _LARGE_LOAD * self._tool_load, _SMALL_LOAD * self._motion_load)

    def score_right_gains(self, factors: Array) -> Score:
        """Score right gains with a small or large load, and with drives as large as ``factors``."""
        scores = [self.score_free(self._ones), self.score_loaded(self._ones)]
        if abs(factors).max() > 1:
            scale = np.maximum(abs(factors), 1)
            scores += [
                self._score(self._ones, size * self._tool_load, drive_scale=scale)
                for size in (0, _LARGE_LOAD)
            ]
        return min(scores)

    def score_alternatives(self, factors: Array, *, is_current: bool) -> Iterator[Score]:
        """Yield the scores of right gains with each other cause that can mimic ``factors``."""
        ones, count = self._ones, len(self._window.rigid)
        yield self._score(ones, _HAND_LOAD * self._motion_load)
        # A force on the tool that varies smoothly over the window.
        orders = np.arange(1, _FORCE_HARMONICS + 1)
        basis = np.cos(np.pi * np.outer((np.arange(count) + 0.5) / count, orders)) / orders
        varying = (self._tool_load[..., :3, None] * basis[:, None, None]).reshape(
            count, len(ones), -1
        )
        for size in (_SMALL_LOAD, _LARGE_LOAD):
            yield self._score(ones, size * self._tool_load, size * varying)
        yield self.score_right_gains(factors)
        # A hand moves a compliant arm against its drives, whose torque a joint sensor then reads
        # with a negative sign. A current shows only the controller's damping in that way.
        drives = self._drives[..., 2 * len(ones) * is_current :]
        columns = np.dstack([-drives, self._offsets, self._masses, _SMALL_LOAD * self._tool_load])
        yield self._solve(columns, self._window.measured - self._window.gravity, drives.shape[2])[0]

    def score_link_loads(self) -> Iterator[Score]:
        """Yield the scores of right gains with a constant load at each joint's child link."""
        robot = self._robot
        for joint in robot.joints[1:]:
            jacobian = self._compute_jacobian(robot.frame_id(robot.urdf.joints[joint].child))
            yield self._score(self._ones, _LINK_LOAD * self._build_wrench_columns(jacobian))

    def find_loaded_joints(self) -> Array:
        """Return which joints carry enough torque to show their factor through friction."""
        size = np.sqrt(np.mean(self._window.rigid**2, axis=0))
        is_major = is_major_torque(size * self._ratings.torque)
        return (size > MIN_TORQUE) & (is_major | (self._ratios > UNIT_RATIO))

    def find_factors(self, is_suspect: Array) -> Array:
        """Return the best factors of a greedy search.

        Each is 1, one common value, or -1 if the joint ``is_suspect``.
        """
        is_loaded = self.find_loaded_joints()
        is_wrong = is_wrong_factor(self._ratios) & is_loaded & ~self._is_mute
        deviation = abs(self._ratios - 1) * abs(self._window.rigid).mean(axis=0) * is_wrong
        common = self._ratios[deviation.argmax()]
        if not (is_wrong.any() and is_wrong_factor(-common)):
            common = -1.0

        def compute_cost(factors: Array) -> float:
            if (abs(factors) != 1).any() and not is_loaded[factors == common].any():
                return np.inf  # Friction alone does not show the size of a factor.
            return self.score_free(factors).cost + _JOINT_PENALTY * np.count_nonzero(factors != 1)

        factors = np.where(is_wrong, common, 1.0)
        cost = compute_cost(factors)
        for joint in np.flatnonzero(~self._is_mute):
            candidates = {
                1.0,
                -1.0 if is_suspect[joint] else 1.0,
                common if is_wrong.any() else 1.0,
            }
            for factor in candidates - {factors[joint]}:
                trial = factors.copy()
                trial[joint] = factor
                if (trial_cost := compute_cost(trial)) < cost:
                    factors, cost = trial, trial_cost
        return factors

    def _score(self, factors: Array, *loads: Array, drive_scale: Array | None = None) -> Score:
        """Score ``factors`` with a small tool load and the columns of ``loads``."""
        # Priors do not shrink with a factor, or a quiet joint would look like a small factor.
        scale = np.copysign(np.maximum(abs(factors), 1), factors)[:, None]
        drive_scale = scale if drive_scale is None else drive_scale[:, None]
        drives = np.dstack([self._drives, self._offsets]) * drive_scale
        others = np.dstack([self._masses, _SMALL_LOAD * self._tool_load, *loads]) * scale
        target = self._window.measured - factors * self._window.rigid
        return self._solve(np.dstack([drives, others]), target, self._drives.shape[2])[0]

    def _build_tool_columns(self) -> tuple[Array, Array]:
        """Return the torques of steady and of motion-dependent loads of rated size on the tool.

        Steady loads are a wrench in root axes, a force in tool axes, and an offset weight's moment.
        The others follow the tool's direction, velocity and acceleration, as drag, hand guiding and
        a payload's inertia do.
        """
        robot, window, reach = self._robot, self._window, self._ratings.reach
        jacobian = self._compute_jacobian(robot.tool_id)
        in_root = self._build_wrench_columns(jacobian)
        force, moment = in_root[..., :3], in_root[..., 3:]
        root_from_tool = frame_pose(robot, window.position)[:, :3, :3]
        weight_moment = pin.skew(robot.gravity / _STANDARD_GRAVITY) @ root_from_tool
        velocity = jacobian[:, :3] @ window.velocity[..., None] / reach
        acceleration = jacobian[:, :3] @ window.acceleration[..., None] / reach
        direction = velocity / (np.linalg.norm(velocity, axis=1, keepdims=True) + MIN_SPEED)
        steady = np.dstack([in_root, force @ root_from_tool / 2, moment @ weight_moment])
        return steady, force @ np.dstack([direction, 3 * velocity, acceleration])

    def _compute_jacobian(self, frame_id: int) -> Array:
        return compute_driver_jacobian(self._robot, self._window.position, frame_id)

    def _build_wrench_columns(self, jacobian: Array) -> Array:
        """Return the torques of the rated force, and of its typical moment, on each root axis."""
        torque, reach, force = self._ratings
        return (
            jacobian.swapaxes(1, 2)
            / torque[:, None]
            * np.repeat([force, force * _LEVER * reach], 3)
        )

    def _solve(self, columns: Array, target: Array, bounded_count: int) -> tuple[Score, Array]:
        """Return the score and parameters of a ridge fit whose first ``bounded_count`` are >= 0."""
        weight = (self._variance * max(1, len(target) / _INDEPENDENT_SAMPLES)) ** -0.5
        matrix = (columns * weight[..., None]).reshape(weight.size, -1)
        target = (target * weight).ravel()
        identity = np.eye(matrix.shape[1])
        hessian, gradient = matrix.T @ matrix + identity, target @ matrix
        is_bounded = np.arange(len(identity)) < bounded_count
        is_active = np.zeros_like(is_bounded)
        for _ in range(_MAX_ITERATIONS):  # The primal-dual active set method.
            is_free = ~is_active
            parameters = np.linalg.solve(
                np.where(is_free & is_free[:, None], hessian, identity), gradient * is_free
            )
            is_negative = np.where(is_active, hessian @ parameters > gradient, parameters < 0)
            if np.array_equal(is_active, is_active := is_bounded & is_negative):
                break
        residual = target - matrix @ parameters
        chi_square = float(residual @ residual + parameters @ parameters)
        cost = chi_square + float(np.linalg.slogdet(hessian)[1])
        return Score(cost, chi_square - self._min_chi_square), parameters


def _expand_per_joint(signals: Sequence[Array], sigmas: Sequence[float]) -> Array:
    """Return one column for each signal and joint, scaled by the signal's prior sigma."""
    identity = np.eye(signals[0].shape[1])
    return np.dstack(
        [
            signal[..., None] * (sigma * identity)
            for signal, sigma in zip(signals, sigmas, strict=True)
        ]
    )
