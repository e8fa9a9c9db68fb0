"""The node beside stand-ins for ros2_control's controllers."""

import math
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from node_rig import LEVEL, PERIOD, Rig
from plans import UR_POSE
from pytest import approx
from ros_harness import BEST_EFFORT, LATCHED, joint_state, wrench_stamped, wrench_values
from small_urdfs import pendulum_urdf, two_link_urdf
from stand_ins import (
    AdmittanceController,
    ControllerManager,
    ForwardController,
    TrajectoryController,
    cancel_at_goal_end,
)

# isort: split
from control_msgs.msg import JointTrajectoryControllerState
from geometry_msgs.msg import Transform, Twist, WrenchStamped
from rclpy.serialization import serialize_message
from robot_statics_msgs.msg import GuardEvent
from robot_statics_msgs.srv import SetGuard
from sensor_msgs.msg import JointState

import robot_statics as rs
from robot_statics.messages import wire

WIRING = {"~/effort_command": "effort/commands", "controller_state": "arm/controller_state"}
INERTIA, VISCOUS, SPEED, ACCELERATION = 0.25, 2.0, 1.0, 10.0


def commanding(text, joints):
    command = {"source": "holding", "joints": joints, "hardware_adds_gravity": False}
    return Rig(robot_description=text, command=command, remap=WIRING)


def facts(status):
    return {pair.key: pair.value for pair in status.values}


@pytest.mark.parametrize("announces", [True, False], ids=["jazzy", "humble"])
def test_the_command_is_gravity_alone_until_its_controller_is_active(announces):
    with commanding(pendulum_urdf(), ["hinge"]) as rig:
        manager = ControllerManager(rig, announces=announces)
        effort = ForwardController(manager, "effort", ["hinge"])
        rig.connect(["hinge"], [0])

        def press():
            rig.inputs["tool_wrench"].publish(wrench_stamped([0, 0, 2, 0, 0, 0], "base"))

        def is_commanded(torque):
            rig.hold(0, LEVEL, 0.1, press)
            return effort.heard and effort.heard[-1] == approx([torque])

        rig.until(lambda: is_commanded(LEVEL))
        # Another controller swings the arm, far past the command's limits of speed and travel.
        angle = 0.5 * (1 - np.cos(np.linspace(0, 2 * np.pi, 500)))
        speed = np.gradient(angle, PERIOD)
        rig.feed([rig.state(q, v, LEVEL) for q, v in zip(angle, speed, strict=True)], press)
        status = rig.says("", also=press)
        assert (facts(status)["effort_controller"], "limit" in status.message) == ("inactive", 0)
        rig.until(lambda: is_commanded(LEVEL))
        manager.switch(effort, "active")
        rig.until(lambda: is_commanded(LEVEL - 1))
        # One message is 50 joint states at most, and the ramp takes 150.
        assert np.abs(np.diff([LEVEL, *np.ravel(effort.applied)])).max() < 0.7
        manager.switch(effort, "inactive")
        rig.until(lambda: is_commanded(LEVEL))


def test_a_missing_controller_and_one_with_other_joints_are_named_and_get_nothing():
    joints = ["shoulder", "elbow"]
    with commanding(two_link_urdf(length=1, com=1), joints) as rig:
        manager = ControllerManager(rig)
        TrajectoryController(manager, "scaled_arm", joints, [0, 0])
        ForwardController(manager, "efforts", joints)
        rig.connect(joints, [0, 0])
        status = rig.says("Did you mean '/efforts'", [0, 0], [1, 1])
        assert status.level == status.ERROR
        rig.says("the active trajectory controller is /scaled_arm", [0, 0], [1, 1])
        effort = ForwardController(manager, "effort", joints[::-1], "active")
        rig.says("/effort has the joints elbow, shoulder", [0, 0], [1, 1])
        assert rig.process.stop() == 0
        assert effort.heard == []


@pytest.mark.parametrize("lists", [True, False], ids=["manager", "no manager"])
def test_a_controller_of_another_interface_type_gets_no_effort_command(lists):
    with commanding(pendulum_urdf(), ["hinge"]) as rig:
        manager = ControllerManager(rig, lists=lists)
        controller = ForwardController(manager, "effort", ["hinge"], "inactive", "position")
        rig.connect(["hinge"], [0])
        status = rig.says("/effort commands position interfaces, not effort")
        assert status.level == status.ERROR
        if lists:
            controller.command_interfaces = ["hinge/velocity"]
            manager.switch(controller, "active")
            rig.says("/effort commands velocity interfaces, not effort")
        assert rig.process.stop() == 0
        assert controller.heard == []


