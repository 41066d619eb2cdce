import csv
import json
import sys
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest

CELL = """\
robot = "press.toml"
trajectory = "motion.csv"
floor = -1.1

[safety]
reaction_time = 0.1
deceleration = 2.0
intrusion = 0.1
sensor_uncertainty = 0.05
robot_uncertainty = 0.0
acceleration = 2.0
human_acceleration = 5.0
load = 1.0
contact_area = 4.0
clamping = true
tool_length = 0.0
tool_radius = 0.03
threshold = 40
stop_delay = 0.02

[scanner]
height = 0.2
response_time = 0.08
tolerance = 0.1

[[obstacles]]
name = "fixture"
kind = "box"
size = [0.3, 0.4, 0.2]
xyz = [0, 0.1, -0.43]
"""
ROBOT = """\
name = "press"
[[links]]
name = "ram"
joint = "z"
type = "prismatic"
axis = [0, 0, -1]
mass = 28
shapes = [{ kind = "sphere", radius = 0.03 }]
"""
MOTION = "t,q1\n0,0\n1.2,0.3\n2,0.3\n2.6,0\n3.8,0.3\n4.4,0\n"
SHARP = '[[phases]]\nname = "sharp"\nstart = 2.6\ncontact_area = 0.5\n'
PERSON = """\
[[people]]
stature = 1.75
position = [1.2, 0, -1.1]
heading_deg = 0
tasks = [{ walk_to = [4, 0], speed = 1 }]
"""


@pytest.fixture
def run(feeler_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*options, cell=CELL, command="assess"):
        for name, text in (("cell.toml", cell), ("motion.csv", MOTION), ("press.toml", ROBOT)):
            (tmp_path / name).write_text(text, encoding="utf-8")
        return feeler_cli(command, "cell.toml", *options)

    return run


def result(outcome):
    assert outcome.status == 0, outcome.stderr
    return json.loads(outcome.stdout)


def clamps(found):
    return [row for row in found["contacts"] if row["kind"] == "clamping"]


def test_a_clamp_has_the_speed_that_limits_gives(run, feeler_cli):
    found = result(run("--json"))
    stop = "--clamped", "--stop-delay", 0.02, "--deceleration", 2, "--threshold", 40
    alone = result(feeler_cli("limits", "--area", 25, "--effective-mass", 15, *stop, "--json"))
    assert [(row["obstacle"], row["area"], row["end"]) for row in clamps(found)] == [
        ("fixture", 25, 1.2),
        ("fixture", 25, 3.8),
    ]
    assert clamps(found)[0]["permitted_speed"] == pytest.approx(alone["speed"])
    assert found["fields"]["stop"]["distance"] == pytest.approx(1.6 * (0.18 + 0.5 / 2) + 1.3)
    printed = run().stdout
    assert f"{found['force_limiting']['cycle_time']:.2f} s" in printed and "no certificate" in printed


@pytest.mark.parametrize("name", ["retimed.csv", "retimed.parquet"])
def test_the_retimed_file_passes_in_the_same_cell_with_its_phases_in_place(run, name):
    before = result(run("--json", "--retimed", name, cell=CELL + SHARP))
    after = result(run("--json", cell=CELL.replace("motion.csv", name) + SHARP))
    assert (before["verdict"], after["verdict"]) == ("fail", "pass")
    assert after["nominal_time"] == pytest.approx(before["force_limiting"]["cycle_time"])
    assert [row["phase"] for row in clamps(after)] == [None, "sharp"]
    assert all(row["speed"] > 0.99 * row["permitted_speed"] for row in clamps(after))
    settings = {own["name"]: own for own in before["controller"]}
    assert settings["Tool speed"]["full_speed"] == pytest.approx(500)
    assert settings["Tool speed"]["force_limiting"] == pytest.approx(1e3 * after["top_speed"])
    assert settings["Momentum of links and load"]["full_speed"] == pytest.approx(29 * 0.5)
    assert settings["Force at which the arm stops"]["force_limiting"] == 40


def test_no_retimed_file_is_written_while_a_head_can_be_met(run, tmp_path):
    outcome = run("--retimed", "retimed.csv", cell=CELL.replace("-1.1", "-1.5"))
    assert (
        outcome.status == 2
        and "can meet a head" in outcome.stderr
        and not (tmp_path / "retimed.csv").exists()
    )


def test_the_field_files_hold_the_polygons(run, tmp_path):
    named = CELL.replace("fixture", "<b>&")
    found = result(run("--json", "--fields", "f.csv", "--fields", "f.DXF", "--fields", "f.svg", cell=named))
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))
    document = ezdxf.readfile(tmp_path / "f.DXF")
    outlines = {own.dxf.layer: own for own in document.modelspace().query("LWPOLYLINE")}
    assert document.units == ezdxf.units.MM and not document.audit().has_errors
    words = " ".join(ElementTree.parse(tmp_path / "f.svg").getroot().itertext())
    assert list(found["fields"]) == ["swept", "stop", "reduced", "reduced_stop"]
    for name, field in found["fields"].items():
        typed = [[float(row["x [m]"]), float(row["y [m]"])] for row in rows if row["field"] == name]
        assert typed == field["polygon"] and outlines[name].closed
        assert np.array(outlines[name].get_points("xy")) == pytest.approx(1e3 * np.array(typed))
        assert f"{name}, {field['area']:.1f} m²" in words
    corners = np.array(outlines["obstacles"].get_points("xy"))
    assert [*corners.min(axis=0), *corners.max(axis=0)] == pytest.approx([-150, -100, 150, 300], abs=0.1)


