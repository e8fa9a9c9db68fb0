"""How a fit judges itself: what does not fit, or was left open, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from robot_statics.calibration.gains import TRUSTED, UNKNOWN, Gains, fit_gains, guess_gains
from robot_statics.calibration.recordings import SETTLING
from robot_statics.calibration.regression import MAX_GOOD_ERROR, MAX_USABLE_ERROR, Fit, rms
from robot_statics.calibration.regressor import FRICTION, MOTOR_TERMS, Regressor
from robot_statics.model.arrays import Array

Verdict = Literal["good", "narrow", "poor"]

_POOR, _POOR_IF_BRIEF = 0.07, 0.03  # RMS errors, as shares of the largest rating.
_BRIEF = 6.0  # s of motion: twenty independent samples.
_DRIVE_MODEL_ERROR = 0.2  # Of the torque of friction and rotor inertia, which no law fits exactly.
_LASTING = 0.2  # s. Shorter errors are jolts, or friction turning round.
_SLIDING = 0.02  # rad/s or m/s
_TOUCHED = 0.015  # Of the time.
_DECLARED_ERROR = 0.1  # Of a declared gain.
_SURE = 5.0  # Standard errors.
_BINS = 200
_TOP_SPEED_SHARE = 0.9  # Of the fastest row, as a URDF's velocity limit may be far too low.


@dataclass(frozen=True)
class Finding:
    """One reason why a fit is not good.

    Attributes:
        verdict: ``narrow`` if the fit is right as far as it goes, ``poor`` if it is not to be used.
        cause: What was seen, in a sentence.
        next_step: What to do about it, in a sentence.
    """

    verdict: Verdict
    cause: str
    next_step: str


@dataclass(frozen=True)
class Judged:
    """What every fit to recordings says of itself.

    Attributes:
        recordings: Their names.
        findings: Why the fit is not good.
        notes: What else looks wrong, or was assumed.
    """

    recordings: tuple[str, ...]
    findings: list[Finding]
    notes: list[str]

    @property
    def verdict(self) -> Verdict:
        """``good``, ``narrow`` or ``poor``. The commands write no file for a poor fit."""
        verdicts = {finding.verdict for finding in self.findings}
        return "poor" if "poor" in verdicts else "narrow" if verdicts else "good"

    @property
    def causes(self) -> list[str]:
        """Why it has that verdict."""
        return [finding.cause for finding in self._decisive]

    @property
    def next_steps(self) -> list[str]:
        """What would make it better."""
        return list(dict.fromkeys(finding.next_step for finding in self._decisive))

    @property
    def problems(self) -> list[str]:
        """The causes and the notes together."""
        return [*self.causes, *self.notes]

    @property
    def caveats(self) -> list[str]:
        """Everything besides the causes that limits the answer."""
        return self.notes

    @property
    def _decisive(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == self.verdict]


def unsigned_effort(design: Regressor) -> Iterator[Finding]:
    """Yield a finding if effort is never negative, although the joints' torque must be."""
    effort, known = design.signals.effort, design.on_effort_side(design.known)
    low, high = np.quantile(known, [0.05, 0.95], axis=0) / design.effort_rating
    is_unloaded = np.maximum(-low, high) < 0.03  # Friction alone then turns the torque round.
    turns_round = (np.minimum(-low, high) > 0.01) | (design.reverses & is_unloaded)
    touches_zero = effort.min(axis=0) < 0.5 * np.median(effort, axis=0)
    # The filter overshoots a little, also below zero.
    is_unsigned = effort.min(axis=0) >= -0.06 * effort.max(axis=0)
    if is_unsigned.all() and (turns_round & touches_zero).any():
        yield Finding(
            "poor",
            "Effort is never negative, so it is a magnitude without its sign.",
            "Have the driver report signed current or torque.",
        )


def judge_gains(gains: Gains, joints: Sequence[str]) -> Iterator[Finding]:
    """Yield a finding if a gain is uncertain: ``poor`` if no joint's gain is usable."""
    errors = dict(zip(joints, gains.error, strict=True))
    if uncertain := [f"{name} ± {x:.0%}" for name, x in errors.items() if x > MAX_GOOD_ERROR]:
        yield Finding(
            "poor" if np.nanmin(gains.error) > MAX_USABLE_ERROR else "narrow",
            f"effort.gain is uncertain: {', '.join(uncertain)}.",
            "Declare those gains, or record with and without a known payload whose centre is off "
            "the last joint's axis.",
        )


def wrong_payload(
    design: Regressor, free: Array, declared_gains: Array, mass: float
) -> Iterator[Finding]:
    """Yield a finding if the arm did not carry the declared payload of ``mass`` kg."""
    if mass <= 0 or not design.tool_mass.any():
        return
    has_both = bool(np.ptp(design.signals.mass))
    doubt = np.where(np.isnan(declared_gains), UNKNOWN, _DECLARED_ERROR)
    free, start = (
        free | design.chosen("payload", "payload_com"),
        guess_gains(design, declared_gains),
    )
    fit, where = fit_gains(design, free, start[0], doubt, TRUSTED, tool=has_both), design.columns
    (excess,) = fit.unknowns[where["payload"]]
    (error,) = np.sqrt(fit.covariance.diagonal()[where["payload"]])
    # Without an unloaded recording, more weight than was declared is simply a tool.
    if abs(excess) > _SURE * error and (excess < -0.5 or (has_both and excess > 1)):
        carried = max(mass * (1 + excess), 0)
        yield Finding(
            "poor",
            f"A payload of {mass:.3g} kg is declared, but the arm carried about {carried:.2f} kg"
            f"{' more than in the unloaded recordings' * has_both}.",
            "Correct payload.mass, or record again with the payload on.",
        )


