"""Times robot_statics beside the usual alternatives. Run it with `scripts/benchmark`."""
