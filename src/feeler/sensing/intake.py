"""From a row of a log to a usable sample: faults, repeats, unwrapped angles, the time step and velocity."""

import math

import numpy as np

from feeler.compiled import inlined
from feeler.lanes import Group, all_lanes, any_lane, lanes, total
from feeler.robot.model import Robot
from feeler.sensing.clock import clock_doubt, follow_stamp, true_step
from feeler.sensing.sample import (
    BACKWARDS,
    FRESH,
    FROZEN,
    FROZEN_WRENCH,
    GAP,
    HELD,
    JUMP,
    NON_FINITE,
    PRIMING,
    Record,
    integers,
    per_joint,
    reals,
)

FIELDS = (
    per_joint("torque_per_effort turn speed_limit is_base")
    + per_joint("row_q row_dq row_effort angle travel")  # The last new row; its unwrapped angle and travel.
    + reals("row_time fresh_time used_step wrench_time")
    + integers("joint_count channel_count has_velocity is_current history slow_rows")
)

FROZEN_AFTER = 0.25
"""Rows that repeat exactly for longer than this [s] are a fault."""

_LARGEST_VALUE = 1e7  # No arm gives more, in any unit: it is a code for a missing value, or damage.
_LONGEST_STEP = 0.25  # [s]
_SHORTEST_GAP = 0.03  # [s]
_GAP_PERIODS = 4.5
_LARGEST_SLIP = 0.02  # [rad] by which travel may differ from what the speed allows.


def set_up(state: Record, robot: Robot, channel_count: int) -> None:
    """Write this stage's constants for `robot`."""
    count = state["joint_count"] = robot.joint_count
    state["channel_count"], state["is_base"][count:channel_count] = channel_count, 1.0
    # The sensor reads what the arm puts on it, and the arm gets the opposite.
    state["torque_per_effort"] = -state["is_base"]
    state["turn"][:count] = [2 * np.pi * (link.type == "revolute") for link in robot.driven_links]
    # Generous, because many URDFs state a far lower limit than the arm has.
    state["speed_limit"][:count] = [max(10.0, 2 * (link.max_speed or 0)) for link in robot.driven_links]
    state["row_time"] = np.nan


@inlined
def take_row(state: Record, sample: Record) -> int:
    """Turn the row in a sample's `t`, `q`, `dq` and `torque` into those and `step`, and return its status."""
    t = sample.t
    is_sound, has_changed, has_new_wrench = np.isfinite(t), False, False
    for j in lanes(state.channel_count):
        is_sound &= all_lanes(abs(sample.q[j]) + abs(sample.dq[j]) + abs(sample.torque[j]) < _LARGEST_VALUE)
        has_changed |= any_lane((sample.q[j] != state.row_q[j]) | (sample.dq[j] != state.row_dq[j]))
        is_new = sample.torque[j] != state.row_effort[j]
        has_changed |= any_lane(is_new & (state.is_base[j] < 1))
        has_new_wrench |= any_lane(is_new & (state.is_base[j] > 0))
    repeated = state.history > 0 and not has_changed
    sample.is_wrench_stale = state.channel_count > state.joint_count and not has_new_wrench
    if not (sample.is_wrench_stale and t >= state.wrench_time):
        state.wrench_time = t
    interval = t - state.row_time
    if np.isfinite(t):
        state.row_time = t
    sample.t, sample.step = state.row_time, 0.0
    if not is_sound:
        state.history = 0
        return NON_FINITE
    status = FRESH
    if interval < 0:
        status = BACKWARDS
    elif _is_gap(state, interval):
        status = GAP
    elif repeated and t - state.fresh_time > FROZEN_AFTER * (1 + 1e-6):
        return FROZEN
    elif t - state.wrench_time > FROZEN_AFTER:
        return FROZEN_WRENCH
    elif state.history > 0 and (repeated or interval == 0):
        if interval > 0 or not repeated:
            state.pending_ticks += 1
            if state.clock_samples > 0 or interval > 0:
                follow_stamp(state, interval, 1.0)
        return HELD
    elif state.history > 0 and t - state.fresh_time <= _longest_step(state):
        status = _advance(state, t - state.fresh_time, interval, sample)
    else:
        status = PRIMING
    if status != FRESH:
        _start_afresh(state, sample)
    state.fresh_time = t
    state.history = min(state.history + 1, 3)
    return status


@inlined
def _longest_step(state: Record) -> float:
    if state.clock_samples < 5:
        return _LONGEST_STEP
    return float(min(_LONGEST_STEP, max(_SHORTEST_GAP, _GAP_PERIODS * state.period)))


@inlined
def _is_gap(state: Record, interval: float) -> bool:
    if not interval > _longest_step(state):
        state.slow_rows = 0
        return False
    # Several in a row are a lower rate, which the clock must learn anew.
    state.slow_rows += 1
    if state.slow_rows >= 3 and interval <= _LONGEST_STEP:
        state.clock_samples = 0
    return True


@inlined
def _keep_row(state: Record, sample: Record, j: Group) -> None:
    state.row_q[j], state.row_dq[j], state.row_effort[j] = sample.q[j], sample.dq[j], sample.torque[j]


@inlined
def _start_afresh(state: Record, sample: Record) -> None:
    state.history, state.pending_ticks, state.phase, sample.step = 0, 0.0, 0.0, 0.0
    for j in lanes(state.channel_count):
        _keep_row(state, sample, j)
        state.angle[j], state.travel[j] = sample.q[j], 0.0
        sample.torque[j] *= state.torque_per_effort[j]


@inlined
def _advance(state: Record, stamped: float, interval: float, sample: Record) -> int:
    along, norm, moved, jumped = 0.0, 0.0, 0.0, False
    longest = stamped + 2 * state.period
    for j in lanes(state.joint_count):
        travel = sample.q[j] - state.row_q[j]
        if any_lane(abs(travel) > np.pi):
            travel -= state.turn[j] * math.floor(travel * (0.5 / np.pi) + 0.5)
        if state.has_velocity:
            reference = 0.5 * (sample.dq[j] + state.row_dq[j])
            speed = 3 * abs(reference) + 1
        else:
            reference, speed = state.travel[j], state.speed_limit[j]
        jumped |= any_lane(abs(travel) > _LARGEST_SLIP + speed * longest)
        along += total(travel * reference)
        norm += total(reference * reference)
        moved += total(travel * travel)
        state.travel[j] = travel
    if jumped:
        return JUMP
    ratio, basis = (along / norm, moved if state.has_velocity else norm) if norm > 0 else (0.0, 0.0)
    previous = state.used_step
    step = state.used_step = true_step(state, stamped, interval, ratio, basis)
    sample.clock_doubt = clock_doubt(state)
    for j in lanes(state.channel_count):
        last_effort = state.row_effort[j]
        _keep_row(state, sample, j)
        sample.q[j] = state.angle[j] = state.angle[j] + state.travel[j]
        if not state.has_velocity:
            # A difference is the velocity half a step ago, so position and torque are taken there too.
            sample.q[j] -= 0.5 * state.travel[j]
            sample.dq[j] = state.travel[j] * (1 / step)
            sample.torque[j] = 0.5 * (sample.torque[j] + last_effort)
        sample.torque[j] *= state.torque_per_effort[j]
    sample.step = step if state.has_velocity else 0.5 * (step + previous) if state.history > 1 else 0.0
    return FRESH
