"""The moving arm as capsules: one or more around each link, and one around the tool."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.compiled import inlined, kernel, sine_cosine
from feeler.robot.dynamics import Records, pack_links
from feeler.robot.geometry import frame_along
from feeler.robot.links import Link, Shape
from feeler.robot.model import Robot
from feeler.robot.triples import add, cross, norm, put, scale, triple
from feeler.safety.settings import Safety
from feeler.safety.vectors import column, put_column, rotate

TOOL = "tool"

_STAND_IN_RADIUS = 0.2  # Of the arm's length, with which the stand-ins hold every built-in arm.
_LEAST_STAND_IN = 0.16  # m
_BARE_TOOL_RADIUS = 0.05  # m
_MARKER_SIZE = 0.04  # m; a shape this small marks a frame, and is not the link's body.
_CENTRE_TOLERANCE = 0.05  # m

PART = np.dtype(
    [("link", "i8"), ("radius", "f8")]
    + [(name, "f8", 3) for name in ("own_start", "own_end", "start", "end", "start_velocity", "end_velocity")]
)
"""A capsule: its ends in its link's turned frame, and their state in the base frame."""

FRAME = np.dtype(
    [("rotation", "f8", (3, 3))] + [(name, "f8", 3) for name in ("position", "velocity", "spin")]
)
"""A link's state in the base frame. Row 0 of an array of these is the base."""


class Capsule(NamedTuple):
    """A part of the arm: `ends` (2, 3) in the frame of `robot.links[link]`, and a radius [m]."""

    name: str
    link: int
    ends: Floats
    radius: float


class Arm:
    """An arm's capsules, and the arrays that the kernels place them in. The base does not move, and is none.

    Attributes:
        capsules: The tool's is the last, and its end is the tool point.
        warnings: One for each kind of part whose shape is a guess.
    """

    def __init__(self, robot: Robot, safety: Safety) -> None:
        self.capsules, self.warnings = _wrap(robot, safety)
        self.links = pack_links(robot)
        self.frames: Records = np.zeros(len(robot.links) + 1, FRAME)
        self.frames["rotation"][0] = np.eye(3)
        self.parts: Records = np.zeros(len(self.capsules), PART)
        for part, capsule in zip(self.parts, self.capsules, strict=True):
            part["link"], part["radius"] = capsule.link, capsule.radius
            part["own_start"], part["own_end"] = (
                capsule.ends @ frame_along(robot.links[capsule.link].axis)[:3, :3]
            )

    def fastest_speeds(self, q: ArrayLike, dq: ArrayLike) -> Floats:
        """Return the speed (samples,) [m/s] that no point of the arm exceeds, for (samples, joints)."""
        positions, velocities = (np.array(values, dtype=float, order="C") for values in (q, dq))
        speeds = np.empty(len(positions))
        _fastest_speeds(self.links, self.frames, self.parts, positions, velocities, speeds)
        return speeds


def _wrap(robot: Robot, safety: Safety) -> tuple[tuple[Capsule, ...], tuple[str, ...]]:
    length = sum(math.hypot(*origin.xyz) for origin in (*robot.links[1:], robot.flange))
    radius = safety.link_radius or max(_LEAST_STAND_IN, _STAND_IN_RADIUS * length)
    capsules, guessed, warnings = [], [], []
    for place, link in enumerate(robot.links):
        outlets = [
            child.xyz for child, parent in zip(robot.links, robot.parents, strict=True) if parent == place
        ]
        outlets += [robot.flange.xyz] * (link is robot.links[-1])
        own = [Capsule(link.name, place, *_enclose(shape)) for shape in link.shapes]
        if not _covers(own, link, outlets):
            guessed.append(link.name)
            own += [Capsule(link.name, place, ends, radius) for ends in _bones(link, outlets)]
        capsules += own
    if guessed:
        warnings.append(
            f"{robot.name} has no usable shape for {', '.join(guessed)}. Each is taken as a capsule of "
            f"radius {radius:.2f} m along its joints"
            + (", from `link_radius`." if safety.link_radius else ", a guess. Give `link_radius`, or shapes.")
        )
    if safety.tool_length is not None and safety.tool_radius is not None:
        tip, radius = (0.0, 0.0, safety.tool_length), safety.tool_radius
    else:
        x, y, z = robot.payload.com if robot.payload else (0.0, 0.0, 0.0)
        tip, radius = (2 * x, 2 * y, 2 * z), _BARE_TOOL_RADIUS
        if safety.load > 0:
            warnings.append(
                f"The tool has no shape, so it is taken to reach {math.hypot(*tip):.2f} m from the flange, "
                f"with a radius of {radius:g} m. A larger one comes nearer: give `tool_length` and "
                "`tool_radius`."
            )
    ends = np.array([(0, 0, 0, 1), (*tip, 1)]) @ robot.flange.transform[:3].T
    return (*capsules, Capsule(TOOL, len(robot.links) - 1, ends, radius)), tuple(warnings)


