"""The rows of a text table, block by block, as cells or as numbers."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from feeler.errors import LogError
from feeler.logs.damage import Damage, listing
from feeler.logs.text_shape import MAX_LINE, Shape, long_line_error, open_text, split

_BLOCK_CHARACTERS = 1 << 22
_ROWS_COMPARED = 20
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def read_cells(shape: Shape, damage: Damage) -> Iterator[pl.DataFrame]:
    """Yield frames of `row` (the line's number) and `cells` (a list of text), for rows of any length."""
    for first_row, text in _blocks(shape, damage, uses_last_column=True):
        yield _cells(shape, first_row, text)


def read_numbers(shape: Shape, places: Mapping[str, int], damage: Damage) -> Iterator[pl.DataFrame]:
    """Yield frames of `row` (the line's number) and the columns at `places`, counted from 0.

    An empty cell is null. One that is not a number is NaN, and so is each cell of a row of the wrong length.
    """
    started = False
    for first_row, text in _blocks(shape, damage, len(shape.names) - 1 in places.values()):
        frame = _tidy_numbers(shape, places, first_row, text)
        if frame is None:
            frame = _untidy_numbers(shape, places, _cells(shape, first_row, text), damage, started)
        if frame.height:
            started = True
            yield frame


def _blocks(shape: Shape, damage: Damage, uses_last_column: bool) -> Iterator[tuple[int, bytes]]:
    """Yield whole lines, with the number of the first."""
    row, before = shape.skipped + 1, ""
    with open_text(shape.path) as file:
        for _ in range(shape.skipped):
            file.readline()
        while text := file.read(_BLOCK_CHARACTERS) + file.readline(MAX_LINE + 1):
            if not text.endswith("\n"):
                text, end, last = text.rpartition("\n")
                text += end
                if len(last) > MAX_LINE:
                    raise long_line_error(shape.path, row + text.count("\n"))
                if _is_whole(shape, last, before + text, uses_last_column):
                    text += last + "\n"
                else:
                    damage.add("cut_row", [row + text.count("\n")])
                # A recorder may still be writing: what it adds now would start in the middle of a row.
                yield row, text.encode()
                return
            encoded = text.encode()
            yield row, encoded
            row, before = row + _count(encoded, "\n"), text[-MAX_LINE:]


def _count(text: bytes, character: str) -> int:
    # Several times as fast as bytes.count.
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))


