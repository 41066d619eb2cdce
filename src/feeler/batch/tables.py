"""Many logs' outcomes as flat tables."""

from collections import defaultdict
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from feeler.batch.running import Outcome
from feeler.detection.results import Event
from feeler.files import printable
from feeler.logs.write import table_writer

Row = dict[str, Any]

_EVENT_KEYS = ("kind", "start", "detected", "escalated", "end", "joint", "link", "direction")
_VECTORS = ("point_in_link", "force_in_link")


def summary_rows(outcomes: Sequence[Outcome]) -> list[Row]:
    """Return the count and the largest joint torque [N·m] of the events, by log, link and kind."""
    rows = []
    for outcome in outcomes:
        peaks = defaultdict(list)
        for event in outcome.detection.events if outcome.detection else ():
            peaks[event.joint, event.link, event.kind].append(max(map(abs, event.peak_torque)))
        rows += [
            {"log": printable(outcome.log), "joint": joint, "link": link, "kind": kind}
            | {"events": len(torques), "peak_torque": max(torques)}
            for (joint, link, kind), torques in sorted(peaks.items())
        ]
    return rows


def log_row(outcome: Outcome) -> Row:
    """Return a log's touches, blind time [s], warnings and error. A failed log has no counts, not zeros."""
    found = outcome.detection
    return {
        "log": printable(outcome.log),
        "touches": found and len(found.touches),
        "fault_time": found and float(found.fault_time),
        "warnings": found and " ".join(one.kind for one in found.findings if one.severity == "warning"),
        "error": outcome.error,
    }


def _event_row(log: Path, event: Event) -> Row:
    row = {"log": printable(log)} | {key: getattr(event, key) for key in _EVENT_KEYS}
    row["candidates"] = " ".join(map(str, event.candidates))
    row |= {f"peak_torque{joint}": torque for joint, torque in enumerate(event.peak_torque, 1)}
    for key in _VECTORS:
        row |= zip((f"{key}_{axis}" for axis in "xyz"), getattr(event, key) or (None,) * 3, strict=True)
    return row | {
        "point_uncertainty": event.point_uncertainty,
        "task": event.task,
        "task_time": event.task_time,
        "one_force": event.one_force,
    }


def write_tables(outcomes: Sequence[Outcome], folder: str | PathLike[str]) -> None:
    """Write `events.csv`, `faults.csv`, `process.csv`, `summary.csv` and `logs.csv` into a folder."""
    done = [(outcome.log, outcome.detection) for outcome in outcomes if outcome.detection]
    tables = {
        "events": [_event_row(log, event) for log, found in done for event in found.events],
        "faults": [{"log": printable(log)} | vars(fault) for log, found in done for fault in found.faults],
        "process": [{"log": printable(log)} | vars(one) for log, found in done for one in found.process],
        "summary": summary_rows(outcomes),
        "logs": list(map(log_row, outcomes)),
    }
    for name, rows in tables.items():
        frame = pl.DataFrame(rows or {"log": []}, infer_schema_length=None)
        with table_writer(Path(folder, f"{name}.csv")) as append:
            append(frame.to_dict())
