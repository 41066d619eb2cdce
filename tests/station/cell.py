"""A station in this process, with a stand-in controller, a tracker's datagrams and pymodbus's client."""

import json
import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np
import tomli_w
from pymodbus.client import ModbusTcpClient

import feeler
from feeler.live.listening import free_port
from feeler.simulation import Motion, Plant, simulate
from feeler.simulation.controllers import RtdeController
from tests.live.peers import PATIENCE, wait_until
from tests.live.runs import touched_run
from tests.safety.standing import standing

SAFETY = {
    "reaction_time": 0.25,
    "deceleration": 2.0,
    "acceleration": 2.0,
    "intrusion": 0.1,
    "sensor_uncertainty": 0.05,
    "robot_uncertainty": 0.02,
    "human_acceleration": 10.0,
    "load": 1.0,
    "contact_area": 4.0,
    "clamping": False,
}
NORMAL, CONTACT, COLLISION, FAULT = 0, 2, 3, 4
POSE = np.array([0.0, -1.27, 1.9, -2.2, -1.57, 0.0])


def swinging(t, rate, sizes):
    return Motion(t, POSE + np.outer(1 - np.cos(rate * t), sizes), np.outer(rate * np.sin(rate * t), sizes))


@cache
def swaying():
    """Two seconds of an untouched arm that can be repeated without a seam."""
    t = np.linspace(0, 6, 601)
    motion = swinging(t, np.pi, [0.2, 0.06, 0.06, 0.1, 0.1, 0.1])
    log = simulate(touched_run().arm, motion, plant=Plant(rate=125)).log
    return log[(log.t >= 2) & (log.t < 3.999)]


def write_station(folder, source, robot=None, **tables):
    feeler.save_robot(robot or touched_run().robot, folder / "arm.toml")
    (folder / "station.toml").write_text(tomli_w.dumps({"robot": "arm.toml", "source": source} | tables))
    return folder / "station.toml"


@contextmanager
def repeating(action, period):
    """Call `action` with a rising count on a thread, in real time."""
    ending = threading.Event()

    def repeat():
        began, count = time.perf_counter(), 0
        while not ending.wait(began + count * period - time.perf_counter()):
            action(count)
            count += 1

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join()


@contextmanager
def in_background(loop):
    """Run a loop, and yield its JSON lines and its warnings so far."""
    told = SimpleNamespace(lines=[], warnings={})

    def listen():
        for update in loop.changes():
            told.lines += update.news
            told.warnings |= {finding.kind: finding.message for finding in update.findings}

    thread = threading.Thread(target=listen, daemon=True)
    thread.start()
    try:
        wait_until(lambda: loop.status.heartbeat)
        yield told
    finally:
        loop.stop()
        thread.join(PATIENCE)


class Cell(ExitStack):
    """Set `people`, `push`, `is_silent` or `tracks`, and the streams follow."""

    def __init__(self, folder, with_people=False, robot=None, **tables):
        super().__init__()
        self.rtde, self.push, self.is_silent = self.enter_context(RtdeController()), 0.0, False
        self.people, self.tracks, self._felt = {}, with_people, 0.0
        self.plc_port, self.people_port, self.page_port = (
            free_port(),
            free_port(socket.SOCK_DGRAM),
            free_port(),
        )
        tables["outputs"] = {"plc": self.plc_port} | tables.get("outputs", {})
        if tables["outputs"].get("page"):
            tables["outputs"]["page"] = f"127.0.0.1:{self.page_port}"
        tables.setdefault("connection", {"timeout": PATIENCE})
        tables.setdefault("reactions", {"wait": 0.2, "ramp": 0.1, "retreat_distance": 0.0})
        if with_people:
            own = {"source": f"udp://127.0.0.1:{self.people_port}"} | tables.get("people", {})
            tables |= {"safety": SAFETY, "people": own}
        self.file = write_station(folder, f"rtde://127.0.0.1:{self.rtde.port}", robot, **tables)
        self._log, self._udp = swaying(), self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.enter_context(repeating(self._publish, 1 / 125))
        self.enter_context(repeating(self._track, 1 / 30))

    @contextmanager
    def running(self):
        self.station = feeler.Station(self.file)
        with (
            in_background(self.station) as self.told,
            ModbusTcpClient("127.0.0.1", port=self.plc_port) as self.plc,
        ):
            yield self

    def read(self):
        names = ("heartbeat", "state", "speed", "link", "limit", "needs_reset")
        return SimpleNamespace(
            **dict(zip(names, self.plc.read_holding_registers(0, count=6).registers, strict=True))
        )

    def until(self, **wanted):
        deadline = time.monotonic() + PATIENCE
        while not wanted.items() <= vars(seen := self.read()).items():
            assert time.monotonic() < deadline, (seen, self.station.status.permit.reason)
            time.sleep(0.005)
        return seen

    def stays(self, seconds=0.6, **wanted):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            assert wanted.items() <= vars(self.read()).items()
            time.sleep(0.01)

    def hit(self):
        self._felt = self.push = 4.0
        self.until(state=COLLISION, speed=0)
        self.push = 0.0
        self.until(state=NORMAL, needs_reset=1)

    def send(self, datagram):
        self._udp.sendto(datagram, ("127.0.0.1", self.people_port))

    def _publish(self, count):
        log, row = self._log, count % len(self._log)
        self._felt += np.clip(self.push - self._felt, -0.04, 0.04)
        if not self.is_silent:
            self.rtde.publish(
                count / 125, log.q[row], log.dq[row], log.current[row] + [0, self._felt, 0, 0, 0, 0]
            )

    def _track(self, _):
        if self.tracks:
            people = [{"id": name, "keypoints": standing(*spot)} for name, spot in self.people.items()]
            self.send(json.dumps({"t": time.perf_counter(), "people": people}).encode())
