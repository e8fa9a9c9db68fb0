"""A URDF's links and joints, checked, and its Pinocchio model."""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pinocchio as pin

from robot_statics.errors import RobotStaticsError, unknown_name
from robot_statics.model.arrays import MAX_MAGNITUDE
from robot_statics.model.payload import INERTIA_TERMS, is_physical
from robot_statics.model.xml_text import attribute_numbers, parse_xml, remove_xacro_tags, uses_xacro

MAX_LINKS = 2000
MAX_MOVING_JOINTS = 200

_MOVING = ("revolute", "continuous", "prismatic")
_HELD = ("fixed", "floating", "planar")
_SINGLE_TAGS = ("origin", "axis", "limit", "mimic", "inertial", "inertial/origin", "inertial/mass")
_RATINGS = ("effort", "velocity", "acceleration", "deceleration", "jerk")
_ATTRIBUTES = {
    "origin": ("xyz", "rpy", "quat_xyzw"),
    "limit": ("lower", "upper", *_RATINGS),
    "dynamics": ("friction", "damping"),
    "mimic": ("joint", "multiplier", "offset"),
}


@dataclass(frozen=True)
class Joint:
    """One URDF joint, in rad or m, N m or N. A limit that is not stated is infinite."""

    name: str
    type: str
    parent: str
    child: str
    lower: float = -math.inf
    upper: float = math.inf
    effort: float = math.inf
    velocity: float = math.inf
    acceleration: float = math.inf
    deceleration: float = math.inf
    jerk: float = math.inf
    friction: float = 0.0
    damping: float = 0.0
    leader: str | None = None
    multiplier: float = 1.0
    offset: float = 0.0
    limits_swapped: bool = False

    @property
    def moves(self) -> bool:
        """Whether the joint has a position."""
        return self.type in _MOVING


