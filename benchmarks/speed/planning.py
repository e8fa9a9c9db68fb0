"""Checking against a plain Pinocchio loop, and the fastest timing against toppra."""

from __future__ import annotations

from functools import partial

import numpy as np
import pinocchio as pin
import toppra
from scipy.interpolate import CubicSpline

import robot_statics as rs
from benchmarks.speed.arms import TOOL, Arm, arm
from benchmarks.speed.measure import Row, Run, best_times, require_close

_PLAIN, _TOPPRA = "A plain Pinocchio loop", "toppra with a Pinocchio callback"


def rows(run: Run) -> list[Row]:
    """Time short and long plans on each arm."""
    checks = {n: Row(f"`check_trajectory`, {n:,} points", _PLAIN, 0.5) for n in (1000, 10_000)}
    timings = {n: Row(f"Fastest retiming, {n} waypoints", _TOPPRA, 0.5) for n in (5, 30)}
    durations = {n: Row(f"Its duration, {n} waypoints", "toppra's", 1.1) for n in timings}
    for joints in run.joints:
        subject = arm(joints, run.folder)
        robot = rs.load_robot(subject.urdf)
        for points, row in checks.items():
            plan = rs.Trajectory(robot.joints, *subject.motion(points / 100, 100)[:4])
            ours = partial(rs.check_trajectory, robot, plan)
            # The loop is handed the states between the waypoints, which it would have to find.
            theirs = partial(_plain_check, subject, *vars(ours().samples).values())
            found = ours()
            require_close("Torques", [found.peak_torque, found.rms_torque], theirs()[:2], 1e-6)
            row.add(joints, *best_times(ours, theirs))
        for points, row in timings.items():
            path = _path(subject, points)
            plan = rs.Trajectory(robot.joints, path.x, path(path.x), path(path.x, 1))
            ours = partial(rs.retime, robot, plan, fastest=True)
            theirs = partial(_toppra, subject, path)
            require_close("Feasibility", ours().feasible, 1, 0)
            row.add(joints, *best_times(ours, theirs, rounds=3))
            durations[points].add(joints, ours().duration, theirs())
    return [*checks.values(), *timings.values(), *durations.values()]


def _plain_check(subject: Arm, time: np.ndarray, *states: np.ndarray) -> tuple:
    """Return peak and RMS torque, the samples past a limit, and those near a singularity."""
    model, data, frame = subject.model, subject.model.createData(), subject.model.getFrameId(TOOL)
    torques, singular = [], []
    for q, v, a in zip(*states, strict=True):
        torques.append(pin.rnea(model, data, q, v, a))
        J = pin.computeFrameJacobian(model, data, q, frame, pin.LOCAL)
        singular.append(np.linalg.det(J @ J.T) < 1e-4)
    size = np.abs(torques)
    rms = np.sqrt(np.trapezoid(size**2, time, axis=0) / time[-1])
    beyond = (size > model.effortLimit) | (np.abs(states[1]) > model.velocityLimit)
    return size.max(axis=0), rms, np.argwhere(beyond), np.flatnonzero(singular)


def _path(subject: Arm, points: int) -> CubicSpline:
    """Return a seeded random walk from rest to rest, a second for each waypoint."""
    steps = np.random.default_rng(points).uniform(-0.4, 0.4, (points, subject.model.nv))
    waypoints = subject.motion(1, 1).q[0] + steps.cumsum(axis=0)
    return CubicSpline(np.arange(points, dtype=float), waypoints, bc_type="clamped")


def _toppra(subject: Arm, path: CubicSpline) -> float:
    """Return the duration of toppra's trajectory, with its default grid."""
    model, data = subject.model, subject.model.createData()
    spline = toppra.SplineInterpolator(path.x, path(path.x), bc_type="clamped")
    effort, speed = (np.outer(limit, [-1, 1]) for limit in (model.effortLimit, model.velocityLimit))
    constraints = [
        toppra.constraint.JointVelocityConstraint(speed),
        toppra.constraint.JointTorqueConstraint(
            lambda q, v, a: pin.rnea(model, data, q, v, a), effort, np.zeros(model.nv)
        ),
    ]
    solver = toppra.algorithm.TOPPRA(constraints, spline, parametrizer="ParametrizeConstAccel")
    return float(solver.compute_trajectory().duration)
