"""A user's own table of body limits, in place of the built-in one."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from feeler.errors import CellError
from feeler.logs.damage import listing
from feeler.logs.sheets import open_sheet
from feeler.logs.write import table_writer
from feeler.people.areas import AREA_COUNT, BODY_AREAS, BUILT_IN_SOURCE, HEAD_AREAS, BodyArea

# Column: its unit, and a range wide enough for any study that still catches other units.
_COLUMNS = {
    "force": ("N", 1, 2000),
    "pressure": ("N/cm2", 5, 2000),
    "transient_factor": ("", 1, 5),
    "stiffness": ("N/mm", 1, 900),
    "mass": ("kg", 0.05, 200),
}
_FOR_PEOPLE = ("name", "region", "note", "notes", "comment", "comments", "remarks", "source", "")


@dataclass(frozen=True)
class LimitTable:
    """All 29 areas' limits.

    Attributes:
        source: Which figures came from the file.
        warnings: What a user should check.
    """

    areas: tuple[BodyArea, ...]
    source: str
    warnings: tuple[str, ...] = ()


def limits_in(path: str | None) -> LimitTable:
    """Return a user's table of limits, or the built-in one if they name none."""
    return read_limit_table(path) if path else LimitTable(BODY_AREAS, BUILT_IN_SOURCE)


def read_limit_table(path: str | PathLike[str]) -> LimitTable:
    """Return the limits in a CSV or Parquet table. Areas and columns that it lacks keep the built-in figures.

    Raises:
        FeelerError: The table is unreadable, or holds an impossible value.
    """
    path = Path(path)
    sheet = open_sheet(path, lambda name: name in ("area", *_COLUMNS))
    given = [name for name in _COLUMNS if name in sheet.names]
    unknown = [name for name in sheet.names if name not in ("area", *_COLUMNS, *_FOR_PEOPLE)]
    if unknown or not given:
        raise CellError(
            f"{path}: the header has {listing(unknown or sheet.headings)}. A table of limits has the column "
            f"area, any of {', '.join(_COLUMNS)}, and perhaps name, region and note. Remove the rest."
        )
    table = sheet.read({"area": {}} | {name: {_COLUMNS[name][0].lower(): 1.0} for name in given})
    table.refuse_gaps()
    areas, seen = list(BODY_AREAS), set()
    for place, row in enumerate(table.rows):
        number = table.columns["area"][place]
        if number not in range(1, AREA_COUNT + 1) or number in seen:
            raise CellError(f"{path}: row {row}: the area is {number:g}. Give 1 to {AREA_COUNT}, each once.")
        seen.add(number)
        values: dict[str, Any] = {name: float(table.columns[name][place]) for name in given}
        for name, value in values.items():
            unit, least, most = _COLUMNS[name]
            if not least <= value <= most and (name, value) != ("transient_factor", 0):
                raise CellError(
                    f"{path}: row {row}: '{name}' is {value:g}. "
                    f"Give {least:g} to {most:g} {unit or '(or 0, to forbid contact)'}."
                )
        if number in HEAD_AREAS and values.get("transient_factor"):
            raise CellError(f"{path}: row {row}: the head may not be touched. Set 'transient_factor' to 0.")
        built_in = areas[int(number) - 1]
        own = replace(built_in, **values)
        # A table that permits more than the standard does is not held to the standard's energy.
        areas[int(number) - 1] = replace(own, energy=None) if _energy(own) > _energy(built_in) else own
    source = path.name
    if len(seen) < AREA_COUNT or len(given) < len(_COLUMNS):
        source += (
            f" for {', '.join(given)} of {len(seen)} of the {AREA_COUNT} areas, and else the built-in table"
        )
    return LimitTable(tuple(areas), source, table.warnings)


def _energy(area: BodyArea) -> float:
    return (area.force * area.transient_factor) ** 2 / (2e3 * area.stiffness)


def write_limit_table(areas: tuple[BodyArea, ...], path: Path) -> None:
    """Write a table that `read_limit_table` reads."""
    headings = {"number": "area", "name": "name", "region": "region"} | {
        name: f"{name} [{unit}]" if unit else name for name, (unit, _, _) in _COLUMNS.items()
    }
    with table_writer(path) as append:
        append(
            {heading: np.array([getattr(area, key) for area in areas]) for key, heading in headings.items()}
        )
