"""Scores on the simulated population, with seeds that training does not use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import robot_statics as rs
from benchmarks.accuracy.estimators import Estimator
from benchmarks.accuracy.metrics import (
    LABEL_TOLERANCE,
    Scores,
    compare_forces,
    compute_rms,
    find_runs,
)
from robot_statics.estimation.filters import filtered_rows
from robot_statics.estimation.scales import STANDARD_GRAVITY, arm_scales
from robot_statics.sim.population.episodes import DRIVE_WEIGHTS, Episode, simulate_episodes

EPISODE_DURATION, FREE_EPISODE_DURATION = 60.0, 600.0  # s
FIRST_FREE_SEED = 10_000
# As shares of the rating over the reach: where a contact begins, and the least peak that counts.
CONTACT_ONSET, MIN_CONTACT_PEAK = 0.005, 0.04
RELEASE_TIME = 0.5  # A detection this long after a contact or a pick is not false, s.

_GROUP_DURATION = 1200.0  # Seconds of episodes that are simulated together.


class EpisodeScore(NamedTuple):
    """One episode's figures. Errors are shares of the rating over the reach."""

    drive_kind: str
    force_error: float
    payload_error: float
    returned_share: float
    outlier_share: float
    contact_count: int
    delays: list[float]
    false_count: int
    duration: float


def score_episodes(estimate: Estimator, *, count: int) -> Iterator[tuple[str, Scores]]:
    """Yield the scores of ``count`` episodes with loads: of all, and for each kind of drive."""
    episodes = _generate_episodes(range(count), EPISODE_DURATION, is_free=False)
    scores = [score_episode(episode, estimate) for episode in episodes]
    yield f"{count} episodes", summarize_scores(scores)
    for kind in DRIVE_WEIGHTS:
        if selected := [score for score in scores if score.drive_kind == kind]:
            yield f"{kind} drives", summarize_scores(selected)


def score_free_work(estimate: Estimator, *, hours: float) -> Iterator[tuple[str, Scores]]:
    """Yield the scores of work without any contact, with stops and warm-up."""
    seeds = range(FIRST_FREE_SEED, FIRST_FREE_SEED + round(3600 * hours / FREE_EPISODE_DURATION))
    episodes = _generate_episodes(seeds, FREE_EPISODE_DURATION, is_free=True)
    summary = summarize_scores([score_episode(episode, estimate) for episode in episodes])
    measures = [name for name in summary if name.startswith(("median error", "rows", "false"))]
    yield f"{hours:g} hours", {name: summary[name] for name in measures}


def score_episode(episode: Episode, estimate: Estimator) -> EpisodeScore:
    """Return the figures of one episode. The truth passes the estimate's documented low-pass."""
    robot, time = episode.robot, episode.recording.time
    estimates, force_scale = estimate(robot, episode.recording), arm_scales(robot).force
    loads = episode.contact_wrench[:, :3] + episode.payload_wrench[:, :3]
    loads = filtered_rows(np.c_[loads, episode.link_force], time[1], np.arange(len(time)))
    root_from_tool = rs.frame_pose(robot, episode.recording.position)[:, :3, :3]
    truth = np.einsum("tij,ti->tj", root_from_tool, loads[:, :3])
    comparison = compare_forces(estimates, truth, abs(loads[:, 3]) < 1e-3 * force_scale)
    mass_error = np.nan_to_num(estimates.payload_mass) - episode.payload_mass

    size = (
        np.linalg.norm(episode.contact_wrench[:, :3], axis=1) + episode.link_force
    ) / force_scale
    contacts = [
        (time >= start) & (time <= end + LABEL_TOLERANCE)
        for start, end in find_runs(time, size > CONTACT_ONSET)
    ]
    contacts = [rows for rows in contacts if size[rows].max() >= MIN_CONTACT_PEAK]
    flags = [estimates.is_contact[rows] for rows in contacts]
    is_touched = (size > 0) | (np.diff(episode.payload_mass, prepend=episode.payload_mass[0]) != 0)
    last_touch = np.maximum.accumulate(np.where(is_touched, time, -np.inf))
    is_start = np.diff(estimates.is_contact, prepend=False) & estimates.is_contact
    return EpisodeScore(
        drive_kind=episode.drive_kind,
        force_error=comparison.rms_error / force_scale,
        payload_error=compute_rms(mass_error) * STANDARD_GRAVITY / force_scale,
        returned_share=comparison.returned_share if comparison.truth.any() else np.nan,
        outlier_share=comparison.outlier_share,
        contact_count=len(contacts),
        delays=[time[1] * each.argmax() for each in flags if each.any()],
        false_count=int((is_start & (time - last_touch > RELEASE_TIME)).sum()),
        duration=time[-1],
    )


def summarize_scores(scores: list[EpisodeScore]) -> Scores:
    """Return the medians of the episodes' errors, and the totals of their counts."""
    all_ = EpisodeScore(*zip(*scores, strict=True))
    delays = [delay for each in all_.delays for delay in each]
    return {
        "median error, RMS, % of rating over reach": 100 * np.median(all_.force_error),
        "median payload error, RMS, % of rating over reach": 100 * np.median(all_.payload_error),
        "median force returned, %": 100 * np.nanmedian(all_.returned_share),
        "rows beyond 4σ, %": 100 * np.mean(all_.outlier_share),
        "contacts found, %": 100 * len(delays) / max(sum(all_.contact_count), 1),
        "median delay, ms": 1000 * np.median(delays) if delays else np.nan,
        "false contacts per hour": 3600 * sum(all_.false_count) / sum(all_.duration),
    }


def _generate_episodes(seeds: range, duration: float, *, is_free: bool) -> Iterator[Episode]:
    group_size = max(int(_GROUP_DURATION / duration), 6)
    for start in range(0, len(seeds), group_size):
        yield from simulate_episodes(seeds[start : start + group_size], duration, is_free=is_free)