def _enclose(shape: Shape) -> tuple[Floats, float]:
    """Return the ends and radius of a capsule that holds a shape."""
    edges = np.array(shape.size)
    sizes = {
        "sphere": (np.zeros(3), shape.radius),
        "capsule": (np.array([0, 0, shape.length]), shape.radius),
        "cylinder": (np.array([0, 0, shape.length]), shape.radius),
        "box": (edges * (np.arange(3) == edges.argmax()), math.hypot(*np.sort(edges)[:2]) / 2),
    }
    axis, radius = sizes[shape.kind]
    return np.array([(*-axis / 2, 1), (*axis / 2, 1)]) @ shape.transform[:3].T, radius


def _covers(capsules: list[Capsule], link: Link, outlets: list[tuple[float, float, float]]) -> bool:
    """Tell whether shapes can be a link's whole body. A URDF may have a small one beside an unread mesh."""
    size = sum(math.dist(*capsule.ends) + 2 * capsule.radius for capsule in capsules)
    if size < max([_MARKER_SIZE, *(0.6 * math.hypot(*outlet) for outlet in outlets)]):
        return False
    gaps = []
    for _, _, (start, end), radius in capsules:
        along = np.clip((link.com - start) @ (end - start) / max(math.dist(start, end) ** 2, 1e-18), 0, 1)
        gaps.append(math.dist(link.com, start + along * (end - start)) - radius)
    return link.mass == 0 or min(gaps) < _CENTRE_TOLERANCE


def _bones(link: Link, outlets: list[tuple[float, float, float]]) -> list[Floats]:
    """Return lines from a link's joint to those it carries, and to twice a far-off centre of mass."""
    ends = [np.array(outlet) for outlet in outlets]
    if 2 * math.hypot(*link.com) >= max((math.hypot(*outlet) for outlet in outlets), default=0):
        ends.append(2 * np.array(link.com))
    # A slide's body reaches back through its joint by as much as it can travel.
    if link.type == "prismatic":
        ends.append(-np.array(link.axis) * ((link.upper or 0) - (link.lower or 0)))
    return [np.array([np.zeros(3), end]) for end in ends]


@inlined
def place_arm(links: Records, frames: Records, parts: Records, q: Floats, dq: Floats) -> float:
    """Fill `frames` and `parts` for one state, and return the speed [m/s] that no point of them exceeds."""
    for i in range(len(links)):
        link, own = links[i], frames[i + 1]
        parent = frames[link.parent]
        position, speed = link.multiplier * q[link.joint] + link.offset, link.multiplier * dq[link.joint]
        sine, cosine = sine_cosine(link.turns * position)
        x, y = (
            rotate(parent.rotation, column(link.rotation, 0)),
            rotate(parent.rotation, column(link.rotation, 1)),
        )
        z = rotate(parent.rotation, column(link.rotation, 2))
        put_column(own.rotation, 0, add(scale(cosine, x), scale(sine, y)))
        put_column(own.rotation, 1, add(scale(cosine, y), scale(-sine, x)))
        put_column(own.rotation, 2, z)
        slides, spin = 1 - link.turns, triple(parent.spin)
        lever = add(rotate(parent.rotation, triple(link.position)), scale(slides * position, z))
        put(own.position, add(triple(parent.position), lever))
        put(own.velocity, add(add(triple(parent.velocity), cross(spin, lever)), scale(slides * speed, z)))
        put(own.spin, add(spin, scale(link.turns * speed, z)))
    fastest = 0.0
    for i in range(len(parts)):
        part = parts[i]
        frame = frames[part.link + 1]
        origin, velocity, spin = triple(frame.position), triple(frame.velocity), triple(frame.spin)
        start, end = (
            rotate(frame.rotation, triple(part.own_start)),
            rotate(frame.rotation, triple(part.own_end)),
        )
        first, second = add(velocity, cross(spin, start)), add(velocity, cross(spin, end))
        put(part.start, add(origin, start))
        put(part.end, add(origin, end))
        put(part.start_velocity, first)
        put(part.end_velocity, second)
        fastest = max(fastest, max(norm(first), norm(second)) + norm(spin) * part.radius)
    return fastest


@kernel
def _fastest_speeds(
    links: Records, frames: Records, parts: Records, q: Floats, dq: Floats, speeds: Floats
) -> None:
    for sample in range(len(q)):
        speeds[sample] = place_arm(links, frames, parts, q[sample], dq[sample])
