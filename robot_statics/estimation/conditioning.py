"""From a raw joint state to a clean sample, or to the fault that stands in its way.

A joint state that is much like the last one passes after a few comparisons. Any other, and one
in every few tens of milliseconds, goes through each check in turn.
"""

from __future__ import annotations

import math
from math import dist

import numpy as np

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.continuity import OUTAGE, SMALL_STEP, Continuity
from robot_statics.estimation.effort_check import compute_ratings
from robot_statics.estimation.filters import GAP
from robot_statics.estimation.frozen_effort import FreezeCheck
from robot_statics.estimation.stamps import MIN_STEP, StampStatistics
from robot_statics.estimation.status import LARGEST, Floats, Notes
from robot_statics.estimation.velocity import VelocityCheck
from robot_statics.model.arrays import Array, ArrayLike
from robot_statics.model.robot import Robot
from robot_statics.validation.effort import EffortValidator
from robot_statics.validation.renewal import RenewalFilter
from robot_statics.validation.status import Fault, Status

_LOOK_PERIOD, _WARY_LOOK_PERIOD = 0.0495, 0.0195  # s, after and before velocity has proved right
_BURST_STEP, _BURST_DURATION = 2e-4, 0.005  # s between the messages of a burst, and its length.
# Positions that are renewed less often than this, s, give no usable acceleration above this speed.
_MAX_RENEWAL_INTERVAL, _MIN_SPEED = 0.055, 0.05
_SLOW_RENEWAL = Fault(
    Status.FROZEN_POSITION,
    "The joint states repeat their positions, which are renewed at under 18 Hz, and have no "
    "velocities. Raise the driver's update rate, or publish velocities.",
)

Row = tuple[float, Floats, Floats, Floats]


class Sample:
    """A joint state with finite numbers. It and its arrays are used again, so nothing keeps them.

    Attributes:
        time: The stamp, s.
        dt: Since the joint state before, s; zero if filters must start afresh.
        position: Of the joints, rad or m, shape (n,).
        velocity: Reported or differenced, shape (n,).
        effort: As the driver reports it, shape (n,).
    """

    __slots__ = ("dt", "effort", "position", "time", "velocity")

    def __init__(
        self, time: float, dt: float, position: Array, velocity: Array, effort: Array
    ) -> None:
        self.time = time
        self.dt = dt
        self.position = position
        self.velocity = velocity
        self.effort = effort


