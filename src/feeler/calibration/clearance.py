"""How far an arm is from the floor, from obstacles and from itself, with every part wrapped in a capsule."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feeler.arrays import Floats, Ints
from feeler.robot.kinematics import flange_pose, link_poses
from feeler.robot.model import Robot
from feeler.robot.obstacles import Obstacle
from feeler.robot.shapes import segment_distance
from feeler.robot.stand_ins import Capsule, wrap_links, wrap_tool

_SURVEY_POSES = 1000
_BASE = -1
_COLUMN = 1  # Its place among the capsules, after the foot.
_OUTER = "'s outer half"
_FOOT_WIDTH = 2.0  # Of the first link's, which holds the bases of the built-in arms.
_INSTANT = 1e-6  # [s]
_SPACING = 0.02  # [m] between the points of a capsule that are held against an obstacle.
_NEAR = 0.1  # [m] beyond the gap; farther off, a capsule's middle is enough.


@dataclass(frozen=True)
class Coverage:
    """Where the clearance check rests on a guess, asks for less, or is blind.

    Attributes:
        guessed: Parts with no shape of their own, which got a stand-in.
        reduced: Pairs that the arm's build keeps close, with the smaller gap [m] asked of them.
        unchecked: Pairs, beside neighbours, whose capsules overlap in most poses.
    """

    guessed: tuple[str, ...]
    reduced: tuple[tuple[str, str, float], ...]
    unchecked: tuple[tuple[str, str], ...]


class Clearance:
    """A check of poses against the floor, the plane z = `floor` of the base frame, obstacles and the arm.

    Args:
        robot: The arm.
        floor: [m].
        gap: The distance to keep [m].
        tool: Length and radius [m] of a capsule along the flange's z axis; by default, a stand-in.
        obstacles: Of a cell.
    """

    def __init__(
        self,
        robot: Robot,
        floor: float,
        gap: float,
        tool: tuple[float, float] | None = None,
        obstacles: Sequence[Obstacle] = (),
    ) -> None:
        self._robot, self._floor, self._gap, self._obstacles = robot, floor, gap, obstacles
        self._capsules, guessed = _wrap(robot, floor, tool)
        self._radii = np.array([capsule.radius for capsule in self._capsules])
        ends = self._place(_survey(robot))
        # An end that cannot be lowered, such as the shoulder's hub, is as near the floor as it was built.
        self._can_sink = np.ptp(ends[..., 2], axis=0) > 0.25 * self._radii[:, None]
        self._pairs = _distant_pairs(robot, self._capsules)
        usual = np.median(self._pair_gaps(ends), axis=0)
        names = [(self._capsules[a].name, self._capsules[b].name) for a, b in self._pairs]
        needed = np.minimum(gap, usual / 2)
        least: dict[tuple[str, str], float] = {}
        for pair, distance in zip(names, needed.tolist(), strict=True):
            if 0 < distance < least.get(pair, gap):
                least[pair] = distance
        self._pairs, self._needed = self._pairs[usual > 0], needed[usual > 0]
        unchecked = dict.fromkeys(pair for pair, distance in zip(names, usual, strict=True) if distance <= 0)
        reduced = tuple((*pair, distance) for pair, distance in least.items() if pair not in unchecked)
        self.coverage = Coverage(tuple(guessed), reduced, tuple(unchecked))

    def slack(self, q: Floats) -> Floats:
        """Return by how much (...) [m] the poses `q` (..., joints) exceed their tightest required gap."""
        ends = self._place(q)
        around = self._obstacle_gaps(ends).min(axis=(-2, -1), initial=np.inf)
        above = np.minimum(self._floor_gaps(ends).min(axis=(-2, -1)), around) - self._gap
        return np.asarray(np.minimum(above, (self._pair_gaps(ends) - self._needed).min(-1, initial=np.inf)))

    def least_gaps(self, q: Floats) -> tuple[float, ...]:
        """Return the least gap [m] to the floor, to itself and to obstacles; infinite if none is checked."""
        ends = self._place(q)
        kinds = self._floor_gaps, self._pair_gaps, self._obstacle_gaps
        return tuple(float(gaps(ends).min(initial=np.inf)) for gaps in kinds)

    def fastest_speed(self, q: Floats, dq: Floats) -> Floats:
        """Return the speed (...) [m/s] of the fastest of the flange and the capsules' ends, tool included."""
        both = np.stack(np.broadcast_arrays(q, q + _INSTANT * dq))
        ends, flange = (
            np.diff(self._place(both), axis=0)[0],
            np.diff(flange_pose(self._robot, both), axis=0)[0],
        )
        moved = np.linalg.norm(ends, axis=-1).max(axis=(-2, -1)), np.linalg.norm(flange[..., :3, 3], axis=-1)
        return np.asarray(np.maximum(*moved) / _INSTANT)

    def describe_tightest(self, q: Floats) -> str:
        """Return which gap falls shortest in one pose (joints,), for a message."""
        ends = self._place(q)
        gaps = [
            (gap, self._gap, capsule.name, "the floor")
            for capsule, gap in zip(self._capsules, self._floor_gaps(ends).min(-1), strict=True)
        ] + [
            (gap, needed, self._capsules[b].name, self._capsules[a].name)
            for (a, b), gap, needed in zip(self._pairs, self._pair_gaps(ends), self._needed, strict=True)
        ]
        gaps += [
            (gap, self._gap, capsule.name, obstacle.name)
            for obstacle, own in zip(self._obstacles, self._obstacle_gaps(ends), strict=True)
            for capsule, gap in zip(self._capsules, own, strict=True)
        ]
        gap, needed, part, other = min(gaps, key=lambda entry: entry[0] - entry[1])
        return f"{part} is {gap:.3f} m from {other}, and needs {needed:.3f} m"

    def _place(self, q: Floats) -> Floats:
        """Return the capsules' ends (..., capsules, 2, 3) in the base frame."""
        poses = link_poses(self._robot, q)
        placed = np.empty((*poses.shape[:-3], len(self._capsules), 2, 3))
        for place, (_, link, ends, _) in enumerate(self._capsules):
            pose = np.eye(4) if link == _BASE else poses[..., link, :, :]
            placed[..., place, :, :] = ends @ pose[..., :3, :3].mT + pose[..., None, :3, 3]
        return placed

    def _floor_gaps(self, ends: Floats) -> Floats:
        return np.where(self._can_sink, ends[..., 2] - self._radii[:, None] - self._floor, np.inf)

    def _obstacle_gaps(self, ends: Floats) -> Floats:
        """Return gaps (..., obstacles, capsules) that are at most the true ones [m]."""
        gaps = np.full((*ends.shape[:-3], len(self._obstacles), len(self._capsules)), np.inf)
        for (number, obstacle), (place, capsule) in itertools.product(
            enumerate(self._obstacles), enumerate(self._capsules)
        ):
            if capsule.link <= 0:  # These stand on whatever the arm is mounted on.
                continue
            own, length = ends[..., place, :, :], math.dist(*capsule.ends)
            least = np.array(obstacle.distances(own.mean(axis=-2)) - length / 2)
            is_near, count = least < capsule.radius + self._gap + _NEAR, math.ceil(length / _SPACING) + 1
            points = np.linspace(own[is_near][:, 0], own[is_near][:, 1], count)
            least[is_near] = obstacle.distances(points).min(axis=0) - _SPACING / 2
            gaps[..., number, place] = least - capsule.radius
        return gaps

    def _pair_gaps(self, ends: Floats) -> Floats:
        first, second = self._pairs.T
        distance = segment_distance(ends[..., first, :, :], ends[..., second, :, :])
        return np.asarray(distance - self._radii[first] - self._radii[second])


