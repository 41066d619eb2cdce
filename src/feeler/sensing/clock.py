"""The time that really passed between two samples, found causally.

A controller samples on an even clock, but a recording computer stamps the samples with jitter, and
differencing across that jitter looks like a hit. Other logs really are uneven. The arm's own motion tells
which: the clock that makes its travel per second steadier is the true one.
"""

import numpy as np

from feeler.compiled import inlined
from feeler.sensing.sample import Record, integers, reals

FIELDS = (
    reals("period phase jitter pending_ticks")  # The even clock, fitted to the stamps.
    + reals("stamped_step even_step stamped_misfit even_misfit")  # The two candidates, and their records.
    + integers("clock_samples")
)

_LONGEST_MEMORY = 2000  # Samples; a shorter one would let jitter into the period.
_MISFIT_MEMORY = 0.5  # [s]
_CLEAR_TRAVEL = 2e-4  # [rad] per sample, above which encoder steps cannot fake a lost sample.


@inlined
def follow_stamp(state: Record, interval: float, ticks: float) -> None:
    """Update the even clock with a row `interval` [s] and `ticks` periods after the last."""
    state.clock_samples = min(state.clock_samples + 1, _LONGEST_MEMORY)
    if state.clock_samples == 1:
        state.period, state.phase, state.jitter = interval, 0.0, 0.0
        return
    # A least-squares line through the stamps, in recursive form.
    count = state.clock_samples + 1
    share = 1 / (count * (count + 1))
    error = state.phase + interval - ticks * state.period
    error = max(-3 * state.period, min(3 * state.period, error))
    state.period = max(state.period + 6 * share * error / ticks, 0.5 * state.period)
    state.phase = error * (1 - (4 * count - 2) * share)
    state.jitter += (abs(error) - state.jitter) * max((count + 1) * share * 2, 0.02)


@inlined
def true_step(state: Record, stamped: float, interval: float, ratio: float, travel: float) -> float:
    """Return the time [s] since the last new sample.

    Args:
        state: The sensor's state.
        stamped: That time by the stamps.
        interval: The time since the last row, which may have been a repeat.
        ratio: This step over the last by the joints' travel, or with measured velocity, the step itself.
        travel: The squared distance that `ratio` rests on [rad²].
    """
    period, rows = state.period, state.pending_ticks + 1
    if rows == 1 and abs(stamped - period) < 1e-3 * period and state.jitter < 1e-3 * period:
        follow_stamp(state, interval, 1.0)
        state.stamped_step = state.even_step = stamped
        return stamped
    by_stamps = ratio if state.has_velocity else ratio * state.stamped_step
    by_even = ratio if state.has_velocity else ratio * state.even_step
    ticks = rows
    if state.clock_samples > 4:
        ticks = max(rows, np.floor(stamped / period - 0.5))
        by_motion = np.floor(by_even / period + 0.5)
        if travel > _CLEAR_TRAVEL**2 and 1 <= by_motion < stamped / period + 0.9:
            ticks = by_motion
    follow_stamp(state, interval, max(1.0, ticks - rows + 1))
    even = ticks * state.period
    forget = min(1.0, stamped / _MISFIT_MEMORY)
    state.stamped_misfit += forget * (travel * min(abs(by_stamps - stamped), period) - state.stamped_misfit)
    state.even_misfit += forget * (travel * min(abs(by_even - even), period) - state.even_misfit)
    state.stamped_step, state.even_step, state.pending_ticks = stamped, even, 0.0
    return stamped if state.stamped_misfit < 0.7 * state.even_misfit else even


@inlined
def clock_doubt(state: Record) -> float:
    """Return how far the period may move at the next sample, as a share of it. It fades as 1/n²."""
    if state.has_velocity or state.clock_samples == 0:
        return 0.0
    return float(20 * state.jitter / (state.period * (state.clock_samples + 1) ** 2))
