"""Slow drift of the residual, followed within bounds and not at all during a touch.

A Kalman filter for each channel tracks an offset, for the model's errors, and a factor on the friction, for
the day's temperature.
"""

import math

from feeler.compiled import inlined
from feeler.lanes import Group, Lanes, any_lane, clamp, lanes, square
from feeler.robot.tuning import Uncertainty
from feeler.sensing.baseline import BIAS_TIME, confine
from feeler.sensing.sample import Record, per_joint, reals, tables

_TRACKED = "bias factor bias_variance covariance factor_variance"

FIELDS = (
    per_joint(f"drift {_TRACKED}")
    + tables("old_drift older_drift", 5)  # The tracked five as they were.
    + reals("drift_time memo_time")
)

_NOISE_TIME = 0.15  # [s] over which the smooth residual is correlated.
_FACTOR_SPREAD = 0.15  # Standard deviation of the day's friction against the calibrated.
_FACTOR_TIME = 1800.0  # [s] over which it can change by as much.
_LARGEST_FACTOR = 0.5
_SHORTEST_STEP = 0.0075  # [s]; drift is slow, so a fast log need not follow it at every sample.
_MEMO_TIME = 0.15  # [s]; between this and twice this is unlearnt when a touch is felt.


def set_up(state: Record, uncertainty: Uncertainty) -> None:
    """Write this stage's constants."""
    state["drift"][: len(uncertainty.drift)] = uncertainty.drift
    state["factor_variance"] = _FACTOR_SPREAD**2


@inlined
def restart(state: Record) -> None:
    """Doubt the offsets again, since the arm may be somewhere else, but not the day's friction."""
    for j in lanes(state.channel_count):
        state.bias_variance[j] = max(state.bias_variance[j], square(state.drift[j] / 6))
    commit(state)


@inlined
def follow(state: Record, sample: Record) -> None:
    """Update each channel's offset and friction factor from an untouched sample."""
    step = state.drift_time = state.drift_time + sample.step
    if step < _SHORTEST_STEP:
        return
    state.drift_time = 0.0
    state.memo_time += step
    if state.memo_time >= _MEMO_TIME:
        _memorise(state)
    for j in lanes(state.channel_count):
        noise, friction = state.smooth_noise[j], state.friction[j]
        # A joint that sticks says nothing of its offset.
        trust = square(noise / (noise + square(sample.doubt[j])))
        bias_variance = state.bias_variance[j] + trust * noise * (step * _NOISE_TIME / BIAS_TIME**2)
        factor_variance = min(
            state.factor_variance[j] + step * (_FACTOR_SPREAD**2 / _FACTOR_TIME), _FACTOR_SPREAD**2
        )
        of_bias = bias_variance + friction * state.covariance[j]
        of_factor = state.covariance[j] + friction * factor_variance
        weight = trust / (of_bias + friction * of_factor + noise * (_NOISE_TIME / step))
        news = weight * state.external_smooth[j]
        _move_centre(state, j, state.bias[j] + of_bias * news, state.factor[j] + of_factor * news)
        state.bias_variance[j] = bias_variance - of_bias * of_bias * weight
        state.covariance[j] -= of_bias * of_factor * weight
        state.factor_variance[j] = factor_variance - of_factor * of_factor * weight


@inlined
def _move_centre(state: Record, j: Group, wanted_bias: Lanes, wanted_factor: Lanes) -> None:
    """Set the drift within its bounds. The filters follow at once, or the tracking would overshoot."""
    bias = clamp(wanted_bias, -state.drift[j], state.drift[j])
    factor = clamp(wanted_factor, -_LARGEST_FACTOR, _LARGEST_FACTOR)
    shift = bias - state.bias[j] + (factor - state.factor[j]) * state.friction[j]
    state.bias[j], state.factor[j] = bias, factor
    state.external[j] -= shift
    state.external_smooth[j] -= shift
    state.excess_smooth[j] -= confine(shift, state.excess_smooth[j], 0.0)


@inlined
def _memorise(state: Record) -> None:
    state.memo_time = 0.0
    old = state.old_drift
    for j in lanes(state.channel_count):
        for row in range(len(old)):
            state.older_drift[row][j] = old[row][j]
        old[0][j], old[1][j], old[2][j] = state.bias[j], state.factor[j], state.bias_variance[j]
        old[3][j], old[4][j] = state.covariance[j], state.factor_variance[j]


@inlined
def commit(state: Record) -> None:
    """Keep all that is learnt so far from being unlearnt."""
    for _ in range(2):
        _memorise(state)


@inlined
def unlearn_onset(state: Record) -> None:
    """Take back what was learnt while a touch was rising to its threshold."""
    older = state.older_drift
    for j in lanes(state.channel_count):
        state.bias[j], state.factor[j], state.bias_variance[j] = older[0][j], older[1][j], older[2][j]
        state.covariance[j], state.factor_variance[j] = older[3][j], older[4][j]


@inlined
def could_explain_excess(state: Record) -> bool:
    """Return whether the offsets could take up all of the excess without leaving their bounds."""
    beyond = False
    for j in lanes(state.channel_count):
        bound = state.drift[j] + 2 * math.sqrt(state.smooth_variance[j])
        beyond |= any_lane(abs(state.bias[j] + state.excess_smooth[j]) >= bound)
    return not beyond


@inlined
def absorb_excess(state: Record) -> None:
    """Take what a touch has left behind into the offsets: gears and sensors keep some of a load."""
    for j in lanes(state.channel_count):
        left, noise = (
            confine(state.excess[j], state.excess_smooth[j], 0.0),
            math.sqrt(state.smooth_variance[j]),
        )
        _move_centre(state, j, state.bias[j] + left - clamp(left, -noise, noise), state.factor[j])
        state.forgotten[j] = 2.0
    commit(state)
