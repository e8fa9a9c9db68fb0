"""Measures of an estimate against the truth."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.estimators import Estimates

MIN_CONTACT_DURATION = 0.1
"""A shorter run of labelled rows is not counted as a contact, s."""
LABEL_TOLERANCE = 0.1
"""A detection may precede the label by this long, s."""

Scores = dict[str, float]
"""Figures by the name of their measure, which ends in its unit."""


class ForceComparison(NamedTuple):
    """Estimated and true forces, N, and the stated standard deviations; shape (row_count, 3).

    A withheld estimate counts as zero, with no error bar.
    """

    estimate: np.ndarray
    truth: np.ndarray
    sigma: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        """The length of each row's error."""
        return np.linalg.norm(self.estimate - self.truth, axis=1)

    @property
    def rms_error(self) -> float:
        """The RMS of `errors`."""
        return compute_rms(self.errors)

    @property
    def returned_share(self) -> float:
        """The regression coefficient of the estimate on the truth."""
        return float((self.estimate * self.truth).sum() / (self.truth**2).sum())

    @property
    def outlier_share(self) -> float:
        """The share of rows in which a component's error is beyond four standard deviations."""
        if np.isnan(self.sigma).all():
            return np.nan
        return float((abs(self.estimate - self.truth) > 4 * self.sigma).any(axis=1).mean())

    def get_scores(self) -> Scores:
        """Return the three figures of every comparison under load."""
        return {
            "error, RMS, N": self.rms_error,
            "force returned, %": 100 * self.returned_share,
            "rows beyond 4σ, %": 100 * self.outlier_share,
        }


class Detections(NamedTuple):
    """How many contacts there were, the delay of each that was found, s, and the false events."""

    count: int
    delays: list[float]
    false_count: int

    def get_scores(self) -> Scores:
        """Return the figures."""
        return {
            f"contacts found, of {self.count}": len(self.delays),
            "median delay, ms": 1000 * np.median(self.delays) if self.delays else np.nan,
            "false contacts": self.false_count,
        }


def compute_rms(values: np.ndarray) -> float:
    """Return the root mean square of the numbers in ``values`` that are not NaN."""
    return float(np.sqrt(np.nanmean(np.square(values))))


def compare_forces(estimates: Estimates, truth: np.ndarray, rows: np.ndarray) -> ForceComparison:
    """Return the comparison with ``truth``, N in the tool's axes, at ``rows``."""
    estimate = np.nan_to_num(estimates.force_in_tool[rows])
    return ForceComparison(estimate, truth[rows], estimates.sigma[rows])


def join_comparisons(comparisons: Iterable[ForceComparison]) -> ForceComparison:
    """Return one comparison with the rows of all."""
    return ForceComparison(*map(np.concatenate, zip(*comparisons, strict=True)))


def find_runs(time: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Return the start and the end of each run of true ``flags``, s, shape (run_count, 2)."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return np.append(time, time[-1])[edges].reshape(-1, 2)


def match_contacts(time: np.ndarray, is_contact: np.ndarray, labels: np.ndarray) -> Detections:
    """Match detections to labelled contacts. Each detection but a contact's first is false."""
    starts = find_runs(time, is_contact)[:, 0]
    contacts = [run for run in find_runs(time, labels) if run[1] - run[0] > MIN_CONTACT_DURATION]
    delays = [
        float(matches[0] - begin)
        for begin, end in contacts
        if len(matches := starts[(starts >= begin - LABEL_TOLERANCE) & (starts <= end)])
    ]
    return Detections(len(contacts), delays, len(starts) - len(delays))


def join_detections(detections: Iterable[Detections]) -> Detections:
    """Return the totals of several recordings."""
    counts, delays, false_counts = zip(*detections, strict=True)
    return Detections(sum(counts), [each for part in delays for each in part], sum(false_counts))
