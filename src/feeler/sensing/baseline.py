"""What the residual of an untouched arm may be right now, and how much of it is left beyond that.

Three things are allowed for. A joint at rest or reversing holds any torque within its stiction band. Model
errors and the day's friction move the residual slowly: a Kalman filter per joint tracks an offset and a
friction factor, within bounds, and stands still during a touch. What remains is noise, whose variance follows
speed, acceleration and recent vibration.
"""

from feeler.compiled import decay, inlined
from feeler.robot.friction import SLIDING_SPEED
from feeler.robot.tuning import Uncertainty
from feeler.sensing.clock import clock_doubt
from feeler.sensing.sample import NOISE_TERMS, Record, per_joint, reals, tables

_TRACKED = "bias factor bias_variance covariance factor_variance"

FIELDS = (
    tables("fast_weights smooth_weights", len(NOISE_TERMS) + 1)
    + per_joint("stiction drift top_speed payload_doubt")
    + per_joint("speed stuck")  # Filtered velocity; from 0, surely sliding, to 1, friction unknown.
    + per_joint("forgotten")  # The share of the stiction by which pre-sliding may have lost track.
    + per_joint(_TRACKED)
    + tables("old_drift older_drift", 5)  # Those five as they were.
    + per_joint("centre external external_smooth")  # The drift, and the external torque without it.
    + per_joint("band")  # The band-pass residual, with the lag of `external`.
    + per_joint("floor ceiling")  # The span of `external` that friction could explain.
    + per_joint("spike excess excess_smooth")  # What lies outside it: as is, confirmed, and filtered.
    + per_joint("fast_variance smooth_variance slow_gravity trend vibration")
    + reals("holding_error watched_time watched_samples payload_time drift_time memo_time")
)

_STICKING_SPEED = 0.012  # [rad/s]
_CREEP_SPEED = 0.1  # [rad/s] under which gear ripple is too slow to be filtered out.
_BREAKAWAY_TRAVEL = 2e-3  # [rad]; a hunting joint slips less than this.
_FASTEST_RELEASE = 40.0  # [1/s], slower than the low-pass observer forgets.
_SPEED_GAIN = 200.0  # [1/s]
_QUICK_GAIN = 500.0  # [1/s]; takes encoder steps out of fast logs, and leaves slow logs alone.
_HOLDING_TIME = 10.0  # [s]
_LOAD_MARGIN = 1.1  # Of stiction over sliding friction, in its load-dependent part.
_NOISE_TIME = 0.15  # [s] over which the smooth residual is correlated.
_BIAS_TIME = 0.7  # [s] in which the offset is followed.
_FACTOR_SPREAD = 0.15  # Standard deviation of the day's friction against the calibrated.
_FACTOR_TIME = 1800.0  # [s] over which it can change by as much.
_LARGEST_FACTOR = 0.5
_DRIFT_STEP = 0.0075  # [s]; drift is slow, so a fast log need not follow it at every sample.
_MEMO_TIME = 0.15  # [s]; between this and twice this is unlearnt when a touch is felt.
_VIBRATION_TIME = 0.4  # [s]
_SHARE_IN_TOUCH = 0.1
_LARGEST_STEP = 2.0  # Standard deviations by which the excess may grow in one sample at 100 Hz.


def set_up(state: Record, uncertainty: Uncertainty) -> None:
    """Write this stage's constants."""
    count = len(uncertainty.drift)
    for key in ("stiction", "drift", "top_speed"):
        state[key][:count] = getattr(uncertainty, key)
    for key, channel in (("fast_weights", uncertainty.fast), ("smooth_weights", uncertainty.smooth)):
        state[key][0] = 1.0  # Spare lanes divide by it.
        state[key].T[:count] = channel.variance
    state["bias_variance"] = (state["drift"] / 6) ** 2
    state["holding_error"] = uncertainty.holding_error
    state["factor_variance"] = _FACTOR_SPREAD**2
    state["old_drift"] = state["older_drift"] = [state[key] for key in _TRACKED.split()]


@inlined
def restart(state: Record, sample: Record) -> None:
    """Forget the recent past, but not what is known of the day's friction and the noise."""
    for j in range(state.joint_count):
        state.speed[j], state.stuck[j], state.slow_gravity[j] = sample.dq[j], 1.0, sample.gravity[j]
        state.bias_variance[j] = max(state.bias_variance[j], (state.drift[j] / 6) ** 2)
        state.external[j] = state.external_smooth[j] = state.band[j] = state.trend[j] = 0.0
        state.forgotten[j] = 2.0
        state.spike[j] = state.excess[j] = state.excess_smooth[j] = 0.0


