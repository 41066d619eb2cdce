"""A cell file with every key of an assessment, a retimed motion and a curve, as format 1 has them."""

import tomllib
from pathlib import Path

import feeler

CELL = Path(__file__).with_name("cell_1_assessed.toml")


def test_an_assessed_cell_opens_whole_and_its_curve_finds_its_row():
    cell, stored = feeler.load_cell(CELL), tomllib.loads(CELL.read_text())

    def typed(table):
        return table.model_dump(mode="json", exclude_unset=True)

    for key in ("safety", "exposure", "scanner", "curtain"):
        assert typed(getattr(cell, key)) == stored[key]
    for key in ("exclusions", "measurements"):
        assert list(map(typed, getattr(cell, key))) == stored[key]
    assert typed(cell.phases[0]) == stored["phases"][0] | {"start": 0.6, "end": 4.6}  # On the retimed clock.
    result = feeler.assess(cell)
    (curve,) = result.measurements
    (row,) = [row for row in result.contacts if row.id == curve.contact]
    assert (row.obstacle, row.phase, curve.peak, curve.verdict) == ("fixture", "carrying", 120, "pass")
