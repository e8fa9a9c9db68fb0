"""External torque and wrench from a stream of joint states, and how sure they are."""
