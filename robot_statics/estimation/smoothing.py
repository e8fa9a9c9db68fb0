"""The best estimate from finished recordings: learn from all of them, then estimate with no lag.

The model, the noise, contact and the wrench's solve are the live estimator's own. They run at
knots, which are close only where the torque changes fast, and what they give is interpolated.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from robot_statics.estimation.adaptive_model import AdaptiveModel, Learning
from robot_statics.estimation.contact import Contact
from robot_statics.estimation.effort_check import EffortCheck
from robot_statics.estimation.learnt_robot import learnt_robot
from robot_statics.estimation.noise import REVERSAL, Noise
from robot_statics.estimation.observer import Terms, build_effort_sample
from robot_statics.estimation.scales import arm_scales
from robot_statics.estimation.touch import Touch
from robot_statics.estimation.wrench import WrenchSolver, tool_pose
from robot_statics.estimation.zero_phase import SmoothTerms, interpolated
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Recording
from robot_statics.validation.status import Fault

SPARSE, DENSE = 0.12, 0.02
"""Time between knots, and the same where the torque changes fast, s."""
FAST = 5.0
"""A change over the sparse spacing is fast from this many standard deviations of the noise."""
SURROUNDINGS, IDLE = 1.0, 3.0
"""The time, s, and the mean square in variances of the error, by which a direction is idle."""
MATURE = 60.0
"""The least free motion behind any part's model, where the recordings have that much, s."""

_SNAPSHOT_PERIOD = 5.0  # s of a recording
_LEAST = 0.0012  # Of the rating: a smaller change needs no knots of its own.
_SETTLED = 1e9  # There is no start to settle from, s.


@dataclass(frozen=True)
class Smoothed:
    """The estimate for a stretch. Arrays have a row for each sample, as in ``Replay``.

    Attributes:
        fault: Why it must be withheld, or None.
    """

    external_torque: Array
    wrench: Array
    force: Array
    sigma: Array
    measured_torque: Array
    payload_mass: Array
    payload_mass_error: Array
    contact: Array
    contacts: list[Contact] = field(default_factory=list)
    fault: Fault | None = None


