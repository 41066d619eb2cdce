"""ROS messages to plain columns: joints by name, from one publisher, with the wrench on their clock."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from feeler.arrays import Floats
from feeler.logs.damage import Damage
from feeler.logs.layouts import WRENCH_COLUMNS, plain_names
from feeler.logs.messages import (
    BATCH_MESSAGES,
    MAX_DELIVERY_LAG,
    Batch,
    JointMessages,
    Request,
    WrenchMessages,
)
from feeler.logs.publishers import Publishers, Samples

MAX_WRENCH_AGE = 0.05  # [s]

_WRENCH_TABLE = ["received", "stamp", *WRENCH_COLUMNS]
_CLOCK_START = 1.0  # [s]; a simulation's first stamp is zero, and its next lies below this.


def to_frames(
    batches: Iterable[Batch], request: Request, wrench_topic: str | None = None
) -> Iterator[pl.DataFrame]:
    """Yield one or more frames of `row` and plain columns, from batches in the order of their recording."""
    clock, wrenches = _Clock(request.damage), _Wrenches(request.damage, wrench_topic or "")
    for samples, batch in _of_arm(batches, request):
        frame = None
        if samples and len((samples := clock.stamped(samples)).rows):
            keys = ["q", "dq", request.effort_field()] if request.needs_effort else ["q", "dq"]
            names = [name for key in keys for name in plain_names(key, len(request.joints))]
            values = samples.values[:, : len(keys)].reshape(len(samples.rows), -1)
            frame = pl.DataFrame({"row": samples.rows, "t": samples.stamp, "received": samples.received})
            frame = frame.hstack(pl.from_numpy(values, names, orient="row"))
        if wrench_topic is not None:
            yield from wrenches.join(
                frame, [one for one in batch if isinstance(one, WrenchMessages)], clock.stands
            )
        elif frame is not None:
            yield frame.drop("received")
    yield from wrenches.release(np.inf)


def _of_arm(batches: Iterable[Batch], request: Request) -> Iterator[tuple[Samples | None, Batch]]:
    """Yield each batch with its samples of the arm, which have values for just its joints, base to tool."""
    seen: dict[str, None] = {}
    publishers, found = Publishers(request.damage), False
    for batch in batches:
        parts, partial, absent = [], [], []
        for messages in (one for one in batch if isinstance(one, JointMessages)):
            if not found and len(seen) < 1000:
                seen.update(dict.fromkeys(messages.names))
            if not (lacking := request.lacking(messages)):
                sender = publishers.number(messages.publisher, messages.frame, messages.names)
                parts.append(_samples(messages, request.joints, sender))
            elif lacking != list(request.joints):
                partial += messages.rows.tolist()
                absent += lacking
        request.damage.add("partial_message", sorted(partial), absent)
        samples = parts[0] if parts else None
        if len(parts) > 1:
            samples = Samples._make(map(np.concatenate, zip(*parts, strict=True)))
            samples = samples.at(np.argsort(samples.rows))
        found |= bool(parts)
        yield samples and publishers.of_driver(samples), batch
    if not found:
        raise request.missing_joints_error(seen)


def _samples(messages: JointMessages, joints: tuple[str, ...], sender: int) -> Samples:
    places, count = [messages.names.index(joint) for joint in joints], len(messages.rows)
    values = np.full((count, 3, len(joints)), np.nan)
    for kind, array in enumerate((messages.position, messages.velocity, messages.effort)):
        if array.shape[1] == len(messages.names):
            values[:, kind] = array[:, places]
    return Samples(messages.rows, np.full(count, sender), messages.received, messages.stamp, values)


class _Clock:
    """Goes by the time of recording where the arm's stamps are zero, or never change.

    Attributes:
        stands: Whether they never change. The first samples decide.
    """

    def __init__(self, damage: Damage) -> None:
        self._damage, self.stands = damage, False
        self._offset: float | None = None  # The arm's clock less the recorder's.

    def stamped(self, samples: Samples) -> Samples:
        rows, _, received, stamp, _ = samples
        is_zero = stamp == 0
        if self._offset is None:
            self.stands = len(stamp) > 1 and bool((stamp == stamp[0]).all())
            is_zero[0] &= len(stamp) > 1 and not 0 < stamp[1] < _CLOCK_START
        if self.stands:
            self._damage.add("unstamped", rows.tolist())
            self._offset = 0.0
            return samples._replace(stamp=received)
        offsets = pl.Series(stamp - received).set(pl.Series(is_zero), None).backward_fill().forward_fill()
        offsets = offsets.fill_null(self._offset or 0.0)
        self._offset = offsets[-1]
        self._damage.add("unstamped", rows[is_zero].tolist())
        # Before a simulated clock has ticked, the recorder has no time either.
        is_timeless = is_zero & (received == 0) & (received[-1] > 0)
        samples = samples._replace(stamp=np.where(is_zero, received + offsets.to_numpy(), stamp))
        return samples.at(~is_timeless) if is_timeless.any() else samples


class _Wrenches:
    """Gives each sample the latest wrench stamped no later than it, and holds it back until that has come.

    Only wrenches recorded at about the same time count, so a clock that restarts cannot mix two runs.
    """

    def __init__(self, damage: Damage, topic: str) -> None:
        self._damage, self._topic, self._stands = damage, topic, False
        self._waiting: pl.DataFrame | None = None
        self._table: Floats = np.empty((0, len(_WRENCH_TABLE)))

    def join(
        self, frame: pl.DataFrame | None, wrenches: list[WrenchMessages], stands: bool
    ) -> Iterator[pl.DataFrame]:
        """Take a batch, and yield the samples that need no later one."""
        self._stands = stands
        self._table = np.vstack([self._table, *(np.column_stack(one[:3]) for one in wrenches)])
        self._table = self._table[np.isfinite(self._table[:, 1])]
        if frame is not None:
            self._waiting = frame if self._waiting is None else pl.concat([self._waiting, frame])
        latest = [one.received[-1] for one in wrenches] + ([] if frame is None else [frame["received"][-1]])
        if latest:
            yield from self.release(max(latest) - MAX_DELIVERY_LAG)
            self._table = self._table[np.abs(self._table[:, 0] - max(latest)) <= 3 * MAX_DELIVERY_LAG]

    def release(self, until: float) -> Iterator[pl.DataFrame]:
        """Yield the samples that were recorded before a time."""
        if (waiting := self._waiting) is None or not waiting.height:
            return
        received, t = waiting["received"].to_numpy(), waiting["t"].to_numpy()
        # A damaged time of recording must hold nothing up.
        is_due = (received < until) | (np.arange(len(t)) < len(t) - BATCH_MESSAGES)
        if not (count := int(np.flatnonzero(is_due).max(initial=-1)) + 1):
            return
        wrench = self._matched(received, t)[:count]
        stale = waiting["row"].to_numpy()[:count][np.isnan(wrench).all(axis=1)]
        self._damage.add("stale_wrench", stale.tolist(), [self._topic])
        self._waiting = waiting[count:]
        yield (
            waiting[:count].drop("received").hstack(pl.from_numpy(wrench, list(WRENCH_COLUMNS), orient="row"))
        )

    def _matched(self, received: Floats, t: Floats) -> Floats:
        """Return the wrench (samples, 6) for samples that were recorded and stamped at these times."""
        offset = t - received
        runs = np.cumsum(np.abs(np.diff(offset, prepend=offset[0])) > MAX_DELIVERY_LAG)
        table = pl.from_numpy(self._table, _WRENCH_TABLE, orient="row")
        arrival, stamp = self._table[:, :2].T
        # Of the samples recorded just before and after a wrench, the one whose clock is more like its own.
        before, after = ((np.searchsorted(received, arrival) + step).clip(0, len(t) - 1) for step in (-1, 0))
        apart = np.abs(stamp - arrival - offset[[before, after]])
        beside = np.where(apart[1] < apart[0], after, before)
        is_unrelated = self._stands | (apart.min(axis=0) > MAX_DELIVERY_LAG)
        if (is_unrelated & (np.abs(arrival - received[beside]) < MAX_DELIVERY_LAG)).any():
            self._damage.remark(
                "wrench_clock",
                "the wrench is not stamped by the arm's clock, so it is matched by the time of recording.",
                "note",
            )
        table = table.with_columns(
            t=np.where(is_unrelated, arrival + offset[beside], stamp), run=runs[beside]
        )
        table = table.sort("t", "received")
        samples = pl.DataFrame({"t": t, "run": runs}).with_row_index().sort("t")
        latest, coming = (
            samples.join_asof(table, on="t", by="run", strategy=way, coalesce=False, check_sortedness=False)
            .sort("index")[["t_right", *WRENCH_COLUMNS]]
            .to_numpy()
            for way in ("backward", "forward")
        )
        # Recordings of two topics never start at one instant: the first wrench also serves just before it.
        found = np.where(np.isnan(latest[:, :1]), coming, latest)
        return np.where(np.abs(found[:, :1] - t[:, None]) <= MAX_WRENCH_AGE, found[:, 1:], np.nan)
