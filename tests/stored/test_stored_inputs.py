"""Maps, scenarios and a station's memory, as feeler 0.1 has them, and with the loads that 0.2 adds."""

import math
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

import feeler
from feeler.live.register_map import RegisterMap
from feeler.simulation.scenario import load_scenario

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def robot():
    return feeler.load_robot(HERE / "robot_1.toml")


@pytest.fixture(scope="module")
def recording(robot):
    return feeler.read_log(HERE / "recording_1.csv", robot)


def test_a_column_map_reads_a_log_with_no_header(tmp_path, robot, recording):
    (tmp_path / "log.csv").write_text((HERE / "recording_1.csv").read_text().partition("\n")[2])
    log = feeler.read_log(tmp_path / "log.csv", robot, columns=HERE / "columns_1.toml")
    for signal in ("t", "q", "dq", "current"):
        assert np.array_equal(getattr(log, signal), getattr(recording, signal))


def test_a_column_map_reads_loads_from_a_urs_outputs(tmp_path, robot, recording):
    names = [f"actual_{signal}_{k}" for signal in ("q", "qd", "current") for k in range(6)]
    header, part = " ".join(["timestamp", *names, "actual_digital_output_bits"]), recording[:30]
    rows = np.column_stack([part.t, part.q, part.dq, part.current, np.repeat([0, 1 << 16, 1 << 3], 10)])
    np.savetxt(tmp_path / "log.csv", rows, fmt="%.9g", header=header, comments="")
    log = feeler.read_log(tmp_path / "log.csv", robot, columns=HERE / "columns_1_loads.toml")
    assert (log.payload_mass[15], list(log.tool_contact[5::10])) == (4.2, [0, 0, 1])


def test_a_register_map_keeps_its_types_units_and_signs(robot):
    registers = RegisterMap.load(HERE / "registers_1.toml", robot)
    words = struct.unpack(">24H", struct.pack(">6f12h", *[90.0] * 6, *[-100] * 6, *[1500] * 6))
    sample = registers.decode(0.0, dict(enumerate(words, 100)))
    assert sample.q == pytest.approx([math.pi / 2] * 6)
    assert sample.dq == pytest.approx([math.radians(-1)] * 6)
    assert sample.current == pytest.approx([1.5, 1.5, -1.5, 1.5, 1.5, 1.5])


def test_a_register_map_adds_loads_to_a_urs(robot):
    registers = RegisterMap.load(HERE / "registers_1_loads.toml", robot)
    sample = registers.decode(0.0, dict.fromkeys(registers.addresses, 0) | {128: 4200, 131: 1100, 132: 4})
    assert (sample.payload_mass, *sample.payload_com, sample.tool_contact) == pytest.approx(
        (4.2, 0, 0, 0.11, 1)
    )


def test_a_scenario_keeps_its_motion_and_its_props():
    scenario = load_scenario(HERE / "scenario_1.toml")
    assert (scenario.seconds, scenario.motion.seconds, scenario.last_push) == (10, 5.5, 3)
    assert sorted(prop.name for prop in scenario.props) == ["dummy", "hand"]


def test_a_scenario_keeps_its_work():
    scenario = load_scenario(HERE / "scenario_1_work.toml")
    (pick,), (press,), cables = scenario.work.picks, scenario.work.presses, scenario.work.cables
    assert (pick.mass, press.force, len(cables), scenario.plant.first_mode) == (3, (0, 0, 60), 2, 14)


def test_a_station_takes_up_the_stop_in_its_memory(tmp_path):
    (tmp_path / "records").mkdir()
    shutil.copy(HERE / "station_1.json", tmp_path / "records" / "station.json")
    (tmp_path / "station.toml").write_text(
        f"robot = '{HERE / 'robot_1.toml'}'\nsource = '{HERE / 'recording_1.csv'}'\n"
        "connection.speed = inf\nrecord.folder = 'records'\n"
    )
    with feeler.Station(tmp_path / "station.toml") as station:
        permit = next(update.permit for update in station if update.state == "normal")
    assert (permit.speed, permit.needs_reset, permit.reason) == (
        0,
        True,
        "before the restart, the arm was hit",
    )
