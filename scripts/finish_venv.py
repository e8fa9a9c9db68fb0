"""Fit the ROS wheels to this machine, and print the shell lines that enter this environment.

`scripts/env` runs this with the virtual environment's own Python.
"""

import re
import shlex
import sys
import sysconfig
from pathlib import Path

import numpy as np

VENV = Path(sys.prefix)
SITE_PACKAGES = Path(sysconfig.get_path("purelib"))


def localise_cmake_files() -> None:
    """Replace the include paths of the machine that built the wheels with our own."""
    for path in VENV.glob("share/*/cmake/*.cmake"):
        text = path.read_text()
        local = re.sub(r'/opt/python/[^";]*/numpy/_?core/include', np.get_include(), text)
        local = re.sub(r'/opt/python/[^";]*/include/python[\d.]+', python_include(), local)
        if local != text:
            path.write_text(local)


def python_include() -> str:
    """Return the folder of Python.h."""
    return sysconfig.get_config_var("INCLUDEPY")


def prepend(variable: str, *folders: Path) -> str:
    """Return the shell line that puts folders at the front of a search path."""
    front = shlex.quote(":".join(map(str, folders)))
    return f'export {variable}={front}"${{{variable}:+:${variable}}}"'


def shell_lines() -> list[str]:
    """Return the lines that make this environment and its built messages the ones in use."""
    interfaces = VENV / "interfaces/install"
    python_path = [interfaces / SITE_PACKAGES.relative_to(VENV)]
    library_path = [interfaces / "lib"]
    lines = [
        f"export VIRTUAL_ENV={shlex.quote(str(VENV))}",
        f"export ROBOT_STATICS_TEST_PREFIX={shlex.quote(str(VENV / 'test_interfaces/install'))}",
    ]
    if (SITE_PACKAGES / "rclpy").is_dir():
        library_path += [VENV / "lib", *sorted(SITE_PACKAGES.glob("ros_*.libs"))]
        # Otherwise the wheels restart every Python process to set that same library path.
        lines.append("export _ROS_WHEELS_BOOTSTRAP_COMPLETE=1")
    else:
        # A sourced ROS is on PYTHONPATH, with a Pinocchio that was built for another NumPy.
        python_path += SITE_PACKAGES.glob("cmeel.prefix/lib/*/site-packages")
    return [
        *lines,
        prepend("PATH", VENV / "bin"),
        prepend("PYTHONPATH", *python_path),
        prepend("LD_LIBRARY_PATH", *library_path),
        prepend("AMENT_PREFIX_PATH", interfaces, VENV),
        prepend("CMAKE_PREFIX_PATH", VENV),
    ]


if __name__ == "__main__":
    localise_cmake_files()
    print("\n".join(shell_lines()))
