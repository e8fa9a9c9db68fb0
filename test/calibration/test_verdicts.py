"""A fit's stated error covers the truth, or the fit says what does not fit."""

from dataclasses import replace
from unittest.mock import ANY

import numpy as np
import pytest
import yaml
from plans import UR_POSE
from pytest import approx
from scipy.spatial.transform import Rotation
from simulated_logs import exact, waves
from small_urdfs import joint, link, robot_of, urdf

import robot_statics as rs
from robot_statics.calibration import recordings

UR5E = rs.load_robot("ur5e")
KNOWN = UR5E.copy({"effort.gain": 1})
GAINS = np.array([9.8, 9.8, 9.8, 8.3, 8.3, 8.3])
TOOL = {"payload": {"mass": 2, "com": [0, 0, 0.1]}}
MOTION = waves(UR_POSE, 12, 1.0, period=0.01)


def logged(changes=None, gains=1.0, motion=MOTION):
    log = exact(UR5E.copy(changes), *motion, friction=0.03, noise=1e-3)
    return replace(log, effort=log.effort / gains)


@pytest.fixture(scope="module")
def free():
    return logged()


@pytest.fixture(scope="module")
def loaded():
    return logged(TOOL)


def in_amperes(log):
    return replace(log, effort=log.effort / GAINS)


def spliced(first, second, when):
    return replace(first, effort=np.where(when(first.time)[:, None], second.effort, first.effort))


def test_a_rich_free_motion_is_good_and_nothing_is_made_up(free):
    found = rs.calibrate(KNOWN, free)
    assert (found.verdict, found.problems, found.robot.springs) == ("good", [], None)
    assert found.robot.gravity == approx(UR5E.gravity)


def test_an_undeclared_tool_does_not_pass_for_small_gains(loaded):
    found = rs.calibrate(UR5E, in_amperes(loaded))
    assert found.gains.value[:5] == approx(GAINS[:5], rel=0.05)
    assert rs.calibrate(UR5E, loaded).gains.value == approx(np.ones(6))
    taken_off = found.robot.copy({"payload": {"mass": -1.8, "com": [0, 0, 0.1]}})
    assert rs.gravity_torque(taken_off, UR_POSE) == approx(rs.gravity_torque(UR5E, UR_POSE), abs=3)


def test_a_declared_gain_that_is_too_small_is_not_good(free):
    found = rs.calibrate(UR5E.copy({"effort.gain": 0.5}), free)
    assert (found.verdict, "0.50 times the URDF's torque" in found.causes[0]) == ("narrow", True)


def test_a_known_mass_with_an_unknown_centre_gives_the_gains(free, loaded):
    found = rs.calibrate(
        UR5E, in_amperes(loaded), unloaded=in_amperes(free), overrides={"payload.mass": 2}
    )
    assert found.gains.value[1:5] == approx(GAINS[1:5], rel=0.03)
    assert found.robot.payload.com == approx([0, 0, 0.1], abs=0.01)
    # A weight on the last joint's axis cannot show that joint's gain.
    assert (found.verdict, found.causes) == ("narrow", [ANY])
    assert found.causes[0].startswith("effort.gain is uncertain: wrist_3_joint")
    off_axis = in_amperes(logged({"payload": {"mass": 2, "com": [0.05, 0, 0.1]}}))
    found = rs.calibrate(UR5E, off_axis, unloaded=in_amperes(free), overrides={"payload.mass": 2})
    assert (found.verdict, found.gains.value) == ("good", approx(GAINS, rel=0.03))


@pytest.mark.parametrize(("gain", "has_unloaded"), [(None, False), (GAINS, False), (None, True)])
def test_a_payload_that_is_declared_but_absent_is_noticed(free, gain, has_unloaded):
    robot, log = UR5E.copy({**TOOL, "effort.gain": gain}), in_amperes(free)
    found = rs.calibrate(robot, log, unloaded=[log] * has_unloaded)
    assert found.verdict == "poor"
    assert "2 kg is declared, but the arm carried about 0.0" in found.causes[0]


@pytest.mark.parametrize(
    ("down", "gains"),
    [([1, 0, 0], 1), ([0, -1, 0], GAINS), ([0, 0, 1], 1), ([0, 0, 1], GAINS), ([0.1, 0, -1], 1)],
)
def test_a_wall_a_ceiling_or_a_slope_is_found_and_named(down, gains):
    gravity = 9.81 * np.divide(down, np.linalg.norm(down))
    robot = KNOWN if np.isscalar(gains) else UR5E
    found = rs.calibrate(robot, logged({"gravity": gravity, "payload.mass": 0.5}, gains))
    assert found.robot.gravity == approx(gravity, abs=0.1)
    assert (found.gains.value / gains)[1:3] == approx([1, 1], rel=0.1)
    assert "Gravity points" in found.caveats[0]


