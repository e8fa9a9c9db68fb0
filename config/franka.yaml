# Any single Franka arm. The URDF comes from the driver's robot_description.
#
# Launch with joint_states:=franka/joint_states: plain joint_states is a 30 Hz copy.
tool_frame: "*link8"  # the flange, with any prefix; "*hand_tcp" is between the fingers
effort:
  gain: 1  # joint torque sensors, N m
