"""Which body areas can be where: at what heights, in what gaps, and what a risk assessment rules out."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from feeler.files import Table
from feeler.people.areas import AREA_COUNT, BODY_AREAS
from feeler.people.body import SHORTEST, TALLEST
from feeler.robot.units import within

Zone = Literal["head", "trunk", "arms", "legs"]
AreaNumber = Annotated[int, Field(strict=True, ge=1, le=AREA_COUNT)]
_Stature = Annotated[float, within(SHORTEST, TALLEST, "m")]


class Extent(NamedTuple):
    """Where a body region can be.

    Attributes:
        lowest: With `highest`, its heights above the floor in a standing person, as parts of the stature.
        thinnest: The narrowest gap that it fits into [m]. The figures are feeler's own.
        safe_gap: The gap that cannot crush it, by ISO 13854 [m].
    """

    zone: Zone
    lowest: float
    highest: float
    thinnest: float
    safe_gap: float


_EXTENTS = {
    "skull and forehead": Extent("head", 0.89, 1.02, 0.1, 0.3),
    "face": Extent("head", 0.86, 0.96, 0.1, 0.3),
    "neck": Extent("trunk", 0.79, 0.9, 0.07, 0.3),
    "back and shoulders": Extent("trunk", 0.53, 0.86, 0.12, 0.5),
    "chest": Extent("trunk", 0.65, 0.83, 0.12, 0.5),
    "abdomen": Extent("trunk", 0.55, 0.7, 0.12, 0.5),
    "pelvis": Extent("trunk", 0.47, 0.62, 0.12, 0.5),
    "upper arms and elbows": Extent("arms", 0.55, 1.02, 0.04, 0.12),
    "lower arms and wrists": Extent("arms", 0.3, 1.2, 0.02, 0.12),
    "hands and fingers": Extent("arms", 0.0, 1.3, 0.0, 0.1),
    "thighs and knees": Extent("legs", 0.25, 0.53, 0.06, 0.18),
    "lower legs": Extent("legs", 0.0, 0.29, 0.0, 0.18),
}
WIDEST_TRAP = max(extent.safe_gap for extent in _EXTENTS.values())


def extent_of(area: int) -> Extent:
    """Return where the area with this number can be."""
    return _EXTENTS[BODY_AREAS[area - 1].region]


class Exposure(Table):
    """A cell file's [exposure]: the people who may come near.

    Attributes:
        statures: Of the shortest and the tallest [m].
        stoop: By how much they lower the upper body when they bend or kneel [m]. With 0 they stay upright,
            so that only their arms are trapped over a table, or in a gap that closes from above.
    """

    statures: tuple[_Stature, _Stature] = (1.5, 1.95)
    stoop: Annotated[float, within(0, 2, "m")] = 0.0

    def heights(self, area: int) -> tuple[float, float]:
        """Return between which heights above the floor [m] an area can be met."""
        extent = extent_of(area)
        return extent.lowest * min(self.statures) - self.stoop, extent.highest * max(self.statures)


class Exclusion(Table):
    """One of a cell file's [[exclusions]]: the contacts that fit all of its keys are not assessed.

    Attributes:
        reason: Why they cannot happen. The document prints it.
        areas: The body areas' numbers.
        part: A link's name, or "tool".
        against: What a body part is trapped against: an obstacle, "floor", or another link.
        phase: A phase's name.
    """

    reason: Annotated[str, Field(min_length=1, max_length=500, pattern=r"\S")]
    areas: Annotated[tuple[AreaNumber, ...], Field(min_length=1)] | None = None
    part: str | None = None
    against: str | None = None
    phase: str | None = None

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if (self.areas, self.part, self.against) == (None, None, None):
            raise ValueError("an exclusion needs `areas`, `part` or `against`, or nothing would be assessed")
        return self

    def covers(self, area: int, part: str, against: str | None, phase: str | None) -> bool:
        """Tell whether it rules out such a contact. Two links may be named in either order."""
        orders = [(part, against)] if against is None else [(part, against), (against, part)]
        is_named = any(self.part in (None, one) and self.against in (None, other) for one, other in orders)
        return is_named and self.phase in (None, phase) and area in (self.areas or (area,))
