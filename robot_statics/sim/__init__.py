"""The simulated arm of the demo and the tests."""
