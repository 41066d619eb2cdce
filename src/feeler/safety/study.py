"""A cell under every strategy."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feeler.arrays import Ints
from feeler.errors import CellError, FeelerError
from feeler.people.body import AREAS, STEP
from feeler.people.person import Person
from feeler.safety.assumptions import assumptions, study_warnings
from feeler.safety.cell import Cell
from feeler.safety.fields import FloorField, describe_fields, field_warnings, scanner_fields
from feeler.safety.governor import Assessment, SpeedGovernor
from feeler.safety.phases import worst_of_phases
from feeler.safety.running import AS_PUBLISHED, GOVERNED, UNPROTECTED, Run, run_cycle
from feeler.safety.scanning import scanner_signals
from feeler.safety.settings import STRATEGIES, Strategy
from feeler.safety.stretches import divide_path

NOTICE = "A design estimate from a simulation, and no certificate. feeler is not a certified safety function."
UNSAFE = (
    "UNSAFE: ssm_standard, ssm and hybrid follow the paper's own rules, which permit contacts above the "
    "limits. Their steps are still judged by the correct rules. Use them for comparison only."
)

RunName = Strategy | Literal["scanner"]

_CHUNK = 256  # steps


class Cost(NamedTuple):
    """The time [s] that one pair cost. A fixed limit has no person and no link, and a scanner no link."""

    person: str | None
    area: str | None
    link: str | None
    seconds: float


@dataclass(frozen=True, eq=False)
class Study:
    """The result of `separation`.

    Attributes:
        runs: For each strategy, its cycle.
        governors: For each strategy, the governor whose rule judges it.
        warnings: Where a figure rests on a guess, or the motion breaks an assumption.
        assumptions: A subject and a sentence for each.
        fields: The scanner's, if the cell has one.
    """

    cell: Cell
    runs: Mapping[RunName, Run]
    governors: Mapping[RunName, SpeedGovernor]
    as_published: bool
    warnings: tuple[str, ...]
    assumptions: tuple[tuple[str, str], ...]
    fields: Mapping[str, FloorField]

    @property
    def nominal_time(self) -> float:
        """The programme's own cycle time [s]."""
        return float(self.cell.trajectory.t[-1])

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the people's motion that needs no remedy."""
        findings = (finding for person in self.cell.people for finding in person.findings)
        return tuple(dict.fromkeys(finding.message for finding in findings if finding.severity == "note"))

    def costs(self, strategy: RunName) -> list[Cost]:
        """Return what each pair cost, most first. Regaining speed counts against the pair that braked."""
        trace = self.runs[strategy].trace
        bound = (trace["scale"] < 1 - 1e-6) & (trace["speed"] >= trace["permitted"] - 1e-6)
        if self.as_published and strategy not in ("pfl", "scanner"):
            bound = trace["part"] >= 0
        cause = np.maximum.accumulate(np.where(bound, np.arange(len(trace)), 0))
        pairs = np.column_stack([trace[key][cause] for key in ("person", "area", "part")])
        kinds, index = np.unique(pairs, axis=0, return_inverse=True)
        lost: dict[tuple[str | None, str | None, str | None], float] = {}
        for kind, seconds in zip(kinds, np.bincount(index, STEP * (1 - trace["scale"])), strict=True):
            key = self._names(*kind)
            lost[key] = lost.get(key, 0.0) + float(seconds)
        found = [Cost(*key, seconds) for key, seconds in lost.items() if seconds > 1e-6]
        return sorted(found, key=lambda cost: -cost.seconds)

    def outcome(self, strategy: RunName) -> str:
        """Return "finished", or why the cycle did not."""
        run = self.runs[strategy]
        if run.cycle_time is not None:
            return "finished"
        last = run.trace[-1]
        person, area, link = self._names(last["person"], last["area"], last["part"])
        place = f"near {link}" if link else "in the scanner's field"
        cause = f" by the {area} of {person}, {place}" if person else ""
        done = f"{last['path_time'] / self.nominal_time:.0%} of the path"
        if last["speed"] > 0 or run.t[-1] >= self.cell.time_limit - STEP:
            return f"still slowed at the time limit of {self.cell.time_limit:g} s, at {done},{cause}".rstrip(
                ","
            )
        return f"held for good at {done}{cause}"

    def assess(
        self, strategy: Strategy, person: Person, steps: Ints, rule: Strategy | None = None
    ) -> Assessment:
        """Return every pair's terms at these steps of a run, as its governor or `rule`'s sees them."""
        run = self.runs[strategy]
        q, dq = self.cell.trajectory.at(run.trace["path_time"][steps])
        seen = person.pose(STEP * steps - run.delay)
        return self.governors[rule or strategy].assess(q, dq * run.trace["scale"][steps, None], seen)

    def step_columns(self) -> Iterator[dict[str, NDArray[Any]]]:
        """Yield, for each strategy, the columns of a table with a row for each step."""
        for strategy, run in self.runs.items():
            trace = run.trace
            pairs = zip(*(trace[key].tolist() for key in ("person", "area", "part")), strict=True)
            names = np.array([[name or "" for name in self._names(*pair)] for pair in pairs])
            yield (
                {"strategy": np.full(len(trace), strategy), "t": run.t.round(6)}
                | {key: trace[key] for key in ("path_time", "scale", "speed", "permitted", "distance")}
                | {"violation": run.violating, "late_braking": run.late}
                | dict(zip(("person", "area", "link"), names.T, strict=True))
            )

    def pair_columns(self, strategy: Strategy) -> Iterator[dict[str, NDArray[Any]]]:
        """Yield, in pieces, the columns of a table with a row for each step, person, link and area."""
        count = len(self.runs[strategy].trace)
        for first in range(0, count, _CHUNK):
            steps = np.arange(first, min(first + _CHUNK, count))
            for person in self.cell.people:
                found = self.assess(strategy, person, steps)
                step, part, area = np.indices(found.distance.shape)
                critical_part, critical_area = found.critical
                columns = {
                    "t": (STEP * steps).round(6)[step],
                    "person": np.full(step.shape, person.name),
                    "link": np.array(found.parts)[part],
                    "area": np.array(found.areas)[area],
                    "area_number": np.array([own.number for own in AREAS])[area],
                    "critical": (part == critical_part[step]) & (area == critical_area[step]),
                } | {key: np.broadcast_to(getattr(found, key), step.shape) for key in _PAIR_COLUMNS}
                yield {key: values.ravel() for key, values in columns.items()}

    def to_dict(self) -> dict[str, Any]:
        """Return what `feeler separation --json` prints."""
        return {
            "nominal_time": self.nominal_time,
            "people": [
                {"name": person.name, "duration": person.duration}
                | asdict(person.scale)
                | {"findings": [{"kind": own.kind, "message": own.message} for own in person.findings]}
                for person in self.cell.people
            ],
            "strategies": {
                strategy: {
                    "cycle_time": None if run.cycle_time is None else round(run.cycle_time, 9),
                    "min_distance": float(run.trace["distance"].min()),
                    "min_distance_time": round(STEP * run.nearest_step, 6),
                    "violations": int(run.violating.sum()),
                    "late_braking": int(run.late.sum()),
                    "touches": int(run.touching.sum()),
                    "outcome": self.outcome(strategy),
                    "costs": [cost._asdict() for cost in self.costs(strategy)],
                }
                for strategy, run in self.runs.items()
            },
            "step": STEP,
            "effective_mass": self.governors["pfl"].effective_mass,
            "as_published": self.as_published,
            "warnings": list(self.warnings),
            "assumptions": dict(self.assumptions),
            "notice": f"{UNSAFE} {NOTICE}" if self.as_published else NOTICE,
        }

    def _names(self, person: int, area: int, part: int) -> tuple[str | None, str | None, str | None]:
        return (
            None if person < 0 else self.cell.people[person].name,
            None if area < 0 else AREAS[area].name if person >= 0 else AREAS[area].unsided_name,
            None if part < 0 else self.governors["ssm"].parts[part],
        )


