"""The latch, which takes the effort command over at a runaway and gives it back at rest."""

from __future__ import annotations

import math

from robot_statics.control.brake import MAX_DELAY, Brake
from robot_statics.control.drift_monitor import DriftMonitor
from robot_statics.control.motion import Motion, add_torques
from robot_statics.control.ramps import Fade, PayloadRamp
from robot_statics.control.runaway import GravityTrial, Rest, SpeedLimit, WrenchTravel
from robot_statics.mechanics.wrenches import Load
from robot_statics.model.arrays import Array
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Reference

REST_TIME = 0.5
"""How long the arm must rest to end a latch, or to prove a payload, s."""
DRIFT_AT_START, DRIFT_AFTER_LATCH = 0.5, 0.05
"""How far the tool may drift at those times before it rests, as shares of the travel limit."""


class Latch:
    """Watches for a runaway, brakes it, and decides when the command may go on.

    Attributes:
        cause: Why it has closed; empty while it is open.
        speed_limit: Of each joint, beyond the reference's speed, rad/s or m/s, shape (n,).
    """

    def __init__(self, robot: Robot, payload: PayloadRamp, commanded: Array) -> None:
        """Start open, for the ``commanded`` joints, with the gravity part still to be proven."""
        self._payload, self._ramp_time = payload, robot.settings["command.ramp_time"]
        self._speed, self._travel = SpeedLimit(robot), WrenchTravel(robot)
        self.cause, self.speed_limit = "", self._speed.limit
        self._rest, self._trial = Rest(self.speed_limit), GravityTrial(robot, payload)
        self._brake, self._letting_go = (
            Brake(robot, commanded, self._rest.speed),
            Fade(self._ramp_time),
        )
        self._drift = DriftMonitor(robot)
        self.reset()

    @property
    def status(self) -> str:
        """Why it has closed and what opens it; empty while it is open."""
        if not self.cause:
            return ""
        payload = " Check the payload and declare it again." if self._payload_is_suspect else ""
        wrench = " Send a wrench of zero." if self._travel.is_spent else ""
        return (
            f"{self.cause} The command only holds and damps until the arm rests with no wrench "
            f"and no moving reference.{payload}{wrench}"
        )

    @property
    def undeclared_weight(self) -> Array | None:
        """The torque that holds what the model seems to lack, shape (n,); None if nothing."""
        return self._brake.holding if self._payload_is_suspect else None

    def reset(self) -> None:
        """Open, and start again as if the command had only now been given the arm."""
        self._last_hold: Array | None = None
        self._travel.reset()
        self._letting_go.clear()
        self._open(DRIFT_AT_START)

    def note_declaration(self, q: Array) -> None:
        """Take note that the payload has been declared anew, with the arm at ``q``."""
        self._payload_is_suspect, self._last_hold = False, None
        self._drift.reset()
        if self.cause:
            self._payload.trip(q)
        elif self._payload.is_ramping:
            self._brake.reset()
            self._trial.open(1.0)

    def update(self, motion: Motion, load: Load | None, reference: Reference | None) -> None:
        """Close at a runaway, and open once the arm rests and nothing is asked of it."""
        rest, travel, trial = self._rest, self._travel, self._trial
        rest.update(motion)
        travel.update(motion, load, reference, rest.is_still)
        # A trajectory controller never stops sending its reference, so one at rest counts as none.
        is_led = reference is not None and bool(
            reference.velocity.any() or reference.acceleration.any()
        )
        if self.cause:
            if is_led or travel.is_pressing or self._payload_is_suspect:
                rest.restart()
            if rest.still_for >= REST_TIME and not (travel.is_recent or travel.is_spent):
                # An arm that moves as the hold fades was leaning on it.
                self._last_hold = self._brake.holding
                self._letting_go.add(self._last_hold)
                self._open(
                    DRIFT_AFTER_LATCH,
                    math.inf if trial.is_open else self._ramp_time + 3 * MAX_DELAY,
                )
            return
        if is_led:
            trial.start = None
            if not travel.is_recent:
                travel.reset()
        if self._payload.is_ramping:
            rest.restart()
        # A moving reference explains a drift, and an open trial already limits it.
        if is_led or trial.is_open:
            self._drift.reset()
        else:
            self._drift.update(motion, may_resist=not travel.is_giving_way)
        self.cause = (
            ("" if rest.is_still else self._speed.exceeded(motion.v, reference))
            or travel.exceeded()
            or trial.exceeded(motion, rest.in_place_for >= REST_TIME, travel.is_recent)
            or self._drift.get_fault()
        )
        if self.cause:
            self._close(motion, is_driven=is_led or travel.is_recent)

    def add_torque(self, torque: Array, motion: Motion, reference: Reference | None) -> Array:
        """Return ``torque`` plus what the latch adds to the command, N m or N, shape (n,)."""
        if self.cause or self._payload.is_ramping:
            motion = motion.confirmed(self._rest.speed)
        if self.cause:
            # A change of weight that is on its way may stop the arm without the hold.
            waits = self._payload_is_suspect and self._payload.steady_for < MAX_DELAY
            holding = self._brake.hold(motion, builds_up=not waits)
            return torque + holding + self._brake.damping(motion)
        self._letting_go.advance(motion.dt)
        damping = None
        if self._payload.is_ramping:
            # A payload that is already held would pull the arm down until the ramp is over.
            tracking_error = (
                motion if reference is None else motion._replace(v=motion.v - reference.velocity)
            )
            self._brake.expect_push(tracking_error.v, self._rest.moving_for)
            damping = self._brake.damping(tracking_error)
        return add_torques(torque, self._letting_go.remainder, self._drift.torque, damping)

    def confirm_braking(self) -> None:
        """Take note that the reported effort shows the first braking torque."""
        self._brake.record_round_trip()

    def _close(self, motion: Motion, *, is_driven: bool) -> None:
        """Start to brake. It ``is_driven`` if a wrench or a reference explains the motion."""
        payload, trial, brake = self._payload, self._trial, self._brake
        if not payload.is_ramping:
            brake.reset()
        if is_driven:
            # A proven payload stays. Of another, the motion says nothing until the cut is felt.
            payload.trip(motion.q, wait=2 * MAX_DELAY if trial.is_open else math.inf)
        else:
            start = motion.q if trial.start is None else trial.start
            payload.trip(start)
            # Shedding the weight ends a push that comes from a missing payload.
            if not (payload.has_weight and payload.displacement(start, motion.q)[0] > 0):
                brake.expect_push(motion.confirmed(self._rest.speed).v, self._rest.moving_for)
        if trial.is_open and self._last_hold is not None and not is_driven:
            brake.holding = self._last_hold
        self._letting_go.clear()
        self._payload_is_suspect = trial.is_open and (payload.has_weight or not is_driven)
        if self._drift.get_fault() and self._drift.resistance is not None:
            self._payload_is_suspect, brake.holding = True, self._drift.resistance
        self._drift.reset()

    def _open(self, drift_share: float, trial_time: float = math.inf) -> None:
        self.cause, self._payload_is_suspect = "", False
        self._brake.reset()
        self._drift.reset()
        self._payload.resume()
        self._travel.allow_retry()
        self._rest.restart()
        self._trial.open(drift_share, trial_time)
