"""Every report, opened in Chromium. `visit` fails on a console error or a request."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest
from plans import lift, swings
from playwright.sync_api import expect
from small_urdfs import pendulum, pendulum_urdf

import robot_statics as rs
from robot_statics.io.table import write_table

JOINT, STEM = "<img src=x onerror=alert(1)>$a_b$", "<script>alert(2)<b>"
HIDDEN_WIDTH = """Math.max(...[...document.querySelectorAll('html, .scroll, td')]
    .map(box => box.scrollWidth - box.clientWidth))"""


def swing(seconds, rate):
    time = np.arange(seconds * rate) / rate
    q, v, a = (x[:, None] for x in (np.sin(time), np.cos(time), -np.sin(time)))
    return rs.Recording(time, q, v, 1.3 * (4.905 * np.cos(q) + 0.25 * a) + 0.2 * np.sign(v))


@pytest.fixture
def files(tmp_path):
    """A robot, a recording and a trajectory, with HTML in their names and in the joint's."""
    paths = {kind: tmp_path / f"{STEM}{kind}" for kind in (".urdf", "log.csv", "plan.csv")}
    paths[".urdf"].write_text(pendulum_urdf().replace("hinge", JOINT.replace("<", "&lt;")))
    log = swing(12, 100)
    fields = {f"{JOINT}.{f}": vars(log)[f][:, 0] for f in ("position", "velocity", "effort")}
    weight = -3 * np.column_stack([np.sin(log.position), 0 * log.time, np.cos(log.position)])
    fields |= {f"wrench.f{axis}": force for axis, force in zip("xyz", weight.T, strict=True)}
    write_table({"time": log.time} | fields, paths["log.csv"])
    rs.write_trajectory(replace(lift(), joints=(JOINT,)), paths["plan.csv"])
    return paths


