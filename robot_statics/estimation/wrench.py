"""From joint torques to the tool wrench: weighted least squares with a prior that follows the load.

    (J W Jᵀ + P) F = J W τ_ext

W is the precision of each motor's torque, and P that of the prior. The prior is a few times the
least force that could explain the torques. It cannot feed on the wrench that is found, so the
wrench stays bounded near a singularity. It widens for a load that lasts, which is then not shrunk.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pinocchio as pin

from robot_statics.estimation.gaussian import lapack
from robot_statics.estimation.observer import Terms
from robot_statics.estimation.residual import Residual
from robot_statics.estimation.scales import Scales, arm_scales
from robot_statics.mechanics.frames import frame_jacobian, jacobian
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotLike, as_robot

QUIET, PRESENT, CLEAR, LASTING = 0.85, 0.9, 1.1, 1.0
"""The prior's size per unit of the least force that explains: the noise, the present torques, what
of those is beyond `CLEAR_FROM` variances, and their average over `AVERAGING` s."""
CLEAR_FROM, AVERAGING = 9.0, 0.3
FOUND, SURE, SURE_FROM, MAX_LEVERAGE = 0.5, 7.0, 0.6, 25.0
"""Prior variance per squared force of that average; what is added once the average is beyond this
mean square in units of its errors; and how many times its least force all that may come to."""
LEVER, QUIET_LEVER = 0.008, 0.016
"""Prior moment per unit of force, and of the force that noise hides, as shares of the reach."""
FOUND_MOMENT, SURE_MOMENT, SURE_MOMENT_FROM = 1.0, 6.0, 15.0
"""Prior variance per squared moment of the average, and what is added once that is beyond so many
variances of the quietest motor."""
UNEXPLAINED, UNEXPLAINED_FROM = 8.0, 2.0
"""The same per squared torque that the last solve left unexplained, beyond so many variances."""
HOLD = 0.5
"""A widened prior closes with this time constant, so a swinging load keeps it open, s."""
UNSEEN, UNSEEN_LEVER = 2.5, 0.03
"""The error bars allow for a force of this many times what the torques' errors could hide, and
for its moment at this share of the reach."""
WOUND_UP, STANDS = 4.0, 0.3
"""Under load, a torque that stiction could hold has this many times its square as variance, on a
motor that is so much more stuck than another."""
BOUND = 15.0
"""The force is never more than this many times the least that could explain the torques."""
WIDE = 10.0
"""Prior of an unknown wrench, in units of what the arm can push with."""
BLIND = 0.005
"""A wrench is unobservable if the joints get less than this share of the most that they could."""

_NO_MOMENT = 1e-12
_IDENTITY = np.eye(6)
_NONE_BLIND = np.zeros((0, 6))


class ToolPose(NamedTuple):
    """The tool's Jacobian where the filtered torques acted, in the axes that the tool has now.

    Attributes:
        jacobian: Per unit of joint travel, shape (6, n).
        per_motor: Per unit of motor travel.
        rotation: The root's axes from the tool's, shape (3, 3).
    """

    jacobian: Array
    per_motor: Array
    rotation: Array


def tool_pose(robot: Robot, terms: Terms, delay: float) -> ToolPose:
    """Return the tool's pose for terms that lag by ``delay`` s."""
    # This form, unlike the body form, leaves the frame's pose in Pinocchio's data.
    in_root = frame_jacobian(robot, terms.position, robot.tool_id, pin.LOCAL_WORLD_ALIGNED)
    turn_since = pin.exp3(in_root[3:].dot(terms.joint_velocity) * delay)
    rotation = turn_since.dot(robot.data.oMf[robot.tool_id].rotation)
    in_tool = in_root.T.reshape(-1, 3).dot(rotation).reshape(-1, 6).T
    return ToolPose(in_tool, terms.on_motors(in_tool), rotation)


