"""Imports point one way, and only the node's folder imports ROS."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "robot_statics"
LAYERS = (
    "errors files",
    "model",
    "mechanics",
    "messages",
    "io",
    "validation",
    "estimation",
    "control",
    "trajectory",
    "analysis",
    "calibration",
    "pipeline",
    "views",
    "sim",
    "training",
    "demo",
    "ros",
    "cli",
)
RANK = {part: rank for rank, parts in enumerate(LAYERS) for part in parts.split()}
OPTIONAL = {"matplotlib", "mujoco", "orjson", "rosbags", "viser", "xacro"}
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(path):
    """Every name that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_ros(name):
    top = name.partition(".")[0]
    return top == "rclpy" or top.endswith(("_msgs", "_srvs", "_interfaces"))


def test_every_part_has_a_layer():
    assert {part_of(path) for path in MODULES} <= set(RANK)


def test_no_module_imports_from_a_higher_layer():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in MODULES
        for name in imports(path)
        # A public name from the top-level package could come from any layer.
        if name.startswith("robot_statics.")
        and name != "robot_statics.__version__"
        and RANK.get(name.split(".")[1], RANK["cli"]) > RANK[part_of(path)]
    ]
    assert upward == []


def test_only_the_ros_folder_imports_ros():
    users = {part_of(path) for path in MODULES if any(map(is_ros, imports(path)))}
    assert users == {"ros"}


def test_the_node_needs_none_of_the_optional_packages():
    pytest.importorskip("rclpy")
    code = "import robot_statics.ros.node, sys; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert OPTIONAL.isdisjoint(run.stdout.split())
