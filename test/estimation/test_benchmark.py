"""The benchmark's measures on cases with known answers, and a small seeded part of its scores."""

from dataclasses import replace

import numpy as np
import pytest
from plans import UR_POSE
from pytest import approx
from simulated_logs import exact, waves

import robot_statics as rs
from benchmarks.accuracy.estimators import (
    Estimates,
    create_estimators,
    estimate_by_pseudoinverse,
    estimate_zero,
)
from benchmarks.accuracy.metrics import compare_forces, match_contacts
from benchmarks.accuracy.real import add_force
from benchmarks.accuracy.simulated import score_episode, summarize_scores
from robot_statics.sim.population.episodes import simulate_episodes

MEDIAN_ERROR = "median error, RMS, % of rating over reach"


@pytest.fixture(scope="module")
def episodes():
    return simulate_episodes(range(6), 10.0)


def test_force_measures():
    truth = np.tile([3.0, 0, 4], (4, 1))
    force = truth * [[1], [0.5], [0.5], [np.nan]]
    estimates = Estimates(force, np.full((4, 3), 0.6), force, np.zeros(4, bool), np.zeros(4))
    comparison = compare_forces(estimates, truth, np.ones(4, bool))
    assert comparison.rms_error == approx(np.sqrt((2.5**2 + 2.5**2 + 5**2) / 4))
    assert (comparison.returned_share, comparison.outlier_share) == (0.5, 0.25)


def test_contact_matching_counts_delays_misses_and_false_events():
    time = np.arange(0, 10, 0.01)

    def mark(*intervals):
        return np.any([(time > start) & (time < end) for start, end in intervals], axis=0)

    labels, flags = mark((1, 2), (4, 5), (7, 7.05)), mark((1.2, 1.5), (1.7, 2.1), (8, 9))
    detections = match_contacts(time, flags, labels)
    assert (detections.count, detections.false_count) == (2, 2)
    assert detections.delays == approx([0.2], abs=0.011)


def test_pseudoinverse_recovers_an_added_force_on_an_exact_model():
    robot = rs.load_robot("ur5e", {"effort.gain": 1})
    free = exact(robot, *waves(UR_POSE, 1, swing=0.1))
    loaded, truth = add_force(robot, free, np.tile([10.0, -5, 8], (len(free.time), 1)))
    comparison = compare_forces(estimate_by_pseudoinverse(robot, loaded), truth, free.time > 0.3)
    assert comparison.rms_error < 0.5


def test_late_copy_of_truth_scores_its_delay_and_no_false_contact(episodes):
    scores = []
    for episode in episodes:
        delay_rows = round(0.2 / episode.recording.time[1])
        is_touched = episode.contact_wrench[:, :3].any(axis=1) | (episode.link_force > 0)
        flags = np.r_[np.zeros(delay_rows, bool), is_touched[:-delay_rows]]
        estimates = replace(estimate_zero(episode.robot, episode.recording), is_contact=flags)
        scores.append(score_episode(episode, lambda *_, estimates=estimates: estimates))
    summary = summarize_scores(scores)
    assert summary["false contacts per hour"] == 0
    assert 100 < summary["median delay, ms"] <= 210


def test_filter_beats_both_baselines_on_episodes_that_it_was_not_trained_on(episodes):
    errors = {
        name: summarize_scores([score_episode(each, estimate) for each in episodes])[MEDIAN_ERROR]
        for name, estimate in create_estimators().items()
        if name != "replay"
    }
    assert errors["filter"] < min(errors["zero"], errors["pinv"])
