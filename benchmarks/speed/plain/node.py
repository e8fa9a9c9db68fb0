"""The usual node: typed messages on the default executor. Arguments: URDF, tool frame."""

import contextlib
import sys

import numpy as np
import rclpy
from geometry_msgs.msg import WrenchStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState

from benchmarks.speed.plain.step import PlainEstimator


class PlainNode(Node):
    """Publishes gravity torque and the tool's wrench for every joint state."""

    def __init__(self, urdf: str, tool: str) -> None:
        super().__init__("robot_statics")
        self.estimator, self.tool = PlainEstimator(urdf, tool), tool
        self.gravity = self.create_publisher(JointState, "~/gravity_torque", 10)
        self.wrench = self.create_publisher(WrenchStamped, "~/external_wrench", 10)
        self.create_subscription(JointState, "joint_states", self.answer, qos_profile_sensor_data)

    def answer(self, state: JointState) -> None:
        """Answer one joint state."""
        order = [state.name.index(name) for name in self.estimator.names]
        q, v, effort = (np.array(x)[order] for x in (state.position, state.velocity, state.effort))
        stamp = state.header.stamp
        values = self.estimator.step(stamp.sec + 1e-9 * stamp.nanosec, q, v, effort).tolist()

        gravity = JointState(name=self.estimator.names, effort=self.estimator.gravity(q).tolist())
        gravity.header.stamp = stamp
        self.gravity.publish(gravity)

        wrench = WrenchStamped()
        wrench.header.stamp, wrench.header.frame_id = stamp, self.tool
        force, torque = wrench.wrench.force, wrench.wrench.torque
        force.x, force.y, force.z, torque.x, torque.y, torque.z = values
        self.wrench.publish(wrench)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(PlainNode(*sys.argv[1:3]))