def test_the_admittance_controller_of_another_arm_gets_no_guiding_wrench(peer):
    manager = ControllerManager(peer)
    controller = AdmittanceController(manager, "admittance", ["knee"])
    wiring = {"~/guiding_wrench": "admittance/wrench_reference"}
    peer.start_node(robot_description=pendulum_urdf(), remap=wiring)
    peer.diagnostic("/admittance commands none of the joints hinge")
    controller.wrenches.clear()
    peer.diagnostic("No guiding wrench is sent")
    assert controller.wrenches == []
    controller.command_interfaces = ["hinge/position"]
    peer.until(lambda: controller.wrenches)


def test_a_controller_state_gives_feedforward_with_its_speed_scaling(rig):
    rig.load(pendulum_urdf(), {"friction.viscous": VISCOUS})
    publisher = rig.publisher(JointTrajectoryControllerState, "controller_state")
    state = JointTrajectoryControllerState(joint_names=["hinge"])
    state.reference.velocities, state.reference.accelerations = [SPEED], [ACCELERATION]

    def gives(factor, progress):
        """Whether a reference that advances at `progress` of its own speed is scaled by that."""
        state.speed_scaling_factor = factor
        for _ in range(10):
            sample = rig.state(0, 0, LEVEL, period=0.01)
            position[0] += progress * SPEED * 0.01
            state.header.stamp, state.reference.positions = sample.header.stamp, position
            publisher.publish(state)
            rig.feed([sample])
        moving = VISCOUS * SPEED * progress + INERTIA * ACCELERATION * progress**2
        expected = LEVEL * math.cos(position[0]) + moving
        return rig.answers(sample).feedforward_torque == approx([expected], abs=0.06)

    # Never set; left at 1 while the speed slider is at a fifth; set; and paused.
    for case in (0.0, 1.0), (1.0, 0.2), (0.5, 0.5), (0.0, 0.0):
        position = [0.0]
        rig.until(lambda: gives(*case), f"the scaling for {case}")  # noqa: B023
    rig.node.destroy_publisher(publisher)


