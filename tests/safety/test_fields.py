from dataclasses import replace

import numpy as np
import pytest
import shapely

import feeler
from benchmarks.cell import arm_along, clearances, walk_in
from feeler.errors import CellError
from feeler.safety import Curtain, Scanner, StopTable, sweep_arrivals
from tests.safety.scenes import SLIDE, cell, person, standing

SCANNER = Scanner(height=0.2, response_time=0.08, tolerance=0.1)


def guarded(robot, t, q, people=(), scanner=SCANNER, **safety):
    return replace(cell(robot, t, q, people, **safety), floor=-0.9, scanner=scanner)


@pytest.fixture(scope="module")
def swing():
    """An iiwa whose tool swings through most of a turn, and is drawn in on the way back."""
    q = [(-2.5, 1.2, 0, -0.5, 0, 1, 0), (2.0, 0.9, 0.4, -0.8, 0, 0.2, 1), (0, -0.2, 0, -1.8, 0, 1, 0)]
    scene = guarded(feeler.load_robot("iiwa14"), [0, 4, 6], q, tool_length=0.3, tool_radius=0.08)
    return scene, feeler.assess(scene).fields


@pytest.mark.parametrize(
    ("response", "stop", "millimetres"), [(0.011, 0.1, 350), (0.011, 0.3, 626), (0.08, 0.5, 1056)]
)
@pytest.mark.parametrize("edition", [2010, 2024])
def test_the_makers_examples_of_curtains(response, stop, millimetres, edition):
    """Panasonic's SF4-AH twice, and Omron's OS32C mounted upright."""
    curtain = Curtain(resolution=0.03, response_time=response, edition=edition)
    assert round(1e3 * curtain.distance(stop)) == millimetres


@pytest.mark.parametrize(
    ("resolution", "edition", "time", "metres"),
    [
        (0.014, 2010, 0.01, 0.1),  # The least distance.
        (0.014, 2010, 0.27, 0.5),  # 0.54 m by a hand's speed, and 0.43 m by a walker's.
        (0.05, 2010, 0.3, 0.48 + 0.85),
        (0.05, 2024, 0.3, 0.48 + 0.328),
        (0.07, 2024, 0.3, 0.48 + 0.85),
    ],
)
def test_a_curtains_special_cases(resolution, edition, time, metres):
    assert Curtain(resolution=resolution, response_time=0, edition=edition).distance(time) == pytest.approx(
        metres
    )


@pytest.mark.parametrize(
    ("edition", "height", "metres"), [(2010, 0.3, 2.108), (2024, 0.3, 2.228), (2010, 1, 1.878)]
)
def test_a_level_field_by_both_editions(edition, height, metres):
    scanner = Scanner(height=height, response_time=0.08, tolerance=0.1, edition=edition)
    found = feeler.assess(guarded(SLIDE, [0, 1], [0, 0.8], scanner=scanner))  # It brakes for 0.4 s.
    assert (found.fields["stop"].distance, found.fields["stop"].time) == pytest.approx((metres, 0.58))
    assert any("crawl" in warning for warning in found.warnings) == (height > 0.3 or edition == 2024)
    radius = metres + 0.03 + 0.05  # With the ball, and the arm's position uncertainty.
    assert 1 < found.fields["stop"].area / (np.pi * radius**2 + 2 * radius * 0.8) < 1.01


def test_the_outer_field_leaves_time_to_slow_down():
    def distances(**keys):
        fields = feeler.assess(guarded(SLIDE, [0, 1], [0, 1], **keys)).fields
        return {name: field.distance - 1.3 for name, field in fields.items() if name != "swept"}

    inner = 1.6 * (0.18 + 0.125)
    assert distances() == pytest.approx(
        {"stop": 1.6 * 0.68, "reduced_stop": inner, "reduced": inner + 1.6 * (0.5 + 0.375)}
    )
    table = StopTable(speed=(0.25, 1.0), time=(0.125, 0.3), distance=(0.02, 0.2))
    assert distances(deceleration=table)["reduced"] == pytest.approx(inner + 1.6 * (0.5 + 0.3))
    assert list(distances(scanner=SCANNER.model_copy(update={"reduced_speed": 0}))) == ["stop"]


