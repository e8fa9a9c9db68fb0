"""The guarded move, over DDS, on a geared UR5e in MuJoCo that nobody has calibrated."""

import math

import numpy as np
import pytest
from cell import ROBOT, Cell
from plans import UR_POSE
from pytest import approx
from ros_harness import joint_state, seconds_of
from stand_ins import ForwardController, TrajectoryController, add_passthrough_controller

# isort: split
from action_msgs.msg import GoalStatus
from robot_statics_msgs.msg import GuardEvent
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robot_statics.control.force_guard import GuardState, TripCause
from robot_statics.messages.conversions import fill_time
from robot_statics.sim.arm import Plane

DOWN, UP = (0, 0, -0.01), (0, 0, 1)


@pytest.fixture(scope="module")
def running_cell():
    with Cell() as cell:
        cell.exercise()
        yield cell
        assert "Traceback" not in cell.process.log


@pytest.fixture
def cell(running_cell):
    running_cell.guard(0)
    running_cell.arm.plane = running_cell.controller.deceleration = None
    del running_cell.manager.controllers[1:]
    running_cell.manager.switch(running_cell.controller, "active")
    running_cell.move(running_cell.through([UR_POSE + 0.02], 0.5))
    return running_cell


def put_table(cell, gap):
    cell.arm.plane = Plane(cell.arm.tool_pose()[:3, 3] - [0, 0, gap], 20_000)
    return cell.arm.tool_pose()[2, 3] - gap


def run_into_table(cell, before_step=lambda: None):
    """Go on until the guard trips, at the pace of real time once the tool is on the table."""
    cell.run(3, batch=5, until=lambda: before_step() or np.linalg.norm(cell.arm.plane_force) > 0)
    cell.run_paced(3, cell.trip, before_step)
    assert cell.trip().cause == GuardEvent.FORCE
    return cell.trip()


def touch_table(cell):
    """Trip the guard with a goal, and return the event."""
    put_table(cell, 0.003)
    assert cell.guard(15, UP, "base_link").success
    result = cell.send_goal(cell.straight(DOWN, 3))
    event = run_into_table(cell)
    assert cell.reply(result).status == GoalStatus.STATUS_CANCELED
    cell.events.clear()
    return event


class PointSender:
    """Sends the next point of a descent at a fixed rate, as MoveIt Servo does."""

    def __init__(self, cell, rate, send):
        self._cell, self._period, self._send = cell, 1 / rate, send
        self._origin, self._start_time = cell.controller.position, cell.time
        self._velocity = np.linalg.solve(cell.arm.jacobian(), [*DOWN, 0, 0, 0])
        self._next_time = cell.time

    def __call__(self):
        if self._cell.time >= self._next_time:
            self._next_time += self._period
            horizon = 2 * self._period
            q = self._origin + self._velocity * (self._cell.time + horizon - self._start_time)
            point = JointTrajectoryPoint(positions=q.tolist(), velocities=self._velocity.tolist())
            fill_time(point.time_from_start, horizon)
            self._send(JointTrajectory(joint_names=ROBOT.joints, points=[point]))


def test_the_message_has_a_constant_for_each_state_and_cause():
    constants = {name: x for name, x in vars(GuardEvent).items() if isinstance(x, int)}
    assert constants == {member.name: member.value for member in (*GuardState, *TripCause)}


@pytest.mark.parametrize("direction", [UP, (0, 0, 0)], ids=["along", "any"])
def test_a_goal_is_cancelled_at_a_table_before_twenty_newtons(cell, direction):
    height = put_table(cell, 0.01)
    assert cell.guard(15, direction, "base_link").success
    armed = cell.events[-1]
    assert (armed.state, armed.controller, armed.threshold) == (armed.ARMED, "/arm", 15)
    result = cell.send_goal(cell.straight(DOWN, 3))
    event = run_into_table(cell)
    assert 10 < cell.true_force[round(seconds_of(event) * 1000)] < 20
    assert event.header.frame_id == ROBOT.root_frame
    assert event.tool_pose.position.z == approx(height, abs=0.001)
    assert event.force.z > 0
    assert math.hypot(event.force.x, event.force.y, event.force.z) > 10
    assert cell.reply(result).status == GoalStatus.STATUS_CANCELED
    assert not cell.controller.by_topic
    assert cell.move(cell.straight(np.negative(DOWN), 0.5)) == GoalStatus.STATUS_SUCCEEDED