class Urdf:
    """A parsed robot description.

    Attributes:
        text: The description, with any quaternions written as ``rpy`` and no xacro tags.
        original: The description without the links that `with_frames` added.
        xml: Its ``<robot>`` element.
        links: Link elements by name.
        joints: Joints by name.
        root: The link with no parent.
        joint_faults: What is wrong with each joint that was read without its faulty part.
        link_faults: The same of each link, which was read without its ``<inertial>``.
    """

    def __init__(self, text: str, source: str = "The URDF") -> None:
        """Parse plain URDF. Nothing in it is evaluated; ``source`` names it in messages."""
        self.text, self.source, self.original = text, source, self
        self.joint_faults: dict[str, str] = {}
        self.link_faults: dict[str, str] = {}
        self.xml = parse_xml(text, source)
        try:
            self._read()
        except RobotStaticsError as error:
            raise RobotStaticsError(f"{source}: {error}") from error

    def with_frames(self, frames: Mapping[str, Mapping[str, Any]]) -> Urdf:
        """Return this description with a massless link for each entry of the ``frames`` key."""
        robot = parse_xml(self.text, self.source)
        for name, frame in frames.items():
            if name in self.links:
                raise RobotStaticsError(f"frames.{name} is already a link of the URDF.")
            if "parent" not in frame:
                raise RobotStaticsError(f"frames.{name} needs a parent: the link it is fixed to.")
            if frame["parent"] not in (*self.links, *frames):
                raise unknown_name(f"frames.{name}.parent", frame["parent"], [*self.links, *frames])
            SubElement(robot, "link", name=name)
            joint = SubElement(robot, "joint", name=f"frames.{name}", type="fixed")
            SubElement(joint, "parent", link=frame["parent"])
            SubElement(joint, "child", link=name)
            pose = {part: " ".join(map(repr, x)) for part, x in frame.items() if part != "parent"}
            SubElement(joint, "origin", pose)
        extended = Urdf(tostring(robot, encoding="unicode"), self.source)
        extended.original = self
        return extended

    def require_sound(self, joints: Collection[str] = (), links: Collection[str] = ()) -> None:
        """Refuse a fault in any of these joints and links, as the answer depends on them."""
        for faults, needed in (self.joint_faults, joints), (self.link_faults, links):
            for name in filter(faults.__contains__, needed):
                raise RobotStaticsError(f"{self.source}: {faults[name]}")

    def chain(self, link: str) -> list[Joint]:
        """Return the joints from the root to ``link``."""
        joints = []
        while link in self._joint_above:
            joints.append(self._joint_above[link])
            link = joints[-1].parent
            if len(joints) > len(self.joints):
                raise RobotStaticsError(f"the joints form a loop through link '{link}'.")
        return joints[::-1]

    def tips(self) -> list[str]:
        """Return the childless links that some joint moves."""
        parents = {joint.parent for joint in self.joints.values()}
        leaves = (link for link in self.links if link not in parents)
        moving = {name for name, joint in self.joints.items() if joint.moves} | {*self.joint_faults}
        return [link for link in leaves if any(joint.name in moving for joint in self.chain(link))]

    def leader_of(self, name: str) -> tuple[str, float, float]:
        """Return ``(leader, multiplier, offset)`` of a moving joint, through chains of mimics."""
        multiplier, offset = 1.0, 0.0
        for _ in self.joints:
            joint = self.joints[name]
            if joint.leader is None:
                return name, multiplier, offset
            offset += multiplier * joint.offset
            multiplier *= joint.multiplier
            if abs(multiplier) > MAX_MAGNITUDE:
                raise RobotStaticsError(f"joint '{name}' has an absurd <mimic multiplier>.")
            name = joint.leader
        raise RobotStaticsError(f"joint '{name}' mimics itself.")

    def build_model(self) -> pin.Model:
        """Return the whole tree, with one free coordinate for each moving joint.

        Continuous joints become revolute, so that a position is an angle and not (cos, sin).
        """
        robot = Element("robot", name=self.xml.get("name") or "robot")
        for name, link in self.links.items():
            SubElement(robot, "link", name=name).extend(link.findall("inertial")[:1])
        for element in self.xml.iterfind("joint"):
            joint = self.joints[element.attrib["name"]]
            kind = joint.type.replace("continuous", "revolute") if joint.moves else "fixed"
            plain = SubElement(robot, "joint", name=joint.name, type=kind)
            kept = ("parent", "child", "origin", "axis")[: 3 + joint.moves]
            plain.extend(copy.copy(part) for part in element if part.tag in kept)
            SubElement(plain, "limit", effort="1", velocity="1")
        try:
            return pin.buildModelFromXML(tostring(robot, encoding="unicode"))
        except (ValueError, RuntimeError) as error:
            raise RobotStaticsError(f"Pinocchio cannot load this URDF: {error}") from error

    def doubts(self, joints: Sequence[str]) -> list[str]:
        """Return a sentence for each kind of thing that looks wrong for these active joints."""
        inertias = {name: link.find("inertial/inertia") for name, link in self.links.items()}
        carriers = {j.parent for j in self.joints.values() if inertias[j.child] is not None}
        children = [self.joints[name].child for name in joints]
        bare = [link for link in children if inertias[link] is None and link not in carriers]
        doubts = {
            "No real body has the inertia that the URDF gives": [
                name
                for name, inertia in inertias.items()
                if inertia is not None
                and not is_physical([float(inertia.attrib[term]) for term in INERTIA_TERMS])
            ],
            "No <inertial>, so taken to weigh nothing": bare if len(bare) < len(joints) else [],
            "Floating or planar, and held at the URDF's origin": [
                name for name, joint in self.joints.items() if joint.type in ("floating", "planar")
            ],
            "A tag is given twice, and as in ROS only the first counts": [
                element.attrib["name"]
                for element in (*self.links.values(), *self.xml.iterfind("joint"))
                if any(len(element.findall(path)) > 1 for path in _SINGLE_TAGS)
            ],
            "The lower limit is above the upper, so neither counts": [
                name for name in joints if self.joints[name].limits_swapped
            ],
        }
        found = [f"{doubt}: {', '.join(names)}." for doubt, names in doubts.items() if names]
        faults = [*self.joint_faults.values(), *self.link_faults.values()]
        return found + self._notes + [f"Left out, as the arm does not need it: {f}" for f in faults]

    def _read(self) -> None:
        if self.xml.tag != "robot":
            raise RobotStaticsError(f"its top element is <{self.xml.tag}>, not <robot>.")
        if uses_xacro(self.xml):
            raise RobotStaticsError("it holds xacro macros, which are only expanded from a file.")
        self._notes = [
            f"As in ROS, the unexpanded <{tag}> is ignored." for tag in remove_xacro_tags(self.xml)
        ]
        if self._notes:
            self.text = tostring(self.xml, encoding="unicode")
        self.links, elements = _by_name(self.xml, "link"), _by_name(self.xml, "joint")
        self._read_origins()
        self.joints = {name: self._joint(name, element) for name, element in elements.items()}
        if sum(joint.moves for joint in self.joints.values()) > MAX_MOVING_JOINTS:
            raise RobotStaticsError(f"it is over the limit of {MAX_MOVING_JOINTS} moving joints.")
        self._joint_above: dict[str, Joint] = {}
        for joint in self.joints.values():
            for link in (joint.parent, joint.child):
                if link not in self.links:
                    cause = unknown_name("link", link, self.links)
                    raise RobotStaticsError(f"joint '{joint.name}': {cause}")
            if self._joint_above.setdefault(joint.child, joint) is not joint:
                raise RobotStaticsError(f"link '{joint.child}' is the child of two joints.")
        self._read_mimics()
        for name, element in self.links.items():
            self.chain(name)
            try:
                _check_inertial(name, element)
            except RobotStaticsError as error:
                self.link_faults[name] = str(error)
                element[:] = [part for part in element if part.tag != "inertial"]
        roots = [link for link in self.links if link not in self._joint_above]
        if len(roots) != 1:
            found = ", ".join(roots[:10]) or "no links"
            raise RobotStaticsError(f"it needs exactly one link without a parent, but has {found}.")
        self.root = roots[0]

    def _read_origins(self) -> None:
        """Write URDF 1.1's quaternions as angles, which every version of Pinocchio reads."""
        turned = []
        for owner in (*self.xml.iterfind("link"), *self.xml.iterfind("joint")):
            name = f"{owner.tag} '{owner.get('name')}'"
            for origin in owner.iter("origin"):
                for unknown in sorted(
                    set(map(str.lower, origin.attrib)) - {*_ATTRIBUTES["origin"]}
                ):
                    self._notes.append(f"As in ROS, <origin {unknown}> of {name} is ignored.")
                if "quat_xyzw" not in origin.attrib:
                    continue
                try:
                    _quaternion_to_rpy(origin, name)
                    turned.append(name)
                except RobotStaticsError as error:
                    if origin not in [*owner.iterfind("visual/origin")]:
                        raise
                    self._notes.append(f"A shape is drawn without its turn: {error}")
        version = self.xml.get("version", "1.0")
        if turned:
            self.text = tostring(self.xml, encoding="unicode")
        if turned and version == "1.0":
            self._notes.append(
                f'The quat_xyzw of {turned[0]} is used, but ROS needs <robot version="1.1"> for it.'
            )
        if version not in ("1.0", "1.1", "1.2"):
            self._notes.append(f"URDF version {version:.20} is unknown, and is read as 1.2.")

    def _read_mimics(self) -> None:
        """Make a joint independent if the one that it follows does not lead anywhere."""
        for name, joint in self.joints.items():
            leader = self.joints.get(joint.leader or "")
            if joint.moves and joint.leader and not (leader and leader.moves):
                self.joint_faults[name] = (
                    f"joint '{name}' mimics '{joint.leader}', which is not a moving joint."
                )
                self.joints[name] = replace(joint, leader=None)
        for name, joint in self.joints.items():
            try:
                if joint.moves:
                    self.leader_of(name)
            except RobotStaticsError as error:
                self.joint_faults[name], self.joints[name] = str(error), replace(joint, leader=None)

    def _joint(self, name: str, element: Element) -> Joint:
        owner = f"joint '{name}'"
        _check_shape(element, ("parent", "child", "origin", "axis", *_ATTRIBUTES), owner)
        kind = element.get("type", "").lower()
        if kind not in _MOVING + _HELD:
            raise RobotStaticsError(f"{owner}: {unknown_name('type', kind, _MOVING + _HELD)}")
        parent, child = _text(element, "parent", "link"), _text(element, "child", "link")
        if not parent or not child:
            raise RobotStaticsError(f"{owner} needs a <parent link> and a <child link>.")
        joint, axis = Joint(name, "fixed", parent, child), element.find("axis")
        try:
            if (
                kind in _MOVING
                and axis is not None
                and not any(attribute_numbers(axis, "xyz", 3, owner))
            ):
                raise RobotStaticsError(f"{owner} has an axis of zero length.")
            joint = replace(joint, type=kind)
            return _with_details(joint, element, owner) if joint.moves else joint
        except RobotStaticsError as error:
            self.joint_faults[name] = str(error)
            return joint


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    elements = robot.findall(tag)
    if robot.find(tag.title()) is not None or robot.find(tag.upper()) is not None:
        raise RobotStaticsError(f"write <{tag}> in lower case.")
    if len(elements) > MAX_LINKS:
        raise RobotStaticsError(f"it is over the limit of {MAX_LINKS} {tag}s.")
    for name, count in Counter(element.get("name") for element in elements).items():
        if not name:
            raise RobotStaticsError(f"a <{tag}> has no name.")
        if count > 1:
            raise RobotStaticsError(f"{count} {tag}s are named '{name}'.")
    return {element.attrib["name"]: element for element in elements}


