"""A node that does nothing but what rclpy does for it, such as following /clock."""

import contextlib

import rclpy
from rclpy.executors import ExternalShutdownException

if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(rclpy.create_node("robot_statics"))
