"""Any file of rows and columns, behind one interface."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import polars as pl

from feeler.errors import LogError
from feeler.logs.damage import Damage
from feeler.logs.layouts import Column
from feeler.logs.parquet import ParquetTable
from feeler.logs.text_format import TextFormat
from feeler.logs.text_numbers import read_numbers


class LogTable(Protocol):
    """Columns whose names are known and whose rows are not yet read.

    A list or an array has one column for each place in it: `q[0]`, `q[1]` and so on. A column with no
    heading has an empty name.
    """

    @property
    def path(self) -> Path:
        """The file."""

    @property
    def names(self) -> tuple[str, ...]:
        """One for each column."""

    def read(self, columns: Mapping[str, Column], damage: Damage) -> Iterator[pl.DataFrame]:
        """Yield frames of `row` and the `columns`, each divided by its `per_si`. An empty cell is null."""


@dataclass(frozen=True)
class TextTable:
    """A `LogTable` in text."""

    shape: TextFormat

    @property
    def path(self) -> Path:
        """The file."""
        return self.shape.path

    @property
    def names(self) -> tuple[str, ...]:
        """One for each column."""
        return self.shape.names

    def read(self, columns: Mapping[str, Column], damage: Damage) -> Iterator[pl.DataFrame]:
        """Yield frames of `row`, which is the line's number, and the `columns`."""
        places = {name: column.place for name, column in columns.items()}
        to_si = [pl.col(name) / column.per_si for name, column in columns.items() if column.per_si != 1]
        for frame in read_numbers(self.shape, places, damage):
            yield frame.with_columns(to_si) if to_si else frame


@dataclass(frozen=True)
class MessageTable:
    """A `LogTable` of ROS messages, whose columns have the plain names. It can be read once."""

    path: Path
    names: tuple[str, ...]
    frames: Iterator[pl.DataFrame]

    def read(self, columns: Mapping[str, Column], damage: Damage) -> Iterator[pl.DataFrame]:
        """Yield frames of `row` and the `columns`."""
        chosen = {name: pl.col(self.names[place]) / per_si for name, (place, per_si) in columns.items()}
        return (frame.select("row", **chosen) for frame in self.frames)


def open_table(path: Path, kind: str, find_shape: Callable[[Path], TextFormat]) -> LogTable:
    """Return the table in a file of a `kind` that is no bag. Text is laid out as `find_shape` says."""
    if kind == "text":
        return TextTable(find_shape(path))
    if kind == "parquet":
        return ParquetTable(path)
    if kind in ("trc", "c3d"):
        raise LogError(
            f"{path}: is a person's motion, in {kind.upper()}. Give it as a `motion` in a cell file."
        )
    from feeler.logs.arrays import ArrayTable

    return ArrayTable(path, kind)
