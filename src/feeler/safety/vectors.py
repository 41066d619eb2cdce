"""Matrices in compiled code, as columns of three numbers."""

from feeler.arrays import Floats
from feeler.compiled import inlined
from feeler.lanes import Group
from feeler.robot.geometry import Vector
from feeler.robot.triples import add, scale


@inlined
def column(matrix: Floats, place: Group) -> Vector:
    """Return one column of a (3, n) array, or a group of eight."""
    return matrix[0][place], matrix[1][place], matrix[2][place]


@inlined
def put_column(matrix: Floats, place: Group, v: Vector) -> None:
    """Write one column of a (3, n) array, or a group of eight."""
    matrix[0][place], matrix[1][place], matrix[2][place] = v


@inlined
def rotate(matrix: Floats, v: Vector) -> Vector:
    """Return a (3, 3) matrix times v."""
    return add(
        add(scale(v[0], column(matrix, 0)), scale(v[1], column(matrix, 1))), scale(v[2], column(matrix, 2))
    )
