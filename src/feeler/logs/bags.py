"""ROS 1 bags, ROS 2 bags and MCAP files, read with rosbags."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader
from rosbags.typesys import Stores, get_typestore

from feeler.errors import LogError
from feeler.logs.damage import listing
from feeler.logs.messages import JointMessage, Message, Request, WrenchMessage, lacking
from feeler.logs.ros_samples import to_frames

_JOINT_STATE = "sensor_msgs/msg/JointState"
_WRENCH_STAMPED = "geometry_msgs/msg/WrenchStamped"
_MESSAGES_PROBED = 5000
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
    with closing(_Bag(path, kind)) as bag:
        topics = bag.topics(_JOINT_STATE)
        if not topics:
            raise LogError(
                f"{path}: has no JointState messages; its topics are {listing(bag.topics())}. "
                "Record /joint_states."
            )
        fitting = topics if request.topic or len(topics) == 1 else _fitting(bag, topics, request)
        topic = request.choose_topic(topics, fitting)
        wrench_topic = request.choose_wrench_topic(bag.topics(_WRENCH_STAMPED))
        if wrench_topic and not request.wrench_topic:
            frame = next((message.frame for message in bag.messages(None, wrench_topic)), "")
            if _TOOL_FRAME.search(frame):
                request.damage.remark(
                    "tool_wrench",
                    f"{listing([wrench_topic])} is in the frame {listing([frame])}, so it is not taken for "
                    "the base sensor. If it is the base sensor, name it with --wrench-topic.",
                )
                wrench_topic = None
        yield from to_frames(bag.messages(topic, wrench_topic), request, wrench_topic)


def _fitting(bag: "_Bag", topics: Sequence[str], request: Request) -> list[str]:
    fitting = []
    seen: dict[str, None] = {}
    for topic in topics:
        for message in islice(bag.messages(topic), _MESSAGES_PROBED):
            assert isinstance(message, JointMessage)
            seen.update(dict.fromkeys(message.names))
            if not lacking(message, request.joints):
                fitting.append(topic)
                break
    if not fitting:
        raise request.missing_joints_error(seen)
    return fitting


class _Bag:
    def __init__(self, path: Path, kind: str) -> None:
        self._path = path
        reader, self._repair = _READERS[kind]
        # rosbags puts the path into an SQLite URI as it is, where these would name another file.
        if re.search(r"[?#]|%[0-9A-Fa-f]{2}", str(path)) and (kind == "sqlite3" or any(path.glob("*.db3"))):
            raise LogError(f"{path}: an sqlite3 bag cannot be opened by a path with ?, # or %. Rename it.")
        # The two message types have never changed, so the bag's own definitions are not needed.
        store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.LATEST)
        self._decode = store.deserialize_ros1 if kind == "ros1" else store.deserialize_cdr
        with self._reading():
            self._reader = reader(path)
            self._reader.open()
        self._connections: list[Connection] = [one for one in self._reader.connections if one.msgcount]

    def close(self) -> None:
        self._reader.close()

    def topics(self, message_type: str | None = None) -> list[str]:
        return sorted({one.topic for one in self._connections if message_type in (None, one.msgtype)})

    def messages(self, topic: str | None, wrench_topic: str | None = None) -> Iterator[Message]:
        wanted = ((topic, _JOINT_STATE), (wrench_topic, _WRENCH_STAMPED))
        connections = [one for one in self._connections if (one.topic, one.msgtype) in wanted]
        row = 0
        with self._reading():
            for connection, nanoseconds, raw in self._reader.messages(connections):
                content: Any = self._decode(raw, connection.msgtype)
                received = nanoseconds / 10**9
                stamp = (content.header.stamp.sec * 10**9 + content.header.stamp.nanosec) / 10**9
                frame = content.header.frame_id
                if connection.msgtype == _WRENCH_STAMPED:
                    force, moment = content.wrench.force, content.wrench.torque
                    wrench = (force.x, force.y, force.z, moment.x, moment.y, moment.z)
                    yield WrenchMessage(received, stamp, wrench, frame)
                    continue
                row += 1
                position, velocity, effort = (
                    values.tolist() for values in (content.position, content.velocity, content.effort)
                )
                publisher = getattr(connection.ext, "callerid", None) or ""
                yield JointMessage(
                    row, received, stamp, tuple(content.name), position, velocity, effort, publisher, frame
                )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        # On damaged bytes, rosbags lets through whatever its parsers and decompressors raise.
        except Exception as cause:
            reason = listing([str(cause) or type(cause).__name__])
            raise LogError(
                f"{self._path}: is cut, damaged or not a ROS bag ({reason}). "
                f"Copy it again, or repair it with {self._repair}."
            ) from cause
