"""The manual agrees with the product: its code runs, its links lead somewhere, its names exist."""

import re
import runpy
import shlex
import textwrap
from pathlib import Path

import pytest

import robot_statics as rs
from robot_statics.cli.main import COMMANDS

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)
    return [textwrap.dedent(block) for block in found]


@EACH_PAGE
def test_code_robot_files_and_commands_on_bundled_robots_run(cli, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in blocks(page, "python"):
        exec(code, {})
    for text in blocks(page, "yaml"):
        Path("typed.yaml").write_text(text)
        rs.Pipeline(rs.load_robot("typed.yaml"))
    for line in re.findall(r"robot-statics (.*)", "".join(blocks(page, "sh"))):
        command, robot, *rest = shlex.split(line)
        assert command in COMMANDS
        if command != "explore" and "." not in robot and "run" not in rest:
            ran = cli(command, robot, *rest)
            assert ran.code == 0, (line, ran.out, ran.err)


@EACH_PAGE
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            assert anchor in re.findall(
                r"^#+-(.*)", PAGES[path].lower().replace(" ", "-"), re.MULTILINE
            )


def test_every_public_name_and_command_is_listed():
    api, commands = (PAGES[ROOT / f"docs/{name}.md"] for name in ("python-api", "commands"))
    assert [
        name for name in rs.__all__ if not re.search(rf"\b{name}\b", api) or not getattr(rs, name)
    ] == []
    assert [name for name in COMMANDS if f"`{name}" not in commands] == []


def test_the_table_of_keys_is_current():
    written = runpy.run_path(str(ROOT / "scripts/key_reference.py"))["page"]()
    assert PAGES[ROOT / "docs/robot-file.md"] == written
