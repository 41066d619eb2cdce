"""Which contacts to measure, and what the measured curves say."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feeler.errors import CellError, SettingError
from feeler.people.areas import BodyArea
from feeler.safety.assessing.contacts import ContactScenario, Verdict
from feeler.safety.cell import Cell
from feeler.safety.force_curve import CurveVerdict, judge_curve, read_curve
from feeler.safety.measurements import MeasuredContact, instrument_pad

_SAME_TIME = 0.02  # s
_SAME_SPEED = 0.95
_PRINTED = 1e-3  # m/s, by which the plan rounds a speed down.


@dataclass(frozen=True)
class MeasuringPoint:
    """A contact to measure. Its pose, place and direction are the row's.

    Attributes:
        time: The row's moment on the original programme's clock [s].
        speed: At which to meet the instrument: as programmed, or as permitted if that is lower [m/s].
        spring: The instrument's [N/mm].
        pad: In front of the spring.
    """

    contact: ContactScenario
    time: float
    speed: float
    spring: float
    pad: str

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of `measurement_plan` in `feeler assess --json`."""
        row = self.contact
        return vars(self) | {"contact": row.id, "area": row.area, "against": row.against}


@dataclass(frozen=True)
class MeasuredCurve:
    """One of the cell's measurements, held against the limits of the row that it belongs to.

    Attributes:
        contact: That row's `id`.
        file: The curve's, as the cell file names it.
        speed: At which it was measured [m/s].
        verdict: The curve's own; but "incomplete" for a pass at less than the speed to be shown.
    """

    contact: str
    file: str
    area: int
    speed: float
    curve: CurveVerdict
    verdict: Verdict
    warnings: tuple[str, ...]

    @property
    def peak(self) -> float:
        """The highest force [N]."""
        return max(check.peak for check in self.curve.checks if check.quantity == "force")

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of `measurements` in `feeler assess --json`."""
        return vars(self) | {"curve": self.curve.to_dict(), "peak": self.peak}


def plan_measurements(
    cell: Cell, contacts: Sequence[ContactScenario], table: Sequence[BodyArea]
) -> tuple[MeasuringPoint, ...]:
    """Return, for each counterpart, body region and surface, the row that comes nearest to its limit.

    Clamps come first. A row that no speed permits has nothing to measure.
    """
    points: dict[object, MeasuringPoint] = {}
    permitted = [row for row in contacts if row.permitted_speed > 0]
    for row in sorted(permitted, key=lambda row: (row.kind == "free", -row.speed / row.permitted_speed)):
        area = table[row.area - 1]
        kind = row.kind, row.against, area.region, row.has_short_lever, row.contact_area, row.padding
        time, pad = cell.trajectory.original_time(row.time), instrument_pad(row.area)
        points.setdefault(kind, MeasuringPoint(row, time, _speed_to_show(row), area.stiffness, pad))
    return tuple(points.values())


def judge_measurements(
    cell: Cell, contacts: Sequence[ContactScenario], table: Sequence[BodyArea]
) -> tuple[MeasuredCurve, ...]:
    """Return the cell's measurements, judged; raise `CellError` for one that belongs to no row."""
    judged = []
    for number, entry in enumerate(cell.measurements, 1):
        row, path = _row_of(cell, entry, number, contacts), cell.files[0].parent / entry.curve
        columns, warnings = read_curve(path)
        try:
            curve = judge_curve(
                *(columns["t"], columns["force"], entry.area),
                pressure=columns.get("pressure"),
                contact_area=row.contact_area,
                clamped=row.kind == "clamping" and not cell.safety.retreat,
                table=table,
            )
        except SettingError as cause:
            raise CellError(f"{path}: {cause}") from cause
        verdict, warnings = curve.verdict, (*warnings, *curve.warnings)
        if verdict == "pass" and entry.speed < _SAME_SPEED * _speed_to_show(row) - _PRINTED:
            verdict = "incomplete"
            warnings += (f"It was measured at {entry.speed:g} m/s, not at {_speed_to_show(row):.3g} m/s.",)
        judged.append(MeasuredCurve(row.id, entry.curve, entry.area, entry.speed, curve, verdict, warnings))
    return tuple(judged)


def _speed_to_show(row: ContactScenario) -> float:
    return min(row.speed, row.permitted_speed)


def _row_of(
    cell: Cell, entry: MeasuredContact, number: int, contacts: Sequence[ContactScenario]
) -> ContactScenario:
    clock = cell.trajectory.original_time
    fitting = [
        row
        for row in contacts
        if row.against == entry.against
        and entry.area in row.areas
        and clock(row.start) - _SAME_TIME <= entry.time <= clock(row.end) + _SAME_TIME
    ]
    if not fitting:
        where = f"against '{entry.against}'" if entry.against else "in a free contact"
        raise CellError(
            f"{cell.files[0]}: 'measurements[{number}]': at {entry.time:g} s no row has area {entry.area} "
            f"{where}. Take `time`, `area` and `against` from the measurement plan, or remove the entry if "
            "the cell has changed."
        )
    return min(fitting, key=lambda row: abs(clock(row.time) - entry.time))
