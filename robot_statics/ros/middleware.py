"""How the node uses its ROS installation: QoS, optional packages, and DDS's threads and reach."""

from __future__ import annotations

import contextlib
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Subscriptions are best effort and publishers reliable, so that every peer matches.
_BACKLOG = 200  # At 1 kHz this rides out a fifth of a second without the processor.
EVERY_SAMPLE = QoSProfile(depth=_BACKLOG, reliability=ReliabilityPolicy.BEST_EFFORT)
NEWEST_SAMPLE = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
RECENT_SAMPLES = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
STREAM = QoSProfile(depth=_BACKLOG)
OCCASIONAL = QoSProfile(depth=10)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_DDS_ENVIRONMENT_VARIABLES = (
    "CYCLONEDDS_URI",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "RMW_IMPLEMENTATION",
    "ROS2_EASY_MODE",
    "ROS_DISCOVERY_SERVER",
    "ROS_STATIC_PEERS",
)


def _optional(name: str) -> Any:
    """Return a package that the node can do without, or None where it is not installed."""
    try:
        return import_module(name)
    except ImportError:
        return None


own_messages = _optional("robot_statics_msgs.msg")
own_services = _optional("robot_statics_msgs.srv")
control_messages = _optional("control_msgs.msg")
manager_messages = _optional("controller_manager_msgs.msg")
manager_services = _optional("controller_manager_msgs.srv")
tf_messages = _optional("tf2_msgs.msg")


def defer_dds_timers() -> None:
    """Keep Fast DDS's timer thread from interrupting the thread that publishes.

    Each reliable write wakes it only to reset a heartbeat, and those switches cost a tenth of the
    node's CPU. As a batch thread it has the same share of the processor, but waits for its turn.
    """
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):
            is_timer = (thread / "comm").read_bytes().startswith(b"dds.ev.")
            if is_timer and os.sched_getscheduler(int(thread.name)) == os.SCHED_OTHER:
                os.sched_setscheduler(int(thread.name), os.SCHED_BATCH, os.sched_param(0))


def stay_on_loopback() -> None:
    """Keep this process and its children on this machine, so that no real robot can hear them.

    Call it before ``rclpy.init``.
    """
    for name in _DDS_ENVIRONMENT_VARIABLES:
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_DOMAIN_ID"] = str(215 + os.getpid() % 17)
