"""`feeler check`: say what is wrong with a log, or with the model for it."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from feeler.cli.options import AsJson, ColumnMapPath, LogPath, RobotSource, Topic, WrenchTopic
from feeler.cli.output import as_options, check_new_files, check_outputs, print_json, print_line, suggest

if TYPE_CHECKING:
    from feeler.diagnosis.check import Diagnosis
    from feeler.logs.log import Finding


def check(
    log: LogPath,
    robot: RobotSource,
    as_json: AsJson = False,
    columns: ColumnMapPath = None,
    topic: Topic = None,
    wrench_topic: WrenchTopic = None,
    fix: Annotated[
        Path | None, Option(metavar="MAP.toml", help="Write the column map that the findings call for.")
    ] = None,
) -> None:
    """Say what is wrong with a log, or with the model for it."""
    from feeler.diagnosis import check as diagnosis
    from feeler.diagnosis.mending import LogFile, mend, read_map, write_map
    from feeler.logs.read import read_chunks
    from feeler.robot.file import load_robot

    check_outputs([fix], [log, robot, columns])
    check_new_files([fix], "Choose another name.")
    arm = load_robot(robot)
    result = diagnosis.check(
        read_chunks(log, arm, columns=columns, topic=topic, wrench_topic=wrench_topic), arm
    )
    mended, left = result.mended, result
    if fix and mended:
        content, mended, left = mend(LogFile(log, topic, wrench_topic), arm, read_map(columns, log, fix), fix)
        write_map(content, fix, columns, [f"{one.kind}: {without_name(one, log)}" for one in mended])
    if as_json:
        written = {
            "map": str(fix),
            "mended": [one.kind for one in mended],
            "left": left.to_dict()["findings"],
        }
        print_json(result.to_dict() | ({"fix": written if mended else None} if fix else {}))
        return
    _print_diagnosis(result, log)
    if fix and not mended:
        print_line(f"\nNo sure finding calls for a change to the column map, so {fix} is not written.")
    elif fix:
        print_line(f"\nWrote {fix}, which undoes {', '.join(one.kind for one in mended)}. With it:")
        _print_diagnosis(left, log)
        print_line("\nGive the map to every command that reads this log, as in:")
        suggest("check", log, *as_options(robot=robot, columns=fix, topic=topic, wrench_topic=wrench_topic))


def _print_diagnosis(result: "Diagnosis", log: Path) -> None:
    from feeler.diagnosis.check import UNCHECKED

    summary = result.summary
    line = f"{log}: {summary.samples} sample{'s' * (summary.samples != 1)} over {summary.duration:.2f} s"
    if summary.rate is not None and summary.jitter is not None:
        line += f" at {summary.rate:.4g} Hz; jitter: {1e3 * summary.jitter:.2f} ms; gaps: {summary.gaps}"
    print_line(f"{line}.")
    print_findings(result.findings, log)
    if not any(finding.severity == "warning" for finding in result.findings):
        is_partial = any(finding.kind in UNCHECKED for finding in result.findings)
        print_line("Found nothing wrong." + " A mistake may remain where the notes say so." * is_partial)


def print_findings(findings: Iterable["Finding"], log: Path) -> None:
    """Print each finding about a log on a line of stdout."""
    for finding in findings:
        print_line(f"{finding.severity} [{finding.kind}]: {without_name(finding, log)}")


def without_name(finding: "Finding", log: Path) -> str:
    """Return a finding's message without the log's name in front."""
    from feeler.files import printable

    return finding.message.removeprefix(f"{printable(log)}: ")
