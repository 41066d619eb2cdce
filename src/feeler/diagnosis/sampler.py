"""Thinning a log of any length to a few hundred short windows.

Which windows are kept depends on the rows alone, never on how they were cut into chunks.
"""

from copy import deepcopy
from typing import Self

import numpy as np

from feeler.arrays import Flags, Floats, Ints
from feeler.diagnosis.bursts import Bursts
from feeler.diagnosis.declared import DeclaredLoads, unsettled
from feeler.diagnosis.windows import LEAST_TRAVEL, Windows, even_sample, spread_ranks, summarise
from feeler.logs.log import Log
from feeler.robot.model import Robot

_SECONDS = 0.2  # Long enough to average out vibration and jitter, short enough for a constant acceleration.
_FEWEST_ROWS, _MOST_ROWS, _PICKED_ROWS = 5, 2000, 12
_ROWS_FOR_RATE = 128
_KEPT_BURSTS, _BURST_ROWS = 128, 250
_STRETCH, _KEPT_STRETCHES = 200, 4  # Windows in a row, which show when a load comes and goes.


class Sampler:
    """Keeps an even sample of the moving windows, a smaller one of the standing ones, and whole stretches.

    Attributes:
        declarations: What the log has declared of its loads.
    """

    def __init__(self, robot: Robot) -> None:
        self.declarations = DeclaredLoads(robot)
        self._joints = robot.joint_count
        self._rest: list[Floats] = []  # The rows after the last whole window, as in `add`.
        self._length = self._seen = 0
        self._numbers: Ints = np.empty(0, np.int64)
        self._moving: Flags = np.empty(0, bool)
        self._rows: dict[int, Floats] = {}  # By number: (picked rows, columns), as `_pick` gives them.
        self._bursts: dict[int, Floats] = {}  # By number: (rows, columns) of t, q, dq and effort.
        self._last_row: Floats = np.empty(0)
        self._calm: Floats = np.empty(0)  # How many windows away the nearest unsettled one is.
        self._last_unsettled = -np.inf
        self._last_declared: Floats = np.empty(0)

    def add(self, chunk: Log) -> None:
        """Take the next rows."""
        dq = np.broadcast_to(np.nan, chunk.q.shape) if chunk.dq is None else chunk.dq
        arrays = [chunk.t, chunk.q, dq, chunk.effort, self.declarations.table(chunk)]
        while len(arrays[0]):
            held = len(self._rest[0]) if self._rest else 0
            if self._length and not held and len(arrays[0]) >= self._length:
                arrays = self._take(arrays)
                continue
            # Only the rows that complete a window are copied.
            wanted = (self._length or _ROWS_FOR_RATE) - held
            rest = self._rest or [array[:0] for array in arrays]
            self._rest = [np.concatenate([old, new[:wanted]]) for old, new in zip(rest, arrays, strict=True)]
            arrays = [array[wanted:] for array in arrays]
            if not self._length and len(self._rest[0]) == _ROWS_FOR_RATE:
                self._length = _window_length(self._rest[0])
            if self._length and len(self._rest[0]) >= self._length:
                self._rest = self._take(self._rest)

    def _take(self, arrays: list[Floats]) -> list[Floats]:
        """Sample the whole windows in `arrays`, and return the rows left over."""
        length, q, old = self._length, arrays[1], len(self._numbers)
        count = len(q) // length
        end = count * length
        moving = (np.abs(q[length - 1 : end : length] - q[:end:length]) > LEAST_TRAVEL).any(axis=1)
        moving = np.concatenate([self._moving, moving])
        numbers = np.concatenate([self._numbers, self._seen + np.arange(count)])
        kept = np.flatnonzero(even_sample(numbers, moving) | _stretches(numbers, moving))
        self._keep_bursts([array[:end] for array in arrays[:4]], numbers[moving])
        new = kept[kept >= old] - old
        for number, rows in zip(
            (self._seen + new).tolist(), _pick(arrays, new * length, length), strict=True
        ):
            self._rows[number] = rows.copy()  # A view would keep the others alive.
        for number in np.delete(self._numbers, kept[kept < old]).tolist():
            del self._rows[number]
        declared = arrays[4][:end]
        changes = unsettled(declared, length, self._last_declared if old else declared[0])
        marks = np.r_[self._last_unsettled, self._seen + np.flatnonzero(changes), np.inf]
        self._numbers, self._moving, self._seen = numbers[kept], moving[kept], self._seen + count
        after = np.searchsorted(marks, self._numbers)
        calm = np.abs(marks[[after - 1, after]] - self._numbers).min(axis=0)
        self._calm = np.minimum(calm, np.r_[self._calm, np.full(count, np.inf)][kept])
        self._last_unsettled, self._last_declared = marks[-2], declared[-1].copy()
        return [array[end:] for array in arrays]

    def _keep_bursts(self, arrays: list[Floats], moving: Ints) -> None:
        """Keep some moving windows whole. Each has the row before it too, so that no change is missed."""

        def rows_of(number: int) -> Floats:
            start = (number - self._seen) * self._length
            rows = np.arange(start - 1, start + min(self._length, _BURST_ROWS)).clip(0)
            burst = np.column_stack([array[rows] for array in arrays])
            if not start and len(self._last_row):
                burst[0] = self._last_row
            return burst

        known, chosen = self._bursts, moving[np.argsort(spread_ranks(moving))[:_KEPT_BURSTS]].tolist()
        self._bursts = {number: known[number] if number in known else rows_of(number) for number in chosen}
        self._last_row = np.hstack([array[-1] for array in arrays])

    def _flushed(self) -> Self:
        """Return the sampler, or for a log that is too short to have had a window, a copy that has some."""
        if self._seen or not self._rest or (count := len(self._rest[0])) < _FEWEST_ROWS:
            return self
        short = deepcopy(self)
        short._length = min(_window_length(self._rest[0]), count)
        short._take(self._rest)
        return short

    def bursts(self) -> Bursts:
        """Return the rows of some moving windows, where they are sound."""
        rows = np.array(list(self._flushed()._bursts.values()) or np.empty((0, 2, 1 + 3 * self._joints)))
        every = Bursts(rows[..., 0], *np.split(rows[..., 1:], 3, axis=2))
        steps = np.diff(every.t)
        sound = (steps >= 0).all(axis=1) & (steps.max(axis=1) < 0.4 * steps.sum(axis=1))
        sound &= np.isfinite(every.q + every.effort).all(axis=(1, 2))
        if (has_velocity := np.isfinite(every.dq).all(axis=(1, 2))).any():
            sound &= has_velocity
        return Bursts._make(part[sound] for part in every)

    def windows(self) -> Windows:
        """Return the sound windows so far, in their order."""
        if (flushed := self._flushed()) is not self:
            return flushed.windows()
        rows, numbers, moving = np.array(list(self._rows.values())), self._numbers, self._moving
        if not self._seen:
            rows = np.empty((0, _FEWEST_ROWS, 4 * self._joints + 7))
        return summarise(rows, numbers, self._calm, even_sample(numbers, moving), _stretches(numbers, moving))


