"""What a URDF leaves out, beyond small errors: a tilted mount, springs and a tool."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from robot_statics.calibration.gains import (
    TRUSTED,
    UNKNOWN,
    first_look,
    fit_gains,
    guess_gains,
    motion_columns,
)
from robot_statics.calibration.regression import URDF_ERROR, rms, rounded
from robot_statics.calibration.regressor import Regressor
from robot_statics.calibration.signals import under_gravity
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot

_LEAST_TILT = np.radians(2)
_BETTER = 0.7  # Drop in the logarithms of the joints' errors, summed, that a tilt must bring.
_ROUND_TRIP = 0.15  # rad or m
_LEAST_SPRING = 0.1, 0.02  # Of the joint's weight, and of its rating: less may be an offset.
_LEAST_TOOL = 0.025  # Of a motor's rating. The links' own corrections cover a lighter one.
_SURE = 4.0  # Standard errors.


class GravityEstimate(NamedTuple):
    """A gravity vector that was fitted.

    Attributes:
        gravity: In the root link's axes, m/s², shape (3,).
        error: Standard deviation of its direction, about the least certain axis, rad.
    """

    gravity: Array
    error: float


def tilted(robots: Sequence[Robot], design: Regressor, gravity: Array) -> Regressor:
    """Return the regressor under another gravity. ``robots`` has one for each recording."""
    signals = under_gravity(design.signals, robots, design.bodies.indices, gravity)
    return Regressor(robots[0].copy({"gravity": gravity}), signals, design.bodies)


def describe_gravity(robot: Robot, estimate: GravityEstimate) -> str:
    """Return a sentence on how ``estimate`` differs from the robot's gravity."""
    angle, error = np.degrees([_compute_angle(estimate.gravity, robot.gravity), estimate.error])
    return (
        f"Gravity points {angle:.0f}° ± {error:.1f}° from where the robot has it: in "
        f"{robot.root_frame} it is {estimate.gravity.tolist()} m/s²."
    )


def find_gravity(
    robots: Sequence[Robot], design: Regressor, declared: Array
) -> GravityEstimate | None:
    """Return the gravity that effort shows, if the robot's is `_SURE` standard errors from it.

    ``declared`` holds the gains, with NaN for those that are unknown.
    """
    strength = np.linalg.norm(design.gravity)
    # In a few poses, a tilt cannot be told from friction or contact.
    is_varied = _select_moving_joints(design).sum() >= max(np.sum(~design.mute) / 2, 1)
    rough = _rough_gravity(design, declared) if strength and is_varied else None
    if rough is None:
        return None
    doubt, rows = UNKNOWN * np.isnan(declared), tilted(robots, design, rough)
    free, start = rows.identifiable() | rows.chosen("gravity"), guess_gains(rows, declared)[0]
    fit, columns = fit_gains(rows, free, start, doubt, TRUSTED), rows.columns["gravity"]
    estimate = rough + fit.unknowns[columns]
    down = estimate / np.linalg.norm(estimate)
    tangent = (np.eye(3) - np.outer(down, down)) / np.linalg.norm(estimate)
    covariance = tangent @ fit.compute_covariance(rows.bodies)[columns, columns] @ tangent
    error = float(np.sqrt(np.linalg.eigvalsh(covariance)[-1]))
    if _compute_angle(down, design.gravity) < max(_LEAST_TILT, _SURE * error):
        return None
    axis = np.sign(down) * (np.abs(down) == np.abs(down).max())
    if _compute_angle(down, axis) < _LEAST_TILT / 2 + error:  # A wall or a ceiling.
        down = axis
    return GravityEstimate((strength * down).round(3) + 0.0, error)


def _compute_angle(first: Array, second: Array) -> float:
    return float(np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second))


def _select_moving_joints(design: Regressor) -> Array:
    """Return a mask of the joints that show gravity. A still joint's effort is mostly stiction."""
    return (design.round_trip > _ROUND_TRIP) & ~design.mute


