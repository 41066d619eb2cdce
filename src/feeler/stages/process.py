"""What became of the work: expected contacts, those that were not made, and parts that are not where planned.

A part that falls looks like a hit at first. So an alarm that a change of the payload would explain is held
back as a disturbance for a moment. It is then either dismissed, or raised late.
"""

import math
from typing import Annotated

import numpy as np

from feeler.arrays import Floats
from feeler.compiled.jit import inlined
from feeler.compiled.lanes import clamp, lanes, square, total
from feeler.robot.dynamics import BLOCK
from feeler.stages.filters import follow
from feeler.stages.parameters import Stage
from feeler.stages.signals import (
    CONTACT,
    DISTURBANCE,
    NORMAL,
    AlarmReview,
    DeadBand,
    Decision,
    Excess,
    Expectation,
    JointState,
    LoadChange,
    TaskPlace,
)

KINDS = ("tool_contact", "missed_contact", "missed_pick", "dropped_part", "missed_release", "off_task")
TOOL_CONTACT, MISSED_CONTACT, MISSED_PICK, DROPPED_PART, MISSED_RELEASE, OFF_TASK = range(6)

ROOM = 6 * BLOCK

_CLEAR = 50.0  # The misfit, in variances, from which a payload is ruled out.


class ProcessMonitor(Stage):
    """The alarm that is held back, the open contact, and the entries so far. Times are in seconds."""

    has_tasks: bool
    entries: Annotated[Floats, (ROOM, 6)]  # Kind, start, end, force or mass, task and node.
    entry_count: int
    last_time: float
    plan_count: int
    verified_time: float  # For which the planned payload has been felt.
    closed_time: float  # Since its bounds closed.
    is_holding: bool
    is_raised: bool
    held_since: float
    held_kind: int
    unexplained: float  # Both summed over the hold.
    whole: float
    undone_time: float  # For which the old payload has fitted.
    is_touching: bool
    is_whole_contact: bool  # It has been seen from its start.
    contact_start: float
    contact_task: int
    contact_node: float
    first_force: float
    force: float
    peak_force: float
    least_force: float
    off_task_since: float = np.nan


def take_entries(stage: ProcessMonitor, finishes: bool) -> Floats:
    """Return the entries so far, and make room for more. If it `finishes`, the open ones end here."""
    if finishes and stage.is_touching:
        _end_contact(stage, False)
    if finishes and not math.isnan(stage.off_task_since):
        _note(stage, OFF_TASK, stage.off_task_since, np.nan, 0, np.nan)
        stage.off_task_since = np.nan
    entries, stage.entry_count = stage.entries[: stage.entry_count].copy(), 0
    return entries


@inlined
def restart(stage: ProcessMonitor) -> None:
    """Forget the alarm, and know that part of a contact may have gone unseen."""
    stage.is_holding = stage.is_raised = stage.is_whole_contact = False


@inlined
def step(
    stage: ProcessMonitor,
    sample: JointState,
    place: TaskPlace,
    expected: Expectation,
    change: LoadChange,
    band: DeadBand,
    excess: Excess,
    decision: Decision,
    out: AlarmReview,
) -> None:
    """Follow the work through a sample, and review the classifier's decision."""
    p, stage.last_time = stage.parameters, sample.t
    _follow_contact(stage, sample, place, expected)
    if stage.has_tasks and not place.task and math.isnan(stage.off_task_since):
        stage.off_task_since = sample.t
    elif place.is_settled and not math.isnan(stage.off_task_since):
        stage.last_time = max(stage.off_task_since, sample.t - p.task_settling)
        _note(stage, OFF_TASK, stage.off_task_since, np.nan, 0, np.nan)
        stage.off_task_since, stage.last_time = np.nan, sample.t
    out.verdict, out.dismisses, out.undoes = decision.kind, False, False
    is_replanned, stage.plan_count = change.plan_count != stage.plan_count, change.plan_count
    stage.verified_time *= not is_replanned
    stage.closed_time = 0.0 if change.is_open else stage.closed_time + sample.step
    is_verified = stage.verified_time >= p.verify_time
    may_undo = change.is_done and not change.is_open and (change.mass > 0 or not is_verified)
    stage.is_raised &= decision.kind >= CONTACT
    if decision.kind >= CONTACT and not (stage.is_raised or stage.is_holding):
        stage.is_holding, stage.held_since, stage.held_kind = True, sample.t, NORMAL
        stage.unexplained = stage.whole = stage.undone_time = 0.0
    if not (stage.is_holding or (may_undo and not is_verified)):
        return
    direction, spread = expected.directions[0], p.load_error + p.undo_error
    planned = _misfit(
        stage, excess.external_smooth, excess.smooth_variance, band, expected, direction, 0.0, 0.0, 0.0
    )
    undone = _misfit(
        stage, excess.external_smooth, excess.smooth_variance, band, expected, direction, -1.0, spread, 0.0
    )
    if not stage.is_holding:
        stage.verified_time += sample.step * (undone > _CLEAR + 4 * planned)
        return
    stage.held_kind = max(stage.held_kind, decision.kind)
    # While the joints stick, both payloads fit.
    favours_old = may_undo and undone <= planned
    stage.undone_time = (stage.undone_time + sample.step * (undone < 0.1 * planned)) * favours_old
    is_explained = _explain(stage, expected, change, band, excess, may_undo or is_replanned)
    # A missing part shows as the bounds close, at first no more clearly than noise.
    is_explained |= may_undo and not is_verified and stage.closed_time < p.verify_time
    is_undone = stage.undone_time >= p.verify_time
    is_patient = change.may_come_early or (stage.undone_time > 0 and not is_undone)
    is_due = sample.t - stage.held_since >= (p.payload_transition if is_patient else p.drop_time)
    out.undoes = is_due and is_explained and is_undone
    out.dismisses = out.undoes or (is_explained and is_replanned and change.is_open)
    # An arm that merely crosses a task's path was not meant to pick anything there.
    if out.undoes and (place.is_settled or not place.task):
        kind = MISSED_RELEASE if change.mass < 0 else DROPPED_PART if is_verified else MISSED_PICK
        _note(stage, kind, stage.held_since, abs(change.mass), place.task, place.node)
    stage.is_raised = not out.dismisses and (is_due or not is_explained)
    stage.is_holding = not (out.dismisses or stage.is_raised)
    out.verdict = stage.held_kind if stage.is_raised else DISTURBANCE


