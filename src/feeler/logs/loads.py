"""Declared loads from logs and controllers: units, flags that stand for them, and impossible values."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from feeler.files import Table
from feeler.robot.model import Robot
from feeler.robot.units import FARTHEST_CENTRE, Centre

# How many of each unit make one SI unit.
LOAD_UNITS = {"payload_mass": {"kg": 1.0, "g": 1e3}, "payload_com": {"m": 1.0, "mm": 1e3}}
LOAD_TABLES = frozenset(("payload_mass", "payload_com", "payload_flag", "tool_contact", "expected_torque"))
"""The tables of a column map or a register map that declare loads."""

_HEAVIEST_OF_ALL = 2500.0  # [kg]
_LEAST_LIMIT = 50.0  # [kg]
_ARMS_LIFTED = 3


def heaviest_payload(robot: Robot) -> float:
    """Return a mass [kg] that the arm cannot carry, with room to spare: more must be in another unit."""
    own = sum(link.mass for link in robot.links)
    return max(_ARMS_LIFTED * own, _LEAST_LIMIT) if own else _HEAVIEST_OF_ALL


def payload_mistake(mass: float | None, com: Sequence[float] | None, heaviest: float) -> str | None:
    """Return why a mass [kg] or a centre (3,) [m] cannot be meant, if it cannot. NaN is no mistake."""
    if mass is not None and mass < 0:
        return f"the payload's mass is {mass:g} kg. Give the whole mass carried, and not its change."
    if mass is not None and mass > heaviest:
        return f"the payload's mass is {mass:g} kg, which this arm cannot carry. Is it in grams?"
    if far := [part for part in com or () if abs(part) > FARTHEST_CENTRE]:
        return f"the payload's centre is {far[0]:g} m from the flange. Is it in millimetres?"
    return None


def load_units_per_si(table: str, unit: str) -> float:
    """Return how many of a `unit` make one kilogram or metre; raise `ValueError` if it is none."""
    if (size := LOAD_UNITS[table].get(unit.strip().lower())) is None:
        raise ValueError(f"'{table}.unit' is {unit!r}. Choose from {', '.join(LOAD_UNITS[table])}.")
    return size


def check_payload_tables(given: set[str]) -> None:
    """Raise `ValueError` unless the tables of a map state the payload in one way, and with a mass."""
    if "payload_flag" in given and given & {"payload_mass", "payload_com"}:
        raise ValueError("[payload_flag] states the whole payload. Remove it, or the payload's other tables.")
    if "payload_com" in given and "payload_mass" not in given:
        raise ValueError("[payload_com] is a centre without a mass. Add [payload_mass].")


class Switch(Table):
    """A flag: a number that is on unless it is zero, or one `bit` of it, counted from 0 at the lowest."""

    bit: Annotated[int, Field(ge=0, le=31, strict=True)] | None = None
    inverted: Annotated[bool, Field(strict=True)] = False

    def is_on(self, number: Any) -> Any:
        """Return whether the flag is on, for a number or for each in an array."""
        return (number != 0 if self.bit is None else number // 2**self.bit % 2 == 1) != self.inverted


class PayloadSwitch(Switch):
    """A flag that stands for a whole payload: `mass` [kg] at `com` [m], in the flange's frame."""

    mass: Annotated[float, Field(strict=True)]
    com: tuple[Centre, Centre, Centre] | None = None

    def choices(self, robot: Robot) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the loads while it is off, which are the robot's own, and while it is on.

        Raises:
            ValueError: The mass cannot be meant.
        """
        if mistake := payload_mistake(self.mass, None, heaviest_payload(robot)):
            raise ValueError(mistake)
        own = robot.payload
        off: dict[str, Any] = {"payload_mass": own.mass if own else 0.0}
        on: dict[str, Any] = {"payload_mass": self.mass}
        if self.com is not None:
            off["payload_com"], on["payload_com"] = own.com if own else (0.0, 0.0, 0.0), self.com
        return off, on
