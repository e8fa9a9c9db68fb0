"""The effort command alone moves a simulated geared arm, while things go wrong."""

import numpy as np
import pytest
from closed_loop import POSES, Loop, commanded, with_unit_inertias, with_velocity
from simulated_logs import point_to_point
from small_urdfs import pendulum

from robot_statics import Payload, Pipeline, load_robot
from robot_statics.sim.arm import Plane, SimulatedArm
from robot_statics.sim.servo import ServoArm

FIVE_KG = Payload(5, (0, 0, 0.05))
HOLDS_FIVE_KG = {"payload": vars(FIVE_KG)}


def settled(name="ur5e", settings=None, **timing):
    return Loop(commanded(name, settings=settings), **timing).run(0.6)


def assert_caught(loop, travel, speed):
    assert loop.travel < travel
    assert loop.top_speed < speed
    assert loop.speed < 0.002
    assert loop.status


def press(loop):
    loop.wrench = [0, 0, 40, 0, 0, 0]


def declare(loop):
    loop.pipeline.set_payload(FIVE_KG)


@pytest.mark.parametrize("mistake", [press, declare])
def test_without_the_guards_a_mistake_throws_the_arm(mistake):
    unguarded = {"command.speed_limit": 99, "command.travel_limit": 99, "limits.velocity": 99}
    loop = settled(settings=unguarded | {"command.ramp_time": 0.01})
    mistake(loop)
    assert loop.run(1).travel > 0.7
    assert loop.top_speed > 1


@pytest.mark.parametrize("mistake", [press, declare])
@pytest.mark.parametrize(
    ("name", "timing", "travel", "speed"),
    [
        ("ur5e", {}, 0.05, 0.45),
        ("scara", {}, 0.05, 0.45),
        ("ur5e", {"delay": 15}, 0.06, 0.55),
        ("ur5e", {"rate": 100}, 0.06, 0.55),
        ("ur5e", {"rate": 1000 / 30, "delay": 1}, 0.13, 0.75),
    ],
)
def test_with_them_it_is_caught(mistake, name, timing, travel, speed):
    loop = settled(name, **timing)
    mistake(loop)
    assert_caught(loop.run(1.5), travel, speed)


def test_a_press_too_light_to_reach_the_speed_limit_is_caught_by_its_travel():
    loop = settled()
    loop.wrench = [0, 0, 15, 0, 0, 0]
    assert_caught(loop.run(1.5), 0.12, 0.4)
    assert "nothing to press on" in loop.status


def test_so_is_a_light_payload_that_is_not_there():
    loop = settled()
    loop.pipeline.set_payload(Payload(1))
    assert_caught(loop.run(2.5), 0.12, 0.2)
    assert "drifted" in loop.status


def test_a_missing_payload_stays_out_of_the_last_command_until_it_is_declared_again():
    loop = settled()
    declare(loop)
    assert "declare it again" in loop.run(2).status
    loop.watch()
    assert loop.run(1, lambda state: []).travel < 0.005
    loop.pipeline.set_payload(Payload())
    assert not loop.run(1.2).status
    assert loop.travel < 0.005
    exact = loop.arm.inverse_dynamics(loop.arm.position)
    assert loop.applied == pytest.approx(exact, abs=1e-3)


def test_a_payload_missing_from_the_start_is_caught():
    loop = Loop(commanded("ur5e", settings=HOLDS_FIVE_KG))
    loop.arm.set_payload(Payload())
    assert_caught(loop.run(1.5), 0.05, 0.5)


def test_a_payload_that_slips_out_is_tried_once_more_and_then_left_out():
    loop = settled(settings=HOLDS_FIVE_KG)
    loop.arm.set_payload(Payload())
    assert_caught(loop.run(3), 0.08, 0.4)
    assert "declare it again" in loop.status


def test_a_payload_cleared_but_still_held_is_not_dropped():
    loop = settled(settings=HOLDS_FIVE_KG)
    loop.pipeline.set_payload(Payload())
    # It sinks until shoulder and elbow are both near the joint speed limit.
    assert_caught(loop.run(1.5), 0.1, 0.6)


def test_a_payload_that_is_really_picked_up_is_carried():
    loop = settled()
    loop.arm.set_payload(FIVE_KG)
    declare(loop)
    assert loop.run(1.5).travel < 0.04
    assert not loop.status


@pytest.mark.parametrize("force", [150, -150])
def test_a_shove_does_not_cost_a_held_payload(force):
    loop = settled(settings=HOLDS_FIVE_KG)
    loop.arm.wrench[2] = force
    assert loop.run(0.1).status
    loop.arm.wrench[2] = 0
    assert loop.run(2).travel < 0.1
    assert not loop.status
    assert loop.applied == pytest.approx(loop.arm.inverse_dynamics(loop.arm.position), abs=1e-3)


def test_a_press_on_a_surface_reaches_its_force():
    robot = commanded("ur5e")
    loop = Loop(robot, SimulatedArm(robot, POSES["ur5e"], viscous=10, rotor_inertia=0.2))
    press(loop)
    for _ in range(750):
        loop.arm.wrench[:3] = 1e4 * (loop.start - loop.place)
        loop.run(loop.period)
    assert loop.arm.wrench[2] == pytest.approx(40, abs=0.5)
    assert not loop.status


