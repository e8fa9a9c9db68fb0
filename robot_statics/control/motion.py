"""What the effort command knows of the arm's motion at one joint state."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robot_statics.model.arrays import Array

MAX_JOINT_STEP = 0.3
"""A joint that moves further between two samples has wrapped round or been reset, rad or m."""


class Motion(NamedTuple):
    """One joint state and the one before it. Arrays have shape (n,) and SI units.

    Attributes:
        dt: The time between their stamps, or zero across a stall or a jump of the clock.
        period: The usual time between stamps.
        q: The joint positions.
        v: The joint velocities.
        previous_q: The positions in the state before.
    """

    dt: float
    period: float
    q: Array
    v: Array
    previous_q: Array

    def step(self) -> Array:
        """Return how far each joint has moved, which does not depend on stamps or velocities."""
        step = self.q - self.previous_q
        return np.where(np.abs(step) > MAX_JOINT_STEP, 0.0, step)

    def confirmed(self, margin: Array) -> Motion:
        """Return the motion with a velocity that the positions bear out, within ``margin``.

        Conditioning mends a wrong velocity only after some travel, and braking cannot wait for it.
        """
        if not self.dt:
            return self
        rate = self.step() / self.dt
        slack = 0.25 * np.abs(rate) + margin
        return self._replace(v=np.clip(self.v, rate - slack, rate + slack))


def add_torques(torque: Array, *extras: Array | None) -> Array:
    """Return ``torque`` plus the ``extras`` that are not None."""
    for extra in extras:
        if extra is not None:
            torque = torque + extra
    return torque
