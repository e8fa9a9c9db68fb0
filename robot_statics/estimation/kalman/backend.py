"""The array library that the filter runs on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from robot_statics.model.arrays import Array


class Backend(NamedTuple):
    """What differs between running and training. The filter never writes into an array.

    Attributes:
        xp: NumPy, or a module with the same functions.
        invert: Returns the inverse of a symmetric positive definite matrix.
        detach: Returns its argument, through which training passes no gradient.
        couple: Returns the network's log noise; training scales the gradient that it gets.
    """

    xp: Any
    invert: Callable[[Array], Array]
    detach: Callable[[Any], Any]
    couple: Callable[[Any], Any]


NUMPY = Backend(np, np.linalg.inv, lambda value: value, lambda value: value)
