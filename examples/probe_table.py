"""Find the height of a table: lower the tool until the node's guard stops it, then go back up.

    python examples/probe_table.py arm.yaml joint_trajectory_controller

This moves the arm straight down the root link's z axis, and nothing checks for collisions. The
node must be running with the same robot, and the arm should have moved since it started.
"""

import argparse
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import rclpy
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from geometry_msgs.msg import Vector3
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from robot_statics_msgs.msg import GuardEvent
from robot_statics_msgs.srv import SetGuard
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import robot_statics as rs

SPEED = 0.01  # m/s
STEP = 0.2  # s between waypoints
MAX_JOINT_SPEED = 0.3  # rad/s. A slow tool needs more only near a singularity.
TIMEOUT = 20.0  # s, for discovery and replies
RESULT_TIMEOUT = 3.0  # s, for a goal's result once it is cancelled or overdue with the arm at rest
MIN_TRAVEL = 1e-4  # rad or m. A smaller change of a joint is noise.


class Probe(Node):
    """A client of the guard and of one trajectory controller."""

    def __init__(self, robot: rs.Robot, controller: str) -> None:
        """Wait for the joint states, the node and the controller."""
        super().__init__("probe_table")
        self.robot, self.controller = robot, controller
        self.positions: dict[str, float] = {}
        self.events: list[GuardEvent] = []
        self.interrupted = threading.Event()
        signal.signal(signal.SIGINT, lambda *_: self.interrupted.set())
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(GuardEvent, "robot_statics/guard", self._on_event, latched)
        self.create_subscription(
            JointState, "joint_states", self._on_state, qos_profile_sensor_data
        )
        self.guard = self.create_client(SetGuard, "robot_statics/set_guard")
        self.goals = ActionClient(
            self, FollowJointTrajectory, f"{controller}/follow_joint_trajectory"
        )
        self.wait_for("joint_states", lambda: self.positions.keys() >= set(robot.joints))
        self.wait_for("the node", lambda: self.guard.service_is_ready() and self.events)
        self.wait_for(controller, self.goals.server_is_ready)

    def wait_for(self, subject: str, condition: Callable[[], Any]) -> None:
        """Spin until the condition holds, or end the script after ``TIMEOUT``."""
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            if time.monotonic() > deadline:
                raise SystemExit(f"Timed out after {TIMEOUT:g} s waiting for {subject}.")
            rclpy.spin_once(self, timeout_sec=0.05)

    def find_trip(self) -> GuardEvent | None:
        """Return the event with which the guard has tripped, if it has."""
        return next((event for event in self.events if event.state == event.TRIPPED), None)

    def set_guard(self, force: float) -> None:
        """Arm the guard against a vertical force, N, or disarm it with 0."""
        request = SetGuard.Request(force=force, controller=self.controller)
        request.direction, request.frame = Vector3(z=1.0), self.robot.root_frame
        reply = self.guard.call_async(request)
        self.wait_for("set_guard", reply.done)
        if not reply.result().success:
            raise SystemExit(reply.result().message)
        state = GuardEvent.ARMED if force else GuardEvent.DISARMED
        self.wait_for("the guard's event", lambda: self.events[-1].state == state)

    def move(self, rise: float) -> int:
        """Move the tool up by ``rise`` m, or until it is stopped, and return the goal's status."""
        plan = vertical_line(self.robot, self.robot.vector(self.positions), rise)
        message = rs.trajectory_to_message(plan, JointTrajectory(points=[JointTrajectoryPoint()]))
        sent = self.goals.send_goal_async(FollowJointTrajectory.Goal(trajectory=message))
        self.wait_for("the controller to take the goal", sent.done)
        if not (goal := sent.result()).accepted:
            raise SystemExit(f"{self.controller} rejected the goal.")
        result = goal.get_result_async()
        deadline = time.monotonic() + plan.time[-1] + RESULT_TIMEOUT
        last_position = self.robot.vector(self.positions)
        while not result.done():
            rclpy.spin_once(self, timeout_sec=0.05)
            now, position = time.monotonic(), self.robot.vector(self.positions)
            if goal.status == GoalStatus.STATUS_CANCELING:  # It can stay so until the next goal.
                deadline = min(deadline, now + RESULT_TIMEOUT)
            elif np.abs(position - last_position).max() > MIN_TRAVEL:  # A speed slider slows it.
                deadline, last_position = max(deadline, now + RESULT_TIMEOUT), position
            if self.interrupted.is_set() or now > deadline:
                self.wait_for("the arm to stop", goal.cancel_goal_async().done)
                if self.interrupted.is_set():
                    raise SystemExit("The motion was interrupted.")
                raise SystemExit(f"Timed out waiting for the goal's result from {self.controller}.")
        return result.result().status

    def _on_event(self, event: GuardEvent) -> None:
        self.events.append(event)

    def _on_state(self, state: JointState) -> None:
        self.positions.update(zip(state.name, state.position, strict=False))


