"""The inputs of the effort checks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pinocchio as pin

from robot_statics.mechanics.frames import frame_jacobian
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot


class Ratings(NamedTuple):
    """An arm's rated joint torques (N m or N, shape (n,)), reach (m) and tool force (N)."""

    torque: Array
    reach: float
    force: float


class EffortSample(NamedTuple):
    """Low-passed joint-side signals in SI units, each of shape (n,) or (samples, n).

    Attributes:
        position: Of the joints.
        velocity: Of the joints.
        acceleration: Of the joints.
        measured: Effort as joint torque, by the declared gain and offset.
        rigid: The torque of the links and the declared payload, as effort would report it.
        modelled: ``rigid`` with the robot file's friction and rotor inertia.
        gravity: The part of ``rigid`` that is due to gravity and springs.
    """

    position: Array
    velocity: Array
    acceleration: Array
    measured: Array
    rigid: Array
    modelled: Array
    gravity: Array


def normalize_sample(robot: Robot, ratings: Ratings, sample: EffortSample) -> EffortSample:
    """Return one sample per reported channel, with torques as fractions of the rating.

    If the driver reports motors, a channel is a motor, scaled by its gear ratio to a joint's size.
    The position stays that of the joints.
    """
    position, velocity, acceleration, *torques = sample
    if _is_motor_side(robot):
        drive = robot.transmission
        velocity, acceleration = (
            drive.motor_velocity(position, rate) / drive.gear for rate in (velocity, acceleration)
        )
        torques = [drive.motor_torque(position, torque) * drive.gear for torque in torques]
    return EffortSample(position, velocity, acceleration, *np.divide(torques, ratings.torque))


def compute_driver_jacobian(robot: Robot, position: Array, frame_id: int) -> Array:
    """Return a frame's Jacobian in root axes for the reported channels, shape (..., 6, n)."""
    jacobian = frame_jacobian(robot, position, frame_id, pin.LOCAL_WORLD_ALIGNED)
    drive = robot.transmission
    return jacobian @ drive.jacobian(position) * drive.gear if _is_motor_side(robot) else jacobian


def compute_motor_coupling(robot: Robot, position: Array) -> Array:
    """Return each motor's rate, scaled to a joint's size, per reported one; shape (..., n, n)."""
    drive = robot.transmission
    if _is_motor_side(robot):
        return np.eye(len(drive.gear))
    return drive.inverse_jacobian(position) / drive.gear[:, None]


def _is_motor_side(robot: Robot) -> bool:
    return robot.settings["joint_states_side"] == "motor" and not robot.transmission.direct
