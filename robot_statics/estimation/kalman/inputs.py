"""The filter's inputs: the low-passed terms of the equation of motion, scaled by the arm's size.

Torque is in units of each motor's rating, and motion in rad of its joint, or in reaches if that is
prismatic. Force is in units of `Scales.force`, and a lever in units of `LEVER_UNIT` reaches.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pinocchio as pin

from robot_statics.estimation.observer import Drives, Terms
from robot_statics.estimation.regressor import motor_columns, motor_terms
from robot_statics.estimation.residual import reports_current
from robot_statics.estimation.scales import STANDARD_GRAVITY, arm_scales
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot

MOTOR_TERMS = (*motor_terms(), "slow_presliding", "offset")
"""Each motor's parameters. The last but one is the part of dry friction that reverses slowly."""
SLOW_PRESLIDING = 2e-3
"""Travel over which that part reverses, rad."""
LEVER_UNIT = 0.1
"""The unit of a lever, as a share of the reach."""

_MASS_SLACK = 0.02  # What even a massless link may hide, as a share of the moving mass.


class ArmConstants(NamedTuple):
    """What does not change while an arm runs. Flags are 0 or 1.

    Attributes:
        mask: 1 for each motor, shape (n,). Training pads arms with motors whose mask is 0.
        relative_rating: Each motor's rating over the largest, shape (n,).
        is_prismatic: Shape (n,).
        reports_current: Whether the effort's unit shows that it comes from the motors.
        is_calibrated: Whether the robot file states the friction.
        allows_moment: Whether a contact can apply a moment to the tool.
    """

    mask: Array
    relative_rating: Array
    is_prismatic: Array
    reports_current: Array
    is_calibrated: Array
    allows_moment: Array


class FilterInputs(NamedTuple):
    """The inputs of one update, or of many along a leading axis. Wrenches are in root axes.

    Attributes:
        period: Time since the last update, s. From ``filters.GAP`` on, the stream has restarted.
        is_learning: 1, or 0 while the model's corrections must stay as they are.
        residual: The external torque by the robot file's model, shape (n,).
        residual_rate: The rate of its part that is not friction, per s, shape (n,).
        load: The torque that moves the links, shape (n,).
        dry_friction: Its size by the robot file, shape (n,).
        travel: Of each motor since the last update, shape (n,).
        motor_regressor: Each motor's torque per unit of its `MOTOR_TERMS`, shape (n, 7).
        link_regressor: Torque per unit of each link's mass and first moment, shape (n, 4 n).
        jacobian: Torque per unit of wrench at the tool, shape (n, 6).
        payload_regressor: Wrench per unit of the payload's mass and first moment, shape (6, 4).
        tool_velocity: Of its origin, in reaches per s, shape (3,).
    """

    period: Array
    is_learning: Array
    residual: Array
    residual_rate: Array
    load: Array
    dry_friction: Array
    travel: Array
    motor_regressor: Array
    link_regressor: Array
    jacobian: Array
    payload_regressor: Array
    tool_velocity: Array


