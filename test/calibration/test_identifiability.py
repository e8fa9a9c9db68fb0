"""A fit writes only what the data identify, and its verdict follows its errors."""

from dataclasses import replace

import numpy as np
import pinocchio as pin
import pytest
from plans import UR_POSE
from pytest import approx
from simulated_logs import exact, point_to_point, waves

import robot_statics as rs
from robot_statics.mechanics.kinematics import random_poses

UR5E = rs.load_robot("ur5e", {"effort.gain": 1})
DRY_FRICTION = np.array([7.5, 8, 7, 2, 2, 2])  # N m
PERIOD = 0.008  # s


def simulate_pick_and_place(seed, gravity=(0, 0, -9.81)):
    """Return a geared arm unlike its URDF, and 31 s of its tool-down cycle with wrist 2 still."""
    rng = np.random.default_rng(seed)
    centre, size = np.array([rng.uniform(-1, 1), -1.2, 1.5]), rng.uniform(0.15, 0.5)
    station_count = rng.choice([3, 4, 8])
    stations = list(centre + size * rng.uniform(-1, 1, (station_count, 3)) * [1.5, 0.6, 0.7])
    poses = [[*x, -np.pi / 2 - x[1] - x[2], -np.pi / 2, x[0] * (seed % 2)] for x in stations * 8]
    time, q, v, a = point_to_point(poses[:16], period=PERIOD)
    payload = {"mass": rng.choice([0, 0, 0.5, 1]), "com": [0, 0, 0.06]}
    actual = UR5E.copy({"payload": payload, "gravity": gravity})
    for index in range(1, 7):
        body = actual.model.inertias[index]
        mass, com = body.mass * rng.normal(1, 0.08), rng.normal(body.lever, 0.005)
        actual.model.inertias[index] = pin.Inertia(mass, com, body.inertia)
    direction, state = np.zeros_like(v), rng.uniform(-1, 1, 6) * rng.choice([0, 0.1, 1])
    for row, travel in enumerate(v * PERIOD / 1e-4):  # Dahl's law, with 0.1 mrad of presliding.
        direction[row] = state = (state + travel) / (1 + np.abs(travel))
    torque = rs.inverse_dynamics(actual, q, v, a)
    dry = (DRY_FRICTION + 0.04 * np.abs(torque)) * (1 + 0.2 * np.exp(-((v / 0.03) ** 2)))
    errors = rng.normal(0, 0.03, 6) + rng.normal(0, 0.02, v.shape)
    effort = torque + dry * direction + DRY_FRICTION * (2 * v + a / 5 + errors)
    q = q + rng.normal(0, 1e-5, q.shape)
    v = v + rng.choice([0, 1e-3]) * rng.normal(size=v.shape)
    return actual, rs.Recording(time, q, v, effort)


def compute_holding_error(robot, actual):
    q = random_poses(UR5E, 100)
    return np.sqrt(np.mean((rs.holding_torque(robot, q) - rs.holding_torque(actual, q)) ** 2))


def simulate_waves(robot, seconds=12, seed=0):
    return exact(robot, *waves(UR_POSE, seconds, 1.0, seed, 0.01), friction=0.03, noise=1e-3)


def add_push(recording, start, end):
    """Return the recording with 60 N along x on the tool from `start` to `end` s."""
    is_pushed = (recording.time > start) & (recording.time < end)
    torque = [60, 0, 0, 0, 0, 0] @ rs.jacobian(UR5E, recording.position)
    return replace(recording, effort=recording.effort - is_pushed[:, None] * torque)


@pytest.mark.parametrize(
    "seed", [49, 84, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(40))]
)
def test_pick_and_place_on_a_level_base_keeps_gravity(seed):
    actual, recording = simulate_pick_and_place(seed)
    declared = rs.calibrate(UR5E, recording)
    unknown = rs.calibrate("ur5e", replace(recording, effort=recording.effort / 10))
    for result in (declared, unknown):
        assert (result.verdict, result.robot.springs) == ("narrow", None)
        assert result.robot.gravity == approx(UR5E.gravity)
    assert (np.abs(np.log(unknown.gains.value / 10)) < 3 * unknown.gains.error).all()
    # The joints' offsets, of about 0.2 N m, are indistinguishable from weight in so few poses.
    assert compute_holding_error(declared.robot, actual) < compute_holding_error(UR5E, actual) + 0.5


def test_pick_and_place_identifies_a_wall_mount():
    actual, recording = simulate_pick_and_place(1, gravity=(0, 9.81, 0))
    assert rs.calibrate(UR5E, recording).robot.gravity == approx(actual.gravity, abs=0.3)


def test_repeated_cycle_does_not_shrink_the_gain_errors():
    recording = simulate_pick_and_place(2)[1]
    currents = replace(recording, effort=recording.effort / 10)
    once, repeated = (rs.calibrate("ur5e", [currents] * count).gains.error for count in (1, 3))
    assert repeated == approx(once, rel=0.1)


@pytest.mark.parametrize("name", ["push_pose_1", "push_pose_2"])
def test_pushes_at_standstill_are_left_out_and_named(library, ur_gains, name):
    recordings = [library.read_recording("ur10e", one) for one in ("excitation", name)]
    result = rs.calibrate(library.load_robot("ur10e", {"effort.gain": None}), recordings)
    assert result.gains.value == approx(ur_gains, rel=0.08)
    assert any(f"{name}.csv: effort changes at standstill" in note for note in result.notes)


