"""Joint stiffness from the deflections of a MuJoCo arm with elastic joints."""

import numpy as np
import pytest
from plans import UR_POSE
from pytest import approx

import robot_statics as rs
from robot_statics.calibration.stiffness_fit import identify_stiffness
from robot_statics.io.table import write_table
from robot_statics.sim.arm import SimulatedArm

UR5E = rs.load_robot("ur5e")
TRUE = np.array([31000, 42000, 19000, 4100, 6300, 3500.0])


def measure(q, force, robot=UR5E, stiffness=TRUE, noise=1e-5, seed=0):
    """The table of a gauge that is zeroed on the sagging arm before each load is added."""
    arm = SimulatedArm(robot)

    def tool_at_rest(pose, load):
        bent = pose
        for _ in range(6):
            bent = pose - arm.inverse_dynamics(bent, wrench=np.r_[load, 0, 0, 0]) / stiffness
        return arm.tool_pose(bent)[:3, 3]

    moved = np.array(
        [tool_at_rest(p, f) - tool_at_rest(p, 0 * f) for p, f in zip(q, force, strict=True)]
    )
    moved += np.random.default_rng(100 + seed).normal(0, noise, moved.shape)
    names = [f"{joint}.position" for joint in robot.joints]
    names += [f"{kind}{axis}" for kind in ("wrench.f", "deflection.") for axis in "xyz"]
    return dict(zip(names, np.hstack([q, force, moved]).T.copy(), strict=True))


def session(seed=0, count=40, weights=False, **arm):
    rng = np.random.default_rng(seed)
    force = rng.normal(size=(count, 3)) * ([0, 0, 1] if weights else 1)
    force *= 100 / np.linalg.norm(force, axis=1, keepdims=True)
    return measure(UR_POSE + rng.uniform(-1, 1, (count, 6)), force, seed=seed, **arm)


@pytest.mark.parametrize("seed", range(5))
def test_forty_measurements_give_each_joint_that_moves_the_tool(seed):
    found = identify_stiffness("ur5e", session(seed))
    assert found.stiffness[:5] == approx(TRUE[:5], rel=0.05)
    assert (np.abs(found.stiffness - TRUE) < 4 * found.stiffness_error + 0.003 * TRUE)[:5].all()
    assert (found.open_joints, found.suggestions) == (["wrist_3_joint"], [])
    assert not rs.compliance(found.robot, UR_POSE).illustrative


def test_weights_leave_the_base_open_and_the_suggestions_settle_it():
    table = session(weights=True)
    table["deflection.x"][:] = table["deflection.y"][:] = np.nan
    found = identify_stiffness(UR5E, table)
    assert "shoulder_pan_joint" in found.open_joints
    assert rs.compliance(found.robot, UR_POSE).illustrative
    more = measure(
        *(np.array([vars(s)[k] for s in found.suggestions]) for k in ("position", "force"))
    )
    for axis in "xyz":
        more[f"deflection.{axis}"][[s.axis != axis for s in found.suggestions]] = np.nan
    settled = identify_stiffness(UR5E, {name: np.r_[table[name], more[name]] for name in table})
    assert settled.stiffness[:5] == approx(TRUE[:5], rel=0.1)


def test_behind_a_gear_the_written_file_gives_the_same_deflection():
    gear = {"type": "ratio", "joints": ["elbow_joint"], "ratio": 101}
    found = identify_stiffness(UR5E.copy({"transmissions": [gear]}), session())
    ours, true = (
        rs.compliance(robot, UR_POSE).matrix[:3, :3]
        for robot in (found.robot, UR5E.copy({"stiffness": TRUE}))
    )
    assert ours == approx(true, abs=0.02 * true.max())


def test_a_mistyped_reading_is_left_out_and_named():
    table = session()
    table["deflection.z"][6] *= -10
    found = identify_stiffness(UR5E, table)
    assert found.stiffness[:5] == approx(TRUE[:5], rel=0.05)
    assert "in rows 7." in found.caveats[-1]


@pytest.mark.parametrize(
    ("prefix", "factor", "words"),
    [
        ("deflection", 1000, r"\[mm\]"),
        ("deflection", np.nan, "no number for deflection"),
        ("deflection.x", -1, "root link's axes"),
        ("wrench", -1, "against its load"),
        ("wrench", 0, "No row has a load"),
        ("elbow", 57.3, "degrees"),
        ("elbow", np.nan, "row 1 lacks"),
    ],
)
def test_a_table_that_cannot_be_right_is_refused(prefix, factor, words):
    table = {n: x * factor if n.startswith(prefix) else x for n, x in session(count=15).items()}
    with pytest.raises(rs.RobotStaticsError, match=words):
        identify_stiffness(UR5E, table)


def test_the_command_reads_millimetres_and_writes_the_key(cli, tmp_path):
    table = session()
    table["deflection.z [mm]"] = 1000 * table.pop("deflection.z")
    write_table(table, path := tmp_path / "gauge.csv")
    found = cli("stiffness", "ur5e", path, "--out", tmp_path / "arm.yaml", "--json").json
    assert found["stiffness"][:5] == approx(TRUE[:5], rel=0.05)
    assert (found["stiffness"][5], found["stiffness_error"][5]) == (None, None)
    assert rs.load_robot(tmp_path / "arm.yaml").stiffness[:5] == approx(
        found["stiffness"][:5], 1e-4
    )
    assert "wrist_3_joint cannot move" in cli("stiffness", "ur5e", path).out


@pytest.mark.parametrize(
    ("count", "weights", "verdict"),
    [(40, False, "good"), (40, True, "narrow"), (3, False, "narrow")],
)
def test_verdict_follows_open_joints_and_spare_readings(count, weights, verdict):
    assert identify_stiffness(UR5E, session(count=count, weights=weights)).verdict == verdict
