"""A robot: one URDF with its settings, ready for the mechanics."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin

from robot_statics.errors import RobotStaticsError, unknown_name
from robot_statics.model.arrays import Array, ArrayLike, checked, frozen
from robot_statics.model.calibration_record import CalibrationRecord, read_calibration
from robot_statics.model.friction import build_friction
from robot_statics.model.joint_map import JointMap, active_joints, resolve_tool_frame
from robot_statics.model.limits import build_limits, validate_limit_joints
from robot_statics.model.payload import Payload
from robot_statics.model.settings import KEYS, Settings, keys_in
from robot_statics.model.sources import Sources
from robot_statics.model.state import RobotState
from robot_statics.model.transmission_records import build_transmission, gearbox_ratios
from robot_statics.model.urdf import Urdf

_NO_MASS = (
    "The URDF gives its moving links no mass, so gravity and inertia are unknown. "
    "Add <inertial> elements."
)


@dataclass(frozen=True)
class Springs:
    """Counterbalances: passive torques on the joints, constant or linear in position.

    Attributes:
        at_zero: What they apply at position zero, N m or N, shape (n,).
        stiffness: How much less for each unit of position, N m/rad or N/m, shape (n,).
    """

    at_zero: Array
    stiffness: Array

    def torque(self, q: Array) -> Array:
        """Return what they apply to the joints, N m or N, shaped like ``q``."""
        return self.at_zero - self.stiffness * q


class Robot:
    """An arm's model. Get one from ``load_robot``; share it between threads only by ``copy``.

    Attributes:
        settings: The robot file's keys as they were loaded. What has changed since is in `state`.
        joints: The n active joints: the order of every array.
        tool_frame: The link that wrenches act on.
        root_frame: The URDF's root link.
        prismatic: Which joints slide, shape (n,).
        model: Pinocchio's model of the whole tree, with the calibration and the payload.
        data: Pinocchio's scratch space for that model.
        joint_map: Maps the active joints to ``model``'s.
        transmission: Maps motors to joints.
        limits: The limits of the joints and motors.
        friction: The motors' friction.
        springs: The counterbalances, or None if there are none.
        gearbox_ratio: Rotor travel per unit of motor-side travel, shape (n,).
        rotor_inertia: The rotors' inertia as felt on the motor side, kg m² or kg, shape (n,).
        stiffness: Each motor's stiffness, N m/rad or N/m, shape (n,); None unless all are declared.
        calibration: What ``calibrate`` stored, or None.
        has_mass: Whether gravity and inertia are known. Links that say they weigh nothing count.
    """

    def __init__(self, urdf: Urdf, settings: Settings, sources: Sources | None = None) -> None:
        """Build the model, refusing settings that do not fit the URDF."""
        self.settings, self.sources, urdf = settings, sources or Sources(), urdf.original
        self.aliases = {name: str(to) for name, to in (settings["aliases"] or {}).items()}
        if frames := settings["frames"]:
            for frame in frames.values():
                if frame.get("parent") in self.aliases:
                    frame["parent"] = self.aliases[frame["parent"]]
            urdf = urdf.with_frames(frames)
        self.urdf, self.name, self.root_frame = urdf, urdf.xml.get("name") or "robot", urdf.root
        for target in self.aliases.values():
            if target not in urdf.links and target not in urdf.joints:
                raise unknown_name("alias target", target, [*urdf.links, *urdf.joints])
        self.model = urdf.build_model()
        self.data = self.model.createData()
        self._frame_ids = {link: self.model.getFrameId(link, pin.BODY) for link in urdf.links}
        self.tool_frame = self.frame_name(resolve_tool_frame(urdf, settings["tool_frame"]))
        self.tool_id = self._frame_ids[self.tool_frame]
        chosen = settings["joints"] and [self.joint_name(name) for name in settings["joints"]]
        self.joints = active_joints(urdf, self.tool_frame, chosen)
        self.prismatic = np.array([urdf.joints[j].type == "prismatic" for j in self.joints])
        self.prismatic.flags.writeable = False
        self.joint_map = JointMap(urdf, self.model, self.joints)
        self.transmission, self._transmission_problems = build_transmission(
            self.joints, settings["transmissions"], urdf.xml
        )
        example = settings["stiffness"] if settings["stiffness_is_illustrative"] else None
        if isinstance(example, list) and len(example) != len(self.joints):
            self.settings = settings.updated({"stiffness": None})  # It was another arm's.
        for key in KEYS.values():
            if key.kind == "per_joint" and key.name in self.settings:
                self.per_joint(key.name)  # A wrong length is refused now, not at first use.
        moveit = {self.joint_name(name): row for name, row in self.sources.moveit_limits.items()}
        if self.sources.limits:
            validate_limit_joints(self.sources.limits, moveit, self.joints, urdf.joints)
        self.limits = build_limits([urdf.joints[j] for j in self.joints], moveit, self.per_joint)
        self.friction = build_friction(urdf, self.joint_map, self.transmission.gear, self.per_joint)
        self.gearbox_ratio = gearbox_ratios(self.transmission, self.per_joint)
        self.rotor_inertia = frozen(self.per_joint("drives.rotor_inertia") * self.gearbox_ratio**2)
        self.calibration: CalibrationRecord | None = None
        if settings["calibration"]:
            self._apply_calibration()
        self.has_rotors = bool(self.rotor_inertia.any())
        springs = Springs(self.per_joint("springs.torque"), self.per_joint("springs.stiffness"))
        self.springs = springs if springs.at_zero.any() or springs.stiffness.any() else None
        self._upgrade_settings()
        stiffness = self.per_joint("stiffness")
        self.stiffness = None if np.isnan(stiffness).any() else self.motor_stiffness(stiffness)
        self._weigh_links()
        declared = RobotState.from_settings(settings)
        placed = {self.joint_name(name): x for name, x in declared.other_positions.items()}
        for name in placed.keys() - self.joint_map.rest.keys():
            raise unknown_name("joint in other_positions", name, self.joint_map.rest)
        self._adopt(replace(declared, other_positions=placed), None)

    def copy(self, overrides: Mapping[str, Any] | None = None) -> Robot:
        """Return an independent robot in the same state, with ``overrides`` of robot file keys."""
        settings, changed = self.current_settings(), keys_in(overrides or {})
        may_activate = bool(changed & {"joints", "tool_frame"}) and "other_positions" not in changed
        if "urdf" in changed or may_activate:
            settings = settings.updated({"other_positions": None})
        settings = settings.updated(overrides or {})
        sources, urdf = self.sources.located(settings, changed, Path.cwd()), self.urdf
        if changed & {"urdf", "xacro_args"} and (sources.urdf or settings["xacro_args"]):
            urdf = sources.read_urdf(settings)
        robot = Robot(urdf, settings, sources)
        if may_activate and "urdf" not in changed:
            robot.set_other_positions(self.state.other_positions)  # Skips the newly active joints.
        return robot

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the description and the settings in force, for worker processes."""
        return Robot, (self.urdf, self.current_settings(), self.sources)

    def current_settings(self) -> Settings:
        """Return ``settings`` with the present state written into them."""
        values, rest = self.state.to_settings(), self.joint_map.rest
        moved = {name: x for name, x in self.state.other_positions.items() if x != rest[name]}
        values["other_positions"] = moved or None
        return self.settings.updated(
            {key: None if value == KEYS[key].default else value for key, value in values.items()}
        )

    @property
    def state(self) -> RobotState:
        """The payload, gravity and other joints. A change replaces the object."""
        return self._state

    @property
    def payload(self) -> Payload:
        """The declared load, in the tool frame."""
        return self._state.payload

    @property
    def gravity(self) -> Array:
        """Gravity in the root link's axes, m/s², shape (3,)."""
        return self._gravity

    @property
    def frames(self) -> tuple[str, ...]:
        """The names of all links."""
        return tuple(self._frame_ids)

    def frame_name(self, name: str | None) -> str:
        """Return the link that a name or alias means. An empty name is the tool frame."""
        if not name:
            return self.tool_frame
        # tf2 forbids the leading slash that ROS 1 bags still carry.
        for candidate in (self.aliases.get(name), name, name.removeprefix("/")):
            if candidate in self._frame_ids:
                return candidate
        raise unknown_name("frame", name, [*self._frame_ids, *self.aliases])

    def frame_id(self, name: str | None) -> int:
        """Return Pinocchio's index of a frame. An empty name is the tool frame."""
        return self._frame_ids[self.frame_name(name)] if name else self.tool_id

    def body_of(self, frame: str | None) -> int:
        """Return the index of the Pinocchio joint that carries a frame; 0 is the mount."""
        return self.model.frames[self.frame_id(frame)].parentJoint

    def joint_name(self, name: str) -> str:
        """Return the URDF's name for a joint's alias; any other name comes back as it is."""
        target = self.aliases.get(name, name)
        return target if target in self.urdf.joints else name

    def fixed_placement(self, frame: str | None, link: str | None = None) -> pin.SE3 | None:
        """Return ``frame``'s pose in ``link`` (the tool by default), or None if it can change."""
        moved, base = (self.model.frames[self.frame_id(name)] for name in (frame, link))
        if moved.parentJoint != base.parentJoint:
            return None
        return base.placement.actInv(moved.placement)

    def vector(self, values: ArrayLike, what: str = "q", *, rows: bool = False) -> Array:
        """Return one finite number for each joint, from a sequence or a mapping by name."""
        if isinstance(values, dict):
            named = {self.joint_name(name): value for name, value in values.items()}
            if missing := [name for name in self.joints if name not in named]:
                raise RobotStaticsError(f"{what} lacks {', '.join(missing)}.")
            values = [named[name] for name in self.joints]
        return checked(values, len(self.joints), what, rows=rows)

    def view(self, values: ArrayLike, what: str = "q") -> Array:
        """Return `vector` of one pose, shape (n,), or of many, shape (samples, n)."""
        return self.vector(values, what, rows=True)

    def per_joint(self, key: str, fallback: ArrayLike = np.nan) -> Array:
        """Return a per-joint setting, shape (n,): given, else its default, else ``fallback``."""
        values = np.empty(len(self.joints))
        default = KEYS[key].default
        values[:] = fallback if default is None else default
        given = self.settings[key]
        if isinstance(given, dict):
            slots = {m: i for i, m in enumerate(self.transmission.motors)}
            slots |= {j: i for i, j in enumerate(self.joints)}
            for name, value in given.items():
                if self.joint_name(name) not in slots:
                    raise unknown_name(f"joint in {key}", name, slots)
                values[slots[self.joint_name(name)]] = value
        elif isinstance(given, list) and len(given) not in (1, len(values)):
            raise RobotStaticsError(
                f"{key} has {len(given)} numbers, but there are {len(values)} joints: "
                f"{', '.join(self.joints)}."
            )
        elif given is not None:
            values[:] = given
        return frozen(values)

    def motor_stiffness(self, stiffness: Array) -> Array:
        """Return the motors' stiffness for numbers that mean what the ``stiffness`` key does."""
        return frozen(stiffness / self.transmission.plain_ratio**2)

    def set_state(self, state: RobotState) -> None:
        """Take on a whole state, such as another robot's. Unknown joints are dropped."""
        self._adopt(state, self._state)

    def set_gravity(self, gravity_in_root: ArrayLike) -> None:
        """Set gravity, m/s² in the root link's axes, as when the base tilts."""
        self.set_state(RobotState(self.payload, gravity_in_root, self._state.other_positions))

    def set_payload(self, payload: Payload, frame: str | None = None) -> None:
        """Replace the payload by one described in ``frame``, any frame fixed to the tool."""
        tool_from_frame = self.fixed_placement(frame)
        if tool_from_frame is None:
            raise RobotStaticsError(
                f"A payload's frame must be fixed to {self.tool_frame}, and '{frame}' is not."
            )
        if self.frame_id(frame) != self.tool_id:
            payload = Payload.from_body(tool_from_frame.act(payload.to_body()))
        self.set_state(replace(self._state, payload=payload))

    def set_other_positions(self, positions: Mapping[str, float]) -> None:
        """Place joints that are not active, by name. Unknown names and NaN are passed over."""
        named = {self.joint_name(name): x for name, x in positions.items() if abs(x) < 1e6}
        old = self._state
        self.set_state(RobotState(old.payload, old.gravity, {**old.other_positions, **named}))

    def require_mass(self) -> None:
        """Refuse to go on without masses: Pinocchio would give zero torque."""
        if not self.has_mass:
            raise RobotStaticsError(_NO_MASS)

    @property
    def problems(self) -> list[str]:
        """What looks wrong in the description, each in one sentence."""
        found = [] if self.has_mass else [_NO_MASS]
        found += self.urdf.doubts(self.joints)
        if unlimited := [self.joints[i] for i in np.flatnonzero(np.isinf(self.limits.effort))]:
            found.append(f"No effort limit (set limits.effort): {', '.join(unlimited)}.")
        strength = math.hypot(*self.state.gravity)
        if strength and not 9.7 < strength < 9.9:
            found.append(f"gravity has a size of {strength:.3g} m/s², which is not the Earth's.")
        limited = map(self.joint_name, self.sources.moveit_limits)
        if unknown := [name for name in limited if name not in self.urdf.joints]:
            found.append(f"limits.file has joints that the URDF lacks: {', '.join(unknown)}.")
        return found + self._transmission_problems

    def _adopt(self, state: RobotState, old: RobotState | None) -> None:
        """Write into the Pinocchio model whatever differs from the ``old`` state."""
        rest, placed = self.joint_map.rest, state.other_positions
        if placed.keys() != rest.keys():
            state = replace(state, other_positions={n: placed.get(n, x) for n, x in rest.items()})
        if old is None or state.payload is not old.payload:
            tool = self.model.frames[self.tool_id]
            loaded = state.payload.added_to(self._bare_tool_body, tool.placement)
            self.model.inertias[tool.parentJoint] = loaded
            self.has_mass = self._moving_mass > 0 or (self._states_mass and state.payload.mass > 0)
        if old is None or state.gravity != old.gravity:
            self._gravity = frozen(state.gravity)
            self.model.gravity = pin.Motion(np.array([*state.gravity, 0.0, 0.0, 0.0]))
        if rest:
            self.joint_map.place_others(state.other_positions)
        self._state = state

    def _upgrade_settings(self) -> None:
        """Give format 1's settings today's meaning: its stiffness was always the motors'."""
        ratio = self.transmission.plain_ratio
        if self.settings["format_version"] == 1 and (ratio != 1).any():
            upgraded = zip(self.joints, self.per_joint("stiffness") * ratio**2, strict=True)
            stiffness = {name: x for name, x in upgraded if not math.isnan(x)} or None
            kept = {"stiffness_is_illustrative": self.settings["stiffness_is_illustrative"] or None}
            self.settings = self.settings.updated({"stiffness": stiffness, **kept})
        self.settings = self.settings.updated({"format_version": None})

    def _apply_calibration(self) -> None:
        record = read_calibration(self.settings["calibration"], self.urdf, self.model, self.joints)
        for name, correction in zip(self.joints, record.body, strict=True):
            index = self.model.getJointId(name)
            parameters = self.model.inertias[index].toDynamicParameters() + correction
            if correction.any():
                if not parameters[0] > 0:
                    raise RobotStaticsError(
                        f"The calibration leaves no mass on {name}: the URDF has lost mass "
                        "since. Calibrate again."
                    )
                self.model.inertias[index] = pin.Inertia.FromDynamicParameters(parameters)
        self.rotor_inertia = frozen(np.maximum(self.rotor_inertia + record.rotor_inertia, 0))
        self.calibration = record

    def _weigh_links(self) -> None:
        self._bare_tool_body = self.model.inertias[self.body_of(None)].copy()
        driven = np.flatnonzero(self.joint_map.coupling.any(axis=1)) + 1
        self.moving_bodies = sorted({b for j in driven for b in self.model.subtrees[int(j)]})
        moving = [link for link in self.urdf.links if self.body_of(link) in self.moving_bodies]
        self.urdf.require_sound(self.joints, moving)
        self._moving_mass = math.fsum(self.model.inertias[b].mass for b in self.moving_bodies)
        self._states_mass = any(self.urdf.links[n].find("inertial") is not None for n in moving)
