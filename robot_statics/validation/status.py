"""The reasons for which an estimate is withheld."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Status(IntEnum):
    """Whether an estimate has numbers, or the kind of fault that keeps it from having any."""

    VALID = 0
    NO_SAMPLE = 1
    NO_MASS = 2
    BAD_STAMP = 3
    STALLED_STAMPS = 4
    BAD_POSITION = 5
    NO_EFFORT = 6
    ZERO_EFFORT = 7
    CHECKING_EFFORT = 8
    WRONG_EFFORT = 9
    POSITION_JUMP = 10
    FROZEN_POSITION = 11
    EFFORT_SPIKE = 12
    FROZEN_EFFORT = 13
    BAD_IMU = 14


class Fault(NamedTuple):
    """A status other than ``VALID``, with a sentence that names the cause and the cure."""

    status: Status
    reason: str
