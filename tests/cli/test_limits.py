import io
import json
from pathlib import Path

import numpy as np
import pytest


def result(feeler_cli, *arguments):
    outcome = feeler_cli("limits", *arguments, "--json")
    assert outcome.status == 0, outcome.stderr
    return json.loads(outcome.stdout)


def four(found):
    return [found[key] for key in ("force", "pressure", "energy", "speed")]


def test_transient_clamped_and_sharp_contacts(feeler_cli):
    chest = "--area", 8, "--effective-mass", 15
    assert four(result(feeler_cli, *chest)) == pytest.approx([280, 240, 1.568, 0.5362], abs=1e-4)
    assert four(result(feeler_cli, *chest, "--clamped")) == pytest.approx([140, 120, 0.392, 0.2286], abs=1e-4)
    assert result(feeler_cli, *chest, "--contact-area", 1)["speed"] == pytest.approx(0.460, abs=1e-3)
    assert four(result(feeler_cli, "--area", 2, "--effective-mass", 15)) == [None, None, None, 0]


def test_without_an_area_all_are_listed(feeler_cli):
    assert len(result(feeler_cli)["areas"]) == 29
    printed = feeler_cli("limits", "--effective-mass", 15).stdout
    assert "calf muscle" in printed and "0.536" in printed and "not a certificate" in printed


def test_a_table_is_printed_in_an_ascii_locale(feeler_cli, monkeypatch):
    printed = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", printed)
    assert feeler_cli("limits").status == 0 and b"calf muscle" in printed.buffer.getvalue()


def test_the_mass_comes_from_a_robot(feeler_cli):
    arm = "--area", 22, "--robot", "iiwa14", "--load", 1
    assert result(feeler_cli, *arm)["effective_mass"] == pytest.approx(12.4248, abs=1e-4)
    outcome = feeler_cli("limits", *arm, "--pose", "0,0.7,0,-1.4,0,1,0", "--direction", "0,0,-1", "--json")
    assert 1 < json.loads(outcome.stdout)["effective_mass"] < 12
    assert "rotor_inertia" in outcome.stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--area 30 --effective-mass 5", "area 30"),
        ("--area 8", "--effective-mass"),
        ("--area 8 --effective-mass 0", "effective mass"),
        ("--area 8 --effective-mass nan", "effective mass"),
        ("--area 8 --effective-mass 5 --contact-area 0", "contact area"),
        ("--area 8 --robot ur5", "--load"),
        ("--area 8 --robot ur5 --load 1 --effective-mass 5", "one of them"),
        ("--area 8 --robot ur5 --load 1 --pose 0,90,0,0,0,0 --direction 1,0,0", "radians"),
        ("--area 8 --robot iiwa14 --load 1 --pose 0,0,0,0,0,0,0 --direction 0,0,1", "cannot move"),
        ("--curve none.csv", "--area"),
        ("--table none.csv", "none.csv"),
    ],
)
def test_bad_options_are_named(feeler_cli, arguments, named):
    outcome = feeler_cli("limits", *arguments.split())
    assert outcome.status == 2 and named in outcome.stderr


def test_the_written_table_reads_back(feeler_cli, tmp_path):
    built_in = result(feeler_cli, "--effective-mass", 9, "--write-table", tmp_path / "all.csv")
    assert (
        result(feeler_cli, "--effective-mass", 9, "--table", tmp_path / "all.csv")["areas"]
        == built_in["areas"]
    )