def test_a_trajectory_that_came_by_topic_is_stopped_too(cell):
    put_table(cell, 0.005)
    assert cell.guard(15, UP, "base_link", "arm").success
    publisher, plan = (
        cell.publisher(JointTrajectory, "arm/joint_trajectory"),
        cell.straight(DOWN, 3),
    )
    cell.until(lambda: cell.controller.by_topic or publisher.publish(plan))
    run_into_table(cell)
    cell.run(1)
    cell.controller.by_topic.clear()
    assert (cell.controller.is_moving, cell.controller.state) == (False, "active")
    assert 10 < np.linalg.norm(cell.arm.plane_force) < 20


@pytest.mark.parametrize(
    ("transport", "rate"),
    [
        ("topic", 25),
        pytest.param("action", 20, marks=pytest.mark.slow),
        *(pytest.param("topic", rate, marks=pytest.mark.slow) for rate in (20, 30, 100, 500)),
    ],
)
def test_a_streaming_sender_is_stopped_by_deactivation(cell, transport, rate):
    put_table(cell, 0.003)
    assert cell.guard(15, UP, "base_link").success
    publisher = cell.publisher(JointTrajectory, "arm/joint_trajectory", readers=2)
    send = publisher.publish if transport == "topic" else cell.send_goal_async
    start_time, sender = cell.time, PointSender(cell, rate, send)
    event = run_into_table(cell, sender)
    cell.run_paced(0.2, before_step=sender)
    print(f"{transport} at {rate} Hz: peak of {cell.get_peak_force(start_time):.1f} N")
    assert cell.get_peak_force(start_time) < 30
    assert (cell.controller.state, "deactivated /arm" in event.reason) == ("inactive", True)
    cell.manager.switch(cell.controller, "active")
    assert cell.move(cell.straight(np.negative(DOWN), 0.5)) == GoalStatus.STATUS_SUCCEEDED


@pytest.mark.slow
def test_a_controller_of_effort_interfaces_is_held_and_never_deactivated(cell, monkeypatch):
    interfaces = [f"{joint}/effort" for joint in ROBOT.joints]
    monkeypatch.setattr(cell.controller, "command_interfaces", interfaces)
    put_table(cell, 0.003)
    assert cell.guard(15, UP, "base_link").success
    publisher = cell.publisher(JointTrajectory, "arm/joint_trajectory", readers=2)
    start_time, sender = cell.time, PointSender(cell, 25, publisher.publish)
    event = run_into_table(cell, sender)
    cell.run_paced(0.6, before_step=sender)
    print(f"effort interfaces: peak of {cell.get_peak_force(start_time):.1f} N")
    assert cell.get_peak_force(start_time) < 30
    assert (cell.controller.state, "cannot deactivate /arm" in event.reason) == ("active", True)


def test_deeper_goals_are_stopped_until_the_tool_has_retreated(cell):
    start_time, first = cell.time, touch_table(cell)
    for _ in range(2):
        result = cell.send_goal(cell.straight(DOWN, 0.6))
        cell.run_paced(1, cell.trip)
        assert cell.reply(result).status == GoalStatus.STATUS_CANCELED
        assert (cell.trip().cause, cell.trip().tool_pose) == (GuardEvent.FORCE, first.tool_pose)
        cell.events.clear()
    print(f"deeper goals: peak of {cell.get_peak_force(start_time):.1f} N")
    assert cell.get_peak_force(start_time) < 30
    assert "guard is tripped" in cell.set_parameters({"effort.gain": 2}).reason
    assert cell.move(cell.straight(np.negative(DOWN), 0.5)) == GoalStatus.STATUS_SUCCEEDED
    cell.arm.plane = None
    assert cell.move(cell.straight(DOWN, 1)) == GoalStatus.STATUS_SUCCEEDED


def test_another_controller_that_presses_on_is_deactivated(cell):
    touch_table(cell)
    cell.manager.switch(cell.controller, "inactive")
    other = ForwardController(cell.manager, "jog", ROBOT.joints, "active", "position")
    step = np.linalg.solve(cell.arm.jacobian(), [*DOWN, 0, 0, 0]) * cell.arm.period

    def jog():
        cell.controller.position = cell.controller.position + step * (other.state == "active")

    start_time = cell.time
    cell.run_paced(1, cell.trip, jog)
    print(f"another controller: peak of {cell.get_peak_force(start_time):.1f} N")
    assert (other.state, "deactivated /jog" in cell.trip().reason) == ("inactive", True)
    assert cell.get_peak_force(start_time) < 30


