"""`feeler detect`: find and classify the touches in logs."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from feeler.cli.options import (
    AsJson,
    ColumnMapPath,
    Method,
    ReportPath,
    RobotSource,
    Sensitivity,
    Tare,
    Topic,
    WrenchTopic,
)
from feeler.cli.output import (
    check_outputs,
    print_json,
    print_line,
    print_table,
    warn_of,
)
from feeler.errors import LogError, SettingError

if TYPE_CHECKING:
    from feeler.batch.running import Outcome
    from feeler.detection.offline import Residuals
    from feeler.detection.results import Detection, Event


def detect(
    logs: Annotated[
        list[Path],
        typer.Argument(metavar="LOG...", help="Tables, ROS bags or MCAP files, or folders of them."),
    ],
    robot: RobotSource,
    method: Method = "adaptive",
    sensitivity: Sensitivity = 1.0,
    tare: Tare = 0.0,
    no_base_sensor: Annotated[
        bool, typer.Option("--no-base-sensor", help="Use the joints alone, and read no base wrench.")
    ] = False,
    residuals: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the residuals and thresholds: .csv or .parquet."),
    ] = None,
    report: ReportPath = None,
    as_json: AsJson = False,
    columns: ColumnMapPath = None,
    topic: Topic = None,
    wrench_topic: WrenchTopic = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Write tables here; a rerun skips the logs that are done."
        ),
    ] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Share the logs among N processes.")] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run them on this Dask cluster.")
    ] = None,
) -> None:
    """Find when the arm was touched, on which link, and whether it was a push or a hit."""
    import numpy as np

    from feeler.batch import executors, tables
    from feeler.batch.folders import find_logs, is_folder
    from feeler.batch.job import Job
    from feeler.batch.review import Reviewer
    from feeler.batch.running import detect_logs
    from feeler.files import printable
    from feeler.logs.read import files_of
    from feeler.logs.write import table_writer
    from feeler.robot.file import load_robot

    if jobs is not None and dask is not None:
        raise SettingError("give either --jobs or --dask.")
    paths, has_folder = find_logs(logs), any(map(is_folder, logs))
    is_single = len(logs) == 1 and not has_folder
    job = Job(load_robot(robot), method, sensitivity, tare, not no_base_sensor, columns, topic, wrench_topic)
    check_outputs([residuals, report], [*files_of(paths, columns, job.robot), robot, columns])
    if report:
        from feeler.report.detection import Trace, write_detection_report
    traces: dict[Path, Trace] = defaultdict(lambda: Trace(job.robot))
    reviewer = Reviewer(job) if report and not is_single else None
    with ExitStack() as stack:
        append = residuals and stack.enter_context(table_writer(residuals))

        def keep(path: Path, batch: "Residuals") -> None:
            if report:
                traces[path].add(batch)
            if reviewer:
                reviewer.add(path, batch)
            if append:
                append(
                    ({} if is_single else {"log": np.full(len(batch.t), printable(path))}) | batch.columns()
                )

        executor = None
        if jobs is not None or dask is not None:
            executor = stack.enter_context(
                executors.dask_cluster(dask) if dask else executors.processes(jobs or 0)
            )
        outcomes = detect_logs(
            paths, job, results=output, executor=executor, on_residuals=keep if residuals or report else None
        )
        done = {outcome.log: outcome.detection for outcome in outcomes if outcome.detection}
        errors = [outcome.error for outcome in outcomes if outcome.error]
        if not done:  # Earlier outputs stay as they are.
            raise LogError("\n  ".join(errors))
    warn_of(dict.fromkeys(finding for result in done.values() for finding in result.findings))
    if output:
        tables.write_tables(outcomes, output)
    if report:
        settings = {
            "robot": robot,
            "method": method,
            "sensitivity": f"{sensitivity:g}",
            "tare": f"{tare:g} s",
        }
        runs = [(printable(path), result, traces[path]) for path, result in done.items()]
        failed = {printable(outcome.log): printable(outcome.error) for outcome in outcomes if outcome.error}
        review = reviewer.finish(done) if reviewer else None
        write_detection_report(report, job.robot, runs, settings=settings, review=review, failed=failed)
    if as_json:
        print_json(done[paths[0]].to_dict() if is_single else _many_to_dict(outcomes))
    elif has_folder or output:
        _print_summary(outcomes, output)
    else:
        for path, result in done.items():
            print_detection(printable(path), result)
    if errors:
        raise LogError(
            f"{len(errors)} of {len(outcomes)} logs failed; the others are done.\n  " + "\n  ".join(errors)
        )


def _many_to_dict(outcomes: Sequence["Outcome"]) -> dict[str, Any]:
    from feeler.batch.tables import summary_rows
    from feeler.files import printable

    logs = [
        {"log": printable(one.log)} | (one.detection.to_dict() if one.detection else {"error": one.error})
        for one in outcomes
    ]
    return {"logs": logs, "summary": summary_rows(outcomes)}


def _print_summary(outcomes: Sequence["Outcome"], output: Path | None) -> None:
    from feeler.batch.tables import summary_rows
    from feeler.files import printable

    if rows := summary_rows(outcomes):
        cells = ("{log}", "{joint} {link}", "{kind}", "{events}", "{peak_torque:.1f}")
        headings = ("log", "link", "kind", "events", "peak [N·m]")
        print_table(headings, ([cell.format_map(row) for cell in cells] for row in rows))
    results = [outcome.detection for outcome in outcomes if outcome.detection]
    _print_process({printable(one.log): one.detection for one in outcomes if one.detection}, with_names=True)
    print_line(
        f"\nlogs: {len(results)}, of which done earlier: {sum(outcome.was_done for outcome in outcomes)}; "
        f"touches: {sum(len(result.touches) for result in results)}; "
        f"blind for {sum(result.fault_time for result in results):.2f} s."
    )
    hint = "With -o DIR, all events are written there, and a rerun skips the logs that are done."
    tables = "events.csv, faults.csv, process.csv, summary.csv and logs.csv"
    print_line(f"Wrote {tables} in {output}." if output else hint)


def _print_process(results: Mapping[str, "Detection"], with_names: bool) -> None:
    from feeler.detection.work_notes import contacts_in_words, irregular, place_in_words

    rows = [
        {"log": name * with_names, "from [s]": f"{one.start:.3f}", "to [s]": f"{one.end:.3f}"}
        | {"process": one.kind, "in task": place_in_words(one), "": one.message}
        for name, result in results.items()
        for one in irregular(result.process)
    ]
    if rows:
        print_line()
        print_filled(rows)
    if contacts := contacts_in_words(one for result in results.values() for one in result.process):
        print_line(f"\n{contacts}")


def print_filled(rows: Sequence[Mapping[str, str]]) -> None:
    """Print a table of cells by their headings, without the columns that are empty."""
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    print_table(headings, ([row[heading] for heading in headings] for row in rows))


def _cells(event: "Event") -> dict[str, str]:
    from feeler.detection.work_notes import place_in_words

    point, force = event.point_in_link, event.force_in_link
    place = point and " ".join(f"{1000 * part:z.0f}" for part in point)
    uncertainty = math.ceil(1000 * (event.point_uncertainty or 0))
    source = {"base_sensor": "base sensor", "joints": "joints", None: ""}[event.located_by]
    return {
        "start [s]": f"{event.start:.3f}",
        "detected [s]": "" if event.detected is None else f"{event.detected:.3f}",
        "length [s]": f"{event.end - event.start:.3f}",
        "kind": event.kind,
        "link": f"{event.joint} {event.link}",
        "candidates": " ".join(map(str, event.candidates)),
        "direction": f"{event.direction:+d}",
        "peak [N·m]": f"{max(map(abs, event.peak_torque)):.1f}",
        "force [N]": f"{math.hypot(*force):.0f}" if force else "",
        "point in link [mm]": f"{place} ± {uncertainty}" if point else "",
        "basis": f"{source}, {event.point_basis or 'no point'}"
        if force
        else "not one force" * (not event.one_force),
        "in task": place_in_words(event),
    }


def print_detection(name: str, result: "Detection") -> None:
    """Print one log's events, faults and process."""
    if cells := [_cells(event) for event in result.events]:
        print_filled(cells)
    if result.faults:
        print_line()
        rows = (
            (f"{fault.start:.3f}", f"{fault.end:.3f}", fault.kind, fault.message) for fault in result.faults
        )
        print_table(("from [s]", "to [s]", "fault", ""), rows)
    _print_process({name: result}, with_names=False)
    kinds = [event.kind for event in result.events]
    counts = ", ".join(f"{kind}s: {kinds.count(kind)}" for kind in ("collision", "contact", "disturbance"))
    print_line(f"\n{name}: {counts}; faults: {len(result.faults)}, blind for {result.fault_time:.2f} s.")