def vertical_line(robot: rs.Robot, q: np.ndarray, rise: float) -> rs.Trajectory:
    """Return a motion from ``q`` that raises the tool by ``rise`` m, and does not turn it."""
    steps = max(round(abs(rise) / SPEED / STEP), 1)
    twist = np.array([0, 0, rise / steps / STEP, 0, 0, 0])
    positions, velocities = [q], [np.zeros_like(q)]
    for step in range(steps + 1):
        jacobian = rs.jacobian(robot, positions[-1])
        v = np.linalg.pinv(jacobian) @ twist * (step < steps)
        is_straight = step == steps or np.allclose(jacobian @ v, twist, atol=SPEED / 20)
        if np.abs(v).max() > MAX_JOINT_SPEED or not is_straight:
            raise SystemExit("The tool cannot move straight up and down from here.")
        positions.append(positions[-1] + STEP * (velocities[-1] + v) / 2)
        velocities.append(v)
    times = STEP * np.arange(1, steps + 2)
    return rs.Trajectory(robot.joints, times, np.array(positions[1:]), np.array(velocities[1:]))


def probe_table(probe: Probe, depth: float, force: float) -> float:
    """Return the tool's height when it touches, m, and leave it where it started."""
    start = rs.frame_pose(probe.robot, probe.positions)[2, 3]
    probe.set_guard(force)
    probe.events[:-1] = []
    try:
        status = probe.move(-depth)
        if status == GoalStatus.STATUS_CANCELED:
            probe.wait_for("the guard to trip", probe.find_trip)
    finally:
        probe.set_guard(0.0)
    if not (event := probe.find_trip()):
        if status == GoalStatus.STATUS_SUCCEEDED:
            raise SystemExit(f"The tool touched nothing within {depth:g} m.")
        raise SystemExit(f"{probe.controller} aborted the motion.")
    if event.cause != GuardEvent.FORCE:  # The guard also stops an arm that it cannot feel.
        raise SystemExit(f"The arm was stopped without a touch. {event.reason}")
    probe.move(start - event.tool_pose.position.z)
    return event.tool_pose.position.z


def main() -> None:
    """Probe once, and print the height."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("robot", help="a robot file, a URDF or a bundled name")
    parser.add_argument("controller", help="the trajectory controller's name")
    parser.add_argument("--depth", type=float, default=0.05, help="the furthest to go, m")
    parser.add_argument("--force", type=float, default=15.0, help="at which to stop, N")
    args = parser.parse_args()
    if not (0 < args.depth <= 2 and args.force > 0):
        parser.error("--depth must be within 0 to 2 m, and --force above 0 N")
    robot = rs.load_robot(args.robot)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # Ctrl-C needs ROS to cancel.
    try:
        height = probe_table(Probe(robot, args.controller), args.depth, args.force)
    finally:
        rclpy.try_shutdown()
    print(f"The tool touched at z = {height:.4f} m in {robot.root_frame}.")


if __name__ == "__main__":
    try:
        main()
    except rs.RobotStaticsError as error:
        raise SystemExit(str(error)) from None
