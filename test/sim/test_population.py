"""The simulated population: its truth against MuJoCo, and its drives against closed forms."""

import numpy as np
import pytest
from pytest import approx

import robot_statics as rs
from robot_statics.sim.arm import SimulatedArm
from robot_statics.sim.population.arms import MAX_JOINT_COUNT, draw_arm
from robot_statics.sim.population.drives import DriveInputs, draw_drives, simulate_drives
from robot_statics.sim.population.episodes import DRIVE_WEIGHTS, simulate_episodes
from robot_statics.sim.population.sampling import TIME_STEP, Sampler


@pytest.fixture(scope="module")
def episodes():
    return simulate_episodes(range(30), 4.0)


def simulate_drive(row_count, parameters, **inputs):
    """Simulate one drive of 100 N m with plain friction. Inputs that are not given are zero."""
    drives = draw_drives(Sampler(0), "geared", np.full(1, 100.0), np.ones(1), is_hardware=False)
    parameters = {"initial_state": 0, "resolution": 1e-9, "damping": 200, **parameters}
    drives = drives._replace(**{name: np.full(1, float(x)) for name, x in parameters.items()})
    values = dict.fromkeys(DriveInputs._fields, 0) | {"friction_scale": 1} | inputs
    columns = (np.broadcast_to(np.reshape(x, (-1, 1)), (row_count, 1)) for x in values.values())
    [response] = simulate_drives([drives], [DriveInputs(*columns)])
    return response


def test_episode_depends_only_on_its_seed(episodes):
    [alone] = simulate_episodes([7], 4.0)
    assert np.array_equal(alone.recording.effort, episodes[7].recording.effort)


def test_arms_cover_joint_counts_prismatic_joints_and_transmissions():
    robots = [draw_arm(Sampler(seed), is_hobby=False, model_error=0).robot for seed in range(150)]
    assert {len(robot.joints) for robot in robots} == set(range(1, MAX_JOINT_COUNT + 1))
    assert any(robot.prismatic.any() for robot in robots)
    assert any(not robot.transmission.direct for robot in robots)


def test_episodes_cover_every_drive_kind(episodes):
    assert {episode.drive_kind for episode in episodes} == set(DRIVE_WEIGHTS)


def test_ideal_effort_equals_mujoco_inverse_dynamics_under_true_loads():
    seeds = [seed for seed in range(200) if Sampler(seed).draw_key(DRIVE_WEIGHTS) == "ideal"]
    loaded_row_count = 0
    for episode in simulate_episodes(seeds, 8.0):
        assert episode.drive_kind == "ideal"
        arm, recording = SimulatedArm(episode.robot), episode.recording
        wrench = episode.contact_wrench + episode.payload_wrench
        torque = recording.effort * episode.robot.per_joint("effort.gain")
        for row in np.flatnonzero(episode.link_force == 0)[1:-10:25]:
            acceleration = (recording.velocity[row] - recording.velocity[row - 1]) / TIME_STEP
            motion = recording.position[row], recording.velocity[row], acceleration
            expected = arm.inverse_dynamics(*motion, wrench[row])
            assert torque[row] == approx(expected, abs=2e-3 * abs(expected).max() + 1e-6)
            loaded_row_count += wrench[row].any()
    assert loaded_row_count > 20


def test_free_episodes_have_no_contact_and_constant_payload():
    for episode in simulate_episodes(range(8), 5.0, is_free=True):
        assert not episode.contact_wrench.any()
        assert not episode.link_force.any()
        assert np.ptp(episode.payload_mass) == 0


def test_streams_pass_validation(episodes):
    valid_shares = [rs.replay(each.robot, each.recording).valid.mean() for each in episodes[:8]]
    assert np.median(valid_shares) == 1


@pytest.mark.parametrize(("push", "expected_error"), [(4, 0), (15, 10 / 2000)])
def test_standing_drive_slips_only_beyond_coulomb_friction(push, expected_error):
    parameters = {"coulomb": 5, "stiffness": 2000, "integral_gain": 0}
    disturbance = np.interp(np.arange(1500), [0, 500], [0, push])
    response = simulate_drive(1500, parameters, disturbance=disturbance)
    assert response.error[-1, 0] == approx(expected_error, abs=2e-5)
    assert response.friction[-1, 0] == approx(min(push, 5), abs=0.01)


def test_sliding_friction_is_coulomb_plus_viscous():
    parameters = {"coulomb": 5, "viscous": 8, "stiffness": 2000, "integral_gain": 5000}
    response = simulate_drive(1500, parameters, velocity=-0.5)
    assert response.friction[-1, 0] == approx(-5 - 8 * 0.5, rel=1e-3)


def test_surface_and_servo_act_as_springs_in_series():
    lever, surface_stiffness, depth, servo_stiffness = 0.5, 20_000, 0.002, 3000
    response = simulate_drive(
        1500,
        {"coulomb": 0, "stiffness": servo_stiffness, "integral_gain": 0},
        surface_force=surface_stiffness * depth,
        surface_gradient=surface_stiffness * lever,
        surface_torque=lever,
    )
    expected = depth / (1 / surface_stiffness + lever**2 / servo_stiffness)
    assert response.normal_force[-1, 0] == approx(expected, rel=1e-3)
