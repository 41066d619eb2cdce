"""Where the arm's surface moves towards a person: in the open, or into a gap that closes.

Each capsule is taken as a row of spheres. In each step, each sphere is held against the facing points of each
obstacle and of each earlier link. All speeds are shares of that of the arm's fastest point, so they hold
however the path is timed.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from feeler.arrays import Flags, Floats, Ints, Records, Vector
from feeler.robot.model import Robot
from feeler.robot.obstacles import Obstacle
from feeler.robot.shapes import segment_distance
from feeler.robot.stand_ins import Capsule
from feeler.safety.assessing.surroundings import FLOOR, Surroundings
from feeler.safety.envelope import TOOL
from feeler.safety.exposure import WIDEST_TRAP
from feeler.safety.stretches import PathStretch

_SPACING = 0.02  # m, between the spheres of a capsule.
_LEAST_SHARE = 0.002  # Below it, a gap closes by less in a whole stop than a hand gives way.
_WIDEST_WEDGE = math.radians(60)  # A more open wedge pushes a body part out.
_LEVEL = math.sin(math.radians(45))
_FINGER = 0.005  # m; links that are nearer than this meet at their joint.
_SLIMNESS = 2 / 3  # A body part's least width, as a share of its greatest.
_TRUNK = (-0.3, 0.15)  # m; a standing body goes on so far below and above the place where it is trapped.
_ROUND_CORE = 0.05  # m; a tool of up to this radius is taken as round.
_AT_REST = 1e-7  # m

APPROACH = np.dtype(
    [("step", "i8"), ("place", "f8", 3), ("direction", "f8", 3), ("fits_upright", "?")]
    + [(name, "f8") for name in ("share", "lowest", "highest", "gap", "room", "closure")]
)
"""A `place` on the arm that moves along a unit `direction` in a `step`, in the base frame [m].

`share` is its speed that way over the fastest point's. The contact spans the heights from `lowest` to
`highest`. A closing gap is at least `gap` and at most `room` wide, and narrows by `closure` in all; in the
open these are NaN. It may hold more of a standing person than an arm if it `fits_upright`.
"""


class Approaches(NamedTuple):
    """Records of `APPROACH` for one capsule, and what it closes on: nothing, an obstacle or a capsule."""

    capsule: Capsule
    counterpart: Obstacle | Capsule | None
    rows: Records


def find_approaches(robot: Robot, stretch: PathStretch, around: Surroundings) -> Iterator[Approaches]:
    """Yield each capsule's approaches in the open, to each obstacle, and to each link before its own."""
    for capsule in stretch.arm.capsules:
        spheres = _Spheres(stretch, capsule, around)
        yield Approaches(capsule, None, spheres.in_the_open())
        for obstacle in around.obstacles:
            yield Approaches(capsule, obstacle, spheres.towards_obstacle(obstacle))
        for other in stretch.arm.capsules:
            if other.link < capsule.link and not {other.name, capsule.name} & {*stretch.arm.guessed}:
                link = robot.links[capsule.link]
                is_hinged = robot.parents[capsule.link] == other.link and link.type == "revolute"
                yield Approaches(
                    capsule, other, spheres.towards_link(other, link.axis if is_hinged else None)
                )


