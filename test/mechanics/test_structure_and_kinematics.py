"""Joint loads, DH tables, inverse kinematics and singular directions."""

import math

import mujoco
import numpy as np
import pytest
from mujoco_reference import MujocoReference
from plans import UR_POSE, lift
from pytest import approx
from small_urdfs import pendulum, robot_of

import robot_statics as rs

PLANAR, UR5E = rs.load_robot("planar_2r"), rs.load_robot("ur5e")
QUARTER = math.pi / 2


def test_a_straight_arm_carries_compression_with_no_joint_torque():
    weightless = PLANAR.copy({"gravity": [0, 0, 0]})
    loads = rs.joint_loads(weightless, [0, 0], [-2, 0, 0, 0, 0, 0], "base_link")
    assert loads.base_reaction == approx([2, 0, 0, 0, 0, 0])
    assert loads.wrench == approx(np.array([[2, 0, 0, 0, 0, 0]] * 2))
    assert (loads.radial_force, loads.axial_moment) == (approx([2, 2]), approx([0, 0]))


def test_a_level_arm_loads_its_bearings():
    loads = rs.joint_loads(PLANAR, [0, 0])
    assert loads.axial_force == approx([6 * 9.81, 2 * 9.81])
    assert loads.tilting_moment == approx([(4 * 1 + 2 * 2.5) * 9.81, 2 * 0.5 * 9.81])


@pytest.mark.parametrize("name", ["ur5e", "scara"])
def test_joint_loads_and_base_reaction_agree_with_mujoco(name, rng):
    robot = rs.load_robot(name)
    reference = MujocoReference(robot.urdf.text, robot.joints)
    (q, v, a), wrench = rng.normal(size=(3, len(robot.joints))), 10 * rng.normal(size=6)
    loads = rs.joint_loads(robot, q, wrench, robot.root_frame, v=v, a=a)
    reference.torque(q, v, a)
    model, data, tool = reference.model, reference.data, reference.data.body(robot.tool_frame)
    tool.xfrc_applied = np.r_[wrench[:3], wrench[3:] + np.cross(tool.xpos - tool.xipos, wrench[:3])]
    mujoco.mj_rnePostConstraint(model, data)

    def through(body):
        moment, force = body.cfrc_int.reshape(2, 3)
        lever = data.subtree_com[model.body_rootid[body.id]] - body.xpos
        return (
            np.array([force, moment + np.cross(lever, force)]) @ body.xmat.reshape(3, 3)
        ).ravel()

    children = [data.body(robot.urdf.joints[joint].child) for joint in robot.joints]
    assert loads.wrench == approx(np.array([through(body) for body in children]), abs=1e-6)
    driving = np.where(robot.prismatic, loads.axial_force, loads.axial_moment)
    assert driving == approx(rs.inverse_dynamics(robot, q, v, a, wrench, robot.root_frame))
    mounted = data.body(int(model.body_rootid[tool.id]))
    moment, force = mounted.cfrc_int.reshape(2, 3)
    assert loads.base_reaction == approx(
        np.r_[force, moment + np.cross(mounted.subtree_com, force)], abs=1e-6
    )


def test_the_worst_loads_along_a_motion():
    worst = rs.worst_joint_loads(pendulum(), lift())
    assert worst.peak["radial_force"] == approx([9.81 + 10 * 0.5], rel=1e-3)
    assert (worst.peak["base_moment"], worst.time["base_moment"]) == approx((7.405, 0))


def test_the_ur5e_from_its_standard_table(rng):
    table = {
        "a": (0, -0.425, -0.3922, 0, 0, 0),
        "d": (0.1625, 0, 0, 0.1333, 0.0997, 0.0996),
        "alpha": np.array([1, 0, 0, 1, -1, 0]) * QUARTER,
    }
    q = rng.uniform(-3, 3, (20, 6))
    expected = rs.frame_pose(UR5E, q, relative_to="base")
    assert rs.frame_pose(robot_of(rs.dh_urdf(table)), q) == approx(expected, abs=1e-8)


