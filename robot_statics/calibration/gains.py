"""Effort gains, N m per unit of effort, from known torque: gravity, payload and contact."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robot_statics.calibration.bodies import Bodies
from robot_statics.calibration.regression import (
    MAX_GOOD_ERROR,
    URDF_ERROR,
    Regression,
    rms,
    robust_weights,
    rough_fit,
    rounded,
)
from robot_statics.calibration.regressor import MOTOR_TERMS, Regressor
from robot_statics.calibration.signals import CORRELATION_TIME
from robot_statics.errors import RobotStaticsError
from robot_statics.model.arrays import Array

TRUSTED = 0.01
"""Share by which the bodies may move in a fit that has only their weight to go by."""
UNKNOWN = 2.0
"""Standard deviation of the logarithm of a gain that nobody has declared."""

_TELLING = 0.01  # Of a motor's rating: less known torque than this shows no gain.
_LOADED = 0.08  # Of the same: friction and a tool cannot turn this much round.
_SURE = 5.0  # Standard errors.
_ALIKE = 0.25  # How far the gains of similar joints usually differ.
_GEAR_ERROR = 0.03  # What a gear's efficiency leaves open, however good the fit.
_LOOKS_LIKE_ONE, _FAR = 0.2, 0.7  # Logarithms of ratios.
_MAX_STEPS = 8


@dataclass(frozen=True)
class Gains:
    """The gains of a calibration, each of shape (n,).

    Attributes:
        value: N m or N per unit of effort.
        error: Its relative standard deviation; NaN for a mute joint.
        assumed: Whether the recordings could not tell, so that it is a similar joint's.
    """

    value: Array
    error: Array
    assumed: Array


class GainFit(NamedTuple):
    """Gains that were fitted together with the model.

    Attributes:
        gain: N m or N per unit of effort, shape (n,).
        unknowns: In the order of `Regressor.columns`.
        regression: The last step's, whose covariance has the gains' relative errors.
        precision: Of that step's prior.
        free: Which unknowns it fitted.
    """

    gain: Array
    unknowns: Array
    regression: Regression
    precision: Array
    free: Array

    @property
    def covariance(self) -> Array:
        """The covariance of the unknowns."""
        return self.regression.covariance(self.precision, self.free)

    def compute_covariance(self, bodies: Bodies) -> Array:
        """Return the covariance with the URDF's typical error and an unknown tool as the prior."""
        precision, of_bodies = self.precision.copy(), slice(len(bodies.start))
        precision[of_bodies, of_bodies] = bodies.precision(URDF_ERROR, hidden_tool=True, shapes=1.0)
        return self.regression.covariance(precision, self.free)


def first_look(design: Regressor) -> tuple[Array, Array]:
    """Return each joint's gain if the URDF is exact, and the sign that friction gives it.

    Either is NaN where the joint does not show it.
    """
    signals, motion = design.signals, motion_columns(design)
    known, rating = design.on_effort_side(design.known), design.effort_rating
    weight = design.on_effort_side(design.weight)
    independent = max(min(np.ptp(signals.time) / CORRELATION_TIME, len(known)), 1)
    gains, signs = np.full((2, len(rating)), np.nan)
    for joint in np.flatnonzero(~design.mute):
        effort, torque, nuisance = signals.effort[:, joint], known[:, joint], motion[:, joint]
        apart = torque - nuisance @ np.linalg.lstsq(nuisance, torque, rcond=None)[0]
        matrix = np.column_stack([torque, nuisance])
        solved = np.linalg.lstsq(matrix, effort, rcond=None)[0]
        doubt = _SURE * rms(effort - matrix @ solved) / np.sqrt(independent)
        if rms(apart) > _TELLING * rating[joint] and abs(solved[0]) * rms(apart) > doubt:
            gains[joint] = 1 / solved[0]
        lost = np.mean(nuisance[:, :2] @ solved[1:3] * nuisance[:, 0])
        if abs(lost) > max(doubt, 0.3 * rms(effort - solved[0] * torque)):
            signs[joint] = np.sign(lost)
        if design.lifts[joint] and nuisance.any() and abs(solved[0]) < 1:
            # A spring may carry part of a lift's weight, but none of its inertia.
            inertial = torque - weight[:, joint]
            columns = np.column_stack([inertial, weight[:, joint], nuisance[:, :2]])
            per_inertia = np.linalg.lstsq(columns, effort, rcond=None)[0][0]
            if rms(inertial) > doubt and 0.9 < abs(per_inertia) < 1.5:
                gains[joint] = np.sign(per_inertia)
    return gains, signs


