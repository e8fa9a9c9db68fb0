"""The real recordings, and each arm's bare URDF with its published gains."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import robot_statics as rs

UR_GAINS = [11.976, 11.976, 9.838, 10.76, 10.76, 10.76]
VIPERX_GAINS = [0.002409 * motor_count for motor_count in (1, 2, 2, 1, 1, 1)]
TIAGO_GAINS = [13.6, 13.6, -8.7, -8.7, -20.6, -20.6, -20.6]
# For each directory: the URDF relative to it, the effort gain, and other robot file keys.
ARMS: dict[str, tuple[str, object, dict]] = {
    "lwr4": ("kuka_lwr4.urdf", 1, {"tool_frame": "lwr_7_link"}),
    "omx": ("open_manipulator_x.urdf", 0.0013, {"tool_frame": "end_effector_link"}),
    "panda": ("panda_hand.urdf", 1, {"tool_frame": "panda_link8"}),
    "panda_lift": ("../panda/panda_hand.urdf", 1, {"tool_frame": "panda_hand_tcp"}),
    "panda_touch": ("../panda/panda_hand.urdf", 1, {"tool_frame": "panda_link8"}),
    "piper": ("piper.urdf", [4.725] * 3 + [0.95844] * 3, {"tool_frame": "link6"}),
    "tiago": (
        "tiago.urdf",
        TIAGO_GAINS,
        {"tool_frame": "arm_tool_link", "joints": [f"arm_{i}_joint" for i in range(1, 8)]},
    ),
    "tx40": ("tx40.urdf", 1, {}),
    "ur10_impact": ("ur10.urdf", [14.165, 14.305, 11.468, 11.321, 11.71, 11.641], {}),
    "ur10e": ("ur10e.urdf", UR_GAINS, {}),
    "ur16e": ("ur16e.urdf", UR_GAINS, {}),
    "ur5e": ("../../urdfs/ur5e.urdf", [9.8322] * 3 + [7.695] * 3, {}),
    "vx300s": ("vx300s.urdf", VIPERX_GAINS, {"tool_frame": "vx300s/ee_gripper_link"}),
    "xmate3": ("xmate3.urdf", 1, {"tool_frame": "xMatePro3_link7"}),
}


@dataclass(frozen=True)
class Library:
    """A directory with one subdirectory of recordings for each of `ARMS`."""

    directory: Path

    def load_robot(self, arm: str, overrides: dict | None = None) -> rs.Robot:
        """Return an arm with only its URDF and its gains."""
        urdf, gain, settings = ARMS[arm]
        settings = {"effort.gain": gain, **settings, **(overrides or {})}
        return rs.load_robot(self.directory / arm / urdf, settings)

    @cache  # noqa: B019 (there is one library)
    def read_recording(self, arm: str, name: str) -> rs.Recording:
        """Return the recording ``name`` of ``arm``."""
        return rs.read_recording(self.load_robot(arm), self.directory / arm / f"{name}.csv")

    def read_labels(self, arm: str, name: str) -> np.ndarray:
        """Return the ``label`` column as booleans, shape (row_count,)."""
        return np.genfromtxt(self.directory / arm / f"{name}.csv", delimiter=",", names=True)[
            "label"
        ].astype(bool)

    @cache  # noqa: B019
    def calibrate_robot(self, arm: str, name: str) -> rs.Robot:
        """Return ``arm`` fitted to the recording ``name``."""
        return rs.calibrate(self.load_robot(arm), self.read_recording(arm, name)).robot
