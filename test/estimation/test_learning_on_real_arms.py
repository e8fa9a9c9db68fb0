"""Learning from the bare URDF on recorded arms, with one set of defaults."""

import numpy as np
import pytest

import robot_statics as rs
from benchmarks.accuracy.learning import (
    bare,
    drag,
    hearing,
    quietness,
    ramp,
    step,
    whole_xmate,
    with_force,
)

# The most joint error (RMS, N m) and false force (RMS and peak, N).
UR10E = {
    "validation_ptp": (0.85, 2, 20),
    "cycle": (0.85, 2, 20),
    "unloaded": (0.92, 2, 20),
    "october": (0.92, 2, 20),
    "elbow_sweep": (2.7, 5, 40),
}
OTHERS = {
    ("lwr4", "run_3"): (0.2, 1, 8),
    ("panda", "excitation"): (0.14, 0.6, 4),
    ("vx300s", "long"): (0.36, 3, 15),
    ("vx300s", "june_b"): (0.45, 3, 15),
    ("xmate3", "first"): (0.48, 1.5, 15),
}
AXES = np.eye(3)


def assert_quiet(robot, recording, most):
    found = quietness(robot, recording)
    assert np.less_equal([found.joint_rms, found.force_rms, found.force_peak], most).all(), found
    assert (found.coverage >= 0.9, found.contact_share < 0.01) == (True, True), found


def ur10e(library, calibrated):
    return library.calibrate_robot("ur10e", "excitation") if calibrated else bare(library, "ur10e")


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize("name", UR10E)
def test_the_ur10e_is_quiet_on_any_day(library, name, calibrated):
    assert_quiet(ur10e(library, calibrated), library.read_recording("ur10e", name), UR10E[name])


@pytest.mark.parametrize(("arm", "name"), OTHERS)
def test_other_arms_are_quiet(library, arm, name):
    assert_quiet(bare(library, arm), library.read_recording(arm, name), OTHERS[arm, name])


@pytest.mark.parametrize("name", ["validation_ptp", "unloaded"])
def test_the_ur10e_goes_on_feeling_what_is_added(library, name):
    robot, recording = bare(library, "ur10e"), library.read_recording("ur10e", name)
    for axis in AXES:
        strong = hearing(robot, recording, step(40 * axis))
        assert (strong.kept >= 0.9, strong.error < 4) == (True, True), strong
        assert hearing(robot, recording, step(10 * axis)).kept >= 0.75
        assert hearing(ur10e(library, True), recording, step(10 * axis)).kept >= 0.9
        assert hearing(robot, recording, ramp(2 * axis)).kept >= 0.85
    assert hearing(robot, recording, drag(20)).kept >= 0.85


@pytest.mark.parametrize("axis", AXES, ids="xyz")
def test_the_xmate_goes_on_feeling_small_loads(library, axis):
    robot, recording = bare(library, "xmate3"), whole_xmate(library)
    assert hearing(robot, recording, step(20 * axis)).kept >= 0.9
    assert hearing(robot, recording, step(5 * axis)).kept >= 0.6


@pytest.mark.parametrize("axis", AXES, ids="xyz")
def test_smoothing_follows_a_swinging_force_more_closely_than_the_live_estimate(library, axis):
    robot, real = ur10e(library, True), library.read_recording("ur10e", "validation_ptp")

    def swing(since, velocity):
        return 20 * np.outer(np.sin(2 * np.pi * since), axis)

    loaded, truth = with_force(robot, real, swing, np.ones(len(real.time), dtype=bool))
    live, smooth = (
        np.linalg.norm(rs.replay(robot, loaded, smooth=smooth).wrench[:, :3] - truth)
        for smooth in (False, True)
    )
    assert smooth <= 0.6 * live


def test_a_real_undeclared_load_reads_as_its_weight(library):
    found = rs.replay(bare(library, "ur10e"), library.read_recording("ur10e", "loaded_2805g"))
    weight = np.median(found.force[found.time > found.time[0] + 10, 2])
    assert weight == pytest.approx(-2.805 * 9.81, rel=0.1)


@pytest.mark.parametrize(("calibrated", "learns"), [(False, True), (True, True), (True, False)])
def test_a_tare_in_stiction_leaves_nothing_once_the_joints_move(library, calibrated, learns):
    robot = ur10e(library, calibrated).copy({"learning.enabled": learns})
    log = library.read_recording("ur10e", "october")
    medians = []
    for tares in (False, True):
        estimator, forces = rs.Estimator(robot), []
        for row, sample in enumerate(
            zip(log.time, log.position, log.velocity, log.effort, strict=True)
        ):
            forces.append(np.linalg.norm(estimator.step(*sample).wrench[:3]))
            if tares and row == 30:
                estimator.tare()
        medians.append(np.median(forces[400:1600]))
    assert medians[1] == pytest.approx(medians[0], abs=0.5)
