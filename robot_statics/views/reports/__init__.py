"""Each command's result as one HTML page that opens offline."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from robot_statics import __version__
from robot_statics.errors import require, unknown_name
from robot_statics.files import PathLike, atomic_output
from robot_statics.model.payload import Payload
from robot_statics.model.robot_file import RobotLike, as_robot
from robot_statics.views.markup import Markup, figure, note, style_sheet, tag
from robot_statics.views.reports.plots import MATPLOTLIB_STYLE

# Each command's module, which is imported only when its page is asked for.
REPORTS = {"replay": "replay", "calibrate": "fits", "payload": "fits"}
REPORTS |= dict.fromkeys(("check", "size", "workspace"), "planning")

_NOTHING_FROM_OUTSIDE = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_CAVEATS_ON_TOP = 3

Tone = Literal["good", "doubtful", "bad", "neutral"]


@dataclass(frozen=True)
class Report:
    """What is particular to a command's page.

    Attributes:
        verdict: The headline.
        tone: The headline's colour: green, amber, red, or blue for one that judges nothing.
        sections: Tables and plots.
        payload: The payload that the result is for, in words.
        reasons: What belongs right under the headline: its causes, doubts and next steps.
        recordings: The files that the result was made from, if it knows them.
        conditions: What else the result depends on, in words, by name.
    """

    verdict: str
    tone: Tone
    sections: Sequence[Markup]
    payload: str
    reasons: Sequence[Markup] = ()
    recordings: Sequence[str] = ()
    conditions: Mapping[str, str] = field(default_factory=dict)


def write_report(
    command: str,
    robot: RobotLike,
    result: Any,
    path: PathLike,
    *,
    inputs: Iterable[PathLike] = (),
    command_line: str = "",
) -> None:
    """Write a result as a page, whole or not at all.

    Args:
        command: ``replay``, ``calibrate``, ``payload``, ``check``, ``size`` or ``workspace``.
        robot: The arm that the result is for.
        result: What that command's function in the Python API returned.
        path: The HTML file.
        inputs: Other files that the result was made from, such as a trajectory. The page names
            them, and never replaces one.
        command_line: The command that gave the result, for the page to quote.
    """
    if command not in REPORTS:
        raise unknown_name("report", command, REPORTS)
    robot, module = as_robot(robot), import_module(f"{__name__}.{REPORTS[command]}")
    with require("matplotlib.style").context(MATPLOTLIB_STYLE, after_reset=True):
        report = getattr(module, f"{command}_report")(robot, result)
    files = list(dict.fromkeys(map(Path, [*robot.sources.files, *report.recordings, *inputs])))
    made_from = {
        "Robot": f"{robot.name}, with the tool frame {robot.tool_frame}",
        "Files": ", ".join(file.name or str(file) for file in files) or "none",
        "Payload": report.payload,
        **report.conditions,
        "Version": f"robot_statics {__version__}",
    }
    page = _page(
        f"robot-statics {command}: {robot.name}", report, result.caveats, made_from, command_line
    )
    with atomic_output(path, files) as temporary:
        # A file's name need not be valid Unicode.
        temporary.write_text(page, encoding="utf-8", errors="replace")


def section(title: str, explanation: str, *content: Markup) -> Markup:
    """Return a heading, a line on how to read what follows, and that."""
    return tag("section", tag("h2", title), tag("p", explanation, class_="about"), *content)


def vector_words(values: Iterable[float]) -> str:
    """Return numbers between brackets, to three figures."""
    return f"({', '.join(map(figure, values))})"


def payload_words(payload: Payload) -> str:
    """Return a payload's mass and its centre in the tool frame."""
    return f"{payload.mass:.4g} kg at {vector_words(payload.com)} m" if payload.mass else "none"


def _page(
    title: str, report: Report, caveats: Sequence[str], made_from: dict[str, str], command_line: str
) -> str:
    """Return the whole document, which has no script and loads nothing."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_NOTHING_FROM_OUTSIDE),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        style_sheet(),
    )
    facts = (
        tag("div", tag("dt", name), " ", tag("dd", fact), " ") for name, fact in made_from.items()
    )
    notes = [note(caveat) for caveat in dict.fromkeys(caveats)]
    first, *rest = report.sections or [Markup("")]
    # A long list of caveats goes on after the answer, so as not to push it off the screen.
    later = notes[_CAVEATS_ON_TOP:] if len(notes) > _CAVEATS_ON_TOP + 1 else []
    onward = tag("p", tag("a", f"{len(later)} more notes are below.", href="#notes"))
    body = tag(
        "body",
        tag("h1", report.verdict, class_=report.tone),
        *report.reasons,
        tag("dl", *facts, class_="about", id="made-from"),
        *([*notes[:_CAVEATS_ON_TOP], onward] if later else notes),
        first,
        *([tag("section", tag("h2", "More notes"), *later, id="notes")] if later else []),
        *rest,
        *(
            [tag("footer", "Made by ", tag("code", command_line), class_="about")]
            if command_line
            else []
        ),
        class_="statics report",
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"