@pytest.mark.parametrize(
    "text", ["area,force\n9,100.25\n8,70", "Site limits\r\nArea;Force [N];Note\r\n8;70,0;measured\r\n;;\r\n"]
)
def test_a_table_replaces_what_it_holds(feeler_cli, tmp_path, text):
    (tmp_path / "own.csv").write_text(text)
    found = result(feeler_cli, "--area", 8, "--effective-mass", 15, "--table", tmp_path / "own.csv")
    assert four(found) == pytest.approx([140, 240, 0.392, 0.2681], abs=1e-4)
    assert "own.csv" in found["source"] and "built-in" in found["source"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("area,force,presure\n8,1,2\n", "presure"),
        ("area,stiffness\n8,25000\n", "N/mm"),
        ("area,force [lbf]\n8,30\n", "lbf"),
        ("area,force\n8,70\n8,80\n", "each once"),
        ("area,force,mass\n8,70,3\n9,,3\n", "row 3"),
        ("area,transient_factor\n1,2\n", "head"),
        ("area,force\n", "no rows"),
    ],
)
def test_a_bad_table_is_refused(feeler_cli, tmp_path, text, named):
    (tmp_path / "own.csv").write_text(text)
    outcome = feeler_cli("limits", "--table", tmp_path / "own.csv")
    assert outcome.status == 2 and named in outcome.stderr


@pytest.mark.parametrize(("header", "verdict"), [("Time [ms],Force [N]", "fail"), ("t,force", None)])
def test_a_curve_in_milliseconds_is_judged_or_refused(feeler_cli, tmp_path, header, verdict):
    t = np.arange(1500.0)
    np.savetxt(tmp_path / "c.csv", np.c_[t, np.clip(t - 100, 0, 150)], delimiter=",", header=header)
    outcome = feeler_cli("limits", "--area", 8, "--curve", tmp_path / "c.csv", "--json")
    if verdict is None:
        assert outcome.status == 2 and "milliseconds" in outcome.stderr
    else:
        curve = json.loads(outcome.stdout)["curve"]
        assert (curve["verdict"], [check["passed"] for check in curve["checks"]]) == (verdict, [True, False])
        assert "too high" in feeler_cli("limits", "--area", 8, "--curve", tmp_path / "c.csv").stdout


HAND = "--area", 25, "--effective-mass", 15, "--clamped"
STOP = "--stop-delay", 0.05, "--deceleration", 2


def test_a_clamped_speed_counts_the_stop_or_warns_that_it_does_not(feeler_cli):
    assert "drives off" in feeler_cli("limits", *HAND).stderr
    found = result(feeler_cli, *HAND, *STOP, "--threshold", 20)
    assert 20 + 75e3 * (0.05 * found["speed"] + found["speed"] ** 2 / 4) == pytest.approx(140)
    assert (found["standard_speed"], found["warnings"]) == (result(feeler_cli, *HAND)["speed"], [])
    assert "50 N" in feeler_cli("limits", *HAND, *STOP).stderr
    for more in (["--retreat"], ["--padding", 10, "--padding-travel", 0.01]):
        assert result(feeler_cli, *HAND, *STOP, "--threshold", 20, *more)["speed"] > 1.8 * found["speed"]


def test_a_calibrated_robot_gives_the_threshold(feeler_cli):
    robot = Path(__file__).parents[1] / "stored" / "robot_1.toml"
    found = result(feeler_cli, "--area", 25, "--robot", robot, "--load", 3, "--clamped", *STOP)
    assert 5 < found["stop"]["threshold"] < 50 and found["stop"]["delay"] > 0.055
    assert "not a certified safety function" in found["warnings"][0]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ((*HAND[:-1], *STOP), "--clamped"),
        ((*HAND, *STOP[:2]), "--deceleration"),
        ((*HAND, "--retreat"), "--stop-delay"),
        ((*HAND, "--stop-delay", 50, *STOP[2:]), "--stop-delay is 50"),
        ((*HAND, *STOP, "--threshold", "nan"), "--threshold"),
        ((*HAND, "--padding", 10), "--padding-travel"),
        ((*HAND, "--padding", 10, "--padding-travel", 8), "--padding-travel is 8"),
    ],
)
def test_half_a_stop_or_pad_is_refused(feeler_cli, options, named):
    outcome = feeler_cli("limits", *options)
    assert outcome.status == 2 and named in outcome.stderr