def test_each_field_keeps_its_distance_from_pinocchios_sweep_and_little_more(swing):
    scene, fields = swing
    ends, _ = arm_along(scene, np.linspace(0, 6, 200))
    for name, field in fields.items():
        spare = clearances(scene, field.polygon, 600) - field.distance - scene.safety.robot_uncertainty
        polygon = shapely.Polygon(field.polygon)
        assert spare.min() > 0 and spare.max() < 0.02, name
        assert (
            polygon.is_valid and polygon.exterior.is_ccw and shapely.contains_xy(polygon, ends[..., :2]).all()
        )


def test_no_walker_reaches_the_moving_arm_unless_the_field_is_too_small(swing):
    scene, fields = swing
    scene = replace(scene, safety=scene.safety.model_copy(update={"robot_uncertainty": 0}))
    for arrangement in (fields, {"stop": fields["stop"]}):
        assert min(walk_in(scene, arrangement, seed) for seed in range(6)) > 0
    untimed = shapely.Polygon(fields["swept"].polygon).buffer(1.3).exterior.coords
    too_small = {"stop": replace(fields["stop"], polygon=np.array(untimed))}
    assert min(walk_in(scene, too_small, seed) for seed in range(6)) < 0


def test_the_fields_of_a_hanging_arm_are_seen_from_above_and_say_so():
    hanging = SLIDE.replace(gravity=(0, 0, 9.81), links=[dict(SLIDE.links[0]) | {"xyz": (0, 1, 0.5)}])
    found = feeler.assess(replace(guarded(hanging, [0, 1], [0, 0.5]), floor=-2.0))
    assert found.fields["swept"].polygon[:, 1].mean() == pytest.approx(-1, abs=0.02)
    assert any("y along (0, -1, 0)" in warning for warning in found.warnings)


def scanned(*people, **scanner):
    scene = guarded(SLIDE, [0, 8], [0, -4], people, SCANNER.model_copy(update=scanner))
    return feeler.separation(scene)


def test_the_scanner_slows_or_holds_the_arm_by_where_a_person_stands():
    # The inner field ends 1.87 m from the rail, and the outer one 2.87 m.
    times = [scanned(standing((x, 0, -0.9))).runs["scanner"].cycle_time for x in (3.2, 2.4)]
    assert times == [pytest.approx(8), pytest.approx(16, abs=0.1)]
    held = scanned(standing((1.5, 0, -0.9)))
    assert held.runs["scanner"].cycle_time is None and held.runs["ssm"].cycle_time == pytest.approx(8)
    assert (
        "in the scanner's field" in held.outcome("scanner")
        and "ISO 13855" in dict(held.assumptions)["Scanner"]
    )


def test_a_restart_delay_adds_to_a_stop():
    visitor = person(stature=1.75, position=(1.5, 0, -0.9), tasks=[{"walk_to": (4, 0), "speed": 1}])
    plain, delayed = (
        scanned(visitor, reduced_speed=0, restart_delay=delay).runs["scanner"].cycle_time
        for delay in (0, 2.01)
    )
    assert plain > 9 and delayed - plain == pytest.approx(2.01, abs=0.011)


def test_a_person_whom_the_scanner_cannot_see_is_refused():
    with pytest.raises(CellError, match="never crosses the scan plane"):
        scanned(standing((1.5, 0, 0)))


def test_each_arrival_is_the_cycle_of_a_person_who_waits_that_long():
    def study(wait):
        tasks = [
            {"stand": wait},
            {"walk_to": (0.9, 0), "speed": 1},
            {"stand": 1},
            {"walk_to": (4, 0), "speed": 1},
        ]
        visitor = person(stature=1.75, position=(4, 0, -0.9), heading_deg=180, tasks=tasks)
        return feeler.separation(guarded(SLIDE, [0, 4, 8], [0, -2, 0], [visitor]))

    swept = sweep_arrivals(study(5.0), 8)
    assert swept.delays[0] < -10 and 0 in swept.delays and 6 < swept.delays[-1] < 8
    for at in np.flatnonzero(np.abs(swept.delays) < 4):
        for name, run in study(5.0 + swept.delays[at]).runs.items():
            assert swept.cycle_times[name][at] == pytest.approx(run.cycle_time, abs=0.05)
    spread = swept.to_dict()["strategies"]["scanner"]
    assert spread["shortest"] == pytest.approx(8) and spread["longest"] > 12