@pytest.mark.parametrize("gain", [1, None])
def test_a_counterbalanced_lift_holds_its_net_weight(gain):
    slide = joint("lift", "base", "tool", "prismatic", axis=(0, 0, 1)).replace("100", "1000")
    lift = robot_of(urdf(link("tool", 20), slide), {"effort.gain": gain})
    log = exact(lift, *waves([0.0], 12, 0.5, period=0.01), friction=0.005, noise=3e-4)
    log = replace(log, effort=log.effort - 120)
    for robot in (lift, lift.copy({"springs.torque": 120, "effort.gain": 1})):
        fitted = rs.calibrate(robot, log).robot
        assert rs.holding_torque(fitted, [0.2]) == approx([76.2], abs=2)


def test_a_spring_on_a_shoulder_is_found_with_its_rate(loaded):
    pull = np.outer(-15 - 8 * loaded.position[:, 1] - 12, np.eye(6)[1])
    fitted = rs.calibrate(KNOWN, replace(loaded, effort=loaded.effort - pull)).robot
    true = rs.gravity_torque(UR5E.copy(TOOL), loaded.position) - pull
    assert rs.holding_torque(fitted, loaded.position) == approx(true, abs=1.5)
    assert fitted.springs.stiffness == approx(8 * np.eye(6)[1], abs=1.5)


@pytest.mark.parametrize("robot", [UR5E, KNOWN])
def test_effort_without_a_sign_is_poor(free, robot):
    found = rs.calibrate(robot, replace(free, effort=np.abs(free.effort)))
    assert (found.verdict, "magnitude" in found.causes[0]) == ("poor", True)


def test_a_push_is_poor_and_nothing_is_written(cli, free, tmp_path):
    push = [30, 0, 0, 0, 0, 0] @ rs.jacobian(UR5E, free.position)
    log = spliced(free, replace(free, effort=free.effort - push), lambda t: (t > 6) & (t < 7))
    names = [f"{name}.{field}" for field in ("position", "effort") for name in UR5E.joints]
    rows = np.column_stack([log.time, log.position, log.effort])
    np.savetxt(
        path := tmp_path / "log.csv",
        rows,
        delimiter=",",
        header=",".join(["t", *names]),
        comments="",
    )
    outputs = "--out", tmp_path / "arm.yaml", "--export-urdf", tmp_path / "arm.urdf"
    ran = cli("calibrate", "ur5e", path, *outputs, "--json")
    assert (ran.code, ran.json["verdict"], ran.json["out"]) == (1, "poor", None)
    assert "touched the arm" in ran.json["causes"][0]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("when", "words"),
    [
        (lambda t: t > 5, "at 5.0 s: it became heavier."),
        (lambda t: t < 8, "at 8.0 s: it became lighter."),
        (lambda t: (t > 3) & (t < 7), "heavier until 7."),
    ],
)
def test_a_load_that_changes_is_named_with_its_time(free, loaded, when, words):
    log = spliced(free, loaded, when)
    for found in (rs.identify_payload(KNOWN, log), rs.calibrate(KNOWN, log)):
        assert (found.verdict, words in found.causes[0]) == ("poor", True), found.causes


def test_weighing_names_a_wall_and_a_tool_that_was_taken_off(free, loaded):
    on_wall = rs.identify_payload(KNOWN, logged({"gravity": [9.81, 0, 0]}))
    assert (on_wall.verdict, "[9.81, 0.0, 0.0]" in on_wall.causes[0]) == ("poor", True)
    with_tool = rs.calibrate(KNOWN, loaded).robot
    lighter = rs.identify_payload(with_tool, logged({**TOOL, "payload.mass": 0.5})).payload
    assert (lighter.mass, lighter.com) == (approx(-1.5, abs=0.05), approx([0, 0, 0.1], abs=0.01))


def test_a_dead_channel_is_mute_and_gets_no_weight(free):
    dead = replace(free, effort=free.effort * [1, 1, 1, 0, 1, 1])
    found = rs.calibrate(UR5E, in_amperes(dead))
    assert (found.verdict, found.mute) == ("narrow", ["wrist_1_joint"])
    assert found.gains.value[1:3] == approx(GAINS[1:3], rel=0.05)
    assert np.nanmedian(np.abs(rs.replay(found.robot, in_amperes(dead)).wrench[:, :3])) < 1


def test_a_joint_that_turned_one_way_is_listed_and_its_error_bar_covers_the_other():
    time, q, v, a = (part.copy() for part in MOTION)
    q[:, 0], v[:, 0], a[:, 0] = 0.2 * time, 0.2, 0
    log = logged(motion=(time, q, v, a))
    found = rs.calibrate(KNOWN, replace(log, effort=log.effort + 2.5 * np.eye(6)[0]))
    assert found.unidentified[-1].endswith("one way only: shoulder_pan_joint")
    friction = found.robot.friction.sliding(np.full(6, -0.2), np.zeros(6))[0]
    error = friction + found.robot.per_joint("effort.offset")[0] - (2.5 - 0.03 * 150 * 1.2)
    assert 2 < abs(error) < 2 * found.robot.per_joint("noise.moving")[0]


