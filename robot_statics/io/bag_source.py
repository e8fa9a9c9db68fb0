"""A recording in a bag: its joint states, force sensor, payloads and robot description."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from os.path import commonpath

import numpy as np

from robot_statics.errors import RobotStaticsError
from robot_statics.io.bag_files import BagFiles
from robot_statics.io.bag_tracks import ImuTrack, PayloadTrack, SensorTrack, find_imu, find_sensor
from robot_statics.io.burst_stamps import EvenClock
from robot_statics.io.columns import choose_topic
from robot_statics.io.source import BLOCK_SAMPLES, Source
from robot_statics.io.units import check_recorded_positions
from robot_statics.messages import wire
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver, JointMatcher
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Recording

MAX_LISTS = 1000
_BLOCK_BYTES = 10_000_000
_JOINT_STATE = "sensor_msgs/msg/JointState"
_INERTIA = "geometry_msgs/msg/InertiaStamped"
_OUR_TORQUES = tuple(
    f"/{kind}_torque" for kind in ("gravity", "holding", "feedforward", "external", "motor")
)


class BagSource(Source):
    """A ROS 1 or ROS 2 bag."""

    def __init__(self, bag: BagFiles, topic: str | None, sensor_topic: str | None) -> None:
        super().__init__(str(bag.path), bag.layout, bag.files)
        self._bag, self._sensor_topic = bag, sensor_topic
        self.problems = bag.problems
        self._skipped: Counter[str] = Counter()
        found = bag.topics(_JOINT_STATE)
        if not found:
            held = f"only {', '.join(bag.types):.1000}" if bag.types else "no messages at all"
            raise RobotStaticsError(
                " ".join(
                    [f"{self.name} has no JointState messages: it holds {held}.", *bag.problems]
                )
            )
        if topic is None:  # A bag of every topic holds the node's own outputs too.
            found = [name for name in found if not name.endswith(_OUR_TORQUES)] or found
        self.topics["joint states"] = choose_topic(self.name, found, topic)

    def description(self) -> str | None:
        """Return the first ``robot_description``, from the joint states' own namespace."""
        topics = self._nearest("std_msgs/msg/String", "robot_description")
        if len(topics) > 1:
            raise RobotStaticsError(
                f"{self.name} describes several robots ({', '.join(topics)}). Set urdf."
            )
        for topic, _, data in self._bag.messages(topics):
            self.topics["description"] = topic
            return str(self._bag.decode(topic, data).data)
        return None

    def blocks(self, robot: Robot) -> Iterator[Recording]:
        """Yield the samples that the node would have answered, with the payloads and the IMU."""
        bag, states = self._bag, self.topics["joint states"]
        sensor = find_sensor(bag, robot, self._sensor_topic, self.problems)
        ours = [topic for topic in bag.types if topic.endswith((*_OUR_TORQUES, "/payload"))]
        nodes = [topic.rpartition("/")[0] for topic in ours]
        nodes += [t.removesuffix("/imu") for t in bag.types if t.endswith("/robot_statics/imu")]
        imu = find_imu(bag, robot, nodes, self.problems)
        tracks = {kind: t for kind, t in (("force sensor", sensor), ("IMU", imu)) if t}
        self.topics.update((kind, track.topic) for kind, track in tracks.items())
        # What the node says that it carried already covers what it was asked to.
        payload_topics = self._nearest(_INERTIA, "/payload") or self._nearest(
            _INERTIA, "/set_payload"
        )
        if len(payload_topics) > 1:
            self.problems.append(
                f"No payload is applied, as there are several: {', '.join(payload_topics)}."
            )
            payload_topics = []
        self.topics.update(("payload", topic) for topic in payload_topics)
        payloads = PayloadTrack(bag, robot, payload_topics, self._skip)
        rows, clock = _JointRows(robot, self._skip), EvenClock(self.problems)
        messages_read = samples = 0
        for recorded, messages in self._batches(states, {t.topic: t for t in tracks.values()}):
            messages_read += len(messages)
            self.fraction_read = messages_read / bag.counts[states]
            if converted := rows.convert(recorded, [bag.as_cdr(states, data) for data in messages]):
                block, arrival = converted
                block = replace(block, time=clock.restamp(block.time, block.position))
                samples += len(arrival)
                check_recorded_positions(self.name, robot, block)
                due = [
                    *payloads.due(block.time, arrival),
                    *(imu.due(arrival, self._skip) if imu else ()),
                ]
                events = tuple(sorted(due, key=lambda event: event[0]))
                wrench = sensor.at(block.time) if sensor else None
                yield replace(block, wrench=wrench, events=events)
        self.problems += [f"Skipped {n} times: {fault}" for fault, n in self._skipped.items()]
        if not samples:
            missing = [joint for joint in robot.joints if joint not in rows.names_seen]
            if rows.names_seen and missing:
                raise self.lacks_joints(missing, rows.names_seen)
            raise RobotStaticsError(
                " ".join([f"{self.name} has no usable joint state.", *self.problems])
            )

    def _batches(
        self, states: str, tracks: dict[str, SensorTrack | ImuTrack]
    ) -> Iterator[tuple[list[int], list[bytes]]]:
        """Yield joint states with their times of recording, and hand the tracks their messages."""
        bag = self._bag
        recorded: list[int] = []
        messages: list[bytes] = []
        size = 0
        for topic, time, data in bag.messages([states, *tracks]):
            if topic == states:
                if len(messages) == BLOCK_SAMPLES or size > _BLOCK_BYTES:
                    yield recorded, messages
                    recorded, messages, size = [], [], 0
                recorded.append(time)
                messages.append(data)
                size += len(data)
            else:
                try:
                    tracks[topic].add(time, bag.as_cdr(topic, data))
                except RobotStaticsError as error:
                    self._skip(error)
        if messages:
            yield recorded, messages

    def _skip(self, error: RobotStaticsError) -> None:
        if len(self._skipped) < 10 or str(error) in self._skipped:
            self._skipped[str(error)] += 1

    def _nearest(self, kind: str, ending: str) -> list[str]:
        """Return the matching topics that share the longest namespace with the joint states."""
        topics = [name for name in self._bag.topics(kind) if name.endswith(ending)]
        own = f"/{self.topics['joint states']}"
        shared = {name: len(commonpath([own, f"/{name}"])) for name in topics}
        return [name for name in topics if shared[name] == max(shared.values())]


