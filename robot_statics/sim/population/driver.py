"""What a driver reports of the true motion and torque, with the errors of its sensors."""

from __future__ import annotations

import numpy as np

from robot_statics.estimation.zero_phase import interpolated
from robot_statics.model.arrays import Array
from robot_statics.sim.population.sampling import TIME_STEP, Sampler, apply_lag, differentiate

_HOBBY_VELOCITY_RESOLUTION = 0.024  # rad/s, as a Dynamixel's 0.229 rpm.


def measure_effort(
    sampler: Sampler, kind: str, torque: Array, position: Array, rating: Array, bias: float
) -> Array:
    """Return the reported ``torque``, N m, shape (row_count, n), in drive coordinates.

    Args:
        sampler: The source of randomness.
        kind: Of the drives: sensor, geared or hobby.
        torque: The true one at the sensor or the motor.
        position: Of the drives, rad.
        rating: Of the drives, N m, shape (n,).
        bias: A factor on the gain error and the offset: 1, or less after a calibration.
    """
    shape, joint_count = torque.shape, len(rating)
    noise_range = {"sensor": (1e-4, 2.5e-3), "geared": (4e-4, 5e-3), "hobby": (1e-3, 1e-2)}[kind]
    # Small joints often have the electronics of large ones.
    level = rating * (rating.max() / rating) ** sampler.choice([0, 0.3, 0.7])
    level = level * sampler.draw_scale(*noise_range) * sampler.draw_factors(0.3, joint_count)
    speed = apply_lag(abs(differentiate(position)), 0.02)
    activity = np.tanh(speed / 0.03) * sampler.random() + speed * sampler.random()
    white = sampler.normal(size=shape) * (1 + sampler.choice([0, 0, 3]) * np.tanh(speed / 0.003))
    errors = white * sampler.draw_scale(0.15, 3) + sampler.normal(0, 4 * bias, joint_count)
    errors += activity * sampler.draw_lowpass_noise(shape, sampler.draw_scale(0.3, 10))
    errors += sampler.draw_lowpass_noise(shape, 0.05) * sampler.draw_scale(0.02, 0.4)
    errors += sampler.draw_ripple(position, 0.5, 6) * sampler.draw_scale(0.1, 2)
    errors += sampler.draw_ripple(position, 20, 400) * sampler.draw_scale(0.1, 1.5)
    crosstalk = sampler.normal(0, sampler.draw_scale(5e-4, 8e-3), (joint_count, joint_count))
    errors += (kind == "sensor") * (torque / rating) @ crosstalk * rating / level
    gain_error = sampler.draw_scale(*((0.02, 0.25) if kind == "hobby" else (0.002, 0.06))) * bias
    gain = sampler.draw_factors(gain_error) * sampler.draw_factors(0.7 * gain_error, joint_count)
    effort = gain * torque + level * errors
    if sampler.draw_flag(0.3):
        effort = apply_lag(effort, sampler.draw_scale(0.002, 0.025))
    # Effort and position are not sampled at the same instant.
    time = TIME_STEP * np.arange(len(effort))
    effort = interpolated(time - sampler.normal(0, sampler.draw_scale(5e-4, 0.012)), time, effort)
    if kind == "hobby":
        resolution = rating * sampler.draw_scale(5e-4, 6e-3)
        effort = np.round(effort / resolution) * resolution
    return effort


def add_simulated_noise(sampler: Sampler, torque: Array, rating: Array) -> Array:
    """Return ``torque`` as a simulator reports it: exactly, or with white noise."""
    level = rating * sampler.draw_scale(2e-4, 8e-3) * sampler.draw_flag(0.75)
    return torque + level * sampler.normal(size=torque.shape)


def measure_motion(
    sampler: Sampler, kind: str, position: Array, resolution: Array, rows: Array
) -> tuple[Array, Array]:
    """Return the reported position, rad, and velocity, rad/s, of the drives at ``rows``."""
    dither = sampler.normal(size=(len(rows), len(resolution))) * sampler.choice([0, 0.3])
    counted = np.round(position[rows] / resolution + dither) * resolution
    if sampler.draw_flag(0.15):  # The driver sends no velocity, so positions are differenced.
        return counted, np.diff(counted, axis=0, prepend=counted[:1]) / np.ptp(rows[:2]) / TIME_STEP
    velocity = differentiate(position)
    if sampler.draw_flag(0.8 if kind == "hobby" else 0.3):
        velocity = apply_lag(
            velocity, sampler.draw_scale(0.002, 0.05 if kind == "hobby" else 0.015)
        )
    velocity = velocity[rows]
    if kind == "hobby":
        return counted, np.round(velocity / _HOBBY_VELOCITY_RESOLUTION) * _HOBBY_VELOCITY_RESOLUTION
    noise_level = sampler.draw_scale(2e-5, 3e-3) * sampler.draw_flag(0.85)
    noise_level += sampler.draw_scale(5e-4, 0.02) * abs(velocity) * sampler.draw_flag(0.7)
    velocity = velocity + noise_level * sampler.normal(size=velocity.shape)
    if sampler.draw_flag(0.25):  # Some drivers report exactly zero at rest.
        velocity *= abs(velocity) > sampler.draw_scale(1e-4, 1e-3)
    return counted, velocity
