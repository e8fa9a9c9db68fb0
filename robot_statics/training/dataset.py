"""Training examples: the filter's inputs for a simulated episode, with the truth at each update."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import signal

from robot_statics.estimation import filters
from robot_statics.estimation.kalman.inputs import (
    MOTOR_TERMS,
    SLOW_PRESLIDING,
    ArmConstants,
    FilterInputs,
    InputScaler,
)
from robot_statics.estimation.kalman.update import PERIOD
from robot_statics.estimation.observer import Terms
from robot_statics.mechanics.dynamics import link_torque
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.transmission import times
from robot_statics.sim.population.episodes import Episode, simulate_episodes

UPDATE_COUNT = 2560
"""Of each example."""
JOINT_COUNT = 7
"""Smaller arms are padded to this. Larger ones are left out: the work grows with its square."""
GROUP_SIZE = 20
"""Episodes that are simulated together."""
FIRST_SEED = 10**6
"""Training uses no episode with a smaller seed, so those serve for scoring."""
CONTACT_THRESHOLD = 0.005
"""A force counts as a contact from this share of what the arm can push with."""

_PICK_TIME = 0.4  # A pick or a drop counts as a contact for this long, s.
_MAX_RESIDUAL = 8.0  # In ratings. Beyond it the simulated task was impossible for the arm.


class Truth(NamedTuple):
    """The truth at one update or at many, low-passed and scaled as `FilterInputs` are.

    Attributes:
        wrench: On the tool, with the undeclared payload's, shape (6,).
        contact_wrench: The same without the payload's.
        mass: Of the undeclared payload.
        contact_torque: Of a contact anywhere on the arm, shape (n,).
        model_torque: Y θ for the corrections that fit the episode best, shape (n,).
        errors: What these corrections and ``wrench`` leave of the residual, shape (n,).
        is_contact: 1 while something touches the arm.
        is_at_tool: 0 while another link than the tool's is touched.
    """

    wrench: Array
    contact_wrench: Array
    mass: Array
    contact_torque: Array
    model_torque: Array
    errors: Array
    is_contact: Array
    is_at_tool: Array


class Example(NamedTuple):
    """One episode, padded to `JOINT_COUNT` joints. Rows of ``inputs`` and ``truth`` match."""

    arm: ArmConstants
    inputs: FilterInputs
    truth: Truth


def generate_examples(group_index: int) -> list[Example]:
    """Return up to `GROUP_SIZE` examples. A third of the groups has updates at half the rate."""
    period = PERIOD * (2 if group_index % 3 == 2 else 1)
    seeds = FIRST_SEED + group_index * GROUP_SIZE + np.arange(GROUP_SIZE)
    episodes = simulate_episodes(seeds.tolist(), period * (UPDATE_COUNT + 4), min_rate=1 / period)
    episodes = [episode for episode in episodes if len(episode.robot.joints) <= JOINT_COUNT]
    examples = [create_example(episode, period, UPDATE_COUNT) for episode in episodes]
    return [each for each in examples if abs(each.inputs.residual).max() < _MAX_RESIDUAL]


def create_example(episode: Episode, period: float, update_count: int | None = None) -> Example:
    """Return the example of ``episode`` with an update every ``period``, s."""
    scaler, time = InputScaler(episode.robot), episode.recording.time
    rows = np.flatnonzero(np.diff((time + 1e-9) // period, prepend=-1))[:update_count]
    inputs = compute_inputs(episode, scaler, rows)
    truth = _compute_truth(episode, scaler, rows, inputs)
    padding = JOINT_COUNT - len(scaler.torque_unit)

    def pad(name: str, values: Array, joint_axis: int) -> Array:
        widths = np.zeros((values.ndim, 2), int)
        if name not in _FIELDS_WITHOUT_JOINTS:
            widths[joint_axis, 1] = padding
        if name == "link_regressor":
            widths[-1, 1] = 4 * padding
        values = np.pad(values, widths) if values.ndim else values
        return values.astype(np.float16 if name in _LARGE_FIELDS else np.float32)

    def pad_fields(record: Any, joint_axis: int) -> Any:
        return record._make(pad(name, x, joint_axis) for name, x in record._asdict().items())

    return Example(pad_fields(scaler.constants, 0), pad_fields(inputs, 1), pad_fields(truth, 1))


_LARGE_FIELDS = {"link_regressor", "motor_regressor", "jacobian", "payload_regressor"}
_FIELDS_WITHOUT_JOINTS = {
    *("reports_current", "is_calibrated", "allows_moment"),
    *("period", "is_learning", "payload_regressor", "tool_velocity"),
    *("wrench", "contact_wrench", "mass", "is_contact", "is_at_tool"),
}


def _apply_low_pass(values: Array, step: float, *, derivative: bool = False) -> Array:
    """Return the disturbance observer's output, or its rate, for rows that are ``step`` s apart."""
    transition, row = filters.transition(step), int(derivative)
    A, B = transition[:, :2], transition[:, 2:]
    numerator, denominator = signal.ss2tf(A, B, A[row : row + 1], B[row : row + 1])
    changes = signal.lfilter(numerator[0], denominator, values - values[0], axis=0)
    return changes if derivative else changes + values[0]


