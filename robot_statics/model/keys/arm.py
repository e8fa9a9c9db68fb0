"""Keys that say which arm this is, what it carries and what its driver reports."""

from robot_statics.model import friction, payload
from robot_statics.model.keys.declaration import Key

FORMAT_VERSION = 2

# fmt: off
KEYS = (
    Key("format_version", "number", "Version of this format. Saved files have it.", low=1),
    Key("urdf", "text",
        "URDF or xacro file: relative to the robot file, `package://`, or a bundled name. "
        "Default: `robot_description`, live or in the bag."),
    Key("xacro_args", "mapping", "Arguments for a xacro file, by name."),
    Key("tool_frame", "text",
        "The link whose wrench is estimated. A `*` stands for any text, if only one link matches. "
        "Default: `tool0`, `tool` or the only tip."),
    Key("frames", "mapping",
        "Frames that the URDF lacks, such as a tool tip, each fixed to a link: "
        "`{tip: {parent: tool0, xyz: [0, 0, 0.15], rpy: [0, 0, 0]}}`, in m and rad.",
        fields=(Key("parent", "text", ""),
                Key("xyz", "vector", "", low=-20, high=20, size=3),
                Key("rpy", "vector", "", low=-6.3, high=6.3, size=3))),
    Key("joints", "names",
        "The joints that get torques and estimates, in the order of every list of numbers. "
        "Default: the moving joints from the root to the tool."),
    Key("gravity", "vector", "Gravity in the root link's axes, m/s².",
        [0.0, 0.0, -9.81], low=-100, high=100, size=3),
    Key("other_positions", "mapping",
        "Where joints outside `joints`, such as fingers, are until they are reported, by name, "
        "rad or m. Default: zero, or the nearest limit."),
    Key("aliases", "mapping", "`outside name: URDF name`, for frames and joints."),
    Key("columns", "mapping",
        "A table's own column names for `time`, `position`, `velocity`, `acceleration`, `effort` "
        "and `wrench`, as patterns such as `{joint}_pos` and `tau_J{index}`, or as lists.",
        choices=("time", "position", "velocity", "acceleration", "effort", "wrench")),
    Key("effort.gain", "per_joint",
        "N m (or N) per unit of reported effort; negative flips the sign. Default: 1, "
        "once effort agrees with the model.", nonzero=True),
    Key("effort.offset", "per_joint",
        "What effort times gain reads with no torque, N m or N. Never part of a command.", 0.0),
    Key("effort.includes_gravity", "flag",
        "False if the driver has already taken the arm's gravity torque out of effort.", True),
    *payload.KEYS,
    Key("input_timeout", "number",
        "How long a tool wrench or a reference holds after its last message, s.",
        0.5, low=0.01, high=3600),
    Key("transmissions", "records",
        "How motors map to joints. An entry replaces the URDF's for the same joints; "
        "an empty list ignores all of the URDF's."),
    Key("joint_states_side", "text",
        "Whether joint states hold the joints' or the motors' positions, speeds and efforts.",
        "joint", choices=("joint", "motor")),
    Key("springs.torque", "per_joint",
        "What a counterbalance applies to the joint at position zero, N m or N.", 0.0),
    Key("springs.stiffness", "per_joint",
        "How much less it applies for each unit of position, N m/rad or N/m.", 0.0),
    Key("stiffness", "per_joint",
        "Of each joint, N m/rad or N/m. Where a transmission couples joints, it is each motor's.",
        low=0, nonzero=True),
    Key("stiffness_is_illustrative", "flag",
        "Makes every compliance reply say that `stiffness` was not measured.", False),
    *friction.KEYS,
    Key("noise.moving", "per_joint",
        "Standard deviation of a sliding motor's external torque in free air, N m or N. "
        "Default: wide enough for unmodelled friction.", low=0, nonzero=True),
    Key("noise.stiction", "per_joint",
        "What is added to it at rest and at reversals, in quadrature, beyond half the dry "
        "friction.", 0.0, low=0),
    Key("calibration", "mapping", "What `calibrate` fitted beyond the keys above. Not for typing."),
)
# fmt: on
