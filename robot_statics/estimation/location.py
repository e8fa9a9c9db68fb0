"""Where on the arm a contact is, from the torques that it causes.

A force F at a point p gives τ = J_pᵀ F, and loads no joint beyond p's link. Each link is covered
with patches. A patch's evidence is the likelihood of τ with F and the exact point integrated out,
so a link that explains τ with fewer free directions, or with a likelier force, is preferred.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pinocchio as pin

from robot_statics.estimation.contact import Contact
from robot_statics.estimation.scales import Scales
from robot_statics.model.arrays import Array, frozen
from robot_statics.model.robot import Robot

AXIS, THICKNESS = 0.003, 0.035
"""Standard deviations of a point across a thin patch and a thick one, as shares of the reach."""
TOOL_LENGTH = 0.1
"""The same about the tool frame, for a tool that the URDF lacks. That may take a couple too."""
USUAL_FORCE = 0.15
"""Prior of each component of the force, as a share of what the arm can push with."""
TOOL_ODDS = 3.0
"""How much likelier than another link the one with the tool is touched, before any evidence."""
SCALE_ERROR = 0.02
"""Standard deviation of each motor's torque from its gain and hysteresis, as a share of it."""
SHAKING = 0.25
"""A blow shakes the links, unseen by the encoders, with this share of its torque. Each motor feels
that by the inertia that it carries."""
MANY_LINKS = 16
"""With more, each link has fewer patches, as the work grows with the fourth power of the joints."""
POINT_KNOWN, FORCE_KNOWN = 0.12, 0.4
"""The largest RMS errors that are reported, as shares of the reach and of the force."""

_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3))


class Load(NamedTuple):
    """What a contact adds to the motors at one moment. Torques are in N m or N, shape (n,).

    Attributes:
        position: Of the joints, rad or m.
        readings: The torque on each motor and the variance of its error, for each way that the
            motors may behave.
        shock: How much of the torque has come suddenly.
    """

    position: Array
    readings: list[tuple[Array, Array]]
    shock: Array


