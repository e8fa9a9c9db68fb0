"""Accuracy on recordings of real arms, always scored on one that was not fitted."""
