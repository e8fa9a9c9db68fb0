"""Making a parameter file apply to the node, whatever namespace it was written for.

``ros2 param dump`` names the node's full name, and ROS ignores that section in any other namespace.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import yaml

NODE_NAME = "robot_statics"


def retarget_parameter_files(arguments: Sequence[str], output_directory: Path) -> list[str]:
    """Return the command line, with copies in ``output_directory`` of the files that need them."""
    result = list(arguments)
    for index, option in enumerate(arguments[:-1], start=1):
        if option == "--params-file" and (text := _retarget_file(Path(arguments[index]))):
            copy = output_directory / f"{index}_{Path(arguments[index]).name}"
            copy.write_text(text, encoding="utf-8")
            result[index] = str(copy)
    return result


def _retarget_file(path: Path) -> str:
    """Return the text with a wildcard for the node's section; empty to leave the file as it is."""
    try:
        text = path.read_text(encoding="utf-8")
        root = yaml.compose(text)
    except (OSError, UnicodeError, yaml.YAMLError):
        return ""  # ROS reports it.
    sections = root.value if isinstance(root, yaml.MappingNode) else []
    keys = [key for key, section in sections if _is_node_section(str(key.value), section)]
    if len(keys) != 1:  # Several arms share the file, so each namespace is deliberate.
        return ""
    (key,) = keys
    if len(sections) == 1:
        pattern = "/**"
    elif key.value.lstrip("/") == NODE_NAME:
        pattern = f"/**/{NODE_NAME}"
    else:
        return ""
    # Only the key is replaced, since ROS and PyYAML read some values differently.
    return f"{text[: key.start_mark.index]}{pattern}{text[key.end_mark.index :]}"


def _is_node_section(name: str, section: yaml.Node) -> bool:
    """Return whether a section has the node's name, or is the dump of a renamed node."""
    parameters = _get_children(section).get("ros__parameters")
    is_dump = {"robot", "tool_frame", "payload"} <= _get_children(parameters).keys()
    return parameters is not None and (name.rpartition("/")[2] == NODE_NAME or is_dump)


def _get_children(node: yaml.Node | None) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return {str(key.value): value for key, value in pairs}
