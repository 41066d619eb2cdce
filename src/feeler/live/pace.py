"""Holding a stream's stamps against this computer's clock."""

import math
import time
from collections.abc import Callable

CATCH_UP_TIME = 0.25
"""A backlog that is worked off within this time [s] was a hiccup of this computer's, and is no fault."""

AFTER_SILENCE, AFTER_LEAP = 1.0, 3.0
"""Stamps that have leapt back are believed after so long [s]: with a silence before, and with none."""

_CLOCK_DRIFT = 1e-3  # Ten times what two quartz clocks differ by.
_MOST_HASTE = 100.0  # Stamps that run so many times too fast are milliseconds.
_SHARED_AGES = (-0.05, 60.0)  # [s]; a first stamp that is so old by our own clock is taken to be on it.


class LagMeter:
    """How much later than at their promptest a stream's stamps arrive. The two clocks need share no zero."""

    def __init__(self, limit: float) -> None:
        self._limit, self._offset = limit, math.inf
        self._now, self._late_since = -math.inf, math.inf

    def lag(self, t: float, now: float) -> float:
        """Take a stamp and its time of arrival, and return its lag [s]."""
        self._offset = min(self._offset + _CLOCK_DRIFT * (now - self._now), now - t)
        self._now = now
        return now - t - self._offset

    def late_for(self, t: float, now: float) -> float:
        """Take a stamp and its time of arrival, and return for how long the lag has been over the limit [s].

        It is negative while the stream is on time.
        """
        self._late_since = min(self._late_since, now) if self.lag(t, now) > self._limit else math.inf
        return now - self._late_since


class FrameAges:
    """Says how old a tracker's frames are, and tells a clock that starts anew from frames that fall behind.

    Args:
        limit: An older frame is late, and a longer wait for one is a silence [s].
        clock: The time that the tracker may be stamping with [s].
    """

    def __init__(self, limit: float, clock: Callable[[], float] = time.time) -> None:
        self._limit, self._clock, self._meter = limit, clock, LagMeter(limit)
        self._is_shared: bool | None = None
        self._t = self._heard = self._doubted_until = -math.inf
        self._shift, self._given = 0.0, -math.inf

    def take(self, t: float, now: float) -> tuple[float, float] | None:
        """Take a stamp and its time of arrival [s].

        Returns:
            The frame's time on a clock that only runs forwards, and its age, which is infinite while a new
            clock is not believed yet [s]. None for a frame that is not newer than the last.
        """
        has_leapt, was_silent = t < self._t - self._limit, now - self._heard > self._limit
        if t <= self._t and not has_leapt:
            return None
        if has_leapt:
            self._shift += (now - self._heard) - (t - self._t)
            self._meter, self._is_shared = LagMeter(self._limit), None
            self._doubted_until = now + (AFTER_SILENCE if was_silent else AFTER_LEAP)
        elif self._heard > -math.inf and t - self._t > max(1.0, _MOST_HASTE * (now - self._heard)):
            self._doubted_until = now + AFTER_SILENCE
        age = self._age(t, now)
        self._t, self._heard, self._given = (
            t,
            now,
            max(t + self._shift, math.nextafter(self._given, math.inf)),
        )
        return self._given, math.inf if now < self._doubted_until else age

    def accept_lag(self) -> None:
        """Take an operator's word that the frames are on time, and that the tracker's clock is behind."""
        self._meter, self._is_shared = LagMeter(self._limit), False

    def _age(self, t: float, now: float) -> float:
        age = self._clock() - t
        if self._is_shared is None:
            self._is_shared = _SHARED_AGES[0] <= age <= _SHARED_AGES[1]
        return max(age, 0.0) if self._is_shared else self._meter.lag(t, now)
