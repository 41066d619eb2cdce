"""A measured contact, held against a body area's limits."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.errors import CellError, SettingError
from feeler.logs.sheets import SECONDS, open_sheet
from feeler.people.areas import BODY_AREAS, BodyArea
from feeler.safety.clamping import TRANSIENT_TIME
from feeler.safety.limits import body_area, contact_limits

ONSET_FORCE = 5.0  # N
_WANTED_STEP = 1e-3  # s
LONGEST_STEP = 0.0125  # s; an impact lasts some tens of milliseconds.
_FLAT_SAMPLES = 3
_LAST_RISE = 0.97  # Of the peak: from there on, a true peak rises much more slowly than before,
_STEEP_ENTRY = 0.3  # at less than this share of its mean slope.
_STILL_RISING = 0.005  # Of the last value, in the last quarter of a second.


@dataclass(frozen=True)
class Check:
    """One measured peak beside its limit.

    Attributes:
        phase: "transient" is a contact's first 0.5 s, and "quasi-static" the rest.
        peak: [N or N/cm²].
        time: Of the peak, on the curve's clock [s].
    """

    quantity: Literal["force", "pressure"]
    phase: Literal["transient", "quasi-static"]
    peak: float
    limit: float
    time: float

    @property
    def passed(self) -> bool:
        """Whether the peak is within the limit."""
        return self.peak <= self.limit


@dataclass(frozen=True)
class CurveVerdict:
    """Whether a measured curve keeps the limits.

    Attributes:
        verdict: "incomplete" if no peak is too high, but the curve cannot show that none was.
        contacts: How many the curve holds.
    """

    verdict: Literal["pass", "fail", "incomplete"]
    checks: tuple[Check, ...]
    contacts: int
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the `curve` of `feeler limits --json`."""
        return asdict(self) | {"checks": [asdict(check) | {"passed": check.passed} for check in self.checks]}


def judge_curve(
    t: ArrayLike,
    force: ArrayLike,
    area: int,
    *,
    pressure: ArrayLike | None = None,
    contact_area: float | None = None,
    clamped: bool = False,
    table: Sequence[BodyArea] = BODY_AREAS,
) -> CurveVerdict:
    """Hold each contact's first 0.5 s against the transient limits, and the rest against the quasi-static.

    A contact begins at 5 N, and ends after 0.5 s below that. Nothing is filtered or tared.

    Args:
        t: (samples,), rising [s].
        force: (samples,), of either sign [N].
        area: The body area's number.
        pressure: (samples,) the peak pressure [N/cm²], if it was measured.
        contact_area: [cm²]. Without `pressure`, the mean pressure over it is judged.
        clamped: Hold the whole contact against the quasi-static limits.
        table: From `read_limit_table`, in place of the built-in one.

    Raises:
        SettingError: The curve is malformed, too coarse, or holds no contact.
    """
    row = body_area(area, table)
    contact_limits(area, 1.0, contact_area=contact_area)
    times, forces = np.asarray(t, dtype=float), np.abs(np.asarray(force, dtype=float))
    curves: dict[Literal["force", "pressure"], Floats] = {"force": forces}
    warnings = []
    if pressure is not None:
        curves["pressure"] = np.abs(np.asarray(pressure, dtype=float))
    elif contact_area is not None:
        curves["pressure"] = forces / contact_area
        warnings.append("The pressure is the mean over the contact area. At an edge the real peak is higher.")
    else:
        warnings.append("Pressure is not judged. Add a pressure column, or give the contact area.")
    _check_curves(times, list(curves.values()))
    touching = np.flatnonzero(forces >= ONSET_FORCE)
    if not len(touching):
        raise SettingError(
            f"the force never reaches {ONSET_FORCE:g} N. Give it in newtons, with the contact."
        )
    onsets = times[touching[np.diff(times[touching], prepend=-np.inf) > TRANSIENT_TIME]]
    age = times - onsets[np.maximum(np.searchsorted(onsets, times, side="right") - 1, 0)]
    transient = (age <= TRANSIENT_TIME) & (not clamped)
    checks = []
    for quantity, values in curves.items():
        limit = getattr(row, quantity) if row.may_be_touched else 0.0
        for during, factor in ((transient, row.transient_factor), (~transient, 1.0)):
            if during.any():
                at = np.flatnonzero(during)[values[during].argmax()]
                peak = float(values[at]), limit * factor, float(times[at])
                checks.append(Check(quantity, "transient" if during is transient else "quasi-static", *peak))
    omissions = _omissions(times, forces, float(age[-1]))
    for quantity, values in curves.items():
        if quantity == "force" or pressure is not None:
            omissions += _hidden_peaks(quantity, times, values, is_loaded=forces[-1] >= ONSET_FORCE)
    if np.median(np.diff(times)) > 1.05 * _WANTED_STEP:
        warnings.append("The curve has fewer than 1000 samples a second, so it may miss the peak.")
    if not all(check.passed for check in checks):
        return CurveVerdict("fail", tuple(checks), len(onsets), (*omissions, *warnings))
    return CurveVerdict(
        "incomplete" if omissions else "pass", tuple(checks), len(onsets), (*omissions, *warnings)
    )


