"""The linear model of the motors' torque: one column for each unknown, and its prior."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import pinocchio as pin
from scipy.linalg import block_diag

from robot_statics.calibration.bodies import Bodies, frame_change
from robot_statics.calibration.signals import Signals
from robot_statics.estimation.regressor import motor_columns, motor_terms
from robot_statics.estimation.scales import arm_scales
from robot_statics.mechanics.frames import each_pose
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.friction import TERMS
from robot_statics.model.robot import Robot
from robot_statics.model.transmission import times

FRICTION = tuple(term.name for term in TERMS)
MOTOR_TERMS = motor_terms()
"""Unknowns of each motor that cannot be negative."""
_SLID = 1e-3  # rad or m
_SLIDING_SPEED = 0.005  # rad/s or m/s: above the filtered velocity noise of a stuck joint.
_MUTE = 0.75  # Of the samples.
_BRISK = 0.03  # rad/s or m/s, and per s again


class Regressor:
    """Rows are on the motor side, where friction and noise are independent.

    Attributes:
        signals: The rows.
        bodies: The links' prior.
        rating: What each motor can give, N m or N, shape (n,).
        joint_rating: The same at the joints.
        largest_rating: What it would be if every turning joint were as strong as the strongest.
        effort_rating: The same on the side that effort is reported on.
        gear: Each motor's travel per unit of its joint's.
        gravity: In the root link's axes, m/s².
        columns: Where each kind of unknown is. Every fit has ``bodies``, `MOTOR_TERMS` and
            ``offset``. Some add ``gain`` (the share by which effort reads high), ``payload`` (the
            share by which it is heavier), ``payload_com`` (a shift, in tool axes), or changes to
            ``gravity``, ``spring`` (its torque at position zero) and ``spring_stiffness``.
        tool_mass: A mask for the mass of the body that holds the tool.
        matrix: Shape (rows, n, unknowns). The gains' columns need `set_modelled`.
        mean: Of the prior: the URDF, and what the robot file declares.
        spread: Its standard deviations; those of the bodies are not used.
        known: The part of the torque that has no unknown, shape (rows, n).
        weight: The part of it that is gravity's.
        per_kg: The torque that one more kilogram at the tool's origin needs, shape (rows, n).
        speed: Size of the motors' velocity, shape (rows, n).
        is_sliding: Whether each motor moves, so that its friction is known, shape (rows, n).
        is_overspeed: Whether each motor is beyond its joint's velocity limit, shape (rows, n).
        remembers: From 0 to 1, how far each motor has slid for its friction's direction to be
            known, shape (rows, n).
        has_slid: Whether each motor ever slid that far, shape (n,).
        round_trip: The lesser of each joint's travels forward and back, rad or m, shape (n,).
        reverses: Whether each motor slid both ways, shape (n,).
        lifts: Whether each joint slides under a weight that is the same in every pose.
        mute: Whether each joint's effort is nearly always zero when it should not be.
        load: Size of the torque that they carry, shape (rows, n).
    """

    def __init__(self, robot: Robot, signals: Signals, bodies: Bodies) -> None:
        """Start with the robot's own presliding travel."""
        self.signals, self.bodies = signals, bodies
        (rows, n), q = signals.effort.shape, signals.position
        drive, gear = robot.transmission, robot.transmission.gear
        scales = arm_scales(robot)
        self.rating, self._friction = scales.torque / gear, robot.friction
        self.joint_rating, self.gear, self.gravity = scales.torque, gear, robot.gravity
        turns = ~robot.prismatic
        self.largest_rating = np.where(turns, (scales.torque * turns).max(), scales.torque) / gear
        self._to_motors = drive.jacobian(q).swapaxes(-1, -2)
        driver = Driver(robot)
        self._from_effort = self._to_motors @ driver.joint_from_effort(q)
        self.effort_rating = self.rating if driver.reports_motors else self.rating * gear
        priors = {
            "bodies": (bodies.start, np.ones(10 * n)),
            **{
                term.name: (
                    robot.per_joint(f"friction.{term.name}", 0),
                    0.1 * term.rated(self.rating, gear),
                )
                for term in TERMS
            },
            "rotor_inertia": (robot.rotor_inertia, 0.03 * self.rating / gear),
            "offset": (driver.offset, 0.02 * self.effort_rating),
            "gain": (np.zeros(n), np.ones(n)),
            "gravity": (np.zeros(3), np.full(3, 10.0)),
            "spring": (np.zeros(n), 10 * scales.torque),
            "spring_stiffness": (np.zeros(n), 10 * scales.torque),
            "payload": (np.zeros(1), np.full(1, 10.0)),
            "payload_com": (np.zeros(3), np.full(3, 0.1 * scales.reach)),
        }
        self.mean, self.spread = map(np.concatenate, zip(*priors.values(), strict=True))
        self._initial_spread = self.spread
        bounds = pairwise(np.cumsum([0, *(len(mean) for mean, _ in priors.values())]))
        self.columns = {name: slice(*ends) for name, ends in zip(priors, bounds, strict=True)}
        self.matrix = np.zeros((rows, n, len(self.mean)))
        self.matrix[..., self.columns["bodies"]] = self._to_motors @ signals.regressor
        self.matrix[..., self.columns["offset"]] = self._from_effort
        self.matrix[..., self.columns["spring"]] = -self._to_motors
        self.matrix[..., self.columns["spring_stiffness"]] = self._to_motors * q[:, None]
        self.matrix[..., self.columns["gravity"]] = self._to_motors @ _per_gravity(robot, q)
        self.weight = self.matrix[..., self.columns["gravity"]] @ robot.gravity
        self._add_tool(robot)
        sprung = robot.springs.torque(q) if robot.springs else 0.0
        self.known = times(self._to_motors, signals.links - signals.contact - sprung)
        self.speed = np.abs(signals.velocity)
        self.is_sliding = self.speed > _SLIDING_SPEED * gear
        self.is_overspeed = self.speed > robot.limits.velocity * gear
        self.remembers = np.minimum(signals.travelled / (_SLID * gear), 1)
        self.has_slid = self.remembers.max(axis=0) >= 1
        steps = np.minimum(np.gradient(signals.time), 2 * np.median(np.gradient(signals.time)))
        travels = [steps @ np.maximum(way * signals.velocity, 0) / gear for way in (1, -1)]
        self.round_trip = np.minimum(*travels)
        self.reverses = self.has_slid & (self.round_trip > 0.03 * np.maximum(*travels))
        is_steady = np.ptp(self.weight, axis=0) < 0.05 * np.abs(self.weight).min(axis=0)
        self.lifts = robot.prismatic & is_steady
        self.mute = self._find_mute()
        carried = signals.carried - sprung + signals.regressor @ bodies.start
        self.set_load(times(self._to_motors, carried))

    def _find_mute(self) -> Array:
        needed = np.abs(self.on_effort_side(self.known)) / self.effort_rating
        is_working = (needed > 0.01) | ((needed > 1e-6) & (self.speed > _BRISK * self.gear))
        silent, working = (self.signals.silent * is_working).mean(axis=0), is_working.mean(axis=0)
        is_mute = (silent > _MUTE * working) & (working > 0.1)
        # A mute joint spoils each motor whose torque is worked out from it.
        coupling = np.abs(self._from_effort).reshape(-1, len(is_mute), len(is_mute)).max(axis=0)
        return is_mute | (coupling @ is_mute > 1e-6)

    def _add_tool(self, robot: Robot) -> None:
        """Fill what depends on the body that holds the tool, if that is one of the unknowns."""
        tool, mass = robot.model.frames[robot.tool_id], self.signals.mass[:, None, None]
        self.tool_mass, self.per_kg = self.chosen(), np.zeros_like(self.weight)
        if tool.parentJoint in self.bodies.indices:
            first = 10 * self.bodies.indices.index(tool.parentJoint)
            self.tool_mass[first] = True
            in_tool = self.matrix[..., first : first + 10] @ frame_change(tool.placement)
            self.per_kg, per_shift = in_tool[..., 0], in_tool[..., 1:4]
            per_share = self.per_kg + per_shift @ robot.payload.com
            self.matrix[..., self.columns["payload"]] = per_share[..., None] * mass
            self.matrix[..., self.columns["payload_com"]] = per_shift * mass

    def chosen(self, *names: str) -> Array:
        """Return a mask over the unknowns."""
        mask = np.zeros(len(self.mean), dtype=bool)
        for name in names:
            mask[self.columns[name]] = True
        return mask

    def identifiable(self) -> Array:
        """Return the unknowns to fit: a creep says nothing of friction at speed, or of rotors."""
        signals, free = self.signals, self.chosen("bodies", "offset")
        speed, acceleration = (
            np.quantile(np.abs(rate), 0.98, axis=0) / self.gear
            for rate in (signals.velocity, signals.acceleration)
        )
        shows = {
            "sliding": self.has_slid,
            "load": self.has_slid & (np.ptp(self.load, axis=0) > 0.02 * self.rating),
            "speed": speed > _BRISK,
        }
        for term in TERMS:
            free[self.columns[term.name]] = shows[term.shown_by]
        free[self.columns["rotor_inertia"]] = (speed > _BRISK) & (acceleration > _BRISK)
        for name in (*MOTOR_TERMS, "offset"):
            free[self.columns[name]] &= ~self.mute
        return free

    def measured(self, gain: Array) -> Array:
        """Return effort as motor torque, shape (rows, n)."""
        return times(self._from_effort, gain * self.signals.effort)

    def on_effort_side(self, at_motors: Array) -> Array:
        """Return motor torques as the driver would report them with a gain of 1."""
        return times(np.linalg.inv(self._from_effort), at_motors)

    def on_joint_side(self, at_motors: Array) -> Array:
        """Return motor torques as joint torques."""
        return times(np.linalg.inv(self._to_motors), at_motors)

    def part(self, unknowns: Array, *names: str) -> Array:
        """Return the torque of some kinds of unknown, shape (rows, n)."""
        return self.matrix @ (unknowns * self.chosen(*names))

    def motor_terms(self, direction: Array) -> Array:
        """Return the columns of `MOTOR_TERMS`, shape (rows, n, terms), for friction's direction."""
        return motor_columns(direction, self.signals.velocity, self.signals.acceleration, self.load)

    def set_presliding(self, choices: Array) -> None:
        """Take each motor's direction from one of `Signals.direction`'s choices."""
        motors = np.arange(len(choices))
        terms = self.motor_terms(self.signals.direction[:, motors, choices])
        for index, name in enumerate(MOTOR_TERMS):
            self.matrix[:, motors, self.columns[name].start + motors] = terms[..., index]

    def set_load(self, at_motors: Array) -> None:
        """Let friction grow with another torque, under the robot's own presliding travel."""
        self.load = np.abs(at_motors)
        self.set_presliding(np.zeros(len(self.rating), dtype=int))

    def set_modelled(self, at_motors: Array) -> None:
        """Fill the gains' columns: effort that reads high does so in step with the torque."""
        reported = self.on_effort_side(at_motors)
        self.matrix[..., self.columns["gain"]] = self._from_effort * reported[:, None]

    def as_declared(self) -> Array:
        """Return the unknowns of the robot as it is, with the URDF's own friction."""
        unknowns = self.mean * ~self.chosen("bodies")
        for name in FRICTION:
            unknowns[self.columns[name]] = self._friction.coefficients[name]
        return unknowns

    def widen_motor_priors(self, unknowns: Array) -> None:
        """Widen each motor term's prior to its estimate, which gives the prior heavy tails.

        Rotor inertia and friction per unit of rating differ thirtyfold between drives.
        """
        deviation = np.abs(unknowns - self.mean) * self.chosen(*MOTOR_TERMS)
        self.spread = np.maximum(self._initial_spread, deviation)

    def precision(self, share: float, *, hidden_tool: bool, shapes: float = 0.0) -> Array:
        """Return the precision matrix of the prior. See `Bodies.precision` for the arguments."""
        of_bodies = self.bodies.precision(share, hidden_tool=hidden_tool, shapes=shapes)
        return block_diag(of_bodies, np.diag(self.spread[len(of_bodies) :] ** -2))


def _per_gravity(robot: Robot, q: Array) -> Array:
    """Return the joint torque per m/s² of gravity along each root axis, shape (rows, n, 3)."""
    tilted, positions, columns = robot.copy(), robot.joint_map.positions(q), []
    for axis in np.eye(3):
        tilted.set_gravity(axis)
        over_tree = each_pose(tilted, pin.computeGeneralizedGravity, positions)
        columns.append(robot.joint_map.gather(over_tree.reshape(positions.shape)))
    return np.dstack(columns)
