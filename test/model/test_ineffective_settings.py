"""A setting either takes effect or is refused, and vendors' variants of a description load."""

import pytest
from small_urdfs import gripper_urdf, pendulum_urdf, robot_of

import robot_statics as rs
from robot_statics.model.settings import KEYS
from robot_statics.sim.arm import SimulatedArm


@pytest.fixture
def load_limits(tmp_path):
    def load(entries, **overrides):
        (path := tmp_path / "limits.yaml").write_text(f"joint_limits: {{{entries}}}")
        return robot_of(gripper_urdf(), {"limits.file": path, **overrides})

    return load


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("elbow: {effort: 20}", "joint elbow: Unknown key 'effort'. Did you mean 'max_effort'"),
        ("elbow: {limit: {effort: 20}}", "Unknown key 'limit'"),
        ("elbow: {max_velocity: 1, max_efort: 20}", "Did you mean 'max_effort'"),
        ("elbow: {has_effort_limits: 0, max_effort: 20}", "must be true or false"),
        ("left_elbow: {max_effort: 20}", "Unknown joint 'left_elbow'"),
        ("shoulder: {max_effort: 20}, elbw: {max_effort: 20}", "Did you mean 'elbow'"),
        ("elbow: {has_effort_limits: false, max_effort: 20}", "sets no limit"),
        ("elbow: {max_effort: }", "limits.effort must be"),
        ("", "sets no limit"),
    ],
)
def test_ineffective_limits_file_is_refused(load_limits, entries, message):
    with pytest.raises(rs.RobotStaticsError, match=message):
        load_limits(entries)


def test_limits_file_accepts_aliases_soft_limits_and_absent_gripper(load_limits):
    entries = "A1: {max_effort: 20, k_position: 10}, elbow: {}, jaw: {max_velocity: 0}"
    robot = load_limits(entries, aliases={"A1": "shoulder"})
    assert robot.limits.effort.tolist() == [20, 100]
    assert "limits.file has joints that the URDF lacks: jaw." in robot.problems


@pytest.mark.parametrize("key", [key.name for key in KEYS.values() if key.kind == "per_joint"])
def test_per_joint_key_refuses_unknown_joint(key):
    with pytest.raises(rs.RobotStaticsError, match=f"Unknown joint in {key} 'knee'"):
        robot_of(pendulum_urdf(), {key: {"knee": 0.5}})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"other_positions.hinge": 1}, "joint in other_positions 'hinge'"),
        ({"other_positions.tip": 1}, "joint in other_positions 'tip'"),
        ({"xacro_args.mass": 1}, "xacro_args has no effect"),
        ({"tool_frame": "*link8"}, "Unknown frame"),
        ({"tool_frame": "*o*"}, "matches several links, so set one of rod, tool"),
    ],
)
def test_ineffective_setting_is_refused(overrides, message):
    with pytest.raises(rs.RobotStaticsError, match=message):
        robot_of(pendulum_urdf(), overrides)


def test_copy_can_activate_a_positioned_joint():
    names = rs.load_robot("ur5e").joints
    positions = dict.fromkeys(names[4:], 0.5)
    robot = rs.load_robot("ur5e", {"joints": names[:4], "other_positions": positions})
    assert robot.copy({"joints": names[:5]}).state.other_positions == {names[5]: 0.5}


@pytest.mark.parametrize("parent", ["visual", "collision"])
@pytest.mark.parametrize("from_file", [False, True])
def test_leftover_xacro_tag_in_a_shape_is_ignored(tmp_path, parent, from_file):
    shape = f'<{parent}><geometry><box size="1 1 1"/></geometry><xacro:paint/></{parent}>'
    text = pendulum_urdf().replace("<inertial>", shape + "<inertial>", 1)
    (path := tmp_path / "arm.urdf").write_text(text)
    robot = rs.load_robot(path) if from_file else robot_of(text)
    assert "As in ROS, the unexpanded <xacro:paint> is ignored." in robot.problems
    assert rs.gravity_torque(robot, [0]) == pytest.approx(SimulatedArm(robot).inverse_dynamics(0))


def test_leftover_xacro_tag_that_may_hold_mass_is_refused():
    with pytest.raises(rs.RobotStaticsError, match="xacro macros"):
        robot_of(pendulum_urdf().replace("<inertial>", "<xacro:box_inertia/><inertial>", 1))
