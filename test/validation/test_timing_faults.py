"""Stamps that are not the times of measurement give right numbers or none."""

import numpy as np
import pytest
from made_recordings import cells_of, joint_states, text_of, write_bag
from plans import UR_POSE
from simulated_logs import waves

import robot_statics as rs

ROBOT = rs.load_robot("ur5e", {"effort.gain": 1, "learning.enabled": False})


def build_motion(seconds=1.0, period=0.002):
    time, q, v, a = waves(UR_POSE, seconds, period=period)
    return time, q, v, rs.inverse_dynamics(ROBOT, q, v, a)


def build_bursts(time, burst_length=21):
    """Return arrival times: each burst comes 40 µs a row, when its last row has been measured."""
    burst, index = np.divmod(np.arange(len(time)), burst_length)
    return (burst + 1) * burst_length * (time[1] - time[0]) + index * 4e-5


def get_peak_force(result):
    return np.linalg.norm(result.force[result.valid], axis=1).max(initial=0)


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize(("period", "repeat_count"), [(0.002, 10), (0.001, 10), (0.004, 3)])
def test_repeated_values_are_differenced_over_their_interval(period, repeat_count, smooth):
    time, q, _, effort = build_motion(period=period)
    rows = np.arange(len(time)) // repeat_count * repeat_count
    result = rs.replay(ROBOT, rs.Recording(time, q[rows], None, effort[rows]), smooth=smooth)
    assert result.valid.all()
    assert get_peak_force(result) < 3


def test_values_renewed_too_seldom_are_withheld():
    time, q, _, effort = build_motion(2, 0.01)
    rows = np.arange(len(time)) // 10 * 10
    result = rs.replay(ROBOT, rs.Recording(time, q[rows], None, effort[rows]))
    assert get_peak_force(result) < 3
    assert "renewed" in result.problems[0]


@pytest.mark.parametrize("kind", ["memory", "csv", "bag"])
def test_burst_stamps_are_replaced_by_even_clock(kind, tmp_path):
    # In memory, a second block of a few rows continues the clock.
    time, q, v, effort = build_motion(8.2 if kind == "memory" else 0.6)
    source = recording = rs.Recording(build_bursts(time), q, v, effort)
    if kind == "csv":
        source = tmp_path / "bursts.csv"
        source.write_text(text_of(cells_of(ROBOT, recording)))
    elif kind == "bag":
        source = write_bag(tmp_path / "bursts", joint_states(ROBOT, recording))
    restamped = rs.read_recording(ROBOT, source)
    assert np.diff(restamped.time) == pytest.approx(0.002, rel=0.01)
    assert "even clock of 500 Hz" in restamped.problems[0]


def test_rows_logged_several_times_keep_their_stamps():
    time, q, v, effort = (np.repeat(values, 4, axis=0) for values in build_motion())
    assert np.array_equal(rs.read_recording(ROBOT, rs.Recording(time, q, v, effort)).time, time)


def test_live_bursts_without_velocity_give_right_force():
    time, q, _, effort = build_motion()
    estimator = rs.Estimator(ROBOT)
    rows = zip(build_bursts(time), q, effort, strict=True)
    forces = [
        estimator.step(stamp, position, None, torque).force for stamp, position, torque in rows
    ]
    assert np.linalg.norm(forces, axis=1).max() < 3


def test_real_burst_stamps_replay(shared):
    directory = shared / "recordings" / "ur3e"
    gains = {"effort.gain": [9.35, 9.35, 6.37, 2.09, 2.09, 2.09]}
    result = rs.replay(directory / "ur3e.urdf", directory / "burst_stamps.csv", overrides=gains)
    assert result.valid.all()
    assert "bursts 42 ms apart" in result.problems[0]


@pytest.mark.parametrize("smooth", [False, True])
def test_withheld_rows_are_counted_by_kind(smooth):
    time, q, v, effort = build_motion()
    time[[50, 90, 130]], q[200, 2] = np.nan, np.nan
    stamps, positions = rs.replay(ROBOT, rs.Recording(time, q, v, effort), smooth=smooth).problems
    assert "3 of 500 samples: The stamp is NaN" in stamps
    assert "1 of 500 samples: The position of elbow_joint is NaN" in positions
