"""The three ways to stop an arm under ros2_control: cancel, hold and deactivate."""

from __future__ import annotations

from typing import Any

from action_msgs.srv import CancelGoal
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robot_statics.errors import RobotStaticsError
from robot_statics.messages.conversions import fill_time
from robot_statics.model.robot import Robot
from robot_statics.ros import middleware
from robot_statics.ros.controllers import (
    SERVICE_TIMEOUT,
    Controller,
    find_arm_controllers,
    split_interface,
)
from robot_statics.ros.waiting import Caller

_CANCEL_TIMEOUT = 0.05  # s. A controller replies within a few ms, and the hold must not wait long.
_HOLD_TIME = 0.1  # For moving to the hold point, s.
_HOLD_FRAME_ID = "robot_statics_guard"  # The controller ignores it. It marks the node's own points.


class ArmStopper:
    """Clients of one trajectory controller, connected before they are needed.

    Attributes:
        controller: The trajectory controller.
        joints: Its joints, once `prepare` has found them.
    """

    def __init__(self, node: Node, name: str) -> None:
        self._node, self.controller = node, Controller(node, name, can_switch=True)
        self.joints: list[str] = []
        topic = f"{name}/joint_trajectory"
        self._publisher = node.create_publisher(JointTrajectory, topic, middleware.OCCASIONAL)
        self._commands = node.create_subscription(
            JointTrajectory, topic, lambda _: None, middleware.RECENT_SAMPLES, raw=True
        )
        service = f"{name}/follow_joint_trajectory/_action/cancel_goal"
        self._cancel = Caller(node, CancelGoal, service)
        self._every_goal = CancelGoal.Request()  # All zeros: the goals of every client.

    def prepare(self, robot: Robot) -> None:
        """Refuse unless the controller is active and replies."""
        is_discovered = self._cancel.is_there(2 * SERVICE_TIMEOUT)
        joints = self.controller.get_strings("joints") if is_discovered else None
        if fault := self.find_fault(robot):
            raise RobotStaticsError(fault)
        if joints is None:
            raise RobotStaticsError(f"The controller {self.controller.name} does not answer.")
        self.joints = joints or list(robot.joints)

    def find_fault(self, robot: Robot) -> str:
        """Return why stopping the controller would not stop the arm; empty if it would."""
        controller, listing = self.controller, self.controller.list_controllers()
        fault = controller.describe_absence(listing) or controller.describe_inactivity(
            robot, listing
        )
        if not (fault or self._cancel.is_there()):
            return f"Cannot reach the controller {controller.name}: no follow_joint_trajectory."
        return fault

    def send_cancel(self) -> int:
        """Ask the controller to cancel its goal, and return the request's sequence number."""
        return self._cancel.send(self._every_goal)

    def wait_for_cancel(self, sequence_number: int) -> bool:
        """Return whether that request cancelled a goal. A trajectory from the topic has none."""
        reply = self._cancel.reply_to(sequence_number, _CANCEL_TIMEOUT)
        return bool(reply and reply.goals_canceling)

    def send_hold(self, positions: dict[str, float]) -> None:
        """Replace the trajectory by one point. Cancel first, or the goal would end as a success."""
        point = JointTrajectoryPoint(positions=[positions[name] for name in self.joints])
        fill_time(point.time_from_start, _HOLD_TIME)
        message = JointTrajectory(joint_names=self.joints, points=[point])
        message.header.frame_id = _HOLD_FRAME_ID
        self._publisher.publish(message)

    def take_commands(self) -> bool:
        """Return whether another node has published a trajectory since the last call."""
        has_command = False
        while taken := self._commands.handle.take_message(JointTrajectory, True):
            has_command |= _HOLD_FRAME_ID.encode() not in taken[0][:64]
        return has_command

    def has_other_controllers(self, robot: Robot) -> bool:
        """Return whether a controller outside this controller's chain commands the arm."""
        active = find_arm_controllers(robot, self.controller.list_controllers())
        own = active.pop(self.controller.name, None)
        chained = {each.partition("/")[0] for each in own.claimed_interfaces} if own else set()
        return any(each.name not in chained for each in active.values())

    def deactivate(self, robot: Robot) -> str:
        """Deactivate the arm's controllers if it then holds its position. Return the outcome."""
        active = find_arm_controllers(robot, self.controller.list_controllers())
        names = " and ".join(active) or self.controller.name
        if not all(map(_holds_when_inactive, active.values())):
            return f"The guard cannot deactivate {names}: the arm would not hold its position."
        if not (active and self.controller.deactivate(active)):
            return f"{self.controller.manager_name} did not deactivate {names}."
        return f"The guard deactivated {names}: stop the sender, then activate it again."

    def close(self) -> None:
        """Destroy its clients, its publisher and its subscription."""
        self.controller.close()
        self._node.destroy_client(self._cancel.client)
        self._node.destroy_publisher(self._publisher)
        self._node.destroy_subscription(self._commands)


def _holds_when_inactive(controller: Any) -> bool:
    """Without effort an arm falls, and a plain forward controller leaves its velocity applied."""
    types = {split_interface(each)[1] for each in controller.claimed_interfaces}
    zeroes_velocity = controller.type.endswith(("TrajectoryController", "VelocityController"))
    return "effort" not in types and (zeroes_velocity or "velocity" not in types)
