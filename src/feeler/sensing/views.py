"""Views of a touch: the pose and the external torque, averaged over the spans in which it is strongest.

Locating needs a torque and the pose at which it acted. The arm moves during a long push, so a view is short,
and an event keeps several.
"""

import math

from feeler.compiled import decay, inlined
from feeler.lanes import lanes, square, total
from feeler.sensing.sample import Record, per_joint, reals, tables

VIEWS = 6

OF_EPISODE = [
    ("view_weights", "f8", VIEWS),  # ∫ size² dt; zero for a view that is not in use.
    *tables("view_q view_torque view_variance", VIEWS),
    *per_joint("sharp_peak"),  # Nearly unfiltered: the observer takes a third off a short hit.
]

FIELDS = per_joint("sum_q sum_torque sum_variance sharp") + reals(
    "view_time sum_weight sum_square lagged_size sharp_size"
)

_VIEW_TIME = 0.1  # [s]
_SHARP_GAIN = 400.0  # [1/s]


@inlined
def begin(state: Record, episode: Record) -> None:
    """Start an event with no views."""
    for view in range(VIEWS):
        episode.view_weights[view] = 0.0
    state.lagged_size = state.sharp_size = 0.0
    for j in lanes(state.channel_count):
        state.sharp[j] = episode.sharp_peak[j] = state.external[j]
    _clear(state)


@inlined
def _clear(state: Record) -> None:
    state.view_time = state.sum_weight = state.sum_square = 0.0
    for j in lanes(state.channel_count):
        state.sum_q[j] = state.sum_torque[j] = state.sum_variance[j] = 0.0


@inlined
def follow(state: Record, episode: Record, sample: Record) -> None:
    """Add a sample, weighted by its size, which is the best filter for a pulse in noise."""
    size, along, share = 1e-60, 0.0, 1 - decay(_SHARP_GAIN * sample.step)
    for j in lanes(state.channel_count):
        state.sharp[j] += share * (sample.raw[j] - state.centre[j] - state.sharp[j])
        size += total(square(state.spike[j]))
        along += total(state.sharp[j] * state.spike[j])
    size = math.sqrt(size)
    if along > state.sharp_size * size:
        state.sharp_size = along / size
        for j in lanes(state.channel_count):
            episode.sharp_peak[j] = state.sharp[j]
    # The filtered torque is older than the pose. Its mean age times its size is the filter applied again.
    state.lagged_size += state.low_share[0] * (size - state.lagged_size)
    aged = state.lagged_size / state.low_gain[0] + size * sample.step * (1 / state.quick_share - 1)
    weight = size * sample.step
    for j in lanes(state.channel_count):
        state.sum_q[j] += weight * (size * sample.q[j] - aged * state.speed[j])
        state.sum_torque[j] += weight * (state.external[j] - 0.5 * (state.floor[j] + state.ceiling[j]))
        state.sum_variance[j] += weight * (state.smooth_variance[j] + square(sample.doubt[j]) * (1 / 3))
    state.sum_weight += weight
    state.sum_square += weight * size
    state.view_time += sample.step
    if state.view_time >= _VIEW_TIME:
        keep(state, episode)


@inlined
def keep(state: Record, episode: Record) -> None:
    """End the open view, and let it replace the weakest if it is stronger."""
    weakest = 0
    for view in range(VIEWS):
        if episode.view_weights[view] < episode.view_weights[weakest]:
            weakest = view
    if state.sum_square > episode.view_weights[weakest]:
        episode.view_weights[weakest] = state.sum_square
        for j in lanes(state.channel_count):
            episode.view_q[weakest][j] = state.sum_q[j] / state.sum_square
            episode.view_torque[weakest][j] = state.sum_torque[j] / state.sum_weight
            episode.view_variance[weakest][j] = state.sum_variance[j] / state.sum_weight
    _clear(state)
