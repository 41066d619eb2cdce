"""The low-pass and band-pass momentum observers (virtual-sensor paper, sections 2.3 and 2.4).

Over one step, Eq. 7 gives the mean external torque as Δp/Δt − mean(τ − g + Cᵀq̇ − friction). The observers
are Eq. 12 and Eq. 19 applied to that. Their sign is that of the external torque, opposite to the paper's r.
"""

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import decay, inlined
from feeler.lanes import Group, Lanes, clamp, lanes, where
from feeler.robot.friction import (
    SLIDING_SPEED,
    Friction,
    compiled_sublinear_shape,
    deflect,
    initial_deflection,
)
from feeler.robot.model import Robot
from feeler.sensing import filters
from feeler.sensing.sample import Record, integers, per_joint, reals, tables

FIELDS = (
    tables("low_section band_section", filters.SECTION_ROWS)
    + per_joint("coulomb stribeck per_stribeck_speed viscous sublinear load per_presliding offset")
    + per_joint("low_gain low_share startup_alpha startup_beta")
    + per_joint("deflection last_momentum last_drive last_speed last_dry inertial")
    + per_joint("dry friction")  # Dry and total friction, filtered like the low-pass residual.
    + per_joint("rest_time start_time")
    + reals("filter_step smooth_share")
    + integers("corrects_startup")
)

SMOOTH_GAIN = 25.0
"""The second filter on the low-pass residual [1/s]: 4 Hz, under the first mode of most arms."""

STARTUP_REST = 0.1
STARTUP_TIME = 0.1
"""A joint starts up for `STARTUP_TIME` [s] after it has rested for `STARTUP_REST` [s]."""


def set_up(state: Record, robot: Robot, method: str, channel_count: int) -> None:
    """Write this stage's constants for `robot`."""
    count = robot.joint_count
    # The base sensor's axes take the first joint's gains: equal filters leave a force's line where it is.
    k, k1, k2, k3 = (
        np.append(gain, [gain[0]] * (channel_count - count)) for gain in robot.observer.gains(count)
    )
    if robot.base_sensor and channel_count > count:
        state["offset"][count:channel_count] = np.negative(robot.base_sensor.bias)
    if method == "filter":
        low, band = filters.butterworth_low_pass(k), filters.butterworth_high_pass(k2)
    else:
        low, band = filters.low_pass_observer(k), filters.band_pass_observer(k1, k2, k3)
    filters.write_design(state["low_section"], low)
    filters.write_design(state["band_section"], band)
    state["low_gain"][:channel_count] = k
    for key, values in (robot.friction or Friction(coulomb=(0.0,) * count)).arrays().items():
        if key in ("stribeck_speed", "presliding"):
            state[f"per_{key}"][:count] = 1 / values
        else:
            state[key][:count] = values
    if method == "paper" and robot.thresholds and (paper := robot.thresholds.paper):
        state["startup_alpha"][:count] = paper.startup_alpha or 0.0
        state["startup_beta"][:count] = paper.startup_beta or 0.0
        state["corrects_startup"] = True


@inlined
def _friction(state: Record, sample: Record, j: Group) -> tuple[Lanes, Lanes]:
    """Return the dry friction, and all of it [N·m]."""
    speed = sample.dq[j]
    level = state.coulomb[j] + state.stribeck[j] * decay(abs(speed) * state.per_stribeck_speed[j])
    dry = state.deflection[j] * (level + state.load[j] * abs(sample.gravity[j]))
    return dry, dry + state.viscous[j] * speed + state.sublinear[j] * compiled_sublinear_shape(speed)


@inlined
def _drive(sample: Record, j: Group, friction: Lanes) -> Lanes:
    """Return ṗ of an untouched arm (Eq. 7) [N·m]."""
    return sample.torque[j] - sample.gravity[j] + sample.coriolis[j] - friction


