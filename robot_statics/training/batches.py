"""Batches for truncated backpropagation: each slot follows one example for several chunks."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robot_statics.estimation.filters import GAP
from robot_statics.estimation.kalman.inputs import ArmConstants, FilterInputs
from robot_statics.model.arrays import Array
from robot_statics.training.dataset import UPDATE_COUNT, Example, Truth

CHUNK_LENGTH = 48
"""Updates through which the gradient is propagated."""
SLOT_GROUP_COUNT = 12
"""Steps take turns among this many groups of slots. With one, the weights would follow the few
episodes that it holds at the time."""

_FUTURE_COUNT, _FUTURE_STRIDE = 6, 100  # The later updates at which the corrections are scored.
_FULL_RUN_PROBABILITY = 0.4  # Other runs end early, since the first seconds are the hardest.
_RESTART_PROBABILITY = 0.3  # That a run goes on elsewhere in its episode, as after a gap.
_LATE_START_PROBABILITY = 0.25
_FREEZE_PROBABILITY = 0.12  # That learning is off in a run of an arm that is calibrated or learnt.


class Batch(NamedTuple):
    """One chunk for each slot. Every array has a leading axis of slots.

    Attributes:
        arm: The constants.
        is_start: Whether the filter starts from its prior.
        inputs: Of the chunk's updates.
        truth: At those updates.
        future_inputs: Of some later updates of the same episode.
        future_model_torque: The truth at those.
    """

    arm: ArmConstants
    is_start: Array
    inputs: FilterInputs
    truth: Truth
    future_inputs: FilterInputs
    future_model_torque: Array


class ExamplePool:
    """Holds the newest examples, each field in one array with a leading axis of ``capacity``.

    Attributes:
        added_count: How many examples have been added. Number i is at index i % ``capacity``.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity, self.added_count = capacity, 0
        self._storage: Any = None

    @property
    def arrays(self) -> Example:
        """The stored fields."""
        return self._storage

    def add_example(self, example: Example) -> None:
        """Store ``example``, in place of the oldest one if the pool is full."""
        self._storage = self._storage or Example._make(map(self._allocate, example))
        for arrays, part in zip(self._storage, example, strict=True):
            for array, field in zip(arrays, part, strict=True):
                array[self.added_count % self.capacity] = field
        self.added_count += 1

    def _allocate(self, record: Any) -> Any:
        return record._make(np.zeros((self.capacity, *x.shape), x.dtype) for x in record)


class SlotGroup:
    """The runs that make up a batch. Each slot follows one example of a pool."""

    def __init__(self, pool: ExamplePool, slot_count: int, rng: np.random.Generator) -> None:
        self._pool, self._rng = pool, rng
        self._offsets, self._ends = np.zeros((2, slot_count), int)
        self._numbers = np.full(slot_count, -pool.capacity - 1)
        self._is_frozen = np.zeros(slot_count, bool)

    def draw_batch(self) -> Batch:
        """Return the next chunk of each slot."""
        pool, rng, (arms, inputs, truth) = self._pool, self._rng, self._pool.arrays
        is_stored = self._numbers >= pool.added_count - pool.capacity
        is_over = (self._offsets + CHUNK_LENGTH > self._ends) | ~is_stored
        is_restart = is_stored & (rng.random(len(is_over)) < _RESTART_PROBABILITY)
        for slot in np.flatnonzero(is_over).tolist():
            self._start_run(slot, is_restart[slot])
        indices = self._numbers % pool.capacity
        rows = self._offsets[:, None] + np.arange(CHUNK_LENGTH)
        self._offsets += CHUNK_LENGTH
        steps = rng.integers(1, 2 * _FUTURE_STRIDE, (len(rows), _FUTURE_COUNT))
        future_rows = rows[:, -1:] + steps.cumsum(axis=1)
        # Near the end of an episode, earlier updates stand in for later ones.
        future_rows = UPDATE_COUNT - 1 - abs(UPDATE_COUNT - 1 - future_rows)

        def gather(record: Any, selection: Any) -> Any:
            return record._make(array[selection] for array in record)

        chunk = gather(inputs, (indices[:, None], rows))
        chunk.period[is_over, 0], chunk.travel[is_over, 0] = GAP, 0
        chunk.is_learning[self._is_frozen] = 0
        return Batch(
            arm=gather(arms, indices),
            is_start=is_over & ~is_restart,
            inputs=chunk,
            truth=gather(truth, (indices[:, None], rows)),
            future_inputs=gather(inputs, (indices[:, None], future_rows)),
            future_model_torque=truth.model_torque[indices[:, None], future_rows],
        )

    def _start_run(self, slot: int, is_restart: bool) -> None:
        pool, rng = self._pool, self._rng
        if not is_restart:
            oldest = max(pool.added_count - pool.capacity, 0)
            self._numbers[slot] = rng.integers(oldest, pool.added_count)
        index = self._numbers[slot] % pool.capacity
        free_rows = np.flatnonzero(pool.arrays.truth.is_contact[index, : UPDATE_COUNT // 2] == 0)
        is_late = len(free_rows) and (is_restart or rng.random() < _LATE_START_PROBABILITY)
        self._offsets[slot] = rng.choice(free_rows) if is_late else 0
        length = rng.integers(CHUNK_LENGTH, UPDATE_COUNT // 3)
        is_full = rng.random() < _FULL_RUN_PROBABILITY
        self._ends[slot] = UPDATE_COUNT if is_full else self._offsets[slot] + length
        has_model = is_restart or pool.arrays.arm.is_calibrated[index]
        self._is_frozen[slot] = has_model and rng.random() < _FREEZE_PROBABILITY
