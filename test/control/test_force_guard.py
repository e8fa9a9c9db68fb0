"""The force guard through the pipeline, on a geared UR5e that nobody has calibrated."""

import numpy as np
import pytest
from closed_loop import POSES
from working_arm import WorkingArm

import robot_statics as rs
from robot_statics import RobotStaticsError
from robot_statics.control.force_guard import GuardState, TripCause
from robot_statics.sim.arm import Plane
from robot_statics.sim.servo import ServoArm

UP, ANY = (0, 0, 1), (0, 0, 0)
DOWN = np.array([0, 0, -0.01])
HIGH_FRICTION = 1.7  # Gives 7.7 N m of dry friction in the large joints.


def create_geared_arm(seed=0, move_count=4, friction=HIGH_FRICTION, **options):
    working = WorkingArm(seed, moves=0, **options)
    working.arm.scale_friction(friction)
    for _ in range(move_count):
        working.move()
    return working


@pytest.fixture(scope="module")
def geared():
    return create_geared_arm()


@pytest.fixture(scope="module")
def sensing():
    return WorkingArm(moves=2, joint_sensors=True)


def jog_until_stop(working, velocity, duration):
    """Move the tool, m/s, and return whether the guard requested a stop."""
    event = working.pipeline.guard.event
    for step in range(round(duration / working.arm.period)):
        working.arm.jog(velocity * min(step / 25, 1))
        working.step()
        if working.pipeline.guard.event is not event:
            return True
    return False


def approach(working, direction, duration, gap=None, velocity=DOWN, stiffness=20_000):
    """Approach a plane under a 15 N guard. Return the cause, and the true force then, N."""
    arm, normal = working.arm, -velocity / np.linalg.norm(velocity)
    arm.plane = None
    if gap is not None:
        arm.plane = Plane(arm.tool_pose()[:3, 3] - gap * normal, stiffness, normal)
    working.pipeline.set_guard(15, direction, "base_link")
    jog_until_stop(working, velocity, duration)
    return working.pipeline.guard.event.cause, np.linalg.norm(arm.plane_force)


def move_freely(working):
    working.arm.plane = None
    working.pipeline.set_guard(0)
    working.move()


def check_approaches(working, free_count, touch_count):
    """Require no trip in free air, and FORCE below 20 N at each touch."""
    results = []
    for index in range(free_count + touch_count):
        move_freely(working)
        gap = None if index < free_count else working.rng.uniform(0.003, 0.01)
        results.append(approach(working, (UP, ANY)[index % 2], 2, gap))
    causes, forces = zip(*results, strict=True)
    print("True force at each touch:", np.round(forces[free_count:], 1))
    assert causes == (TripCause.NONE,) * free_count + (TripCause.FORCE,) * touch_count
    assert 7 < min(forces[free_count:]) <= max(forces) < 20


def test_it_trips_at_a_table_and_not_in_free_air(geared):
    check_approaches(geared, 2, 2)
    event = geared.pipeline.guard.event
    assert (event.state, event.cause, event.threshold) == (GuardState.TRIPPED, TripCause.FORCE, 15)
    assert event.root_from_tool == pytest.approx(geared.arm.tool_pose(), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("friction", [1, HIGH_FRICTION])
@pytest.mark.parametrize("seed", range(1, 6))
def test_touches_and_free_approaches_of_learnt_arms(seed, friction):
    check_approaches(create_geared_arm(seed, friction=friction), 20, 10)


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 100))]
)
def test_friction_that_has_not_been_learnt_is_not_called_a_touch(seed):
    rng = np.random.default_rng(seed)
    working = create_geared_arm(seed, 0, rng.uniform(1, 2.5), noise=rng.uniform(0, 0.002))
    for _ in range(2):  # The second approach finds one direction learnt.
        heading = rng.normal(size=3) if seed % 2 else np.array([0, 0, -1.0])
        heading /= np.linalg.norm(heading)
        direction = ANY if seed % 3 == 2 else heading
        velocity = heading * rng.choice([0.003, 0.01, 0.01, 0.03])
        assert approach(working, direction, 0.8, velocity=velocity)[0] != TripCause.FORCE
        working.rest(0.3)


@pytest.mark.parametrize(
    ("gap", "velocity", "stiffness"),
    [
        (0.0, DOWN, 20_000),
        (0.001, DOWN * 0.15, 20_000),
        (0.003, DOWN, 2_000),
        (0.003, np.array([0, 0.01, 0]), 20_000),
    ],
    ids=["from the surface", "slow", "soft", "sideways"],
)
def test_other_touches_are_force_below_twice_the_threshold(geared, gap, velocity, stiffness):
    move_freely(geared)
    cause, force = approach(geared, velocity, 3, gap, velocity, stiffness)
    assert (cause, 7 < force < 30) == (TripCause.FORCE, True), force


