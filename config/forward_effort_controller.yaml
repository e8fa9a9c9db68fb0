# ros2_control settings for a controller that applies ~/effort_command.
#
# It has no timeout: if the node is killed, the last torque stays applied.
controller_manager:
  ros__parameters:
    forward_effort_controller:
      type: forward_command_controller/ForwardCommandController

forward_effort_controller:
  ros__parameters:
    # The same order as command.joints in the robot file.
    joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    interface_name: effort