def measured(run, tmp_path, peak, speed=None):
    point = result(run("--json"))["measurement_plan"][0]
    assert (point["spring"], point["pad"], point["against"]) == (75, "70 Shore A, 7 mm", "fixture")
    t = np.arange(0, 1.5, 1e-3)
    force = peak * (1 - np.exp(-np.maximum(t - 0.1, 0) / 0.02))
    np.savetxt(tmp_path / "c.csv", np.c_[t, force], delimiter=",", header="t,force", comments="")
    keys = {key: point[key] for key in ("time", "area", "against")} | {"speed": speed or point["speed"]}
    entry = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    found = result(run("--json", cell=f'{CELL}[[measurements]]\ncurve = "c.csv"\n{entry}'))
    assert found["measurements"][0]["contact"] == point["contact"]
    return (
        found["measurements"][0]["verdict"],
        point["contact"] in found["unmeasured"],
        found["force_limiting"],
    )


def test_a_measured_curve_confirms_the_timing_or_withdraws_it(run, tmp_path):
    verdict, is_open, timing = measured(run, tmp_path, 120)
    assert (verdict, is_open, timing["obstructions"]) == ("pass", False, [])
    verdict, is_open, timing = measured(run, tmp_path, 170)
    assert (verdict, is_open, timing["cycle_time"]) == ("fail", True, None)
    assert measured(run, tmp_path, 120, speed=0.01)[:2] == ("incomplete", True)
    assert measured(run, tmp_path, 170, speed=0.25)[2]["cycle_time"] > 4.4


def test_separation_runs_the_scanner_and_the_worst_of_the_phases(run):
    plain, sharp = (
        result(run("--json", cell=CELL + PERSON + more, command="separation")) for more in ("", SHARP)
    )
    times = {name: own["cycle_time"] for name, own in plain["strategies"].items()}
    assert (
        times["scanner"] > times["ssm"] + 1 and sharp["strategies"]["pfl"]["cycle_time"] > 1.3 * times["pfl"]
    )
    assert (
        len(plain["arrivals"]["delays"]) >= 20
        and "drives on until it feels 40 N" in plain["assumptions"]["Contact"]
    )
    unaware = run("--arrivals", 0, cell=CELL.replace("true", "false") + PERSON, command="separation")
    assert "`feeler assess` finds" in unaware.stderr and "arrivals" not in unaware.stdout


@pytest.mark.parametrize(
    ("cell", "named"),
    [
        (CELL.replace("height = 0.2", "height = 200"), "'scanner.height'"),
        (CELL.replace("0.08", "80"), "'scanner.response_time'"),
        (CELL.replace("tolerance = 0.1", ""), "'scanner.tolerance' is missing"),
        (CELL.replace("tolerance", "resolution = 0.07\ntolerance"), "Raise `height` to 0.3 m"),
        (CELL.replace("tolerance", "edition = 2002\ntolerance"), "2024 or 2010"),
        (CELL.replace("-1.1", "-110"), "'floor'"),
        (CELL.replace("-1.1", "1.1"), "under the floor"),
        (CELL.replace("floor = -1.1", "") + "floor = -1.1", "Move it to the top"),
        (CELL.replace("[0.3, 0.4, 0.2]", "[300, 400, 200]"), "millimetres"),
        (CELL.replace("fixture", "floor"), "Rename it"),
        (CELL + "[curtain]\nresolution = 30\nresponse_time = 0.01", "'curtain.resolution'"),
        (CELL + SHARP.replace("[[phases]]", "[phases]"), "[[phases]]"),
        (CELL + SHARP + "end = 9", "passes the end"),
        (CELL + SHARP + "end = 1", "later than `start`"),
        (CELL + SHARP + SHARP, "overlap"),
        (CELL + SHARP + "padding = { stiffness = 10, travel = 8 }", "travel"),
        (CELL + "[[exclusions]]\nareas = [1]", "reason"),
        (CELL + '[[exclusions]]\nreason = "None."', "nothing would be assessed"),
        (CELL + "[exposure]\nstatures = [150, 195]", "statures"),
        (
            CELL
            + '[[measurements]]\ncurve = "motion.csv"\ntime = 2\narea = 8\nspeed = 1\nagainst = "fixture"',
            "no row",
        ),
    ],
    ids=lambda value: value if len(value) < 32 else "",
)
def test_a_bad_cell_is_refused_by_its_cause(run, cell, named):
    outcome = run(cell=cell)
    assert (outcome.status, outcome.stdout) == (2, "") and named in outcome.stderr, outcome.stderr


def test_outputs_that_cannot_be_written_are_refused(run):
    assert ".csv, .dxf or .svg" in run("--fields", "f.png").stderr
    assert "also an input" in run("--retimed", "motion.csv").stderr
    unguarded = CELL[: CELL.index("[scanner]")]
    assert "no [scanner]" in run("--fields", "f.csv", cell=unguarded).stderr


def test_only_fields_need_the_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "shapely", None)
    assert '".[fields]"' in run().stderr
    assert run("--report", "a.html", cell=CELL[: CELL.index("[scanner]")]).status == 0
