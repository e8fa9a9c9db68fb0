"""Effort that is not the joints' torque is withheld while it lasts, and a real load never is."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from plans import UR_POSE
from simulated_logs import followed, point_to_point, waves

import robot_statics as rs
from robot_statics import Status
from robot_statics.sim.arm import Plane, PointForce
from robot_statics.sim.servo import ServoArm

PERIOD = 0.004  # s
NO_LEARNING = {"learning.enabled": False}
ROBOT = rs.load_robot("ur5e", {"effort.gain": 1} | NO_LEARNING)
BOTH_MODES = pytest.mark.parametrize("smooth", [False, True], ids=["live", "smooth"])


def mark_slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def simulate_motion(seconds=6, on_step=lambda arm, time: None, robot=ROBOT, **options):
    arm = ServoArm(robot, UR_POSE, period=PERIOD, **options)
    motion = waves(UR_POSE, seconds, period=PERIOD)
    return followed(arm, *motion, lambda time: on_step(arm, time))[0]


get_free_motion = cache(simulate_motion)


def build_rest(seconds=1.5, robot=ROBOT, position=UR_POSE):
    time = np.arange(0, seconds, PERIOD)
    q = np.tile(position, (len(time), 1))
    noise = np.random.default_rng(0).normal(0, 0.001, q.shape) * robot.limits.effort
    return rs.Recording(time, q, 0 * q, rs.gravity_torque(robot, q) + noise)


def scale_effort(recording, joints, factor, start=0.0, end=np.inf):
    time, effort = recording.time - recording.time[0], recording.effort.copy()
    effort[np.ix_((time >= start) & (time < end), joints)] *= factor
    return replace(recording, effort=effort)


def get_valid(result, start, end=np.inf):
    time = result.time - result.time[0]
    return result.valid[(time >= start) & (time < end)]


@BOTH_MODES
@pytest.mark.parametrize("joint", [0, 5, *map(mark_slow, range(1, 5))])
def test_reversed_joint_is_withheld_and_named(joint, smooth):
    result = rs.replay(ROBOT, scale_effort(get_free_motion(), [joint], -1), smooth=smooth)
    assert not get_valid(result, 0 if smooth else 3).any()
    assert f"{ROBOT.joints[joint]} alone is reversed" in result.problems[0]


@BOTH_MODES
@pytest.mark.parametrize(
    ("joints", "factor"),
    [([1], -1), ([0, 1, 2], 4), ([0, 1, 2], 0.25), ([2], 0.001), (range(6), -1)],
)
def test_gain_change_at_rest_is_withheld_until_it_ends(joints, factor, smooth):
    result = rs.replay(ROBOT, scale_effort(build_rest(2), joints, factor, 0.5, 1.2), smooth=smooth)
    assert get_valid(result, 0, 0.2).all()
    assert not get_valid(result, 0.5 if smooth else 0.72, 1.2).any()
    assert get_valid(result, 1.6).all()


def test_gain_that_drifts_after_agreeing_is_found_in_motion():
    recording = get_free_motion()
    effort = recording.effort.copy()
    effort[:, :3] *= np.interp(recording.time, [0.5, 1.5], [1, 4])[:, None]
    result = rs.replay(ROBOT, replace(recording, effort=effort))
    assert not get_valid(result, 5).any()
    assert "elbow_joint" in result.problems[0]


def test_fault_outlasts_pause_in_stream():
    moving = scale_effort(get_free_motion(), [0], -1)
    estimator = rs.Estimator(ROBOT)
    for row in zip(moving.time, moving.position, moving.velocity, moving.effort, strict=True):
        estimator.step(*row)
    rest = build_rest(position=moving.position[-1])
    for row in zip(rest.time + 20, rest.position, rest.velocity, rest.effort, strict=True):
        assert estimator.step(*row).status is Status.WRONG_EFFORT


def test_reversed_motor_behind_coupled_transmission_is_named():
    coupling = {"type": "matrix", "joints": list(ROBOT.joints[1:3]), "matrix": [[50, 0], [40, 40]]}
    robot = ROBOT.copy({"transmissions": [coupling], "joint_states_side": "motor"})
    rest, drive = build_rest(), robot.transmission
    motor_side = replace(
        rest,
        position=drive.motor_positions(rest.position),
        effort=drive.motor_torque(rest.position, rest.effort),
    )
    result = rs.replay(robot, scale_effort(motor_side, [2], -1, 0.5))
    assert get_valid(result, 0, 0.5).all()
    assert not get_valid(result, 0.72).any()
    assert "elbow_joint alone is reversed" in result.problems[0]


@BOTH_MODES
@pytest.mark.parametrize(("decay_time", "delay"), [(1e-6, 0), (0.02, 0.2)])
def test_unpowered_motors_are_withheld(decay_time, delay, smooth, rng):
    rest = build_rest()
    share = np.where(rest.time < 1, np.exp(-(rest.time - 0.499).clip(0) / decay_time), 1)
    effort = rest.effort * share[:, None] + rng.normal(0, 0.02, rest.effort.shape)
    result = rs.replay(ROBOT, replace(rest, effort=effort), smooth=smooth)
    assert not get_valid(result, 0.5 + delay, 1).any()
    assert get_valid(result, 1.1).all()
    assert "brakes" in result.problems[0]


def test_press_through_weight_of_single_loaded_joint_stays_valid():
    robot = rs.load_robot("scara", {"effort.gain": 1} | NO_LEARNING)
    rest = build_rest(3, robot, (robot.limits.lower + robot.limits.upper) / 2)
    effort = rest.effort * np.interp(rest.time, [0.5, 3], [1, -1])[:, None]
    assert rs.replay(robot, replace(rest, effort=effort)).valid.all()


@pytest.mark.parametrize("gain", [1, None])
@pytest.mark.parametrize("joint_sensors", [False, True])
def test_world_without_gravity_is_named(gain, joint_sensors):
    weightless = ROBOT.copy({"gravity": [0, 0, 0]})
    recording = simulate_motion(1.5, robot=weightless, joint_sensors=joint_sensors)
    result = rs.replay(ROBOT.copy({"effort.gain": gain}), recording)
    assert not result.valid.any()
    assert "world has no gravity" in result.problems[0]
    assert "amperes" not in result.problems[0]


def push_tool(arm, time):
    arm.wrench[:3] = [[0, 0, 0], [0, 0, 150], [-100, 100, -60], [0, 0, -200]][int(time / 1.5)]


def push_forearm(arm, time):
    arm.push = PointForce("wrist_1_link", [0, 0, 0], [0, 30 * (time > 4), 50 * (time > 1)])


def hold_payload(arm, time):
    if not time:
        arm.set_payload(rs.Payload(5, [0.03, 0, 0.12]))


def halve_masses(arm, time):
    arm.model.body_mass[:] *= 1 if time else 0.5


def increase_masses(arm, time):
    arm.model.body_mass[:] *= 1 if time else 1.5


@pytest.mark.parametrize("joint_sensors", [False, mark_slow(True)])
@pytest.mark.parametrize(
    "load", [push_tool, push_forearm, hold_payload, halve_masses, increase_masses]
)
def test_real_load_stays_valid(load, joint_sensors):
    result = rs.replay(ROBOT, simulate_motion(5.9, load, joint_sensors=joint_sensors))
    assert result.valid.all(), result.problems


def test_large_rotor_inertia_and_viscous_friction_stay_valid():
    time, q, v, a = waves(UR_POSE, 5, period=PERIOD)
    effort = rs.inverse_dynamics(ROBOT, q, v, a) + ROBOT.limits.effort * (0.8 * a + 1.4 * v)
    result = rs.replay(ROBOT, rs.Recording(time, q, v, effort))
    assert result.valid.all(), result.problems


@pytest.mark.parametrize("task", ["admittance", "backdriving", "press"])
def test_guiding_and_pressing_stay_valid(task):
    arm, rows, velocity = ServoArm(ROBOT, UR_POSE, period=PERIOD), [], np.zeros(3)
    if task == "backdriving":
        arm = ServoArm(ROBOT, UR_POSE, period=PERIOD, joint_sensors=True)
    arm.plane = Plane(arm.tool_pose()[:3, 3], 2e4) if task == "press" else None
    for time in np.arange(0, 6, PERIOD):
        tangent = arm.jacobian()[:3, 0]  # The hand turns the base, which gravity does not load.
        force = 30 * np.clip(3 * np.sin(2 * time), -1, 1) * tangent / np.linalg.norm(tangent)
        if task == "press":
            arm.jog([0, 0, -0.004 * (0.5 < time < 2.5)])
        elif task == "admittance":
            arm.wrench[:3] = force
            velocity += PERIOD * (force / 20 - 10 * velocity)
            arm.jog(velocity)
        else:
            arm.push = PointForce("wrist_1_link", [0, 0, 0], force / 2)
            damping = np.diag(arm.mass_matrix(UR_POSE)) * (8 + 1 / (abs(arm.velocity) + 0.1))
            arm.step(arm.inverse_dynamics(arm.position) - damping * arm.velocity)
        rows.append((time, arm.position, arm.velocity, arm.effort))
    result = rs.replay(ROBOT, rs.Recording(*map(np.array, zip(*rows, strict=True))))
    assert result.valid.all(), result.problems


def test_heavy_payload_needs_no_declared_gain():
    loaded = ROBOT.copy({"payload.mass": 7})
    result = rs.replay(ROBOT.copy({"effort.gain": None}), build_rest(0.5, loaded))
    assert get_valid(result, 0.25).all()


def test_motion_between_rests_shows_reversal_across_dwell():
    motion = point_to_point([UR_POSE, UR_POSE + 0.7, UR_POSE], 1.2, 3, PERIOD)
    recording = followed(ServoArm(ROBOT, UR_POSE, period=PERIOD), *motion)[0]
    assert not get_valid(rs.replay(ROBOT, scale_effort(recording, [0], -1)), 8.4).any()


@BOTH_MODES
@pytest.mark.parametrize("joint", [0, *map(mark_slow, range(1, 5))])
def test_real_reversed_joint_under_load_is_withheld(library, ur_gains, joint, smooth):
    robot, recording = (
        library.load_robot("ur10e"),
        library.read_recording("ur10e", "validation_ptp"),
    )
    recording = recording.rows(slice(1000))
    load = 40 * rs.jacobian(robot, recording.position)[:, 1] / ur_gains
    loaded = replace(recording, effort=recording.effort - load)
    result = rs.replay(robot, scale_effort(loaded, [joint], -1), smooth=smooth)
    assert not get_valid(result, 0 if smooth else 3).any()
    assert robot.joints[joint] in result.problems[0]


def test_real_efforts_four_times_too_large_are_withheld(library, ur_gains):
    recording = library.read_recording("ur10e", "validation_ptp").rows(slice(1000))
    recording = scale_effort(replace(recording, effort=recording.effort * ur_gains), [0, 1, 2], 4)
    result = rs.replay(library.load_robot("ur10e", {"effort.gain": 1}), recording)
    assert not get_valid(result, 0.3).any()
    assert "shoulder_lift_joint, elbow_joint is" in result.problems[0]


def test_fault_stays_when_other_joints_begin_to_agree(library):
    recording = scale_effort(library.read_recording("lwr4", "run_3").rows(slice(1000)), [3], -1)
    assert not rs.replay(library.load_robot("lwr4", NO_LEARNING), recording).valid.any()


@pytest.mark.slow
@BOTH_MODES
@pytest.mark.parametrize("arm", ["ur10e", "ur16e", "lwr4", "panda", "tx40", "vx300s", "xmate3"])
def test_no_real_recording_has_effort_fault(library, arm, smooth):
    for path in (library.directory / arm).glob("*.csv"):
        if path.stem not in ("headerless_log", "as_saved", "garbled"):
            result = rs.replay(library.load_robot(arm, NO_LEARNING), path, smooth=smooth)
            assert result.valid.all(), (path.name, result.problems)


@pytest.mark.parametrize("seed", [2, *map(mark_slow, range(3, 9))])
def test_friction_that_reverses_within_one_sample_is_no_reversed_gain(seed):
    time, q, v, a = waves(UR_POSE, 600, 0.5, seed, period=0.02)
    noise = np.random.default_rng(seed).normal(0, 0.002, q.shape)
    friction = (1 - time[:, None] / 2000) * (0.03 * np.tanh(v / 0.005) + 0.04 * v)
    effort = rs.inverse_dynamics(ROBOT, q, v, a) + ROBOT.limits.effort * (
        friction + noise + a / 250
    )
    rows = abs(time - 485) < 5 if seed == 2 else time >= 0
    assert rs.replay(ROBOT, rs.Recording(time, q, v, effort).rows(rows)).valid.all()


@pytest.mark.parametrize("factor", [1, -1])
def test_differential_wrist_is_validated_by_its_motors_friction(factor):
    wrist = {"type": "matrix", "joints": ROBOT.joints[4:], "matrix": [[1, 1], [1, -1]]}
    robot = ROBOT.copy({"transmissions": [wrist]})
    time, q, v, a = waves(UR_POSE, 12, period=0.01)
    # The last joint follows the one before it slowly, and its motors' friction differs.
    q[:, 5], v[:, 5], a[:, 5] = 0.3 * q[:, 4], 0.3 * v[:, 4], 0.3 * a[:, 4]
    true_robot = robot.copy({"friction.coulomb": [5, 5, 5, 1, 0.5, 2.0]})
    noise = np.random.default_rng(0).normal(0, 0.001, q.shape) * ROBOT.limits.effort
    recording = rs.Recording(time, q, v, rs.inverse_dynamics(true_robot, q, v, a) + noise)
    result = rs.replay(robot, scale_effort(recording, [4], factor))
    assert result.valid.all() if factor == 1 else not get_valid(result, 8).any()
