"""The node: which thread serves what.

The main thread serves the stream. A second serves the quick requests, ``robot_description`` and
diagnostics. The others mostly wait: for the worker process that checks trajectories, and for
ros2_control's answers about its controllers.
"""

from __future__ import annotations

import threading
from time import monotonic

from geometry_msgs.msg import InertiaStamped
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String

from robot_statics.messages.conversions import fill_header, fill_inertia, payload_from
from robot_statics.model.robot import Robot
from robot_statics.ros import middleware
from robot_statics.ros.controller_watch import ControllerWatch
from robot_statics.ros.diagnostics import Diagnostics
from robot_statics.ros.guard import GuardService
from robot_statics.ros.outputs import FrameTopic
from robot_statics.ros.parameter_files import NODE_NAME
from robot_statics.ros.parameters import ConfiguredNode
from robot_statics.ros.services import offer_quick_services
from robot_statics.ros.stream import Stream
from robot_statics.ros.trajectory_service import TrajectoryService
from robot_statics.ros.waiting import WaitSetLoop, deliver

_CHORE_PERIOD = 0.2  # Of looking for news for the diagnostics, s.


class StaticsNode(ConfiguredNode):
    """Serves one arm. Start it with ``run``; it needs no executor."""

    def __init__(self) -> None:
        """Create every topic and service, refusing bad parameters or a bad robot file."""
        super().__init__(NODE_NAME)
        self._payload_topic = self.create_publisher(InertiaStamped, "~/payload", middleware.LATCHED)
        model = self.load_model(self._publish_payload)
        self._diagnostics = Diagnostics(self, model, self._now)
        report = self._diagnostics.report
        self._controllers = ControllerWatch(self, model, report)
        self._guard = GuardService(self, model, self._now, report)
        offer_quick_services(self, model)

        def on_payload(message: InertiaStamped) -> None:
            payload, robot = payload_from(message.inertia), model.require().pipeline.robot
            frame = robot.frame_name(message.header.frame_id)
            if (payload, frame) != (robot.payload, robot.tool_frame):  # It may be sent on and on.
                model.set_payload(payload, frame)

        def on_description(message: String) -> None:
            model.describe(message.data)

        occasional = [
            self.create_subscription(
                String, "robot_description", on_description, middleware.LATCHED
            ),
            self.create_subscription(
                InertiaStamped, "~/set_payload", on_payload, middleware.OCCASIONAL
            ),
        ]
        self._requests = WaitSetLoop(self, occasional, list(self.services), report)
        self._frames = FrameTopic(self)
        self._checks = TrajectoryService(self, model, report)
        self._stream = Stream(self, model, self._controllers, self._guard, self._now, report)

    def run(self, stop: threading.Event) -> None:
        """Serve until ``stop`` is set."""
        jobs = self._serve_requests, self._checks.run, self._controllers.run, self._guard.run
        threads = [threading.Thread(target=job, args=(stop,)) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            self._stream.run(stop)
        finally:
            stop.set()
            self._checks.abandon()
            for thread in threads:
                thread.join()
            self._guard.close()

    def _serve_requests(self, stop: threading.Event) -> None:
        due = monotonic() + _CHORE_PERIOD
        while not stop.is_set():
            self._requests.serve(max(due - monotonic(), 0))
            if monotonic() >= due:
                due = monotonic() + _CHORE_PERIOD
                try:
                    self._diagnostics.update(self._controllers)
                    if self.model and self.model.arm:
                        self._frames.offer(self.model.arm.twin)
                except Exception as error:
                    self._diagnostics.report("/diagnostics", error)

    def _now(self) -> Time:
        """Return ROS time. ``/clock`` wakes no thread: its newest message is read only here."""
        for subscription in self.subscriptions:
            if subscription.msg_type is Clock:
                deliver(subscription)
        return self.get_clock().now()

    def _publish_payload(self, robot: Robot, time: float) -> None:
        message = fill_header(InertiaStamped(), time, robot.tool_frame)
        fill_inertia(message.inertia, robot.payload)
        self._payload_topic.publish(message)