@inlined
def _explain(
    stage: ProcessMonitor,
    expected: Expectation,
    change: LoadChange,
    band: DeadBand,
    excess: Excess,
    may_undo: bool,
) -> bool:
    """Return whether a change of mass that may be under way explains most of the alarm so far."""
    row, per_kg = (0, 1 / change.mass) if abs(change.mass) > 0.05 else (4, 1.0)
    p, direction = stage.parameters, expected.directions[row]
    undone = -change.mass * (1 + p.overshoot) * may_undo
    least = change.lightest * (1 + p.overshoot) if change.may_come_early else min(0.0, undone)
    most = change.heaviest if change.may_come_early else max(0.0, undone)
    along = size = 1e-30
    for j in lanes(stage.channel_count):
        weight = per_kg * direction[j] / (excess.fast_variance[j] + square(band.half_width[j]))
        along, size = along + total(weight * excess.external[j]), size + total(weight * per_kg * direction[j])
    mass = max(least, min(most, along / size))
    moment = 0.0 if change.has_seen_part else 9.81 * abs(mass) * 2 * p.lever_error
    external, variance = excess.external, excess.fast_variance
    stage.whole += _misfit(stage, external, variance, band, expected, direction, 0.0, 0.0, 0.0)
    stage.unexplained += _misfit(
        stage, external, variance, band, expected, direction, mass * per_kg, p.undo_error, moment
    )
    return stage.unexplained <= p.unexplained_share * stage.whole


@inlined
def _misfit(
    stage: ProcessMonitor,
    external: Floats,
    variance: Floats,
    band: DeadBand,
    expected: Expectation,
    direction: Floats,
    amount: float,
    error: float,
    moment: float,
) -> float:
    """Return the squared excess [σ²] that a load leaves, known to a relative `error` and a `moment`."""
    misfit = 0.0
    for j in lanes(stage.channel_count):
        load = amount * direction[j]
        left, slack = external[j] - load, error * abs(load) + moment * expected.turns[j]
        misfit += total(
            square(left - clamp(left, band.floor[j] - slack, band.ceiling[j] + slack)) / variance[j]
        )
    return misfit


@inlined
def _follow_contact(
    stage: ProcessMonitor, sample: JointState, place: TaskPlace, expected: Expectation
) -> None:
    if expected.may_touch and not stage.is_touching:
        stage.is_touching, stage.contact_start, stage.least_force = True, sample.t, expected.least_force
        stage.contact_task, stage.contact_node = place.task, place.node
        stage.first_force, stage.force, stage.peak_force = (
            expected.tool_force * expected.is_learned_contact,
            0.0,
            0.0,
        )
    if expected.may_touch:
        share = min(1.0, stage.parameters.force_gain * sample.step)
        stage.force = follow(stage.force, expected.tool_force - stage.first_force, share)
        stage.peak_force = max(stage.peak_force, stage.force)
    elif stage.is_touching:
        _end_contact(stage, place.task == stage.contact_task)
    stage.is_whole_contact |= not expected.may_touch


@inlined
def _end_contact(stage: ProcessMonitor, is_complete: bool) -> None:
    stage.is_touching, least = (
        False,
        stage.least_force if stage.contact_task else stage.parameters.least_contact,
    )
    if stage.peak_force >= least or (is_complete and stage.is_whole_contact):
        kind = TOOL_CONTACT if stage.peak_force >= least else MISSED_CONTACT
        _note(stage, kind, stage.contact_start, stage.peak_force, stage.contact_task, stage.contact_node)


@inlined
def _note(stage: ProcessMonitor, kind: int, start: float, size: float, task: int, node: float) -> None:
    entry = stage.entries[stage.entry_count]
    entry[0], entry[1], entry[2], entry[3], entry[4], entry[5] = (
        kind,
        start,
        stage.last_time,
        size,
        task,
        node,
    )
    stage.entry_count += 1
