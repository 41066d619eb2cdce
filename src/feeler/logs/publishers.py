"""Telling the arm's driver from other nodes that publish the same joints.

Only ROS 1 bags name the publisher. Elsewhere a second one shows by its frame and its set of joints, or else
by what it sends, and by coming between the driver's messages and not in their place.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from feeler.arrays import Flags, Floats, Ints
from feeler.logs.damage import Damage
from feeler.logs.messages import MAX_DELIVERY_LAG

_LEAST_EFFORT = 1e-9
_LEAST_JUMP = 0.01  # [rad or m]
_FEWEST_RIVALS = 3
_MOST_COPIES = 8  # Of one position; more, and the arm stands.


class Samples(NamedTuple):
    """The arm's messages, in the order of their recording.

    Attributes:
        rows: (samples,), the number of each in its source.
        sender: (samples,), from `Publishers.number`.
        values: (samples, 3, joints): position, velocity and effort.
    """

    rows: Ints
    sender: Ints
    received: Floats
    stamp: Floats
    values: Floats

    def at(self, places: Flags | Ints | slice) -> "Samples":
        """Return some of them."""
        return Samples._make(part[places] for part in self)


class Publishers:
    """Passes over whatever else publishes the arm's joints while its driver is running."""

    def __init__(self, damage: Damage) -> None:
        self._damage, self._main = damage, -1
        self._senders: dict[tuple[str, str, frozenset[str]], int] = {}
        self._position: Floats | None = None

    def number(self, publisher: str, frame: str, names: tuple[str, ...]) -> int:
        """Return a number that is the same for all messages that look as if from one node."""
        key = (publisher, "", frozenset[str]()) if publisher else ("", frame, frozenset(names))
        return self._senders.setdefault(key, len(self._senders))

    def of_driver(self, samples: Samples) -> Samples:
        """Return the next samples without those of other publishers, which are reported."""
        samples = self._of_main_sender(samples)
        traits: dict[str, Callable[[Samples], Flags]] = {
            "with no efforts": _has_no_effort,
            "with no stamps, or the only one with them": _is_oddly_stamped,
            "that repeats the positions": _is_echo,
            "with other positions": self._is_on_other_track,
        }
        for name, trait in traits.items():
            rivals = _intruding(samples.received, trait(samples), is_named=False, margin=0)
            if rivals.sum() >= _FEWEST_RIVALS:
                samples = self._without(samples, rivals, f"one {name}")
        self._position = samples.values[-1, 0]
        return samples

    def _without(self, samples: Samples, rivals: Flags, name: str) -> Samples:
        self._damage.add("several_publishers", samples.rows[rivals].tolist(), [name] * bool(rivals.any()))
        return samples.at(~rivals)

    def _of_main_sender(self, samples: Samples) -> Samples:
        counts = np.bincount(samples.sender, np.where(_has_no_effort(samples), 1e-6, 1), len(self._senders))
        # The choice sticks, or two publishers of one rate would take turns.
        if self._main < 0 or counts[self._main] < 0.5 * counts.max():
            self._main = int(counts.argmax())
        for other in np.argsort(-counts)[:8].tolist():
            if other != self._main and counts[other]:
                publisher, frame, names = list(self._senders)[other]
                both, rivals = np.isin(samples.sender, (self._main, other)), np.zeros(len(samples.rows), bool)
                rivals[both] = _intruding(
                    samples.received[both], samples.sender[both] == other, bool(publisher), 1
                )
                name = publisher or f"with the frame '{frame}' and {len(names)} joints"
                samples = self._without(samples, rivals, name)
        return samples

    def _is_on_other_track(self, samples: Samples) -> Flags:
        """Where the positions jump back and forth, follow two arms, and return the messages of the lesser."""
        q = samples.values[:, 0]
        steps, across = (np.abs(q[span:] - q[:-span]).sum(axis=1) for span in (1, 2))
        spikes = np.flatnonzero(np.minimum(steps[:-1], steps[1:]) > np.maximum(3 * across, _LEAST_JUMP))
        other = np.zeros(len(q), bool)
        if len(spikes) < _FEWEST_RIVALS:
            return other
        ends = q[spikes[0] : spikes[0] + 2].copy()
        if self._position is not None:
            ends = ends[np.argsort(np.abs(ends - self._position).sum(axis=1))]
        for place in np.flatnonzero(np.isfinite(q).all(axis=1)):
            other[place] = track = int(np.abs(ends - q[place]).sum(axis=1).argmin())
            ends[track] = q[place]
        return ~other if other.mean() > (0.5 if self._position is None else 2 / 3) else other


def _has_no_effort(samples: Samples) -> Flags:
    return np.asarray(~(np.abs(samples.values[:, 2]) > _LEAST_EFFORT).any(axis=1))


def _is_oddly_stamped(samples: Samples) -> Flags:
    is_zero = samples.stamp == 0
    return np.asarray(is_zero if is_zero.mean() <= 0.5 else ~is_zero)


def _is_echo(samples: Samples) -> Flags:
    """Return the copies of a moving arm's recent positions, if the pace is steadier without them."""
    q = samples.values[:, 0]
    keys = q @ np.sqrt(np.arange(q.shape[1]) + np.pi)
    _, first, alike, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    echoes = (first[alike] < np.arange(len(q))) & (counts[alike] <= _MOST_COPIES)
    echoes &= samples.received - samples.received[first[alike]] < MAX_DELIVERY_LAG
    if not _FEWEST_RIVALS <= echoes.sum() <= len(q) - _FEWEST_RIVALS:
        return np.zeros(len(q), bool)
    every, own = np.diff(samples.received), np.diff(samples.received[~echoes])
    with_them, without = (np.quantile(np.abs(steps - np.median(steps)), 0.9) for steps in (every, own))
    return np.asarray(echoes & (with_them > max(3 * without, 0.2 * np.median(every))))


def _intruding(received: Floats, suspects: Flags, is_named: bool, margin: float) -> Flags:
    """Return the suspects that came among the others: not after a restart, nor to fill their holes.

    Args:
        received: (messages,) [s].
        suspects: (messages,).
        is_named: Whether they are known to be from another node, so that holes are no excuse.
        margin: So many steps before the first of the others, or after the last, still count as among them.
    """
    if not suspects.any() or len(times := np.sort(received[~suspects])) < 2:
        return np.zeros(len(received), bool)
    steps = np.diff(times)
    step, around = np.median(steps), steps[np.searchsorted(times, received).clip(1, len(times) - 1) - 1]
    outside = np.abs(received - received.clip(times[0], times[-1]))
    among = suspects & (around <= MAX_DELIVERY_LAG) & (outside <= margin * step)
    fills_holes = not is_named and among.any() and np.median(around[among]) > 1.7 * step > 0
    return np.asarray(among & (not fills_holes))
