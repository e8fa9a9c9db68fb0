"""The usual replay script. Arguments: URDF, tool frame, a bag folder or CSV, the output CSV."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.plain.step import PlainEstimator

Sample = tuple[float, np.ndarray, np.ndarray, np.ndarray]


def from_csv(path: Path, names: list[str]) -> Iterator[Sample]:
    """Return the time, position, velocity and effort of each row."""
    table = pd.read_csv(path)
    fields = ("position", "velocity", "effort")
    columns = [table[[f"{name}.{field}" for name in names]].to_numpy() for field in fields]
    return zip(table["time"].tolist(), *map(np.ascontiguousarray, columns), strict=True)


def from_bag(path: Path, names: list[str]) -> Iterator[Sample]:
    """Yield the time, position, velocity and effort of each message."""
    from rosbags.highlevel import AnyReader

    with AnyReader([path]) as bag:
        connections = [c for c in bag.connections if c.topic == "/joint_states"]
        for connection, _, data in bag.messages(connections):
            state = bag.deserialize(data, connection.msgtype)
            order = [state.name.index(name) for name in names]
            time = state.header.stamp.sec + 1e-9 * state.header.stamp.nanosec
            yield time, state.position[order], state.velocity[order], state.effort[order]


def main(urdf: str, tool: str, recording: str, out: str) -> None:
    """Write gravity torque, external torque and the wrench of every sample."""
    estimator = PlainEstimator(urdf, tool)
    read = from_csv if recording.endswith(".csv") else from_bag
    rows = []
    for time, q, v, effort in read(Path(recording), estimator.names):
        wrench = estimator.step(time, q, v, effort)
        rows.append(np.concatenate(([time], estimator.gravity(q), estimator.external, wrench)))
    joints = [f"{name}.{field}" for field in ("gravity", "external") for name in estimator.names]
    axes = [f"wrench.{axis}" for axis in ("fx", "fy", "fz", "tx", "ty", "tz")]
    pd.DataFrame(np.array(rows), columns=["time", *joints, *axes]).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
