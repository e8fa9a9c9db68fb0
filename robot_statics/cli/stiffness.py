"""``robot-statics stiffness``: joint stiffness from loads and measured deflections."""

from __future__ import annotations

import argparse

from robot_statics.calibration.stiffness_fit import identify_stiffness
from robot_statics.cli.calibrate import judged_text, verdict_data
from robot_statics.cli.options import Result, add_robot, robot_from, table, vector_text
from robot_statics.files import check_output
from robot_statics.model.robot_file import save_robot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    add_robot(parser)
    parser.add_argument(
        "table",
        metavar="TABLE",
        help="a CSV file of <joint>.position, wrench.fx to .tz, and deflection.x to .z",
    )
    parser.add_argument("--out", metavar="ROBOT.yaml", help="write a robot file with the result")


def run(args: argparse.Namespace) -> Result:
    """Fit the stiffness, and say what to measure next."""
    robot = robot_from(args)
    inputs = [args.table, *robot.sources.files]
    if args.out:
        check_output(args.out, inputs)
    found = identify_stiffness(robot, args.table)
    if args.out:
        save_robot(found.robot, args.out, inputs)
    data = {
        "joints": robot.joints,
        "stiffness": found.stiffness,
        "stiffness_error": found.stiffness_error,
        "open_joints": found.open_joints,
        "suggestions": [vars(one) for one in found.suggestions],
        "rms_error": found.rms_error,
        **verdict_data(found),
        "out": args.out,
    }
    rows = zip(robot.joints, found.stiffness, found.stiffness_error, strict=True)
    figures = [
        f"In N m/rad or N/m. The fit leaves {found.rms_error * 1e6:.1f} µm RMS.",
        table(["joint", "stiffness", "sigma"], rows),
    ]
    lines = []
    if found.suggestions:
        steps = [(vector_text(s.position), vector_text(s.force), s.axis) for s in found.suggestions]
        lines.append("\nMeasure these next, if there is room for the poses:")
        lines.append(table(["joint positions", f"force in {robot.root_frame}, N", "read"], steps))
    lines += [f"Wrote {args.out}."] if args.out else []
    return Result(data, judged_text(found, figures, lines))
