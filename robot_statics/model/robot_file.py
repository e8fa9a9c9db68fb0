"""Loading a robot from a bundled name, a URDF or a robot file, and saving one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from robot_statics.errors import RobotStaticsError
from robot_statics.files import BUNDLED, PathLike, atomic_output, bundled_path, locate, read_text
from robot_statics.model.keys.arm import FORMAT_VERSION
from robot_statics.model.robot import Robot
from robot_statics.model.settings import KEYS, Settings, check_duplicates, keys_in
from robot_statics.model.sources import Sources
from robot_statics.model.urdf import Urdf
from robot_statics.model.yaml_text import MAX_YAML_BYTES, parse_yaml

RobotLike = Robot | PathLike
"""A robot, or what ``load_robot`` makes one from: a bundled name, a URDF or a robot file."""


@dataclass(frozen=True)
class RobotSpec:
    """A robot's settings before its URDF is read, which may have to come from a topic or bag."""

    settings: Settings
    sources: Sources

    @property
    def needs_description(self) -> bool:
        """Whether the URDF must come from ``robot_description``."""
        return self.sources.urdf is None

    def build(self, description: str | None = None) -> Robot:
        """Return the robot. ``description`` is plain URDF, used if the settings name no file."""
        if self.needs_description and description is not None:
            if self.settings["xacro_args"]:
                raise RobotStaticsError(
                    "xacro_args has no effect on robot_description, which is plain URDF. "
                    "Set urdf to the xacro file, or remove xacro_args."
                )
            return Robot(Urdf(description, "robot_description"), self.settings, self.sources)
        return Robot(self.sources.read_urdf(self.settings), self.settings, self.sources)


def read_spec(
    source: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    at_start: RobotSpec | None = None,
) -> RobotSpec:
    """Return the validated settings of a bundled name, URDF, xacro or robot file.

    Args:
        source: Empty for a robot that comes from ``robot_description``.
        overrides: Robot file keys, nested or dotted. Their paths start at the working folder.
        at_start: For a running node, the spec that it started with. Xacro is then expanded only
            from that one's file and with its arguments, also by copies of the robot.
    """
    name = os.fspath(source or "")
    settings, robot_file = Settings(), None
    if name:
        path = bundled_path(f"config/{name}.yaml") if name in BUNDLED else locate(name, Path.cwd())
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an overlong name)
            raise RobotStaticsError(
                f"'{name:.200}' is neither a file nor a bundled robot ({', '.join(BUNDLED)})."
            )
        if path.suffix.lower() in (".yaml", ".yml"):
            settings, robot_file = _read_settings(path), path
        else:
            settings = Settings({"urdf": name})
    settings, typed = settings.updated(overrides or {}), keys_in(overrides or {})
    trusted = at_start.sources.xacro_call(at_start.settings) if at_start else None
    folder = robot_file.resolve().parent if robot_file else Path.cwd()
    sources = Sources(robot_file, trusted_xacro=trusted)
    sources = sources.located(settings, KEYS.keys() - typed, folder)
    return RobotSpec(settings, sources.located(settings, typed, Path.cwd()))


def load_robot(
    source: PathLike | Robot | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    tool_frame: str | None = None,
    description: str | None = None,
) -> Robot:
    """Return a robot.

    Args:
        source: A bundled name, a URDF or xacro file, a robot file, or a robot to copy.
        overrides: Robot file keys, nested or dotted, such as ``{"payload.mass": 1.2}``.
        tool_frame: Short for that key.
        description: Plain URDF text, used when ``source`` names no URDF.
    """
    overrides = {**(overrides or {}), **({"tool_frame": tool_frame} if tool_frame else {})}
    if isinstance(source, Robot):
        return source.copy(overrides)
    return read_spec(source, overrides).build(description)


def as_robot(robot: RobotLike) -> Robot:
    """Return a ``Robot`` as it is, and load any other form."""
    return robot if isinstance(robot, Robot) else load_robot(robot)


def save_robot(robot: RobotLike, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Write a robot file, whole or not at all, and never over one of ``inputs``.

    Files in or below its folder are named relative to it and others by their full path, so the
    folder can be moved.
    """
    if Path(path).suffix.lower() not in (".yaml", ".yml"):
        raise RobotStaticsError(f"A robot file's name ends in .yaml, and {path} does not.")
    robot = as_robot(robot)
    text = robot_file_text(robot, Path(path).resolve().parent)
    named = filter(None, (robot.sources.urdf, robot.sources.limits))
    with atomic_output(path, [*inputs, *named]) as temporary:
        temporary.write_text(text, encoding="utf-8")


def robot_file_text(robot: RobotLike, folder: Path | None = None) -> str:
    """Return the robot file of a robot as it is now, naming files in ``folder`` relative to it."""
    robot = as_robot(robot)
    if any(stage.kind == "custom" for stage in robot.transmission.stages):
        raise RobotStaticsError("A transmission written in Python cannot go in a robot file.")
    changes = {"tool_frame": robot.tool_frame, "format_version": None}
    settings = robot.current_settings().updated(changes)
    content = {"format_version": FORMAT_VERSION, **settings.nested()}
    if _is_path(settings["urdf"]) and robot.sources.urdf:
        content["urdf"] = _reference(robot.sources.urdf, folder)
    if _is_path(settings["limits.file"]) and robot.sources.limits:
        content["limits"]["file"] = _reference(robot.sources.limits, folder)
    return yaml.safe_dump(
        content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def _is_path(given: str | None) -> bool:
    return given is not None and given not in BUNDLED and not given.startswith("package://")


def _reference(file: Path, folder: Path | None) -> str:
    file = file.resolve()
    return str(file.relative_to(folder) if folder and file.is_relative_to(folder) else file)


def _read_settings(path: Path) -> Settings:
    content = parse_yaml(read_text(path, MAX_YAML_BYTES), str(path))
    if not isinstance(content, dict):
        raise RobotStaticsError(f"{path} is not a robot file: it holds no 'key: value' lines.")
    try:
        version = Settings({"format_version": content.get("format_version")})["format_version"]
        if version and version > FORMAT_VERSION:
            raise RobotStaticsError(
                f"format_version {version:g} is newer than this release reads "
                f"({FORMAT_VERSION}). Upgrade robot_statics."
            )
        check_duplicates(content)
        return Settings(content)
    except RobotStaticsError as error:
        raise RobotStaticsError(f"{path}: {error}") from error
