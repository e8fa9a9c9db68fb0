"""What a user would write without robot_statics. Nothing here imports it."""