def _check_curves(times: Floats, curves: list[Floats]) -> None:
    if times.ndim != 1 or len(times) < 2 or any(values.shape != times.shape for values in curves):
        raise SettingError("t, force and pressure must have the same length, of two samples or more.")
    if not (np.isfinite([times, *curves]).all() and (np.diff(times) > 0).all()):
        raise SettingError("the curve must be finite, and its time must rise.")
    if (step := np.median(np.diff(times))) > LONGEST_STEP:
        raise SettingError(
            f"the samples are {step:g} s apart, too far to show a peak. If the time is in milliseconds, "
            "name its column 't [ms]'; otherwise record at 1000 samples a second."
        )


def _omissions(times: Floats, forces: Floats, last_age: float) -> list[str]:
    """Return why a curve that keeps the limits may have missed a peak that did not."""
    omissions = []
    if forces[0] >= ONSET_FORCE:
        omissions.append(
            "The curve starts under load. Tare the sensor, and start recording before the contact."
        )
    if forces[-1] >= ONSET_FORCE and last_age <= TRANSIENT_TIME:
        omissions.append("The curve ends under load, within 0.5 s of the contact. Record for longer.")
    steps = np.diff(times)
    if steps.max() > max(LONGEST_STEP, 3 * np.median(steps)):
        omissions.append(f"The curve has a gap of {steps.max():g} s at {times[steps.argmax()]:g} s.")
    return omissions


def _hidden_peaks(quantity: str, times: Floats, values: Floats, is_loaded: bool) -> list[str]:
    """Return why the highest value may not be the contact's peak."""
    found = []
    if _is_clipped(times, values):
        found.append(
            f"The {quantity} rises steeply into a flat top at {values.max():g}, as when a sensor's range "
            "ends there. Measure again with a larger range."
        )
    if is_loaded and _is_rising(times, values):
        found.append(f"The {quantity} is still rising where the curve ends. Record until it is steady.")
    return found


def _is_clipped(times: Floats, values: Floats) -> bool:
    peak = values.max()
    edges = np.flatnonzero(np.diff(values >= peak * (1 - 1e-9), prepend=False, append=False)).reshape(-1, 2)
    resolution = np.diff(np.unique(values)).min(initial=peak)
    for first, end in edges[edges[:, 1] - edges[:, 0] >= _FLAT_SAMPLES]:
        foot, shoulder = (np.flatnonzero(values[:first] < share * peak) for share in (0.5, _LAST_RISE))
        if len(foot):
            mean, last = ((peak - values[at]) / (times[first] - times[at]) for at in (foot[-1], shoulder[-1]))
            cut_off = last * (times[end - 1] - times[first]) / 2
            # A coarse sensor flattens a true peak too, but only by a step or two.
            if last > _STEEP_ENTRY * mean and cut_off > 3 * resolution:
                return True
    return False


def _is_rising(times: Floats, values: Floats) -> bool:
    """Tell whether the last quarter of a second is clearly above the one before it."""
    age = times[-1] - times
    late, early = (
        values[age < TRANSIENT_TIME / 2],
        values[(age >= TRANSIENT_TIME / 2) & (age < TRANSIENT_TIME)],
    )
    if not len(early):
        return False
    noise = np.diff(values[age < TRANSIENT_TIME]).std() / np.sqrt(len(early))
    return bool(late.mean() - early.mean() > max(_STILL_RISING * values[-1], 4 * noise))


def read_curve(path: str | PathLike[str]) -> tuple[dict[str, Floats], tuple[str, ...]]:
    """Return a table's `t` [s], `force` [N] and, if it has one, `pressure` [N/cm²], and any warnings."""
    units = {"t": SECONDS, "force": {"n": 1.0, "kn": 1e3}, "pressure": {"n/cm2": 1.0, "mpa": 100.0}}
    sheet = open_sheet(Path(path), units.__contains__)
    if "pressure" not in sheet.names:
        if near := [name for name in sheet.names if "press" in name]:
            raise CellError(f"{path}: the column '{near[0][:80]}' is not read. Name it 'pressure'.")
        del units["pressure"]
    table = sheet.read(units)
    table.refuse_gaps()
    table.elapsed()
    return dict(table.columns), table.warnings
