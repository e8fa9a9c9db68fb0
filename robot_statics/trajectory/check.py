"""Whether an arm can follow a trajectory with a load."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from robot_statics.mechanics.kinematics import NEAR_SINGULAR, dexterity
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.payload import Payload
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotLike, as_robot
from robot_statics.model.samples import Trajectory
from robot_statics.trajectory.deflection import Compensation
from robot_statics.trajectory.demand import Demand, Usage, Violation, listed, peaks
from robot_statics.trajectory.doubts import assumptions, mimic_joints, motion_doubts, torque_doubts
from robot_statics.trajectory.duty import owners
from robot_statics.trajectory.interpolation import Samples
from robot_statics.trajectory.motion import (
    Motion,
    is_gripper_only,
    planned_motion,
    validate_trajectory,
)

# Singularities are looked for each time some joint has moved this far, rad or m.
_SINGULARITY_STEP = 0.02


@dataclass(frozen=True)
class TrajectoryCheck:
    """The verdict on a motion. Arrays follow ``joints``, in SI units.

    Every time is on the clock of ``trajectory``, which need not start at 0.

    Attributes:
        joints: The robot's joints.
        trajectory: What was judged, with the caller's joints and order.
        duration: From its first point to its last, s.
        planned_duration: Its duration before any retiming, s.
        cycle_time: The time that the RMS is taken over, s.
        violations: The worst breach of each limit on each joint.
        incurable: From ``retime``: what is still broken however slowly the arm moves.
        doubts: What could overturn the verdict, such as torque limits that look made up.
        unchecked: The limits that are unknown, and what else the verdict leaves out.
        problems: What looks wrong, or was assumed.
        singular: (from, until) of each stretch near a singularity, s.
        peak_torque: Greatest size of each joint's torque, shape (n,).
        rms_torque: The RMS of each joint's torque over the cycle, shape (n,).
        peak_velocity: Each joint's greatest speed, shape (n,).
        peak_acceleration: Greatest size of each joint's acceleration, shape (n,).
        samples: Time, position, velocity and acceleration where the motion was judged.
        torque: The joint torques there, shape (samples, n).
        usages: Each kind of limit along the motion, by its key, and the range as ``position``.
        margin: The share of each limit that had to be left over.
        payload: What the tool carried, in the tool frame.
        wrench: What acted on the tool: None, shape (6,), or (samples, 6) if it varies.
        frame: The axes of that wrench.
        compensation: The shift against deflection, if one was asked for.
    """

    joints: tuple[str, ...]
    trajectory: Trajectory
    duration: float
    planned_duration: float
    cycle_time: float
    violations: tuple[Violation, ...]
    incurable: tuple[Violation, ...]
    doubts: tuple[str, ...]
    unchecked: tuple[str, ...]
    problems: tuple[str, ...]
    singular: tuple[tuple[float, float], ...]
    peak_torque: Array
    rms_torque: Array
    peak_velocity: Array
    peak_acceleration: Array
    samples: Samples
    torque: Array
    usages: dict[str, Usage]
    margin: float
    payload: Payload
    wrench: Array | None
    frame: str
    compensation: Compensation | None = None

    @property
    def feasible(self) -> bool:
        """Whether every known limit holds."""
        return not self.violations

    def without_series(self) -> TrajectoryCheck:
        """Return the verdict alone, which is small enough to send between processes."""
        none = np.arange(0)
        samples, torque = self.samples.rows(none), self.torque[none]
        return replace(self, samples=samples, torque=torque, usages={}, wrench=None)

    @property
    def summary(self) -> str:
        """The verdict in a few sentences. Doubts come before a pass, and after a failure."""
        margin = f" with a margin of {100 * self.margin:g}%" if self.margin else ""
        timing = f"{self.duration:.3f} s"
        if self.duration != self.planned_duration:
            timing = f"retimed from {self.planned_duration:.3f} s to {timing}"
        if self.incurable:
            found = (
                f"No speed will do{margin}. However slowly the arm moves, {listed(self.incurable)}."
            )
        elif self.violations:
            found = f"Not feasible{margin}. {listed(self.violations)}."
        else:
            found = f"Feasible within the known limits{margin} ({timing})."
        sentences = [*self.doubts, found] if self.feasible else [found, *self.doubts]
        if self.compensation:
            largest = 1000 * self.compensation.largest_shift
            sentences.append(f"The tool is shifted by up to {largest:.3g} mm against deflection.")
        return " ".join(sentences)

    @property
    def caveats(self) -> list[str]:
        """All that limits the verdict, besides the doubts in ``summary``, in whole sentences."""
        return [
            *(f"Near a singularity from {a:.3f} s to {b:.3f} s." for a, b in self.singular),
            *(f"Not checked: {what}." for what in self.unchecked),
            *self.problems,
        ]


def check_trajectory(
    robot: RobotLike,
    trajectory: Trajectory,
    *,
    payload: Payload | float | None = None,
    payload_frame: str | None = None,
    wrench: ArrayLike | None = None,
    frame: str | None = None,
    cycle_time: float | None = None,
    margin: float = 0.0,
) -> TrajectoryCheck:
    """Compare a motion with the limits, between its waypoints too.

    Args:
        robot: The arm.
        trajectory: The waypoints, which are joined as joint_trajectory_controller joins them.
        payload: Replaces the robot's for this call. A number is kg at the tool's origin.
        payload_frame: The frame of ``payload``, fixed to the tool; the tool frame by default.
        wrench: What the environment applies to the tool throughout, N and N m, shape (6,).
            It adds to the trajectory's own wrench.
        frame: The axes of both. By default ``wrench`` is in the tool's, and the trajectory's own
            in the root's.
        cycle_time: From one start to the next, s, for the RMS. The arm holds its last pose in
            between. By default the motion repeats at once.
        margin: The share of every limit but the positions' that must be left over; 0.1 is 10%.
    """
    robot = as_robot(robot)
    if is_gripper_only(robot, trajectory):
        return pass_gripper_plan(robot, trajectory)
    load = payload, payload_frame, wrench, frame
    with planned_motion(robot, trajectory, *load, cycle_time, margin) as motion:
        return judge(Demand(motion))


def pass_gripper_plan(robot: Robot, trajectory: Trajectory) -> TrajectoryCheck:
    """Return the verdict on a plan without arm joints. The arm's pose and torque are unknown."""
    plan, joint_count = validate_trajectory(trajectory), len(robot.joints)
    duration, names = float(np.ptp(plan.time)), ", ".join(plan.joints)
    no_rows = np.empty((0, joint_count))
    return TrajectoryCheck(
        joints=robot.joints,
        trajectory=plan,
        duration=duration,
        planned_duration=duration,
        cycle_time=duration,
        violations=(),
        incurable=(),
        doubts=(f"No joint of the arm moves: the plan has only {names}.",),
        unchecked=(f"the motion of {names}", "the torque that holds the arm"),
        problems=(),
        singular=(),
        peak_torque=np.full(joint_count, np.nan),
        rms_torque=np.full(joint_count, np.nan),
        peak_velocity=np.zeros(joint_count),
        peak_acceleration=np.zeros(joint_count),
        samples=Samples(np.empty(0), no_rows, no_rows, no_rows),
        torque=no_rows,
        usages={},
        margin=0.0,
        payload=robot.payload,
        wrench=None,
        frame=robot.tool_frame,
    )


