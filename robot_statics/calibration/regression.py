"""Weighted least squares with a prior, and the choice of a model by held-out stretches."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from robot_statics.calibration.regressor import MOTOR_TERMS, Regressor
from robot_statics.calibration.signals import PRESLIDING
from robot_statics.model.arrays import Array
from robot_statics.model.friction import TERMS

FOLDS = 5
_STRETCHES = 15
_LEAST_NOISE = 1e-4  # Of a motor's rating.
_OUTLIER = 3.0
URDF_ERROR = 0.15
"""Share by which a URDF's bodies are typically off."""
MAX_GOOD_ERROR, MAX_USABLE_ERROR = 0.2, 0.5
"""Relative standard deviations: a result is five, or only two, standard errors from zero."""
_SHARES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
_LOOKS_PER_SHARE = 50
_WORTH_A_TERM = 1.02
_SIGNIFICANT_Z_SCORE = 3.0
_WORTH_A_WIDER_PRIOR = 1.02
_WORTH_AN_OCTAVE = 0.01


def rms(values: Array) -> Array:
    """Return the root mean square along the first axis."""
    return np.sqrt(np.mean(values * values, axis=0))


def rounded(values: Array) -> Array:
    """Return five significant digits, so that people can read the file."""
    return np.reshape([float(f"{value:.5g}") for value in values.ravel()], values.shape)


def robust_weights(design: Regressor, error: Array) -> Array:
    """Return each row's weight: by its motor's noise, less for knocks and unknown friction."""
    size = np.abs(error)
    noise = np.tile(_LEAST_NOISE * design.rating, (len(size), 1))
    for motor, is_sliding in enumerate(design.is_sliding.T):
        # A stuck motor's torque is anywhere within its stiction, so those rows get their own noise.
        for rows, affected in ((is_sliding, slice(None)), (~is_sliding, ~is_sliding)):
            if rows.any():
                level = np.quantile(size[rows, motor], 0.68)
                noise[affected, motor] = np.maximum(noise[affected, motor], level)
    signals = design.signals
    # A measured contact changes the torque at one pose, so time spent there is no repetition.
    share = np.where(signals.has_measured_contact, signals.time_weight, signals.sample_weights)
    share = share[:, None] * (0.02 + 0.98 * design.remembers**2) * ~design.mute
    return share / noise**2 / np.maximum(size / (_OUTLIER * noise), 1)


class Regression:
    """The normal equations of each fold. Masks say which unknowns are free to leave the prior."""

    def __init__(self, design: Regressor, measured: Array, weights: Array) -> None:
        """``measured`` and ``weights`` have shape (rows, n)."""
        self._design, self._target = design, measured - design.known
        rows, size = len(measured), len(design.mean)
        bounds = np.linspace(0, rows, _STRETCHES + 1).astype(int)
        self._stretches = [slice(*bounds[index : index + 2]) for index in range(_STRETCHES)]
        self._grams, self._moments = np.zeros((FOLDS, size, size)), np.zeros((FOLDS, size))
        self._positive, self._bodies = design.chosen(*MOTOR_TERMS), design.chosen("bodies")
        for index, stretch in enumerate(self._stretches):
            root = np.sqrt(weights[stretch])
            matrix = (design.matrix[stretch] * root[..., None]).reshape(-1, size)
            self._grams[index % FOLDS] += matrix.T @ matrix
            self._moments[index % FOLDS] += (self._target[stretch] * root).ravel() @ matrix

    def solve(
        self, precision: Array, free: Array, *, possible: bool = False, without: int | None = None
    ) -> Array:
        """Return the unknowns, with no negative friction or rotor inertia.

        Args:
            precision: Of the prior.
            free: Which unknowns are fitted. The rest keep the prior's mean.
            possible: Whether to keep the bodies physically possible too, which takes longer.
            without: A fold to leave out.
        """
        used, design = np.arange(FOLDS) != without, self._design
        hessian = self._grams[used].sum(axis=0) + precision
        moment = self._moments[used].sum(axis=0) + precision @ design.mean
        unknowns, free = design.mean.copy(), free.copy()
        self._minimise(hessian, moment, unknowns, free)
        if possible:
            bodies = self._bodies[free]
            of_bodies = _inverse(_inverse(hessian[np.ix_(free, free)])[np.ix_(bodies, bodies)])
            best = unknowns[self._bodies]
            unknowns[self._bodies] = design.bodies.project_physically_consistent(of_bodies, best)
            self._minimise(hessian, moment, unknowns, free & ~self._bodies)
        return unknowns

    def error(self, unknowns: Array) -> Array:
        """Return measured less modelled torque, shape (rows, n)."""
        return self._target - self._design.matrix @ unknowns

    def held_out_error(self, precision: Array, free: Array, *, possible: bool = False) -> Array:
        """Return each row's error under a fit that did not see its stretch."""
        fits = [self.solve(precision, free, possible=possible, without=k) for k in range(FOLDS)]
        parts = [self._design.matrix[s] @ fits[i % FOLDS] for i, s in enumerate(self._stretches)]
        return self._target - np.concatenate(parts)

    def covariance(self, precision: Array, free: Array) -> Array:
        """Return the unknowns' covariance after the fit; zero for those that are not free."""
        covariance, block = np.zeros_like(precision), np.ix_(free, free)
        covariance[block] = _inverse((self._grams.sum(axis=0) + precision)[block])
        return covariance

    def _minimise(self, hessian: Array, moment: Array, unknowns: Array, free: Array) -> None:
        """Solve in place, pinning at zero, and taking out of ``free``, what comes out negative."""
        while True:
            rows = hessian[free]
            factor = cho_factor(rows[:, free], check_finite=False)
            right = moment[free] - rows @ (unknowns * ~free)
            unknowns[free] = cho_solve(factor, right, check_finite=False)
            negative = self._positive & (unknowns < 0)
            if not negative.any():
                return
            unknowns[negative], free[negative] = 0, False


