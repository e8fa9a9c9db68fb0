"""An output is written whole or not at all, and never over an input."""

import pytest

from robot_statics import RobotStaticsError
from robot_statics.files import atomic_output


def write(path, inputs=(), then=None):
    with atomic_output(path, inputs) as temporary:
        temporary.write_text("new")
        if then:
            raise then


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.csv").write_text("old")
    return tmp_path / "old.csv"


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), RobotStaticsError)],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(old, failure, seen):
    with pytest.raises(seen):
        write(old, then=failure)
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_replaced_file_keeps_its_mode_and_links_to_it(old):
    old.chmod(0o600)
    link = old.with_name("link.csv")
    link.symlink_to(old)
    write(link)
    assert (old.read_text(), old.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


@pytest.mark.parametrize("make_link", ["symlink_to", "hardlink_to"])
def test_an_input_is_recognised_under_another_name(old, make_link):
    link = old.with_name("link.csv")
    getattr(link, make_link)(old)
    with pytest.raises(RobotStaticsError, match="one of the inputs"):
        write(link, [old])
    assert old.read_text() == "old"


def test_the_parts_of_an_input_bag_are_protected_but_results_beside_them_are_not(old):
    metadata = old.with_name("metadata.yaml")
    metadata.write_text("old")
    with pytest.raises(RobotStaticsError, match="one of the inputs"):
        write(metadata, [old.parent])
    write(old, [old.parent])
    assert old.read_text() == "new"


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent/out.csv", "does not exist"), (".", "not a regular file"), ("x" * 300, "too long")],
)
def test_an_impossible_output_is_named(tmp_path, name, message):
    with pytest.raises(RobotStaticsError, match=message):
        write(tmp_path / name)
