"""A table of joint motion in SI units: our layout, loggers', PlotJuggler's, rostopic's and UR's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from robot_statics.errors import RobotStaticsError, unknown_name
from robot_statics.files import PathLike
from robot_statics.io import units
from robot_statics.io.column_names import WORDS, ColumnRule, JointNames, names_a_field
from robot_statics.io.table import MemoryTable, Table, folded, is_table
from robot_statics.mechanics.frames import frame_pose
from robot_statics.model.arrays import Array
from robot_statics.model.driver import Driver
from robot_statics.model.keys.declaration import Key
from robot_statics.model.robot import Robot

WRENCH_AXES = ("fx", "fy", "fz", "tx", "ty", "tz")

_TIME = re.compile(r"_?(?:time|timestamp|stamp|time_from_start|t)(?:_(s|sec|ms|us|ns))?")
_SERIES = re.compile(r"(.+)[./_ -](position|velocity|acceleration|effort)", re.IGNORECASE)
_WRENCH = re.compile(r"wrench[._]([ft][xyz])")
_STAMP = re.compile(r"(.*?)[./]?header[./]stamp(?:[./](sec|nanosec|nsec)s?)?")
_JOINT_NAME = re.compile(r"(?:.*[./])?(?:joint_)?names?_?(\d+)?")
_UNIT_ENDING = re.compile(r"(.+?)_((?:rad|deg|mm?)(?:_(?:per_)?s2?)?|rpm|nm|m?a)$", re.IGNORECASE)
_RTDE = re.compile(r"actual_(q|qd|current|current_as_torque|tcp_force)_([0-5])")
_RTDE_FIELDS = {"q": "position", "qd": "velocity", "current": "effort"}
_UR_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
_RATE = Key("rate", "number", "", low=1e-3, high=1e6)
_EXPECTED = (
    "a header that names the columns (time, <joint>.position, <joint>.effort and so on), or the "
    "key columns: --set columns.time=1 --set columns.position=2-7, for example"
)


class MotionTable:
    """A CSV file or table of joint motion, read in SI units.

    Attributes:
        table: The file, or the columns in memory.
        layout: Who wrote it, in words.
        columns: The table's column for each field and joint (or axis), by URDF name where known.
        is_sparse: Whether rows may belong to other topics.
        problems: What was assumed or left unused.
    """

    def __init__(
        self, source: Any, robot: Robot | None, topic: str | None = None, rate: float | None = None
    ) -> None:
        """Read the header.

        Args:
            source: A path, a mapping of columns or a data frame.
            robot: Gives the joints' names and order, and the ``columns`` key.
            topic: Chooses among the topics of a PlotJuggler export.
            rate: Of the rows, Hz, in place of a time column.
        """
        declared = (robot.settings["columns"] if robot else None) or {}
        self._rules = {field: ColumnRule(field, entry) for field, entry in declared.items()}
        self._robot, self._rate = robot, None if rate is None else _RATE.validate(rate)
        self._joints = JointNames(*((Driver(robot).names, robot.joints) if robot else ({}, ())))
        self.table = (
            MemoryTable(source) if is_table(source) else Table(source, self._is_known, _EXPECTED)
        )
        self.layout = "table in memory" if is_table(source) else "CSV"
        self.columns: dict[tuple[str, str], int] = {}
        self.problems: list[str] = []
        self._units, names = list(self.table.units), self.table.names
        # PlotJuggler's older exporter calls the time __time. Both name a series after its topic.
        series = names if "__time" in names else [name for name in names if name.startswith("/")]
        self.is_sparse = "position" not in self._rules and any(map(_SERIES.fullmatch, series))
        if self.is_sparse:
            topic = self._find_plotjuggler(topic)
        try:
            self._find_columns()
        except RobotStaticsError as error:
            raise RobotStaticsError(f"{self.table.path}: {error}") from error
        self._find_time(topic if self.is_sparse else None)
        self._scale = np.array([self._to_si(*key) for key in self.columns])
        self._slots = {key: slot for slot, key in enumerate(self.columns)}

    def joints_with(self, field: str) -> list[str]:
        """Return the joints (or the wrench's axes) that have a column for ``field``."""
        return [joint for kind, joint in self.columns if kind == field]

    def blocks(self) -> Iterator[Array]:
        """Yield blocks of rows, for `pick` and `time`."""
        rows = 0
        for block in self.table.blocks(list(self.columns.values())):
            block = block * self._scale
            if self._rate:  # The time goes last.
                block = np.column_stack([block, (rows + np.arange(len(block))) / self._rate])
            rows += len(block)
            yield block

    def pick(self, block: Array, field: str, joints: Sequence[str]) -> Array:
        """Return a field of a block, shape (rows, joints), with NaN where there is no column."""
        slots = [self._slots.get((field, joint), -1) for joint in joints]
        values = block.take(np.array(slots, dtype=int), axis=1)
        values[:, [slot < 0 for slot in slots]] = np.nan
        return values

    def time(self, block: Array) -> Array:
        """Return each row's time, s: the message's own stamp, if the export kept it."""
        seconds, nanoseconds = self.pick(block, "stamp", ("sec", "nanosec")).T
        stamp = seconds + np.nan_to_num(nanoseconds) * 1e-9
        return np.where(stamp > 0, stamp, block[:, self._slots.get(("time", ""), -1)])

    def sensor_wrench(self, block: Array) -> Array | None:
        """Return a force sensor's readings in the tool frame, shape (rows, 6), or None."""
        if self.joints_with("wrench"):
            return self.pick(block, "wrench", WRENCH_AXES)
        if not (self._robot and self.joints_with("tcp_force")):
            return None
        # RTDE gives the wrench at the flange, in the axes of UR's base frame.
        robot, (base, turn, flange) = self._robot, self._ur_frames
        q = self.pick(block, "position", robot.joints)
        q = np.where(np.abs(q) < 1e6, q, 0)
        root_from_base = frame_pose(robot, q, base)[:, :3, :3] * turn
        flange_from_base = frame_pose(robot, q, flange)[:, :3, :3].swapaxes(1, 2) @ root_from_base
        in_base = self.pick(block, "tcp_force", WRENCH_AXES).reshape(-1, 2, 3)
        in_flange = (in_base @ flange_from_base.swapaxes(1, 2)).reshape(-1, 6)
        return in_flange @ self._tool_from_flange.toDualActionMatrix().T

    def check_units(
        self, block: Array, joints: Sequence[str], *, is_log: bool, time: Array | None = None
    ) -> None:
        """Refuse a block whose numbers betray a unit that the header does not state.

        ``time``, s, replaces the block's own stamps.
        """
        source, time = str(self.table.path), self.time(block) if time is None else time
        position, velocity = (self.pick(block, field, joints) for field in ("position", "velocity"))
        unstated = [joint for joint in joints if not self._unit("position", joint)]
        if self._robot:
            suspects = self.pick(block, "position", unstated)
            units.check_positions(source, self._robot, unstated, time, suspects, is_log=is_log)
        if not (self._rate or self._unit("time")):
            units.check_time(source, time, position, velocity, is_log=is_log)
        units.check_velocities(source, time, position, velocity, is_log=is_log)

    def _is_known(self, name: str) -> bool:
        return (
            names_a_field(name)
            or names_a_field(_UNIT_ENDING.sub(r"\1", name))
            or any(form.fullmatch(folded(name)) for form in (_TIME, _WRENCH, _RTDE))
            or any(rule.key_of(name) is not None for rule in self._rules.values())
        )

    def _add(self, field: str, found: Mapping[str, int]) -> None:
        self.columns.update(((field, key), index) for key, index in found.items())

    def _find_columns(self) -> None:
        names = self.table.names
        self._follow_name_columns()
        is_ur = not self._robot or any(j.endswith("wrist_3_joint") for j in self._joints.order)
        is_rtde = "actual_q_0" in map(folded, names) and bool(
            is_ur or self._joints.known("wrist_3_joint")
        )
        rtde = self._find_rtde() if is_rtde else {}
        for field in WORDS:
            if found := self._declared(field, self._joints.order) or rtde.get(field):
                self._add(field, found)
            elif not (self.is_sparse or is_rtde):
                self._add(field, self._usual(field))
        if not (wrench := self._declared("wrench", WRENCH_AXES)):
            for index, match in enumerate(_WRENCH.fullmatch(folded(name)) for name in names):
                if match and wrench.setdefault(match[1], index) != index:
                    raise RobotStaticsError(f"two columns hold '{names[index]}'. Remove one.")
        self._add("wrench", wrench)
        self._add("tcp_force", rtde.get("tcp_force", {}))
        # A robot file's columns may be for its logs, and this file in the usual layout.
        for field in self._rules.keys() - {"time"}:
            if not self.joints_with(field):
                cause = f"no column fits columns.{field}. The columns are {', '.join(names):.1000}."
                if field == "position":
                    raise RobotStaticsError(cause)
                self.problems.append(f"In {self.table.path}, {cause}")
        if not self.joints_with("position") and self._robot and not self.is_sparse:
            patterns = self._joints.patterns(names) or ["NAME,NAME,..."]
            raise RobotStaticsError(
                f"no column is known to hold a position. Name them with the key columns, as in "
                f"--set 'columns.position={patterns[0]}', and the efforts likewise. "
                + f"The patterns that fit are {', '.join(patterns):.500}. " * (len(patterns) > 1)
                + f"The columns are {', '.join(names):.1000}."
            )
        if self._joints.is_numbered:
            self.layout += f", numbered in the order {', '.join(self._joints.order)}"

    def _usual(self, field: str) -> dict[str, int]:
        """Return a field's columns by their usual names, which may end in a unit."""
        names = self.table.names
        if field in self._rules:  # Its entry fits nothing, so only our own layout can be meant.
            return self._joints.usual([n if _SERIES.fullmatch(n) else "" for n in names], field)
        if found := self._joints.usual(names, field):
            return found
        endings = [_UNIT_ENDING.fullmatch(name) for name in names]
        found = self._joints.usual([match[1] if match else "" for match in endings], field)
        for index in found.values():
            self._units[index] = re.sub("_(per_)?", "/", cast(re.Match, endings[index])[2])
        return found

    def _declared(self, field: str, keys: Sequence[str]) -> dict[str, int]:
        """Return the columns that the ``columns`` key gives a field, and take its unit."""
        rule = self._rules.get(field)
        found = self._joints.declared(self.table.names, rule, keys) if rule else {}
        for index in found.values():
            self._units[index] = self._rules[field].unit or self._units[index]
        return found

    def _follow_name_columns(self) -> None:
        """Take the order of numbered columns from the rows, if they hold a JointState's names."""
        columns, joints = [], []
        for index, (name, cell) in enumerate(
            zip(self.table.names, self.table.first_row, strict=False)
        ):
            match = _JOINT_NAME.fullmatch(folded(name))
            if match and (match[1] or cell.startswith("[")):
                columns.append(index)
                joints += re.findall(r"[^\s\[\]'\",]+", cell)
        if joints:
            self._joints.order = [self._joints.known(name) or name for name in joints]
            self.table.keep_rows_like_first(columns)

    def _find_time(self, topic: str | None) -> None:
        names, path = [folded(name) for name in self.table.names], self.table.path
        found = [index for index, name in enumerate(names) if _TIME.fullmatch(name)]
        best = [index for index in found if names[index] in ("time", "_time")]
        found = [*self._declared("time", [""]).values()] or best or found[:1]
        if self._rate:
            for index in found[:1]:
                self.problems.append(f"The rate is used, and not the column '{names[index]}'.")
            return
        if not found:
            raise RobotStaticsError(
                f"{path} has no time column. Give the rows' rate (--rate HZ), or name the column "
                f"(--set columns.time=NAME). The columns are {', '.join(self.table.names):.1000}."
            )
        if len(found) > 1:
            raise RobotStaticsError(
                f"{path}: columns {found[0] + 1} and {found[1] + 1} both hold 'time'. Remove one."
            )
        self._add("time", {"": found[0]})
        for index, match in enumerate(map(_STAMP.fullmatch, self.table.names)):
            if match and match[1] in ((topic,) if topic else ("", "field")):
                self._add("stamp", {"sec" if match[2] in (None, "sec") else "nanosec": index})
                if match[1] == "field":  # `rostopic echo -p` counts both times in nanoseconds.
                    self._units[index], self._units[found[0]] = "ns", self._unit("time") or "ns"

    def _find_rtde(self) -> dict[str, dict[str, int]]:
        """RTDE numbers the joints from the base. Torque, where recorded, is taken over current."""
        self.layout = "UR RTDE CSV"
        vectors: dict[str, dict[int, int]] = {}
        for index, name in enumerate(self.table.names):
            if match := _RTDE.fullmatch(folded(name)):
                vectors.setdefault(match[1], {})[int(match[2])] = index
        vectors["current"] = vectors.get("current_as_torque") or vectors.get("current", {})
        joints = []
        for name in (self._joints.known(f"{j}_joint") or f"{j}_joint" for j in _UR_JOINTS):
            prefixed = [joint for joint in self._joints.order if joint.endswith(name)]
            joints.append(prefixed[0] if len(prefixed) == 1 else name)
        found = {
            field: {joints[number]: index for number, index in vectors.get(name, {}).items()}
            for name, field in _RTDE_FIELDS.items()
        }
        prefix = joints[0].removesuffix("shoulder_pan_joint")
        if len(vectors.get("tcp_force", ())) == 6 and self._find_ur_frames(prefix):
            found["tcp_force"] = {WRENCH_AXES[i]: x for i, x in vectors["tcp_force"].items()}
        return found

    def _find_ur_frames(self, prefix: str) -> bool:
        """Find the controller's base frame, which is ``base_link`` turned by half a turn."""
        robot, flange = self._robot, f"{prefix}tool0"
        for base, turn in (f"{prefix}base", (1, 1, 1)), (f"{prefix}base_link", (-1, -1, 1)):
            if robot and {base, flange} <= set(robot.frames):
                self._ur_frames = base, turn, flange
                self._tool_from_flange: Any = robot.fixed_placement(flange)
                if self._tool_from_flange is not None:
                    return True
        if robot:
            self.problems.append(
                f"actual_TCP_force is not used: it needs the link {prefix}base, and {flange} "
                "fixed to the tool."
            )
        return False

    def _find_plotjuggler(self, topic: str | None) -> str | None:
        """Return the topic. A series is ``<topic>/<joint>/<field>``, and both may hold slashes."""
        self.layout = "PlotJuggler CSV"
        topics: dict[str, dict[tuple[str, str], int]] = {}
        for index, name in enumerate(self.table.names):
            if match := _SERIES.fullmatch(name):
                parts = match[1].split("/")
                cuts = [("/".join(parts[:i]), "/".join(parts[i:])) for i in range(1, len(parts))]
                known = [cut for cut in cuts if self._joints.known(cut[1])]
                for owner, joint in known[:1] or cuts[-1:] * (not self._robot):
                    key = match[2].lower(), self._joints.known(joint) or joint
                    topics.setdefault(owner, {})[key] = index
        if topics:
            topic = choose_topic(self.table.path, list(topics), topic)
            self.columns.update(topics[topic])
        return topic

    def _unit(self, field: str, joint: str = "") -> str:
        """Return the unit that is stated for a column, or ""."""
        index = self.columns[field, joint]
        in_name = _TIME.fullmatch(folded(self.table.names[index]))
        return units.plain(self._units[index] or (in_name and in_name[1]) or "")

    def _to_si(self, field: str, joint: str) -> float:
        unit = self._unit(field, joint)
        factors = units.TO_SI.get("time" if (field, joint) == ("stamp", "sec") else field)
        if not unit or not factors:  # What effort holds is for effort.gain to say.
            return 1.0
        if unit not in factors:
            name = self.table.names[self.columns[field, joint]]
            error = unknown_name("unit", unit, factors)
            raise RobotStaticsError(f"{self.table.path}, column '{name}': {error}")
        return factors[unit]


def choose_topic(
    path: PathLike, topics: Sequence[str], wanted: str | None, kind: str = "joint state"
) -> str:
    """Return the ``wanted`` topic, with or without its slash, or the only one."""
    if wanted is None:
        if len(topics) > 1:
            raise RobotStaticsError(
                f"{path} has several {kind} topics. Choose one with --topic: {', '.join(topics)}."
            )
        return topics[0]
    for topic in topics:
        if topic.lstrip("/") == wanted.lstrip("/"):
            return topic
    raise RobotStaticsError(f"{path}: {unknown_name('topic', wanted, topics)}")
