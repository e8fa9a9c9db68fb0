"""The estimators that are scored side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np

import robot_statics as rs
from robot_statics.estimation.conditioning import Conditioner, Sample
from robot_statics.estimation.observer import DisturbanceObserver, declared_external_torque


@dataclass(frozen=True)
class Estimates:
    """An estimator's answers for each row of a recording. A withheld number is NaN.

    Attributes:
        force_in_tool: N, shape (row_count, 3).
        sigma: Its standard deviation, N, shape (row_count, 3); NaN if the estimator states none.
        external_torque: N m or N, shape (row_count, n).
        is_contact: Shape (row_count,).
        payload_mass: kg, shape (row_count,).
        contact_links: The likeliest link of each contact, if the estimator locates them.
    """

    force_in_tool: np.ndarray
    sigma: np.ndarray
    external_torque: np.ndarray
    is_contact: np.ndarray
    payload_mass: np.ndarray
    contact_links: list[str] = field(default_factory=list)


Estimator = Callable[[rs.Robot, rs.Recording], Estimates]


def estimate_by_replay(robot: rs.Robot, recording: rs.Recording) -> Estimates:
    """Return what the node would have published."""
    result = rs.replay(robot, recording, overview=False)
    return Estimates(
        result.wrench[:, :3],
        result.sigma[:, :3],
        result.external_torque,
        result.contact,
        result.payload_mass,
        [contact.link for contact in result.contacts],
    )


def estimate_zero(robot: rs.Robot, recording: rs.Recording) -> Estimates:
    """Return zero for every load: an estimator that does no better than this is useless."""
    force, torque = np.zeros((len(recording.time), 3)), np.zeros_like(recording.position)
    return Estimates(force, force * np.nan, torque, force[:, 0] > 0, np.zeros(len(force)))


def estimate_by_pseudoinverse(robot: rs.Robot, recording: rs.Recording) -> Estimates:
    """Return the usual estimate: the robot file's model, a low-pass, and ``pinv`` of Jᵀ."""
    conditioner, observer = Conditioner(robot), DisturbanceObserver(robot)
    torque = np.full_like(recording.position, np.nan)
    for index, row in enumerate(_list_rows(recording)):
        if isinstance(sample := conditioner.clean(*row), Sample):
            observer.update(sample)
            torque[index] = declared_external_torque(robot, observer.terms())
    # With fewer than six joints it is usual to assume a force without a couple.
    row_count = 6 if len(robot.joints) >= 6 else 3
    inverse = np.linalg.pinv(rs.jacobian(robot, recording.position, form="body")[:, :row_count])
    force, zeros = np.einsum("tji,tj->ti", inverse[:, :, :3], torque), np.zeros(len(torque))
    return Estimates(force, force * np.nan, torque, zeros > 0, zeros)


def estimate_by_kalman_filter(
    weights_path: Path | None, robot: rs.Robot, recording: rs.Recording
) -> Estimates:
    """Return the answers of the Kalman filter with the weights at ``weights_path``, or its own."""
    # Imported here, so that this module also runs on the release, which lacks the filter.
    from robot_statics.estimation.kalman.estimator import KalmanEstimator
    from robot_statics.estimation.kalman.network import WEIGHTS_PATH, load_weights

    estimator = KalmanEstimator(robot.copy(), load_weights(weights_path or WEIGHTS_PATH))
    result, links = estimate_zero(robot, recording), {}
    result.external_torque[:] = np.nan
    for index, row in enumerate(_list_rows(recording)):
        estimate = estimator.step(*row)
        if estimate.valid:
            result.force_in_tool[index], result.sigma[index] = (
                estimate.wrench[:3],
                estimate.sigma[:3],
            )
            result.external_torque[index] = estimate.external_torque
            result.is_contact[index] = estimate.contact
            result.payload_mass[index] = estimator.payload_estimate.mass
        if estimator.contact:
            links[estimator.contact.start] = estimator.contact.link
    return replace(result, contact_links=list(links.values()))


def create_estimators(weights_path: Path | None = None) -> dict[str, Estimator]:
    """Return the estimators by the names of their columns."""
    kalman_filter = partial(estimate_by_kalman_filter, weights_path)
    return {PRODUCT: estimate_by_replay, "filter": kalman_filter, **BASELINES}


def _list_rows(recording: rs.Recording) -> Iterator[tuple]:
    velocity = repeat(None) if recording.velocity is None else recording.velocity
    return zip(
        recording.time.tolist(), recording.position, velocity, recording.effort, strict=False
    )


PRODUCT = "replay"
BASELINES: dict[str, Estimator] = {"zero": estimate_zero, "pinv": estimate_by_pseudoinverse}
