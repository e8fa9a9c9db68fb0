"""What a robot is: its file, URDF, joints, frames, payload and transmissions."""
