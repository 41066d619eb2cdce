"""Touches, stops and resets, as pymodbus's client reads them."""

import json
import threading
import time

import pytest

import feeler
from feeler.errors import SettingError
from feeler.live.update import LIMITS
from tests.live.peers import PATIENCE, wait_until
from tests.station.cell import CONTACT, FAULT, NORMAL, Cell


def test_it_waits_for_its_controller_and_that_needs_no_reset(tmp_path):
    with Cell(tmp_path) as cell:
        cell.rtde.__exit__()
        with cell.running():
            first = cell.until(state=FAULT, speed=0, needs_reset=0)
            wait_until(lambda: cell.read().heartbeat > first.heartbeat + 10)
            cell.rtde.__enter__()
            cell.until(state=NORMAL, speed=1000, link=0, limit=0)
            assert cell.plc.read_input_registers(1, count=3, device_id=17).registers == [0, 1000, 0]
            refusals = (
                cell.plc.write_register(2, 5),
                cell.plc.write_coil(0, True),
                cell.plc.read_holding_registers(4, count=9),
            )
            assert [reply.exception_code for reply in refusals] == [1, 1, 2]
            assert cell.rtde.inputs == {}


def test_a_hit_waits_for_a_reset_by_the_command_and_by_the_coil(tmp_path, feeler_cli):
    with Cell(tmp_path, outputs={"plc_reset": True}) as cell, cell.running():
        cell.until(speed=1000)
        cell.push = 4.0
        assert cell.until(state=CONTACT, speed=0).link >= 2
        refused = feeler_cli("reset", cell.file)
        assert (refused.status, "still touched" in refused.stderr) == (1, True)
        cell.push = 0.0
        cell.until(state=NORMAL, link=0)
        assert feeler_cli("reset", cell.file).status == 0
        cell.until(speed=1000)

        cell.hit()
        cell.stays(speed=0, limit=LIMITS.index("collision"))
        cell.plc.write_coil(0, True)  # It may have stuck since before the station started.
        cell.stays(0.1, speed=0)
        cell.plc.write_coil(0, False)
        cell.plc.write_coils(0, [True])
        cell.until(speed=1000, needs_reset=0)
        cell.hit()
        cell.plc.write_coil(0, True)
        cell.stays(0.1, speed=0)
    assert "not running" in feeler_cli("reset", cell.file).stderr


def test_a_silent_controller_stops_the_arm_before_its_timeout_and_a_lost_one_waits(tmp_path):
    with Cell(tmp_path) as cell, cell.running():
        cell.until(speed=1000)
        cell.is_silent = True
        cell.until(speed=0, needs_reset=0)
        cell.rtde.drop_clients()
        cell.until(state=FAULT, speed=0, needs_reset=1)
        assert cell.station.reset()[0] is False
        cell.is_silent = False
        cell.until(state=NORMAL)
        cell.stays(speed=0)
        assert cell.station.reset()[0] is True
        cell.until(speed=1000)


def test_the_heartbeat_stops_and_the_speed_is_zero_when_the_loop_hangs(tmp_path):
    hangs, freed = threading.Event(), threading.Event()

    class Hanging(feeler.live.Output):
        def take(self, _):
            if hangs.is_set():
                freed.wait(PATIENCE)

    with Cell(tmp_path) as cell, cell.running():
        cell.until(speed=1000)
        cell.station.add_output(Hanging())
        hangs.set()
        cell.stays(heartbeat=cell.until(state=FAULT, speed=0).heartbeat)
        freed.set()


@pytest.mark.parametrize(
    ("mode", "value", "cause"),
    [
        ("safety_mode", 3, "protective_stop"),
        ("safety_mode", 7, "emergency_stop"),
        ("robot_mode", 5, "robot_off"),
    ],
)
def test_a_stop_of_the_robot_is_named_and_its_braking_is_no_hit(tmp_path, mode, value, cause):
    with Cell(tmp_path, outputs={"slider": True}) as cell, cell.running():
        cell.until(speed=1000)
        usual = getattr(cell.rtde, mode)
        setattr(cell.rtde, mode, value)
        cell.until(state=FAULT, speed=0)
        cell._felt = 4.0
        wait_until(lambda: cell._felt == 0 == cell.rtde.speed_slider)
        assert cell.station.reset()[0] is False
        setattr(cell.rtde, mode, usual)
        cell.until(state=NORMAL)
        cell.stays(speed=0, needs_reset=1)
    faults = [line for line in cell.told.lines if line["kind"] == "fault"]
    assert [(line["cause"], line["end"] is None) for line in faults] == [(cause, True), (cause, False)]
    assert faults[0]["time"] == faults[1]["time"] < faults[1]["end_time"]
    assert not {"contact", "collision"} & {line.get("state") for line in cell.told.lines}


@pytest.mark.parametrize(("mode", "value", "needs_reset"), [("safety_mode", 7, 1), ("robot_mode", 2, 0)])
def test_a_safety_stop_at_the_start_needs_a_reset_and_booting_does_not(tmp_path, mode, value, needs_reset):
    with Cell(tmp_path) as cell:
        usual = getattr(cell.rtde, mode)
        setattr(cell.rtde, mode, value)
        with cell.running():
            wait_until(lambda: "the robot is" in cell.station.status.permit.reason)
            setattr(cell.rtde, mode, usual)
            cell.until(state=NORMAL, needs_reset=needs_reset, speed=1000 * (not needs_reset))


def test_a_restart_forgets_neither_a_hit_nor_where_the_slider_was(tmp_path):
    outputs = {
        "slider": True,
        "digital": {"may_move": "DO2", "needs_reset": "CO1", "fault": "TO0:low"},
        "watchdog_register": 24,
    }
    with Cell(tmp_path, outputs=outputs, record={"folder": "records"}) as cell:
        rtde, cell.rtde.speed_slider, cell.rtde.digital_outputs = cell.rtde, 0.6, 1
        with cell.running():
            cell.until(speed=1000)
            wait_until(lambda: rtde.digital_outputs == 1 | 1 << 2 | 1 << 16)
            with pytest.raises(SettingError, match="running already"):
                feeler.Station(cell.file).run()
            cell.hit()
            wait_until(lambda: (rtde.speed_slider, rtde.digital_outputs) == (0, 1 | 1 << 9 | 1 << 16))
            beat = rtde.inputs["input_int_register_24"]
            wait_until(lambda: rtde.inputs["input_int_register_24"] > beat)
        wait_until(lambda: rtde.digital_outputs == 1)
        with cell.running():
            cell.until(state=NORMAL, speed=0, limit=LIMITS.index("restart"), needs_reset=1)
            assert cell.station.status.permit.reason == "before the restart, the arm was hit"
            wait_until(lambda: "raises it to 60 %" in cell.told.warnings.get("slider_at_zero", ""))
            cell.station.reset()
            wait_until(lambda: rtde.speed_slider == 0.6)
            time.sleep(0.1)
        wait_until(lambda: rtde.speed_slider == 0)
        assert json.loads((tmp_path / "records/station.json").read_text()) == {
            "format": 1,
            "waits_for_reset": None,
            "slider": 0.6,
        }
        with cell.running():
            cell.until(state=NORMAL, speed=0, limit=LIMITS.index("slider"))
            time.sleep(0.1)
            rtde.speed_slider = 0.3
            cell.until(speed=1000)
            assert rtde.speed_slider == 0.3
