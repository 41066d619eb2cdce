"""`feeler excite`, as a user runs it."""

import json

import numpy as np
import pytest
import typer

from feeler.cli import main
from feeler.cli.excite import excite


@pytest.fixture
def run(feeler_cli, monkeypatch, tmp_path):
    app = typer.Typer(pretty_exceptions_enable=False)
    app.command()(excite)
    monkeypatch.setattr(main, "app", app)
    monkeypatch.chdir(tmp_path)
    return lambda *options: feeler_cli("--robot", "ur5e", "-o", "motion.csv", "--seconds", 10, *options)


def test_it_writes_the_motion_that_its_json_describes(run, tmp_path):
    outcome = run("--rate", 50, "--start", "-1,-1.5,1,-1,-1.5,0", "--range", 0.8, "--json")
    summary, table = (
        json.loads(outcome.stdout),
        np.genfromtxt(tmp_path / "motion.csv", delimiter=",", names=True),
    )
    assert table.dtype.names == ("t", *(f"{prefix}{k}" for prefix in ("q", "dq") for k in range(1, 7)))
    assert (outcome.status, len(table), summary["samples"], table["t"][-1]) == (0, 501, 501, 10)
    assert [joint["start"] for joint in summary["joints"]] == pytest.approx([-1, -1.5, 1, -1, -1.5, 0])
    for k, joint in enumerate(summary["joints"], 1):
        assert (joint["lowest"], joint["highest"]) == (table[f"q{k}"].min(), table[f"q{k}"].max())
        assert joint["peak_speed"] == np.abs(table[f"dq{k}"]).max()
    assert summary["floor_gap"] >= 0.05


def test_it_says_what_it_guessed_and_did_not_check_and_repeats_itself(run, tmp_path):
    (tmp_path / "arm.toml").write_text(
        '[dh]\nconvention = "standard"\na = [0, 0.4]\nd = [0.3, 0]\nalpha = [1.57, 0]'
    )
    outcome = run("--robot", "arm.toml")
    assert "Not checked: the cell" in outcome.stdout
    for warning in ("no shape is known for link1, link2", "no position limits", "no speed limit"):
        assert warning in outcome.stderr
    first = (tmp_path / "motion.csv").read_bytes()
    for seed, same in ((0, True), (1, False)):
        run("--robot", "arm.toml", "--seed", seed)
        assert ((tmp_path / "motion.csv").read_bytes() == first) == same


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--speed", "50"], "--speed is 50"),
        (["--speed", "0,5"], "--speed is 0"),
        (["--acceleration", "1,5"], "--acceleration has 2 values"),
        (["--seconds", "nan"], "--seconds is nan"),
        (["--clearance", "50"], "not millimetres"),
        (["--range", "45"], "not degrees"),
        (["--seed", "-1"], "--seed is -1"),
        (["--start", "0,-90,90,0,0,0"], "shoulder_lift_joint at -90"),
        (["--start", "0,-1,nan,0,0,0"], "elbow_joint at nan"),
        (["--start", "0,-1"], "--start has 2 values"),
        (["--start", "home"], "--start is 'home'"),
        (["--start", "0,1,0,0,0,0"], "from the floor"),
        (["--start", "0,-1.57,3.1,0,0,0", "--floor", "-1"], "at --start, wrist"),
        (["--floor", "3"], "no clear start pose"),
        (["--tool", "0.2"], "length and radius"),
        (["-o", "motion.txt"], ".csv or .parquet"),
        (["-o", "gone/motion.csv"], "does not exist"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, tmp_path, options, cause):
    outcome = run(*options)
    assert (outcome.status, outcome.stdout) == (2, "")
    assert cause in outcome.stderr
    assert not list(tmp_path.iterdir())
