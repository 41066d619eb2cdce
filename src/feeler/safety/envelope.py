"""The moving arm as capsules: one or more around each link, and one around the tool."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.compiled.jit import inlined, kernel
from feeler.compiled.records import Rows, Struct
from feeler.compiled.vectors import add, column, cross, norm, put, put_column, rotate, scale, subtract, triple
from feeler.errors import SettingError
from feeler.robot.flange import other_tool_axis
from feeler.robot.geometry import frame_along, origin_of
from feeler.robot.kinematics import ChainLink, pack_chain, place_links
from feeler.robot.links import Link
from feeler.robot.model import Robot
from feeler.robot.stand_ins import Capsule, bounding_radius, wrap_links, wrap_tool
from feeler.safety.settings import Safety

TOOL = "tool"
MOST_TURNS = 25.0
"""What a joint with no stated range may reach [rad]."""

_LONGEST_SLIDE = 20.0  # m


class Part(Struct):
    """A capsule: its ends in its link's frame, and their state in the base frame."""

    link: int
    radius: float
    own_ends: Annotated[Floats, (2, 3)]
    start: Annotated[Floats, 3]
    end: Annotated[Floats, 3]
    start_velocity: Annotated[Floats, 3]
    end_velocity: Annotated[Floats, 3]


class Envelope:
    """An arm's capsules, and the arrays that the kernels place them in. The base does not move, and is none.

    Attributes:
        capsules: The tool's is the last, and its end is the tool point.
        guessed: The names of the links that have a stand-in for a shape.
        warnings: One for each kind of part whose shape is a guess.
        frames: (links + 1, 3, 6), the base's last: each link's pose, then its origin's velocity and its spin.
    """

    def __init__(self, robot: Robot, safety: Safety) -> None:
        radius, length, width = (
            safety.link_radius or bounding_radius(robot),
            safety.tool_length,
            safety.tool_radius,
        )
        size = None if length is None or width is None else (length, width)
        (capsules, guessed), tool = wrap_links(robot, radius), wrap_tool(robot, TOOL, size)
        self.warnings = []
        if (other := other_tool_axis(robot)) and (size is not None or safety.load > 0):
            tip = other.start + math.dist(*tool.ends) * other.direction
            capsules.append(Capsule(TOOL, tool.link, np.array([other.start, tip]), tool.radius))
            self.warnings.append(_doubt_flange(robot, other.start, other.direction))
        self.capsules, self.guessed = (*capsules, tool), guessed
        if guessed:
            self.warnings.append(
                f"{robot.name} has no usable shape for {', '.join(guessed)}. Each is taken as a capsule of "
                f"radius {radius:.2f} m along its joints"
                + (
                    ", from `link_radius`."
                    if safety.link_radius
                    else ", a guess. Give `link_radius`, or shapes."
                )
            )
        if size is None and safety.load > 0:
            self.warnings.append(
                f"The tool has no shape, so it is taken to reach {math.dist(*tool.ends):.2f} m from the "
                f"flange, with a radius of {tool.radius:.2g} m. A larger one comes nearer: give "
                "`tool_length` and `tool_radius`."
            )
        self.links, self.frames = pack_chain(robot), np.tile(np.eye(3, 6), (len(robot.links) + 1, 1, 1))
        _, links, ends, radii = zip(*self.capsules, strict=True)
        self.parts = Part.rows(len(links), link=links, own_ends=ends, radius=radii)
        self._widest = [_widest_position(link, link is robot.driven_links[-1]) for link in robot.driven_links]

    def refuse_degrees(self, q: Floats) -> None:
        """Raise `SettingError` if positions (states, joints) can only be in degrees or millimetres."""
        farthest = q[0] if len(q) == 1 else np.fmax.reduce(np.abs(q), initial=0.0)
        for joint, (position, widest) in enumerate(zip(farthest.tolist(), self._widest, strict=True), 1):
            if widest < abs(position) < math.inf:
                raise SettingError(
                    f"joint {joint} is at {position:g}, far outside its range. Give radians and metres, not "
                    "degrees or millimetres."
                )

    def fastest_speeds(self, q: ArrayLike, dq: ArrayLike) -> Floats:
        """Return the speed (samples,) [m/s] that no point of the arm exceeds, for (samples, joints)."""
        positions, velocities = (np.array(values, dtype=float, order="C") for values in (q, dq))
        speeds = np.empty(len(positions))
        _fastest_speeds(self.links, self.frames, self.parts, positions, velocities, speeds)
        return speeds


def _widest_position(link: Link, is_last: bool) -> float:
    """Return the most that a joint can show. A description may state less than the real joint's full turn."""
    if link.type == "prismatic":
        return max(map(abs, link.limits(_LONGEST_SLIDE))) + 1.0
    return max(math.tau, *map(abs, link.limits(math.inf if is_last else MOST_TURNS))) + 0.1


def _doubt_flange(robot: Robot, start: Floats, direction: Floats) -> str:
    xyz, rpy = (
        ", ".join(f"{round(value, 4) + 0:g}" for value in values)
        for values in (start, origin_of(frame_along(direction))["rpy"])
    )
    return (
        f"The flange of {robot.name} is a guess: its z axis does not lead out of the end of "
        f"{robot.links[-1].name}. The tool is taken to lie both along that axis and out of the link's end. "
        f"If the second is right, give flange = {{ xyz = [{xyz}], rpy = [{rpy}] }} or `tip` in a robot file."
    )


@inlined
def place_arm(links: Rows[ChainLink], frames: Floats, parts: Rows[Part], q: Floats, dq: Floats) -> float:
    """Fill `frames` and `parts` for one state, and return the speed [m/s] that no point of them exceeds."""
    place_links(links, q, frames)
    for i in range(len(links)):
        link, own, parent = links[i], frames[i], frames[links[i].parent]
        moved, spin = (
            rotate(own, scale(link.multiplier * dq[link.joint], triple(link.axis))),
            column(parent, 5),
        )
        velocity = add(column(parent, 4), cross(spin, subtract(column(own, 3), column(parent, 3))))
        put_column(own, 4, velocity if link.turns else add(velocity, moved))
        put_column(own, 5, add(spin, moved) if link.turns else spin)
    fastest = 0.0
    for i in range(len(parts)):
        part, frame = parts[i], frames[parts[i].link]
        origin, velocity, spin = column(frame, 3), column(frame, 4), column(frame, 5)
        start, end = rotate(frame, triple(part.own_ends[0])), rotate(frame, triple(part.own_ends[1]))
        first, second = add(velocity, cross(spin, start)), add(velocity, cross(spin, end))
        put(part.start, add(origin, start))
        put(part.end, add(origin, end))
        put(part.start_velocity, first)
        put(part.end_velocity, second)
        fastest = max(fastest, max(norm(first), norm(second)) + norm(spin) * part.radius)
    return fastest


@kernel
def _fastest_speeds(
    links: Rows[ChainLink], frames: Floats, parts: Rows[Part], q: Floats, dq: Floats, speeds: Floats
) -> None:
    for sample in range(len(q)):
        speeds[sample] = place_arm(links, frames, parts, q[sample], dq[sample])
