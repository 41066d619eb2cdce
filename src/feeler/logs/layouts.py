"""Tables with known column names: the plain columns, UR's recorders and libfranka's log."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from feeler.errors import LogError
from feeler.logs.damage import listing
from feeler.logs.log import LOADS
from feeler.robot.model import Robot

MAX_COLUMNS = 4096
WRENCH_COLUMNS = ("base_fx", "base_fy", "base_fz", "base_mx", "base_my", "base_mz")
CENTRE_COLUMNS = ("payload_x", "payload_y", "payload_z")
# For each field of `Log` with a value per joint, what its plain columns start with.
JOINT_FIELDS = {"q": "q", "dq": "dq", "current": "i", "torque": "tau"}
# Columns that may hold true and false. A map's `payload_flag` becomes the payload's columns once it is read.
FLAG_COLUMNS = ("contact", "tool_contact", "payload_flag")
TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
TIME_NAMES = ("t", "time", "timestamp")
POSITIONS = pl.col(r"^q\d+$")

MAP_REMEDY = "describe the table in a column map (--columns MAP.toml), which `feeler init` can propose"


class NoLayoutError(LogError):
    """A table lacks the columns that a known layout or its map asks for."""


class Column(NamedTuple):
    """Where a table holds a plain column: its place from 0, and how many of its units make one SI unit."""

    place: int
    per_si: float = 1.0


def plain_names(key: str, joint_count: int) -> tuple[str, ...]:
    """Return the plain columns that hold the field `key` of a `Log`."""
    if key in JOINT_FIELDS:
        return tuple(f"{JOINT_FIELDS[key]}{joint + 1}" for joint in range(joint_count))
    if key == "expected_torque":
        return tuple(f"expected{joint + 1}" for joint in range(joint_count))
    return {"base_wrench": WRENCH_COLUMNS, "payload_com": CENTRE_COLUMNS}.get(key, (key,))


def is_load(name: str) -> bool:
    """Return whether a plain column declares a load, so that an empty cell in it means "as before"."""
    return re.fullmatch(r"payload_(mass|flag|[xyz])|tool_contact|expected\d+", name) is not None


def unreadable(name: str) -> float:
    """Return what a reader gives for a cell that is no number. In a load's column, NaN is no damage."""
    return math.inf if is_load(name) else math.nan


@dataclass(frozen=True)
class _Layout:
    time: str
    joints: dict[str, str]  # A field of `Log`, and its columns' name with {} for the joint's number.
    first_joint: int = 0
    ticks_per_second: float = 1.0
    # Further fields of `Log`, and their columns' names; None for the plain ones. Only UR has its own.
    extras: dict[str, tuple[str, ...] | None] = field(default_factory=dict)

    def spelt(self, names: Sequence[str]) -> list[str]:
        return _in_plain_spelling(names) if self.time == "t" else list(names)

    def found(self, key: str, names: Sequence[str]) -> list[str]:
        pattern = re.compile(re.escape(self.joints[key]).replace(r"\{\}", r"\d+"), re.IGNORECASE)
        return [name for name in names if pattern.fullmatch(name)]

    def expected(self, key: str, joint_count: int) -> list[str]:
        return [self.joints[key].format(self.first_joint + joint) for joint in range(joint_count)]

    def fit(self, names: Sequence[str]) -> int:
        names = self.spelt(names)
        joints = sum(len(self.found(key, names)) for key in self.joints)
        return joints and joints + any(name.lower() == self.time for name in names)


_LAYOUTS = (
    _Layout(
        "t",
        {key: f"{start}{{}}" for key, start in JOINT_FIELDS.items()},
        first_joint=1,
        extras=dict.fromkeys(("base_wrench", "contact", *LOADS)),
    ),
    _Layout(
        "timestamp",
        {"q": "actual_q_{}", "dq": "actual_qd_{}", "current": "actual_current_{}"},
        extras={"payload_mass": ("payload",), "payload_com": tuple(f"payload_cog_{n}" for n in range(3))},
    ),
    # libfranka, from 0.9.1 on and before.
    _Layout(
        "time", {"q": "state.q[{}]", "dq": "state.dq[{}]", "torque": "state.tau_J[{}]"}, ticks_per_second=1e3
    ),
    _Layout("duration", {"q": "q[{}]", "dq": "dq[{}]", "torque": "tau_J[{}]"}, ticks_per_second=1e3),
)
# The lists and arrays that stand for plain columns, and the field of `Log` that each is.
_LISTS = {start: key for key, start in JOINT_FIELDS.items()} | {"expected": "expected_torque"}
_LISTS |= {key: key for key in (*JOINT_FIELDS, "base_wrench", "payload_com", "expected_torque")}


def _in_plain_spelling(names: Sequence[str]) -> list[str]:
    """Return names with `q[0]` as `q1` and so on, and with a lone `time` or `timestamp` as `t`."""
    spelt = list(names)
    for place, name in enumerate(() if "q1" in map(str.lower, names) else names):
        if (match := re.fullmatch(r"(\w+)\[(\d\d?)\]", name)) and (key := _LISTS.get(match[1].lower())):
            spelt[place] = (*plain_names(key, 100), *[name] * 100)[int(match[2])]
    times = [place for place, name in enumerate(names) if name.lower() in TIME_NAMES]
    if len(times) == 1:
        spelt[times[0]] = "t"
    return spelt


