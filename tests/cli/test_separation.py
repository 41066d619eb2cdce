import csv
import json
import re

import numpy as np
import pytest

from tests.safety import skeletons
from tests.safety.scenes import NAMES

CELL = """\
robot = "ur10e"
trajectory = "motion.csv"     # t, q1..qn: the programmed motion at full speed

[safety]
reaction_time = 0.1
deceleration = 2.0            # m/s²
intrusion = 0.1
sensor_uncertainty = 0.05
robot_uncertainty = 0.05
acceleration = 2.0
human_acceleration = 5.0
load = 1.0
contact_area = 4.0
clamping = false

[[people]]
motion = "walk.bvh"
position = [2.0, 0.0, -0.8]
heading_deg = 180
unit = 0.01
stature = 1.75
"""
KEYS = re.findall(r"^(\w+) =", CELL, re.MULTILINE)
MOTION = "t,q1,q2,q3,q4,q5,q6\n0,-0.3,-1.3,1.5,0,0,0\n0.5,0.1,-1.3,1.5,0,0,0\n1,0.5,-1.3,1.5,0,0,0\n"
WALK = skeletons.bvh()
STRATEGIES = ["unprotected", "ssm_standard", "ssm", "pfl", "hybrid"]


def with_value(key, value, cell=CELL):
    """Return the cell with one key's line replaced, or removed for None."""
    return re.sub(rf"^{key} =.*", "" if value is None else f"{key} = {value}", cell, flags=re.MULTILINE)


def with_safety(lines):
    return CELL.replace("clamping", f"{lines}\nclamping")


def with_tasks(tasks):
    return with_value("unit", None, with_value("motion", None)) + f"tasks = [{tasks}]\n"


def table(speed="[0.5, 2]", time="[0.2, 0.4]", distance="[0.05, 0.4]"):
    return with_value("deceleration", f"{{ speed = {speed}, time = {time}, distance = {distance} }}")


@pytest.fixture
def run(feeler_cli, tmp_path):
    def run(*options, cell=CELL, motion=MOTION):
        for name, text in (("cell.toml", cell), ("motion.csv", motion), ("walk.bvh", WALK)):
            (tmp_path / name).write_text(text, encoding="utf-8")
        return feeler_cli("separation", tmp_path / "cell.toml", *options)

    return run


def result(outcome):
    assert outcome.status == 0, outcome.stderr
    return json.loads(outcome.stdout)


def test_the_plainest_cell(run):
    outcome = run("--json")
    found = result(outcome)
    assert (found["nominal_time"], found["people"][0]["stature"]) == (1.0, 1.75)
    assert list(found["strategies"]) == STRATEGIES
    unprotected, *protected = found["strategies"].values()
    assert unprotected["cycle_time"] == 1.0 and unprotected["late_braking"] == unprotected["violations"] > 0
    assert all(own["cycle_time"] > 1 and own["late_braking"] == 0 < own["min_distance"] for own in protected)
    assert "tool_length" in outcome.stderr and "no certificate" in found["notice"]
    assert result(run("--json", cell="format = 1\n" + CELL)) == found
    inferred = result(run("--json", cell=with_value("unit", None, with_value("stature", None))))["people"][0]
    assert (inferred["unit"], inferred["stature"]) == (0.01, pytest.approx(1.75, abs=0.005))


def test_a_cycle_that_never_ends_is_null_and_says_why(run):
    cell = with_value("position", "[1.4, 0.3, -0.8]", with_tasks("{ stand = 1 }"))
    assert (
        result(run("--json", cell=with_value("intrusion", 1, cell)))["strategies"]["ssm"]["cycle_time"]
        is None
    )
    printed = run(cell=with_value("intrusion", 1, cell)).stdout
    assert (
        re.search(r"ssm +never", printed) and "ssm: held for good" in printed and "no certificate" in printed
    )


def test_the_papers_rules_are_labelled_unsafe(run):
    outcome = run("--as-published", "--json")
    found = result(outcome)
    assert (
        "UNSAFE" in outcome.stderr
        and "UNSAFE" in found["notice"]
        and found["strategies"]["ssm"]["late_braking"]
    )


