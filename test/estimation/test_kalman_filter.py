"""The Kalman filter's algebra and inputs, which hold for any weights, by independent routes."""

import numpy as np
import pytest
from plans import UR_POSE
from pytest import approx
from simulated_logs import waves

import robot_statics as rs
from robot_statics.estimation.conditioning import Conditioner
from robot_statics.estimation.kalman import wrench_filter
from robot_statics.estimation.kalman.backend import NUMPY
from robot_statics.estimation.kalman.estimator import KalmanEstimator
from robot_statics.estimation.kalman.inputs import MOTOR_TERMS, InputScaler
from robot_statics.estimation.kalman.network import WEIGHTS_PATH, load_weights
from robot_statics.estimation.kalman.readout import read_out
from robot_statics.estimation.kalman.state import create_state, get_layout
from robot_statics.estimation.kalman.update import (
    PERIOD,
    ArmNoise,
    JointNoise,
    compute_model_regressor,
    predict_state,
    update_filter,
)
from robot_statics.estimation.observer import DisturbanceObserver, Terms
from robot_statics.sim.arm import SimulatedArm
from robot_statics.sim.population.episodes import simulate_episodes
from robot_statics.training.dataset import compute_inputs, create_example
from robot_statics.training.initialization import create_weights

UR5E = rs.load_robot("ur5e", {"effort.gain": 1})


@pytest.fixture(scope="module")
def episodes():
    return simulate_episodes(range(12), 2.0)


@pytest.fixture(scope="module")
def episode(episodes):
    return next(each for each in episodes if len(each.robot.joints) == 4)


@pytest.fixture(scope="module")
def inputs(episode):
    rows = np.arange(0, len(episode.recording.time), 5)
    return compute_inputs(episode, InputScaler(episode.robot), rows)


@pytest.fixture(scope="module")
def arm(episode):
    return InputScaler(episode.robot).constants


def get_row(record, row):
    return record._make(np.asarray(field[row], float) for field in record)


def run_filter(arm, inputs):
    """Return the last state, posterior and readout."""
    weights = load_weights()
    state = create_state(np, weights, arm)
    for row in range(len(inputs.period)):
        state, result = update_filter(NUMPY, weights, arm, state, get_row(inputs, row))
    return state, result, read_out(NUMPY, weights, arm, get_row(inputs, -1), result)


def feed_samples(estimator, recording):
    columns = recording.time, recording.position, recording.velocity, recording.effort
    return [estimator.step(*row) for row in zip(*columns, strict=True)]


def test_shipped_weights_are_small_and_have_the_trained_layout():
    assert WEIGHTS_PATH.stat().st_size < 500_000
    shapes = {name: values.shape for name, values in load_weights().items()}
    assert shapes == {name: values.shape for name, values in create_weights(0).items()}


def test_update_equals_information_form(arm, inputs):
    state, row, layout = run_filter(arm, inputs)[0], get_row(inputs, 3), get_layout(4)
    updated, result = update_filter(NUMPY, load_weights(), arm, state, row)
    joint_noise = JointNoise(*np.exp(result.log_joint_noise).T)
    arm_noise, directions = ArmNoise(*np.exp(result.log_arm_noise)), result.force_directions
    mean, covariance = predict_state(NUMPY, arm, state, row, joint_noise, arm_noise, directions)

    J = row.jacobian
    H = np.hstack([-compute_model_regressor(np, row), J @ row.payload_regressor, J, np.eye(4)])
    wrench_prior = np.diag(np.repeat([arm_noise.force_size, arm_noise.moment_size], 3) ** 2)
    sizes = arm_noise.force_size_along_force, arm_noise.force_size_along_motion
    wrench_prior[:3, :3] += directions.T * np.square(sizes) @ directions
    information = np.linalg.inv(covariance) + H.T / joint_noise.white**2 @ H
    information[layout.wrench, layout.wrench] += np.linalg.inv(wrench_prior)
    evidence = np.linalg.solve(covariance, mean) + H.T @ (row.residual / joint_noise.white**2)
    assert updated.mean == approx(np.linalg.solve(information, evidence), abs=1e-6)
    assert updated.covariance == approx(np.linalg.inv(information), abs=1e-8)


def test_results_do_not_depend_on_joint_order_or_axis_signs(arm, inputs):
    order, sign = np.array([2, 0, 3, 1]), np.array([-1, 1, -1, 1])
    odd_fields = "residual", "residual_rate", "load", "travel"
    term_signs = np.where(np.equal(MOTOR_TERMS, "offset"), 1, sign[:, None])
    links = inputs.link_regressor.reshape(-1, 4, 4, 4)[:, order][:, :, order].reshape(-1, 4, 16)
    changed = inputs._replace(
        **{name: getattr(inputs, name)[:, order] * sign for name in odd_fields},
        dry_friction=inputs.dry_friction[:, order],
        motor_regressor=inputs.motor_regressor[:, order] * term_signs,
        link_regressor=links * sign[:, None],
        jacobian=inputs.jacobian[:, order] * sign[:, None],
    )
    reordered = arm._replace(
        relative_rating=arm.relative_rating[order], is_prismatic=arm.is_prismatic[order]
    )
    expected, actual = run_filter(arm, inputs)[2], run_filter(reordered, changed)[2]
    assert actual.wrench == approx(expected.wrench, rel=1e-5, abs=1e-9)
    assert actual.covariance == approx(expected.covariance, rel=1e-5, abs=1e-12)


