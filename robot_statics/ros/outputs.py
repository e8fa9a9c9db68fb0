"""The topics that answer each joint state. What nobody subscribes to is not computed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

from geometry_msgs.msg import Point, TransformStamped, Vector3Stamped, WrenchStamped
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, Header
from visualization_msgs.msg import Marker, MarkerArray

from robot_statics.estimation.contact import Contact
from robot_statics.estimation.weighing import PayloadEstimate
from robot_statics.messages import wire
from robot_statics.messages.conversions import (
    fill,
    fill_contact,
    fill_header,
    fill_payload_estimate,
    fill_pose,
)
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.pipeline.step import Outputs, Pipeline
from robot_statics.ros import middleware
from robot_statics.ros.middleware import own_messages, tf_messages
from robot_statics.views.markers import marker_shapes
from robot_statics.views.shapes import Shape

# Topic: its type, and where its value is in the step's outputs.
_TOPICS = {
    "external_wrench": (WrenchStamped, "estimate.wrench"),
    "external_force": (Vector3Stamped, "estimate.force"),
    "guiding_wrench": (WrenchStamped, "guiding_wrench"),
    "external_torque": (JointState, "estimate.external_torque"),
    "gravity_torque": (JointState, "gravity_torque"),
    "holding_torque": (JointState, "holding_torque"),
    "feedforward_torque": (JointState, "feedforward_torque"),
    **({"estimate": (own_messages.Estimate, "estimate")} if own_messages else {}),
}
_MARKER_PERIOD = 0.1  # s
_MARKER_TYPES = {
    "arrow": Marker.ARROW,
    "sphere": Marker.SPHERE,
    "line": Marker.LINE_STRIP,
    "text": Marker.TEXT_VIEW_FACING,
}
_Route = tuple[Callable[[Outputs], Any], Callable[[bytes, Any], bytes], Callable[[bytes], None]]


class OutputTopics:
    """Publishes torques and the estimate, as bytes. A withheld value is not sent."""

    def __init__(self, node: Node, may_guide: Callable[[], bool]) -> None:
        self._may_guide = may_guide
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", middleware.STREAM)
            for name, (kind, _) in _TOPICS.items()
        }
        self._robot: Robot | None = None
        self._routes: list[tuple[Callable[[], int], _Route]] = []
        self._subscribed: list[_Route] = []

    def look_for_subscribers(self, robot: Robot) -> None:
        """Choose what ``publish`` sends from now on, and for which robot."""
        if robot is not self._robot:
            self._robot = robot
            self._routes = [self._route(name, robot) for name in _TOPICS]
        self._subscribed = [route for count, route in self._routes if count()]

    def publish(self, stamp: bytes, outputs: Outputs) -> None:
        """Answer one joint state."""
        for read, write, send in self._subscribed:
            value = read(outputs)
            if value is not None:
                send(write(stamp, value))

    def stop_guiding(self, now: Callable[[], Time]) -> None:
        """Send a guiding wrench of zero, since an admittance controller keeps the last one."""
        if self._count_subscribers("guiding_wrench"):
            frame = self._robot.tool_frame if self._robot else ""
            header = Header(stamp=now().to_msg(), frame_id=frame)
            self._publishers["guiding_wrench"].publish(WrenchStamped(header=header))

    def _count_subscribers(self, name: str) -> int:
        """Return a topic's subscriber count, or 0 if its command must not be sent."""
        is_allowed = name != "guiding_wrench" or self._may_guide()
        return self._publishers[name].handle.get_subscription_count() if is_allowed else 0

    def _route(self, name: str, robot: Robot) -> tuple[Callable[[], int], _Route]:
        kind, place = _TOPICS[name]
        if kind is JointState:
            write: Any = wire.EffortWriter(robot.joints).write
        elif kind is WrenchStamped:
            write = wire.WrenchWriter(robot.tool_frame).write
        elif kind is Vector3Stamped:
            write = wire.WrenchWriter(robot.root_frame).write
        else:
            write = wire.EstimateWriter(robot.tool_frame).write
        handle = self._publishers[name].handle
        return partial(self._count_subscribers, name), (
            attrgetter(place),
            write,
            handle.publish_raw,
        )


