"""The node, its topics and services: the only place that imports rclpy."""
