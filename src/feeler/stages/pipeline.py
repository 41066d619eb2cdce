"""The stages in their order. A live step is a run of one row, so it cannot differ from a whole log's."""

import numpy as np

from feeler.arrays import Floats, Records
from feeler.compiled.jit import Deferred, inlined, kernel
from feeler.compiled.records import Rows, Struct
from feeler.robot.dynamics import BLOCK, block_terms
from feeler.robot.kinematics import ChainLink
from feeler.stages import (
    attribution,
    classifier,
    dead_band,
    drift,
    events,
    expectation,
    following,
    freshness,
    observers,
    paper_rules,
    peaks,
    preprocessing,
    process,
    residual,
    sensitivity,
    signals,
    thresholds,
    transmission,
    validity,
)
from feeler.stages.signals import CONTACT, FAULT, NORMAL, SERVOS_OFF, Episode, JointState

EPISODE_ROOM = 3 * BLOCK


class Stages(Struct):
    """All of a detector's memory. Unless it `is_adaptive`, `paper_rules` stands in for those after it."""

    is_adaptive: bool
    finds_limits: bool  # No decision rests on the alarm levels, so they are worked out only on request.
    preprocessing: preprocessing.Preprocessor
    transmission: transmission.Gearbox
    freshness: freshness.FreshnessWatch
    validity: validity.Validator
    expectation: expectation.Expecter
    residual: residual.ResidualModel
    observers: observers.Observers
    events: events.Segmenter
    paper_rules: paper_rules.PaperRules
    dead_band: dead_band.Stiction
    thresholds: thresholds.Thresholder
    classifier: classifier.Classifier
    drift: drift.DriftTracker
    peaks: peaks.PeakFinder
    attribution: attribution.Attributor
    process: process.ProcessMonitor
    following: following.TaskFollower
    sensitivity: sensitivity.ForceGauge


class Inputs(Struct):
    """One row through the stages that need no feedback, which run a block of rows at a time."""

    row: signals.Row
    sample: JointState
    dynamics: signals.Dynamics


class Outputs(Struct):
    """One row through the others. Where it is not measured, all but the first two are left as they were."""

    fresh: signals.Freshness
    validity: signals.Validity
    place: signals.TaskPlace
    expected: signals.Expectation
    change: signals.LoadChange
    attributed: signals.Attribution
    review: signals.AlarmReview
    residual: signals.Residual
    observed: signals.Observation
    band: signals.DeadBand
    excess: signals.Excess
    limits: signals.AlarmLevels
    sensitivity: signals.Sensitivity
    decision: signals.Decision


def prepare(stages: Stages, *, for_loads: bool, finds_limits: bool) -> None:
    """Load what the next runs need beyond `run` itself. `for_loads` says that their rows may declare some."""
    stages.finds_limits = finds_limits
    if finds_limits:
        _find_limits.load()
    if for_loads or stages.expectation.is_active:
        for part in (_expect, _attribute, _review):
            part.load()


