# ros2_control settings for a trajectory controller whose reference the node follows.
controller_manager:
  ros__parameters:
    joint_trajectory_controller:
      type: joint_trajectory_controller/JointTrajectoryController

joint_trajectory_controller:
  ros__parameters:
    joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    # With [position, effort], where the hardware has both, Jazzy and later pass each point's
    # effort through as feedforward. Humble rejects a trajectory that carries effort.
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    # Humble publishes the reference at 50 Hz unless told; later releases do so every cycle.
    state_publish_rate: 500.0
