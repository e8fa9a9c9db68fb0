"""``~/set_guard`` and ``~/guard``: stopping the arm when the force guard trips."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time

from robot_statics.control.force_guard import GuardEvent, GuardState, TripCause
from robot_statics.control.stop_monitor import STOP_TIME
from robot_statics.errors import RobotStaticsError
from robot_statics.messages.conversions import fill_guard_event, vector_from
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.pipeline.step import Outputs, Pipeline
from robot_statics.ros import middleware
from robot_statics.ros.arm_stopper import ArmStopper
from robot_statics.ros.controllers import find_wired_controller
from robot_statics.ros.live_model import Arm, LiveModel
from robot_statics.ros.services import offer

JOINT_STATE_TIMEOUT = 0.1
"""The guard trips when no joint state has come for this long, s, or for three of their periods."""
STOP_TIMEOUT = 2.0
"""An arm that still advances this long after a cancel is not decelerating, s."""
_FEEDBACK_TIMEOUT = 0.5  # Without joint states for this long, s, the stop cannot be confirmed.
_STOP_POLL_PERIOD = 0.005  # s. At 10 mm/s onto 20 kN/m, that is 1 N.
_RESULT_DELAY = 0.15  # s: three periods of the controller's 20 Hz report of results.
_HOLD_COUNT = 3  # The controller reads its topic best effort.
_MAX_GOAL_COUNT = 2  # In one stop: the approach and an early retreat. More are a stream of goals.
_ARMED_POLL_PERIOD, _TRIPPED_POLL_PERIOD = 0.2, 0.02  # Of checking the controller, s.


class GuardService:
    """Arms the pipeline's guard, and acts on its events.

    The stream's thread sends the first cancel request. Other threads do what may have to wait.

    Attributes:
        event: The last event that was acted on.
    """

    def __init__(
        self,
        node: Node,
        model: LiveModel,
        now: Callable[[], Time],
        on_error: Callable[[str, Exception], None],
    ) -> None:
        self._node, self._model, self._now, self._on_error = node, model, now, on_error
        self._default = find_wired_controller(node, "controller_state", "/controller_state")
        self._stopper: ArmStopper | None = None
        self._stopper_lock = threading.Lock()  # Never taken while the model's lock is held.
        self._stop_thread: threading.Thread | None = None  # Changes under the model's lock.
        self._joint_state_timeout = JOINT_STATE_TIMEOUT
        self._silent_after: Outputs | None = None  # The last outputs before a timeout.
        self.event: GuardEvent | None = None
        self._publisher = None
        if middleware.own_messages:
            kind = middleware.own_messages.GuardEvent
            self._publisher = node.create_publisher(kind, "~/guard", middleware.LATCHED)
            self._publisher.publish(kind(reason="The guard has not been armed."))
            offer(node, model, middleware.own_services.SetGuard, "set_guard", self._set_guard)

    def handle_event(self, arm: Arm) -> None:
        """Start a stop if the guard has requested one. Hold the model's lock."""
        guard, previous, stopper = arm.pipeline.guard, self.event, self._stopper
        if self._stop_thread or guard.event is previous:
            return
        self.event = event = guard.event
        if stopper and event.state == GuardState.TRIPPED:
            is_repeat = previous is not None and previous.state == GuardState.TRIPPED
            cancel_number = stopper.send_cancel()
            positions = _name_positions(arm.pipeline.robot, guard.compute_hold_position())
            arguments = arm, stopper, cancel_number, positions, is_repeat
            thread = threading.Thread(target=self._run_stop, args=arguments)
            thread.start()  # Before it is shared: only a started thread can be joined.
            self._stop_thread = thread
        elif previous and previous.state == GuardState.TRIPPED:
            self._publish_event(arm.pipeline)  # A new model has a new guard, which is disarmed.

    def check_silence(self) -> None:
        """Trip the guard if the joint states have stopped, but not for a paused simulation."""
        arm, timeout = self._model.arm, self._joint_state_timeout
        latest = arm and arm.pipeline.guard.is_monitoring and arm.pipeline.latest
        if arm and latest and time.monotonic() - arm.answered_at > timeout:
            now = self._now().nanoseconds * 1e-9
            is_simulated = now and self._node.get_parameter("use_sim_time").value
            if not is_simulated or abs(now - latest.time) > timeout:
                self._silent_after = latest
                self._trip(TripCause.SILENCE, "The joint states stopped.")

    def run(self, stop: threading.Event) -> None:
        """Until ``stop`` is set, check what the joint states cannot show."""
        period = _ARMED_POLL_PERIOD
        while self._publisher and not stop.wait(period):
            try:
                with self._stopper_lock:
                    period = self._check_controller()
            except Exception as error:
                self._on_error("~/guard", error)

    def shut_down(self) -> None:
        """Stop an arm that would go on unguarded."""
        self._trip(TripCause.SHUTDOWN, "The node is shutting down.")

    def close(self) -> None:
        """Shut down, in case a last request armed the guard, and deliver its last event."""
        self.shut_down()
        self._wait_for_stop()
        if self._publisher:
            self._publisher.wait_for_all_acked(Duration(seconds=0.2))

    def _trip(self, cause: TripCause, reason: str) -> None:
        with self._model.lock:
            if arm := self._model.arm:
                arm.pipeline.guard.trip(cause, reason)
                self.handle_event(arm)

    def _check_controller(self) -> float:
        """Check the controller once, and return the time until the next check, s."""
        arm, stopper = self._model.arm, self._stopper
        if not (arm and stopper and arm.pipeline.guard.is_monitoring):
            return _ARMED_POLL_PERIOD
        if arm.pipeline.guard.is_armed:
            if fault := stopper.find_fault(arm.twin):
                # A cancel before an aborted goal is reported would leave that goal CANCELING.
                time.sleep(_RESULT_DELAY)
                self._trip(TripCause.CONTROLLER, fault)
            return _ARMED_POLL_PERIOD
        with self._model.lock:
            has_command = not self._stop_thread and stopper.take_commands()
            is_unobserved = not self._stop_thread and arm.pipeline.latest is self._silent_after
        if is_unobserved:  # Any motion may press harder, and there is no position to hold.
            stopper.send_cancel()
            if has_command:
                self._publish_event(arm.pipeline, stopper.deactivate(arm.twin))
        return _TRIPPED_POLL_PERIOD

    def _set_guard(self, model: LiveModel, request: Any, _reply: Any) -> str:
        arm = model.require()
        with self._stopper_lock:
            self._wait_for_stop()
            stopper = self._get_stopper(request.controller) if request.force else self._stopper
            try:
                if stopper and request.force:
                    stopper.prepare(arm.twin)
                while not self._try_request(arm, stopper, request):
                    self._wait_for_stop()
            finally:
                if stopper and stopper is not self._stopper:
                    stopper.close()
        if not (stopper and request.force):
            return "The guard is disarmed."
        return f"The guard stops {stopper.controller.name} at {request.force:g} N."

    def _get_stopper(self, controller: str) -> ArmStopper:
        if not (controller or self._default):
            raise RobotStaticsError("Name the trajectory controller to stop in controller.")
        try:
            name = self._node.resolve_topic_name(controller or self._default, only_expand=True)
        except (RuntimeError, ValueError):
            raise RobotStaticsError(f"'{controller:.200}' is not a controller's name.") from None
        if self._stopper and self._stopper.controller.name == name:
            return self._stopper
        return ArmStopper(self._node, name)

    def _try_request(self, arm: Arm, stopper: ArmStopper | None, request: Any) -> bool:
        """Arm or disarm, or return False during a stop. A refusal leaves the guard as it was."""
        pipeline = arm.pipeline
        with self._model.lock:
            if self._stop_thread:
                return False
            if stopper and request.force:
                _validate_joints(stopper, pipeline.robot, arm.current().position)
            pipeline.set_guard(request.force, vector_from(request.direction), request.frame)
            if self._stopper and stopper is not self._stopper:
                self._stopper.close()
            self._stopper, self.event = stopper, pipeline.guard.event
            self._joint_state_timeout = max(JOINT_STATE_TIMEOUT, 3 / pipeline.stamps.recent_rate)
            self._publish_event(pipeline)
        return True

    def _run_stop(self, arm: Arm, *arguments: Any) -> None:
        outcome = ""
        try:
            outcome = self._stop_arm(arm, *arguments)
        except Exception as error:
            self._on_error("~/guard", error)
        # Only now, or a late hold could replace the retreat that a client sends on this event.
        with self._model.lock:
            self._stop_thread = None
            self._publish_event(arm.pipeline, outcome)

    def _stop_arm(
        self,
        arm: Arm,
        stopper: ArmStopper,
        cancel_number: int,
        positions: dict[str, float],
        is_repeat: bool,
    ) -> str:
        """Escalate until the arm has stopped, and return what was done beyond cancel and hold.

        A cancelled goal may decelerate as its controller is configured to, but not into a load.
        """
        pipeline, guard, outcome = arm.pipeline, arm.pipeline.guard, ""
        start_time, start_elapsed = time.monotonic(), guard.elapsed_time
        goal_count = int(stopper.wait_for_cancel(cancel_number))
        hold = positions if is_repeat or not goal_count else None
        is_pressing, is_streamed = is_repeat, False
        stopper.take_commands()  # These came before the hold point, which replaces them.
        for index in count():
            if hold and (is_pressing or is_streamed or (index < _HOLD_COUNT and not goal_count)):
                stopper.send_hold(hold)
            elapsed = guard.elapsed_time - start_elapsed
            if not outcome and (
                is_streamed
                or goal_count > _MAX_GOAL_COUNT
                or elapsed > STOP_TIMEOUT
                or (is_pressing and not goal_count and stopper.has_other_controllers(arm.twin))
            ):
                outcome = stopper.deactivate(arm.twin)
            if elapsed > 2 * STOP_TIMEOUT:
                return f"{outcome} The arm is still moving."
            time.sleep(_STOP_POLL_PERIOD)
            is_streamed = stopper.take_commands() and hold is not None
            with self._model.lock:
                is_pressing, self.event = guard.event is not self.event, guard.event
                is_overloaded = math.hypot(*guard.force) > guard.event.threshold
                if is_pressing and not hold and (is_overloaded or goal_count > 1):
                    hold = _name_positions(pipeline.robot, guard.compute_hold_position())
            if is_pressing:
                goal_count += stopper.wait_for_cancel(stopper.send_cancel())
            now = time.monotonic()
            has_feedback = now - arm.answered_at < max(_FEEDBACK_TIMEOUT, self._joint_state_timeout)
            is_moving = is_pressing or (guard.is_stopping and has_feedback)
            if not (is_moving or (is_streamed and not outcome)) and now - start_time > STOP_TIME:
                break
        return outcome

    def _wait_for_stop(self) -> None:
        if thread := self._stop_thread:
            thread.join()

    def _publish_event(self, pipeline: Pipeline, outcome: str = "") -> None:
        if self._publisher:
            name = self._stopper.controller.name if self._stopper else ""
            message = middleware.own_messages.GuardEvent(controller=name)
            fill_guard_event(message, pipeline.guard.event, pipeline.robot.root_frame)
            message.reason = f"{message.reason} {outcome}".strip()
            self._publisher.publish(message)
            state = GuardState(message.state).name.lower()
            self._node.get_logger().info(f"The guard is {state}. {message.reason}".strip())


def _name_positions(robot: Robot, q: Array) -> dict[str, float]:
    """Return the position of every joint and motor, by each name that a controller may use."""
    positions = dict(robot.state.other_positions)
    if not robot.transmission.direct:
        motors = robot.transmission.motor_positions(q).tolist()
        positions.update(zip(robot.transmission.motors, motors, strict=True))
    positions.update(zip(robot.joints, q.tolist(), strict=True))
    aliases = robot.aliases.items()
    return positions | {alias: positions[name] for alias, name in aliases if name in positions}


def _validate_joints(stopper: ArmStopper, robot: Robot, q: Array) -> None:
    """Refuse a controller that moves another arm, or joints that a hold point could not name."""
    name, known_joints = stopper.controller.name, _name_positions(robot, q)
    if unknown := [joint for joint in stopper.joints if joint not in known_joints]:
        raise RobotStaticsError(f"{name} moves {', '.join(unknown)}, which the URDF lacks.")
    arm_joints = {*robot.joints, *robot.transmission.motors}
    if arm_joints.isdisjoint(map(robot.joint_name, stopper.joints)):
        raise RobotStaticsError(f"{name} moves none of the joints {', '.join(robot.joints)}.")
