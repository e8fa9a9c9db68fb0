"""Contact, location and weighing against MuJoCo."""

import numpy as np
import pytest
from simulated_logs import followed, point_to_point, waves

import robot_statics as rs
from benchmarks.accuracy.touch import UR5E_POSE, located_pushes, time_to_notice_drop
from robot_statics.sim.arm import PointForce
from robot_statics.sim.servo import ServoArm

PERIOD = 0.004


@pytest.fixture
def ur5e():
    return rs.load_robot("ur5e", {"effort.gain": 1})


def rest(seconds):
    return point_to_point([UR5E_POSE], dwell=seconds, period=PERIOD)


def simulate(robot, motion, script, **arm):
    """Log an arm whose world changes at the times in `script`: a force, a push or a payload."""
    arm, script = ServoArm(robot, period=PERIOD, **arm), dict(script)

    def change_world(now):
        if script and now >= min(script):
            what = script.pop(min(script))
            if isinstance(what, rs.Payload):
                arm.set_payload(what)
            elif what is None or isinstance(what, PointForce):
                arm.push = what
            else:
                arm.wrench[:3] = what

    return followed(arm, *motion, each_step=change_world)[0]


def stepped(robot, recording, at=None):
    """Step an estimator through a recording, calling `at[time](estimator)` on the way."""
    estimator, at, estimates = rs.Estimator(robot), dict(at or {}), []
    columns = recording.time, recording.position, recording.velocity, recording.effort
    for row in zip(*columns, strict=True):
        if at and row[0] >= min(at):
            at.pop(min(at))(estimator)
        estimates.append(estimator.step(*row))
    return estimator, estimates


def force(found, start, end):
    rows = (found.time > start) & (found.time < end)
    return np.linalg.norm(found.wrench[rows, :3].mean(axis=0))


@pytest.mark.parametrize("count", [25, pytest.param(300, marks=pytest.mark.slow)])
def test_pushes_on_seven_joints_are_located_with_honest_probabilities(library, count):
    found = located_pushes(library.load_robot("panda"), count)
    assert found.is_right.mean() >= 0.9
    assert np.nanmean(found.probability) == pytest.approx(found.is_right.mean(), abs=0.08)
    assert found.is_right[found.probability > 0.95].mean() > 0.95
    assert np.nanmedian(found.point_error) < 0.03
    assert np.nanpercentile(found.force_error, 95) < 6


def test_a_push_on_the_forearm_is_said_to_be_away_from_the_tool(ur5e):
    push = PointForce("forearm_link", [-0.25, 0, 0.03], [15, 0, -20])
    script = {0.5: push, 1.5: None, 2.5: [15, 0, -20]}
    log = simulate(ur5e, rest(3.5), script, joint_sensors=True)
    on_arm, on_tool = rs.replay(ur5e, log).contacts
    assert (on_arm.link, on_arm.at_tool, on_tool.at_tool) == ("forearm_link", False, True)
    assert sum(on_arm.link_probabilities.values()) == pytest.approx(1)
    assert on_tool.peak_force == pytest.approx(25, rel=0.15)
    estimates = stepped(ur5e, log)[1]
    flags = [
        (estimates[int(t / PERIOD)].contact, estimates[int(t / PERIOD)].away_from_tool)
        for t in (1.2, 2.2, 3.2)
    ]
    assert flags == [(True, True), (False, False), (True, False)]


@pytest.mark.parametrize("wrench", [(0, 0, 0, 0, 0, 4), (0, 20, 0, 0, 0, 3), (3e5, 0, 0, 0, 0, 0)])
def test_any_wrench_on_a_declared_tip_is_at_the_tool(wrench):
    tip = {"frames": {"tip": {"parent": "tool0", "xyz": [0, 0, 0.15]}}, "tool_frame": "tip"}
    robot = rs.load_robot("ur5e", {"effort.gain": 1} | tip)
    estimator = rs.Estimator(robot)
    for step in range(100):
        effort = rs.holding_torque(robot, UR5E_POSE, np.multiply(wrench, step > 30))
        estimator.step(0.02 * step, UR5E_POSE, np.zeros(6), effort)
    assert (estimator.contact.active, estimator.contact.at_tool) == (True, True)


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_pushes_in_quick_succession_are_each_an_event(ur5e, seed):
    rng, script = np.random.default_rng(seed), {}
    for index in range(12):
        direction = rng.normal(size=3)
        script[1 + index] = rng.uniform(8, 30) * direction / np.linalg.norm(direction)
        script[1.5 + index] = [0, 0, 0]
    found = rs.replay(ur5e, simulate(ur5e, rest(13), script, joint_sensors=True, seed=seed))
    starts = [contact.start for contact in found.contacts]
    assert starts == pytest.approx([index + 1.1 for index in range(12)], abs=0.1)


def test_a_geared_arm_at_rest_shows_no_force_after_a_push(ur5e):
    found = rs.replay(ur5e, simulate(ur5e, rest(6), {1: [30, 30, -20], 2: [0, 0, 0]}))
    [contact] = found.contacts
    assert (contact.start, contact.end) == pytest.approx((1.05, 2.15), abs=0.15)
    assert force(found, 1.5, 2) > 30
    assert force(found, 5, 6) < 2.5  # Stiction holds some 15 N.


def test_a_push_that_eases_is_not_taken_for_stiction(ur5e):
    script = {0.5: [0, 24, -32], 1.5: [0, 4.8, -6.4]}
    found = rs.replay(ur5e, simulate(ur5e, rest(5), script, joint_sensors=True))
    assert found.contact[found.time > 0.7].all()
    assert force(found, 4, 5) == pytest.approx(8, abs=1)