def test_tripped_is_published_once_a_decelerating_arm_has_stopped(cell):
    cell.controller.deceleration = 0.05
    assert cell.guard(15, UP, "base_link").success
    cell.send_goal(cell.straight(DOWN, 3))
    cell.run(0.5)
    cell.states.publish(joint_state(cell.time + 0.001, ROBOT.joints, cell.arm.position))
    start_time = cell.time
    cell.run_paced(2, cell.trip)
    assert cell.time - start_time > 0.3
    assert np.linalg.norm(cell.arm.jacobian()[:3] @ cell.arm.velocity) < 0.001
    assert cell.controller.state == "active"


def test_deceleration_into_a_table_is_cut_short(cell):
    cell.controller.deceleration, start_time = 0.05, cell.time
    touch_table(cell)
    print(f"deceleration: peak of {cell.get_peak_force(start_time):.1f} N")
    assert cell.get_peak_force(start_time) < 30
    assert (cell.controller.is_moving, cell.controller.state) == (False, "active")


def test_goals_are_cancelled_while_a_tripped_guard_has_no_joint_states(cell):
    touch_table(cell)
    cell.tell_time(cell.time + 0.15)
    result = cell.reply(cell.send_goal_async(cell.straight(DOWN, 3))).get_result_async()
    assert cell.reply(result).status == GoalStatus.STATUS_CANCELED
    cell.run(0.2)


def test_a_passthrough_controller_is_named_in_the_refusal_and_the_diagnostic(cell):
    cell.manager.switch(cell.controller, "inactive")
    add_passthrough_controller(cell.manager, "passthrough", ROBOT.joints)
    reply = cell.guard(15)
    assert (reply.success, "is /passthrough" in reply.message) == (False, True)
    status = cell.diagnostic("is /passthrough", meanwhile=cell.step)
    assert status.level == status.WARN


@pytest.mark.parametrize("count", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_free_approaches_do_not_trip_it(cell, rng, count):
    for index in range(count):
        cell.move(cell.through([UR_POSE + rng.uniform(-0.4, 0.4, 6)], 1.5))
        assert cell.guard(15, UP if index % 2 else (0, 0, 0), "base_link").success
        assert cell.move(cell.straight(DOWN, 3)) == GoalStatus.STATUS_SUCCEEDED, cell.trip()
        assert cell.guard(0).success
        assert cell.events[-1].state == GuardEvent.DISARMED


def test_it_trips_when_it_cannot_feel_or_cannot_stop(cell):
    def lose_effort():
        cell.step()
        cell.states.publish(joint_state(cell.time + 0.001, ROBOT.joints, cell.arm.position))

    for fault, cause in (
        (lose_effort, GuardEvent.WITHHELD),
        (lambda: cell.tell_time(cell.time + 0.15), GuardEvent.SILENCE),
        (lambda: cell.manager.switch(cell.controller, "inactive"), GuardEvent.CONTROLLER),
    ):
        cell.run(0.5)
        assert cell.guard(15).success
        result = cell.send_goal(cell.straight(DOWN, 3))
        assert cell.until(lambda: fault() or cell.trip()).cause == cause  # noqa: B023
        is_aborted = cause == GuardEvent.CONTROLLER
        expected = GoalStatus.STATUS_ABORTED if is_aborted else GoalStatus.STATUS_CANCELED
        assert cell.reply(result).status == expected


def test_it_refuses_to_arm_unless_it_can_stop_this_arm(cell):
    TrajectoryController(cell.manager, "idle", ROBOT.joints, UR_POSE, "inactive")
    TrajectoryController(cell.manager, "other", ["knee"], [0])
    assert cell.guard(30).success
    for request, words in (
        ({"controller": "ram"}, "Did you mean '/arm'"),
        ({"controller": "idle"}, "/idle is inactive"),
        ({"controller": "other"}, "moves knee"),
        ({"controller": "far/arm"}, "Cannot reach"),
        ({"controller": "no name"}, "not a controller's name"),
        ({"frame": "nowhere", "direction": UP}, "Unknown frame"),
        ({"force": math.nan}, "force"),
        ({"force": -1}, "force"),
    ):
        cell.run(0.02)
        reply = cell.guard(**{"force": 15} | request)
        assert (reply.success, words in reply.message) == (False, True), reply.message
    assert "guard is armed" in cell.set_parameters({"effort.gain": 2}).reason
    # The guard that was armed is still in force, until the node stops.
    result = cell.send_goal(cell.straight(DOWN, 3))
    assert cell.process.stop() == 0
    assert cell.reply(result).status == GoalStatus.STATUS_CANCELED
    assert (cell.trip().cause, cell.trip().threshold) == (GuardEvent.SHUTDOWN, 30)
