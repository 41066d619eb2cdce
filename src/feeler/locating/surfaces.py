"""An arm's links as the compiled searches need them: frames, solids, and points spread over each surface."""

from functools import lru_cache

import numpy as np

from feeler.arrays import Floats
from feeler.compiled.jit import kernel
from feeler.compiled.lanes import lanes, total, where
from feeler.compiled.vectors import (
    add,
    column,
    scale,
)
from feeler.locating.solids import BOX, CAPSULE, CYLINDER, POINTS, SOLID, Skin, Surfaces, is_inside
from feeler.robot.geometry import face_normals
from feeler.robot.kinematics import pack_chain
from feeler.robot.links import Link, Origin, Shape
from feeler.robot.model import Robot
from feeler.robot.shapes import capsule_between, flat_faces, half_sizes, profile
from feeler.robot.stand_ins import LIKELY_RADIUS, likely_shapes

_TOOL_LENGTH, _TOOL_RADIUS = 0.15, 0.04  # Of the arm's reach.
_TOOL_ODDS = 0.03
_GOLDEN = 0.5 * (5**0.5 - 1)


def surfaces_of(robot: Robot) -> Surfaces:
    """Return an arm's surfaces. The arrays are shared between calls: do not write to them."""
    return _surfaces(robot.links, robot.flange)


@lru_cache(maxsize=8)
def _surfaces(links: tuple[Link, ...], flange: Origin) -> Surfaces:
    robot = Robot(name="arm", links=links, flange=flange)
    reach, last = float(robot.levers.max()), len(links) - 1
    bodies = Skin.rows(len(links) + 1)
    solids: list[tuple[object, ...]] = []
    faces = [np.zeros((0, 3, 3))]
    for row, body in enumerate(bodies):
        place = body.link = min(row, last)
        shapes = links[place].shapes
        if row > last:
            tip = flange.transform[:3] @ (0, 0, _TOOL_LENGTH * reach, 1)
            shapes = (capsule_between(np.array(flange.xyz), tip, _TOOL_RADIUS * reach),)
            body.odds, body.shape_error = _TOOL_ODDS, _TOOL_RADIUS * reach
        elif not shapes:
            shapes = likely_shapes(robot, place)
            body.shape_error = LIKELY_RADIUS * reach
        body.first_solid = len(solids)
        for shape in shapes:
            first_face = sum(map(len, faces))
            if (triangles := shape.triangles) is not None:
                faces.append(triangles)
            kind = {"box": BOX, "cylinder": CYLINDER}.get(shape.kind, CAPSULE)
            # A guessed link is located on its axis, since nothing is known of its surface.
            radius = 0.0 if body.shape_error or kind == BOX else shape.radius
            solids.append(
                (kind, shape.transform[:3], radius, half_sizes(shape), first_face, sum(map(len, faces)))
            )
        body.end_solid = len(solids)
        _spread_points(body, shapes)
    surfaces = Surfaces(pack_chain(robot), bodies, np.array(solids, SOLID), np.concatenate(faces))
    _drop_hidden(surfaces)
    return surfaces


def _spread_points(body: Skin, shapes: tuple[Shape, ...]) -> None:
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
        body.points[:, own] = (points @ frame[:3, :3].T + frame[:3, 3]).T
        body.normals[:, own] = frame[:3, :3] @ (normals / np.linalg.norm(normals, axis=1, keepdims=True)).T
        first += len(area)
    body.spacing, body.centre[:] = np.sqrt(ends[-1] / POINTS), body.points.mean(axis=1)


def _pieces(shape: Shape) -> tuple[Floats, Floats]:
    """Return the areas and corners of a shape's triangles (n, 3, 3), or of its bands about z (n, 2, 2)."""
    if (triangles := flat_faces(shape)) is not None:
        return 0.5 * np.linalg.norm(face_normals(triangles), axis=1), triangles
    outline = profile(shape)
    bands = np.stack([outline[:-1], outline[1:]], axis=1)
    return np.pi * bands[:, :, 0].sum(axis=1) * np.linalg.norm(bands[:, 1] - bands[:, 0], axis=1), bands


def _on_triangles(corners: Floats, along: Floats, turn: Floats) -> tuple[Floats, Floats]:
    reach = np.sqrt(along)
    weights = np.column_stack([1 - reach, reach * (1 - turn), reach * turn])
    return (weights[:, :, None] * corners).sum(axis=1), face_normals(corners)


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
def _drop_hidden(arm: Surfaces) -> None:
    """Set the points' shares, with none for those inside another shape of their link."""
    for row in range(len(arm.bodies)):
        body, shown = arm.bodies[row], 0.0
        for k in lanes(POINTS):
            outside = add(column(body.points, k), scale(2e-3, column(body.normals, k)))
            body.shares[k] = where(is_inside(arm, row, outside), 0.0, 1.0)
            shown += total(body.shares[k])
        for k in lanes(POINTS):
            body.shares[k] = body.shares[k] / max(shown, 1.0)
