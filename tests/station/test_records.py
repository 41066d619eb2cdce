"""The rotating files, the clips, the disk limit and a full disk."""

import errno
import json
import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import feeler
from feeler.live.replay import ReplaySource
from feeler.logs.write import write_log
from feeler.station import records, shelf
from tests.live.peers import PATIENCE, wait_until
from tests.live.runs import touched_run
from tests.station.cell import Cell, write_station


def test_the_files_hold_every_sample_and_a_clip_holds_its_event(tmp_path, monkeypatch):
    robot, log, events, _ = touched_run()
    monkeypatch.setattr(records, "WRITE_INTERVAL", 0.02)
    write_log(log, tmp_path / "run.csv")
    record = {"folder": "shift/a", "file_seconds": 2, "before": 1, "after": 0.5}
    station = feeler.Station(write_station(tmp_path, "run.csv", record=record, connection={"speed": 4}))
    assert isinstance(station.source, ReplaySource)
    assert [event.kind for event in station.run().events] == ["contact", "collision"]
    folder = tmp_path / "shift/a"
    parts = [feeler.read_log(path, robot) for path in sorted((folder / "samples").iterdir())]
    assert len(parts) >= 3
    assert np.array_equal(
        np.vstack([part.current for part in parts]), feeler.read_log(tmp_path / "run.csv", robot).current
    )
    clips = [feeler.read_log(path, robot) for path in sorted((folder / "clips").iterdir())]
    for event in events:
        [clip] = [clip for clip in clips if clip.t[0] <= event.start <= clip.t[-1]]
        assert clip.t[0] <= max(event.detected - 0.99, 0) and event.end + 0.4 <= clip.t[-1]
        assert (event.kind, event.joint) in [
            (one.kind, one.joint) for one in feeler.detect(clip, robot).events
        ]
    assert sum(map(len, clips)) < len(log)
    lines = [
        json.loads(line) for path in (folder / "events").iterdir() for line in path.read_text().splitlines()
    ]
    assert [line["start"] for line in lines if "peak_torque" in line] == pytest.approx(
        [event.start for event in events]
    )
    assert all(
        abs(datetime.fromisoformat(line["time"]) - datetime.now(UTC)) < timedelta(minutes=5) for line in lines
    )


def test_the_limit_counts_earlier_runs_and_spares_clips_and_other_files(tmp_path):
    def fill(series, count):
        stock = shelf.Shelf(tmp_path, 10_000)
        stock.open()
        for number in range(count):
            file = stock.new_file(series)
            file.append(f"{number:999}\n".encode())
            stock.keep_to_limit()
            file.close()

    fill("clips", 3)
    (tmp_path / "samples/mine.csv").write_bytes(bytes(50_000))
    fill("samples", 20)
    *kept, mine = sorted((tmp_path / "samples").iterdir())
    assert [int(path.read_text()) for path in kept] == list(range(13, 20))
    assert (mine.name, len(list((tmp_path / "clips").iterdir()))) == ("mine.csv", 3)


def test_a_full_or_stalled_disk_stops_nothing_and_recording_goes_on_after_it(tmp_path, monkeypatch):
    is_full, flows, append = threading.Event(), threading.Event(), shelf.GrowingFile.append

    class HalfWritten:
        def __init__(self, file):
            self.truncate, self._file = file.truncate, file

        def write(self, content):
            self._file.write(content[:7])
            raise OSError(errno.ENOSPC, "No space left on device")

    def append_to_bad_disk(file, lines):
        flows.wait(PATIENCE)
        real = file._file
        file._file = HalfWritten(real) if is_full.is_set() else real
        try:
            append(file, lines)
        finally:
            file._file = real

    monkeypatch.setattr(shelf.GrowingFile, "append", append_to_bad_disk)
    monkeypatch.setattr(records, "RETRY_TIME", 0.1)
    monkeypatch.setattr(records, "MOST_UNWRITTEN", 100)
    samples = tmp_path / "records/samples"
    with Cell(tmp_path, record={"folder": "records"}) as cell, cell.running():
        wait_until(lambda: "recording_behind" in cell.told.warnings)
        cell.until(speed=1000)
        flows.set()
        wait_until(lambda: any(path.stat().st_size for path in samples.iterdir()))
        is_full.set()
        wait_until(lambda: "No space left" in cell.told.warnings.get("recording_failed", ""))
        cell.hit()
        is_full.clear()
        wait_until(lambda: sum(bool(path.stat().st_size) for path in samples.iterdir()) == 2)
    assert all(path.read_bytes().endswith(b"\n") for path in (tmp_path / "records").glob("*/*"))
    assert any('"collision"' in path.read_text() for path in (tmp_path / "records/events").iterdir())


@pytest.mark.parametrize("content", ["", "{", '{"format": 2}'])
def test_a_damaged_memory_waits_for_a_reset(tmp_path, content):
    (tmp_path / "station.json").write_text(content)
    with Cell(tmp_path, record={"folder": "."}) as cell, cell.running():
        cell.until(state=0, speed=0, needs_reset=1)
