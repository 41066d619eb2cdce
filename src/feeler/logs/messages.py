"""ROS messages, whether from a bag or a table, and what to take from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from feeler.arrays import Floats, Ints
from feeler.errors import LogError
from feeler.logs.damage import Damage, listing
from feeler.robot.model import Robot

BATCH_MESSAGES = 8192
MAX_DELIVERY_LAG = 0.5
"""The time [s] that may lie between the recording of two messages with one stamp."""


class JointMessages(NamedTuple):
    """JointStates that differ only in their numbers. Times are in seconds.

    Attributes:
        rows: (messages,), the number of each in its source.
        position: (messages, values), as are `velocity` and `effort`. Each may have no values.
        publisher: The node's name, where the source keeps it.
        frame: The header's.
    """

    rows: Ints
    received: Floats
    stamp: Floats
    names: tuple[str, ...]
    position: Floats
    velocity: Floats
    effort: Floats
    publisher: str = ""
    frame: str = ""


class WrenchMessages(NamedTuple):
    """WrenchStamped messages, whose `wrench` (messages, 6) is force [N], then moment [N·m]."""

    received: Floats
    stamp: Floats
    wrench: Floats
    frame: str = ""


Batch = list[JointMessages | WrenchMessages]
"""All the messages of one stretch of a recording."""


class MissingJointsError(LogError):
    """A ROS log lacks some of the robot's joints, and has those in `names`."""

    names: tuple[str, ...] = ()


class UnknownEffortError(LogError):
    """Nothing says whether a ROS log's effort is current or torque."""


@dataclass(frozen=True)
class Request:
    """What to take from a ROS log.

    Attributes:
        joints: The log's names for the robot's joints, base to tool.
        effort: What its `effort` holds, "current" or "torque", if that is known.
        needs_effort: False if the effort comes from another file.
    """

    robot: Robot
    joints: tuple[str, ...]
    topic: str | None
    wrench_topic: str | None
    damage: Damage
    effort: str | None
    needs_effort: bool = True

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
        if not (names := list(seen)):
            return self.damage.refusal("has no samples. Check that the recording ran.")
        if missing := [joint for joint in self.joints if joint not in names]:
            error = MissingJointsError(
                f"{self.damage.path}: has no joint {listing(missing)} of {self.robot.name}; it has "
                f"{listing(names, 24)}. Check --robot, or list the log's names, base to tool, as "
                "`joint_names = [...]` in a column map (--columns MAP.toml)."
            )
            error.names = tuple(names)
            return error
        return LogError(
            f"{self.damage.path}: no message has position and effort for all joints of {self.robot.name}. "
            "Record the driver's own JointState topic."
        )

    def effort_field(self) -> str:
        """Return the field of `Log` that `effort` goes into."""
        if self.effort is None:
            raise UnknownEffortError(
                f"{self.damage.path}: a ROS `effort` is motor current with some drivers and torque with "
                f"others, and {self.robot.name} does not say which. In the robot file, under [drives], write "
                '`effort = "current"` (A) or `effort = "torque"` (N·m). A robot file can start from '
                '`model = "NAME"` or `urdf = "FILE"`, and `feeler init` proposes one.'
            )
        return self.effort

    def lacking(self, messages: JointMessages) -> list[str]:
        """Return what keeps messages from being samples of the arm: joints, positions or efforts."""
        needed = ("position", "effort") if self.needs_effort else ("position",)
        absent = [joint for joint in self.joints if joint not in messages.names]
        return absent or [key for key in needed if not getattr(messages, key).size]
