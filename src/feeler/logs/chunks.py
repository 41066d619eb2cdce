"""From any reader's frames of plain columns to `Log` chunks, with damaged values marked and reported."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from feeler.files import printable
from feeler.logs.damage import Damage, listing
from feeler.logs.layouts import JOINT_FIELDS, MAP_REMEDY, WRENCH_COLUMNS, is_load, plain_names
from feeler.logs.load_check import LoadCheck
from feeler.logs.log import LOADS, Log
from feeler.logs.order import in_time_order
from feeler.logs.resampling import in_step
from feeler.logs.stamps import StampCheck
from feeler.robot.model import Robot

# No time in seconds and no signal in SI units is this large; such values are stray bytes.
_LARGEST = 1e11


def to_chunks(
    frames: Iterable[pl.DataFrame],
    robot: Robot,
    damage: Damage,
    rows: int,
    delays: Mapping[tuple[str, ...], float],
) -> Iterator[Log]:
    """Yield logs of 1 to `rows` samples from frames of `row` and plain columns. The last has the findings.

    `delays` are the times [s] by which some columns are late.
    """
    joint_count, last = robot.joint_count, None
    stamps, loads = StampCheck(damage), LoadCheck(robot, damage)
    ordered = in_time_order(_marked(_without_empty_velocity(frames, joint_count), damage), damage)
    for frame in in_step(ordered, delays) if delays else ordered:
        stamps.see(frame)
        loads.see(frame)
        for part in frame.iter_slices(rows):
            if last is not None:
                yield last
            last = _as_log(part, joint_count, printable(damage.path))
    if last is None:
        raise damage.refusal("has no samples. Check that the recording ran.")
    stamps.finish()
    loads.finish()
    yield replace(last, findings=damage.findings())


def _without_empty_velocity(frames: Iterable[pl.DataFrame], joint_count: int) -> Iterator[pl.DataFrame]:
    """Drivers with no velocity leave it empty, or fill it with NaN. The first frame decides."""
    names, empty = list(plain_names("dq", joint_count)), None
    for frame in frames:
        if empty is None:
            empty = names[0] in frame.columns and bool(np.isnan(frame[names].to_numpy()).all())
        yield frame.drop(names) if empty else frame


def _marked(frames: Iterable[pl.DataFrame], damage: Damage) -> Iterator[pl.DataFrame]:
    """Turn unusable values into NaN, and refuse a log in which a needed column has nothing else."""
    unseen: list[str] | None = None
    for frame in frames:
        if "contact" in frame.columns:
            frame = frame.with_columns(pl.col("contact").fill_null(0.0))
        frame = frame.with_columns(pl.col(name).fill_null(np.nan) for name in frame.columns if is_load(name))
        names = [name for name in frame.columns if name != "row"]
        if unseen is None:
            unseen = [
                name for name in names if name not in (*WRENCH_COLUMNS, "contact") and not is_load(name)
            ]
        if damaged := [name for name in names if not _is_sound(frame[name])]:
            frame = _mark(frame, damaged, damage)
        unseen = [name for name in unseen if name in damaged and frame[name].is_nan().all()]
        yield frame
    if unseen and "t" in unseen:
        raise damage.refusal(f"no row has a time in seconds. If it is in ms, µs or ns, {MAP_REMEDY}.")
    if unseen:
        raise damage.refusal(f"no row has a value for {listing(unseen)}. Record it, or leave it out.")


def _is_sound(column: pl.Series) -> bool:
    largest = np.fmax if is_load(column.name) else np.maximum
    return bool(largest.reduce(np.abs(column.to_numpy()), initial=0.0) < _LARGEST)


def _is_damaged(name: str) -> pl.Expr:
    # Polars takes NaN for larger than any number.
    too_large = (pl.col(name).abs() >= _LARGEST).fill_null(True)
    return too_large & pl.col(name).is_not_nan() if is_load(name) else too_large


def _mark(frame: pl.DataFrame, names: list[str], damage: Damage) -> pl.DataFrame:
    values = pl.col(names)
    news = frame.select("row", *map(_is_damaged, names))
    news = news.filter(pl.any_horizontal(values) & ~pl.col("row").is_in(list(damage.blanked)))
    damage.add("damaged_value", news["row"], [name for name in names if news[name].any()])
    frame = frame.with_columns(pl.when(values.abs() < _LARGEST).then(values).otherwise(np.nan))
    damage.blanked.clear()
    # A row with no time, such as a row of totals, is no sample.
    return frame.with_columns(
        pl.when(pl.col("t").is_not_nan()).then(pl.exclude("row")).otherwise(np.nan).name.keep()
    )


def _as_log(frame: pl.DataFrame, joint_count: int, name: str) -> Log:
    groups = {key: plain_names(key, joint_count) for key in (*JOINT_FIELDS, "base_wrench", *LOADS)}
    arrays = {
        key: frame[list(names)].to_numpy(order="c", writable=True)
        for key, names in groups.items()
        if names[0] in frame.columns
    }
    arrays |= {key: arrays[key][:, 0] for key in ("payload_mass", "tool_contact") if key in arrays}
    if "contact" in frame.columns:
        # A damaged mark counts as a touch, so that calibration leaves the sample out.
        arrays["contact"] = frame["contact"].to_numpy() != 0
    return Log(t=frame["t"].to_numpy(writable=True), name=name, findings=(), column_map={}, **arrays)
