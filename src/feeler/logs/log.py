"""The `Log`: samples of one arm, in SI units."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal

import numpy as np

from feeler.arrays import Flags, Floats
from feeler.errors import LogError
from feeler.robot.model import Robot

LOADS = ("payload_mass", "payload_com", "tool_contact", "expected_torque")
"""The fields of a `Log`, and the keywords of `Sensor.step`, that declare what the arm is meant to meet."""

_ARRAYS = ("t", "q", "dq", "current", "torque", "base_wrench", "contact", *LOADS)


@dataclass(frozen=True)
class Finding:
    """Something that a user should know about a log, or about the model for it.

    Attributes:
        kind: A fixed name for programs, such as "cut_row" or "sign_flipped".
        message: The place, the cause and the remedy.
        joints: The joints concerned, numbered from 1.
        severity: A "warning" may make results wrong; a "note" does not.
    """

    kind: str
    message: str
    joints: tuple[int, ...] = ()
    severity: Literal["warning", "note"] = "warning"


@dataclass(frozen=True, eq=False)
class Log:
    """A recording, or one chunk of it. Values that were damaged in the file are NaN.

    Attributes:
        t: (samples,) on the log's own clock [s].
        q: (samples, joints) [rad or m].
        dq: (samples, joints) [rad/s or m/s], if recorded.
        current: (samples, joints) [A]. A log has either this or `torque`.
        torque: (samples, joints), gravity included [N·m or N].
        base_wrench: (samples, 6): force [N], then moment [N·m], that the arm puts on a base sensor, in the
            sensor's frame.
        contact: (samples,), true where a touch is known.
        name: Where it came from, for messages.
        findings: What the reader found and mended in these samples.
        payload_mass: (samples,), in place of the robot's `[payload]`, from each sample on [kg].
        payload_com: (samples, 3), its centre in the flange's frame [m].
        tool_contact: (samples,), 1 while the tool is meant to touch the work, and else 0.
        expected_torque: (samples, joints), an external torque that the user's own model expects [N·m or N].
        column_map: The content of the map that it was read by, on which the advice of `check` builds.
    """

    t: Floats
    q: Floats
    dq: Floats | None = None
    current: Floats | None = None
    torque: Floats | None = None
    base_wrench: Floats | None = None
    contact: Flags | None = None
    name: str = "log"
    findings: tuple[Finding, ...] = ()
    payload_mass: Floats | None = None
    payload_com: Floats | None = None
    tool_contact: Floats | None = None
    expected_torque: Floats | None = None
    column_map: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.current is None) == (self.torque is None):
            raise LogError(f"{self.name}: give either current or torque.")
        if np.ndim(self.q) != 2:
            raise LogError(f"{self.name}: q must have the shape (samples, joints), not {np.shape(self.q)}.")
        samples = len(self.q)
        shapes: dict[str, tuple[int, ...]] = {"base_wrench": (samples, 6), "payload_com": (samples, 3)}
        shapes |= dict.fromkeys(("t", "contact", "payload_mass", "tool_contact"), (samples,))
        for key in _ARRAYS:
            if (values := getattr(self, key)) is not None:
                array = np.ascontiguousarray(values, dtype=bool if key == "contact" else float)
                if array.shape != (shape := shapes.get(key, np.shape(self.q))):
                    raise LogError(f"{self.name}: {key} must have the shape {shape}, not {array.shape}.")
                object.__setattr__(self, key, array)

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice | Flags) -> "Log":
        return replace(
            self, **{key: getattr(self, key)[rows] for key in _ARRAYS if getattr(self, key) is not None}
        )

    @property
    def effort(self) -> Floats:
        """Whichever of `current` and `torque` the log has."""
        effort = self.torque if self.current is None else self.current
        assert effort is not None
        return effort

    def without_loads(self) -> "Log":
        """Return the log without the loads that it declares."""
        return replace(self, payload_mass=None, payload_com=None, tool_contact=None, expected_torque=None)

    def joint_torque(self, robot: Robot) -> Floats:
        """Return the driving torque (samples, joints) [N·m], from the current by Eq. 4 where need be."""
        if self.current is None:
            return self.effort
        return robot.drives.to_joints(self.current * robot.torque_per_ampere())


def join_chunks(chunks: Iterable[Log]) -> Log:
    """Return one or more chunks of a recording as one log."""
    parts = list(chunks)
    present = [key for key in _ARRAYS if getattr(parts[0], key) is not None]
    arrays = {key: np.concatenate([getattr(part, key) for part in parts]) for key in present}
    findings = tuple(finding for part in parts for finding in part.findings)
    return Log(**arrays, name=parts[0].name, findings=findings, column_map=parts[0].column_map)


def peek_chunks(log: Log | Iterable[Log]) -> tuple[Log, Iterator[Log]]:
    """Return the first chunk of a log, and all its chunks."""
    chunks = iter([log] if isinstance(log, Log) else log)
    if (first := next(chunks, None)) is None:
        raise LogError("the log has no chunks. Were they read already?")
    return first, chain([first], chunks)
