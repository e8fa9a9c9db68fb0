"""Fixtures for every test folder."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder with `recordings/` and `urdfs/`, which are not ours to ship."""
    if not (SHARED / "recordings").is_dir():
        pytest.skip("the real recordings and vendor URDFs are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def ur_gains():
    """N m per ampere of the recorded UR10e, also assumed for the UR16e."""
    return [11.976, 11.976, 9.838, 10.76, 10.76, 10.76]


@pytest.fixture(scope="session")
def library(shared):
    """The real recordings, and arms calibrated on them."""
    from benchmarks.accuracy.recordings import Library

    return Library(shared / "recordings")


@pytest.fixture
def example():
    """Run a script in examples/, expecting an exit code, and give all that it printed."""

    def run(name, *arguments, code=0, environment=None):
        command = [sys.executable, f"examples/{name}.py", *arguments]
        ended = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert (ended.returncode, "Traceback" in ended.stderr) == (code, False), ended.stderr
        return ended.stderr + ended.stdout if code else ended.stdout

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def cli(capsys):
    """Run `robot-statics` in this process: gives `.code`, `.out`, `.err` and `.json`."""
    from robot_statics.cli.main import main

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(code=code, out=out, err=err, json=parsed)

    return run
