"""The examples in config/ load, and agree with each other."""

from pathlib import Path

import pytest
import yaml

from robot_statics import load_robot

ROOT = Path(__file__).resolve().parents[2]
UR5E = (ROOT / "urdf/ur5e.urdf").read_text(encoding="utf-8")


def example(name, description):
    return load_robot(f"package://robot_statics/config/{name}.yaml", description=description)


def controller(name):
    """The parameters of the one controller that a file gives to the controller manager."""
    content = yaml.safe_load((ROOT / f"config/{name}.yaml").read_text(encoding="utf-8"))
    (declared,) = content["controller_manager"]["ros__parameters"]
    return content[declared]["ros__parameters"]


def test_the_ur_example_leaves_effort_to_be_checked():
    robot = example("ur", UR5E)
    assert "effort.gain" not in robot.settings
    assert "command.source" not in robot.settings
    assert robot.frame_name("tool0_controller") == robot.tool_frame == "tool0"


@pytest.mark.parametrize(("name", "urdf", "joints"), [("ur", "ur3", 6), ("franka", "fr3_hand", 7)])
def test_the_arm_examples_fit_the_vendors_descriptions(shared, name, urdf, joints):
    robot = example(name, (shared / f"urdfs/{urdf}.urdf").read_text(encoding="utf-8"))
    assert len(robot.joints) == joints


def test_the_effort_command_is_in_its_controllers_order():
    robot = example("ur_effort_command", UR5E)
    settings = controller("forward_effort_controller")
    assert robot.settings["command.joints"] == settings["joints"] == list(robot.joints)
    assert robot.settings["command.hardware_adds_gravity"] is True
    assert settings["interface_name"] == "effort"


def test_the_trajectory_controller_drives_the_ur_joints():
    assert controller("trajectory_controller")["joints"] == list(example("ur", UR5E).joints)


@pytest.mark.parametrize("prefix", ["fr3v2_", "fer_", "left_fr3v2_1_", ""])
def test_franka_example_finds_the_flange_under_any_prefix(shared, prefix):
    text = (shared / "urdfs/fr3_hand.urdf").read_text(encoding="utf-8").replace("fr3_", prefix)
    assert example("franka", text).tool_frame == f"{prefix}link8"
