"""A scanner's fields: polygons on the floor, around the space that arm and tool sweep.

They are seen from above. With an upright base, their x and y are the base frame's.
"""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from feeler.arrays import Floats
from feeler.errors import SettingError, installing
from feeler.people.body import STANDARD_SPEED
from feeler.robot.geometry import upright_rotation
from feeler.safety.cell import Cell
from feeler.safety.guards import Scanner
from feeler.safety.stopping import StopTable, braking
from feeler.safety.stretches import PathStretch, top_speed

_ARC_PIECES = 16  # In a quarter turn.
# A chord cuts inside its arc, and Shapely makes some half as long again as the others.
_CHORD = math.cos(1.5 * math.pi / (4 * _ARC_PIECES))
_SIMPLIFIED = 0.004  # m, by which an outline may move when it loses vertices.
_SLACK = 0.001  # m, for rounding, and for the arc that a point makes within a step.


@dataclass(frozen=True, eq=False)
class FloorField:
    """A polygon on the floor.

    Attributes:
        polygon: (vertices, 2), counter-clockwise; the last vertex joins the first [m].
        area: [m²].
        distance: S, the least from the polygon to the swept space [m].
        speed: The most that the arm's fastest point may have when a person enters [m/s].
        time: T, from then until the arm stands [s].
    """

    polygon: Floats
    area: float
    distance: float = 0.0
    speed: float = 0.0
    time: float = 0.0

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of `fields` in `feeler assess --json`."""
        return vars(self) | {"polygon": self.polygon.tolist()}


def import_shapely() -> ModuleType:
    """Return Shapely; raise `SettingError` if its extra is not installed."""
    try:
        import shapely
    except ImportError as cause:
        raise SettingError(f"Scanner fields need Shapely. {installing('fields')}") from cause
    return shapely  # type: ignore[no-any-return]


def stop_time(cell: Cell, speed: float) -> float:
    """Return the time [s] from a guard's signal until an arm at `speed` [m/s] stands: T_r + T_s."""
    return cell.safety.reaction_time + float(braking(cell.safety.deceleration, speed)[0])


def scanner_fields(cell: Cell, scanner: Scanner, stretches: list[PathStretch]) -> dict[str, FloorField]:
    """Return the `swept` space and the `stop` field, and any pair of `reduced` and `reduced_stop` fields.

    `stop` alone guards an arm at full speed. `reduced_stop` guards one at the reduced speed, and `reduced`
    is larger than that by the way that a person walks while the arm slows down.
    """
    swept, full, reduced = _swept_space(cell, stretches), top_speed(stretches), scanner.reduced_speed
    times = {"stop": (full, stop_time(cell, full))}
    if 0 < reduced < full:
        stops = cell.safety.deceleration
        # A table does not say how the speed falls, so slowing down may take as long as a stop.
        slowing = braking(stops, full if isinstance(stops, StopTable) else full - reduced)[0]
        times["reduced"] = full, scanner.switch_time + float(slowing) + stop_time(cell, reduced)
        times["reduced_stop"] = reduced, stop_time(cell, reduced)
    fields = {"swept": FloorField(*_outline(swept, 0.0))}
    for name, (speed, time) in times.items():
        distance = scanner.distance(time)
        fields[name] = FloorField(*_outline(swept, distance), distance, speed, scanner.response_time + time)
    return fields


def field_warnings(cell: Cell, scanner: Scanner, stretches: list[PathStretch]) -> list[str]:
    """Return what the polygons alone do not show."""
    found, upright = [], upright_rotation(cell.robot.gravity)
    if scanner.height > scanner.crawling_height:
        found.append(
            f"The scan plane is above {scanner.crawling_height:g} m, so by ISO 13855:{scanner.edition} a "
            "person can crawl under it. Lower it, or prevent that by other means."
        )
    if not np.allclose(upright, np.eye(3), atol=1e-3):
        x, y = (", ".join(f"{value:.3g}" for value in axis.round(3) + 0) for axis in upright[:2])
        found.append(
            f"The base is not upright. The fields are seen from above, with their x along ({x}) and their "
            f"y along ({y}) of the base frame."
        )
    if cell.floor is not None:
        lowest = min(
            (stretch.ends(capsule) @ upright[2]).min() - capsule.radius
            for stretch in stretches
            for capsule in stretch.arm.capsules
        )
        if lowest < cell.floor + scanner.height:
            found.append("The arm reaches down into the scan plane, where it would trip its own scanner.")
    return found


def describe_fields(scanner: Scanner, fields: dict[str, FloorField]) -> str:
    """Return what the fields rest on, in sentences."""
    text = (
        f"By ISO 13855:{scanner.edition}: people walk at {STANDARD_SPEED:g} m/s and reach {scanner.reach:g} "
        f"m beyond their legs. The scanner answers in {scanner.response_time:g} s, with a tolerance of "
        f"{scanner.tolerance:g} m. It sees all of each field, and the arm stays on its path while it brakes."
    )
    if "reduced" in fields:
        text += (
            f" The controller starts to slow to {scanner.reduced_speed:g} m/s {scanner.switch_time:g} s "
            "later than it would start a stop."
        )
    return text + f" The arm goes on when a field has been clear for {scanner.restart_delay:g} s."


def _swept_space(cell: Cell, stretches: list[PathStretch]) -> Any:
    """Return the floor under every capsule in every step, widened by the arm's position uncertainty."""
    shapely, level = import_shapely(), upright_rotation(cell.robot.gravity)[:2]
    pieces = []
    for stretch in stretches:
        for capsule in stretch.arm.capsules:
            ends = stretch.ends(capsule) @ level.T
            # A cycle that repeats its moves gives the same patches again.
            corners = np.unique(np.concatenate([ends[:-1], ends[1:]], axis=1).round(3), axis=0)
            radius = (capsule.radius + cell.safety.robot_uncertainty + _SLACK) / _CHORD
            patches = shapely.convex_hull(shapely.multipoints(corners))
            pieces.append(shapely.union_all(shapely.buffer(patches, radius, quad_segs=_ARC_PIECES)))
    return shapely.union_all(pieces)


def _outline(swept: Any, distance: float) -> tuple[Floats, float]:
    """Return the vertices and the area of a polygon with no holes that keeps `distance` [m] from `swept`."""
    shapely = import_shapely()
    grown = swept.buffer((distance + _SIMPLIFIED + _SLACK) / _CHORD, quad_segs=_ARC_PIECES)
    ring = (grown if grown.geom_type == "Polygon" else grown.convex_hull).exterior
    polygon = shapely.Polygon(ring).simplify(_SIMPLIFIED)
    vertices = np.array(polygon.exterior.coords)[:-1].round(4) + 0.0
    return vertices if polygon.exterior.is_ccw else vertices[::-1], float(polygon.area)
