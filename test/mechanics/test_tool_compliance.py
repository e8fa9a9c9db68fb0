"""Compliance, against a worked example and a simulated arm with spring joints."""

import mujoco
import numpy as np
import pytest
from mujoco_reference import MujocoReference
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from small_urdfs import gripper_urdf, pendulum, robot_of

import robot_statics as rs

UR_POSE = np.array([0.3, -1.1, 1.4, -0.9, -1.2, 0.4])


def test_planar_arm_compliance():
    found = rs.compliance(rs.load_robot("planar_2r"), np.radians([90, -90]), "base_link")
    expected = [[0.04, -0.02, -0.02], [-0.02, 0.03, 0.03], [-0.02, 0.03, 0.03]]
    assert_allclose(found.matrix[np.ix_([0, 1, 5], [0, 1, 5])], expected, atol=1e-12)
    assert found.illustrative


@pytest.mark.parametrize(("name", "q"), [("ur5e", UR_POSE), ("scara", [0.5, 1.2, 0.2, 0.3])])
def test_deflection_matches_a_simulated_spring_arm(name, q):
    robot = rs.load_robot(name)
    wrench = np.array([4, -3, 5, 0.5, 0.2, -0.4])
    arm = MujocoReference(robot.urdf.text, robot.joints, gravity=(0, 0, 0))
    arm.model.jnt_stiffness, arm.model.qpos_spring = robot.stiffness, q
    arm.model.dof_damping, arm.model.dof_armature = 0.05 * robot.stiffness, 0.1
    before, tool = arm.pose(q, "tool0"), arm.data.body("tool0")
    for _ in range(600):
        arm.data.qfrc_applied = 0
        mujoco.mj_applyFT(
            arm.model, arm.data, wrench[:3], wrench[3:], tool.xpos, tool.id, arm.data.qfrc_applied
        )
        mujoco.mj_step(arm.model, arm.data)
    after = arm.pose(arm.data.qpos.copy(), "tool0")
    turn = Rotation.from_matrix(after[:3, :3] @ before[:3, :3].T).as_rotvec()
    simulated = np.r_[after[:3, 3] - before[:3, 3], turn]

    predicted = rs.compliance(robot, q, robot.root_frame).deflection(wrench)
    assert np.linalg.norm(predicted - simulated) < 0.005 * np.linalg.norm(simulated)


def test_stiffness_inverts_compliance_away_from_singularities():
    found = rs.compliance(rs.load_robot("ur5e"), UR_POSE)
    assert_allclose(found.stiffness @ found.matrix, np.eye(6), atol=1e-9)
    assert found.rigid_directions.shape == (0, 6)


def test_a_straight_arm_is_rigid_along_itself():
    robot = rs.load_robot("planar_2r")
    found = rs.compliance(robot, [0, 0])
    rigid = found.rigid_directions
    assert_allclose(rigid @ rs.jacobian(robot, [0, 0], form="body"), np.zeros((4, 2)), atol=1e-9)
    assert np.linalg.norm(rigid[:, 0]) == pytest.approx(1)
    assert_allclose(found.stiffness @ found.matrix + rigid.T @ rigid, np.eye(6), atol=1e-9)


@pytest.mark.parametrize("frame", [None, "base", "upper", "hand"])
def test_compliance_takes_frames_as_a_wrench_does(frame, rng):
    robot, q, springs = robot_of(gripper_urdf()), [0.4, -0.9], np.array([300, 200])
    wrench = rng.normal(0, 5, 6)
    stored = rs.external_torque(robot, q, wrench, frame) ** 2 @ (1 / springs)
    found = rs.compliance(robot, q, frame, springs)
    assert wrench @ found.deflection(wrench) == pytest.approx(stored)


def test_stiffness_that_the_user_gives_is_not_called_illustrative():
    assert not rs.compliance(rs.load_robot("planar_2r"), [0, 1], stiffness=[5, 5]).illustrative
    assert not rs.compliance(rs.load_robot("planar_2r", {"stiffness": 5}), [0, 1]).illustrative


@pytest.mark.parametrize(("stiffness", "message"), [(None, "key 'stiffness'"), ([0], "positive")])
def test_missing_stiffness_is_named(stiffness, message):
    with pytest.raises(rs.RobotStaticsError, match=message):
        rs.compliance(pendulum(), [0], stiffness=stiffness)


def test_spring_torque_pulls_the_tool_towards_its_target():
    robot = rs.load_robot("ur5e")
    target = rs.frame_pose(robot, UR_POSE)
    target[:3, 3] += [0.01, 0, -0.02]
    target[:3, :3] = Rotation.from_rotvec([0, 0.1, 0]).as_matrix() @ target[:3, :3]
    gains = np.array([1000, 1000, 500, 20, 30, 20])
    pressing = rs.contact_torque(robot, UR_POSE, [10, 0, -10, 0, 3, 0], robot.root_frame)
    for stiffness in (gains, np.diag(gains)):
        assert_allclose(rs.spring_torque(robot, UR_POSE, target, stiffness), pressing, atol=1e-9)
