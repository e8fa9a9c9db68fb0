"""Random loads that do not depend on how the arm yields: pushes, and the parts that it carries."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robot_statics.estimation.scales import STANDARD_GRAVITY
from robot_statics.estimation.zero_phase import interpolated
from robot_statics.mechanics.frames import frame_pose, jacobian
from robot_statics.model.arrays import Array
from robot_statics.model.transmission import times
from robot_statics.sim.population.arms import Arm
from robot_statics.sim.population.sampling import TIME_STEP, Sampler, differentiate, normalize

_KINEMATICS_STRIDE = 8  # Rows between exact Jacobians; those between are interpolated.
_PUSH_WEIGHTS = {"tap": 2, "step": 4, "ramp": 2, "oscillation": 1.5, "drag": 2, "guiding": 1}


@dataclass(frozen=True)
class ToolPath:
    """The tool's kinematics at each row, in root axes.

    Attributes:
        jacobian: At the tool's origin, shape (row_count, 6, n).
        root_from_tool: Its rotation, shape (row_count, 3, 3).
        velocity: Of its origin, m/s, shape (row_count, 3).
    """

    jacobian: Array
    root_from_tool: Array
    velocity: Array

    def compute_torque(self, wrench_in_root: Array) -> Array:
        """Return JᵀF, shape (row_count, n), for a wrench of shape (row_count, 6)."""
        return np.einsum("tij,ti->tj", self.jacobian, wrench_in_root)


@dataclass(frozen=True)
class Pushes:
    """Contact forces at each row.

    Attributes:
        wrench_in_root: Of those at the tool, about its origin, N and N m, shape (row_count, 6).
        link_torque: The joint torque of those on other links, N m or N, shape (row_count, n).
        link_force: The size of the latter, N, shape (row_count,).
    """

    wrench_in_root: Array
    link_torque: Array
    link_force: Array


def compute_tool_path(arm: Arm, position: Array) -> ToolPath:
    """Return the tool's kinematics for joint positions of shape (row_count, n)."""
    coarse = position[::_KINEMATICS_STRIDE]
    J = _upsample(jacobian(arm.robot, coarse), len(position))
    rotation = _upsample(frame_pose(arm.robot, coarse)[:, :3, :3], len(position))
    return ToolPath(J, rotation, times(J[:, :3], differentiate(position)))


def draw_lever(sampler: Sampler, arm: Arm) -> Array:
    """Return the offset of a contact point from the tool's origin, m, shape (3,)."""
    length = sampler.draw_scale(0.004, 0.2) * sampler.draw_flag(0.75)
    return sampler.draw_direction() * arm.reach * length


def draw_pushes(
    sampler: Sampler, arm: Arm, position: Array, tool: ToolPath, start_time: float
) -> Pushes:
    """Return pushes on the tool and the links from ``start_time``, s; none if that is infinite."""
    row_count = len(position)
    pushes = Pushes(np.zeros((row_count, 6)), np.zeros_like(position), np.zeros(row_count))
    mean_gap, is_tapping = sampler.draw_scale(0.5, 20), sampler.draw_flag(0.3)
    link_probability, typical_size = sampler.choice([0, 0.15, 0.7]), sampler.draw_scale(0.02, 0.35)
    while start_time < (row_count - 2) * TIME_STEP:
        kind = "tap" if is_tapping else sampler.draw_key(_PUSH_WEIGHTS)
        duration = sampler.draw_scale(0.1, 1.5) if kind == "tap" else sampler.draw_scale(1, 120)
        rise_time = min(sampler.draw_scale(0.004, 0.8), duration / 2)
        if kind == "ramp":
            rise_time = min(duration, 40) * sampler.uniform(0.3, 0.9)
        fall_time = min(sampler.draw_scale(0.004, 1), duration - rise_time)
        rows, envelope = _compute_envelope(row_count, start_time, duration, rise_time, fall_time)
        size = arm.force_scale * min(typical_size * sampler.draw_factors(0.5), 0.7)
        force = _draw_force_shape(sampler, arm, kind, tool, rows) * envelope * size
        if kind in ("tap", "step") and len(arm.rating) > 2 and sampler.draw_flag(link_probability):
            pushes.link_torque[rows] += _draw_link_torque(sampler, arm, position[rows], force)
            pushes.link_force[rows] += np.linalg.norm(force, axis=1)
        else:
            moment = np.cross(tool.root_from_tool[rows] @ draw_lever(sampler, arm), force)
            if sampler.draw_flag(0.12):  # A couple, as from a screwdriver.
                lever = arm.reach * sampler.draw_scale(0.01, 0.15)
                moment += envelope * size * lever * sampler.draw_direction()
            pushes.wrench_in_root[rows] += np.hstack([force, moment])
        start_time += duration + 0.2 + sampler.exponential(mean_gap)
    return pushes


