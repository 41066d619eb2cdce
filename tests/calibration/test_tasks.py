"""Learning a task that MuJoCo has run, and feeling a hand during it."""

import json
import re
import shlex
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import feeler
from benchmarks.accuracy import measure
from benchmarks.cases import Case, read_reference
from benchmarks.production import undeclared
from feeler.errors import CalibrationError
from feeler.report.truth import pair_up
from feeler.simulation import Touch, Work, motion_around, random_touches, simulate, work_cycles
from tests import runs
from tests.detection.exact import residuals, stepped

ARM, PLANT = runs.ARM, replace(runs.PLANT, rate=125)
MASS, FORCE = 2.0, 50.0
each_way = pytest.mark.parametrize("prepare", [lambda log: log, undeclared], ids=["declared", "learned"])


def cycles(count, seed, touches=lambda motion, work: (), plant=PLANT, **settings):
    motion, work = work_cycles(ARM, count, seed, mass=MASS, force=FORCE, cable=True, **settings)
    return simulate(ARM, motion, touches(motion, work), plant, seed, work=work)


@cache
def taught():
    return cycles(8, 1)


@cache
def free(seconds=60, seed=0):
    work = Work(cables=taught().work.cables)
    motion = motion_around(ARM, work_cycles(ARM, 1)[0], seconds, seed)
    return simulate(ARM, motion, plant=PLANT, seed=seed, work=work).log


@cache
def plain():
    return feeler.calibrate(free(), ARM).robot


@cache
def learned(prepare=undeclared):
    return feeler.calibrate(
        free(), plain(), refit=False, tasks=[prepare(replace(taught().log, name="press"))]
    )


@cache
def shift():
    """From a cold start in mid-cycle: other speeds, a long wait, and three mishaps."""
    mishaps = {"missed_picks": [2], "dropped_parts": [4], "missed_presses": [6], "long_waits": {3: 20.0}}
    plant = replace(PLANT, cold_friction=0.25)
    run = cycles(8, 2, plant=plant, speed=[1, 1, 1, 0.7, 1, 1.15, 1, 0.7], **mishaps)
    return run.log[run.log.t > run.work.picks[0].start + 1]


@cache
def touched():
    return cycles(5, 3, lambda motion, work: random_touches(ARM, motion, 12, 3))


@each_way
def test_the_part_and_the_press_are_the_simulators(prepare):
    (task,), work = learned(prepare).robot.tasks, taught().work
    (part,), (press,) = [part for part in task.parts if part.mass], task.forces
    assert (part.mass, press.force) == pytest.approx((MASS, FORCE), rel=0.1)
    np.testing.assert_allclose(part.com, work.picks[0].com, atol=0.04)
    assert task.seconds == pytest.approx(np.ptp(work.cycles) / 8, rel=0.1)
    assert task.times[press.first] - task.times[part.first] == pytest.approx(
        work.presses[0].start - work.picks[0].start, abs=1.0
    )


@each_way
def test_a_shift_raises_no_alarm_and_its_mishaps_are_named(prepare):
    result = feeler.detect(prepare(shift()), learned(prepare).robot)
    assert result.touches == () and result.faults == ()
    kinds = [one.kind for one in result.process if one.kind not in ("tool_contact", "off_task")]
    assert kinds == ["missed_pick", "dropped_part", "missed_contact"]
    assert len(feeler.detect(undeclared(shift()), plain()).touches) > 5


@each_way
def test_a_hand_is_felt_at_work_and_live_events_are_those_of_the_file(prepare):
    robot, run = learned(prepare).robot, touched()
    outcomes = [pair.outcome for pair in pair_up(run.touches, feeler.detect(prepare(run.log), robot).events)]
    assert outcomes.count("found") >= 11 and "false alarm" not in outcomes
    stepped(undeclared(run.log), sensor := feeler.Sensor(robot))
    live, offline = sensor.finish(), feeler.detect(undeclared(run.log), robot)
    assert (live.events, live.process) == (offline.events, offline.process)


def test_off_the_task_it_says_so_and_raises_no_alarm():
    result = feeler.detect(free(15, 5), learned().robot)
    assert result.touches == () and [one.kind for one in result.process] == ["off_task"]


def test_a_cable_is_learned_only_where_there_is_one():
    assert runs.calibration().robot.pose_loads is None
    with_cable, without = (
        np.nanmedian(np.abs(residuals(free(15, 5), robot)["low_pass"][:, 1:]))
        for robot in (plain(), plain().replace(pose_loads=None))
    )
    assert with_cable < 0.5 * without


def test_a_second_task_joins_the_first_and_a_refit_says_that_it_drops_them():
    other = replace(cycles(5, 4, variant="wipe").log, name="wipe")
    both = feeler.calibrate(free(), learned().robot, refit=False, tasks=[other]).robot
    assert [task.name for task in both.tasks] == ["press", "wipe"]
    for log, name in ((other, "wipe"), (taught().log, "press")):
        result = feeler.detect(log, both)
        assert result.touches == () and {one.task for one in result.process if one.task} == {name}
    (dropped,) = (one for one in feeler.calibrate(free(), both).findings if one.kind == "tasks_dropped")
    assert "press, wipe" in dropped.message


