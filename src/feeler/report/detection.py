"""The report of `feeler detect`: what was felt, and the residuals that it was felt in."""

import json
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from feeler.batch.review import AlarmGroup, Review
from feeler.detection.results import Detection, Event
from feeler.detection.work_notes import contacts_in_words, irregular, place_in_words
from feeler.errors import SettingError
from feeler.locating.beam import Coefficients
from feeler.report.arm_drawing import arm_data, arm_figure
from feeler.report.page import write_page
from feeler.report.places import place_cells, place_data
from feeler.report.timeline import timeline_data, timeline_figure
from feeler.report.trace import Trace
from feeler.report.truth import pair_up, tally
from feeler.report.work import review_figures
from feeler.robot.model import Robot

if TYPE_CHECKING:
    from feeler.simulation.touches import Touch

__all__ = ["Trace", "TracedLog", "write_detection_report"]

# With the plots' own bound, these keep a report under 10 MB.
_MOST_EVENTS = 5000
_MOST_FAULTS = 1000
_MOST_PROCESS = 1000
_MOST_FINDINGS = 50
_MOST_NAMED = 20  # Logs in a command.
_ARM_HEIGHT = 240  # [px]

_Item = TypeVar("_Item")


class TracedLog(NamedTuple):
    """One log: its name, what `detect` found in it, and the `Trace` that took its residuals."""

    name: str
    detection: Detection
    trace: Trace


def write_detection_report(
    path: str | PathLike[str],
    robot: Robot,
    runs: Sequence[tuple[str, Detection, Trace]],
    *,
    settings: Mapping[str, object] | None = None,
    truth: Sequence["Touch"] | None = None,
    note: str | None = None,
    beam: Coefficients = "textbook",
    review: Review | None = None,
    failed: Mapping[str, str] | None = None,
) -> None:
    """Write one HTML file about one or more logs of an arm.

    Args:
        path: The file.
        robot: The arm that the logs were run with.
        runs: A `TracedLog`, or its three values, for each log.
        settings: Names and values to list, such as the method and the sensitivity.
        truth: The touches that really happened, if there is one log and they are known.
        note: Stands above everything else.
        beam: Whose coefficients give the end reactions of each touched link: "textbook" or "paper".
        review: From a `Reviewer` of the same logs.
        failed: The name of each further log that could not be run, and why.

    Raises:
        OutputError: The file cannot be written.
        SettingError: There is no log, or a truth for several.
    """
    logs = [TracedLog(*run) for run in runs]
    if not logs or (truth is not None and len(logs) > 1):
        raise SettingError("a detection report needs at least one log, and exactly one to go with a truth.")
    events = _foremost(
        [log.detection.events for log in logs],
        _MOST_EVENTS,
        lambda event: (event.kind != "disturbance", max(map(abs, event.peak_torque))),
    )
    faults = _foremost(
        [log.detection.faults for log in logs], _MOST_FAULTS, lambda fault: fault.end - fault.start
    )
    findings = _foremost(
        [log.detection.findings for log in logs], _MOST_FINDINGS, lambda found: found.severity == "warning"
    )
    unusual = [irregular(log.detection.process) for log in logs]
    process = _foremost(unusual, _MOST_PROCESS, lambda one: (one.kind != "off_task", one.end - one.start))
    pairs = None if truth is None else pair_up(truth, logs[0].detection.events)
    places = [[place_data(robot, event) for _, event in own] for own in events]
    shapes = arm_data(robot) if any(map(any, places)) else None
    located = [
        [(number, place_cells(robot, event, beam)) for number, event in own if event.point_in_link]
        for own in events
    ]
    # The curves give way to these; JSON's quotes and spaces stand for the table's tags.
    shares = _shares(logs, len(json.dumps([places, shapes, located], ensure_ascii=False).encode()))
    timelines = []
    for log, limit, own_events, own_places, own_faults, own_process in zip(
        logs, shares, events, places, faults, process, strict=True
    ):
        marks = {
            "events": [
                (*_event_data(event), place, place_in_words(event))
                for (_, event), place in zip(own_events, own_places, strict=True)
            ],
            "faults": [(fault.start, fault.end, "blind") for _, fault in own_faults],
            "process": [
                (one.start, one.end, "measured" if one.kind == "off_task" else "second")
                for _, one in own_process
            ],
            "truth": [(touch.start, touch.end, touch.kind) for touch in truth or ()],
        }
        times = [t for spans in marks.values() for span in spans for t in span[:2]]
        timelines.append(timeline_data(log.trace, limit, times) | marks)
    kinds = [Counter(event.kind for event in log.detection.events) for log in logs]
    lanes = ["felt", *["true"] * (truth is not None), *["work"] * any(process)]
    write_page(
        path,
        "detection.html",
        title="Detection report",
        subject=f"{robot.name} · {_logs_in_words(logs, len(failed or ()))}",
        robot=robot,
        logs=logs,
        failed=failed or {},
        kinds=kinds,
        total=sum(kinds, Counter()),
        events=events,
        faults=faults,
        findings=findings,
        process=process,
        process_kinds=Counter(one.kind for own in unusual for one in own),
        contacts=contacts_in_words(one for log in logs for one in log.detection.process),
        place_in_words=place_in_words,
        pairs=pairs,
        tally=tally(pairs or ()),
        note=note,
        settings=settings or {},
        figure=timeline_figure(robot, logs[0].trace, lanes),
        timelines=timelines,
        shapes=shapes,
        arm_figure=arm_figure(_ARM_HEIGHT),
        located=located,
        beam=beam,
        review=review,
        trends=review and review_figures(review, robot),
        tolerate_command=partial(_tolerate_command, settings or {}),
    )


