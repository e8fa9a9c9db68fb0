"""One Kalman filter for the model's corrections, the payload and the wrench, with trained noise.

Only `inputs` knows about robots. The other modules are functions of dimensionless arrays, which
run on NumPy in the estimator and on JAX in training.
"""
