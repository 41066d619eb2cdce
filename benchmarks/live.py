"""A watch on a stand-in controller in real time: lost packets, delays, and the time to each kind of fault.

The controller runs in another process, on 127.0.0.1. Delays are wall-clock time, so take them on a quiet
machine. The arm is simulated.
"""

import multiprocessing
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import feeler
from feeler.report.truth import pair_up, tally
from feeler.simulation import random_motion, random_touches, simulate
from feeler.simulation.controllers import ModbusController, RtdeController
from feeler.simulation.demo import demo_robot, free_run
from tests.live.peers import data, rows, scripted

SECONDS = 60.0
TOUCHES = 18
POLLED_SECONDS = 30.0


def serve(kind, log, pipe) -> None:
    """Publish a log in real time, and send back when each row left."""
    with kind() as controller:
        controller.publish(log.t[0], log.q[0], log.dq[0], log.current[0])
        pipe.send(controller.port)
        if kind is RtdeController:
            controller.wait_for_client(60)
        else:
            pipe.recv()
        start, sent = time.monotonic(), []
        for row in zip(log.t, log.q, log.dq, log.current, strict=True):
            time.sleep(max(start + row[0] - time.monotonic(), 0))
            sent.append(time.monotonic())
            controller.publish(*row)
        pipe.send(sent)
        pipe.recv()


def start_controller(kind, log):
    """Return the address of a controller in a process of its own, and a pipe to it."""
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    context.Process(target=serve, args=(kind, log, far_end), daemon=True).start()
    return f"{'rtde' if kind is RtdeController else 'modbus'}://127.0.0.1:{pipe.recv()}", pipe


def spread(delays: np.ndarray) -> str:
    """Return the median, the 99th percentile and the largest of some times."""
    return "median {:.2f} ms, 99 % {:.2f} ms, worst {:.2f} ms".format(
        *1e3 * np.percentile(delays, [50, 99, 100])
    )


def over_rtde(log: feeler.Log, robot: feeler.Robot, folder: Path) -> bool:
    """Print what a recording watch loses and how late it is, and return whether it matched `detect`."""
    address, pipe = start_controller(RtdeController, log)
    watch = feeler.Watch(address, robot, seconds=SECONDS + 10, record=folder / "rtde.csv")
    arrived, events, faults, cpu = {}, [], [], time.process_time()
    for update in watch:
        if update.sample:
            arrived[update.t] = time.monotonic()
        events += update.reading.events
        faults += update.reading.faults
        if update.t == log.t[-1]:
            watch.stop()
    cpu, sent = time.process_time() - cpu, dict(zip(log.t, pipe.recv(), strict=True))
    pipe.send("done")
    delay = {t: arrived[t] - sent[t] for t in arrived}
    recorded = feeler.read_log(folder / "rtde.csv", robot)
    is_same = tuple(events) == feeler.detect(log, robot).events == feeler.detect(recorded, robot).events
    print(f"RTDE, {SECONDS:g} s at {len(log) / SECONDS:g} Hz, while recording")
    print(f"  packets: {len(log)} sent, {len(arrived)} felt, {len(recorded)} recorded; faults: {len(faults)}")
    print(
        f"  {len(events)} events, {'the same as' if is_same else 'NOT THOSE OF'} detect on log and recording"
    )
    print(f"  packet to the user's loop: {spread(np.array(list(delay.values())))}")
    print(
        f"  packet to an alarm there:  {spread(np.array([delay[e.detected] for e in events if e.detected]))}"
    )
    print(f"  processor time: {100 * cpu / SECONDS:.1f} % of a core")
    return is_same and len(arrived) == len(recorded) == len(log)


def polled(log: feeler.Log, robot: feeler.Robot, record: Path) -> tuple[feeler.Log, feeler.Detection]:
    """Return what a Modbus watch records and feels of a log's start."""
    address, pipe = start_controller(ModbusController, log[log.t < POLLED_SECONDS + 1])
    watch = feeler.Watch(address, robot, seconds=POLLED_SECONDS, record=record)
    pipe.send("start")
    result = watch.run()
    pipe.recv()
    pipe.send("done")
    return feeler.read_log(record, robot), result


def over_modbus(free: feeler.Log, touched, robot: feeler.Robot, folder: Path) -> None:
    """Print what is felt over Modbus, calibrated on the full signal and on a Modbus recording."""
    own = feeler.calibrate(polled(free, robot, folder / "free.csv")[0], robot).robot
    recorded, result = polled(touched.log, own, folder / "touched.csv")
    truth = [touch for touch in touched.touches if touch.start < POLLED_SECONDS]
    print(
        f"Modbus, {POLLED_SECONDS:g} s: {len(recorded) / POLLED_SECONDS:.0f} Hz; faults: {len(result.faults)}"
    )
    print(f"  calibrated over Modbus: {tally(pair_up(truth, result.events))}")
    print(f"  calibrated over RTDE:   {tally(pair_up(truth, feeler.detect(recorded, robot).events))}")


def time_to_fault(
    log: feeler.Log, robot: feeler.Robot, last_bytes: bytes, stays: bool
) -> tuple[float, float]:
    """Return the time from a failure to the state "fault" in the user's callback, and on to "normal"."""
    failed, changes = [], []

    def fail(link) -> None:
        link.greet(rows(log[1:50]))
        time.sleep(0.1)
        failed.append(time.monotonic())
        link.send(last_bytes or rows(log[50:51]))
        if stays:
            link.hold()

    def on_change(_) -> None:
        changes.append(time.monotonic())
        if len(changes) == 3:
            watch.stop()

    with scripted(fail, lambda link: (link.greet(rows(log[250:300])), link.hold())) as (port, _):
        watch = feeler.Watch(f"rtde://127.0.0.1:{port}", robot, seconds=10, on_change=on_change)
        watch.run()
    return changes[1] - failed[0], changes[2] - changes[1]


def main() -> None:
    """Run all, and fail if a packet was lost or an event differs."""
    arm = demo_robot().replace(base_sensor=None)
    free, motion = free_run(arm).log, random_motion(arm, SECONDS, seed=1)
    touched = simulate(arm, motion, random_touches(arm, motion, TOUCHES, seed=1), seed=1)
    robot = feeler.calibrate(free, arm).robot
    with TemporaryDirectory() as folder:
        is_whole = over_rtde(touched.log, robot, Path(folder))
        over_modbus(free, touched, robot, Path(folder))
    print("From a failure to the fault, and from there to feeling again")
    for name, last_bytes, stays in (
        ("silence", b"", True),
        ("dropped connection", b"", False),
        ("restarted clock", data(*[0] * 19), True),
        ("malformed packet", data(9), True),
    ):
        noticed, back = time_to_fault(free, robot, last_bytes, stays)
        print(f"  {name}: {1e3 * noticed:.1f} ms, {1e3 * back:.0f} ms")
    sys.exit(not is_whole)


if __name__ == "__main__":
    main()
