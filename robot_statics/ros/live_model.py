"""The robot that the node serves now, shared between the stream and the requests."""

from __future__ import annotations

import math
import pickle
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.force_sensor import ForceSensor
from robot_statics.model.arrays import frozen
from robot_statics.model.payload import Payload
from robot_statics.model.robot import Robot
from robot_statics.model.robot_file import RobotSpec
from robot_statics.model.settings import KEYS, Settings
from robot_statics.pipeline.step import Outputs, Pipeline

SILENCE = 1.0
"""With no joint state for this long, s, the arm's state is no longer known."""
PAYLOAD_KEYS = ("payload.mass", "payload.com", "payload.inertia")
DRIFTING_KEYS = (*PAYLOAD_KEYS, "gravity", "force_sensor.bias")
"""Services and topics change these too, so their values in force are not the loaded ones."""
_IN_PLACE_KEYS = {*PAYLOAD_KEYS, "force_sensor.bias", "learning.enabled"}  # Need no new pipeline.


@dataclass
class Arm:
    """Everything that is built anew when the model changes.

    Attributes:
        pipeline: The stream's; use it under ``LiveModel.lock``.
        sensor: Likewise.
        twin: A copy of the pipeline's robot for the requests' thread, which then needs no lock.
        answered_at: When a joint state was last answered, on the monotonic clock, s.
    """

    pipeline: Pipeline
    sensor: ForceSensor
    twin: Robot
    answered_at: float = -math.inf

    @property
    def is_live(self) -> bool:
        """Whether the arm's joint states are arriving."""
        return time.monotonic() - self.answered_at < SILENCE

    def current(self) -> Outputs:
        """Return the latest outputs, refusing if the joint states have stopped or never began."""
        if self.pipeline.latest is None or not self.is_live:
            raise RobotStaticsError("The arm's joint states are not arriving.")
        return self.pipeline.latest


