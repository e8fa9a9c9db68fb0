"""`~/check_trajectory`, and the examples that talk to a running node or controller."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from node_rig import LEVEL, PERIOD, Rig
from plans import lift
from pytest import approx
from ros_harness import fill_wrench
from small_urdfs import pendulum_urdf

# isort: split
from robot_statics_msgs.srv import CheckTrajectory
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import robot_statics as rs


@pytest.fixture
def weak(rig):
    return rig.load(pendulum_urdf(), {"effort.gain": 1, "limits.effort": 6})


def request(plan=None, mass=0.0, **fields):
    like = JointTrajectory(points=[JointTrajectoryPoint()])
    like.header.frame_id = "base"
    asked = CheckTrajectory.Request(
        trajectory=rs.trajectory_to_message(plan or lift(), like), **fields
    )
    asked.payload.m = mass
    return asked


def check(rig, asked):
    return rig.ask(CheckTrajectory, "check_trajectory", asked)


def long_plan(points):
    time = np.arange(points) / 100
    return rs.Trajectory(("hinge",), time, *(f(time)[:, None] for f in (np.sin, np.cos)))


def test_a_violation_comes_with_joint_time_and_excess(weak):
    reply = check(weak, request())
    (found,) = reply.violations
    assert (reply.success, reply.feasible, reply.trajectory.points) == (True, False, [])
    assert (found.joint, found.time, found.excess) == ("hinge", 0, approx(1.405))
    assert reply.peak_torque == approx([7.405])
    assert "continuous_effort of hinge" in reply.unchecked
    helped = request(wrench_frame="base")
    fill_wrench(helped.wrench, [0, 0, 4, 0, 0, 0])
    assert check(weak, helped).feasible


def test_a_light_payload_is_slowed_and_a_heavy_one_is_impossible(weak):
    slowed = check(weak, request(mass=0.1, retime=True))
    assert (slowed.feasible, slowed.trajectory.header.frame_id) == (True, "base")
    assert rs.trajectory_from_message(slowed.trajectory).time[-1] == approx(0.427, abs=0.005)
    assert not any(point.effort for point in slowed.trajectory.points)
    assert weak.hold(0, seconds=PERIOD).gravity_torque == approx([LEVEL])
    weak.set_payload(1)
    stuck = check(weak, request(retime=True))
    assert (stuck.success, stuck.feasible, "No speed will do" in stuck.message) == (
        True,
        False,
        True,
    )
    assert check(weak, request(retime=True, override_payload=True)).feasible


def test_effort_is_filled_only_on_request_and_the_controllers_rule_is_explained(pendulum):
    whole, bare = (
        check(pendulum, request(fill_effort=True, leave_out_gravity=out)) for out in (False, True)
    )
    assert whole.trajectory.points[0].effort == approx([7.405])
    assert bare.trajectory.points[0].effort == approx([2.5])
    assert "effort command interface" in whole.message


def test_bad_trajectories_are_refused_and_the_next_is_answered(pendulum):
    empty, short, backwards, foreign = (request() for _ in range(4))
    empty.trajectory.points = []
    short.trajectory.points[1].velocities = []
    backwards.trajectory.points.reverse()
    foreign.trajectory.joint_names = ["knee"]
    causes = "no points", "Point 2", "must increase", "Unknown joint"
    for asked, words in zip((empty, short, backwards, foreign), causes, strict=True):
        reply = check(pendulum, asked)
        assert (reply.success, words in reply.message) == (False, True), reply.message
    assert check(pendulum, request()).feasible


def test_joint_states_are_answered_while_the_worker_is_stuck_and_after_it_is_killed():
    with Rig(robot_description=pendulum_urdf()) as rig:
        rig.connect(["hinge"], [0])
        assert check(rig, request(long_plan(1000))).success
        tasks = Path(f"/proc/{rig.process.process.pid}/task").glob("*/children")
        family = [int(pid) for task in tasks for pid in task.read_text().split()]
        (worker,) = (p for p in family if b"spawn_main" in Path(f"/proc/{p}/cmdline").read_bytes())
        os.kill(worker, signal.SIGSTOP)
        pending = rig.send_request(CheckTrajectory, "robot_statics/check_trajectory", request())
        assert rig.hold(0, LEVEL, 1).gravity_torque == approx([LEVEL])
        assert rig.set_payload(1).success
        os.kill(worker, signal.SIGKILL)
        assert "died" in rig.reply(pending).message
        assert check(rig, request()).peak_torque == approx([2 * 7.405])
        assert rig.process.stop() == 0


def test_the_moveit_client_gets_a_retimed_plan(weak, example, tmp_path):
    plan, out = tmp_path / "plan.csv", tmp_path / "out.csv"
    rs.write_trajectory(lift(), plan)
    run = {"environment": weak.environment}
    assert "retimed" in example("moveit_client", plan, out, "--payload", "0.1", **run)
    assert rs.read_trajectory(out).time[-1] == approx(0.427, abs=0.005)
    # 0.1 kg at the tool needs 5.4 of 6 N m at rest. A longer lever or a margin leaves too little.
    for options in ("--com", "1", "0", "0"), ("--margin", "0.15"):
        arguments = plan, out, "--payload", "0.1", *options
        assert "No speed" in example("moveit_client", *arguments, code=1, **run)
