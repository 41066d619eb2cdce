"""Writers of the formats that feeler reads, after each tool's own description of them."""

from typing import NamedTuple

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from feeler.logs.log import Log

EPOCH = 1_700_000_000
BAG_KINDS = ("ros1", "sqlite3", "mcap", "bare_sqlite3", "bare_mcap")


class Sent(NamedTuple):
    """A JointState (`joints` maps names to position, velocity, effort) or a WrenchStamped. Times in ns."""

    topic: str
    received: int
    stamp: int
    joints: dict | None = None
    wrench: tuple | None = None
    frame: str = ""
    node: str = "/driver"

    def arrays(self):
        return [[one[k] for one in self.joints.values() if one[k] is not None] for k in range(3)]


def wavy_log(samples=60, rate=100.0, joints=6):
    """Smooth values with six decimals, which differ in every cell."""
    t = np.arange(samples) / rate
    phase = t[:, None] + np.arange(joints) + 0.1
    return Log(
        t.round(6), np.sin(phase).round(6), np.cos(phase).round(6), torque=(30 * np.sin(2 * phase)).round(6)
    )


def plain_rows(log):
    """The header and the rows of a plain table, as lists of text."""
    joints = range(1, log.q.shape[1] + 1)
    header = ["t", *(f"{start}{joint}" for start in ("q", "dq", "tau") for joint in joints)]
    values = np.column_stack([log.t, log.q, log.dq, log.torque])
    return [header, *([f"{value:.6f}" for value in row] for row in values)]


def as_text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def assert_same(found, log, keys=("t", "q", "dq", "torque", "current"), tolerance=0.0):
    for key in keys:
        if getattr(log, key) is None:
            assert getattr(found, key) is None
        else:
            np.testing.assert_allclose(
                getattr(found, key), getattr(log, key), rtol=0, atol=tolerance, err_msg=key
            )


def kinds(log):
    return [finding.kind for finding in log.findings]


def arm_messages(log, names, topic="/joint_states", extra=None, **fields):
    """The log as a driver sends it: in alphabetical order, on the epoch clock, recorded 0.3 ms later."""
    sent = []
    for row, t in enumerate(log.t):
        speeds = [None] * len(names) if log.dq is None else log.dq[row].tolist()
        joints = dict(
            zip(names, zip(log.q[row].tolist(), speeds, log.effort[row].tolist(), strict=True), strict=True)
        )
        stamp = EPOCH * 10**9 + round(t * 1e9)
        sent.append(
            Sent(topic, stamp + 300_000, stamp, dict(sorted((joints | (extra or {})).items())), **fields)
        )
    return sent


def wrench_messages(t, wrench, topic="/base", lag=700_000, clock=EPOCH, frame="base_link"):
    return [
        Sent(topic, EPOCH * 10**9 + ns + lag, clock * 10**9 + ns, wrench=tuple(values), frame=frame)
        for ns, values in zip(
            np.round(np.multiply(t, 1e9)).astype(int).tolist(), wrench.tolist(), strict=True
        )
    ]


def in_order(sent):
    return sorted(sent, key=lambda one: one.received)


def write_bag(folder, kind, sent, compression=None):
    """Return the path of a new bag of one of BAG_KINDS."""
    ros1, path = kind == "ros1", folder / "run"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    storage = rosbag2.StoragePlugin.MCAP if "mcap" in kind else rosbag2.StoragePlugin.SQLITE3
    writer = rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, rosbag2.CompressionFormat.ZSTD)
    serialize, connections = store.serialize_ros1 if ros1 else store.serialize_cdr, {}
    with writer:
        for one in in_order(sent):
            message = _message(store.types, one, {"seq": 0} if ros1 else {})
            node = {"callerid": one.node} if ros1 else {}
            if (key := (one.topic, *node.values())) not in connections:
                connections[key] = writer.add_connection(
                    one.topic, message.__msgtype__, typestore=store, **node
                )
            writer.write(connections[key], one.received, serialize(message, message.__msgtype__))
    if kind.startswith("bare"):
        # With no suffix, only the content can tell the format.
        return next(path.glob("run*")).rename(folder / "bare")
    return path