class LiveModel:
    """Builds the arm from the parameters and ``robot_description``, and again when they change.

    Attributes:
        lock: Held by whoever uses the arm's pipeline or sensor.
        arm: None until there is a URDF.
        spec: The robot file and the parameters, as last set.
        description: The newest ``robot_description`` that was not refused, if any.
        refusal: Why the last one was refused; empty if it was not.
    """

    def __init__(
        self,
        spec: RobotSpec,
        description: str | None,
        on_payload: Callable[[Robot, float], None],
    ) -> None:
        """``on_payload`` gets the robot and the last stamp (0 for none) when the load changes."""
        self.lock = threading.Lock()
        self.arm: Arm | None = None
        self.spec, self.description, self.refusal = spec, description, ""
        self._offered, self._on_payload = "", on_payload
        self._announced: Payload | None = None
        if description or not spec.needs_description:
            self._adopt(spec.build(description))

    def require(self) -> Arm:
        """Return the arm, refusing if there is none yet."""
        if self.arm is None:
            raise RobotStaticsError(f"There is no robot_description yet. {self.refusal}".strip())
        return self.arm

    def pickled(self) -> bytes:
        """Return the robot in its present state, for another process."""
        arm = self.require()
        with self.lock:
            return pickle.dumps(arm.pipeline.robot)

    def snapshot(self) -> tuple[Robot, Outputs | None]:
        """Return the twin in the arm's present state, and the latest outputs."""
        arm = self.require()
        with self.lock:
            state, latest = arm.pipeline.robot.state, arm.pipeline.latest
        arm.twin.set_state(state)
        return arm.twin, latest

    def settings(self) -> Settings:
        """Return the value in force of every key."""
        if self.arm is None:
            return self.spec.settings
        bias = {"force_sensor.bias": self.arm.sensor.bias}
        return self.spec.settings.updated(_found_values(self.arm.pipeline.robot) | bias)

    def set_payload(self, payload: Payload, frame: str) -> None:
        """Replace the payload, for this model and those that follow it."""
        pipeline = self.require().pipeline
        with self.lock:
            pipeline.set_payload(payload, frame)
            self.announce_payload()

    def announce_payload(self) -> None:
        """Call ``on_payload`` if anything has set the payload since last time. Hold the lock."""
        pipeline = self.require().pipeline
        if pipeline.robot.payload is not self._announced:
            self._announced = pipeline.robot.payload
            self._on_payload(pipeline.robot, pipeline.latest.time if pipeline.latest else 0.0)

    def describe(self, description: str) -> None:
        """Take a URDF, if the settings name none. One that is refused leaves the model in use."""
        self._offered = description
        try:
            if self.spec.needs_description and description != self.description:
                before = self.settings()
                settings = self.spec.settings.updated({key: before[key] for key in DRIFTING_KEYS})
                robot = replace(self.spec, settings=settings).build(description)
                self._keep_other_joints(robot, before)
                self._adopt(robot)
            self.description, self.refusal = description, ""
        except RobotStaticsError as error:
            self.refusal = str(error)

    def configure(self, spec: RobotSpec, before: Settings) -> None:
        """Take settings made from those in force ``before``, with a new pipeline only if needed."""
        if self.arm or not spec.needs_description:
            robot = self._build(spec)
            self._keep_other_joints(robot, before)
            after = robot.settings.updated(_found_values(robot))
            changed = {key for key in KEYS if after[key] != before[key]}
            if self.arm and changed <= _IN_PLACE_KEYS and _has_same_files(robot, self.arm.twin):
                self._change_in_place(self.arm, robot, changed)
            else:
                self._adopt(robot)
        self.spec = spec
        if self.refusal:  # The new settings may be the cure, such as a tool frame that it lacked.
            self.describe(self._offered)

    def _build(self, spec: RobotSpec) -> Robot:
        if self.arm and spec.sources is self.spec.sources:
            return Robot(self.arm.twin.urdf, spec.settings, spec.sources)
        return spec.build(self.description)

    def _keep_other_joints(self, robot: Robot, before: Settings) -> None:
        """Leave a gripper where its joint states put it, unless the settings now move it."""
        if self.arm and robot.settings["other_positions"] == self.spec.settings["other_positions"]:
            robot.set_other_positions(before["other_positions"] or {})

    def _change_in_place(self, arm: Arm, wanted: Robot, changed: set[str]) -> None:
        with self.lock:
            if "learning.enabled" in changed:
                arm.pipeline.estimator.set_learning(wanted.settings["learning.enabled"])
            if not changed.isdisjoint(PAYLOAD_KEYS):
                arm.pipeline.set_payload(wanted.payload)
                self.announce_payload()
            if "force_sensor.bias" in changed:
                arm.sensor.bias = frozen(wanted.settings["force_sensor.bias"])

    def _adopt(self, robot: Robot) -> None:
        new = Arm(Pipeline(robot), ForceSensor(robot), robot.copy())
        with self.lock:
            if old := self.arm:
                _require_replaceable(old.pipeline)
                new.pipeline.estimator.inherit(old.pipeline.estimator)
                if old.pipeline.robot.joints == robot.joints:
                    # Requests need not wait for the next joint state.
                    new.pipeline.latest, new.answered_at = old.pipeline.latest, old.answered_at
            self.arm = new
            self.announce_payload()


def _found_values(robot: Robot) -> dict[str, Any]:
    """Return the keys whose values come from the URDF or the robot's state."""
    values = robot.state.to_settings() | {"tool_frame": robot.tool_frame, "joints": robot.joints}
    if not robot.payload.mass:
        # A centre that was set before its mass waits in the settings.
        del values["payload.com"], values["payload.inertia"]
    return values


def _has_same_files(new: Robot, old: Robot) -> bool:
    return new.urdf.text == old.urdf.text and new.sources.moveit_limits == old.sources.moveit_limits


def _require_replaceable(pipeline: Pipeline) -> None:
    if pipeline.command and pipeline.latest:
        # Another model would be a step in torque, and would forget why the command latched off.
        raise RobotStaticsError(
            "Only the payload can change once the effort command is running. Restart the node."
        )
    if pipeline.guard.is_armed or pipeline.guard.is_blocking:
        state = pipeline.guard.event.state.name.lower()
        raise RobotStaticsError(f"The model cannot change while the guard is {state}. Disarm it.")
