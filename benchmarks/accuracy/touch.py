"""Print how well contacts are found and located, and payloads weighed. The tests assert on it."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import robot_statics as rs
from benchmarks.accuracy.estimators import estimate_by_replay
from benchmarks.accuracy.metrics import Detections
from benchmarks.accuracy.real import HIT_LINKS, detect_labelled_contacts
from benchmarks.accuracy.recordings import Library
from benchmarks.accuracy.table import PAYLOAD
from robot_statics.sim.arm import PointForce
from robot_statics.sim.servo import ServoArm

FREE_MOTIONS = {
    "ur10e": (
        "cycle",
        "october",
        "excitation",
        "validation_ptp",
        "unloaded",
        "loaded_2805g",
        "elbow_sweep",
    ),
    "lwr4": ("run_1", "run_2", "run_3"),
    "panda": ("excitation",),
    "tx40": ("excitation",),
    "vx300s": ("may", "june_a", "june_b", "long"),
    "xmate3": ("first", "last"),
}
UR5E_POSE = np.array([0.4, -1.2, 1.6, -1.9, -1.5, 0.3])


class Located(NamedTuple):
    """For each simulated push: whether the link was right, its probability, and errors in m and N.

    An error is NaN where no point or force was given.
    """

    is_right: np.ndarray
    probability: np.ndarray
    point_error: np.ndarray
    force_error: np.ndarray


def labelled_touches(library: Library) -> Detections:
    """Match events to the Panda's labelled touches, with only its URDF and a gain of 1."""
    return detect_labelled_contacts(library, estimate_by_replay, "panda_touch")


def events_in_free_motion(library: Library, arm: str, name: str) -> int:
    """Return how many contacts a free motion shows with only the URDF and the gains."""
    return len(rs.replay(library.load_robot(arm), library.read_recording(arm, name)).contacts)


def force_when_flagged(library: Library) -> list[float]:
    """Return what the UR16e's sensor reads as each contact of `press_twice` starts, N."""
    recording = library.read_recording("ur16e", "press_twice")
    found = rs.replay(library.calibrate_robot("ur16e", "press_once"), recording)
    rows = np.searchsorted(recording.time, [contact.start for contact in found.contacts])
    return np.linalg.norm(recording.wrench[rows, :3], axis=1).tolist()


def hits(library: Library, *, calibrated: bool) -> dict[str, list[rs.Contact]]:
    """Return the contacts in the two UR10e recordings of hits, by the link that was hit."""
    robot = (
        library.calibrate_robot("ur10e", "excitation")
        if calibrated
        else library.load_robot("ur10e")
    )
    return {
        link: rs.replay(robot, library.read_recording("ur10e", name)).contacts
        for name, link in HIT_LINKS.items()
    }


def force_after_pushes(library: Library, name: str, *, calibrated: bool) -> float:
    """Return the median force in the last two seconds of a resting UR10e's pushes, N."""
    robot = (
        library.calibrate_robot("ur10e", "excitation")
        if calibrated
        else library.load_robot("ur10e")
    )
    found = rs.replay(robot, library.read_recording("ur10e", name))
    last = found.time > found.time[-1] - 2
    return float(np.median(np.linalg.norm(found.wrench[last, :3], axis=1)))


def spliced_load(library: Library, pick: float, *, calibrated: bool) -> tuple[np.ndarray, ...]:
    """Give the UR10e its loaded efforts for 15 s from ``pick`` s on.

    Returns the mass's error and its error bar, kg, from 3 s after the pick and after the drop.
    """
    robot = (
        library.calibrate_robot("ur10e", "excitation")
        if calibrated
        else library.load_robot("ur10e")
    )
    empty, loaded = (library.read_recording("ur10e", name) for name in ("unloaded", "loaded_2805g"))
    time = empty.time - empty.time[0]
    heavy = [np.interp(time, loaded.time - loaded.time[0], column) for column in loaded.effort.T]
    holds = (time >= pick) & (time < pick + 15)
    effort = np.where(holds[:, None], np.transpose(heavy), empty.effort)
    found = rs.replay(robot, replace(empty, effort=effort))
    scored = (holds & (time >= pick + 3)) | (time >= pick + 18)
    return (found.payload_mass - PAYLOAD * holds)[scored], found.payload_mass_error[scored]


def time_to_notice_drop(seed: int, mass: float = 0.5) -> tuple[float, float]:
    """Let a declared part fall from a moving geared UR5e.

    Returns the times until the estimate is under half its mass, and until it disagrees, s.
    """
    robot = rs.load_robot("ur5e", {"effort.gain": 1, "payload.mass": mass})
    arm, estimator = ServoArm(robot, UR5E_POSE, mass_error=0.05, seed=seed), rs.Estimator(robot)
    rng = np.random.default_rng(seed)
    rate, drop = rng.uniform(0.7, 2.0, 6), rng.uniform(8, 10)
    noticed = np.inf
    while arm.time < drop + 3:
        if drop <= arm.time < drop + arm.period:
            arm.set_payload(rs.Payload())
        sin, cos = np.sin(rate * arm.time), np.cos(rate * arm.time)
        arm.follow(UR5E_POSE + 0.3 * (1 - cos), 0.3 * rate * sin, 0.3 * rate**2 * cos)
        estimator.step(arm.time, arm.position, arm.velocity, arm.effort)
        found = estimator.payload_estimate
        if found and arm.time > 5 and found.mass < mass / 2:
            noticed = min(noticed, arm.time - drop)
            if found.disagrees:
                return noticed, arm.time - drop
    return noticed, np.inf


