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
_STEPS = 1000
_TOLERANCE = 0.5 / _STEPS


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
        self._has_followed = False
        self._t = 0.0

    @property
    def is_holding(self) -> bool:
        """Whether the slider is lower than its user left it."""
        return self._asked < self.found

    def release(self) -> None:
        """Let a slider that was found at 0 rise again."""
        if self.found == 0:
            self.found = self.usual

    def look(self, t: float, is_connected: bool) -> bool:
        """Take the slider from the source's last packet, and return whether a hand has raised it from 0."""
        self._t, shown = t, self._source.slider if is_connected else math.nan
        self._shown = shown = shown if 0 <= shown <= 1 else math.nan
        if math.isnan(shown):
            # A controller that restarts may move the slider by itself, which must not pass for a hand.
            self._has_followed, self._earlier = False, deque([_Setting(1.0, math.inf, math.inf)])
            return False
        if math.isnan(self.found):
            self._leave_at(shown)
        lowest, highest = self._expected()
        is_raised = self._has_followed and shown > highest + _TOLERANCE
        if is_raised or shown < lowest - _TOLERANCE:
            self._leave_at(shown)
        self._has_followed |= abs(shown - self._asked) <= _TOLERANCE
        if self._shown > highest + _TOLERANCE and not is_raised:
            self._source.notices.say(
                "slider_ignored",
                f"{self._source.name}: the speed slider does not follow. The arm is NOT paused or slowed.",
            )
        elif self._has_followed:
            self._source.notices.clear("slider_ignored")
        return is_raised and highest == 0

    def follow(self, speed: float) -> None:
        """Set the slider for a permitted speed from 0 to 1."""
        if math.isnan(self.found):
            return
        wanted = min(self.found, self._top, math.floor(speed * _STEPS) / _STEPS)
        if wanted != self._asked:
            self._earlier.append(_Setting(self._asked, self._t, time.perf_counter()))
            self._asked, self._has_followed = wanted, False
        elif self._has_followed and not self._shown > wanted == 0:
            return
        self._source.inputs.send(_NAME, 1, wanted)

    def _leave_at(self, fraction: float) -> None:
        """Take the slider's place for its user's wish."""
        self.found, self._asked, self._earlier = fraction, fraction, deque()
        self.usual = min(fraction, self._top) or self.usual
        self._source.notices.clear("slider_at_zero")
        if not fraction:
            self._source.notices.say(
                "slider_at_zero",
                f"{self._source.name}: the speed slider is found at 0, so the arm will not move. Raise it on "
                f"the pendant, or reset, which raises it to {100 * self.usual:.0f} %.",
            )

    def _expected(self) -> tuple[float, float]:
        """Return the lowest and the highest place that a packet may show, if no hand has moved the slider."""
        earlier, now = self._earlier, time.perf_counter()
        if earlier and earlier[0].until == math.inf:
            earlier[0] = earlier[0]._replace(until=self._t, wall_until=now)
        # On both clocks, since either may run ahead while packets queue up.
        while earlier and min(self._t - earlier[0].until, now - earlier[0].wall_until) >= SETTLING_TIME:
            earlier.popleft()
        fractions = [self._asked, *(setting.fraction for setting in earlier)]
        return min(fractions), max(fractions)
