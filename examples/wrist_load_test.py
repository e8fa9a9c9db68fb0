"""Analyse a hanging-weight test of the parallel wrist, as in Peticco et al., RA-L 2026.

A weight hangs on a level bar across the yaw or the pitch axis, at several distances on each end.
Every pose is approached from both sides. The CSV file has a row for each reading:

    axis            1 for a yaw load, 2 for a pitch load
    theta1, theta2  the motor angles; write "theta1 [deg]" for degrees
    mass            kg
    lever           m, with the sign of the moment that the motors must hold
    approach        1 or -1
    tau1, tau2      the motor torques that were read, N m

With --couplings it has the columns predicted and measured instead, and only those are compared.

    python examples/wrist_load_test.py examples/wrist_readings.csv --plot coupling.png
"""

import argparse
import json
import sys
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import linregress

import robot_statics as rs
from robot_statics.files import atomic_output

COLUMNS = ("axis", "theta1", "theta2", "mass", "lever", "approach", "tau1", "tau2")
WRIST = rs.load_robot("parallel_wrist").transmission

Case = tuple[int, float, float, float]
"""The loaded axis from 0, both motor angles in degrees, and the moment in N m."""


def cancelled(table: dict[str, np.ndarray]) -> dict[Case, np.ndarray]:
    """Return the motor torques of each load, without stiction, sensor bias and the bar's weight."""
    readings: dict[Case, dict] = defaultdict(lambda: defaultdict(list))
    for axis, theta1, theta2, mass, lever, approach, *torque in zip(*table.values(), strict=True):
        if axis not in (1, 2):
            raise rs.RobotStaticsError(f"axis is 1 or 2, not {axis:g}.")
        pose, moment = (
            np.degrees([theta1, theta2]).round(1) + 0.0,
            round(9.81 * mass * abs(lever), 6),
        )
        readings[int(axis) - 1, pose[0], pose[1], moment][lever > 0, approach > 0].append(torque)
    torques = {}
    for case, sides in readings.items():
        if len(sides) < 4:
            raise rs.RobotStaticsError(
                f"The load of {case[3]:.3g} N m at ({case[1]:g}°, {case[2]:g}°) needs both ends of "
                "the bar, each approached from both sides."
            )
        # The approaches' mean cancels stiction, and the ends' difference all that is constant.
        signed = [np.mean(found, axis=0) * (1 if end else -1) for (end, _), found in sides.items()]
        torques[case] = np.mean(signed, axis=0)
    return torques


def per_moment(axis: int, theta1: float, theta2: float) -> np.ndarray:
    """Return the model's motor torques for a unit moment about an output axis."""
    q = WRIST.joint_positions(np.radians([theta1, theta2]))
    return WRIST.motor_torque(q, np.eye(2)[axis])


def analyse(torques: dict[Case, np.ndarray]) -> dict[str, Any]:
    """Return the gains, the pitch load's share on the yaw motor, and the worst residual."""
    gains = np.empty(2)
    for motor in range(2):
        ladder = [
            (m, tau[motor])
            for (a, *pose, m), tau in torques.items()
            if a == motor and not any(pose)
        ]
        if not ladder:
            raise rs.RobotStaticsError(
                f"The gain of motor {motor + 1} needs its own load at (0°, 0°)."
            )
        moments, read = np.transpose(ladder)
        gains[motor] = moments @ read / (moments @ moments)
    residuals = [tau / gains - case[3] * per_moment(*case[:3]) for case, tau in torques.items()]
    coupling = {}
    for pose in dict.fromkeys(case[1:3] for case in torques if case[0] == 1):
        loads = [(case[3], tau[0]) for case, tau in torques.items() if case[:3] == (1, *pose)]
        moments, read = np.transpose(loads)
        coupling[pose] = moments @ read / (moments @ moments) / gains[0]
    poses = [
        {
            "theta": pose,
            "predicted": 100 * per_moment(1, *pose)[0],
            "measured": 100 * share,
            # A crooked bar leaks the same share at +θ2 and -θ2; the linkage's share changes sign.
            "odd": 50 * (share - mirrored)
            if (mirrored := coupling.get((pose[0], -pose[1]))) is not None
            else None,
        }
        for pose, share in coupling.items()
    ]
    return {"gains": gains.tolist(), "poses": poses, "worst_residual": np.abs(residuals).max()}


def regression(predicted: np.ndarray, measured: np.ndarray, plot: str | None, source: str) -> dict:
    """Return the line through measured against predicted coupling, and draw it."""
    if len(set(predicted)) < 3:
        raise rs.RobotStaticsError("The regression needs pitch loads at three or more poses.")
    line = linregress(predicted, measured)
    if plot:
        figure = Figure((4.5, 4.5), layout="constrained")
        axes = figure.add_subplot(xlabel="predicted, % of the pitch moment", ylabel="measured, %")
        axes.axline((0, 0), slope=1, color="grey", ls="--", label="model")
        fit = f"slope {line.slope:.2f}, r = {line.rvalue:.2f}"
        axes.axline((0, line.intercept), slope=line.slope, label=fit)
        axes.plot(predicted, measured, "o", color="black")
        axes.legend(title="Pitch load on the yaw motor")
        with atomic_output(plot, [source]) as temporary:
            figure.savefig(temporary, format="png", dpi=120)
    return {"slope": line.slope, "intercept": line.intercept, "r": line.rvalue}


def show(found: dict[str, Any]) -> None:
    """Print the results."""
    if "gains" in found:
        print("Gains: {:.3f} in yaw, {:.3f} in pitch.".format(*found["gains"]))
        print(f"Worst residual: {found['worst_residual']:.3f} N m.")
        print("Pitch load on the yaw motor, %:\n    θ1    θ2 predicted  measured  odd part")
        for pose in found["poses"]:
            odd = "" if pose["odd"] is None else f"{pose['odd']:10.1f}"
            print(
                "{:6.0f}{:6.0f}{predicted:10.1f}{measured:10.1f}".format(*pose["theta"], **pose)
                + odd
            )
    print(f"Measured on predicted: slope {found['slope']:.2f}, r = {found['r']:.2f}.")


def main() -> None:
    """Read, analyse and print."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", help="the CSV file")
    parser.add_argument("--couplings", action="store_true", help="it holds finished couplings")
    parser.add_argument("--plot", metavar="PNG", help="draw the regression")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    names = ("predicted", "measured") if args.couplings else COLUMNS
    read = rs.read_table(args.file, names)
    table = {name: read[name] for name in names}
    for name in (name for name in names if not np.isfinite(table[name]).all()):
        raise rs.RobotStaticsError(f"{args.file} has an empty cell under {name}.")
    found = {} if args.couplings else analyse(cancelled(table))
    if not args.couplings:
        table = {
            name: np.array([pose[name] for pose in found["poses"]])
            for name in ("predicted", "measured")
        }
    found |= regression(table["predicted"], table["measured"], args.plot, args.file)
    if args.json:
        print(json.dumps(found))
    else:
        show(found)


if __name__ == "__main__":
    try:
        main()
    except rs.RobotStaticsError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
