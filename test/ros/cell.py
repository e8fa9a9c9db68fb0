"""A geared UR5e in MuJoCo under a stand-in trajectory controller, and a node with no calibration.

The simulation waits for the node, and gives it a clock, so a busy machine only slows both.
"""

import time

import numpy as np
from plans import UR_POSE
from ros_harness import LATCHED, Peer, joint_state, seconds_of
from simulated_logs import point_to_point
from stand_ins import ControllerManager, FollowJointTrajectory, TrajectoryController

# isort: split
from rclpy.action import ActionClient
from robot_statics_msgs.msg import GuardEvent
from robot_statics_msgs.srv import SetGuard
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import robot_statics as rs
from robot_statics.messages.conversions import fill, fill_time
from robot_statics.sim.servo import ServoArm

ROBOT = rs.load_robot("ur5e")
START = 100.0  # The first stamp, s.


class Cell(Peer):
    """`true_force` holds the table's force on the tool, N, by the millisecond of each stamp."""

    def __init__(self, parameters=None, seed=0):
        super().__init__()
        self.arm, self.true_force = ServoArm(ROBOT, UR_POSE, mass_error=0.1, seed=seed), {}
        self.manager = ControllerManager(self)
        self.controller = TrajectoryController(self.manager, "arm", ROBOT.joints, UR_POSE)
        self.process = self.start_node(
            {"robot": "ur5e", "effort.gain": 1, "use_sim_time": True, **(parameters or {})},
            remap={"controller_state": "arm/controller_state"},
        )
        self._goals = ActionClient(self.node, FollowJointTrajectory, "arm/follow_joint_trajectory")
        self.cleanup.callback(self._goals.destroy)
        self.events = self.subscribe(GuardEvent, "robot_statics/guard", LATCHED)
        self.torques = self.subscribe(JointState, "robot_statics/gravity_torque")
        self.states = self.publisher(JointState, "joint_states")
        self.clock = self.publisher(Clock, "/clock")
        self.repeat(self.step, self.torques, self.events)
        self.run(0.5)

    @property
    def time(self):
        return START + self.arm.time

    def step(self):
        """Run one control cycle, and publish its joint state."""
        self.arm.follow(*self.controller.update(self.arm.period, self.arm.position))
        self.true_force[round(self.time * 1000)] = np.linalg.norm(self.arm.plane_force)
        self.states.publish(joint_state(self.time, *self.arm.joint_state()[1:]))

    def run(self, seconds, batch=40, until=lambda: False):
        """Simulate for a time, waiting for the node's answer after each batch of cycles."""
        end = self.time + seconds
        while self.time < end and not until():
            for _ in range(batch):
                self.step()
            self.torques.wait_for(lambda answer: seconds_of(answer) > self.time - 1e-4)
            self.torques.clear()
            self.tell_time(self.time)

    def run_paced(self, seconds, until=lambda: False, before_step=lambda: None):
        """Simulate no faster than real time, so that the node's reaction time counts."""
        end = self.time + seconds
        while self.time < end and not until():
            before_step()
            self.run(self.arm.period / 2, batch=1)
            time.sleep(self.arm.period)

    def get_peak_force(self, since):
        """Return the table's largest force after a stamp, N."""
        return max(force for stamp, force in self.true_force.items() if stamp > since * 1000)

    def tell_time(self, seconds):
        clock = Clock()
        fill_time(clock.clock, seconds)
        self.clock.publish(clock)

    def guard(self, force, direction=(0, 0, 0), frame="", controller=""):
        """Call `~/set_guard`, and wait for its event if it succeeds."""
        request = SetGuard.Request(force=float(force), frame=frame, controller=controller)
        fill(request.direction, direction)
        self.events.take().clear()
        reply = self.ask(SetGuard, "set_guard", request)
        self.events.wait(reply.success)
        return reply

    def trip(self):
        """Return the event with which the guard has tripped, if it has."""
        return next((e for e in self.events.take() if e.state == e.TRIPPED), None)

    def send_goal_async(self, trajectory):
        """Send a goal, and return the future of its acceptance."""
        return self._goals.send_goal_async(FollowJointTrajectory.Goal(trajectory=trajectory))

    def send_goal(self, trajectory):
        """Start a motion as MoveIt would, and return the future of its result."""
        self.until(self._goals.server_is_ready)
        accepted = self.reply(self.send_goal_async(trajectory))
        self.until(lambda: self.controller.is_moving)
        return accepted.get_result_async()

    def move(self, trajectory):
        """Follow a trajectory until it ends or is stopped, and return the goal's status."""
        result = self.send_goal(trajectory)
        self.run(1000, until=lambda: not self.controller.is_moving)
        return self.reply(result).status

    def through(self, poses, move_time=1.5, dwell=0.2):
        """Return a trajectory that rests at each pose in turn."""
        times, q, v, _ = point_to_point([self.controller.position, *poses], move_time, dwell, 0.05)
        return _message(times[1:], q[1:], v[1:])

    def straight(self, velocity_in_root, seconds):
        """Return a trajectory that moves the tool at a steady velocity, m/s, and then stops."""
        times, q, v = np.arange(0, seconds + 0.01, 0.1), [self.controller.position], []
        for _ in times:
            v.append(np.linalg.solve(self.arm.jacobian(q[-1]), [*velocity_in_root, 0, 0, 0]))
            q.append(q[-1] + 0.1 * v[-1])
        v[0] = v[-1] = np.zeros(6)
        q = q[0] + 0.1 * np.cumsum(np.add(v[:-1], v[1:]) / 2, axis=0)
        return _message(times[1:], q, np.array(v[1:]))

    def exercise(self, moves=4, seed=0):
        """Move every joint both ways, two seconds for each move, and come back."""
        poses = UR_POSE + np.random.default_rng(seed).uniform(-0.5, 0.5, (moves - 1, 6))
        return self.move(self.through([*poses, UR_POSE], 1.8))


def _message(times, q, v):
    like = JointTrajectory(points=[JointTrajectoryPoint()])
    return rs.trajectory_to_message(rs.Trajectory(ROBOT.joints, times, q, v), like)
