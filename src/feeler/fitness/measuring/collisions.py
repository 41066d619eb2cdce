"""The tests over a grid of collisions: contact sensitivity against a pendulum, and clamping."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeVar

import numpy as np

from feeler.arrays import Floats
from feeler.fitness.arm import Measurement
from feeler.fitness.errors import FitnessError
from feeler.fitness.measuring.recordings import (
    METRES,
    SPEEDS,
    MetricJob,
    Trial,
    named_in,
    open_table,
    read_table,
    read_trials,
)
from feeler.fitness.metrics import Value
from feeler.logs.sheets import Numbers
from feeler.people.areas import BODY_AREAS, BodyArea
from feeler.safety.clamping import TRANSIENT_TIME
from feeler.safety.force_curve import LONGEST_STEP, ONSET_FORCE
from feeler.safety.limits import body_area

MASSES = (1.2, 1.9, 2.8, 3.6, 4.3, 5.0, 5.7)  # [kg]
PENDULUM_SPEEDS = tuple(round(0.05 * step, 2) for step in range(1, 14))  # [m/s]
PENDULUM_GRIDS = {"CS_t": PENDULUM_SPEEDS[:5], "CS": PENDULUM_SPEEDS[4:]}
PENDULUM_TRIALS = 3
STOPPING_DISTANCE = 0.010  # [m]

CLAMPING_SPEEDS = (0.05, 0.12, 0.19, 0.26, 0.33, 0.40, 0.47, 0.54)  # [m/s]
REGIONS = {
    "skull": 1,
    "face": 3,
    "neck": 4,
    "back": 6,
    "chest": 8,
    "abdomen": 10,
    "upper arm": 12,
    "lower arm": 14,
    "thigh": 26,
    "lower leg": 28,
}
"""Each with the number of one of its body areas."""
CLAMPING_SECONDS = 1.0

_LONGEST_TRAVEL = 1.0  # [m]
_HIGHEST_FORCE = 20e3  # [N]

Row = TypeVar("Row")


def share(passed: Mapping[tuple[Row, float], bool], rows: Sequence[Row], speeds: Sequence[float]) -> Value:
    """Return the share [%] of a grid's cells that passed, from untested cells all failing to all passing."""
    cells = list(product(rows, speeds))
    return Value(*(100 * sum(passed.get(cell, end) for cell in cells) / len(cells) for end in (False, True)))


def _grid_value(
    job: MetricJob,
    symbol: str,
    passed: Mapping[tuple[Row, float], bool],
    rows: Sequence[Row],
    speeds: Sequence[float],
) -> Value:
    value = share(passed, rows, speeds)
    if untested := [cell for cell in product(rows, speeds) if cell not in passed]:
        outcome = "count as failed" if job.as_published else "make it a range"
        job.warnings.append(
            f"{symbol}: {len(untested)} of {len(rows) * len(speeds)} cells are not tested, and {outcome}. "
            "The first is {} at {:g} m/s.".format(*untested[0])
        )
    return Value.exactly(value.low) if job.as_published else value


def _on_grid(place: str, name: str, value: float, grid: Sequence[float], unit: str) -> float:
    nearest = min(grid, key=lambda step: abs(step - value))
    if not abs(value - nearest) <= np.diff(grid).min() / 5:
        raise FitnessError(
            f"{place}: the {name} {value:g} {unit} is not one of the protocol's: "
            f"{', '.join(f'{step:g}' for step in grid)}. If it is in another unit, state that, as in "
            "'speed [mm/s]'."
        )
    return nearest


