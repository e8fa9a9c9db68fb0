"""The Kalman filter for one robot: the observer's terms in, results in SI units out."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from robot_statics.estimation.filters import GAP
from robot_statics.estimation.kalman.backend import NUMPY
from robot_statics.estimation.kalman.inputs import (
    MOTOR_TERMS,
    SLOW_PRESLIDING,
    FilterInputs,
    InputScaler,
)
from robot_statics.estimation.kalman.network import Weights
from robot_statics.estimation.kalman.readout import read_out
from robot_statics.estimation.kalman.state import create_state, get_layout
from robot_statics.estimation.kalman.update import update_filter
from robot_statics.estimation.observer import Drives, Terms
from robot_statics.model.arrays import Array
from robot_statics.model.friction import Friction
from robot_statics.model.robot import Robot


class FilterResult(NamedTuple):
    """One update's results. Torques are the motors', N m or N, shape (n,).

    Attributes:
        residual: The external torque by the robot file's model.
        drives: With these, the terms give ``external_torque``.
        external_torque: By the corrected model.
        model_sigma: The standard deviation that the corrections add to it.
        wrench_in_root: On the tool, with the undeclared payload's, N and N m, shape (6,).
        wrench_covariance: Of that wrench, shape (6, 6).
        wrench_gain: Its change per unit of external torque, shape (6, n).
        contact_logit: The log odds that something touches the arm.
        contact_torque: Of that contact, wherever it is.
        contact_torque_variance: Of that torque.
        payload: The undeclared mass, kg, and its first moment in the tool frame, kg m, shape (4,).
        payload_sigma: Their standard deviations, shape (4,).
    """

    residual: Array
    drives: Drives
    external_torque: Array
    model_sigma: Array
    wrench_in_root: Array
    wrench_covariance: Array
    wrench_gain: Array
    contact_logit: float
    contact_torque: Array
    contact_torque_variance: Array
    payload: Array
    payload_sigma: Array


class WrenchFilter:
    """Holds the filter's state between updates.

    Attributes:
        scaler: The units of the state.
        state: After the last update.
        layout: Of the state vector.
        is_payload_reported: Whether the undeclared payload counts as an external load.
    """

    def __init__(self, robot: Robot, weights: Weights) -> None:
        """Start from the prior."""
        self._robot, self._weights, self.scaler = robot, weights, InputScaler(robot)
        self.state = create_state(np, weights, self.scaler.constants)
        self.layout, self.is_payload_reported = get_layout(len(robot.joints)), True
        self._time, self._position = -math.inf, np.zeros(len(robot.joints))
        self._slow_direction = np.zeros(len(robot.joints))

    def restart(self) -> None:
        """Treat the next update as the first after a gap. What was learnt stays."""
        self._time = -math.inf

    def declare_payload(self, change: Array, *, is_measured: bool) -> None:
        """Follow a ``change`` of the declared mass, kg, and first moment, kg m, shape (4,).

        The whole payload stays the same. Unless the change ``is_measured`` by this filter, the
        real one may have changed with it, so its covariance widens.
        """
        shift = np.zeros_like(self.state.mean)
        shift[self.layout.payload] = change / self.scaler.payload_unit
        covariance = self.state.covariance + np.outer(shift, shift) * (not is_measured)
        self.state = self.state._replace(mean=self.state.mean - shift, covariance=covariance)

    def update(self, time: float, terms: Terms, *, is_learning: bool) -> FilterResult:
        """Return the results for the observer's ``terms`` at the stamp ``time``, s."""
        scaler, arm, unit = self.scaler, self.scaler.constants, self.scaler.torque_unit
        inputs = self._scale_terms(time, terms)._replace(is_learning=np.array(float(is_learning)))
        self.state, result = update_filter(NUMPY, self._weights, arm, self.state, inputs)
        external_torque = result.external_torque
        if not self.is_payload_reported:
            external_torque = self.state.history.torque
            result = result._replace(wrench=result.contact_wrench)
        readout = read_out(NUMPY, self._weights, arm, inputs, result)
        payload_sigma = np.sqrt(abs(self.state.covariance.diagonal()[self.layout.payload]))
        payload_sigma[0] = readout.mass_sigma
        wrench_unit = scaler.wrench_unit
        return FilterResult(
            residual=inputs.residual * unit,
            drives=self._compute_drives(terms, external_torque * unit),
            external_torque=external_torque * unit,
            model_sigma=np.sqrt(result.model_variance) * unit,
            wrench_in_root=readout.wrench * wrench_unit,
            wrench_covariance=readout.covariance * wrench_unit * wrench_unit[:, None],
            wrench_gain=readout.gain * (wrench_unit[:, None] / unit),
            contact_logit=float(result.contact_logit),
            contact_torque=readout.contact_torque * unit,
            contact_torque_variance=readout.contact_torque_variance * unit**2,
            payload=self.state.mean[self.layout.payload] * scaler.payload_unit,
            payload_sigma=payload_sigma * scaler.payload_unit,
        )

    def _scale_terms(self, time: float, terms: Terms) -> FilterInputs:
        period, step = min(abs(time - self._time), GAP), terms.position - self._position
        self._time, self._position = time, terms.position
        step = ((step + math.pi) % math.tau - math.pi) * (period < GAP)  # Angles may wrap.
        travel = self._robot.transmission.motor_velocity(terms.position, step)
        travel = travel / self.scaler.position_unit
        # Dahl's law, stepped implicitly as in `filters.dahl_states`.
        self._slow_direction = (SLOW_PRESLIDING * self._slow_direction + travel) / (
            SLOW_PRESLIDING + abs(travel)
        )
        return self.scaler.scale_terms(terms, np.array(period), travel, self._slow_direction)

    def _compute_drives(self, terms: Terms, external_torque: Array) -> Drives:
        """Return the corrected drives. Their offset holds all that changes slowly."""
        robot, unit, position_unit = self._robot, self.scaler.torque_unit, self.scaler.position_unit
        motors = self.state.mean[self.layout.motors].reshape(len(MOTOR_TERMS), -1)
        corrections = dict(zip(MOTOR_TERMS, motors, strict=True))
        speed, load = abs(terms.velocity), abs(terms.load)
        dry, viscous = robot.friction.levels(speed, load)
        added = Friction(corrections, speed).levels(speed / position_unit, load / unit)
        drives = Drives(
            dry + unit * (added[0] - corrections["slow_presliding"]),
            viscous + unit / position_unit * added[1],
            robot.rotor_inertia + unit / position_unit * corrections["rotor_inertia"],
            0 * unit,
        )
        return drives._replace(offset=external_torque - drives.external_torque(terms))
