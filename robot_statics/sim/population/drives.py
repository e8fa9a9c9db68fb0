"""Position servos with friction, in closed loop with an elastic surface.

Each drive's tracking error δ obeys

    inertia · δ̈ = PID(δ) + disturbance + contact - friction(θ̇),        θ = reference + δ

Dry friction is a stiff spring that slips, in parallel with a soft element that follows Dahl's law.
So a standing drive sticks, winds up and hunts, and a slow one moves by stick-slip. All quantities
are in the drive coordinates of `Arm`: rad and N m.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robot_statics.model.arrays import Array
from robot_statics.sim.population.sampling import TIME_STEP, Sampler

_MIN_VISCOUS_SPEED = 0.003  # Keeps the slope of a power law finite at rest, rad/s.


class Drives(NamedTuple):
    """The parameters of an arm's drives. Each has shape (n,), or (arm_count, n) in a batch.

    Attributes:
        inertia: Of the links and the rotor, kg m².
        rotor_inertia: Of the rotor alone, kg m².
        stiffness: The proportional gain, N m/rad.
        damping: The derivative gain, N m s/rad.
        integral_gain: N m/(rad s).
        resolution: Of the encoder, rad. The integrator sees the rounded error.
        coulomb: Dry friction without load, N m.
        load_friction: Added dry friction per unit of torque carried.
        stribeck: The relative change of dry friction at rest.
        stribeck_speed: At which that change fades, rad/s.
        asymmetry: The relative excess of dry friction in the positive direction.
        viscous: Friction at 1 rad/s, N m.
        viscous_exponent: Of the speed in that friction.
        presliding: Travel over which the stiff element loads, rad.
        soft_presliding: The same for the soft element.
        soft_share: The soft element's part of dry friction.
        initial_state: Of both elements, from -1 to 1.
    """

    inertia: Array
    rotor_inertia: Array
    stiffness: Array
    damping: Array
    integral_gain: Array
    resolution: Array
    coulomb: Array
    load_friction: Array
    stribeck: Array
    stribeck_speed: Array
    asymmetry: Array
    viscous: Array
    viscous_exponent: Array
    presliding: Array
    soft_presliding: Array
    soft_share: Array
    initial_state: Array


class DriveInputs(NamedTuple):
    """What acts on the drives. Each has shape (row_count, n), or (row_count, arm_count, n).

    Attributes:
        velocity: Of the reference, rad/s.
        disturbance: The torque that the feedforward does not cancel, N m.
        carried: The torque that the gears carry, without the surface's, N m.
        friction_scale: The factor on all friction from temperature and position.
        surface_force: The normal force if the drives followed exactly, N, with a last axis of 1.
            It is negative away from the surface.
        surface_gradient: How much that force falls for each drive's error, N/rad.
        surface_torque: The torque for a normal force of 1 N, m.
    """

    velocity: Array
    disturbance: Array
    carried: Array
    friction_scale: Array
    surface_force: Array
    surface_gradient: Array
    surface_torque: Array


class DriveResponse(NamedTuple):
    """The tracking error, rad, the friction, N m, and the normal force, N, shaped as the inputs."""

    error: Array
    friction: Array
    normal_force: Array


def draw_drives(
    sampler: Sampler, kind: str, rating: Array, link_inertia: Array, *, is_hardware: bool
) -> Drives:
    """Return drives of the ``kind`` ideal, sensor, geared or hobby, for a ``rating`` in N m.

    Unless ``is_hardware``, they have only a simulator's Coulomb and viscous friction.
    """
    joint_count = len(rating)

    def draw(low: float, high: float, spread: float = 0.3) -> Array:
        return sampler.draw_scale(low, high) * sampler.draw_factors(spread, joint_count)

    coulomb, rotor = rating * draw(0.012, 0.16), rating * draw(0.002, 0.04)
    viscous = coulomb * draw(0.1, 3.5)
    if kind == "geared" and sampler.draw_flag(0.15):  # Mostly rotor inertia and viscous friction.
        coulomb, rotor = rating * draw(0.004, 0.08), rating * draw(0.04, 0.8, 0.2)
        viscous = rating * draw(0.05, 1.2, 0.2)
    elif kind == "geared" and sampler.draw_flag(0.08):  # Nearly direct drive.
        coulomb, viscous = rating * draw(0.001, 0.015), rating * draw(0.001, 0.02)
    inertia = link_inertia + rotor
    error_at_rating = {"hobby": (0.02, 0.3), "sensor": (0.002, 0.12)}.get(kind, (0.0008, 0.03))
    stiffness = np.minimum(rating / draw(*error_at_rating), inertia * 150**2)
    frequency, damping_ratio = np.sqrt(stiffness / inertia), draw(0.35, 1.2, 0.1)
    has_integrator = sampler.draw_flag({"hobby": 0.3, "sensor": 0.5}.get(kind, 0.92))
    integral_rate = np.minimum(draw(0.7, 35), 0.4 * damping_ratio * frequency) * has_integrator
    detail = float(is_hardware)
    presliding = draw(1e-5, 5e-4) if detail else draw(1e-7, 1e-5)
    stable_presliding = 3 * coulomb * TIME_STEP**2 / inertia  # The soft element is explicit.
    return Drives(
        inertia=inertia,
        rotor_inertia=rotor,
        stiffness=stiffness,
        damping=2 * damping_ratio * frequency * inertia,
        integral_gain=integral_rate * stiffness,
        resolution=np.full(joint_count, 1.53e-3) if kind == "hobby" else draw(2e-7, 1e-4, 0),
        coulomb=coulomb,
        load_friction=detail * draw(0.04, 0.4) if kind == "hobby" else detail * draw(0.01, 0.2),
        stribeck=detail * sampler.uniform(-0.3, 0.6) * sampler.draw_flag(0.6) * draw(1, 1, 0.2),
        stribeck_speed=draw(0.003, 0.15),
        asymmetry=detail * sampler.normal(0, 0.05, joint_count),
        viscous=viscous,
        viscous_exponent=np.full(joint_count, 1 - detail * sampler.uniform(0, 0.5)),
        presliding=presliding,
        soft_presliding=np.maximum(draw(1e-4, 5e-3, 0.4), stable_presliding),
        soft_share=detail * (sampler.uniform(0, 0.8) * draw(1, 1, 0.15)).clip(0, 0.9),
        initial_state=sampler.uniform(-1, 1, joint_count) * sampler.draw_flag(0.85),
    )


def simulate_drives(drives: list[Drives], inputs: list[DriveInputs]) -> list[DriveResponse]:
    """Return each arm's response. Arms are stepped together, which NumPy does much faster."""
    joint_counts = [len(arm.inertia) for arm in drives]

    def stack(arrays: Any, mode: Any) -> Array:
        width = max(array.shape[-1] for array in arrays)
        padded = [
            np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, width - array.shape[-1])], mode)
            for array in arrays
        ]
        return np.stack(padded, axis=-2)

    batch = _integrate(
        Drives(*(stack(field, "edge") for field in zip(*drives, strict=True))),
        DriveInputs(*(stack(field, "constant") for field in zip(*inputs, strict=True))),
    )
    return [
        DriveResponse(*(field[:, index, :joint_count] for field in batch))
        for index, joint_count in enumerate(joint_counts)
    ]


