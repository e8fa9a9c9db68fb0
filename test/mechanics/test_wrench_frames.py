"""Axes, moment points, signs and mountings: where statics goes wrong in the field."""

import numpy as np
import pytest
from mujoco_reference import MujocoReference
from numpy.testing import assert_allclose
from small_urdfs import gripper_urdf, pendulum, robot_of

import robot_statics as rs

Q = np.array([0.4, -0.9])
FORCE = np.array([6.0, 0, -8])


@pytest.fixture
def arm():
    return robot_of(gripper_urdf())


def test_a_force_at_the_tool_has_a_moment_only_about_the_base_origin(arm):
    pose = rs.frame_pose(arm, Q)
    in_tool = [*FORCE @ pose[:3, :3], 0, 0, 0]
    assert_allclose(
        rs.external_torque(arm, Q, in_tool), rs.external_torque(arm, Q, [*FORCE, 0, 0, 0], "base")
    )
    in_space = rs.move_wrench(arm, Q, in_tool, "tool", "base")
    assert_allclose(in_space, [*FORCE, *np.cross(pose[:3, 3], FORCE)], atol=1e-12)


def test_ten_newtons_across_the_tool_are_one_newton_metre_at_the_flange(arm):
    across = [0, 0, 10] @ rs.frame_pose(arm, Q, relative_to="hand")[:3, :3]
    at_flange = rs.move_wrench(arm, Q, [*across, 0, 0, 0], "tool", "hand")
    assert_allclose(at_flange, [0, 0, 10, 0, -1, 0], atol=1e-12)


def test_a_frame_fixed_to_the_tool_is_the_moment_point_and_another_is_not():
    robot = pendulum()
    down = [0, 0, -10, 0, 0, 0]
    assert_allclose(rs.external_torque(robot, [0], down, "rod"), [0], atol=1e-12)
    assert_allclose(rs.external_torque(robot, [0], down, "base"), [-5])
    assert_allclose(rs.external_torque(robot, [0], down, "base", about=[0.2, 0, 0]), [-2])


@pytest.mark.parametrize("target", ["tool", "lower", "upper", "left"])
def test_a_load_on_any_link_in_moving_axes_agrees_with_mujoco(arm, rng, target):
    reference = MujocoReference(arm.urdf.text, arm.joints)
    wrench = rng.normal(0, 5, 6)
    in_world = (wrench.reshape(2, 3) @ reference.pose(Q, "upper")[:3, :3].T).ravel()
    found = rs.external_torque(arm, Q, wrench, "upper", link=target)
    assert_allclose(found, in_world @ reference.jacobian(Q, target), atol=1e-10)


def test_moving_a_wrench_there_and_back_changes_nothing(arm, rng):
    wrench = rng.normal(0, 5, 6)
    moved = rs.move_wrench(arm, Q, wrench, "upper", "tool")
    assert_allclose(rs.move_wrench(arm, Q, moved, "tool", "upper"), wrench)


def test_a_hanging_kilogram_is_minus_g_along_world_z(arm):
    held = rs.holding_torque(arm, Q, [0, 0, -9.81, 0, 0, 0], "base")
    assert_allclose(held, rs.gravity_torque(arm.copy({"payload.mass": 1}), Q))


def test_pressing_with_a_force_is_holding_against_its_opposite(arm):
    press = np.r_[FORCE, 0, 1, 0]
    assert_allclose(rs.contact_torque(arm, Q, press), rs.holding_torque(arm, Q, -press))


def test_fingers_keep_their_mass_whether_left_out_locked_or_served(arm):
    locked = robot_of(gripper_urdf("fixed"))
    whole = arm.copy({"joints": ["shoulder", "elbow", "left_slide"]})
    for robot in (arm, locked, whole):
        assert sum(body.mass for body in robot.model.inertias) == pytest.approx(6)
    assert_allclose(rs.gravity_torque(arm, Q), rs.gravity_torque(locked, Q))
    assert_allclose(rs.gravity_torque(arm, Q), rs.gravity_torque(whole, [*Q, 0])[:2])


def test_other_joints_and_their_mimics_follow_reported_positions(arm):
    closed = rs.gravity_torque(arm, [0, 0])
    arm.set_other_positions({"left_slide": 0.04, "head": 1.0})
    arm.set_other_positions({"left_slide": np.nan})
    assert_allclose(rs.gravity_torque(arm, [0, 0]) - closed, (0.2 - 0.1) * 0.04 * 9.81)


def test_a_mimic_joint_loads_its_leader(arm):
    whole = arm.copy({"joints": ["shoulder", "elbow", "left_slide"]})
    assert rs.gravity_torque(whole, [np.pi / 2, 0, 0])[2] == pytest.approx((0.2 - 0.1) * 9.81)


def test_a_wall_mount_goes_in_the_urdf_or_in_gravity_and_both_add_up():
    turned, sideways = {"rpy": (np.pi / 2, 0, 0)}, {"gravity": [0, -9.81, 0]}
    assert_allclose(rs.gravity_torque(pendulum(), [0]), [4.905])
    assert_allclose(rs.gravity_torque(pendulum(**turned), [0]), [0], atol=1e-12)
    assert_allclose(rs.gravity_torque(pendulum(sideways), [0]), [0], atol=1e-12)
    both = pendulum(sideways, **turned)
    assert_allclose(rs.gravity_torque(both, [0]), [-4.905])
    assert_allclose(both.gravity, [0, -9.81, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda arm: rs.gravity_torque(arm, [0]), "q needs 2 numbers, got 1"),
        (lambda arm: rs.gravity_torque(arm, np.zeros(3)), "q needs 2 numbers, got 3"),
        (lambda arm: rs.gravity_torque(arm, np.array([0, np.nan])), "q holds NaN"),
        (lambda arm: rs.gravity_torque(arm, np.array([0, 1e200])), "absurdly large"),
        (lambda arm: rs.gravity_torque(arm, np.array([0, 1j])), "q must be 2 numbers"),
        (lambda arm: rs.gravity_torque(arm, [[0, 0], [0, np.inf]]), "q holds NaN, infinity"),
        (lambda arm: rs.gravity_torque(arm, ["up", "down"]), "q must be 2 numbers"),
        (lambda arm: rs.gravity_torque(arm, np.zeros((2, 2, 2))), "got shape"),
        (lambda arm: rs.gravity_torque(arm, {"elbow": 0}), "q lacks shoulder"),
        (lambda arm: rs.jacobian(arm, Q, "tol"), "Did you mean 'tool'"),
        (lambda arm: rs.jacobian(arm, Q, form="world"), "Unknown form 'world'"),
        (lambda arm: rs.external_torque(arm, Q, [1, 2, 3]), "wrench needs 6 numbers"),
        (lambda arm: rs.external_torque(arm, Q, np.ones(6), "elbow"), "Unknown frame 'elbow'"),
        (lambda arm: rs.inverse_dynamics(arm, Q, Q, [Q, Q]), "differ in shape"),
    ],
)
def test_bad_arguments_are_named(arm, call, message):
    with pytest.raises(rs.RobotStaticsError, match=message):
        call(arm)


def test_positions_may_come_by_name_as_integers_or_strided(arm):
    expected = rs.gravity_torque(arm, [1.0, -2.0])
    for q in ({"elbow": -2, "shoulder": 1}, np.array([1, -2]), np.array([-2.0, 9, 1])[::-2]):
        assert_allclose(rs.gravity_torque(arm, q), expected)
