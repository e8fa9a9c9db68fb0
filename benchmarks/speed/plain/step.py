"""The usual estimator: a filtered RNEA residual through the Jacobian's pseudo-inverse."""

import numpy as np
import pinocchio as pin

BANDWIDTH = 45.0  # rad/s


class PlainEstimator:
    """Estimates the wrench on a tool, in the tool's frame."""

    def __init__(self, urdf: str, tool: str) -> None:
        self.model = pin.buildModelFromUrdf(urdf)
        self.data = self.model.createData()
        self.names = list(self.model.names[1:])
        self.tool = self.model.getFrameId(tool)
        self.external = np.zeros(self.model.nv)
        self.previous: tuple[float, np.ndarray] | None = None

    def step(self, time: float, q: np.ndarray, v: np.ndarray, effort: np.ndarray) -> np.ndarray:
        """Take one sample and return the wrench."""
        if self.previous and (dt := time - self.previous[0]) > 0:
            torque = pin.rnea(self.model, self.data, q, v, (v - self.previous[1]) / dt)
            self.external += min(BANDWIDTH * dt, 1.0) * (torque - effort - self.external)
        self.previous = time, v
        J = pin.computeFrameJacobian(self.model, self.data, q, self.tool, pin.LOCAL)
        return np.linalg.pinv(J.T) @ self.external

    def gravity(self, q: np.ndarray) -> np.ndarray:
        """Return the gravity torque."""
        return pin.computeGeneralizedGravity(self.model, self.data, q)
