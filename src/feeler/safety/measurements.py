"""What a cell file says of a measured contact, and the instrument that stands in for each body region."""

from typing import Annotated

from feeler.files import Table
from feeler.people.areas import BODY_AREAS
from feeler.robot.units import within
from feeler.safety.exposure import AreaNumber
from feeler.safety.phases import ProgrammeTime
from feeler.safety.stopping import TOP_SPEED

_HARD_PAD, _MEDIUM_PAD, _SOFT_PAD = "70 Shore A, 7 mm", "30 Shore A, 14 mm", "10 Shore A, 21 mm"
_PADS = {"abdomen": _SOFT_PAD} | dict.fromkeys(
    ("back and shoulders", "upper arms and elbows", "thighs and knees", "lower legs"), _MEDIUM_PAD
)


class MeasuredContact(Table):
    """One of a cell file's [[measurements]]. It names its contact by place, since rows are numbered anew.

    Attributes:
        curve: A table with `t`, `force` and perhaps `pressure`.
        time: The moment of the programme at which the arm met the instrument [s].
        area: The body area that the instrument stood for.
        speed: At which the arm met it [m/s].
        against: The obstacle or link behind the instrument; none for a free contact.
    """

    curve: str
    time: ProgrammeTime
    area: AreaNumber
    speed: Annotated[float, within(1e-4, TOP_SPEED, "m/s")]
    against: str | None = None


def instrument_pad(area: int) -> str:
    """Return the hardness and thickness of the pad in front of the instrument's spring (DGUV FB HM-080)."""
    return _PADS.get(BODY_AREAS[area - 1].region, _HARD_PAD)
