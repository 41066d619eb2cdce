"""The rows of a text table, block by block: as whole lines, or cut into cells."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from feeler.arrays import Ints
from feeler.logs.damage import Damage
from feeler.logs.kinds import open_bytes
from feeler.logs.text_format import (
    COMMENT,
    ERROR_CELL,
    MAX_LINE,
    TextFormat,
    long_line_error,
    split,
)

_BLOCK_BYTES = 1 << 22
_ROWS_COMPARED = 20


class Block(NamedTuple):
    """Whole lines of `text`: the number of the first, and the place of each one's line break."""

    first_row: int
    text: bytes
    ends: Ints

    def head(self, lines: int) -> "Block":
        """Return at most so many lines from the start."""
        return Block(self.first_row, self.text[: self.ends[:lines][-1] + 1], self.ends[:lines])


def read_blocks(
    shape: TextFormat, damage: Damage, uses_last_column: bool = True, ends_in_load: bool = False
) -> Iterator[Block]:
    """Yield the lines below the header, one or more at a time, without a last one that may be cut."""
    row, before = 1, b""
    for text in _whole_lines(shape.path):
        if not text.endswith(b"\n"):
            last, above = text.decode(errors="replace"), before[-MAX_LINE:].decode(errors="replace")
            if (
                len(text) <= MAX_LINE
                and row > shape.skipped
                and not _is_whole(shape, last, above, uses_last_column)
                and not (ends_in_load and _declares_nothing_new(shape, last, above))
            ):
                damage.add("cut_row", [row])
                return
            text += b"\n"
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        if (long := np.diff(ends, prepend=-1) > MAX_LINE + 1).any():
            raise long_line_error(shape.path, row + int(long.argmax()))
        if (skip := max(shape.skipped + 1 - row, 0)) < len(ends):
            start = ends[skip - 1] + 1 if skip else 0
            before = text[start:]
            yield Block(row + skip, before, ends[skip:] - start)
        row += len(ends)


def _whole_lines(path: Path) -> Iterator[bytes]:
    """Yield runs of lines that end in LF, then what is left. Polars takes bytes, so nothing is decoded."""
    with open_bytes(path) as file:
        rest = file.read(3).removeprefix(BOM_UTF8)
        while len(rest) <= MAX_LINE + 1 and (more := file.read(_BLOCK_BYTES)):
            text = rest + more
            # A CR at the very end may be the first half of a CRLF.
            end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
            lines, rest = text[:end], text[end:]
            if lines:
                yield lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in lines else lines
    if rest:
        yield rest.replace(b"\r", b"\n")


def _is_whole(shape: TextFormat, last: str, before: str, uses_last_column: bool) -> bool:
    """Tell whether a last line with no line break has lost nothing that is used.

    A cut number is still a number. It counts as whole only with as many decimals as any above it, or as one
    more flag in a column of flags.
    """
    cells, width = split(last, shape.separator), len(shape.names)
    if not cells or last.lstrip().startswith("#"):
        return True
    if len(cells) < width:
        # Empty cells at the end of a row still show by their separators.
        return not uses_last_column and shape.separator != " " and last.count(shape.separator) >= width - 1
    if not uses_last_column or last.endswith((shape.separator, '"')):
        return True
    above = [split(line, shape.separator) for line in before.rsplit("\n", _ROWS_COMPARED)[-_ROWS_COMPARED:]]
    ends = [row[-1] for row in above if len(row) == len(cells)]
    if not ends:
        return False
    flags = {cell.lower() for cell in (*ends, cells[-1])} <= {"0", "1", "true", "false", "yes", "no"}
    return flags or _decimals(cells[-1]) >= max(1, *map(_decimals, ends))


def _declares_nothing_new(shape: TextFormat, last: str, before: str) -> bool:
    """Tell whether a last line has all its cells, and the last is empty or as above, which is "as before"."""
    cells, above = (split(line, shape.separator) for line in (last, before.rstrip("\n").rpartition("\n")[2]))
    if len(cells) < len(shape.names):
        return shape.separator != " " and last.count(shape.separator) >= len(shape.names) - 1
    return cells[-1:] == above[-1:]


def _decimals(cell: str) -> int:
    return len(re.sub("^[^.,]*[.,]?", "", cell))


def cells_of(block: Block, separator: str) -> pl.DataFrame:
    """Return `row` (the line's number) and `cells` (texts) for all but blank lines and comments."""
    lines = pl.DataFrame({"line": block.text.decode(errors="replace").split("\n")}).with_row_index(
        "row", block.first_row
    )
    line, escaped = pl.col("line"), f"\\x{ord(separator):02x}"
    if separator == " ":
        cells = line.str.extract_all(r'"[^"]*"|\S+')
    elif b'"' in block.text:
        cells = (line + separator).str.extract_all(f'(?: *"(?:[^"]|"")*")?[^{escaped}]*{escaped}')
    else:
        cells = line.str.split(separator)
    blank = line.str.contains(rf'^[\s"{escaped}]*$|{COMMENT}') & ~line.str.contains(ERROR_CELL)
    return lines.filter(~blank).select(
        pl.col("row").cast(pl.Int64),
        # Files that were joined have a byte-order mark at each seam.
        cells=cells.list.eval(pl.element().str.strip_chars(f' \t\xa0\ufeff"{separator}')),
    )
