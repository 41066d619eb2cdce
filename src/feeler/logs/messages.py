"""ROS messages, whether from a bag or a table, and what to take from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from feeler.errors import LogError
from feeler.logs.damage import Damage, listing
from feeler.robot.model import Robot


class JointMessage(NamedTuple):
    """A JointState, the `row`-th of its source. Times are in seconds; arrays may be empty.

    `publisher` is the node's name where the source keeps it, and `frame` is the header's.
    """

    row: int
    received: float
    stamp: float
    names: tuple[str, ...]
    position: Sequence[float]
    velocity: Sequence[float]
    effort: Sequence[float]
    publisher: str = ""
    frame: str = ""


class WrenchMessage(NamedTuple):
    """A WrenchStamped: force [N], then moment [N·m]."""

    received: float
    stamp: float
    wrench: Sequence[float]
    frame: str = ""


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
        if not (names := list(seen)):
            return self.damage.refusal("has no samples. Check that the recording ran.")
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