@pytest.mark.parametrize("seed", range(20))
def test_controller_states_are_read_as_rclpy_writes_them(seed):
    rng = np.random.default_rng(seed)
    names = ["j" * length for length in rng.integers(9, size=rng.integers(5))]
    state = JointTrajectoryControllerState(joint_names=names, multi_dof_joint_names=names[1:])
    state.speed_scaling_factor, state.header.stamp.sec = rng.random(), seed
    for field in ("reference", "feedback", "error", "output"):
        for part in ("positions", "velocities", "accelerations", "effort"):
            setattr(getattr(state, field), part, rng.normal(size=rng.integers(4)).tolist())
        point = getattr(state, f"multi_dof_{field}")
        point.transforms = [Transform()] * rng.integers(2)
        point.accelerations = [Twist()] * rng.integers(3)
    data, wanted = serialize_message(state), state.reference
    motion = map(np.array, (wanted.positions, wanted.velocities, wanted.accelerations))
    expected = [seed, tuple(names), *motion]
    for has_scaling, scaling in (True, state.speed_scaling_factor), (False, 1.0):
        found = wire.read_controller_state(data, has_scaling)
        np.testing.assert_equal(list(found), [*expected, scaling])
    with pytest.raises(rs.RobotStaticsError, match="cut short"):
        wire.read_controller_state(data[: len(data) // 2], True)


def test_the_guiding_wrench_is_zero_when_withheld_stale_or_shutting_down():
    wiring = {"~/guiding_wrench": "admittance/wrench_reference"}
    robot = rs.load_robot("ur5e")
    pushed = rs.holding_torque(robot, UR_POSE, [0, 0, 40, 0, 0, 0])
    with Rig({"effort.gain": 1, "noise.moving": 0.1}, robot="ur5e", remap=wiring) as rig:
        heard = rig.subscribe(WrenchStamped, "admittance/wrench_reference", BEST_EFFORT)
        rig.connect(robot.joints, UR_POSE).hold(UR_POSE, rs.gravity_torque(robot, UR_POSE), 1)

        def push():
            """Return the newest guiding force, after a little more of the push."""
            rig.hold(UR_POSE, pushed, 0.2)
            return heard.take() and heard[-1].wrench.force.z

        def is_zero():
            return not any(wrench_values(heard.take()[-1].wrench))

        assert 0 < rig.until(push) <= 40
        assert heard[-1].header.frame_id == "tool0"
        rig.until(is_zero)
        rig.until(push)
        rig.hold(UR_POSE, [math.nan] * 6, 0.1)
        withheld = heard.wait_for(
            lambda m: m.header.stamp == rig.outputs["estimate"][-1].header.stamp
        )
        assert not any(wrench_values(withheld.wrench))
        rig.until(push)
        rig.process.process.send_signal(signal.SIGTERM)
        while rig.process.process.poll() is None:  # Joint states go on, so it is not the silence.
            rig.states.publish(rig.state(UR_POSE, np.zeros(6), pushed))
            heard.take()
        assert is_zero()


def test_without_a_manager_or_a_clock_the_guard_arms_and_trips_on_silence(pendulum):
    manager = ControllerManager(pendulum, announces=False, lists=False)
    arm = TrajectoryController(manager, "arm", ["hinge"], [0.3])
    events = pendulum.subscribe(GuardEvent, "robot_statics/guard", LATCHED)
    assert "Name the" in pendulum.ask(SetGuard, "set_guard", SetGuard.Request(force=5.0)).message

    def is_armed():
        pendulum.hold(0.3, LEVEL * math.cos(0.3), 0.1)
        request = SetGuard.Request(force=5.0, controller="arm")
        return pendulum.ask(SetGuard, "set_guard", request).success

    pendulum.until(is_armed)
    assert events.wait_for(lambda event: event.state == event.TRIPPED).cause == GuardEvent.SILENCE
    assert pendulum.until(lambda: arm.by_topic)[0].points[0].positions == approx([0.3])
    assert pendulum.set_parameters({"stiffness": 100.0}).successful
    pendulum.hold(0.3, LEVEL * math.cos(0.3), 0.01)
    pendulum.until(lambda: events.take()[-1].state == GuardEvent.DISARMED)
    manager.close()


def test_send_trajectory_reports_what_became_of_its_goal(peer, example, tmp_path):
    time = np.linspace(0, 20, 5001)
    plan = rs.Trajectory(("hinge",), time, np.sin(time)[:, None], np.cos(time)[:, None])
    rs.write_trajectory(plan, tmp_path / "plan.csv")
    arguments = "send_trajectory", str(tmp_path / "plan.csv"), "arm"
    manager = ControllerManager(peer)
    arm = TrajectoryController(manager, "arm", ["hinge"], [0], "inactive")
    states = peer.publisher(JointState, "joint_states", readers=0)

    def cycle(period):
        states.publish(joint_state(1, ["hinge"], arm.update(period)[0]))

    def run(code):
        with ThreadPoolExecutor() as pool:
            running = pool.submit(example, *arguments, code=code, environment=peer.environment)
            peer.until(lambda: cycle(0.1) or running.done())
        return running.result()

    assert "rejected" in run(1)
    manager.switch(arm, "active")
    assert "complete" in run(0)
    assert arm.position == approx([math.sin(20)])
    assert "--start 0.9129" in run(1)
    arm.position[:] = 0
    script = Path(__file__).parents[2] / "examples/send_trajectory.py"
    command = [sys.executable, script, *arguments[1:]]
    with subprocess.Popen(command, env=peer.environment, stderr=subprocess.PIPE) as client:
        peer.until(lambda: cycle(0) or arm.is_moving)
        client.send_signal(signal.SIGINT)
        assert b"cancelled" in client.communicate()[1]
    assert not arm.is_moving
    arm.position[:] = 0
    with subprocess.Popen(command, env=peer.environment, stderr=subprocess.PIPE) as client:
        peer.until(lambda: cycle(0) or arm.is_moving)
        cancel_at_goal_end(peer, arm)
        assert b"Timed out waiting for the goal's result" in client.communicate()[1]