def located_pushes(robot: rs.Robot, count: int, seed: int = 0) -> Located:
    """Push a resting arm with joint sensors with 20 N, at random poses, points and directions.

    The points are on the third link or a later one, up to 5 cm from the line between its joints.
    """
    rng, rows = np.random.default_rng(seed), []
    links = [robot.urdf.joints[joint].child for joint in robot.joints]
    for trial in range(count):
        q = 0.8 * rng.uniform(robot.limits.lower.clip(-3), robot.limits.upper.clip(None, 3))
        index = rng.integers(2, len(links))
        link, end = links[index], [*links, robot.tool_frame][index + 1]
        across, force = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
        point = rng.uniform() * rs.frame_pose(robot, q, end, link)[:3, 3]
        point += rng.uniform(0, 0.05) * across
        arm = ServoArm(robot, q, joint_sensors=True, mass_error=0.05, seed=trial)
        estimator = rs.Estimator(robot)
        while arm.time < 1.2:
            arm.push = PointForce(link, point, 20 * force) if arm.time > 0.5 else None
            arm.hold()
            estimator.step(arm.time, arm.position, arm.velocity, arm.effort)
        found, true_point = estimator.contact, (rs.frame_pose(robot, q, link) @ [*point, 1])[:3]
        if found is None:
            rows.append((False, np.nan, np.nan, np.nan))
            continue
        pairs = (found.point, true_point), (found.force, 20 * force)
        errors = [np.nan if ours is None else np.linalg.norm(ours - true) for ours, true in pairs]
        rows.append((found.link == link, found.link_probabilities[found.link], *errors))
    return Located(*map(np.array, zip(*rows, strict=True)))


def figures(library: Library) -> Iterator[tuple[str, str]]:
    """Yield each measure and its figure."""
    touches = labelled_touches(library)
    yield "Panda touches found", f"{len(touches.delays)} of {touches.count}"
    yield "other events", f"{touches.false_count}"
    yield "median delay", f"{1000 * np.median(touches.delays):.0f} ms"
    free = [
        events_in_free_motion(library, a, n) for a, names in FREE_MOTIONS.items() for n in names
    ]
    yield f"events in {len(free)} free motions", f"{sum(free)}"
    yield "UR16e, force when flagged", ", ".join(f"{f:.0f} N" for f in force_when_flagged(library))
    for calibrated, model in (False, "URDF alone"), (True, "calibrated"):
        for link, found in hits(library, calibrated=calibrated).items():
            right, at_tool = sum(c.link == link for c in found), sum(c.at_tool for c in found)
            yield f"UR10e, {model}, {link}", f"{len(found)} hits, {right} there, {at_tool} at tool"
        for name in "push_pose_1", "push_pose_2":
            yield (
                f"force after {name}",
                f"{force_after_pushes(library, name, calibrated=calibrated):.1f} N",
            )
        runs = [spliced_load(library, pick, calibrated=calibrated) for pick in (10, 15, 20, 25)]
        error, sigma = map(np.concatenate, zip(*runs, strict=True))
        yield (
            "spliced 2.805 kg, RMS and worst",
            f"{np.sqrt(np.mean(error**2)):.2f}, {abs(error).max():.2f} kg",
        )
        yield "within two sigma", f"{np.mean(abs(error) < 2 * sigma):.0%}"
    times = np.transpose([time_to_notice_drop(seed) for seed in range(10)])
    for what, delays in zip(("noticed", "in the diagnostic"), times, strict=True):
        yield (
            f"simulated drop {what}, median and worst",
            f"{np.median(delays):.2f}, {max(delays):.2f} s",
        )
    located = located_pushes(library.load_robot("panda"), 200)
    yield "simulated Panda, right link", f"{located.is_right.mean():.0%}"
    yield "mean probability given to that link", f"{np.nanmean(located.probability):.0%}"
    for name, errors in ("point, m", located.point_error), ("force, N", located.force_error):
        yield (
            f"{name}: given, median error",
            f"{np.isfinite(errors).mean():.0%}, {np.nanmedian(errors):.3f}",
        )


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy.touch", description=__doc__
    )
    parser.add_argument("folder", type=Path, help="with a subfolder of recordings for each arm")
    library = Library(parser.parse_args().folder)
    print("| Measure | Figure |\n|---|---|")
    for measure, figure in figures(library):
        print(f"| {measure} | {figure} |")


if __name__ == "__main__":
    main()
