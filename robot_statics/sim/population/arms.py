"""Random arms: a URDF as a vendor would write it, and the arm that was really built."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pinocchio as pin

from robot_statics.estimation.scales import STANDARD_GRAVITY, arm_scales
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import read_spec
from robot_statics.sim.population.sampling import Sampler, normalize

MAX_JOINT_COUNT = 8

# Each joint's axis, in capitals if it is prismatic, and the relative length of its link along the
# axis that follows the colon. At the zero position all link frames are parallel.
_CHAINS = {
    "offset_wrist": "z:y.13 y:z.42 y:z.39 y:y.12 z:z.1 y:y.1",
    "spherical_wrist": "z:z.12 y:z.4 y:z.15 z:z.25 y:z.07 z:z.08",
    "redundant": "z:z.1 y:z.2 z:z.2 y:z.2 z:z.2 y:z.08 z:z.1",
    "five_axis": "z:z.06 y:z.3 y:z.3 y:z.1 z:z.12",
    "four_axis": "z:z.06 y:z.3 y:z.3 y:z.25",
    "three_axis": "z:z.1 y:z.45 y:z.45",
    "scara": "z:x.45 z:x.4 Z:z.1 z:z.05",
    "gantry": "X:z.1 Y:x.1 Z:z.5",
    "vertical_planar": "y:z.5 y:z.5",
    "horizontal_planar": "z:x.5 z:x.5",
    "pendulum": "y:z1",
    "slide": "X:z1",
}
_CHAIN_WEIGHTS = dict(zip(_CHAINS, (26, 18, 22, 8, 8, 2, 5, 2, 2, 1, 1, 0.5), strict=True))
_HOBBY_CHAIN_WEIGHTS = _CHAIN_WEIGHTS | {"five_axis": 40, "four_axis": 40, "offset_wrist": 4}
_WRIST_MAPS = [[1, 0], [1, 1]], [[1, 1], [1, -1]]  # A coupled wrist and a differential.


@dataclass(frozen=True)
class Arm:
    """One arm. A drive coordinate is a motor's, scaled so that it is comparable to a joint's rad.

    Attributes:
        chain: The name of its kinematic structure.
        robot: Its description, as the estimator gets it.
        true_robot: The same with the true masses and gravity.
        rating: The true torque of each drive, N m, shape (n,).
        reach: Its length, m.
        force_scale: The true rating over the reach, N.
        joint_unit: 1 rad, or the reach for a prismatic joint, shape (n,).
        drive_from_joint: Maps joint positions to drive coordinates, shape (n, n).
    """

    chain: str
    robot: Robot
    true_robot: Robot
    rating: Array
    reach: float
    force_scale: float
    joint_unit: Array
    drive_from_joint: Array


def draw_arm(sampler: Sampler, *, is_hobby: bool, model_error: float) -> Arm:
    """Return an arm whose link masses are off the URDF's by about the share ``model_error``."""
    chain = sampler.draw_key(_HOBBY_CHAIN_WEIGHTS if is_hobby else _CHAIN_WEIGHTS)
    links = _CHAINS[chain].split()
    if 3 < len(links) < MAX_JOINT_COUNT and sampler.draw_flag(0.1):
        links.insert(0, str(sampler.choice(["X:z.1", "Z:x.15"])))  # A rail or a lift.
    axes, link_count = [link[0] for link in links], len(links)
    offsets = np.array([_get_axis(link[2]) * float(link[3:]) for link in links])
    offsets *= sampler.draw_factors(0.25, (link_count, 1))
    offsets += sampler.normal(0, 0.03, offsets.shape) * (sampler.random(offsets.shape) < 0.15)
    size = sampler.draw_scale(0.3, 0.9) if is_hobby else sampler.draw_scale(0.55, 2.0)
    offsets *= size / np.linalg.norm(offsets, axis=1).sum()
    lengths = np.linalg.norm(offsets, axis=1)
    masses = sampler.uniform(0.6, 0.9) ** np.arange(link_count) * (lengths / size + 0.2)
    masses *= sampler.draw_factors(0.3, link_count)
    masses *= (4 if is_hobby else 13) * size**1.8 * sampler.draw_scale(0.45, 2) / masses.sum()

    is_prismatic = np.array([axis.isupper() for axis in axes])
    joint_unit = np.where(is_prismatic, size, 1.0)
    rating = _draw_ratings(sampler, masses, lengths, is_prismatic)
    # URDFs often state one limit for all joints, or a placeholder.
    stated = {
        "true": rating * sampler.draw_factors(0.15),
        "scaled": rating * sampler.draw_scale(0.6, 3) * sampler.draw_factors(0.3, link_count),
        "uniform": np.full(link_count, rating.max() * sampler.draw_scale(0.8, 2)),
        "placeholder": np.full(link_count, 1e5),
    }[sampler.draw_key({"true": 5, "scaled": 2.5, "uniform": 1.2, "placeholder": 1.3})]
    settings = {"tool_frame": "tool0", **_draw_mounting(sampler), **_draw_wrist(sampler, axes)}
    text = _write_urdf(sampler, axes, offsets, masses, stated / joint_unit)
    robot = read_spec(overrides=settings).build(text)

    true_robot, reach = robot.copy(), arm_scales(robot).reach
    _perturb_links(sampler, true_robot, model_error, reach)
    drive_unit = robot.transmission.gear * joint_unit
    drive_from_joint = robot.transmission.inverse_jacobian(0 * rating) / drive_unit[:, None]
    force_scale = (rating if is_prismatic.all() else rating[~is_prismatic]).max() / size
    return Arm(chain, robot, true_robot, rating, reach, force_scale, joint_unit, drive_from_joint)


