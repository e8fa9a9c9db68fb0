"""An ament_python package that pip installs too."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

NAME = "robot_statics"
MANIFEST = ElementTree.parse("package.xml")


class BuildWithBundledRobots(build_py):
    """Also put the bundled robots inside the package, where it finds them without ament."""

    def run(self) -> None:
        """Build as usual, then copy the data folders."""
        super().run()
        for folder in ("urdf", "config"):
            shutil.copytree(folder, Path(self.build_lib, NAME, "share", folder), dirs_exist_ok=True)


def shared_folder(folder: str) -> tuple[str, list[str]]:
    """Return the `data_files` entry that installs a folder's files under share/."""
    return f"share/{NAME}/{folder}", sorted(str(path) for path in Path(folder).glob("*.*"))


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["*.css", "*.html", "*.js", "*.npz", "*.pyi", "py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"lib/{NAME}", [f"resource/libexec/{NAME}"]),
        *map(shared_folder, ("config", "launch", "urdf")),
    ],
    install_requires=[
        "matplotlib",
        "numpy>=1.21",
        "orjson",
        "pin",
        "pyyaml",
        "rosbags>=0.11.7",
        "scipy",
        "xacro",
    ],
    extras_require={
        "demo": ["mujoco"],
        "explore": ["pycollada", "viser>=1.1.0"],
        "train": ["jax", "optax>=0.2.7", "tqdm"],
    },
    entry_points={
        "console_scripts": [
            "robot-statics = robot_statics.cli.main:main",
            "robot_statics = robot_statics.ros.__main__:main",
        ]
    },
    cmdclass={"build_py": BuildWithBundledRobots},
    zip_safe=False,
)
