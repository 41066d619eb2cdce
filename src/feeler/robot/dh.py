"""Links from a table of Denavit–Hartenberg parameters."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from feeler.arrays import Floats
from feeler.files import Table
from feeler.robot.geometry import mass_properties, move_inertia, origin_of, pseudo_inertia, transform
from feeler.robot.links import Origin, TypedTensor
from feeler.robot.model import MAX_JOINTS
from feeler.robot.units import Angle, Centre, Length

_LIMITS = ("lower", "upper", "max_speed")
_MAX_LIMIT = 25.0  # rad, rad/s, m or m/s: more than an arm has, and less than it has in degrees or mm.


class DHTable(Table):
    """One value per joint in each column [m, rad, kg]; `theta` and `d` hold the offsets at zero.

    Standard rows are Rz(θ)·Tz(d)·Tx(a)·Rx(α) and modified (Craig) rows Rx(α)·Tx(a)·Rz(θ)·Tz(d).
    `com` and `inertia` are in each link's DH frame.
    """

    convention: Literal["standard", "modified"]
    a: Annotated[tuple[Length, ...], Field(min_length=1, max_length=MAX_JOINTS)]
    d: tuple[Length, ...]
    alpha: tuple[Angle, ...]
    theta: tuple[Angle, ...] | None = None
    type: tuple[Literal["revolute", "prismatic"], ...] | None = None
    joint: tuple[str, ...] | None = None
    mass: tuple[NonNegativeFloat, ...] | None = None
    com: tuple[tuple[Centre, Centre, Centre], ...] | None = None
    inertia: tuple[TypedTensor, ...] | None = None
    lower: tuple[float, ...] | None = None
    upper: tuple[float, ...] | None = None
    max_speed: tuple[PositiveFloat, ...] | None = None

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        for key, values in self:
            if isinstance(values, tuple) and len(values) != len(self.a):
                raise ValueError(
                    f"'{key}' has {len(values)} values, but 'a' has {len(self.a)}. "
                    "Give one for each joint, with decimal points"
                )
            if key in _LIMITS and values and max(map(abs, values)) > _MAX_LIMIT:
                raise ValueError(f"'{key}' looks like degrees or millimetres. Give radians and metres")
        if (self.mass is None) != (self.com is None) or (self.inertia and not self.mass):
            raise ValueError("'mass' and 'com' go together, and 'inertia' needs both. Add what is missing")
        for row, (lower, upper) in enumerate(zip(self.lower or (), self.upper or (), strict=False)):
            if lower > upper:
                raise ValueError(f"joint {row + 1} has 'lower' above 'upper'. Swap them")
        return self


def dh_frames(table: DHTable) -> list[Floats]:
    """Return each link's DH frame (4, 4) in that link's own frame."""
    return [
        transform((a, 0, 0), (alpha, 0, 0)) if table.convention == "standard" else np.eye(4)
        for a, alpha in zip(table.a, table.alpha, strict=True)
    ]


def links_from_dh(table: DHTable, flange: Origin) -> dict[str, Any]:
    """Return a robot's `links` and `flange`, given the flange in the last DH frame.

    Each link's frame lies on its joint's axis, as in URDF.
    """
    links = []
    dh_frame = np.eye(4)  # The latest DH frame, in the latest link's frame.
    for row, (a, d, alpha) in enumerate(zip(table.a, table.d, table.alpha, strict=True)):
        along_z = transform((0, 0, d), (0, 0, table.theta[row] if table.theta else 0))
        along_x = transform((a, 0, 0), (alpha, 0, 0))
        if table.convention == "standard":
            origin, dh_frame = dh_frame @ along_z, along_x
        else:
            origin = along_x @ along_z
        inertia = pseudo_inertia(
            table.mass[row] if table.mass else 0,
            table.com[row] if table.com else (0, 0, 0),
            table.inertia[row] if table.inertia else (0, 0, 0, 0, 0, 0),
        )
        fields = {
            "name": f"link{row + 1}",
            "joint": table.joint[row] if table.joint else f"joint{row + 1}",
            "type": table.type[row] if table.type else "revolute",
        } | {key: getattr(table, key)[row] for key in _LIMITS if getattr(table, key)}
        links.append(fields | origin_of(origin) | mass_properties(move_inertia(inertia, dh_frame)))
    return {"links": links, "flange": origin_of(dh_frame @ flange.transform)}