def check_stop_and_retreat(working, direction, is_rearmed):
    arm, guard = working.arm, working.pipeline.guard
    move_freely(working)
    assert approach(working, direction, 2, 0.003)[0] == TripCause.FORCE
    touch = guard.event
    assert guard.is_stopping
    working.rest(0.4)
    assert (guard.event is touch, guard.is_stopping) == (True, False)
    for _ in range(3):
        assert jog_until_stop(working, DOWN, 0.5)
        assert arm.plane_force[2] < 30
        arm.target = guard.compute_hold_position()
        working.rest(0.3)
    if is_rearmed:
        working.pipeline.set_guard(0)
        working.pipeline.set_guard(15, direction, "base_link")
    assert not jog_until_stop(working, -DOWN, 0.6), guard.event
    working.rest(0.2)
    assert jog_until_stop(working, DOWN, 0.75) == is_rearmed
    if is_rearmed:  # It counts from the unloaded force again.
        assert (guard.event.cause, 7 < arm.plane_force[2] < 25) == (TripCause.FORCE, True)


@pytest.mark.parametrize(("direction", "is_rearmed"), [(UP, True), (ANY, False)])
def test_after_a_trip_pressing_is_stopped_and_retreating_is_not(geared, direction, is_rearmed):
    check_stop_and_retreat(geared, direction, is_rearmed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 6))
def test_pressing_and_retreating_on_other_arms(seed):
    working = WorkingArm(seed, joint_sensors=True) if seed == 1 else create_geared_arm(seed)
    for index in range(8):
        check_stop_and_retreat(working, (UP, ANY)[index % 2], index % 4 < 2)


def test_a_force_that_rises_without_motion_is_pressing_harder():
    sensing = WorkingArm(moves=2, joint_sensors=True)
    guard = sensing.pipeline.guard
    events = []
    for force in 0, 20, 22, 35:
        sensing.arm.wrench[:3] = 0, 0, force
        sensing.rest(0.4)
        if not force:
            sensing.pipeline.set_guard(15, UP, "base_link")
        events.append(guard.event)
    assert (events[1].cause, events[2] is events[1]) == (TripCause.FORCE, True)
    assert events[3] is not events[2]


def test_an_encoder_count_is_not_pressing_harder():
    position, count = np.array(POSES["planar_2r"]), np.array([0.0015, 0])
    pipeline = create_resting_pipeline("planar_2r", position)
    guard, estimate = pipeline.guard, pipeline.latest.estimate
    pipeline.set_guard(15)
    guard.update(position + count, estimate)
    assert guard.trip(TripCause.CONTROLLER, "")
    assert not guard.update(position + 2 * count, estimate)
    assert guard.update(position + 3 * count, estimate)


def test_a_retreat_from_an_unguarded_press_does_not_trip_it():
    working = WorkingArm(moves=2, joint_sensors=True)
    working.arm.plane = Plane(working.arm.tool_pose()[:3, 3] - [0, 0, 0.001], 20_000)
    jog_until_stop(working, DOWN, 0.35)
    working.rest(0.3)
    assert working.arm.plane_force[2] > 35
    working.pipeline.set_guard(15, UP, "base_link")
    assert not jog_until_stop(working, -DOWN, 0.6)
    assert working.arm.plane_force[2] == 0


def create_resting_pipeline(name, position):
    robot = rs.load_robot(name, {"effort.gain": 1})
    pipeline = rs.Pipeline(robot)
    for index in range(50):
        effort = rs.gravity_torque(robot, position)
        pipeline.step(0.01 * index, robot.joints, position, np.zeros(len(position)), effort)
    return pipeline


@pytest.mark.parametrize(
    ("name", "position", "observable", "unobservable"),
    [
        ("planar_2r", POSES["planar_2r"], (1, 0, 0), (0, 0, 1)),
        ("planar_2r", POSES["planar_2r"], (1, 1, 0.1), (1, 0, 1)),
        ("planar_2r", (0, 0.05), (0, 1, 0), (1, 0, 0)),
        ("scara", (0, 0, 0.25, 0), (0, 0, 1), (1, 0, 0)),
        ("ur5e", (0, -np.pi / 2, 0, -np.pi / 2, 1, 0), (1, 0, 0), (0, 0, 1)),
    ],
)
def test_it_refuses_an_unobservable_direction(name, position, observable, unobservable):
    pipeline = create_resting_pipeline(name, np.array(position, float))
    pipeline.set_guard(15, observable, pipeline.robot.root_frame)
    with pytest.raises(RobotStaticsError, match="cannot observe"):
        pipeline.set_guard(15, unobservable, pipeline.robot.root_frame)
    assert pipeline.guard.is_armed


def test_it_trips_when_its_direction_becomes_unobservable():
    robot = rs.load_robot("planar_2r", {"effort.gain": 1})
    arm, pipeline = ServoArm(robot, (-0.3, 0.6), joint_sensors=True), rs.Pipeline(robot)
    for index in range(1500):
        arm.follow(np.multiply((-0.3, 0.6), 1 - index / 1500), (0.1, -0.2))
        pipeline.step(*arm.joint_state())
        if index == 400:
            pipeline.set_guard(15, (1, 0, 0), robot.root_frame)
        if index > 400 and not pipeline.guard.is_armed:
            break
    event = pipeline.guard.event
    assert (event.cause, "cannot observe" in event.reason) == (TripCause.WITHHELD, True)
    assert 0.1 < arm.position[1] < 0.4


