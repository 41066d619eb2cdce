"""The compiled path from rows to episodes. A live step is a run of one row, so the two cannot differ."""

from feeler.arrays import Floats
from feeler.compiled import BLOCK, inlined, kernel
from feeler.lanes import all_lanes, any_lane, clamp, lane_record, lanes, total, where
from feeler.robot.dynamics import Records, block_terms
from feeler.robot.friction import SLIDING_SPEED
from feeler.sensing import baseline, clock, drift, episodes, intake, judging, observers, views
from feeler.sensing.sample import (
    BACKWARDS,
    DISTURBANCE,
    FAULT,
    FRESH,
    GAP,
    HELD,
    NORMAL,
    PRIMING,
    SERVOS_OFF,
    Record,
    integers,
    per_joint,
    reals,
)

STATE = lane_record(
    observers.FIELDS
    + baseline.FIELDS
    + drift.FIELDS
    + views.FIELDS
    + judging.FIELDS
    + intake.FIELDS
    + clock.FIELDS
    + episodes.FIELDS
    + per_joint("tare")
    + reals("tare_time tared_time")
    + integers("is_primed has_started has_lost_power last_state")
)

EPISODE_ROOM = 3 * BLOCK

_UNPOWERED_SHARE = 0.1


@kernel
def run(
    states: Records,
    links: Records,
    blocks: Records,
    joints: Records,
    samples: Records,
    found: Records,
    t: Floats,
    q: Floats,
    dq: Floats,
    effort: Floats,
    wrench: Floats,
) -> int:
    """Process rows until they end or `found` is nearly full, and return how many were processed.

    Args:
        states: One `STATE`.
        links: The dynamics kernel's constants.
        blocks: Its work array for the links.
        joints: Its work array for the channels.
        samples: One `SAMPLE` for each row, to keep them all, or a multiple of `BLOCK` to reuse.
        found: Receives the episodes.
        t: (rows,) [s].
        q: (rows, joints).
        dq: (rows, joints); the same as `q` when there is no velocity.
        effort: (rows, joints).
        wrench: (rows, 6) on the base sensor; not read if there is none.
    """
    state, joint_count = states[0], q.shape[1]
    for first in range(0, len(t), BLOCK):
        if state.episode_count + 2 * BLOCK >= len(found):
            return first
        count, place = min(BLOCK, len(t) - first), first % len(samples)
        for s in range(count):
            sample, row = samples[place + s], first + s
            sample.t = t[row]
            for j in range(joint_count):
                sample.q[j], sample.dq[j], sample.torque[j] = q[row, j], dq[row, j], effort[row, j]
            for j in range(joint_count, len(joints)):
                sample.torque[j] = wrench[row, j - joint_count]
        for s in range(count):
            sample = samples[place + s]
            sample.status = intake.take_row(state, sample)
            for j in range(joint_count):
                joints[j].q[s], joints[j].dq[s] = sample.q[j], sample.dq[j]
        block_terms(links, blocks, joints, count)
        for s in range(count):
            sample = samples[place + s]
            for j in range(len(joints)):
                sample.momentum[j] = joints[j].momentum[s]
                sample.gravity[j], sample.coriolis[j] = joints[j].gravity[s], joints[j].coriolis[s]
        for s in range(count):
            _sense(state, samples[place + s], found)
    return len(t)


@inlined
def _sense(state: Record, sample: Record, found: Records) -> None:
    """Take one sample, with its dynamics terms, to a state.

    Intake is up to a block ahead by now, so what it found must come from the sample, not from the state.
    """
    if sample.status == HELD:
        sample.state = state.last_state
        return
    if sample.status in (FRESH, PRIMING) and _servos_off(state, sample):
        sample.status = SERVOS_OFF
    status = sample.status
    if status >= GAP:
        episodes.note_fault(state, found, status, sample.t)
        state.last_state, state.has_started = FAULT, False
    else:
        episodes.note_sight(state, found, sample.t)
        if state.last_state == FAULT:
            state.last_state = NORMAL
    if status == FRESH and sample.step > 0 and state.has_started and state.is_primed:
        observers.measure(state, sample)
        if state.tared_time < state.tare_time:
            _tare(state, sample)
        else:
            observers.filter_residual(state, sample)
            if state.is_adaptive:
                state.last_state = judging.judge_adaptive(state, sample)
            else:
                state.last_state = judging.judge_fixed(state, sample)
        sample.state = state.last_state
        episodes.note_state(state, found, sample)
        return
    sample.state, sample.step = state.last_state, 0.0
    # The row after a gap is sound in itself, and with a measured velocity is a place to start from.
    state.is_primed = status == FRESH or (state.has_velocity and status in (PRIMING, GAP, BACKWARDS))
    if state.is_primed and not state.has_started:
        observers.restart(state, sample, state.bias, state.stiction)
        baseline.restart(state, sample)
        drift.restart(state)
        judging.restart(state)
        state.has_started, state.calm_time = True, sample.t
    if state.is_primed:
        observers.prime(state, sample)


@inlined
def _servos_off(state: Record, sample: Record) -> bool:
    """Return whether the drives give none of the torque that gravity asks of them: brakes hold the arm."""
    given = needed = 0.0
    resting, stranded = True, False
    for j in lanes(state.joint_count):
        is_joint = 1 - state.is_base[j]
        torque, gravity = is_joint * abs(sample.torque[j]), is_joint * abs(sample.gravity[j])
        given += total(torque)
        needed += total(gravity)
        resting &= all_lanes(abs(sample.dq[j]) < SLIDING_SPEED)
        stranded |= any_lane(
            (gravity > state.stiction[j] + state.drift[j]) & (torque < _UNPOWERED_SHARE * gravity)
        )
    if given == 0 and (state.is_current or stranded):
        state.has_lost_power = True
    elif state.last_state == FAULT and state.has_lost_power:
        # Drives come back one at a time.
        state.has_lost_power = resting and stranded
    else:
        # A push can take the weight off a joint too, but not before it is felt.
        untouched = state.last_state in (NORMAL, DISTURBANCE, FAULT)
        state.has_lost_power = resting and stranded and untouched and given < _UNPOWERED_SHARE * needed
    return bool(state.has_lost_power)


@inlined
def _tare(state: Record, sample: Record) -> None:
    """Take the mean residual so far as the drives' offset, and learn the noise around it."""
    state.tared_time += sample.step
    for j in lanes(state.channel_count):
        correction = sample.raw[j] * sample.step / state.tared_time
        sample.raw[j] -= correction
        state.offset[j] -= correction
        state.tare[j] += correction
    observers.filter_residual(state, sample)
    if not state.is_adaptive:
        return
    baseline.find_excess(state, sample)
    baseline.follow_vibration(state, sample, False)
    if state.tared_time >= state.tare_time:
        for j in lanes(state.channel_count):
            # What stiction can explain is no offset: it goes when the joint moves.
            sticks = state.coulomb[j] > 0
            state.offset[j] += where(sticks, clamp(state.tare[j], state.floor[j], state.ceiling[j]), 0.0)
            state.bias_variance[j] = where(sticks, state.bias_variance[j], 0.0)
        drift.commit(state)
