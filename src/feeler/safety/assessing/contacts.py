"""The rows of an assessment: each scenario for as long as it lasts, at its worst moment."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from feeler.arrays import Ints, Records, Vector
from feeler.people.areas import BodyArea
from feeler.robot.geometry import as_vector
from feeler.safety.assessing.impact import Impact
from feeler.safety.assessing.limiting import ContactKind, can_meet, touching_surface
from feeler.safety.assessing.remedies import Countermeasure, best_remedies
from feeler.safety.assessing.surroundings import Surroundings
from feeler.safety.cell import Cell
from feeler.safety.clamping import ContactStop, Padding
from feeler.safety.exposure import Zone, extent_of
from feeler.safety.limits import Bound, force_bounds, permitted_force
from feeler.safety.stretches import PathStretch

Verdict = Literal["pass", "fail", "incomplete"]


@dataclass(frozen=True)
class ContactScenario:
    """One way in which the arm can meet a person. All but its span and `areas` are of its worst moment.

    Attributes:
        id: "C1", "C2" and so on, in the order of time.
        start: With `end`, when it can happen [s].
        obstacle: What the body part is trapped against, unless that is the `other_link`.
        part: The touching link, or "tool".
        area: The body area that permits the lowest speed.
        areas: All of its zone that can be met.
        time: The moment at which the speed is highest for what is permitted [s].
        q: The arm's pose then [rad or m].
        place: On the arm, in the base frame [m].
        height: Of that place above the floor [m].
        direction: In which the place moves towards the body.
        gap: Between the arm and its counterpart, less the arm's position uncertainty [m].
        speed: Of the place along `direction`, as programmed [m/s].
        permitted_speed: Likewise [m/s]. Their ratio is the override at which the whole row passes.
        force: The predicted peak [N].
        force_limit: The most that keeps the limits of force, pressure and energy [N].
        limits: Which of the standard's limits apply.
        contact_area: [cm²].
        mass: The reduced mass [kg].
        threshold: The force at which the arm stops in a clamp [N].
        has_short_lever: The force passes near every joint's axis, so the arm may feel it much too late.
        verdict: "incomplete" if it would pass, but rests on a guess.
        remedies: For a row that fails, what helps other than a lower speed.
    """

    id: str
    start: float
    end: float
    phase: str | None
    kind: Literal["clamping", "free"]
    obstacle: str | None
    other_link: str | None
    part: str
    zone: Zone
    area: int
    area_name: str
    areas: tuple[int, ...]
    time: float
    q: tuple[float, ...]
    place: Vector
    height: float | None
    direction: Vector
    gap: float | None
    speed: float
    permitted_speed: float
    force: float
    force_limit: float
    limits: Literal["transient", "quasi-static"]
    bound_by: Bound
    contact_area: float
    padding: Padding | None
    mass: float
    threshold: float | None
    has_short_lever: bool
    verdict: Verdict
    remedies: tuple[Countermeasure, ...]

    @property
    def against(self) -> str | None:
        """The obstacle or the other link."""
        return self.obstacle or self.other_link

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of `contacts` in `feeler assess --json`."""
        padding = self.padding and self.padding.model_dump()
        return asdict(self) | {"padding": padding, "remedies": [own._asdict() for own in self.remedies]}


def numbered(contacts: Sequence[ContactScenario]) -> tuple[ContactScenario, ...]:
    """Return the rows in the order of time, each with its `id`."""
    ordered = sorted(contacts, key=lambda own: (round(own.start, 2), own.kind != "free", own.area))
    return tuple(replace(own, id=f"C{number}") for number, own in enumerate(ordered, 1))


