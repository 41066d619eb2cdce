"""A station with two people, its page open and recording on: its delay, and its memory over a shift.

    python -m benchmarks.station losses
    python -m benchmarks.station delay [SECONDS]
    python -m benchmarks.station memory [HOURS]

The arm is simulated. The controller, the tracker and a PLC that polls run in other processes, on 127.0.0.1.
Delays are wall-clock time, so take them on a quiet machine. Memory is read from Linux's /proc.
"""

import json
import logging
import math
import multiprocessing
import resource
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

import feeler
from feeler.live import Output, Update
from feeler.live.listening import free_port
from feeler.live.replay import ReplaySource
from feeler.logs.write import write_log
from feeler.simulation import Plant, random_motion, random_touches, simulate
from feeler.simulation.controllers import NetFtController, RtdeController
from feeler.simulation.demo import demo_robot
from tests.live.peers import wait_until
from tests.report.browser import Browser
from tests.safety.standing import standing
from tests.station.cell import SAFETY, Cell, in_background, repeating, swinging, write_station

RATE, CYCLE = 500, 20.0


def one_cycle(rate: float = RATE) -> tuple[feeler.Robot, feeler.Log]:
    """Return a calibrated arm, and 20 s with a push and a hit that can be repeated without a seam."""
    arm = demo_robot().replace(base_sensor=None)
    motion = swinging(np.linspace(0, CYCLE + 8, 2801), math.pi / 2, [0.5, 0.1, -0.2, 0.3, 0.3, 0.3])
    touches = [
        replace(one, start=start, end=start + one.end - one.start)
        for start, one in zip((9, 17), random_touches(arm, motion, 2, seed=1), strict=True)
    ]
    plant = Plant(rate=rate)
    free, log = (
        simulate(arm, random_motion(arm, 60), plant=plant).log,
        simulate(arm, motion, touches, plant).log,
    )
    return feeler.calibrate(free, arm).robot, log[(log.t >= 4) & (log.t < 4 + CYCLE - 1e-6)]


def track_and_poll(ports: dict[str, int]) -> None:
    """Be the tracker and the PLC, until this process is ended."""
    logging.disable()  # pymodbus would print each poll that comes before the station listens.
    random, plc = np.random.default_rng(0), ModbusTcpClient("127.0.0.1", port=ports["plc"], retries=0)

    def track(frame: int) -> None:
        # Each walks up and away again, and comes back under a new name, as with real trackers.
        turns = {name: divmod(frame / 360 + shift, 1) for name, shift in (("a", 0), ("b", 0.3))}
        bodies = {
            f"{name}{visit:.0f}": standing(3.1 + 1.9 * math.cos(math.tau * share), name == "a")
            for name, (visit, share) in turns.items()
        }
        people = [
            {"id": name, "keypoints": {key: random.normal(x, 0.01).tolist() for key, x in body.items()}}
            for name, body in bodies.items()
        ]
        udp.sendto(json.dumps({"t": time.time(), "people": people}).encode(), ("127.0.0.1", ports["people"]))

    def poll(_: int) -> None:
        with suppress(ModbusException):
            plc.read_holding_registers(0, count=6)

    with socket.socket(type=socket.SOCK_DGRAM) as udp, repeating(track, 1 / 30), repeating(poll, 0.02):
        time.sleep(1e6)


def control(log: feeler.Log, seconds: float, pipe) -> None:
    """Be the controller, and send back when each packet left."""
    with RtdeController() as rtde:
        pipe.send(rtde.port)
        pipe.recv()
        rtde.wait_for_client(60)
        start, sent = time.perf_counter(), np.zeros(round(seconds * RATE))
        for number in range(len(sent)):
            time.sleep(max(start + number / RATE - time.perf_counter(), 0))
            sent[number], row = time.perf_counter(), number % len(log)
            rtde.publish(number / RATE, log.q[row], log.dq[row], log.current[row])
        pipe.send(sent)
        pipe.recv()


def start(stack: ExitStack, robot: feeler.Robot, log: feeler.Log, seconds: float):
    """Return a station, a pipe to its controller, and its page's address. With no `seconds` it replays."""
    folder = Path(stack.enter_context(TemporaryDirectory()))
    ports = {"plc": free_port(), "page": free_port(), "people": free_port(socket.SOCK_DGRAM)}
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    for target, arguments in (track_and_poll, (ports,)), (control, (log, seconds, far_end)):
        (process := context.Process(target=target, args=arguments, daemon=True)).start()
        stack.callback(process.terminate)
    write_log(log, folder / "cycle.csv")
    source = f"rtde://127.0.0.1:{pipe.recv()}"
    file = write_station(
        folder,
        source if seconds else "cycle.csv",
        robot,
        safety=SAFETY,
        people={"source": f"udp://127.0.0.1:{ports['people']}"},
        outputs={"plc": ports["plc"], "page": ports["page"], "slider": bool(seconds)},
        record={"folder": "records", "limit_mb": 200},
    )
    return feeler.Station(file), pipe, f"http://127.0.0.1:{ports['page']}/"


