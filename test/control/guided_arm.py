"""A simulated arm behind ros2_controllers' admittance controller, with the shipped settings."""

from collections import deque
from pathlib import Path

import numpy as np
import yaml

CONFIG_PATH = Path(__file__).resolve().parents[2] / "config/admittance_controller.yaml"
SETTINGS = yaml.safe_load(CONFIG_PATH.read_text())["admittance_controller"]["ros__parameters"]


class GuidedArm:
    """The controller's rule for zero stiffness, fed with the guiding wrench `delay` periods late.

    Like the real one, it filters the wrench in root axes, inverts the Jacobian at the measured
    position with damping, integrates in joint space, and commands positions only.
    """

    def __init__(self, working_arm, delay=2, settings=SETTINGS):
        self.working_arm, self.arm, self.settings = working_arm, working_arm.arm, settings
        self.wrench_in_root, self.velocity = np.zeros(6), np.zeros(len(self.arm.joints))
        self.in_flight = deque([np.zeros(6)] * delay)
        self.is_node_running = True
        self.peak_plane_force = self.peak_joint_speed = 0.0

    def run(self, duration, force=(0, 0, 0), moment=(0, 0, 0)):
        """Apply a wrench in root axes, and return the tool's displacements, m, shape (rows, 3)."""
        arm, poses = self.arm, [self.arm.tool_pose()]
        arm.wrench[:] = *force, *moment
        for _ in range(round(duration / arm.period)):
            outputs = self.working_arm.step()
            self.in_flight.append(outputs.guiding_wrench * self.is_node_running)
            self._step_controller(self.in_flight.popleft(), poses[-1][:3, :3])
            poses.append(arm.tool_pose())
            self.peak_plane_force = max(self.peak_plane_force, np.linalg.norm(arm.plane_force))
            self.peak_joint_speed = max(self.peak_joint_speed, np.abs(self.velocity).max())
        return np.array(poses)[:, :3, 3] - poses[0][:3, 3]

    def measure_drift(self, duration):
        return np.linalg.norm(self.run(duration), axis=1).max()

    def _step_controller(self, wrench_in_tool, root_from_tool):
        arm, settings, admittance = self.arm, self.settings, self.settings["admittance"]
        wrench_in_root = (wrench_in_tool.reshape(2, 3) @ root_from_tool.T).ravel()
        coefficient = settings["ft_sensor"]["filter_coefficient"]
        self.wrench_in_root += coefficient * (wrench_in_root - self.wrench_in_root)
        jacobian = arm.jacobian()
        damped = jacobian.T @ jacobian + settings["kinematics"]["alpha"] * np.eye(len(arm.joints))
        acceleration = np.linalg.solve(
            damped, jacobian.T @ (self.wrench_in_root / admittance["mass"])
        )
        acceleration -= admittance["joint_damping"] * self.velocity
        self.velocity += acceleration * arm.period
        arm.follow(arm.target + self.velocity * arm.period, self.velocity, acceleration)
