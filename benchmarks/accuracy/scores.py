"""Calibrate, replay and score. The tests assert on these same figures."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

import robot_statics as rs

SETTLING = 0.5  # s left out of every score
TX40_WRIST = {
    "transmissions": [
        {"type": "matrix", "joints": ["joint_5", "joint_6"], "matrix": [[45, 0], [32, 32]]}
    ]
}


@dataclass(frozen=True)
class Score:
    """One replay's figures: N m and N. Forces are against the sensor, or zero in free motion."""

    valid: float
    joint_rms: float
    force_median: float
    force_rms: float
    coverage: float
    contact_share: float
    contacts: int


@dataclass(frozen=True)
class Response:
    """What an added load changed: s to reach 90%, median errors in N and N m, and shares."""

    rise_time: float
    force_error: float
    moment_error: float
    kept: float
    flagged: float


def blocks_held_out(robot: rs.Robot, recording: rs.Recording) -> np.ndarray:
    """Return each joint's RMS error, N m, where each of four blocks is fitted without itself."""
    errors, rows = [], np.arange(len(recording.time))
    for block in np.array_split(rows, 4):
        fitted = rs.calibrate(robot, recording.rows(np.setdiff1d(rows, block))).robot
        errors.append(rs.replay(fitted, recording).external_torque[block])
    settled = recording.time >= recording.time[0] + SETTLING
    return np.sqrt(np.mean(np.concatenate(errors)[settled] ** 2, axis=0))


def score(robot: rs.Robot, recording: rs.Recording) -> Score:
    """Return the figures of a replay."""
    found = rs.replay(robot, recording)
    settled = found.time >= found.time[0] + SETTLING
    rows = settled & found.valid
    truth = 0 if recording.wrench is None else recording.wrench[rows, :3]
    error = found.wrench[rows, :3] - truth
    size, contact = np.linalg.norm(error, axis=1), found.contact[settled]
    return Score(
        valid=found.valid[settled].mean(),
        joint_rms=np.sqrt(np.mean(found.external_torque[rows] ** 2)),
        force_median=np.median(size),
        force_rms=np.sqrt(np.mean(size**2)),
        coverage=np.mean(np.abs(error) <= 2 * found.sigma[rows, :3]),
        contact_share=contact.mean(),
        contacts=np.count_nonzero(np.diff(contact, prepend=0) > 0),
    )


def response(
    robot: rs.Robot, recording: rs.Recording, wrench_in_tool: np.ndarray, start: float
) -> Response:
    """Add a load's joint torques to real efforts for ten seconds, from ``start`` s on."""
    time = recording.time - recording.time[0]
    on = (time >= start) & (time < start + 10)
    torque = wrench_in_tool @ rs.jacobian(robot, recording.position, form="body")
    effort = recording.effort - on[:, None] * torque / robot.per_joint("effort.gain")
    free, loaded = (rs.replay(robot, r) for r in (recording, replace(recording, effort=effort)))
    change, since = (loaded.wrench - free.wrench)[on], time[on] - time[on][0]
    force = wrench_in_tool[:3]
    share = change[:, :3] @ force / (force @ force)
    error = np.median(change[since > 0.2], axis=0) - wrench_in_tool
    return Response(
        rise_time=since[np.argmax(share >= 0.9)] if share.max() >= 0.9 else np.inf,
        force_error=float(np.linalg.norm(error[:3])),
        moment_error=float(np.linalg.norm(error[3:])),
        kept=float(np.median(share[since > 8])),
        flagged=loaded.contact[on][since > 0.2].mean(),
    )
