"""Where a line meets a link's shapes, in compiled code. Everything is in the link's frame [m]."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from feeler.arrays import Floats, Records, Vector
from feeler.compiled.jit import inlined
from feeler.compiled.lanes import Lanes, clamp
from feeler.compiled.records import Rows, Struct
from feeler.compiled.vectors import (
    add,
    cross,
    dot,
    from_frame,
    norm,
    rotate_back,
    scale,
    subtract,
    to_frame,
    triple,
)
from feeler.robot.kinematics import ChainLink

CAPSULE, CYLINDER, BOX = range(3)

SOLID = np.dtype(
    [
        ("kind", "i8"),
        ("frame", "f8", (3, 4)),
        ("radius", "f8"),
        ("half", "f8", 3),  # A box's half edges; the last is half the length of the others.
        ("first_face", "i8"),  # With `end_face`, its rows among the triangles, if it bounds a mesh.
        ("end_face", "i8"),
    ]
)

Crossing = tuple[float, Vector]
"""How far a line misses a surface, or zero; and where it enters, or else the point nearest to it."""

POINTS = 256
_HALVINGS = 20  # To a micrometre in a metre.
_MESH_MATTERS = 0.05  # [m]; a line that is further from a mesh's capsule has missed either way.


class Skin(Struct):
    """Points spread over a link; or, as the last row, over a tool on the last link that nobody declared."""

    link: int
    first_solid: int
    end_solid: int
    points: Annotated[Floats, (3, POINTS)]
    normals: Annotated[Floats, (3, POINTS)]
    shares: Annotated[Floats, POINTS]  # Of the surface.
    centre: Annotated[Floats, 3]
    spacing: float  # [m]
    shape_error: float  # How far off a guessed surface may be [m].
    odds: float = 1.0  # Of a touch here, against any link.


class Surfaces(NamedTuple):
    """The arrays that describe one arm: its links, `SOLID` records, and triangles (faces, 3, 3)."""

    chain: Rows[ChainLink]
    bodies: Rows[Skin]
    solids: Records
    faces: Floats


@inlined
def nearest_in(solid: Any, point: Vector) -> Vector:
    """Return the point of a solid that is nearest to `point`, both in the solid's frame."""
    x, y, z = point
    height = clamp(z, -solid.half[2], solid.half[2])
    if solid.kind == BOX:
        return clamp(x, -solid.half[0], solid.half[0]), clamp(y, -solid.half[1], solid.half[1]), height
    beyond = z - height if solid.kind == CAPSULE else 0.0
    distance = norm((x, y, beyond))
    if distance <= solid.radius:
        return x, y, z if solid.kind == CAPSULE else height
    share = solid.radius / distance
    return share * x, share * y, height + share * beyond


@inlined
def is_inside(arm: Surfaces, row: int, point: Vector) -> Lanes:
    """Return whether a point, or each of eight, lies in one of a link's primitives."""
    inside = point[0] < -np.inf  # False, as one flag or as eight.
    for solid in arm.solids[arm.bodies[row].first_solid : arm.bodies[row].end_solid]:
        if solid.first_face < solid.end_face:
            continue
        (x, y, z), half = to_frame(solid.frame, point), triple(solid.half)
        if solid.kind == BOX:
            is_in = (abs(x) <= half[0]) & (abs(y) <= half[1]) & (abs(z) <= half[2])
        elif solid.kind == CAPSULE:
            is_in = norm((x, y, z - clamp(z, -half[2], half[2]))) <= solid.radius
        else:
            is_in = (math.sqrt(x * x + y * y) <= solid.radius) & (abs(z) <= half[2])
        inside = inside | is_in
    return inside


@inlined
def cross_link(arm: Surfaces, row: int, anchor: Vector, direction: Vector) -> Crossing:
    """Return where the line through `anchor`, along the unit `direction`, first enters a link."""
    least, best = np.inf, anchor
    for solid in arm.solids[arm.bodies[row].first_solid : arm.bodies[row].end_solid]:
        miss, point = _cross_solid(solid, anchor, direction)
        if solid.first_face < solid.end_face and miss < _MESH_MATTERS:
            miss, point = _cross_mesh(arm.faces[solid.first_face : solid.end_face], anchor, direction)
        if miss < least or (miss == least and dot(subtract(point, best), direction) < 0):
            least, best = miss, point
    return least, best


@inlined
def _cross_solid(solid: Any, anchor: Vector, direction: Vector) -> Crossing:
    """The distance to a convex solid is convex along a line, so halving finds its first minimum."""
    start, way = to_frame(solid.frame, anchor), rotate_back(solid.frame, direction)
    extent = solid.radius + norm(triple(solid.half))
    before, after = -dot(start, way) - extent, -dot(start, way) + extent
    for _ in range(_HALVINGS):
        middle = 0.5 * (before + after)
        point = add(start, scale(middle, way))
        if dot(subtract(point, nearest_in(solid, point)), way) < 0:
            before = middle
        else:
            after = middle
    point = add(start, scale(after, way))
    nearest = nearest_in(solid, point)
    return norm(subtract(point, nearest)), from_frame(solid.frame, nearest)


@inlined
def _cross_mesh(faces: Floats, anchor: Vector, direction: Vector) -> Crossing:
    entry = np.inf
    for face in faces:
        a, b, c = (
            subtract(triple(face[0]), anchor),
            subtract(triple(face[1]), anchor),
            subtract(triple(face[2]), anchor),
        )
        # Seen along the line, these are the corners' weights; all are positive where it passes inward.
        u, v, w = dot(cross(c, b), direction), dot(cross(a, c), direction), dot(cross(b, a), direction)
        if min(u, v, w) >= 0 and u + v + w > 0:
            entry = min(
                entry, (u * dot(a, direction) + v * dot(b, direction) + w * dot(c, direction)) / (u + v + w)
            )
    if entry < np.inf:
        return 0.0, add(anchor, scale(entry, direction))
    # A line that misses a mesh comes nearest to it on an edge.
    least, best = np.inf, anchor
    for face in faces:
        for corner in range(3):
            start, edge = triple(face[corner]), subtract(triple(face[corner - 1]), triple(face[corner]))
            offset, slant = cross(subtract(start, anchor), direction), cross(edge, direction)
            share = clamp(-dot(offset, slant) / (dot(slant, slant) + 1e-30), 0.0, 1.0)
            gap = add(offset, scale(share, slant))
            if dot(gap, gap) < least:
                least, best = dot(gap, gap), add(start, scale(share, edge))
    return math.sqrt(least), best
