"""Training examples, and the batches that are drawn from them."""

import numpy as np
import pytest
from pytest import approx

from robot_statics.estimation.filters import GAP
from robot_statics.estimation.kalman.update import PERIOD
from robot_statics.model.transmission import times
from robot_statics.sim.population.episodes import DRIVE_WEIGHTS, simulate_episodes
from robot_statics.sim.population.sampling import Sampler
from robot_statics.training.batches import CHUNK_LENGTH, ExamplePool, SlotGroup
from robot_statics.training.dataset import UPDATE_COUNT, create_example


@pytest.fixture(scope="module")
def ideal_examples():
    seeds = [seed for seed in range(120) if Sampler(seed).draw_key(DRIVE_WEIGHTS) == "ideal"]
    episodes = [each for each in simulate_episodes(seeds, 10.0) if len(each.robot.joints) < 8]
    return [create_example(episode, PERIOD, 400) for episode in episodes]


def create_numbered_example(template, number):
    """Return a full-length example whose residual holds its number and each row's index."""
    inputs, truth = (
        part._make(np.resize(field, (UPDATE_COUNT, *field.shape[1:])) for field in part)
        for part in template[1:]
    )
    inputs.residual[:, 0], inputs.residual[:, 1] = number, np.arange(UPDATE_COUNT)
    inputs.period[:] = PERIOD
    return template._replace(inputs=inputs, truth=truth)


def test_true_wrench_explains_residual_of_exact_model(ideal_examples):
    for _, inputs, truth in ideal_examples:
        rows = np.flatnonzero(truth.is_at_tool)[20:]
        errors = (inputs.residual - times(inputs.jacobian, truth.wrench))[rows]
        assert np.median(abs(errors), axis=0) == approx(0, abs=1e-3)
        assert np.median(abs(truth.model_torque[rows]), axis=0) == approx(0, abs=1e-3)
    assert max(np.median(abs(each.inputs.residual), axis=0).max() for each in ideal_examples) > 0.01


def test_slots_continue_their_episode_unless_marked(ideal_examples, rng):
    pool, previous, restart_count = ExamplePool(capacity=3), None, 0
    slots = SlotGroup(pool, 8, rng)
    for step in range(150):
        if step % 30 == 0:
            pool.add_example(create_numbered_example(ideal_examples[0], pool.added_count))
        batch = slots.draw_batch()
        number, row = batch.inputs.residual[:, 0, :2].T
        is_continued = batch.inputs.period[:, 0] < GAP
        assert number.min() >= pool.added_count - 3
        assert not (batch.is_start & is_continued).any()
        if previous is None:
            assert batch.is_start.all()
        else:
            assert (number == previous[0])[~batch.is_start].all()
            assert (row == previous[1] + CHUNK_LENGTH)[is_continued].all()
        previous = number, row
        restart_count += (~batch.is_start & ~is_continued).sum()
    assert restart_count > 0
