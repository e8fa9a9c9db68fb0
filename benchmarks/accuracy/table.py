"""The figures of calibrated arms, each with the range that the tests hold it to."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import robot_statics as rs
from benchmarks.accuracy.recordings import Library
from benchmarks.accuracy.scores import TX40_WRIST, blocks_held_out, response, score

PAYLOAD = 2.805  # kg


class Row(NamedTuple):
    """One figure, and the range that it must be in."""

    case: str
    measure: str
    value: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def is_met(self) -> bool:
        """Whether the figure is in its range."""
        return bool(self.low <= self.value <= self.high)


def free_motion(library: Library) -> Iterator[Row]:
    """Yield the figures of motions that touch nothing, and were not fitted."""
    ur10e = library.calibrate_robot("ur10e", "excitation")
    for name in ("validation_ptp", "unloaded"):
        found = score(ur10e, library.read_recording("ur10e", name))
        case = f"UR10e `excitation`, `{name}`"
        yield Row(case, "joint error, RMS, N m", found.joint_rms, 0, 0.95)
        yield Row(case, "false force, median, N", found.force_median, 0, 2.7)
        yield Row(case, "false force, RMS, N", found.force_rms, 0, 6.5)
        yield Row(case, "within two sigma, %", 100 * found.coverage, 90, 99.5)
        yield Row(case, "false contacts", found.contacts, 0, 0)
        yield Row(case, "valid rows, %", 100 * found.valid, 99)
    found = score(library.calibrate_robot("lwr4", "run_1"), library.read_recording("lwr4", "run_3"))
    case = "LWR4 `run_1`, `run_3`"
    yield Row(case, "joint error, RMS, N m", found.joint_rms, 0, 0.44)
    yield Row(case, "within two sigma, %", 100 * found.coverage, 90, 99.5)
    yield Row(case, "rows in false contact, %", 100 * found.contact_share, 0, 1)
    yield Row(case, "valid rows, %", 100 * found.valid, 99)


def contact(library: Library) -> Iterator[Row]:
    """Yield the figures of real presses and pushes."""
    ur16e, case = (
        library.calibrate_robot("ur16e", "press_once"),
        "UR16e `press_once`, `press_twice`",
    )
    found = score(ur16e, library.read_recording("ur16e", "press_twice"))
    yield Row(case, "error against the sensor, RMS, N", found.force_rms, 0, 9.5)
    yield Row(case, "contacts found", found.contacts, 2, 2)
    yield Row(case, "valid rows, %", 100 * found.valid, 99)
    ur10e = library.calibrate_robot("ur10e", "excitation")
    pushes = sum(
        score(ur10e, library.read_recording("ur10e", f"push_pose_{i}")).contacts for i in "12"
    )
    yield Row("UR10e `excitation`, `push_pose_1` and `_2`", "contacts found", pushes, 9)


def added_loads(library: Library) -> Iterator[Row]:
    """Yield the worst response to a load on real efforts, over three axes and two start times."""
    ur10e = library.calibrate_robot("ur10e", "excitation")
    real = library.read_recording("ur10e", "validation_ptp")

    def responses(newtons: float, lever: float = 0.0) -> list:
        forces, points = newtons * np.eye(3), lever * np.roll(np.eye(3), 1, axis=1)
        wrenches = np.hstack([forces, np.cross(points, forces)])
        return [response(ur10e, real, wrench, start) for wrench in wrenches for start in (5, 20)]

    found, case = responses(40), "40 N added to `validation_ptp`"
    yield Row(case, "time to 90%, ms", 1000 * max(r.rise_time for r in found), 0, 70)
    yield Row(case, "median error, N", max(r.force_error for r in found), 0, 4)
    yield Row(case, "left after 8 s, %", 100 * min(r.kept for r in found), 90)
    yield Row(case, "rows flagged as contact, %", 100 * min(r.flagged for r in found), 50)
    for case, found in (
        ("10 N added", responses(10)),
        ("40 N added at 0.15 m", responses(40, 0.15)),
    ):
        yield Row(case, "median error, N", max(r.force_error for r in found), 0, 3)
        yield Row(case, "median error, N m", max(r.moment_error for r in found), 0, 0.6)


def payload(library: Library) -> Iterator[Row]:
    """Yield the mass found on the tool."""
    loaded = library.read_recording("ur10e", "loaded_2805g")
    mass = rs.identify_payload(library.calibrate_robot("ur10e", "unloaded"), loaded).payload.mass
    case, allowed = "UR10e `unloaded`, `loaded_2805g`", (0.99 * PAYLOAD, 1.01 * PAYLOAD)
    yield Row(case, "payload, kg", mass, *allowed)


def coupled_wrist(library: Library) -> Iterator[Row]:
    """Yield the errors of two joints that share a motor."""
    robot, recording = (
        library.load_robot("tx40", TX40_WRIST),
        library.read_recording("tx40", "excitation"),
    )
    errors = rs.calibrate(robot, recording).joint_rms_after[4:]
    for joint, error in zip((5, 6), errors, strict=True):
        yield Row("TX40, held-out stretches", f"joint {joint}, RMS, N m", error, 0, 1.2)
    for joint, error in zip((5, 6), blocks_held_out(robot, recording)[4:], strict=True):
        yield Row("TX40, held-out quarters replayed", f"joint {joint}, RMS, N m", error)


def uncalibrated(library: Library) -> Iterator[Row]:
    """Yield how well the error bars hold with only the URDF."""
    cases = ("ur10e", "validation_ptp"), ("ur10e", "unloaded"), ("tx40", "excitation")
    for arm, name in (*cases, ("lwr4", "run_3"), ("panda", "excitation")):
        found = score(library.load_robot(arm), library.read_recording(arm, name))
        case = f"URDF alone, {arm} `{name}`"
        yield Row(case, "false force, median, N", found.force_median)
        yield Row(case, "within two sigma, %", 100 * found.coverage, 90)


def other_pairs(library: Library) -> Iterator[Row]:
    """Yield fits and scores that have no target, among them the poorest pairs."""
    for arm, fitted, scored in (
        ("ur10e", "validation_ptp", "excitation"),
        ("lwr4", "run_3", "run_1"),
        ("ur16e", "press_once", "plug"),
        ("ur16e", "plug", "press_twice"),
    ):
        found = score(library.calibrate_robot(arm, fitted), library.read_recording(arm, scored))
        case = f"{arm} `{fitted}`, `{scored}`"
        yield Row(case, "force error, RMS, N", found.force_rms)
        yield Row(case, "within two sigma, %", 100 * found.coverage)


TARGETED = (free_motion, contact, added_loads, payload, coupled_wrist, uncalibrated)
GROUPS = (free_motion, contact, added_loads, payload, coupled_wrist, other_pairs)


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy.table", description=__doc__
    )
    parser.add_argument("directory", type=Path, help="with each arm's recordings in a subdirectory")
    library, previous_case = Library(parser.parse_args().directory), ""
    print("| Fit, then score | Measure | Ours |\n| --- | --- | --- |")
    for row in (row for group in GROUPS for row in group(library)):
        digit_count = 4 if row.measure.endswith("kg") else 3
        case, previous_case = "" if row.case == previous_case else row.case, row.case
        print(f"| {case} | {row.measure} | {row.value:.{digit_count}g} |")


if __name__ == "__main__":
    main()
