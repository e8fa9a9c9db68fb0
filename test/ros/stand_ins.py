"""ros2_control's manager and controllers, as they behave towards other nodes.

They read their topics best effort, ignore them while inactive, and never time out.
"""

import math
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from ros_harness import LATCHED, rclpy
from scipy.interpolate import CubicHermiteSpline, make_interp_spline

# isort: split
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import WrenchStamped
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

FollowJointTrajectory = pytest.importorskip("control_msgs.action").FollowJointTrajectory
manager_messages = pytest.importorskip("controller_manager_msgs.msg")
manager_services = pytest.importorskip("controller_manager_msgs.srv")

SYSTEM_DEFAULT = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class ControllerManager:
    """Serves its controllers from one thread. As on Humble, it may not announce switches."""

    def __init__(self, peer, *, announces=True, lists=True):
        self._peer, self.controllers, self._nodes = peer, [], []
        self._executor, self._stop = SingleThreadedExecutor(context=peer.context), threading.Event()
        node, self._activity = self.create_node("controller_manager"), None
        if lists:
            node.create_service(manager_services.ListControllers, "~/list_controllers", self._list)
            node.create_service(
                manager_services.SwitchController, "~/switch_controller", self._switch_controllers
            )
        if announces and hasattr(manager_messages, "ControllerManagerActivity"):
            kind = manager_messages.ControllerManagerActivity
            self._activity = node.create_publisher(kind, "~/activity", LATCHED)
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()
        peer.cleanup.callback(self.close)

    def create_node(self, name):
        self._nodes.append(rclpy.create_node(name, context=self._peer.context, enable_rosout=False))
        self._executor.add_node(self._nodes[-1])
        return self._nodes[-1]

    def switch(self, controller, state):
        controller.set_state(state)
        if self._activity:
            activity = manager_messages.ControllerManagerActivity()
            for each in self.controllers:
                activity.controllers.append(manager_messages.NamedLifecycleState(name=each.name))
                activity.controllers[-1].state.label = each.state
            self._activity.publish(activity)

    def close(self):
        self._stop.set()
        self._thread.join()
        self._executor.shutdown()
        while self._nodes:
            self._nodes.pop().destroy_node()

    def _spin(self):
        while not self._stop.is_set():
            self._executor.spin_once(0.05)

    def _list(self, _request, reply):
        for each in self.controllers:
            state = manager_messages.ControllerState(
                name=each.name, state=each.state, type=each.type
            )
            if each.state in ("inactive", "active"):
                state.required_command_interfaces = each.command_interfaces
                state.required_state_interfaces = each.state_interfaces
            if each.state == "active":
                state.claimed_interfaces = each.command_interfaces
            reply.controller.append(state)
        return reply

    def _switch_controllers(self, request, reply):
        loaded = {each.name: each for each in self.controllers}
        changes = [(name, "inactive") for name in request.deactivate_controllers]
        changes += [(name, "active") for name in request.activate_controllers]
        reply.ok = all(name in loaded for name, _ in changes)
        for name, state in changes if reply.ok else []:
            self.switch(loaded[name], state)
        return reply


class Controller:
    """Any controller, as the manager lists it. By default it commands its joints' positions."""

    def __init__(self, manager, name, joints, state, interface="position", **attributes):
        self.name, self.joints, self.state = name, list(joints), state
        self.command_interfaces = [f"{joint}/{interface}" for joint in joints]
        self.state_interfaces = [f"{joint}/position" for joint in joints]
        vars(self).update(attributes)
        self.node = manager.create_node(name)
        self.node.declare_parameter("joints", self.joints)
        manager.controllers.append(self)
        manager.switch(self, state)

    def set_state(self, state):
        self.state = state


class ForwardController(Controller):
    """`heard` holds every command, and `applied` those that came while it was active."""

    type = "forward_command_controller/ForwardCommandController"

    def __init__(self, manager, name, joints, state="inactive", interface="effort"):
        super().__init__(manager, name, joints, state, interface, state_interfaces=[])
        self.heard, self.applied = [], []
        self.node.declare_parameter("interface_name", interface)
        self.node.create_subscription(Float64MultiArray, "~/commands", self._hear, SYSTEM_DEFAULT)

    def _hear(self, message):
        self.heard.append(list(message.data))
        if self.state == "active":
            self.applied.append(self.heard[-1])


class AdmittanceController(Controller):
    """`wrenches` holds every reference that it has received."""

    type = "admittance_controller/AdmittanceController"

    def __init__(self, manager, name, joints, state="active"):
        super().__init__(manager, name, joints, state)
        self.wrenches = []
        self.node.create_subscription(
            WrenchStamped, "~/wrench_reference", self.wrenches.append, SYSTEM_DEFAULT
        )


def add_passthrough_controller(manager, name, joints, state="active"):
    """Load UR's passthrough controller, which reads the joints but claims none of them."""
    interfaces = [f"trajectory_passthrough/setpoint_positions_{i}" for i in range(len(joints))]
    controller_type = "ur_controllers/PassthroughTrajectoryController"
    return Controller(
        manager, name, joints, state, type=controller_type, command_interfaces=interfaces
    )


