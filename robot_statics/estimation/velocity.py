"""Whether each joint's reported velocity adds up to the travel that its positions show."""

from __future__ import annotations

import math
from bisect import bisect_right
from operator import sub

from robot_statics.estimation.filters import GAP
from robot_statics.estimation.status import LARGEST, Floats, Notes
from robot_statics.model.robot import Robot
from robot_statics.validation.status import Fault, Status

_SPIKE = 0.25  # rad/s or m/s. A smaller change from one joint state to the next is believed.
_WINDOW = 0.3  # s over which travels are compared
_LAGS = (0.0, 0.05, 0.1)  # s. A servo's own filter makes its velocity this late.
_SHARE = 0.2  # Of the travel: an error that stamps and filters can explain.
# Errors of travel, rad or m, that are allowed on top of that.
_COARSE_ENCODER, _COARSE_VELOCITY, _ONCE_PROVEN, _UNKNOWN_PAST = 0.004, 0.01, 0.03, 0.03
_TELLING = 0.01  # rad or m


class VelocityCheck:
    """Differences the positions of joints whose velocity is missing or does not fit them.

    Attributes:
        reported: The velocities since the last look. The caller adds those that skip `mend`.
        is_proven: Whether some joint's velocity has been seen to be right.
        is_unknown: Whether the newest velocity is a guess, as it is before there are two positions.
        has_changed: Whether the velocities before the newest were wrong, so that a filter which
            took them must start afresh.
        fault: That of joints whose position stands still although they move, or None.
    """

    def __init__(self, robot: Robot, notes: Notes) -> None:
        """Believe the driver at first."""
        self._joints, self._notes = robot.joints, notes
        self._limits = [min(3 * x, LARGEST / len(robot.joints)) for x in robot.limits.velocity]
        self.reported: list[Floats] = []
        self.is_proven = self.is_unknown = self.has_changed = self._had_spike = False
        self.fault: Fault | None = None
        self._proven: set[int] = set()
        self._wrong: dict[int, str] = {}  # How each is wrong, where that is known.
        self._distrusted: set[int] = set()
        self._stuck: dict[int, float] = {}
        self._restart()

    @property
    def usual_step(self) -> float:
        """A change of velocity between joint states that calls for no check, rad/s or m/s."""
        return _SPIKE if self.is_proven else _SPIKE / 5

    def mend(
        self,
        time: float,
        dt: float,
        q: Floats,
        reported: Floats | None,
        before: Floats,
        differenced: Floats,
        *,
        look: bool,
    ) -> Floats:
        """Return ``reported``, or a copy that is differenced where it is missing or wrong.

        Args:
            time: The stamp, s.
            dt: Since the joint state before, s; infinite if this one does not follow from it.
            q: The positions, rad or m.
            reported: The driver's velocities, if it sent any.
            before: The velocities that were used for the joint state before.
            differenced: The positions' rate of change since then.
            look: Whether a comparison of travels is due.
        """
        self.has_changed, is_first = self.is_unknown, dt == math.inf
        if is_first:  # It may be another driver, which must prove itself again.
            self._proven, self._stuck, self.is_proven, self.fault = set(), {}, False, None
        if self._stuck and any(q[j] != place for j, place in self._stuck.items()):
            self._stuck, self.fault, self.has_changed = {}, None, True
            self._restart()  # Catching up is no travel.
        # An angle that has wrapped round is no travel.
        if dt >= GAP or reported is None or (self._times and math.dist(q, self._positions[-1]) > 3):
            self._restart()
        if reported is None:
            self.is_unknown = is_first
            return differenced
        v = self._without_spikes(reported, before, differenced, dt < GAP and not self.is_unknown)
        if look or self.fault or not (self.is_proven or self._distrusted):
            self.has_changed |= self._look(time, q, dt)
        if self._distrusted:
            v = [differenced[j] if j in self._distrusted else x for j, x in enumerate(v)]
        self.is_unknown = is_first and v is not reported
        return v

    def _without_spikes(
        self, reported: Floats, before: Floats, differenced: Floats, can_compare: bool
    ) -> Floats:
        """Replace each value that has leapt away from what the positions show, and note them."""
        if not can_compare:
            is_good = [abs(x) < limit for x, limit in zip(reported, self._limits, strict=True)]
        elif math.dist(reported, before) < _SPIKE:
            is_good = []
        else:
            rows = zip(reported, before, differenced, strict=True)
            is_good = [abs(new - seen) < abs(old - seen) + _SPIKE for new, old, seen in rows]
        v = noted = reported
        if has_spike := not all(is_good):
            v = noted = [reported[j] if good else differenced[j] for j, good in enumerate(is_good)]
            if self._had_spike:  # A lone spike says nothing of the unit, but a lasting one does.
                noted = [x if abs(x) < LARGEST else v[j] for j, x in enumerate(reported)]
        self.reported.append(noted)
        self._had_spike = has_spike
        return v

    def _restart(self) -> None:
        self.reported.clear()
        self._times: list[float] = []
        self._positions: list[Floats] = []
        self._integrals: list[Floats] = []

    def _look(self, time: float, q: Floats, dt: float) -> bool:
        """Compare the travels, and return whether a joint that was trusted is wrong."""
        reported, times = self.reported, self._times
        self.reported = []
        if times:
            period = (time - times[-1]) / len(reported)
            sums = map(sum, zip(*reported, strict=True))
            integral = [x + period * v for x, v in zip(self._integrals[-1], sums, strict=True)]
        else:
            integral, self._origin = list(q), (time, q, math.hypot(*reported[-1]) > _SPIKE / 5)
        times.append(time)
        self._positions.append(q)
        self._integrals.append(integral)
        if (old := self._before(time - _WINDOW - _LAGS[-1])) > 20:
            del times[:old], self._positions[:old], self._integrals[:old]
        start = self._before(time - _WINDOW)
        travel = list(map(sub, q, self._positions[start]))
        claimed = list(map(sub, integral, self._integrals[start]))
        if not (self._wrong or self._stuck) and (
            math.dist(travel, claimed) < _COARSE_ENCODER / 2
            or (self.is_proven and all(map(_is_close, travel, claimed)))
        ):
            if len(self._proven) < len(q) and math.hypot(*travel) > _TELLING:
                self._proven.update(j for j, x in enumerate(travel) if abs(x) > _TELLING)
                self.is_proven = bool(self._proven)
            if self.is_proven or math.dist(q, integral) < _TELLING:
                return False
        return self._judge(time, travel, claimed, [abs(v) * min(dt, _WINDOW) for v in reported[-1]])

    def _before(self, time: float) -> int:
        """Return the index of the last look at or before a time, or of the first."""
        return max(bisect_right(self._times, time) - 1, 0)

    def _judge(self, time: float, travel: Floats, claimed: Floats, last_step: Floats) -> bool:
        """Hold each joint's claimed travel against the range of true ones that lags allow."""
        ends = [self._positions[self._before(time - lag)] for lag in _LAGS]
        starts = [self._positions[self._before(time - lag - _WINDOW)] for lag in _LAGS]
        began, origin, began_moving = self._origin
        unknown = _UNKNOWN_PAST if began_moving and time - began < _WINDOW + 2 * _LAGS[-1] else 0
        creep = 5 * _TELLING if self.is_proven else _TELLING  # A servo rounds a creep to zero.
        for j, (moved, said) in enumerate(zip(travel, claimed, strict=True)):
            places = [q[j] for q in (*ends, *starts)]
            lagged = [end[j] - start[j] for end, start in zip(ends, starts, strict=True)]
            error = max(min(lagged) - said, said - max(lagged))
            error -= _SHARE * (max(places) - min(places)) + last_step[j] / 2 + unknown
            is_short = said * moved >= 0 and abs(said) < abs(moved)
            allowed = _COARSE_VELOCITY if is_short else _COARSE_ENCODER
            is_still = places[0] == places[1] == places[2]
            # A velocity that has been right is believed over a position that never moves again.
            if j not in self._proven and error < allowed:
                self._stuck.pop(j, None)
            if is_still and not is_short:
                if error > _ONCE_PROVEN and j not in self._wrong:
                    self._stuck[j] = places[0]
            elif error > (_ONCE_PROVEN if j in self._proven else allowed):
                self._convict(j, said, moved)
            elif abs(moved) > _TELLING and abs(said - moved) < 0.15 * abs(moved):
                self._proven.add(j)
                self._wrong.pop(j, None)
            elif j not in self._proven:  # A creep shows only over a longer time.
                crept, said = places[2] - origin[j], self._integrals[-1][j] - origin[j]
                if min(abs(crept), abs(places[0] - origin[j])) > max(creep, 4 * abs(said)):
                    self._convict(j, said, crept)
        is_news = not self._wrong.keys() <= self._distrusted
        self._conclude(time)
        return is_news

    def _convict(self, joint: int, claimed: float, travel: float) -> None:
        self._proven.discard(joint)
        if abs(travel) > _TELLING or not self._wrong.get(joint):
            self._wrong[joint] = _describe(claimed / travel) if abs(travel) > _TELLING else ""

    def _conclude(self, time: float) -> None:
        self.is_proven = bool(self._proven)
        # A wrong unit is likely to be wrong on the joints that have not moved yet, too.
        self._distrusted = set(range(len(self._joints))) - self._proven if self._wrong else set()
        if self._wrong:
            names = ", ".join(self._joints[j] for j in sorted(self._wrong))
            how = next(filter(None, self._wrong.values()), "at odds with the positions")
            sentence = f"velocity of {names} is {how}, so the positions are differenced."
            self._notes.add(time, "velocity", sentence)
        names = ", ".join(self._joints[j] for j in sorted(self._stuck))
        stuck = f"The position of {names} is frozen, while its velocity says that it moves."
        self.fault = Fault(Status.FROZEN_POSITION, stuck) if names else None


def _is_close(travel: float, claimed: float) -> bool:
    return abs(claimed - travel) < _COARSE_ENCODER + _SHARE / 2 * abs(travel)


def _describe(ratio: float) -> str:
    """Return what a reported velocity is, given its ratio to the true one."""
    if ratio == 0:
        return "zero while the positions move"
    if 40 < ratio < 80:
        return "in degrees per second"
    if -1.5 < ratio < -0.6:
        return "reversed in sign"
    return f"{ratio:.2g} times the positions' rate of change"
