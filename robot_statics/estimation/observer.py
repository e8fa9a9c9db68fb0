"""The disturbance observer: the terms of the equation of motion, all low-passed alike.

    τ_ext = low-pass(rnea(q, q̇, q̈) + rotors + friction - τ)

This is the only code that runs at every joint state, and the only place with buffer tricks: a
NumPy call costs more than its arithmetic, so it works in place and in few calls. Nothing that it
returns shares memory with it. The tests hold it equal to a plain version.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy import absolute, add, divide
from pinocchio import rnea

from robot_statics.estimation.conditioning import Conditioner, Sample
from robot_statics.estimation.filters import delay, transition
from robot_statics.mechanics.dynamics import link_torque
from robot_statics.mechanics.statics import weight_torque
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.payload import Payload
from robot_statics.model.robot import Robot
from robot_statics.validation.effort_sample import EffortSample

# Rows of the buffer. TRAVEL is a motor's step in presliding lengths, and REMOVED_GRAVITY is what
# the driver took out of effort.
_ROWS = 11
(
    _EFFORT, _LINKS, _REMOVED_GRAVITY, _ONE, _VELOCITY, _PREVIOUS_VELOCITY, _DAHL_STATE,
    _ACCELERATION, _TRAVEL, _DAHL_PLUS_TRAVEL, _POSITION,
) = range(_ROWS)  # fmt: skip
_FILTERED_ROWS = _ACCELERATION + 1
_TICKS_PER_SECOND = 100_000  # Time steps are rounded, so that their coefficients can be looked up.
_CACHE_BYTES = 4e6
_REST_SPEED, _REST_ACCELERATION = 0.02, 0.5


class Terms(NamedTuple):
    """The low-passed terms at one instant, on the motor side, each of shape (n,) in SI units.

    Attributes:
        direction: Dahl's state, which is the sign of dry friction, from -1 to 1.
        velocity: Of the motors.
        acceleration: Of the motors.
        imbalance: The torque that moves the links, less the measured one.
        imbalance_rate: How fast that changes, per s.
        load: The torque that moves the links.
        load_rate: How fast that torque changes, per s.
        position: Of the joints when these torques acted.
        joint_velocity: Of the joints.
        joint_acceleration: Of the joints.
        joint_from_motor: The transmission's ∂q/∂θ, shape (n, n); None if it is the identity.
    """

    direction: Array
    velocity: Array
    acceleration: Array
    imbalance: Array
    imbalance_rate: Array
    load: Array
    load_rate: Array
    position: Array
    joint_velocity: Array
    joint_acceleration: Array
    joint_from_motor: Array | None

    @property
    def is_moving(self) -> bool:
        """Whether some joint moves, or is just turning round."""
        speed, acceleration = abs(self.joint_velocity).max(), abs(self.joint_acceleration).max()
        return bool(speed > _REST_SPEED or acceleration > _REST_ACCELERATION)

    def on_motors(self, on_joints: Array) -> Array:
        """Return joint torques, or the columns of a Jacobian, as those of the motors."""
        return on_joints if self.joint_from_motor is None else on_joints.dot(self.joint_from_motor)


class Drives(NamedTuple):
    """What the motors take besides moving the links, each of shape (n,). It is valid for a moment.

    Attributes:
        dry_friction: Its present size, N m or N.
        viscous_friction: Per unit of velocity.
        rotor_inertia: Per unit of acceleration.
        offset: A torque that is added as it is.
    """

    dry_friction: Array
    viscous_friction: Array
    rotor_inertia: Array
    offset: Array

    def external_torque(self, terms: Terms) -> Array:
        """Return τ_ext on the motor side, N m or N."""
        return (
            terms.imbalance
            + self.dry_friction * terms.direction
            + self.viscous_friction * terms.velocity
            + self.rotor_inertia * terms.acceleration
            + self.offset
        )


def declared_external_torque(robot: Robot, terms: Terms) -> Array:
    """Return τ_ext on the joints' side by the robot file's model, with nothing learnt in it."""
    friction = robot.friction.levels(abs(terms.velocity), abs(terms.load))
    torque = Drives(*friction, robot.rotor_inertia, 0 * terms.load).external_torque(terms)
    return _map_to_joints(terms, torque)


def build_effort_sample(robot: Robot, terms: Terms, measured: Array) -> EffortSample:
    """Return the effort checks' input, from the robot file's model alone.

    ``measured`` is effort as joint torque, filtered as ``terms`` are.
    """
    has_gravity = robot.settings["effort.includes_gravity"]
    return EffortSample(
        terms.position,
        terms.joint_velocity,
        terms.joint_acceleration,
        measured,
        rigid=measured + _map_to_joints(terms, terms.imbalance),
        modelled=measured + declared_external_torque(robot, terms),
        gravity=weight_torque(robot, terms.position) * has_gravity,
    )


def _map_to_joints(terms: Terms, motor_torque: Array) -> Array:
    jacobian = terms.joint_from_motor
    return motor_torque if jacobian is None else np.linalg.solve(jacobian.T, motor_torque)


class DisturbanceObserver:
    """Filters each sample's terms, and reads outputs from them through one matrix.

    Attributes:
        delay: How far the filtered terms lag, s.
    """

    def __init__(self, robot: Robot) -> None:
        """Start with no memory of friction, and outputs of zero."""
        self._size = n = len(robot.joints)
        self._robot, self._model, self._data = robot, robot.model, robot.data
        self._driver = Driver(robot)
        self._bandwidth = robot.settings["estimate.bandwidth"]
        self.delay = delay(self._bandwidth)
        self._gravity_removed = not robot.settings["effort.includes_gravity"]
        self._is_plain = robot.joint_map.is_identity and not (
            self._gravity_removed or robot.springs
        )
        width = _FILTERED_ROWS * n
        buffer = np.zeros(2 * width + _ROWS * n)
        # The low-pass's output, its rate, and its input, which is the start of the newest terms.
        self._state = buffer[: 3 * width].reshape(3, width)
        self._filtered, self._next = self._state[0], np.zeros((2, width))
        self._newest = newest = buffer[2 * width :].reshape(_ROWS, n)
        newest[_ONE] = 1
        self._causes = newest[_VELOCITY:_ACCELERATION].reshape(-1)
        self._effects = newest[_ACCELERATION:_POSITION].reshape(-1)
        rows = _POSITION, _VELOCITY, _ACCELERATION, _DAHL_STATE, _TRAVEL, _DAHL_PLUS_TRAVEL, _ONE
        self._rows = [newest[row] for row in rows]
        copied = [
            newest[row] for row in (_POSITION, _VELOCITY, _EFFORT, _PREVIOUS_VELOCITY, _LINKS)
        ]
        self._memory: list[Any] = [
            a.reshape(-1).data for a in (*copied, self._state[:2], self._next)
        ]
        self._readout = np.zeros((n + 6, width))
        self._outputs, self._weights = np.eye(n + 6, n), np.ones((5, n))
        self._trend = buffer[: 2 * width]
        self._coefficients: dict[int, tuple[Array, Array]] = {}
        self._follow_transmission(np.zeros(n))

    def update(self, sample: Sample) -> None:
        """Take in a sample."""
        position, velocity, effort, previous_velocity, links, trend, next_trend = self._memory
        q, v, a, dahl_state, travel, dahl_plus_travel, one = self._rows
        try:
            position[:], velocity[:], effort[:] = sample.position, sample.velocity, sample.effort
        except ValueError:  # Memory copies faster than NumPy, but only from arrays of floats.
            q[:], v[:], self._newest[_EFFORT] = sample.position, sample.velocity, sample.effort
        ticks = int(sample.dt * _TICKS_PER_SECOND + 0.5)
        if not ticks:  # Start as if the arm had moved like this for 10 ms.
            previous_velocity[:] = velocity
            dahl_state[:] = np.tanh(self._travel_rate.dot(v) * 0.01)
        low_pass, differences = self._coefficients.get(ticks) or self._prepare(ticks)
        differences.dot(self._causes, self._effects)
        previous_velocity[:] = velocity
        if self._is_plain:
            links[:] = rnea(self._model, self._data, q, v, a)
        else:
            links[:] = link_torque(self._robot, q, v, a)
            if self._gravity_removed:
                self._newest[_REMOVED_GRAVITY] = weight_torque(self._robot, q)
        # Dahl's law, stepped implicitly: it stays within ±1 however long the step.
        divide(dahl_plus_travel, add(absolute(travel, travel), one, travel), dahl_state)
        low_pass.dot(self._state, self._next)
        trend[:] = next_trend

    def skip(self, velocity: Array) -> None:
        """Pass over a sample whose motion is good but whose effort is not."""
        self._newest[_PREVIOUS_VELOCITY] = velocity

    def terms(self, ahead: float = 0.0) -> Terms:
        """Return the filtered terms, with the position that they will have in ``ahead`` s."""
        q = self._newest[_POSITION]
        if not self._robot.transmission.constant:
            self._follow_transmission(q.copy())
        rows = self._to_terms.dot(self._trend).reshape(-1, self._size)
        direction, v, a, _, imbalance, load, joint_v, joint_a, imbalance_rate, load_rate = rows
        then = q - (self.delay - ahead) * joint_v
        return Terms(
            direction,
            v,
            a,
            imbalance,
            imbalance_rate,
            load,
            load_rate,
            then,
            joint_v,
            joint_a,
            self._joint_from_motor,
        )

    def declare(self, payload: Payload, terms: Terms) -> None:
        """Set the robot's payload as if it had always been so, which leaves no transient."""
        motion = terms.position, terms.joint_velocity, terms.joint_acceleration
        before = link_torque(self._robot, *motion)
        self._robot.set_payload(payload)
        self._filtered.reshape(-1, self._size)[_LINKS] += link_torque(self._robot, *motion) - before

    def measured_torque(self) -> Array:
        """Return the filtered effort as joint torque, N m or N, shape (n,)."""
        return self._to_measured.dot(self._filtered)

    def validate_effort(self, time: float, conditioner: Conditioner) -> None:
        """Give the effort checks of ``conditioner`` a sample, if one is due at ``time``, s."""
        validator = conditioner.effort_check
        if time >= validator.next_time and not conditioner.velocity_check.is_unknown:
            sample = build_effort_sample(self._robot, self.terms(), self.measured_torque())
            validator.add_sample(time, sample)

    def set_outputs(self, drives: Drives, wrench_per_torque: Array) -> None:
        """Choose what `outputs` gives. ``wrench_per_torque``, shape (6, n), takes motor torques."""
        n = self._size
        self._outputs[n:] = wrench_per_torque
        weights = self._weights
        weights[0], weights[1], weights[2], weights[3] = drives
        weighted = (self._outputs[:, None] * weights).reshape(n + 6, -1)
        weighted.dot(self._to_drives, self._readout)

    def outputs(self) -> Array:
        """Return the external joint torque, then the wrench, shape (n + 6,)."""
        return self._readout.dot(self._filtered)

    def _follow_transmission(self, q: Array) -> None:
        """Rebuild whatever depends on the transmission's Jacobian at ``q``."""
        robot, n = self._robot, self._size
        drive = robot.transmission
        joint_from_motor, motor_from_joint = drive.jacobian(q), drive.inverse_jacobian(q)
        self._joint_from_motor = None if drive.direct else joint_from_motor
        self._travel_rate = motor_from_joint / robot.friction.presliding[:, None]
        self._outputs[:n] = motor_from_joint.T
        self._coefficients.clear()
        row = np.eye(_FILTERED_ROWS * n).reshape(_FILTERED_ROWS, n, -1)
        driver = self._driver
        measured = driver.gain[:, None] * row[_EFFORT] - driver.offset[:, None] * row[_ONE]
        self._to_measured = driver.joint_from_effort(q) @ measured
        imbalance = row[_LINKS] - row[_REMOVED_GRAVITY] - self._to_measured
        rates = [row[_VELOCITY], row[_ACCELERATION]]
        # The first five are what the fields of `Drives`, and then 1, multiply.
        self._to_terms = np.vstack(
            [
                row[_DAHL_STATE],
                *(motor_from_joint @ rate for rate in rates),
                row[_ONE],
                *(joint_from_motor.T @ torque for torque in (imbalance, row[_LINKS])),
                *rates,
            ]
        )
        self._to_drives = self._to_terms[: 5 * n]
        # The last rows take the two torques' rates from the second half of the low-pass's state.
        to_torques = self._to_terms[4 * n : 6 * n]
        self._to_terms = np.pad(self._to_terms, [(0, 2 * n), (0, row.shape[2])])
        self._to_terms[-2 * n :, row.shape[2] :] = to_torques
        # From velocity, the previous velocity and Dahl's state to the three rows after them.
        self._differences = np.zeros((3, 3 * n, 3 * n))
        fixed, per_time, per_rate = self._differences
        fixed[2 * n :, 2 * n :] = np.eye(n)
        per_time[n : 2 * n, :n] = per_time[2 * n :, :n] = self._travel_rate
        per_rate[:n, : 2 * n] = np.hstack([np.eye(n), -np.eye(n)])

    def _prepare(self, ticks: int) -> tuple[Array, Array]:
        """Return and keep a step's coefficients. With no step, the low-pass settles at once."""
        fixed, per_time, per_rate = self._differences
        if len(self._coefficients) * fixed.nbytes > _CACHE_BYTES:
            self._coefficients.clear()
        dt = max(ticks, 1) / _TICKS_PER_SECOND
        low_pass = transition(dt, self._bandwidth) if ticks else np.array([[0.0, 0, 1], [0, 0, 0]])
        self._coefficients[ticks] = low_pass, fixed + per_time * dt + per_rate / dt
        return self._coefficients[ticks]
