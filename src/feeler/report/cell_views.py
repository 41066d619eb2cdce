"""Drawings of an assessed cell: its floor plan, its contacts from two sides, and its speeds."""

import numpy as np
from scipy.spatial import ConvexHull

from feeler.arrays import Floats
from feeler.report.drawing import Drawing
from feeler.robot.geometry import upright_rotation
from feeler.robot.kinematics import link_poses
from feeler.robot.obstacles import Obstacle
from feeler.safety.assessing.assessment import CellAssessment
from feeler.safety.assessing.retiming import SpeedProfile
from feeler.safety.envelope import Envelope

FIELD_COLOURS = {"reduced": "contact", "stop": "collision", "reduced_stop": "second", "swept": "signal"}

_WIDTH = 400
_FAR = 1e4  # m; seen from there, an obstacle's nearest point is on its outline.
_MOST_POINTS = 1500
_SAME_SPOT = 22  # pixels


def floor_plan(result: CellAssessment, width: int = _WIDTH) -> Drawing:
    """Return the scanner's fields from above, with the obstacles and the base."""
    vertices = np.vstack([field.polygon for field in result.fields.values()])
    drawing = Drawing(_bounds(vertices, 0.3), ("x [m]", "y [m]"), width)
    shown = [(name, colour) for name, colour in FIELD_COLOURS.items() if name in result.fields]
    for name, colour in shown:
        drawing.areas([result.fields[name].polygon], colour, 0.1, edge=1.5)
    for obstacle in result.cell.obstacles:
        drawing.areas(outlines(obstacle, upright_rotation(result.cell.robot.gravity)[:2]), "fault", 0.45)
    drawing.line([(0, 0), (0, 0)], "ink", 6)
    for place, (name, colour) in enumerate(shown):
        # Two fields may be equal, so their names go on opposite sides.
        polygon, side = result.fields[name].polygon, (-1) ** place
        words = f"{name}, {result.fields[name].area:.1f} m²"
        drawing.text(polygon[(side * polygon[:, 1]).argmax()], words, colour, down=4 + 9 * side)
    return drawing


def contact_view(result: CellAssessment, from_above: bool) -> Drawing:
    """Return the arm in its worst clamp, the tool's path, the obstacles, and each clamp's worst place."""
    cell, upright = result.cell, upright_rotation(result.cell.robot.gravity)
    clamps = [row for row in result.contacts if row.kind == "clamping"]
    worst = max(clamps, key=lambda row: row.force - row.force_limit, default=None)
    capsules = Envelope(cell.robot, cell.safety).capsules
    q = cell.trajectory.at(np.linspace(0, result.nominal_time, _MOST_POINTS))[0]
    poses = link_poses(cell.robot, [*q, worst.q if worst else q[0]])
    ends = np.stack([np.c_[own.ends, [1, 1]] @ poses[:, own.link, :3].mT for own in capsules], axis=1)
    # From the side, the direction in which the arm takes more room.
    across = int(np.ptp(ends.reshape(-1, 3) @ upright[:2].T, axis=0).argmax())
    view = upright[[0, 1] if from_above else [across, 2]]
    seen = ends @ view.T
    titles = ("x [m]", "y [m]") if from_above else (f"{'xy'[across]} [m]", "height above the base [m]")
    ground = 0.0 if from_above or cell.floor is None else max(cell.floor + 0.25, -1.5)
    drawing = Drawing(_bounds(np.vstack([seen.reshape(-1, 2), (0, 0), (0, ground)]), 0.35), titles, _WIDTH)
    for obstacle in cell.obstacles:
        drawing.areas(outlines(obstacle, view), "fault", 0.25)
    if not from_above and cell.floor is not None:
        chin = cell.floor + cell.exposure.heights(3)[0]
        for height, words, dashes in ((cell.floor, "floor", "none"), (chin, "the lowest chin", "4 4")):
            drawing.line([(-50, height), (50, height)], "muted", 1, dashes)
            drawing.text((seen[..., 0].min() - 0.3, height), words, "muted", "start", down=-4)
    for capsule, own in zip(capsules, seen[-1], strict=True):
        drawing.line(own, "measured", 2 * capsule.radius * drawing.scale[0])
    drawing.line(seen[:-1, -1, 1], "signal")
    for obstacle in cell.obstacles if from_above else ():
        nearest = obstacle.nearest_points(ends[:-1, -1, 1]).mean(axis=0)
        drawing.text(view @ nearest, obstacle.name, "ink", down=24)
    spots: dict[tuple[float, ...], list[str]] = {}
    for row in clamps:
        place = view @ row.place
        drawing.line([place, place], "good" if row.verdict == "pass" else "collision", 7)
        near = (spot for spot in spots if np.hypot(*(place - spot)) * drawing.scale[0] < _SAME_SPOT)
        spots.setdefault(next(near, tuple(place)), []).append(row.id)
    for spot, ids in spots.items():
        drawing.text(spot, ", ".join(ids[:2]) + f" +{len(ids) - 2}" * (len(ids) > 2), "ink", down=-8)
    return drawing


def speed_view(profile: SpeedProfile, width: int) -> Drawing:
    """Return the programmed, the permitted and the retimed speed along the programme's clock."""
    top = 1.25 * float(profile.programmed.max())
    drawing = Drawing(
        [(0, 0), (profile.t[-1], top)], ("time in the programme [s]", "speed [m/s]"), width, 210
    )
    firsts = np.arange(0, len(profile.speed), -(-len(profile.speed) // _MOST_POINTS))
    t = profile.t[firsts]
    drawing.line(np.c_[t, np.maximum.reduceat(profile.programmed, firsts)], "measured")
    permitted = np.minimum.reduceat(np.minimum(profile.permitted, 2 * top), firsts)
    drawing.line(np.c_[t, permitted], "collision", 1)
    drawing.line(np.c_[t, np.maximum.reduceat(profile.speed, firsts)], "signal", 2)
    return drawing


def outlines(obstacle: Obstacle, view: Floats) -> list[Floats]:
    """Return counter-clockwise polygons (vertices, 2) that cover an obstacle, seen along a `view` (2, 3)."""
    if (triangles := obstacle.shape.triangles) is not None:
        flat = triangles @ view.T
        return list(
            np.where(np.linalg.det(flat[:, 1:] - flat[:, :1])[:, None, None] > 0, flat, flat[:, ::-1])
        )
    angles = np.linspace(0, 2 * np.pi, 90)
    far = _FAR * np.column_stack([np.cos(angles), np.sin(angles)]) @ view
    points = obstacle.nearest_points(far) @ view.T
    return [points[ConvexHull(points, qhull_options="QJ").vertices]]


def _bounds(points: Floats, spare: float) -> Floats:
    """Return the corners of a box around points (n, 2) that is wider than tall."""
    middle, half = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0) / 2 + spare
    half = np.maximum(half, (1.1 * half[1], 0.4 * half[0]))
    return np.array([middle - half, middle + half])
