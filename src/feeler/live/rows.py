"""Samples as lines of CSV in the plain columns, with every digit, so that `detect` sees the same numbers."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from feeler.live.sample import Sample
from feeler.live.update import Update
from feeler.logs.layouts import plain_names

WRITE_INTERVAL = 0.2
"""Between writes [s], and so about the most that a killed process loses."""

_SURE_GAP = 0.3  # [s]; the sensor takes a longer step for a gap at any rate.
_SCALARS = ("t", "payload_mass", "tool_contact")


class SampleRow(NamedTuple):
    """A sample, and the length [s] of any outage that has ended with it."""

    sample: Sample
    outage: float | None


class UnwrittenRows:
    """Rows on their way from the loop to a thread that writes. Neither waits for the other."""

    def __init__(self) -> None:
        self._rows: deque[SampleRow] = deque()
        self._heard, self._is_interrupted = time.monotonic(), False

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, update: Update) -> None:
        """Take an update's sample, or note its outage."""
        if sample := update.sample:
            now = time.monotonic()
            self._rows.append(SampleRow(sample, now - self._heard if self._is_interrupted else None))
            self._heard = now
        self._is_interrupted = sample is None and update.state == "fault"

    def take(self) -> list[SampleRow]:
        """Return the rows that have waited."""
        return [self._rows.popleft() for _ in range(len(self._rows))]


class RowFormatter:
    """Formats one stream's rows.

    Attributes:
        names: The columns so far.
        last: The last sample that was formatted.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.last: Sample | None = None
        self._widths: dict[str, int] = {}  # The fields that have columns, in order, and how many.

    @property
    def header(self) -> str:
        """The line that names the columns."""
        return ",".join(self.names) + "\n"

    def add_columns(self, rows: Iterable[SampleRow]) -> list[str]:
        """Add columns for all that the rows hold, and return the names of those that are new."""
        known = len(self.names)
        for sample, _ in rows:
            given = sample.loads if self._widths else sample._asdict()
            for key in [key for key, values in given.items() if values is not None]:
                # A log with a centre and no column for the mass would be refused.
                for needed in ("payload_mass", key) if key == "payload_com" else (key,):
                    if needed not in self._widths:
                        self.names += (added := plain_names(needed, len(sample.q)))
                        self._widths[needed] = len(added)
        return self.names[known:]

    def lines(self, rows: Iterable[SampleRow]) -> Iterator[str]:
        """Yield a line for each row, and one of NaN for an outage that the times would hide."""
        for sample, outage in rows:
            cells: list[str] = []
            for key, width in self._widths.items():
                if (values := getattr(sample, key)) is None:
                    cells += [""] * width
                else:
                    cells += (repr(float(value)) for value in ((values,) if key in _SCALARS else values))
            if self.last and outage is not None and sample.t - self.last.t <= _SURE_GAP:
                # After a restart of the clock, this row's time also gives the outage's length.
                end = self.last.t + outage if sample.t < self.last.t else math.nan
                yield ",".join([repr(float(end)), *["nan"] * (len(cells) - 1)]) + "\n"
            self.last = sample
            yield ",".join(cells) + "\n"
