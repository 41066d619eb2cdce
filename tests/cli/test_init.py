"""`feeler init` and `check --fix`, with the commands that they print."""

import json
import shlex
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

import feeler
from tests.diagnosis import mistakes
from tests.diagnosis.swinging import CONSTANTS, swinging
from tests.logs.formats import arm_messages, write_bag

LOG, ARM = swinging(), feeler.load_robot("ur5e")
AMPERES = LOG.torque / CONSTANTS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def init(feeler_cli):
    """Return what `init --json` prints, with the certainties by subject, and the log as its files read it."""

    def run(path, *options, robot="ur5e"):
        outcome = feeler_cli("init", path, "--robot", robot, *options, "--json")
        assert outcome.status == 0, outcome
        result = json.loads(outcome.stdout)
        result["certainty"] = {one["subject"]: one["certainty"] for one in result["proposed"]}
        arm = feeler.load_robot(result["robot"])
        return result, feeler.read_log(path, arm, columns=result["map"]), arm

    return run


def printed_command(outcome):
    assert outcome.status == 0, outcome
    return shlex.split(outcome.stdout.splitlines()[-1])[1:]


def assert_is_log(log, arm):
    assert np.diff(log.t) == pytest.approx(0.01, abs=1e-5)
    assert log.q == pytest.approx(LOG.q, abs=1e-4)
    assert log.joint_torque(arm)[:, 1:3] == pytest.approx(LOG.torque[:, 1:3], rel=0.05, abs=0.01)


def test_a_table_with_no_header_and_many_decoys(init):
    commanded = mistakes.weight(ARM, LOG) / CONSTANTS
    parts = [
        np.arange(1600),
        1e6 * LOG.t,
        30 + 0 * LOG.q,
        np.degrees(LOG.q),
        commanded,
        np.degrees(LOG.dq),
        1e3 * AMPERES,
    ]
    np.savetxt("dump.txt", np.column_stack(parts), fmt="%.4f")
    result, log, arm = init("dump.txt")
    assert_is_log(log, arm)
    assert (log.current, log.dq) == (pytest.approx(AMPERES, abs=1e-6), pytest.approx(LOG.dq, abs=1e-5))
    assert (result["certainty"]["time"], result["certainty"]["torque constants"]) == ("sure", "likely")
    assert result["next"][:2] == ["feeler", "calibrate"] and "torque-constants" in result["next"]


def test_headings_by_joint_in_alphabetical_order(init):
    columns = {"note": ["ok"] * 1600, "Elapsed (ms)": 1e3 * LOG.t}
    for name in sorted(ARM.joint_names):
        joint = ARM.joint_names.index(name)
        columns |= {f"{name} target": LOG.q[:, joint] + 0.01, f"{name} angle": LOG.q[:, joint]}
        columns[f"{name} torque"] = -LOG.torque[:, joint]
    pl.DataFrame(columns).write_csv("run.csv", separator=";", decimal_comma=True)
    result, log, arm = init("run.csv")
    assert_is_log(log, arm)
    assert (result["mended"], result["findings"], log.current) == (["sign_flipped"], [], None)


def test_a_matrix_with_no_clock_needs_an_answer(init, feeler_cli):
    savemat("run.mat", {"data": np.dstack([LOG.q, AMPERES]).reshape(1600, 12).T})
    outcome = feeler_cli("init", "run.mat", "--robot", "ur5e")
    assert outcome.status == 2 and "cannot know the rate. Give --rate" in outcome.stderr
    assert_is_log(*init("run.mat", "--rate", 100)[1:])


def test_a_bag_with_other_names_and_an_unknown_effort(init, tmp_path):
    sent = arm_messages(replace(LOG, torque=AMPERES), [f"left_{name}" for name in ARM.joint_names])
    result, log, arm = init(write_bag(tmp_path, "mcap", sent))
    assert_is_log(log, arm)
    assert (arm.drives.effort, result["certainty"]["effort"]) == ("current", "likely")


