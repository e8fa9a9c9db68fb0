"""The estimator on samples with known answers, and on bad ones."""

from dataclasses import replace

import numpy as np
import pytest
from plans import UR_POSE
from pytest import approx
from simulated_logs import exact, waves
from small_urdfs import pendulum

import robot_statics as rs

UR5E = rs.load_robot("ur5e")
TIME = np.arange(0, 0.6, 0.002)


def at_rest(robot, q, effort):
    estimator = rs.Estimator(robot)
    return [estimator.step(time, q, np.zeros(len(q)), effort) for time in TIME][-1]


def test_a_hanging_kilogram_reads_minus_g_along_world_z():
    effort = rs.gravity_torque(UR5E.copy({"payload.mass": 1}), UR_POSE)
    estimate = at_rest(UR5E, UR_POSE, effort)
    in_world = estimate.wrench.reshape(2, 3) @ rs.frame_pose(UR5E, UR_POSE)[:3, :3].T
    assert in_world.ravel() == approx([0, 0, -9.81, 0, 0, 0], abs=0.05)
    assert np.linalg.eigvalsh(estimate.covariance).min() > 0
    assert not len(estimate.blind_directions)


def test_dry_friction_reads_as_a_newton_until_it_is_modelled():
    time = np.arange(0, 6, 0.002)
    q, v, a = (0.3 * x[:, None] for x in (np.sin(time), np.cos(time), -np.sin(time)))
    log = rs.Recording(time, q, v, 4.905 * np.cos(q) + 0.25 * a + 0.5 * np.sign(v))
    sliding = np.abs(v[:, 0]) > 0.1
    bare = rs.replay(pendulum({"effort.gain": 1, "learning.enabled": False}), log)
    assert bare.wrench[sliding, 2] == approx(-np.sign(v[sliding, 0]), abs=0.02)
    modelled = rs.replay(pendulum({"effort.gain": 1, "friction.coulomb": 0.5}), log)
    assert np.abs(modelled.wrench[sliding & (time > 0.2)]).max() < 0.02


@pytest.mark.parametrize("joint", [2, 4])
@pytest.mark.parametrize("settings", [{}, {"noise.moving": 0.1}])
def test_the_wrench_stays_bounded_through_a_singularity(joint, settings):
    time = np.arange(0, 4, 0.002)
    v = np.tile(0.1 * np.eye(6)[joint], (len(time), 1))
    q = np.where(v, v * (time[:, None] - 2), UR_POSE)
    found = rs.replay(
        UR5E.copy({"effort.gain": 1} | settings), exact(UR5E, time, q, v, 0 * v, noise=1e-3)
    )
    assert np.abs(found.wrench[time > 0.2]).max() < 10
    assert found.sigma[1000, :3].max() > 3 * found.sigma[100, :3].max()
    assert len(rs.blind_directions(UR5E, q[1000])) == 1


def test_error_bars_widen_in_stiction_and_a_push_beyond_it_is_contact():
    robot = UR5E.copy({"effort.gain": 1, "friction.coulomb": 3, "noise.moving": 0.1})
    estimator, v = rs.Estimator(robot), np.full(6, 0.3)
    for time in TIME:
        q = UR_POSE + v * (time - TIME[-1])
        moving = estimator.step(time, q, v, rs.inverse_dynamics(robot, q, v, 0 * v))
    gravity = rs.gravity_torque(robot, UR_POSE)
    within = at_rest(robot, UR_POSE, gravity + 3.5)
    estimator = rs.Estimator(robot)
    for time in np.arange(0, 1.5, 0.002):
        beyond = estimator.step(time, UR_POSE, 0 * v, gravity + 12 * np.eye(6)[1] * (time > 0.6))
    assert within.sigma[:3].min() > 3 * moving.sigma[:3].max()
    assert (moving.contact, within.contact, beyond.contact) == (False, False, True)


@pytest.mark.parametrize(
    ("declared", "scale", "words"),
    [
        (None, 0.1, "use_currents_as_efforts:=false"),
        (None, -1, "reversed"),
        (None, 100, "mA"),
        (None, [1, -1, 1, 1, 1, 1], "shoulder_lift_joint"),
        (None, 0, "exactly zero"),
        (11, 0, "exactly zero"),
        (11, 1, "far too large"),
        (-1, 1, "reversed"),
    ],
)
def test_effort_that_is_not_torque_is_withheld_with_its_cause(declared, scale, words):
    robot = UR5E.copy({"effort.gain": declared})
    estimate = at_rest(robot, UR_POSE, rs.gravity_torque(robot, UR_POSE) * scale)
    assert (estimate.valid, estimate.wrench, estimate.sigma) == (False, None, None)
    assert words in estimate.reason


def test_effort_that_is_only_noise_is_pointed_to_gravity_having_been_taken_out(rng):
    estimator = rs.Estimator(UR5E)
    for time in TIME:
        estimate = estimator.step(time, UR_POSE, np.zeros(6), rng.normal(0, 0.3, 6))
    assert "includes_gravity" in estimate.reason


def test_velocities_that_are_zero_while_the_arm_moves_are_replaced():
    log = exact(UR5E, *waves(UR_POSE, 1.5))
    found = rs.replay(UR5E.copy({"effort.gain": 1}), replace(log, velocity=0 * log.velocity))
    assert np.abs(found.external_torque[log.time > 1]).max() < 0.1
    assert "differenced" in found.problems[0]


def test_the_rate_and_its_jitter_hardly_matter(rng):
    log = exact(UR5E, *waves(UR_POSE, 2, period=0.0005))
    for step in (1, 4, 20):
        rows = np.unique(np.cumsum(rng.integers(1, 2 * step + 1, 4000)).clip(max=3999))
        found = rs.replay(UR5E.copy({"effort.gain": 1}), log.rows(rows))
        assert np.abs(found.external_torque[found.time > 0.3]).max() < 0.1


def test_no_sample_gives_a_number_that_is_not_finite(rng):
    estimator, gravity = (
        rs.Estimator(UR5E.copy({"effort.gain": 1})),
        rs.gravity_torque(UR5E, UR_POSE),
    )
    wild, time = [np.nan, np.inf, -np.inf, 1e300, 1e6, 0], 0.0
    for _ in range(3000):
        time += rng.choice([0.002] * 20 + [0, -0.004, 1e-9, 0.3, -50])
        sample = np.array([UR_POSE, np.zeros(6), gravity])
        if rng.random() < 0.1:
            sample[rng.integers(3), rng.integers(6)] = rng.choice(wild)
        estimate = estimator.step(time, *sample)
        assert estimate.reason or np.isfinite([*estimate.values, *estimate.sigma]).all()
    for now in time + 1 + TIME[:100]:
        estimate = estimator.step(now, UR_POSE, np.zeros(6), gravity)
    assert estimate.wrench == approx(np.zeros(6), abs=1e-6)


def test_an_arm_split_over_two_publishers_is_answered_when_whole():
    pipeline, gravity = rs.Pipeline(UR5E), rs.gravity_torque(UR5E, UR_POSE)
    first, second = (
        pipeline.step(1.0, UR5E.joints[part], UR_POSE[part], None, gravity[part])
        for part in (slice(3), slice(3, 6))
    )
    assert first is None
    assert second.gravity_torque == approx(gravity)
