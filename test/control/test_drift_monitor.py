"""After the arm has rested, a change of weight latches the effort command and a hand does not."""

import numpy as np
import pytest
from closed_loop import POSES, Loop, commanded

from robot_statics import Payload, gravity_torque, load_robot
from robot_statics.sim.arm import SimulatedArm

MAX_TRAVEL = 0.2  # Twice the default command.travel_limit, m.
PART = Payload(2, (0, 0, 0.05))
SLOW = pytest.mark.slow


class GravityCompensatedArm(SimulatedArm):
    """Adds the gravity torque of the declared payload to each command, as UR and Franka do."""

    def __init__(self, robot, *arguments, **drives):
        super().__init__(robot, *arguments, **drives)
        self.robot = robot

    def step(self, torque, duration=None):
        super().step(torque + gravity_torque(self.robot, self.position), duration)


def create_loop(robot, pose=POSES["ur5e"], viscous_share=0.1, delay=1, rate=250):
    """Return a loop at rest, whose drives have 5% of their rating as dry friction."""
    limit, adds_gravity = robot.limits.effort, robot.settings["command.hardware_adds_gravity"]
    arm = (GravityCompensatedArm if adds_gravity else SimulatedArm)(
        robot, pose, coulomb=0.05 * limit, viscous=viscous_share * limit, rotor_inertia=limit / 250
    )
    loop = Loop(robot, arm, rate=rate, delay=delay)
    loop.applied = loop.applied * (not adds_gravity)
    return loop.run(0.8)


def create_robot(is_dropped, source="gravity", **command):
    return commanded("ur5e", source, {"payload": vars(PART)} if is_dropped else None, **command)


def change_load(loop, part=PART):
    """Drop the declared part, or pick up `part` if none is declared."""
    loop.arm.set_payload(Payload() if loop.pipeline.robot.payload.mass else part)


def assert_latched(loop):
    assert loop.travel < MAX_TRAVEL
    assert loop.speed < 0.005
    assert "declare it again" in loop.status


@pytest.mark.parametrize("is_dropped", [True, False])
@pytest.mark.parametrize("adds_gravity", [False, pytest.param(True, marks=SLOW)])
def test_change_of_weight_latches_until_it_is_declared(is_dropped, adds_gravity):
    loop = create_loop(create_robot(is_dropped, hardware_adds_gravity=adds_gravity))
    change_load(loop)
    assert_latched(loop.run(3))
    assert ("carries less" if is_dropped else "carries more") in loop.status
    loop.watch()
    assert loop.run(0.5, lambda state: []).travel < 0.005
    loop.pipeline.set_payload(Payload() if is_dropped else PART)
    assert not loop.run(2).status
    assert loop.travel < 0.03


def simulate_random_change_of_weight(seed):
    rng = np.random.default_rng(seed)
    part = Payload(rng.uniform(1.5, 2.5), (0, 0, 0.05))
    loop = create_loop(
        commanded("ur5e", "gravity", {"payload": vars(part)} if seed % 2 else None),
        POSES["ur5e"] + rng.uniform(-0.3, 0.3, 6),
        viscous_share=rng.uniform(0.02, 0.13),
        delay=rng.choice([1, 10, 25]),
    )
    change_load(loop, part)
    return loop.run(8)


@SLOW
@pytest.mark.parametrize("seed", range(40))
def test_change_of_weight_is_bounded_for_any_pose_friction_and_delay(seed):
    loop = simulate_random_change_of_weight(seed)
    assert loop.travel < MAX_TRAVEL
    assert loop.status or loop.travel < 0.1  # Dry friction holds a light part.


@SLOW
@pytest.mark.parametrize("is_dropped", [True, False])
@pytest.mark.parametrize(
    ("name", "tool_frame", "pose", "mass"),
    [
        ("kinova_gen3", "end_effector_link", [0, 0.4, 0, 1.5, 0, 1, 0], 0.7),
        ("fr3_hand", "fr3_hand_tcp", [0, -0.3, 0, -2, 0, 1.8, 0.8], 1.2),
        ("iiwa14", None, [0, 0.5, 0, -1.4, 0, 1, 0], 3),
    ],
)
def test_change_of_weight_latches_other_arms(shared, name, tool_frame, pose, mass, is_dropped):
    robot, part = load_robot(shared / f"urdfs/{name}.urdf", tool_frame=tool_frame), Payload(mass)
    command = {"source": "gravity", "joints": list(robot.joints), "hardware_adds_gravity": False}
    loop = create_loop(robot.copy({"command": command, "payload.mass": mass * is_dropped}), pose)
    change_load(loop, part)
    assert_latched(loop.run(6))


@pytest.mark.parametrize("force", [(0, 5, 0), pytest.param((3, 0, 0), marks=SLOW)])
@pytest.mark.parametrize("is_dropped", [True, pytest.param(False, marks=SLOW)])
def test_change_of_weight_latches_during_a_level_press(force, is_dropped):
    loop = create_loop(create_robot(is_dropped, "holding"))
    loop.wrench = [*force, 0, 0, 0]
    change_load(loop.run(0.4))
    assert loop.run(2.5).status
    assert loop.travel < MAX_TRAVEL


def lead_by_hand(loop, displacement, duration, stiffness):
    """Pull with a damped spring whose other end follows a minimum-jerk stroke, then hold."""
    start, displacement = loop.place, np.array(displacement)
    for time in np.arange(0, duration + 0.5, loop.period):
        phase = min(time / duration, 1)
        target = start + displacement * phase**3 * (10 - 15 * phase + 6 * phase**2)
        target_velocity = displacement * 30 * (phase * (1 - phase)) ** 2 / duration
        velocity = loop.arm.jacobian()[:3] @ loop.arm.velocity
        loop.arm.wrench[:3] = stiffness * (target - loop.place) + 40 * (target_velocity - velocity)
        assert not loop.run(loop.period).status
    loop.arm.wrench[:] = 0


@pytest.mark.parametrize(
    ("displacement", "duration", "stiffness"),
    [
        ((0, 0, -0.3), 3.5, 500),
        *(
            pytest.param(displacement, duration, stiffness, marks=SLOW)
            for displacement, duration in [
                ((0, 0, 0.08), 1.5),
                ((0, 0, 0.12), 2),
                ((0, 0, -0.16), 2),
                ((0, 0, 0.2), 4),
                ((0, 0.3, 0), 5),
                ((-0.1, 0.1, -0.2), 4),
            ]
            for stiffness in (200, 500, 1500)
        ),
    ],
)
def test_hand_leads_the_arm_and_it_stays(displacement, duration, stiffness):
    loop = create_loop(create_robot(is_dropped=False))
    lead_by_hand(loop, displacement, duration, stiffness)
    assert loop.travel > np.linalg.norm(displacement) - 45 / stiffness  # Friction is under 45 N.
    loop.watch()
    assert not loop.run(1).status
    assert loop.travel < 0.005


@SLOW
@pytest.mark.parametrize("height", [0.05, 0.1, 0.15])
def test_part_that_is_dropped_after_a_hand_has_led_the_arm_latches(height):
    loop = create_loop(create_robot(is_dropped=True))
    lead_by_hand(loop, (0, 0, height), 2.5, 500)
    loop.watch()
    change_load(loop)
    assert_latched(loop.run(5))