def motion_columns(design: Regressor) -> Array:
    """Return direction, velocity and acceleration on the side of effort, shape (rows, n, 3)."""
    signals = design.signals
    motion = signals.direction[..., 0], signals.velocity, signals.acceleration
    columns = np.dstack([design.on_effort_side(column) for column in motion])
    # A joint that only trembles must not explain a steady torque away.
    return columns * (np.ptp(columns[..., 0], axis=0) > 1)[:, None]


def check_gains(design: Regressor, declared: Array, joints: Sequence[str]) -> Array:
    """Refuse declared gains that cannot be right, and return effort over the URDF's torque.

    That ratio is NaN for a joint that carries too little to tell.
    """
    seen, signs = first_look(design)
    ratios, loads = declared / seen, rms(design.known) / design.rating
    cure = "Correct effort.gain, or remove it and calibrate will find it."
    is_reversed = (ratios < 0) & np.where(np.isnan(signs), loads > _LOADED, signs * declared < 0)
    if is_reversed.any():
        names = ", ".join(np.array(joints)[is_reversed])
        raise RobotStaticsError(
            f"effort.gain has the wrong sign for {names}. {cure} "
            "If the arm is not upright, set gravity."
        )
    told = np.abs(ratios[~np.isnan(ratios)])
    if told.size and (told.min() > 4 or told.max() < 0.25):
        raise RobotStaticsError(
            f"With this effort.gain, effort is {np.median(told):.2g} times the model's torque. "
            f"{cure}"
        )
    return np.where(loads > 3 * _TELLING, ratios, np.nan)


def guess_gains(design: Regressor, declared: Array) -> tuple[Array, Array]:
    """Return gains to start from, and which joints gave their own. ``declared`` may hold NaN."""
    seen, signs = first_look(design)
    wanted, is_light = np.isnan(declared), rms(design.known) < _LOADED * design.rating
    # Where a light joint went one way only, its friction passes for weight, of either sign.
    seen = np.where(wanted, np.where(is_light & ~design.reverses, np.nan, seen), declared)
    found = ~np.isnan(seen)
    guess = seen[_most_alike(design, found & ~design.mute)] if found.any() else np.ones(len(seen))
    is_weak = wanted & (is_light | ~found)
    guess = np.where(found, seen, np.nan_to_num(guess, nan=1.0))
    return np.where(is_weak & ~np.isnan(signs), signs * np.abs(guess), guess), found


def find_gains(design: Regressor, free: Array, declared: Array) -> Gains:
    """Return the gains that make effort agree with the URDF and an unknown tool.

    ``declared`` is NaN for the gains to find.
    """
    guess, found = guess_gains(design, declared)
    if not found.any():
        raise RobotStaticsError(
            "Cannot find effort.gain, as no joint's effort follows its gravity in these "
            "recordings. Declare it, or record a motion in which gravity loads the joints."
        )
    wanted = np.isnan(declared) & ~design.mute
    # Only a known load can tell a gain from the URDF's own error; a fit without one drifts.
    has_load = np.ptp(design.signals.mass) > 0 or design.signals.contact.any()
    fit = fit_gains(design, free, guess, UNKNOWN * wanted, URDF_ERROR if has_load else TRUSTED)
    spread = np.sqrt(fit.compute_covariance(design.bodies).diagonal()[design.columns["gain"]])
    assumed = wanted & (spread > MAX_GOOD_ERROR)
    sure = ~assumed & ~design.mute
    similar = np.abs(fit.gain[_most_alike(design, sure)]) * np.sign(guess)
    gain = np.where(assumed & sure.any(), similar, fit.gain)
    error = np.sqrt(spread**2 + np.log(gain / fit.gain) ** 2 + _GEAR_ERROR**2 * wanted)
    offs = np.abs(np.log(np.abs([guess, gain])))
    told = found & ~design.mute
    near = min(_LOOKS_LIKE_ONE, 2.5 * np.median(spread[told]) + 0.02)
    if np.median(offs[:, told], axis=1).min() < near:
        # Effort is in N m already, and the difference is the URDF's.
        is_one = wanted & ((offs.min(axis=0) < _FAR) | assumed)
        gain = np.where(is_one, np.sign(guess), gain)
        error = np.where(is_one, np.minimum(offs.min(axis=0), spread), error)
        assumed &= ~is_one
    value = np.where(wanted, rounded(gain), np.nan_to_num(declared, nan=1.0))
    return Gains(value, np.where(design.mute, np.nan, error), assumed & sure.any())


