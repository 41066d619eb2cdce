"""A bag's serialised messages as arrays.

The messages of one topic nearly always differ only in their numbers. So rosbags decodes one of them, and
writes it again with marks in their place. All that agree with it around the marks are then read at once.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

from feeler.arrays import Floats, Ints
from feeler.logs.kinds import unpacked
from feeler.logs.messages import Batch, JointMessages, WrenchMessages

JOINT_STATE = "sensor_msgs/msg/JointState"
WRENCH_STAMPED = "geometry_msgs/msg/WrenchStamped"

_MARKS = (-1.25e301, -2.5e301, -5e301)  # No text holds their bytes.
_STAMP = slice(4, 12)  # After ROS 1's sequence number, or ROS 2's mark of the encoding.

_Bytes = NDArray[np.uint8]


class Decoder:
    """Decodes the messages of some connections, and numbers the JointStates from 1."""

    def __init__(self, connections: Sequence[Connection], is_ros1: bool) -> None:
        self._connections, self._is_ros1, self._count = {one.id: one for one in connections}, is_ros1, 0
        # The two message types have never changed, so the bag's own definitions are not needed.
        self._store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)

    def decode(self, messages: Sequence[tuple[Connection, int, bytes]]) -> Batch:
        """Return the next messages, as rosbags' readers yield them."""
        connections, nanoseconds, stored = zip(*messages, strict=True)
        raws = stored if self._is_ros1 else unpacked(stored)
        ids, sizes = np.array([one.id for one in connections]), np.array(list(map(len, raws)))
        received = _seconds(*np.divmod(np.array(nanoseconds, np.uint64), np.uint64(10**9)))
        is_joints = np.isin(
            ids, [key for key, one in self._connections.items() if one.msgtype == JOINT_STATE]
        )
        rows = self._count + np.cumsum(is_joints)
        self._count = int(rows[-1])
        batch: Batch = []
        for key in np.unique(keys := ids * 2**32 + sizes):
            places = np.flatnonzero(keys == key)
            connection = self._connections[ids[places[0]]]
            joined = b"".join(
                raws if len(places) == len(raws) else [raws[place] for place in places.tolist()]
            )
            block = np.frombuffer(joined, np.uint8).reshape(len(places), -1)
            for alike, content, stamp, arrays in self._layouts(block, connection.msgtype):
                times, frame = (received[places[alike]], stamp), content.header.frame_id
                if connection.msgtype == WRENCH_STAMPED:
                    batch.append(WrenchMessages(*times, arrays[0], frame))
                    continue
                publisher = getattr(connection.ext, "callerid", None) or ""
                position, velocity, effort = arrays
                batch.append(
                    JointMessages(
                        rows[places[alike]],
                        *times,
                        tuple(content.name),
                        position,
                        velocity,
                        effort,
                        publisher,
                        frame,
                    )
                )
        return batch

    def _layouts(self, block: _Bytes, kind: str) -> Iterator[tuple[Ints, Any, Floats, list[Floats]]]:
        """Yield for each layout in a block (messages, bytes): its places, a message, stamps and arrays."""
        pending = [np.arange(len(block))]
        while pending:
            places = pending.pop()
            own = block if len(places) == len(block) else block[places]
            order = "<" if self._is_ros1 or own[0, 1] else ">"
            content, template, spans = self._marked(own[0].tobytes(), kind, order)
            # Padding, which may hold anything, is zero in the template.
            fixed = np.flatnonzero(template)
            skeletons = own[:, fixed]
            alike = (skeletons == template[fixed]).all(axis=1)
            if not alike[0]:
                raise ValueError("a message is not laid out as ROS writes it")
            others = defaultdict(list)
            for place, skeleton in zip(places[~alike].tolist(), skeletons[~alike], strict=True):
                others[skeleton.tobytes()].append(place)
            pending += map(np.array, others.values())
            own = own if alike.all() else own[alike]
            seconds, nanoseconds = own[:, _STAMP].copy().view(f"{order}u4").T
            stamp = _seconds(seconds if self._is_ros1 else seconds.view(f"{order}i4"), nanoseconds)
            arrays = [own[:, span].copy().view(f"{order}f8").astype(float, copy=False) for span in spans]
            yield places[alike], content, stamp, arrays

    def _marked(self, raw: bytes, kind: str, order: str) -> tuple[Any, _Bytes, list[slice]]:
        """Return a message decoded, its bytes with zeros for all its numbers, and where its arrays lie."""
        store = self._store
        content: Any = (store.deserialize_ros1 if self._is_ros1 else store.deserialize_cdr)(raw, kind)
        content.header.seq = content.header.stamp.sec = content.header.stamp.nanosec = 0
        if kind == WRENCH_STAMPED:
            content.wrench.force.x, counts = _MARKS[0], [6]
        else:
            counts = [len(values) for values in (content.position, content.velocity, content.effort)]
            content.position, content.velocity, content.effort = map(np.full, counts, _MARKS)
        encode = (
            store.serialize_ros1
            if self._is_ros1
            else partial(store.serialize_cdr, little_endian=order == "<")
        )
        marked = bytes(encode(content, kind))
        starts = [max(marked.find(np.array(mark, f"{order}f8").tobytes()), 0) for mark in _MARKS]
        spans = [slice(start, start + 8 * count) for start, count in zip(starts, counts, strict=False)]
        template = np.frombuffer(marked, np.uint8).copy()
        for span in spans:
            template[span] = 0
        return content, template, spans


def _seconds(whole: Any, nanoseconds: Any) -> Floats:
    return np.asarray(whole + nanoseconds / 1e9)
