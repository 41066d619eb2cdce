"""A cell with no tracker: its contacts, its fastest safe timing, its guards, and what to measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feeler.arrays import Floats
from feeler.errors import CellError, FeelerError
from feeler.people.areas import BodyArea
from feeler.safety.assessing import premises
from feeler.safety.assessing.contacts import ContactScenario, RowWriter, Verdict, numbered
from feeler.safety.assessing.controller import ControllerLimit, controller_limits
from feeler.safety.assessing.limiting import occasions, strictest_contacts
from feeler.safety.assessing.measuring import (
    MeasuredCurve,
    MeasuringPoint,
    judge_measurements,
    plan_measurements,
)
from feeler.safety.assessing.retiming import SpeedProfile, retime
from feeler.safety.assessing.surroundings import Surroundings
from feeler.safety.cell import Cell
from feeler.safety.clamping import ContactStop
from feeler.safety.feeling import contact_stop, threshold_source
from feeler.safety.fields import FloorField, describe_fields, field_warnings, scanner_fields, stop_time
from feeler.safety.limit_table import limits_in
from feeler.safety.rules import STANDSTILL
from feeler.safety.stretches import PathStretch, divide_path, top_speed

NOTICE = (
    "A design estimate from a calculation, and no certificate. Only measurements validate a cell. feeler is "
    "not a certified safety function."
)


@dataclass(frozen=True, eq=False)
class CellAssessment:
    """The result of `assess`.

    Attributes:
        top_speed: The programme's highest, of the arm's fastest point [m/s].
        profile: The fastest timing that keeps the limits of all areas but the head; None if there is none.
        obstructions: Why no timing makes force limiting enough by itself. Empty if `profile` does.
        fields: The scanner's `swept` space and `stop` field, and any `reduced` and `reduced_stop` fields.
        curtain_distance: From a light curtain to the swept space [m].
        doubts: The guesses that keep every verdict from being "pass".
        warnings: Those, and all else that a user must know.
        assumptions: A subject and sentences for each.
    """

    cell: Cell
    top_speed: float
    contacts: tuple[ContactScenario, ...]
    profile: SpeedProfile | None
    obstructions: tuple[str, ...]
    fields: Mapping[str, FloorField]
    curtain_distance: float | None
    controller: tuple[ControllerLimit, ...]
    plan: tuple[MeasuringPoint, ...]
    measurements: tuple[MeasuredCurve, ...]
    doubts: tuple[str, ...]
    warnings: tuple[str, ...]
    assumptions: tuple[tuple[str, str], ...]

    @property
    def nominal_time(self) -> float:
        """The programme's own cycle time [s]."""
        return float(self.cell.trajectory.t[-1])

    @property
    def cycle_time(self) -> float | None:
        """That of the fastest timing which keeps every limit [s]; None if there is none."""
        return self.profile.cycle_time if self.profile and not self.obstructions else None

    @property
    def verdict(self) -> Verdict:
        """Whether the programme, as it is, keeps every limit with a person beside the arm."""
        verdicts = {row.verdict for row in self.contacts} | {own.verdict for own in self.measurements}
        return (
            "fail" if "fail" in verdicts else "incomplete" if self.doubts or verdicts - {"pass"} else "pass"
        )

    @property
    def rests_on_guesses(self) -> bool:
        """Whether a doubt, or a short lever that is not yet measured, may make a speed too high."""
        return bool(self.doubts) or any(
            row.has_short_lever and row.verdict != "pass" for row in self.contacts
        )

    @property
    def unmeasured(self) -> tuple[str, ...]:
        """The rows of the measurement plan that no curve has passed yet."""
        passed = {curve.contact for curve in self.measurements if curve.verdict == "pass"}
        return tuple(point.contact.id for point in self.plan if point.contact.id not in passed)

    def to_dict(self) -> dict[str, Any]:
        """Return what `feeler assess --json` prints."""
        is_kept = self.profile is not None and not self.obstructions
        return {
            "verdict": self.verdict,
            "nominal_time": self.nominal_time,
            "top_speed": self.top_speed,
            "contacts": [row.to_dict() for row in self.contacts],
            "force_limiting": {
                "cycle_time": self.cycle_time,
                "at_one_speed": self.profile.time_at_one_speed() if self.profile and is_kept else None,
                "rests_on_guesses": self.rests_on_guesses,
                "obstructions": list(self.obstructions),
            },
            "fields": {name: field.to_dict() for name, field in self.fields.items()},
            "curtain": None if self.curtain_distance is None else {"distance": self.curtain_distance},
            "controller": [limit._asdict() for limit in self.controller],
            "measurement_plan": [point.to_dict() for point in self.plan],
            "measurements": [curve.to_dict() for curve in self.measurements],
            "unmeasured": list(self.unmeasured),
            "warnings": list(self.warnings),
            "assumptions": dict(self.assumptions),
            "sources": dict(premises.SOURCES),
            "notice": NOTICE,
        }


