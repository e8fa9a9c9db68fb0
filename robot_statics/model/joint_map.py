"""Which joints are active, and how their positions place the URDF's whole tree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pinocchio as pin

from robot_statics.errors import RobotStaticsError, unknown_name
from robot_statics.model.arrays import Array
from robot_statics.model.urdf import Urdf


def resolve_tool_frame(urdf: Urdf, name: str | None) -> str:
    """Return ``name``, the one link that matches it if it has a ``*``, or the default tool."""
    if not name:
        return _find_default_tool(urdf.original)
    if "*" not in name or name in urdf.links:
        return name
    matches = [link for link in urdf.links if fnmatchcase(link, name)]
    if not matches:
        raise unknown_name("frame", name, urdf.links)
    if len(matches) > 1:
        raise RobotStaticsError(
            f"tool_frame '{name}' matches several links, so set one of {', '.join(matches)}."
        )
    return matches[0]


def _find_default_tool(urdf: Urdf) -> str:
    """Return ``tool0``, ``tool`` or the only tip."""
    for name in ("tool0", "tool"):
        if name in urdf.links:
            return name
    tips = urdf.tips()
    if not tips:
        raise RobotStaticsError("The URDF has no moving joint.")
    if len(tips) > 1:
        raise RobotStaticsError(
            f"The URDF has several tips, so set tool_frame (--tool-frame): {', '.join(tips)}."
        )
    return tips[0]


def active_joints(urdf: Urdf, tool_frame: str, chosen: Sequence[str] | None) -> tuple[str, ...]:
    """Return ``chosen``, checked, or the independent joints that move the tool."""
    urdf.require_sound([*(joint.name for joint in urdf.chain(tool_frame)), *(chosen or ())])
    if chosen is None:
        chain = [urdf.leader_of(joint.name)[0] for joint in urdf.chain(tool_frame) if joint.moves]
        if not chain:
            raise RobotStaticsError(f"No joint moves the tool_frame '{tool_frame}'.")
        return tuple(dict.fromkeys(chain))
    moving = [name for name, joint in urdf.joints.items() if joint.moves]
    if not chosen:
        raise RobotStaticsError("joints is empty.")
    for name in chosen:
        if name not in moving:
            raise unknown_name("moving joint", name, moving)
        if leader := urdf.joints[name].leader:
            raise RobotStaticsError(f"joints: '{name}' mimics '{leader}', so list only that one.")
        if chosen.count(name) > 1:
            raise RobotStaticsError(f"joints: '{name}' is listed twice.")
    return tuple(chosen)


class JointMap:
    """The map from the n active joints to all N moving joints of the Pinocchio model.

    Methods take shape (n,) or (samples, n), and return their argument if the map is the identity.

    Attributes:
        names: All moving joints, in Pinocchio's order.
        coupling: ∂(tree positions)/∂q, shape (N, n); mimic joints load their leaders through it.
        is_identity: Whether the active joints are the whole tree, in its order.
        others: Position of each independent joint that is not active, rad or m.
        rest: Where those are until they are reported: at zero, or at the nearest limit.
    """

    def __init__(self, urdf: Urdf, model: pin.Model, joints: Sequence[str]) -> None:
        self.names = tuple(model.names)[1:]
        self.is_identity = self.names == tuple(joints)
        leaders = [urdf.leader_of(name) for name in self.names]
        self.rest = {
            name: min(max(0.0, urdf.joints[name].lower), urdf.joints[name].upper)
            for name, _, _ in leaders
            if name not in joints
        }
        columns = {name: index for index, name in enumerate([*joints, *self.rest])}
        follows = np.zeros((len(self.names), len(columns)))
        for row, (leader, multiplier, _) in enumerate(leaders):
            follows[row, columns[leader]] = multiplier
        self.coupling = follows[:, : len(joints)].copy()
        self._spread = self.coupling.T.copy()
        self._follows_others = follows[:, len(joints) :].copy()
        self._mimic_offset = np.array([offset for _, _, offset in leaders])
        self.place_others(self.rest)

    def place_others(self, positions: Mapping[str, float]) -> None:
        """Move all the other joints. Only ``Robot.set_state`` calls this."""
        self.others = positions
        self._offset = self._follows_others.dot([positions[name] for name in self.rest])
        self._offset += self._mimic_offset

    def positions(self, q: Array) -> Array:
        """Return the tree's positions."""
        return q if self.is_identity else q.dot(self._spread) + self._offset

    def rates(self, v: Array) -> Array:
        """Return the tree's velocities or accelerations."""
        return v if self.is_identity else v.dot(self._spread)

    def gather(self, over_tree: Array) -> Array:
        """Return torques, or Jacobian columns, of the tree as those of the active joints."""
        return over_tree if self.is_identity else over_tree.dot(self.coupling)
