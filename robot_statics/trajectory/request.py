"""Check, retime, compensate and fill in one call, as the command and the service offer them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from robot_statics.model.arrays import ArrayLike
from robot_statics.model.payload import Payload
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Trajectory
from robot_statics.trajectory.check import TrajectoryCheck, judge, pass_gripper_plan
from robot_statics.trajectory.deflection import compensated
from robot_statics.trajectory.demand import Demand
from robot_statics.trajectory.feedforward import EFFORT_NOTE, with_effort
from robot_statics.trajectory.motion import is_gripper_only, planned_motion
from robot_statics.trajectory.retiming import judge_retimed, retimed


@dataclass(frozen=True)
class PlanRequest:
    """What is asked about a trajectory. Its first fields are ``check_trajectory``'s arguments.

    Attributes:
        retime: Slow it until the limits hold.
        fastest: Give it the quickest timing instead.
        compensate: Shift it against its deflection.
        sag: Whether that includes the arm's own sag.
        fill_effort: Put the feedforward in the result's ``trajectory``.
        gravity: Whether that includes gravity.
        friction: Whether it includes friction.
    """

    trajectory: Trajectory
    payload: Payload | None = None
    payload_frame: str | None = None
    wrench: ArrayLike | None = None
    frame: str | None = None
    cycle_time: float | None = None
    margin: float = 0.0
    retime: bool = False
    fastest: bool = False
    compensate: bool = False
    sag: bool = True
    fill_effort: bool = False
    gravity: bool = True
    friction: bool = True

    @property
    def changes_trajectory(self) -> bool:
        """Whether the caller wants a trajectory back."""
        return self.retime or self.fastest or self.compensate or self.fill_effort

    def answer(self, robot: Robot) -> TrajectoryCheck:
        """Return the verdict on the motion that results."""
        if is_gripper_only(robot, self.trajectory):
            return pass_gripper_plan(robot, self.trajectory)
        allowed_for, shift = None if self.sag else robot.payload, None
        load = self.payload, self.payload_frame, self.wrench, self.frame
        with planned_motion(robot, self.trajectory, *load, self.cycle_time, self.margin) as motion:
            demand, is_retimed = Demand(motion), self.retime or self.fastest
            timed = retimed(demand, fastest=self.fastest) if is_retimed else demand
            if timed and self.compensate:
                shifted, shift = compensated(timed.motion, allowed_for)
                demand = Demand(shifted)
                # The shift adds a little speed of its own.
                timed = retimed(demand) if is_retimed else demand
            check = judge_retimed(demand, timed, motion.duration) if is_retimed else judge(demand)
            if self.fill_effort:
                filled = with_effort((timed or demand).motion, self.gravity, self.friction)
                check = replace(check, trajectory=filled, problems=(*check.problems, EFFORT_NOTE))
        if shift is None:
            return check
        shift = replace(shift, trajectory=check.trajectory)
        return replace(check, compensation=shift, problems=(*shift.problems, *check.problems))
