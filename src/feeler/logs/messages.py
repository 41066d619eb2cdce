"""ROS messages to plain columns: joints by name, and the wrench on the joints' clock."""

import bisect
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from feeler.errors import LogError
from feeler.logs.damage import Damage, listing
from feeler.logs.layouts import plain_names
from feeler.robot.model import Robot

MAX_WRENCH_AGE = 0.05  # [s]

_MAX_DELIVERY_LAG = 0.5  # [s] between the recording of two messages with one stamp.
_BLOCK_ROWS = 8192


class JointMessage(NamedTuple):
    """A JointState, the `row`-th of its source. Times are in seconds; arrays may be empty."""

    row: int
    received: float
    stamp: float
    names: tuple[str, ...]
    position: Sequence[float]
    velocity: Sequence[float]
    effort: Sequence[float]
    publisher: str = ""


class WrenchMessage(NamedTuple):
    """A WrenchStamped: force [N], then moment [N·m]."""

    received: float
    stamp: float
    wrench: Sequence[float]


Message = JointMessage | WrenchMessage


@dataclass(frozen=True)
class Request:
    """What to take from a ROS log.

    Attributes:
        joints: The log's names for the robot's joints, base to tool.
    """

    robot: Robot
    joints: tuple[str, ...]
    topic: str | None
    wrench_topic: str | None
    damage: Damage

    def choose_topic(self, topics: Sequence[str], fitting: Sequence[str]) -> str:
        """Return the JointState topic that was asked for, or else the only one of those `fitting`."""
        return self._choose("JointState", "--topic", self.topic, topics, fitting)

    def choose_wrench_topic(self, topics: Sequence[str]) -> str | None:
        """Return the base sensor's topic, or None if there is none or the robot has no use for it."""
        if self.wrench_topic is None and not (topics and self.robot.base_sensor):
            return None
        return self._choose("WrenchStamped", "--wrench-topic", self.wrench_topic, topics, topics)

    def _choose(
        self, kind: str, option: str, asked: str | None, topics: Sequence[str], fitting: Sequence[str]
    ) -> str:
        if asked is not None:
            fitting = [topic for topic in topics if topic.strip("/") == asked.strip("/")]
            if not fitting:
                raise LogError(
                    f"{self.damage.path}: has no {kind} topic {asked}; it has {listing(topics)}. "
                    f"Correct {option}."
                )
        if len(fitting) > 1:
            raise LogError(
                f"{self.damage.path}: several {kind} topics fit: {listing(fitting)}. Pick one with {option}."
            )
        return fitting[0]

    def missing_joints_error(self, seen: Iterable[str]) -> LogError:
        """Return the refusal of a log in which nothing has the whole arm, given the joints that it has."""
        names = list(seen)
        if missing := [joint for joint in self.joints if joint not in names]:
            return LogError(
                f"{self.damage.path}: has no joint {listing(missing)} of {self.robot.name}; it has "
                f"{listing(names, 24)}. Check --robot, or list the log's names, base to tool, as "
                "`joint_names = [...]` in a column map (--columns MAP.toml)."
            )
        return LogError(
            f"{self.damage.path}: no message has position and effort for all joints of {self.robot.name}. "
            "Record the driver's own JointState topic."
        )

    def effort_field(self) -> str:
        """Return the field of `Log` that `effort` goes into."""
        if self.robot.drives.effort is None:
            raise LogError(
                f"{self.damage.path}: a ROS `effort` is motor current with some drivers and torque with "
                f"others, and {self.robot.name} does not say which. In the robot file, under [drives], write "
                '`effort = "current"` (A) or `effort = "torque"` (N·m). A robot file can start from '
                '`model = "NAME"` or `urdf = "FILE"`.'
            )
        return self.robot.drives.effort


def lacking(message: JointMessage, joints: Sequence[str]) -> list[str]:
    """Return what keeps a message from being a sample of the arm: joints, positions or efforts."""
    absent = [joint for joint in joints if joint not in message.names]
    return absent or [key for key in ("position", "effort") if not len(getattr(message, key))]


def to_frames(
    messages: Iterable[Message], request: Request, wrench_topic: str | None = None
) -> Iterator[pl.DataFrame]:
    """Yield frames of `row` and plain columns from messages in the order of their recording."""
    samples = _samples(_stamped(_of_arm(messages, request), request.damage), request.damage, wrench_topic)
    count, names = len(request.joints), None
    while block := list(islice(samples, _BLOCK_ROWS)):
        keys = ("q", "dq", request.effort_field(), *["base_wrench"] * (wrench_topic is not None))
        frame = pl.from_numpy(
            np.array(block),
            ["row", "t", *(name for key in keys for name in plain_names(key, count))],
            orient="row",
        )
        if names is None:
            # Drivers with no velocity leave the array empty, or fill it with NaN.
            velocities = plain_names("dq", count)
            absent = velocities if np.isnan(frame[list(velocities)].to_numpy()).all() else ()
            names = [name for name in frame.columns if name not in absent]
        yield frame[names].cast({"row": pl.Int64})


def _of_arm(messages: Iterable[Message], request: Request) -> Iterator[Message]:
    """Keep the wrenches and the arm's messages, the latter with just its joints, base to tool."""
    seen: dict[str, None] = {}
    joints, damage, first = request.joints, request.damage, None
    for message in messages:
        if isinstance(message, WrenchMessage):
            yield message
            continue
        if first is None and len(seen) < 1000:
            seen.update(dict.fromkeys(message.names))
        if absent := lacking(message, joints):
            if absent != list(joints):
                damage.add("partial_message", [message.row], absent)
            continue
        first = first or message
        if message.publisher != first.publisher:
            damage.add("several_publishers", [message.row], [first.publisher, message.publisher])
        places = [message.names.index(joint) for joint in joints]
        position, velocity, effort = (
            [values[place] for place in places]
            if len(values) == len(message.names)
            else [math.nan] * len(joints)
            for values in (message.position, message.velocity, message.effort)
        )
        yield message._replace(position=position, velocity=velocity, effort=effort)
    if first is None:
        raise request.missing_joints_error(seen)


def _stamped(messages: Iterator[Message], damage: Damage) -> Iterator[Message]:
    """Put all messages on the recorder's clock if the arm's driver leaves its stamps at zero."""
    head = list(islice(messages, _BLOCK_ROWS))
    unstamped = {message.stamp for message in head if isinstance(message, JointMessage)} == {0}
    for message in chain(head, messages):
        if unstamped and isinstance(message, JointMessage):
            damage.add("unstamped", [message.row])
        lacks_stamp = unstamped or (isinstance(message, WrenchMessage) and message.stamp == 0)
        yield message._replace(stamp=message.received) if lacks_stamp else message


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
        place = bisect.bisect(by_stamp, (joints.stamp, math.inf))
        if place and joints.stamp - by_stamp[place - 1][0] <= MAX_WRENCH_AGE:
            return [*sample, *by_stamp[place - 1][2].wrench]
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
