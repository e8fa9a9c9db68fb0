"""A caller's trajectory and its conditions, checked and matched to a robot."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from robot_statics.errors import RobotStaticsError, unknown_name
from robot_statics.mechanics.statics import weight_torque
from robot_statics.mechanics.wrenches import Load
from robot_statics.model.arrays import Array, ArrayLike, checked
from robot_statics.model.driver import JointColumns, find_joints
from robot_statics.model.keys.declaration import Key
from robot_statics.model.payload import Payload
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Trajectory, require_points
from robot_statics.trajectory.interpolation import Curve, Samples, wrench_at

_CYCLE_TIME = Key("cycle_time", "number", "", low=0)
# A motion starts or ends under way above this share of its peak speed.
_UNDER_WAY = 0.05
_SHORTEST_SEGMENT = 0.5e-9  # ROS counts time in nanoseconds.
_STILL = 1e-6
# difflib's ratio: above that of finger_joint to elbow_joint (0.61), below that of one typo (0.9).
_MISSPELLING_SIMILARITY = 0.85


@dataclass
class Motion:
    """What the planning functions work on.

    Attributes:
        robot: The arm, carrying this motion's payload.
        trajectory: The waypoints as arrays, with the caller's joints in the caller's order.
        wrench: What acts on the tool throughout, besides the trajectory's own wrench, or None.
        frame: The axes of both wrenches.
        cycle_time: From one start to the next, s; 0 if the motion repeats at once.
        margin: The share of each limit that must be left over.
        intended: The path of the links, if ``trajectory`` has been shifted against deflection.
        columns: Where each of the robot's joints is in ``trajectory``.
        other_joints: The positions of its joints that are not the robot's, by name.
        curve: The robot's joints between the waypoints.
    """

    robot: Robot
    trajectory: Trajectory
    wrench: Array | None
    frame: str
    cycle_time: float
    margin: float
    intended: Trajectory | None = None

    def __post_init__(self) -> None:
        found, position = _match(self.robot, self.trajectory.joints), self.trajectory.position
        self.columns = found.columns
        self.other_joints = {name: position[:, column] for name, column in found.others.items()}
        self.curve = self._curve_of(self.trajectory)

    @cached_property
    def link_curve(self) -> Curve:
        """The motion of the links, which differs from ``curve`` only by their deflection."""
        return self._curve_of(self.intended) if self.intended else self.curve

    @cached_property
    def links(self) -> Samples:
        """The states of the links at the times of ``samples``."""
        return self.link_curve.at(self.samples.time) if self.intended else self.samples

    @property
    def samples(self) -> Samples:
        """The states at which the motion is judged."""
        return self.curve.samples

    @property
    def duration(self) -> float:
        """From the first waypoint to the last, s."""
        return float(self.trajectory.time[-1] - self.trajectory.time[0])

    @property
    def moving_others(self) -> list[str]:
        """Those of ``other_joints`` that move."""
        return [name for name, travel in self.other_joints.items() if np.ptp(travel) > _STILL]

    @property
    def under_way(self) -> tuple[bool, bool]:
        """Whether the plan's own velocities say that it is moving at its start, and at its end."""
        if self.trajectory.velocity is None or not self.duration:
            return False, False
        speed = np.abs(self.links.velocity)
        starts, ends = speed[[0, -1]].max(axis=1) > _UNDER_WAY * speed.max()
        return bool(starts), bool(ends)

    def wrench_at(self, time: Array) -> Array | None:
        """Return the whole wrench: shape (6,) if it is constant, else one row for each time."""
        own = wrench_at(self.trajectory, time)
        if own is None or self.wrench is None:
            return self.wrench if own is None else own
        return own + self.wrench

    def load_at(self, time: Array) -> Load | None:
        """Return the load on the tool at these times, or None if there is none."""
        wrench = self.wrench_at(time)
        return None if wrench is None else Load(self.robot, wrench, self.frame)

    def holding(self, states: Samples) -> Array:
        """Return the torque that would hold the arm still in each of these states."""
        load, torque = self.load_at(states.time), weight_torque(self.robot, states.position)
        return torque - load.torque(states.position) if load else torque

    def with_trajectory(self, trajectory: Trajectory, intended: Trajectory | None = None) -> Motion:
        """Return another motion under the same conditions."""
        return replace(self, trajectory=trajectory, intended=intended)

    def at_speed(self, speed: float) -> Motion:
        """Return the same waypoints passed ``speed`` times as fast."""
        intended = self.intended and _at_speed(self.intended, speed)
        return self.with_trajectory(_at_speed(self.trajectory, speed), intended)

    def cycle_weights(self, speed: float = 1.0) -> tuple[Array, float]:
        """Return each sample's share of the cycle, and the share spent holding the last pose."""
        if not self.duration:
            return np.ones(1), 0.0
        moving = self.duration / speed / max(self.duration / speed, self.cycle_time)
        return self._time_shares * moving, 1 - moving

    @cached_property
    def _time_shares(self) -> Array:
        return np.convolve(np.diff(self.samples.time), [0.5, 0.5]) / self.duration

    def _curve_of(self, plan: Trajectory) -> Curve:
        fields = plan.position, plan.velocity, plan.acceleration
        q, v, a = (None if values is None else values.take(self.columns, 1) for values in fields)
        return Curve(Trajectory(self.robot.joints, plan.time, q, v, a, wrench=plan.wrench))  # type: ignore[arg-type]


