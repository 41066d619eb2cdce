"""Three numbers as a tuple, for compiled code. Most of the arithmetic is the dynamics kernel's."""

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import inlined
from feeler.robot import dynamics
from feeler.robot.geometry import Vector

add, scale, dot, cross = dynamics._add, dynamics._scale, dynamics._dot, dynamics._cross
row, get, put = dynamics._row, dynamics._get, dynamics._put


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    """Return a − b."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def norm(v: Vector) -> float:
    """Return |v|."""
    return np.sqrt(dot(v, v))  # type: ignore[no-any-return]


@inlined
def rotate(matrix: Floats, v: Vector) -> Vector:
    """Return a (3, 3) matrix times v."""
    return (
        matrix[0, 0] * v[0] + matrix[0, 1] * v[1] + matrix[0, 2] * v[2],
        matrix[1, 0] * v[0] + matrix[1, 1] * v[1] + matrix[1, 2] * v[2],
        matrix[2, 0] * v[0] + matrix[2, 1] * v[1] + matrix[2, 2] * v[2],
    )


@inlined
def store(values: Floats, v: Vector) -> None:
    """Write v into a (3,) array."""
    values[0], values[1], values[2] = v
