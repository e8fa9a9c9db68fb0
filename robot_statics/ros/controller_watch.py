"""Whether each command of the node reaches a controller that takes that kind of command."""

from __future__ import annotations

import threading
from collections.abc import Callable

from rclpy.node import Node

from robot_statics.model.robot import Robot
from robot_statics.ros import middleware
from robot_statics.ros.controllers import (
    Controller,
    Listing,
    find_arm_controllers,
    find_wired_controller,
    has_arm_interface,
    split_interface,
)
from robot_statics.ros.live_model import LiveModel
from robot_statics.ros.waiting import WaitSetLoop

# Between requests to the manager, s. From Jazzy on it also announces each switch.
_POLL_PERIOD, _UNANNOUNCED_POLL_PERIOD = 0.5, 0.1


class ControllerWatch:
    """Follows the wired controllers, from a thread of its own.

    Attributes:
        may_command: Whether the effort command may be sent.
        is_commanding: Whether it reaches the arm, as far as is known.
        may_guide: Whether the guiding wrench may be sent.
        errors: What keeps a command from the arm, in sentences.
        warnings: What is wrong with the wiring otherwise.
        facts: The state of each controller, for the diagnostic's values.
    """

    def __init__(
        self, node: Node, model: LiveModel, on_error: Callable[[str, Exception], None]
    ) -> None:
        def connect(topic: str, suffix: str) -> Controller | None:
            name = find_wired_controller(node, topic, suffix)
            return Controller(node, name) if name else None

        self._node, self._model, self._on_error = node, model, on_error
        has_command = "command.source" in model.spec.settings
        self._effort = connect("~/effort_command", "/commands") if has_command else None
        self._admittance = connect("~/guiding_wrench", "/wrench_reference")
        self._trajectory = connect("controller_state", "/controller_state")
        self.may_command = self.is_commanding = not self._effort
        self.may_guide = not self._admittance
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.facts: dict[str, str] = {}
        self._verified_subscriber_count = 0
        self._is_announced = False
        switches = []
        kind = getattr(middleware.manager_messages, "ControllerManagerActivity", None)
        if self._effort and kind:
            topic, qos = f"{self._effort.manager_name}/activity", middleware.LATCHED
            switches.append(node.create_subscription(kind, topic, self._on_switch, qos, raw=True))
        self._switches = WaitSetLoop(node, switches, [], on_error) if switches else None

    def run(self, stop: threading.Event) -> None:
        """Poll the manager until ``stop`` is set."""
        while (self._effort or self._admittance or self._trajectory) and not stop.is_set():
            try:
                if arm := self._model.arm:
                    self._check_controllers(arm.twin)
            except Exception as error:
                self._on_error("controllers", error)
            is_unannounced = self._effort and not self._is_announced
            period = _UNANNOUNCED_POLL_PERIOD if is_unannounced else _POLL_PERIOD
            if self._switches:
                self._switches.serve(period)
            else:
                stop.wait(period)

    def _on_switch(self, _message: bytes) -> None:
        self._is_announced = True

    def _check_controllers(self, robot: Robot) -> None:
        errors, warnings, facts = [], [], {}
        if effort := self._effort:
            listing = effort.list_controllers()
            facts["effort_controller"] = state = effort.get_state(listing)
            error = effort.describe_absence(listing) or self._check_effort(effort, listing, robot)
            self.may_command = not error
            self.is_commanding = not error and state in ("active", "unknown")
            if error:
                errors.append(f"No effort command is sent. {error}")
            elif listing is None:
                warnings.append(_describe_unknown_state(effort))
        if admittance := self._admittance:
            listing = admittance.list_controllers()
            facts["admittance_controller"] = admittance.get_state(listing)
            error = _check_admittance(admittance, listing, robot)
            self.may_guide = not error
            if error:
                errors.append(f"No guiding wrench is sent. {error}")
        if trajectory := self._trajectory:
            listing = trajectory.list_controllers()
            facts["trajectory_controller"] = trajectory.get_state(listing)
            if listing is not None:
                facts["arm_controllers"] = ", ".join(find_arm_controllers(robot, listing)) or "none"
            warnings += filter(None, [self._check_trajectory(trajectory, listing, robot)])
        self.errors, self.warnings, self.facts = errors, warnings, facts

    def _check_effort(self, effort: Controller, listing: Listing | None, robot: Robot) -> str:
        """Return why the controller would misread the effort command; empty if it would not."""
        subscriber_count = self._node.count_subscribers(f"{effort.name}/commands")
        if not subscriber_count:
            return f"Nothing reads {effort.name}/commands: is {effort.name} loaded and configured?"
        if listing is not None:
            # Unlike claimed_interfaces, these are also listed while the controller is inactive.
            interfaces = list(listing[effort.name].required_command_interfaces)
        elif self.may_command and subscriber_count == self._verified_subscriber_count:
            return ""
        else:
            types = effort.get_strings("interface_name")
            if types is None and not self._may_be_ros2_control(effort):
                self._verified_subscriber_count = subscriber_count
                return ""
            joints = (types and effort.get_strings("joints")) or []
            interfaces = [f"{joint}/{each}" for each in types or [] for joint in joints]
        self._verified_subscriber_count = subscriber_count
        if not interfaces:
            return f"{effort.name} does not report its command interfaces."
        joints, types = map(list, zip(*map(split_interface, interfaces), strict=True))
        if other_types := sorted(set(types) - {"effort"}):
            return (
                f"{effort.name} commands {' and '.join(other_types)} interfaces, not effort. "
                "Name a forward effort controller in effort_controller."
            )
        expected_joints = list(map(robot.joint_name, robot.settings["command.joints"]))
        if list(map(robot.joint_name, joints)) != expected_joints:
            return (
                f"{effort.name} has the joints {', '.join(joints)}, but command.joints is "
                f"{', '.join(expected_joints)}. They must be the same, in the same order."
            )
        return ""

    def _may_be_ros2_control(self, effort: Controller) -> bool:
        """Return False if only other nodes subscribe, which have no interfaces to check."""
        subscribers = self._node.get_subscriptions_info_by_topic(f"{effort.name}/commands")
        names = {each.node_name for each in subscribers}
        # A subscription can be discovered before its node's name.
        has_controller = not names.isdisjoint(
            (effort.name.rpartition("/")[2], "_NODE_NAME_UNKNOWN_")
        )
        return has_controller or effort.list_controllers() is not None

    def _check_trajectory(
        self, controller: Controller, listing: Listing | None, robot: Robot
    ) -> str:
        """Return why the trajectory controller's reference cannot be the arm's; empty if it can."""
        if not middleware.control_messages:
            return (
                f"control_msgs is not installed, so {controller.name} gives no feedforward torque."
            )
        wired = {each.name for each in (self._effort, self._admittance) if each}
        if find_arm_controllers(robot, listing).keys() <= wired:
            return controller.describe_absence(listing)
        inactivity = controller.describe_inactivity(robot, listing)
        return inactivity and f"{inactivity} Feedforward and the guard use trajectory_controller."


def _check_admittance(admittance: Controller, listing: Listing | None, robot: Robot) -> str:
    """Return why the guiding wrench would not move this arm; empty if it would, or if unknown."""
    if listing is None or admittance.name not in listing:
        return admittance.describe_absence(listing)
    if not (interfaces := listing[admittance.name].required_command_interfaces):
        return f"{admittance.name} does not report its command interfaces: is it configured?"
    if not has_arm_interface(robot, interfaces):
        return f"{admittance.name} commands none of the joints {', '.join(robot.joints)}."
    return ""


def _describe_unknown_state(effort: Controller) -> str:
    cause = f"{effort.manager_name} does not answer"
    if not middleware.manager_services:
        cause = "controller_manager_msgs is not installed"
    return f"{cause}, so the effort command takes {effort.name} to be active."
