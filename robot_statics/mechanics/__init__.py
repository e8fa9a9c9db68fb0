"""Wrenches, statics, dynamics, friction, compliance and kinematics of a robot."""
