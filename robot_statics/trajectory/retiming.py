"""A timing of the same path with which the limits hold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robot_statics.errors import RobotStaticsError
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.payload import Payload
from robot_statics.model.robot_file import RobotLike, as_robot
from robot_statics.model.samples import Trajectory
from robot_statics.trajectory.check import TrajectoryCheck, judge, pass_gripper_plan
from robot_statics.trajectory.demand import Demand, Violation
from robot_statics.trajectory.duty import KINDS
from robot_statics.trajectory.fastest import fastest_timing
from robot_statics.trajectory.motion import is_gripper_only, planned_motion

# A multiple of the planned speed at which only weight, wrench and dry friction are left.
_CREEP = 1e-6
# Covers the peaks that fall between two samples.
_BACK_OFF = 0.998
_PRECISION = 1e-3
# A fastest timing that had to be slowed below this may be beaten by the plan's own shape.
_NEARLY_OPTIMAL = 0.9
MAX_ROUNDS = 10


def retime(  # noqa: D417
    robot: RobotLike,
    trajectory: Trajectory,
    *,
    fastest: bool = False,
    payload: Payload | float | None = None,
    payload_frame: str | None = None,
    wrench: ArrayLike | None = None,
    frame: str | None = None,
    cycle_time: float | None = None,
    margin: float = 0.0,
) -> TrajectoryCheck:
    """Return the check of a retimed motion, which is its ``trajectory``.

    If no speed will do, the plan's own check comes back, with the reasons in ``incurable``.

    Args:
        robot: The arm.
        trajectory: The plan. It keeps its waypoints and is slowed evenly, and only if it must be.
        fastest: Instead, find the quickest timing of its path from rest to rest, with new
            waypoints. That may be faster than planned, and drops the plan's pauses.

    The other keywords are those of ``check_trajectory``.
    """
    robot = as_robot(robot)
    if is_gripper_only(robot, trajectory):
        return pass_gripper_plan(robot, trajectory)
    load = payload, payload_frame, wrench, frame
    with planned_motion(robot, trajectory, *load, cycle_time, margin) as motion:
        plan = Demand(motion)
        return judge_retimed(plan, retimed(plan, fastest=fastest), motion.duration)


def retimed(plan: Demand, *, fastest: bool = False) -> Demand | None:
    """Return the same path with a timing that keeps the limits, or None if there is none."""
    return (fastest and _fastest(plan)) or _slowed(plan)


def judge_retimed(plan: Demand, timed: Demand | None, planned_duration: float) -> TrajectoryCheck:
    """Return the verdict on what ``retimed`` found, or on the plan if it found nothing."""
    incurable = () if timed else tuple(_creeping_violations(plan))
    return replace(judge(timed or plan), incurable=incurable, planned_duration=planned_duration)


def _slowed(demand: Demand) -> Demand | None:
    """Return the motion at the highest speed, up to the present one, that passes."""
    # A slower motion is sampled at other places, hence the rounds.
    for _ in range(MAX_ROUNDS):
        if not demand.violations(demand.usages()):
            return demand
        speed = _highest_speed(demand)
        if speed is None:
            return None
        demand = Demand(demand.motion.at_speed(speed * _BACK_OFF))
    raise RobotStaticsError("No timing was found: the waypoints are too rough. Give velocities.")


def _fastest(plan: Demand) -> Demand | None:
    timed = None if _is_stuck(plan) else fastest_timing(plan)
    if timed is None:
        return None
    optimum = plan.motion.with_trajectory(timed)
    found = _slowed(Demand(optimum))
    # The optimum knows nothing of heat or jerk, so their limits can favour the plan's own shape.
    if found and optimum.duration < _NEARLY_OPTIMAL * found.motion.duration:
        rival = _slowed(Demand(plan.motion.at_speed(plan.motion.duration / optimum.duration)))
        is_smooth = plan.motion.trajectory.velocity is not None
        if rival and is_smooth and rival.motion.duration < found.motion.duration:
            return rival
    return found


def _highest_speed(demand: Demand) -> float | None:
    """Return the largest multiple below 1 of the present speed at which every limit holds."""
    if _is_stuck(demand) or not demand.motion.duration:
        return None
    kinds = [kind for kind, limit in demand.limits.items() if limit.min() < np.inf]

    def shares(speed: float) -> Array:
        if demand.motion.curve.is_straight and speed != 1:  # A corner's time does not scale.
            usages = Demand(demand.motion.at_speed(speed)).usages(1, kinds)
        else:
            usages = demand.usages(speed, kinds)
        return np.array([np.nan_to_num(usage.value / usage.limit).max() for usage in usages])

    # Slow down as the limit that is worst off would need, were it free of weight and friction.
    orders = np.array([KINDS[kind].order for kind in kinds])
    low, at_low, least_step = 1.0, shares(1.0), _PRECISION
    high, over = low, 0.0
    while at_low.max() > 1:
        high, over = low, at_low.max() - 1
        low *= min((np.maximum(at_low, 1) ** (-1 / orders)).min(), 1 - least_step)
        if low < _CREEP:
            return None
        at_low, least_step = shares(low), min(4 * least_step, 0.1 if low > 0.05 else 0.5)
    # False position, with the far end's weight halved each time so that both ends close in.
    under = 1 - at_low.max()
    while (step := (high - low) * under / (under + over + 1e-12)) > _PRECISION * low:
        if (excess := shares(low + step).max() - 1) > 0:
            high, over, under = low + step, excess, under / 2
        else:
            low, under, over = low + step, -excess, over / 2
    return low


def _is_stuck(demand: Demand) -> bool:
    """Whether a limit is broken at every speed.

    A slower motion leaves less of the cycle for rest, so an RMS limit that is broken at a creep can
    still hold at some other speed.
    """
    broken = (found.kind for found in _creeping_violations(demand))
    return any(kind not in KINDS or not KINDS[kind].is_rms for kind in broken)


def _creeping_violations(demand: Demand) -> list[Violation]:
    return demand.violations(demand.usages(_CREEP))