def _get_axis(name: str) -> Array:
    return np.eye(3)["xyz".index(name.lower())]


def _draw_ratings(sampler: Sampler, masses: Array, lengths: Array, is_prismatic: Array) -> Array:
    """Return each drive's rating, N m: a multiple of what it carries when stretched out."""
    starts = np.cumsum(lengths) - lengths
    levers = np.triu(starts + lengths / 2 - starts[:, None])
    levers[is_prismatic] = (levers[is_prismatic] > 0) * lengths.sum() * 0.6
    carried = STANDARD_GRAVITY * levers @ masses
    smallest = carried[~is_prismatic].max(initial=0) * sampler.draw_scale(0.08, 0.6)
    return np.maximum(carried, smallest) * sampler.draw_scale(1.3, 4.5)


def _draw_mounting(sampler: Sampler) -> dict[str, Any]:
    if sampler.draw_flag(0.88):
        return {}
    down = np.array([0, 0, 1]) if sampler.draw_flag(0.5) else sampler.draw_direction()
    return {"gravity": (STANDARD_GRAVITY * down).tolist()}


def _draw_wrist(sampler: Sampler, axes: list[str]) -> dict[str, Any]:
    """Return the settings of a transmission between the last two joints, or none."""
    if len(axes) < 2 or not "".join(axes[-2:]).islower() or sampler.draw_flag(0.88):
        return {}
    matrix = sampler.draw_scale(1, 100, (2, 1)) * _WRIST_MAPS[sampler.integers(2)]
    joints = [f"joint{len(axes) - 1}", f"joint{len(axes)}"]
    return {"transmissions": [{"type": "matrix", "joints": joints, "matrix": matrix.tolist()}]}


def _write_urdf(
    sampler: Sampler, axes: list[str], offsets: Array, masses: Array, effort_limits: Array
) -> str:
    def format_vector(vector: Array) -> str:
        return " ".join(f"{value:.6g}" for value in vector)

    names, size = [f"link{index}" for index in range(len(axes) + 1)], abs(offsets).sum()
    origins, elements = [np.zeros(3), *offsets], ['<link name="link0"/><link name="tool0"/>']
    for index, (parent, child) in enumerate(pairwise(names)):
        mass, offset, axis = masses[index], offsets[index], axes[index]
        centre = offset * sampler.uniform(0.3, 0.7) + sampler.normal(0, 0.012 * size, 3)
        ixx, iyy, izz = mass * ((offset @ offset - offset**2) / 10 + (0.035 * size) ** 2)
        joint_type = "prismatic" if axis.isupper() else "revolute"
        elements.append(
            f'<link name="{child}"><inertial><origin xyz="{format_vector(centre)}"/>'
            f'<mass value="{mass:.6g}"/><inertia ixx="{ixx:.6g}" iyy="{iyy:.6g}" izz="{izz:.6g}" '
            'ixy="0" ixz="0" iyz="0"/></inertial></link>'
            f'<joint name="joint{index + 1}" type="{joint_type}">'
            f'<parent link="{parent}"/><child link="{child}"/>'
            f'<origin xyz="{format_vector(origins[index])}"/>'
            f'<axis xyz="{format_vector(_get_axis(axis) * sampler.choice([-1, 1]))}"/>'
            f'<limit lower="-12" upper="12" velocity="10" effort="{effort_limits[index]:.6g}"/>'
            "</joint>"
        )
    elements.append(
        f'<joint name="flange" type="fixed"><parent link="{names[-1]}"/><child link="tool0"/>'
        f'<origin xyz="{format_vector(offsets[-1])}"/></joint>'
    )
    return f'<robot name="arm">{"".join(elements)}</robot>'


def _perturb_links(sampler: Sampler, robot: Robot, error: float, reach: float) -> None:
    """Change gravity, and each link but the last, whose excess mass counts as payload."""
    shared_factor, inertias = sampler.draw_factors(error), robot.model.inertias
    for body in range(1, robot.model.njoints - 1):
        link, factor = inertias[body], shared_factor * sampler.draw_factors(0.7 * error)
        centre = link.lever + sampler.normal(0, 0.08 * error * reach, 3)
        tensor = link.inertia * factor * sampler.draw_factors(min(3 * error, 0.4))
        inertias[body] = pin.Inertia(link.mass * factor, centre, tensor)
    tilt = sampler.normal(0, 0.04 * error, 3)
    robot.set_gravity(STANDARD_GRAVITY * normalize(robot.gravity / STANDARD_GRAVITY + tilt))