def test_padding_for_training_does_not_change_results(episode):
    example = create_example(episode, PERIOD, 40)
    padded = run_filter(
        example.arm._make(np.asarray(x, float) for x in example.arm), example.inputs
    )
    scaler = InputScaler(episode.robot)
    rows = np.searchsorted(episode.recording.time, example.inputs.period[1:].cumsum() - 1e-4)
    unpadded = run_filter(scaler.constants, compute_inputs(episode, scaler, np.r_[0, rows]))
    # Training stores the regressors in half precision.
    assert padded[1].wrench == approx(unpadded[1].wrench, abs=2e-4)
    assert padded[1].contact_logit == approx(unpadded[1].contact_logit, abs=0.05)


def test_corrections_stay_unchanged_without_learning(arm, inputs):
    state, model = run_filter(arm, inputs)[0], get_layout(4).model
    row = get_row(inputs, 3)._replace(is_learning=np.array(0.0))
    updated, _ = update_filter(NUMPY, load_weights(), arm, state, row)
    assert np.array_equal(updated.mean[model], state.mean[model])
    assert updated.covariance[model, model] == approx(state.covariance[model, model], abs=1e-15)
    assert not np.allclose(updated.mean, state.mean)


def test_covariance_stays_symmetric_and_positive(arm, inputs):
    repeated = inputs._make(np.concatenate([field] * 5) for field in inputs)
    covariance = run_filter(arm, repeated)[0].covariance
    assert covariance == approx(covariance.T, abs=1e-14)
    assert np.linalg.eigvalsh(covariance).min() > 0


def test_training_inputs_equal_streaming_inputs(episodes, monkeypatch):
    episode = next(each for each in episodes if not each.robot.transmission.direct)
    robot, recording, streamed = episode.robot, episode.recording, []
    monkeypatch.setattr(
        wrench_filter, "update_filter", lambda *x: streamed.append(x[-1]) or update_filter(*x)
    )
    conditioner, observer = Conditioner(robot), DisturbanceObserver(robot)
    kalman_filter = wrench_filter.WrenchFilter(robot, load_weights())
    columns = recording.time, recording.position, recording.velocity, recording.effort
    for index, row in enumerate(zip(*columns, strict=True)):
        observer.update(conditioner.clean(*row))
        if index % 5 == 0:
            kalman_filter.update(row[0], observer.terms(), is_learning=True)
    expected = compute_inputs(episode, InputScaler(robot), np.arange(0, len(recording.time), 5))
    # The observer guesses friction's direction at its first sample, and training does not.
    for name in set(expected._fields) - {"residual"}:
        actual = np.array([getattr(row, name) for row in streamed])
        if name == "motor_regressor":
            assert actual[-5:] == approx(expected.motor_regressor[-5:], abs=0.02)
        else:
            assert actual == approx(getattr(expected, name), abs=1e-6), name


def test_payload_and_link_regressors_equal_mujoco(rng):
    q, v, a = UR_POSE, *rng.normal(size=(2, 6))
    zeros, scaler = np.zeros(6), InputScaler(UR5E)
    terms = Terms(zeros, v, a, zeros, zeros, zeros, zeros, q, v, a, None)
    inputs = scaler.scale_terms(terms, np.array(PERIOD), zeros, zeros)
    arm = SimulatedArm(UR5E)
    unloaded = arm.inverse_dynamics(q, v, a)

    arm.set_payload(rs.Payload(2.0, (0.001, -0.002, 0.003)))
    payload = 2.0 * np.array([1, 0.001, -0.002, 0.003]) / scaler.payload_unit
    external = inputs.jacobian @ inputs.payload_regressor @ payload * scaler.torque_unit
    assert external == approx(unloaded - arm.inverse_dynamics(q, v, a), abs=1e-3)

    arm.set_payload(rs.Payload())
    forearm = arm.model.body("forearm_link")
    forearm.ipos += [0.001, 0, 0]
    added = arm.inverse_dynamics(q, v, a) - unloaded
    column = inputs.link_regressor[:, 4 * 2 + 1] * scaler.torque_unit
    assert added / np.linalg.norm(added) == approx(column / np.linalg.norm(column), abs=0.01)


@pytest.mark.parametrize("start_time", [0.0, 1.5])
def test_exact_model_gives_exact_force(start_time):
    time, q, v, a = waves(UR_POSE, 3, 0.4, period=0.002)
    wrench = np.array([10.0, -5, 10, 0, 0, 0])
    external = np.outer(time >= start_time, np.ones(6)) * rs.external_torque(
        UR5E, q, wrench, "world"
    )
    recording = rs.Recording(time, q, v, rs.inverse_dynamics(UR5E, q, v, a) - external)
    estimates = feed_samples(KalmanEstimator(UR5E.copy()), recording)
    errors = [each.force - wrench[:3] for each in estimates if each.time > start_time + 0.3]
    assert np.abs(errors).max() < 0.5


def test_exact_model_at_rest_gives_exact_force_from_first_sample():
    effort = rs.holding_torque(UR5E, UR_POSE, [0, 0, -20, 0, 0, 0], "world")
    estimator = KalmanEstimator(UR5E.copy())
    for time in np.arange(0, 0.3, 0.002):
        assert estimator.step(time, UR_POSE, None, effort).force == approx([0, 0, -20], abs=0.1)