def test_a_file_with_sorted_keys_opens(free, tmp_path):
    rs.save_robot(fitted := rs.calibrate(KNOWN, free).robot, path := tmp_path / "arm.yaml")
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text())))
    assert rs.load_robot(path).calibration.body == approx(fitted.calibration.body)


def test_what_the_node_learnt_is_a_start_like_any_other(free):
    estimator = rs.Estimator(KNOWN)
    for row in zip(free.time, free.position, free.velocity, free.effort, strict=True):
        estimator.step(*row)
    ours, plain = (rs.calibrate(robot, free) for robot in (estimator.learned_robot(), KNOWN))
    assert (ours.verdict, ours.rms_after) == ("good", approx(plain.rms_after, rel=0.01))


def test_a_recording_in_many_parts_gives_the_fit_of_the_whole(monkeypatch):
    log = logged(TOOL, motion=waves(UR_POSE, 130, 1.0, period=0.01))
    monkeypatch.setattr(recordings, "PART_SAMPLES", 2000)
    found = rs.identify_payload(KNOWN, log)
    assert found.payload.mass == approx(2, abs=0.02)
    assert np.histogram(found.time, 4)[0] == approx([650] * 4, rel=0.1)


@pytest.mark.parametrize(
    ("axes", "per_moment", "words"),
    [
        (np.diag([-1.0, 1, 1]), 1, "with x negated"),
        (Rotation.from_euler("z", 30, degrees=True).as_matrix(), 1, "turned 30°"),
        (Rotation.from_euler("x", 90, degrees=True).as_matrix(), 1, "turned 90°"),
        (np.eye(3), 1000, "N mm"),
    ],
)
def test_a_sensor_in_other_axes_or_units_is_refused(free, rng, axes, per_moment, words):
    weight = 1.2 * UR5E.gravity @ rs.frame_pose(UR5E, free.position)[:, :3, :3]
    wrench = np.hstack([weight @ axes, per_moment * np.cross([0, 0, 0.06], weight) @ axes])
    log = replace(free, wrench=wrench + rng.normal(1, [0.2] * 3 + [0.01] * 3, wrench.shape))
    with pytest.raises(rs.RobotStaticsError, match=words):
        rs.identify_force_sensor(UR5E, log)


@pytest.mark.parametrize(
    ("arm", "name", "verdict"),
    [
        ("ur10e", "october", "good"),
        ("xmate3", "last", "good"),
        ("vx300s", "june_b", "narrow"),
        ("ur16e", "press_once", "narrow"),
        ("ur10e", "push_pose_1", "poor"),
        ("ur10e", "hits_upper_arm", "poor"),
    ],
)
def test_the_verdicts_on_real_arms(library, arm, name, verdict):
    assert (
        rs.calibrate(library.load_robot(arm), library.read_recording(arm, name)).verdict == verdict
    )


def test_a_real_tool_leaves_the_gains_within_their_errors(library, ur_gains):
    robot, log = (
        library.load_robot("ur10e", {"effort.gain": None}),
        library.read_recording("ur10e", "loaded_2805g"),
    )
    found = rs.calibrate(robot, log)
    assert (np.abs(found.gains.value / ur_gains - 1) < found.gains.error).all()
    assert found.gains.value[1:3] == approx(ur_gains[1:3], rel=0.03)
    assert found.rms_after < 1.1


def test_five_seconds_do_not_make_right_gains_wrong(library):
    log = library.read_recording("ur10e", "excitation")
    found = rs.calibrate(library.load_robot("ur10e"), log.rows(log.time < log.time[0] + 5))
    assert found.verdict == "narrow"


def test_a_real_arm_at_rest_is_no_calibration(library):
    found = rs.calibrate(library.load_robot("panda"), library.directory / "panda/panda_static.bag")
    assert (found.verdict, "stands still" in found.causes[0]) == ("poor", True)
    assert found.gravity_shift.max() < 5


def test_the_tiago_wrist_is_mute(shared):
    joints = [f"arm_{number}_joint" for number in range(1, 8)]
    keys = {"tool_frame": "arm_tool_link", "joints": joints}
    folder = shared / "recordings/tiago"
    found = rs.calibrate(folder / "tiago.urdf", folder / "excitation.csv", overrides=keys)
    assert (found.verdict, found.mute) == ("narrow", joints[4:])
    off = np.log(found.gains.value[:4] / [13.6, 13.6, -8.7, -8.7])
    assert (np.abs(off) < 3 * found.gains.error[:4]).all()