def _check_shape(element: Element, known: tuple[str, ...], owner: str) -> None:
    """Refuse wrong letter case, which urdfdom would skip without a word, and a bad origin."""
    for part in element:
        if part.tag.lower() not in known:
            continue
        if part.tag not in known:
            raise RobotStaticsError(f"{owner}: write <{part.tag}> in lower case.")
        for attribute in part.attrib:
            if attribute.lower() not in _ATTRIBUTES.get(part.tag, ()):
                continue
            if not attribute.islower():
                raise RobotStaticsError(f"{owner}: write '{attribute}' in lower case.")
            if part.tag == "origin":
                attribute_numbers(part, attribute, 3, owner)


def _check_inertial(name: str, link: Element) -> None:
    owner = f"link '{name}'"
    _check_shape(link, ("inertial",), owner)
    for inertial in link.findall("inertial")[:1]:
        _check_shape(inertial, ("origin", "mass", "inertia"), owner)
        mass, inertia = inertial.find("mass"), inertial.find("inertia")
        if mass is None or attribute_numbers(mass, "value", 1, owner)[0] < 0:
            raise RobotStaticsError(f"{owner}: <inertial> needs a <mass> that is not negative.")
        if inertia is None:
            inertia = SubElement(inertial, "inertia", dict.fromkeys(INERTIA_TERMS, "0"))
        for term in INERTIA_TERMS:
            attribute_numbers(inertia, term, 1, owner)


