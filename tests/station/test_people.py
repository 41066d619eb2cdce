"""People through the real socket, and the closed loop in MuJoCo."""

import json
import math
import socket
import time
from dataclasses import replace

import numpy as np
import pytest

import feeler
from feeler.live.listening import free_port
from feeler.live.update import LIMITS
from feeler.people.tasks import Task
from feeler.robot.shapes import segment_distance
from feeler.simulation import Plant, hand
from feeler.simulation.controllers import RtdeController
from feeler.simulation.scenario import load_scenario
from feeler.simulation.serving import ServedArm
from feeler.simulation.visitor import Visitor
from tests.live.peers import PATIENCE, wait_until
from tests.live.runs import touched_run
from tests.safety.checker import arm_capsules
from tests.safety.standing import standing
from tests.station.cell import NORMAL, SAFETY, Cell, in_background, swinging, write_station

PERSON, TRACKING = LIMITS.index("person"), LIMITS.index("tracking")


def test_the_speed_is_zero_whenever_the_tracker_is_in_doubt_and_returns_with_it(tmp_path):
    with Cell(tmp_path, with_people=True) as cell:
        cell.tracks = False
        with cell.running():
            cell.until(state=NORMAL, speed=0, limit=TRACKING)
            cell.tracks = True
            cell.until(speed=1000)
            cell.tracks = False
            cell.until(speed=0, limit=TRACKING, needs_reset=0)
            cell.people, cell.tracks = {"far": (7.0, 0), "near": (0.9, 0)}, True
            cell.until(speed=0, limit=PERSON)
            assert "person near is near" in cell.station.status.permit.reason
            cell.people = {}
            cell.until(speed=0, limit=TRACKING, needs_reset=1)
            cell.hit()
            assert cell.station.reset()[0]
            cell.until(limit=TRACKING, needs_reset=1)
            cell.stays(speed=0)
            assert cell.station.reset()[0]
            cell.until(speed=1000)


@pytest.mark.parametrize(
    "datagram",
    [
        b"",
        b"\xff" * 60_000,
        b"[" * 60_000,
        b'{"t": NaN, "people": []}',
        b'{"t": "12", "people": []}',
        b'{"t": 1e9}',
        b'{"t": 1e9, "people": [{"id": "a", "keypoints": {"pelvis": [1, 2]}}]}',
        json.dumps({"t": 1e9, "people": [{"id": 1, "keypoints": {}}] * 2}).encode(),
    ],
    ids=lambda datagram: repr(datagram[:24]),
)
def test_a_bad_datagram_is_warned_of_and_is_no_sign_of_life(tmp_path, datagram):
    with Cell(tmp_path, with_people=True) as cell:
        cell.tracks = False
        with cell.running():
            wait_until(lambda: cell.send(datagram) or "bad_datagram" in cell.told.warnings)
            cell.until(state=NORMAL, speed=0, limit=TRACKING)
            cell.tracks = True
            cell.until(speed=1000)


def test_a_slowed_arm_is_not_taken_for_a_slow_programme(tmp_path):
    """The arm sways at the same speed, and its controller says that this is a third of the programme's."""
    robot = touched_run().robot
    tracker, governor = feeler.PoseTracker(robot, 1.75), feeler.SpeedGovernor(robot, SAFETY, "ssm")
    pose = [tracker.update(count / 30, standing(1.5)) for count in range(9)][-1]
    with Cell(tmp_path, with_people=True, people={"timeout": 2.0}) as cell:
        cell.people, cell.rtde.speed_scaling = {"a": (1.5, 0)}, 1 / 3
        with cell.running():
            cell.until(limit=PERSON)
            updates = [time.sleep(0.01) or cell.station.status.update for _ in range(300)][100:]
    samples = [(update.sample, update.permit.speed) for update in updates if update.sample]
    naive, right = (
        np.array([governor.step(one.q, k * np.array(one.dq), pose) for one, _ in samples]) for k in (1, 3)
    )
    speeds = np.array([speed for _, speed in samples])
    assert naive.min() > 1.5 * right.min()
    assert (speeds <= right + 0.01).all()
    assert np.median(speeds[right < 0.8] / right[right < 0.8]) > 0.6


