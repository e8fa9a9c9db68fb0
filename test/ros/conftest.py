"""Live nodes. Most tests share one, and give it a fresh model through its own interfaces."""

import pytest
from small_urdfs import pendulum_urdf


@pytest.fixture(scope="package")
def rig():
    from node_rig import Rig

    with Rig({"robot_description": pendulum_urdf()}) as rig:
        yield rig.connect(["hinge"], [0])
        assert rig.process.stop() == 0
        assert "Traceback" not in rig.process.log


@pytest.fixture
def pendulum(rig):
    return rig.load(pendulum_urdf(), {"effort.gain": 1})


@pytest.fixture
def peer():
    from ros_harness import Peer

    with Peer() as peer:
        yield peer