def assess(cell: Cell) -> CellAssessment:
    """Find every contact that a cell's programme permits, and what follows. A design estimate.

    Args:
        cell: From `load_cell`. Its people are not used.

    Raises:
        FeelerError: The layout is impossible, the robot lacks its masses, or a named table is unreadable.
    """
    safety, stretches = cell.safety, divide_path(cell)
    limits = limits_in(safety.limits)
    around = Surroundings(cell, stretches[0].poses[:, 0, :3, 3].mean(axis=0))
    premises.check_exclusions(cell, stretches, around)
    doubts, stop = premises.layout_doubts(cell, stretches, around), contact_stop(cell.robot, safety)
    try:
        contacts, permitted = _find_contacts(cell, stretches, around, limits.areas, stop)
    except FeelerError as cause:
        raise CellError(f"{cell.files[0]}: 'safety' or 'phases': {cause}") from cause
    doubts = list(dict.fromkeys(doubts + premises.model_doubts(cell, stretches, contacts)))
    measured = judge_measurements(cell, contacts, limits.areas)
    contacts = tuple(_with_evidence(row, bool(doubts), measured) for row in contacts)
    can_move = min(own.min() for own in permitted) >= STANDSTILL
    profile = retime(cell, stretches, permitted) if can_move else None
    obstructions, top = _obstructions(contacts, measured, profile), top_speed(stretches)
    is_one_figure = threshold_source(cell.robot, safety.threshold) != "calibrated"
    relied_on = stop.threshold if is_one_figure and any(row.threshold for row in contacts) else None

    warnings = [*doubts, *limits.warnings, *cell.trajectory.warnings]
    warnings += premises.layout_warnings(cell, contacts)
    warnings += [f"{curve.file}: {message}" for curve in measured for message in curve.warnings]
    assumptions, fields = premises.assessed_assumptions(cell, stop, limits.source), {}
    if cell.scanner:
        fields = scanner_fields(cell, cell.scanner, stretches)
        warnings += field_warnings(cell, cell.scanner, stretches)
        assumptions.append(("Scanner", describe_fields(cell.scanner, fields)))
    if cell.curtain:
        assumptions.append(("Light curtain", cell.curtain.describe()))
    return CellAssessment(
        *(cell, top, contacts, profile, obstructions, fields),
        curtain_distance=cell.curtain.distance(stop_time(cell, top)) if cell.curtain else None,
        controller=controller_limits(cell, top, None if obstructions else profile, relied_on),
        plan=plan_measurements(cell, contacts, limits.areas),
        measurements=measured,
        doubts=tuple(doubts),
        warnings=tuple(warnings),
        assumptions=tuple(assumptions),
    )


def _find_contacts(
    cell: Cell,
    stretches: list[PathStretch],
    around: Surroundings,
    table: Sequence[BodyArea],
    stop: ContactStop,
) -> tuple[tuple[ContactScenario, ...], list[Floats]]:
    """Return the rows, and for each stretch the speeds (steps,) [m/s] that all but the head permit."""
    rows: list[ContactScenario] = []
    permitted = [np.full(len(stretch.nodes) - 1, np.inf) for stretch in stretches]
    for stretch, lowest in zip(stretches, permitted, strict=True):
        writer = RowWriter(cell, stretch, around, table, stop)
        for kind, strictest in strictest_contacts(cell, stretch, around, table, stop).items():
            for run in occasions(stretch, kind, strictest):
                rows.append(writer.row(kind, strictest, run))
                if kind.zone != "head":
                    lowest[run] = np.minimum(lowest[run], strictest["permitted"][run])
    return numbered(rows), permitted


def _with_evidence(
    row: ContactScenario, is_doubted: bool, measured: Sequence[MeasuredCurve]
) -> ContactScenario:
    """Return a row with its final verdict. A measurement may fail it, or settle a short lever."""
    verdicts = {curve.verdict for curve in measured if curve.contact == row.id}
    if "fail" in {row.verdict, *verdicts}:
        return replace(row, verdict="fail")
    return replace(
        row, verdict="incomplete" if is_doubted else "pass" if verdicts == {"pass"} else row.verdict
    )


def _obstructions(
    contacts: Sequence[ContactScenario], measured: Sequence[MeasuredCurve], profile: SpeedProfile | None
) -> tuple[str, ...]:
    found = []
    if heads := [row.id for row in contacts if row.zone == "head"]:
        then = f" Without them the cycle would take {profile.cycle_time:.2f} s." if profile else ""
        found.append(
            f"The arm can meet a head ({', '.join(heads)}), which no speed permits. Lower the path, or keep "
            f"heads away and say how in [[exclusions]].{then}"
        )
    if profile is None:
        stuck = [row.id for row in contacts if row.zone != "head" and row.permitted_speed < STANDSTILL]
        found.append(
            f"No speed keeps the limit of {', '.join(stuck)}: the arm's threshold, or the person's own "
            "speed, reaches it alone."
        )
    permitted = {row.id: row.permitted_speed for row in contacts}
    found += [
        f"{curve.file} exceeds a limit of {curve.contact} at {curve.speed:g} m/s, which the calculation "
        "permits. Correct the threshold, the delay or the braking until the two agree."
        for curve in measured
        if curve.verdict == "fail" and curve.speed <= 1.05 * permitted[curve.contact]
    ]
    return tuple(found)
