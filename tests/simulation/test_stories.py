from dataclasses import replace

import numpy as np
import pytest

import feeler
from feeler.live.reactions import Reactor
from feeler.robot.kinematics import flange_pose
from feeler.simulation import run_loop
from feeler.simulation.scenario import load_scenario
from tests.simulation.stories import study


def between(run, start, end):
    return run.log[(run.log.t >= start) & (run.log.t <= end)]


def entered(run):
    """The first change into each mode in turn, whatever its cause."""
    return [
        now
        for last, now in zip((None, *run.changes), run.changes, strict=False)
        if not last or last.mode != now.mode
    ]


def reacting(name, **more):
    scenario = load_scenario(name)
    sensor, reactor = feeler.Sensor(study("figure15").calibrated), Reactor(**dict(scenario.reactions))
    return scenario, run_loop(
        scenario.robot, scenario.motion, scenario.props, sensor=sensor, reactor=reactor, **more
    )


def test_figure_15_is_work_push_pause_resume_hit_retreat():
    run = study("figure15").with_reaction
    (push, hit), changes = run.presses, entered(run)
    assert [change.mode for change in changes] == ["paused", "working", "retreating", "stopped"]
    assert [event.kind for event in run.detection.events] == ["contact", "collision"]
    assert run.changes[-1].cause == "collision"
    paused, resumed, retreating, stopped = (change.t for change in changes)
    assert push.start < paused < push.start + 0.3
    assert resumed - push.end == pytest.approx(2.0, abs=0.15)
    assert hit.start <= retreating < hit.start + 0.02
    assert np.abs(between(run, paused - 0.1, paused).dq).max() > 0.4
    assert np.ptp(between(run, paused + 0.2, resumed).q, axis=0).max() < 0.005
    assert np.abs(between(run, hit.end, stopped).dq).max() < 0.36
    assert np.ptp(between(run, stopped + 0.2, 10).q, axis=0).max() < 0.005
    after = between(run, retreating, 10).q
    assert 0.07 < np.abs(after[-1] - after[0]).max() < 0.09
    heights = flange_pose(study("figure15").scenario.robot, after[[0, -1]])[:, 2, 3]
    assert heights[1] > heights[0] + 0.03


def test_the_reaction_leaves_under_a_tenth_of_the_clamping_force():
    reacted, unaware = study("figure15").first_presses["dummy"]
    assert reacted.speed == pytest.approx(unaware.speed, rel=0.02)
    assert unaware.clamping_force > 200
    assert max(reacted.clamping_force, reacted.lasting_force) < 0.1 * unaware.clamping_force
    assert reacted.peak_force < 0.5 * unaware.peak_force


def test_a_blow_on_a_pads_edge_is_warned_of():
    found = study("figure15")
    hand, dummy = found.scenario.props
    turned = replace(found.scenario, props=(hand, replace(dummy, facing=(1, 0, 0))))
    assert found.warnings == []
    assert ["edge or back of 'dummy'" in line for line in replace(found, scenario=turned).warnings] == [
        True
    ] * 2


def test_the_loop_feels_what_detect_finds_in_its_log():
    found = study("figure15")
    run = found.with_reaction
    offline = feeler.detect(run.log, found.calibrated).events
    assert [(one.kind, one.detected) for one in offline] == [
        (one.kind, one.detected) for one in run.detection.events
    ]


def test_the_arm_does_not_resume_into_a_slow_clamp_until_it_is_reset():
    _, run = reacting("slow_clamp", seconds=6.6, resets=[5.5])
    assert [(change.mode, change.cause) for change in run.changes[:3]] == [
        ("retreating", "trapped"),
        ("stopped", "trapped"),
        ("working", None),
    ]
    first, again = run.presses
    assert (first.kind, run.changes[2].t) == ("contact", 5.5)
    assert first.peak_force < 30
    assert first.end < first.start + 0.2
    assert again.start > 5.5
    assert np.ptp(between(run, run.changes[1].t + 0.2, 5.5).q, axis=0).max() < 0.005


def test_a_guided_arm_rises_with_the_hand_and_then_finishes_its_programme():
    scenario, run = reacting("hand_guiding", seconds=8.0)
    assert [change.mode for change in run.changes] == ["guided", "paused", "working"]
    guided = between(run, run.changes[0].t, run.changes[1].t).q
    heights = flange_pose(scenario.robot, guided[[0, -1]])[:, 2, 3]
    assert heights[1] > heights[0] + 0.05
    assert run.log.q[-1] == pytest.approx(scenario.motion.q[-1], abs=0.005)
