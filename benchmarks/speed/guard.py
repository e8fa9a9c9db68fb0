"""The armed guard at 1 kHz over DDS: joint states lost, and the time to the cancel request."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from action_msgs.msg import GoalInfo
from action_msgs.srv import CancelGoal
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Vector3Stamped, WrenchStamped
from robot_statics_msgs.msg import Contact, GuardEvent, PayloadEstimate
from robot_statics_msgs.srv import SetGuard
from visualization_msgs.msg import MarkerArray

from benchmarks.speed.arms import PERIOD, Arm, arm
from benchmarks.speed.files import START, joint_states
from benchmarks.speed.measure import Row, Run
from benchmarks.speed.node import EVERY
from benchmarks.speed.stream import RATE, Driven, Streamed, private_ros
from robot_statics.ros.middleware import LATCHED

_ANSWERS = EVERY | {
    "robot_statics/external_force": Vector3Stamped,
    "robot_statics/guiding_wrench": WrenchStamped,
}
_NEWS = {
    "robot_statics/contact": Contact,
    "robot_statics/payload_estimate": PayloadEstimate,
    "robot_statics/markers": MarkerArray,
    "/diagnostics": DiagnosticArray,
}
Script = Iterator[None]
"""Yields before each joint state is sent."""


class _Guarded(Driven):
    """A node with every output subscribed, whose driver is also the controller that it stops."""

    def __init__(self, subject: Arm, log: Path) -> None:
        super().__init__("robot_statics.ros", log=log, robot=subject.urdf, **{"effort.gain": 1.0})
        for topic, kind in _ANSWERS.items():
            self.expect(topic, kind)
        for topic, kind in _NEWS.items():
            self.overhear(topic, kind)
        self._free, self._pushed = (
            joint_states(subject, subject.motion(PERIOD, RATE, push=push, free=0))
            for push in (False, True)
        )
        self._next_states = list(self._free)
        self.events: list[GuardEvent] = []
        self.cancelled_at: list[float] = []
        # This arm ignores the cancel, so each trip has further stops. Only the first is timed.
        self._trip_count = 0
        self._node.create_subscription(GuardEvent, "robot_statics/guard", self._keep, LATCHED)
        service = "driver/follow_joint_trajectory/_action/cancel_goal"
        self._node.create_service(CancelGoal, service, self._cancel)
        self._set_guard = self._node.create_client(SetGuard, "robot_statics/set_guard")
        self.warm_up(self._free)
        self.stream(self._free, 5)

    def play(self, script: Script) -> tuple[int, Streamed]:
        """Stream without a break until the script ends, and return the first index too."""
        first = self._count
        return first, self.stream_until(self._next_states, lambda _: next(script, True) is True)

    def stay_armed(self, seconds: float) -> Script:
        yield from self._set(1e6)
        yield from _pause(seconds)
        yield from self._set(0.0)

    def trip(self, times: int) -> Script:
        for count in range(1, times + 1):
            yield from self._set(5.0)
            self._trip_count = count
            yield from _pause(0.1)
            self._next_states[:] = self._pushed
            for _ in _pause(5):
                if len(self.events) == count:
                    break
                yield
            self._next_states[:] = self._free
            yield from self._set(0.0)
            yield from _pause(0.5)

    def _set(self, force: float) -> Script:
        reply = self._set_guard.call_async(SetGuard.Request(force=force, controller="driver"))
        while not reply.done():
            yield
        if not reply.result().success:
            raise SystemExit(f"set_guard: {reply.result().message}")

    def _keep(self, event: GuardEvent) -> None:
        if event.state == event.TRIPPED and len(self.events) < self._trip_count:
            if event.cause != event.FORCE:
                raise SystemExit(f"The guard tripped for another cause: {event.reason}")
            self.events.append(event)

    def _cancel(self, _: CancelGoal.Request, reply: CancelGoal.Response) -> CancelGoal.Response:
        if len(self.cancelled_at) < self._trip_count:
            self.cancelled_at.append(time.perf_counter())
        reply.goals_canceling = [GoalInfo()]
        return reply


def _pause(seconds: float) -> Script:
    return (None for _ in range(round(seconds * RATE)))


def rows(run: Run) -> list[Row]:
    """Measure the six-joint arm."""
    trips = int(run.size(40, 10))
    with private_ros(), _Guarded(arm(6, run.folder), run.folder / "nodes.log") as node:
        _, armed = node.play(node.stay_armed(run.size(60, 5)))
        first, tripping = node.play(node.trip(trips))
    if len(node.events) != trips:
        raise SystemExit(f"The guard tripped {len(node.events)} times in {trips} pushes.")
    stamps = [event.header.stamp for event in node.events]
    indices = [round((stamp.sec - START + stamp.nanosec * 1e-9) * RATE) - first for stamp in stamps]
    delay = float(np.median(node.cancelled_at - tripping.sent[indices]))
    lost = np.isnan(armed.answered).sum()
    return [
        Row("Joint states lost, guard armed and every output subscribed", "", 0, "").add(6, lost),
        Row("From the joint state that passes the guard to the cancel request", "", 0.003).add(
            6, delay
        ),
    ]
