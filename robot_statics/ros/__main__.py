"""The node's entry point: ``python -m robot_statics.ros --ros-args -p robot:=ROBOT``."""

from __future__ import annotations

import gc
import os
import signal
import sys
import tempfile
import threading
from pathlib import Path

from robot_statics.errors import RobotStaticsError

# How long a request's thread may keep the interpreter from the stream, s. Python's own is 5 ms.
_SWITCH_INTERVAL = 1e-4


def main() -> int:
    """Run until a signal. Returns 0, or 2 if the parameters or the robot are refused."""
    stop = threading.Event()
    # rclpy's own handlers end the context first, and the last effort command could not be sent.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    # The matrices are tiny, so BLAS threads would only spin. It reads this when NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        _run(stop)
    except RobotStaticsError as error:
        print(f"robot_statics: {error}", file=sys.stderr)
        return 2
    return 0


def _run(stop: threading.Event) -> None:
    try:
        import rclpy
    except ImportError as error:
        raise RobotStaticsError(f"The node needs ROS 2: source its setup file ({error}).") from None
    from rclpy.signals import SignalHandlerOptions

    from robot_statics.ros.middleware import defer_dds_timers
    from robot_statics.ros.node import StaticsNode
    from robot_statics.ros.parameter_files import retarget_parameter_files

    try:
        with tempfile.TemporaryDirectory() as directory:
            arguments = retarget_parameter_files(sys.argv, Path(directory))
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise RobotStaticsError(f"ROS refuses the arguments: {error}") from error
    try:
        node = StaticsNode()
        gc.freeze()  # A full collection of everything imported would pause the stream.
        sys.setswitchinterval(_SWITCH_INTERVAL)
        defer_dds_timers()
        node.run(stop)
        node.destroy_node()
    finally:
        rclpy.shutdown()


if __name__ == "__main__":
    sys.exit(main())