class Smoother:
    """Give `learn` every stretch, and then `estimate` each. They come from ``clean_recording``.

    Friction drifts, so each part of a recording gets the model as it was a few seconds later. The
    first parts get the model that a minute of free motion gave, wherever that came from.
    """

    def __init__(self, robot: Robot) -> None:
        """Start from the robot as it is. Its state is read anew for each stretch."""
        self._robot, self._scales = robot, arm_scales(robot)
        self._model, self._noise = AdaptiveModel(robot, self._scales), Noise(robot, self._scales)
        self._models: list[AdaptiveModel] = []
        self._ends: dict[str, list[tuple[float, int]]] = {}
        self._checks: dict[str, EffortCheck] = {}

    @property
    def learning(self) -> Learning:
        """How far learning has come."""
        return self._model.status()

    def learned_robot(self) -> Robot:
        """Return a copy of the robot with what has been learnt in it."""
        return learnt_robot(self._robot, self._model)

    def learn(self, stretches: Iterable[Recording]) -> None:
        """Learn from each stretch in turn."""
        robot, model, name = self._robot, self._model, None
        for stretch in stretches:
            smooth = SmoothTerms(robot, stretch)
            if self._effort_fault(stretch.name, smooth) or not model.enabled:
                continue
            if name != (name := stretch.name):
                model.learner.suspect_load()
            stride, per_snapshot = (
                round(time / smooth.step) for time in (SPARSE, _SNAPSHOT_PERIOD)
            )
            for start, end in pairwise(
                [*range(0, len(smooth.time), per_snapshot), len(smooth.time)]
            ):
                for row in range(start, end, stride):
                    terms = smooth.at(row)
                    residual = self._noise.residual(
                        smooth.time[row],
                        _SETTLED,
                        terms,
                        model.drives(terms),
                        model.learnt,
                        model.friction_per_load,
                    )
                    model.follow(
                        residual, tool_pose(robot, terms, 0.0), may_learn=True, is_touched=False
                    )
                self._ends.setdefault(name, []).append((smooth.time[end - 1], len(self._models)))
                self._models.append(model.frozen())

    def estimate(self, stretch: Recording) -> Smoothed:
        """Return the estimate for a stretch."""
        robot, smooth = self._robot, SmoothTerms(self._robot, stretch)
        time, n = smooth.time, len(robot.joints)
        torque, models, error = self._drive_torques(stretch.name, smooth)
        knots = _knots(torque, error, smooth.step)
        solver, touch = WrenchSolver(robot, self._scales), Touch(robot, self._scales)
        gains, slow = np.zeros((len(knots), 9, n)), np.zeros((len(knots), n + 9))
        errors, rotations = np.zeros((2, len(knots), 3, 3))
        contacts: dict[float, Contact] = {}
        for knot, row in enumerate(knots.tolist()):
            gain, values = gains[knot], slow[knot]
            model, terms = models[row], smooth.at(row)
            tool, drives = tool_pose(robot, terms, 0.0), model.drives(terms)
            model.assess(terms, tool)
            residual = self._noise.residual(
                time[row], _SETTLED, terms, drives, model.learnt, model.friction_per_load
            )
            if (kept_by_stiction := touch.update(residual)) is not None:
                residual = residual._replace(torque=residual.torque - kept_by_stiction)
            gain[:6], uncertainty = solver.solve(tool, residual)
            rotations[knot], errors[knot] = tool.rotation, uncertainty.covariance[:3, :3]
            weighed = touch.payload_estimate
            values[:n], values[n:-3] = residual.torque - torque[row], uncertainty.sigma
            values[-3:] = (
                *((weighed.mass, weighed.mass_error) if weighed else (np.nan, np.nan)),
                touch.active,
            )
            if touch.contact:
                contacts[touch.contact.start] = touch.contact
        # What the links' corrections add changes slowly, so it too is known only at the knots.
        torque += interpolated(time, time[knots], slow[:, :n])
        gains[:, 6:] = rotations @ gains[:, :3]
        force = np.einsum("tij,tj->ti", gains[:, 6:], torque[knots])
        to_tool = rotations.swapaxes(1, 2)
        gains[:, 6:] = (
            _without_idle_directions(time[knots], force, rotations @ errors @ to_tool)
            @ gains[:, 6:]
        )
        gains[:, :3] = to_tool @ gains[:, 6:]
        wrench = np.einsum("tij,tj->ti", interpolated(time, time[knots], gains), torque)
        external = robot.transmission.joint_torque(smooth.terms.position, torque)
        fast = interpolated(stretch.time, time, np.hstack([external, smooth.measured, wrench]))
        external, measured, wrench, force = np.hsplit(fast, [n, 2 * n, 2 * n + 6])
        slow = interpolated(stretch.time, time[knots], slow[:, n:])
        mass, mass_error, contact = slow[:, 6:].T
        fault = self._effort_fault(stretch.name, smooth)
        return Smoothed(
            external, wrench, force, slow[:, :6], measured, mass, mass_error, contact > 0.5,
            list(contacts.values()), fault,
        )  # fmt: skip

    def _drive_torques(
        self, name: str, smooth: SmoothTerms
    ) -> tuple[Array, list[AdaptiveModel], Array]:
        """Return each instant's torque less the links' corrections, model and variance."""
        ends, last = sorted(self._ends.get(name, [])), len(self._models) - 1
        mature = bisect_left([model.learner.free_time for model in self._models], MATURE)
        indices = np.array([*(index + 1 for _, index in ends), last])
        chosen = (
            indices[np.searchsorted([end for end, _ in ends], smooth.time)]
            .clip(mature)
            .clip(max=last)
        )
        (torque, error), models = np.zeros((2, *smooth.measured.shape)), []
        for start, end in pairwise([0, *np.flatnonzero(np.diff(chosen)) + 1, len(chosen)]):
            model = self._models[chosen[start]] if self._models else self._model
            terms = Terms._make((*(rows[start:end] for rows in smooth.terms[:-1]), None))
            drives = model.corrected.drives(terms, 0.0)
            torque[start:end] = drives.external_torque(terms)
            reversal = (REVERSAL * drives.dry_friction) ** 2 * abs(1 - terms.direction**2)
            error[start:end] = (
                model.learner.noise.variance + reversal + (_LEAST * model.corrections.rating) ** 2
            )
            models += [model] * (end - start)
        return torque, models, error

    def _effort_fault(self, name: str, smooth: SmoothTerms) -> Fault | None:
        """Return why a recording's effort cannot be believed, if it agrees nowhere."""
        robot = self._robot
        check = self._checks[name] = self._checks.get(name) or EffortCheck(robot)
        for row in range(0, len(smooth.time), round(2 * DENSE / smooth.step)):
            if check.accepted:
                break
            if smooth.time[row] >= check.next_time:
                sample = build_effort_sample(robot, smooth.at(row), smooth.measured[row])
                check.add_sample(smooth.time[row], sample)
        return check.fault


def _without_idle_directions(time: Array, force: Array, covariance: Array) -> Array:
    """Return matrices, shape (knots, 3, 3), that take out what is only error beside a load.

    Hindsight shows along which directions a load acts. One that carries no more than its error
    bars for `SURROUNDINGS` s on either side, while another carries far more, is idle.
    """
    squares = np.cumsum(
        force[:, :, None] * force[:, None] * np.gradient(time)[:, None, None], axis=0
    )
    start, end = (np.clip(time + side, time[0], time[-1]) for side in (-SURROUNDINGS, SURROUNDINGS))
    energy = interpolated(end, time, squares) - interpolated(start, time, squares)
    power = energy / (end - start)[:, None, None]
    floor = 1e-9 * np.eye(3) * covariance.max(axis=(1, 2), keepdims=True)
    root = np.linalg.cholesky(covariance + floor)
    whiten = np.linalg.inv(root)
    sizes, axes = np.linalg.eigh(whiten @ power @ whiten.swapaxes(1, 2))
    kept = np.clip(sizes / np.minimum(sizes[:, 2:] / 8 + 1e-9, IDLE) - 0.5, 0, 1)
    return root @ (axes * kept[:, None]) @ axes.swapaxes(1, 2) @ whiten


def _knots(torque: Array, variance: Array, step: float) -> Array:
    """Return the rows of the knots, for the external torque and its variance."""
    sparse, dense, rows = round(SPARSE / step), round(DENSE / step), np.arange(len(torque))
    before = (rows - sparse).clip(0)
    change = (torque - torque[before]) ** 2 / (variance + variance[before])
    is_fast = change.sum(axis=1) > FAST**2 + torque.shape[1]
    is_near = np.convolve(is_fast, np.ones(2 * sparse + 1))[sparse:-sparse] > 0
    return rows[(rows % np.where(is_near, dense, sparse) == 0) | (rows == rows[-1])]
