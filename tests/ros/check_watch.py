"""`feeler watch ros2://` as a process of its own, among real topics."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import pytest

import feeler
from tests.live.peers import PATIENCE, wait_until
from tests.live.runs import touched_run
from tests.ros.peer import JointState, header, joint_state, peer
from tests.station.cell import repeating

# isort: split
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Vector3, Wrench, WrenchStamped
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64, String
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

EPOCH = 1000.0


@contextmanager
def watching(folder, *arguments):
    robot = touched_run().robot
    feeler.save_robot(
        robot.replace(drives=robot.drives.model_dump() | {"effort": "current"}), folder / "arm.toml"
    )
    command = [
        sys.executable,
        "-m",
        "feeler",
        "watch",
        "ros2://joint_states",
        "--robot",
        "arm.toml",
        "--json",
    ]
    with subprocess.Popen([*command, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_published_log_gives_detects_events_and_a_publisher_that_stops_gives_a_fault(tmp_path):
    robot, log, events, _ = touched_run()
    with peer() as ros, watching(tmp_path, "--timeout", "2") as process:
        states, lines = ros.heard(String, "/feeler/state"), ros.heard(String, "/feeler/events", True)
        speeds, torques = (
            ros.heard(Float64, "/feeler/speed_scale"),
            ros.heard(JointState, "/feeler/external_torque"),
        )
        markers, reports = (
            ros.heard(MarkerArray, "/feeler/markers"),
            ros.heard(DiagnosticArray, "/diagnostics"),
        )
        velocities = ros.heard(JointState, "/feeler/joint_velocity")
        joints = ros.publisher(JointState, "/joint_states")
        wait_until(lambda: lines and markers and speeds)
        assert (states[-1].data, speeds[-1].data) == ("fault", 0)
        for row, t in enumerate(log.t):
            joints.publish(joint_state(robot.joint_names, log, row, EPOCH + t))
            joints.publish(JointState(name=["gripper"], position=[0.0], effort=[1.0]))
            time.sleep(0.004)
        wait_until(lambda: states[-1].data == "normal" and speeds[-1].data == 0)
        assert ros.call(Trigger, "/feeler/reset").success
        wait_until(
            lambda: states[-1].data == "fault" and reports[-1].status[0].level == DiagnosticStatus.ERROR
        )
        assert not ros.call(Trigger, "/feeler/reset").success
        process.send_signal(signal.SIGTERM)
        printed = process.communicate(timeout=PATIENCE)[0].splitlines()
        wait_until(lambda: len(lines) == len(printed))
    assert (process.returncode, [line.data for line in lines]) == (0, printed)
    felt = [line for line in map(json.loads, printed) if line["kind"] != "fault"]
    for line, event in zip(felt, map(asdict, events), strict=True):
        assert (line["kind"], line["joint"]) == (event["kind"], event["joint"])
        assert [line[key] - EPOCH for key in ("start", "detected", "end")] == pytest.approx(
            [event[key] for key in ("start", "detected", "end")]
        )
        assert line["peak_torque"] == pytest.approx(event["peak_torque"], abs=1e-6)
    assert [line["cause"] for line in map(json.loads, printed) if line["kind"] == "fault"] == ["silence"] * 4
    assert {"contact", "collision"} <= {state.data for state in states}
    assert (max(speed.data for speed in speeds), speeds[-1].data) == (1, 0)
    assert (len(torques), torques[0].name) == (len(log), list(robot.joint_names))
    peak = max(np.abs(event.peak_torque).max() for event in events)
    assert np.abs([one.effort for one in torques]).max() == pytest.approx(peak, rel=0.2)
    assert 0 < np.abs([one.velocity for one in velocities]).max() <= 0.3


def test_it_takes_remapping_parameters_simulated_time_and_a_wrench(tmp_path):
    log = touched_run().log
    names = [f"left_{joint}" for joint in range(6)]
    arguments = [
        "--record",
        "run.csv",
        "--wrench-topic",
        "wrench",
        "--timeout",
        "5",
        "--ros-args",
        "-r",
        "__ns:=/left",
    ]
    arguments += ["-r", "joint_states:=/arm", "-p", "use_sim_time:=true", "-p", f"joint_names:={names}"]
    with peer() as ros, watching(tmp_path, *arguments) as process:
        torques, lines = (
            ros.heard(JointState, "/left/feeler/external_torque"),
            ros.heard(String, "/left/feeler/events", True),
        )
        clock, joints = ros.publisher(Clock, "/clock"), ros.publisher(JointState, "/arm")
        wrenches = ros.publisher(WrenchStamped, "/left/wrench")
        wait_until(ros.heard(String, "/left/feeler/state").__len__)
        for row, t in enumerate(7 + log.t[:100]):
            clock.publish(Clock(clock=header(t).stamp))
            wrenches.publish(
                WrenchStamped(header=header(t), wrench=Wrench(force=Vector3(x=t), torque=Vector3(z=-t)))
            )
            time.sleep(0.005)
            joints.publish(joint_state(names, log, row, t))
        joints.publish(joint_state(names, log, 100, 8.0))
        wait_until(lambda: any('"start": 7.79' in line.data and "base_sensor" in line.data for line in lines))
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=PATIENCE)
    assert (torques[-1].header.stamp.sec, torques[-1].name) == (7, names)
    t, *columns = np.loadtxt(tmp_path / "run.csv", delimiter=",", skiprows=1).T
    assert len(t) > 50
    assert np.abs(columns[-6] - t).max() <= 0.05
    assert np.median(np.abs(columns[-1] + t)) < 1e-9


def test_other_joint_names_are_named_in_the_fault(tmp_path):
    with peer() as ros, watching(tmp_path) as process:
        joints = ros.publisher(JointState, "/joint_states")
        others = joint_state([f"a{joint}" for joint in range(6)], touched_run().log, 0, 1.0)
        reports = ros.heard(DiagnosticArray, "/diagnostics")
        with repeating(lambda _: joints.publish(others), 0.05):
            wait_until(lambda: reports and "a0" in reports[-1].status[0].message)
        assert "joint_names" in reports[-1].status[0].message
        assert process.poll() is None
