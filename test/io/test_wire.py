"""The hand-written message code against rclpy's own serialiser."""

from types import SimpleNamespace

import numpy as np
import pytest

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.estimate import Estimate
from robot_statics.messages import wire
from robot_statics.validation.status import Status

serialization = pytest.importorskip("rclpy.serialization")
JointState = pytest.importorskip("sensor_msgs.msg").JointState
WrenchStamped = pytest.importorskip("geometry_msgs.msg").WrenchStamped
Float64MultiArray = pytest.importorskip("std_msgs.msg").Float64MultiArray
Imu = pytest.importorskip("sensor_msgs.msg").Imu
trajectory_msgs = pytest.importorskip("trajectory_msgs.msg")
serialize, deserialize = serialization.serialize_message, serialization.deserialize_message

SECONDS, NANOSECONDS = 1_790_000_000, 123_456_789
STAMP = wire.stamp_at(SECONDS * 10**9 + NANOSECONDS)


def stamped(message, frame=""):
    message.header.stamp.sec, message.header.stamp.nanosec = SECONDS, NANOSECONDS
    message.header.frame_id = frame
    return message


def joint_state(rng, names, lengths, frame=""):
    position, velocity, effort = (rng.normal(size=length).tolist() for length in lengths)
    return stamped(
        JointState(name=names, position=position, velocity=velocity, effort=effort),
        frame,
    )


def random_joint_state(rng):
    names = ["é" * rng.integers(2) + "j" * rng.integers(9) for _ in range(rng.integers(8))]
    return joint_state(rng, names, rng.choice([0, 1, len(names)], 3), "f" * rng.integers(9))


def wrench_message(values, frame):
    message = stamped(WrenchStamped(), frame)
    force, torque = message.wrench.force, message.wrench.torque
    force.x, force.y, force.z, torque.x, torque.y, torque.z = values.tolist()
    return message


def big_endian(message, kind):
    typesys = pytest.importorskip("rosbags.typesys")
    store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    copy = SimpleNamespace()
    for name, field in message.get_fields_and_field_types().items():
        value = getattr(message, name)
        setattr(copy, name, np.array(value) if field == "sequence<double>" else value)
    return bytes(store.serialize_cdr(copy, kind, little_endian=False))


def assert_reads_as(sample, message):
    stamp, time, names, *arrays = sample
    sent = message.header.stamp
    assert stamp == wire.stamp_at(sent.sec * 10**9 + sent.nanosec) or sent.nanosec >= 10**9
    assert time == sent.sec + sent.nanosec * 1e-9
    assert names == tuple(message.name)
    for array, field in zip(
        arrays, (message.position, message.velocity, message.effort), strict=True
    ):
        if len(field):
            assert array.dtype == float
            np.testing.assert_array_equal(array, field)
        else:
            assert array is None


def test_reads_any_joint_state_in_either_byte_order(rng):
    reader = wire.JointStateReader()
    for _ in range(300):
        message = random_joint_state(rng)
        assert_reads_as(reader.read(serialize(message)), message)
    for _ in range(10):
        message = random_joint_state(rng)
        assert_reads_as(reader.read(big_endian(message, "sensor_msgs/msg/JointState")), message)


def test_alternating_publishers_of_equal_size_keep_their_own_layouts(rng):
    reader = wire.JointStateReader()
    publishers = [
        (["a", "b"], (2, 2, 0)),
        (["b", "a"], (2, 2, 0)),
        (["c", "d"], (2, 1, 1)),
    ]
    first = [reader.read(serialize(joint_state(rng, *sender)))[2] for sender in publishers]
    for sender, names in 3 * list(zip(publishers, first, strict=True)):
        message = joint_state(rng, *sender)
        sample = reader.read(serialize(message))
        assert_reads_as(sample, message)
        assert sample[2] is names


def test_unstamped_joint_state_has_time_zero():
    assert wire.JointStateReader().read(serialize(JointState()))[1:] == (
        0.0,
        (),
        None,
        None,
        None,
    )


