"""Bags and ROS tables: joints by name, publishers, topics and the wrench."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from feeler import load_robot, read_log
from feeler.errors import LogError
from tests.logs.formats import (
    BAG_KINDS,
    EPOCH,
    arm_messages,
    assert_same,
    kinds,
    wavy_log,
    wrench_messages,
    write_bag,
    write_messages,
)

ROS1 = Path(__file__).parent / "ros1"
LOG = wavy_log(120)
ON_EPOCH = replace(LOG, t=LOG.t + EPOCH)
WITH_TOPICS = ("ros1", "sqlite3", "bare_mcap", "plotjuggler", "new_plotjuggler")
WITH_MESSAGES = ("ros1", "mcap", "rostopic")
# The wrench has its own rate and phase, and its value is its stamp in ms.
WRENCH_T = np.arange(0.0005, 1.3, 0.003)
WRENCH = np.round(WRENCH_T[:, None] * 1e3, 3) + np.arange(6)


@pytest.fixture
def sensed(arm):
    return arm.replace(base_sensor={})


def assert_is_log(found):
    assert_same(found, ON_EPOCH, tolerance=1e-6)


@pytest.mark.parametrize("name", ["bz2.bag", "lz4.bag", "joint_states.csv", "no_velocity.csv"])
def test_files_from_the_real_rosbag_and_rostopic(sensed, name):
    log = read_log(ROS1 / name, sensed, topic="joint_states" if name.endswith("bag") else None)
    k, j = np.mgrid[:12, 1:7]
    assert log.t.tolist() == [(1_700_000_000_123_456_789 + 8_000_000 * n) / 10**9 for n in range(12)]
    assert (log.q == j + k / 64).all()
    assert (log.torque == 10 * j - k).all()
    assert log.dq is None if name == "no_velocity.csv" else (log.dq == -j / 8).all()
    assert not log.findings
    if name.endswith("bag"):
        assert log.base_wrench.tolist() == [[0, 0, -200 - 2 * n, 0.5, 0, 0] for n in range(12)]


def test_damage_in_rostopics_output(read_text):
    text = (ROS1 / "no_velocity.csv").read_text()
    log = read_text(text.replace(",3.0,", ",n/a,", 1))
    assert (len(log), kinds(log)) == (11, ["ragged_row"])
    header, *rows = text.splitlines(keepends=True)
    assert len(read_text("".join([header, *rows[:5], header, *rows[5:]]))) == 12
    with pytest.raises(LogError, match="row 14 is a second header"):
        read_text(text + text.replace("effort", "velocity"))
    with pytest.raises(LogError, match="has no samples"):
        read_text(header)


def test_rostopic_of_another_message_type_is_refused(arm):
    with pytest.raises(LogError, match=r"not a JointState.*field\.wrench"):
        read_log(ROS1 / "base.csv", arm)


@pytest.mark.parametrize("kind", WITH_MESSAGES)
def test_joints_are_matched_by_name_in_every_message(arm, tmp_path, kind):
    random, sent = np.random.default_rng(0), []
    for row, one in enumerate(arm_messages(LOG, arm.joint_names)):
        joints = one.joints | ({"finger": (9.0, 9.0, 9.0)} if row % 5 == 2 else {})
        sent.append(
            one._replace(joints={str(name): joints[name] for name in random.permutation(list(joints))})
        )
    log = read_log(write_messages(tmp_path, kind, sent), arm)
    assert_is_log(log)
    assert not log.findings


@pytest.mark.parametrize("kind", WITH_MESSAGES)
@pytest.mark.parametrize(("effort", "finding"), [(0.0, "several_publishers"), (None, "partial_message")])
def test_a_republisher_of_the_same_joints_is_passed_over(arm, tmp_path, kind, effort, finding):
    sent = arm_messages(LOG, arm.joint_names)
    defaults = dict.fromkeys([*arm.joint_names, "finger"], (0.0, 0.0, effort))
    sent += [
        one._replace(received=one.received - 10**6, stamp=one.stamp - 10**6, joints=defaults, node="/gui")
        for one in sent[::3]
    ]
    log = read_log(write_messages(tmp_path, kind, sent), arm)
    assert_is_log(log)
    assert kinds(log) == [finding]


def test_a_driver_that_restarts_under_another_name_is_read_on(arm, tmp_path):
    sent = arm_messages(LOG[:80], arm.joint_names) + arm_messages(LOG[90:], arm.joint_names, node="/again")
    log = read_log(write_bag(tmp_path, "ros1", sent), arm)
    assert (len(log), log.findings) == (110, ())


@pytest.mark.parametrize("kind", WITH_TOPICS)
def test_several_fitting_topics_are_listed_with_the_option(arm, tmp_path, kind):
    sent = arm_messages(LOG, arm.joint_names, "/left") + arm_messages(
        replace(LOG, q=-LOG.q), arm.joint_names, "/right"
    )
    path = write_messages(tmp_path, kind, sent + arm_messages(LOG, list("abcdef"), "/gripper"))
    with pytest.raises(LogError, match=r"fit: /left, /right\. Pick one with --topic"):
        read_log(path, arm)
    with pytest.raises(LogError, match=r"no JointState topic /lft; it has .*/left"):
        read_log(path, arm, topic="/lft")
    assert_is_log(read_log(path, arm, topic="left"))
    assert (read_log(path, arm, topic="/right").q == -LOG.q).all()


@pytest.mark.parametrize("kind", ["ros1", "rostopic", "plotjuggler"])
def test_other_joint_names_are_listed_and_can_be_mapped(arm, tmp_path, kind):
    names = [f"left_{name}" for name in arm.joint_names]
    path = write_messages(tmp_path, kind, arm_messages(LOG, names))
    with pytest.raises(LogError, match=r"no joint shoulder_pan_joint.*it has left_elbow_joint.*joint_names"):
        read_log(path, arm)
    (tmp_path / "map.toml").write_text(f"joint_names = {names}")
    assert_is_log(read_log(path, arm, columns=tmp_path / "map.toml"))


def test_effort_is_never_guessed(arm, tmp_path):
    path = write_bag(tmp_path, "mcap", arm_messages(LOG, arm.joint_names))
    with pytest.raises(LogError, match='effort = "current"'):
        read_log(path, load_robot("ur5e"))
    assert (read_log(path, arm.replace(drives={"effort": "current"})).current == LOG.torque).all()


@pytest.mark.parametrize("kind", ["sqlite3", "rostopic", "plotjuggler"])
def test_an_empty_velocity_is_absent(arm, tmp_path, kind):
    log = read_log(write_messages(tmp_path, kind, arm_messages(replace(LOG, dq=None), arm.joint_names)), arm)
    assert_same(log, replace(ON_EPOCH, dq=None), tolerance=1e-6)


@pytest.mark.parametrize("stamp", [0, 5 * 10**9])
def test_stamps_that_stand_still_give_way_to_the_time_of_recording(arm, tmp_path, stamp):
    sent = [one._replace(stamp=stamp) for one in arm_messages(LOG, arm.joint_names)]
    log = read_log(write_bag(tmp_path, "ros1", sent), arm)
    assert log.t - EPOCH == pytest.approx(LOG.t + 3e-4, abs=1e-6)
    assert kinds(log) == ["unstamped"]


@pytest.mark.parametrize("kind", WITH_TOPICS)
def test_each_sample_gets_the_latest_wrench_by_stamp_however_late_it_arrives(sensed, tmp_path, kind):
    sent = arm_messages(LOG, sensed.joint_names) + wrench_messages(WRENCH_T, WRENCH, lag=30_100_000)
    log = read_log(write_messages(tmp_path, kind, sent), sensed)
    assert_is_log(log)
    assert log.base_wrench == pytest.approx(WRENCH[(np.searchsorted(WRENCH_T, LOG.t) - 1).clip(0)])
    assert not log.findings


def test_a_wrench_on_an_unrelated_clock_is_matched_by_arrival(sensed, tmp_path):
    sent = arm_messages(LOG, sensed.joint_names) + wrench_messages(WRENCH_T, WRENCH, clock=77)
    log = read_log(write_bag(tmp_path, "mcap", sent), sensed)
    assert log.base_wrench[:, 0] == pytest.approx(LOG.t * 1e3, abs=3.5)
    assert kinds(log) == ["wrench_clock"]


def test_a_wrench_that_stops_is_missing_not_held(sensed, tmp_path):
    sent = arm_messages(LOG, sensed.joint_names) + wrench_messages(WRENCH_T[:100], WRENCH[:100])
    log = read_log(write_bag(tmp_path, "ros1", sent), sensed)
    assert np.isnan(log.base_wrench[:, 0]).tolist() == (LOG.t > WRENCH_T[99] + 0.05).tolist()
    assert "messages 36-120: no recent wrench on /base" in log.findings[-1].message


def test_the_choice_of_the_wrench_topic(arm, sensed, tmp_path):
    sent = arm_messages(LOG, arm.joint_names) + wrench_messages(
        WRENCH_T, -WRENCH, "/ft", frame="tool0_controller"
    )
    path = write_bag(tmp_path, "ros1", sent)
    assert kinds(log := read_log(path, sensed)) == ["tool_wrench"]
    assert log.base_wrench is None
    assert read_log(path, sensed, wrench_topic="/ft").base_wrench[0, 0] == -0.5
    path.unlink()
    path = write_bag(tmp_path, "ros1", sent + wrench_messages(WRENCH_T, WRENCH))
    assert read_log(path, arm).base_wrench is None
    with pytest.raises(LogError, match=r"/base, /ft\. Pick one with --wrench-topic"):
        read_log(path, sensed)


def test_a_bag_with_no_joint_states_lists_its_topics(arm, tmp_path):
    with pytest.raises(LogError, match="no JointState messages; its topics are /base"):
        read_log(write_bag(tmp_path, "sqlite3", wrench_messages(WRENCH_T, WRENCH)), arm)


@pytest.mark.parametrize("kind", BAG_KINDS)
def test_a_cut_bag_is_refused(arm, tmp_path, kind):
    path = write_bag(tmp_path, kind, arm_messages(LOG, arm.joint_names))
    file = next(path.glob("run*")) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(LogError, match="cut, damaged"):
        read_log(path, arm)


def test_paths_of_a_ros2_bag(arm, tmp_path):
    path = write_bag(tmp_path, "sqlite3", arm_messages(LOG, arm.joint_names))
    assert_is_log(read_log(path / "metadata.yaml", arm))
    with pytest.raises(LogError, match="Rename it"):
        read_log(path.rename(tmp_path / "run#2"), arm)
