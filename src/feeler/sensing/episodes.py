"""From a state per sample to spans of time: touches, disturbances and faults."""

import numpy as np

from feeler.compiled import inlined, kernel
from feeler.lanes import lane_record, lanes, square, total
from feeler.robot.dynamics import Records
from feeler.sensing import views
from feeler.sensing.sample import (
    BACKWARDS,
    COLLISION,
    CONTACT,
    FROZEN,
    GAP,
    JUMP,
    NORMAL,
    SERVOS_OFF,
    Record,
    integers,
    per_joint,
    reals,
)

EPISODE = lane_record(
    per_joint("peak_torque")
    + views.OF_EPISODE
    + reals("start detected escalated end peak_size strength")
    + integers("kind fault joint direction")  # One of `kind`, a state, and `fault`, a status, is zero.
)

FIELDS = reals("calm_time seen_time") + integers("episode_count is_open")

_CALM_SCORE = 0.4
_LONGEST_RISE = 0.5  # [s] by which a touch's start may lie before its detection.


@inlined
def close(state: Record, episodes: Records) -> None:
    """Hand over the open episode, if there is one."""
    if state.is_open:
        views.keep(state, episodes[state.episode_count])
        state.episode_count += 1
        state.is_open = 0


@kernel
def finish(states: Records, episodes: Records) -> None:
    """End the open episode, if there is one, at the last row."""
    state = states[0]
    episode = episodes[state.episode_count]
    if state.is_open and (episode.fault or (episode.kind >= CONTACT and state.quiet_time == 0)):
        episode.end = state.row_time
    close(state, episodes)


@inlined
def _open(state: Record, episodes: Records, start: float, fault: int) -> None:
    close(state, episodes)
    episode = episodes[state.episode_count]
    episode.start, episode.end, episode.detected, episode.escalated = start, start, np.nan, np.nan
    episode.kind, episode.fault, episode.peak_size, episode.strength = NORMAL, fault, -1.0, -1.0
    views.begin(state, episode)
    state.is_open = 1


@inlined
def open_fault(state: Record, episodes: Records) -> int:
    """Return the kind of the fault that is open, or zero."""
    return int(episodes[state.episode_count].fault) if state.is_open else 0


@inlined
def note_fault(state: Record, episodes: Records, fault: int, t: float) -> None:
    """Open or extend a fault, from the last sample that could be seen."""
    current = open_fault(state, episodes)
    start = state.seen_time if np.isfinite(state.seen_time) else t
    if (fault, current) == (BACKWARDS, GAP) and t >= episodes[state.episode_count].start:
        episodes[state.episode_count].end = t  # One corrupt stamp lay far ahead.
        return
    if fault != current and (fault, current) != (FROZEN, SERVOS_OFF):
        if current:
            start = episodes[state.episode_count].end
        _open(state, episodes, start, fault)
    episode = episodes[state.episode_count]
    if not np.isfinite(episode.start):
        episode.start = t
    if fault == BACKWARDS:
        episode.detected = state.seen_time = t  # Where the clock went on from.
        close(state, episodes)
    else:
        episode.end = t


@inlined
def note_sight(state: Record, episodes: Records, t: float) -> None:
    """Close an open fault at a sample that can be seen again."""
    if open_fault(state, episodes):
        episode = episodes[state.episode_count]
        if not np.isfinite(episode.start):
            episode.start = episode.end = t
        if episode.fault not in (GAP, JUMP):  # These end at their own row.
            episode.end = t
        close(state, episodes)
    state.seen_time = t


@inlined
def note_state(state: Record, episodes: Records, sample: Record) -> None:
    """Open, extend or close an event."""
    if sample.state == NORMAL:
        close(state, episodes)
        if sample.score < _CALM_SCORE * max(state.sensitivity, 1e-9) or not state.is_adaptive:
            state.calm_time = sample.t
        return
    if not state.is_open:
        start = max(state.calm_time, sample.t - _LONGEST_RISE) if state.is_adaptive else sample.t
        _open(state, episodes, min(start, sample.t), 0)
    episode = episodes[state.episode_count]
    state.calm_time = sample.t
    if state.quiet_time == 0:
        episode.end = sample.t
    if sample.state >= CONTACT and np.isnan(episode.detected):
        episode.detected = sample.t
    if sample.state == COLLISION and np.isnan(episode.escalated):
        episode.escalated, episode.end = sample.t, sample.t
    if state.is_adaptive:
        _follow_peaks(state, episode, sample)
    else:
        _follow_thresholds(state, episode, sample)
    episode.kind = max(episode.kind, sample.state)


@inlined
def _follow_peaks(state: Record, episode: Record, sample: Record) -> None:
    size = 0.0
    for j in lanes(state.channel_count):
        size += total(square(state.excess[j] + state.spike[j]))
    if size > episode.peak_size:
        episode.peak_size = size
        for j in lanes(state.channel_count):
            episode.peak_torque[j] = state.external[j]
    views.follow(state, episode, sample)


@inlined
def _follow_thresholds(state: Record, episode: Record, sample: Record) -> None:
    """Keep the peak, and the last joint that is over its threshold (Eq. 14, or Eq. 23 in a collision)."""
    size, strength, joint, sign = 0.0, 0.0, 0, 0.0
    for j in range(state.joint_count):
        size += sample.low_pass[j] ** 2
        residual = sample.band_pass[j] if sample.state == COLLISION else sample.low_pass[j]
        threshold = state.band_threshold[j] if sample.state == COLLISION else state.low_threshold[j]
        strength += residual**2
        if abs(residual) >= threshold:
            joint, sign = j + 1, residual
    if size > episode.peak_size:
        episode.peak_size = size
        for j in range(state.joint_count):
            episode.peak_torque[j] = sample.low_pass[j]
    if sample.state > episode.kind or (sample.state == episode.kind and strength > episode.strength):
        episode.strength, episode.joint, episode.direction = strength, joint, 1 if sign > 0 else -1
