"""An arm's links as the compiled searches need them: frames, solids, and points spread over each surface."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import kernel
from feeler.lanes import aligned_zeros, lane_record
from feeler.locating.outlines import axis_shapes, capsule_between, flat_faces, half_sizes, profile
from feeler.locating.solids import BOX, CAPSULE, CYLINDER, SOLID, is_inside
from feeler.robot.dynamics import Records
from feeler.robot.links import Link, Origin, Shape
from feeler.robot.model import Robot
from feeler.robot.triples import add, scale
from feeler.sensing.sample import integers, reals

POINTS = 256

BODY = lane_record(
    [(name, "f8", (3, POINTS)) for name in ("points", "normals")]
    + [("shares", "f8", POINTS), ("frame", "f8", (3, 4)), ("axis", "f8", 3), ("centre", "f8", 3)]
    + reals("multiplier offset turns spacing shape_doubt odds")
    + integers("link parent joint first_solid end_solid")
)
"""A link; or, as the last row, a tool on the last link that nobody declared.

`shares` are the points' shares of the surface, `spacing` their distance [m], `shape_doubt` how far off a
guessed surface may be [m], and `odds` how likely a touch is there, against any link.
"""

_GUESSED_RADIUS = 0.05  # Of the arm's reach, for a link with no shape.
_TOOL_LENGTH, _TOOL_RADIUS = 0.15, 0.04  # Likewise.
_TOOL_ODDS = 0.03
_GOLDEN = 0.5 * (5**0.5 - 1)


class Surfaces(NamedTuple):
    """The arrays that describe one arm: `BODY` and `SOLID` records, and triangles (faces, 3, 3)."""

    bodies: Records
    solids: Records
    faces: Floats


def surfaces_of(robot: Robot) -> Surfaces:
    """Return an arm's surfaces. The arrays are shared between calls: do not write to them."""
    return _surfaces(robot.links, robot.flange)


@lru_cache(maxsize=8)
def _surfaces(links: tuple[Link, ...], flange: Origin) -> Surfaces:
    robot = Robot(name="arm", links=links, flange=flange)
    reach, last = float(robot.levers.max()), len(links) - 1
    bodies = aligned_zeros(len(links) + 1, BODY)
    solids: list[tuple[object, ...]] = []
    faces = [np.zeros((0, 3, 3))]
    for row, body in enumerate(bodies):
        place = min(row, last)
        link = links[place]
        body["link"], body["parent"], body["odds"] = place, robot.parents[place], 1.0
        body["joint"], body["multiplier"], body["offset"] = robot.couplings[place]
        body["frame"], body["axis"], body["turns"] = link.transform[:3], link.axis, link.type == "revolute"
        shapes = link.shapes
        if row > last:
            tip = flange.transform[:3] @ (0, 0, _TOOL_LENGTH * reach, 1)
            shapes = (capsule_between(np.array(flange.xyz), tip, _TOOL_RADIUS * reach),)
            body["odds"], body["shape_doubt"] = _TOOL_ODDS, _TOOL_RADIUS * reach
        elif not shapes:
            shapes = axis_shapes(robot, place, _GUESSED_RADIUS * reach)
            body["shape_doubt"] = _GUESSED_RADIUS * reach
        body["first_solid"] = len(solids)
        for shape in shapes:
            first_face = sum(map(len, faces))
            if (triangles := shape.triangles) is not None:
                faces.append(triangles)
            kind = {"box": BOX, "cylinder": CYLINDER}.get(shape.kind, CAPSULE)
            # A guessed link is located on its axis, since nothing is known of its surface.
            radius = 0.0 if body["shape_doubt"] or kind == BOX else shape.radius
            solids.append(
                (kind, shape.transform[:3], radius, half_sizes(shape), first_face, sum(map(len, faces)))
            )
        body["end_solid"] = len(solids)
        _spread_points(body, shapes)
    surfaces = Surfaces(bodies, np.array(solids, SOLID), np.concatenate(faces))
    _drop_hidden(bodies, surfaces.solids)
    return surfaces


def _spread_points(body: Records, shapes: tuple[Shape, ...]) -> None:
    """Lay a golden lattice over the shapes' surfaces, taken as one strip."""
    pieces = [_pieces(shape) for shape in shapes]
    areas = np.concatenate([area for area, _ in pieces])
    ends = np.cumsum(areas)
    strip, turn = (np.arange(POINTS) + 0.5) / POINTS * ends[-1], np.arange(POINTS, dtype=float) * _GOLDEN % 1
    piece = np.searchsorted(ends, strip)
    along = 1 - (ends[piece] - strip) / areas[piece]
    first = 0
    for shape, (area, corners) in zip(shapes, pieces, strict=True):
        own = np.flatnonzero((piece >= first) & (piece < first + len(area)))
        lay = _on_triangles if corners.shape[1] == 3 else _on_bands
        points, normals = lay(corners[piece[own] - first], along[own], turn[own])
        frame = shape.transform if lay is _on_bands else np.eye(4)
        body["points"][:, own] = (points @ frame[:3, :3].T + frame[:3, 3]).T
        body["normals"][:, own] = frame[:3, :3] @ (normals / np.linalg.norm(normals, axis=1, keepdims=True)).T
        first += len(area)
    body["spacing"], body["centre"] = np.sqrt(ends[-1] / POINTS), body["points"].mean(axis=1)


def _pieces(shape: Shape) -> tuple[Floats, Floats]:
    """Return the areas and corners of a shape's triangles (n, 3, 3), or of its bands about z (n, 2, 2)."""
    if (triangles := flat_faces(shape)) is not None:
        return 0.5 * np.linalg.norm(_face_normals(triangles), axis=1), triangles
    outline = profile(shape)
    bands = np.stack([outline[:-1], outline[1:]], axis=1)
    return np.pi * bands[:, :, 0].sum(axis=1) * np.linalg.norm(bands[:, 1] - bands[:, 0], axis=1), bands


def _face_normals(triangles: Floats) -> Floats:
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def _on_triangles(corners: Floats, along: Floats, turn: Floats) -> tuple[Floats, Floats]:
    reach = np.sqrt(along)
    weights = np.column_stack([1 - reach, reach * (1 - turn), reach * turn])
    return (weights[:, :, None] * corners).sum(axis=1), _face_normals(corners)


def _on_bands(bands: Floats, along: Floats, turn: Floats) -> tuple[Floats, Floats]:
    (first, bottom), (last, top) = bands[:, 0].T, bands[:, 1].T
    radius = np.sqrt(first**2 + along * (last**2 - first**2))
    height = bottom + along * (first + last) / (first + radius) * (top - bottom)
    cosine, sine, rise = np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn), top - bottom
    return (
        np.column_stack([radius * cosine, radius * sine, height]),
        np.column_stack([rise * cosine, rise * sine, first - last]),
    )


@kernel
def _drop_hidden(bodies: Records, solids: Records) -> None:
    """Set the points' shares, with none for those inside another shape of their link."""
    for body in bodies:
        shown = 0.0
        for k in range(POINTS):
            point = body.points[0, k], body.points[1, k], body.points[2, k]
            normal = body.normals[0, k], body.normals[1, k], body.normals[2, k]
            body.shares[k] = not is_inside(body, solids, add(point, scale(2e-3, normal)))
            shown += body.shares[k]
        for k in range(POINTS):
            body.shares[k] /= max(shown, 1.0)