def load_change(design: Regressor, error: Array) -> Iterator[Finding]:
    """Yield a finding if a weight on the tool that comes or goes explains much of ``error``."""
    if not design.tool_mass.any():
        return
    time, per_kg = design.signals.time, design.per_kg
    weights = design.signals.sample_weights[:, None] * ~design.mute
    # Before a motor first slides, its error is the unknown stiction.
    weights = weights * np.where(design.has_slid, design.remembers**2, 1)
    weights = weights / np.hypot(rms(error), 1e-3 * design.rating) ** 2
    edges = np.unique(np.linspace(0, len(time), _BINS + 1).astype(int))
    pull, firmness = (
        np.r_[0, np.cumsum((weights * per_kg * other).sum(axis=1))][edges]
        for other in (error, per_kg)
    )
    # Each pair of edges is a span that may weigh more or less than the rest.
    inside = np.clip(firmness - firmness[:, None], 0, None) + 1e-12
    outside, within = firmness[-1] - inside + 2e-12, pull - pull[:, None]
    steps = within / inside - (pull[-1] - within) / outside
    lasts = time[edges - (edges > 0)] - time[edges - (edges > 0)][:, None] > 1
    evidence = lasts * (np.minimum(inside, outside) > 1e-6) * steps**2 / (1 / inside + 1 / outside)
    first, last = np.unravel_index(evidence.argmax(), evidence.shape)
    if evidence[first, last] < max(_SURE**2, 0.15 * np.sum(weights * error**2)):
        return
    is_heavier, start, end = steps[first, last] > 0, time[edges[first]], time[edges[last] - 1]
    if start < time[0] + 1:
        is_heavier, start, end = not is_heavier, end, time[-1]
    change = f"at {start:.1f} s: it became {'heavier' if is_heavier else 'lighter'}"
    change += f" until {end:.1f} s" * bool(end < time[-1] - 1)
    yield Finding(
        "poor",
        f"The load on the tool changed {change}.",
        "Use a recording, or a part of one, in which the load stays the same.",
    )


def detect_contact(
    design: Regressor, measured: Array, fit: Fit, names: Mapping[int, str]
) -> Iterator[Finding]:
    """Yield a finding if the recordings are not free motion, or contact that a sensor measured.

    ``names`` has the name of each recording by its index.
    """
    time, rating = design.signals.time, design.rating
    error = (measured - design.known - design.matrix @ fit.unknowns) * ~design.mute
    width = round(_LASTING / np.median(np.diff(time))) | 1
    lasting = uniform_filter1d(error, width, axis=0)
    slides = minimum_filter1d(design.speed / design.gear, width, axis=0) > _SLIDING
    largest = design.largest_rating
    again = "Record a motion of every joint, with nothing touching the arm or a force sensor on it."
    if slides.any(axis=1).mean() < 0.02:
        swing = np.ptp(np.quantile(lasting, [0.03, 0.97], axis=0), axis=0)
        cause = "The arm stands still, so the recording shows nothing that holds in motion."
        if (swing > 0.01 * rating).any():
            cause = "Effort changes while the arm stands still, so something touched it."
        if not design.signals.contact.any():
            yield Finding("poor", cause, again)
        return
    # Each motor's noise in motion, from its quietest rows.
    sizes = np.where(slides | (slides.sum(axis=0) < 10), np.abs(error), np.nan)
    least = np.maximum(
        10 * np.nanquantile(sizes, 0.3, axis=0), np.maximum(0.015 * rating, 0.01 * largest)
    )
    drive_torque = np.abs(design.part(fit.unknowns, *MOTOR_TERMS)).max(axis=0)
    least = np.maximum(least, _DRIVE_MODEL_ERROR * drive_torque)
    stiction = 0.05 * largest + 2 * np.abs(design.part(fit.unknowns, *FRICTION)).max(axis=0)
    # A drive that saturates in speed does not deliver the torque that it reports.
    is_at_top_speed = design.speed > _TOP_SPEED_SHARE * design.speed.max(axis=0)
    is_saturated = maximum_filter1d(design.is_overspeed & is_at_top_speed, width, axis=0)
    is_touched = ((np.abs(lasting) > least + ~slides * stiction) & ~is_saturated).any(axis=1)
    # Each recording is judged alone, so that a long free one cannot hide a touched one.
    for index, name in names.items():
        is_own = design.signals.take == index
        touched_time = time[is_own & is_touched]
        if len(touched_time) > max(_TOUCHED * is_own.sum(), width):
            cause = (
                f"Something touched the arm during {len(touched_time) / is_own.sum():.0%} of "
                f"{name}, first at {touched_time[0] - time[is_own][0] + SETTLING:.1f} s."
            )
            yield Finding("poor", cause, again)
            return
    # A hand that never lets go leaves no bursts, and a few seconds cannot tell it from a rough arm.
    motion_duration = slides.any(axis=1).sum() * np.median(np.diff(time))
    is_brief = motion_duration < _BRIEF and not design.signals.contact.any()
    worst = (rms(fit.error * ~is_saturated) * ~design.mute / largest).max()
    if worst > (_POOR_IF_BRIEF if is_brief else _POOR):
        cause = (
            f"The fit leaves errors of {worst:.0%} of the arm's strength: something touched it, "
            "gravity is not where the robot has it, or effort does not follow the joints' torque."
        )
        yield Finding("poor", cause, again)
