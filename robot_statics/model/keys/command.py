"""Keys of the effort command."""

from robot_statics.model.keys.declaration import Key

# fmt: off
KEYS = (
    Key("command.source", "text", "What `~/effort_command` carries. Unset, it is off.",
        choices=("gravity", "holding", "feedforward")),
    Key("command.joints", "names", "The controller's joints, in its order."),
    Key("command.hardware_adds_gravity", "flag",
        "Whether the arm adds its own gravity torque to a command, as UR and Franka do."),
    Key("command.side", "text", "Whether the command is for the joints or the motors.",
        "joint", choices=("joint", "motor")),
    Key("command.friction", "flag",
        "Whether a feedforward command includes friction at the reference velocity.", False),
    Key("command.ramp_time", "number",
        "How long a wrench, a reference or a payload takes to come in or go out, s.",
        0.3, low=0.01, high=10),
    Key("command.speed_limit", "per_joint",
        "Speed beyond the reference's at which the command latches off and damps the arm. "
        "Default: 0.5 rad/s or 0.25 m/s.", low=0, nonzero=True),
    Key("command.travel_limit", "number",
        "How far the tool may give way to a wrench, or drift under a wrong payload, before the "
        "command latches off, m.",
        0.1, low=0, nonzero=True),
)
# fmt: on
