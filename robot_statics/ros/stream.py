"""The fast thread: joint states and the other streaming inputs in, answers out, all as bytes."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from time import monotonic, sleep
from typing import Any

from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription
from rclpy.time import Time
from sensor_msgs.msg import Imu, JointState
from trajectory_msgs.msg import JointTrajectory

from robot_statics.messages import wire
from robot_statics.ros import middleware
from robot_statics.ros.controller_watch import ControllerWatch
from robot_statics.ros.guard import GuardService
from robot_statics.ros.live_model import Arm, LiveModel
from robot_statics.ros.middleware import control_messages
from robot_statics.ros.outputs import CommandTopic, MarkerTopic, OutputTopics, TouchTopics
from robot_statics.ros.waiting import WaitSetLoop, drainer

RELEASE_AFTER = 0.1
"""With no joint state for this long, s, the controllers get gravity alone and no guiding wrench."""
_LAST_WORDS, _BETWEEN_LAST_WORDS = 3, 0.01  # Controllers read best effort, and confirm nothing.
_LOOK_EVERY = 0.02  # For subscribers, silence and a signal to stop, s.
# Waiting on an input costs at every joint state. So while the others are unused, a fast stream is
# taken in short runs, and their first message may be that late.
_UNUSED_AFTER, _RUN, _RUN_PATIENCE = 2.0, 10, 0.0025


class Stream:
    """Feeds the pipeline from its topics, and publishes what comes out."""

    def __init__(
        self,
        node: Node,
        model: LiveModel,
        controllers: ControllerWatch,
        guard: GuardService,
        now: Callable[[], Time],
        on_error: Callable[[str, Exception], None],
    ) -> None:
        """``now`` gives ROS time, and ``on_error`` gets a topic's name and what it caused."""
        self._node, self._model, self._now, self._report = node, model, now, on_error
        self._controllers, self._guard, self._touch = controllers, guard, TouchTopics(node)
        self._read_joint_state = wire.JointStateReader().read
        self._outputs, self._markers = (
            OutputTopics(node, lambda: controllers.may_guide),
            MarkerTopic(node),
        )
        settings = model.spec.settings
        commanded = settings["command.source"] and settings["command.joints"]
        self._command = CommandTopic(node, len(commanded)) if commanded else None
        self._compensated = node.create_publisher(
            WrenchStamped, "~/compensated_wrench", middleware.STREAM
        )
        self._sensor_frame, self._sensor_writer = "", wire.WrenchWriter("")
        self._served: Arm | None = None
        self._looked_at = self._answered_at = self._release_again_at = (
            self._other_input_at
        ) = -math.inf
        # What arrives together is served in this order, so a joint state meets the newest inputs.
        inputs = [
            (WrenchStamped, "~/tool_wrench", self._on_tool_wrench, middleware.NEWEST_SAMPLE),
            (JointTrajectory, "~/reference", self._on_reference, middleware.NEWEST_SAMPLE),
            (Imu, "~/imu", self._on_imu, middleware.NEWEST_SAMPLE),
            (JointState, "joint_states", self._on_joint_state, middleware.EVERY_SAMPLE),
            (WrenchStamped, "~/force_sensor", self._on_force_sensor, middleware.EVERY_SAMPLE),
        ]
        if control_messages:
            kind = control_messages.JointTrajectoryControllerState
            self._has_scaling = "speed_scaling_factor" in kind.get_fields_and_field_types()
            inputs.insert(
                0, (kind, "controller_state", self._on_controller, middleware.NEWEST_SAMPLE)
            )
        subscriptions = {each[1]: self._subscribe(*each) for each in inputs}
        self._waiter = WaitSetLoop(node, list(subscriptions.values()), [], on_error)
        self._drain = drainer(node, subscriptions["joint_states"], on_error)

    def run(self, stop: threading.Event) -> None:
        """Serve until ``stop`` is set, and leave the controllers safe however that ends."""
        markers = self._markers
        try:
            while not stop.is_set():
                self._waiter.serve(0 if markers.is_drawing else _LOOK_EVERY)
                if markers.is_drawing:
                    self._attempt("~/markers", self._draw)
                elif self._answered_at - self._other_input_at > _UNUSED_AFTER:
                    self._drain(_RUN, _RUN_PATIENCE)
                if monotonic() > max(self._answered_at + RELEASE_AFTER, self._release_again_at):
                    self._attempt("~/guard", self._guard.check_silence)
                    self._attempt("joint_states", self._release)
        finally:
            self._attempt("~/guard", self._guard.shut_down)
            for _ in range(_LAST_WORDS):
                self._release()
                sleep(_BETWEEN_LAST_WORDS)

    def _attempt(self, name: str, job: Callable[[], None]) -> None:
        try:
            job()
        except Exception as error:
            self._report(name, error)

    def _release(self) -> None:
        """Send what is safe to keep. It is repeated, since a controller may miss one message."""
        self._release_again_at = monotonic() + _LOOK_EVERY
        self._outputs.stop_guiding(self._now)
        if self._command and self._controllers.may_command:
            with self._model.lock:
                if (arm := self._model.arm) and arm.pipeline.command:
                    self._command.publish(arm.pipeline.command.release())

    def _draw(self) -> None:
        with self._model.lock:
            self._markers.go_on()

    def _subscribe(
        self, kind: Any, topic: str, handle: Callable[[Arm, bytes], None], profile: QoSProfile
    ) -> Subscription:
        model, is_other = self._model, kind is not JointState

        def on_message(data: bytes) -> None:
            if is_other:
                self._other_input_at = monotonic()
            with model.lock:
                if model.arm is not None:
                    handle(model.arm, data)

        return self._node.create_subscription(kind, topic, on_message, profile, raw=True)

    def _on_joint_state(self, arm: Arm, data: bytes) -> None:
        stamp, time, names, position, velocity, effort = self._read_joint_state(data)
        if not time:
            nanoseconds = self._now().nanoseconds
            stamp, time = wire.stamp_at(nanoseconds), nanoseconds * 1e-9
        pipeline = arm.pipeline
        if pipeline.command:
            pipeline.command.set_active(self._controllers.is_commanding)
        outputs = pipeline.step(time, names, position, velocity, effort)
        if outputs is None:
            return
        if pipeline.guard.event is not self._guard.event:
            self._guard.handle_event(arm)
        if self._command and self._controllers.may_command:
            self._command.publish(outputs.command)
        self._answered_at = arm.answered_at = now = monotonic()
        is_due = now - self._looked_at > _LOOK_EVERY or arm is not self._served
        if is_due:
            self._looked_at, self._served = now, arm
            self._outputs.look_for_subscribers(pipeline.robot)
        self._outputs.publish(stamp, outputs)
        if pipeline.estimator.contact is not self._touch.contact:
            self._touch.publish_contact(pipeline, time)
        if is_due:
            self._model.announce_payload()  # The estimator may have adopted a tool.
            self._touch.offer_payload(pipeline)
            self._markers.offer(now, pipeline, outputs)

    def _on_tool_wrench(self, arm: Arm, data: bytes) -> None:
        _, _, frame, wrench = wire.read_wrench(data)
        arm.pipeline.set_tool_wrench(wrench, frame)

    def _on_reference(self, arm: Arm, data: bytes) -> None:
        arm.pipeline.set_reference(*wire.read_reference(data))

    def _on_controller(self, arm: Arm, data: bytes) -> None:
        time, names, q, v, a, factor = wire.read_controller_state(data, self._has_scaling)
        time = time or self._now().nanoseconds * 1e-9
        arm.pipeline.set_controller_state(time, names, q, v, a, factor)

    def _on_imu(self, arm: Arm, data: bytes) -> None:
        frame, orientation, acceleration = wire.read_imu(data)
        arm.pipeline.set_imu(orientation, acceleration, frame)

    def _on_force_sensor(self, arm: Arm, data: bytes) -> None:
        stamp, _, frame, reading = wire.read_wrench(data)
        contact = arm.sensor.compensate(arm.current().position, reading, frame)
        # The URDF's name and not its alias, since that is the one that TF is sure to know.
        frame = arm.pipeline.robot.frame_name(frame)
        if frame != self._sensor_frame:
            self._sensor_frame, self._sensor_writer = frame, wire.WrenchWriter(frame)
        self._compensated.handle.publish_raw(self._sensor_writer.write(stamp, contact))
