"""The outlines of a link's shapes, and stand-ins for the shapes that a description lacks."""

import numpy as np

from feeler.arrays import Floats
from feeler.robot.geometry import frame_along, origin_of
from feeler.robot.links import Shape
from feeler.robot.model import Robot


def half_sizes(shape: Shape) -> Floats:
    """Return a box's half edges (3,) [m]; for the other kinds, zeros and half the length."""
    length = 0.0 if shape.kind == "sphere" else shape.length
    return np.asarray(np.multiply(0.5, shape.size if shape.kind == "box" else (0, 0, length)))


def flat_faces(shape: Shape) -> Floats | None:
    """Return the outward triangles (faces, 3, 3) of a box or a mesh, in the link's frame; else None."""
    if shape.kind != "box":
        return shape.triangles
    square = np.array([[(-1, -1, 1), (1, -1, 1), (1, 1, 1)], [(-1, -1, 1), (1, 1, 1), (-1, 1, 1)]])
    sides = [np.roll(square * (side, 1, side), axis, -1) for side in (1, -1) for axis in range(3)]
    return np.asarray(np.concatenate(sides) * half_sizes(shape) @ shape.transform[:3, :3].T + shape.xyz)


def profile(shape: Shape) -> Floats:
    """Return the radius and height (points, 2) [m] that a round shape has about its z axis, bottom first."""
    angle = np.linspace(0, np.pi / 2, 9)
    cap = [(1, 0), (0, 0)] if shape.kind == "cylinder" else np.column_stack([np.cos(angle), np.sin(angle)])
    upper = shape.radius * np.array(cap) + (0, half_sizes(shape)[2])
    return np.concatenate([upper[::-1] * (1, -1), upper])


def capsule_between(start: Floats, end: Floats, radius: float) -> Shape:
    """Return the capsule whose caps have these centres [m]."""
    length = float(np.linalg.norm(end - start))
    frame = frame_along((end - start) / length if length else (0, 0, 1))
    frame[:3, 3] = 0.5 * (start + end)
    return Shape(kind="capsule", radius=radius, length=length, **origin_of(frame))  # type: ignore[arg-type]


def axis_shapes(robot: Robot, place: int, radius: float) -> tuple[Shape, ...]:
    """Guess a link: from its joint to the next, through its centre of mass, as offset arms bend."""
    children = [link.xyz for link, parent in zip(robot.links, robot.parents, strict=True) if parent == place]
    link, is_last = robot.links[place], place == len(robot.links) - 1
    far = np.array(children[0] if children else robot.flange.xyz if is_last else link.com)
    centre = np.array(link.com) if link.mass else 0.5 * far
    return capsule_between(np.zeros(3), centre, radius), capsule_between(centre, far, radius)
