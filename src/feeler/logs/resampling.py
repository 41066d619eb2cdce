"""Signals on another clock than the positions: from another file, or late."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
import polars as pl

from feeler.arrays import Flags, Floats
from feeler.logs.layouts import FLAG_COLUMNS, POSITIONS, is_load

GAP_PERIODS, SHORTEST_GAP = 4.5, 0.03  # As in the sensor [s].
_SAME_TIME = 1e-6  # [s]
_RESET_GAP = 10.0  # [s] that stand in for a step back, and which no delay reaches across.


def longest_step(t: Floats) -> float:
    """Return the longest step [s] of a clock that is not yet a gap."""
    steps = np.diff(t)
    return max(SHORTEST_GAP, GAP_PERIODS * float(np.median(steps[steps > 0]) if (steps > 0).any() else 0))


def resample(frame: pl.DataFrame, t: Floats, times: Floats, longest: float) -> tuple[pl.DataFrame, Flags]:
    """Return a frame's values at other `times`, and where they are known: not beyond its ends or in a gap.

    Measurements are joined by straight lines. Flags and loads hold until their next row.

    Args:
        frame: Plain columns.
        t: (rows,), the frame's clock, which never falls [s].
        times: (samples,) [s].
        longest: From `longest_step`.
    """
    latest = np.searchsorted(t, times + _SAME_TIME, side="right") - 1
    before, after = latest.clip(0), (latest + 1).clip(0, len(t) - 1)
    since, step = times - t[before], t[after] - t[before]
    is_on_row = np.abs(since) <= _SAME_TIME
    is_known = is_on_row | ((since > 0) & (since < step) & (step <= longest))
    share = np.where(is_known & ~is_on_row, since / np.maximum(step, _SAME_TIME), 0.0)
    angles, columns = frame.select(POSITIONS).columns, {}
    for name in frame.columns:
        if is_held(name):
            columns[name] = np.where(latest < 0, np.nan, frame[name].forward_fill().to_numpy()[before])
            continue
        values = frame[name].to_numpy()
        rise = values[after] - values[before]
        if name in angles:
            rise -= 2 * np.pi * np.round(rise / (2 * np.pi))  # An angle may wrap round.
        columns[name] = np.where(is_known, values[before] + np.where(share, share * rise, 0), np.nan)
    is_measured = not all(map(is_held, frame.columns))
    return pl.DataFrame(columns), is_known | (not is_measured)


def is_held(name: str) -> bool:
    """Return whether a plain column keeps its value until it is given again."""
    return name in FLAG_COLUMNS or is_load(name)


def in_step(
    frames: Iterable[pl.DataFrame], delays: Mapping[tuple[str, ...], float]
) -> Iterator[pl.DataFrame]:
    """Yield frames that are in the order of time, with some columns moved earlier by their delay [s].

    A row is left out if it would need a value from a gap, or from beyond an end of the log.
    """
    reach, held, done = max(map(abs, delays.values())), None, 0
    for frame in chain(frames, [None]):
        if frame is not None:
            held = frame if held is None else pl.concat([held, frame])
        if held is None or not len(timed := np.flatnonzero(np.isfinite(t := held["t"].to_numpy().copy()))):
            continue
        resets = np.minimum(np.diff(t[timed], prepend=t[timed[0]]), 0)
        t[timed] += np.cumsum(_RESET_GAP * (resets < 0) - resets)
        longest = longest_step(t[timed])
        end = (
            held.height
            if frame is None
            else max(done, timed[np.searchsorted(t[timed], t[timed[-1]] - reach)])
        )
        ready, kept = held[done:end], np.ones(end - done, bool)
        for names, delay in delays.items():
            late = held.select(pl.selectors.by_name(names, require_all=False))[timed]
            values, is_known = resample(late, t[timed], t[done:end] + delay, longest)
            ready, kept = ready.with_columns(values), kept & (is_known | np.isnan(t[done:end]))
        if kept.any():
            yield ready.filter(kept)
        start = timed[np.searchsorted(t[timed], t[timed[-1]] - 2 * (reach + longest))]
        held, done = held[min(start, end) :], end - min(start, end)