@inlined
def _variance(weights: Record, sample: Record, j: int) -> float:
    """Return the weighted sum of 1 and the `NOISE_TERMS`."""
    of_motion = weights[1, j] * sample.speed[j] + weights[2, j] * sample.creep[j]
    of_load = weights[3, j] * sample.load_swing[j] + weights[4, j] * sample.vibration[j]
    return float(weights[0, j] + of_motion + of_load)


@inlined
def find_excess(state: Record, sample: Record) -> None:
    """Set the external torque, the span that an untouched arm could give it, and the excess over that."""
    step, smooth_share = sample.step, state.smooth_share
    speed_share = 1 - decay(_SPEED_GAIN * step)
    gravity_share = step / (step + _BIAS_TIME)
    timing, holding_error = clock_doubt(state), state.holding_error
    largest_step = _LARGEST_STEP * max(1.0, 0.01 / step) ** 0.5
    quick_share = 1 - decay(_QUICK_GAIN * step)
    changing = 1.0 if state.payload_time > 0 else 0.0
    state.payload_time = max(0.0, state.payload_time - step)
    for j in range(state.lanes):
        before = state.speed[j]
        velocity = state.speed[j] = before + speed_share * (sample.dq[j] - before) + 1e-100
        speed = sample.speed[j] = abs(velocity)
        release = decay(min(speed * (1 / _BREAKAWAY_TRAVEL), _FASTEST_RELEASE) * step)
        stuck = max(state.stuck[j] * release, decay((speed * (1 / _STICKING_SPEED)) ** 2))
        stuck = state.stuck[j] = 1.0 if velocity * before <= 0 or velocity * sample.dq[j] < 0 else stuck
        sample.creep[j] = (1 - stuck) * decay(speed * (1 / _CREEP_SPEED))
        hold = state.stiction[j] + _LOAD_MARGIN * state.load[j] * abs(sample.gravity[j])
        hold *= 1 + max(0.0, -state.factor[j])
        untried = min(1.0, max(0.0, speed - 1.2 * state.top_speed[j]) / (state.top_speed[j] + SLIDING_SPEED))
        doubt = untried * (hold + 0.3 * abs(state.friction[j])) + changing * state.payload_doubt[j]
        doubt += timing * state.low_gain[j] * abs(sample.momentum[j])
        dry = state.dry[j] * (1 - state.factor[j])
        # Pre-sliding tells where in its band a joint has stopped, less surely the longer it rests.
        forgotten = state.forgotten[j] + stuck * step * (1 / _HOLDING_TIME)
        forgotten = state.forgotten[j] = min(2.0, forgotten) if stuck > 0.05 else 0.0
        error = (holding_error + forgotten) * hold
        floor = stuck * max(-error, min(0.0, dry - hold)) - doubt
        ceiling = stuck * min(error, max(0.0, dry + hold)) + doubt
        # The span opens at once, and closes with the lag that `external` has.
        state.floor[j] = min(floor, state.floor[j] + quick_share * (floor - state.floor[j]) - 1e-100)
        state.ceiling[j] = max(
            ceiling, state.ceiling[j] + quick_share * (ceiling - state.ceiling[j]) + 1e-100
        )
        sample.doubt[j] = 0.5 * (state.ceiling[j] - state.floor[j])
    for j in range(state.lanes):
        friction = state.friction[j]
        state.centre[j] = state.bias[j] + state.factor[j] * friction
        external = state.external[j] + quick_share * (
            sample.low_pass[j] - state.centre[j] - state.external[j]
        )
        state.external[j] = external
        state.band[j] += quick_share * (sample.band_pass[j] - state.band[j]) + 1e-100
        state.external_smooth[j] += smooth_share * (external - state.external_smooth[j]) + 1e-100
        untracked = state.bias_variance[j] + friction * (
            2 * state.covariance[j] + friction * state.factor_variance[j]
        )
        state.slow_gravity[j] += gravity_share * (sample.gravity[j] - state.slow_gravity[j]) + 1e-100
        sample.load_swing[j] = state.inertial[j] ** 2 + (sample.gravity[j] - state.slow_gravity[j]) ** 2
        sample.vibration[j] = state.vibration[j]
        fast, smooth = _variance(state.fast_weights, sample, j), _variance(state.smooth_weights, sample, j)
        state.fast_variance[j], state.smooth_variance[j] = fast + untracked, smooth + untracked
        # A jerk of a flexible joint spikes for one sample; a touch is still there at the next.
        spike = external - max(state.floor[j], min(state.ceiling[j], external))
        excess = confine(spike, state.spike[j], largest_step * fast**0.5)
        state.spike[j], state.excess[j], sample.fast[j] = spike, excess, spike
        state.excess_smooth[j] += smooth_share * (excess - state.excess_smooth[j]) + 1e-100
        sample.smooth[j] = state.excess_smooth[j]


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
    smooth_share = state.smooth_share
    for j in range(state.lanes):
        change = state.spike[j] - state.excess_smooth[j]
        state.trend[j] += smooth_share * (change - state.trend[j]) + 1e-100
        power = min((change - state.trend[j]) ** 2, outlier * state.fast_variance[j])
        state.vibration[j] += share * (power - state.vibration[j]) + 1e-100