def test_push_at_standstill_within_one_recording_does_not_change_the_fit():
    poses = UR_POSE + np.random.default_rng(0).uniform(-1, 1, (5, 6))
    free = exact(UR5E, *point_to_point(poses, 2, 4, period=0.01), friction=0.03, noise=1e-3)
    expected, actual = (rs.calibrate(UR5E, one) for one in (free, add_push(free, 7, 9)))
    assert actual.rms_after == approx(expected.rms_after, rel=0.01)
    assert expected.notes == []
    assert "effort changes at standstill between 6." in actual.notes[0]


def test_long_free_recording_does_not_hide_a_touched_one():
    touched = replace(add_push(simulate_waves(UR5E, 4, seed=1), 2, 2.5), name="short")
    result = rs.calibrate(UR5E, simulate_waves(UR5E, 56), touched)
    assert result.verdict == "poor"
    assert "of short, first at 1.9 s" in result.causes[0]


def test_verdict_names_each_uncertain_gain(library):
    robot = library.load_robot("vx300s", {"effort.gain": None})
    result = rs.calibrate(robot, library.read_recording("vx300s", "long"))
    assert result.verdict == "narrow"
    assert [name in result.causes[0] for name in ("waist", "shoulder")] == [True, False]


def test_drives_far_beyond_the_prior_are_fitted(shared):
    """A Kinova Gen3's wrist has 0.8 s² times its rating as rotor inertia."""
    keys = {"tool_frame": "end_effector_link", "effort.gain": 1}
    robot = rs.load_robot(shared / "urdfs/kinova_gen3.urdf", keys)
    time, q, v, a = waves([0, 0.4, 3, -1.6, 0, -0.9, 1.5], 14, 0.7, period=0.01)
    recording = exact(robot, time, q, v, a, friction=0.01, noise=1e-3)
    model_error = 0.8 * np.sin(7 * q)  # N m: what the real arm's fit leaves.
    result = rs.calibrate(
        robot, replace(recording, effort=recording.effort + 7.5 * a + 11 * v + model_error)
    )
    assert result.verdict != "poor"
    assert result.robot.rotor_inertia == approx(np.full(7, 7.5), rel=0.1)


@pytest.mark.parametrize(("seconds", "verdict"), [(3, "poor"), (6, "narrow"), (50, "good")])
def test_payload_verdict_follows_the_mass_error(library, seconds, verdict):
    recording = library.read_recording("ur10e", "loaded_2805g")
    rows = recording.time < recording.time[0] + seconds
    result = rs.identify_payload(library.load_robot("ur10e"), recording.rows(rows))
    assert result.verdict == verdict
    assert abs(result.payload.mass - 2.805) < 2 * result.mass_error


def test_unidentified_payload_centre_keeps_its_declared_value(library):
    robot = library.load_robot("ur10e", {"payload": {"mass": 0.1, "com": [0, 0, 0.05]}})
    result = rs.identify_payload(robot, library.read_recording("ur10e", "elbow_sweep"))
    assert result.com_error.max() > 1
    assert result.payload.com == approx([0, 0, 0.05], abs=0.02)


def simulate_sensor(poses, noise, seed=0):
    """Return one reading of a 0.5 kg tool at each pose; `noise` is the forces', N."""
    weight = 0.5 * UR5E.gravity @ rs.frame_pose(UR5E, poses)[:, :3, :3]
    wrench = np.hstack([weight, np.cross([0.02, 0.03, 0.05], weight)])
    wrench += np.random.default_rng(seed).normal(
        0.3, np.repeat([noise, noise / 50], 3), wrench.shape
    )
    return rs.Recording(np.arange(len(poses)), poses, 0 * poses, 0 * poses, wrench)


@pytest.mark.parametrize(("noise", "verdict"), [(0.02, "good"), (2.0, "narrow")])
def test_sensor_verdict_follows_the_mass_error(noise, verdict):
    poses = UR_POSE + np.random.default_rng(1).uniform(-0.3, 0.3, (4, 6))
    result = rs.identify_force_sensor(UR5E, simulate_sensor(poses, noise))
    assert result.verdict == verdict


def test_three_tilts_give_calibrated_errors_and_no_false_axis_error():
    z_scores = []
    for seed in range(30):
        poses = UR_POSE + np.array([[0, 0], [0.8, 0], [0, 0.8]]) @ np.eye(6)[3:5]
        result = rs.identify_force_sensor(UR5E, simulate_sensor(poses, 0.3, seed))
        z_scores.append(abs(result.mass - 0.5) / result.mass_error)
    assert np.mean(np.less(z_scores, 2)) > 0.85
    assert np.mean(np.less(z_scores, 1)) < 0.9


def test_sensor_bias_matches_a_centre_that_keeps_its_prior():
    recording = simulate_sensor(UR_POSE + np.outer([0, 1], np.eye(6)[3]), noise=0.001)
    result = rs.identify_force_sensor(UR5E.copy({"force_sensor.com": [0.1, 0.1, 0.1]}), recording)
    assert result.verdict == "narrow"
    sensor = rs.ForceSensor(result.robot)
    for pose, reading in zip(recording.position, recording.wrench, strict=True):
        assert sensor.compensate(pose, reading) == approx(np.zeros(6), abs=0.005)
