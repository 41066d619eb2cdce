"""`feeler run` as a service, its station file, and the live demo."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from pymodbus.client import ModbusTcpClient

from feeler.logs.write import write_log
from feeler.station.file import read_station
from tests.live.peers import PATIENCE, wait_until
from tests.live.runs import touched_run
from tests.station.cell import SAFETY, Cell, write_station


@contextmanager
def service(cell, **streams):
    with subprocess.Popen([sys.executable, "-m", "feeler", "run", cell.file, "--json"], **streams) as process:
        try:
            cell.plc = ModbusTcpClient("127.0.0.1", port=cell.plc_port)
            wait_until(cell.plc.connect)
            yield process
        finally:
            cell.plc.close()
            process.kill()


def test_it_outlives_its_stdout_takes_a_key_and_leaves_the_arm_stopped(tmp_path):
    keyboard, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with Cell(tmp_path, outputs={"slider": True}) as cell, service(cell, **streams) as process:
        assert json.loads(process.stdout.readline())["kind"] == "state"
        process.stdout.close()
        cell.until(speed=1000)
        cell.hit()
        os.write(keyboard, b"r\n")
        cell.until(speed=1000)
        wait_until(lambda: cell.rtde.speed_slider == 1)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0
        wait_until(lambda: cell.rtde.speed_slider == 0)
        said = process.stderr.read().decode()
    assert "not a safety function" in said and "reset: the arm may go on" in said and "Error" not in said


def test_it_ends_although_nobody_reads_its_lines(tmp_path):
    unread, full = os.pipe()
    os.set_blocking(full, False)
    os.write(full, bytes(1 << 20))
    os.set_blocking(full, True)
    with Cell(tmp_path) as cell, service(cell, stdout=full) as process:
        cell.until(speed=1000)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0
    os.close(unread)


def test_after_a_kill_it_starts_again_and_still_waits(tmp_path):
    with Cell(tmp_path, record={"folder": "records"}) as cell:
        with service(cell, stdout=subprocess.DEVNULL):
            cell.until(speed=1000)
            cell.hit()
            wait_until(
                lambda: any("hit" in path.read_text() for path in tmp_path.glob("records/station.json"))
            )
        with service(cell, stdout=subprocess.DEVNULL):
            cell.until(state=0, speed=0, needs_reset=1)


def test_a_replay_prints_its_events_and_what_limits_the_speed(tmp_path, feeler_cli):
    write_log(touched_run().log, tmp_path / "run.csv")
    file = write_station(tmp_path, "run.csv", connection={"speed": float("inf")})
    lines = [
        json.loads(line)
        for line in feeler_cli("run", file, "--json", "--ros-args", "-r", "a:=b").stdout.splitlines()
    ]
    assert [line["kind"] for line in lines if "peak_torque" in line] == ["contact", "collision"]
    assert (lines[1]["kind"], lines[1]["speed"], lines[1]["limit"]) == ("speed", 1, "none")
    assert [line for line in lines if line["kind"] == "speed"][-1]["needs_reset"]
    assert "stopped until a reset" in feeler_cli("run", file).stdout


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"people": {"source": "udp://127.0.0.1:9870"}}, "[safety] is missing"),
        ({"safety": SAFETY, "people": {"source": "tcp://127.0.0.1:9870"}}, "is not a source"),
        ({"safety": SAFETY, "people": {"source": "udp://127.0.0.1"}}, "is not a source"),
        ({"safety": SAFETY, "people": {"source": "udp://:9870", "stature": 175}}, "1 to 2.4 m"),
        ({"safety": SAFETY, "people": {"source": "nowhere.csv"}}, "nowhere.csv"),
        ({"safety": SAFETY, "people": [{"source": "udp://:9870"}]}, "single brackets"),
        ({"strategy": "pfl", "sensitivity": 0.5, "safety": SAFETY | {"clamping": True}}, "`threshold`"),
        ({"strategy": "unprotected"}, "'strategy'"),
        ({"outputs": {"plc": "127.0.0.1"}}, "HOST:PORT"),
        ({"outputs": {"plcs": 5020}}, "Did you mean 'plc'"),
        ({"outputs": {"plc_reset": True}}, "needs `plc`"),
        ({"outputs": {"digital": {"fault": "DO9"}}}, "is not an output"),
        ({"outputs": {"digital": {"fault": "DO1", "touched": "DO1:low"}}}, "one output for two"),
        ({"source": "modbus://127.0.0.1", "outputs": {"slider": True}}, "needs a UR"),
        ({"source": "127.0.0.1"}, "is not a source"),
        ({"connection": {"speed": 2}}, "`speed` does not apply"),
        ({"record": {"folder": "arm.toml"}}, "cannot be written"),
        ({"format": 2}, "newer feeler"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, feeler_cli, tables, cause):
    outcome = feeler_cli(
        "run", write_station(tmp_path, **{"source": "rtde://127.0.0.1:1"} | tables), "--seconds", 0.1
    )
    assert (outcome.status, outcome.stdout, cause in outcome.stderr) == (2, "", True), outcome.stderr


def test_a_port_that_is_taken_is_refused(tmp_path, feeler_cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        file = write_station(tmp_path, "rtde://127.0.0.1:1", outputs={"page": taken.getsockname()[1]})
        assert "cannot listen on 127.0.0.1" in feeler_cli("run", file).stderr


@pytest.mark.parametrize(
    "path", ["examples/station/station.toml", "examples/station/ros.toml", "tests/stored/station_1.toml"]
)
def test_the_examples_and_the_stored_file_open(path):
    assert read_station(Path(__file__).parents[2] / path).people.stature == 1.75


def test_the_live_demo_runs_its_station(tmp_path, feeler_cli):
    outcome = feeler_cli("demo", "--live", "-o", tmp_path, "--seconds", 4)
    assert (outcome.status, "Simulated" in outcome.stdout, "http://127.0.0.1:" in outcome.stdout) == (
        0,
        True,
        True,
    )
    assert "full speed" in outcome.stdout