def _survey(robot: Robot) -> Floats:
    """Return poses from the joints' whole ranges, which show what the arm's build allows."""
    ranges = []
    for link in robot.driven_links:
        turn = math.pi if link.type == "revolute" else 0.5
        lower = min(0, link.upper or 0) - turn if link.lower is None else link.lower
        ranges.append((lower, max(0, lower) + turn if link.upper is None else link.upper))
    low, high = np.array(ranges).T
    return np.random.default_rng(0).uniform(low, high, (_SURVEY_POSES, robot.joint_count))


def _distant_pairs(robot: Robot, capsules: list[Capsule]) -> Ints:
    """Return the pairs (pairs, 2) of capsules with two joints or more between them."""
    parents = dict(enumerate(robot.parents))
    pairs = [
        (a, b)
        for (a, first), (b, second) in itertools.combinations(enumerate(capsules), 2)
        if first.link not in (second.link, parents.get(second.link))
        and not (first.name.endswith(_OUTER) or second.name.endswith(_OUTER))
    ]
    # The second link's hub is as near the base as it was built. Its outer half must clear the column.
    pairs = [(a, b) for a, b in pairs if a > _COLUMN or capsules[b].link != 1]
    pairs += [(_COLUMN, b) for b, capsule in enumerate(capsules) if capsule.name.endswith(_OUTER)]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def _wrap(robot: Robot, floor: float, tool: tuple[float, float] | None) -> tuple[list[Capsule], list[str]]:
    """Return the capsules, parents first, and the names of the parts that got a stand-in."""
    capsules, guessed = wrap_links(robot, None)
    if tool or (robot.payload and robot.payload.mass):
        capsules.append(wrap_tool(robot, "the tool", tool))
        guessed += [] if tool else ["the tool"]
    for name, link, ends, width in [one for one in capsules if one.link == 1]:
        radial = np.linalg.norm(np.cross(ends, robot.links[1].axis), axis=1)
        if np.ptp(radial) > 2 * width:
            after = max(place for place, one in enumerate(capsules) if one.link == 1) + 1
            capsules.insert(
                after,
                Capsule(name + _OUTER, link, np.array([ends.mean(axis=0), ends[radial.argmax()]]), width),
            )
    x, y, z = robot.links[0].xyz
    radius = max(capsule.radius for capsule in capsules if capsule.link == 0)
    foot, column = (
        Capsule("the base", _BASE, np.array([[x, y, min(floor, top)], [x, y, top]]), width)
        for width, top in (
            (_FOOT_WIDTH * radius, min(z - _FOOT_WIDTH * radius, radius)),
            (radius, z - radius),
        )
    )
    return [foot, column, *capsules], guessed