class Observability:
    """Which wrenches an arm's joints feel, with forces and moments compared through its reach."""

    def __init__(self, robot: Robot, scales: Scales) -> None:
        self._size = 3 if robot.settings["estimate.force_only"] else 6
        self._units = np.repeat([1.0, scales.reach], 3)
        self._to_unitless = np.outer(self._units, np.where(robot.prismatic, 1, 1 / scales.reach))
        # A couple that is known to be absent counts as felt.
        self._threshold = np.diag(np.where(np.arange(6) < self._size, BLIND**2, -1))
        self._to_unitless[self._size :] = 0
        self.widest = WIDE * scales.force

    def unobservable_wrenches(self, jacobian_in_tool: Array) -> Array:
        """Return wrenches that span the blind ones, each about 1 N in size, shape (count, 6)."""
        unitless = jacobian_in_tool * self._to_unitless
        margin = unitless.dot(unitless.T) - self._threshold
        if not lapack().dpotrf(margin)[1]:
            return _NONE_BLIND
        sizes, directions, _ = lapack().dsyev(margin)
        return directions.T[: sizes.searchsorted(0)] * self._units


class Uncertainty:
    """What one solve knew. The error bars follow from it on demand.

    Attributes:
        root_from_tool: The rotation that takes the wrench's axes to the root's, shape (3, 3).
    """

    def __init__(
        self, tool: ToolPose, compute_covariance: Callable[[], Array], observability: Observability
    ) -> None:
        """``compute_covariance`` gives the wrench's in tool axes, without blind directions."""
        self.root_from_tool, self._jacobian = tool.rotation, tool.jacobian
        self._compute_covariance, self._observability = compute_covariance, observability
        self._covariance: Array | None = None
        self._blind = _NONE_BLIND

    @property
    def covariance(self) -> Array:
        """Shape (6, 6). Along a blind direction it allows any wrench that the arm could bear."""
        if self._covariance is None:
            self._covariance = self._compute_covariance()
            self._blind = blind = self._observability.unobservable_wrenches(self._jacobian)
            if len(blind):
                self._covariance += blind.T.dot(blind) * self._observability.widest**2
        return self._covariance

    @property
    def sigma(self) -> Array:
        """Standard deviation of each component, shape (6,)."""
        return np.sqrt(self.covariance.diagonal())

    @property
    def blind_directions(self) -> Array:
        """Orthonormal wrenches that the joints cannot feel, shape (count, 6)."""
        known = self._covariance is not None
        return _orthonormal(
            self._blind if known else self._observability.unobservable_wrenches(self._jacobian)
        )