def test_a_real_press_is_force_and_its_retreat_trips_nothing(shared, ur_gains):
    directory = shared / "recordings/ur16e"
    robot = rs.load_robot(directory / "ur16e.urdf", {"effort.gain": ur_gains})
    table = np.genfromtxt(directory / "press_once.csv", delimiter=",", names=True, deletechars="")
    columns = [
        np.transpose([table[f"{joint}.{quantity}"] for joint in robot.joints])
        for quantity in ("position", "velocity", "effort")
    ]
    pipeline, arming_times, causes = rs.Pipeline(robot), [2.0, 4.5, 6.5], []
    # The tool presses at 1 mm/s until 3.5 s, and retreats from 5 s on.
    for time, *state in zip(table["time"] - table["time"][0], *columns, strict=True):
        pipeline.step(time, robot.joints, *state)
        if time >= arming_times[len(causes)]:
            causes.append(pipeline.guard.event.cause)
            if len(causes) == len(arming_times):
                break
            pipeline.set_guard(15, UP, robot.root_frame)
    assert causes[1:] == [TripCause.FORCE, TripCause.NONE]


def test_a_real_arm_at_its_wrist_singularity_is_not_armed_across_it(shared, ur_gains):
    directory = shared / "recordings/ur10e"
    robot = rs.load_robot(directory / "ur10e.urdf", {"effort.gain": ur_gains})
    pipeline = rs.Pipeline(robot)
    for row in np.loadtxt(directory / "elbow_sweep.csv", delimiter=",", skiprows=1, max_rows=700):
        pipeline.step(row[0], robot.joints, row[1::3], row[2::3], row[3::3])
    pipeline.set_guard(15, (1, 0, 0), robot.root_frame)
    for direction in (0, 1, 0), ANY:
        with pytest.raises(RobotStaticsError, match="cannot observe"):
            pipeline.set_guard(15, direction, robot.root_frame)


@pytest.mark.parametrize(
    ("direction", "before", "after", "trips"),
    [
        (UP, (0, 0, 0), (0, 0, 13), False),
        (UP, (0, 0, 0), (0, 0, 17), True),
        (UP, (0, 0, 0), (0, 0, -17), True),
        (UP, (0, 0, 0), (30, 0, 0), False),
        (ANY, (0, 0, 0), (12, 12, 0), True),
        (UP, (0, 0, 20), (0, 0, 30), False),
        (UP, (0, 0, 20), (0, 0, 37), True),
    ],
)
def test_it_counts_the_change_since_arming_along_its_line(sensing, direction, before, after, trips):
    sensing.arm.wrench[:3] = before
    sensing.rest(0.4)
    sensing.pipeline.set_guard(15, direction, "base_link")
    sensing.arm.wrench[:3] = after
    sensing.rest(0.3)
    assert sensing.pipeline.guard.is_armed != trips


def test_it_trips_when_the_estimate_is_withheld_and_then_refuses_to_arm():
    working = WorkingArm(moves=0)
    pipeline = working.pipeline
    pipeline.set_guard(15)
    for _ in range(3):
        working.arm.hold()
        pipeline.step(*working.arm.joint_state()[:4], None)
    assert pipeline.guard.event.cause == TripCause.WITHHELD
    with pytest.raises(RobotStaticsError, match="effort"):
        pipeline.set_guard(15)
    event = pipeline.guard.event
    for _ in range(30):  # With no estimate and no direction of approach, any motion is stopped.
        working.arm.jog(DOWN)
        pipeline.step(*working.arm.joint_state()[:4], None)
    assert pipeline.guard.event is not event
    pipeline.set_guard(0)
    assert pipeline.guard.event.state == GuardState.DISARMED
    assert not pipeline.guard.trip(TripCause.SILENCE, "It is not armed.")


@pytest.mark.parametrize(
    "request_", [(-1,), (np.nan,), (np.inf,), (5, (0, np.nan, 1)), (5, (0, 1)), (5, UP, "nowhere")]
)
def test_a_bad_request_leaves_it_as_it_was(sensing, request_):
    sensing.pipeline.set_guard(99)
    with pytest.raises(RobotStaticsError):
        sensing.pipeline.set_guard(*request_)
    assert sensing.pipeline.guard.is_armed
    assert sensing.pipeline.guard.event.threshold == 99


def test_a_joint_that_stands_through_slow_approaches_keeps_its_friction():
    working = WorkingArm(seed=18)
    for _ in range(8):
        move_freely(working)
        approach(working, UP, 3)
    learnt = working.pipeline.estimator.learned_robot().friction.coefficients["coulomb"]
    assert learnt[0] == pytest.approx(0.03 * 150, rel=0.25)
