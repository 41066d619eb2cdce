"""The units that a log's signals may have, in a column map or in a heading such as `q1 [deg]`."""

import math
import re

from feeler.robot.links import Link

_DEGREES = 180 / math.pi
# How many of each unit make one SI unit: for revolute joints, then for prismatic ones.
JOINT_UNITS: dict[str, tuple[dict[str, float], dict[str, float]]] = {
    "position": ({"rad": 1, "mrad": 1e3, "deg": _DEGREES}, {"m": 1, "mm": 1e3}),
    "velocity": (
        {"rad/s": 1, "mrad/s": 1e3, "deg/s": _DEGREES, "rpm": 30 / math.pi},
        {"m/s": 1, "mm/s": 1e3},
    ),
    "current": ({"A": 1, "mA": 1e3}, {"A": 1, "mA": 1e3}),
    "torque": ({"Nm": 1, "mNm": 1e3}, {"N": 1}),
}
JOINT_UNITS["expected_torque"] = JOINT_UNITS["torque"]
TIME_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
SI_UNITS = {"s"} | {next(iter(known)) for pair in JOINT_UNITS.values() for known in pair}

_WITH_UNIT = re.compile(r"(.+?)\s*[\[(]([^\[\]()\d][^\[\]()]*)[\])]")
_SPELLINGS = {"[µμ]": "u", r"°|degrees?": "deg", "radians?": "rad", r"sec(onds?)?": "s", r"[\s·*.\-]": ""}


def plain_unit(unit: str) -> str:
    """Return a unit in lower case and in one spelling, so that "°/sec" is "deg/s" and "N·m" is "nm"."""
    unit = unit.lower()
    for pattern, spelling in _SPELLINGS.items():
        unit = re.sub(pattern, spelling, unit)
    return unit


def unit_size(unit: str, known: dict[str, float]) -> float | None:
    """Return how many of a `unit` make one SI unit, if it is among the `known` ones."""
    return {name.lower(): float(size) for name, size in known.items()}.get(plain_unit(unit))


def joint_units(signal: str, link: Link) -> dict[str, float]:
    """Return the units of a joint's signal, with SI first."""
    return JOINT_UNITS[signal][link.type == "prismatic"]


def units_per_si(signal: str, unit: str, link: Link) -> float:
    """Return how many of a `unit` make one SI unit of a joint's signal; raise `ValueError` if it is none."""
    if (size := unit_size(unit, known := joint_units(signal, link))) is None:
        raise ValueError(
            f"'{signal}.unit' is {unit!r}, which does not suit the {link.type} joint {link.joint}. "
            f"Choose from {', '.join(known)}"
        )
    return size


def split_unit(heading: str) -> tuple[str, str]:
    """Return a heading's name, and the unit in its brackets or "". The index in `q[0]` is no unit."""
    match = _WITH_UNIT.fullmatch(heading) if len(heading) < 200 else None
    return (match[1], match[2].strip()) if match else (heading, "")
