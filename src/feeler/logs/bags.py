"""ROS 1 bags, ROS 2 bags and MCAP files, read with rosbags."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader

from feeler.errors import LogError
from feeler.files import writing
from feeler.logs.bag_messages import JOINT_STATE, WRENCH_STAMPED, Decoder
from feeler.logs.damage import listing
from feeler.logs.kinds import is_compressed, kind_of, open_bytes
from feeler.logs.messages import BATCH_MESSAGES, Batch, JointMessages, Request
from feeler.logs.ros_samples import to_frames

# The frames in which drivers publish the wrench at the tool: UR's tool0_controller, Franka's <arm>_K.
_TOOL_FRAME = re.compile(r"tool|flange|tcp|wrist|hand|(_|\b)(ee|k)(_|\b)", re.IGNORECASE)

# rosbags' own front ends go by the file's suffix, which a renamed file may lack.
_READERS: dict[str, tuple[Any, str]] = {
    "ros1": (rosbag1.Reader, "rosbag reindex"),
    "ros2": (rosbag2.Reader, "ros2 bag reindex"),
    "sqlite3": (Sqlite3Reader, "sqlite3's .recover"),
    "mcap": (McapReader, "mcap recover"),
}


def read_bag(path: Path, kind: str, request: Request) -> Iterator[pl.DataFrame]:
    """Yield frames of `row` (the message's number on its topic) and plain columns."""
    request.damage.unit = "message"
    with ExitStack() as stack:
        bag = _Bag(path, kind, stack)
        topics = bag.topics(JOINT_STATE)
        if not topics:
            raise LogError(
                f"{path}: has no JointState messages; its topics are {listing(bag.topics())}. "
                "Record /joint_states."
            )
        fitting = topics if request.topic or len(topics) == 1 else _fitting(bag, topics, request)
        topic = request.choose_topic(topics, fitting)
        wrench_topic = request.choose_wrench_topic(bag.topics(WRENCH_STAMPED))
        if wrench_topic and not request.wrench_topic:
            frame = next((batch[0].frame for batch in bag.batches(None, wrench_topic)), "")
            if _TOOL_FRAME.search(frame):
                request.damage.remark(
                    "tool_wrench",
                    f"{listing([wrench_topic])} is in the frame {listing([frame])}, so it is not taken for "
                    "the base sensor. If it is the base sensor, name it with --wrench-topic.",
                )
                wrench_topic = None
        yield from to_frames(bag.batches(topic, wrench_topic), request, wrench_topic)


def _fitting(bag: "_Bag", topics: Sequence[str], request: Request) -> list[str]:
    fitting = []
    seen: dict[str, None] = {}
    for topic in topics:
        for messages in next(bag.batches(topic), []):
            assert isinstance(messages, JointMessages)
            seen.update(dict.fromkeys(messages.names))
            if not request.lacking(messages):
                fitting.append(topic)
                break
    if not fitting:
        raise request.missing_joints_error(seen)
    return fitting


class _Bag:
    def __init__(self, path: Path, kind: str, stack: ExitStack) -> None:
        self._path, self._kind = path, kind
        if is_compressed(path):
            path = Path(stack.enter_context(TemporaryDirectory()), "unpacked")
            with writing(path), path.open("wb") as unpacked, open_bytes(self._path) as packed:
                while block := packed.read(1 << 20):
                    with writing(path):  # Or a full disk would be blamed on the bag.
                        unpacked.write(block)
        # rosbags puts the path into an SQLite URI as it is, where these would name another file.
        is_odd = re.search(r"[?#\udc80-\udcff]|%[0-9A-Fa-f]{2}", str(path))
        if is_odd and (kind == "sqlite3" or any(path.glob("*.db3"))):
            raise LogError(
                f"{path}: an sqlite3 bag cannot be opened by a path with ?, # or %, or one that is not "
                "UTF-8. Rename it."
            )
        with self._reading():
            self._reader = _READERS[kind][0](path)
            self._reader.open()
        stack.callback(self._reader.close)
        self._connections: list[Connection] = [one for one in self._reader.connections if one.msgcount]

    def topics(self, message_type: str | None = None) -> list[str]:
        return sorted({one.topic for one in self._connections if message_type in (None, one.msgtype)})

    def batches(self, topic: str | None, wrench_topic: str | None = None) -> Iterator[Batch]:
        wanted = ((topic, JOINT_STATE), (wrench_topic, WRENCH_STAMPED))
        connections = [one for one in self._connections if (one.topic, one.msgtype) in wanted]
        decoder = Decoder(connections, is_ros1=self._kind == "ros1")
        with self._reading():
            messages = self._reader.messages(connections)
            while batch := list(islice(messages, BATCH_MESSAGES)):
                yield decoder.decode(batch)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        # On damaged bytes, rosbags lets through whatever its parsers and decompressors raise.
        except Exception as cause:
            raise LogError(f"{self._path}: {self._explain(str(cause) or type(cause).__name__)}") from cause

    def _explain(self, reason: str) -> str:
        if self._kind == "ros2":
            for file in sorted(self._path.iterdir()):
                if file.suffix in (".db3", ".mcap", ".zstd"):
                    kind_of(file)  # It may be a pointer to the file.
        if "Profile is not ros2" in reason:
            return (
                "is an MCAP file with no ROS 2 messages: its profile is not 'ros2'. If it was converted from "
                "a ROS 1 bag, give that bag. Otherwise export the signals as CSV or Parquet."
            )
        if "missing tables" in reason:
            return "is an SQLite database, but not a ROS 2 bag. Export its table as CSV or Parquet."
        return (
            f"is cut, damaged or not a ROS bag ({listing([reason])}). "
            f"Copy it again, or repair it with {_READERS[self._kind][1]}."
        )