class InputScaler:
    """Turns one robot's terms into `FilterInputs`.

    Attributes:
        constants: Of the arm.
        torque_unit: Each motor's rating, N m or N, shape (n,).
        position_unit: Each motor's travel for a unit of motion, rad or m, shape (n,).
        wrench_unit: N and N m, shape (6,).
        payload_unit: Of its mass, kg, and its first moment in the tool frame, kg m, shape (4,).
        link_basis: All bodies' ten dynamic parameters per unit of the links' 4 n corrections.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot, scales, gear = robot, arm_scales(robot), robot.transmission.gear
        self._reach, lever = scales.reach, LEVER_UNIT * scales.reach
        self.torque_unit = scales.torque / gear
        self.position_unit = gear * np.where(robot.prismatic, scales.reach, 1.0)
        self.wrench_unit = scales.force * np.repeat([1, lever], 3)
        self.payload_unit = scales.force / STANDARD_GRAVITY * np.array([1, lever, lever, lever])
        self.link_basis = _compute_link_basis(robot, lever)
        rating = self.torque_unit * self.position_unit
        self.constants = ArmConstants(
            np.ones(len(gear)),
            rating / rating.max(),
            robot.prismatic.astype(float),
            np.array(reports_current(robot), float),
            np.array("friction.coulomb" in robot.settings, float),
            np.array(not robot.settings["estimate.force_only"], float),
        )

    def scale_terms(
        self,
        terms: Terms,
        period: Array,
        travel: Array,
        slow_direction: Array,
    ) -> FilterInputs:
        """Return the inputs for one instant's ``terms``, or for rows of them.

        Args:
            terms: Of the disturbance observer.
            period: Time since the last update, s.
            travel: Of the motors since then, in units of `position_unit`.
            slow_direction: Dahl's state for that travel and `SLOW_PRESLIDING`.
        """
        robot, unit = self._robot, self.torque_unit
        dry, viscous = robot.friction.levels(abs(terms.velocity), abs(terms.load))
        residual = Drives(dry, viscous, robot.rotor_inertia, 0 * dry).external_torque(terms)
        load, direction = terms.load / unit, terms.direction
        rates = terms.velocity / self.position_unit, terms.acceleration / self.position_unit
        extra_columns = np.stack([slow_direction - direction, np.ones_like(load)], axis=-1)
        links, J, payload = self._compute_kinematics(terms)
        tool_velocity = (terms.joint_velocity[..., None] * J[..., :3]).sum(axis=-2)
        if terms.joint_from_motor is not None:
            motor_from_joint_torque = terms.joint_from_motor.swapaxes(-1, -2)
            links, J = motor_from_joint_torque @ links, motor_from_joint_torque @ J
        return FilterInputs(
            period=period,
            is_learning=np.ones_like(period),
            residual=residual / unit,
            residual_rate=terms.imbalance_rate / unit,
            load=load,
            dry_friction=dry / unit + 0 * load,
            travel=travel,
            motor_regressor=np.concatenate(
                [motor_columns(direction, *rates, load), extra_columns], axis=-1
            ),
            link_regressor=links / unit[:, None],
            jacobian=J * (self.wrench_unit / unit[:, None]),
            payload_regressor=payload * (self.payload_unit / self.wrench_unit[:, None]),
            tool_velocity=tool_velocity / self._reach,
        )

    def _compute_kinematics(self, terms: Terms) -> tuple[Array, Array, Array]:
        """Return the links' regressor, Jᵀ and the payload's regressor, in SI units."""
        robot, tree = self._robot, self._robot.joint_map
        model, data, tool_id = robot.model, robot.data, robot.tool_id
        batch_shape = terms.position.shape[:-1]
        motion = (
            tree.positions(terms.position),
            tree.rates(terms.joint_velocity),
            tree.rates(terms.joint_acceleration),
        )
        rows = [
            (
                # This call leaves the accelerations in `data` that the next one reads.
                pin.computeJointTorqueRegressor(model, data, q, v, a).dot(self.link_basis),
                pin.frameBodyRegressor(model, data, tool_id)[:, :4],
                pin.computeFrameJacobian(model, data, q, tool_id, pin.LOCAL_WORLD_ALIGNED),
                data.oMf[tool_id].rotation.copy(),
            )
            for q, v, a in zip(*map(np.atleast_2d, motion), strict=True)
        ]
        links, on_payload, J, root_from_tool = map(np.array, zip(*rows, strict=True))
        links = tree.coupling.T @ links.reshape(len(rows), model.nv, -1)
        J = tree.gather(J.reshape(-1, 6, model.nv)).swapaxes(1, 2)
        payload = -(root_from_tool[:, None] @ on_payload.reshape(-1, 2, 3, 4))
        return (
            links.reshape(*batch_shape, *links.shape[1:]),
            J.reshape(*batch_shape, -1, 6),
            payload.reshape(*batch_shape, 6, 4),
        )


def _compute_link_basis(robot: Robot, lever: float) -> Array:
    """Return the bodies' parameters per unit of each link's mass and of shifts by ``lever``, m.

    The link that carries the tool has none: what it weighs beyond the URDF is payload.
    """
    model, joint_count = robot.model, len(robot.joints)
    links = robot.copy({"payload.mass": 0}).model.inertias
    slack = _MASS_SLACK * sum(links[body].mass for body in robot.moving_bodies)
    basis = np.zeros((model.njoints - 1, 10, joint_count, 4))
    for index, body in enumerate(map(model.getJointId, robot.joints)):
        if body != robot.body_of(None):
            mass, centre, tensor = links[body].mass + slack, links[body].lever, links[body].inertia
            centred, *shifted = (
                pin.Inertia(mass, centre + shift, tensor).toDynamicParameters()
                for shift in lever * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
            )
            by_shift = np.subtract(shifted[:3], shifted[3:]) / 2
            basis[body - 1, :, index] = np.vstack([centred, by_shift]).T
    return basis.reshape(-1, 4 * joint_count)
