"""The example that probes a table, against the node and a geared UR5e in MuJoCo."""

import re
from concurrent.futures import ThreadPoolExecutor

from cell import Cell
from pytest import approx
from stand_ins import cancel_at_goal_end

from robot_statics.sim.arm import Plane


def test_it_finds_the_table_or_says_that_there_is_none(example):
    with Cell() as cell:

        def probe(depth, code, interfere=False):
            arguments = "probe_table", "ur5e", "arm", "--depth", depth
            with ThreadPoolExecutor() as pool:
                running = pool.submit(example, *arguments, code=code, environment=cell.environment)
                while not running.done():
                    cell.run(0.01, batch=5)
                    if interfere and cell.controller.is_moving:
                        cancel_at_goal_end(cell, cell.controller)
            return running.result()

        cell.exercise()
        assert "touched nothing" in probe("0.004", code=1)
        assert "Timed out waiting for the goal's result" in probe("0.001", code=1, interfere=True)
        start = cell.arm.tool_pose()[:3, 3]
        cell.arm.plane = Plane(start - [0, 0, 0.008], 20_000)
        height = float(re.search(r"z = (\S+) m", probe("0.05", code=0))[1])
        assert height == approx(start[2] - 0.008, abs=0.001)
        assert cell.arm.tool_pose()[:3, 3] == approx(start, abs=0.001)