def restamped(change):
    return lambda state: [(change(state[0]), *state[1:])]


def swapped_pairs():
    held = []

    def network(state):
        held.append(state)
        return [held.pop(), held.pop()] if len(held) == 2 else []

    return network


def columns(order):
    return lambda state: [
        (state[0], [state[1][i] for i in order], *(values[order] for values in state[2:]))
    ]


FAULTS = {
    "stall": lambda state: [],
    "restart from zero": restamped(lambda time: time - 0.6),
    "clock jumps ahead": restamped(lambda time: time + 1e6),
    "clock jumps back": restamped(lambda time: time - 1e6),
    "clock stops": restamped(lambda time: 0.6),
    "clock ticks at 10 Hz": restamped(lambda time: round(time, 1)),
    "reordered": swapped_pairs(),
    "doubled": lambda state: [state, state],
    "joints shuffled": columns([2, 1, 0, 5, 3, 4]),
    "a joint missing": columns([0, 1, 3, 4, 5]),
    "no velocity or effort": lambda state: [(*state[:3], None, None)],
    "NaN positions": lambda state: [(*state[:2], state[2] * np.nan, *state[3:])],
    "short arrays": lambda state: [(*state[:2], state[2][:3], *state[3:])],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_moves_a_loaded_arm(fault):
    loop = settled(settings=HOLDS_FIVE_KG)
    assert loop.run(0.5, FAULTS[fault]).run(0.3).travel < 1e-3
    assert not loop.status


@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_lets_a_press_run_away(fault):
    loop = settled(settings=HOLDS_FIVE_KG)
    press(loop)
    loop.run(0.15).run(0.8, FAULTS[fault]).run(0.8)
    assert_caught(loop, 0.2, 0.7)


@pytest.mark.parametrize("mistake", [None, press, declare])
def test_a_replaced_model_takes_over_without_a_jolt(mistake):
    loop = settled(settings=None if mistake else HOLDS_FIVE_KG)
    if mistake:
        mistake(loop)
    loop.run(0.5).pipeline = Pipeline(loop.pipeline.robot.copy())
    assert loop.run(1).travel < (0.1 if mistake else 1e-3)
    assert loop.speed < 0.002


@pytest.mark.parametrize("told", [True, False])
def test_an_arm_that_adds_gravity_is_held_only_if_the_command_leaves_it_out(told):
    command = {"source": "feedforward", "joints": ["hinge"], "hardware_adds_gravity": told}
    robot = pendulum({"command": command})
    pipeline, arm = Pipeline(robot), SimulatedArm(robot, coulomb=0.2)
    for _ in range(250):
        outputs = pipeline.step(arm.time, arm.joints, arm.position, arm.velocity, None)
        arm.step(outputs.command + arm.inverse_dynamics(arm.position), 0.002)
    assert abs(arm.position[0]) < 1e-6 if told else arm.position[0] > 0.01
    assert bool(pipeline.command.status) != told


@pytest.mark.parametrize(("force", "period", "messages"), [(15, 1, 5), (40, 1, 5), (40, 4, 6)])
def test_a_wrench_that_is_sent_seldom_is_one_press(force, period, messages):
    loop = settled(rate=100, delay=1)
    loop.wrench, loop.wrench_period = [0, 0, force, 0, 0, 0], period
    statuses = [bool(loop.run(0.1).status) for _ in range(10 * period * messages)]
    assert any(statuses)
    assert loop.travel < 0.16
    if period == 1:
        assert all(statuses[statuses.index(True) :])


def test_after_a_miss_a_press_works_again_on_what_is_now_there():
    loop = settled()
    loop.wrench = [0, 0, 15, 0, 0, 0]
    assert loop.run(1.5).status
    loop.wrench = None
    assert not loop.run(3.5).status
    loop.arm.plane = Plane(loop.place, 1e4)
    press(loop)
    assert not loop.run(1.5).status
    assert loop.arm.plane_force[2] > 25


@pytest.mark.parametrize(
    ("delay", "unit_inertias"), [(35, False), (50, False), (2, True), (50, True)]
)
def test_the_damping_never_makes_a_shove_worse(delay, unit_inertias):
    robot = commanded("ur5e")
    arm = SimulatedArm.geared(robot, POSES["ur5e"])
    loop = Loop(with_unit_inertias(robot) if unit_inertias else robot, arm, delay=delay).run(0.7)
    arm.wrench[2] = 40
    shoved = loop.run(0.3).top_speed
    arm.wrench[2] = 0
    assert loop.run(1).top_speed == shoved < 1
    assert loop.speed < 0.002
    assert np.abs(loop.applied / robot.limits.effort).max() < 0.3


def test_reported_effort_times_the_round_trip_during_a_push():
    robot = commanded("ur5e")
    loop = Loop(robot, SimulatedArm(robot, POSES["ur5e"])).run(0.6)
    shove(loop)
    assert loop.run(1).travel < 0.12


def test_travel_under_a_moment_counts_the_path_of_the_tool():
    loop = settled("planar_2r", rate=100, delay=1)
    loop.wrench = [0, 0, 0, 0, 0, 3]
    assert_caught(loop.run(3), 0.13, 0.5)


@pytest.mark.slow
@pytest.mark.parametrize(("delay", "max_travel"), [(2, 0.06), (20, 0.1), (50, 0.23)])
def test_restart_of_a_light_arm_under_an_unknown_load(shared, delay, max_travel):
    robot = load_robot(shared / "urdfs/kinova_gen3.urdf", tool_frame="end_effector_link")
    command = {"source": "gravity", "joints": list(robot.joints), "hardware_adds_gravity": False}
    robot = robot.copy({"command": command})
    loop = Loop(robot, SimulatedArm.geared(robot, [0, 0.4, 0, 1.5, 0, 1, 0]), delay=delay)
    loop.arm.set_payload(Payload(1.5, (0, 0, 0.08)))
    assert_caught(loop.run(4), max_travel, 1)


def test_an_arm_without_friction_or_rotors_is_calmed_too():
    robot = commanded("ur5e")
    loop = Loop(robot, SimulatedArm(robot, POSES["ur5e"]), delay=35).run(0.7)
    press(loop)
    assert_caught(loop.run(3), 0.1, 0.7)


@pytest.mark.parametrize(
    "driver",
    [
        with_velocity(np.zeros_like, effort=False),
        with_velocity(np.negative),
        with_velocity(np.degrees),
    ],
    ids=["zero", "reversed", "degrees"],
)
def test_a_wrong_velocity_stops_a_press_as_a_right_one_does(driver):
    loop = Loop(commanded("ur5e")).run(0.6, driver)
    press(loop)
    assert loop.run(1.5, driver).travel < 0.05
    assert loop.speed < 0.002


@pytest.mark.parametrize("mass", [1, 1.5, 3])
def test_a_restart_under_a_load_that_it_does_not_know_is_caught_and_stays_held(mass):
    loop = Loop(commanded("ur5e"))
    loop.arm.set_payload(Payload(mass, (0, 0, 0.08)))
    assert_caught(loop.run(3), 0.1, 0.5)
    assert "declare it again" in loop.status
    assert loop.run(1, lambda state: []).travel < 0.1
    loop.pipeline.set_payload(Payload(mass, (0, 0, 0.08)))
    assert not loop.run(2.5).status
    assert loop.travel < 0.1


def test_a_load_that_is_picked_up_but_never_declared_does_not_sink_step_by_step():
    loop = settled()
    loop.arm.set_payload(Payload(3, (0, 0, 0.08)))
    assert_caught(loop.run(3), 0.1, 0.5)
    assert "declare it again" in loop.status


def test_a_hand_may_lead_the_arm_beyond_the_travel_limit():
    loop = settled()
    for _ in range(200):
        loop.arm.wrench[2] = 200 * (0.17 - loop.speed)
        loop.run(0.01)
    assert loop.travel > 0.2
    assert not loop.status


def test_nothing_latches_while_another_controller_moves_the_arm_and_a_switch_is_smooth():
    robot = commanded("ur5e")
    loop = Loop(robot, ServoArm(robot, POSES["ur5e"]))
    arm, pipeline = loop.arm, loop.pipeline
    pipeline.command.set_active(False)
    pipeline.step(*arm.joint_state())
    arm.set_payload(Payload(2))
    pipeline.set_payload(Payload(2))
    _, *motion = point_to_point([arm.position, arm.position - 0.5], move_time=0.8, dwell=0.3)
    for wanted in zip(*motion, strict=True):
        arm.follow(*wanted)
        pipeline.set_tool_wrench([0, 0, 5, 0, 0, 0])
        loop.applied = pipeline.step(*arm.joint_state()).command
        assert not loop.status
    assert loop.applied == pytest.approx(arm.inverse_dynamics(arm.position), abs=1e-3)
    pipeline.command.set_active(True)
    loop.watch()
    assert loop.run(1).travel < 1e-3
    assert not loop.status


def light_press(loop):
    loop.wrench = [0, 0, 15, 0, 0, 0]


def shove(loop):
    loop.arm.wrench[2] = 40
    loop.run(0.3).arm.wrench[2] = 0


def hard_shove(loop):
    loop.arm.wrench[2] = 150
    loop.run(0.1).arm.wrench[2] = 0


def restart_with_a_part(loop):
    loop.pipeline = Pipeline(loop.pipeline.robot)
    loop.arm.set_payload(Payload(1.5, (0, 0, 0.08)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mishap", "centimetres"),
    [
        (press, (4, 6, 11)),
        (light_press, (12, 13, 15)),
        (declare, (3, 4, 10)),
        (restart_with_a_part, (6, 7, 10)),
        (shove, (4, 10, 17)),
        (hard_shove, (9, 19, 34)),
    ],
)
def test_the_travels_in_the_manual(mishap, centimetres):
    for delay, travel in zip((2, 20, 50), centimetres, strict=True):
        loop = settled(delay=delay)
        mishap(loop)
        assert loop.run(3).travel < travel / 100
