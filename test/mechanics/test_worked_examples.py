"""Textbook arms whose torques are known in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from small_urdfs import joint, link, robot_of, urdf

import robot_statics as rs

BENT, STRAIGHT = np.radians([90, -90]), np.zeros(2)
PLANAR_CASES = [
    (BENT, (0, -2), 0.5, (-1.5, -1.5), -0.375),
    (BENT, (-2, 0), 0.5, (4.5, 0.5), 2.125),
    (BENT, (1, -1), -0.25, (-3.25, -1.25), -1.3125),
    (BENT, (0, 0), 0.5, (0.5, 0.5), 0.125),
    (STRAIGHT, (0, -2), 0, (-6, -2), -2.5),
    (STRAIGHT, (-2, 0), 0, (0, 0), 0),
    (STRAIGHT, (-2, 0), 0.5, (0.5, 0.5), 0.125),
]


@pytest.fixture(scope="module")
def planar():
    return rs.load_robot("planar_2r")


@pytest.mark.parametrize(("q", "force", "couple", "torque", "power"), PLANAR_CASES)
def test_planar_arm_statics_in_every_form(planar, q, force, couple, torque, power):
    wrench = np.array([*force, 0, 0, 0, couple])
    assert_allclose(rs.external_torque(planar, q, wrench, "base_link"), torque, atol=1e-12)
    assert_allclose(-rs.holding_torque(planar, q, wrench, "base_link"), torque, atol=1e-12)
    assert wrench @ rs.jacobian(planar, q) @ [0.5, -0.25] == pytest.approx(power, abs=1e-12)

    in_body = (wrench.reshape(2, 3) @ rs.frame_pose(planar, q)[:3, :3]).ravel()
    in_space = rs.move_wrench(planar, q, in_body, "tool0", "base_link")
    for found in (
        in_body @ rs.jacobian(planar, q, form="body"),
        in_space @ rs.jacobian(planar, q, form="space"),
        rs.external_torque(planar, q, in_body),
        rs.external_torque(planar, q, in_space, "base_link", about="base_link"),
    ):
        assert_allclose(found, torque, atol=1e-12)


def test_planar_arm_tip_and_moment_about_the_base(planar):
    assert_allclose(rs.frame_pose(planar, BENT)[:3, 3], [1, 2, 0], atol=1e-12)
    in_space = rs.move_wrench(planar, BENT, [0, -2, 0, 0, 0, 0.5], "tool0", "base_link")
    assert_allclose(in_space, [0, -2, 0, 0, 0, -1.5], atol=1e-12)


def test_straight_planar_arm_can_turn_its_tip_without_moving_it(planar):
    J = rs.jacobian(planar, STRAIGHT)
    twist = J @ [0.25, -0.75]
    assert_allclose(twist, [0, 0, 0, 0, 0, -0.5], atol=1e-12)
    assert twist @ [-2, 0, 0, 0, 0, 0.5] == pytest.approx(-0.25)
    assert (np.linalg.matrix_rank(J[:3]), np.linalg.matrix_rank(J)) == (1, 2)


def test_level_arm_has_no_gravity_torque(planar, rng):
    assert_allclose(rs.gravity_torque(planar, rng.uniform(-3, 3, (5, 2))), 0, atol=1e-12)


def test_massless_links_carry_a_tip_mass():
    text = urdf(
        link("upper", 0),
        link("lower", 0),
        link("tool"),
        joint("shoulder", "base", "upper"),
        joint("elbow", "upper", "lower", xyz=(0.4, 0, 0)),
        joint("tip", "lower", "tool", "fixed", (0.3, 0, 0)),
    )
    robot = robot_of(text, {"payload.mass": 5})
    assert_allclose(rs.gravity_torque(robot, np.radians([30, 45])), [20.80, 3.81], atol=0.005)


def test_rod_accelerating_away_from_upright():
    across = 4 * 0.6**2 / 12
    rod = link("tool", 4, (0, 0, 0.3), (across, across, 0))
    robot = robot_of(urdf(rod, joint("pivot", "base", "tool")))
    terms = rs.torque_terms(robot, [np.radians(60)], [0], [2])
    assert_allclose(
        [terms.inertia, terms.gravity, terms.total], [[0.96], [-10.19], [-9.23]], atol=0.005
    )


def test_scara_external_torque(rng):
    robot = rs.load_robot("scara")
    assert_allclose(np.degrees(robot.limits.upper[[0, 1, 3]]), [150, 147, 277], atol=1e-3)
    assert robot.limits.upper[2] - robot.limits.lower[2] == 0.5
    for q, wrench in zip(rng.uniform(-2, 2, (10, 4)), rng.normal(0, 10, (10, 6)), strict=True):
        f1, f2, f3, _, _, n3 = wrench
        x1, y1 = 0.425 * np.cos(q[0]), 0.425 * np.sin(q[0])
        x2, y2 = 0.375 * np.cos(q[0] - q[1]), 0.375 * np.sin(q[0] - q[1])
        expected = [-(y1 + y2) * f1 + (x1 + x2) * f2 + n3, y2 * f1 - x2 * f2 - n3, -f3, -n3]
        assert_allclose(rs.external_torque(robot, q, wrench, "base_link"), expected, atol=1e-10)


def test_ur5e_gravity_torque_at_zero():
    torque = rs.gravity_torque(rs.load_robot("ur5e"), np.zeros(6))
    assert_allclose(torque, [0, -59.7564, -18.4392, 0, 0, 0], atol=5e-5)


def test_ur5e_follows_its_dh_table(rng):
    robot = rs.load_robot("ur5e")
    lengths = (0, -0.425, -0.3922, 0, 0, 0)
    offsets = (0.1625, 0, 0, 0.1333, 0.0997, 0.0996)
    twists = np.radians([90, 0, 0, 90, -90, 0])
    for q in rng.uniform(-3, 3, (5, 6)):
        pose = np.eye(4)
        for angle, a, d, twist in zip(q, lengths, offsets, twists, strict=True):
            c, s, ct, st = np.cos(angle), np.sin(angle), np.cos(twist), np.sin(twist)
            pose = pose @ [
                [c, -s * ct, s * st, a * c],
                [s, c * ct, -c * st, a * s],
                [0, st, ct, d],
                [0, 0, 0, 1],
            ]
        assert_allclose(rs.frame_pose(robot, q, relative_to="base"), pose, atol=1e-6)


def test_bundled_ur5e_agrees_with_the_vendors(shared, rng):
    ours, theirs = rs.load_robot("ur5e"), rs.load_robot(shared / "urdfs/ur5e.urdf")
    assert ours.joints == theirs.joints
    for limit in ("lower", "upper", "effort", "velocity"):
        assert_allclose(getattr(ours.limits, limit), getattr(theirs.limits, limit), atol=1e-5)
    q, v, a = rng.uniform(-3, 3, (3, 20, 6))
    assert_allclose(*(rs.inverse_dynamics(arm, q, v, a) for arm in (ours, theirs)), atol=1e-3)
    assert {"base_link", "base", "flange", "tool0"} <= set(ours.frames)
    for frame in set(ours.frames) & set(theirs.frames):
        assert_allclose(*(rs.frame_pose(arm, q, frame) for arm in (ours, theirs)), atol=1e-6)
