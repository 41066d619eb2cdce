"""What the residual of an untouched arm may be right now, and how much of it is left beyond that.

Three things are allowed for. A joint at rest or reversing holds any torque within its stiction band. Model
errors and the day's friction move the residual slowly, which `drift` follows. What remains is noise, whose
variance follows speed, acceleration and recent vibration.
"""

import math

from feeler.arrays import Floats
from feeler.compiled import decay, inlined
from feeler.lanes import Group, Lanes, clamp, lanes, square, where
from feeler.robot.friction import SLIDING_SPEED
from feeler.robot.tuning import Uncertainty
from feeler.sensing.sample import NOISE_TERMS, Record, per_joint, reals, tables

FIELDS = (
    tables("fast_weights smooth_weights", len(NOISE_TERMS) + 1)
    + per_joint("stiction tried_speed per_untried_speed payload_doubt")
    + per_joint("speed stuck")  # Filtered velocity; from 0, surely sliding, to 1, friction unknown.
    + per_joint("forgotten")  # The share of the stiction by which pre-sliding may have lost track.
    + per_joint("centre external external_smooth")  # The drift, and the external torque without it.
    + per_joint("band")  # The band-pass residual, with the lag of `external`.
    + per_joint("floor ceiling")  # The span of `external` that friction could explain.
    + per_joint("spike excess excess_smooth")  # What lies outside it: as is, confirmed, and filtered.
    + per_joint("fast_variance smooth_variance smooth_noise slow_gravity trend vibration")
    + reals("holding_error watched_time watched_samples payload_time")
    + reals("shares_step speed_share quick_share gravity_share largest_step")  # For the last time step.
)

BIAS_TIME = 0.7
"""The time [s] in which a channel's offset is followed."""

_STICKING_SPEED = 0.012  # [rad/s]
_CREEP_SPEED = 0.1  # [rad/s] under which gear ripple is too slow to be filtered out.
_BREAKAWAY_TRAVEL = 2e-3  # [rad]; a hunting joint slips less than this.
_FASTEST_RELEASE = 40.0  # [1/s], slower than the low-pass observer forgets.
_SPEED_GAIN = 200.0  # [1/s]
_QUICK_GAIN = 500.0  # [1/s]; takes encoder steps out of fast logs, and leaves slow logs alone.
_HOLDING_TIME = 10.0  # [s]
_LOAD_MARGIN = 1.1  # Of stiction over sliding friction, in its load-dependent part.
_VIBRATION_TIME = 0.4  # [s]
_SHARE_IN_TOUCH = 0.1
_LARGEST_STEP = 2.0  # Standard deviations by which the excess may grow in one sample at 100 Hz.


def set_up(state: Record, uncertainty: Uncertainty) -> None:
    """Write this stage's constants."""
    count = len(uncertainty.drift)
    state["stiction"][:count] = uncertainty.stiction
    state["tried_speed"][:count] = [1.2 * speed for speed in uncertainty.top_speed]
    state["per_untried_speed"][:count] = [1 / (speed + SLIDING_SPEED) for speed in uncertainty.top_speed]
    for key, channel in (("fast_weights", uncertainty.fast), ("smooth_weights", uncertainty.smooth)):
        state[key][0] = 1.0  # Spare lanes divide by it.
        state[key].T[:count] = channel.variance
    state["holding_error"] = uncertainty.holding_error


@inlined
def restart(state: Record, sample: Record) -> None:
    """Forget the recent past, but not what is known of the noise."""
    for j in lanes(state.channel_count):
        state.speed[j], state.stuck[j], state.slow_gravity[j] = sample.dq[j], 1.0, sample.gravity[j]
        state.external[j] = state.external_smooth[j] = state.band[j] = state.trend[j] = 0.0
        state.forgotten[j] = 2.0
        state.spike[j] = state.excess[j] = state.excess_smooth[j] = 0.0


@inlined
def find_excess(state: Record, sample: Record) -> None:
    """Set the external torque, the span that an untouched arm could give it, and the excess over that."""
    if state.shares_step != state.filter_step:
        step = state.shares_step = state.filter_step
        state.speed_share, state.quick_share = 1 - decay(_SPEED_GAIN * step), 1 - decay(_QUICK_GAIN * step)
        state.gravity_share = step / (step + BIAS_TIME)
        state.largest_step = _LARGEST_STEP * math.sqrt(max(1.0, 0.01 / step))
    for j in lanes(state.channel_count):
        _follow_sticking(state, sample, j)
        _find_span(state, sample, j)
        _find_variances(state, sample, j)
        state.centre[j] = state.bias[j] + state.factor[j] * state.friction[j]
        state.external[j] += state.quick_share * (sample.low_pass[j] - state.centre[j] - state.external[j])
        state.band[j] += state.quick_share * (sample.band_pass[j] - state.band[j]) + 1e-100
        external = state.external[j]
        state.external_smooth[j] += state.smooth_share * (external - state.external_smooth[j]) + 1e-100
        # A jerk of a flexible joint spikes for one sample; a touch is still there at the next.
        spike = external - clamp(external, state.floor[j], state.ceiling[j])
        excess = confine(spike, state.spike[j], state.largest_step * math.sqrt(state.fast_variance[j]))
        state.spike[j], state.excess[j], sample.fast[j] = spike, excess, spike
        state.excess_smooth[j] += state.smooth_share * (excess - state.excess_smooth[j]) + 1e-100
        sample.smooth[j] = state.excess_smooth[j]
    state.payload_time = max(0.0, state.payload_time - sample.step)


