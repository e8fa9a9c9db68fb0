# The state of the force guard, sent when it changes and each time that it stops the arm.
# The stamp is that of the last joint state before the change, and the frame is the root link.
std_msgs/Header header

# TRIPPED is sent once the arm has stopped. Until the guard is set again or the tool has retreated,
# it stops every motion that presses harder.
uint8 state
uint8 DISARMED = 0
uint8 ARMED = 1
uint8 TRIPPED = 2

# Why it tripped. Only FORCE means that the tool touched something.
uint8 cause
uint8 NONE = 0
uint8 FORCE = 1
uint8 WITHHELD = 2
uint8 SILENCE = 3
uint8 SHUTDOWN = 4
uint8 CONTROLLER = 5

# The same in words, with any controller that the guard deactivated or could not stop.
string reason

# The trajectory controller that the guard stops, and the force at which it does, N.
string controller
float64 threshold

# The force on the tool, less the force at arming, N.
geometry_msgs/Vector3 force

# Where the tool was.
geometry_msgs/Pose tool_pose
