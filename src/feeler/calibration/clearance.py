"""How far an arm is from the floor and from itself, with every part wrapped in a capsule."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feeler.arrays import Floats, Ints
from feeler.robot.geometry import as_vector
from feeler.robot.kinematics import link_poses
from feeler.robot.links import Shape
from feeler.robot.model import Robot

_STAND_IN_RADIUS = 0.06  # Of the arm's length.
_PAYLOAD_RADIUS = 0.05  # m
_MARKER_SIZE = 0.04  # m; a shape this small marks a frame, and is not the link's body.
_SURVEY_POSES = 1000
_BASE = -1


class _Capsule(NamedTuple):
    name: str
    link: int  # An index into the robot's links, or _BASE.
    ends: Floats  # (2, 3), in that link's frame.
    radius: float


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
    """A check of poses against the floor, the plane z = `floor` of the base frame, and the arm's own parts.

    Args:
        robot: The arm.
        floor: [m].
        gap: The distance to keep [m].
        tool: Length and radius [m] of a capsule along the flange's z axis; by default, a stand-in.
    """

    def __init__(
        self, robot: Robot, floor: float, gap: float, tool: tuple[float, float] | None = None
    ) -> None:
        self._robot, self._floor, self._gap = robot, floor, gap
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
        self.coverage = Coverage(guessed, reduced, tuple(unchecked))

    def slack(self, q: Floats) -> Floats:
        """Return by how much (...) [m] the poses `q` (..., joints) exceed their tightest required gap."""
        ends = self._place(q)
        above = self._floor_gaps(ends).min(axis=(-2, -1)) - self._gap
        return np.asarray(np.minimum(above, (self._pair_gaps(ends) - self._needed).min(-1, initial=np.inf)))

    def least_gaps(self, q: Floats) -> tuple[float, float]:
        """Return the least checked gap [m] to the floor and to itself; infinite where nothing is checked."""
        ends = self._place(q)
        return float(self._floor_gaps(ends).min()), float(self._pair_gaps(ends).min(initial=np.inf))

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

    def _pair_gaps(self, ends: Floats) -> Floats:
        first, second = self._pairs.T
        distance = segment_distance(ends[..., first, :, :], ends[..., second, :, :])
        return np.asarray(distance - self._radii[first] - self._radii[second])


def segment_distance(first: Floats, second: Floats) -> Floats:
    """Return the distance (...) between segments given by their ends (..., 2, 3), which may coincide."""
    u, v = first[..., 1, :] - first[..., 0, :], second[..., 1, :] - second[..., 0, :]
    w = first[..., 0, :] - second[..., 0, :]
    uu, uv, vv, uw, vw = (np.einsum("...i,...i", a, b) for a, b in ((u, u), (u, v), (v, v), (u, w), (v, w)))
    tiny = 1e-18
    s = np.clip((uv * vw - vv * uw) / np.maximum(uu * vv - uv**2, tiny), 0, 1)
    t = np.clip((uv * s + vw) / np.maximum(vv, tiny), 0, 1)
    s = np.clip((uv * t - uw) / np.maximum(uu, tiny), 0, 1)
    return np.asarray(np.linalg.norm(w + s[..., None] * u - t[..., None] * v, axis=-1))


def _survey(robot: Robot) -> Floats:
    """Return poses from the joints' whole ranges, which show what the arm's build allows."""
    ranges = []
    for link in robot.driven_links:
        turn = math.pi if link.type == "revolute" else 0.5
        lower = min(0, link.upper or 0) - turn if link.lower is None else link.lower
        ranges.append((lower, max(0, lower) + turn if link.upper is None else link.upper))
    low, high = np.array(ranges).T
    return np.random.default_rng(0).uniform(low, high, (_SURVEY_POSES, robot.joint_count))


def _distant_pairs(robot: Robot, capsules: list[_Capsule]) -> Ints:
    """Return the pairs (pairs, 2) of capsules with two joints or more between them."""
    parents = dict(enumerate(robot.parents))
    pairs = [
        (a, b)
        for (a, first), (b, second) in itertools.combinations(enumerate(capsules), 2)
        if first.link not in (second.link, parents.get(second.link))
    ]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def _wrap(
    robot: Robot, floor: float, tool: tuple[float, float] | None
) -> tuple[list[_Capsule], tuple[str, ...]]:
    """Return the capsules, parents first, and the names of the parts that got a stand-in."""
    length = sum(math.hypot(*origin.xyz) for origin in (*robot.links[1:], robot.flange))
    capsules, guessed = [], []
    for place, link in enumerate(robot.links):
        own = [_Capsule(link.name, place, *_enclose(shape)) for shape in link.shapes]
        outlets = [
            child.xyz for child, parent in zip(robot.links, robot.parents, strict=True) if parent == place
        ]
        if link is robot.links[-1]:
            # Twice as far as the centre of mass takes in a gripper that was merged into the link.
            outlets = [robot.flange.xyz, as_vector(2 * np.array(link.com))]
        size = sum(math.dist(*capsule.ends) + 2 * capsule.radius for capsule in own)
        if size < max(_MARKER_SIZE, math.hypot(*outlets[0]) / 2 if outlets else 0):
            guessed.append(link.name)
            # Through the centre of mass, as many links run beside the line between their joints.
            for end in ((0, 0, 0), *(outlets or [as_vector(2 * np.array(link.com))])):
                own.append(
                    _Capsule(
                        link.name, place, np.array([link.com, end]), max(_STAND_IN_RADIUS * length, 0.02)
                    )
                )
        capsules += own
    if tool or (robot.payload and robot.payload.mass):
        ends, radius = _tool_shape(robot, tool)
        flange = robot.flange.transform
        capsules.append(
            _Capsule("the tool", len(robot.links) - 1, ends @ flange[:3, :3].T + flange[:3, 3], radius)
        )
        guessed += [] if tool else ["the tool"]
    x, y, z = robot.links[0].xyz
    radius = max(capsule.radius for capsule in capsules if capsule.link == 0)
    column = np.array([[x, y, min(floor, z - radius)], [x, y, z - radius]])
    return [_Capsule("the base", _BASE, column, radius), *capsules], tuple(guessed)


def _enclose(shape: Shape) -> tuple[Floats, float]:
    """Return the ends and radius of a capsule that holds all of a shape."""
    half, radius = np.array([0, 0, 0 if shape.kind == "sphere" else shape.length / 2]), shape.radius
    if shape.kind == "box":
        corner = np.array(shape.size) / 2
        half = corner * np.eye(3)[corner.argmax()]
        radius = math.dist(corner, half)
    frame = shape.transform
    return np.array([-half, half]) @ frame[:3, :3].T + frame[:3, 3], radius


def _tool_shape(robot: Robot, tool: tuple[float, float] | None) -> tuple[Floats, float]:
    """Return the ends, in the flange's frame, and the radius of the tool's capsule."""
    if tool:
        return np.array([[0, 0, 0], [0, 0, tool[0]]], dtype=float), tool[1]
    assert robot.payload is not None
    xx, _, _, yy, _, zz = robot.payload.inertia
    solid_ball = math.sqrt(2.5 * max(xx, yy, zz) / robot.payload.mass)
    return np.outer([0, 2], robot.payload.com), max(_PAYLOAD_RADIUS, solid_ball)
