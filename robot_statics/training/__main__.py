"""Train the estimator's noise network on simulated episodes."""

from __future__ import annotations

import argparse
import multiprocessing
import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count, cycle
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from robot_statics.errors import require
from robot_statics.estimation.kalman.network import Weights, load_weights
from robot_statics.files import atomic_output
from robot_statics.model.arrays import Array
from robot_statics.training.batches import SLOT_GROUP_COUNT, Batch, ExamplePool, SlotGroup
from robot_statics.training.dataset import GROUP_SIZE, generate_examples
from robot_statics.training.initialization import create_weights

_WARM_UP_STEPS = 60
# From new weights the noise is first fitted to the truth alone. These are the steps between
# which the filter's gradient fades in.
_COUPLING_STEPS = 100, 500
_DECAY_SHARE = 0.6  # The learning rate falls to zero over this last share of the time.
_REPORT_STEPS = 200
_SEED_SPACING = 10**5  # Groups of episodes for each --seed.


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    """Return the command's options."""
    parser = argparse.ArgumentParser(
        prog="python -m robot_statics.training",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("output", type=Path, help="the .npz file for the weights")
    parser.add_argument("--minutes", type=float, default=600, help="how long to train")
    parser.add_argument("--episodes", type=int, default=20_000, help="how many to simulate at most")
    parser.add_argument("--pool", type=int, default=3000, help="episodes in memory, 3 MB each")
    parser.add_argument("--batch", type=int, default=16, help="episodes in each step")
    parser.add_argument("--jobs", type=int, default=1, help="processes that simulate meanwhile")
    parser.add_argument("--rate", type=float, default=2e-3, help="the peak learning rate")
    parser.add_argument("--seed", type=int, default=0, help="of the weights and the episodes")
    parser.add_argument("--resume", type=Path, help="weights to start from")
    return parser.parse_args(arguments)


def save_weights(weights: Weights, path: Path) -> None:
    """Write ``weights`` to ``path``, whole or not at all."""
    with atomic_output(path) as temporary, temporary.open("wb") as file:
        arrays: dict[str, Any] = {name: np.asarray(values) for name, values in weights.items()}
        np.savez(file, **arrays)


def generate_batches(options: argparse.Namespace) -> Generator[Batch, None, None]:
    """Yield batches without end, from a pool that other processes keep filling with episodes."""
    pool, rng = (
        ExamplePool(min(options.pool, options.episodes)),
        np.random.default_rng(options.seed),
    )
    slot_groups = [SlotGroup(pool, options.batch, rng) for _ in range(SLOT_GROUP_COUNT)]
    groups = options.seed * _SEED_SPACING + np.arange(-(-options.episodes // GROUP_SIZE))
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For the workers.
    with multiprocessing.get_context("spawn").Pool(options.jobs) as workers:
        simulated = workers.imap_unordered(generate_examples, groups.tolist())
        for slots in cycle(slot_groups):
            with suppress(multiprocessing.TimeoutError, StopIteration):
                while True:
                    for example in simulated.next(timeout=0 if pool.added_count else None):
                        pool.add_example(example)
            yield slots.draw_batch()


def main(arguments: list[str] | None = None) -> None:
    """Train until the time is over, and save the weights at every report."""
    options, tqdm = parse_arguments(arguments), require("tqdm").tqdm
    deadline, duration = monotonic() + 60 * options.minutes, 60 * options.minutes
    weights = load_weights(options.resume) if options.resume else create_weights(options.seed)
    recent: deque[dict[str, Array]] = deque(maxlen=_REPORT_STEPS)
    with (
        closing(generate_batches(options)) as batches,
        ThreadPoolExecutor(1) as loader,
        tqdm(total=round(duration), unit="s", mininterval=duration / 100) as progress,
    ):
        pending = loader.submit(next, batches)
        # Importing JAX is slow, and the workers must not repeat it.
        from robot_statics.training.trainer import Trainer

        trainer = Trainer(weights, pending.result())
        for step in count(1):
            batch, pending = pending.result(), loader.submit(next, batches)
            remaining = max(deadline - monotonic(), 0) / duration
            rate = options.rate * min(step / _WARM_UP_STEPS, 1, remaining / _DECAY_SHARE)
            coupling = 1.0 if options.resume else float(np.interp(step, _COUPLING_STEPS, (0, 1)))
            recent.append(trainer.run_step(batch, float(rate), coupling))
            progress.update(round(duration * (1 - remaining)) - progress.n)
            if step % _REPORT_STEPS == 0 or not remaining:
                means = {name: np.nanmean([each[name] for each in recent]) for name in recent[0]}
                losses = ", ".join(f"{name} {value:.3f}" for name, value in means.items())
                progress.write(f"step {step}: {losses}")
                save_weights(trainer.weights, options.output)
            if not remaining:
                return


if __name__ == "__main__":
    main()
