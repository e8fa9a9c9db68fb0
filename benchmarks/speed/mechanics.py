"""Gravity, Jacobian, inverse dynamics and compliance, against Robotics Toolbox."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import roboticstoolbox as rtb

import robot_statics as rs
from benchmarks.speed.arms import dh_arm, dh_links
from benchmarks.speed.measure import Row, Run, best_times, require_close

Case = tuple[str, str, Callable[[], np.ndarray], Callable[[], np.ndarray]]


def rows(run: Run) -> list[Row]:
    """Time each quantity at one pose and at many."""
    found: dict[tuple[str, str], Row] = {}
    many = int(run.size(100_000, 5_000))
    for joints in run.joints:
        for shape, label in (((joints,), "one pose"), ((many, joints), f"{many:,} poses")):
            for work, call, ours, theirs in _cases(run, shape):
                require_close(work, ours(), theirs(), 1e-9)
                row = Row(f"{work}, {label}", f"Robotics Toolbox, {call}", 0.5)
                times = best_times(ours, theirs, rounds=7 if len(shape) == 1 else 2)
                found.setdefault((row.work, call), row).add(joints, *times)
    return list(found.values())


def _cases(run: Run, shape: tuple[int, ...]) -> Iterator[Case]:
    joints = shape[-1]
    stiffness = np.linspace(25_000, 5_000, joints)
    robot = rs.load_robot(dh_arm(joints, run.folder).urdf, {"stiffness": stiffness.tolist()})
    # The toolbox's fastest routes: a DHRobot's dynamics and a compiled transform sequence.
    dynamics = rtb.DHRobot(
        [
            rtb.RevoluteMDH(a=a, alpha=alpha, d=d, m=mass, r=com, I=inertia, G=1)
            for a, alpha, d, mass, com, inertia in dh_links(joints)
        ]
    )
    kinematics = rtb.Robot(dynamics.ets()).ets().compile()
    q, v, a = np.random.default_rng(1).uniform(-2, 2, (3, *shape))
    still = np.zeros(shape)

    def each(method: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return method(q) if q.ndim == 1 else np.array([method(pose) for pose in q])

    def compliance() -> np.ndarray:
        J = each(kinematics.jacobe)
        return (J / stiffness) @ J.swapaxes(-1, -2)

    yield (
        "Gravity",
        "`rne`",
        lambda: rs.gravity_torque(robot, q),
        lambda: dynamics.rne(q, still, still),
    )
    yield "Jacobian", "`jacob0`", lambda: rs.jacobian(robot, q), lambda: each(kinematics.jacob0)
    yield (
        "Inverse dynamics",
        "`rne`",
        lambda: rs.inverse_dynamics(robot, q, v, a),
        lambda: dynamics.rne(q, v, a),
    )
    yield "Compliance", "`jacobe`", lambda: rs.compliance_matrix(robot, q), compliance
