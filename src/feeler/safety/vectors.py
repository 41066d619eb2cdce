"""Matrices in compiled code, as columns of three numbers."""

from feeler.arrays import Floats
from feeler.compiled import inlined
from feeler.robot import dynamics
from feeler.robot.geometry import Vector
from feeler.robot.triples import add, scale

column, put_column = dynamics._get, dynamics._put


@inlined
def rotate(matrix: Floats, v: Vector) -> Vector:
    """Return a (3, 3) matrix times v."""
    return add(
        add(scale(v[0], column(matrix, 0)), scale(v[1], column(matrix, 1))), scale(v[2], column(matrix, 2))
    )
