"""What stands around the arm, and where that leaves room for a person."""

import numpy as np

from feeler.arrays import Flags, Floats
from feeler.errors import CellError
from feeler.robot.geometry import origin_of, upright_rotation
from feeler.robot.links import Shape
from feeler.robot.obstacles import Obstacle
from feeler.safety.cell import Cell

FLOOR = "floor"

_FLOOR_SIZE = (20.0, 20.0, 2.0)  # m
_LEG_HEIGHTS = np.arange(0.3, 1.01, 0.04)  # m; a person can step on what is lower.
_SPOT = 0.02  # m


class Surroundings:
    """A cell's obstacles, with its floor as one more.

    Attributes:
        upright: The rotation (3, 3) from the base frame to one whose z is against gravity.
    """

    def __init__(self, cell: Cell, centre: Floats) -> None:
        """Lay the floor around `centre` (3,) [m], the middle of the arm's motion."""
        self.floor, self.upright = cell.floor, upright_rotation(cell.robot.gravity)
        self._furniture = self.obstacles = cell.obstacles
        taken = {FLOOR, "tool", *(link.name for link in cell.robot.links)}
        if clashes := [obstacle.name for obstacle in cell.obstacles if obstacle.name in taken]:
            raise CellError(
                f"{cell.files[0]}: an obstacle is named '{clashes[0]}', which stands for the floor or a part "
                "of the arm. Rename it. The floor is given by the key `floor`."
            )
        if self.floor is not None:
            frame = np.eye(4)
            frame[:3, :3] = self.upright.T
            frame[:3, 3] = (*self.upright[:2] @ centre, self.floor - _FLOOR_SIZE[2] / 2) @ self.upright
            slab = Shape.model_validate({"kind": "box", "size": _FLOOR_SIZE} | origin_of(frame))
            self.obstacles = (*cell.obstacles, Obstacle(FLOOR, slab))

    def heights(self, points: Floats) -> Floats:
        """Return how high points (..., 3) are above the floor [m]; NaN if the cell has none."""
        return np.asarray(points @ self.upright[2] - (np.nan if self.floor is None else self.floor))

    def can_stand_under(self, points: Floats) -> Flags:
        """Tell for points (n, 3) whether no obstacle is where the legs of a person below them would be."""
        if self.floor is None or not len(points):
            return np.ones(len(points), bool)
        cells, index = np.unique(np.rint(points @ self.upright[:2].T / _SPOT), axis=0, return_inverse=True)
        columns = (_SPOT * cells @ self.upright[:2])[:, None]
        columns = columns + np.outer(self.floor + _LEG_HEIGHTS, self.upright[2])
        is_free = np.ones(len(cells), bool)
        for obstacle in self._furniture:
            is_free[is_free] = obstacle.distances(columns[is_free]).min(axis=1) > _SPOT
        return is_free[index.ravel()]
