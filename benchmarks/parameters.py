"""How much the figures rest on each of the detector's parameters: all recordings, with it halved and doubled.

Arms are calibrated once, with the defaults. Names on the command line restrict the run to those parameters.
With `--work`, the recordings are those of the reference cell, whose task is learned.
"""

import inspect
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import feeler
from benchmarks.accuracy import measure, need_reference
from benchmarks.cases import REFERENCE, Case, hard_cases, read_reference, reference_cases, simulated_cases
from feeler.stages.parameters import PARAMETERS, Parameters

FIGURES = {
    "found": "found",
    "false_alarms": "false",
    "repeats": "repeats",
    "kind_right": "kinds",
    "link_right": "links",
    "delay_ms_median": "ms",
    "fault_time": "s blind",
}


@contextmanager
def changed(name: str, value: float) -> Iterator[None]:
    """Let the detectors that are made meanwhile have another value."""
    default = PARAMETERS[name]
    PARAMETERS[name] = value
    try:
        yield
    finally:
        PARAMETERS[name] = default


def work_cases() -> Iterator[Case]:
    """Yield the reference cell untouched, touched and off its task: with its declared loads, and without."""
    robot = feeler.load_robot(REFERENCE / "data" / "production" / "arm.toml")
    names = "free", "task", "shift", "touched", "off_task"
    (free, _), (task, _), *runs = (read_reference("production", f"{name}.parquet", robot) for name in names)
    for prepare in (lambda log: log, feeler.Log.without_loads):
        learned = feeler.calibrate(free, robot, tasks=[prepare(task)]).robot
        for name, (log, touches) in zip(names[2:], runs, strict=True):
            yield Case(name, learned, [(prepare(log), touches)])


def totals(cases: Sequence[Case]) -> Counter:
    """Return each figure, added up over the cases."""
    added = Counter()
    for figures in map(measure, cases):
        added.update({key: figures.get(key) or 0 for key in FIGURES})
    return added


def change(new: Counter, old: Counter) -> str:
    """Return the figures that differ, in words."""
    differences = {label: round(new[key] - old[key]) for key, label in FIGURES.items()}
    return ", ".join(f"{value:+d} {label}" for label, value in differences.items() if value) or "none"


def main() -> None:
    """Print a Markdown table. "ms" is the sum of the cases' median delays."""
    need_reference()
    names = [name for name in sys.argv[1:] if name != "--work"]
    is_work = "--work" in sys.argv
    cases = [*work_cases()] if is_work else [*reference_cases(), *hard_cases(), *simulated_cases()]
    default = totals(cases)
    print(f"With the defaults, over {len(cases)} cases: {change(default, Counter())}.\n")
    print("| parameter | value | unit | halved | doubled |\n|---|---|---|---|---|")
    for name, hint in inspect.get_annotations(Parameters).items():
        if name in (names or [name]):
            cells = [f"`{name}`", f"{PARAMETERS[name]:.3g}", hint.__metadata__[0]]
            for factor in (0.5, 2):
                with changed(name, factor * PARAMETERS[name]):
                    cells.append(change(totals(cases), default))
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
