"""``/diagnostics`` and the log: what the node waits for, withholds and finds wrong."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable
from time import monotonic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.adaptive_model import Learning
from robot_statics.model.robot import Robot
from robot_statics.ros import middleware
from robot_statics.ros.controller_watch import ControllerWatch
from robot_statics.ros.live_model import Arm, LiveModel
from robot_statics.validation.status import Status

_PERIOD = 1.0  # Between messages while nothing changes, s.
_SHOWN_FOR = 2.0  # A refused message, s.
_LOG_AGAIN_AFTER = 10.0  # For the same subject, s.
_LONGEST_TEXT = 2000
_WARN, _ERROR = DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_NO_INTERFACES = (
    "robot_statics_msgs is not built, so ~/estimate, ~/contact, ~/payload_estimate, the guard and "
    "every service with a type of its own are off."
)
_OPTIONAL_PACKAGES = {
    "controller_state": "on" if middleware.control_messages else "off: control_msgs is missing",
    "controller_manager": (
        "on" if middleware.manager_services else "off: controller_manager_msgs is missing"
    ),
    "tf_static": "on" if middleware.tf_messages else "off: tf2_msgs is missing",
}

_Findings = dict[str, tuple[bytes, str]]
"""Level and text, by subject."""


class Diagnostics:
    """One status, named after the node: sent when a subject comes or goes, and every second."""

    def __init__(self, node: Node, model: LiveModel, now: Callable[[], Time]) -> None:
        self._model, self._now, self._logger = model, now, node.get_logger()
        self._name = node.get_fully_qualified_name()
        self._topic = node.resolve_topic_name
        self._publishers_of = node.get_publishers_info_by_topic
        self._publisher = node.create_publisher(
            DiagnosticArray, "/diagnostics", middleware.OCCASIONAL
        )
        self._refused: dict[str, tuple[float, Exception]] = {}
        self._logged: dict[str, tuple[float, str]] = {}
        self._subjects: list[str] | None = None
        self._sent_at = -math.inf
        self._reviewed: tuple[object, list[str]] = None, []
        for feature, state in _OPTIONAL_PACKAGES.items():
            if state != "on":
                self._logger.info(f"{feature} is {state}.")

    def report(self, name: str, error: Exception) -> None:
        """Show for a while that a topic's or service's callback failed. Safe from any thread."""
        self._refused[name] = monotonic(), error

    def update(self, controllers: ControllerWatch) -> None:
        """Look at the node's state, and publish and log it if that is due."""
        now, arm = monotonic(), self._model.arm
        findings = self._about_model() | (self._about_arm(arm) if arm else {})
        if controllers.errors:
            findings["commands"] = _ERROR, " ".join(controllers.errors)
        if controllers.warnings:
            findings["controllers"] = _WARN, " ".join(controllers.warnings)
        for name, (when, error) in list(self._refused.items()):
            if now - when < _SHOWN_FOR:
                findings[name] = _WARN, f"{name}: {explain(error)}"
        if self._topic("joint_states") in findings or (arm and arm.pipeline.conditioner.problems):
            findings |= self._about_publishers()
        if middleware.own_messages is None:
            findings["interfaces"] = _WARN, _NO_INTERFACES
        if list(findings) != self._subjects or now - self._sent_at >= _PERIOD:
            self._log(findings, now)
            if self._publisher.get_subscription_count():
                self._publish(findings, arm, controllers.facts)
            self._subjects, self._sent_at = list(findings), now

    def _about_model(self) -> _Findings:
        arm, refusal = self._model.arm, self._model.refusal
        if refusal:
            kept = " The previous description is still in use." if arm else ""
            return {"description refused": (_ERROR, refusal + kept)}
        if arm is None:
            topic = self._topic("robot_description")
            return {"description": (_WARN, f"Waiting for a URDF on {topic}, or set robot.")}
        return {}

    def _about_arm(self, arm: Arm) -> _Findings:
        pipeline, findings = arm.pipeline, {}
        if pipeline.command and pipeline.command.status:
            findings["command"] = _ERROR, pipeline.command.status
        if pipeline.latest is None:
            waiting = f"Waiting for joint states on {self._topic('joint_states')}."
            findings["waiting"] = _WARN, f"{waiting} {pipeline.waiting_for}"
        elif not arm.is_live:
            stopped = f"The arm's joint states on {self._topic('joint_states')} have stopped."
            findings["silence"] = _ERROR, f"{stopped} {pipeline.waiting_for}".strip()
        else:
            if not (estimate := pipeline.latest.estimate).valid:
                withheld = f"The estimate is withheld. {estimate.reason}"
                findings[estimate.status.name] = _WARN, withheld
            if problems := pipeline.problems:
                findings["stream"] = _WARN, " ".join(problems)
        said = " ".join(text for _, text in findings.values())
        if notes := [note for note in self._problems_of(pipeline.robot) if note not in said]:
            findings["model"] = _WARN, " ".join(notes)
        return findings

    def _about_publishers(self) -> _Findings:
        """Name those who send joint states, if there are several: one may be a leftover."""
        topic = self._topic("joint_states")
        found = self._publishers_of(topic)
        names = sorted(f"{each.node_namespace.rstrip('/')}/{each.node_name}" for each in found)
        text = f"{topic} has {len(names)} publishers: {', '.join(names)}."
        return {"publishers": (_WARN, text)} if len(names) > 1 else {}

    def _problems_of(self, robot: Robot) -> list[str]:
        """Return ``robot.problems``, which takes too long to find ten times a second."""
        if self._reviewed[0] != (robot, robot.has_mass):
            self._reviewed = (robot, robot.has_mass), robot.problems
        return self._reviewed[1]

    def _log(self, findings: _Findings, now: float) -> None:
        for subject, (level, text) in (
            findings or {"well": (DiagnosticStatus.OK, "Estimating.")}
        ).items():
            when, logged = self._logged.get(subject, (-math.inf, ""))
            is_news = text != logged or (findings and subject not in (self._subjects or ()))
            is_recovery = not findings and self._subjects
            if not (is_news or is_recovery) or now - when < _LOG_AGAIN_AFTER:
                continue
            self._logged[subject] = now, text
            _, error = self._refused.get(subject, (0, None))
            if error and not isinstance(error, RobotStaticsError):
                text += "\n" + "".join(traceback.format_exception(error))
            # rclpy insists on one severity for each line of source.
            if level == _ERROR:
                self._logger.error(text)
            elif level == _WARN:
                self._logger.warning(text)
            else:
                self._logger.info(text)

    def _publish(self, findings: _Findings, arm: Arm | None, facts: dict[str, str]) -> None:
        values = facts | _OPTIONAL_PACKAGES
        if arm:
            with self._model.lock:
                learning = arm.pipeline.estimator.learning
            values = _facts(arm, learning) | values
        status = DiagnosticStatus(
            level=max((level for level, _ in findings.values()), default=DiagnosticStatus.OK),
            name=self._name,
            message=" ".join(text[:_LONGEST_TEXT] for _, text in findings.values()) or "OK",
            hardware_id=arm.pipeline.robot.name if arm else "",
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        header = Header(stamp=self._now().to_msg())
        self._publisher.publish(DiagnosticArray(header=header, status=[status]))


def explain(error: Exception) -> str:
    """Return what to tell the user about a failure."""
    return str(error) if isinstance(error, RobotStaticsError) else f"Internal error: {error!r}"


def _facts(arm: Arm, learning: Learning) -> dict[str, str]:
    pipeline, robot = arm.pipeline, arm.pipeline.robot
    estimate = pipeline.latest.estimate if pipeline.latest and arm.is_live else None
    rate, change = pipeline.stamps.recent_rate, learning.friction_change
    is_valid = bool(estimate and estimate.valid)
    return {
        "joints": ", ".join(robot.joints),
        "tool_frame": robot.tool_frame,
        "gravity": ", ".join(f"{x + 0:.4g}" for x in robot.gravity) + f" in {robot.root_frame}",
        "payload_mass": f"{robot.payload.mass:g}",
        "joint_state_rate": f"{rate:.4g}" if rate > 0 and arm.is_live else "unknown",
        "estimate": "valid" if is_valid else "withheld",
        "status": estimate.status.name if estimate else Status.NO_SAMPLE.name,
        "contact": str(estimate.contact).lower() if estimate and is_valid else "unknown",
        "learning": learning.summary,
        "learning_progress": f"{learning.progress:.2f}",
        "friction_change": "unknown" if change is None else f"{change:+.2f}",
        "tool_wrench": "none" if pipeline.load is None else "active",
        "reference": "none" if pipeline.reference is None else "active",
        "guard": pipeline.guard.event.state.name.lower(),
        "effort_command": robot.settings["command.source"] or "off",
    }
