"""Vectors of three numbers in compiled code, as tuples, which need no memory."""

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
