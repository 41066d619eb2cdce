"""The shape of a text table, from its first lines: the separator, the header and where the data start."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO

from feeler.errors import LogError
from feeler.logs.kinds import open_bytes
from feeler.logs.layouts import MAX_COLUMNS

MAX_LINE = 250_000
MAX_TITLE_ROWS = 100
_LONGEST_NUMBER = 400  # The largest float, written out, and its decimals.

# In order of precedence: a comma may be a decimal mark, and a space may be padding.
_SEPARATORS = (";", "\t", ",", "|", " ")
# A spreadsheet's #N/A or #REF! is a damaged value, not a comment.
COMMENT, ERROR_CELL = r"^\s*#", r"^#(N/A|[A-Z/0]+[!?])"
NUMBER = re.compile(r"[+−-]?((\d+([.,]\d+|\.)?|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)


@dataclass(frozen=True)
class TextFormat:
    """How a text table is laid out.

    Attributes:
        separator: One character; a space stands for any run of spaces and tabs.
        names: One for each column; empty if there is no header.
        skipped: The number of lines before the data.
        titles: The numbers of those among them that are neither blank nor a header whose names are used.
    """

    path: Path
    separator: str
    names: tuple[str, ...]
    skipped: int
    titles: tuple[int, ...] = ()


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a table. A byte that is not UTF-8 spoils only its own cell, which is then reported by row."""
    with open_bytes(path) as file, TextIOWrapper(file, encoding="utf-8-sig", errors="replace") as text:
        yield text


def long_line_error(path: Path, row: int) -> LogError:
    """Return the refusal of a line that is past the limit."""
    return LogError(f"{path}: row {row} is longer than the limit of {MAX_LINE} bytes. Is it a log?")


def second_header_error(path: Path, row: int) -> LogError:
    """Return the refusal of two different tables in one file."""
    return LogError(f"{path}: row {row} is a second header, with other columns. Split the file there.")


def split(line: str, separator: str) -> list[str]:
    """Return the cells of one line, without quotes, padding or empty cells at its end."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:
        return []
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_header(path: Path, fit: Callable[[Sequence[str]], int]) -> TextFormat:
    """Return the shape of a table whose header is the line to which `fit` gives the highest count.

    If no line fits at all, the names are those of the first widest line, for the caller's message.
    """
    lines = _head(path)
    best = widest = TextFormat(path, ",", (lines[0].strip(),), 1)
    best_fit = 0
    for row, line in enumerate(lines, 1):
        # Once the data have begun, a header further down must not hide them.
        if best_fit > 2 and _count_numbers(split(line, best.separator)) > 2:
            break
        for separator in _SEPARATORS:
            if separator in line:
                # NumPy's savetxt writes the header as a comment.
                names = split(line.lstrip("# "), separator)
                if len(names) > MAX_COLUMNS:
                    raise _too_wide(path, row)
                shape = TextFormat(path, separator, tuple(names), row, _written(lines[: row - 1]))
                if (count := fit(names)) > best_fit:
                    best, best_fit = shape, count
                widest = max(widest, shape, key=lambda shape: len(shape.names))
    if best_fit:
        return best
    _refuse_binary(path, lines)
    return widest


def find_numbers(path: Path, sparse_width: int = 0) -> TextFormat:
    """Return the shape of a table whose columns go by number: the data start at the first row of numbers.

    Empty cells at a row's end count as columns only up to `sparse_width`.
    """
    lines = [
        "" if re.match(COMMENT, line) and not re.match(ERROR_CELL, line) else line for line in _head(path)
    ]
    tables: dict[str, list[list[str]]] = {separator: [] for separator in _SEPARATORS}
    for row, line in enumerate(lines, 1):
        for separator, table in tables.items():
            table.append(cells := split(line, separator))
            if cells and separator != " ":
                cells += [""] * (min(sparse_width, line.count(separator) + 1) - len(cells))
            if len(table[-1]) > MAX_COLUMNS:
                raise _too_wide(path, row)
    separator = max(tables, key=lambda separator: sum(map(_count_numbers, tables[separator])))
    widths: Counter[int] = Counter()
    for cells in tables[separator]:
        widths[len(cells)] += _count_numbers(cells)
    width = max(widths, key=widths.__getitem__)
    for skipped, cells in enumerate(tables[separator]):
        # A data frame with no column names is saved with the header 0, 1, 2...
        counts_columns = [cell for cell in cells if cell] == list(
            map(str, range(width - (cells[:1] == [""])))
        )
        if (
            len(cells) == width
            and _count_numbers(cells) >= min(2, width) > 0
            and not (counts_columns and width > 1)
        ):
            above = tables[separator][skipped - 1] if skipped else []
            names = above if len(above) == width and not _count_numbers(above) else [""] * width
            return TextFormat(path, separator, tuple(names), skipped, _written(lines[:skipped]))
    _refuse_binary(path, lines)
    raise LogError(
        f"{path}: has no row of numbers in its first {MAX_TITLE_ROWS} lines. Is it the right file?"
    )


def _head(path: Path) -> list[str]:
    lines: list[str] = []
    with open_text(path) as file:
        while len(lines) <= MAX_TITLE_ROWS and (line := file.readline(MAX_LINE + 1)):
            lines.append(line.removesuffix("\n"))
            if len(lines[-1]) > MAX_LINE:
                raise long_line_error(path, len(lines))
    if not any(line.strip() for line in lines):
        raise LogError(
            f"{path}: is empty, or starts with over {MAX_TITLE_ROWS} blank lines. Check the recorder."
        )
    return lines


def _written(lines: Sequence[str]) -> tuple[int, ...]:
    return tuple(row for row, line in enumerate(lines, 1) if line.strip("".join(_SEPARATORS)))


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(NUMBER.fullmatch(cell[:_LONGEST_NUMBER]) is not None for cell in cells)


def _too_wide(path: Path, row: int) -> LogError:
    return LogError(f"{path}: row {row} has more than the limit of {MAX_COLUMNS} columns. Export fewer.")


def _refuse_binary(path: Path, lines: Sequence[str]) -> None:
    if any("\0" in line or "\ufffd" in line for line in lines):
        raise LogError(
            f"{path}: is not UTF-8 text, nor in a binary format that feeler knows. Export the signals as CSV "
            "in UTF-8, or as Parquet."
        )
