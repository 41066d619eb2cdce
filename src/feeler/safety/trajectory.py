"""The programmed motion: joint positions over time, at full speed."""

import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from feeler.arrays import Floats
from feeler.errors import CellError
from feeler.logs.sheets import SECONDS, Numbers, open_sheet
from feeler.logs.write import table_writer
from feeler.robot.model import Robot
from feeler.safety.envelope import MOST_TURNS

LONGEST_CYCLE = 600.0  # s

_CLOCKS = ("t", "programme_t")
_JOINT = re.compile(r"q\d+")
_RANGE_TOLERANCE = 0.01  # rad or m


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Positions `q` (samples, joints) [rad or m] at times `t` from 0 [s], joined by straight lines.

    Attributes:
        programme_t: In a retimed motion, when the original programme was at each sample [s].
    """

    t: Floats
    q: Floats
    warnings: tuple[str, ...] = ()
    programme_t: Floats | None = None

    def at(self, times: Floats) -> tuple[Floats, Floats]:
        """Return the positions and the programmed velocities, each (times, joints)."""
        before = np.clip(np.searchsorted(self.t, times, side="right") - 1, 0, len(self.t) - 2)
        slopes = (self.q[before + 1] - self.q[before]) / (self.t[before + 1] - self.t[before])[:, None]
        return self.q[before] + slopes * (times - self.t[before])[:, None], slopes

    def original_time(self, time: float) -> float:
        """Return the original programme's time [s] for one of this motion's own."""
        return time if self.programme_t is None else float(np.interp(time, self.t, self.programme_t))

    def between(self, start: float, end: float) -> "Trajectory":
        """Return the motion from `start` to `end` [s], on the same clock."""
        t = np.array([start, *self.t[(self.t > start + 1e-6) & (self.t < end - 1e-6)], end])
        return Trajectory(t, self.at(t)[0])

    def refined(self, longest: float | Floats) -> "Trajectory":
        """Return the same motion in samples at most `longest` [s] apart, which may differ by interval."""
        pieces = np.append(0, np.ceil(np.diff(self.t) / longest).cumsum())
        t = np.interp(np.arange(pieces[-1] + 1), pieces, self.t)
        return Trajectory(t, self.at(t)[0], self.warnings)

    def write(self, path: str | PathLike[str]) -> None:
        """Write `t`, `q1`..`qn` and any `programme_t` as CSV or Parquet, by the suffix of `path`."""
        columns = {"t": self.t} | {f"q{joint}": values for joint, values in enumerate(self.q.T, 1)}
        with table_writer(path) as append:
            append(columns if self.programme_t is None else columns | {"programme_t": self.programme_t})


def read_trajectory(path: Path, robot: Robot) -> Trajectory:
    """Return the motion in a table with the columns t and q1..qn, and `programme_t` if it is retimed."""
    sheet = open_sheet(path, lambda name: name in _CLOCKS or _JOINT.fullmatch(name) is not None)
    names = [f"q{joint + 1}" for joint in range(robot.joint_count)]
    if extra := [name for name in sheet.names if _JOINT.fullmatch(name) and name not in names]:
        raise CellError(
            f"{path}: has a column {extra[0][:20]}, but {robot.name} has the joints q1..{names[-1]}. "
            "Check `robot` in the cell file."
        )
    units = {
        "revolute": {"rad": 1.0, "deg": np.pi / 180, "°": np.pi / 180},
        "prismatic": {"m": 1.0, "mm": 1e-3},
    }
    table = sheet.read(
        {clock: SECONDS for clock in _CLOCKS if clock == "t" or clock in sheet.names}
        | {name: units[link.type] for name, link in zip(names, robot.driven_links, strict=True)}
    )
    table.refuse_gaps()
    t, q = table.elapsed(), np.column_stack([table.columns[name] for name in names])
    if t[-1] > LONGEST_CYCLE:
        raise CellError(
            f"{path}: lasts {t[-1]:g} s, longer than the limit of {LONGEST_CYCLE:g} s. Cut it, or if its "
            "time is in milliseconds, name that column 't [ms]'."
        )
    if not np.ptp(q, axis=0).any():
        raise CellError(f"{path}: the arm never moves. Is it the right file?")
    original = table.columns.get("programme_t")
    if original is not None and (np.diff(original) < 0).any():
        raise CellError(f"{path}: its column programme_t runs backwards. Remove it, or write the file again.")
    return Trajectory(t, q, (*table.warnings, *_check_joints(table, t, q, robot)), original)


def _check_joints(table: Numbers, t: Floats, q: Floats, robot: Robot) -> list[str]:
    """Refuse positions and speeds that the arm cannot have, and warn of speeds a little too high."""
    warnings = []
    for joint, link in enumerate(robot.driven_links):
        low, high = link.limits(MOST_TURNS)
        if (outside := np.abs(q[:, joint] - (low + high) / 2) > (high - low) / 2 + _RANGE_TOLERANCE).any():
            raise CellError(
                f"{table.path}: row {table.rows[outside.argmax()]}: q{joint + 1} is "
                f"{q[outside.argmax(), joint]:g}, outside the range of {link.joint}, {low:.3g} to "
                f"{high:.3g}. Give radians, or name the column 'q{joint + 1} [deg]'."
            )
    speeds = np.abs(np.diff(q, axis=0)) / np.diff(t)[:, None]
    for joint, link in enumerate(robot.driven_links):
        fastest, most = speeds[:, joint].argmax(), link.max_speed or MOST_TURNS
        found = (
            f"{table.path}: row {table.rows[fastest + 1]}: q{joint + 1} moves at "
            f"{speeds[fastest, joint]:.3g} a second, and {link.joint} can reach {most:.3g}."
        )
        if speeds[fastest, joint] > 10 * most:
            raise CellError(f"{found} Check the time, and unwrap an angle that jumps by a turn.")
        if speeds[fastest, joint] > 1.05 * most:
            warnings.append(f"{found} The real cycle will be longer.")
    return warnings
