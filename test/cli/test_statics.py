"""`robot-statics statics`, on the bundled robots and on vendors' descriptions."""

import subprocess
import sys

import numpy as np
import pytest
from mujoco_reference import MujocoReference
from numpy.testing import assert_allclose
from small_urdfs import pendulum_urdf
from vendor_urdfs import CASES, TOOLS

import robot_statics as rs
from robot_statics.model.urdf import Urdf


def commas(values):
    return ",".join(str(value) for value in values)


def test_the_worked_planar_example(cli):
    done = cli(
        "statics",
        "planar_2r",
        "--q",
        commas(np.radians([90, -90])),
        "--wrench",
        "-2,0,0,0,0,0.5",
        "--json",
    )
    assert done.json["joints"] == ["joint1", "joint2"]
    assert done.json["gravity_torque"] == [0, 0]
    assert_allclose(done.json["external_torque"], [4.5, 0.5])
    assert_allclose(done.json["holding_torque"], [-4.5, -0.5])
    assert done.json["compliance"][0][0] == pytest.approx(0.04)


def test_the_text_has_the_torques_and_says_that_stiffness_is_illustrative(cli):
    out = cli("statics", "ur5e", "--q", "0,0,0,0,0,0").out
    assert "-59.756" in out
    assert "illustrative" in out


def test_set_declares_a_payload_and_frame_chooses_the_axes(cli):
    pose = ("statics", "scara", "--q", "0,0,0.1,0", "--json")
    loaded = cli(*pose, "--set", "payload.mass=2").json
    assert loaded["gravity_torque"][2] == pytest.approx(-4.5 * 9.81)
    pushed = cli(
        "statics",
        "planar_2r",
        "--q",
        "1,0",
        "--wrench",
        "0,1,0,0,0,0",
        "--frame",
        "tool0",
        "--json",
    )
    assert_allclose(pushed.json["external_torque"], [3, 1])


@pytest.mark.parametrize(("roll", "angle", "torque"), [(0, 0, "0.000"), (np.pi / 2, 90, "-4.905")])
def test_a_tilt_in_the_urdf_and_in_gravity_shows_where_it_ends(cli, tmp_path, roll, angle, torque):
    (tmp_path / "wall.urdf").write_text(pendulum_urdf(rpy=(roll, 0, 0)))
    out = cli("statics", tmp_path / "wall.urdf", "--q", "0", "--set", "gravity=0,-9.81,0").out
    assert f" {angle}° from the axis of hinge" in out
    assert out.splitlines()[2].split()[1] == torque


def test_the_recorded_arms_descriptions_agree_with_mujoco(shared, rng):
    paths = sorted(shared.glob("recordings/*/*.urdf"))
    assert len(paths) >= 7
    for path in paths:
        description = Urdf(path.read_text())
        tool = max(description.tips(), key=lambda tip: len(description.chain(tip)))
        robot = rs.load_robot(path, tool_frame=tool)
        q = rng.uniform(-1, 1, len(robot.joints))
        expected = MujocoReference(path.read_text(), robot.joints).torque(q)
        assert_allclose(rs.gravity_torque(robot, q), expected, atol=1e-7, err_msg=path.name)


def test_degrees_are_pointed_out(cli):
    assert "takes radians" in cli("statics", "planar_2r", "--q", "90,-90").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("planar_2r --q 0", "needs 2 numbers, got 1"),
        ("planar_2r --q 0,nan", "NaN"),
        ("planar_2r --q 0;1", "numbers between commas"),
        ("planar_2r --q 0,0 --wrench 1,2,3", "wrench needs 6 numbers"),
        ("planar_2r --q 0,0 --frame tool", "Did you mean 'tool0'"),
        ("planar_2r --q 0,0 --set payload.mas=1", "Did you mean 'payload.mass'"),
        ("planar_2r --q 0,0 --set payload.mass", "KEY=VALUE"),
        ("planar_2r --q 0,0 --tool-frame base_link", "No joint moves"),
        ("ur5 --q 0", "neither a file nor a bundled robot"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_two(cli, arguments, message):
    done = cli("statics", *arguments.split())
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_every_vendor_description_is_covered(shared):
    assert {path.stem for path in (shared / "urdfs").glob("*.urdf")} <= set(TOOLS)


@pytest.mark.parametrize(("name", "tool"), CASES)
def test_vendor_descriptions_agree_with_mujoco(cli, shared, rng, name, tool):
    path = shared / f"urdfs/{name}.urdf"
    robot = rs.load_robot(path, tool_frame=tool)
    q = rng.uniform(np.maximum(robot.limits.lower, -4), np.minimum(robot.limits.upper, 4))
    wrench = rng.normal(0, 5, 6)
    options = ["--tool-frame", tool] if tool else []
    found = cli(
        "statics", path, "--q", commas(q), "--wrench", commas(wrench), *options, "--json"
    ).json

    reference = MujocoReference(path.read_text(), found["joints"])
    assert_allclose(
        found["external_torque"], wrench @ reference.jacobian(q, robot.tool_frame), atol=1e-8
    )
    assert found["compliance"] is None
    if "no_inertials" in name:
        assert found["gravity_torque"] is found["holding_torque"] is None
        assert "<inertial>" in found["problems"][0]
    else:
        assert_allclose(found["gravity_torque"], reference.torque(q), atol=1e-7)


def test_start_up_imports_nothing_heavy():
    code = (
        "import sys; from robot_statics.cli.main import main;"
        "main(['statics', 'ur5e', '--q', '0,0,0,0,0,0']); print(*sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"scipy.linalg", "matplotlib", "rosbags", "rclpy"}.isdisjoint(run.stdout.split())
