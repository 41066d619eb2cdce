"""A first look at a table whose columns mean nothing yet: its clock, and how each column moves."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from feeler.arrays import Floats
from feeler.diagnosis.timing import likely_time_unit
from feeler.errors import LogError
from feeler.logs.arrays import ArrayTable
from feeler.logs.damage import Damage
from feeler.logs.kinds import kind_of
from feeler.logs.layouts import Column
from feeler.logs.parquet import ParquetTable
from feeler.logs.tables import LogTable, TextTable, open_table
from feeler.logs.text_format import NUMBER, find_numbers, open_text, split
from feeler.logs.units import TIME_UNITS, plain_unit, split_unit

_MOST_CELLS = 10_000_000
_WINDOW_SECONDS, _FEWEST_ROWS, _MOST_WINDOWS = 0.2, 5, 400
_LARGEST = 1e19  # More than a time in nanoseconds.
_TIME_NAME = re.compile(r"time|stamp|clock|elapsed|^(t|ts|m?s|secs?|seconds|millis)$|^t[_ ]", re.IGNORECASE)
_TIME_SUFFIX = re.compile(r"[_ ](s|sec|ms|us|ns)$", re.IGNORECASE)


class TimeColumn(NamedTuple):
    """A column that rises like a clock.

    Attributes:
        place: Counted from 0.
        unit: The one that its heading states, or else the one that suits its step.
        is_named: Whether its heading says that it is a time.
        is_stated: Whether the heading states the unit.
        counts_rows: Whether its step is exactly 1.
    """

    place: int
    unit: str
    is_named: bool
    is_stated: bool
    counts_rows: bool


class Trends(NamedTuple):
    """Each column over short windows, in its own unit: (windows, columns).

    Attributes:
        mean: As `slope` and `curvature`, from a parabola through the window.
        scatter: (columns,), the usual distance from that parabola.
        noisy: (columns,), the share of the windows in which it flickers, as a measurement does.
    """

    mean: Floats
    slope: Floats
    curvature: Floats
    scatter: Floats
    noisy: Floats


@dataclass(frozen=True)
class Survey:
    """The first rows of a table, as `values` (rows, columns). A column that holds no numbers is NaN."""

    path: Path
    names: tuple[str, ...]
    values: Floats
    dates: tuple[int, ...] = ()  # The columns that are stored as times, and are read in seconds.

    def clock(self) -> TimeColumn | None:
        """Return the column that is most likely the time, if any rises steadily."""
        found = []
        for place, column in enumerate(self.values.T):
            steps = np.diff(column[np.abs(column) < _LARGEST])
            if len(steps) < _FEWEST_ROWS or (steps < 0).mean() > 0.1 or (steps > 0).mean() < 0.3:
                continue
            name, unit = split_unit(self.names[place])
            suffix = _TIME_SUFFIX.search(name)
            stated = "s" if place in self.dates else plain_unit(unit or (suffix[1] if suffix else ""))
            is_named, step = place in self.dates or bool(_TIME_NAME.search(name)), np.median(steps[steps > 0])
            # An angle may rise too, but hardly at one pace.
            if is_named or np.quantile(np.abs(steps[steps > 0] / step - 1), 0.6) < 0.5:
                unit = stated if stated in TIME_UNITS else likely_time_unit(step)
                found.append(
                    TimeColumn(place, unit, is_named, stated in TIME_UNITS, (steps == 1).mean() > 0.9)
                )
        return min(found, key=lambda one: (not one.is_named, one.counts_rows, one.place), default=None)

    def trends(self, t: Floats) -> Trends:
        """Return the trends by a clock (rows,) [s]. Windows with a gap or a damaged cell are left out."""
        steps = np.diff(t)
        step = float(np.median(steps[steps > 0]))
        length = max(round(_WINDOW_SECONDS / step), _FEWEST_ROWS)
        # Rows that are a little out of order are sorted. A clock that starts again begins a new run.
        runs = np.r_[0, np.cumsum(~(steps > -2))]
        rows = np.lexsort((t, runs))[: len(t) // length * length].reshape(-1, length)
        is_used = (np.abs(self.values) < _LARGEST).mean(axis=0) > 0.9
        spans = t[rows[:, -1]] - t[rows[:, 0]]
        is_sound = (np.abs(self.values[:, is_used]) < _LARGEST)[rows].all(axis=(1, 2))
        rows = rows[
            is_sound & (runs[rows[:, 0]] == runs[rows[:, -1]]) & (spans > 0) & (spans < 1.5 * length * step)
        ]
        if len(rows) < _FEWEST_ROWS:
            raise LogError(f"{self.path}: has too few sound rows in a row. Record some seconds of motion.")
        rows = rows[:: -(-len(rows) // _MOST_WINDOWS)]
        values, since = (
            np.where(is_used, self.values[rows], 0.0),
            t[rows] - t[rows].mean(axis=1, keepdims=True),
        )
        powers = since[..., None] ** np.arange(3)
        parabola = np.linalg.pinv(powers) @ values
        scatter = np.median(np.abs(values - powers @ parabola).mean(axis=1), axis=0)
        # A computed signal may be rough too, but not in its calmest windows.
        first, second = (np.median(np.abs(np.diff(values, n, axis=1)), axis=1) for n in (1, 2))
        is_rough = (second > 0.4 * first) & (second > 3e-4 * np.median(np.abs(values), axis=(0, 1)))
        return Trends(values.mean(axis=1), parabola[:, 1], 2 * parabola[:, 2], scatter, is_rough.mean(axis=0))


def survey(path: Path) -> Survey:
    """Return the first rows of a table in any format. Raises `LogError` if it has none."""
    table = open_table(path, kind_of(path), find_numbers)
    kinds = table.kinds if isinstance(table, ParquetTable) else []
    dates = [place for place, kind in enumerate(kinds) if isinstance(kind, pl.Datetime | pl.Duration)][:1]
    columns = {"t" if place in dates else f"_{place}": Column(place) for place in (*dates, *_numeric(table))}
    parts, cells = [], 0
    for frame in table.read(columns, Damage(path)) if columns else ():
        parts.append(frame[list(columns)].head(_MOST_CELLS // len(table.names)).to_numpy())
        if (cells := cells + frame.height * len(table.names)) >= _MOST_CELLS:
            break
    if not parts:
        raise LogError(f"{path}: has no columns of numbers. Is it the right file?")
    values = np.full((sum(map(len, parts)), len(table.names)), np.nan)
    values[:, [column.place for column in columns.values()]] = np.vstack(parts)
    return Survey(path, table.names, values, tuple(dates))


def _numeric(table: LogTable) -> list[int]:
    """Return the columns that hold numbers. Of arrays, it is those of the commonest length."""
    if isinstance(table, ArrayTable):
        ((usual, _),) = Counter(table.lengths).most_common(1)
        return [place for place, length in enumerate(table.lengths) if length == usual]
    if isinstance(table, ParquetTable):
        return [place for place, kind in enumerate(table.kinds) if kind.is_numeric()]
    assert isinstance(table, TextTable)
    with open_text(table.path) as file:
        (line,) = islice(file, table.shape.skipped, table.shape.skipped + 1)
    return [place for place, cell in enumerate(split(line, table.shape.separator)) if NUMBER.fullmatch(cell)]
