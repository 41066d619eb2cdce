"""A watch gives what `detect` gives, whatever the source, and nothing that is slow holds it up."""

import errno
import math
import runpy
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numba.core.event import install_recorder

import feeler
from feeler.errors import OutputError
from feeler.live import recording
from feeler.live.replay import ReplaySource
from feeler.simulation.controllers import RtdeController
from tests.live.peers import PATIENCE, streaming, wait_until
from tests.live.runs import touched_run


def at_once(log):
    return ReplaySource(log, math.inf)


@pytest.mark.parametrize("name", ["run.csv", "run.parquet"])
def test_a_log_streamed_over_rtde_gives_detects_events_and_is_recorded_exactly(name, tmp_path):
    robot, log, events, _ = touched_run()
    changes, found = [], []
    with RtdeController() as controller, streaming(controller, log) as address:
        source = feeler.open_source(address, robot, timeout=PATIENCE)
        running = feeler.Watch(source, robot, record=tmp_path / name, on_change=changes.append)
        with install_recorder("numba:compiler_lock") as compiling:
            for update in running:
                found += (*update.reading.events, *update.reading.faults)
                if update.t == log.t[-1]:
                    running.stop()
    assert (tuple(found), compiling.buffer) == (events, [])
    touches = {update.state: update for update in reversed(changes)}
    assert (touches["contact"].t, touches["collision"].t) == (events[0].detected, events[1].escalated)
    assert touches["collision"].event.start == events[1].start
    recorded = feeler.read_log(tmp_path / name, robot)
    assert all(
        np.array_equal(getattr(recorded, key), getattr(log, key)) for key in ("t", "q", "dq", "current")
    )
    assert (tmp_path / name).read_bytes().startswith(b"PAR1") == name.endswith("parquet")


def test_a_damaged_log_that_ends_in_a_touch_replays_as_detect_reads_it():
    robot, log, (_, hit), _ = touched_run()
    log = log[(log.t < hit.escalated + 0.03) & ((log.t < 0.2) | (log.t > 0.4))]
    log = replace(log, dq=None, current=np.where((log.t > 0.5) & (log.t < 0.55), np.nan, log.current.T).T)
    expected, found = feeler.detect(log, robot), feeler.Watch(at_once(log), robot).run()
    assert [fault.kind for fault in expected.faults] == ["gap", "non_finite"]
    assert expected.events[-1].end == log.t[-1]
    assert (found.events, found.faults) == (expected.events, expected.faults)


def test_a_replay_keeps_the_logs_pace_and_ends_on_time():
    start = time.monotonic()
    arrivals = [
        (sample.t, time.monotonic() - start) for sample in ReplaySource(touched_run().log, 2).read(0.501)
    ]
    assert len(arrivals) == 63
    assert all(t / 2 - 1e-3 <= arrival < t / 2 + 5 for t, arrival in arrivals)


def test_an_uncalibrated_arm_is_recorded_for_calibrate_and_never_called_untouched(tmp_path):
    robot, _, _, free = touched_run()
    bare = feeler.load_robot("ur5e").replace(drives={"torque_constant": robot.drives.torque_constant})
    with pytest.raises(feeler.FeelerError, match=r"no friction model.*--record"):
        feeler.Watch(at_once(free), bare)
    changes = []
    result = feeler.Watch(at_once(free), bare, record=tmp_path / "free.csv", on_change=changes.append).run()
    assert [update.state for update in changes] == ["fault"]
    assert [(fault.kind, fault.start, fault.end) for fault in result.faults] == [
        ("not_calibrated", 0, free.t[-1])
    ]
    assert (
        feeler.calibrate(feeler.read_log(tmp_path / "free.csv", bare), bare).robot.friction == robot.friction
    )


def test_a_stalled_loop_and_a_stalled_disk_hold_up_no_reading_and_lose_no_event(tmp_path, monkeypatch):
    robot, log, events, _ = touched_run()
    write, disk = recording.Recorder._write, threading.Event()
    monkeypatch.setattr(recording.Recorder, "_write", lambda *args: disk.wait(PATIENCE) and write(*args))
    monkeypatch.setattr("feeler.live.loop.MOST_WAITING", 10)
    with feeler.Watch(at_once(log), robot, record=tmp_path / "run.csv") as running:
        loop = iter(running)
        next(loop)
        wait_until(lambda: running.sample_count == len(log))
        assert not (tmp_path / "run.csv").read_bytes()
        disk.set()
        updates = list(loop)
    assert len(updates) < 30
    assert tuple(event for update in updates for event in update.reading.events) == events
    assert len(feeler.read_log(tmp_path / "run.csv", robot)) == len(log)


@pytest.mark.parametrize("cause", ["No space left", "100 samples behind"])
def test_a_failed_recording_ends_no_watch_and_is_an_error_at_the_end(cause, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, cause)

    if "space" in cause:
        monkeypatch.setattr(recording.Recorder, "_write", fail)
    else:
        monkeypatch.setattr(recording, "MOST_UNWRITTEN", 100)
        monkeypatch.setattr(recording, "WRITE_INTERVAL", PATIENCE)
    robot, log, events, _ = touched_run()
    found = []
    with pytest.raises(OutputError, match=f"run.csv: the recording ended early: .*{cause}"):
        for update in feeler.Watch(at_once(log), robot, record=tmp_path / "run.csv"):
            found += update.reading.events
    assert tuple(found) == events


def test_an_error_in_a_callback_ends_the_watch_and_keeps_the_recording(tmp_path):
    robot, log, *_ = touched_run()
    with pytest.raises(ZeroDivisionError):
        feeler.Watch(ReplaySource(log), robot, record=tmp_path / "run.csv", on_change=lambda _: 1 / 0).run()
    assert 1 <= len(feeler.read_log(tmp_path / "run.csv", robot)) < len(log)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("feeler ")]


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    robot, log, (_, hit), _ = touched_run()
    feeler.save_robot(robot, tmp_path / "arm.toml")
    feeler.write_log(log[abs(log.t - hit.start) < 0.4], tmp_path / "run.csv")
    monkeypatch.setattr(sys, "argv", ["watch.py", str(tmp_path / "run.csv"), str(tmp_path / "arm.toml")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "watch.py"))
    printed = capsys.readouterr().out
    assert "s: collision " in printed and printed.endswith("1 touches, and blind for 0.00 s\n")
