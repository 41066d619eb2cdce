"""Pausing a UR through its speed slider. It is not a safety stop."""

import math
import time

from feeler.detection.sensor import Reading
from feeler.live.reactions import Command, Reactor
from feeler.live.rtde import RtdeSource
from feeler.live.source import Sample

SETTLING_TIME = 0.5
"""For so long [s], packets may still show where the slider was before it was last set."""


class SliderPause:
    """Holds the slider at 0 while a `Reactor` says not to work. Raising it on the pendant is the reset.

    A slider cannot make the arm retreat, so a collision only stops it. The slider is never set higher than it
    was found, and it is left alone while the arm works.

    Attributes:
        is_holding: Whether the slider is lower than its user left it.
        is_ignored: Whether the controller has failed to follow a pause.
    """

    def __init__(self, source: RtdeSource, resumes: bool) -> None:
        source.claims_slider = True
        self._source, self._reactor = source, Reactor(resumes=resumes, retreat_distance=0.0)
        self.is_holding = self.is_ignored = False
        self._found = 0.0
        self._is_zero = False
        self._since: tuple[float, float] | None = None  # When that last changed, on both clocks.

    def follow(self, reading: Reading, sample: Sample | None) -> Command:
        """Act on a reading, and on the sample behind it unless there is an outage."""
        slider = self._source.slider if sample else math.nan
        was_at_rest = self._is_zero and self._has_settled(reading.t)
        if was_at_rest and slider > 0:
            self._reactor.reset()
            self.is_holding = False
        command = self._reactor.step(reading, (sample and sample.dq) or ())
        is_paused = command.mode != "working"
        if not (is_paused and sample):
            # A controller that restarts may raise the slider by itself, which must not pass for a reset.
            self._since, self._is_zero = None, False
        elif self._since is None or self._is_zero != (slider == 0):
            self._since, self._is_zero = (reading.t, time.monotonic()), slider == 0
        if is_paused and not self.is_holding:
            self.is_holding, self._found = True, slider if 0 <= slider <= 1 else 0.0
        has_settled = self._has_settled(reading.t)
        self.is_ignored = has_settled and not self._is_zero
        if self.is_holding and not (has_settled and self._is_zero):
            self._source.set_slider(self._found * command.speed_scale)
            self.is_holding = command.speed_scale < 1
        return command

    def _has_settled(self, t: float) -> bool:
        # On both clocks, since either may run ahead while packets queue up.
        since = self._since
        return since is not None and min(t - since[0], time.monotonic() - since[1]) >= SETTLING_TIME
