"""A base sensor live: an ATI Net F/T's bytes, and registers."""

import socket
import struct
import time
from contextlib import contextmanager

import numpy as np
import pytest

import feeler
from feeler.errors import SettingError
from feeler.live.base_sensors import NetFtFeed, NoWrenchError
from feeler.live.register_map import RegisterMap
from feeler.simulation.controllers import NetFtController
from tests.live.peers import PATIENCE, wait_until
from tests.live.runs import touched_run
from tests.station.cell import FAULT, Cell, repeating


@contextmanager
def sensor_and_feed():
    with socket.socket(type=socket.SOCK_DGRAM) as sensor:
        sensor.bind(("127.0.0.1", 0))
        sensor.settimeout(PATIENCE)
        feed = NetFtFeed(*sensor.getsockname(), counts=(1000, 2000))
        feed.open()
        request, client = sensor.recvfrom(64)
        assert request == bytes.fromhex("12 34 00 02 00 00 00 00")

        def send(count, *axes, status=0):
            sensor.sendto(struct.pack(">3I6i", 1, count % 2**32, status, *axes), client)

        send(0, *[9] * 6)
        with pytest.raises(NoWrenchError):  # Its age is not known.
            feed.wrench(0.0)
        yield send, feed
        feed.close()
        while (request := sensor.recv(64))[3] == 2:
            pass
        assert request == bytes.fromhex("12 34 00 00 00 00 00 00")


def test_records_are_scaled_and_an_error_or_a_standing_count_is_no_reading():
    with sensor_and_feed() as (send, feed):
        send(1, -1500, 0, 250_000, 1000, -2000, 0)
        assert feed.wrench(0.0) == [-1.5, 0, 250, 0.5, -1, 0]
        send(2, *[0] * 6, status=0x80020000)
        with pytest.raises(NoWrenchError, match="0x80020000"):
            feed.wrench(0.01)
        time.sleep(0.06)
        send(2, *[0] * 6)
        with pytest.raises(NoWrenchError, match="no new readings"):
            feed.wrench(0.07)


def test_a_backlog_keeps_each_sample_with_the_records_of_its_own_time():
    """The force counts the milliseconds. 100 ms of both streams wait at once, as the count wraps."""
    found, sent = [], 0
    with sensor_and_feed() as (send, feed):
        for now in range(2, 1400, 2):
            while sent < (1100 if 1000 < now <= 1100 else now):
                send(7 * (sent := sent + 1) - 7350, 1000 * sent, *[0] * 5)
            found.append(feed.wrench(now / 1000)[0] - now)
    assert np.abs(found).max() < 10


def test_a_station_stops_when_its_base_sensor_does(tmp_path):
    with NetFtController() as base:
        connection = {
            "timeout": PATIENCE,
            "base_sensor": f"netft://127.0.0.1:{base.port}",
            "counts": [1e6, 1e6],
        }
        with Cell(tmp_path, connection=connection) as cell, cell.running():
            cell.until(state=FAULT, needs_reset=0)
            with repeating(lambda _: base.publish([1, 2, 3, 4, 5, 6]), 0.002):
                wait_until(lambda: cell.station.reset()[0] and cell.read().speed)
                wait_until(
                    lambda: (
                        (sample := cell.station.latest.sample) and sample.base_wrench == [1, 2, 3, 4, 5, 6]
                    )
                )
            cell.until(state=FAULT, speed=0, needs_reset=1)
            assert "base sensor" in cell.station.status.permit.reason


def test_a_register_map_gives_the_wrench(tmp_path):
    (tmp_path / "map.toml").write_text(
        '[base_force]\nregisters = [400, 401, 402]\ntype = "int16"\nunit = "N"\nscale = 0.1\n'
        '[base_moment]\nregisters = [403, 404, 405]\ntype = "int16"\nunit = "Nmm"\nsigns = [1, 1, -1]\n'
    )
    registers = RegisterMap.load(tmp_path / "map.toml", touched_run().robot)
    words = dict.fromkeys(registers.addresses, 0) | {400: 65526, 402: 2000, 405: 1500}
    assert registers.decode(0.0, words).base_wrench == pytest.approx([-1, 0, 200, 0, 0, -1.5])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"base_sensor": "netft://127.0.0.1"}, "--counts must give"),
        ({"base_sensor": "netft://127.0.0.1", "counts": (0, 1)}, "--counts must give"),
        ({"base_sensor": "127.0.0.1"}, "is not a base sensor"),
        ({"counts": (1, 1)}, "is not a base sensor"),
    ],
)
def test_no_scale_is_guessed(settings, cause):
    with pytest.raises(SettingError, match=cause):
        feeler.open_source("rtde://127.0.0.1", touched_run().robot, **settings)