def _is_whole(shape: Shape, last: str, before: str, uses_last_column: bool) -> bool:
    """Tell whether a last line with no line break has lost nothing that is used.

    A cut number is still a number, so it counts as whole only with as many decimals as any above it.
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
    return bool(ends) and _digits(cells[-1]) >= max(map(_digits, ends))


def _digits(cell: str) -> tuple[bool, int]:
    parts = re.split("[.,]", cell)
    return len(parts) > 1, len(parts[-1])


def _tidy_numbers(
    shape: Shape, places: Mapping[str, int], first_row: int, text: bytes
) -> pl.DataFrame | None:
    """Parse a block in one call, or return None if any row in it needs a closer look."""
    decimal_comma = shape.separator != "," and b"," in text
    if b'"' in text or b"#" in text or (decimal_comma and b"." in text):
        return None
    width, used = len(shape.names), set(places.values())
    try:
        frame = pl.read_csv(
            text,
            has_header=False,
            separator=shape.separator,
            quote_char=None,
            decimal_comma=decimal_comma,
            schema={str(place): pl.Float64 if place in used else pl.String for place in range(width)},
            columns=sorted(used | {width - 1}),
        )
    except pl.exceptions.PolarsError:
        return None
    # With no row short of its last cell, the total shows that none is too long.
    if any(frame.null_count().row(0)) or _count(text, shape.separator) != frame.height * (width - 1):
        return None
    rows = np.arange(first_row, first_row + frame.height)
    return pl.DataFrame({"row": rows} | {name: frame[str(place)] for name, place in places.items()})


def _cells(shape: Shape, first_row: int, text: bytes) -> pl.DataFrame:
    lines = pl.DataFrame({"line": text.decode().split("\n")}).with_row_index("row", first_row)
    line, separator = pl.col("line"), f"\\x{ord(shape.separator):02x}"
    if (long := lines.filter(line.str.len_chars() > MAX_LINE)).height:
        raise long_line_error(shape.path, long["row"][0])
    if shape.separator == " ":
        cells = line.str.extract_all(r'"[^"]*"|\S+')
    elif b'"' in text:
        cells = (line + shape.separator).str.extract_all(f'(?: *"(?:[^"]|"")*")?[^{separator}]*{separator}')
    else:
        cells = line.str.split(shape.separator)
    # A spreadsheet's #N/A or #REF! is a damaged value, not a comment.
    blank = line.str.contains(rf'^[\s"{separator}]*$|^\s*#') & ~line.str.contains(r"^#(N/A|[A-Z/0]+[!?])")
    return lines.filter(~blank).select(
        pl.col("row").cast(pl.Int64),
        cells=cells.list.eval(pl.element().str.strip_chars(f' \t\xa0"{shape.separator}')),
    )


def _untidy_numbers(
    shape: Shape, places: Mapping[str, int], rows: pl.DataFrame, damage: Damage, started: bool
) -> pl.DataFrame:
    cells, width = pl.col("cells"), len(shape.names)
    fits = rows.select((cells.list.len() >= width) & (cells.list.slice(width).list.join("") == ""))["cells"]
    if rows.height and not started and not fits.any():
        raise LogError(
            f"{shape.path}: row {rows['row'][0]} has {len(rows['cells'][0])} cells under {width} column "
            "names, and no row fits. Use one separator throughout; decimal commas need semicolons between cells."
        )
    damage.add("ragged_row", rows["row"].filter(~fits))
    texts = rows.select(
        "row",
        **{
            name: pl.when(fits).then(cells.list.get(place, null_on_oob=True)).otherwise(pl.lit("nan"))
            for name, place in places.items()
        },
    )
    if "contact" in places:
        texts = texts.with_columns(pl.col("contact").str.to_lowercase().replace(_TRUTH))
    _refuse_mixed_marks(shape, texts)
    text = pl.exclude("row")
    spelt = text.str.replace(",", ".", literal=True).str.replace("−", "-", literal=True)
    numbers = texts.with_columns(spelt.cast(pl.Float64, strict=False))
    if rows.height and not started:
        _refuse_text(shape, places, texts.filter(fits), numbers.filter(fits))
    return numbers.with_columns(
        pl.when(texts[name] != "").then(pl.col(name).fill_null(np.nan)) for name in places
    )


def _refuse_mixed_marks(shape: Shape, texts: pl.DataFrame) -> None:
    """Where both marks occur, one may group thousands, and 1.234 could mean either of two numbers."""
    examples = []
    for mark in ",.":
        marked = pl.exclude("row").str.contains(rf"^[+-]?[\d.,]*\d[{mark}]\d[\d.,eE+-]*$")
        found = texts.select("row", cell=pl.coalesce(pl.when(marked).then(pl.exclude("row")))).drop_nulls()
        if not found.height:
            return
        examples.append(f"{listing([found['cell'][0]])} in row {found['row'][0]}")
    raise LogError(
        f"{shape.path}: has numbers with commas ({examples[0]}) and with points ({examples[1]}). "
        "Save it with one decimal mark and no thousands separator."
    )


def _refuse_text(shape: Shape, places: Mapping[str, int], texts: pl.DataFrame, numbers: pl.DataFrame) -> None:
    """Refuse a row of units under the header, which may say degrees, and a column of anything but numbers."""
    if all(numbers[name][0] is None for name in places) and any(texts.drop("row").row(0)):
        raise LogError(
            f"{shape.path}: row {texts['row'][0]} holds text ({listing(texts.drop('row').row(0), 4)}) where "
            "numbers belong. Delete it; if it gives units other than SI, state them in a column map."
        )
    for name, place in places.items():
        written = texts.filter(pl.col(name) != "")
        if written.height and numbers[name].null_count() == numbers.height:
            raise LogError(
                f"{shape.path}: column {place + 1} holds no numbers: row {written['row'][0]} has "
                f"'{listing([written[name][0]])}'. Write bare numbers, with no unit, date or digit grouping."
            )
