"""`robot-statics statics` as a whole process, against importing what it cannot do without."""

from __future__ import annotations

import json
import sys

import numpy as np

from benchmarks.speed.arms import arm
from benchmarks.speed.measure import Row, Run, require_close, run_process


def rows(run: Run) -> list[Row]:
    """Time the command on each arm."""
    row = Row("`robot-statics statics`, whole process", "Importing NumPy and Pinocchio", 1.5)
    for joints in run.joints:
        subject = arm(joints, run.folder)
        q = np.linspace(-1, 1, joints)
        robot = "ur5e" if joints == 6 else subject.urdf
        ours = ("robot-statics", "statics", robot, "--q", ",".join(map(str, q)))
        theirs = (sys.executable, "-c", "import numpy, pinocchio")
        answer = json.loads(run_process(*ours, "--json").output)["gravity_torque"]
        require_close("statics", answer, subject.gravity(q), 1e-9)
        turns = [[run_process(*command).seconds for command in (ours, theirs)] for _ in range(5)]
        row.add(joints, *np.min(turns, axis=0))
    return [row]
