"""Second publishers that share the driver's frame, stamps that are zero, and messages decoded in batches."""

from dataclasses import replace

import numpy as np
import pytest
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from feeler import read_log
from feeler.logs import bags
from feeler.logs.bag_messages import JOINT_STATE, Decoder
from tests.logs.formats import (
    EPOCH,
    arm_messages,
    assert_same,
    kinds,
    wavy_log,
    wrench_messages,
    write_bag,
    write_messages,
)

LOG = wavy_log(300)
ON_EPOCH = replace(LOG, t=LOG.t + EPOCH)
LATER = replace(LOG, t=LOG.t + 0.003)
SECONDS = {
    "no efforts": replace(LATER, torque=0 * LOG.torque)[:-1:2],
    "busier, with no efforts": replace(
        fast := wavy_log(740, 250.0), t=fast.t + 0.0011, torque=0 * fast.torque
    ),
    "other efforts": replace(LATER, torque=LOG.torque + 5)[:-1:3],
    "defaults": replace(LATER, q=0 * LOG.q, torque=0 * LOG.torque + 1)[:-1:10],
    "another arm, as busy": replace(LATER, q=LOG.q + 0.3)[:-1],
    "old copies": replace(LOG, t=LOG.t + 0.053)[:-9:4],
}


@pytest.mark.parametrize("kind", ["mcap", "new_plotjuggler"])
@pytest.mark.parametrize("second", SECONDS)
def test_a_second_publisher_with_the_same_frame(arm, tmp_path, kind, second):
    sent = arm_messages(LOG, arm.joint_names) + arm_messages(SECONDS[second], arm.joint_names)
    log = read_log(write_messages(tmp_path, kind, sent), arm)
    assert_same(log, ON_EPOCH, tolerance=1e-6)
    assert kinds(log) == ["several_publishers"]


ROWS = np.arange(300)[:, None]
ALONE = {
    "drives off for a while": replace(LOG, torque=LOG.torque * ((ROWS < 100) | (ROWS > 130))),
    "drives off at first": replace(LOG, torque=LOG.torque * (ROWS > 50)),
    "dropouts": replace(LOG, torque=LOG.torque * (ROWS % 9 != 4)),
    "each row twice": replace(LOG[np.arange(300) // 2], t=LOG.t),
    "glitches": replace(LOG, q=LOG.q + (ROWS % 40 == 7)),
    "standing": replace(LOG, q=np.random.default_rng(0).integers(0, 2, (300, 6)) * 1e-4),
}


@pytest.mark.parametrize("how", ALONE)
def test_one_publisher_keeps_all_its_messages(arm, tmp_path, how):
    log = read_log(write_bag(tmp_path, "sqlite3", arm_messages(ALONE[how], arm.joint_names)), arm)
    assert (len(log), log.findings) == (300, ())


@pytest.mark.parametrize("kind", ["ros1", "mcap", "rostopic"])
@pytest.mark.parametrize("count", [1, 200])
def test_first_stamps_that_are_zero(arm, tmp_path, kind, count):
    sent = arm_messages(LOG, arm.joint_names)
    log = read_log(
        write_messages(tmp_path, kind, [one._replace(stamp=0) for one in sent[:count]] + sent[count:]), arm
    )
    assert_same(log, ON_EPOCH, tolerance=1e-6)
    assert kinds(log) == ["unstamped"]


def test_a_simulations_clock_may_start_at_zero(arm, tmp_path):
    sent = [one._replace(stamp=one.stamp - EPOCH * 10**9) for one in arm_messages(LOG, arm.joint_names)]
    log = read_log(write_bag(tmp_path, "mcap", sent), arm)
    assert (log.t.tolist(), log.findings) == (pytest.approx(LOG.t, abs=1e-12), ())


def test_batches_change_nothing_and_a_restart_mixes_no_wrenches(arm, tmp_path, monkeypatch):
    t = np.arange(-0.0005, 3, 0.004)
    first = arm_messages(LOG, arm.joint_names) + wrench_messages(t, np.outer(t, np.ones(6)))
    again = [
        one._replace(received=one.received + 4 * 10**9, wrench=one.wrench and (*one.wrench[:5], -1.0))
        for one in first
    ]
    path, sensed = write_bag(tmp_path, "mcap", first + again), arm.replace(base_sensor={})
    whole = read_log(path, sensed)
    assert whole.base_wrench[:, 0] == pytest.approx(np.tile(t[np.searchsorted(t, LOG.t) - 1], 2))
    assert (whole.base_wrench[:, 5] == -1).tolist() == [False] * 300 + [True] * 300
    monkeypatch.setattr(bags, "BATCH_MESSAGES", 97)
    assert_same(read_log(path, sensed), whole, keys=("t", "q", "base_wrench"))


def test_a_batch_is_decoded_as_rosbags_decodes_each_message():
    store, random = get_typestore(Stores.LATEST), np.random.default_rng(0)
    types, raws = store.types, []
    for _ in range(200):
        stamp = types["builtin_interfaces/msg/Time"](
            int(random.integers(-5, 2**31)), int(random.integers(10**9))
        )
        header = types["std_msgs/msg/Header"](stamp, str(random.choice(["", "a", "b", "base"])))
        arrays = (random.normal(size=count) for count in random.permutation([3, 3, 0]))
        message = types[JOINT_STATE](header, random.permutation(["j1", "j2", "knee"]).tolist(), *arrays)
        raw = bytearray(store.serialize_cdr(message, JOINT_STATE, little_endian=bool(random.integers(2))))
        if not header.frame_id:
            raw[17:20] = random.bytes(3)  # Some writers leave padding as they find it.
        raws.append(bytes(raw))
    connection = Connection(1, "/joint_states", JOINT_STATE, None, "", len(raws), None, None)
    found = {}
    for alike in Decoder([connection], is_ros1=False).decode([(connection, 0, raw) for raw in raws]):
        for place, row in enumerate(alike.rows):
            arrays = [values[place].tolist() for values in (alike.position, alike.velocity, alike.effort)]
            found[row] = (alike.frame, list(alike.names), alike.stamp[place], arrays)
    for row, raw in enumerate(raws, 1):
        one = store.deserialize_cdr(raw, JOINT_STATE)
        arrays = [values.tolist() for values in (one.position, one.velocity, one.effort)]
        stamp = pytest.approx(one.header.stamp.sec + one.header.stamp.nanosec / 1e9, abs=1e-6)
        assert found[row] == (one.header.frame_id, one.name, stamp, arrays)