@inlined
def _follow_sticking(state: Record, sample: Record, j: Group) -> None:
    before = state.speed[j]
    velocity = state.speed[j] = before + state.speed_share * (sample.dq[j] - before) + 1e-100
    speed = sample.speed[j] = abs(velocity)
    release = decay(min(speed * (1 / _BREAKAWAY_TRAVEL), _FASTEST_RELEASE) * sample.step)
    stuck = max(state.stuck[j] * release, decay(square(speed * (1 / _STICKING_SPEED))))
    stuck = state.stuck[j] = where((velocity * before <= 0) | (velocity * sample.dq[j] < 0), 1.0, stuck)
    sample.creep[j] = (1 - stuck) * decay(speed * (1 / _CREEP_SPEED))
    # Pre-sliding tells where in its band a joint has stopped, less surely the longer it rests.
    forgotten = min(2.0, state.forgotten[j] + stuck * (sample.step * (1 / _HOLDING_TIME)))
    state.forgotten[j] = where(stuck > 0.05, forgotten, 0.0)


@inlined
def _find_span(state: Record, sample: Record, j: Group) -> None:
    hold = state.stiction[j] + _LOAD_MARGIN * state.load[j] * abs(sample.gravity[j])
    hold *= 1 + max(0.0, -state.factor[j])
    untried = clamp((sample.speed[j] - state.tried_speed[j]) * state.per_untried_speed[j], 0.0, 1.0)
    doubt = untried * (hold + 0.3 * abs(state.friction[j]))
    doubt += sample.clock_doubt * state.low_gain[j] * abs(sample.momentum[j])
    if state.payload_time > 0:
        doubt += state.payload_doubt[j]
    dry, error = state.dry[j] * (1 - state.factor[j]), (state.holding_error + state.forgotten[j]) * hold
    floor = state.stuck[j] * clamp(dry - hold, -error, 0.0) - doubt
    ceiling = state.stuck[j] * clamp(dry + hold, 0.0, error) + doubt
    # The span opens at once, and closes with the lag that `external` has.
    state.floor[j] = min(floor, state.floor[j] + state.quick_share * (floor - state.floor[j]) - 1e-100)
    state.ceiling[j] = max(
        ceiling, state.ceiling[j] + state.quick_share * (ceiling - state.ceiling[j]) + 1e-100
    )
    sample.doubt[j] = 0.5 * (state.ceiling[j] - state.floor[j])


@inlined
def _find_variances(state: Record, sample: Record, j: Group) -> None:
    friction = state.friction[j]
    untracked = state.bias_variance[j] + friction * (
        2 * state.covariance[j] + friction * state.factor_variance[j]
    )
    state.slow_gravity[j] += state.gravity_share * (sample.gravity[j] - state.slow_gravity[j]) + 1e-100
    sample.load_swing[j] = square(state.inertial[j]) + square(sample.gravity[j] - state.slow_gravity[j])
    sample.vibration[j] = state.vibration[j]
    state.smooth_noise[j] = _noise(state.smooth_weights, sample, j)
    state.fast_variance[j] = _noise(state.fast_weights, sample, j) + untracked
    state.smooth_variance[j] = state.smooth_noise[j] + untracked


@inlined
def _noise(weights: Floats, sample: Record, j: Group) -> Lanes:
    """Return the weighted sum of 1 and the `NOISE_TERMS`."""
    of_motion = weights[1][j] * sample.speed[j] + weights[2][j] * sample.creep[j]
    of_load = weights[3][j] * sample.load_swing[j] + weights[4][j] * sample.vibration[j]
    return weights[0][j] + of_motion + of_load


@inlined
def follow_vibration(state: Record, sample: Record, is_touched: bool) -> None:
    """Average the square of what neither a level nor a ramp explains."""
    state.watched_time += sample.step
    state.watched_samples += 1
    share = min(1.0, sample.step / min(_VIBRATION_TIME, state.watched_time))
    # A touch's own rise and fall are no vibration, but a lasting alarm may be.
    share *= _SHARE_IN_TOUCH if is_touched else 1.0
    # Until the noise of this log is known, nothing in it is an outlier.
    outlier = 6.0 if is_ready(state) else 1e6
    for j in lanes(state.channel_count):
        change = state.spike[j] - state.excess_smooth[j]
        state.trend[j] += state.smooth_share * (change - state.trend[j]) + 1e-100
        power = min(square(change - state.trend[j]), outlier * state.fast_variance[j])
        state.vibration[j] += share * (power - state.vibration[j]) + 1e-100


@inlined
def is_ready(state: Record) -> bool:
    """Return whether enough of the log has passed to know its noise."""
    return bool(state.watched_time > 0.03 and state.watched_samples > 3)


@inlined
def confine(value: Lanes, bound: Lanes, slack: Lanes) -> Lanes:
    """Return `value`, held between zero and `bound`, give or take `slack`."""
    return clamp(value, min(0.0, bound) - slack, max(0.0, bound) + slack)