def contact(job: MetricJob) -> Measurement:
    """Return CS_t and CS: the shares of mass and speed at which the arm always stops within 10 mm."""
    cells: dict[tuple[float, float], list[bool]] = {}
    seen: dict[bytes, str] = {}
    unfinished = set()
    for path in job.paths:
        wanted = {"mass": {"kg": 1.0, "g": 1e-3}, "speed": SPEEDS}
        sheet = open_table(path, (*wanted, "travel", "stopped"))
        outcome = "stopped" if "stopped" in sheet.names and "travel" not in sheet.names else "travel"
        table = read_table(job, sheet, {**wanted, outcome: METRES if outcome == "travel" else {}}, {})
        table.refuse_gaps(*wanted)
        content = np.array(list(table.columns.values())).tobytes()
        if content in seen:
            job.warnings.append(f"duplicate trials: {path} repeats {seen[content]}. They stay in the result.")
        seen[content] = str(path)
        for row, mass, speed, result in zip(table.rows, *table.columns.values(), strict=True):
            place = f"{path}: row {row}"
            cell = (
                _on_grid(place, "mass", mass, MASSES, "kg"),
                _on_grid(place, "speed", speed, PENDULUM_SPEEDS, "m/s"),
            )
            if np.isnan(result):
                unfinished.add(cell)
            else:
                cells.setdefault(cell, []).append(_stopped(place, outcome, result))
        _warn_of_blanks(job, table, outcome)
    if not cells:
        raise FitnessError(f"{job.paths[0]}: no contact in it: no row has a result. Fill in `{outcome}`.")
    trials = sum(map(len, cells.values()))
    # A result such as ">10" is no number, and must not leave its cell to the trials that passed.
    cells = {cell: stops for cell, stops in cells.items() if cell not in unfinished or not all(stops)}
    job.warn_of(
        (
            f"{m:g} kg at {v:g} m/s"
            for (m, v), stops in cells.items()
            if all(stops) and len(stops) < PENDULUM_TRIALS
        ),
        f"too few trials: passed, but the protocol asks for {PENDULUM_TRIALS} stops.",
    )
    passed = {(f"{mass:g} kg", speed): all(stops) for (mass, speed), stops in cells.items()}
    rows = [f"{mass:g} kg" for mass in MASSES]
    values = {
        symbol: _grid_value(job, symbol, passed, rows, speeds)
        for symbol, speeds in PENDULUM_GRIDS.items()
        if any(speed in speeds for _, speed in (*cells, *unfinished))
    }
    variant = "7 masses × 5 speeds for CS_t, × 9 for CS; a cell passes if every trial stops within 10 mm"
    return job.result(values, variant, trials)


def _warn_of_blanks(job: MetricJob, table: Numbers, outcome: str) -> None:
    job.warn_of(
        (f"row {row}" for row in table.rows[np.isnan(table.columns[outcome])]),
        f"in {table.path}, `{outcome}` is empty or no number, so its cell cannot pass. For an arm that "
        f"did not stop, write {'inf' if outcome == 'travel' else 0}.",
    )


def _stopped(place: str, outcome: str, result: float) -> bool:
    if outcome == "stopped":
        if result not in (0, 1):
            raise FitnessError(f"{place}: `stopped` is {result:g}. Write 1 or 0.")
        return bool(result)
    if result < 0:
        raise FitnessError(f"{place}: no contact: the travel is negative. Repeat the trial.")
    if _LONGEST_TRAVEL <= result < np.inf:
        raise FitnessError(
            f"{place}: the travel is {result:g} m: a wrong unit? Name the column 'travel [mm]'. Write inf "
            "for an arm that did not stop."
        )
    return bool(result <= STOPPING_DISTANCE * (1 + 1e-9))


@dataclass(frozen=True)
class Clamp:
    """The forces of one clamping collision beside a region's limits, all [N].

    Attributes:
        held: The mean from 0.5 to 1 s after the contact.
        held_peak: The highest then.
    """

    peak: float
    held: float
    held_peak: float
    transient_limit: float
    held_limit: float

    @property
    def passes(self) -> dict[str, bool]:
        """Whether it counts for S_t, and for S_qs."""
        return {"S_t": self.peak <= self.transient_limit, "S_qs": self.held <= self.held_limit}


