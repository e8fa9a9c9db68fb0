"""What the stamps say about a stream."""

import numpy as np
from pytest import approx

from robot_statics.estimation.stamps import StampStatistics
from robot_statics.estimation.status import Notes
from robot_statics.validation.status import Status

REGULAR = np.arange(1100) * 0.002


def judged(times):
    notes = Notes()
    stamps = StampStatistics(notes)
    for time in times:
        stamps.step(float(time))
    return stamps, notes.at(stamps.last)


def test_loss_and_disorder_are_told_from_jitter(rng):
    stamps, notes = judged(REGULAR + rng.normal(0, 0.0002, len(REGULAR)))
    assert (stamps.rate, stamps.recent_rate, notes) == (approx(500, 0.02), approx(500, 0.05), [])
    (lost,) = judged(REGULAR[np.arange(len(REGULAR)) % 10 != 5])[1]
    assert "dropped: 10% of 500 Hz" in lost
    (doubled,) = judged(np.repeat(REGULAR, 2))[1]
    assert "50% of the joint states repeat" in doubled
    (slow,) = judged(np.arange(20) / 2)[1]
    assert "too slow, at 2 Hz" in slow


def test_a_stopped_clock_is_a_fault_until_it_goes_on():
    stamps, _ = judged(np.ones(300))
    assert stamps.fault.status is Status.STALLED_STAMPS
    stamps.step(1.002)
    assert stamps.fault is None


def test_a_note_lapses():
    (jump,) = judged(np.r_[REGULAR, 50 + REGULAR[:100]])[1]
    assert "jumped by +47.8 s" in jump
    assert judged(np.r_[REGULAR, 50 + REGULAR])[1] == []
