"""What a replay gives: the outputs sample by sample, and a summary whose size is bounded."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from robot_statics.errors import RobotStaticsError
from robot_statics.estimation.contact import Contact
from robot_statics.estimation.stamps import StampStatistics
from robot_statics.io.source import Source
from robot_statics.model.arrays import Array
from robot_statics.model.payload import Payload
from robot_statics.model.robot import Robot
from robot_statics.model.samples import Recording
from robot_statics.validation.status import Status

MAX_BINS = 2000
MAX_CAUSES = 8
_VALUE = re.compile(r"(?<= )-?\d[\d.e+-]*")

Signals = dict[str, Array]
"""The outputs for some samples, by their names in `Replay`."""


class Overview:
    """The least and greatest value of some signals over at most `MAX_BINS` runs of samples.

    Attributes:
        samples_per_bin: A power of two; 1 while the recording is short enough to show whole.
        low: Each signal's minima by name, shape (bins, columns); NaN where a bin has no number.
        high: Its maxima.
    """

    def __init__(self) -> None:
        self.samples_per_bin = 1
        self.low: dict[str, Array] = {}
        self.high: dict[str, Array] = {}
        self._samples = 0

    def add(self, signals: Mapping[str, Array]) -> None:
        """Take the next samples of the same signals, each of shape (samples,) or (samples, k)."""
        count = len(next(iter(signals.values())))
        size = self.samples_per_bin
        while self._samples + count > MAX_BINS * size:
            size *= 2
        # Old bins and new samples alike go to the bin in which their first sample falls.
        firsts = np.r_[0 : self._samples : self.samples_per_bin, self._samples + np.arange(count)]
        starts = np.flatnonzero(firsts % size == 0)
        for name, values in signals.items():
            for kept, extreme in ((self.low, np.fmin), (self.high, np.fmax)):
                rows = np.concatenate([kept.get(name, values[:0]), values])
                kept[name] = extreme.reduceat(rows, starts)
        self.samples_per_bin, self._samples = size, self._samples + count


class RunningStatistics:
    """The running mean and RMS of each column of a signal, passing over NaN."""

    def __init__(self, columns: int) -> None:
        self._sums = np.zeros((3, columns))

    def add(self, rows: Array) -> None:
        """Take more samples, shape (samples, columns)."""
        known = np.isfinite(rows)
        rows = np.where(known, rows, 0.0)
        self._sums += known.sum(axis=0), rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows)

    @property
    def mean(self) -> Array:
        """Shape (columns,); NaN for a column with no number."""
        return self._sums[1] / np.where(self._sums[0] > 0, self._sums[0], np.nan)

    @property
    def rms(self) -> Array:
        """Shape (columns,); NaN for a column with no number."""
        return np.sqrt(self._sums[2] / np.where(self._sums[0] > 0, self._sums[0], np.nan))


class _Signal:
    """An array of a `Replay` with a row for each sample. Its blocks are joined when it is read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name.lstrip("_")

    def __get__(self, replay: Replay, owner: type) -> Array:
        if replay is None:
            return self
        if self._name not in replay._blocks:
            raise RobotStaticsError(f"A replay with keep=False keeps no {self._name}.")
        blocks = replay._blocks[self._name]
        if len(blocks) > 1:
            blocks[:] = [np.concatenate(blocks)]
        return blocks[0]