def count_known(names: Sequence[str]) -> int:
    """Return how many of `names` belong to the known layout that fits them best."""
    return max(layout.fit(names) for layout in _LAYOUTS)


def has_known_unit(name: str, key: str) -> bool:
    """Return whether a known layout has a column of this name for the field `key` of a `Log`."""
    return any(key in layout.joints and layout.found(key, layout.spelt([name])) for layout in _LAYOUTS)


def locate(path: Path, names: Sequence[str], wanted: Sequence[str], remedy: str) -> list[int]:
    """Return the places of the `wanted` columns among `names`, in any case unless that is ambiguous."""
    matches = [
        [place for place, name in enumerate(names) if name == one]
        if sum(other.lower() == one.lower() for other in set(wanted)) > 1
        else [place for place, name in enumerate(names) if name.lower() == one.lower()]
        for one in wanted
    ]
    if missing := [one for one, places in zip(wanted, matches, strict=True) if not places]:
        raise NoLayoutError(
            f"{path}: the header has no column {listing(missing)}; it has {listing(names, 24)}. {remedy}"
        )
    for one, places in zip(wanted, matches, strict=True):
        if len(places) > 1:
            raise LogError(
                f"{path}: columns {places[0] + 1} and {places[1] + 1} are both named {one}. Rename one."
            )
    return [places[0] for places in matches]


def known_columns(
    path: Path, names: Sequence[str], robot: Robot, without: Collection[str] = ()
) -> dict[str, Column]:
    """Return where a table with the header `names` holds each plain column.

    `without` lists the fields of a `Log` that are not to be read, or "controller_payload" for UR's two.

    Raises:
        LogError: The header is in no known layout, lacks a column, or is for another number of joints.
    """
    layout, count = max(_LAYOUTS, key=lambda layout: layout.fit(names)), robot.joint_count
    if not layout.fit(names) and not {"q", "current", "torque"} <= set(without):
        raise NoLayoutError(
            f"{path}: has no header in a known layout; it starts with {listing(names)}. Name the columns "
            f"t, q1..q{count} and either tau1..tau{count} or i1..i{count}, or {MAP_REMEDY}."
        )
    names, wanted = layout.spelt(names), {} if "t" in without else {"t": layout.time}
    present = [
        key for key in layout.joints if key not in without and (layout.found(key, names) or key == "q")
    ]
    for key in present:
        found, expected = layout.found(key, names), layout.expected(key, count)
        if found and {name.lower() for name in found} != {name.lower() for name in expected}:
            missing = [name for name in expected if name.lower() not in map(str.lower, found)]
            raise (LogError if len(found) < count else NoLayoutError)(
                f"{path}: the header has {len(found)} joints ({listing(found)}), but {robot.name} has "
                f"{count} ({expected[0]}..{expected[-1]})"
                f"{f': no column {listing(missing)}' if missing else ''}. "
                f"Check --robot, or {MAP_REMEDY}."
            )
        wanted.update(zip(plain_names(key, count), expected, strict=True))
    efforts = {key: layout.expected(key, count) for key in ("torque", "current") if key in layout.joints}
    spans = [f"{expected[0]}..{expected[-1]} ({key})" for key, expected in efforts.items()]
    if not efforts.keys() & {*present, *without}:
        raise NoLayoutError(
            f"{path}: the header has no columns {' or '.join(spans)}. Record them, or {MAP_REMEDY}."
        )
    if {"torque", "current"} <= set(present):
        raise NoLayoutError(
            f"{path}: the header has both {' and '.join(spans)}. Remove one, or {MAP_REMEDY}."
        )
    wanted |= _extra_columns(path, names, layout, robot, without)
    places = locate(path, names, list(wanted.values()), f"Add or rename it, or {MAP_REMEDY}.")
    return {
        plain: Column(place, layout.ticks_per_second if plain == "t" else 1.0)
        for plain, place in zip(wanted, places, strict=True)
    }


def _extra_columns(
    path: Path, names: Sequence[str], layout: _Layout, robot: Robot, without: Collection[str]
) -> dict[str, str]:
    """Return the optional plain columns of which the header has any part, each with its name there."""
    wanted: dict[str, str] = {}
    for key, own in layout.extras.items():
        plain = plain_names(key, robot.joint_count)
        is_left_out = key in without or (own and "controller_payload" in without)
        if not is_left_out and any(name.lower() in (own or plain) for name in names):
            wanted.update(zip(plain, own or plain, strict=True))
    if "payload_x" in wanted and "payload_mass" not in (*wanted, *without):
        mass = (layout.extras["payload_mass"] or ("payload_mass",))[0]
        raise LogError(
            f"{path}: the header has the payload's centre, {wanted['payload_x']}, but no column {mass}. "
            "Add the mass in kg, or remove the centre."
        )
    torques = [name for name in names if re.fullmatch(r"expected\d+", name, re.IGNORECASE)]
    if "expected1" in wanted and len(torques) > robot.joint_count:
        raise LogError(
            f"{path}: the header has {len(torques)} expected torques ({listing(torques)}), but {robot.name} "
            f"has {robot.joint_count} joints. Give one for each, counted from 1."
        )
    return wanted
