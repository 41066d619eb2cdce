"""What a contact may do to each body area, by the model of ISO/TS 15066, Annex A."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from feeler.errors import SettingError
from feeler.people.areas import AREA_COUNT, BODY_AREAS, BodyArea
from feeler.safety.clamping import ContactStop, Cushion, DrivenClamp, Padding

MAX_EFFECTIVE_MASS = 5000.0  # kg
MAX_CONTACT_AREA = 1000.0  # cm²

STANDARD_CLAMP = (
    "This is the standard's speed for a clamped body part. It assumes that the arm coasts into the contact "
    "with its drives off. A real arm pushes on until it has stopped, and can then hold several times the "
    "limit."
)

Bound = Literal["force", "pressure", "energy", "no contact"]


@dataclass(frozen=True)
class ContactLimits:
    """What one kind of contact with one area may reach. A transient one with the head has only a speed, 0.

    Attributes:
        force: [N].
        pressure: [N/cm²].
        energy: F²/2k at the force limit, or the standard's own figure if that is lower [J].
        speed: Of the arm and the body part relative to each other [m/s].
        reduced_mass: [kg].
        bound_by: The limit that sets the speed.
        standard_speed: By the standard's energy model alone. `speed` is lower if the arm's stop sets it.
        warnings: What the speed assumes, or why it is 0.
    """

    area: int
    name: str
    region: str
    clamped: bool
    force: float | None
    pressure: float | None
    energy: float | None
    speed: float
    reduced_mass: float
    bound_by: Bound
    standard_speed: float | None = None
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return what `feeler limits --json` prints."""
        return asdict(self)


def body_area(number: int, table: Sequence[BodyArea] = BODY_AREAS) -> BodyArea:
    """Return the row of the area with this number, 1 to 29."""
    if isinstance(number, bool) or number not in range(1, AREA_COUNT + 1):
        raise SettingError(
            f"there is no body area {number}. Give 1 to {AREA_COUNT}; `feeler limits` lists them."
        )
    return table[int(number) - 1]


def reduced_mass(body_mass: float, robot_mass: float) -> float:
    """Return μ = 1 / (1/m_H + 1/m_R) [kg]."""
    return 1 / (1 / body_mass + 1 / robot_mass)


def contact_speed(force: float, stiffness: float, mass: float) -> float:
    """Return F/√(μk) [m/s], at which `mass` [kg] loads a spring of `stiffness` [N/mm] to `force` [N]."""
    return force / math.sqrt(mass * stiffness * 1e3)


def force_bounds(area: BodyArea, contact_area: float | None, clamped: bool) -> dict[Bound, float]:
    """Return the force [N] at which each of an area's limits is reached, on `contact_area` [cm²]."""
    if not area.may_be_touched:
        return {"no contact": 0.0}
    factor = 1 if clamped else area.transient_factor
    return {
        "force": factor * area.force,
        "pressure": factor * area.pressure * (contact_area or math.inf),
        "energy": math.sqrt(2e3 * area.stiffness * (area.energy or math.inf)),
    }


def permitted_force(area: BodyArea, contact_area: float | None, clamped: bool) -> float:
    """Return the most force [N] that keeps all of an area's limits; 0 if no touch is allowed."""
    return min(force_bounds(area, contact_area, clamped).values())


def contact_limits(
    area: int,
    effective_mass: float,
    *,
    contact_area: float | None = None,
    clamped: bool = False,
    table: Sequence[BodyArea] = BODY_AREAS,
    stop: ContactStop | None = None,
    padding: Padding | None = None,
) -> ContactLimits:
    """Return the permitted force, pressure, energy and speed of a contact. A design estimate.

    Args:
        area: The body area's number, 1 to 29.
        effective_mass: The robot's, with its load [kg].
        contact_area: The smaller of the touching surfaces [cm²]. Without it, only force bounds the speed.
        clamped: The part cannot recoil, so the quasi-static limits apply and the reduced mass is the robot's.
        table: From `read_limit_table`, in place of the built-in one.
        stop: How the arm stops in a clamp. Without it, a clamped speed is the standard's, which is too high
            for an arm whose drives push on. If it retreats in time, the transient limits apply.
        padding: On the touching part.

    Raises:
        SettingError: A value is impossible.
    """
    row = body_area(area, table)
    _check_range("the effective mass", effective_mass, MAX_EFFECTIVE_MASS, "kg")
    if contact_area is not None:
        _check_range("the contact area", contact_area, MAX_CONTACT_AREA, "cm²")
    if stop and not clamped:
        raise SettingError("the arm's stop bounds only a clamped contact. Make it clamped, or leave it out.")
    mass = effective_mass if clamped else reduced_mass(row.mass, effective_mass)
    label = row.number, row.name, row.region, clamped
    if not row.may_be_touched and not clamped:
        return ContactLimits(*label, None, None, None, 0.0, mass, "no contact", 0.0)
    cushion = Cushion(row.stiffness, padding)
    clamp = DrivenClamp(cushion, stop, stop.threshold) if stop else None
    lasting, transient = (permitted_force(row, contact_area, own) for own in (True, False))
    is_lasting = clamped and not (clamp and clamp.highest_peak(lasting, transient) > lasting)
    peak, factor = (lasting, 1) if is_lasting else (transient, row.transient_factor)
    standard_speed = math.sqrt(2 * cushion.energy(peak) / mass)
    speed = min(standard_speed, float(clamp.speed_for(peak))) if clamp else standard_speed
    energy = min((factor * row.force) ** 2 / (2e3 * row.stiffness), row.energy or math.inf)
    bounds = force_bounds(row, contact_area, is_lasting)
    return ContactLimits(
        *label,
        force=factor * row.force,
        pressure=factor * row.pressure,
        energy=energy,
        speed=speed,
        reduced_mass=mass,
        bound_by=min(bounds, key=bounds.__getitem__),
        standard_speed=standard_speed,
        warnings=_clamp_warnings(row, lasting, stop) if is_lasting and row.may_be_touched else (),
    )


def _clamp_warnings(area: BodyArea, lasting: float, stop: ContactStop | None) -> tuple[str, ...]:
    if stop is None:
        return (STANDARD_CLAMP,)
    if stop.threshold >= lasting:
        return (
            f"No speed keeps the {lasting:.0f} N that {area.region} may bear: the arm feels only "
            f"{stop.threshold:.0f} N or more.",
        )
    late = f"The retreat is too late to count for {area.region}, so the quasi-static limits apply."
    return (late,) if stop.retreat else ()


def _check_range(name: str, value: float, most: float, unit: str) -> None:
    if not 1e-6 <= value <= most:
        raise SettingError(f"{name} is {value:g} {unit}. Give a value above 0 and up to {most:g} {unit}.")
