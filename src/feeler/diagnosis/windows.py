"""Short windows of a log, and the motion in each."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from feeler.arrays import Flags, Floats, Ints
from feeler.diagnosis.declared import COM, EXPECTED, MASS, moments

_KEPT_MOVING, _KEPT_STANDING = 320, 64
_SETTLING = 0.5  # [s] around a declared change, in which the real one may come.
LEAST_TRAVEL = 2e-3  # [rad or m] in a window that counts as moving.
_LARGEST_VALUE = 1e12
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Windows:
    """A parabola through each window's positions, and its mean effort; (windows, joints) in the log's units.

    Attributes:
        seconds: (windows,), the length of each.
        fresh: (windows,), the share of rows that differ from the one before.
        dq: The slope of `q`, whatever velocity the log has.
        logged_dq: The log's own velocity, averaged to match; NaN if it has none.
        t: (windows,), the middle of each [s].
        number: (windows,), its place among all the log's windows.
        payload: (windows, 4), the mass [kg] and first moment [kg·m] that the flange is known to carry.
        external: The external torque that is known to act [N·m].
        settled: (windows,), false where the tool may touch, or the payload may be changing.
        even: (windows,), true for those of the even sample.
        in_stretch: (windows,), true for those of the whole stretches.
        row_times: (windows, rows), the times of the rows that were averaged [s].
        row_speeds: (windows, rows, joints), the log's own velocity in those rows, as is `row_efforts`.
    """

    seconds: Floats
    fresh: Floats
    q: Floats
    dq: Floats
    ddq: Floats
    logged_dq: Floats
    effort: Floats
    t: Floats
    number: Ints
    payload: Floats
    external: Floats
    settled: Flags
    even: Flags
    in_stretch: Flags
    row_times: Floats
    row_speeds: Floats
    row_efforts: Floats

    def __len__(self) -> int:
        return len(self.q)

    def __getitem__(self, rows: Flags | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def moving(self) -> Flags:
        """(windows,), true where some joint travels."""
        return np.asarray((np.abs(self.dq) * self.seconds[:, None] > LEAST_TRAVEL).any(axis=1))


def spread_ranks(numbers: Ints) -> Floats:
    """Return ranks from 0 to 1. The golden ratio spreads them evenly, and cannot keep step with a cycle."""
    return np.asarray(numbers * _GOLDEN % 1)


def even_sample(numbers: Ints, moving: Flags) -> Flags:
    """Choose windows evenly over the log: some hundred moving ones, and fewer that stand."""
    ranked, chosen = np.argsort(spread_ranks(numbers)), np.zeros(len(numbers), bool)
    chosen[np.r_[ranked[moving[ranked]][:_KEPT_MOVING], ranked[~moving[ranked]][:_KEPT_STANDING]]] = True
    return chosen


def thinned(windows: Windows) -> Windows:
    """Return as many of the windows as the even sample has."""
    return windows[even_sample(windows.number, windows.moving)]


def velocity_weights(t: Floats) -> Floats:
    """Return the weights (windows, 1, rows) under which the mean velocity is a parabola's slope."""
    x = 2 * (t - t[:, :1]) / (t[:, -1:] - t[:, :1]) - 1
    bell = (1 - x * x)[:, None] + 0.1
    return np.asarray(bell / bell.sum(axis=2, keepdims=True))


def effort_weights(t: Floats) -> Floats:
    """Return the weights (windows, 1, rows) under which the mean acceleration is a parabola's curvature."""
    squares = velocity_weights(t) ** 2
    return np.asarray(squares / squares.sum(axis=2, keepdims=True))


def summarise(rows: Floats, numbers: Ints, calm: Floats, even: Flags, in_stretch: Flags) -> Windows:
    """Return the sound ones of the windows whose rows (windows, rows, columns) a `Sampler` has picked."""
    cuts = (rows.shape[2] - 7) // 4 * np.arange(1, 4)
    q, _, effort, declared = np.split(rows[..., 2:], cuts, axis=2)
    steps = np.diff(rows[..., 0])
    sound = ((np.abs(q) < _LARGEST_VALUE) & (np.abs(effort) < _LARGEST_VALUE)).all(axis=(1, 2))
    sound &= (np.abs(declared) < _LARGEST_VALUE).all(axis=(1, 2))
    span = steps.sum(axis=1)
    sound &= (
        (steps >= 0).all(axis=1) & (steps.max(axis=1) < 0.4 * span) & (span > 1e-6) & (span < _LARGEST_VALUE)
    )
    rows, span = rows[sound], span[sound]
    q, dq, effort, declared = np.split(rows[..., 2:], cuts, axis=2)
    half = span[:, None] / 2
    x = (rows[..., 0] - rows[:, :1, 0]) / half - 1
    powers = np.stack([np.ones_like(x), x, x * x], axis=1)
    parabola = np.linalg.solve(powers @ powers.mT, powers @ q)
    # A wrapped angle or a jump leaves the parabola far behind.
    slack = 0.2 * np.ptp(q, axis=1).max(axis=1, initial=0) + 0.01
    smooth = np.abs(powers.mT @ parabola - q).max(axis=(1, 2), initial=0) < slack
    for_velocity, for_effort = velocity_weights(rows[..., 0]), effort_weights(rows[..., 0])
    windows = Windows(
        span,
        rows[..., 1].mean(axis=1),
        parabola[:, 0],
        parabola[:, 1] / half,
        2 * parabola[:, 2] / half**2,
        (for_velocity @ dq)[:, 0],
        (for_effort @ effort)[:, 0],
        rows[:, 0, 0] + span / 2,
        numbers[sound],
        moments(declared[:, 0, MASS], declared[:, 0, COM]),
        (for_effort @ declared[..., EXPECTED])[:, 0],
        (calm[sound] - 1) * span >= _SETTLING,
        even[sound],
        in_stretch[sound],
        rows[..., 0],
        dq,
        effort,
    )
    return windows[smooth]
