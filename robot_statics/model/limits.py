"""Limits of the joints and motors: the URDF's, then MoveIt's, then the robot file's."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from robot_statics.errors import RobotStaticsError, unknown_name
from robot_statics.files import read_text
from robot_statics.model.arrays import Array
from robot_statics.model.keys.declaration import Key
from robot_statics.model.settings import KEYS
from robot_statics.model.urdf import Joint
from robot_statics.model.yaml_text import MAX_YAML_BYTES, parse_yaml

_MOVEIT_FIELDS = {
    "lower": ("has_position_limits", "min_position"),
    "upper": ("has_position_limits", "max_position"),
    "velocity": ("has_velocity_limits", "max_velocity"),
    "acceleration": ("has_acceleration_limits", "max_acceleration"),
    "deceleration": ("has_deceleration_limits", "max_deceleration"),
    "jerk": ("has_jerk_limits", "max_jerk"),
    "effort": ("has_effort_limits", "max_effort"),
}
# ros2_control's keys for its own limit enforcement. They do not change what a joint can do.
_ENFORCEMENT_FIELDS = (
    "angle_wraparound",
    "has_soft_limits",
    "k_position",
    "k_velocity",
    "soft_lower_limit",
    "soft_upper_limit",
)


@dataclass(frozen=True)
class Limits:
    """The ``limits`` keys as arrays of shape (n,), in SI units. An unknown limit is infinite."""

    lower: Array
    upper: Array
    effort: Array
    continuous_effort: Array
    velocity: Array
    acceleration: Array
    deceleration: Array
    jerk: Array
    motor_effort: Array
    motor_continuous_effort: Array
    motor_velocity: Array


def build_limits(
    joints: Sequence[Joint],
    moveit: Mapping[str, Any],
    per_joint: Callable[[str, Any], Array],
) -> Limits:
    """Return the limits of ``joints``; ``per_joint(key, fallback)`` reads the robot file."""

    def get_limit(joint: Joint, limit: str) -> float:
        if limit in (entry := moveit.get(joint.name, {})):
            return KEYS[f"limits.{limit}"].number(entry[limit])
        return getattr(joint, limit, np.inf)

    limits = Limits(
        *(
            per_joint(f"limits.{field.name}", [get_limit(joint, field.name) for joint in joints])
            for field in fields(Limits)
        )
    )
    for joint, lower, upper in zip(joints, limits.lower, limits.upper, strict=True):
        if lower > upper:
            raise RobotStaticsError(f"limits.lower of {joint.name} is above its limits.upper.")
    return limits


def validate_limit_joints(
    path: Path, moveit: Mapping[str, Any], joints: Sequence[str], urdf_joints: Collection[str]
) -> None:
    """Refuse a limits file that misses the active ``joints``, wholly or by a misspelt name.

    A file that covers every active joint may name joints outside the URDF, such as fingers.
    """
    if missing := [name for name in joints if name not in moveit]:
        for name in moveit:
            if name not in urdf_joints:
                cause = unknown_name("joint", name, missing)
                raise RobotStaticsError(f"{path}: {cause} Correct it, or map it in aliases.")
    if not any(moveit.get(name) for name in joints):
        raise RobotStaticsError(f"{path} sets no limit for any of {', '.join(joints)}.")


def read_moveit_limits(path: Path) -> dict[str, Any]:
    """Return the enabled limits of a MoveIt joint_limits.yaml, by joint and `Limits` field."""
    content = parse_yaml(read_text(path, MAX_YAML_BYTES), str(path))
    # As a parameter file, the table sits under a node name and ros__parameters.
    while isinstance(content, dict) and "joint_limits" not in content and len(content) == 1:
        (content,) = content.values()
    table = content.get("joint_limits") if isinstance(content, dict) else None
    if not isinstance(table, dict) or not all(isinstance(row, dict) for row in table.values()):
        raise RobotStaticsError(
            f"{path} has no joint_limits table of joints and their limits. "
            "limits.file takes the joint_limits.yaml of a MoveIt configuration."
        )
    limits = {}
    for name, entry in table.items():
        try:
            limits[str(name)] = _parse_entry(entry)
        except RobotStaticsError as error:
            raise RobotStaticsError(f"{path}, joint {name}: {error}") from error
    return limits


def _parse_entry(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return one joint's enabled limits.

    Vendors' own keys are refused, as their unit is unknown: ``velocity`` is in rad/s in Franka's
    description and in degrees per second in that of the KUKA LBR.
    """
    known = dict.fromkeys(name for pair in _MOVEIT_FIELDS.values() for name in pair)
    for name in entry:
        if name not in known and name not in _ENFORCEMENT_FIELDS:
            raise unknown_name("key", name, known)
    limits = {}
    for limit, (flag, field) in _MOVEIT_FIELDS.items():
        # A false flag only stops MoveIt from planning with a limit; the URDF's still applies.
        is_enabled = Key(flag, "flag", "").validate(entry.get(flag, True))
        if is_enabled and field in entry:
            value = entry[field]
            if limit == "deceleration" and isinstance(value, int | float):
                value = abs(value)  # MoveIt's Pilz planner requires a negative value.
            limits[limit] = value
    return limits
