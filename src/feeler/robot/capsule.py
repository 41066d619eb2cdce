"""The capsule that stands in for a mesh wherever only a bound is needed."""

import math

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.robot.geometry import frame_along, origin_of
from feeler.robot.links import Shape
from feeler.robot.mesh import Mesh

_ROUNDING = 1e-6  # Of a mesh's size: covers its vertices' storage as 32-bit floats.


def mesh_shape(vertices: ArrayLike, faces: ArrayLike, enclose: ArrayLike | None = None) -> Shape:
    """Return a tight capsule that carries a mesh.

    Args:
        vertices: (vertices, 3), in the link's frame [m].
        faces: (faces, 3), counter-clockwise seen from outside.
        enclose: Further points (points, 3) that the capsule must hold, such as the mesh before reduction.
    """
    own = np.asarray(vertices, dtype=float)
    frame, radius, length = _fit(own if enclose is None else np.vstack([own, enclose]))
    mesh = Mesh.pack((own - frame[:3, 3]) @ frame[:3, :3], faces)
    sizes = {"radius": radius + _ROUNDING * (radius + length), "length": length}
    return Shape.model_validate({"kind": "capsule", "mesh": mesh} | sizes | origin_of(frame))


def _fit(points: Floats) -> tuple[Floats, float, float]:
    """Return the frame (4, 4), radius and length of the least capsule found around points (points, 3)."""
    from scipy.optimize import minimize
    from scipy.spatial import ConvexHull

    if len(points) > 100:
        points = points[ConvexHull(points, qhull_options="QJ").vertices]  # QJ lets a flat mesh through.
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    size = float(np.linalg.norm(points - centre, axis=1).max())
    unit = (points - centre) / size
    few = unit[:: 1 + len(unit) // 2000]

    def volume(guess: Floats, axes: Floats) -> float:
        _, radius, length = _around(few, guess, axes)
        return radius**2 * (length + 4 / 3 * radius)

    principal = np.linalg.eigh(np.cov(few.T))[1]
    starts = [np.roll(principal, turn, axis=1) for turn in range(3)]
    options = {"initial_simplex": 0.15 * np.eye(6, 5), "xatol": 1e-3, "fatol": 1e-5, "maxfev": 400}
    fits = [minimize(volume, np.zeros(5), (axes,), "Nelder-Mead", options=options) for axes in starts]
    best = int(np.argmin([fit.fun for fit in fits]))
    (middle, axis), radius, length = _around(unit, fits[best].x, starts[best])
    frame = frame_along(axis)
    frame[:3, 3] = centre + size * middle
    return frame, size * radius, size * length


def _around(points: Floats, guess: Floats, axes: Floats) -> tuple[tuple[Floats, Floats], float, float]:
    """Return the (middle, axis), radius and length of the shortest capsule on a line that holds the points.

    `guess` is the line's tilt from the last of `axes` (2), its offset (2), and a radius to spare, which lets
    the caps reach further over flat ends.
    """
    axis = axes @ (guess[0], guess[1], 1.0)
    axis /= math.hypot(*axis)
    through = axes[:, :2] @ guess[2:4]
    relative = points - through
    along = relative @ axis
    across_squared = np.einsum("ij,ij->i", relative, relative) - along**2
    radius = math.sqrt(max(across_squared.max(), 0)) + abs(guess[4])
    cap = np.sqrt(np.maximum(radius**2 - across_squared, 0))
    top, bottom = (along - cap).max(), (along + cap).min()
    return (through + axis * (top + bottom) / 2, axis), float(radius), float(max(top - bottom, 0))