class _JointRows:
    """Gives a row for each message that the node would answer, by the node's own matching.

    Attributes:
        names_seen: The joints that the messages have named, by their URDF names if they have any.
    """

    def __init__(self, robot: Robot, skip: Callable[[RobotStaticsError], None]) -> None:
        """``skip`` hears of each malformed message."""
        self._robot, self._skip = robot.copy(), skip  # The matcher moves the other joints.
        self._reader, self._matcher = wire.JointStateReader(), JointMatcher(self._robot)
        self._urdf_names = Driver(robot).names
        self._lists_seen: set[tuple[str, ...]] = set()
        self.names_seen: dict[str, None] = {}

    def convert(
        self, recorded: Sequence[int], messages: Sequence[bytes]
    ) -> tuple[Recording, Array] | None:
        """Return the next messages' rows, if any, and when each was recorded, s.

        Args:
            recorded: When each message was recorded, ns. It stands in for a missing stamp.
            messages: In CDR.
        """
        arrival = np.array(recorded) / 1e9
        with suppress(RobotStaticsError):  # Taking them one by one finds the message at fault.
            if block := self._all_at_once(arrival, messages):
                return block, arrival
        return self._one_by_one(arrival, messages)

    def _all_at_once(self, arrival: Array, messages: Sequence[bytes]) -> Recording | None:
        """Handle the usual case: one publisher that reports the whole arm."""
        alike = self._reader.read_alike(messages)
        if alike is None:
            return None
        stamps, names, arrays = alike
        found = self._matcher.columns(names)
        if found.missing or arrays[0] is None or arrays[0].shape[1] != len(names):
            return None
        reported = {name: arrays[0][:, column] for name, column in found.others.items()}
        if not np.isfinite(list(reported.values())).all():
            return None
        time = np.where(stamps == 0, arrival, stamps)
        self._match(time[-1], names, [None if rows is None else rows[-1] for rows in arrays])
        position = arrays[0].take(found.columns, axis=1)
        velocity, effort = (None if a is None else a.take(found.columns, 1) for a in arrays[1:])
        held = self._robot.state.other_positions
        placed = {name: np.full(len(time), held[name]) for name in held if name in self.names_seen}
        return Recording(time, position, velocity, effort, other_positions=placed | reported)

    def _one_by_one(
        self, arrival: Array, messages: Sequence[bytes]
    ) -> tuple[Recording, Array] | None:
        others, rows = self._robot.joint_map.rest, []
        absent = np.full(len(self._robot.joints), np.nan)
        for recorded, data in zip(arrival.tolist(), messages, strict=True):
            try:
                _, stamp, names, *arrays = self._reader.read(data)
                state = self._match(stamp or recorded, names, arrays)
            except RobotStaticsError as error:
                self._skip(error)
                continue
            if state:
                filled = (absent if values is None else values for values in state)
                now = self._robot.state.other_positions
                rows.append((recorded, stamp or recorded, *filled, [now[name] for name in others]))
        if not rows:
            return None
        arrival, time, position, velocity, effort, placed = map(np.array, zip(*rows, strict=True))
        seen = {name: placed[:, i] for i, name in enumerate(others) if name in self.names_seen}
        return Recording(time, position, velocity, effort, other_positions=seen), arrival

    def _match(self, time: float, names: tuple[str, ...], arrays: list) -> tuple | None:
        if names not in self._lists_seen and len(self._lists_seen) < MAX_LISTS:
            self._lists_seen.add(names)
            self.names_seen.update(dict.fromkeys(self._urdf_names.get(n, n) for n in names))
        return self._matcher.match(time, names, *arrays)
