"""A log's clock: its rate, jitter and gaps, tallied in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from feeler.arrays import Floats
from feeler.diagnosis.map_draft import mendable
from feeler.logs.log import Finding
from feeler.logs.resampling import GAP_PERIODS, SHORTEST_GAP
from feeler.logs.units import TIME_UNITS
from feeler.robot.model import Robot

# A step's bin is its float's exponent and first four bits: 16 bins to the octave, with no logarithm.
_SHIFT = 48
_SHORTEST, _LONGEST = 2.0**-30, 2.0**40  # [s]
_FIRST_BIN, _LAST_BIN = (np.array([_SHORTEST, _LONGEST]).view(np.int64) >> _SHIFT).tolist()

_NOTABLE_JITTER, _HARMFUL_JITTER = 0.125, 0.5  # Of the period.
_SAMPLES_PER_CYCLE = 3.5  # Of the band's upper cut-off; with fewer, `detect` starts to confuse the kinds.
_LISTED = 3
_SLOWEST_STEP = 0.2  # [s]


@dataclass(frozen=True)
class Summary:
    """The size of a log and the state of its clock.

    Attributes:
        samples: Rows, damaged ones included.
        duration: The time that passed, gaps included [s].
        rate: Distinct stamps a second, outside gaps [Hz]; None if time never advances.
        jitter: The standard deviation of the time step, outside gaps [s].
        gaps: Steps of over 4.5 periods and 30 ms.
        gap_time: Their total length [s].
    """

    samples: int
    duration: float
    rate: float | None
    jitter: float | None
    gaps: int
    gap_time: float


class Timing:
    """A histogram of the time steps, and where the longest ones are."""

    def __init__(self) -> None:
        self._samples = self._resets = 0
        self._first_reset = 0.0
        self._last: Floats = np.empty(0)
        self._moments = np.zeros((3, _LAST_BIN - _FIRST_BIN + 1))  # Count, sum and sum of squares.
        self._longest: list[tuple[float, float]] = []  # Length and start.

    def add(self, t: Floats) -> None:
        """Count the next stamps (samples,) [s]."""
        self._samples += len(t)
        stamps = np.concatenate([self._last, t[np.isfinite(t)]])
        self._last, steps = stamps[-1:].copy(), np.minimum(np.diff(stamps), _LONGEST)
        if len(back := np.flatnonzero(steps < 0)):
            self._first_reset = self._first_reset if self._resets else float(stamps[back[0]])
            self._resets += len(back)
        forward = steps[steps >= _SHORTEST]
        bins = (forward.view(np.int64) >> _SHIFT) - _FIRST_BIN
        for total, weights in zip(self._moments, (None, forward, forward * forward), strict=True):
            total += np.bincount(bins, weights, len(total))
        long = np.flatnonzero(steps > SHORTEST_GAP)
        long = long[np.argsort(-steps[long], kind="stable")[:_LISTED]]
        self._longest += zip(steps[long].tolist(), stamps[long].tolist(), strict=True)
        self._longest = sorted(self._longest, key=lambda gap: -gap[0])[:_LISTED]

    def summary(self) -> Summary:
        """Return the figures so far."""
        count, total, _ = moments = self._moments[:, self._moments[0] > 0]
        if not len(count):
            return Summary(self._samples, 0.0, None, None, 0, 0.0)
        steps = total / count
        median = steps[np.searchsorted(count.cumsum(), 0.5 * count.sum())]
        gap = steps > max(SHORTEST_GAP, GAP_PERIODS * median)
        _, period, square = moments[:, ~gap].sum(axis=1) / count[~gap].sum()
        jitter = round(float(np.sqrt(max(square - period**2, 0))), 9)
        gaps = int(count[gap].sum()), float(total[gap].sum())
        return Summary(self._samples, float(total.sum()), float(1 / period), jitter, *gaps)

    def findings(self, robot: Robot, fresh_share: float) -> Iterator[Finding]:
        """Yield what is wrong with the clock. `fresh_share` of the rows differ from the one before."""
        summary = self.summary()
        if self._resets:
            yield Finding(
                "clock_reset",
                f"time runs backwards {_times(self._resets)}, first at {self._first_reset:.3f} s. Split the "
                "log there, and check that it has one publisher and one clock.",
            )
        if summary.rate is None or summary.jitter is None:
            if summary.samples > 1:
                yield Finding(
                    "clock_stopped",
                    "time never advances. Check which column is the time, or give `rate` in a column map.",
                )
            return
        yield from _low_rate(summary.rate, fresh_share, robot)
        if summary.gaps:
            longest = ", ".join(f"{s:.3g} s at {start:.3f} s" for s, start in self._longest[: summary.gaps])
            yield Finding(
                "gaps",
                f"the log breaks off {_times(summary.gaps)}, for {summary.gap_time:.3g} s in all (longest: "
                f"{longest}). No touch is seen in a gap. Record on a wired link and an idle computer.",
            )
        if (share := summary.jitter * summary.rate) > _NOTABLE_JITTER:
            yield Finding(
                "jitter",
                f"the time step of {1e3 / summary.rate:.3g} ms varies by {1e3 * summary.jitter:.2g} ms, from "
                "late stamps or lost samples. Record the controller's own stamps, and its velocity.",
                severity="warning" if share > _HARMFUL_JITTER else "note",
            )


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def needed_rate(robot: Robot) -> float:
    """Return the least rate [Hz] at which hits can be told from pushes."""
    return float(_SAMPLES_PER_CYCLE * robot.observer.gains(robot.joint_count)[1].max() / (2 * np.pi))


def _low_rate(rate: float, fresh_share: float, robot: Robot) -> Iterator[Finding]:
    needed = needed_rate(robot)
    if rate * fresh_share >= needed:
        return
    cause, remedy = f"the rate is {rate:.3g} Hz", "Record the driver's own topic or stream at its full rate."
    if rate >= needed:
        cause = f"rows come at {rate:.3g} Hz but their values change at only {rate * fresh_share:.2g} Hz"
    elif rate <= 1:
        remedy = "The time may be in another unit than seconds. {remedy}"
    finding = Finding(
        "low_rate", f"{cause}, too low to tell hits from pushes, which takes {needed:.0f} Hz. {remedy}"
    )
    ticks = TIME_UNITS[likely_time_unit(1 / rate)]
    yield (
        finding
        if rate > 1
        else mendable(finding, lambda draft: draft.multiply_time(1 / ticks), is_sure=False)
    )


def likely_time_unit(step: float) -> str:
    """Return the unit in which a time step is that of a robot's log: from 0.2 ms to 0.2 s."""
    return next((unit for unit, ticks in TIME_UNITS.items() if step / ticks < _SLOWEST_STEP), "ns")