def _inverse(matrix: Array) -> Array:
    return cho_solve(cho_factor(matrix, check_finite=False), np.eye(len(matrix)))


@dataclass(frozen=True)
class Fit:
    """The chosen model.

    Attributes:
        unknowns: In `Regressor.columns`' order.
        covariance: Theirs, allowing for every term, a poor URDF and an undeclared tool.
        presliding: Each motor's choice among `Signals.direction`.
        error: Measured less modelled motor torque on held-out stretches, shape (rows, n).
    """

    unknowns: Array
    covariance: Array
    presliding: Array
    error: Array


def rough_fit(
    design: Regressor, measured: Array, precision: Array, free: Array
) -> tuple[Array, Array]:
    """Return unknowns and errors from no knowledge of the noise."""
    weights = robust_weights(design, np.broadcast_to(0.003 * design.rating, measured.shape))
    regression = Regression(design, measured, weights)
    unknowns = regression.solve(precision, free)
    return unknowns, regression.error(unknowns)


def select(design: Regressor, measured: Array, everything: Array, *, fits_presliding: bool) -> Fit:
    """Return the simplest fit to ``measured`` motor torques that scores as well as the best."""
    wide = design.precision(2 * URDF_ERROR, hidden_tool=True)
    unknowns, error = rough_fit(design, measured, wide, everything)
    presliding = np.zeros(measured.shape[1], dtype=int)
    for _ in range(2):
        design.widen_motor_priors(unknowns)
        wide = design.precision(2 * URDF_ERROR, hidden_tool=True)
        if fits_presliding:
            unexplained = error + design.part(unknowns, *MOTOR_TERMS)
            presliding = _best_presliding(design, unexplained, everything)
            design.set_presliding(presliding)
        regression = Regression(design, measured, robust_weights(design, error))
        unknowns = regression.solve(wide, everything)
        error = regression.error(unknowns)
    precision = _best_prior(design, regression, everything)
    free = _useful_terms(design, regression, precision, everything)
    unknowns = regression.solve(precision, free, possible=True)
    error = regression.held_out_error(precision, free, possible=True)
    covariance = regression.covariance(wide, everything | design.chosen(*MOTOR_TERMS))
    return Fit(unknowns, covariance, presliding, error)


def _best_presliding(design: Regressor, torque: Array, free: Array) -> Array:
    """Return the choice with which each motor's own terms best explain ``torque``."""
    used = np.column_stack([free[design.columns[name]] for name in (*MOTOR_TERMS, "offset")])
    dry = np.flatnonzero([term.is_dry for term in TERMS])
    root = (0.1 + design.remembers).T[..., None]
    target, errors = torque.T[..., None] * root, []
    for choice in range(1, len(PRESLIDING) + 1):
        terms = design.motor_terms(design.signals.direction[..., choice])
        terms = (np.dstack([terms, np.ones_like(torque)]) * used).swapaxes(0, 1) * root
        transposed = terms.swapaxes(1, 2)
        solved = np.linalg.pinv(transposed @ terms) @ (transposed @ target)
        error = _score(design, (target - terms @ solved)[..., 0].T)
        errors.append(error * np.where(solved[:, dry, 0].max(axis=1) > 0, 1, 2))
    octaves = np.abs(np.log2(PRESLIDING / PRESLIDING[2]))[:, None]
    return 1 + np.argmin(np.array(errors) * (1 + _WORTH_AN_OCTAVE * octaves), axis=0)


def _score(design: Regressor, error: Array) -> Array:
    """Return each motor's error, with a floor under which nothing counts as a gain."""
    return np.hypot(rms(error) * ~design.mute, 1e-4 * design.rating)


def _best_prior(design: Regressor, regression: Regression, free: Array) -> Array:
    """Return the precision that stays nearest to the URDF among those that score well."""
    # Stretches from the same few poses test nothing, and would favour links that are far off.
    sample_count = max(design.signals.sample_weights.sum(), 1)
    shares = [share for share in _SHARES if share * _LOOKS_PER_SHARE < sample_count]
    priors = [design.precision(s, hidden_tool=tool) for s in shares for tool in (False, True)]
    scores = [np.log(_score(design, regression.held_out_error(p, free))).mean() for p in priors]
    return priors[np.argmax(np.exp(scores - np.min(scores)) <= _WORTH_A_WIDER_PRIOR)]


def _useful_terms(
    design: Regressor, regression: Regression, precision: Array, free: Array
) -> Array:
    """Return ``free`` less the terms that are insignificant, and do not lower the held-out error.

    The held-out error alone cannot decide: in a narrow motion, a tool's mass and an offset can
    replace rotor inertia at no cost, and are then wrong in every other pose.
    """
    score = _score(design, regression.held_out_error(precision, free))
    optional = [term.name for kind in ("speed", "load") for term in TERMS if term.shown_by == kind]
    for name in (*optional, "rotor_inertia"):
        error = np.sqrt(regression.covariance(precision, free).diagonal())
        is_significant = regression.solve(precision, free) > _SIGNIFICANT_Z_SCORE * error
        without = free & ~design.chosen(name)
        loss = _score(design, regression.held_out_error(precision, without)) / score
        columns = design.columns[name]
        without[columns] = free[columns] & ((loss > _WORTH_A_TERM) | is_significant[columns])
        free, score = without, _score(design, regression.held_out_error(precision, without))
    return free