_PAIR_COLUMNS = (
    *("distance", "robot_toward", "human_toward", "robot_angle", "human_angle", "protective_distance"),
    *("human_term", "reaction_term", "stopping_term", "margin", "time_to_collision", "contact_speed"),
    "permitted_speed",
)


def separation(cell: Cell, *, as_published: bool = False) -> Study:
    """Run a cell's cycle under five strategies, and its scanner if it has one. A design estimate.

    Args:
        cell: From `load_cell`.
        as_published: Govern `ssm_standard`, `ssm` and `hybrid` by the paper's own rules, which are unsafe.

    Raises:
        FeelerError: The cell has no people, the robot lacks its masses, or the table of limits is unreadable.
    """
    if not cell.people:
        raise CellError(f"{cell.files[0]}: 'people' is missing. Add [[people]], or use `feeler assess`.")
    stretches = divide_path(cell) if cell.scanner else []
    fields = scanner_fields(cell, cell.scanner, stretches) if cell.scanner else {}
    cell = replace(cell, safety=worst_of_phases(cell.safety, cell.phases))
    governors: dict[RunName, SpeedGovernor]
    try:
        governors = {name: SpeedGovernor(cell.robot, cell.safety, name) for name in STRATEGIES[1:]}
    except CellError:
        raise
    except FeelerError as cause:
        raise CellError(f"{cell.files[0]}: 'safety': {cause}") from cause
    governors["unprotected"] = governors["scanner"] = governors["ssm_standard"]
    names: list[RunName] = [*STRATEGIES, "scanner"] if fields else [*STRATEGIES]
    runs = {name: run_strategy(cell, name, governors[name], fields, as_published) for name in names}
    warnings = study_warnings(cell, governors["hybrid"], runs.items(), as_published)
    assumed = assumptions(cell, governors["pfl"])
    if cell.scanner:
        warnings += tuple(field_warnings(cell, cell.scanner, stretches))
        assumed += (("Scanner", describe_fields(cell.scanner, fields)),)
    return Study(cell, runs, governors, as_published, warnings, assumed, fields)


def run_strategy(
    cell: Cell, name: RunName, governor: SpeedGovernor, fields: Mapping[str, FloorField], as_published: bool
) -> Run:
    """Return one cycle of a cell under a strategy."""
    is_published = as_published and name in ("ssm_standard", "ssm", "hybrid")
    mode = UNPROTECTED if name == "unprotected" else AS_PUBLISHED if is_published else GOVERNED
    signals = scanner_signals(cell, fields) if name == "scanner" else None
    return run_cycle(governor, cell.trajectory, cell.people, mode, cell.time_limit, signals)