def test_steps_and_pairs_are_written_as_tables(run, tmp_path):
    steps, pairs = tmp_path / "steps.csv", tmp_path / "pairs.csv"
    cell = CELL + 'name = "=1+1"\n'
    found = result(run("--json", "--steps", steps, "--pairs", pairs, "--pairs-of", "unprotected", cell=cell))
    rows = list(csv.DictReader(steps.read_text().splitlines()))
    for name, own in found["strategies"].items():
        distances = [float(row["distance"]) for row in rows if row["strategy"] == name]
        assert (len(distances), min(distances)) == (
            pytest.approx(100 * own["cycle_time"], abs=1),
            pytest.approx(own["min_distance"]),
        )
    assert {row["person"] for row in rows} == {"", "'=1+1"}
    with pairs.open() as file:
        first = [
            row for row, _ in zip(csv.DictReader(file), range(2000), strict=False) if float(row["t"]) == 0
        ]
    assert {row["area"] for row in first} == set(NAMES) and len({row["link"] for row in first}) == 7
    assert sum(row["critical"] in ("1", "true") for row in first) == 1
    terms = np.array(
        [[row[f"{key}_term"] for key in ("human", "reaction", "stopping")] for row in first], float
    )
    assert terms.sum(axis=1) + 0.2 == pytest.approx([float(row["protective_distance"]) for row in first])


@pytest.mark.parametrize("key", [key for key in KEYS if key not in ("unit", "stature")])
def test_nothing_has_a_silent_default(run, key):
    outcome = run(cell=with_value(key, None))
    assert (
        (outcome.status, outcome.stdout) == (2, "")
        and "cell.toml" in outcome.stderr
        and key in outcome.stderr
    )


@pytest.mark.parametrize("value", ["-1000", "nan", "inf", "1e9", '"2 m"', "[]"])
def test_an_impossible_value_is_named(run, value):
    for key in KEYS:
        outcome = run(cell=with_value(key, value))
        assert outcome.status == 2 and re.search(rf"cell.toml: '[\w.\[\]]*{key}'", outcome.stderr), (
            outcome.stderr
        )


@pytest.mark.parametrize(
    ("cell", "named"),
    [
        ("format = 2\nnew_key = 1\n" + CELL, "newer feeler"),
        ("format = 0\n" + CELL, "'format'"),
        ("time_limit = 0.5\n" + CELL, "time_limit"),
        (CELL.replace("intrusion", "intrusoin"), "Did you mean 'intrusion'"),
        (CELL.partition("[[people]]")[0], "'people' is missing"),
        (CELL.replace("[[people]]", "[people]"), "[[people]]"),
        (CELL + CELL[CELL.index("[[people]]") :] + 'name = "person 1"', "same `name`"),
        (with_value("deceleration", 0), "deceleration"),
        (with_value("acceleration", 0), "acceleration"),
        (with_value("contact_area", 0), "contact_area"),
        (with_value("reaction_time", 100), "reaction_time"),
        (with_value("reaction_time", "true"), "reaction_time"),
        (with_value("reaction_time", "0,1"), "line 5"),
        (with_value("clamping", '"no"'), "clamping"),
        (with_value("stature", 175), "stature"),
        (with_value("unit", 0.001), "`unit`"),
        (with_value("position", "[2.0, 0.0]"), "position"),
        (with_value("robot", '"ur11"'), "ur10e"),
        (with_value("robot", '"panda"'), "q7"),
        (with_value("motion", '"motion.csv"'), "NAME_x"),
        (table(time="[0.2]"), "differ in length"),
        (table(time="[200, 400]"), "time[1]"),
        (table(speed="[2, 0.5]"), "must rise"),
        (table(distance="[0.5, 0.6]"), "units"),
        (with_safety("tool_length = 0.1"), "tool_radius"),
        (with_safety("effective_mass = 0.5"), "load"),
        (with_safety("exposed_areas = [1]"), "exposed_areas"),
        (with_safety('limits = "motion.csv"'), "motion.csv"),
        (with_tasks("{ walk_to = [1, 1] }"), "`speed`"),
        (with_tasks("{ stand = 1 }, { reach_to = [0, 0, 0], duration = 1 }"), "tasks[2]"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_bad_cell_is_refused_by_its_cause(run, cell, named):
    outcome = run(cell=cell)
    assert (outcome.status, outcome.stdout) == (2, "") and named in outcome.stderr, outcome.stderr


@pytest.mark.parametrize(
    ("motion", "named"),
    [
        ("", "motion.csv"),
        (MOTION.replace("\n0.5,", "\n0,"), "row 3"),
        (MOTION.replace("0.1", ""), "'q1' is empty"),
        (MOTION.replace("0.1", "160"), "q1 [deg]"),
        (MOTION.replace("\n1,", "\n1000,"), "t [ms]"),
        (MOTION.replace("\n0.5,", "\n0.001,"), "moves at"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_bad_trajectory_is_refused_by_its_cause(run, motion, named):
    outcome = run(motion=motion)
    assert outcome.status == 2 and named in outcome.stderr, outcome.stderr


def test_no_output_replaces_a_file_that_the_cell_names(run, tmp_path):
    assert run("--steps", tmp_path / "motion.csv").status == 2
    assert (tmp_path / "motion.csv").read_text() == MOTION
