"""Checks that catch degrees and millimetres, which would load without complaint and give wrong results."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

_MAX_ANGLE = 6.3  # rad
_MAX_LENGTH = 20.0  # m; a long rail, or a base far from its cell's origin.
FARTHEST_CENTRE = 5.0  # m
_GRAVITY = (9.5, 10.1)  # m/s²; the Earth's, with room for rounded components.


def check_angle(angle: float) -> float:
    """Return an angle [rad]; raise `ValueError` if it is more than a turn."""
    if abs(angle) > _MAX_ANGLE:
        raise ValueError(f"{angle:g} is more than a turn and looks like degrees. Give radians")
    return angle


def check_length(length: float, limit: float = _MAX_LENGTH) -> float:
    """Return a length [m]; raise `ValueError` if no arm has it."""
    if abs(length) > limit:
        raise ValueError(f"{length:g} is over {limit:g} m and looks like millimetres. Give metres")
    return length


def check_centre(length: float) -> float:
    """Return a coordinate of a centre of mass [m]; raise `ValueError` if no link has it."""
    return check_length(length, FARTHEST_CENTRE)


def check_gravity(gravity: tuple[float, float, float]) -> tuple[float, float, float]:
    """Return gravity [m/s²]; raise `ValueError` if it is neither the Earth's nor zero."""
    strength = math.hypot(*gravity)
    if strength and not _GRAVITY[0] <= strength <= _GRAVITY[1]:
        raise ValueError(
            f"its length is {strength:.4g}, and must be about 9.81 m/s². Give it in m/s², as in "
            "[0, 0, -9.81], or give zeros if the log's torques leave gravity out"
        )
    return gravity


def check_number(value: Any, least: float, most: float, unit: str) -> float:
    """Return a typed number; raise `ValueError` if it is none, or out of range."""
    if isinstance(value, bool | str) or not hasattr(value, "__float__"):
        raise ValueError(f"give a number in {unit}, with no quotes or unit")
    if not least <= value <= most:
        raise ValueError(f"give {least:g} to {most:g} {unit}")
    return float(value)


def _three(value: Any) -> Any:
    if isinstance(value, str | int | float) or (isinstance(value, list) and len(value) != 3):
        raise ValueError("give [x, y, z] in metres, with decimal points")
    return value


def within(least: float, most: float, unit: str) -> BeforeValidator:
    """Return the check of a number whose range is wide enough for any cell, and catches other units."""
    return BeforeValidator(lambda value: check_number(value, least, most, unit))


Angle = Annotated[float, AfterValidator(check_angle)]
Length = Annotated[float, AfterValidator(check_length)]
Centre = Annotated[float, AfterValidator(check_centre)]
Coordinate = Annotated[float, within(-100, 100, "m")]
Point = Annotated[tuple[Coordinate, Coordinate, Coordinate], BeforeValidator(_three)]
Heading = Annotated[float, within(-720, 720, "degrees")]
