"""Contact, location and weighing on the real recordings."""

from dataclasses import replace

import numpy as np
import pytest

import robot_statics as rs
from benchmarks.accuracy import touch

QUICK = ("cycle", "october", "may", "june_a")
EITHER_MODEL = pytest.mark.parametrize("calibrated", [False, True], ids=["urdf", "calibrated"])


def test_each_touch_of_a_resting_panda_is_an_event_of_its_own(library):
    found = touch.labelled_touches(library)
    assert found.count == 92
    assert len(found.delays) >= 90
    assert found.false_count <= 2
    assert np.median(found.delays) <= 0.06


@pytest.mark.parametrize(
    ("arm", "name"),
    [
        pytest.param(arm, name, marks=() if name in QUICK else pytest.mark.slow)
        for arm, names in touch.FREE_MOTIONS.items()
        for name in names
    ],
)
def test_free_motion_shows_no_event(library, arm, name):
    assert touch.events_in_free_motion(library, arm, name) == 0


def test_a_steady_push_on_a_moving_arm_stays_one_contact(library, ur_gains):
    robot, free = library.load_robot("ur10e"), library.read_recording("ur10e", "validation_ptp")
    time = free.time - free.time[0]
    push = [0, 32, 24] @ rs.jacobian(robot, free.position)[:, :3] / ur_gains
    effort = free.effort - ((time > 8) & (time < 28))[:, None] * push
    [contact] = rs.replay(robot, replace(free, effort=effort)).contacts
    assert np.subtract([contact.start, contact.end], free.time[0]) == pytest.approx(
        [8, 28], abs=0.2
    )
    assert contact.at_tool


def test_slow_presses_are_flagged_before_35_newtons(library):
    forces = touch.force_when_flagged(library)
    assert len(forces) == 2
    assert 5 < min(forces) <= max(forces) < 35


@EITHER_MODEL
def test_hits_on_a_moving_arm_are_found_on_their_links(library, calibrated):
    found = touch.hits(library, calibrated=calibrated)
    assert 8 <= len(found["upper_arm_link"]) <= 9
    assert len(found["forearm_link"]) == 11
    assert sum(hit.link == link for link, hits in found.items() for hit in hits) >= 14
    assert not any(hit.at_tool for hits in found.values() for hit in hits)


@EITHER_MODEL
def test_what_stiction_keeps_of_a_push_is_no_lasting_force(library, calibrated):
    robot = (
        library.calibrate_robot("ur10e", "excitation")
        if calibrated
        else library.load_robot("ur10e")
    )
    found = rs.replay(robot, library.read_recording("ur10e", "push_pose_1"))
    assert len(found.contacts) == 4
    assert not found.contact[found.time > 14].any()
    assert touch.force_after_pushes(library, "push_pose_1", calibrated=calibrated) < 3


@EITHER_MODEL
def test_a_real_load_is_weighed_within_three_seconds(library, calibrated):
    error, sigma = touch.spliced_load(library, 20, calibrated=calibrated)
    assert abs(error).max() < 0.2
    assert np.mean(abs(error) < 2 * sigma) > 0.9
    assert np.median(sigma) < 0.2


def test_a_long_press_on_a_resting_arm_stays_one_contact(library):
    robot = library.load_robot("panda")
    rest = rs.read_recording(robot, library.directory / "panda_touch" / "b8.csv").rows(
        np.arange(400)
    )
    minute = rest.rows(np.tile(np.arange(0, 400, 2), 30))
    time = 0.01 * np.arange(len(minute.time))
    press = [6, 8, 0] @ rs.jacobian(robot, rest.position[0])[:3]
    effort = minute.effort - np.outer((time > 2) & (time < 57), press)
    [contact] = rs.replay(robot, replace(minute, time=time, effort=effort)).contacts
    assert (contact.start, contact.end) == pytest.approx((2.3, 57.1), abs=0.5)
    assert contact.at_tool
    assert contact.force == pytest.approx([6, 8, 0], abs=1)
