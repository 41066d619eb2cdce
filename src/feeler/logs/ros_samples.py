"""ROS messages to plain columns: joints by name, from one publisher, with the wrench on their clock."""

import bisect
import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from feeler.logs.damage import Damage
from feeler.logs.layouts import plain_names
from feeler.logs.messages import JointMessage, Message, Request, WrenchMessage, lacking

MAX_WRENCH_AGE = 0.05  # [s]

_MAX_DELIVERY_LAG = 0.5  # [s] between the recording of two messages with one stamp.
_BLOCK_ROWS = 8192

_Source = tuple[str, str, frozenset[str]]


def to_frames(
    messages: Iterable[Message], request: Request, wrench_topic: str | None = None
) -> Iterator[pl.DataFrame]:
    """Yield frames of `row` and plain columns from messages in the order of their recording."""
    damage, count = request.damage, len(request.joints)
    of_arm = _of_one_publisher(_of_arm(messages, request), damage)
    samples = _samples(_on_one_clock(of_arm, damage), damage, wrench_topic)
    while block := list(islice(samples, _BLOCK_ROWS)):
        keys = ("q", "dq", request.effort_field(), *["base_wrench"] * (wrench_topic is not None))
        names = ["row", "t", *(name for key in keys for name in plain_names(key, count))]
        yield pl.from_numpy(np.array(block), names, orient="row").cast({"row": pl.Int64})


def _of_arm(messages: Iterable[Message], request: Request) -> Iterator[Message]:
    """Keep the wrenches and the arm's messages, the latter with values for just its joints, base to tool."""
    seen: dict[str, None] = {}
    joints, damage, found = request.joints, request.damage, False
    for message in messages:
        if isinstance(message, WrenchMessage):
            yield message
            continue
        if not found and len(seen) < 1000:
            seen.update(dict.fromkeys(message.names))
        if absent := lacking(message, joints):
            if absent != list(joints):
                damage.add("partial_message", [message.row], absent)
            continue
        found = True
        places = [message.names.index(joint) for joint in joints]
        position, velocity, effort = (
            [values[place] for place in places]
            if len(values) == len(message.names)
            else [math.nan] * len(joints)
            for values in (message.position, message.velocity, message.effort)
        )
        yield message._replace(position=position, velocity=velocity, effort=effort)
    if not found:
        raise request.missing_joints_error(seen)


def _source(message: JointMessage) -> _Source:
    """Only ROS 1 bags name the publisher. Elsewhere it shows in the frame and in the set of joints."""
    return (
        (message.publisher, "", frozenset())
        if message.publisher
        else ("", message.frame, frozenset(message.names))
    )


def _of_one_publisher(messages: Iterator[Message], damage: Damage) -> Iterator[Message]:
    """Pass over whatever else publishes the arm's joints while its busiest publisher is running."""
    main: _Source | None = None
    while block := list(islice(messages, _BLOCK_ROWS)):
        joints = [message for message in block if isinstance(message, JointMessage)]
        sources = [_source(message) for message in joints]
        counts = Counter(sources)
        # The choice sticks, or two publishers of one rate would take turns.
        if counts and (main is None or counts[main] < 0.5 * max(counts.values())):
            main = counts.most_common(1)[0][0]
        rivals: set[int] = set()
        for other in (source for source, _ in counts.most_common(8) if source != main):
            own, theirs = (
                [message for message, source in zip(joints, sources, strict=True) if source == wanted]
                for wanted in (main, other)
            )
            rows = _rival_rows(own, theirs)
            name = other[0] or f"with the frame '{other[1]}' and {len(other[2])} joints"
            damage.add("several_publishers", rows, [name] if rows else [])
            rivals.update(rows)
        yield from (one for one in block if isinstance(one, WrenchMessage) or one.row not in rivals)


def _rival_rows(own: list[JointMessage], theirs: list[JointMessage]) -> list[int]:
    """Return the rows of `theirs` that came among `own`: not after a restart, nor to fill its holes."""
    if len(own) < 2:
        return []
    times, others = np.sort([one.received for one in own]), np.array([one.received for one in theirs])
    steps = np.diff(times)
    after = np.searchsorted(times, others).clip(1, len(times) - 1)
    step, around = np.median(steps), steps[after - 1]
    if not theirs[0].publisher and np.median(around) > 1.7 * step > 0:
        return []
    among = (around <= _MAX_DELIVERY_LAG) & (np.abs(others - others.clip(times[0], times[-1])) <= step)
    return [one.row for one, rival in zip(theirs, among, strict=True) if rival]


def _on_one_clock(messages: Iterator[Message], damage: Damage) -> Iterator[Message]:
    """Go by the time of recording for an arm whose stamps stand still, and a wrench on an unrelated clock."""
    head = list(islice(messages, _BLOCK_ROWS))
    joints = [message for message in head if isinstance(message, JointMessage)]
    unstamped = len(joints) > 1 and len({message.stamp for message in joints}) == 1
    # The arm's clock less the recorder's.
    offset = joints[0].stamp - joints[0].received if joints and not unstamped else 0.0
    for message in chain(head, messages):
        if isinstance(message, JointMessage):
            if unstamped:
                damage.add("unstamped", [message.row])
                message = message._replace(stamp=message.received)
            offset = message.stamp - message.received
        elif unstamped or abs(message.stamp - message.received - offset) > _MAX_DELIVERY_LAG:
            damage.remark(
                "wrench_clock",
                "the wrench is not stamped by the arm's clock, so it is matched by the time of recording.",
                "note",
            )
            message = message._replace(stamp=message.received + offset)
        yield message


def _samples(messages: Iterable[Message], damage: Damage, wrench_topic: str | None) -> Iterator[list[float]]:
    """Yield one list for each joint message, ending with the latest wrench stamped no later than it.

    Only wrenches recorded at about the same time count, so a clock that restarts cannot mix two runs.
    """
    waiting: deque[JointMessage] = deque()
    by_arrival: deque[tuple[float, int, WrenchMessage]] = deque()
    by_stamp: list[tuple[float, int, WrenchMessage]] = []

    def release() -> list[float]:
        joints = waiting.popleft()
        sample = [joints.row, joints.stamp, *joints.position, *joints.velocity, *joints.effort]
        if wrench_topic is None:
            return sample
        # Recordings of two topics never start at one instant: the first wrench also serves just before it.
        place = max(bisect.bisect(by_stamp, (joints.stamp, math.inf)) - 1, 0)
        if by_stamp and abs(joints.stamp - by_stamp[place][0]) <= MAX_WRENCH_AGE:
            return [*sample, *by_stamp[place][2].wrench]
        damage.add("stale_wrench", [joints.row], [wrench_topic])
        return sample + [math.nan] * 6

    for number, message in enumerate(messages):
        # Written with `not`, so that a damaged time of recording holds nothing up.
        while waiting and not (
            abs(message.received - waiting[0].received) <= _MAX_DELIVERY_LAG and len(waiting) < _BLOCK_ROWS
        ):
            yield release()
        while by_arrival and not (
            abs(message.received - by_arrival[0][2].received) <= 2 * _MAX_DELIVERY_LAG
            and len(by_arrival) < 2 * _BLOCK_ROWS
        ):
            del by_stamp[bisect.bisect_left(by_stamp, by_arrival.popleft()[:2])]
        if isinstance(message, JointMessage):
            waiting.append(message)
        elif math.isfinite(message.stamp):
            by_arrival.append((message.stamp, number, message))
            bisect.insort(by_stamp, by_arrival[-1])
    while waiting:
        yield release()
