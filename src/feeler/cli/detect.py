"""`feeler detect`: find and classify the touches in logs."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from feeler.cli.options import AsJson, ColumnMapPath, ReportPath, RobotSource, Topic, WrenchTopic
from feeler.cli.output import CHECK_ONLY, check_outputs, print_json, print_table, warn_of

if TYPE_CHECKING:
    from feeler.detection.results import Detection, Event
    from feeler.diagnosis.check import Inspector
    from feeler.logs.log import Log


def detect(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Tables, ROS bags or MCAP files.")],
    robot: RobotSource,
    method: Annotated[
        Literal["adaptive", "paper", "filter"],
        typer.Option(
            help="paper: the fixed thresholds of section 2.6. filter: the paper's comparison method."
        ),
    ] = "adaptive",
    sensitivity: Annotated[
        float, typer.Option(help="Above 1, touches are felt sooner and false alarms are likelier.")
    ] = 1.0,
    tare: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="Zero the residual on so much untouched log at the start."),
    ] = 0.0,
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
) -> None:
    """Find when the arm was touched, on which link, and whether it was a push or a hit."""
    import numpy as np

    from feeler.detection import offline
    from feeler.diagnosis.check import Inspector
    from feeler.logs.read import read_chunks
    from feeler.logs.write import table_writer
    from feeler.robot.file import load_robot

    check_outputs([residuals, report], [*logs, robot, columns])
    arm = load_robot(robot)
    if no_base_sensor:
        arm = arm.replace(base_sensor=None)
    if report:
        from feeler.report.detection import Trace, write_detection_report
    results, traces = [], []
    with ExitStack() as outputs:
        append = residuals and outputs.enter_context(table_writer(residuals))
        for path in logs:
            inspector = Inspector(arm)
            chunks = read_chunks(path, arm, columns=columns, topic=topic, wrench_topic=wrench_topic)
            if report:
                traces.append(Trace(arm))

            def keep(batch: offline.Residuals, path: Path = path) -> None:
                if report:
                    traces[-1].add(batch)
                if append:
                    named = {"log": np.full(len(batch.t), str(path))} if len(logs) > 1 else {}
                    append(named | batch.columns())

            result = offline.detect(
                _inspected(chunks, inspector),
                arm,
                method=method,
                sensitivity=sensitivity,
                tare=tare,
                base_sensor=not no_base_sensor,
                on_residuals=keep if residuals or report else None,
            )
            # The reader's findings are in both.
            findings = dict.fromkeys((*result.findings, *inspector.finish(CHECK_ONLY).findings))
            results.append(replace(result, findings=tuple(findings)))
            warn_of(findings)
    if report:
        settings = {
            "robot": robot,
            "method": method,
            "sensitivity": f"{sensitivity:g}",
            "tare": f"{tare:g} s",
        }
        runs = list(zip(map(str, logs), results, traces, strict=True))
        write_detection_report(report, arm, runs, settings=settings)
    if not as_json:
        for path, result in zip(logs, results, strict=True):
            print_detection(str(path), result)
    elif len(logs) == 1:
        print_json(results[0].to_dict())
    else:
        print_json(
            {
                "logs": [
                    {"log": str(path)} | result.to_dict() for path, result in zip(logs, results, strict=True)
                ]
            }
        )


def _inspected(chunks: Iterable["Log"], inspector: "Inspector") -> Iterator["Log"]:
    for chunk in chunks:
        inspector.add(chunk)
        yield chunk


def _cells(event: "Event") -> dict[str, str]:
    point, force = event.point_in_link, event.force_in_link
    place = point and " ".join(f"{1000 * part:.0f}" for part in point)
    basis = "" if event.point_basis == "surface" else f" ({event.point_basis})"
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
        "point in link [mm]": f"{place} ± {1e3 * (event.point_uncertainty or 0):.0f}{basis}" if point else "",
    }


def print_detection(name: str, result: "Detection") -> None:
    """Print one log's events and faults."""
    if cells := [_cells(event) for event in result.events]:
        headings = [heading for heading in cells[0] if any(row[heading] for row in cells)]
        print_table(headings, ([row[heading] for heading in headings] for row in cells))
    if result.faults:
        typer.echo()
        rows = (
            (f"{fault.start:.3f}", f"{fault.end:.3f}", fault.kind, fault.message) for fault in result.faults
        )
        print_table(("from [s]", "to [s]", "fault", ""), rows)
    kinds = [event.kind for event in result.events]
    counts = ", ".join(f"{kind}s: {kinds.count(kind)}" for kind in ("collision", "contact", "disturbance"))
    typer.echo(f"\n{name}: {counts}; faults: {len(result.faults)}, blind for {result.fault_time:.2f} s.")
