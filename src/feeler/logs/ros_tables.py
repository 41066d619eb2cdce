"""ROS messages as tables: the output of `rostopic echo -p`, and PlotJuggler's export."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from feeler.arrays import Floats
from feeler.errors import LogError
from feeler.logs.damage import Damage, listing
from feeler.logs.layouts import MAP_REMEDY, Column, NoLayoutError, locate
from feeler.logs.messages import Batch, JointMessages, Request, WrenchMessages
from feeler.logs.ros_samples import to_frames
from feeler.logs.tables import LogTable, TextTable
from feeler.logs.text_format import NUMBER, TextFormat, second_header_error
from feeler.logs.text_rows import cells_of, read_blocks

_ARRAYS = ("position", "velocity", "effort")
_WRENCH = [f"wrench/{part}/{axis}" for part in ("force", "torque") for axis in "xyz"]
_ROSTOPIC_START = ["%time", "field.header.seq", "field.header.stamp", "field.header.frame_id"]
_ROS_NAME = re.compile(r"%time|field\..+|.+/(position|velocity|effort)(\.\d+|\[\d+\])?", re.IGNORECASE)
_REMEDY = f"Export the whole JointState topic, or {MAP_REMEDY}."


def count_ros_names(names: Sequence[str]) -> int:
    """Return how many of `names` are those of a ROS table; 0 if it has no such table's time column."""
    if not any(name.lower() in ("%time", "__time", "time") for name in names):
        return 0
    return sum(_ROS_NAME.fullmatch(name) is not None for name in names)


def read_ros_table(table: LogTable, request: Request) -> Iterator[pl.DataFrame]:
    """Yield frames of `row` and plain columns."""
    if not isinstance(table, TextTable) or "%time" not in map(str.lower, table.names):
        return _read_plotjuggler(table, request)
    if request.topic or request.wrench_topic:
        raise LogError(f"{table.path}: is one topic from rostopic. Leave out --topic and --wrench-topic.")
    return to_frames(_rostopic_messages(table.shape, request), request)


def _number(cell: str, damage: Damage) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        damage.quote("damaged_value", cell)
        return math.nan


def _from_nanoseconds(cell: str, damage: Damage) -> float:
    # An epoch stamp has more digits than a float, so it is divided as an integer and rounded once.
    return int(cell) / 10**9 if re.fullmatch("[0-9]{1,19}", cell) else _number(cell, damage) / 1e9


def _rostopic_messages(shape: TextFormat, request: Request) -> Iterator[Batch]:
    """The header describes only the first message, so each row is taken apart by its own joint names."""
    header = [name.lower() for name in shape.names]
    if header[:5] != [*_ROSTOPIC_START, "field.name0"]:
        raise LogError(
            f"{shape.path}: is not a JointState: its columns are {listing(shape.names)}. {_REMEDY}"
        )
    declared = [key for key in _ARRAYS if f"field.{key}0" in header]
    declared_count, damage = sum(name.startswith("field.name") for name in header), request.damage
    first: set[str] = set()
    for block in read_blocks(shape, request.damage):
        alike: dict[tuple[tuple[str, ...], tuple[str, ...], str], list[list[float]]] = defaultdict(list)
        for row, cells in cells_of(block, shape.separator).iter_rows():
            while cells and not cells[-1]:
                cells.pop()
            count = next((n for n, cell in enumerate(cells[4:]) if NUMBER.fullmatch(cell)), len(cells) - 4)
            names, numbers = tuple(cells[4 : 4 + count]), cells[4 + count :]
            if cells and cells[0].lower() == "%time":
                # Its arrays may be others, and the rows would not show it.
                if [cell.lower() for cell in cells] != header:
                    raise second_header_error(shape.path, row)
                damage.add("repeated_header", [row])
                continue
            if count <= 0 or len(numbers) % count or len(numbers) > 3 * count:
                damage.add("ragged_row", [row])
                continue
            values = [_number(cell, damage) for cell in numbers]
            if not first and count == declared_count:
                first = set(names)
            # Two arrays from another publisher could be any two; they are not guessed at.
            keys: Sequence[str] = _ARRAYS if len(values) == 3 * count else ()
            if len(values) == len(declared) * count and count == declared_count and first.intersection(names):
                keys = declared
            times = [_from_nanoseconds(cells[place], damage) for place in (0, 2)]
            alike[names, tuple(keys), cells[3]].append([row, *times, *values[: len(keys) * count]])
        yield [_rostopic_group(*layout, np.array(rows)) for layout, rows in alike.items()]