class Replay:
    """The node's outputs for a recording. A withheld number is NaN.

    Attributes:
        time: Each sample's stamp, s, shape (samples,).
        gravity_torque: g(q) with the payload, N m or N, shape (samples, n).
        external_torque: JᵀF and the torque of contacts on other links, shape (samples, n).
        wrench: What the world applies to the tool, in its frame, N and N m, shape (samples, 6).
        sigma: The standard deviation of each component of ``wrench``, shape (samples, 6).
        force: The wrench's force in the root link's axes, N, shape (samples, 3).
        payload_mass: What the tool is found to carry, declared or not, kg, shape (samples,).
        payload_mass_error: Its standard deviation, kg, shape (samples,).
        valid: Whether each sample has an estimate: booleans, shape (samples,).
        contact: Whether something touches the arm: booleans, shape (samples,).
        robot: The model as the recording left it, with its last payload.
        name: The recording's path.
        layout: Its format, in words.
        topics: A bag's topics in use, by what they give.
        samples: How many joint states were answered.
        valid_samples: How many of them have an estimate.
        contact_samples: How many of them show contact.
        problems: Why estimates are withheld, what could not be read, and what looks wrong.
        payloads: Each payload that a bag declared or that was adopted, in the tool frame, with the
            index of the first sample that it applies to.
        contacts: Each touch. One that outlasts the recording ends at its last stamp.
        learning: How far learning came, in a sentence or two; empty if it was off.
        smoothed: Whether each estimate also draws on later samples.
        out: The CSV file that was written, or None.
        pace: The stamps' ``start``, ``duration`` and ``rate``.
        peak_force: The largest estimated force, N.
        peak_sensor_force: The largest force that a force sensor read, N; NaN without one.
        external: The ``mean`` and ``rms`` of each joint's external torque.
        sensor_error: Those of the estimated wrench less the force sensor's; None without a sensor.
        overview: The extremes of every signal over time, however long the recording is. Its
            signals are the arrays of this class, the filtered ``measured_torque`` and
            ``modelled_torque``, ``force_size``, ``force_sigma``, ``sensor_force_size``, the
            progress of ``learning``, and the recorded ``position``, ``velocity`` and ``effort``.
    """

    time, gravity_torque, external_torque = _Signal(), _Signal(), _Signal()
    wrench, sigma, _sensor_wrench = _Signal(), _Signal(), _Signal()
    valid, contact, force = _Signal(), _Signal(), _Signal()
    payload_mass, payload_mass_error = _Signal(), _Signal()

    def __init__(self, robot: Robot, source: Source, pace: StampStatistics, *, keep: bool) -> None:
        """Start with no samples; ``keep`` says whether to hold on to each."""
        self.robot = robot
        self.name, self.layout, self.topics = source.name, source.layout, source.topics
        self.samples = self.valid_samples = self.contact_samples = 0
        self.problems: list[str] = []
        self.payloads: list[tuple[int, Payload]] = []
        self.pace = pace
        self.peak_force = self.peak_sensor_force = self._last_time = np.nan
        self.contacts: list[Contact] = []
        self.learning, self.smoothed = "", False
        self.out: str | None = None
        self._withheld: Counter[tuple[Status, str]] = Counter()
        self._reasons: dict[tuple[Status, str], str] = {}
        self.external = RunningStatistics(len(robot.joints))
        self.sensor_error: RunningStatistics | None = None
        self.overview = Overview()
        self._keep = keep
        self._blocks: dict[str, list[Array]] = {}

    def add(self, outputs: Signals) -> None:
        """Take the next samples: the arrays of this class by name."""
        self.samples += len(outputs["time"])
        self.valid_samples += int(outputs["valid"].sum())
        self.contact_samples += int(outputs["contact"].sum())
        self.peak_force = _peak(outputs["wrench"], self.peak_force)
        if outputs["valid"].any():
            self._last_time = float(outputs["time"][outputs["valid"]][-1])
        self.external.add(outputs["external_torque"])
        if "sensor_wrench" in outputs:
            self.peak_sensor_force = _peak(outputs["sensor_wrench"], self.peak_sensor_force)
            self.sensor_error = self.sensor_error or RunningStatistics(6)
            self.sensor_error.add(outputs["wrench"] - outputs["sensor_wrench"])
        if self._keep:
            for name in outputs.keys() - {"measured_torque", "learning"}:
                self._blocks.setdefault(name, []).append(outputs[name])

    def add_overview(self, block: Recording, outputs: Signals) -> None:
        """Add the same samples, and what was recorded for them, to ``overview``."""
        missing = np.full(block.position.shape, np.nan)
        recorded = {name: getattr(block, name) for name in ("position", "velocity", "effort")}
        sized = {
            "force_size": "wrench",
            "force_sigma": "sigma",
            "sensor_force_size": "sensor_wrench",
        }
        self.overview.add(
            outputs
            | {name: missing if values is None else values for name, values in recorded.items()}
            | {name: _force_size(outputs[of]) for name, of in sized.items() if of in outputs}
            | {"modelled_torque": outputs["measured_torque"] + outputs["external_torque"]}
        )

    def note_contact(self, contact: Contact) -> None:
        """Take a new contact, or a newer account of the last one."""
        if self.contacts and self.contacts[-1].start == contact.start:
            self.contacts.pop()
        self.contacts.append(contact)

    def join_contact(self, contact: Contact, *, continues: bool) -> None:
        """Take a contact that has ended. If it `continues` the last one, the two become one."""
        last = self.contacts[-1] if continues and self.contacts else None
        if last and last.end is not None and last.end >= contact.start:
            stronger = max(self.contacts.pop(), contact, key=lambda each: each.peak_force)
            contact = replace(stronger, start=last.start, end=contact.end)
        self.contacts.append(contact)

    def note_withheld(self, status: Status, reason: str, count: int) -> None:
        """Count samples that have no estimate. Reasons that differ only in a value are one kind."""
        kind = status, _VALUE.sub("", reason)
        self._withheld[kind] += count
        self._reasons[kind] = reason

    def finish(self, notes: list[str]) -> None:
        """End any open contact, and list the causes of withheld estimates before ``notes``."""
        self.contacts = [replace(c, end=self._last_time) if c.active else c for c in self.contacts]
        self.problems = [
            f"No estimate for {count} of {self.samples} samples: {self._reasons[kind]}"
            for kind, count in self._withheld.most_common(MAX_CAUSES)
        ] + notes

    @property
    def caveats(self) -> list[str]:
        """Everything that limits the answer, in whole sentences."""
        return self.problems

    @property
    def sensor_wrench(self) -> Array | None:
        """The recorded force sensor, like ``wrench``; compensated if its mass is declared."""
        return self._sensor_wrench if self.sensor_error else None

    def __repr__(self) -> str:
        """Show what a failed assertion needs: how much is valid, and why not."""
        return f"Replay({self.valid_samples} of {self.samples} valid, problems={self.problems})"


def _force_size(wrenches: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", wrenches[:, :3], wrenches[:, :3]))


def _peak(wrenches: Array, so_far: float) -> float:
    return float(np.fmax.reduce(_force_size(wrenches), initial=so_far))
