"""A motion as messages and files, written without robot_statics; and a robot fitted to one."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

import robot_statics as rs
from benchmarks.speed.arms import PERIOD, Arm, Motion

START = 1_700_000_000  # s, the first stamp of every recording
_TYPES = get_typestore(Stores.ROS2_JAZZY)
_JOINT_STATE = "sensor_msgs/msg/JointState"


def joint_states(subject: Arm, motion: Motion) -> list[bytes]:
    """Return each sample as a serialised JointState, with no stamp yet."""
    stamp = _TYPES.types["builtin_interfaces/msg/Time"](0, 0)
    header = _TYPES.types["std_msgs/msg/Header"](stamp, "")
    message, names = _TYPES.types[_JOINT_STATE], subject.names
    return [
        bytes(_TYPES.serialize_cdr(message(header, names, *sample), _JOINT_STATE))
        for sample in zip(motion.q, motion.v, motion.effort, strict=True)
    ]


def stamped(message: bytes, nanoseconds: int) -> bytes:
    """Return a serialised message with the time at its front replaced."""
    return message[:4] + struct.pack("<iI", *divmod(nanoseconds, 10**9)) + message[12:]


def write_bag(path: Path, subject: Arm, motion: Motion, seconds: float) -> Path:
    """Write an MCAP bag that repeats a motion for ``seconds``."""
    messages = joint_states(subject, motion)
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
        topic = bag.add_connection("/joint_states", _JOINT_STATE, typestore=_TYPES)
        for row, nanoseconds in _repeated(motion, seconds):
            bag.write(topic, nanoseconds, stamped(messages[row], nanoseconds))
    return path


def write_csv(path: Path, subject: Arm, motion: Motion, seconds: float) -> Path:
    """Write a CSV recording that repeats a motion for ``seconds``."""
    fields = ("position", "velocity", "effort")
    head = ["time", *(f"{name}.{field}" for field in fields for name in subject.names)]
    values = np.hstack([motion.q, motion.v, motion.effort]).round(7).tolist()
    lines = [",".join(map(str, row)) for row in values]
    with path.open("w") as file:
        print(*head, sep=",", file=file)
        file.writelines(f"{ns / 1e9:.3f},{lines[row]}\n" for row, ns in _repeated(motion, seconds))
    return path


def recording_of(motion: Motion) -> rs.Recording:
    """Return what a driver would report of a motion."""
    return rs.Recording(motion.time, motion.q, motion.v, motion.effort)


def calibrated_robot(subject: Arm, folder: Path) -> Path:
    """Return a robot file that was fitted to free motion with friction."""
    robot_file = folder / f"{subject.urdf.stem}_calibrated.yaml"
    if not robot_file.exists():
        robot = rs.load_robot(subject.urdf, {"effort.gain": 1})
        free = subject.motion(PERIOD, 250, push=False, friction=True, seed=1)
        rs.save_robot(rs.calibrate(robot, recording_of(free)).robot, robot_file)
    return robot_file


def _repeated(motion: Motion, seconds: float) -> Iterator[tuple[int, int]]:
    step = round(motion.time[1] * 1e9)
    for index in range(round(seconds / motion.time[1])):
        yield index % len(motion.time), START * 10**9 + index * step
