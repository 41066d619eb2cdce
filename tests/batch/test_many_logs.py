"""`feeler detect` on a folder: in this process, in several, and on a Dask cluster on 127.0.0.1."""

import csv
import json
import os
import socket
import sys
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import feeler
from feeler.batch import executors
from feeler.batch.folders import find_logs
from tests import runs

DETECT = ("detect", "logs", "--robot", "arm.toml")


@pytest.fixture(autouse=True)
def plant(tmp_path, monkeypatch):
    """Two logs with four touches each, and between them a file that is none."""
    monkeypatch.chdir(tmp_path)
    Path("logs/night").mkdir(parents=True)
    log = runs.touched().log
    feeler.write_log(log[log.t < 12.5], "logs/=day.csv")
    feeler.write_log(log[log.t >= 12.5], "logs/night/late.PARQUET")
    Path("logs/bad.csv").write_text("nothing,here\n")
    Path("logs/notes.md").write_text("no log")
    feeler.save_robot(runs.calibration().robot, "arm.toml")


def rows(name):
    return list(csv.DictReader(Path("out", f"{name}.csv").read_text("utf-8").splitlines()))


def assert_all_but_the_bad_one(outcome):
    assert outcome.status == 2 and "1 of 3 logs failed" in outcome.stderr and "bad.csv" in outcome.stderr
    touches = [row for row in rows("events") if row["kind"] != "disturbance"]
    assert [row["kind"] for row in touches] == [touch.kind for touch in runs.touched().touches]
    assert sum(int(row["events"]) for row in rows("summary")) == len(rows("events"))
    assert [(row["touches"], bool(row["error"])) for row in rows("logs")] == [
        ("4", False),
        ("", True),
        ("4", False),
    ]


@pytest.mark.parametrize("where", [(), ("--jobs", 2)])
def test_a_bad_file_does_not_lose_the_others(feeler_cli, where):
    assert_all_but_the_bad_one(feeler_cli(*DETECT, "-o", "out", *where))


def test_on_a_dask_cluster(feeler_cli):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert_all_but_the_bad_one(feeler_cli(*DETECT, "-o", "out", "--dask", cluster.scheduler_address))


def test_a_silent_scheduler_is_named(feeler_cli, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        outcome = feeler_cli(*DETECT, "--dask", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert outcome.status == 2 and "no Dask scheduler answers" in outcome.stderr


def test_a_process_that_dies_costs_only_its_own_work():
    with executors.processes(1) as executor:
        doomed, other = executor.submit(os._exit, 1), executor.submit(abs, -3)
        assert isinstance(doomed.exception(), BrokenExecutor) and other.result() == 3


def test_a_rerun_skips_only_what_has_not_changed():
    job = feeler.Job(runs.calibration().robot)

    def rerun(job):
        return [outcome.was_done for outcome in feeler.detect_logs(["."], job, results="out")]

    first = feeler.detect_logs(["logs"], job, results="out")
    Path("out/events.csv").write_text("log\n")
    again = feeler.detect_logs(["logs"], job, results="out")
    assert [outcome.detection for outcome in again] == [outcome.detection for outcome in first]
    assert rerun(job) == [True, False, True]
    feeler.write_log(runs.touched().log, "logs/=day.csv")
    assert rerun(job) == [False, False, True]
    assert rerun(replace(job, sensitivity=0.9)) == [False, False, False]
    assert (
        rerun(replace(job, sensitivity=0.9, robot=job.robot.replace(payload={"mass": 0.01}))) == [False] * 3
    )


def test_json_has_every_log_and_the_summary(feeler_cli):
    printed = json.loads(feeler_cli(*DETECT, "--json").stdout)
    assert [("events" in log, "error" in log) for log in printed["logs"]] == [(1, 0), (0, 1), (1, 0)]
    assert sum(row["events"] for row in printed["summary"] if row["kind"] == "collision") == 4


def test_a_file_name_stays_text_in_a_spreadsheet(feeler_cli, monkeypatch):
    monkeypatch.chdir("logs")
    assert feeler_cli("detect", "=day.csv", "--robot", "../arm.toml", "-o", "out").status == 0
    assert {row["log"] for name in ("events", "summary", "logs") for row in rows(name)} == {"'=day.csv"}


def test_a_ros_2_bag_is_one_log_and_no_log_counts_twice():
    Path("logs/bag").mkdir()
    for name in ("bag/metadata.yaml", "bag/bag_0.db3", "._day.csv"):
        Path("logs", name).touch()
    found = find_logs([Path("logs"), Path("logs/night")])
    assert [log.name for log in found] == ["=day.csv", "bad.csv", "bag", "late.PARQUET"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--jobs", 0), "1 or more"),
        (("--jobs", 2, "--report", "r.html"), "Leave out --jobs"),
        (("-o", "logs"), "holds other files"),
        (("-o", "arm.toml"), "cannot be written"),
        (("--sensitivity", 99), "from 0.1 to 10"),
    ],
)
def test_what_cannot_work_is_refused_before_any_log(feeler_cli, options, cause):
    outcome = feeler_cli(*DETECT, *options)
    assert (outcome.status, outcome.stdout, outcome.stderr.count(cause)) == (2, "", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_names_that_are_not_utf_8_end_nothing(feeler_cli):
    for old, new in (
        ("=day.csv", b"d\xe9but.csv"),
        ("bad.csv", b"e\xe9bad.csv"),
        ("night/late.PARQUET", b"\xf6.parquet"),
    ):
        Path("logs", old).rename(Path("logs", os.fsdecode(new)))
    outcome = feeler_cli(
        *DETECT, "-o", "out", "--json", "--residuals", "residuals.parquet", "--report", "report.html"
    )
    assert_all_but_the_bad_one(outcome)
    assert json.loads(outcome.stdout)["logs"][0]["log"] == rows("logs")[0]["log"] == r"logs/d\xe9but.csv"
    assert "of which done earlier: 2" in feeler_cli(*DETECT, "-o", "out").stdout