def draw_payload(
    sampler: Sampler, arm: Arm, row_count: int, *, has_tool: bool, has_parts: bool
) -> Array:
    """Return the undeclared mass, kg, and its first moment in the tool frame, shape (rows, 4)."""

    def draw_body(heaviest_share: float) -> Array:
        mass = arm.force_scale / STANDARD_GRAVITY * sampler.draw_scale(0.008, heaviest_share)
        return mass * np.r_[1, sampler.normal(0, sampler.draw_scale(0.01, 0.08) * arm.reach, 3)]

    payload = np.zeros((row_count, 4))
    if has_tool:  # A negative one is a declared part that is missing.
        payload += draw_body(0.22) if sampler.draw_flag(0.88) else -draw_body(0.08)
    start_time, mean_duration = sampler.uniform(-3, 25), sampler.draw_scale(3, 25)
    while has_parts and start_time < (row_count - 2) * TIME_STEP:
        duration, ramp_times = (
            4 + sampler.exponential(mean_duration),
            sampler.draw_scale(0.01, 0.6, 2),
        )
        rows, envelope = _compute_envelope(row_count, start_time, duration, *ramp_times)
        payload[rows] += envelope * draw_body(0.35)
        start_time += duration + 1 + sampler.exponential(mean_duration)
    return payload


def compute_payload_wrench(arm: Arm, tool: ToolPath, payload: Array) -> Array:
    """Return what `draw_payload`'s mass applies to the tool, in root axes, shape (rows, 6)."""
    acceleration = arm.true_robot.gravity - differentiate(tool.velocity)
    first_moment_in_root = times(tool.root_from_tool, payload[:, 1:])
    return np.hstack([payload[:, :1] * acceleration, np.cross(first_moment_in_root, acceleration)])


def _upsample(coarse: Array, row_count: int) -> Array:
    return interpolated(np.arange(row_count), _KINEMATICS_STRIDE * np.arange(len(coarse)), coarse)


def _compute_envelope(
    row_count: int, start_time: float, duration: float, rise_time: float, fall_time: float
) -> tuple[slice, Array]:
    """Return the rows of a trapezoid, and its values from 0 to 1, shape (rows, 1)."""
    first, last = np.clip(np.array([start_time, start_time + duration]) / TIME_STEP, 0, row_count)
    elapsed = TIME_STEP * np.arange(int(first), int(last))[:, None] - start_time
    envelope = np.minimum(elapsed / rise_time, (duration - elapsed) / fall_time).clip(0, 1)
    return slice(int(first), int(last)), envelope


def _draw_force_shape(sampler: Sampler, arm: Arm, kind: str, tool: ToolPath, rows: slice) -> Array:
    """Return a force of about unit size in root axes, shape (rows, 3)."""
    direction, velocity = sampler.draw_direction(), tool.velocity[rows]
    if sampler.draw_flag(0.2):  # A table pushes upwards.
        direction = sampler.choice([0, 0.3]) * direction - normalize(arm.robot.gravity)
    shape = np.tile(direction, (len(velocity), 1))
    if sampler.draw_flag(0.15):  # The load turns with the tool.
        shape = tool.root_from_tool[rows] @ direction
    if kind == "drag":
        heading = normalize(velocity, sampler.draw_scale(0.003, 0.05))
        return shape * sampler.random() * sampler.draw_flag(0.5) - heading
    if kind == "guiding":  # An admittance controller moves the tool along the force.
        return velocity / (np.sqrt(np.mean(velocity**2) * 3) + 0.02 * arm.reach)
    if kind == "oscillation" or sampler.draw_flag(0.3):
        noise = sampler.draw_lowpass_noise(shape.shape, sampler.draw_scale(0.1, 3), 2)
        mean = sampler.random() if kind == "oscillation" else 1
        return mean * shape + noise * sampler.uniform(0.05, 0.7 - 0.4 * mean)
    return shape


def _draw_link_torque(sampler: Sampler, arm: Arm, position: Array, force: Array) -> Array:
    """Return the joint torque of ``force`` at a random point of a link before the last one."""
    link_number, share = sampler.integers(2, len(arm.rating)), sampler.random()
    near, far = (
        jacobian(arm.robot, position[::_KINEMATICS_STRIDE], f"link{number}")
        for number in (link_number, link_number + 1)
    )
    J = _upsample((1 - share) * near + share * far, len(position))
    J[:, :, link_number:] = 0
    moment = np.cross(sampler.normal(0, 0.03 * arm.reach, 3), force)
    return np.einsum("tij,ti->tj", J, np.hstack([force, moment]))