def test_the_panda_from_its_modified_table(shared, rng):
    table = {
        "a": (0, 0, 0, 0.0825, -0.0825, 0, 0.088),
        "d": (0.333, 0, 0.316, 0, 0.384, 0, 0),
        "alpha": np.array([0, -1, 1, 1, -1, 1, 1]) * QUARTER,
    }
    ours = robot_of(rs.dh_urdf(table, modified=True, tool=(0, 0, 0.107)))
    vendor = rs.load_robot(shared / "recordings/panda/panda.urdf", tool_frame="panda_link8")
    q = rng.uniform(-3, 3, (20, 7))
    assert rs.frame_pose(ours, q) == approx(rs.frame_pose(vendor, q), abs=1e-8)


def test_masses_offsets_and_a_slide_in_a_table():
    table = {"a": (0.4, 0), "alpha": (0, 0), "d": (0, 0.1), "theta": (QUARTER, 0)}
    table |= {"prismatic": (0, 1), "mass": (2, 1), "com_x": (-0.1, 0)}
    robot = robot_of(rs.dh_urdf(table), {"gravity": [0, -9.81, 0]})
    assert rs.frame_pose(robot, [0, 0.2])[:3, 3] == approx([0, 0.4, 0.3])
    assert rs.gravity_torque(robot, [-QUARTER, 0]) == approx([9.81 * (2 * 0.3 + 0.4), 0])


@pytest.mark.parametrize("place", [(0.4, 0.3, 0.2), (0.4, 0.3, 0.1), (-0.3, 0.4, 0.15)])
def test_the_pick_and_place_poses_are_reached_pointing_down(place):
    found = rs.inverse_kinematics(UR5E, place, np.diag([1, -1, -1]))
    pose = MujocoReference(UR5E.urdf.text, UR5E.joints).pose(found.q, "tool0")
    assert found.success
    assert pose[:3, 2:] == approx(np.c_[(0, 0, -1), place], abs=1e-6)
    assert ((UR5E.limits.lower <= found.q) & (found.q <= UR5E.limits.upper)).all()


def test_inverse_kinematics_stays_near_its_start_and_reports_failure():
    pose = rs.frame_pose(UR5E, UR_POSE)
    near = rs.inverse_kinematics(UR5E, pose[:3, 3], pose[:3, :3], UR_POSE + 0.2)
    assert near.q == approx(UR_POSE, abs=1e-5)
    far = rs.inverse_kinematics(PLANAR, (4, 0, 0))
    assert (far.success, far.position_error) == (False, approx(1, abs=1e-4))
    narrow = PLANAR.copy({"limits.lower": -0.5, "limits.upper": 0.5})
    assert not rs.inverse_kinematics(narrow, (0, 2.5, 0)).success


def test_a_singularity_depends_on_the_task():
    position, pose = (rs.manipulability(PLANAR, [0, 0], task) for task in ("position", "pose"))
    assert (position.rank, position.near_singular) == (1, True)
    assert (pose.rank, pose.near_singular) == (2, False)
    assert np.linalg.norm(position.singular_directions[:, 0]) == approx(1)
    J = rs.jacobian(UR5E, UR_POSE)
    assert rs.manipulability(UR5E, UR_POSE).value == approx(math.sqrt(np.linalg.det(J @ J.T)))


def test_joint_rates_say_when_a_velocity_cannot_be_had():
    rates = rs.joint_rates(PLANAR, [0, 0], [0, 0, 0, 0, 0, -0.5])
    assert (rates.velocity, rates.exact) == (approx([0.25, -0.75]), True)
    assert not rs.joint_rates(PLANAR, [0, 0], [1, 0, 0]).exact
    assert not rs.joint_rates(PLANAR, [0, 0.01], [1, 0, 0]).within_limits