def _rostopic_group(
    names: tuple[str, ...], keys: tuple[str, ...], frame: str, table: Floats
) -> JointMessages:
    """Return messages from a table of their row, their two times, and the arrays named in `keys`."""
    arrays = dict(zip(keys, np.hsplit(table[:, 3:], len(keys) or 1), strict=False))
    position, velocity, effort = (arrays.get(key, table[:, :0]) for key in _ARRAYS)
    rows = table[:, 0].astype(np.int64)
    return JointMessages(rows, table[:, 1], table[:, 2], names, position, velocity, effort, frame=frame)


def _read_plotjuggler(table: LogTable, request: Request) -> Iterator[pl.DataFrame]:
    # An export with a file for each topic leaves out the topic's name, and the slash after it.
    names = [name if name.startswith("/") else f"/{name}" for name in table.names]
    present = {name.lower() for name in names}
    ends = [f"/{joint}/position".lower() for joint in request.joints]
    topics = [name[: -len(ends[0])] for name in names if name.lower().endswith(ends[0])]
    whole = [topic for topic in topics if all(topic.lower() + end in present for end in ends)]
    if not whole:
        joints = [name.split("/")[-2] for name in names if name.lower().endswith("/position")]
        if not joints:
            raise NoLayoutError(
                f"{table.path}: its columns do not name the joints. To give their order, {MAP_REMEDY}."
            )
        raise request.missing_joints_error(dict.fromkeys(joints))
    with_effort = [topic for topic in whole if f"{topic}/{request.joints[0]}/effort".lower() in present]
    topic = "" if whole == [""] else request.choose_topic(whole, with_effort or whole[:1])
    end = f"/{_WRENCH[0]}"
    wrench_topic = request.choose_wrench_topic([n[: -len(end)] for n in names if n.lower().endswith(end)])

    def stamp_of(source: str) -> list[str]:
        forms = ([""], ["/sec", "/nanosec"], ["/sec", "/nsec"])
        named = ([f"{source}/header/stamp{part}" for part in form] for form in forms)
        return next((parts for parts in named if all(part.lower() in present for part in parts)), [])

    groups = {key: [f"{topic}/{joint}/{key}" for joint in request.joints] for key in _ARRAYS}
    if groups["velocity"][0].lower() not in present:
        groups["velocity"] = []
    groups["time"] = ["/__time" if "/__time" in present else "/time"]
    if not request.needs_effort:
        groups["effort"] = []
    groups["wrench"] = [] if wrench_topic is None else [f"{wrench_topic}/{part}" for part in _WRENCH]
    stamps = {
        "stamp": stamp_of(topic),
        "wrench_stamp": [] if wrench_topic is None else stamp_of(wrench_topic),
    }
    # Header stamps and the first column may be different clocks, so both topics use the same one.
    both_stamped = stamps["stamp"] and (wrench_topic is None or stamps["wrench_stamp"])
    groups |= stamps if both_stamped else {key: [] for key in stamps}
    wanted = list(dict.fromkeys(name for own in groups.values() for name in own))
    columns = dict(zip(wanted, map(Column, locate(table.path, names, wanted, _REMEDY)), strict=True))
    batches = (
        _plotjuggler_batch(frame, groups, request.joints) for frame in table.read(columns, request.damage)
    )
    return to_frames(batches, request, wrench_topic)


def _plotjuggler_batch(frame: pl.DataFrame, groups: dict[str, list[str]], joints: tuple[str, ...]) -> Batch:
    """A row holds every series at one instant, with empty cells for those that have no sample then."""

    def has(key: str) -> pl.Expr:
        return pl.any_horizontal(pl.lit(False), *(pl.col(name).is_not_null() for name in groups[key]))

    def values(rows: pl.DataFrame, key: str) -> Floats:
        return rows[groups[key]].to_numpy() if groups[key] else np.empty((rows.height, 0))

    def times(rows: pl.DataFrame, key: str) -> tuple[Floats, Floats]:
        received, stamp = values(rows, "time")[:, 0], values(rows, key)
        return received, stamp[:, 0] + stamp[:, 1:].sum(axis=1) / 1e9 if groups[key] else received

    batch: Batch = []
    if (rows := frame.filter(has("wrench"))).height:
        batch.append(WrenchMessages(*times(rows, "wrench_stamp"), values(rows, "wrench")))
    for has_effort in (True, False):
        if (rows := frame.filter(has("position") & (has("effort") == has_effort))).height:
            position, velocity, effort = (values(rows, key) for key in _ARRAYS)
            effort = effort if has_effort else effort[:, :0]
            batch.append(
                JointMessages(
                    rows["row"].to_numpy(), *times(rows, "stamp"), joints, position, velocity, effort
                )
            )
    return batch
