"""Fixed things around an arm, such as a table or a fixture, and their nearest points."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from feeler.arrays import Floats, Vector
from feeler.compiled.jit import inlined, kernel
from feeler.compiled.vectors import add, cross, dot, norm, put, scale, subtract, triple
from feeler.robot.geometry import face_normals
from feeler.robot.links import Shape
from feeler.robot.own_shapes import TypedShape
from feeler.robot.shapes import half_sizes
from feeler.robot.units import Length

_PROBE = 0.005  # m

_Size = Annotated[Length, Field(ge=0)]  # A wall or a conveyor may be longer than any link.


@dataclass(frozen=True, eq=False)
class Obstacle:
    """A solid that does not move. Its `shape` is in the robot's base frame."""

    name: str
    shape: Shape

    def nearest_points(self, points: Floats) -> Floats:
        """Return the obstacle's nearest point (..., 3) [m] to each of `points` (..., 3), in the base frame.

        A point inside a primitive is its own nearest point. A mesh may be open, so only its surface counts.
        """
        if (triangles := self.shape.triangles) is not None:
            return _nearest_on_mesh(triangles, points)
        rotation, centre = self.shape.transform[:3, :3], self.shape.xyz
        local, half = (points - centre) @ rotation, half_sizes(self.shape)
        core = np.clip(local, -half, half)
        outward = (local - core) * (1, 1, self.shape.kind != "cylinder")
        radius = 0.0 if self.shape.kind == "box" else self.shape.radius
        length = np.maximum(np.linalg.norm(outward, axis=-1, keepdims=True), 1e-12)
        return np.asarray((core + outward * np.minimum(radius / length, 1)) @ rotation.T + centre)

    def facing_points(self, points: Floats, within: float) -> list[Floats]:
        """Return the `nearest_points`, and then those of each further side that faces `points` (..., 3).

        Only a mesh has such sides, as a tray has walls beside its bottom. Where a side does not face a point,
        or is not `within` so many metres of it, that row is NaN.
        """
        nearest, triangles = self.nearest_points(points), self.shape.triangles
        if triangles is None:
            return [nearest]
        normals, found = face_normals(triangles), [nearest]
        sides = np.hstack([normals, -normals]).argmax(axis=1)
        for side in np.unique(sides):
            own = _nearest_on_mesh(triangles[sides == side], points)
            lengths = np.linalg.norm(points - own, axis=-1)
            faces = (lengths < within) & (lengths > np.linalg.norm(points - nearest, axis=-1) + 1e-6)
            # Just in front of a side that faces the point, nothing is nearer. Beside an edge, something is.
            probes = own[faces] + _PROBE * (points - own)[faces] / lengths[faces, None]
            faces[faces] = self.distances(probes) > 0.995 * _PROBE
            if faces.any():
                found.append(np.where(faces[..., None], own, np.nan))
        return found

    def distances(self, points: Floats) -> Floats:
        """Return the distances (...) [m] from `points` (..., 3) to their `nearest_points`."""
        return np.asarray(np.linalg.norm(self.nearest_points(points) - points, axis=-1))


class ObstacleTable(TypedShape):
    """One of a cell file's [[obstacles]]: a shape as in a robot file, in the base frame, and its name."""

    name: Annotated[str, Field(min_length=1, max_length=60, pattern=r"^[^\x00-\x1f]*$")] | None = None
    xyz: tuple[Length, Length, Length] = (0.0, 0.0, 0.0)
    length: _Size = 0.0
    size: tuple[_Size, _Size, _Size] = (0.0, 0.0, 0.0)

    def load(self, number: int, folder: Path) -> Obstacle:
        """Return the obstacle of entry `number`, from 1. A mesh's path is relative to `folder`."""
        placed = self.place(np.eye(4), folder)
        return Obstacle(self.name or f"obstacle {number}", Shape.model_validate(placed))


def _nearest_on_mesh(triangles: Floats, points: Floats) -> Floats:
    centres = triangles.mean(axis=1)
    radii = np.linalg.norm(triangles - centres[:, None], axis=-1).max(axis=1)
    rows = np.array(points, dtype=float, order="C").reshape(-1, 3)
    nearest = np.empty_like(rows)
    _fill_nearest(np.ascontiguousarray(triangles), centres, radii, rows, nearest)
    return nearest.reshape(points.shape)


@kernel
def _fill_nearest(triangles: Floats, centres: Floats, radii: Floats, points: Floats, out: Floats) -> None:
    best = 0
    for row in range(len(points)):
        # The last point's face is nearly right, so few others pass the test of their bounding sphere.
        point = triple(points[row])
        nearest = _nearest_on_triangle(triangles[best], point)
        least = norm(subtract(nearest, point))
        for face in range(len(triangles)):
            apart = subtract(triple(centres[face]), point)
            if dot(apart, apart) < (least + radii[face]) ** 2:
                candidate = _nearest_on_triangle(triangles[face], point)
                distance = norm(subtract(candidate, point))
                if distance < least:
                    best, nearest, least = face, candidate, distance
        put(out[row], nearest)


@inlined
def _nearest_on_triangle(corners: Floats, point: Vector) -> Vector:
    first = triple(corners[0])
    normal = cross(subtract(triple(corners[1]), first), subtract(triple(corners[2]), first))
    is_above, nearest, least = dot(normal, normal) > 0, first, np.inf
    for corner in range(3):
        start = triple(corners[corner - 1])
        edge, offset = subtract(triple(corners[corner]), start), subtract(point, start)
        is_above &= dot(cross(edge, offset), normal) >= 0
        on_edge = add(start, scale(min(max(dot(offset, edge) / (dot(edge, edge) + 1e-30), 0.0), 1.0), edge))
        distance = norm(subtract(on_edge, point))
        if distance < least:
            nearest, least = on_edge, distance
    if is_above:
        return subtract(point, scale(dot(subtract(point, first), normal) / dot(normal, normal), normal))
    return nearest
