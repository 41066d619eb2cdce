"""One simulated log gives the same events in every format."""

from dataclasses import replace

import numpy as np
import pytest

import feeler
from feeler.simulation import Plant, random_motion, random_touches, simulate
from tests.logs import formats
from tests.logs.formats import EPOCH, Sent

RATE = 200


class Run:
    def __init__(self, robot, plant, detector):
        motion = random_motion(robot, 7.0, seed=3)
        simulation = simulate(robot, motion, random_touches(robot, motion, 2, seed=1), plant)
        self.log, self.robot = simulation.log, detector
        self.tare = 0.3 if plant.signal == "torque" else 0.0
        self.events = feeler.detect(self.log, detector, tare=self.tare).events
        felt = [event.detected for event in self.events if event.detected is not None]
        assert all(any(touch.start <= t <= touch.end + 0.05 for t in felt) for touch in simulation.touches)

    def check(self, path, start=0.0, **options):
        result = feeler.detect(
            feeler.read_chunks(path, self.robot, chunk_rows=333, **options), self.robot, tare=self.tare
        )
        assert not result.faults
        assert not [finding for finding in result.findings if finding.severity == "warning"]
        assert len(result.events) == len(self.events)
        for found, event in zip(result.events, self.events, strict=True):
            assert (found.kind, found.joint, found.direction) == (event.kind, event.joint, event.direction)
            for key in ("start", "detected", "end"):
                time = getattr(event, key)
                # Rounding in a file may move a crossing by one sample.
                assert getattr(found, key) == (time and pytest.approx(time + start, abs=1.01 / RATE))
            assert found.peak_torque == pytest.approx(event.peak_torque, abs=0.05)


@pytest.fixture(scope="module")
def panda():
    robot = feeler.load_robot("panda")
    return Run(robot, Plant(rate=RATE, signal="torque", mass_error=0.0), robot)


@pytest.fixture(scope="module")
def ur():
    robot = feeler.load_robot("ur5e").replace(drives={"torque_constant": [10.0] * 6, "effort": "current"})
    plant = Plant(rate=RATE)
    training = simulate(robot, random_motion(robot, 30.0), plant=plant).log
    return Run(robot, plant, feeler.calibrate(training, robot).robot)


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_plain_columns(panda, tmp_path, name):
    feeler.write_log(panda.log, tmp_path / name)
    panda.check(tmp_path / name)


@pytest.mark.parametrize("kind", [*formats.BAG_KINDS, "rostopic", "plotjuggler", "new_plotjuggler"])
def test_ros_with_fingers_and_a_second_publisher(panda, tmp_path, kind):
    names, fingers = panda.robot.joint_names, {"panda_finger_joint1": (0.04, 0.0, 1.0)}
    sent = formats.arm_messages(panda.log, names, extra=fingers)
    sent += [
        Sent(
            "/joint_states",
            one.received + 10**6,
            one.stamp + 10**6,
            {"rail": (1.0, None, None)},
            node="/rail",
        )
        for one in sent[::7]
    ]
    sent += formats.arm_messages(panda.log[::50], [f"other_{name}" for name in names], "/other")
    panda.check(formats.write_messages(tmp_path, kind, sent), EPOCH)


def test_libfranka(panda, tmp_path):
    panda.check(formats.write_libfranka(tmp_path, panda.log), 4000)


@pytest.mark.parametrize("recorder", ["record.py", "ur-rtde"])
def test_ur_recorders(ur, tmp_path, recorder):
    ur.check(formats.write_ur(tmp_path, ur.log, recorder), 4000)


def test_currents_in_alphabetical_order_in_a_bag(ur, tmp_path):
    assert sorted(ur.robot.joint_names) != list(ur.robot.joint_names)
    ur.check(formats.write_bag(tmp_path, "ros1", formats.arm_messages(ur.log, ur.robot.joint_names)), EPOCH)


@pytest.mark.parametrize("clock", ['column = 1\nunit = "ms"', f"rate = {RATE}"])
def test_a_headerless_table_in_degrees_and_milliamperes(ur, tmp_path, clock):
    log, signs = ur.log, [1, -1, 1, 1, -1, 1]
    table = np.column_stack([log.t * 1e3, log.current * 1e3 * signs, np.degrees(log.q), np.degrees(log.dq)])
    np.savetxt(tmp_path / "log.txt", table, "%14.6f")
    (tmp_path / "map.toml").write_text(
        f'[time]\n{clock}\n[current]\ncolumns = {list(range(2, 8))}\nunit = "mA"\nsigns = {signs}\n'
        f'[position]\ncolumns = {list(range(8, 14))}\nunit = "deg"\n'
        f'[velocity]\ncolumns = {list(range(14, 20))}\nunit = "deg/s"\n'
    )
    ur.check(tmp_path / "log.txt", columns=tmp_path / "map.toml")


def test_a_spreadsheets_table_with_rows_out_of_order(panda, tmp_path):
    header, *rows = formats.plain_rows(replace(panda.log, t=panda.log.t + EPOCH))
    for row in range(10, len(rows) - 10, 37):
        rows.insert(row, rows.pop(row + 6))
    text = formats.as_text([["Run 7"], [], [name.upper() for name in header], *rows, []], ";", "\r\n")
    (tmp_path / "log.csv").write_text(text.replace(".", ","), encoding="utf-8-sig", newline="")
    panda.check(tmp_path / "log.csv", EPOCH)
