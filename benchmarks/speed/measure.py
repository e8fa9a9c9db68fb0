"""Timing, checking answers, and the rows of the table."""

from __future__ import annotations

import subprocess
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Linux starts a child's peak memory at its parent's, so the parent has to be small.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Run:
    """What one run covers. A quick run shows that each row works; its figures are rough."""

    folder: Path
    joints: tuple[int, ...]
    quick: bool

    def size(self, full: float, quick: float) -> float:
        """Return an amount of work, by the kind of run."""
        return quick if self.quick else full


@dataclass
class Row:
    """One line of the table.

    Attributes:
        work: What was measured.
        against: The other side; empty where our own figure is judged.
        target: The most that ours over theirs may be (ours alone, with no other side), or None.
        unit: ``s``, ``MB``, or empty for a count.
        figures: Ours and theirs (1 with no other side), by the number of joints.
    """

    work: str
    against: str
    target: float | None
    unit: str = "s"
    figures: dict[int, tuple[float, float]] = field(default_factory=dict)

    def add(self, joints: int, ours: float, theirs: float = 1.0) -> Row:
        """Record one arm's figures, and return the row."""
        self.figures[joints] = ours, theirs
        return self


class Finished(NamedTuple):
    """A process's wall time, s, its peak resident memory, MB, and its standard output."""

    seconds: float
    megabytes: float
    output: str


def best_times(*calls: Callable[[], object], rounds: int = 5) -> list[float]:
    """Return each call's least time, s. They take turns, so that all meet the same machine."""
    timers = [timeit.Timer(call) for call in calls]
    turns = [[timer.timeit(1) for timer in timers]]
    counts = [max(1, int(0.02 / first)) for first in turns[0]]
    for _ in range(rounds - 1):
        turns.append([t.timeit(count) / count for t, count in zip(timers, counts, strict=True)])
    return np.min(turns, axis=0).tolist()


def run_process(*command: object) -> Finished:
    """Run a command to its end."""
    output = subprocess.check_output([sys.executable, "-S", "-c", _METER, *map(str, command)])
    printed, _, figures = output.decode().rstrip().rpartition("\n")
    seconds, kibibytes = map(float, figures.split())
    return Finished(seconds, kibibytes * 1024 / 1e6, printed)


def require_close(what: str, ours: ArrayLike, theirs: ArrayLike, tolerance: float) -> None:
    """End the run unless two answers agree: timing a wrong answer means nothing."""
    difference = np.abs(np.asarray(ours) - np.asarray(theirs)).max()
    if not difference <= tolerance:
        raise SystemExit(f"{what}: the answers differ by {difference:.3g}, over {tolerance:.3g}.")
