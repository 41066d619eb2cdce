"""Putting samples in the order of time, where that can be done safely.

Time may run backwards because rows are misplaced, because a stamp is corrupt, or because the clock was set
back. Only the first is mended by sorting: the others would shuffle the motion, which looks like a hit. So the
joint positions have a say.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from feeler.arrays import Floats, Ints
from feeler.errors import LogError
from feeler.logs.damage import Damage
from feeler.logs.layouts import POSITIONS

MAX_DISORDER = 2.0  # [s]
MAX_CORRUPT_RUN = 32

_HELD_ROWS = 8192  # MAX_DISORDER at 4 kHz.
_MAX_HELD_ROWS = 200_000
_MAX_CROSSED_ROWS = 4
_MAX_SEAMS_PER_STEP = 16
_POSITION_NOISE = 5e-4  # [rad], summed over the joints.


def in_time_order(frames: Iterable[pl.DataFrame], damage: Damage) -> Iterator[pl.DataFrame]:
    """Yield the rows of `frames` with misplaced ones sorted, and those with corrupt stamps set to NaN.

    Gaps, repeated stamps and a clock that was set back are left as they are.
    """
    held = None
    for frame in frames:
        held = frame if held is None else pl.concat([held, frame])
        if held.height > 2 * _HELD_ROWS:
            ready, held = _settle(held, held.height - _HELD_ROWS, damage)
            yield ready
    if held is not None:
        last = _settle(held, held.height, damage)[0]
        # Rows at the end with no time or no position, such as a footer, hide no part of the recording.
        samples = last.select(pl.col("t").is_not_nan() & pl.any_horizontal(POSITIONS.is_not_nan()))["t"]
        yield last[: samples.arg_true()[-1] + 1] if samples.any() else last


def _settle(frame: pl.DataFrame, limit: int, damage: Damage) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return at most `limit` mended rows, and the rest, among which later rows may yet belong."""
    t = frame["t"].to_numpy()
    steps = np.diff(t[~np.isnan(t)])
    if not (steps < 0).any():
        return frame[:limit], frame[limit:]
    if (steps < 0).sum() > max(0.9 * len(steps), MAX_CORRUPT_RUN):
        raise LogError(
            f"{damage.path}: time runs backwards from {damage.unit} {frame['row'][0]} on. "
            "Sort the rows oldest first, or check which column is the time."
        )
    t, rows, order = t.copy(), frame["row"].to_numpy(), np.arange(frame.height)
    corrupt = _wild_stamps(t)
    t[corrupt] = np.nan
    timed = np.flatnonzero(~np.isnan(t))
    q = frame.select(POSITIONS).to_numpy()[timed]
    for start, stop in _tangles(t[timed]):
        places = timed[start:stop]
        if places[-1] >= limit:
            if frame.height < _MAX_HELD_ROWS:
                limit = min(limit, max(int(places[0]) - 1, 0))
            break
        stamps = t[places]
        ranks = np.argsort(stamps, kind="stable")
        if _sorting_fits(q, start, ranks, stamps):
            order[places] = places[ranks]
            damage.add("out_of_order", rows[places[1:][np.diff(stamps) < 0]].tolist())
        elif len(places) <= _MAX_CROSSED_ROWS:
            t[places] = stamps[ranks]
            damage.add("crossed_stamps", rows[places].tolist())
        elif (np.diff(stamps[1:]) >= 0).all():
            corrupt.append(int(places[0]))
        elif (np.diff(stamps[:-1]) >= 0).all():
            corrupt.append(int(places[-1]))
    damage.add("corrupt_stamp", rows[sorted(corrupt)].tolist())
    sound = pl.Series(~np.isin(np.arange(frame.height), corrupt))
    frame = frame.with_columns(t=t).with_columns(pl.when(sound).then(pl.exclude("row")).otherwise(np.nan))
    return frame[order[:limit]], frame[limit:]


def _wild_stamps(t: Floats) -> list[int]:
    """Return the places of short runs of stamps that leave the clock, after which it goes on as before."""
    timed = np.flatnonzero(~np.isnan(t))
    stamps, resumed = t[timed], 0
    wild: list[int] = []
    for before in np.flatnonzero(np.abs(np.diff(stamps)) > MAX_DISORDER).tolist():
        if before >= resumed:
            near = np.abs(stamps[before + 1 : before + 2 + MAX_CORRUPT_RUN] - stamps[before]) <= MAX_DISORDER
            resumed = before + 1 + int(near.argmax())
            wild.extend(timed[before + 1 : resumed].tolist())
    return wild


def _tangles(t: Floats) -> Iterator[tuple[int, int]]:
    """Yield the shortest slices which, each sorted by itself, leave only the large steps back."""
    resets = np.flatnonzero(np.diff(t) < -MAX_DISORDER) + 1
    for start, stop in pairwise([0, *resets.tolist(), len(t)]):
        part = t[start:stop]
        crossed = np.maximum.accumulate(part)[:-1] > np.minimum.accumulate(part[::-1])[::-1][1:]
        edges = np.flatnonzero(np.diff(crossed, prepend=False, append=False)) + start
        yield from zip(edges[::2].tolist(), (edges[1::2] + 1).tolist(), strict=True)


def _sorting_fits(q: Floats, start: int, ranks: Ints, stamps: Floats) -> bool:
    """Tell whether the rows from `start` on belong in the order `ranks`, as their stamps claim."""
    # A clock that was set back makes two stretches overlap, which sorting would deal together like cards.
    seams = np.count_nonzero(np.diff(ranks) != 1)
    if seams > _MAX_SEAMS_PER_STEP * np.count_nonzero(np.diff(stamps) < 0):
        return False
    before, after = [start - 1] * (start > 0), [start + len(ranks)] * (start + len(ranks) < len(q))
    written, ranked = (
        np.nansum(np.abs(np.diff(q[[*before, *(start + order), *after]], axis=0)))
        for order in (np.arange(len(ranks)), ranks)
    )
    return bool(ranked <= 1.2 * written + _POSITION_NOISE)