def _stretches(numbers: Ints, moving: Flags) -> Flags:
    """Choose whole stretches, those with motion first, and the last one while it is still growing."""
    stretches, places, counts = np.unique(numbers // _STRETCH, return_inverse=True, return_counts=True)
    ranks = spread_ranks(stretches) + (np.bincount(places, moving, len(counts)) == 0)
    whole = np.flatnonzero(counts == _STRETCH)
    chosen = whole[np.argsort(ranks[whole])[:_KEPT_STRETCHES]]
    return np.asarray(np.isin(places, chosen) | ((places == len(counts) - 1) & (counts[places] < _STRETCH)))


def _window_length(t: Floats) -> int:
    # Over several rows, because some recorders stamp in bursts.
    spans = (t[4:] - t[:-4]) / 4
    spans = np.sort(spans[spans > 0])
    period = spans[len(spans) * 2 // 3] if len(spans) else 0.01
    return int(np.clip(np.round(_SECONDS / period), _FEWEST_ROWS, _MOST_ROWS))


def _pick(arrays: list[Floats], starts: Ints, length: int) -> Floats:
    """Return some rows of each window: t, whether the row is fresh, q, dq, effort and declarations."""
    offsets = np.linspace(0, length - 1, min(length, _PICKED_ROWS)).round().astype(int)
    t, q, dq, effort, declared = (array[starts[:, None] + offsets] for array in arrays)
    beside = starts[:, None] + np.abs(offsets - 1)
    fresh = ((q != arrays[1][beside]) | (effort != arrays[3][beside])).any(axis=2)
    return np.concatenate([t[..., None], fresh[..., None], q, dq, effort, declared], axis=2)