def test_answers_go_before_guesses_and_files_are_kept(init, feeler_cli):
    np.savetxt("run.txt", np.column_stack([LOG.t, LOG.q, AMPERES, LOG.torque]))
    assert init("run.txt")[0]["certainty"]["effort columns"] == "likely"
    assert "run.robot.toml: exists already" in feeler_cli("init", "run.txt", "--robot", "ur5e").stderr
    result, log, _ = init("run.txt", "--effort-columns", "8-13", "--effort", "current", "--force")
    assert (log.current, result["certainty"]["effort"]) == (pytest.approx(AMPERES), "given")


def test_noise_is_no_arm(feeler_cli):
    np.savetxt("run.txt", np.column_stack([LOG.t, np.random.default_rng(0).normal(size=(1600, 14))]))
    outcome = feeler_cli("init", "run.txt", "--robot", "ur5e")
    assert outcome.status == 2 and "no 6 columns move as the joints" in outcome.stderr
    np.savetxt("run.txt", np.column_stack([LOG.t, LOG.q, np.random.default_rng(0).normal(size=(1600, 6))]))
    said = feeler_cli("init", "run.txt", "--robot", "ur5e").stdout
    assert "effort columns: columns 8 to 13 (a guess)" in said and "(sure)" not in said


def test_a_real_log_reaches_a_calibration(feeler_cli, recordings):
    log, urdf = (
        recordings / "awkward" / "ur10e_corrupt_stamp_cut_row.csv",
        recordings / "ur10e" / "ur10e.urdf",
    )
    command = printed_command(feeler_cli("init", log, "--robot", urdf))
    assert tomllib.loads(Path(f"{log.stem}.map.toml").read_text())["current"]["columns"] == [*range(14, 20)]
    assert feeler_cli(*command).status == 0
    found, known = (feeler.load_robot(path) for path in (command[-1], recordings / "ur10e" / "robot.toml"))
    assert found.uncertainty is not None
    assert found.drives.torque_constant[1:3] == pytest.approx(known.drives.torque_constant[1:3], rel=0.2)


@pytest.mark.parametrize("speed", [1, 3, 5, 7])
def test_a_real_sweep_of_one_joint_gives_its_map(feeler_cli, recordings, speed):
    log = recordings / "friction_sweeps" / f"Axis_{speed}_1.csv"
    first = ["init", log, "--robot", "ur10"] if speed < 7 else printed_command(feeler_cli("init", log))
    assert printed_command(feeler_cli(*first))[0] == "excite"
    assert tomllib.loads(Path(f"{log.stem}.map.toml").read_text()) == {
        "format": 1,
        "time": {"column": 1, "unit": "ms"},
        "position": {"columns": [*range(2, 8)], "unit": "deg"},
        "current": {"columns": [*range(14, 20)], "unit": "A"},
    }


def test_fix_goes_on_until_nothing_is_left_and_keeps_the_users_comments(feeler_cli):
    spoilt = mistakes.in_degrees(mistakes.flipped(LOG, 3))
    feeler.write_log(replace(spoilt, t=1e3 * LOG.t, torque=np.rint(100 * spoilt.torque) % 65536), "run.csv")
    Path("own.toml").write_text("[torque]\nscale = 0.01  # From the manual.\n")
    check = ("check", "run.csv", "--robot", "ur5e", "--columns", "own.toml", "--fix")
    command = printed_command(feeler_cli(*check, "fixed.toml"))
    assert feeler_cli(*command).stdout.endswith("Found nothing wrong.\n")
    assert_is_log(feeler.read_log("run.csv", ARM, columns="fixed.toml"), ARM)
    assert "scale = 0.01  # From the manual." in Path("fixed.toml").read_text()
    for taken in ("fixed.toml", "own.toml"):
        assert feeler_cli(*check, taken).status == 2
    assert "is not written" in feeler_cli(*command, "--fix", "again.toml").stdout
    assert not Path("again.toml").exists()