class TrajectoryController(Controller):
    """Follows a goal or a trajectory from its topic. Call `update` for each control cycle.

    Each trajectory replaces the last, a hold point included. One from the topic has no goal to
    cancel, and if it replaces a goal's trajectory, that goal succeeds at its end. Results are
    reported at 20 Hz: a goal that is cancelled between its end and that report stays CANCELING
    until the next goal. Deactivation aborts the goal and keeps the last command.

    Attributes:
        deceleration: With `decelerate_on_cancel`, rad/s². If None, a cancel holds at once.
    """

    type = "joint_trajectory_controller/JointTrajectoryController"

    def __init__(self, manager, name, joints, position, state="active", interface="position"):
        self.position, self.cancelled_at, self.by_topic = np.array(position, float), [], []
        self.deceleration, self._velocity, self._measured = None, 0 * self.position, None
        self._motion, self._goal, self._lock = None, None, threading.RLock()
        self._unreported, self._canceling, self._results = [], [], {}
        super().__init__(manager, name, joints, state, interface)
        self.node.create_subscription(
            JointTrajectory, "~/joint_trajectory", self._on_topic, SYSTEM_DEFAULT
        )
        self._server = ActionServer(
            self.node,
            FollowJointTrajectory,
            "~/follow_joint_trajectory",
            self._conclude,
            goal_callback=self._on_goal,
            handle_accepted_callback=self._on_accepted,
            cancel_callback=self._on_cancel,
        )
        self.report_timer = self.node.create_timer(0.05, self._report_goals)

    @property
    def is_moving(self):
        return self._motion is not None

    def set_state(self, state):
        with self._lock:
            self.state = state
            if state != "active":
                self._motion = None
                self._end_goal("abort")

    def update(self, period, measured_position=None):
        """Return the reference's position, velocity and acceleration for the next cycle."""
        with self._lock:
            motion, self._measured = self._motion, measured_position
            self._velocity = 0 * self.position
            if motion is None:
                return self.position, 0.0, 0.0
            motion.time += period
            self.position = motion.curve(min(motion.time, motion.end))
            if motion.time < motion.end:
                self._velocity = motion.curve(motion.time, 1)
                return self.position, self._velocity, motion.curve(motion.time, 2)
            self._motion = None
            self._end_goal("succeed")
            return self.position, 0.0, 0.0

    def _accepts(self, trajectory):
        times = [_seconds(point) for point in trajectory.points]
        return (
            self.state == "active"
            and sorted(trajectory.joint_names) == sorted(self.joints)
            and bool(times)
            and (np.diff(times) > 0).all()
            and all(len(p.positions) == len(self.joints) for p in trajectory.points)
            and not any(point.effort for point in trajectory.points)
        )

    def _start(self, trajectory):
        order, points = [trajectory.joint_names.index(j) for j in self.joints], trajectory.points
        times = [0.0, *(max(_seconds(point), 1e-6) for point in points)]
        q = [self.position, *(np.array(point.positions)[order] for point in points)]
        if points[0].velocities:
            v = [self._velocity, *(np.array(point.velocities)[order] for point in points)]
            curve = CubicHermiteSpline(times, q, v)
        else:
            curve = make_interp_spline(times, q, k=1)
        self._motion = SimpleNamespace(curve=curve, time=0.0, end=times[-1])

    def _on_topic(self, trajectory):
        with self._lock:
            if self._accepts(trajectory):
                self._start(trajectory)
                self.by_topic.append(trajectory)

    def _on_goal(self, goal):
        return GoalResponse.ACCEPT if self._accepts(goal.trajectory) else GoalResponse.REJECT

    def _on_accepted(self, goal):
        with self._lock:
            self._end_goal("abort")
            while self._canceling:
                self._unreported.append((self._canceling.pop(), "canceled"))
            self._goal = goal
            self._start(goal.request.trajectory)

    def _on_cancel(self, goal):
        self.cancelled_at.append(time.perf_counter())
        with self._lock:
            if goal is self._goal:
                self._end_goal("canceled")
                self._stop_motion()
        return CancelResponse.ACCEPT

    def _stop_motion(self):
        """Hold the measured position as Jazzy does, or decelerate from there."""
        self._motion, velocity = None, self._velocity
        if self._measured is not None:
            self.position = self._measured
        if self.deceleration and velocity.any():
            duration = np.abs(velocity).max() / self.deceleration
            positions = [self.position, self.position + velocity * duration / 2]
            curve = CubicHermiteSpline([0, duration], positions, [velocity, 0 * velocity])
            self._motion = SimpleNamespace(curve=curve, time=0.0, end=duration)

    def _end_goal(self, result):
        if self._goal:
            self._unreported.append((self._goal, result))
        self._goal = None

    def _report_goals(self):
        while self._unreported:
            goal, result = self._unreported.pop()
            if goal.is_cancel_requested and result != "canceled":
                self._canceling.append(goal)
            else:
                self._results[id(goal)] = result
                goal.execute()

    def _conclude(self, goal):
        result = self._results.pop(id(goal))
        getattr(goal, "canceled" if goal.is_cancel_requested else result)()
        return FollowJointTrajectory.Result()


def cancel_at_goal_end(peer, controller):
    """End the goal, and cancel it before it is reported, which leaves it CANCELING."""
    controller.report_timer.cancel()
    controller.update(math.inf)
    service = f"{controller.name}/follow_joint_trajectory/_action/cancel_goal"
    assert peer.call(CancelGoal, service).goals_canceling
    controller.report_timer.reset()


def _seconds(point):
    return point.time_from_start.sec + 1e-9 * point.time_from_start.nanosec