class ContactLocator:
    """Weighs patches on every link against each other, for one contact at a time."""

    def __init__(self, robot: Robot, scales: Scales) -> None:
        """Cover the links with patches."""
        # The URDF's own model: a payload or a calibration moves the masses, but not the skin.
        self._robot, self._model = robot, robot.urdf.build_model()
        self._data = self._model.createData()
        self._reach, self._usual_force = scales.reach, USUAL_FORCE * scales.force
        model, tool = self._model, self._model.frames[robot.tool_id]
        driven = np.flatnonzero(robot.joint_map.coupling.any(axis=1)) + 1
        self._bodies = bodies = sorted({*driven.tolist(), tool.parentJoint} - {0})
        self._links = [robot.urdf.joints[model.names[body]].child for body in bodies]
        self._tool_link = self._links[bodies.index(tool.parentJoint)] if tool.parentJoint else ""
        joints = range(1, model.njoints)
        self._supports = np.array([np.isin(joints, model.supports[body]) for body in bodies])
        rows, per_line = [], 4 if len(bodies) <= MANY_LINKS else 1
        for index, body in enumerate(bodies):
            ends = [model.jointPlacements[child].translation for child in model.children[body]]
            if body == tool.parentJoint:
                ends.append(tip := tool.placement.translation)
                odds, unit = (TOOL_ODDS - 1) / 2, scales.reach * np.eye(3)
                rows += [
                    (index, tip, AXIS * unit, odds, False),
                    (index, tip, TOOL_LENGTH * unit, odds, True),
                ]
            cover = _cover(model.inertias[body].lever, ends, scales.reach, per_line)
            rows += [(index, centre, shape, 1 / len(cover), False) for centre, shape in cover]
        columns = map(np.array, zip(*rows, strict=True))
        self._link_of, self._centres, self._shapes, self._odds, self._takes_couple = columns
        self._spread = (self._shapes**2).sum(axis=(1, 2), keepdims=True) / 3

    def locate(self, start: float, load: Load) -> Contact:
        """Return the contact that ``load`` shows, as one that began at the stamp ``start``."""
        patches, shaking = self._patches(load.position), self._compute_shaking_variance(load)
        cases = [
            (torque, variance + (SCALE_ERROR * torque) ** 2 + shaking + 1e-10 * torque.dot(torque))
            for torque, variance in load.readings
        ]
        found = [self._explain(patches, *case) for case in cases]
        evidence, points, forces, force_variances = map(np.concatenate, zip(*found, strict=True))
        weights = np.exp(evidence - evidence.max())
        weights /= weights.sum()
        point, force = weights.dot(points), weights.dot(forces)
        point_variance = weights.dot((points - point) ** 2).sum()
        force_variance = weights.dot(((forces - force) ** 2).sum(axis=1) + force_variances)
        size = float(np.linalg.norm(force))
        by_link = np.bincount(np.tile(self._link_of, len(cases)), weights)
        probabilities = dict(zip(self._links, by_link.tolist(), strict=True))
        return Contact(
            start=start,
            end=None,
            peak_force=size,
            link=self._links[by_link.argmax()],
            link_probabilities=probabilities,
            tool_probability=probabilities.get(self._tool_link, 0.0),
            point=frozen(point) if point_variance < (POINT_KNOWN * self._reach) ** 2 else None,
            force=frozen(force) if force_variance < (FORCE_KNOWN * size) ** 2 else None,
        )

    def _compute_shaking_variance(self, load: Load) -> Array:
        """Return the variance that a blow's ringing adds to each motor's torque, shape (n,)."""
        robot, q = self._robot, self._robot.joint_map.positions(load.position)
        inertia = pin.crba(self._model, self._data, q).diagonal().dot(robot.joint_map.coupling**2)
        inertia = inertia / robot.transmission.gear**2 + 1e-12
        return SHAKING**2 * (inertia / inertia.max() + 1e-3) * load.shock.dot(load.shock)

    def _explain(
        self, patches: tuple[Array, Array, Array, Array], torque: Array, variance: Array
    ) -> tuple[Array, Array, Array, Array]:
        """Return each patch's log evidence, likeliest point and force, and the force's variance."""
        (points, shapes, linear, angular), sigma = patches, np.sqrt(variance)
        torque, linear, angular = torque / sigma, linear / sigma, angular / sigma
        # No force smaller than this explains the torques, so the prior is at least as wide.
        least = torque.dot(torque) / max(np.einsum("kin,kin->k", linear, linear).max(), 1e-12)
        prior = self._usual_force**2 + least
        covariance = np.eye(len(torque)) + prior * _gram(linear)
        # A force off a patch's centre adds a moment across itself. A first solve, which allows
        # that moment any direction, finds the force.
        loose = covariance + self._spread * prior * _gram(angular)
        forces = prior * (linear @ np.linalg.solve(loose, torque[None, :, None]))[..., 0]
        per_shift = shapes @ np.einsum("ijl,kj->kil", _LEVI_CIVITA, forces) @ angular
        covariance = np.where(
            self._takes_couple[:, None, None], loose, covariance + _gram(per_shift)
        )
        precision = np.linalg.inv(covariance)
        whitened = precision.dot(torque)
        surprise = whitened.dot(torque) + np.linalg.slogdet(covariance)[1]
        return (
            np.log(self._odds) - surprise / 2 - np.log(sigma).sum(),
            points + np.einsum("kij,kin,kn->kj", shapes, per_shift, whitened),
            prior * np.einsum("kin,kn->ki", linear, whitened),
            prior * (3 - prior * np.einsum("kin,kin->k", linear @ precision, linear)),
        )

    def _patches(self, q: Array) -> tuple[Array, Array, Array, Array]:
        """Return the patches' centres (k, 3), shapes, and linear and angular Jacobians (k, 3, n).

        All are in the root link's axes, and the Jacobians are per unit of motor travel.
        """
        robot, data = self._robot, self._data
        spatial = pin.computeJointJacobians(self._model, data, robot.joint_map.positions(q))
        of_links = robot.joint_map.gather(spatial.reshape(6, -1) * self._supports[:, None])
        of_patches = (of_links @ robot.transmission.jacobian(q))[self._link_of]
        poses = np.array([data.oMi[body].homogeneous for body in self._bodies])[self._link_of]
        points = np.einsum("kij,kj->ki", poses[:, :3, :3], self._centres) + poses[:, :3, 3]
        at_root, angular = of_patches[:, :3], of_patches[:, 3:]
        linear = at_root + np.einsum("jli,kl->kij", _LEVI_CIVITA, points) @ angular
        return points, self._shapes @ poses[:, :3, :3].swapaxes(1, 2), linear, angular


def _cover(com: Array, ends: list[Array], reach: float, count: int) -> list[tuple[Array, Array]]:
    """Return patches that cover a link from its joint to each of ``ends``, in the link's frame.

    A patch is a centre (3,) and a shape (3, 3), whose rows are its independent spreads. Thin ones
    follow the straight line. A link often runs beside that, so thick ones pass its centre of mass.
    """
    patches = []
    for end in ends or [2 * com]:
        beside = com - end * np.clip(com.dot(end) / max(end.dot(end), 1e-12), 0, 1)
        step = end / count
        for offset, thickness in ((0 * com, AXIS), (beside, THICKNESS)):
            shape = np.linalg.cholesky(
                (thickness * reach) ** 2 * np.eye(3) + np.outer(step, step) / 6
            )
            patches += [(offset + (i + 0.5) * step, shape.T) for i in range(count)]
    return patches


def _gram(rows: Array) -> Array:
    return rows.swapaxes(1, 2) @ rows