class Conditioner:
    """Checks time, position, velocity and effort against each other, and mends what it can.

    Attributes:
        last: The newest stamp, position, velocity and effort that were believed. The lists never
            change, and the motion follows the arm also while its effort is at fault.
        stamps: Judges the stamps.
        continuity: Judges the positions.
        velocity_check: Compares velocity with position.
        effort_check: Compares effort with the model. Its ``fault`` withholds the estimate, but
            not the samples, which it needs in order to judge again.
        notes: What is or was wrong with the samples, but withholds nothing.
    """

    def __init__(self, robot: Robot, notes: Notes | None = None) -> None:
        """Believe the driver at first. The parts of one recording may share their ``notes``."""
        self._robot, self._size = robot, len(robot.joints)
        self.notes = notes or Notes()
        self.stamps, self.continuity = StampStatistics(self.notes), Continuity(robot, self.notes)
        self.velocity_check = VelocityCheck(robot, self.notes)
        self.effort_check = EffortValidator(robot, compute_ratings(robot))
        self._freeze_check = FreezeCheck(robot)
        self._renewal, self._min_step = RenewalFilter(), MIN_STEP
        self._outside_fault: Fault | None = None
        self._position: Floats = [0.0] * self._size
        self.last: Row = -math.inf, self._position, self._position, self._position
        self._usual: list[Row] = []
        self._whole_at = self._effort_at = self._look_at = self._usual_until = -math.inf
        self._velocity_step = self._effort_step = 0.0
        self._must_restart = self._is_differenced = False

    @property
    def velocity(self) -> Array:
        """The newest joint velocity, reported or differenced, shape (n,)."""
        return np.array(self.last[2])

    @property
    def problems(self) -> list[str]:
        """What is wrong with the samples now, but does not withhold the estimate."""
        return self.notes.at(self.last[0])

    def withhold(self, fault: Fault | None) -> None:
        """Give a fault from outside, such as unknown gravity, to every sample. None ends that."""
        if fault is not self._outside_fault:
            self._outside_fault, self._usual_until = fault, -math.inf

    def clean(
        self, time: float, position: ArrayLike, velocity: ArrayLike, effort: ArrayLike
    ) -> Sample | Fault | None:
        """Take the arguments of ``Estimator.step``. None means a repeated or late stamp."""
        last_time, last_q, last_v, last_effort = self.last
        dt = time - last_time
        if time < self._usual_until and dt >= self._min_step:
            try:
                given = (position - last_q) / dt if velocity is None else velocity
                q, v, measured = position.tolist(), given.tolist(), effort.tolist()
                if (
                    dist(q, last_q) < SMALL_STEP
                    and (dist(v, last_v) < self._velocity_step or velocity is None)
                    and dist(measured, last_effort) < self._effort_step
                    and any(measured)
                    and (not self._is_differenced or self._renewal.is_repeating == (q == last_q))
                ):
                    self.last = row = time, q, v, measured
                    self._usual.append(row)
                    sample = self._sample
                    sample.time, sample.dt = time, dt
                    sample.position, sample.velocity, sample.effort = position, given, effort
                    return sample
            except (AttributeError, TypeError, ValueError):  # They are not arrays of n numbers.
                pass
        self._catch_up()
        return self._check(
            time,
            self._floats("position", position) or [math.nan] * self._size,
            self._floats("velocity", velocity),
            self._floats("effort", effort),
        )

    def finish(self) -> list[str]:
        """Review the last stamps of a recording, and return the notes of the whole of it."""
        self._catch_up()
        self.stamps.review()
        return self.notes.summary()

    def _catch_up(self) -> None:
        """Tell the checks about the usual joint states that have gone past them."""
        if self._usual:
            times, positions, velocities, efforts = zip(*self._usual, strict=True)
            self.stamps.extend(times)
            self.velocity_check.reported += velocities
            self._freeze_check.efforts += efforts
            self._position, self._usual = positions[-1], []
            self._whole_at = self._effort_at = times[-1]

    def _floats(self, name: str, values: ArrayLike) -> Floats | None:
        """Return n numbers as a list, or None if the driver sent none."""
        try:
            if values is None or (name != "position" and not len(values)):
                return None
            array = np.asarray(values, dtype=float)
            return (array if array.shape == (self._size,) else array.reshape(self._size)).tolist()
        except (TypeError, ValueError) as error:
            raise RobotStaticsError(f"{name} needs {self._size} numbers.") from error

    def _check(
        self, time: float, q: Floats, reported: Floats | None, effort: Floats | None
    ) -> Sample | Fault | None:
        """Put a joint state through every check. Nothing remembers one that cannot be the arm's."""
        self._usual_until = -math.inf
        if not math.isfinite(time):
            return Fault(Status.BAD_STAMP, "The stamp is NaN or infinite.")
        if bad := self._unusable(q):
            return Fault(Status.BAD_POSITION, f"The position of {bad} is NaN or absurd.")
        continuity, velocity_check = self.continuity, self.velocity_check
        last_time, last_q, last_v, last_effort = self.last
        if self._is_differenced and self._is_stale(time, q, effort):
            self.stamps.step(time)
            return self.stamps.fault
        # After repeats, the travel is that of the whole time since the last new values.
        interval = self._renewal.interval * (self._is_differenced and q != last_q)
        has_effort = effort is not None and not all(map(math.isnan, effort))
        if fault := continuity.check_range(q) or continuity.check(
            time,
            (q, reported, has_effort),
            time - interval if interval else last_time,
            (last_q, last_v),
        ):
            return fault
        dt = self.stamps.step(time)
        if 0 < dt < math.inf:
            dt = time - last_time
        if continuity.is_new:
            dt, self._whole_at = math.inf, -math.inf
            self._freeze_check.restart()
        elif not dt:
            self.last = last_time, q, last_v, last_effort
            return self.stamps.fault
        is_due = time >= self._look_at or continuity.is_new
        differenced = [travel / max(dt, interval) for travel in continuity.step(q, self._position)]
        v = velocity_check.mend(time, dt, q, reported, last_v, differenced, look=is_due)
        self.last, self._position = (time, q, v, last_effort), q
        self._must_restart |= velocity_check.has_changed
        self._is_differenced = v is not reported or not any(v)  # Zeros may yet prove false.
        self._min_step = max(MIN_STEP, dt / 4 if reported is None and dt < GAP else 0)
        if is_due:
            is_proven = velocity_check.is_proven or reported is None
            self._look_at = time + (_LOOK_PERIOD if is_proven else _WARY_LOOK_PERIOD)
        if fault := self._effort_fault(effort, is_due=is_due):
            return fault
        if interval > _MAX_RENEWAL_INTERVAL and math.hypot(*v) > _MIN_SPEED:
            self._must_restart = True
            return _SLOW_RENEWAL
        if self._must_restart or not time - self._whole_at < GAP:
            dt = 0.0
        self._whole_at, self._must_restart = time, False
        if is_due or not dt:
            self._effort_step = self.effort_check.raw.compute_usual_step(self.last[3])
        if (v is reported or reported is None) and not velocity_check.is_unknown:
            self._usual_until = self._look_at
            self._velocity_step = velocity_check.usual_step
        self._sample = Sample(time, dt, np.array(q), np.array(v), np.array(effort))
        return self._sample

    def _is_stale(self, time: float, q: Floats, effort: Floats | None) -> bool:
        """Return whether a stamp is not the time of measurement, so that differencing would fail.

        That is so within a burst of messages, and for values that only repeat the last ones.
        """
        last_time, last_q, last_v, last_effort = self.last
        is_in_burst = time - self.stamps.last < _BURST_STEP
        if MIN_STEP <= time - last_time < max(self._min_step, _BURST_DURATION * is_in_burst):
            return True
        is_first = self.velocity_check.is_unknown
        is_old = self._renewal.is_stale(time, last_time, is_repeat=q == last_q, is_first=is_first)
        # At rest a coarse encoder repeats itself too, while effort is new.
        return is_old and (effort == last_effort or math.hypot(*last_v) > _MIN_SPEED)

    def _effort_fault(self, effort: Floats | None, *, is_due: bool) -> Fault | None:
        if not self._robot.has_mass:
            return Fault(Status.NO_MASS, self._robot.problems[0])
        if effort is None or self._unusable(effort):
            bad, cure = self._unusable(effort), "the driver needs an effort state interface"
            return Fault(Status.NO_EFFORT, f"effort is missing or NaN for {bad}: {cure}.")
        time, q, v, before = self.last
        check, freeze = self.effort_check, self._freeze_check
        is_outage = abs(time - self._effort_at) >= OUTAGE or self.continuity.is_new
        change_count = check.change_count
        if fault := check.check_raw(q, effort, before, is_outage=is_outage):
            return fault
        self._must_restart |= check.change_count > change_count
        self.last, self._effort_at = (time, q, v, effort), time
        freeze.efforts.append(effort)
        if is_due or (freeze.fault and freeze.has_thawed(effort)):
            freeze.look(time, q, v, effort)
        return self.velocity_check.fault or freeze.fault or self._outside_fault

    def _unusable(self, values: Floats | None) -> str:
        """Return the joints whose values are missing, NaN or absurd."""
        if values is not None and math.hypot(*values) < LARGEST:
            return ""
        pairs = zip(self._robot.joints, values or [math.nan] * self._size, strict=True)
        return ", ".join(name for name, x in pairs if not abs(x) < LARGEST / self._size)
