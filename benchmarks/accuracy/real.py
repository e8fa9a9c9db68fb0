"""Scores on recordings of real arms: measured forces, labels, added loads and free motion."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import robot_statics as rs
from benchmarks.accuracy.estimators import Estimator
from benchmarks.accuracy.metrics import (
    Detections,
    ForceComparison,
    Scores,
    compare_forces,
    compute_rms,
    find_runs,
    join_comparisons,
    join_detections,
    match_contacts,
)
from benchmarks.accuracy.recordings import Library
from robot_statics.estimation.scales import arm_scales

Cases = Iterator[tuple[str, Scores]]

FREE_MOTIONS = {
    "ur10e": ("validation_ptp", "cycle", "unloaded", "october", "elbow_sweep"),
    "lwr4": ("run_3",),
    "panda": ("excitation",),
    "vx300s": ("long", "june_b"),
    "xmate3": ("first",),
    "piper": ("multisine",),
    "tiago": ("excitation",),
}
MEASURED_FORCES = {
    "panda_lift `lift_*`": ("panda_lift", [f"lift_{grams}g" for grams in (200, 400, 600)]),
    "omx `press_*`": ("omx", [f"press_{a}_{sign}" for a in "xyz" for sign in ("plus", "minus")]),
    "ur16e `press_once`": ("ur16e", ["press_once"]),
    "ur16e `press_twice`": ("ur16e", ["press_twice"]),
    "ur16e `plug`": ("ur16e", ["plug"]),
    "ur16e `pivot_*`": ("ur16e", ["pivot_1", "pivot_2"]),
    "ur5e `guided_*`": ("ur5e", ["guided_fast", "guided_side"]),
}
LABELLED_CONTACTS = {
    "panda_touch": ("a4", "b8", "c2", "d5", "f2", "f3"),
    "ur10_impact": ("hit_1", "hit_2", "hit_3"),
}
HIT_LINKS = {"hits_upper_arm": "upper_arm_link", "hits_forearm": "forearm_link"}

MOVING_SPEED = 0.02  # rad/s
LEARNING_TIME = 5.0  # Seconds of motion before free motion is scored and loads are added.
LOAD_SIZES = 0.04, 0.15  # As shares of the rating over the reach.
LOAD_DURATION, RAMP_TIME, RISE_TIME = 20.0, 4.0, 0.2  # s
DRAG_SPEED = 0.02  # Below it a drag fades, m/s.


def score_measured_forces(library: Library, estimate: Estimator) -> Cases:
    """Yield the scores against force sensors and known weights."""
    for case, (arm, names) in MEASURED_FORCES.items():
        robot = library.load_robot(arm)
        recordings = [library.read_recording(arm, name) for name in names]
        comparisons = [_compare_with_sensor(robot, each, estimate) for each in recordings]
        yield case, join_comparisons(comparisons).get_scores()
    robot = library.calibrate_robot("ur16e", "press_once")
    comparison = _compare_with_sensor(
        robot, library.read_recording("ur16e", "press_twice"), estimate
    )
    yield "ur16e `press_twice`, calibrated on `press_once`", comparison.get_scores()


def score_labelled_contacts(library: Library, estimate: Estimator) -> Cases:
    """Yield how many labelled contacts are found, and how many hits are put on the right link."""
    for arm in LABELLED_CONTACTS:
        yield arm, detect_labelled_contacts(library, estimate, arm).get_scores()
    hit_count = right_count = 0
    for name, link in HIT_LINKS.items():
        recording = library.read_recording("ur10e", name)
        estimates = estimate(library.load_robot("ur10e"), recording)
        hit_count += len(find_runs(recording.time, estimates.is_contact))
        right_count += estimates.contact_links.count(link)
    yield "ur10e `hits_*`", {"events, for 19 hits": hit_count, "on the right link": right_count}


def detect_labelled_contacts(library: Library, estimate: Estimator, arm: str) -> Detections:
    """Return the detections in the recordings of ``arm``, a key of `LABELLED_CONTACTS`."""
    robot, detections = library.load_robot(arm), []
    for name in LABELLED_CONTACTS[arm]:
        recording, labels = library.read_recording(arm, name), library.read_labels(arm, name)
        is_contact = estimate(robot, recording).is_contact
        detections.append(match_contacts(recording.time, is_contact, labels))
    return join_detections(detections)


def score_free_motions(library: Library, estimate: Estimator) -> Cases:
    """Yield the zero-load error of the rows that move, after `LEARNING_TIME` of motion."""
    for arm, name, robot, recording in _list_free_motions(library):
        estimates, motion_time = estimate(robot, recording), compute_motion_time(recording)
        rows = (motion_time > LEARNING_TIME) & (np.diff(motion_time, prepend=0) > 0)
        comparison = compare_forces(estimates, np.zeros((len(rows), 3)), rows)
        scores = {
            "error, RMS, N": comparison.rms_error,
            "rows beyond 4σ, %": 100 * comparison.outlier_share,
            "joints, RMS, N m": compute_rms(estimates.external_torque[rows]),
            "rows in contact, %": 100 * estimates.is_contact.mean(),
        }
        yield f"{arm} `{name}`", scores


def score_added_loads(library: Library, estimate: Estimator) -> Cases:
    """Yield the scores for a step, a ramp and a drag that are added to each free motion."""
    rng, comparisons, contact_flags = np.random.default_rng(0), {}, {}
    for _, _, robot, recording in _list_free_motions(library):
        force_scale, motion_time = arm_scales(robot).force, compute_motion_time(recording)
        for kind in ("step", "ramp", "drag"):
            learning_time = min(rng.uniform(1, 2) * LEARNING_TIME, 0.6 * motion_time[-1])
            elapsed = recording.time - recording.time[np.searchsorted(motion_time, learning_time)]
            part, elapsed = (
                recording.rows(elapsed < LOAD_DURATION),
                elapsed[elapsed < LOAD_DURATION],
            )
            force = _draw_force(rng, kind, robot, part, elapsed) * force_scale
            loaded, truth = add_force(robot, part, force)
            estimates, size = estimate(robot, loaded), np.linalg.norm(force, axis=1) / force_scale
            rows = (elapsed > RISE_TIME) & (size > LOAD_SIZES[0] / 2)
            relative = ForceComparison(
                *np.divide(compare_forces(estimates, truth, rows), force_scale)
            )
            for case in (f"{kind}s", "all"):
                comparisons.setdefault(case, []).append(relative)
                contact_flags.setdefault(case, []).append(estimates.is_contact[rows].mean())
    for case in ("all", "steps", "ramps", "drags"):
        loads = comparisons[case]
        scores = {
            "median error, % of rating over reach": np.median([np.median(c.errors) for c in loads]),
            "force returned, %": np.mean([each.returned_share for each in loads]),
            "rows beyond 4σ, %": np.mean([each.outlier_share for each in loads]),
            "loaded rows in contact, %": np.mean(contact_flags[case]),
        }
        yield case, {measure: 100 * value for measure, value in scores.items()}


def compute_motion_time(recording: rs.Recording) -> np.ndarray:
    """Return for how long some joint has moved at each row, s."""
    is_moving = np.abs(recording.velocity).max(axis=1) > MOVING_SPEED
    return np.cumsum(is_moving * np.diff(recording.time, prepend=recording.time[0]))


def add_force(
    robot: rs.Robot, recording: rs.Recording, force_in_root: np.ndarray
) -> tuple[rs.Recording, np.ndarray]:
    """Return the recording with a force at the tool, N, shape (rows, 3), and it in tool axes."""
    torque = np.einsum("tij,ti->tj", rs.jacobian(robot, recording.position)[:, :3], force_in_root)
    effort = recording.effort - torque / robot.per_joint("effort.gain")
    root_from_tool = rs.frame_pose(robot, recording.position)[:, :3, :3]
    return replace(recording, effort=effort), np.einsum("tij,ti->tj", root_from_tool, force_in_root)


def _list_free_motions(library: Library) -> Iterator[tuple[str, str, rs.Robot, rs.Recording]]:
    """Only the UR10e is known to carry no tool. The others adopt theirs, so the truth is zero."""
    for arm, names in FREE_MOTIONS.items():
        robot = library.load_robot(arm, {"learning.adopt_tool": arm != "ur10e"})
        for name in names:
            yield arm, name, robot, library.read_recording(arm, name)


def _compare_with_sensor(
    robot: rs.Robot, recording: rs.Recording, estimate: Estimator
) -> ForceComparison:
    truth = recording.wrench[:, :3]
    return compare_forces(estimate(robot, recording), truth, np.isfinite(truth).all(axis=1))


def _draw_force(
    rng: np.random.Generator,
    kind: str,
    robot: rs.Robot,
    recording: rs.Recording,
    elapsed: np.ndarray,
) -> np.ndarray:
    """Return a force in root axes, as a share of the rating over the reach, shape (rows, 3)."""
    size, direction = rng.uniform(*LOAD_SIZES), rng.normal(size=3)
    direction /= np.linalg.norm(direction)
    if kind == "drag":
        linear_jacobian = rs.jacobian(robot, recording.position)[:, :3]
        velocity = np.einsum("tij,tj->ti", linear_jacobian, recording.velocity)
        direction = -velocity / np.hypot(np.linalg.norm(velocity, axis=1), DRAG_SPEED)[:, None]
    envelope = (elapsed / RAMP_TIME).clip(0, 1) if kind == "ramp" else elapsed >= 0
    return size * envelope[:, None] * direction