def judge(demand: Demand) -> TrajectoryCheck:
    """Return the verdict on a motion at its own speed."""
    motion, usages = demand.motion, {usage.kind: usage for usage in demand.usages()}
    return TrajectoryCheck(
        joints=motion.robot.joints,
        trajectory=motion.trajectory,
        duration=motion.duration,
        planned_duration=motion.duration,
        cycle_time=max(motion.cycle_time, motion.duration),
        violations=tuple(demand.violations(usages.values())),
        incurable=(),
        doubts=(*torque_doubts(motion.robot), *motion_doubts(motion)),
        unchecked=tuple(_unchecked(motion, usages)),
        problems=tuple(assumptions(motion)),
        singular=_singular_stretches(motion),
        peak_torque=usages["effort"].value,
        rms_torque=usages["continuous_effort"].value,
        peak_velocity=usages["velocity"].value,
        peak_acceleration=peaks(motion.samples.acceleration),
        samples=motion.samples,
        torque=usages["effort"].series,
        usages=usages | {"position": demand.range_usage()},
        margin=motion.margin,
        payload=motion.robot.payload,
        wrench=motion.wrench_at(motion.samples.time),
        frame=motion.frame,
    )


def _unchecked(motion: Motion, usages: dict[str, Usage]) -> list[str]:
    robot, found = motion.robot, []
    for kind, usage in usages.items():
        names, unknown = owners(robot, kind), np.isinf(usage.limit) | np.isnan(usage.value)
        # A joint with no limit on deceleration is held to its limit on acceleration.
        if unknown.any() and kind != "deceleration":
            found.append(f"{kind} of {', '.join(names[i] for i in np.flatnonzero(unknown))}")
    if followers := mimic_joints(robot):
        found.append(f"the limits of the mimic joints {followers}")
    if motion.moving_others:
        found.append(f"the motion of {', '.join(motion.moving_others)}")
    if not motion.duration:
        return [*found, "the move to the only point"]
    starts, ends = motion.under_way
    if starts or motion.trajectory.time[0] > 0:
        found.append("the move to the first point")
    return [*found, "the stop after the last point"] if ends else found


def _singular_stretches(motion: Motion) -> tuple[tuple[float, float], ...]:
    q = motion.samples.position
    travel = np.cumsum(np.abs(np.diff(q.T), order="C").max(axis=0)) // _SINGULARITY_STEP
    # The first sample of each step, and the last one before a pause ends.
    changes = np.flatnonzero(np.diff(travel, prepend=0))
    waits = changes[np.diff(changes, prepend=0) > 10]
    chosen = np.unique(np.concatenate([[0, len(q) - 1], changes + 1, waits]))
    time, margin = motion.samples.time[chosen], dexterity(motion.robot, q[chosen]) - NEAR_SINGULAR
    near = margin < 0
    edge = np.flatnonzero(near[1:] != near[:-1])
    share = margin[edge] / (margin[edge] - margin[edge + 1])
    crossings = time[edge] + share * (time[edge + 1] - time[edge])
    bounds = np.concatenate([time[:1][near[:1]], crossings, time[-1:][near[-1:]]]).tolist()
    return tuple(zip(bounds[::2], bounds[1::2], strict=True))