def test_cut_messages_are_refused_and_trailing_bytes_ignored(rng):
    reader = wire.JointStateReader()
    message = joint_state(rng, ["shoulder", "elbow"], (2, 2, 2))
    state, wrench = serialize(message), serialize(wrench_message(np.ones(6), "tool0"))
    assert_reads_as(reader.read(state + b"\xff" * 11), message)
    for read, data in [(reader.read, state), (wire.read_wrench, wrench)]:
        for size in range(len(data)):
            with pytest.raises(RobotStaticsError):
                read(data[:size])
    with pytest.raises(RobotStaticsError, match="limit"):
        reader.read(state + bytes(wire.MAX_MESSAGE_BYTES))


def test_corrupt_joint_states_are_refused_or_read_as_rclpy_reads_them(rng):
    reader = wire.JointStateReader()
    accepted = 0
    for _ in range(3000):
        clean = serialize(random_joint_state(rng))
        reader.read(clean)
        data = bytearray(clean)
        for index in rng.choice([0, 1, *range(4, len(data))], rng.integers(1, 4)):
            data[index] = rng.choice([0, 1, 2, 8, 255, rng.integers(256)])
        try:
            sample = reader.read(bytes(data))
        except RobotStaticsError:
            continue
        assert_reads_as(sample, deserialize(bytes(data), JointState))
        accepted += 1
    assert 300 < accepted < 2700


@pytest.mark.parametrize("frame", ["f" * length for length in range(9)])
def test_wrench_both_ways(rng, frame):
    values = rng.normal(size=6)
    message = wrench_message(values, frame)
    assert deserialize(wire.WrenchWriter(frame).write(STAMP, values), WrenchStamped) == message
    for data in (
        serialize(message),
        big_endian(message, "geometry_msgs/msg/WrenchStamped"),
    ):
        *header, wrench = wire.read_wrench(data)
        assert header == [STAMP, SECONDS + NANOSECONDS * 1e-9, frame]
        np.testing.assert_array_equal(wrench, values)


def test_many_alike_read_as_each_alone(rng):
    reader = wire.JointStateReader()
    for _ in range(20):
        first = random_joint_state(rng)
        sizes = [len(first.position), len(first.velocity), len(first.effort)]
        messages = [joint_state(rng, first.name, sizes) for _ in range(3)]
        messages[1].header.stamp.sec = -5
        for pack in serialize, lambda message: big_endian(message, "sensor_msgs/msg/JointState"):
            time, names, arrays = reader.read_alike([pack(message) for message in messages])
            for row, message in enumerate(messages):
                rows = [None if values is None else values[row] for values in arrays]
                assert_reads_as((reader.read(pack(message))[0], time[row], names, *rows), message)
    swapped = [serialize(joint_state(rng, list(names), (2, 2, 2))) for names in ("ab", "ab", "ba")]
    assert reader.read_alike(swapped) is None
    assert reader.read_alike([swapped[0], swapped[0][:-1]]) is None


def random_point(rng):
    fields = ("positions", "velocities", "accelerations", "effort")
    arrays = {field: rng.normal(size=rng.integers(4)).tolist() for field in fields}
    return trajectory_msgs.JointTrajectoryPoint(**arrays)


def random_names(rng):
    return ["j" * rng.integers(9) for _ in range(rng.integers(4))]


def content(names, point):
    return [list(names), *map(list, (point.positions, point.velocities, point.accelerations))]


def random_trajectory(rng):
    points = [random_point(rng) for _ in range(rng.integers(1, 3))]
    return trajectory_msgs.JointTrajectory(joint_names=random_names(rng), points=points)


def random_imu(rng):
    message = stamped(Imu(), "f" * rng.integers(9))
    message.orientation.x, message.orientation.w = rng.normal(size=2).tolist()
    message.linear_acceleration.z = float(rng.normal())
    for covariance in message.orientation_covariance, message.linear_acceleration_covariance:
        covariance[0] = rng.choice([-1, 0, 0.1])
    return message


def imu_content(message):
    turn, push = message.orientation, message.linear_acceleration
    return [
        message.header.frame_id,
        None if message.orientation_covariance[0] == -1 else [turn.x, turn.y, turn.z, turn.w],
        None if message.linear_acceleration_covariance[0] == -1 else [push.x, push.y, push.z],
    ]


