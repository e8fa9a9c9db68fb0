"""Training of the estimator's noise network, on simulated episodes only. It needs JAX and Optax."""
