"""`feeler detect`: find and classify the touches in logs."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from feeler.cli.options import AsJson, ColumnMapPath, ReportPath, RobotSource, Topic, WrenchTopic
from feeler.cli.output import check_outputs, print_json, print_table, warn

if TYPE_CHECKING:
    from feeler.detection.results import Detection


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
            chunks = read_chunks(path, arm, columns=columns, topic=topic, wrench_topic=wrench_topic)
            if report:
                traces.append(Trace(arm))

            def keep(batch: offline.Residuals, path: Path = path) -> None:
                if report:
                    traces[-1].add(batch)
                if append:
                    append(
                        ({"log": np.full(len(batch.t), str(path))} if len(logs) > 1 else {}) | batch.columns()
                    )

            wanted = keep if residuals or report else None
            result = offline.detect(
                chunks, arm, method=method, sensitivity=sensitivity, tare=tare, on_residuals=wanted
            )
            for finding in result.findings:
                warn(finding.message, finding.severity)
            results.append(result)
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


def print_detection(name: str, result: "Detection") -> None:
    """Print one log's events and faults."""
    if result.events:
        print_table(
            (
                "start [s]",
                "detected [s]",
                "length [s]",
                "kind",
                "link",
                "candidates",
                "direction",
                "peak [N·m]",
            ),
            (
                (
                    f"{event.start:.3f}",
                    "" if event.detected is None else f"{event.detected:.3f}",
                    f"{event.end - event.start:.3f}",
                    event.kind,
                    f"{event.joint} {event.link}",
                    " ".join(map(str, event.candidates)),
                    f"{event.direction:+d}",
                    f"{max(map(abs, event.peak_torque)):.1f}",
                )
                for event in result.events
            ),
        )
    if result.faults:
        typer.echo()
        rows = (
            (f"{fault.start:.3f}", f"{fault.end:.3f}", fault.kind, fault.message) for fault in result.faults
        )
        print_table(("from [s]", "to [s]", "fault", ""), rows)
    kinds = [event.kind for event in result.events]
    counts = ", ".join(f"{kind}s: {kinds.count(kind)}" for kind in ("collision", "contact", "disturbance"))
    typer.echo(f"\n{name}: {counts}; faults: {len(result.faults)}, blind for {result.fault_time:.2f} s.")
