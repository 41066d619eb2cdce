"""Links from a table of Denavit–Hartenberg parameters."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from feeler.files import Table
from feeler.robot.geometry import (
    Tensor,
    Vector,
    mass_properties,
    move_inertia,
    origin_of,
    pseudo_inertia,
    transform,
)
from feeler.robot.links import Link, Origin
from feeler.robot.model import MAX_JOINTS

Angle = Annotated[float, Field(ge=-6.3, le=6.3)]


class DHTable(Table):
    """One value per joint in each column [m, rad, kg]; `theta` and `d` hold the offsets at zero.

    Standard rows are Rz(θ)·Tz(d)·Tx(a)·Rx(α) and modified (Craig) rows Rx(α)·Tx(a)·Rz(θ)·Tz(d).
    `com` and `inertia` are in each link's DH frame.
    """

    convention: Literal["standard", "modified"]
    a: Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_JOINTS)]
    d: tuple[float, ...]
    alpha: tuple[Angle, ...]
    theta: tuple[Angle, ...] | None = None
    type: tuple[Literal["revolute", "prismatic"], ...] | None = None
    joint: tuple[str, ...] | None = None
    mass: tuple[NonNegativeFloat, ...] | None = None
    com: tuple[Vector, ...] | None = None
    inertia: tuple[Tensor, ...] | None = None

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        for key, values in self:
            if isinstance(values, tuple) and len(values) != len(self.a):
                raise ValueError(f"'{key}' has {len(values)} values, but 'a' has {len(self.a)}")
        return self


def links_from_dh(table: DHTable) -> tuple[tuple[Link, ...], Origin]:
    """Return the links and the flange. Each link's frame lies on its joint's axis, as in URDF."""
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
        }
        links.append(
            Link.model_validate(fields | origin_of(origin) | mass_properties(move_inertia(inertia, dh_frame)))
        )
    return tuple(links), Origin(**origin_of(dh_frame))
