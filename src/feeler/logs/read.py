"""Reading a log in any format, which is told from its content."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from feeler.errors import LogError, SettingError
from feeler.files import printable
from feeler.logs.chunks import to_chunks
from feeler.logs.column_map import EFFORTS, SIGNALS, ClockTable, ColumnMap, Signal
from feeler.logs.conversions import finished
from feeler.logs.damage import Damage
from feeler.logs.kinds import BAGS, kind_of
from feeler.logs.layouts import count_known, plain_names
from feeler.logs.load_check import remark_on_header, watched_for_other_payload
from feeler.logs.log import Log, join_chunks
from feeler.logs.messages import Request
from feeler.logs.ros_tables import count_ros_names, read_ros_table
from feeler.logs.selection import Selection, bare_names
from feeler.logs.side_files import SideFile, find_file, shape_for
from feeler.logs.tables import LogTable, MessageTable, TextTable, open_table
from feeler.logs.text_format import TextFormat, find_header, find_numbers
from feeler.logs.units import JOINT_UNITS, SI_UNITS
from feeler.robot.model import Robot

_progress = logging.getLogger(__name__)


def read_log(
    path: str | PathLike[str],
    robot: Robot,
    *,
    columns: str | PathLike[str] | None = None,
    topic: str | None = None,
    wrench_topic: str | None = None,
) -> Log:
    """Return a whole recording, in SI units and on its own clock.

    Args:
        path: A table as text, Parquet, npz, MAT or HDF5; a ROS 1 bag, a ROS 2 bag or an MCAP file.
        robot: The arm that was recorded.
        columns: A TOML column map, which says what differs from what feeler would read without it.
        topic: The JointState topic, where several fit.
        wrench_topic: The base sensor's WrenchStamped topic, where several fit.

    Raises:
        LogError: The log or the map is missing or unreadable, or does not fit the robot.
    """
    return join_chunks(read_chunks(path, robot, columns=columns, topic=topic, wrench_topic=wrench_topic))


def read_chunks(
    path: str | PathLike[str],
    robot: Robot,
    *,
    columns: str | PathLike[str] | None = None,
    topic: str | None = None,
    wrench_topic: str | None = None,
    chunk_rows: int = 65_536,
) -> Iterator[Log]:
    """Yield what `read_log` returns in chunks of 1 to `chunk_rows` samples, in bounded memory.

    There is at least one chunk, and all have the same fields. The last has the whole file's findings.
    `LogError` may come at any point of the iteration.
    """
    if chunk_rows < 1:
        raise SettingError(f"chunk_rows is {chunk_rows}. Give 1 or more.")
    column_map = ColumnMap() if columns is None else ColumnMap.load(Path(columns), robot)
    yield from read_by_map(Path(path), robot, column_map, topic, wrench_topic, chunk_rows)


def read_by_map(
    path: Path,
    robot: Robot,
    column_map: ColumnMap,
    topic: str | None = None,
    wrench_topic: str | None = None,
    chunk_rows: int = 65_536,
) -> Iterator[Log]:
    """Yield what `read_chunks` does, by a map that need not be in a file."""
    path = path.parent if path.name == "metadata.yaml" else path
    main, sides = _sources(path, column_map)
    effort = robot.drives.effort or column_map.effort
    has_effort = column_map.effort not in {name for signals in sides.values() for name in signals}
    joints = column_map.joint_names or robot.joint_names
    request = Request(robot, joints, topic, wrench_topic, Damage(main), effort, has_effort)
    frames, units = _frames(main, sides, column_map, request)
    content, rows = _with_units(column_map, units), 0
    delays = {
        plain_names(SIGNALS[name], robot.joint_count): delay
        for name, signal in column_map.signals.items()
        if (delay := getattr(signal, "delay", 0.0))
    }
    for chunk in to_chunks(frames, robot, request.damage, chunk_rows, delays):
        rows += len(chunk)
        _progress.info("%s: %s rows", printable(path), f"{rows:,}")
        yield replace(chunk, column_map=content)


def files_of(logs: Iterable[Path], columns: Path | None, robot: Robot) -> list[Path]:
    """Return logs, and the other files that their column map names."""
    column_map = ColumnMap() if columns is None else ColumnMap.load(columns, robot)
    files = []
    for log in logs:
        main, sides = _sources(log, column_map)
        files += [log, main, *(file for file, _ in sides)]
    return list(dict.fromkeys(files))


_Sides = dict[tuple[Path, ClockTable | None], dict[str, Signal]]


def _sources(log: Path, column_map: ColumnMap) -> tuple[Path, _Sides]:
    """Return the file whose rows are the samples, and the signals of each other file and clock."""
    files = {
        name: find_file(signal.file, log, column_map.path) for name, signal in column_map.signals.items()
    }
    clock = column_map.time and column_map.time.file
    is_used = not {"position", column_map.effort} <= files.keys() or log in files.values()
    is_used |= bool(column_map.time and column_map.time.column and not clock and log.is_file())
    main = log if is_used else files["position"]
    sides: _Sides = {}
    if clock and (file := find_file(clock, log, column_map.path)) != main:
        sides[file, column_map.time] = {}
    for name, signal in column_map.signals.items():
        if files[name] != main or signal.time:
            sides.setdefault((files[name], signal.time), {})[name] = signal
    return main, sides


def _frames(
    path: Path, sides: _Sides, column_map: ColumnMap, request: Request
) -> tuple[Iterator[pl.DataFrame], dict[str, list[str]]]:
    """Return frames of `row` and the plain columns in SI units, and the units that they were read in."""
    robot, damage = request.robot, request.damage
    elsewhere = {name for signals in sides.values() for name in signals or ["time"]}
    signals = {name: signal for name, signal in column_map.signals.items() if name not in elsewhere}
    clock = None if "time" in elsewhere else column_map.time or ClockTable()
    named = {name: signal for name, signal in signals.items() if signal.references or signal.file}
    taken = {*named, *elsewhere, *["time"] * bool(clock and (clock.column or clock.rate))}
    is_whole = {"time", "position", column_map.effort} <= taken
    table = _open(path, named, clock, is_whole, column_map, request)
    selection = Selection(table, column_map, robot)
    without = _not_by_layout(taken, column_map)
    if is_whole:  # A map that names the time, the positions and the effort names all that is read.
        without |= {key for name, key in SIGNALS.items() if name not in signals}
    known = {} if without >= {"t", *SIGNALS.values()} else selection.known(without)
    if clock:
        selection.add_clock(clock, known.get("t") or selection.usual_time())
    for name, signal in named.items():
        selection.add_named(name, signal)
    selection.add_known(known, signals)
    if lacking := [name for name in signals if name not in selection.units]:
        raise LogError(
            f"{path}: has no {lacking[0]} in a known layout. In {column_map.path}, name its columns."
        )
    if not column_map.model_fields_set - {"format"}:
        remark_on_header(table.names, selection.places, damage)
    frames, units = selection.frames(damage), dict(selection.units)
    for (file, _), own in sides.items():
        side = SideFile(file, own, selection, column_map, robot)
        frames, units = side.join(frames, damage), side.units | units
    frames = (finished(frame, column_map, robot) for frame in frames)
    if (mass := known.get("payload_mass")) and bare_names(table.names)[mass.place].lower() == "payload":
        frames = watched_for_other_payload(frames, robot, damage)
    return frames, units


def _not_by_layout(taken: set[str], column_map: ColumnMap) -> set[str]:
    """Return the fields of a `Log` that a known layout is not to give, given the tables `taken`."""
    fields = {SIGNALS.get(name, "t") for name in taken} | {"payload_flag"}
    fields |= set(EFFORTS) if column_map.effort in taken else set()
    fields |= set() if column_map.use_velocity else {"dq"}
    fields |= {"payload_mass", "payload_com"} if column_map.payload_flag else set()
    # A mass from elsewhere does not go with the controller's centre.
    is_own_mass = "payload_mass" in fields or column_map.controller_payload is False
    return fields | ({"controller_payload"} if is_own_mass else set())


def _open(
    path: Path,
    named: Mapping[str, Signal],
    clock: ClockTable | None,
    is_whole: bool,
    column_map: ColumnMap,
    request: Request,
) -> LogTable:
    """Return a log's table. `named` are the signals whose columns the map names."""
    references = [one for signal in named.values() for one in signal.references]
    references += [clock.column] if clock and clock.column else []

    def find_shape(path: Path) -> TextFormat:
        if not is_whole and "position" not in named:
            return find_header(
                path, lambda names: max(count_known(bare_names(names)), count_ros_names(names))
            )
        if not references or any(isinstance(one, str) for one in references):
            return shape_for(path, references)
        sparse = [
            named[name].references
            for name in named.keys() - {"position", "velocity", *EFFORTS, "base_wrench", "contact"}
        ]
        return find_numbers(path, max((int(one) for own in sparse for one in own), default=0))

    if (kind := kind_of(path)) in BAGS:
        if references or named:
            raise LogError(f"{path}: is a ROS bag, which has no columns. Remove them from {column_map.path}.")
        from feeler.logs.bags import read_bag

        return _as_table(path, read_bag(path, kind, request))
    table = open_table(path, kind, find_shape)
    if isinstance(table, TextTable):
        request.damage.add("title_rows", table.shape.titles)
    if "position" not in named and count_ros_names(table.names) > count_known(bare_names(table.names)):
        return _as_table(path, read_ros_table(table, request))
    if request.topic or request.wrench_topic or column_map.joint_names:
        raise LogError(
            f"{path}: is not read as a ROS log. Leave out --topic, --wrench-topic and `joint_names`."
        )
    return table


def _as_table(path: Path, frames: Iterator[pl.DataFrame]) -> MessageTable:
    first = next(frames)
    return MessageTable(path, tuple(first.drop("row").columns), chain([first], frames))


def _with_units(column_map: ColumnMap, units: Mapping[str, list[str]]) -> dict[str, Any]:
    """Return a map's content, with the units that the log itself has stated."""
    content = column_map.model_dump(exclude_unset=True, mode="json")
    for name, own in units.items():
        if name in ("time", *JOINT_UNITS) and not set(own) <= SI_UNITS:
            content.setdefault(name, {}).setdefault("unit", own[0] if len(set(own)) == 1 else own)
    return content