def wrench_content(message):
    parts = message.wrench.force, message.wrench.torque
    return [message.header.frame_id, [getattr(part, axis) for part in parts for axis in "xyz"]]


READERS = {
    "reference": (
        random_trajectory,
        wire.read_reference,
        lambda message: content(message.joint_names, message.points[0]),
    ),
    "imu": (random_imu, wire.read_imu, imu_content),
    "wrench": (
        lambda rng: wrench_message(rng.normal(size=6), "f" * rng.integers(9)),
        lambda data: wire.read_wrench(data)[2:],
        wrench_content,
    ),
}


@pytest.mark.parametrize("kind", READERS)
def test_other_inputs_whole_cut_and_corrupt(rng, kind):
    make, read, content_of = READERS[kind]
    for _ in range(400):
        message = make(rng)
        clean = serialize(message)
        np.testing.assert_equal(list(read(clean)), content_of(message))
        with pytest.raises(RobotStaticsError):
            read(clean[: rng.integers(len(clean) * 2 // 3)])
        data = bytearray(clean)
        data[rng.integers(4, len(data))] = rng.choice([0, 1, 255])
        try:
            found = read(bytes(data))
        except RobotStaticsError:
            continue
        np.testing.assert_equal(list(found), content_of(deserialize(bytes(data), type(message))))


def test_reference_is_read_from_a_trajectory_of_any_length_but_not_an_empty_one(rng):
    message = random_trajectory(rng)
    found = wire.read_reference(serialize(message) + bytes(2 * wire.MAX_MESSAGE_BYTES))
    np.testing.assert_equal(list(found), content(message.joint_names, message.points[0]))
    with pytest.raises(RobotStaticsError, match="no point"):
        wire.read_reference(serialize(trajectory_msgs.JointTrajectory(joint_names=["a"])))


@pytest.mark.parametrize("blind", [0, 1, 6])
@pytest.mark.parametrize("frame", ["tool", "tool0_link"])
def test_written_estimates(rng, frame, blind):
    Message = pytest.importorskip("robot_statics_msgs.msg").Estimate
    writer = wire.EstimateWriter(frame)
    for contact in None, SimpleNamespace(at_tool=True), SimpleNamespace(at_tool=False):
        bars = SimpleNamespace(
            covariance=rng.normal(size=(6, 6)), blind_directions=rng.normal(size=(6, blind)).T
        )
        estimate = Estimate(0.0, rng.normal(size=8), bars, contact)
        expected = stamped(Message(valid=True, contact=bool(contact)), frame)
        expected.away_from_tool = bool(contact and not contact.at_tool)
        expected.wrench = wrench_message(estimate.wrench, "").wrench
        expected.covariance = bars.covariance.ravel()
        expected.blind_directions = [wrench_message(w, "").wrench for w in bars.blind_directions]
        assert deserialize(writer.write(STAMP, estimate), Message) == expected
    withheld = deserialize(
        writer.write(STAMP, Estimate.withheld(0.0, Status.NO_EFFORT, "Why é")), Message
    )
    assert (withheld.valid, withheld.contact, withheld.reason) == (False, False, "Why é")
    assert np.isnan([*wrench_content(withheld)[1], *withheld.covariance]).all()
    assert not withheld.blind_directions
    assert withheld.status == Message.NO_EFFORT


def test_the_message_has_a_constant_for_each_status():
    Message = pytest.importorskip("robot_statics_msgs.msg").Estimate
    constants = {name: value for name, value in vars(Message).items() if isinstance(value, int)}
    assert constants == {status.name: status.value for status in Status}


@pytest.mark.parametrize("count", range(1, 9))
def test_written_efforts_and_arrays(rng, count):
    names = ["j" * (index + 1) for index in range(count)]
    values = rng.normal(size=(count, 2))[:, 0]
    state = deserialize(wire.EffortWriter(names).write(STAMP, values), JointState)
    assert state == stamped(JointState(name=names, effort=values.tolist()))
    array = deserialize(wire.ArrayWriter(count).write(values), Float64MultiArray)
    assert array == Float64MultiArray(data=values.tolist())