@kernel
def run(
    memory: Rows[Stages],
    links: Records,
    blocks: Records,
    joints: Records,
    chain: Rows[ChainLink],
    inputs: Rows[Inputs],
    outputs: Rows[Outputs],
    episodes: Rows[Episode],
    t: Floats,
    q: Floats,
    dq: Floats,
    effort: Floats,
    wrench: Floats,
    loads: Floats,
) -> int:
    """Process rows until they end or `episodes` is nearly full, and return how many were processed.

    `inputs` and `outputs` hold one record for each row, to keep them all; or `BLOCK` and one, to be reused.
    `t` is (rows,), `q`, `dq` and `effort` are (rows, joints), and `wrench` (rows, 6) is read if there is one.
    `loads` has rows for `expectation.declare`, or no columns. Call `prepare` first.
    """
    stages, joint_count = memory[0], q.shape[1]
    for first in range(0, len(t), BLOCK):
        if stages.events.ended_count + 2 * BLOCK >= len(episodes) or stages.process.entry_count > 2 * BLOCK:
            return first
        count, place = min(BLOCK, len(t) - first), first % len(inputs)
        for s in range(count):
            row, k = inputs[place + s].row, first + s
            row.t = t[k]
            for j in range(joint_count):
                row.q[j], row.dq[j], row.effort[j] = q[k, j], dq[k, j], effort[k, j]
            for j in range(joint_count, len(joints)):
                row.effort[j] = wrench[k, j - joint_count]
        for s in range(count):
            sample = inputs[place + s].sample
            preprocessing.step(stages.preprocessing, inputs[place + s].row, sample)
            for j in range(joint_count):
                joints[j].q[s], joints[j].dq[s] = sample.q[j], sample.dq[j]
        block_terms(links, blocks, joints, count)
        for s in range(count):
            dynamics = inputs[place + s].dynamics
            for j in range(len(joints)):
                dynamics.momentum[j] = joints[j].momentum[s]
                dynamics.gravity[j], dynamics.coriolis[j] = joints[j].gravity[s], joints[j].coriolis[s]
        for s in range(count * stages.transmission.is_coupled):
            transmission.step(stages.transmission, inputs[place + s].sample, inputs[place + s].dynamics)
        for s in range(count):
            out = outputs[min(first + s, len(outputs) - 1)]
            expectation.declare(stages.expectation, loads[first + s])
            _sense(stages, chain, inputs[place + s], out, episodes)
            if stages.finds_limits:
                _find_limits(stages, chain, inputs[place + s].sample, out)
    return len(t)


@inlined
def _sense(
    stages: Stages, chain: Rows[ChainLink], given: Inputs, out: Outputs, episodes: Rows[Episode]
) -> None:
    """Take one sample, with its dynamics, to a state and an episode."""
    sample, valid = given.sample, out.validity
    freshness.step(stages.freshness, given.row, sample, out.fresh)
    validity.step(stages.validity, sample, given.dynamics, out.fresh, valid)
    if valid.status == SERVOS_OFF:
        freshness.forget(stages.freshness)
    if valid.is_measured or valid.primes:
        expectation.tolerate(stages.expectation, sample, out.expected)
        if stages.expectation.is_active:
            _expect(stages, chain, sample, out)
    if valid.primes:
        residual.prime(
            stages.residual,
            sample,
            given.dynamics,
            out.expected,
            stages.drift.estimate,
            valid.restarts,
            out.residual,
        )
    if valid.restarts:
        observers.restart(stages.observers, out.residual)
        paper_rules.restart(stages.paper_rules)
        dead_band.restart(stages.dead_band, sample)
        thresholds.restart(stages.thresholds)
        classifier.interrupt(stages.classifier)
        drift.restart(stages.drift)
        process.restart(stages.process)
    if valid.is_measured:
        residual.step(stages.residual, sample, given.dynamics, out.expected, out.residual)
        observers.step(stages.observers, sample, out.residual, out.observed)
        if stages.is_adaptive:
            _decide(stages, given, out)
        elif out.residual.is_taring or out.fresh.is_any_stuck:
            out.decision.kind, out.decision.is_calm = NORMAL, True
        else:
            paper_rules.step(stages.paper_rules, sample, out.observed, out.decision)
        is_reviewed = stages.is_adaptive and stages.expectation.is_active and not out.residual.is_taring
        if is_reviewed:
            _review(stages, sample, out)
        kind = out.review.verdict if is_reviewed else out.decision.kind
        validity.judge(stages.validity, sample, kind, out.residual.is_taring, _widening(stages, out))
    validity.conclude(stages.validity, out.fresh, valid)
    is_new = events.step(stages.events, sample, out.fresh, valid, out.decision, out.place, episodes)
    if valid.is_measured and NORMAL < valid.state < FAULT:
        peak = episodes[stages.events.ended_count].peak
        if stages.is_adaptive:
            peaks.step(stages.peaks, sample, out.residual, out.band, out.excess, is_new, peak)
            if is_new:
                peak.may_be_drift = drift.is_exhausted(stages.drift, out.excess)
        else:
            paper_rules.follow_peak(stages.paper_rules, out.observed, valid.state, is_new, peak)


