"""Whether a sample is touched, and whether the touch is a hit: by the default method, or by section 2.6."""

import math

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import decay, inlined
from feeler.lanes import any_lane, lanes, square, total, where
from feeler.robot.model import MAX_CHANNELS, Robot
from feeler.robot.tuning import FixedThresholds, Uncertainty
from feeler.sensing import baseline, drift
from feeler.sensing.defaults import channel_levers
from feeler.sensing.sample import (
    COLLISION,
    CONTACT,
    DISTURBANCE,
    NORMAL,
    Record,
    integers,
    per_joint,
    reals,
    tables,
)

FIELDS = (
    tables("fast_precision smooth_precision", MAX_CHANNELS)
    + per_joint("fast_scale smooth_scale")  # Each joint's threshold alone, in standard deviations.
    + per_joint("fast_z smooth_z band_z hit_torque per_hit_torque")
    + per_joint("low_threshold band_threshold")
    + reals("sensitivity contact_time over_time quiet_time quiet_score since_hit since_peak ringing")
    + reals("fast_peak smooth_peak size_peak peak_suddenness")
    + integers("is_adaptive verdict")
)

_RELEASE_SCORE = 0.6
_RELEASE_TIME = 0.1  # [s]; longer than a ringing arm takes to swing through zero.
_LEFT_BEHIND = 0.15  # Share of a touch's peak under which it has let go.
_LARGEST_LEFT = 4.0  # In thresholds; more is a hand that has stayed.
_STILL_FADING = 0.7  # In thresholds per `_RELEASE_TIME`.
_RINGING_SHARE = 0.5
_RINGING_TIME = 0.3  # [s]
_HIT_FORCE = 3.0  # [N] in the band-pass residual, at full reach.
# Suddenness is band-pass over low-pass: a ramp stays above 0.75 for 20 ms, and above 0.45 for 60 ms.
_LIGHT_SUDDENNESS, _HARD_SUDDENNESS = 0.75, 0.45
_HARD_HIT = 7.0  # Times `_HIT_FORCE`.
_PULSE_TIME = 0.15  # [s]
_PULSE_FALL = 0.4


def set_up_adaptive(state: Record, robot: Robot, uncertainty: Uncertainty, sensitivity: float) -> None:
    """Write the default method's constants."""
    count = len(uncertainty.drift)
    state["is_adaptive"], state["sensitivity"], state["since_hit"] = True, sensitivity, np.inf
    # A base sensor feels the force that the joints do over again.
    hit = _HIT_FORCE * channel_levers(robot)[:count] * np.where(np.arange(count) < robot.joint_count, 1, 2)
    state["hit_torque"][:count], state["per_hit_torque"][:count] = hit, 1 / hit
    for name, channel in (("fast", uncertainty.fast), ("smooth", uncertainty.smooth)):
        state[f"{name}_scale"] = 1.0  # Spare lanes are compared with it.
        precision = np.linalg.inv(channel.correlation) / channel.limit**2
        state[f"{name}_precision"][:count, :count] = precision
        state[f"{name}_scale"][:count] = np.diag(precision) ** -0.5


def set_up_fixed(state: Record, thresholds: FixedThresholds, sensitivity: float) -> None:
    """Write the constants of section 2.6."""
    count = len(thresholds.low_pass)
    state["low_threshold"][:count] = np.divide(thresholds.low_pass, sensitivity)
    state["band_threshold"][:count] = thresholds.band_pass
    state["contact_time"] = thresholds.contact_time


@inlined
def restart(state: Record) -> None:
    """Forget any touch."""
    state.verdict, state.over_time, state.quiet_time, state.since_hit = NORMAL, 0.0, 0.0, np.inf
    state.fast_peak = state.smooth_peak = state.size_peak = 0.0


@inlined
def judge_fixed(state: Record, sample: Record) -> int:
    """Return the sample's state by the four rules of section 2.6."""
    score, hit = 0.0, False
    for j in range(state.joint_count):
        score = max(score, abs(sample.low_pass[j]) / state.low_threshold[j])
        hit |= abs(sample.band_pass[j]) >= state.band_threshold[j]
        sample.lower[j], sample.upper[j] = -state.low_threshold[j], state.low_threshold[j]
        sample.hit_level[j] = state.band_threshold[j]
    sample.score = score
    lasted = state.over_time
    state.over_time = lasted + sample.step if score >= 1 else 0.0
    if hit:
        return COLLISION
    if score >= 1:
        return CONTACT if lasted >= state.contact_time - 1e-6 else DISTURBANCE
    return NORMAL


@inlined
def _distance(precision: Floats, z: Floats, count: int) -> float:
    """Return √(zᵀ·precision·z)."""
    squared = 0.0
    for j in lanes(count):
        row = precision[0][j] * z[0]
        for i in range(1, count):
            row += precision[i][j] * z[i]
        squared += total(row * z[j])
    return math.sqrt(squared)