@contextmanager
def planned_motion(
    robot: Robot,
    trajectory: Trajectory,
    payload: Payload | float | None,
    payload_frame: str | None,
    wrench: ArrayLike | None,
    frame: str | None,
    cycle_time: float | None = None,
    margin: float = 0.0,
) -> Iterator[Motion]:
    """Yield the motion under ``check_trajectory``'s conditions, then put the robot back."""
    plan = validate_trajectory(trajectory)
    if wrench is not None:
        wrench = checked(wrench, 6, "wrench")
        wrench = wrench if wrench.any() else None
    if plan.wrench is not None and frame is None:
        if wrench is not None:
            raise RobotStaticsError("Give the frame that the plan's wrench and 'wrench' are in.")
        frame = robot.root_frame
    if not 0 <= checked(margin, 1, "margin")[0] < 1:
        raise RobotStaticsError(
            f"margin is a share of each limit, from 0 to below 1: 0.1 for 10%, and not {margin}."
        )
    cycle_time = _CYCLE_TIME.validate(0 if cycle_time is None else cycle_time)
    motion = Motion(robot, plan, wrench, robot.frame_name(frame), cycle_time, float(margin))
    carriers = {joint.name for joint in robot.urdf.chain(robot.tool_frame)}
    for name in carriers.intersection(motion.moving_others):
        raise RobotStaticsError(
            f"The trajectory moves {name}, which moves the tool but is not among the robot's "
            "joints. Add it to the key 'joints'."
        )
    before = robot.state
    try:
        if payload is not None:
            carried = payload if isinstance(payload, Payload) else Payload(payload)
            robot.set_payload(carried, payload_frame)
        robot.set_other_positions({name: x[0] for name, x in motion.other_joints.items()})
        robot.require_mass()
        yield motion
    finally:
        robot.set_state(before)


def as_trajectory(robot: Robot, motion: Trajectory | ArrayLike) -> Trajectory:
    """Return a trajectory as it is, and joint positions as the one that holds them."""
    if isinstance(motion, Trajectory):
        return motion
    return Trajectory(robot.joints, np.zeros(1), robot.vector(motion)[None])


def _at_speed(plan: Trajectory, speed: float) -> Trajectory:
    return replace(
        plan,
        time=plan.time[0] + (plan.time - plan.time[0]) / speed,
        velocity=None if plan.velocity is None else plan.velocity * speed,
        acceleration=None if plan.acceleration is None else plan.acceleration * speed**2,
        effort=None,
    )


def validate_trajectory(trajectory: Trajectory) -> Trajectory:
    """Return the trajectory with finite arrays of matching shapes and increasing time."""
    if not isinstance(trajectory, Trajectory):
        raise RobotStaticsError(
            f"A Trajectory is needed, not a {type(trajectory).__name__}: make one with "
            "read_trajectory or trajectory_from_message."
        )
    count, joints = np.size(trajectory.time), tuple(trajectory.joints)
    require_points(count)
    if not joints:
        raise RobotStaticsError("The trajectory names no joints.")
    fields = {}
    for name in ("position", "velocity", "acceleration", "effort", "wrench"):
        values = getattr(trajectory, name)
        if values is not None or name == "position":
            what, width = f"The trajectory's {name}", 6 if name == "wrench" else len(joints)
            fields[name] = np.atleast_2d(checked(values, width, what, rows=True))
            if len(fields[name]) != count:
                raise RobotStaticsError(f"{what} has {len(fields[name])} rows for {count} times.")
    if "acceleration" in fields and "velocity" not in fields:
        raise RobotStaticsError(
            "The trajectory has accelerations but no velocities, which a trajectory controller "
            "cannot interpolate. Give both, or neither."
        )
    return Trajectory(joints, _checked_time(trajectory.time), **fields)


def _checked_time(values: ArrayLike) -> Array:
    time = checked(np.reshape(values, (-1, 1)), 1, "The trajectory's time", rows=True)[:, 0]
    if len(time) > 1 and not time.any():
        raise RobotStaticsError("The trajectory has no timing: every point is at 0 s.")
    for index in np.flatnonzero(np.diff(time) < _SHORTEST_SEGMENT)[:1]:
        raise RobotStaticsError(
            f"The trajectory's time must increase, but point {index + 2} is at "
            f"{time[index + 1]:.9g} s and the one before at {time[index]:.9g} s."
        )
    return time


def is_gripper_only(robot: Robot, trajectory: Trajectory) -> bool:
    """Whether the trajectory names only joints that cannot move the tool frame."""
    joints = validate_trajectory(trajectory).joints
    carriers = {joint.name for joint in robot.urdf.chain(robot.tool_frame)}
    found = _find_columns(robot, joints)
    return not len(found.slots) and carriers.isdisjoint(map(robot.joint_name, joints))


def _find_columns(robot: Robot, joints: tuple[str, ...]) -> JointColumns:
    """Match the names, and refuse unknown ones unless they can be a gripper that the URDF lacks."""
    found = find_joints(robot, joints, "The trajectory")
    given = set(map(robot.joint_name, joints))
    absent = [name.casefold() for name in robot.joint_map.names if name not in given]
    # A plan for another arm has about as many unknown names as this arm has joints.
    is_other_arm = 2 * len(found.unknown) > len(robot.joints)
    for name in found.unknown:
        folded = name.casefold()
        if (
            is_other_arm
            or (len(found.slots) and found.missing)
            or any(folded in other or other in folded for other in absent)
            or get_close_matches(folded, absent, cutoff=_MISSPELLING_SIMILARITY)
        ):
            raise unknown_name("joint in the trajectory", name, robot.joint_map.names)
    unknown = {name: joints.index(name) for name in found.unknown}
    return replace(found, others=found.others | unknown)


def _match(robot: Robot, joints: tuple[str, ...]) -> JointColumns:
    found = _find_columns(robot, joints)
    if found.missing:
        raise RobotStaticsError(
            f"The trajectory lacks {', '.join(found.missing)}. Give every joint's position, or "
            "name the joints that it has under the key 'joints'."
        )
    return found
