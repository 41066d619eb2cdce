"""The rigid parts of an arm: links with their joints, masses and shapes."""

import math
from typing import Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, field_validator, model_validator

from feeler.arrays import Floats
from feeler.files import Table
from feeler.robot.geometry import Tensor, Vector, as_vector, pseudo_inertia, transform


class Origin(Table):
    """A frame in its parent, as in URDF: `xyz` [m], then roll, pitch and yaw [rad]."""

    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)

    @property
    def transform(self) -> Floats:
        """The frame as a (4, 4) matrix."""
        return transform(self.xyz, self.rpy)


class Body(Table):
    """A mass [kg], its centre [m], and xx, xy, xz, yy, yz, zz about that centre [kg·m²]."""

    mass: NonNegativeFloat = 0.0
    com: Vector = (0.0, 0.0, 0.0)
    inertia: Tensor = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)

    @property
    def pseudo_inertia(self) -> Floats:
        """The (4, 4) pseudo-inertia, in the frame that `com` is given in."""
        return pseudo_inertia(self.mass, self.com, self.inertia)


class Shape(Origin):
    """A solid centred on its origin, in the link's frame [m]. Cylinders and capsules lie along z.

    Attributes:
        radius: Of a sphere, cylinder or capsule.
        length: Of a cylinder, or between the centres of a capsule's caps.
        size: A box's three edges.
    """

    kind: Literal["box", "capsule", "cylinder", "sphere"]
    radius: NonNegativeFloat = 0.0
    length: NonNegativeFloat = 0.0
    size: Vector = (0.0, 0.0, 0.0)


class Mimic(Table):
    """A joint with no drive of its own: its position is `multiplier` × that of `joint` + `offset`."""

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0


class Link(Body, Origin):
    """A moving link and the joint that moves it.

    Attributes:
        name: The link's name.
        joint: The joint's name.
        parent: The moving link it hangs from, or "" for the base. None means the link listed before it.
        xyz: With `rpy`, the link's frame in its parent's when the joint is at zero.
        axis: The joint's axis in the link's frame.
        lower: With `upper`, the joint's range [rad or m]; None for no limit.
        max_speed: [rad/s or m/s].
        max_effort: [N·m or N].
    """

    name: str
    joint: str
    parent: str | None = None
    type: Literal["revolute", "prismatic"] = "revolute"
    axis: Vector = (0.0, 0.0, 1.0)
    lower: float | None = None
    upper: float | None = None
    max_speed: PositiveFloat | None = None
    max_effort: PositiveFloat | None = None
    mimic: Mimic | None = None
    shapes: tuple[Shape, ...] = ()

    @field_validator("axis")
    @classmethod
    def _normalise(cls, axis: Vector) -> Vector:
        length = math.hypot(*axis)
        if length == 0:
            raise ValueError("a joint's axis cannot be zero")
        # A unit axis is left alone, so that saving and loading changes no bit.
        return axis if abs(length - 1) < 1e-14 else as_vector([part / length for part in axis])

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower > self.upper:
            raise ValueError(f"joint {self.joint} has its lower limit above its upper limit")
        return self


class Payload(Body):
    """What the arm carries beyond its links, in the flange's frame."""
