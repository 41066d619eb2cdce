"""What a scanner permits the arm while a cell's people move: the strategy `scanner` of `separation`."""

from collections.abc import Mapping

import numpy as np
from scipy.ndimage import maximum_filter1d

from feeler.arrays import Floats, Records
from feeler.errors import CellError
from feeler.people.body import STEP
from feeler.people.person import Person
from feeler.robot.geometry import upright_rotation
from feeler.safety.cell import Cell
from feeler.safety.fields import FloorField, import_shapely
from feeler.safety.placing import standing_height
from feeler.safety.running import SIGNAL


def scanner_signals(cell: Cell, fields: Mapping[str, FloorField]) -> Records:
    """Return a record of `SIGNAL` for each step, as late as the controller acts on it. The last one holds.

    The scanner is taken at its worst: it sees a leg only when that is `tolerance` deep in a field.
    """
    assert cell.scanner is not None
    scanner, people, shapely = cell.scanner, cell.people, import_shapely()
    late = scanner.response_time + cell.safety.reaction_time
    orders = [("stop", 0.0, late)]
    if "reduced" in fields:
        orders = [("reduced", scanner.reduced_speed, late + scanner.switch_time), ("reduced_stop", 0.0, late)]
    held = round(scanner.restart_delay / STEP)
    steps = max(len(person.motion.segments) for person in people) + round(orders[0][2] / STEP) + held + 1
    signals = np.array([(np.inf, -1, -1)] * steps, SIGNAL)
    cuts = [_cuts(cell, person, scanner.height) for person in people]
    for name, speed, delay in orders:
        polygon = shapely.Polygon(fields[name].polygon)
        for number, (centres, radii) in enumerate(cuts):
            inside = np.zeros(radii.shape, bool)
            for radius in np.unique(radii[radii > 0]):
                seen = polygon.buffer(radius - scanner.tolerance)
                inside[radii == radius] = shapely.contains_xy(seen, centres[radii == radius])
            # The arm acts within a step, which is part of the delay.
            frames = (np.arange(steps) - max(int(delay / STEP + 1e-9) - 1, 0)).clip(0, len(inside) - 1)
            is_tripped = inside[frames].any(axis=1)
            latest = frames[np.maximum.accumulate(np.where(is_tripped, np.arange(steps), 0))]
            is_held = maximum_filter1d(is_tripped, held + 1, origin=held // 2, mode="nearest")
            signals["permitted"][is_held], signals["person"][is_held] = speed, number
            signals["area"][is_held] = inside.argmax(axis=1)[latest][is_held]
    return signals


def _cuts(cell: Cell, person: Person, height: float) -> tuple[Floats, Floats]:
    """Return the centres (frames, areas, 2) and radii [m] of the flesh in the scan plane; 0 outside it."""
    floor = standing_height(person, cell.robot) if cell.floor is None else cell.floor
    ends, radii = person.motion.capsules
    start, end = np.moveaxis(ends @ upright_rotation(cell.robot.gravity).T - (0, 0, floor + height), 2, 0)
    rise = end[..., 2] - start[..., 2]
    along = (-start[..., 2] / np.where(np.abs(rise) > 1e-9, rise, 1e-9)).clip(0, 1)
    nearest = start + along[..., None] * (end - start)
    # Whole centimetres, rounded down, so that few sizes occur.
    cut = np.floor(100 * np.sqrt(np.maximum(radii**2 - nearest[..., 2] ** 2, 0))) / 100
    if not (cut > 0).any():
        raise CellError(
            f"{cell.files[0]}: {person.name} never crosses the scan plane, {height:g} m above a floor at "
            f"{floor:g} m. Correct `floor`, or the person's `position`."
        )
    return nearest[..., :2], cut