def open_page(stack: ExitStack, url: str) -> None:
    """Keep the page open in Chromium."""
    browser = Browser(
        shutil.which("chromium"), stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
    )
    stack.callback(browser.close)
    browser.visit(url)
    browser.call("Network.disable")


class Stopwatch(Output):
    """Notes when the registers hold each sample's result."""

    def __init__(self, seconds: float) -> None:
        self.shown = np.full(round(seconds * RATE), np.nan)

    def take(self, update: Update) -> None:
        """Note the time."""
        if update.sample:
            self.shown[round(update.t * RATE)] = time.perf_counter()


def delay(seconds: float = 600.0) -> bool:
    """Print the time from sending a packet to its result in the registers."""
    with ExitStack() as stack:
        station, pipe, url = start(stack, *one_cycle(), seconds + 5)
        station.add_output(stopwatch := Stopwatch(seconds + 5))
        told = stack.enter_context(in_background(station))
        open_page(stack, url)
        began = time.process_time()
        pipe.send("go")
        while not pipe.poll(3):
            station.reset()
        sent, worked = pipe.recv(), time.process_time() - began
        time.sleep(0.1)
    delays = 1e3 * (stopwatch.shown - sent)[5 * RATE :]
    median, most, nearly_all, worst = np.nanpercentile(delays, [50, 99, 99.9, 100])
    touches = sum("peak_torque" in line for line in told.lines)
    print(
        f"{len(delays):,} packets, {np.isnan(delays).sum()} lost, {touches} events, "
        f"{100 * worked / (seconds + 5):.0f} % of a core"
    )
    print(
        f"packet to registers: median {median:.2f} ms, 99 % {most:.2f} ms, "
        f"99.9 % {nearly_all:.2f} ms, worst {worst:.1f} ms"
    )
    return bool(median < 1 and nearly_all < 5)


def losses() -> bool:
    """Print the time from the loss of each input to the speed 0, as pymodbus's client reads it."""
    times: dict[str, list[float]] = {"joints": [], "tracker": [], "base sensor": []}
    with TemporaryDirectory() as folder, NetFtController() as base:
        connection, lost = {"base_sensor": f"netft://127.0.0.1:{base.port}", "counts": [1e6, 1e6]}, ""
        weighing = repeating(lambda _: lost == "base sensor" or base.publish(np.ones(6)), 0.002)
        with Cell(Path(folder), with_people=True, connection=connection) as cell, cell.running(), weighing:
            for name in [*times] * 5:
                wait_until(lambda: cell.station.reset()[0] and cell.read().speed == 1000)
                lost, began = name, time.perf_counter()
                cell.is_silent, cell.tracks = name == "joints", name != "tracker"
                cell.until(speed=0)
                times[name].append(time.perf_counter() - began)
                time.sleep(0.6)
                lost, cell.is_silent, cell.tracks = "", False, True
    print(
        "from a silence to the speed 0, at worst:",
        ", ".join(f"{name} {1e3 * max(own):.0f} ms" for name, own in times.items()),
    )
    return max(map(max, times.values())) < 0.35


def memory(hours: float = 8.0) -> bool:
    """Print the resident memory over a shift at 125 Hz that is replayed as fast as it goes."""
    robot, log = one_cycle(125)
    sizes, cycles, events = [], round(3600 * hours / CYCLE), 0

    def chunks() -> Iterator[feeler.Log]:
        for cycle in range(cycles):
            sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6)
            station.reset()
            yield replace(log, t=log.t + cycle * CYCLE)

    with ExitStack() as stack:
        station, _, url = start(stack, robot, log, 0)
        replay = ReplaySource(chunks(), math.inf)
        station.source.read = replay.read
        for number, update in enumerate(station.changes()):
            events += len(update.reading.events)
            if not number:
                open_page(stack, url)
    settled = sizes[min(15, cycles // 2)]
    print(f"{hours:g} h, {station.sample_count:,} samples, {events:,} events")
    print(
        f"resident: {sizes[0]:.0f} MB at the start, {settled:.0f} MB after 5 min, "
        f"{sizes[-1]:.0f} MB at the end, {max(sizes):.0f} MB at most"
    )
    return max(sizes) - settled < 20


if __name__ == "__main__":
    asked = [one for one in (losses, delay, memory) if sys.argv[1:2] in ([], [one.__name__])]
    verdicts = [measure(*map(float, sys.argv[2:])) for measure in asked]
    sys.exit(not all(verdicts))
