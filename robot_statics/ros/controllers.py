"""What ros2_control reports about its controllers.

The wiring names them: a topic that is remapped to ``NAME/commands`` belongs to the controller NAME.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node

from robot_statics.errors import unknown_name
from robot_statics.messages.conversions import fill_time
from robot_statics.model.robot import Robot
from robot_statics.ros import middleware
from robot_statics.ros.waiting import Caller

SERVICE_TIMEOUT = 1.0
"""How long a controller or its manager may take to be discovered, and to reply, s."""

Listing = dict[str, Any]
"""Each loaded controller's controller_manager_msgs/ControllerState, by its full name."""


def find_wired_controller(node: Node, topic: str, suffix: str) -> str:
    """Return the full name of the controller that a topic is remapped to; empty if none."""
    name = node.resolve_topic_name(topic)
    is_remapped = name != node.resolve_topic_name(topic, only_expand=True)
    return name.removesuffix(suffix) if is_remapped and name.endswith(suffix) else ""


def split_interface(interface: str) -> tuple[str, str]:
    """Return the resource and the type of an interface such as ``elbow_joint/effort``."""
    resource, _, interface_type = interface.rpartition("/")
    return resource, interface_type


def has_arm_interface(robot: Robot, interfaces: Iterable[str]) -> bool:
    """Return whether any interface is one of the arm's joints, directly or through a chain."""
    resources = [split_interface(interface)[0] for interface in interfaces]
    resources += [resource.partition("/")[2] for resource in resources]
    arm_joints = {*robot.joints, *robot.transmission.motors}
    return not arm_joints.isdisjoint(map(robot.joint_name, resources))


def find_arm_controllers(robot: Robot, listing: Listing | None) -> Listing:
    """Return the active controllers that command the arm.

    A passthrough controller claims only its vendor's interfaces, but it reads the joints' states.
    """
    return {
        name: each
        for name, each in (listing or {}).items()
        if each.state == "active"
        and each.claimed_interfaces
        and has_arm_interface(robot, [*each.claimed_interfaces, *each.required_state_interfaces])
    }


class Controller:
    """A client of one controller and its manager.

    Attributes:
        name: Its full name. Its manager is taken to be in the same namespace.
    """

    def __init__(self, node: Node, name: str, *, can_switch: bool = False) -> None:
        self.name, self._node = name, node
        self._namespace = name.rpartition("/")[0]
        self.manager_name = f"{self._namespace}/controller_manager"
        self._parameters = Caller(node, GetParameters, f"{name}/get_parameters")
        self._list = self._switch = None
        if types := middleware.manager_services:
            prefix = self.manager_name
            self._list = Caller(node, types.ListControllers, f"{prefix}/list_controllers")
            if can_switch:
                self._switch = Caller(node, types.SwitchController, f"{prefix}/switch_controller")
        self._listing: Listing | None = None
        self._manager_lock = threading.Lock()

    def list_controllers(self) -> Listing | None:
        """Return the manager's controllers, or None if there is no manager.

        A manager does not reply while it switches controllers, and its last reply then stands.
        """
        with self._manager_lock:
            if not (self._list and self._list.is_there()):
                self._listing = None
            elif reply := self._list.call(self._list.client.srv_type.Request(), SERVICE_TIMEOUT):
                self._listing = {f"{self._namespace}/{c.name}": c for c in reply.controller}
            return self._listing

    def deactivate(self, controllers: Listing) -> bool:
        """Deactivate some of the manager's controllers, and return whether it confirmed that."""
        if not self._switch:
            return False
        request = self._switch.client.srv_type.Request()
        request.deactivate_controllers = [each.name for each in controllers.values()]
        request.strictness, request.activate_asap = request.BEST_EFFORT, True
        fill_time(request.timeout, SERVICE_TIMEOUT)
        with self._manager_lock:
            reply = self._switch.call(request, SERVICE_TIMEOUT)
        return bool(reply and reply.ok)

    def get_strings(self, parameter: str) -> list[str] | None:
        """Return a string or string array parameter: empty if unset, and None without a reply."""
        reply = self._parameters.call(GetParameters.Request(names=[parameter]), SERVICE_TIMEOUT)
        if reply is None:
            return None
        return [
            x for each in reply.values for x in (*each.string_array_value, each.string_value) if x
        ]

    def describe_absence(self, listing: Listing | None) -> str:
        """Return that the manager has no such controller; empty if it has, or cannot be asked."""
        if listing is None or self.name in listing:
            return ""
        return str(unknown_name("controller", self.name, listing))

    def describe_inactivity(self, robot: Robot, listing: Listing | None) -> str:
        """Return that it is not active, and what commands the arm; empty if active or unknown."""
        state = self.get_state(listing)
        if state in ("active", "unknown"):
            return ""
        text = f"The controller {self.name} is {state}"
        others = find_arm_controllers(robot, listing)
        if names := [n for n, each in others.items() if each.type.endswith("TrajectoryController")]:
            return f"{text}, and the active trajectory controller is {' or '.join(names)}."
        if others:
            return f"{text}, and the arm is commanded by {' and '.join(others)}."
        return self.describe_absence(listing) or f"{text}."

    def get_state(self, listing: Listing | None) -> str:
        """Return its lifecycle state, ``not loaded`` or ``unknown``."""
        if listing is None:
            return "unknown"
        return listing[self.name].state if self.name in listing else "not loaded"

    def close(self) -> None:
        """Destroy its clients."""
        for caller in filter(None, (self._parameters, self._list, self._switch)):
            self._node.destroy_client(caller.client)
