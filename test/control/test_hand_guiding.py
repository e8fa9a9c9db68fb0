"""The guiding wrench in closed loop with an admittance controller and a simulated UR5e."""

import numpy as np
import pytest
from guided_arm import GuidedArm
from small_urdfs import pendulum
from working_arm import WorkingArm

from robot_statics import Payload, Pipeline
from robot_statics.sim.arm import Plane
from robot_statics.sim.servo import ServoArm

TOOL, PART = Payload(3, (0, 0, 0.08)), Payload(2, (0, 0, 0.05))
MAX_DRIFT, MAX_SPEED = 0.002, 0.041  # m, m/s


def parametrize_arms(default_joint_sensors):
    """Five seeds of each drive type. Only seed 0 of the given types is not marked slow."""
    cases = [
        pytest.param(
            joint_sensors,
            seed,
            marks=() if joint_sensors in default_joint_sensors and not seed else pytest.mark.slow,
        )
        for joint_sensors in (False, True)
        for seed in range(5)
    ]
    return pytest.mark.parametrize(("joint_sensors", "seed"), cases)


def create_guided_arm(joint_sensors, seed, payload=None, is_declared=False):
    """Return an arm that has moved for 7 s with `payload`, and then rested for 1 s."""
    working_arm = WorkingArm(seed, moves=0, joint_sensors=joint_sensors)
    if payload:
        working_arm.arm.set_payload(payload)
        working_arm.rest(0.4)
        working_arm.pipeline = Pipeline(working_arm.pipeline.robot)
        if is_declared:
            working_arm.pipeline.set_payload(payload)
        working_arm.rest(0.3)
    for _ in range(4):
        working_arm.move()
    working_arm.rest(1)
    return GuidedArm(working_arm)


def assert_stops_after_release(guided, duration=1):
    assert guided.measure_drift(0.3) < 0.01
    assert guided.measure_drift(duration) < MAX_DRIFT


def assert_only_a_push_moves_the_arm(joint_sensors, seed, rest_duration):
    guided, force = create_guided_arm(joint_sensors, seed), 5 if joint_sensors else 40
    assert guided.measure_drift(rest_duration) < MAX_DRIFT
    direction = guided.working_arm.rng.normal(size=3)
    direction /= np.linalg.norm(direction)
    for sign in (1, -1):
        pushed = guided.run(0.8, sign * force * direction)
        travel = sign * np.vstack([pushed, pushed[-1] + guided.run(0.8)]) @ direction
        assert travel[-1] > 0.003
        assert (np.maximum.accumulate(travel) - travel).max() < 0.001
        assert guided.measure_drift(rest_duration) < MAX_DRIFT
        guided.working_arm.pipeline.estimator.tare()
        assert guided.measure_drift(rest_duration) < MAX_DRIFT
    guided.run(0.5, (0, 0, force))
    guided.is_node_running = False
    assert_stops_after_release(guided, rest_duration)


@pytest.mark.parametrize("joint_sensors", [False, True])
def test_only_a_push_moves_the_arm(joint_sensors):
    assert_only_a_push_moves_the_arm(joint_sensors, 0, rest_duration=0.5)


@parametrize_arms([])
def test_untouched_arm_does_not_drift_in_ten_seconds(joint_sensors, seed):
    assert_only_a_push_moves_the_arm(joint_sensors, seed, rest_duration=10)


@parametrize_arms([False])
def test_constant_vertical_push_keeps_moving_at_limited_speed(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed)
    for force in (-20, 40):
        height = np.sign(force) * guided.run(3, (0, 0, force))[::250, 2]
        speed = np.diff(height)[1:] / 0.5
        assert speed.min() > 0.02
        assert speed.max() < MAX_SPEED
        assert_stops_after_release(guided, 0.5)


@parametrize_arms([])
def test_upward_push_on_a_declared_tool_is_not_a_dropped_part(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed, Payload(6), is_declared=True)
    assert guided.run(3, (0, 0, 30))[-1, 2] > 0.08


@parametrize_arms([False])
def test_undeclared_tool_does_not_deflect_a_push(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed, TOOL)
    assert guided.measure_drift(1) < MAX_DRIFT
    for direction in np.array([[1, 0, 0], [0, -1, 0]]):
        displacement = guided.run(1, 40 * direction)[-1]
        assert displacement @ direction > 0.02
        assert abs(displacement[2]) < 0.006
        assert_stops_after_release(guided)


