"""Whether a joint state can follow the one before it, as an arm cannot jump."""

from __future__ import annotations

import math
from dataclasses import dataclass

from robot_statics.estimation.stamps import LATE, MAX_REPEATS
from robot_statics.estimation.status import NOTE_LIFETIME, Floats, Notes
from robot_statics.model.driver import Driver
from robot_statics.model.robot import Robot
from robot_statics.validation.status import Fault, Status

SMALL_STEP = 0.02
"""A step of all the joints together that is always believed, rad or m."""
OUTAGE = 1.0
"""After a longer silence, the driver may have been started again, s."""

_MAX_SPEED, _MAX_ACCELERATION = 40.0, 200.0  # rad/s and rad/s², of all the joints together
_UNKNOWN_SPEED = 10.0  # rad/s
_STAMP_ERROR = 0.025  # s
_CONFIRMED_AFTER = 0.045  # s
_ESTABLISHED_AFTER = 0.5  # s
_LIMIT_MARGIN = 0.5  # rad or m
_JUMP = Fault(
    Status.POSITION_JUMP, "The joints are further from their last positions than they can move."
)


@dataclass
class _Track:
    """Joint states that follow each other: when they began, and the newest of them."""

    since: float
    time: float
    position: Floats
    speed: float
    has_effort: bool
    count: int = 1


class Continuity:
    """Follows one track of joint states, and changes to another only when that one lasts.

    Attributes:
        since: The stamp at which the present track began, s.
        is_new: Whether the last joint state that was believed began a track.
    """

    def __init__(self, robot: Robot, notes: Notes) -> None:
        """Take the first joint state on trust."""
        self._robot, self._notes = robot, notes
        self._turns = [0.0 if slides else math.tau for slides in robot.prismatic]
        self.since, self.is_new = math.nan, True
        self._speed, self._has_effort = 0.0, False
        self._rival: _Track | None = None
        self._dropped_at = -math.inf
        # The URDF's limits say nothing of a joint that is worked out from motors' angles.
        joints = [] if Driver(robot).reports_motors else robot.joints
        self._bounds = [
            max(abs(joint.lower), abs(joint.upper), turn) + _LIMIT_MARGIN
            for joint, turn in zip(map(robot.urdf.joints.get, joints), self._turns, strict=False)
            if joint
        ]
        self._smallest_bound = min(self._bounds, default=math.inf)

    def step(self, q: Floats, before: Floats) -> list[float]:
        """Return each joint's travel between two positions. One that turns goes the short way."""
        return [
            math.remainder(new - old, turn) if turn else new - old
            for new, old, turn in zip(q, before, self._turns, strict=True)
        ]

    def check_range(self, q: Floats) -> Fault | None:
        """Return the fault of finite positions that are far beyond the joints' limits."""
        if math.hypot(*q) < self._smallest_bound:
            return None
        beyond = [j for j, bound in enumerate(self._bounds) if abs(q[j]) > bound]
        limits = self._robot.limits
        # An endless joint is often given limits of a turn each way.
        if not beyond or (len(beyond) == 1 and limits.upper[beyond[0]] > 6.28):
            return None
        return Fault(
            Status.BAD_POSITION,
            f"The position of {self._robot.joints[beyond[0]]} is {q[beyond[0]]:.4g}, far beyond "
            "its limits. Positions must be in rad or m, not in degrees or millimetres.",
        )

    def check(
        self,
        time: float,
        state: tuple[Floats, Floats | None, bool],
        last_time: float,
        last_motion: tuple[Floats, Floats],
    ) -> Fault | None:
        """Return the fault of a joint state that is not to be believed yet.

        Args:
            time: Its stamp, s.
            state: Its positions, its velocities if it has them, and whether it has effort.
            last_time: The stamp of the last one that was believed, s.
            last_motion: That one's positions and velocities.
        """
        q, v, has_effort = state
        if math.isnan(self.since):
            self.since, self._has_effort = time, has_effort
            self._speed = _UNKNOWN_SPEED if v is None else 0.0
            return None
        dt, travel = time - last_time, math.dist(q, last_motion[0])
        if self._rival is None and travel < SMALL_STEP and 0 < dt < OUTAGE:
            self._speed, self._has_effort, self.is_new = travel / dt, has_effort, False
            return None
        speed = max(self._speed, math.hypot(*last_motion[1]))
        track = _Track(self.since, last_time, last_motion[0], speed, self._has_effort)
        rival, age = self._rival, last_time - self.since
        if self._extend(track, time, q, v, has_effort):
            if rival:
                self._note_stray(time)
        elif dt >= OUTAGE and age < _ESTABLISHED_AFTER:
            track.since = time  # It is a list of poses rather than a stream.
        else:
            if not (rival and self._extend(rival, time, q, v, has_effort)):
                self._rival = rival = _Track(time, time, q, _UNKNOWN_SPEED, has_effort)
            if not _prevails(rival, track):
                return _JUMP
            travel = max(map(abs, self.step(q, track.position)))
            jumped = f"The joints jumped by {travel:.2g} rad or m, so the estimate started afresh."
            self._notes.add(time, "new pose", jumped)
            track = rival
        self.since, self._speed, self._has_effort = track.since, track.speed, has_effort
        self._rival, self.is_new = None, track is rival or not -LATE < dt < OUTAGE
        return None

    def _extend(
        self, track: _Track, time: float, q: Floats, v: Floats | None, has_effort: bool
    ) -> bool:
        """Add a joint state to a track if the arm can have got there, and say whether it could."""
        dt, step = time - track.time, self.step(q, track.position)
        travel = math.hypot(*step)
        # Another clock, or another kind of message, tells nothing of how much time has passed.
        is_timed = -LATE < dt < OUTAGE and (has_effort or not track.has_effort)
        passed = abs(dt) if is_timed else 0.0
        speed = min(2 * track.speed + _MAX_ACCELERATION * passed / 2, _MAX_SPEED)
        reach = SMALL_STEP + speed * passed + min(2 * track.speed, _UNKNOWN_SPEED) * _STAMP_ERROR
        is_explained = v is not None and math.dist(step, [x * passed for x in v]) < travel / 2
        if not (travel < reach or (is_explained and travel < 4 * _MAX_SPEED * passed)):
            return False
        if not -LATE < dt < OUTAGE:
            track.since = time
        if passed:
            track.speed = travel / passed
        track.time, track.position, track.count = time, q, track.count + 1
        return True

    def _note_stray(self, time: float) -> None:
        if abs(time - self._dropped_at) < NOTE_LIFETIME:
            self._notes.add(
                time,
                "second publisher",
                "Joint states keep jumping to another pose, and those are dropped: there is "
                "a second publisher, such as a leftover joint_state_publisher.",
            )
        else:
            self._notes.add(time, "stray", "A joint state jumped to another pose, and was dropped.")
        self._dropped_at = time


def _prevails(rival: _Track, track: _Track) -> bool:
    """Return whether a rival, which nothing has interrupted, takes the place of the track."""
    if rival.has_effort != track.has_effort:
        # A publisher for display sends no effort, so the one with effort is the driver.
        needed = -1.0 if rival.has_effort else OUTAGE
    else:
        needed = min(_CONFIRMED_AFTER, (track.time - track.since) / 2)
    return rival.count > MAX_REPEATS or rival.time - rival.since > needed