class _Spheres:
    """One capsule along a stretch. `centres` is (steps + 1, spheres, 3)."""

    def __init__(self, stretch: PathStretch, capsule: Capsule, around: Surroundings) -> None:
        self.stretch, self.capsule, self.around = stretch, capsule, around
        self.ends, self.length = stretch.ends(capsule), math.dist(*capsule.ends)
        along = np.linspace(0, 1, math.ceil(self.length / _SPACING) + 1)[:, None]
        self.centres = self.ends[:, None, 0] * (1 - along) + self.ends[:, None, 1] * along
        self.turns = _turns(stretch.poses[:, capsule.link])
        self.travel = np.where(stretch.lengths > _AT_REST, stretch.lengths, np.inf)[:, None]

    def in_the_open(self) -> Records:
        moves, radius = np.diff(self.centres, axis=0), self.capsule.radius
        # The skin of a turning sphere moves faster than its centre.
        skin = np.linalg.norm(moves, axis=-1) + radius * np.linalg.norm(self.turns, axis=-1)[:, None]
        step, sphere = np.nonzero(skin / self.travel > _LEAST_SHARE)
        centres, direction = self.centres[step, sphere], _unit(moves[step, sphere])
        heights = self.around.heights(centres)
        rows = self._rows(step, centres, direction, (skin / self.travel)[step, sphere])
        rows["lowest"], rows["highest"], rows["fits_upright"] = heights - radius, heights + radius, True
        rows["gap"] = rows["room"] = rows["closure"] = np.nan
        return rows

    def towards_obstacle(self, obstacle: Obstacle) -> Records:
        uncertainty = self.stretch.safety.robot_uncertainty
        within = WIDEST_TRAP + self.capsule.radius + uncertainty + _SPACING
        is_near = obstacle.distances(self.ends.mean(axis=1)) - self.length / 2 < within
        nearest, found = np.full_like(self.centres, np.nan), []
        for side in obstacle.facing_points(self.centres[is_near], within):
            nearest[is_near] = side
            found.append(self._closing(nearest, 0.0, self.turns))
        rows: Records = np.concatenate([own[own["gap"] - uncertainty < WIDEST_TRAP] for own in found])
        rows["fits_upright"] &= self._has_room(rows, is_upright=True)
        level = rows["fits_upright"].copy()
        spots = (rows["place"][level], _middles(rows[level]))
        rows["fits_upright"][level] = np.any([self.around.can_stand_under(own) for own in spots], axis=0)
        rows["fits_upright"] |= obstacle.name == FLOOR  # A foot is trapped from above.
        rows["gap"] -= uncertainty
        rows["room"] += self.capsule.radius + uncertainty  # The true shape may lie anywhere in its capsule.
        return rows

    def towards_link(self, other: Capsule, hinge: Vector | None) -> Records:
        """Return the approaches to an earlier link, which turns this one about `hinge` if that is given."""
        start, end = np.moveaxis(self.stretch.ends(other)[:, None], 2, 0)
        along = ((self.centres - start) * (end - start)).sum(axis=-1) / (math.dist(*other.ends) ** 2 + 1e-12)
        nearest = start + along.clip(0, 1)[..., None] * (end - start)
        if hinge is not None:
            # Seen along the joint, the links make a wedge. Side by side they may be near at any angle.
            frames = self.stretch.poses[:, None, self.capsule.link, :3]
            own, its = (
                np.linalg.norm(np.cross(points - frames[..., 3], frames[..., :3] @ hinge), axis=-1)
                for points in (self.centres, nearest)
            )
            nearest[its < math.cos(_WIDEST_WEDGE) * own] = np.nan
        rows = self._closing(nearest, other.radius, self.turns - _turns(self.stretch.poses[:, other.link]))
        rows = rows[(rows["room"] > _FINGER) & (rows["gap"] < WIDEST_TRAP)]
        rows["fits_upright"] &= self._has_room(rows, is_upright=True, other=other)
        # Most gaps between two links are filled by those that join them.
        return rows[self._has_room(rows, is_upright=False, other=other)]

    def _has_room(self, rows: Records, is_upright: bool, other: Capsule | None = None) -> Flags:
        """Tell where the arm leaves room for a limb, or a standing body, that is as thick as the gap."""
        bodies = _middles(rows)[:, None] + np.outer(_TRUNK if is_upright else (0, 0), self.around.upright[2])
        is_open = np.ones(len(rows), bool)
        for capsule in self.stretch.arm.capsules:
            is_side = capsule is self.capsule or capsule is other
            may_be_air = capsule.name in (TOOL, *self.stretch.arm.guessed)
            # The gap's own sides lean in where it is a wedge, and a limb fits there all the same.
            if not may_be_air and (is_upright or not is_side):
                needed = capsule.radius + (0 if is_side else _SLIMNESS * rows["gap"] / 2)
                is_open &= segment_distance(bodies, self.stretch.ends(capsule)[rows["step"]]) > needed
        return np.asarray(is_open | (rows["gap"] <= 0))

    def _closing(self, nearest: Floats, thickness: float, turns: Floats) -> Records:
        """Return the approaches to surfaces that lie `thickness` [m] before the `nearest` points."""
        radius, apart = self.capsule.radius, nearest - self.centres
        distances = np.linalg.norm(apart, axis=-1)
        gaps, normals = distances - radius - thickness, _unit(apart[:-1] + apart[1:])
        closed = -np.diff(gaps, axis=0)
        closure = np.fmax.accumulate(gaps)[:-1] - np.fmin.accumulate(gaps[::-1])[::-1][1:]
        if self.capsule.name == TOOL and (corner := radius - _ROUND_CORE) > 0:
            # As a wide tool turns, a corner of it may close a gap that stays the same for its capsule.
            swung = np.nan_to_num(radius * np.linalg.norm(np.cross(turns[:, None], normals), axis=-1))
            closed, closure = closed + swung, closure + np.minimum(swung.sum(axis=0), corner)
        # Inside an obstacle no direction is known, so the whole motion closes the gap.
        moves, is_inside = np.diff(self.centres, axis=0), np.minimum(distances[:-1], distances[1:]) < 1e-9
        closed[is_inside] = np.linalg.norm(moves[is_inside], axis=-1)
        normals[is_inside], closure[is_inside] = _unit(moves[is_inside]), np.inf
        step, sphere = np.nonzero((closed / self.travel > _LEAST_SHARE) & (self._faces(normals) | is_inside))
        direction, at = normals[step, sphere], (step, sphere)
        rows = self._rows(step, self.centres[at], direction, (closed / self.travel)[at])
        rows["gap"], rows["room"] = np.sort([gaps[at], gaps[step + 1, sphere]], axis=0)
        rows["closure"] = closure[at]
        sides = self.around.heights(np.array([rows["place"], nearest[at] - thickness * direction]))
        rows["lowest"], rows["highest"] = sides.min(axis=0) - radius, sides.max(axis=0) + radius
        rows["fits_upright"] = np.abs(direction @ self.around.upright[2]) < _LEVEL
        return rows

    def _faces(self, normals: Floats) -> Flags:
        """Tell where the capsule's surface faces along `normals` (steps, spheres, 3) well enough to grip."""
        along = np.einsum("psk,pk->ps", normals, _unit(self.ends[:-1, 1] - self.ends[:-1, 0]))
        along[:, 0], along[:, -1] = np.maximum(along[:, 0], 0), np.minimum(along[:, -1], 0)
        return np.asarray(np.abs(along) < math.sin(_WIDEST_WEDGE))

    def _rows(self, step: Ints, centres: Floats, direction: Floats, share: Floats) -> Records:
        rows = np.zeros(len(step), APPROACH)
        rows["step"], rows["direction"], rows["share"] = step, direction, share
        rows["place"] = centres + self.capsule.radius * direction
        return rows


def _turns(frames: Floats) -> Floats:
    """Return the small rotation vectors (steps, 3) [rad] between frames (steps + 1, 4, 4)."""
    change = frames[1:, :3, :3] @ frames[:-1, :3, :3].mT
    return np.asarray(0.5 * (change - change.mT)[:, (2, 0, 1), (1, 2, 0)])


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def _middles(rows: Records) -> Floats:
    return np.asarray(rows["place"] + rows["direction"] * rows["gap"][:, None] / 2)