def test_motion_that_does_not_repeat_is_no_task():
    with pytest.raises(CalibrationError, match="no cycle repeats"):
        feeler.calibrate(free(), plain(), refit=False, tasks=[free()])


def test_a_work_cycle_among_the_free_logs_does_not_bend_the_fit():
    result = feeler.calibrate([free(), taught().log], ARM)
    assert "loaded_rows_left_out" in [one.kind for one in result.findings]
    assert result.robot.links[-1].mass == pytest.approx(plain().links[-1].mass, abs=0.15)


def test_the_command_says_what_it_learned(feeler_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    feeler.save_robot(plain(), "plain.toml")
    feeler.write_log(free(), "free.parquet")
    feeler.write_log(undeclared(taught().log), "press.parquet")
    command = "calibrate", "free.parquet", "--task", "press.parquet", "--robot", "plain.toml", "--no-refit"
    outcome = feeler_cli(*command, "-o", "out.toml", "--report", "report.html")
    assert outcome.status == 0 and "warning" not in outcome.stderr
    for text in (outcome.stdout, (tmp_path / "report.html").read_text()):
        assert re.search(r"carries (1\.9|2\.0)\d ± \S+ kg from .* s \(flange at", text)
        assert re.search(r"presses with (4[6-9]|5[0-4]) ± ", text) and "such as a cable" in text
    assert feeler.load_robot("out.toml").tasks == learned().robot.tasks
    (task,) = json.loads(feeler_cli(*command, "-o", "out.toml", "--json").stdout)["tasks"]
    assert task["name"] == "press" and len(task["forces"]) == 1


def test_a_weeks_report_groups_a_snag_and_its_command_learns_it_in(
    feeler_cli, tmp_path, monkeypatch, browser
):
    def snags(motion, work):
        starts = [end - 0.9 for _, end in work.cycles]
        return [Touch("contact", t, t + 0.6, 3, (-0.3, 0, 0.05), (0, 20, 20)) for t in starts]

    monkeypatch.chdir(tmp_path)
    (tmp_path / "week").mkdir()
    feeler.save_robot(learned().robot, "robot.toml")
    feeler.write_log(cycles(3, 5, snags).log, "week/2026-03-02.parquet")
    cold = cycles(2, 6, snags, replace(PLANT, friction_scale=1.2)).log
    feeler.write_log(replace(cold, t=cold.t + 1772712000), "week/late.parquet")  # Noon on 5 March, in UTC.
    assert feeler_cli("detect", "week", "--robot", "robot.toml", "--report", "week.html").status == 0
    assert {"friction-trend", "drift-trend", "cycle-1"} <= set(browser.open(tmp_path / "week.html"))

    def rows(table):
        return browser.run(
            f"[...{table}.tBodies[0].rows].map(row => [...row.cells].map(one => one.innerText))"
        )

    ((place, alarms, _, passes, days, *_),) = rows("groups")
    assert place.startswith("press at ") and (alarms, passes, days) == ("5", "5", "2")
    assert [(day[0], day[3]) for day in rows("days")] == [("2026-03-02", "3"), ("2026-03-05", "2")]
    friction = browser.run("document.getElementById('friction-trend')._fullData[0].y.join()").split(",")
    assert list(map(float, friction)) == pytest.approx([100, 120], abs=6)
    for sensitivity, count, _ in rows("sensitivities"):
        outcomes = feeler.detect_logs(["week"], feeler.Job(learned().robot, sensitivity=float(sensitivity)))
        assert int(count) == sum(len(one.detection.touches) for one in outcomes)

    command = shlex.split(browser.run("review.querySelector('code').innerText"))[1:]
    assert "5 alarms near" in feeler_cli(*command).stderr
    tolerant = feeler.load_robot("tolerant.toml")
    assert feeler.detect(cycles(2, 7, snags).log, tolerant).touches == ()
    assert len(feeler.detect(touched().log, tolerant).touches) >= 10
    command[command.index("--at") + 1] = "3"
    assert "no alarm in these logs begins" in feeler_cli(*command).stderr


@pytest.mark.parametrize(("prepare", "found", "kinds"), [(lambda log: log, 83, 78), (undeclared, 77, 72)])
def test_the_reference_cell(recordings, prepare, found, kinds):
    robot = feeler.load_robot(recordings / "production" / "arm.toml")
    names = "free", "task", "shift", "touched", "off_task"
    (free_log, _), (task, _), *others = (
        read_reference("production", f"{name}.parquet", robot) for name in names
    )
    robot = feeler.calibrate(free_log, robot, tasks=[prepare(task)]).robot
    figures = [measure(Case("", robot, [(prepare(log), touches)])) for log, touches in others]
    assert [(one["false_alarms"], one["fault_time"]) for one in figures] == [(0, 0)] * 3
    assert figures[1]["found"] >= found and figures[1]["kind_right"] >= kinds and figures[2]["found"] == 23


def test_a_contact_that_a_plc_declares_as_minus_one_is_learned_like_any_other():
    def negated(log):
        return replace(log, tool_contact=-log.tool_contact)

    assert learned(negated).robot.tasks == learned(replace).robot.tasks
