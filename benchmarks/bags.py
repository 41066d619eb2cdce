"""Reading a ROS 2 bag, against a plain rosbags loop that deserialises each message."""

from pathlib import Path
from tempfile import TemporaryDirectory

from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

import feeler
from benchmarks.timing import best_times
from tests.logs.formats import arm_messages, wavy_log, write_bag

MESSAGES = 60_000


def measure(kind: str, folder: Path) -> None:
    """Print a row for two minutes of a six-joint arm at 500 Hz."""
    robot, store = (
        feeler.load_robot("ur5e").replace(drives={"effort": "torque"}),
        get_typestore(Stores.LATEST),
    )
    path = write_bag(folder, kind, arm_messages(wavy_log(MESSAGES, 500), robot.joint_names))

    def loop() -> None:
        with Reader(path) as reader:
            for connection, _, raw in reader.messages():
                store.deserialize_cdr(raw, connection.msgtype)

    own, theirs = best_times(lambda: feeler.read_log(path, robot), loop, rounds=5)
    print(f"| {kind} | {1e6 * own / MESSAGES:.2f} | {1e6 * theirs / MESSAGES:.2f} | {theirs / own:.1f} |")


if __name__ == "__main__":
    print("| storage | `read_log` [µs a message] | the loop | times as fast |\n|---|---|---|---|")
    for storage in ("mcap", "sqlite3"):
        with TemporaryDirectory() as scratch:
            measure(storage, Path(scratch))
