"""Slowing and pausing a UR through its speed slider. It is not a safety stop."""

import math
import time
from collections import deque
from typing import NamedTuple

from feeler.live import rtde_wire as wire
from feeler.live.rtde import RtdeSource
from feeler.live.rtde_inputs import Claim

SETTLING_TIME = 0.5
"""For so long [s], packets may still show where the slider was before it was last set."""

_NAME = "the speed slider"
_STEPS = 100  # As on the pendant.
_TOLERANCE = 0.001


class _Setting(NamedTuple):
    """A place of the slider, and when it was given up, on the controller's clock and on this computer's."""

    fraction: float
    until: float
    wall_until: float


class Slider:
    """Keeps the slider at the permitted speed, but never higher than a hand on the pendant left it.

    Args:
        source: The controller. Its slider is claimed.
        top: The most that the slider is left at.
        stops_on_leaving: Whether it is set to 0 before a connection is closed.

    Attributes:
        found: Where its user left it; NaN before the first packet.
        usual: Where a reset puts a slider that is found at 0: where it was last left above that.
    """

    def __init__(self, source: RtdeSource, top: float = 1.0, stops_on_leaving: bool = False) -> None:
        source.inputs.claims[_NAME] = Claim(wire.SLIDER_FIELDS, (1, 0.0) if stops_on_leaving else ())
        self._source, self._top, self.usual = source, top, top
        self.found = self._asked = self._shown = math.nan
        self._earlier: deque[_Setting] = deque()
        self._t, self._was_judged, self._followed_at = 0.0, False, (math.inf, math.inf)

    @property
    def is_holding(self) -> bool:
        """Whether the slider is lower than its user left it."""
        return self._asked < self.found

    def release(self) -> None:
        """Let a slider that was found at 0 rise again."""
        if self.found == 0:
            self.found = self.usual

    def look(self, t: float, is_judged: bool) -> bool:
        """Take the slider from the source's last packet, and return whether a hand has raised it from 0.

        Args:
            t: The packet's time [s].
            is_judged: Whether it held a sample. In an outage, and just after, the controller may raise the
                slider by itself, so only a lower place than its user's is then taken for their wish.
        """
        last, shown, self._t = self._shown, self._source.slider, t
        self._shown = shown = shown if 0 <= shown <= 1 else math.nan
        is_trusted, self._was_judged = is_judged and self._was_judged, is_judged
        if math.isnan(shown):
            return False
        if math.isnan(self.found):
            self._asked = shown
            self._leave_at(shown)
        has_moved = not abs(shown - last) <= _TOLERANCE
        is_by_hand = has_moved and not self._is_echo(shown) and (is_trusted or 0 < shown < self.found)
        if is_by_hand:
            self._leave_at(shown)
        self._check_that_it_follows(has_moved or not is_judged)
        return is_by_hand and is_trusted and last == 0 == self._asked

    def follow(self, speed: float) -> None:
        """Set the slider for a permitted speed from 0 to 1."""
        if math.isnan(self.found):
            return
        wanted = min(self.found, self._top, math.floor(speed * _STEPS + 1e-9) / _STEPS)
        is_shown = abs(self._shown - wanted) <= _TOLERANCE
        if wanted != self._asked:
            was_asked, self._asked = self._asked, wanted
            if is_shown and not self._earlier:
                return  # A hand has put it there.
            self._earlier.append(_Setting(was_asked, self._t, time.perf_counter()))
        elif is_shown:
            return
        self._source.inputs.send(_NAME, 1, wanted)

    def _is_echo(self, shown: float) -> bool:
        """Tell whether a packet shows a place that was asked for. Those asked for before it are then past."""
        fractions = [*(setting.fraction for setting in self._earlier), self._asked]
        place = next((place for place, own in enumerate(fractions) if abs(own - shown) <= _TOLERANCE), None)
        for _ in range(place or 0):
            self._earlier.popleft()
        return place is not None

    def _leave_at(self, fraction: float) -> None:
        """Take the slider's place for its user's wish."""
        self.found, self.usual = fraction, min(fraction, self._top) or self.usual
        self._source.notices.clear("slider_at_zero")
        if not fraction:
            self._source.notices.say(
                "slider_at_zero",
                f"{self._source.name}: the speed slider is found at 0, so the arm will not move. Raise it on "
                f"the pendant, or reset, which raises it to {100 * self.usual:.0f} %.",
            )

    def _check_that_it_follows(self, is_excused: bool) -> None:
        # On both clocks, since either may run ahead while packets queue up.
        earlier, now = self._earlier, time.perf_counter()
        while earlier and min(self._t - earlier[0].until, now - earlier[0].wall_until) >= SETTLING_TIME:
            earlier.popleft()
        if is_excused or self._shown <= self._asked + _TOLERANCE:
            self._followed_at = self._t, now
            self._source.notices.clear("slider_ignored")
        elif min(self._t - self._followed_at[0], now - self._followed_at[1]) >= SETTLING_TIME:
            message = "the speed slider does not follow. The arm is NOT paused or slowed."
            self._source.notices.say("slider_ignored", f"{self._source.name}: {message}")
