"""Sizes the effort checks for an arm."""

from __future__ import annotations

from robot_statics.estimation.scales import arm_scales
from robot_statics.model.robot import Robot
from robot_statics.validation.effort_sample import Ratings
from robot_statics.validation.effort_unit import UnitCheck


def compute_ratings(robot: Robot) -> Ratings:
    """Return the ratings by which the effort checks size their tolerances."""
    scales = arm_scales(robot)
    return Ratings(scales.torque, scales.reach, scales.force)


class EffortCheck(UnitCheck):
    """The check of effort's unit by itself, for callers that hold a whole recording."""

    def __init__(self, robot: Robot) -> None:
        """Size the check for ``robot``."""
        super().__init__(robot, compute_ratings(robot))