def _quaternion_to_rpy(origin: Element, owner: str) -> None:
    if "rpy" in origin.attrib:
        raise RobotStaticsError(f"{owner}: <origin> takes rpy or quat_xyzw, not both.")
    quaternion = np.array(attribute_numbers(origin, "quat_xyzw", 4, owner))
    if not np.linalg.norm(quaternion) > 1e-6:
        raise RobotStaticsError(f"{owner}: <origin quat_xyzw> has zero length.")
    rpy = pin.rpy.matrixToRpy(pin.Quaternion(quaternion).normalized().matrix())
    del origin.attrib["quat_xyzw"]
    origin.set("rpy", " ".join(map(repr, rpy.tolist())))


def _text(element: Element, tag: str, attribute: str) -> str | None:
    part = element.find(tag)
    return None if part is None else part.get(attribute)


def _with_details(joint: Joint, element: Element, owner: str) -> Joint:
    """Return a moving joint with its limits, its friction and the joint that it mimics."""

    def number(tag: str, attribute: str, default: float = 0.0) -> float:
        part = element.find(tag)
        if part is None or attribute not in part.attrib:
            return default
        # Exporters write the largest float, or inf, for a limit that is not there.
        largest = math.inf if tag == "limit" else MAX_MAGNITUDE
        (value,) = attribute_numbers(part, attribute, 1, owner, largest)
        return value if abs(value) <= MAX_MAGNITUDE else math.copysign(math.inf, value)

    details: dict[str, Any] = {"leader": _text(element, "mimic", "joint")}
    if element.find("mimic") is not None and not details["leader"]:
        raise RobotStaticsError(f"{owner}: <mimic> needs the joint that it follows.")
    details |= {"multiplier": number("mimic", "multiplier", 1), "offset": number("mimic", "offset")}
    lower, upper = number("limit", "lower"), number("limit", "upper")
    if joint.type != "continuous":
        details |= {"lower": lower, "upper": upper} if lower < upper else {}
        details["limits_swapped"] = lower > upper
    # CAD exporters write 0, and some vendors -1, for a rating that they do not know.
    details |= {name: max(number("limit", name), 0) or math.inf for name in _RATINGS}
    details |= {name: max(number("dynamics", name), 0.0) for name in _ATTRIBUTES["dynamics"]}
    return replace(joint, **details)