def _message(types, one, sequence):
    stamp = types["builtin_interfaces/msg/Time"](*divmod(one.stamp, 10**9))
    header = types["std_msgs/msg/Header"](stamp=stamp, frame_id=one.frame, **sequence)
    if one.joints is not None:
        arrays = (np.array(values, float) for values in one.arrays())
        return types["sensor_msgs/msg/JointState"](header, list(one.joints), *arrays)
    vector = types["geometry_msgs/msg/Vector3"]
    wrench = types["geometry_msgs/msg/Wrench"](vector(*one.wrench[:3]), vector(*one.wrench[3:]))
    return types["geometry_msgs/msg/WrenchStamped"](header, wrench)


def write_rostopic(folder, sent):
    sent = [one for one in in_order(sent) if one.topic == "/joint_states"]
    header = ["%time", "field.header.seq", "field.header.stamp", "field.header.frame_id"]
    for key, values in zip(
        ("name", "position", "velocity", "effort"), [sent[0].joints, *sent[0].arrays()], strict=True
    ):
        header += [f"field.{key}{place}" for place in range(len(values))]
    rows = [
        [
            one.received,
            0,
            one.stamp,
            one.frame,
            *one.joints,
            *(value for values in one.arrays() for value in values),
        ]
        for one in sent
    ]
    return _write(folder, [header, *(map(str, row) for row in rows)])


def write_plotjuggler(folder, sent, new=False):
    """Release 3.9, or else the newer export with its split stamps and 12 significant digits."""
    rows = {}
    for one in in_order(sent):
        cells, stamp = rows.setdefault(one.received, {}), f"{one.topic}/header/stamp"
        seconds, nanoseconds = divmod(one.stamp, 10**9)
        cells |= (
            {f"{stamp}/sec": seconds, f"{stamp}/nanosec": nanoseconds} if new else {stamp: one.stamp / 10**9}
        )
        for name, values in (one.joints or {}).items():
            named = zip(("position", "velocity", "effort"), values, strict=True)
            cells |= {f"{one.topic}/{name}/{key}": value for key, value in named if value is not None}
        if one.wrench:
            parts = [f"{one.topic}/wrench/{part}/{axis}" for part in ("force", "torque") for axis in "xyz"]
            cells |= dict(zip(parts, one.wrench, strict=True))
    names, style = sorted({name for cells in rows.values() for name in cells}), ".12g" if new else ".9f"
    lines = [
        [f"{time / 10**9:.6f}", *(format(cells[name], style) if name in cells else "" for name in names)]
        for time, cells in rows.items()
    ]
    return _write(folder, [["time" if new else "__time", *names], *lines])


def write_ur(folder, log, recorder):
    """UR's record.py, or ur-rtde, which rounds and repeats some rows. Targets and windows are decoys."""
    groups = {"target_q": -log.q, "actual_current": log.current, "actual_q": log.q, "actual_qd": log.dq}
    groups["actual_current_window"] = log.q + 1
    header = ["timestamp", *(f"{name}_{joint}" for name in groups for joint in range(6)), "robot_mode"]
    values = np.column_stack([log.t + 4000, *groups.values()]).tolist()
    if recorder == "record.py":
        return _write(folder, [header, *([*map(repr, row), "7"] for row in values)], " ", "\r\n")
    rows = [[*(f"{value:.6f}" for value in row), "7"] for row in values]
    return _write(folder, [header, *(row for n, row in enumerate(rows) for _ in range(1 + (n % 13 == 5)))])


def write_libfranka(folder, log):
    groups = {"state.q": log.q, "state.q_d": -log.q, "state.dq": log.dq, "state.dq_d": -log.dq}
    groups |= {"state.tau_J": log.torque, "state.tau_ext_hat_filtered": log.q, "cmd.tau_J_d": log.dq}
    header = ["time", "success_rate", *(f"{name}[{joint}]" for name in groups for joint in range(7))]
    rows = [
        [str(round(t * 1000) + 4_000_000), "1", *(f"{value:g}" for value in row)]
        for t, row in zip(log.t, np.hstack(list(groups.values())), strict=True)
    ]
    return _write(folder, [header, *rows])


def _write(folder, rows, separator=",", end="\n"):
    path = folder / "log.csv"
    path.write_text(as_text(rows, separator, end), newline="")
    return path


def write_messages(folder, kind, sent):
    """Write a bag, or a table from "rostopic", "plotjuggler" or "new_plotjuggler"."""
    if kind in BAG_KINDS:
        return write_bag(folder, kind, sent)
    return (
        write_rostopic(folder, sent) if kind == "rostopic" else write_plotjuggler(folder, sent, "new" in kind)
    )
