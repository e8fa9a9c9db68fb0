urdf: parallel_wrist
effort: {gain: 1}
transmissions:
  - {type: parallel_wrist, joints: [yaw_joint, pitch_joint], motors: [yaw_motor, pitch_motor]}
limits: {motor_effort: 3.75}
stiffness: [200, 200]
stiffness_is_illustrative: true