@dataclass(frozen=True, eq=False)
class RowWriter:
    """Turns one stretch's records of `STRICTEST` into rows."""

    cell: Cell
    stretch: PathStretch
    around: Surroundings
    table: Sequence[BodyArea]
    stop: ContactStop

    def row(self, kind: ContactKind, strictest: Records, run: Ints) -> ContactScenario:
        """Return the row of the steps `run`, with no `id` yet."""
        stretch, speeds = self.stretch, self.stretch.step_speeds
        excess = speeds[run] / np.maximum(strictest["permitted"][run], 1e-9)
        worst = strictest[run[excess.argmax()]]
        approach, area, capsule = worst["approach"], self.table[worst["area"] - 1], worst["capsule"]
        surface = touching_surface(stretch, stretch.arm.capsules[capsule])
        stop, share = self.stop if kind.is_clamp else None, float(approach["share"])
        threshold, human_speed = float(worst["threshold"]), self.cell.safety.human_speed
        impact = Impact(area, *surface, float(worst["mass"]), stop, threshold, share, human_speed)
        speed, limit = share * float(speeds[approach["step"]]), float(impact.force_limit)
        is_lasting = kind.is_clamp and limit <= permitted_force(area, surface[0], clamped=True)
        bounds, times = force_bounds(area, surface[0], is_lasting), stretch.fine.t[stretch.nodes]
        fails = speed > impact.permitted_speed
        return ContactScenario(
            id="",
            start=round(float(times[run[0]]), 6),
            end=round(float(times[run[-1] + 1]), 6),
            phase=stretch.phase_name,
            kind="clamping" if kind.is_clamp else "free",
            obstacle=kind.obstacle,
            other_link=kind.other_link,
            part=stretch.arm.capsules[capsule].name,
            zone=kind.zone,
            area=area.number,
            area_name=area.name,
            areas=self._numbers(np.bitwise_or.reduce(strictest["met"][run])),
            time=round(float(times[approach["step"]]), 6),
            q=tuple(stretch.fine.q[stretch.nodes[approach["step"]]].tolist()),
            place=as_vector(approach["place"]),
            height=_known(self.around.heights(approach["place"])),
            direction=as_vector(approach["direction"]),
            gap=_known(np.maximum(approach["gap"], 0)),
            speed=speed,
            permitted_speed=float(impact.permitted_speed),
            force=float(impact.force(speed)),
            force_limit=limit,
            limits="quasi-static" if is_lasting else "transient",
            bound_by=min(bounds, key=bounds.__getitem__),
            contact_area=surface[0],
            padding=surface[1],
            mass=float(impact.mass),
            threshold=threshold if stop else None,
            has_short_lever=kind.has_short_lever,
            verdict="fail" if fails else "incomplete" if kind.has_short_lever else "pass",
            remedies=self._remedies(kind, impact, worst) if fails else (),
        )

    def _remedies(self, kind: ContactKind, impact: Impact, worst: Records) -> tuple[Countermeasure, ...]:
        """Return the best measures. Another area may then be the strictest, so all at that place count."""
        others = (self.table[number - 1] for number in self._numbers(int(worst["met"])))
        there = worst["approach"], self.cell.exposure, impact.contact_area, impact.padding
        areas = [area for area in others if can_meet(area, *there)]
        recoil = 0.0 if kind.is_clamp else 1.0
        inverse = max(1 / impact.mass - recoil / impact.area.mass, 1e-6)
        found = best_remedies(
            [replace(impact, area=own, mass=1 / (inverse + recoil / own.mass)) for own in areas]
        )
        if kind.obstacle or kind.other_link:
            gap = max(extent_of(area.number).safe_gap for area in areas)
            found += (Countermeasure(f"Keep the gap above {gap:g} m, or guard it", None),)
        elif kind.zone == "head":
            chin = min(self.cell.exposure.heights(area.number)[0] for area in areas)
            found += (
                Countermeasure(f"Keep the arm below {chin:.2f} m above the floor, or keep heads away", None),
            )
        return found

    def _numbers(self, bits: int) -> tuple[int, ...]:
        return tuple(area.number for area in self.table if bits >> area.number & 1)


def _known(value: Any) -> float | None:
    return None if np.isnan(value) else float(value)
