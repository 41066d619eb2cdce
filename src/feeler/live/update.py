"""What a live loop knows and permits at one moment, and the outputs that it tells."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol, get_args

from feeler.arrays import Floats
from feeler.detection.results import Event, Fault, State
from feeler.detection.sensor import Reading
from feeler.live.notices import Notices
from feeler.live.reactions import Command
from feeler.live.sample import Sample
from feeler.logs.log import Finding
from feeler.people.body import Pose

Limit = Literal["none", "person", "tracking", "contact", "collision", "trapped", "fault", "restart", "slider"]
LIMITS: tuple[Limit, ...] = get_args(Limit)

Line = dict[str, Any]

NOBODY: Mapping[str, Pose] = MappingProxyType({})


class Permit(NamedTuple):
    """How fast the arm may go, and why. It is no safety function.

    Attributes:
        speed: From 0 to 1, of the programmed speed: the lower of the governor's and the reaction's.
        limit: What sets it: "none", "person", "tracking", "contact", "collision", "trapped", "fault",
            "restart" or "slider".
        reason: The same in words.
        needs_reset: Whether the arm waits for an operator.
        touch: The contact or collision that is going on, as far as it is known.
        people: The poses that the governor saw, by the tracker's names.
    """

    speed: float
    limit: Limit
    reason: str
    needs_reset: bool = False
    touch: Event | None = None
    people: Mapping[str, Pose] = NOBODY

    @property
    def gist(self) -> tuple[Limit, bool, bool]:
        """What is news when it changes: the limit, whether the arm stands, and whether it needs a reset."""
        return self.limit, self.speed == 0, self.needs_reset


class _Felt(NamedTuple):
    reading: Reading
    sample: Sample | None = None
    thresholds: tuple[Floats, Floats] | None = None
    event: Event | None = None
    fault: Fault | None = None
    command: Command | None = None
    findings: tuple[Finding, ...] = ()


class Update(_Felt):
    """What a watch knows after one sample, or at an outage.

    As a tuple it is the seven values from `reading` to `findings`. The others are reached by name only.

    Attributes:
        reading: The sensor's reading, with the events, faults and process events that ended here.
        sample: What the source gave; None where there is no new one, as at an outage and at the end.
        thresholds: The lowest and highest `low_pass` that raise no alarm; None where nothing is felt.
        event: At a change of state, the event that is going on, as far as it is known.
        fault: The fault that is going on, as far as it is known.
        command: The reaction to what is felt, if the watch pauses the arm or has outputs.
        findings: Warnings that came up here.
        permit: With `command`, the permitted speed.
        off_task_since: When the arm left its learned tasks [s], until that span's process event comes.
        epoch: What to add to a time such as `t`, to get the wall clock's seconds since 1970.
        news: The JSON lines that this update gives, as dictionaries.
    """

    permit: Permit | None = None
    off_task_since: float | None = None
    epoch: float = 0.0
    news: Sequence[Line] = ()

    def changed(self, **fields: Any) -> "Update":
        """Return a copy with other values in the tuple, which keeps those that are reached by name."""
        copy = self._replace(**fields)
        vars(copy).update(vars(self))
        return copy

    @property
    def t(self) -> float:
        """On the source's clock [s]."""
        return self.reading.t

    @property
    def state(self) -> State:
        """One of "normal", "disturbance", "contact", "collision" and "fault"."""
        return self.reading.state


class Status(NamedTuple):
    """What outputs show: replaced whole at each step, so that any thread may read it.

    Attributes:
        update: The last one; None before the first.
        q: The last joint positions that were read.
        heartbeat: Counts up while the loop runs.
    """

    state: State
    permit: Permit
    update: Update | None = None
    q: Sequence[float] | None = None
    heartbeat: int = 0


class Running(Protocol):
    """What an output may ask of the loop, from any thread."""

    notices: Notices

    @property
    def status(self) -> Status:
        """The state and the permitted speed now."""

    def reset(self) -> tuple[bool, str]:
        """Say that an operator has looked. Return whether the arm may go on, and an answer in words."""


class Output:
    """Shows a loop to the outside, from a thread of its own. The loop never waits for it."""

    def open(self, loop: Running) -> None:
        """Start; raise a `FeelerError` if that cannot be done."""

    def take(self, update: Update) -> None:
        """In the loop's thread, take each update. This must not wait."""

    def beat(self, status: Status) -> None:
        """In the loop's thread, take the status at each heartbeat. This must not wait."""

    def close(self) -> None:
        """End, after the loop has."""
