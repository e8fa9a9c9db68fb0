"""URDF and xacro: what is read, and what is refused with its cause."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from small_urdfs import gripper_urdf, joint, link, pendulum_urdf, robot_of, urdf

import robot_statics as rs

GOOD = pendulum_urdf()
XACRO = GOOD.replace(
    '<robot name="small">',
    '<robot name="small" xmlns:xacro="http://www.ros.org/wiki/xacro">'
    '<xacro:arg name="mass" default="1"/><xacro:include filename="sizes.xacro"/>',
).replace('value="1"', 'value="${$(arg mass) * scale}"')
SIZES = (
    '<robot xmlns:xacro="http://www.ros.org/wiki/xacro">'
    '<xacro:property name="scale" value="2"/></robot>'
)


def plus(*parts):
    return GOOD.replace("</robot>", "".join(parts) + "</robot>")


MALFORMED = [
    ("", "is empty"),
    (GOOD[:200], "not valid XML"),
    ("<sdf/>", "top element is <sdf>"),
    ("<robot/>", "no links"),
    (urdf(), "no moving joint"),
    (plus(link("loose")), "base, loose"),
    (plus(link("rod")), "2 links are named 'rod'"),
    (plus("<link/>"), "a <link> has no name"),
    (plus(joint("again", "base", "rod")), "child of two joints"),
    (plus(joint("back", "tool", "base")), "form a loop"),
    (GOOD.replace('child link="rod"', 'child link="rood"'), "Did you mean 'rod'"),
    (GOOD.replace('<parent link="base"/>', ""), "needs a <parent link>"),
    (pendulum_urdf(kind="revolut"), "Did you mean 'revolute'"),
    (pendulum_urdf(axis=(0, 0, 0)), "axis of zero length"),
    (pendulum_urdf(xyz=(0, 0)), "3 finite numbers"),
    (pendulum_urdf(xyz=("0,5", 0, 0)), "with decimal points"),
    (pendulum_urdf(xyz=("${length}", 0, 0)), "3 finite numbers"),
    (pendulum_urdf(xyz=(1e200, 0, 0)), "3 finite numbers"),
    (pendulum_urdf(more='<mimic joint="hinge"/>'), "mimics itself"),
    (pendulum_urdf(more='<mimic joint="tip"/>'), "not a moving joint"),
    (pendulum_urdf(more='<mimic multiplier="2"/>'), "<mimic> needs"),
    (GOOD.replace('value="1"', 'value="-1"'), "not negative"),
    (GOOD.replace('value="1"', 'value="nan"'), "1 finite number"),
    (GOOD.replace('<mass value="1"/>', ""), "needs a <mass>"),
    (GOOD.replace("inertial>", "Inertial>"), "<Inertial> in lower case"),
    (GOOD.replace("xyz=", "XYZ="), "in lower case"),
    (GOOD.replace("effort=", "Effort="), "'Effort' in lower case"),
    (gripper_urdf().replace('"tool"', '"tcp"'), "set tool_frame (--tool-frame): left, right, tcp"),
    (XACRO, "only expanded from a file"),
]


@pytest.mark.parametrize(("text", "message"), MALFORMED, ids=[row[1] for row in MALFORMED])
def test_a_malformed_urdf_is_refused_with_its_cause(text, message, capfd):
    with pytest.raises(rs.RobotStaticsError) as error:
        robot_of(text)
    assert message in str(error.value)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode(),
        ('\n  <?xml version="1.0"?>' + GOOD).encode(),
        ('<?xml version="1.0" encoding="ISO-8859-1"?><!-- ü -->' + GOOD).encode("latin-1"),
        GOOD.replace("0.5 0 0", " 5e-1\t+0\n0 ").encode(),
        GOOD.replace("<robot ", '<robot xmlns="http://www.ros.org" ').encode(),
        GOOD.replace(
            "</inertial>",
            '</inertial><visual><geometry><mesh filename="package://absent/a.stl"/></geometry></visual>',
        ).encode(),
        ("<!DOCTYPE robot>" + plus("<gazebo><sensor:camera/></gazebo>")).encode(),
        GOOD.replace('lower="-3" upper="3"', 'lower="-1.79769e+308" upper="inf"').encode(),
        pendulum_urdf(more='<axis xyz="1 0 0"/>').encode(),
        pendulum_urdf(axis=(0, -5, 0)).encode(),
        GOOD.replace('"tip"', '"tool"').replace('"hinge"', '"universe"').encode(),
    ],
    ids=[
        "bom and crlf",
        "blank start",
        "latin-1",
        "number forms",
        "namespace",
        "absent mesh",
        "undeclared prefix",
        "endless limits",
        "repeated tag",
        "long axis",
        "clashing names",
    ],
)
def test_a_urdf_as_people_save_it_gives_the_clean_result(tmp_path, content):
    (tmp_path / "arm.urdf").write_bytes(content)
    robot = rs.load_robot(tmp_path / "arm.urdf")
    assert_allclose(rs.holding_torque(robot, [0], [0, 0, -2, 0, 0, 0]), [5.905])


def test_a_joint_without_an_axis_turns_about_x():
    text = urdf(link("tool", 1, (0, 0.5, 0)), joint("hinge", "base", "tool"))
    robot = robot_of(text.replace('<axis xyz="0 -1 0"/>', ""))
    assert_allclose(rs.gravity_torque(robot, [0]), [4.905])


def test_ratings_of_zero_are_unknown():
    robot = robot_of(GOOD.replace('effort="100" velocity="2"', 'effort="0" velocity="-1"'))
    assert np.isinf([robot.limits.effort, robot.limits.velocity]).all()


def test_xacro_takes_includes_and_arguments(tmp_path):
    (tmp_path / "arm.urdf.xacro").write_text(XACRO)
    (tmp_path / "sizes.xacro").write_text(SIZES)
    robot = rs.load_robot(tmp_path / "arm.urdf.xacro", {"xacro_args.mass": 3})
    assert_allclose(rs.gravity_torque(robot, [0]), [6 * 4.905])


def test_a_xacro_error_is_passed_on(tmp_path):
    (tmp_path / "arm.urdf.xacro").write_text(XACRO)
    with pytest.raises(rs.RobotStaticsError, match=r"sizes\.xacro"):
        rs.load_robot(tmp_path / "arm.urdf.xacro")