def fit_gains(
    design: Regressor, free: Array, start: Array, doubt: Array, share: float, *, tool: bool = True
) -> GainFit:
    """Fit the gains together with the model, by Gauss-Newton steps.

    Args:
        design: The regressor, whose columns for the gains are overwritten.
        free: Which other unknowns to fit.
        start: The gains to start from, with the right signs.
        doubt: Standard deviation of each one's logarithm; zero holds it.
        share: How far the bodies' mass and centre may be from the URDF's.
        tool: Whether the arm may carry an unknown tool, which cannot weigh less than nothing.
    """
    precision, where = design.precision(share, hidden_tool=tool, shapes=1.0), design.columns["gain"]
    # A prior that likes little friction would also like small gains.
    loose = np.flatnonzero(design.chosen(*MOTOR_TERMS))
    precision[loose, loose] /= 100
    unknowns, error = rough_fit(design, design.measured(start), precision, free)
    moves, gain, fitted = (doubt > 0) & ~design.mute, start, free.copy()
    fitted[where] = moves
    links, own = _links(design, doubt >= UNKNOWN), 1 / np.where(moves, doubt, 1) ** 2
    for _ in range(_MAX_STEPS):
        # Similar joints have similar gains, unless the data clearly say otherwise.
        size = np.log(np.abs(gain))
        alike = links.T / (_ALIKE**2 + (links @ size) ** 2 / 3) @ links
        precision[where, where] = prior = alike + np.diag(own)
        pull = alike @ size + own * np.log(gain / start)
        design.mean[where][moves] = np.linalg.solve(prior[np.ix_(moves, moves)], pull[moves])
        design.set_modelled(design.known + design.matrix @ unknowns)
        regression = Regression(design, design.measured(gain), robust_weights(design, error))
        unknowns = regression.solve(precision, fitted)
        error, step = regression.error(unknowns), np.clip(unknowns[where], -0.5, 0.5)
        gain = gain * np.exp(-step)
        unknowns[where] = design.mean[where] = 0
        if np.abs(step).max() < 1e-3:
            break
    if tool and unknowns[design.tool_mass].sum() < 0:
        return fit_gains(design, free, start, doubt, share, tool=False)
    return GainFit(gain, unknowns, regression, precision, fitted)


def _most_alike(design: Regressor, among: Array) -> Array:
    """Return for each joint the one of ``among`` with the nearest rating, then the nearest."""
    size, place = np.log(design.effort_rating), np.arange(len(among))
    unlike = np.abs(size[:, None] - size) + 1e-3 * np.abs(place[:, None] - place)
    return np.where(among, unlike, np.inf).argmin(axis=1)


def _links(design: Regressor, chosen: Array) -> Array:
    """Return a row for each chosen joint: it, less the most alike of those that carry more."""
    load, identity = rms(design.known) / design.rating, np.eye(len(chosen))
    links = np.zeros_like(identity)
    for joint in np.flatnonzero(chosen & ~design.mute):
        if (busier := (load > load[joint]) & ~design.mute).any():
            links[joint] = identity[joint] - identity[_most_alike(design, busier)[joint]]
    return links
