"""Send a trajectory CSV, such as `robot-statics excite` writes, to a trajectory controller.

    python examples/send_trajectory.py excite.csv joint_trajectory_controller

This moves the arm, and nothing has checked the motion for collisions. Ctrl-C stops it.
"""

import argparse
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import rclpy
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import robot_statics as rs

NEAR = 0.02  # rad or m from the first point. A longer way there is a planner's job.
LEAD = 1.0  # s for that last bit
TIMEOUT = 20.0  # s, for discovery and replies
RESULT_TIMEOUT = 3.0  # s, for a goal's result once it is cancelled or overdue with the arm at rest
MIN_TRAVEL = 1e-4  # rad or m. A smaller change of a joint is noise.


def wait_for(node: Node, subject: str, condition: Callable[[], object]) -> None:
    """Spin the node until the condition holds, or end the script after ``TIMEOUT``."""
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"Timed out after {TIMEOUT:g} s waiting for {subject}.")
        rclpy.spin_once(node, timeout_sec=0.05)


def subscribe_positions(node: Node, joints: tuple[str, ...]) -> Callable[[], np.ndarray]:
    """Wait for the joints' states, and return a function that gives their latest positions."""
    positions: dict[str, float] = {}

    def on_state(state: JointState) -> None:
        positions.update(zip(state.name, state.position, strict=False))

    node.create_subscription(JointState, "joint_states", on_state, qos_profile_sensor_data)
    wait_for(node, "the joints on joint_states", lambda: positions.keys() >= set(joints))
    return lambda: np.array([positions[name] for name in joints])


def require_start(q: np.ndarray, trajectory: rs.Trajectory) -> None:
    """End the script unless the joint positions ``q`` are at the trajectory's start."""
    if not np.abs(q - trajectory.position[0]).max() <= NEAR:
        raise SystemExit(
            f"The arm is not at the start, {trajectory.position[0].round(3).tolist()}. "
            f"Move it there, or run excite with --start {','.join(f'{x:.4f}' for x in q)}"
        )


def follow(node: Node, trajectory: rs.Trajectory, controller: str) -> None:
    """Send the trajectory as a goal, and end the script with an error unless it succeeds.

    The controller's topic would not do: it loses large messages, and never answers.
    """
    get_position = subscribe_positions(node, trajectory.joints)
    require_start(get_position(), trajectory)
    client = ActionClient(node, FollowJointTrajectory, f"{controller}/follow_joint_trajectory")
    wait_for(node, f"the controller {controller}", client.server_is_ready)
    # Most controllers reject a trajectory that carries effort.
    later = replace(trajectory, time=trajectory.time - trajectory.time[0] + LEAD, effort=None)
    message = rs.trajectory_to_message(later, JointTrajectory(points=[JointTrajectoryPoint()]))
    interrupted = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    sent = client.send_goal_async(FollowJointTrajectory.Goal(trajectory=message))
    wait_for(node, f"{controller} to take the goal", sent.done)
    if not (goal := sent.result()).accepted:
        raise SystemExit(f"{controller} rejected the goal. Is it active, and are these its joints?")
    print(f"The arm is moving for {later.time[-1]:.0f} s.", flush=True)
    ended = goal.get_result_async()
    deadline, last_position = time.monotonic() + later.time[-1] + RESULT_TIMEOUT, get_position()
    while not ended.done():
        rclpy.spin_once(node, timeout_sec=0.05)
        now, position = time.monotonic(), get_position()
        if interrupted.is_set():
            interrupted.clear()
            goal.cancel_goal_async()
        # A goal can stay CANCELING until the next one. A speed slider can slow it without limit.
        if goal.status == GoalStatus.STATUS_CANCELING or not client.server_is_ready():
            deadline = min(deadline, now + RESULT_TIMEOUT)
        elif np.abs(position - last_position).max() > MIN_TRAVEL:
            deadline, last_position = max(deadline, now + RESULT_TIMEOUT), position
        if now > deadline:
            goal.cancel_goal_async()
            raise SystemExit(f"Timed out waiting for the goal's result from {controller}.")
    status, result = ended.result().status, ended.result().result
    if status == GoalStatus.STATUS_CANCELED:
        raise SystemExit("The motion was cancelled.")
    if status != GoalStatus.STATUS_SUCCEEDED or result.error_code != result.SUCCESSFUL:
        raise SystemExit(f"The motion failed with code {result.error_code}. {result.error_string}")
    print("The motion is complete.")


def main() -> None:
    """Read the file and send it."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("trajectory", help="a CSV file")
    parser.add_argument("controller", help="the trajectory controller's name")
    args = parser.parse_args()
    trajectory = rs.read_trajectory(args.trajectory)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # Ctrl-C needs ROS to cancel.
    try:
        follow(Node("send_trajectory"), trajectory, args.controller)
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    try:
        main()
    except rs.RobotStaticsError as error:
        raise SystemExit(str(error)) from None
