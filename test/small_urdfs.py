"""Little robots with known answers, written as URDF text."""

from robot_statics import load_robot


def words(numbers):
    return " ".join(str(number) for number in numbers)


def link(name, mass=None, com=(0, 0, 0), moments=(0, 0, 0)):
    if mass is None:
        return f'<link name="{name}"/>'
    ixx, iyy, izz = moments
    return (
        f'<link name="{name}"><inertial><origin xyz="{words(com)}"/><mass value="{mass}"/>'
        f'<inertia ixx="{ixx}" iyy="{iyy}" izz="{izz}" ixy="0" ixz="0" iyz="0"/></inertial></link>'
    )


def joint(
    name, parent, child, kind="revolute", xyz=(0, 0, 0), rpy=(0, 0, 0), axis=(0, -1, 0), more=""
):
    """By default a positive angle lifts a link that lies along x."""
    limit = '<limit lower="-3" upper="3" effort="100" velocity="2"/>'
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{words(xyz)}" rpy="{words(rpy)}"/><axis xyz="{words(axis)}"/>'
        f"{limit if kind in ('revolute', 'prismatic') else ''}{more}</joint>"
    )


def urdf(*parts):
    return "\n".join(['<robot name="small">', link("base"), *parts, "</robot>"])


def pendulum_urdf(**hinge):
    """1 kg at 0.5 m, level at q = 0: 4.905 N m."""
    return urdf(
        link("rod", 1, (0.5, 0, 0)),
        link("tool"),
        joint("hinge", "base", "rod", **hinge),
        joint("tip", "rod", "tool", "fixed", (0.5, 0, 0)),
    )


def two_link_urdf(length, com):
    """Two links of 1 kg along x, each `length` m long with its mass `com` m from its joint."""
    return urdf(
        link("upper", 1, (com, 0, 0)),
        link("lower", 1, (com, 0, 0)),
        link("tool"),
        joint("shoulder", "base", "upper"),
        joint("elbow", "upper", "lower", xyz=(length, 0, 0)),
        joint("tip", "lower", "tool", "fixed", (length, 0, 0)),
    )


def robot_of(text, overrides=None):
    return load_robot(None, overrides, description=text)


def pendulum(overrides=None, **hinge):
    return robot_of(pendulum_urdf(**hinge), overrides)


def gripper_urdf(finger_kind="prismatic"):
    """Two arm joints, a fixed hand with a turned tool beyond it, and two mirrored fingers."""
    mimic = '<mimic joint="left_slide" multiplier="-1"/>' if finger_kind != "fixed" else ""
    small = (1e-3, 1e-3, 1e-3)
    return urdf(
        link("upper", 3, (0.2, 0, 0), (0.01, 0.05, 0.05)),
        link("lower", 2, (0.15, 0.02, 0), (0.01, 0.02, 0.02)),
        link("hand", 0.7, (0.03, 0, 0), small),
        link("left", 0.2, (0.02, 0, 0), small),
        link("right", 0.1, (0.02, 0, 0), small),
        link("tool"),
        joint("shoulder", "base", "upper"),
        joint("elbow", "upper", "lower", xyz=(0.4, 0, 0)),
        joint("mount", "lower", "hand", "fixed", (0.3, 0, 0)),
        joint("tip", "hand", "tool", "fixed", (0.1, 0, 0), (0.3, -0.7, 1.1)),
        joint("left_slide", "hand", "left", finger_kind, (0.05, 0, 0), axis=(1, 0, 0)),
        joint(
            "right_slide", "hand", "right", finger_kind, (0.05, 0, 0), axis=(1, 0, 0), more=mimic
        ),
    )