@inlined
def restart(state: Record, sample: Record, bias: Floats, stiction: Floats) -> None:
    """Forget the past. The arm may be in motion.

    The filters start at `bias` (channels,), plus what a resting joint holds within its `stiction`: as a step
    from zero, that would ring in the band-pass observer like a hit.
    """
    for j in lanes(state.channel_count):
        state.deflection[j] = initial_deflection(sample.dq[j])
        state.dry[j], state.friction[j] = _friction(state, sample, j)
        state.inertial[j] = state.rest_time[j] = state.start_time[j] = 0.0
        held = state.offset[j] - _drive(sample, j, state.friction[j]) - bias[j]
        hold = stiction[j] + state.load[j] * abs(sample.gravity[j])
        level = bias[j] + where(abs(sample.dq[j]) < SLIDING_SPEED, clamp(held, -hold, hold), 0.0)
        filters.settle(state.low_section, j, level)
        filters.settle(state.band_section, j, level)


@inlined
def prime(state: Record, sample: Record) -> None:
    """Measure the next step from this sample."""
    for j in lanes(state.channel_count):
        state.last_dry[j], friction = _friction(state, sample, j)
        state.last_drive[j] = _drive(sample, j, friction)
        state.last_momentum[j], state.last_speed[j] = sample.momentum[j], sample.dq[j]


@inlined
def measure(state: Record, sample: Record) -> None:
    """Fill in a sample's `raw` and `inertial`."""
    step = sample.step
    if abs(step - state.filter_step) > 1e-4 * step:
        state.filter_step, state.smooth_share = step, 1 - decay(SMOOTH_GAIN * step)
        filters.discretise(state.low_section, state.channel_count, step)
        filters.discretise(state.band_section, state.channel_count, step)
        for j in lanes(state.channel_count):
            state.low_share[j] = 1 - decay(state.low_gain[j] * step)
    rate, smooth_share = 1 / step, state.smooth_share
    for j in lanes(state.channel_count):
        travel = 0.5 * (sample.dq[j] + state.last_speed[j]) * step
        state.deflection[j] = deflect(state.deflection[j], travel * state.per_presliding[j])
        dry, friction = _friction(state, sample, j)
        drive = _drive(sample, j, friction)
        inertial = (sample.momentum[j] - state.last_momentum[j]) * rate
        sample.raw[j] = inertial - 0.5 * (drive + state.last_drive[j]) + state.offset[j]
        if sample.is_wrench_stale:  # No news is no change; a held reading would pass for a touch.
            sample.raw[j] = where(state.is_base[j] > 0, state.centre[j] + state.external[j], sample.raw[j])
        state.dry[j] += state.low_share[j] * (0.5 * (dry + state.last_dry[j]) - state.dry[j]) + 1e-100
        state.last_drive[j], state.last_dry[j] = drive, dry
        state.last_momentum[j], state.last_speed[j] = sample.momentum[j], sample.dq[j]
        state.friction[j] += state.low_share[j] * (friction - state.friction[j]) + 1e-100
        state.inertial[j] += smooth_share * (inertial - state.inertial[j]) + 1e-100
        sample.inertial[j] = state.inertial[j]
    if state.corrects_startup:
        _correct_startup(state, sample)


@inlined
def filter_residual(state: Record, sample: Record) -> None:
    """Fill in a sample's `low_pass` and `band_pass`."""
    for j in lanes(state.channel_count):
        sample.low_pass[j] = filters.advance(state.low_section, j, sample.raw[j])
        sample.band_pass[j] = filters.advance(state.band_section, j, sample.raw[j])


@inlined
def _correct_startup(state: Record, sample: Record) -> None:
    """Add Δr = α·Φ + β·Θ (Eq. 34) while a joint starts up, when torque runs ahead of motion.

    The paper gives no formula for its two terms. Here Φ is the Coulomb friction in the direction of motion,
    which the drive must break, and Θ is the inertial torque ṗ, filtered at 4 Hz.
    """
    for j in range(state.joint_count):
        if abs(sample.dq[j]) < 0.25 * SLIDING_SPEED:
            state.rest_time[j] += sample.step
            state.start_time[j] = 0.0
            continue
        if state.rest_time[j] >= STARTUP_REST:
            state.start_time[j] = STARTUP_TIME
        state.rest_time[j] = 0.0
        if state.start_time[j] > 0:
            breakaway = state.coulomb[j] if sample.dq[j] > 0 else -state.coulomb[j]
            sample.raw[j] += state.startup_alpha[j] * breakaway + state.startup_beta[j] * state.inertial[j]
            state.start_time[j] -= sample.step