def follow_exactly(sampler: Sampler, drives: Drives, inputs: DriveInputs) -> DriveResponse:
    """Return the response of a scripted arm: no tracking error, and friction without stiction."""
    direction = np.tanh(inputs.velocity / sampler.draw_scale(1e-4, 0.03))
    friction = inputs.friction_scale * (
        drives.coulomb * direction + drives.viscous * inputs.velocity
    )
    return DriveResponse(0 * friction, friction, inputs.surface_force.clip(0))


def _integrate(drives: Drives, inputs: DriveInputs) -> DriveResponse:
    """Integrate by backward Euler, which is stable for any servo gain and presliding."""
    step, shape = TIME_STEP, inputs.velocity.shape
    response = DriveResponse(np.zeros(shape), np.zeros(shape), np.zeros((*shape[:-1], 1)))
    error, error_rate, speed = np.zeros((3, *shape[1:]))
    stiff_state = soft_state = drives.initial_state
    dry = drives.coulomb + drives.load_friction * abs(inputs.carried[0])
    integral = dry * stiff_state * inputs.friction_scale[0] - inputs.disturbance[0]
    momentum_gain, stiff_share = drives.inertia / step, 1 - drives.soft_share
    servo_impedance = momentum_gain + drives.stiffness * step + drives.damping
    integral_step = drives.integral_gain * drives.resolution * step
    stiff_rate, soft_rate = step / drives.presliding, step / drives.soft_presliding
    for row, current in enumerate(map(DriveInputs._make, zip(*inputs, strict=True))):
        relief = (current.surface_gradient * error).sum(axis=-1, keepdims=True)
        normal_force = np.maximum(current.surface_force - relief, 0)
        contact = current.surface_torque * normal_force
        dry = drives.coulomb + drives.load_friction * abs(current.carried - contact)
        dry *= 1 + drives.stribeck / (1 + (speed / drives.stribeck_speed) ** 2)
        dry *= (1 + drives.asymmetry * stiff_state) * current.friction_scale
        viscous = (speed + _MIN_VISCOUS_SPEED) ** (drives.viscous_exponent - 1)
        viscous *= drives.viscous * current.friction_scale
        soft, stiff_limit = dry * drives.soft_share * soft_state, dry * stiff_share
        integral = integral - integral_step * np.rint(error / drives.resolution)
        torque = momentum_gain * error_rate + integral - drives.stiffness * error
        torque += current.disturbance + contact - soft - viscous * current.velocity
        impedance = servo_impedance + viscous
        # The stiff element is solved as a spring, and then slips if that overloads it.
        loaded = stiff_state + stiff_rate * (current.velocity + torque / impedance)
        loaded /= 1 + stiff_rate * stiff_limit / impedance
        stiff_state = np.minimum(np.maximum(loaded, -1), 1)
        stiff = stiff_limit * stiff_state
        error_rate = (torque - stiff) / impedance
        error, velocity = error + step * error_rate, current.velocity + error_rate
        speed = abs(velocity)
        soft_state = (soft_state + soft_rate * velocity) / (1 + soft_rate * speed)
        response.error[row], response.normal_force[row] = error, normal_force
        response.friction[row] = stiff + soft + viscous * velocity
    return response
