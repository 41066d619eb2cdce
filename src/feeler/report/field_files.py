"""A scanner's fields as files: vertices in CSV, outlines in DXF, and a picture in SVG."""

from pathlib import Path
from types import ModuleType

import numpy as np

from feeler.errors import OutputError, SettingError, installing
from feeler.files import replacing
from feeler.logs.write import table_writer
from feeler.robot.geometry import upright_rotation
from feeler.safety.assessing.assessment import CellAssessment
from feeler.safety.cell import Cell
from feeler.safety.fields import import_shapely

_DXF_COLOURS = {"swept": 5, "stop": 1, "reduced": 30, "reduced_stop": 6, "obstacles": 8, "base": 7}
_MILLIMETRES = 4  # DXF's number for that unit.


def check_field_file(cell: Cell, path: Path) -> None:
    """Before any work, refuse a file of fields that cannot be written."""
    if cell.scanner is None:
        raise SettingError(f"{cell.files[0]}: has no [scanner], so there are no fields for {path}. Add it.")
    if path.suffix.lower() not in (".csv", ".dxf", ".svg"):
        raise OutputError(f"{path}: the format is told from the name. End it in .csv, .dxf or .svg.")
    if path.suffix.lower() == ".dxf":
        _import_ezdxf()


def write_fields(result: CellAssessment, path: Path) -> None:
    """Write the fields by the suffix of `path`: CSV in metres, DXF in millimetres, or SVG."""
    check_field_file(result.cell, path)
    if path.suffix.lower() == ".csv":
        with table_writer(path) as append:
            for name, field in result.fields.items():
                x, y = field.polygon.T
                append({"field": np.full(len(x), name), "x [m]": x, "y [m]": y})
        return
    from feeler.report.cell_views import floor_plan

    with replacing(path) as scratch:
        if path.suffix.lower() == ".svg":
            scratch.write_text(floor_plan(result, 700).svg(), encoding="utf-8")
        else:
            _write_dxf(result, scratch)


def _write_dxf(result: CellAssessment, path: Path) -> None:
    """Write a closed polyline for each field on a layer of its name, and the obstacles and the base."""
    from feeler.report.cell_views import outlines

    document, shapely = _import_ezdxf().new(units=_MILLIMETRES), import_shapely()
    for name, colour in _DXF_COLOURS.items():
        document.layers.add(name, color=colour)
    polygons = [(name, field.polygon) for name, field in result.fields.items()]
    level = upright_rotation(result.cell.robot.gravity)[:2]
    for obstacle in result.cell.obstacles:
        pieces = [shapely.Polygon(own).buffer(1e-5, quad_segs=1) for own in outlines(obstacle, level)]
        whole = shapely.union_all(pieces).simplify(1e-3)
        polygons += [("obstacles", np.array(own.exterior.coords)[:-1]) for own in shapely.get_parts(whole)]
    space = document.modelspace()
    for layer, polygon in polygons:
        space.add_lwpolyline((1e3 * polygon).round(1).tolist(), close=True, dxfattribs={"layer": layer})
    space.add_circle((0, 0), 50, dxfattribs={"layer": "base"})
    space.add_line((0, 0), (200, 0), dxfattribs={"layer": "base"})
    document.saveas(path)


def _import_ezdxf() -> ModuleType:
    try:
        import ezdxf
    except ImportError as cause:
        raise SettingError(f"A DXF file needs ezdxf. {installing('fields')}") from cause
    return ezdxf