def test_a_recording_is_replayed_and_its_end_stops_the_arm(tmp_path):
    points = standing(7.0)
    header = ",".join(["t", *(f"{name}_{axis}" for name in points for axis in "xyz")])
    rows = [[t, *np.ravel(list(points.values()))] for t in np.arange(0, 2, 0.05)]
    np.savetxt(tmp_path / "walk.csv", rows, delimiter=",", header=header, comments="")
    with Cell(tmp_path, with_people=True, people={"source": "walk.csv"}) as cell, cell.running():
        cell.until(speed=1000)
        cell.until(speed=0, limit=TRACKING)
        assert "replayed_people" in [finding.kind for finding in cell.station.findings]


def test_in_mujoco_the_arm_slows_stops_resumes_and_pauses_at_a_push(tmp_path):
    run, t, port = touched_run(), np.linspace(0, 30, 3001), free_port(socket.SOCK_DGRAM)
    motion = swinging(t, 1.4, [0.6, 0.1, -0.2, 0, 0, 0])
    push = hand(run.arm, 13.0, 1.0, [0, 0, -70], joint=3)
    scenario = replace(
        load_scenario("figure15"), robot=run.arm, motion=motion, props=(push,), plant=Plant(rate=125)
    )
    visitor, safety = (
        Visitor(port, (4.4, 1.0, -0.8), math.pi),
        SAFETY | {"tool_length": 0.05, "tool_radius": 0.04},
    )
    visitor.do(
        0,
        [
            Task(stand=0.5),
            Task(walk_to=(0.95, 0.5), speed=1.3),
            Task(stand=0.5),
            Task(walk_to=(5.2, 1.0), speed=1.5),
        ],
    )
    tables = {
        "safety": safety,
        "people": {"source": f"udp://127.0.0.1:{port}", "timeout": 2.0},
        "outputs": {"slider": True},
    }
    rows = []
    with RtdeController() as rtde:
        address = f"rtde://127.0.0.1:{rtde.port}"
        station = feeler.Station(write_station(tmp_path, address, connection={"timeout": PATIENCE}, **tables))
        served = ServedArm(scenario, rtde)
        with in_background(station) as told:
            assert rtde.wait_for_client(PATIENCE)
            while served.scene.arm.time < 14.5:
                now, truth = served.step()
                visitor.send(now)
                rows.append((now, truth.q, list(visitor.keypoints(now).values()), served.scene.progress))
                # A busy machine slows the whole cell, and not the station alone.
                wait_until(lambda: station.sample_count >= len(rows) - 3)
    t, q, keypoints, progress = map(np.array, zip(*rows, strict=True))
    ends, radii = arm_capsules(run.arm, q, (0.05, 0.04))
    bones = np.broadcast_arrays(ends[:, :, None], keypoints[:, None, :, None].repeat(2, axis=3))
    distance = (segment_distance(*bones) - radii[:, None]).min(axis=(1, 2)) - 0.12
    speed = np.linalg.norm(np.gradient(ends, t, axis=0), axis=-1).max(axis=(1, 2))
    scale, nearest = np.gradient(progress, t), distance.argmin()
    assert distance.min() < 0.3 and speed.max() > 0.4
    # Wherever it moves, it could stop before someone who walked on at their speed came within the margin.
    closing = np.maximum(-np.gradient(distance, t) - speed, 0)
    needed = 0.17 + (closing + speed) * 0.1 + speed * (speed / 4 + closing / 2)
    assert (distance > needed)[speed > 0.02].all()
    assert scale[(t > 0.6) & (t < 2.2)].max() > 0.99
    assert ((scale > 0.1) & (scale < 0.9))[round(1.5 * 125) : nearest].sum() > 0.15 * 125
    assert speed[nearest] < 0.005
    assert scale[(t > 11.5) & (t < 13)].max() > 0.99, [line.get("reason") for line in told.lines]
    assert np.ptp(progress[t > 13.8]) < 1e-9
    assert [line["kind"] for line in told.lines if line["kind"] in ("contact", "collision")] == ["contact"]