@inlined
def judge_adaptive(state: Record, sample: Record) -> int:
    """Return the sample's state by the default method, which holds a touch until it has died away."""
    baseline.find_excess(state, sample)
    reach, has_spike = 1 / state.sensitivity, False
    for j in lanes(state.channel_count):
        quick, slow = math.sqrt(state.fast_variance[j]), math.sqrt(state.smooth_variance[j])
        state.fast_z[j], state.smooth_z[j] = state.excess[j] / quick, state.excess_smooth[j] / slow
        margin = reach * state.smooth_scale[j] * slow
        sample.lower[j] = state.centre[j] + state.floor[j] - margin
        sample.upper[j] = state.centre[j] + state.ceiling[j] + margin
        sample.hit_level[j] = max(state.hit_torque[j], state.fast_scale[j] * quick)
        has_spike |= any_lane(abs(state.spike[j]) > reach * state.fast_scale[j] * quick)
    fast = _distance(state.fast_precision, state.fast_z, state.channel_count)
    smooth = _distance(state.smooth_precision, state.smooth_z, state.channel_count)
    score = max(fast, smooth) if baseline.is_ready(state) else 0.0
    sample.score, sample.fast_score, sample.smooth_score = score * state.sensitivity, fast, smooth
    state.ringing *= decay(sample.step / _RINGING_TIME) if state.ringing > 0.1 else 0.0
    state.since_hit += sample.step
    if state.verdict != NORMAL or max(score, sample.score) >= _RELEASE_SCORE:
        _follow_shape(state, sample, fast, smooth)
    else:
        state.fast_peak = state.smooth_peak = 0.0
    if state.verdict != NORMAL:
        _release(state, sample)
    elif sample.score >= 1 and score >= state.ringing:
        state.verdict, state.quiet_time = CONTACT, 0.0
        drift.unlearn_onset(state)
    if state.verdict != NORMAL and state.since_hit < _PULSE_TIME:
        state.verdict = COLLISION
    baseline.follow_vibration(state, sample, state.verdict != NORMAL and state.quiet_time == 0)
    if state.verdict == NORMAL and (score < 1 or score < state.ringing):
        drift.follow(state, sample)
    if state.verdict == NORMAL and baseline.is_ready(state) and state.ringing < 1 and has_spike:
        return DISTURBANCE
    return int(state.verdict)


@inlined
def _follow_shape(state: Record, sample: Record, fast: float, smooth: float) -> None:
    """Note a hit: a torque that has mostly come just now, or a pulse that comes and goes at once.

    The sensitivity plays no part here.
    """
    along = size = force = 0.0
    for j in lanes(state.channel_count):
        external, precision = state.external[j], 1 / state.fast_variance[j]
        # Only as much of the band-pass residual counts as friction cannot explain.
        new = baseline.confine(state.band[j], state.excess[j], 0.0)
        state.band_z[j] = new * math.sqrt(precision)
        weight = where(external < 0, -precision, precision) * abs(state.excess[j])
        along += total(weight * state.band[j])
        size += total(weight * external)
        force += total(square(new * state.per_hit_torque[j]))
    suddenness = along / size if size > 0 else 0.0
    band = _distance(state.fast_precision, state.band_z, state.channel_count)
    # After a touch's peak comes its release, and the arm's swing back, which are no hit.
    rising = fast >= state.fast_peak
    if rising:
        state.fast_peak, state.peak_suddenness, state.since_peak = fast, suddenness, 0.0
    state.smooth_peak = max(state.smooth_peak, smooth)
    state.since_peak += sample.step
    if state.verdict != NORMAL:
        state.ringing = max(state.ringing, _RINGING_SHARE * band)
    hardness = min(1.0, (math.sqrt(force) - 1) / (_HARD_HIT - 1))
    needed = _LIGHT_SUDDENNESS + hardness * (_HARD_SUDDENNESS - _LIGHT_SUDDENNESS)
    strikes = rising and band >= 1 and force >= 1 and suddenness >= needed
    fallen = fast < _PULSE_FALL * state.fast_peak and smooth < 0.5 * state.smooth_peak
    if strikes or (fallen and state.since_peak < _PULSE_TIME and state.peak_suddenness >= _HARD_SUDDENNESS):
        state.since_hit = 0.0


@inlined
def _release(state: Record, sample: Record) -> None:
    """End the touch once the residual has stayed low, or at a level that drift explains."""
    size = 0.0
    for j in lanes(state.channel_count):
        size += total(max(square(state.excess[j]), square(state.excess_smooth[j])))
    state.size_peak = max(state.size_peak, size)
    let_go = size < _LEFT_BEHIND**2 * state.size_peak and sample.smooth_score < _LARGEST_LEFT
    let_go = let_go and drift.could_explain_excess(state)
    if state.quiet_time == 0:
        state.quiet_score = sample.smooth_score
    state.quiet_time = state.quiet_time + sample.step if let_go or sample.score < _RELEASE_SCORE else 0.0
    if state.quiet_time >= _RELEASE_TIME:
        # What is still fading is no drift: taken for it, its end would be felt as a new touch.
        if sample.score >= _RELEASE_SCORE and state.quiet_score - sample.smooth_score > _STILL_FADING:
            state.quiet_time = 0.0
        else:
            drift.absorb_excess(state)
            restart(state)