@pytest.mark.parametrize(
    ("command", "second", "more", "verdict", "axis", "plots"),
    [
        ("replay", "log.csv", [], "peaks at", "force, N", 11),
        ("calibrate", "log.csv", [], "lowers the torque error", "friction, N m", 2),
        # One joint cannot tell a mass from its distance.
        ("payload", "log.csv", [], "The weighing is poor", "torque, N m", 1),
        ("payload", "log.csv", ["--force-sensor"], "weighs 0.3058 kg", "reading, N", 6),
        ("check", "plan.csv", ["--set", "limits.effort=6"], "Not feasible", "speed, rad/s", 2),
        ("size", "plan.csv", ["--set", "drives.peak_torque=20"], "holds", "rotor torque, N m", 1),
        ("workspace", None, ["--set", "stiffness=100"], "reaches 0.5 m", "payload, kg", 6),
    ],
)
def test_a_page_has_its_verdict_first_names_its_sources_and_fits_a_phone(
    cli, visit, files, tmp_path, command, second, more, verdict, axis, plots
):
    inputs = [files[".urdf"], *([files[second]] if second else [])]
    ran = cli(command, *inputs, "--set", "effort.gain=1", *more, "--report", tmp_path / "page.html")
    assert ran.code < 2, ran.err
    page = visit(tmp_path / "page.html", width=390)
    assert verdict in page.locator("body > :first-child").inner_text()
    made_from = page.inner_text("#made-from")
    assert all(word in made_from for word in (*(i.name for i in inputs), "Payload", rs.__version__))
    assert page.evaluate(HIDDEN_WIDTH) == 0
    assert page.locator("figure svg").count() == plots
    assert axis in page.locator("svg text").all_text_contents()
    assert page.locator("img, script, b").count() == 0
    assert (JOINT in page.inner_text("body")) == (
        command != "workspace" and "--force-sensor" not in more
    )


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("check", ["--set", "limits.effort=1000", "--cycle-time", "0.1"]),
        ("size", ["--cycle-time", "0.1"]),
        ("workspace", ["--set", "limits.effort=1000", "--samples", "200"]),
        ("replay", ["--set", "effort.gain=-1"]),
        ("calibrate", ["--set", "effort.gain=1.2"]),
        ("payload", ["--set", "effort.gain=1"]),
    ],
)
def test_the_page_has_exactly_the_notes_that_the_terminal_prints(
    cli, files, tmp_path, command, options
):
    kind = "plan.csv" if command in ("check", "size") else "log.csv"
    inputs = [files[".urdf"], *([] if command == "workspace" else [files[kind]])]
    ran = cli(command, *inputs, *options, "--report", tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    shown = map(html.unescape, re.findall('<p class="note">(.*?)</p>', text))
    printed = re.findall("^Note: (.*)", ran.out, flags=re.MULTILINE)
    assert printed
    assert list(shown) == printed


def test_a_broken_acceleration_limit_is_red_and_is_drawn_at_the_time_named(visit, tmp_path):
    robot = rs.load_robot("ur5e", {"limits.acceleration": {"elbow_joint": 1}})
    plan = swings(robot)
    check = rs.check_trajectory(robot, replace(plan, time=plan.time + 1), payload=2)
    (breach,) = check.violations
    rs.write_report("check", robot, check, tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.locator("h1.bad").count() == 1
    assert "Payload 2 kg" in page.inner_text("#made-from")
    assert f"{breach.time:.3f} s" in page.inner_text("#broken")
    assert page.locator("td:has(.gauge.over)").get_attribute("data-title") == "acceleration"

    plot = page.locator("figure", has_text="elbow_joint").first
    assert "acceleration, rad/s²" in plot.text_content()
    one, four = (middle(plot.get_by_text(tick, exact=True).first) for tick in ("1.0", "4.0"))
    drawn = 1 + 3 * (middle(plot.locator("path[style*=dasharray]")) - one) / (four - one)
    assert drawn == pytest.approx(breach.time, abs=0.03)


@pytest.mark.parametrize(
    ("key", "limit", "row", "section"),
    [
        ("limits.jerk", 1, "jerk", "Jerk of each joint"),
        ("limits.upper", 0.1, "upper end of range", "Position of each joint"),
        ("limits.motor_velocity", 0.01, "motor speed", "Motor speed of each motor"),
        ("drives.continuous_torque", 0.01, "RMS rotor torque", "Rotor torque of each drive"),
    ],
)
def test_any_broken_limit_is_listed_gauged_and_plotted_first(tmp_path, key, limit, row, section):
    robot = pendulum({key: limit})
    check = rs.check_trajectory(robot, swings(robot, centre=0))
    rs.write_report("check", robot, check, tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f'<td data-title="limit">{row}</td>' in text
    assert 'class="gauge over"' in text
    assert re.findall("<h2>(.*?)</h2>", text.partition("<figure>")[0])[-1] == section


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2


def test_the_first_screen_of_a_replay_has_the_presses_beside_the_sensor(visit, library, tmp_path):
    found = rs.replay(
        library.load_robot("ur16e"), library.read_recording("ur16e", "press_twice"), keep=False
    )
    rs.write_report("replay", found.robot, found, tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert "peaks at 106 N" in page.inner_text("h1")
    rows = page.locator("#contacts tr:has(td)").all_inner_texts()
    assert len(rows) == len(found.contacts) >= 2
    for row, contact in zip(rows, found.contacts, strict=True):
        assert row.startswith(f"{contact.start - found.pace.start:.2f} to")
        assert contact.link in row
    sensed = page.locator("[data-title='sensor, N']").all_inner_texts()
    assert max(map(float, sensed)) == pytest.approx(106, abs=2)
    assert page.inner_text("#learning") == found.learning
    size = page.locator("figure", has_text="Size of the force")
    for part in (page.locator("#contacts"), page.locator("#learning"), size):
        expect(part).to_be_in_viewport(ratio=1)


def test_a_force_that_only_the_sensor_feels_makes_the_headline_amber(tmp_path):
    log, robot = swing(4, 100), pendulum({"effort.gain": 1.0})
    wrench = np.zeros((len(log.time), 6))
    wrench[200:300, 1] = 50  # Along the hinge's axis.
    effort = 4.905 * np.cos(log.position) - 0.25 * log.position
    found = rs.replay(robot, replace(log, effort=effort, wrench=wrench))
    rs.write_report("replay", robot, found, tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.search('"doubtful">No contact.*suggests a contact: it peaks at 50 N', text)


def test_a_poor_calibration_is_red_and_says_why_and_what_to_do(visit, library, tmp_path):
    found = rs.calibrate(
        library.load_robot("ur10e"), library.read_recording("ur10e", "push_pose_1")
    )
    assert found.verdict == "poor"
    rs.write_report("calibrate", found.robot, found, tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert "poor" in page.inner_text("h1.bad")
    assert page.locator("li").all_inner_texts() == [*found.causes, *found.next_steps]


def test_a_pass_that_rests_on_a_made_up_limit_is_not_green(tmp_path):
    for limit, tone in ((20, "good"), (1000, "doubtful")):
        robot = rs.load_robot(
            description=pendulum_urdf().replace('effort="100"', f'effort="{limit}"')
        )
        rs.write_report("check", robot, rs.check_trajectory(robot, lift()), tmp_path / "page.html")
        assert f'<h1 class="{tone}">' in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("seconds", [300, pytest.param(3600, marks=pytest.mark.slow)])
def test_a_long_recording_gives_a_small_page_that_shows_its_one_spike(visit, tmp_path, seconds):
    log = swing(seconds, 20)
    log.effort[4000:4004] -= 400
    robot = pendulum({"effort.gain": 1, "learning.enabled": False})
    rs.write_report("replay", robot, rs.replay(robot, log, keep=False), tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 1e6
    ticks = visit(tmp_path / "page.html").locator("figure", has_text="fz").locator("text")
    # The time axis comes first, up to its label.
    words = ticks.all_text_contents()
    forces = words[words.index("time from the start, s") :]
    assert 500 <= max(int(word) for word in forces if word.isdigit()) < 1000


def test_a_report_never_replaces_an_input_or_another_output(cli, files, tmp_path):
    page = tmp_path / "page.html"
    inputs = files[".urdf"], files["log.csv"]
    assert "ends in .html" in cli("replay", *inputs, "--report", inputs[1]).err
    assert "also the command's out" in cli("replay", *inputs, "--out", page, "--report", page).err
