"""Small tables of numbers that users write or export: limits, force curves, trajectories and poses."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from feeler.arrays import Floats, Ints
from feeler.errors import CellError
from feeler.files import reading
from feeler.logs.damage import Damage, listing
from feeler.logs.kinds import kind_of
from feeler.logs.layouts import Column
from feeler.logs.parquet import ParquetTable
from feeler.logs.text_format import TextFormat, find_header, open_text, split
from feeler.logs.text_numbers import read_numbers

MAX_BYTES = 300_000_000

_WITH_UNIT = re.compile(r"(.*?)\s*[\[(]([^\[\]()]*)[\])]")
_SYNONYMS = {"time": "t", "timestamp": "t"}
SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3}


def split_heading(heading: str) -> tuple[str, str]:
    """Return a heading's name, in lower case and with underscores, and the unit in its brackets, if any."""
    match = _WITH_UNIT.fullmatch(heading.strip())
    name, unit = match.groups() if match else (heading, "")
    name = re.sub(r"[\s.\-]+", "_", name.strip().lower())
    return _SYNONYMS.get(name, name), unit.strip().lower().replace("²", "2").replace("^", "")


@dataclass(frozen=True)
class Numbers:
    """Columns of a table, by name. A cell that is empty or not a number is NaN.

    Attributes:
        rows: (rows,) each one's number in the file.
        warnings: What a user should check.
    """

    path: Path
    rows: Ints
    columns: Mapping[str, Floats]
    warnings: tuple[str, ...] = ()

    def refuse_gaps(self, *names: str) -> None:
        """Raise `CellError` unless these columns, or by default all, are finite numbers throughout."""
        for name in names or self.columns:
            if (bad := ~np.isfinite(self.columns[name])).any():
                raise CellError(
                    f"{self.path}: row {self.rows[bad.argmax()]}: '{name}' is empty or not a number, or the "
                    "row has the wrong number of cells. Write one bare number in each cell."
                )

    def elapsed(self) -> Floats:
        """Return the column `t` from 0; raise `CellError` unless it has two rows or more and always rises."""
        self.refuse_gaps("t")
        t = self.columns["t"]
        if len(t) < 2:
            raise CellError(f"{self.path}: has one row. Give at least two, at different times.")
        if (bad := np.diff(t) <= 0).any():
            at = int(bad.argmax())
            raise CellError(
                f"{self.path}: row {self.rows[at + 1]}: the time {t[at + 1]:g} is not after {t[at]:g}. "
                "Sort the rows by time, remove repeats, and write the time with enough decimals."
            )
        return np.asarray(t - t[0])


@dataclass(frozen=True)
class Sheet:
    """A text or Parquet table whose header is known and whose rows are not yet read."""

    path: Path
    headings: tuple[str, ...]
    shape: TextFormat | None

    @property
    def names(self) -> list[str]:
        """The headings, as `split_heading` gives them."""
        return [split_heading(heading)[0] for heading in self.headings]

    def read(self, wanted: Mapping[str, Mapping[str, float]]) -> Numbers:
        """Return the `wanted` columns. Each has the units that its heading may state, with their factors."""
        names, places, factors = self.names, {}, {}
        if missing := [name for name in wanted if name not in names]:
            raise CellError(
                f"{self.path}: the header has no column {listing(missing)}; it has "
                f"{listing(self.headings, 24)}. Add or rename it."
            )
        for name, units in wanted.items():
            if names.count(name) > 1:
                raise CellError(f"{self.path}: two columns are named {name}. Remove or rename one.")
            places[name] = names.index(name)
            unit = split_heading(self.headings[places[name]])[1]
            if unit and unit not in units:
                raise CellError(
                    f"{self.path}: the unit in '{listing([self.headings[places[name]]])}' is not read. "
                    f"Use {' or '.join(units) or 'none'}."
                )
            factors[name] = units.get(unit, 1.0)
        # The readers keep some names, such as "row", for themselves.
        frame, warnings = self._frame({f"_{place}": place for place in places.values()})
        columns = {name: frame[f"_{place}"].to_numpy() * factors[name] for name, place in places.items()}
        return Numbers(self.path, frame["row"].to_numpy(), columns, warnings)

    def _frame(self, places: dict[str, int]) -> tuple[pl.DataFrame, tuple[str, ...]]:
        warnings, damage = [], Damage(self.path)
        if self.shape is None:
            columns = {name: Column(place) for name, place in places.items()}
            frames = list(ParquetTable(self.path).read(columns, damage))
        else:
            frames = list(read_numbers(self.shape, places, damage))
            if any(finding.kind == "cut_row" for finding in damage.findings()):
                frames.append(_last_row(self.shape, places))
                warnings.append(
                    f"{self.path}: the last row has no line break. Check that it is not cut short."
                )
        if not frames:
            raise CellError(f"{self.path}: has a header and no rows. Is it the right file?")
        return pl.concat(frames, how="diagonal_relaxed"), tuple(warnings)


def _last_row(shape: TextFormat, places: dict[str, int]) -> pl.DataFrame:
    """Return a last row that a log would drop as cut: people often type tables without a final line break."""
    with open_text(shape.path) as file:
        lines = file.readlines()
    cells = split(lines[-1], shape.separator)
    whole = len(cells) == len(shape.names)
    texts = pl.DataFrame({name: [cells[place] if whole else ""] for name, place in places.items()})
    numbers = pl.all().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return texts.select(numbers, row=pl.lit(len(lines)))


def open_sheet(path: Path, is_known: Callable[[str], bool]) -> Sheet:
    """Return a table whose header is the line with the most names for which `is_known` holds."""
    with reading(path, CellError):
        if not path.is_file():
            raise CellError(f"{path}: is not a file. Check the path.")
        if path.stat().st_size > MAX_BYTES:
            raise CellError(f"{path}: is larger than the limit of {MAX_BYTES / 1e6:g} MB. Export less.")
    if (kind := kind_of(path, CellError)) == "parquet":
        return Sheet(path, ParquetTable(path).names, None)
    if kind != "text":
        raise CellError(f"{path}: is in the format {kind}. Here, give a table as CSV or Parquet.")

    def fit(headings: Sequence[str]) -> int:
        return sum(is_known(split_heading(heading[:200])[0]) for heading in headings)

    shape = find_header(path, fit)
    return Sheet(path, shape.names, shape)
