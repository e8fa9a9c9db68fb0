# ros2_control settings for guiding an arm by hand with ~/guiding_wrench, on Jazzy and later.
#
# This moves the arm. Read docs/guide-by-hand.md first. The controller has no timeout: if the node
# is killed during a push, the arm keeps moving.
controller_manager:
  ros__parameters:
    admittance_controller:
      type: admittance_controller/AdmittanceController

admittance_controller:
  ros__parameters:
    joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    kinematics:
      plugin_name: kinematics_interface_kdl/KinematicsInterfaceKDL
      plugin_package: kinematics_interface
      base: base_link
      tip: tool0
      alpha: 0.01  # damps the Jacobian's inverse, which limits joint speeds at a singularity
    # The controller adds the guiding wrench to a sensor's, so give it one that reads zero: a
    # <sensor name="zero_sensor"> on mock_components/GenericSystem. docs/drivers.md shows how.
    ft_sensor:
      name: zero_sensor
      frame: {id: tool0}  # the node's tool frame; a wrench in any other frame is ignored
      filter_coefficient: 1.0  # no filter: the estimate has its own, and lag adds to a collision
    control:
      frame: {id: tool0}
    fixed_world_frame:
      frame: {id: base_link}
    # The node has already taken out the tool's weight.
    gravity_compensation:
      frame: {id: tool0}
      CoG: {pos: [0.0, 0.0, 0.0], force: 0.0}
    admittance:
      selected_axes: [true, true, true, true, true, true]
      mass: [5.0, 5.0, 5.0, 0.25, 0.25, 0.25]
      # Without stiffness the arm stays where it is put, and damping_ratio has no effect.
      stiffness: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
      damping_ratio: [1.5, 1.5, 1.5, 1.5, 1.5, 1.5]
      joint_damping: 40.0  # 1/s: with 5 kg, the greatest guiding force of 8 N gives 40 mm/s
