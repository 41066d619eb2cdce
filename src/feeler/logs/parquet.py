"""Parquet tables, read in slices."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from feeler.errors import LogError
from feeler.logs.damage import Damage
from feeler.logs.layouts import FLAG_COLUMNS, MAX_COLUMNS, TRUTH, Column, is_load, unreadable
from feeler.logs.stamps import check_single_precision

_BLOCK_ROWS = 1 << 17
_ROWS_PROBED = 100
_LONGEST_LIST = 256  # A longer one is an image or a scan.


class ParquetTable:
    """A `LogTable` in Parquet. The places of its lists come last, so that each column keeps its number."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._scanning() as table:
            schema = table.collect_schema()
            self._cells = [(pl.nth(place), kind) for place, kind in enumerate(schema.dtypes())]
            names = [name.strip() for name in schema.names()]
            for place, kind in enumerate(schema.dtypes()):
                if isinstance(kind, pl.List | pl.Array) and kind.inner.is_numeric():
                    values = pl.nth(place).cast(pl.List(kind.inner))
                    lengths = table.head(_ROWS_PROBED).select(values.list.len()).collect().to_series()
                    width = int(
                        np.bincount(lengths.clip(0, _LONGEST_LIST + 1).fill_null(0), minlength=1).argmax()
                    )
                    # In a list of another length, no value is known to be in its place.
                    whole = pl.when(values.list.len() == width).then(values)
                    for n in range(width if width <= _LONGEST_LIST else 0):
                        names.append(f"{names[place]}[{n}]")
                        self._cells.append((whole.list.get(n, null_on_oob=True), kind.inner))  # type: ignore[arg-type]
        if len(names) > MAX_COLUMNS:
            raise LogError(f"{path}: has more than the limit of {MAX_COLUMNS} columns. Export fewer.")
        self.names = tuple(names)

    @property
    def kinds(self) -> list[pl.DataType]:
        """What each column holds."""
        return [kind for _, kind in self._cells]

    def read(self, columns: Mapping[str, Column], damage: Damage) -> Iterator[pl.DataFrame]:
        """Yield frames of `row` (counted from 1) and the `columns`."""
        numbers = [self._number(name, column) for name, column in columns.items()]
        with self._scanning() as table:
            for start in range(0, table.select(pl.len()).collect().item(), _BLOCK_ROWS):
                frame = table.slice(start, _BLOCK_ROWS).select(numbers).collect()
                if "t" in columns and self._cells[columns["t"].place][1] == pl.Float32:
                    check_single_precision(frame["t"], damage)
                yield frame.with_columns(row=np.arange(start + 1, start + 1 + frame.height))

    def _number(self, name: str, column: Column) -> pl.Expr:
        values, kind = self._cells[column.place]
        if name == "t" and isinstance(kind, pl.Datetime | pl.Duration):
            return (
                values.cast(pl.Int64).alias(name) / {"ms": 1e3, "us": 1e6, "ns": 1e9}[kind.time_unit or "us"]
            )
        if not (kind.is_numeric() or kind in (pl.Boolean, pl.String, pl.Null)):
            raise LogError(
                f"{self.path}: column {column.place + 1} holds {kind}. Store one number in each cell."
            )
        if kind == pl.String and name in FLAG_COLUMNS:
            values = values.str.to_lowercase().replace(TRUTH)
        is_given = values != "" if kind == pl.String and is_load(name) else values.is_not_null()
        numbers = pl.when(is_given).then(values.cast(pl.Float64, strict=False).fill_null(unreadable(name)))
        return numbers.alias(name) / column.per_si

    @contextmanager
    def _scanning(self) -> Iterator[pl.LazyFrame]:
        try:
            # Polars takes no path that is not UTF-8, but any open file.
            with self.path.open("rb") as file:
                yield pl.scan_parquet(file)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as cause:
            reason = str(cause).partition("\n")[0][:200]
            raise LogError(
                f"{self.path}: is a cut or damaged Parquet file ({reason}). Copy or export it again."
            ) from cause