class TouchTopics:
    """``~/contact`` and ``~/payload_estimate``, which are sent when the estimator has news.

    Attributes:
        contact: The last one that was dealt with.
    """

    def __init__(self, node: Node) -> None:
        self.contact: Contact | None = None
        self._weighed: PayloadEstimate | None = None
        self._contacts = self._weights = None
        if own_messages:
            qos = middleware.STREAM
            self._contacts = node.create_publisher(own_messages.Contact, "~/contact", qos)
            self._weights = node.create_publisher(
                own_messages.PayloadEstimate, "~/payload_estimate", qos
            )

    def publish_contact(self, pipeline: Pipeline, time: float) -> None:
        """Send the estimator's contact, found at the stamp ``time``."""
        self.contact = contact = pipeline.estimator.contact
        if contact and self._contacts and self._contacts.get_subscription_count():
            message = fill_header(own_messages.Contact(), time, pipeline.robot.root_frame)
            self._contacts.publish(fill_contact(message, contact))

    def offer_payload(self, pipeline: Pipeline) -> None:
        """Send the estimator's payload estimate, if it is new and someone listens."""
        if self._weights and self._weights.get_subscription_count():
            before, self._weighed = self._weighed, pipeline.estimator.payload_estimate
            if (weighed := self._weighed) and weighed is not before:
                message = own_messages.PayloadEstimate()
                fill_header(message, weighed.time, pipeline.robot.tool_frame)
                self._weights.publish(fill_payload_estimate(message, weighed))


class FrameTopic:
    """``/tf_static`` for the robot file's ``frames``, which robot_state_publisher does not know."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._robot: Robot | None = None
        self._publisher: Any = None

    def offer(self, robot: Robot) -> None:
        """Send a robot's added frames, unless it is the last robot or has none."""
        is_new, self._robot = robot is not self._robot, robot
        if not (is_new and tf_messages and (frames := robot.settings["frames"])):
            return
        message = tf_messages.TFMessage()
        for name, entry in frames.items():
            parent = robot.frame_name(entry["parent"])
            link = TransformStamped(header=Header(frame_id=parent), child_frame_id=name)
            pose = link.transform
            fill_pose(pose.translation, pose.rotation, robot.fixed_placement(name, parent))
            message.transforms.append(link)
        if self._publisher is None:
            self._publisher = self._node.create_publisher(
                type(message), "/tf_static", middleware.LATCHED
            )
        self._publisher.publish(message)


class CommandTopic:
    """``~/effort_command``, which exists only when the command is turned on."""

    def __init__(self, node: Node, size: int) -> None:
        self._publisher = node.create_publisher(
            Float64MultiArray, "~/effort_command", middleware.STREAM
        )
        self._write = wire.ArrayWriter(size).write

    def publish(self, torque: Array | None) -> None:
        """Send a torque, if there is one."""
        if torque is not None:
            self._publisher.handle.publish_raw(self._write(torque))


class MarkerTopic:
    """``~/markers``, drawn in small slices that the stream fits in between joint states.

    On a thread of its own, a picture would delay the stream for its whole length.

    Attributes:
        is_drawing: Whether a picture is under way.
    """

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(MarkerArray, "~/markers", middleware.OCCASIONAL)
        self._slices: Iterator[bool] = iter(())
        self._due = 0.0
        self.is_drawing = False

    def offer(self, now: float, pipeline: Pipeline, outputs: Outputs) -> None:
        """Start a picture of these outputs, if one is due at ``now`` and someone is watching."""
        if now >= self._due and not self.is_drawing:
            self._due = now + _MARKER_PERIOD
            if self._publisher.get_subscription_count():
                self._slices = self._draw(pipeline.robot, outputs, pipeline.estimator.contact)
                self.is_drawing = True

    def go_on(self) -> None:
        """Do the next slice. After the last, the picture replaces the one before."""
        self.is_drawing = False  # Also if the slice fails.
        self.is_drawing = next(self._slices, False)

    def _draw(self, robot: Robot, outputs: Outputs, contact: Contact | None) -> Iterator[bool]:
        # A zero stamp asks for the newest transform; the root link's is not tied to a sample.
        header = Header(frame_id=robot.root_frame)
        markers = [Marker(header=header, ns="previous", action=Marker.DELETEALL)]
        for shape in marker_shapes(robot, outputs.position, outputs.estimate, contact):
            yield True
            markers.append(_marker(shape, header))
            yield True
        self._publisher.publish(MarkerArray(markers=markers))


def _marker(shape: Shape, header: Header) -> Marker:
    marker = Marker(header=header, ns=shape.group, id=shape.index, text=shape.text)
    marker.type = _MARKER_TYPES[shape.kind]
    marker.points = [fill(Point(), point) for point in shape.points]
    marker.lifetime.sec = 1  # A force must not stay on the screen once the node is silent.
    fill(marker.pose.position, shape.position)
    fill(marker.pose.orientation, shape.orientation)
    fill(marker.scale, shape.scale)
    fill(marker.color, shape.color, "rgba")
    return marker
