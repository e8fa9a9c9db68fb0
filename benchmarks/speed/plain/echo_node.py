"""The floor for any Python node: bytes in, bytes out, on the fastest executor, no computing.

Its argument is a pickle of ``{topic: (message type, serialised message)}``.
"""

import contextlib
import pickle
import sys
from pathlib import Path

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.experimental import EventsExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState


def main() -> None:
    """Answer each joint state with the given messages, under its stamp."""
    rclpy.init()
    node = rclpy.create_node("robot_statics")
    outputs = [
        (node.create_publisher(kind, topic, 100), data[12:])
        for topic, (kind, data) in pickle.loads(Path(sys.argv[1]).read_bytes()).items()
    ]

    def answer(state: bytes) -> None:
        for publisher, body in outputs:
            publisher.publish(state[:12] + body)

    qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(JointState, "joint_states", answer, qos, raw=True)
    executor = EventsExecutor()
    executor.add_node(node)
    while rclpy.ok():
        executor.spin_once(0.1)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        main()