class WrenchSolver:
    """Chooses the prior from the torques, and solves for the wrench's gain.

    Attributes:
        sees_load: Whether the last solve's torques were clear of their errors for a while.
    """

    def __init__(self, robot: Robot, scales: Scales) -> None:
        self._observability, n = Observability(robot, scales), len(robot.joints)
        self._force_only = robot.settings["estimate.force_only"]
        self._reach, self._widest = scales.reach, self._observability.widest**2
        # Motor torques become forces, so that a rail and a shoulder can be added up.
        self._to_force = robot.transmission.gear / np.where(robot.prismatic, 1, scales.reach)
        self._to_force_squared, self._gear_squared = self._to_force**2, robot.transmission.gear**2
        self._clear, self.sees_load = 0.0, False
        # With under six joints a force and a couple can feel alike, and the force is likelier.
        self._wide_lever = scales.reach * (0.04 if n < 6 else 1.0)
        record = robot.calibration
        self._per_torque = record.gain_error**2 if record and record.gain_error.any() else None
        self._gain, self._lasting, self._time = np.zeros((6, n)), np.zeros(n), 0.0

    def solve(self, tool: ToolPose, residual: Residual) -> tuple[Array, Uncertainty]:
        """Return the wrench per unit of motor torque, shape (6, n), and its error bars."""
        torque, variance = residual.torque, residual.noise + residual.doubt + residual.stiction
        if self._per_torque is not None:
            variance += self._per_torque * torque * torque
        # Only what stiction could not hold is a sign of a load.
        band = residual.stuck * np.sqrt(residual.dry_friction**2 + residual.friction_doubt / 2)
        excess = torque - band * residual.terms.direction
        excess -= np.minimum(np.maximum(excess, -band), band)
        if self.sees_load:  # A wide prior must not turn a standing servo's wind-up into force.
            stands = residual.stuck > min(residual.stuck.tolist()) + STANDS
            variance += WOUND_UP * (torque - excess) ** 2 * (stands & (abs(excess) < band / 2))
        weighted = tool.per_motor / variance
        information = weighted.dot(tool.per_motor.T)
        levers = (tool.per_motor[:3] * self._to_force).ravel()
        leverage = float(levers.dot(levers)) + 1e-3
        if residual.is_measured:
            force, moment = self._prior(tool, residual, excess, leverage)
            unseen = UNSEEN**2 * float(variance.dot(self._to_force_squared)) / leverage
            bars = force + unseen, moment + unseen * (UNSEEN_LEVER * self._reach) ** 2
        else:  # Noise that is only assumed must not shrink a real load.
            bars = self._widest, self._widest * self._wide_lever**2
            force, moment = 100 * bars[0], 100 * bars[1]
        if self._force_only:
            moment, bars = _NO_MOMENT, (bars[0], _NO_MOMENT)
        # Near a singularity the prior narrows until the force is no larger than is plausible.
        bound = BOUND**2 * float(torque.dot(torque * self._to_force_squared)) / leverage
        while True:
            self._gain = gain = _solved(information, force, moment, weighted)
            found = gain[:3].dot(torque)
            if not (found.dot(found) > bound and force > 1e-6):
                break
            force /= 4
        if self._force_only:
            gain[3:] = 0
        compute_covariance = partial(_solved, information, *bars, _IDENTITY)
        return gain, Uncertainty(tool, compute_covariance, self._observability)

    def _prior(
        self, tool: ToolPose, residual: Residual, excess: Array, leverage: float
    ) -> tuple[float, float]:
        """Return the prior variance of the force, N², and of the moment, (N m)²."""
        dt, self._time = abs(residual.time - self._time), residual.time
        self._lasting = lasting = self._lasting + (excess - self._lasting) * min(dt / AVERAGING, 1)
        error, squares = residual.noise + residual.doubt, excess * excess
        parts = np.array(
            [
                residual.noise,
                squares,
                np.maximum(squares - CLEAR_FROM * error, 0),
                lasting * lasting,
            ]
        )
        noise, present, clear, least = (parts.dot(self._to_force_squared) / leverage).tolist()
        self._clear = clear = max(clear, self._clear * math.exp(-2 * dt / HOLD))
        force = QUIET**2 * noise + PRESENT**2 * present + CLEAR**2 * clear + LASTING**2 * least

        # A moment needs evidence of its own: torque that the last solve could not explain.
        wrench = self._gain.dot(lasting)
        misfit = lasting - wrench.dot(tool.per_motor)
        unexplained = np.maximum(
            misfit * misfit - UNEXPLAINED_FROM * (error + residual.stiction), 0
        )
        fx, fy, fz, tx, ty, tz = wrench.tolist()
        found = min(tx * tx + ty * ty + tz * tz, force * self._reach**2)
        is_sure = _ramp(found / min((error * self._gear_squared).tolist()) / SURE_MOMENT_FROM - 1)
        moment = (force * LEVER**2 + noise * QUIET_LEVER**2) * self._reach**2
        moment += (FOUND_MOMENT + SURE_MOMENT * is_sure) * found
        moment += UNEXPLAINED * float(unexplained.dot(self._gear_squared))

        evidence = float(lasting.dot(lasting / error)) / len(error)
        self.sees_load, widening = evidence > 2, FOUND + SURE * _ramp(evidence - SURE_FROM)
        found = fx * fx + fy * fy + fz * fz
        return force + min(widening * found, MAX_LEVERAGE**2 * least), moment


def _solved(information: Array, force: float, moment: float, right: Array) -> Array:
    """Return (information + prior precision)⁻¹ right, for these prior variances."""
    precision = information.copy()
    diagonal = precision.reshape(-1)[::7]
    # The last term keeps rounding from swamping the prior where the noise is tiny.
    diagonal += (1 / force,) * 3 + (1 / moment,) * 3
    diagonal *= 1 + 1e-13
    return lapack().dposv(precision, right)[1]


def blind_directions(robot: RobotLike, q: ArrayLike) -> Array:
    """Return orthonormal tool-frame wrenches that the joints cannot feel, shape (count, 6)."""
    robot = as_robot(robot)
    in_tool = jacobian(robot, robot.vector(q), form="body")
    return _orthonormal(Observability(robot, arm_scales(robot)).unobservable_wrenches(in_tool))


def _ramp(x: float) -> float:
    return min(max(x, 0.0), 1.0)


def _orthonormal(rows: Array) -> Array:
    return np.linalg.qr(rows.T)[0].T if len(rows) else rows.copy()
