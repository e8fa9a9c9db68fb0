"""Training in JAX. Run with `scripts/with-packages training pytest test/training -m slow`."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from pytest import approx

from robot_statics.estimation.kalman.backend import NUMPY
from robot_statics.estimation.kalman.network import load_weights
from robot_statics.estimation.kalman.readout import read_out
from robot_statics.estimation.kalman.state import create_state
from robot_statics.estimation.kalman.update import PERIOD, update_filter
from robot_statics.sim.population.episodes import simulate_episodes
from robot_statics.training.dataset import create_example
from robot_statics.training.initialization import create_weights

pytestmark = pytest.mark.slow


@pytest.fixture
def jax():
    pytest.importorskip("optax")
    from robot_statics.training.jax_backend import jax

    return jax


def test_jax_and_numpy_give_the_same_results(jax):
    from robot_statics.training.jax_backend import create_backend

    example = create_example(simulate_episodes([3], 4.0)[0], PERIOD, 80)
    arm, inputs, _ = jax.tree.map(lambda values: values.astype(float), example)
    weights, readouts = load_weights(), []
    for backend, compile_function in (
        (NUMPY, lambda function: function),
        (create_backend(1), jax.jit),
    ):
        state = create_state(backend.xp, weights, arm)
        update = compile_function(partial(update_filter, backend, weights, arm))
        for row in map(inputs._make, zip(*inputs, strict=True)):
            state, result = update(state, row)
        readouts.append(read_out(backend, weights, arm, row, result))
    for expected, actual in zip(*readouts, strict=True):
        assert np.asarray(actual) == approx(expected, rel=1e-6, abs=1e-10)


@pytest.mark.timeout(900)
def test_command_trains_from_nothing_and_lowers_the_loss(jax, tmp_path):
    output = tmp_path / "weights.npz"
    command = [sys.executable, "-m", "robot_statics.training", output, "--minutes", "4"]
    command += ["--episodes", "100", "--batch", "8"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    contact_losses = [float(line.split()[3].rstrip(",")) for line in run.stdout.splitlines()]
    assert contact_losses[-1] < 0.9 * np.log(2)  # New weights give every row even odds.
    assert load_weights(output).keys() == create_weights(0).keys()
    assert "100%" in run.stderr