@pytest.mark.parametrize("joint_sensors", [False, True])
def test_an_undeclared_tool_and_wrong_masses_are_no_contact(ur5e, joint_sensors):
    poses = UR5E_POSE + np.random.default_rng(1).uniform(-0.6, 0.6, (7, 6))
    motion, tool = point_to_point(poses, period=PERIOD), {0: rs.Payload(1.5, (0, 0, 0.1))}
    log = simulate(ur5e, motion, tool, joint_sensors=joint_sensors, mass_error=0.1)
    estimator, estimates = stepped(ur5e, log)
    assert not any(estimate.contact for estimate in estimates)
    weighed = estimator.payload_estimate
    assert weighed.mass == pytest.approx(1.5, abs=min(2.5 * weighed.mass_error, 0.4))
    assert "declare_payload" in weighed.problem


def test_a_pick_is_a_contact_until_it_is_carried_and_can_be_declared(ur5e):
    part = rs.Payload(2.0, (0.02, -0.03, 0.12))
    log = simulate(ur5e, waves(UR5E_POSE, 18, period=PERIOD), {10: part}, mass_error=0.05)
    seen = []

    def declare(estimator):
        seen.extend([estimator.payload_estimate, estimator.contact])
        estimator.robot.set_payload(estimator.payload_estimate.payload)

    estimator, estimates = stepped(ur5e, log, {15: declare})
    weighed, contact = seen
    assert (contact.start, contact.at_tool) == (pytest.approx(10.1, abs=0.1), True)
    assert contact.end < 12
    assert (weighed.disagrees, weighed.since) == (True, pytest.approx(10.1, abs=0.2))
    assert weighed.mass == pytest.approx(2, abs=min(2.5 * weighed.mass_error, 0.1))
    assert weighed.com == pytest.approx(part.com, abs=0.02)
    assert estimator.contact is contact
    assert not estimator.payload_estimate.disagrees
    assert np.median([np.linalg.norm(e.wrench[:3]) for e in estimates[-500:]]) < 2


def test_a_weighed_part_keeps_its_mass_while_a_geared_arm_rests(ur5e):
    poses = UR5E_POSE + np.random.default_rng(3).uniform(-0.5, 0.5, (8, 6))
    motion = point_to_point([*poses, *[poses[-1]] * 4], period=PERIOD)
    found = rs.replay(ur5e, simulate(ur5e, motion, {9: rs.Payload(2, (0, 0, 0.1))}, mass_error=0.1))
    assert abs(found.payload_mass[found.time > 13] - 2).max() < 0.15
    assert len(found.contacts) == 1


def test_a_sideways_press_is_not_weighed_and_stays_a_contact(ur5e):
    log = simulate(ur5e, waves(UR5E_POSE, 16, period=PERIOD), {10: [25, 0, -20]})
    found = rs.replay(ur5e, log)
    assert found.contact[found.time > 10.2].all()
    assert abs(found.payload_mass[found.time > 10]).max() < 0.3


def test_a_lighter_tool_weighs_less_than_nothing_and_can_be_declared():
    heavy = rs.load_robot("ur5e", {"effort.gain": 1})
    last = heavy.model.inertias[heavy.body_of(None)]
    arm = ServoArm(heavy, period=PERIOD, joint_sensors=True)
    body = arm.model.body("wrist_3_link")

    def change_tool(now):
        body.mass[:] = last.mass - 0.15 * (now > 10)

    log = followed(arm, *waves(UR5E_POSE, 14, period=PERIOD), each_step=change_tool)[0]
    estimator = stepped(heavy, log)[0]
    assert estimator.payload_estimate.mass == pytest.approx(-0.15, abs=0.04)
    heavy.set_payload(estimator.payload_estimate.payload)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in range(1, 10))]
)
def test_a_dropped_half_kilogram_is_noticed_within_a_second(seed):
    noticed, disagrees = time_to_notice_drop(seed)
    assert 0 < noticed < 1
    assert disagrees < 1.5


def test_letting_go_of_an_arm_that_was_held_from_the_start_leaves_no_contact(ur5e):
    log = simulate(ur5e, rest(4), {0: [10, 12, 0], 1: [0, 0, 0]}, joint_sensors=True)
    found = rs.replay(ur5e, log)
    assert not found.contact[found.time > 2.5].any()
    assert force(found, 3, 4) < 0.5


@pytest.mark.parametrize("seconds", [30, pytest.param(600, marks=pytest.mark.slow)])
def test_friction_that_falls_by_a_third_is_no_contact(ur5e, seconds):
    arm = ServoArm(ur5e, period=PERIOD, mass_error=0.1)
    poses = UR5E_POSE + np.random.default_rng(2).uniform(-0.6, 0.6, (seconds // 2, 6))
    motion = point_to_point(poses, period=PERIOD)
    log = followed(arm, *motion, each_step=lambda now: arm.scale_friction(1 - 0.3 * now / seconds))
    assert rs.replay(ur5e, log[0]).contacts == []


def test_a_gap_in_the_stamps_ends_a_contact(ur5e):
    log = simulate(ur5e, rest(3), {0.5: [0, 0, -30], 1.5: [0, 0, 0]}, joint_sensors=True)
    [contact] = rs.replay(ur5e, log.rows(np.flatnonzero(abs(log.time - 1.5) > 0.4))).contacts
    assert contact.end == pytest.approx(1.1, abs=0.03)


def test_the_example_tells_gripped_empty_and_dropped_apart(example):
    verdicts = [line.split(": ")[1].split()[0] for line in example("weigh_a_part").splitlines()]
    assert verdicts == ["gripped", "empty", "dropped"]