def compute_inputs(episode: Episode, scaler: InputScaler, rows: Array) -> FilterInputs:
    """Return what the disturbance observer gives at ``rows``, all at once."""
    robot, recording, drive = episode.robot, episode.recording, episode.robot.transmission
    q, v, effort, step = recording.position, recording.velocity, recording.effort, recording.time[1]
    assert v is not None
    assert effort is not None
    a = np.diff(v, axis=0, prepend=v[:1]) / step
    links = drive.motor_torque(q, link_torque(robot, q, v, a))
    imbalance = links - drive.motor_torque(q, Driver(robot).joint_torque(q, effort))
    direction = filters.dahl_states(drive.motor_velocity(q, v) * step / robot.friction.presliding)
    direction, v, a, imbalance_now, links = (
        _apply_low_pass(values, step)[rows] for values in (direction, v, a, imbalance, links)
    )
    q = q[rows] - filters.delay() * v
    terms = Terms(
        direction, drive.motor_velocity(q, v), drive.motor_velocity(q, a), imbalance_now,
        _apply_low_pass(imbalance, step, derivative=True)[rows], links,
        0 * links, q, v, a, None if drive.direct else drive.jacobian(q),
    )  # fmt: skip
    travel = drive.motor_velocity(q, np.diff(q, axis=0, prepend=q[:1])) / scaler.position_unit
    return scaler.scale_terms(
        terms,
        np.diff(recording.time[rows], prepend=-filters.GAP),
        travel,
        filters.dahl_states(travel / SLOW_PRESLIDING),
    )


def _compute_truth(
    episode: Episode, scaler: InputScaler, rows: Array, inputs: FilterInputs
) -> Truth:
    q, step = episode.recording.position, episode.recording.time[1]

    def low_pass(values: Array) -> Array:
        return _apply_low_pass(values, step)[rows]

    contact = low_pass(episode.contact_wrench) / scaler.wrench_unit
    payload = low_pass(episode.payload_wrench) / scaler.wrench_unit
    external = episode.robot.transmission.motor_torque(q, episode.external_torque)
    external = low_pass(external) / scaler.torque_unit
    model_torque = _fit_model_torque(episode, rows, inputs, external - inputs.residual)
    force = np.linalg.norm(episode.contact_wrench[:, :3], axis=1) + episode.link_force
    force = np.maximum(force[rows], low_pass(force)) / scaler.wrench_unit[0]
    mass = episode.payload_mass / scaler.payload_unit[0]
    earlier_mass = mass[(rows - round(_PICK_TIME / step)).clip(0)]
    return Truth(
        wrench=contact + payload,
        contact_wrench=contact,
        mass=low_pass(mass),
        contact_torque=external - times(inputs.jacobian, payload),
        model_torque=model_torque,
        errors=inputs.residual + model_torque - times(inputs.jacobian, contact + payload),
        is_contact=force + abs(mass[rows] - earlier_mass) > CONTACT_THRESHOLD,
        is_at_tool=abs(low_pass(episode.link_force)) < 1e-3 * scaler.wrench_unit[0],
    )


def _fit_model_torque(episode: Episode, rows: Array, inputs: FilterInputs, target: Array) -> Array:
    """Return the ridge regression of ``target``, shape (rows, n), on the model's regressor."""
    row_count, n = target.shape
    scale = episode.friction_scale[rows, None, None]
    motors = inputs.motor_regressor
    declared = (inputs.dry_friction * motors[..., 0])[..., None]
    # The first four terms are friction, which follows the temperature.
    warming = np.concatenate([motors[..., :4], 10 * declared], axis=2) * (scale - scale[0])
    motors = np.concatenate([motors, warming], axis=2)
    # Stiction can hold any torque, so a standing motor says little about the model.
    speed = motors[..., MOTOR_TERMS.index("viscous")]
    weights = 1 / np.hypot(0.004, episode.dry_friction * np.exp(-abs(speed) / 0.004))
    sample = slice(None, None, 3)
    own = (motors[sample, :, None] * np.eye(n)[..., None]).reshape(*target[sample].shape, -1)
    regressor = np.concatenate([own, inputs.link_regressor[sample]], axis=2)
    A = (regressor * weights[sample, :, None]).reshape(-1, regressor.shape[2])
    ridge = row_count / 3 * np.eye(A.shape[1])
    fitted = np.linalg.solve(A.T @ A + ridge, A.T @ (target * weights)[sample].ravel())
    motor_part = (motors * fitted[: own.shape[2]].reshape(n, -1)).sum(axis=2)
    return motor_part + inputs.link_regressor @ fitted[own.shape[2] :]
