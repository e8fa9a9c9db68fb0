"""The filter's state, and its prior."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from robot_statics.estimation.kalman.inputs import MOTOR_TERMS, ArmConstants
from robot_statics.estimation.kalman.network import ARM_HIDDEN_SIZE, JOINT_HIDDEN_SIZE, Weights
from robot_statics.model.arrays import Array

PRIOR_GROUPS = (*MOTOR_TERMS, "link_mass", "link_centre", "payload_mass", "payload_centre")
"""The parameters that share a trained prior."""
CORRELATED_GROUPS = (*MOTOR_TERMS[:-1], "link_mass")
"""Those that are alike on an arm's joints. An offset is not: its sign is that of its axis."""

_INITIAL_LOAD_SIGMA = 0.005  # Of the wrench and the errors. The network widens it as needed.
_INITIAL_NOISE = 1e-3


class Layout(NamedTuple):
    """Where each part is in the state vector.

    Attributes:
        motors: Corrections to `MOTOR_TERMS`: n of the first, then n of the second, and so on.
        links: Corrections to each link's mass and first moment.
        model: Both of these.
        payload: The undeclared mass at the tool, and its first moment.
        wrench: Of a contact at the tool, in root axes.
        errors: Each motor's correlated error, such as stiction and a contact on another link.
    """

    motors: slice
    links: slice
    model: slice
    payload: slice
    wrench: slice
    errors: slice


@cache
def get_layout(joint_count: int) -> Layout:
    """Return the layout for an arm of ``joint_count`` joints."""
    sizes = len(MOTOR_TERMS) * joint_count, 4 * joint_count, 4, 6, joint_count
    motors, links, payload, wrench, errors = (
        slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes).tolist(), strict=True)
    )
    return Layout(motors, links, slice(0, links.stop), payload, wrench, errors)


class History(NamedTuple):
    """What the features remember of earlier updates. Arrays have a last axis of n.

    Attributes:
        age: Time since the stream started or restarted, s.
        total_time: The same over all restarts, s.
        torque: The last external torque, without the payload's.
        innovation: The last innovation.
        load: The last torque that moved the links.
        direction: The last direction of dry friction.
        deflection: Recent travel of the motors.
        averages: Of ``torque``: fast, slow, and while nothing touches the arm.
        log_noise: Its log size: from step to step, about its fast average, and in free motion.
        model_variance: What the corrections' uncertainty added to ``torque``.
        precision: The inverse covariance of the last innovation, shape (n, n).
        contact_probability: After the last update.
    """

    age: Array
    total_time: Array
    torque: Array
    innovation: Array
    load: Array
    direction: Array
    deflection: Array
    averages: Array
    log_noise: Array
    model_variance: Array
    precision: Array
    contact_probability: Array


class FilterState(NamedTuple):
    """All that one update passes to the next.

    Attributes:
        mean: Of the state vector, which has the `Layout`.
        covariance: Of that vector.
        joint_hidden: The network's memory for each joint.
        arm_hidden: Its memory for the whole arm.
        history: The features' memory.
    """

    mean: Array
    covariance: Array
    joint_hidden: Array
    arm_hidden: Array
    history: History


def compute_prior_sigmas(xp: Any, weights: Weights, arm: ArmConstants) -> Array:
    """Return the standard deviation of each of `PRIOR_GROUPS` on each joint, shape (11, n)."""
    base, calibrated, current, exponent = weights["prior"].reshape(4, -1, 1)
    flags = calibrated * arm.is_calibrated + current * arm.reports_current
    return xp.exp(base + flags + exponent * xp.log(arm.relative_rating + 0.01))


def create_state(xp: Any, weights: Weights, arm: ArmConstants) -> FilterState:
    """Return the state before the first update."""
    n, term_count = len(arm.mask), len(MOTOR_TERMS)
    sigmas = compute_prior_sigmas(xp, weights, arm)
    mass_and_centre = np.array([0, 1, 1, 1])
    sigma = xp.concatenate(
        [
            sigmas[:term_count].reshape(-1),
            sigmas[term_count + mass_and_centre].T.reshape(-1),
            xp.min(sigmas[term_count + 2 + mass_and_centre], axis=1),
            np.full(6 + n, _INITIAL_LOAD_SIGMA),
        ]
    )
    names = np.r_[np.repeat(MOTOR_TERMS, n), ["link_mass", "", "", ""] * n, [""] * (10 + n)]
    is_member = names[:, None] == np.array(CORRELATED_GROUPS)
    shared = sigma[:, None] * is_member * xp.exp(weights["prior_sharing"])
    zeros = xp.zeros(n)
    history = History(
        age=xp.zeros(()),
        total_time=xp.zeros(()),
        torque=zeros,
        innovation=zeros,
        load=zeros,
        direction=zeros,
        deflection=zeros,
        averages=xp.zeros((3, n)),
        log_noise=xp.zeros((3, n)) + np.log(_INITIAL_NOISE),
        model_variance=zeros,
        precision=xp.eye(n),
        contact_probability=xp.zeros(()),
    )
    return FilterState(
        xp.zeros(len(sigma)),
        xp.diag(sigma**2) + shared @ shared.T,
        xp.zeros((n, JOINT_HIDDEN_SIZE), weights["embedding"].dtype),
        xp.zeros(ARM_HIDDEN_SIZE, weights["embedding"].dtype),
        history,
    )