def _rough_gravity(design: Regressor, declared: Array) -> Array | None:
    """Return the gravity whose torque is most like effort, whatever the size of each gain."""
    motion, own = motion_columns(design), design.gravity
    per_gravity = design.matrix[..., design.columns["gravity"]]
    columns = [design.known - per_gravity @ own, *np.moveaxis(per_gravity, -1, 0)]
    torques = np.dstack([design.on_effort_side(column) for column in columns])
    grams, signs = [], []
    for joint in np.flatnonzero(_select_moving_joints(design)):
        both = np.column_stack([design.signals.effort[:, joint], torques[:, joint]])
        apart = both - motion[:, joint] @ np.linalg.lstsq(motion[:, joint], both, rcond=None)[0]
        grams.append(apart.T @ apart)
        # Friction tells a reversed gain from an arm on the ceiling.
        every = np.column_stack([motion[:, joint], torques[:, joint]])
        solved = np.linalg.lstsq(every, both[:, 0], rcond=None)[0]
        lost = np.mean(every[:, :2] @ solved[:2] * every[:, 0])
        has_friction = abs(lost) > rms(both[:, 0] - every @ solved)
        signs.append(np.sign(lost) if has_friction else np.nan_to_num(np.sign(declared[joint])))
    gram = np.array(grams)
    floor = 1e-6 * gram[:, 0, 0].max() + 1e-30

    def misfit(direction: Array) -> float:
        mix = np.r_[1, direction * np.linalg.norm(own) / np.linalg.norm(direction)]
        shared, size = gram[:, 0, 1:] @ mix, gram[:, 1:, 1:] @ mix @ mix
        explained = np.where(shared * signs < 0, 0, shared**2 / np.maximum(size, 1e-12))
        return np.log(np.maximum(gram[:, 0, 0] - explained, floor)).sum() / 2

    starts = (np.array(d) for d in itertools.product([-1.0, 0.0, 1.0], repeat=3) if any(d))
    best = minimize(misfit, min(starts, key=misfit) + 0.1, method="Nelder-Mead", tol=1e-2)
    if best.fun > misfit(own) - _BETTER:
        return None
    return best.x * np.linalg.norm(own) / np.linalg.norm(best.x)


def find_springs(design: Regressor, gain: Array, doubt: Array) -> tuple[Array, Array]:
    """Return the torque at position zero and the stiffness of counterbalances that effort shows.

    They are zero for most joints. ``doubt`` is that of the gains, as for `fit_gains`.
    """
    weight, q = design.on_joint_side(design.weight), design.signals.position
    rating = design.joint_rating
    sprung = (rms(weight) > 2 * _LEAST_SPRING[1] * rating) & design.reverses & ~design.mute
    sprung &= ~(first_look(design)[1] * gain < 0)  # A reversed gain is no spring.
    varies, nothing = sprung.copy(), np.zeros(len(gain))
    places = [design.columns[name] for name in ("spring", "spring_stiffness")]
    while sprung.any():
        free = design.identifiable()
        free[places[0]], free[places[1]] = sprung, varies
        fit = fit_gains(design, free, gain, doubt * ~design.lifts, URDF_ERROR)
        at_zero, stiffness = (fit.unknowns[where] for where in places)
        torque, covariance = at_zero - stiffness * q, fit.covariance
        own, slope = (covariance.diagonal()[where] for where in places)
        cross = covariance[places[0], places[1]].diagonal()
        error = np.sqrt(np.mean(own - 2 * cross * q + slope * q * q, axis=0))
        least = np.maximum(_LEAST_SPRING[0] * rms(weight), _LEAST_SPRING[1] * rating)
        # On a lift, a spring and a lighter carriage are all one to the motor.
        is_sure = design.lifts | (rms(torque) > _SURE * error)
        kept = sprung & is_sure & (rms(torque) > least) & (rms(weight - torque) < rms(weight))
        sloped = varies & sprung & (np.abs(stiffness) > _SURE * np.sqrt(slope))
        if (sloped != varies).any():
            varies = sloped
        elif (kept != sprung).any():
            sprung, varies = kept, varies & kept
        else:
            return rounded(at_zero), rounded(stiffness)
    return nothing, nothing


def find_tool(design: Regressor, free: Array, gain: Array) -> Array | None:
    """Return the mass and first moment of a tool that is clearly there, in its joint's frame."""
    if not design.tool_mass.any():
        return None
    fit, first = fit_gains(design, free, gain, 0 * gain, TRUSTED), design.tool_mass.argmax()
    moments, error = fit.unknowns[first : first + 4], np.sqrt(fit.covariance[first, first])
    is_felt = (moments[0] * rms(design.per_kg) > _LEAST_TOOL * design.rating).any()
    return moments if is_felt and moments[0] > _SURE * error else None