@parametrize_arms([])
def test_undeclared_tool_stays_at_the_orientation_it_is_turned_to(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed, TOOL)
    before = guided.arm.tool_pose()[:3, :3]
    guided.run(3, moment=(8, 0, 0))
    guided.run(0.3)
    turned = guided.arm.tool_pose()[:3, :3]
    assert np.linalg.norm(turned - before) > 0.4
    assert guided.measure_drift(2) < MAX_DRIFT
    assert np.linalg.norm(guided.arm.tool_pose()[:3, :3] - turned) < 0.01


@parametrize_arms([False])
def test_collision_with_stiff_table_is_limited_and_settles(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed)
    guided.arm.plane = Plane(guided.arm.tool_pose()[:3, 3] - [0, 0, 0.02], 20_000)
    height = guided.run(3, (0, 0, -30))[:, 2]
    assert 30 < guided.peak_plane_force < 65
    assert (height - np.minimum.accumulate(height)).max() < 0.003
    assert np.ptp(height[-500:]) < 0.001


@parametrize_arms([True])
def test_picked_part_moves_the_arm_a_bounded_distance(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed)
    guided.arm.set_payload(PART)
    assert guided.measure_drift(7) < 0.25
    assert guided.measure_drift(1) < MAX_DRIFT
    assert guided.run(0.5, (0, 40, 0))[-1, 1] > 0.01
    assert_stops_after_release(guided)
    guided.arm.set_payload(Payload())
    assert guided.measure_drift(1) < MAX_DRIFT


@parametrize_arms([])
def test_declaring_a_picked_part_stops_the_arm(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed)
    guided.arm.set_payload(TOOL)
    assert guided.measure_drift(1) > MAX_DRIFT
    guided.working_arm.pipeline.set_payload(TOOL)
    assert_stops_after_release(guided)


@parametrize_arms([])
@pytest.mark.parametrize("is_declared", [True, False])
def test_dropped_part_moves_the_arm_a_bounded_distance(joint_sensors, seed, is_declared):
    guided = create_guided_arm(joint_sensors, seed, PART, is_declared)
    guided.arm.set_payload(Payload())
    assert guided.measure_drift(3) < 0.09
    assert guided.measure_drift(1) < MAX_DRIFT


@parametrize_arms([])
def test_part_picked_under_another_controller_becomes_the_baseline(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed)
    guided.arm.set_payload(TOOL)
    for _ in range(5):
        guided.working_arm.move()
    assert guided.measure_drift(2) < MAX_DRIFT
    assert guided.run(1, (0, 0, 40))[-1, 2] > 0.02


@parametrize_arms([])
def test_slowly_growing_push_does_not_enter_the_baseline(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed)
    assert sum(guided.run(0.1, (0, force, 0))[-1, 1] for force in range(40)) > 0.02
    assert_stops_after_release(guided, 2)


@parametrize_arms([])
def test_joint_speed_is_limited_at_a_straight_elbow(joint_sensors, seed):
    guided = create_guided_arm(joint_sensors, seed)
    for step_index in range(50):
        direction = guided.arm.tool_pose()[:3, 3] - [0, 0, 0.16]
        force = 45 + 15 * np.sin(step_index / 3)  # A constant force would time out as a load.
        guided.run(0.2, force * direction / np.linalg.norm(direction))
    assert abs(guided.arm.position[2]) < 0.7
    assert guided.peak_joint_speed < 0.4
    assert_stops_after_release(guided)


def test_undeclared_tool_does_not_sink_an_arm_that_has_not_moved():
    settings = {"noise.moving": 0.1, "learning.enabled": False}
    working_arm = WorkingArm(moves=0, joint_sensors=True, mass_error=0, settings=settings)
    working_arm.arm.set_payload(TOOL)
    working_arm.pipeline = Pipeline(working_arm.pipeline.robot)
    for _ in range(100):
        working_arm.arm.hold()
    assert GuidedArm(working_arm).measure_drift(2) < MAX_DRIFT
    assert np.linalg.norm(working_arm.outputs.estimate.wrench[:3]) > 25


def test_single_joint_is_guided_along_its_observable_direction():
    robot = pendulum({"effort.gain": 1, "noise.moving": 0.05, "learning.enabled": False})
    arm, pipeline = ServoArm(robot, joint_sensors=True), Pipeline(robot)
    for step_index in range(500):
        arm.wrench[2] = 10 * (step_index > 350)
        arm.hold()
        outputs = pipeline.step(*arm.joint_state())
    withheld = pipeline.step(arm.time + 0.002, *arm.joint_state()[1:4], None)
    assert not withheld.guiding_wrench.any()
    pipeline.set_payload(Payload(1))
    pipeline.step(arm.time + 0.004, *arm.joint_state()[1:])
    assert 7 < outputs.guiding_wrench[2] <= 8  # Stored outputs keep their baseline.
