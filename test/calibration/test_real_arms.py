"""The accuracy table's targets, and what must hold for any fit of a real arm."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import robot_statics as rs
from benchmarks.accuracy.scores import score
from benchmarks.accuracy.table import PAYLOAD, TARGETED
from robot_statics.mechanics.kinematics import random_poses

FITS = [
    ("ur10e", "excitation"),
    ("ur10e", "unloaded"),
    ("ur10e", "push_pose_1"),
    ("ur16e", "press_once"),
    ("ur16e", "plug"),
    ("lwr4", "run_1"),
    ("panda", "excitation"),
    ("tx40", "excitation"),
]


# Rows that are out of their range today, each with the range that it must not leave meanwhile.
MISSED = {
    ("UR10e `excitation`, `validation_ptp`", "within two sigma, %"): (90, 99.9),
    ("LWR4 `run_1`, `run_3`", "within two sigma, %"): (90, 99.9),
    ("10 N added", "median error, N"): (0, 6.5),
    ("40 N added at 0.15 m", "median error, N m"): (0, 1.2),
}


@pytest.mark.parametrize("group", TARGETED)
def test_every_target_is_met(library, group):
    missed = {row[:2]: row.value for row in group(library) if not row.is_met}
    for name, value in missed.items():
        assert name in MISSED, missed
        assert MISSED[name][0] <= value <= MISSED[name][1], missed
    if missed:
        pytest.xfail(f"Missed: {missed}")


@pytest.mark.parametrize(("arm", "name"), FITS)
def test_a_fitted_model_is_physical(library, rng, arm, name):
    robot = library.calibrate_robot(arm, name)
    q = random_poses(robot, 100)
    assert min(np.linalg.eigvalsh(rs.mass_matrix(robot, pose))[0] for pose in q) > 0
    v, a = rng.normal(size=(2, *q.shape)) * 10 ** rng.uniform(-4, 1, (len(q), 1))
    assert (rs.torque_terms(robot, q, v, a).friction * v).sum(axis=1).min() >= 0


def test_a_fit_at_one_posture_leaves_gravity_elsewhere_and_widens_its_error_bars(library):
    fitted, bare = library.calibrate_robot("ur16e", "press_once"), library.load_robot("ur16e")
    q = random_poses(bare, 200)
    assert np.abs(rs.gravity_torque(fitted, q) - rs.gravity_torque(bare, q)).max() < 15
    assert fitted.calibration.far_error[1] > fitted.per_joint("noise.moving")[1]


def test_gains_come_from_gravity_and_closer_from_a_known_payload(library, ur_gains):
    unknown = library.load_robot("ur10e", {"effort.gain": None})
    gains = rs.calibrate(unknown, library.read_recording("ur10e", "excitation")).gains
    assert (np.abs(gains.value / ur_gains - 1) < gains.error).all()
    assert gains.assumed.tolist() == [False] * 5 + [True]
    loaded, unloaded = (
        library.read_recording("ur10e", name) for name in ("loaded_2805g", "unloaded")
    )
    gains = rs.calibrate(unknown.copy({"payload.mass": PAYLOAD}), loaded, unloaded=unloaded).gains
    assert gains.value[1:3] == approx(ur_gains[1:3], rel=0.03)
    assert not gains.assumed.any()


@pytest.mark.parametrize(
    ("arm", "name"),
    [
        ("lwr4", "run_1.csv"),
        ("lwr4", "run_3.csv"),
        ("panda", "excitation.csv"),
        ("panda", "panda_static.bag"),
    ],
)
def test_torque_sensors_are_found_to_need_no_gain(library, arm, name):
    found = rs.calibrate(
        library.load_robot(arm, {"effort.gain": None}), library.directory / arm / name
    )
    assert found.gains.value == approx(np.ones(7))


@pytest.mark.parametrize("start", range(0, 8000, 650))
def test_a_right_gain_is_not_doubted_at_a_start_in_fast_motion(library, start):
    part = library.read_recording("tx40", "excitation").rows(slice(start, start + 300))
    assert rs.replay(library.load_robot("tx40"), part).valid.all()


@pytest.mark.parametrize("start", range(0, 4500, 500))
def test_gains_for_amperes_are_caught_once_the_driver_sends_torque(library, ur_gains, start):
    part = library.read_recording("ur10e", "unloaded").rows(slice(start, start + 400))
    found = rs.replay(library.load_robot("ur10e"), replace(part, effort=part.effort * ur_gains))
    assert not found.valid[-1]
    assert "use_currents_as_efforts" in " ".join(found.problems)


def test_a_declared_payload_is_not_absorbed(library):
    loaded = library.read_recording("ur10e", "loaded_2805g")
    payload = rs.identify_payload(library.calibrate_robot("ur10e", "unloaded"), loaded).payload
    fitted = rs.calibrate(library.load_robot("ur10e", {"payload": vars(payload)}), loaded).robot
    assert fitted.payload == payload
    emptied = fitted.copy({"payload.mass": 0})
    assert score(emptied, library.read_recording("ur10e", "unloaded")).joint_rms < 1.5


def test_a_hand_that_the_urdf_lacks_is_within_the_error_bars(library):
    bare = library.load_robot("panda", {"urdf": library.directory / "panda/panda.urdf"})
    found = rs.identify_payload(bare, library.read_recording("panda", "excitation"))
    assert abs(found.payload.mass - 0.713) < found.mass_error < 0.3