def clamp_forces(t: Floats, force: Floats, region: str, areas: Sequence[BodyArea] = BODY_AREAS) -> Clamp:
    """Return a collision's forces, from `force` [N] over `t` [s], to over 0.5 s after the contact."""
    age = t - t[np.argmax(force >= ONSET_FORCE)]
    late = force[(age > TRANSIENT_TIME) & (age <= CLAMPING_SECONDS)]
    area = body_area(REGIONS[region], areas)
    # The standard allows the head no transient contact; the benchmark holds it to the quasi-static limit.
    limits = area.force * max(area.transient_factor, 1), area.force
    return Clamp(float(force.max()), float(late.mean()), float(late.max()), *limits)


def clamping(job: MetricJob) -> Measurement:
    """Return S_t and S_qs: the shares of region and speed at which a clamped collision keeps the limits."""
    trials = read_trials(job, labels={"area": {}, "speed": SPEEDS}, longest_step=LONGEST_STEP)
    passed: dict[str, dict[tuple[str, float], bool]] = {"S_t": {}, "S_qs": {}}
    lenient, short = [], []
    for trial in trials:
        cell, force = (_region(trial), _speed(trial)), trial.force
        if not ONSET_FORCE <= force.max() <= _HIGHEST_FORCE:
            cause = "no contact in it, or a wrong unit" if force.max() < ONSET_FORCE else "a wrong unit?"
            raise trial.refusal(
                f"{cause}: the force peaks at {force.max():.3g} N. Record the collision, in N."
            )
        after = trial.t[-1] - trial.t[np.argmax(force >= ONSET_FORCE)]
        if after < TRANSIENT_TIME + 0.05:
            raise trial.refusal(f"is too short: it ends {after:.2g} s after the contact. Record for 1 s.")
        short += [trial.name] * bool(after < 0.9 * CLAMPING_SECONDS)
        clamp = clamp_forces(trial.t, force, cell[0], job.body_areas)
        for symbol, passes in clamp.passes.items():
            passed[symbol][cell] = passed[symbol].get(cell, True) and passes
        lenient += [trial.name] * (clamp.held <= clamp.held_limit < clamp.held_peak)
    job.warn_of(short, "too short: the protocol records 1 s from the contact.")
    job.expect_length(trials, 0.0)
    job.warn_of(
        (trial.name for trial in trials if trial.step > 1.05e-3),
        "under 1000 samples a second, so the peak may be missed.",
    )
    job.warn_of(lenient, "counts for S_qs by its mean, but its peak after 0.5 s is over the limit.")
    values = {
        name: _grid_value(job, name, cells, list(REGIONS), CLAMPING_SPEEDS) for name, cells in passed.items()
    }
    limits = "built-in" if job.body_areas is BODY_AREAS else "own"
    variant = (
        f"10 regions × 8 speeds; peak, and mean from 0.5 to 1 s, against the {limits} limits; no certificate"
    )
    return job.result(values, variant, len(trials))


def _region(trial: Trial) -> str:
    if "area" in trial.columns:
        regions = {body_area(number).region: name for name, number in REGIONS.items()}
        by_number = {area.number: regions.get(area.region) for area in BODY_AREAS}
        region = by_number.get(trial.columns["area"][0])
    else:
        patterns = {name: "(?<![a-z])" + name.replace(" ", r"[\W_]*") for name in REGIONS}
        region = named_in(trial.path, patterns)
    if region is None:
        raise trial.refusal(
            f"its body region is not known. Put one of {', '.join(REGIONS)} in the file's name, or one of "
            "their areas, as `feeler limits` numbers them, in a column `area`."
        )
    return region


def _speed(trial: Trial) -> float:
    if "speed" in trial.columns:
        return _on_grid(trial.name, "speed", float(trial.columns["speed"][0]), CLAMPING_SPEEDS, "m/s")
    numbers = [float(text.replace(",", ".")) for text in re.findall(r"\d+(?:[.,]\d+)?", trial.path.stem)]
    found = [speed for speed in CLAMPING_SPEEDS if {speed, round(1e3 * speed)} & set(numbers)]
    if len(found) != 1:
        raise trial.refusal(
            f"its speed is not known. Put one of {', '.join(map(str, CLAMPING_SPEEDS))} [m/s] in the file's "
            "name, as in chest_0.26.csv, or in a column `speed`."
        )
    return found[0]
