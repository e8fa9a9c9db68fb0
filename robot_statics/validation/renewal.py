"""Finds messages that repeat the last measurement, as a publisher faster than its driver sends."""

from __future__ import annotations

import math

_MAX_INTERVAL = 0.24  # s. Values that last longer are those of an arm at rest.
_TOLERANCE = 1.5  # Of the last interval: how late a renewal may come.
_FIRST_INTERVAL = 0.07  # s. Assumed at the start, so that renewals at 10 Hz are awaited.


class RenewalFilter:
    """Predicts from the last interval between new values how long the present ones will repeat.

    Attributes:
        is_repeating: Whether the last message repeated the one before it.
        interval: For how long the previous values were sent, s; zero if they were not repeated.
    """

    def __init__(self) -> None:
        """Start with no message."""
        self.is_repeating, self.interval = False, 0.0
        self._renewed_at = -math.inf

    def is_stale(self, time: float, last_time: float, *, is_repeat: bool, is_first: bool) -> bool:
        """Return whether a message holds an old measurement, so that its stamp is not its time.

        The caller may skip a message whose ``is_repeat`` is as the last's, unless that was stale.

        Args:
            time: Its stamp, s.
            last_time: That of the last message that was not stale, s.
            is_repeat: Whether it has the same values as that one.
            is_first: Whether that one was the first, and did not say whether the arm moves.
        """
        if not is_repeat:
            elapsed = time - self._renewed_at
            self.interval = elapsed if self.is_repeating and 0 < elapsed < _MAX_INTERVAL else 0.0
            self._renewed_at = time
        elif not self.is_repeating and (is_first or last_time != self._renewed_at):
            self.interval, self._renewed_at = _FIRST_INTERVAL * is_first, last_time
        self.is_repeating = is_repeat
        return is_repeat and 0 < time - self._renewed_at < _TOLERANCE * self.interval
