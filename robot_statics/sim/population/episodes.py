"""Episodes: an arm, its task and its loads, simulated to a stream of joint states with the truth.

The drives are simulated about the reference motion. The effort then follows from the inverse
dynamics of the motion that resulted, so it agrees with the true loads whatever the drives did.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import signal

from robot_statics.mechanics.dynamics import link_torque, mass_matrix
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Recording
from robot_statics.sim.population import loads
from robot_statics.sim.population.arms import draw_arm
from robot_statics.sim.population.driver import add_simulated_noise, measure_effort, measure_motion
from robot_statics.sim.population.drives import (
    DriveInputs,
    DriveResponse,
    draw_drives,
    follow_exactly,
    simulate_drives,
)
from robot_statics.sim.population.motions import draw_motion
from robot_statics.sim.population.sampling import (
    TIME_STEP,
    Sampler,
    apply_lag,
    differentiate,
    normalize,
)

DRIVE_WEIGHTS = {"geared": 50, "sensor": 29, "hobby": 16, "ideal": 5}
"""How often each kind of drive occurs. An ideal one is a simulation of the URDF, without noise."""

SOURCE_WEIGHTS = {"hardware": 82, "simulator": 12, "script": 6}
"""How often a stream comes from each source. A scripted arm follows its reference exactly."""

_LEAD_IN_TIME = 4.0  # The most that is simulated before a stream starts, s.
_MAX_CONTACT_FREQUENCY = 0.5 / TIME_STEP  # The surface is integrated explicitly, rad/s.


@dataclass(frozen=True)
class Episode:
    """A stream of joint states, with the truth at each of its rows. Vectors are in root axes.

    Attributes:
        seed: Gives the same episode again.
        drive_kind: A key of `DRIVE_WEIGHTS`.
        chain: The name of the arm's kinematic structure.
        robot: The description and the settings that the estimator gets.
        recording: The joint states.
        contact_wrench: Of contacts at the tool, about its origin, N and N m, shape (row_count, 6).
        payload_wrench: The same for the undeclared payload.
        payload_mass: The undeclared mass, kg, shape (row_count,).
        link_force: The size of a contact force on another link, N, shape (row_count,).
        external_torque: The joint torque of all of these, N m or N, shape (row_count, n).
        friction_scale: Friction over its nominal value, shape (row_count,).
        dry_friction: The nominal one that effort includes, as a share of the rating, shape (n,).
    """

    seed: int
    drive_kind: str
    chain: str
    robot: Robot
    recording: Recording
    contact_wrench: Array
    payload_wrench: Array
    payload_mass: Array
    link_force: Array
    external_torque: Array
    friction_scale: Array
    dry_friction: Array


def simulate_episodes(
    seeds: Iterable[int], duration: float, *, min_rate: float = 25.0, is_free: bool = False
) -> list[Episode]:
    """Return an episode for each seed. Some twenty at once take the least time for each.

    Args:
        seeds: An episode depends on its seed and these arguments, and not on the other seeds.
        duration: Of each stream, s.
        min_rate: The lowest rate of a stream, Hz.
        is_free: Whether to leave out all contacts and picked parts.
    """
    simulations = [_Simulation(seed, duration, is_free) for seed in seeds]
    drives = [simulation.drives for simulation in simulations]
    inputs = [simulation.compute_drive_inputs() for simulation in simulations]
    results = zip(simulations, inputs, simulate_drives(drives, inputs), strict=True)
    return [each.record_episode(driven, response, min_rate) for each, driven, response in results]


class _Simulation:
    """One episode's draws, from before the drives are simulated until its stream is recorded."""

    def __init__(self, seed: int, duration: float, is_free: bool) -> None:
        self._seed, self._duration = seed, duration
        self._sampler = sampler = Sampler(seed)
        self._kind = kind = sampler.draw_key(DRIVE_WEIGHTS)
        self._source = sampler.draw_key(
            SOURCE_WEIGHTS | ({"hardware": 0} if kind == "ideal" else {})
        )
        self._is_hardware = self._source == "hardware"
        self._is_calibrated = kind != "ideal" and sampler.draw_flag(0.18)
        self._bias = 0.0 if kind == "ideal" else 0.2 if self._is_calibrated else 1.0
        model_error = sampler.draw_scale(*((0.05, 0.55) if kind == "hobby" else (0.015, 0.4)))
        model_error *= self._bias * (self._is_hardware or sampler.draw_flag(0.7))
        self._arm = arm = draw_arm(sampler, is_hobby=kind == "hobby", model_error=model_error)
        self._joint_from_drive = np.linalg.inv(arm.drive_from_joint)
        row_count = round((duration + _LEAD_IN_TIME) / TIME_STEP)
        self._motion = motion = draw_motion(
            sampler, arm, row_count, has_surfaces=not is_free and sampler.draw_flag(0.85)
        )
        self._tool = loads.compute_tool_path(arm, motion.position)
        start_times = {"never": np.inf, "before": 0, "early": 2 + sampler.draw_scale(0.3, 8)}
        start_times["late"] = sampler.uniform(8, 40)
        weights = {"never": 30, "before": 30 if kind == "ideal" else 2.5, "early": 22, "late": 45}
        start_time = np.inf if is_free else start_times[sampler.draw_key(weights)]
        self._pushes = loads.draw_pushes(sampler, arm, motion.position, self._tool, start_time)
        has_tool, has_parts = sampler.draw_flag(0.1 + 0.35 * self._bias), sampler.draw_flag(0.25)
        self._payload = loads.draw_payload(
            sampler, arm, row_count, has_tool=has_tool, has_parts=has_parts and not is_free
        )
        self._inertia = self._to_drives(
            self._to_drives(mass_matrix(arm.true_robot, motion.position[0])).T
        )
        self.drives = draw_drives(
            sampler, kind, arm.rating, self._inertia.diagonal(), is_hardware=self._is_hardware
        )
        self._friction_scale = self._draw_friction_scale()
        self._reference = motion.position @ arm.drive_from_joint.T + self._draw_dither()
        self._surface_wrench = np.zeros((row_count, 6))  # Per unit of normal force.
        self._vibration = np.zeros_like(self._reference)

    def compute_drive_inputs(self) -> DriveInputs:
        """Return what acts on the drives along the reference."""
        sampler, arm, tool, position = self._sampler, self._arm, self._tool, self._motion.position
        pushes = tool.compute_torque(self._pushes.wrench_in_root) + self._pushes.link_torque
        payload = tool.compute_torque(loads.compute_payload_wrench(arm, tool, self._payload))
        # Some servos are so stiff that a push shows in the effort alone.
        external = self._to_drives(payload + pushes * sampler.draw_flag(0.85))
        links = self._to_drives(_compute_link_torque(arm.true_robot, position))
        velocity = differentiate(self._reference)
        acceleration = differentiate(velocity)
        if self._is_hardware:
            self._vibration = self._draw_vibration(velocity, external)
        carried = links - external + self._vibration
        # A feedforward model is never exact, and hobby servos have none.
        has_feedforward = self._kind != "hobby" and sampler.draw_flag(0.75)
        feedforward = has_feedforward * sampler.draw_factors(0.1, len(arm.rating))
        rotors = self.drives.rotor_inertia * acceleration
        disturbance = feedforward * (links + rotors) - carried - rotors
        ripple = sampler.draw_scale(0.004, 0.06) * sampler.draw_ripple(self._reference, 1, 30)
        ripple += sampler.draw_scale(0.004, 0.08) * sampler.draw_ripple(self._reference, 30, 400)
        scale = self._friction_scale[:, None] * (1 + ripple * self._is_hardware)
        scale *= self._kind != "ideal"
        return DriveInputs(velocity, disturbance, carried, scale, *self._place_surfaces())

    def record_episode(
        self, inputs: DriveInputs, response: DriveResponse, min_rate: float
    ) -> Episode:
        """Return the stream that the driver reports for the drives' ``response`` to ``inputs``."""
        sampler, arm, kind = self._sampler, self._arm, self._kind
        if self._source == "script":
            response = follow_exactly(sampler, self.drives, inputs)
        drive_position = self._reference + response.error
        position = drive_position @ self._joint_from_drive.T
        tool = loads.compute_tool_path(arm, position)
        contact = self._pushes.wrench_in_root + self._surface_wrench * response.normal_force
        payload = loads.compute_payload_wrench(arm, tool, self._payload)
        external = tool.compute_torque(contact + payload) + self._pushes.link_torque
        # A joint sensor sees only the bearings and seals.
        sensed_share = sampler.draw_scale(0.005, 0.12) * self._is_hardware
        drive_share = {"sensor": sensed_share, "ideal": 0.0}.get(kind, 1.0)
        velocity = differentiate(drive_position)
        losses = self.drives.rotor_inertia * differentiate(velocity) + response.friction
        effort = self._to_drives(_compute_link_torque(arm.true_robot, position) - external)
        effort += drive_share * losses + self._vibration

        strides = {"hobby": [1, 2, 4, 5, 8, 10], "ideal": [1]}.get(kind, [1, 1, 1, 2, 2, 3, 4, 8])
        stride = sampler.choice([each for each in strides if each * TIME_STEP * min_rate <= 1])
        first_row = int(sampler.uniform(1, _LEAD_IN_TIME) / TIME_STEP)
        rows = np.arange(first_row, first_row + round(self._duration / TIME_STEP), stride)
        reported = drive_position[rows], velocity[rows]
        if self._is_hardware:
            effort = measure_effort(sampler, kind, effort, drive_position, arm.rating, self._bias)
            reported = measure_motion(sampler, kind, drive_position, self.drives.resolution, rows)
        elif kind != "ideal":
            effort = add_simulated_noise(sampler, effort, arm.rating)
        robot = arm.robot.copy(self._draw_settings(drive_share))
        recording = Recording(
            TIME_STEP * (rows - first_row),
            reported[0] @ self._joint_from_drive.T,
            reported[1] @ self._joint_from_drive.T,
            effort[rows] @ arm.drive_from_joint / robot.per_joint("effort.gain"),
            name=f"episode {self._seed}",
        )
        return Episode(
            seed=self._seed,
            drive_kind=kind,
            chain=arm.chain,
            robot=robot,
            recording=recording,
            contact_wrench=contact[rows],
            payload_wrench=payload[rows],
            payload_mass=self._payload[rows, 0],
            link_force=self._pushes.link_force[rows],
            external_torque=external[rows],
            friction_scale=self._friction_scale[rows],
            dry_friction=drive_share * self.drives.coulomb / arm.rating,
        )

    def _to_drives(self, joint_torque: Array) -> Array:
        return joint_torque @ self._joint_from_drive

    def _draw_friction_scale(self) -> Array:
        """Return the effect of temperature: gears warm up in motion, and may cool in a stop."""
        sampler, position = self._sampler, self._motion.position
        is_resting = ~differentiate(position).any(axis=1)
        motion_time = np.cumsum(~is_resting) * TIME_STEP
        warm_up = 1 - np.exp(-motion_time / sampler.draw_scale(40, 600))
        scale = 1 - sampler.draw_scale(0.01, 0.3) * warm_up
        if sampler.draw_flag(0.3):  # A break is shortened to a second.
            is_cooling = is_resting & (np.arange(len(scale)) > sampler.integers(len(scale)))
            scale *= 1 + sampler.uniform(-0.15, 0.4) * (np.cumsum(is_cooling) * TIME_STEP).clip(
                0, 1
            )
        return scale

    def _draw_dither(self) -> Array:
        """Return an oscillation of the reference, rad, as from an outer loop or a limit cycle."""
        sampler, shape, is_hobby = self._sampler, self._motion.position.shape, self._kind == "hobby"
        if not (self._is_hardware and sampler.draw_flag(0.5 if is_hobby else 0.15)):
            return np.zeros(shape)
        amplitude = sampler.draw_scale(3e-4, 4e-3) if is_hobby else sampler.draw_scale(1e-5, 2e-4)
        envelope = (sampler.draw_lowpass_noise(shape, 0.1, 2) + sampler.normal(0, 0.7)).clip(0, 1)
        noise = sampler.draw_bandpass_noise(shape, sampler.uniform(1.5, 6))
        return amplitude * envelope * apply_lag(apply_lag(noise, 0.02), 0.02)

    def _draw_vibration(self, velocity: Array, external: Array) -> Array:
        """Return the torque of the links' elastic motion, which the encoders do not see, N m."""
        sampler, shape = self._sampler, velocity.shape
        frequency = sampler.draw_scale(2.5, 22)
        resonator = signal.iirpeak(frequency, sampler.uniform(1.5, 8), fs=1 / TIME_STEP)
        # Gear errors excite the structure in motion, and so do rare jolts.
        speed = apply_lag(np.linalg.norm(velocity, axis=1, keepdims=True), 0.15)
        ceiling = 1.5 if self._kind == "hobby" else 0.25
        shaking = sampler.draw_bandpass_noise(shape, frequency) * sampler.draw_scale(0.005, ceiling)
        shaking *= np.sqrt(speed) * np.exp(0.5 * sampler.draw_lowpass_noise((len(speed), 1), 0.3))
        jolt_rate = sampler.draw_scale(0.02, 0.5) * sampler.draw_flag(0.3)
        jolts = (sampler.random(speed.shape) < jolt_rate * TIME_STEP) * np.tanh(5 * speed)
        jolts = jolts * sampler.normal(0, sampler.draw_scale(2, 30), shape)
        excitation = (differentiate(velocity) + jolts) @ self._inertia + external - external[0]
        ringing = signal.lfilter(*resonator, excitation, axis=0) * sampler.draw_scale(0.03, 1.2)
        return ringing + shaking @ self._inertia

    def _place_surfaces(self) -> tuple[Array, Array, Array]:
        """Return the last three fields of `DriveInputs`, and fill in the surfaces' wrench."""
        sampler, tool = self._sampler, self._tool
        force, gradient = np.zeros((len(self._reference), 1)), np.zeros_like(self._reference)
        for rows, normal, stiffness, depth in self._motion.surfaces:
            along_normal = self._to_drives(normal @ tool.jacobian[rows, :3])
            mobility = (along_normal**2 / self.drives.inertia).sum(axis=1).max()
            stiffness = min(stiffness, _MAX_CONTACT_FREQUENCY**2 / (mobility + 1e-9))
            force[rows, 0], gradient[rows] = stiffness * depth, stiffness * along_normal
            sliding = tool.velocity[rows] - np.outer(tool.velocity[rows] @ normal, normal)
            coefficient = sampler.uniform(0, 0.6) * sampler.draw_flag(0.8)
            direction = normal - coefficient * normalize(sliding, 0.003)
            moment = np.cross(loads.draw_lever(sampler, self._arm), direction)
            self._surface_wrench[rows] = np.hstack([direction, moment])
        return force, gradient, self._to_drives(tool.compute_torque(self._surface_wrench))

    def _draw_settings(self, drive_share: float) -> dict[str, Any]:
        """Return the robot file's keys: the gains, and friction if it is calibrated or guessed."""
        sampler, drives, arm = self._sampler, self.drives, self._arm
        current_probability = {"geared": 0.55, "hobby": 0.9, "ideal": 0.1}.get(self._kind, 0)
        gain = 10.0 if sampler.draw_flag(current_probability) else 1.0
        if not self._is_calibrated:
            return {"effort.gain": gain}
        motor_unit = arm.robot.transmission.gear * arm.joint_unit
        error = sampler.draw_factors(0.1) * sampler.draw_factors(0.08, (5, len(motor_unit)))
        # θ̇^p is close to a mixture of √θ̇ and θ̇.
        linear_share = 2 * drives.viscous_exponent - 1
        coefficients = {
            "friction.coulomb": drives.coulomb / motor_unit,
            "friction.load": drives.load_friction.clip(0, 0.6),
            "friction.sqrt_speed": drives.viscous * (1 - linear_share) / motor_unit**1.5,
            "friction.viscous": drives.viscous * linear_share / motor_unit**2,
            "drives.rotor_inertia": drives.rotor_inertia
            / (motor_unit * arm.robot.gearbox_ratio) ** 2,
        }
        return {"effort.gain": gain} | {
            key: (drive_share * value * factor).tolist()
            for (key, value), factor in zip(coefficients.items(), error, strict=True)
        }


def _compute_link_torque(robot: Robot, position: Array) -> Array:
    velocity = differentiate(position)
    return link_torque(robot, position, velocity, differentiate(velocity))
