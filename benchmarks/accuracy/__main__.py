"""Score the estimator against true forces, beside its baselines, and print Markdown tables."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import real, simulated
from benchmarks.accuracy.estimators import BASELINES, PRODUCT, Estimator, create_estimators
from benchmarks.accuracy.metrics import Scores
from benchmarks.accuracy.recordings import Library

RELEASE, RELEASE_PATH = "0.2.0", Path(__file__).with_name("release_scores.json")
"""The release that a new estimator must match, and its scores, which --json wrote at 4ede3db."""

Section = Callable[[Estimator], Iterable[tuple[str, Scores]]]
Cases = dict[str, Scores]

_REAL_SECTIONS = {
    "measured": real.score_measured_forces,
    "added": real.score_added_loads,
    "free": real.score_free_motions,
    "labelled": real.score_labelled_contacts,
}
_SECTIONS = (*_REAL_SECTIONS, "episodes", "hours")
_SECTIONS_WITH_BASELINES = "measured", "added", "free", "episodes"


def parse_arguments() -> argparse.Namespace:
    """Return the command's options."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("directory", type=Path, nargs="?", help="of real recordings; without it, simulation only")
    add("--sections", nargs="+", choices=_SECTIONS, default=_SECTIONS, help="default: all")
    add("--estimators", nargs="+", metavar="NAME", help="columns to score; default: all")
    add("--episodes", type=int, default=300, help="simulated, with loads; default: 300")
    add("--hours", type=float, default=10, help="of simulated free work; default: 10")
    add("--weights", type=Path, help="of the Kalman filter, in place of the shipped ones")
    add("--jobs", type=int, default=2, help="processes; default: 2")
    add("--json", type=Path, help="also write the scores to this file")
    options = parser.parse_args()
    if options.directory and not (options.directory / "ur10e").is_dir():
        parser.error(f"{options.directory} has no ur10e directory; see docs/accuracy.md")
    if unknown := set(options.estimators or ()) - create_estimators().keys():
        parser.error(f"--estimators takes {list(create_estimators())}, not {sorted(unknown)}")
    return options


def create_sections(options: argparse.Namespace) -> dict[str, Section]:
    """Return the sections that ``options`` select and allow."""
    sections: dict[str, Section] = {
        "episodes": partial(simulated.score_episodes, count=options.episodes),
        "hours": partial(simulated.score_free_work, hours=options.hours),
    }
    if options.directory:
        library = Library(options.directory)
        sections |= {name: partial(score, library) for name, score in _REAL_SECTIONS.items()}
    return {name: sections[name] for name in options.sections if name in sections}


def run_section(section: Section, estimate: Estimator) -> Cases:
    """Return one estimator's scores by case."""
    return dict(section(estimate))


def format_table(columns: dict[str, Cases]) -> str:
    """Return a Markdown table with the cases and measures of the first of ``columns``."""
    rows = [["Case", "Measure", *columns], ["---"] * (len(columns) + 2)]
    for case, scores in next(iter(columns.values())).items():
        for index, measure in enumerate(scores):
            values = [cases.get(case, {}).get(measure, np.nan) for cases in columns.values()]
            cells = ["" if np.isnan(value) else f"{float(f'{value:.3g}'):g}" for value in values]
            rows.append(["" if index else case, measure, *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    """Print a table for each section."""
    options = parse_arguments()
    release, results = json.loads(RELEASE_PATH.read_text(encoding="utf-8")), {}
    with ProcessPoolExecutor(options.jobs) as pool:
        futures = {
            title: {
                name: pool.submit(run_section, section, estimate)
                for name, estimate in create_estimators(options.weights).items()
                if name in (options.estimators or [name])
                and (title in _SECTIONS_WITH_BASELINES or name not in BASELINES)
            }
            for title, section in create_sections(options).items()
        }
        for title, columns in futures.items():
            results[title] = {name: future.result() for name, future in columns.items()}
            if columns:
                reference = {RELEASE: release[title][PRODUCT]} if title in release else {}
                print(f"## {title}\n\n{format_table(results[title] | reference)}", flush=True)
    if options.json:
        text = json.dumps(results, indent=1, ensure_ascii=False, default=float)
        options.json.write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
