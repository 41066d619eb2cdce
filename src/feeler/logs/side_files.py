"""Signals that a column map takes from other files, or with clocks of their own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from feeler.arrays import Floats
from feeler.errors import LogError
from feeler.logs.column_map import ClockTable, ColumnMap, Signal
from feeler.logs.damage import Damage
from feeler.logs.kinds import BAGS, kind_of
from feeler.logs.layouts import TIME_NAMES, count_known
from feeler.logs.order import MAX_DISORDER
from feeler.logs.resampling import is_held, longest_step, resample
from feeler.logs.selection import Selection, bare_names
from feeler.logs.tables import open_table
from feeler.logs.text_format import TextFormat, find_header, find_numbers
from feeler.logs.units import TIME_UNITS, plain_unit, split_unit
from feeler.robot.model import Robot

_SLOWEST_STEP = 1 / 68  # [s], as `check` asks of a log by default.
_OTHER_UNIT = 300  # A step of so many of the log's is one in a finer unit.
_UNMATCHED_TIME = 1.0  # [s] by which two recorders may start or stop apart without a word.


def find_file(name: str | None, log: Path, map_path: Path) -> Path:
    """Return the file that a map names: beside the log, or else beside the map. None is the log itself."""
    if name is None:
        return log
    name = name.replace("{stem}", log.stem)
    places = [(log if log.is_dir() else log.parent) / name, log.parent / name, map_path.parent / name]
    found = next((place for place in places if place.exists()), places[0])
    return log if found.resolve() == log.resolve() else found


def shape_for(path: Path, references: Sequence[int | str]) -> TextFormat:
    """Return the shape of a text table in which a map names these columns, or none."""
    if not references and _known((shape := find_header(path, _known)).names):
        return shape
    if not (wanted := {one.lower() for one in references if isinstance(one, str)}):
        return find_numbers(path)
    return find_header(
        path, lambda names: len(wanted.intersection(one.lower() for one in (*names, *_spellings(names))))
    )


def _known(names: Sequence[str]) -> int:
    return count_known(bare_names(names))


def _spellings(names: Iterable[str]) -> Iterator[str]:
    """Yield the shorter names that a map may use for headings: without a unit, or a place in a list."""
    for name in names:
        yield from (split_unit(name)[0], name.rpartition("[")[0])


class SideFile:
    """Signals from one table, held whole, and joined to the log by their clock or row by row.

    Attributes:
        units: As in `Selection`.
    """

    def __init__(
        self, path: Path, signals: Mapping[str, Signal], main: Selection, column_map: ColumnMap, robot: Robot
    ) -> None:
        self._damage = Damage(path)
        self._t: Floats | None = None
        if (kind := kind_of(path)) in BAGS:
            raise LogError(
                f"{path}: is a ROS bag. Name it as the log, and the other files in the column map."
            )
        clock = next((signal.time for signal in signals.values() if signal.time), None)
        references = [one for signal in signals.values() for one in signal.references]
        references += [clock.column] if clock and clock.column else []
        selection = Selection(
            open_table(path, kind, lambda path: shape_for(path, references)), column_map, robot
        )
        if not signals:  # It is the file of the log's time.
            clock = column_map.time
        for name, signal in signals.items():
            selection.add_named(name, signal)
        guessed = None if clock else _like_the_logs(selection, main)
        if guessed and selection.find([guessed.column or 1])[0] in selection.places.values():
            guessed = None
        if chosen := clock or guessed:
            is_alone = not (signals or chosen.column) and len(selection.table.names) == 1
            chosen = chosen.model_copy(update={"column": 1}) if is_alone else chosen
            selection.add_clock(chosen, None, f"{next(iter(signals))}.time" if signals else "time")
        if not (frames := list(selection.frames(self._damage))):
            raise self._damage.refusal("has no samples. Check that the recording ran.")
        self._frame, self.units = self._reported(pl.concat(frames)), selection.units
        if signals and chosen:
            self._set_clock(is_guess=guessed is not None and isinstance(guessed.column, int))

    def _reported(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return a frame without `row`, once its missing values are reported by this file's own rows."""
        names = [name for name in frame.columns if name != "row" and not is_held(name)]
        missing = {name: ~np.isfinite(frame[name].to_numpy()) for name in names}
        rows = {
            row for flags in missing.values() for row in frame["row"].filter(flags)
        } - self._damage.blanked
        self._damage.add("damaged_value", sorted(rows), [name for name in names if missing[name].any()])
        return frame.drop("row")

    def _set_clock(self, is_guess: bool) -> None:
        frame = self._frame.filter(pl.col("t").is_finite())
        t = frame["t"].to_numpy()
        steps = np.diff(t)
        if is_guess and ((steps > 0).sum() < 0.9 * len(steps) or self._counts_rows(t)):
            self._frame = self._frame.drop("t")
            return
        if not len(t) or (steps < -MAX_DISORDER).any():
            raise self._damage.refusal(
                "its time is missing, or runs backwards. Split the file where its clock was set back."
            )
        frame = frame.sort("t", maintain_order=True)
        self._t, self._frame = frame["t"].to_numpy(), frame.drop("t")

    def _counts_rows(self, t: Floats) -> bool:
        cells = t * TIME_UNITS[plain_unit(self.units["time"][0])]
        return bool(np.allclose(np.diff(cells), 1) and cells[:1].sum() <= 1)

    def join(self, frames: Iterable[pl.DataFrame], damage: Damage) -> Iterator[pl.DataFrame]:
        """Yield the log's frames with this file's columns added."""
        damage.include(self._damage)
        return self._by_row(frames, damage) if self._t is None else self._by_time(frames, damage)

    def _by_row(self, frames: Iterable[pl.DataFrame], damage: Damage) -> Iterator[pl.DataFrame]:
        done = 0
        for frame in frames:
            if (done := done + frame.height) <= self._frame.height:
                yield frame.hstack(self._frame[done - frame.height : done])
        if done != self._frame.height:
            raise LogError(
                f"{self._damage.path}: has {self._frame.height} samples and {damage.path} has {done}, so "
                "they cannot be joined row by row. In the column map, give the signal its own clock: "
                '`time = { column = 1, unit = "s" }`, or `time = { rate = 100 }`.'
            )

    def _by_time(self, frames: Iterable[pl.DataFrame], damage: Damage) -> Iterator[pl.DataFrame]:
        t, name = self._t, self._damage.path
        assert t is not None
        longest, is_measured = longest_step(t), not all(map(is_held, self._frame.columns))
        first, last, step = np.inf, -np.inf, float(np.median(np.diff(t))) if len(t) > 1 else 0.0
        is_other_unit = False
        for frame in frames:
            times = frame["t"].to_numpy()
            if len(timed := times[np.isfinite(times)]) > 1:
                first, last = min(first, np.quantile(timed, 0.002)), max(last, np.quantile(timed, 0.998))
                is_other_unit |= bool(step > _OTHER_UNIT * np.median(np.diff(timed)) > 0)
                if is_measured and step > max(_SLOWEST_STEP, 1.5 * np.median(np.diff(timed))):
                    damage.remark(
                        "slow_file",
                        f"{name} has only {1 / step:.3g} samples a second. Straight lines between them hide "
                        "hits. Record it as fast as the positions.",
                    )
            values, is_known = resample(self._frame, t, times, longest)
            if (kept := is_known | np.isnan(times)).any():
                yield frame.hstack(values).filter(kept)
        spans = f"{name} runs from {t[0]:.2f} to {t[-1]:.2f} s, and the log from {first:.2f} to {last:.2f} s"
        remedy = "If its clock is another, give the signal a `time` with its own `unit` and `offset`."
        if t[0] > last or (is_measured and (t[-1] < first or is_other_unit)):
            raise damage.refusal(f"{spans}. {remedy}")
        if is_measured and max(abs(t[0] - first), abs(t[-1] - last)) > _UNMATCHED_TIME + 0.004 * (
            last - first
        ):
            damage.remark("unmatched_time", f"{spans}. Only the time that both have is read. {remedy}")


def _like_the_logs(selection: Selection, main: Selection) -> ClockTable | None:
    """Return a clock like the log's own, if the table has a column of that name or in that place."""
    if "t" not in main.places:
        return None
    clock, names = main.column_map.time or ClockTable(), bare_names(selection.table.names)
    wanted = {split_unit(main.table.names[main.places["t"]])[0].lower(), *TIME_NAMES} - {""}
    named = [place for place, name in enumerate(names) if name.lower() in wanted]
    if named:
        heading = selection.table.names[named[0]]
        unit = None if split_unit(heading)[1] else main.units["time"][0]
        return clock.model_copy(update={"column": heading, "unit": unit})
    if isinstance(clock.column, int) and clock.column <= len(names):
        return clock
    # One column more than the signals need is most likely a clock, and comes first.
    has_spare = len(names) == len(selection.places) + 1 and not split_unit(selection.table.names[0])[1]
    return clock.model_copy(update={"column": 1, "unit": main.units["time"][0]}) if has_spare else None