@inlined
def _decide(stages: Stages, given: Inputs, out: Outputs) -> None:
    """Run the default method, and feed its decision back into what it takes as untouched."""
    sample, estimate, excess, decision = given.sample, stages.drift.estimate, out.excess, out.decision
    dead_band.step(
        stages.dead_band, sample, out.fresh, given.dynamics, out.residual, out.expected, estimate, out.band
    )
    if stages.expectation.is_active:
        _attribute(stages, sample, out)
    thresholds.step(
        stages.thresholds, sample, out.residual, out.observed, out.band, estimate, out.attributed, excess
    )
    if out.residual.is_taring:
        decision.kind, decision.is_calm = NORMAL, True
    else:
        may_be_drift = stages.classifier.kind != NORMAL and drift.could_explain(stages.drift, excess)
        classifier.step(stages.classifier, sample, excess, may_be_drift, decision)
    if out.residual.is_taring and stages.residual.tared_time >= stages.residual.tare_time:
        residual.end_tare(stages.residual, out.band)
        drift.end_tare(stages.drift)
    if decision.begins:
        drift.begin_touch(stages.drift)
    if decision.ends:
        dead_band.end_touch(stages.dead_band)
        drift.end_touch(stages.drift, excess)
        thresholds.recentre(stages.thresholds, stages.drift.shift, excess)
    thresholds.follow_vibration(
        stages.thresholds, sample, excess, decision.kind >= CONTACT and not decision.is_fading
    )
    if decision.is_untouched and drift.step(stages.drift, sample, out.residual, out.band, excess):
        thresholds.recentre(stages.thresholds, stages.drift.shift, excess)


@Deferred
def _expect(stages: Stages, chain: Rows[ChainLink], sample: JointState, out: Outputs) -> None:
    """Find the place in a task, and the loads that are meant to be there."""
    if stages.following.task_count:
        following.step(stages.following, sample, out.place)
    expectation.step(stages.expectation, chain, sample, out.place, out.expected)


@Deferred
def _attribute(stages: Stages, sample: JointState, out: Outputs) -> None:
    """Put part of the residual down to those loads, and feed their amounts back."""
    signals_in = out.residual, out.observed, out.expected, out.band, stages.drift.estimate
    attribution.step(stages.attribution, sample, *signals_in, stages.thresholds.variance, out.attributed)
    expectation.follow_amounts(stages.expectation, sample, out.attributed)
    thresholds.take_place(stages.thresholds, out.place)


@Deferred
def _review(stages: Stages, sample: JointState, out: Outputs) -> None:
    """Follow the work, and start afresh where an alarm turns out to be the payload."""
    expectation.describe_change(stages.expectation, out.place, out.change)
    process.step(
        stages.process,
        sample,
        out.place,
        out.expected,
        out.change,
        out.band,
        out.excess,
        out.decision,
        out.review,
    )
    if out.review.undoes:
        expectation.undo_change(stages.expectation)
    if out.review.dismisses:
        thresholds.restart(stages.thresholds)
        classifier.restart(stages.classifier)


@inlined
def _widening(stages: Stages, out: Outputs) -> float:
    """Return how many times noise, or the transition of `Sensor.set_payload`, has widened a threshold."""
    if not stages.is_adaptive:
        return 1.0
    change, is_changing = stages.expectation.weight_change, stages.expectation.change_left > 0
    return thresholds.widening(stages.thresholds, out.band, out.excess, change, is_changing)


@Deferred
def _find_limits(stages: Stages, chain: Rows[ChainLink], sample: JointState, out: Outputs) -> None:
    """Give the alarm levels, and the smallest force that is felt."""
    if out.validity.is_measured and not out.residual.is_taring:
        if stages.is_adaptive:
            thresholds.find_limits(stages.thresholds, out.band, out.excess, stages.drift.estimate, out.limits)
        else:
            paper_rules.find_limits(stages.paper_rules, out.limits)
        sensitivity.step(stages.sensitivity, chain, sample, out.limits, out.sensitivity)
    elif out.validity.is_measured or out.validity.state == FAULT:
        out.sensitivity.smallest_force = np.inf
