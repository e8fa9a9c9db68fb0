"""Plans that move a gripper, whether or not the URDF has it."""

import numpy as np
import pytest
from plans import UR_POSE
from small_urdfs import gripper_urdf, robot_of

import robot_statics as rs

UR5E = rs.load_robot("ur5e")


def make_plan(joints, start=0.0):
    position = start + np.outer([0, 0.01], np.ones(len(joints)))
    return rs.Trajectory(tuple(joints), np.array([0.0, 1.0]), position)


@pytest.mark.parametrize("function", [rs.check_trajectory, rs.retime])
@pytest.mark.parametrize("is_in_urdf", [False, True])
def test_gripper_only_plan_passes_with_a_doubt(function, is_in_urdf):
    robot = robot_of(gripper_urdf()) if is_in_urdf else UR5E
    plan = make_plan(list(robot.joint_map.others) or ["finger_joint"])
    result = function(robot, plan)
    assert result.feasible
    assert result.summary.startswith("No joint of the arm moves")
    assert np.array_equal(result.trajectory.position, plan.position)
    assert np.isnan(result.peak_torque).all()


def test_check_command_passes_gripper_only_plan(cli, tmp_path):
    rs.write_trajectory(make_plan(["finger_joint"]), path := tmp_path / "plan.csv")
    outputs = "--out", tmp_path / "out.csv", "--report", tmp_path / "report.html"
    result = cli("check", "ur5e", path, "--retime", *outputs, "--json")
    assert (result.code, result.json["peak_torque"]) == (0, [None] * 6)
    assert rs.read_trajectory(tmp_path / "out.csv").joints == ("finger_joint",)
    assert "No joint of the arm moves" in (tmp_path / "report.html").read_text()
    assert "lacks shoulder_pan_joint" in cli("size", "ur5e", path).err


def test_arm_is_checked_beside_a_gripper_that_the_urdf_lacks():
    result = rs.check_trajectory(UR5E, make_plan([*UR5E.joints, "finger_joint"], [*UR_POSE, 0]))
    expected = rs.check_trajectory(UR5E, make_plan(UR5E.joints, UR_POSE))
    assert result.peak_torque == pytest.approx(expected.peak_torque)
    assert "also moves finger_joint" in result.doubts[0]


@pytest.mark.parametrize(
    "joints",
    [
        ["elbow_jiont"],
        ["Elbow"],
        ["left_elbow_joint"],
        [f"joint_{index}" for index in range(6)],
        [*UR5E.joints[:5], "flange"],
    ],
)
def test_misnamed_arm_joints_are_not_taken_for_a_gripper(joints):
    with pytest.raises(rs.RobotStaticsError, match="Unknown joint in the trajectory"):
        rs.check_trajectory(UR5E, make_plan(joints))
