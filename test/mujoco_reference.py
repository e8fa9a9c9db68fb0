"""A second opinion: a URDF as MuJoCo's own parser reads it."""

from xml.etree import ElementTree

import mujoco
import numpy as np


class MujocoReference:
    """Takes and gives the served joints; the others are placed from the URDF's own tags."""

    def __init__(self, text, joints, gravity=(0, 0, -9.81)):
        root = ElementTree.fromstring(text)
        for tag in ("mujoco", "material", "gazebo", "transmission", "ros2_control"):
            for element in root.findall(tag):
                root.remove(element)
        for link in root.iterfind("link"):
            for shape in link.findall("visual") + link.findall("collision"):
                link.remove(shape)
        for element in root.iterfind("joint"):
            for repeated in element.findall("origin")[1:]:
                element.remove(repeated)
        # MuJoCo refuses an impossible tensor even on a body whose inertia plays no part.
        for inertia in root.iterfind("link/inertial/inertia"):
            rows = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))
            if np.linalg.eigvalsh([[float(inertia.get(t)) for t in row] for row in rows])[0] < 0:
                inertia.attrib.update(ixy="0", ixz="0", iyz="0")
        ElementTree.SubElement(
            ElementTree.SubElement(root, "mujoco"),
            "compiler",
            fusestatic="false",
            balanceinertia="true",
            boundmass="1e-12",
            boundinertia="1e-14",
        )
        self.model = mujoco.MjModel.from_xml_string(ElementTree.tostring(root, encoding="unicode"))
        self.model.opt.gravity = gravity
        self.data = mujoco.MjData(self.model)
        self._elements = {element.get("name"): element for element in root.iterfind("joint")}
        self._joints = list(joints)
        names = [self.model.joint(index).name for index in range(self.model.njnt)]
        self._rest = np.array([self._position(name, np.zeros(len(joints))) for name in names])
        unit_moves = [[self._position(name, row) for row in np.eye(len(joints))] for name in names]
        self._spread = np.array(unit_moves) - self._rest[:, None]

    def _position(self, name, q):
        mimic, limit = (self._elements[name].find(tag) for tag in ("mimic", "limit"))
        if mimic is not None:
            leader = self._position(mimic.get("joint"), q)
            return float(mimic.get("multiplier", 1)) * leader + float(mimic.get("offset", 0))
        if name in self._joints:
            return q[self._joints.index(name)]
        if limit is None or self._elements[name].get("type") == "continuous":
            return 0.0
        return np.clip(0, float(limit.get("lower", 0)), float(limit.get("upper", 0)))

    def place(self, q):
        self.data.qpos = self._rest + self._spread @ q
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    def torque(self, q, v=None, a=None):
        """Inverse dynamics of the links, without friction; gravity alone by default."""
        self.place(q)
        self.data.qvel = 0 if v is None else self._spread @ v
        self.data.qacc = 0 if a is None else self._spread @ a
        mujoco.mj_comVel(self.model, self.data)
        torque = np.zeros(self.model.nv)
        mujoco.mj_rne(self.model, self.data, 1, torque)
        return torque @ self._spread

    def pose(self, q, link):
        self.place(q)
        body = self.data.body(link)
        return np.block([[body.xmat.reshape(3, 3), body.xpos[:, None]], [np.zeros(3), 1]])

    def jacobian(self, q, link):
        """In world axes, at the link's origin."""
        self.place(q)
        both = np.zeros((6, self.model.nv))
        mujoco.mj_jacBody(self.model, self.data, both[:3], both[3:], self.model.body(link).id)
        return both @ self._spread

    def potential_energy(self, q):
        self.place(q)
        return -self.model.body_mass @ self.data.xipos @ self.model.opt.gravity
