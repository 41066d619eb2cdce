import numpy as np
import pytest

import feeler
from feeler.people.body import STEP
from feeler.safety.findings import full_speed_pass
from feeler.safety.settings import STRATEGIES
from tests.safety import checker
from tests.safety.scenes import EXAMPLES, SLIDE, carried, cell, facing_the_slide, shapes_along, standing


@pytest.fixture(scope="module")
def circle():
    return feeler.separation(feeler.load_cell(EXAMPLES / "circle.toml"))


@pytest.fixture(scope="module")
def workbench():
    return feeler.separation(feeler.load_cell(EXAMPLES / "workbench.toml"))


def cycle_times(study):
    return {name: run.cycle_time for name, run in study.runs.items()}


def test_with_nobody_near_the_programme_runs_as_written():
    # It starts at once, stops harder than the arm brakes, waits, and ends between two steps.
    t, q = [0, 1, 1.5, 2.0, 2.333], [0, 1, 1, 0.9, 0.3]
    found = cycle_times(feeler.separation(cell(SLIDE, t, q, [standing((40, 0, -1))])))
    limited = 1.6 / 0.28844 + 0.5 + 0.5
    assert found == pytest.approx(dict.fromkeys(STRATEGIES, 2.333) | {"pfl": found["pfl"]}, abs=1e-9)
    assert found["pfl"] == pytest.approx(limited, abs=0.03)


def test_a_person_who_stays_holds_the_arm_for_good_at_the_protective_distance():
    study = feeler.separation(cell(SLIDE, [0, 2], [0, 2], [facing_the_slide(1.53)]))
    found = study.to_dict()["strategies"]
    assert found["ssm_standard"]["cycle_time"] is found["ssm"]["cycle_time"] is None
    assert found["ssm_standard"]["min_distance"] == pytest.approx(0.2 + 1.6 * 0.1, abs=2e-3)
    assert found["ssm"]["min_distance"] == pytest.approx(0.2 + 5 * 0.1**2 / 2, abs=2e-3)
    assert "held for good" in found["ssm"]["outcome"] and "sternum" in found["ssm"]["outcome"]
    assert found["ssm"]["violations"] == found["ssm"]["touches"] == 0
    # At 1 m/s the protective distance is 1.51 m, so the whole cycle is inside it.
    assert found["unprotected"]["violations"] == found["unprotected"]["late_braking"] == 200
    assert found["unprotected"]["touches"] > 0 == found["unprotected"]["min_distance"]


def test_someone_who_appears_too_near_is_met_with_full_braking_and_then_a_limited_restart():
    shifts = np.zeros((400, 3))
    shifts[:50, 1] = shifts[200:, 1] = 30
    visitor = carried(facing_the_slide(1.1).pose(0), shifts, np.zeros_like(shifts))
    run = feeler.separation(cell(SLIDE, [0, 3], [0, 3], [visitor], acceleration=1.0)).runs["ssm_standard"]
    speed = run.trace["speed"]
    # The reaction time, less the step in which braking begins.
    assert np.flatnonzero(speed < 1 - 1e-9)[0] == 50 + 9
    assert np.diff(speed[58:90]) == pytest.approx(-2 * STEP)
    assert np.diff(speed[215:290]) == pytest.approx(1 * STEP)
    assert run.violating.sum() > 40 and not run.late.any()


def test_a_stop_by_the_table_keeps_its_time_and_distance():
    shifts = np.zeros((300, 3))
    shifts[:50, 1] = 30
    visitor = carried(facing_the_slide(1.1).pose(0), shifts, np.zeros_like(shifts))
    table = {"speed": [0.5, 1.0], "time": [0.4, 0.45], "distance": [0.1, 0.2]}
    run = feeler.separation(cell(SLIDE, [0, 3], [0, 3], [visitor], deceleration=table)).runs["ssm_standard"]
    braking = run.trace["speed"][59:]
    assert 0.35 < STEP * np.count_nonzero(braking) <= 0.45 and 0.19 < STEP * braking.sum() <= 0.2


def test_the_time_limit_ends_a_crawl():
    study = feeler.separation(cell(SLIDE, [0, 2], [0, 2], [standing((40, 0, -1))], time_limit=3))
    assert study.runs["pfl"].cycle_time is None and "time limit" in study.outcome("pfl")


@pytest.mark.parametrize("example", ["circle", "workbench"])
def test_the_examples(example, request):
    study = request.getfixturevalue(example)
    found = cycle_times(study)
    assert found["unprotected"] == pytest.approx(study.nominal_time)
    assert study.nominal_time < found["hybrid"] <= min(found["ssm"], found["pfl"]) + 1e-6
    assert found["ssm"] < found["ssm_standard"]
    assert study.warnings == ()
    assert (study.runs["unprotected"].late == study.runs["unprotected"].violating).all()
    for name in STRATEGIES[1:]:
        assert not study.runs[name].late.any()
        lost = sum(cost.seconds for cost in study.costs(name))
        assert lost == pytest.approx(found[name] - study.nominal_time, abs=STEP)


def test_the_least_distance_is_the_checkers(circle):
    run = circle.runs["ssm"]
    nearest = checker.gaps(*shapes_along(circle.cell, run), within=0.45).min()
    assert run.trace["distance"].min() == pytest.approx(nearest, abs=1e-5)


def test_the_live_governor_gives_the_speeds_of_the_run(workbench):
    run, cell = workbench.runs["hybrid"], workbench.cell
    governor = feeler.SpeedGovernor(cell.robot, cell.safety, "hybrid")
    steps = np.flatnonzero(run.trace["permitted"] < 0.2)[::20]
    for step, q, dq in zip(steps, *cell.trajectory.at(run.trace["path_time"][steps]), strict=True):
        poses = [person.pose(run.t[step] - run.delay) for person in cell.people]
        fast = dq + 100
        speed = governor.step(q, fast, *poses) * governor.assess(q, fast, poses[0]).speed
        assert speed == pytest.approx(run.trace["permitted"][step], abs=1e-7)
    assert len(steps) > 10


def test_the_papers_findings_hold_on_its_scene(circle):
    found = full_speed_pass(circle).to_dict()
    terms = found["mean_terms"]
    assert found["critical_areas"] > 3 and found["critical_changes"] > 3
    assert terms["human"] > terms["reaction"] + terms["stopping"] and terms["human"] > terms["margin"]
    assert found["saving"]["mean"] > 0
