"""How much a cycle time depends on when the people come: the same motion, started earlier and later."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feeler.arrays import Floats
from feeler.errors import SettingError
from feeler.people.body import STEP, Pose
from feeler.people.person import Person
from feeler.safety.study import RunName, Study, run_strategy

USUAL_ARRIVALS, MOST_ARRIVALS = 20, 500


@dataclass(frozen=True, eq=False)
class Arrivals:
    """The result of `sweep_arrivals`.

    Attributes:
        delays: (arrivals,) how much later than in the cell file the people start [s]. One of them is 0.
        cycle_times: For each strategy (arrivals,) [s]; infinite for a cycle that never ends.
        touched: For each strategy, in how many of the cycles the moving arm touches a person.
    """

    delays: Floats
    cycle_times: Mapping[RunName, Floats]
    touched: Mapping[RunName, int]

    @property
    def warnings(self) -> tuple[str, ...]:
        """One for each strategy that should stop before every touch, and at some arrival does not."""
        return tuple(
            f"Under {name} the moving arm touches a person at {count} of {len(self.delays)} arrivals."
            for name, count in self.touched.items()
            if count and name in ("ssm_standard", "ssm", "scanner")
        )

    def to_dict(self) -> dict[str, Any]:
        """Return `arrivals` of `feeler separation --json`. A time that never ends is None."""

        def finite(time: float) -> float | None:
            return round(float(time), 9) if np.isfinite(time) else None

        spreads = {
            name: {
                "shortest": finite(times.min()),
                "median": finite(np.median(times)),
                "longest": finite(times.max()),
                "longest_at": float(self.delays[times.argmax()]),
                "never": int(np.isinf(times).sum()),
                "touched": self.touched[name],
                "cycle_times": list(map(finite, times)),
            }
            for name, times in self.cycle_times.items()
        }
        return {"delays": self.delays.tolist(), "strategies": spreads}


def sweep_arrivals(study: Study, count: int = USUAL_ARRIVALS) -> Arrivals:
    """Run the study's cycle again for `count` evenly spread arrivals, beside the cell file's own.

    They cover every cycle that the people's motion can overlap: from one that starts as the motion ends, to
    one that ends as it starts. All people shift together, and wait in their first pose.
    """
    if not 1 <= count <= MOST_ARRIVALS:
        raise SettingError(f"the number of arrivals is {count}. Give 1 to {MOST_ARRIVALS}.")
    earliest = -max(person.duration for person in study.cell.people)
    spread = earliest + (np.arange(count) + 0.5) / count * (study.nominal_time - earliest)
    shifts = np.unique(np.append(np.rint(spread / STEP), 0)).astype(int)
    times: dict[RunName, list[float]] = {name: [] for name in study.runs}
    touched = dict.fromkeys(study.runs, 0)
    for shift in shifts.tolist():
        cell = replace(study.cell, people=tuple(_delayed(person, shift) for person in study.cell.people))
        for name, own in study.runs.items():
            run = (
                run_strategy(cell, name, study.governors[name], study.fields, study.as_published)
                if shift
                else own
            )
            times[name].append(np.inf if run.cycle_time is None else run.cycle_time)
            touched[name] += bool(run.touching.any())
    return Arrivals((STEP * shifts).round(6), {name: np.array(own) for name, own in times.items()}, touched)


def _delayed(person: Person, steps: int) -> Person:
    segments = person.motion.segments
    waiting = np.repeat(segments[:1], max(steps, 0), axis=0)
    waiting["velocity"] = waiting["spin"] = 0.0
    rest = segments[min(max(-steps, 0), len(segments) - 1) :]
    return replace(person, motion=Pose(person.body, np.concatenate([waiting, rest])))
