"""From a row of a log to a usable sample: faults, repeats, unwrapped angles, the time step and velocity."""

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import inlined
from feeler.robot.model import Robot
from feeler.sensing.clock import follow_stamp, true_step
from feeler.sensing.sample import (
    BACKWARDS,
    FRESH,
    FROZEN,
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
    per_joint("torque_per_effort turn speed_limit")
    + per_joint("row_q row_dq row_effort angle travel")  # The last new row; its unwrapped angle and travel.
    + reals("row_time fresh_time used_step")
    + integers("joint_count has_velocity is_current history slow_rows")
)

FROZEN_AFTER = 0.25
"""Rows that repeat exactly for longer than this [s] are a fault."""

_LONGEST_STEP = 0.25  # [s]
_SHORTEST_GAP = 0.03  # [s]
_GAP_PERIODS = 4.5
_LARGEST_SLIP = 0.02  # [rad] by which travel may differ from what the speed allows.


def set_up(state: Record, robot: Robot) -> None:
    """Write this stage's constants for `robot`."""
    count = state["joint_count"] = robot.joint_count
    state["turn"][:count] = [2 * np.pi * (link.type == "revolute") for link in robot.driven_links]
    # Generous, because many URDFs state a far lower limit than the arm has.
    state["speed_limit"][:count] = [max(10.0, 2 * (link.max_speed or 0)) for link in robot.driven_links]
    state["row_time"] = np.nan


@inlined
def take_row(state: Record, t: float, q: Floats, dq: Floats, effort: Floats, sample: Record) -> int:
    """Fill in a sample's `t`, `step`, `q`, `dq` and `torque`, and return its status."""
    probe, repeated = t * 0.0, state.history > 0
    for j in range(state.joint_count):
        probe += (q[j] + dq[j] + effort[j]) * 0.0
        repeated &= (q[j] == state.row_q[j]) & (dq[j] == state.row_dq[j]) & (effort[j] == state.row_effort[j])
    interval = t - state.row_time
    if np.isfinite(t):
        state.row_time = t
    sample.t, sample.step = state.row_time, 0.0
    if probe != 0:
        state.history = 0
        return NON_FINITE
    status = FRESH
    if interval < 0:
        status = BACKWARDS
    elif _is_gap(state, interval):
        status = GAP
    elif repeated and t - state.fresh_time > FROZEN_AFTER * (1 + 1e-6):
        return FROZEN
    elif state.history > 0 and (repeated or interval == 0):
        if interval > 0 or not repeated:
            state.pending_ticks += 1
            if state.clock_samples > 0 or interval > 0:
                follow_stamp(state, interval, 1.0)
        return HELD
    elif state.history > 0 and t - state.fresh_time <= _longest_step(state):
        status = _advance(state, t - state.fresh_time, interval, q, dq, effort, sample)
    else:
        status = PRIMING
    if status != FRESH:
        _start_afresh(state, q, dq, effort, sample)
    for j in range(state.joint_count):
        state.row_q[j], state.row_dq[j], state.row_effort[j] = q[j], dq[j], effort[j]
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
def _start_afresh(state: Record, q: Floats, dq: Floats, effort: Floats, sample: Record) -> None:
    state.history, state.pending_ticks, state.phase, sample.step = 0, 0.0, 0.0, 0.0
    for j in range(state.joint_count):
        state.angle[j], state.travel[j] = q[j], 0.0
        sample.q[j], sample.dq[j], sample.torque[j] = q[j], dq[j], effort[j] * state.torque_per_effort[j]


@inlined
def _advance(
    state: Record, stamped: float, interval: float, q: Floats, dq: Floats, effort: Floats, sample: Record
) -> int:
    along, norm, moved, jumped = 0.0, 0.0, 0.0, False
    longest = stamped + 2 * state.period
    for j in range(state.joint_count):
        travel = q[j] - state.row_q[j]
        if abs(travel) > np.pi and state.turn[j]:
            travel -= state.turn[j] * np.floor(travel / state.turn[j] + 0.5)
        reference = 0.5 * (dq[j] + state.row_dq[j]) if state.has_velocity else state.travel[j]
        speed = 3 * abs(reference) + 1 if state.has_velocity else state.speed_limit[j]
        jumped |= abs(travel) > _LARGEST_SLIP + speed * longest
        along += travel * reference
        norm += reference * reference
        moved += travel * travel
        state.travel[j] = travel
    if jumped:
        return JUMP
    ratio, basis = (along / norm, moved if state.has_velocity else norm) if norm > 0 else (0.0, 0.0)
    previous = state.used_step
    step = state.used_step = true_step(state, stamped, interval, ratio, basis)
    if state.has_velocity:
        sample.step = step
        for j in range(state.joint_count):
            state.angle[j] += state.travel[j]
            sample.q[j], sample.dq[j] = state.angle[j], dq[j]
            sample.torque[j] = effort[j] * state.torque_per_effort[j]
        return FRESH
    # A difference is the velocity half a step ago, so position and torque are taken there too.
    rate = 1 / step
    for j in range(state.joint_count):
        state.angle[j] += state.travel[j]
        sample.q[j], sample.dq[j] = state.angle[j] - 0.5 * state.travel[j], state.travel[j] * rate
        sample.torque[j] = 0.5 * (effort[j] + state.row_effort[j]) * state.torque_per_effort[j]
    sample.step = 0.5 * (step + previous) if state.history > 1 else 0.0
    return FRESH