@inlined
def is_ready(state: Record) -> bool:
    """Return whether enough of the log has passed to know its noise."""
    return bool(state.watched_time > 0.03 and state.watched_samples > 3)


@inlined
def follow_drift(state: Record, sample: Record) -> None:
    """Update each joint's offset and friction factor from an untouched sample."""
    step = state.drift_time = state.drift_time + sample.step
    if step < _DRIFT_STEP:
        return
    state.drift_time = 0.0
    state.memo_time += step
    if state.memo_time >= _MEMO_TIME:
        _memorise(state)
    per_step = _NOISE_TIME / step
    for j in range(state.lanes):
        noise = _variance(state.smooth_weights, sample, j)
        friction = state.friction[j]
        # A joint that sticks says nothing of its offset.
        trust = noise / (noise + sample.doubt[j] ** 2)
        trust *= trust
        bias_variance = state.bias_variance[j] + trust * noise * step * (_NOISE_TIME / _BIAS_TIME**2)
        factor_variance = min(
            state.factor_variance[j] + step * (_FACTOR_SPREAD**2 / _FACTOR_TIME), _FACTOR_SPREAD**2
        )
        of_bias = bias_variance + friction * state.covariance[j]
        of_factor = state.covariance[j] + friction * factor_variance
        weight = trust / (of_bias + friction * of_factor + noise * per_step)
        bias = state.bias[j] + of_bias * weight * state.external_smooth[j]
        factor = state.factor[j] + of_factor * weight * state.external_smooth[j]
        _move_centre(state, j, bias, factor)
        state.bias_variance[j] = bias_variance - of_bias * of_bias * weight
        state.covariance[j] -= of_bias * of_factor * weight
        state.factor_variance[j] = factor_variance - of_factor * of_factor * weight


@inlined
def _move_centre(state: Record, j: int, bias: float, factor: float) -> None:
    """Set a joint's drift within its bounds. The filters follow at once, or the tracking would overshoot."""
    bias = max(-state.drift[j], min(state.drift[j], bias))
    factor = max(-_LARGEST_FACTOR, min(_LARGEST_FACTOR, factor))
    shift = bias - state.bias[j] + (factor - state.factor[j]) * state.friction[j]
    state.bias[j], state.factor[j] = bias, factor
    state.external[j] -= shift
    state.external_smooth[j] -= shift
    state.excess_smooth[j] -= confine(shift, state.excess_smooth[j])


@inlined
def _memorise(state: Record) -> None:
    state.memo_time = 0.0
    old = state.old_drift
    for j in range(state.joint_count):
        for row in range(len(old)):
            state.older_drift[row, j] = old[row, j]
        old[0, j], old[1, j], old[2, j] = state.bias[j], state.factor[j], state.bias_variance[j]
        old[3, j], old[4, j] = state.covariance[j], state.factor_variance[j]


@inlined
def unlearn_onset(state: Record) -> None:
    """Take back what was learnt while a touch was rising to its threshold."""
    older = state.older_drift
    for j in range(state.joint_count):
        state.bias[j], state.factor[j], state.bias_variance[j] = older[0, j], older[1, j], older[2, j]
        state.covariance[j], state.factor_variance[j] = older[3, j], older[4, j]


@inlined
def is_only_drift(state: Record) -> bool:
    """Return whether the offsets could take up all of the excess without leaving their bounds."""
    within = True
    for j in range(state.joint_count):
        within &= (
            abs(state.bias[j] + state.excess_smooth[j]) < state.drift[j] + 2 * state.smooth_variance[j] ** 0.5
        )
    return within


@inlined
def absorb_excess(state: Record) -> None:
    """Take what a touch has left behind into the offsets: gears and sensors keep some of a load."""
    for j in range(state.joint_count):
        left = confine(state.excess[j], state.excess_smooth[j])
        left -= confine(
            left, 0.0, state.smooth_variance[j] ** 0.5
        )  # That much may be noise, or the touch's tail.
        _move_centre(state, j, state.bias[j] + left, state.factor[j])
        state.forgotten[j] = 2.0
    for _ in range(2):  # Nothing from before the touch may come back.
        _memorise(state)


@inlined
def confine(value: float, bound: float, slack: float = 0.0) -> float:
    """Return `value`, held between zero and `bound`, give or take `slack`."""
    return max(min(0.0, bound) - slack, min(max(0.0, bound) + slack, value))