def _logs_in_words(logs: Sequence[TracedLog], failed_count: int) -> str:
    if failed_count:
        return f"{len(logs)} of {len(logs) + failed_count} logs"
    return logs[0].name if len(logs) == 1 else f"{len(logs)} logs"


def _tolerate_command(settings: Mapping[str, object], group: AlarmGroup) -> str:
    words = [*group.logs[:_MOST_NAMED], "--robot", settings.get("robot", "ROBOT.toml"), "--task", group.task]
    words += ["--at", group.task_time, "--sensitivity", settings.get("sensitivity", 1), "-o", "tolerant.toml"]
    return shlex.join(["feeler", "tolerate", *map(str, words)])


def _foremost(
    groups: Sequence[Sequence[_Item]], most: int, weight: Callable[[_Item], Any]
) -> list[list[tuple[int, _Item]]]:
    """Return each group's items with their numbers, from 1, less all but the `most` weightiest overall."""
    numbered = [(group, *item) for group, items in enumerate(groups) for item in enumerate(items, 1)]
    chosen = sorted(numbered, key=lambda entry: weight(entry[2]), reverse=True)[:most]
    kept: list[list[tuple[int, _Item]]] = [[] for _ in groups]
    for group, number, item in sorted(chosen, key=lambda entry: entry[:2]):
        kept[group].append((number, item))
    return kept


def _shares(logs: Sequence[TracedLog], taken_bytes: int) -> list[int]:
    """Return how many spans each log may have: an equal share, and what shorter logs leave over."""
    left, shares = logs[0].trace.room(taken_bytes), [0] * len(logs)
    for done, place in enumerate(sorted(range(len(logs)), key=lambda place: logs[place].trace.rows)):
        shares[place] = min(logs[place].trace.rows, left // (len(logs) - done))
        left -= shares[place]
    return shares


def _event_data(event: Event) -> tuple[Any, ...]:
    """Return what `timeline.js` shades and tells of an event."""
    delays = (
        None if t is None else round(1000 * (t - event.start)) for t in (event.detected, event.escalated)
    )
    torques = [round(float(f"{torque:.3g}"), 2) for torque in event.peak_torque]
    span = round(event.start, 4), round(event.end, 4)
    return *span, event.kind, *delays, event.candidates, event.direction, torques
