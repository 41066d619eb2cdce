"""Vectors of three numbers in compiled code, as tuples, which need no memory."""

import math

from feeler.arrays import Floats
from feeler.compiled import inlined
from feeler.robot.geometry import Vector


@inlined
def triple(values: Floats) -> Vector:
    """Return an array's first three numbers."""
    return values[0], values[1], values[2]


@inlined
def add(a: Vector, b: Vector) -> Vector:
    """Return a + b."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    """Return a − b."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scale(factor: float, v: Vector) -> Vector:
    """Return factor·v."""
    return factor * v[0], factor * v[1], factor * v[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    """Return a·b."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    """Return a × b."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def norm(v: Vector) -> float:
    """Return |v|."""
    return math.sqrt(dot(v, v))


@inlined
def put(values: Floats, v: Vector) -> None:
    """Write `v` into an array."""
    values[0], values[1], values[2] = v


@inlined
def from_frame(frame: Floats, v: Vector, is_point: float) -> Vector:
    """Return a point (`is_point` 1) or a direction (0) of a frame (3, 4) in the frame's parent."""
    x, y, z = dot(triple(frame[0]), v), dot(triple(frame[1]), v), dot(triple(frame[2]), v)
    return x + is_point * frame[0, 3], y + is_point * frame[1, 3], z + is_point * frame[2, 3]


@inlined
def to_frame(frame: Floats, v: Vector, is_point: float) -> Vector:
    """Return the inverse of `from_frame`."""
    x, y, z = v[0] - is_point * frame[0, 3], v[1] - is_point * frame[1, 3], v[2] - is_point * frame[2, 3]
    return add(add(scale(x, triple(frame[0])), scale(y, triple(frame[1]))), scale(z, triple(frame[2])))
