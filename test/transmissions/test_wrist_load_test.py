"""examples/wrist_load_test.py, on simulated readings and on the authors' published couplings."""

import itertools
import json
import math

import numpy as np
import pytest
from pytest import approx

TILT, GAIN, MASS = math.radians(5), 0.96, 1.145
POSES = [(0, 0), (-30, -20), (-30, 20), (-20, -30), (-20, 30), (-30, -30), (-30, 30)]
BREAKAWAY = ((0.107, 0.072), (0.188, 0.089))


def pitch(theta1, theta2):
    across = math.cos(TILT) * math.cos(theta1) * math.cos(theta2) - math.sin(TILT) * math.sin(
        theta1
    )
    return math.atan2(math.cos(TILT) * math.sin(theta2), across)


def per_pitch_moment(pose):
    theta = np.radians(pose)
    return np.array([(pitch(*theta + d) - pitch(*theta - d)) / 2e-6 for d in 1e-6 * np.eye(2)])


def simulated_readings(rng):
    lines = ["axis,theta1 [deg],theta2 [deg],mass [kg],lever [mm],approach,tau1,tau2"]
    for axis, pose in [(1, (0, 0)), *((2, pose) for pose in POSES)]:
        shares = np.array([1.0, 0.0]) if axis == 1 else per_pitch_moment(pose)
        for lever, end, approach in itertools.product((85, 117, 150), (1, -1), (1, -1)):
            moment, bar, bias = MASS * 9.81 * end * lever / 1000, 0.12, np.array([0.2, -0.15])
            read = GAIN * (shares * (moment + bar) + approach * rng.uniform(*BREAKAWAY)) + bias
            cells = axis, *pose, MASS, end * lever, approach, *read.round(4)
            lines.append(",".join(map(str, cells)))
    return "\n".join(lines) + "\n"


def test_gain_and_coupling_come_out_from_under_bias_bar_and_stiction(example, tmp_path, rng):
    (tmp_path / "readings.csv").write_text(simulated_readings(rng))
    plot = tmp_path / "plot.png"
    found = json.loads(
        example("wrist_load_test", tmp_path / "readings.csv", "--plot", plot, "--json")
    )
    assert found["gains"] == approx([GAIN, GAIN], abs=0.01)
    assert found["worst_residual"] < 0.044
    assert (found["slope"], found["r"]) == approx((1, 1), abs=0.03)
    largest = MASS * 9.81 * 0.15
    for pose in found["poses"]:
        true = per_pitch_moment(pose["theta"])[0]
        assert abs(pose["measured"] / 100 - true) * largest < 0.044
        assert abs(pose["odd"] / 100 - true) * largest < 0.044
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_published_table(example, tmp_path):
    predicted = [0, -6.8, 6.6, -10.2, 10.1, -15.2, 15.1]
    measured = [3.2, -7.0, 5.7, -15.6, 17.1, -10.2, 15.1]
    rows = (f"{a};{b}" for a, b in zip(predicted, measured, strict=True))
    (tmp_path / "table.csv").write_text("\n".join(["Predicted;Measured", *rows]))
    assert "slope 1.06, r = 0.95" in example(
        "wrist_load_test", tmp_path / "table.csv", "--couplings"
    )


def test_the_sample_readings_run(example):
    assert "Gains: 0.96" in example("wrist_load_test", "examples/wrist_readings.csv")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: text.rsplit("\n", 2)[0], "both ends"),
        (lambda text: text.replace(" [deg]", ""), "outside its range"),
    ],
)
def test_incomplete_readings_are_named(example, tmp_path, rng, edit, words):
    (tmp_path / "readings.csv").write_text(edit(simulated_readings(rng)))
    assert words in example("wrist_load_test", tmp_path / "readings.csv", code=2)
