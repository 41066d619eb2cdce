"""`feeler convert`: any log that feeler reads, as plain CSV or Parquet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from feeler.cli.options import (
    ColumnMapPath,
    LogPath,
    RobotSource,
    Topic,
    WrenchTopic,
)
from feeler.cli.output import check_outputs, print_line, warn_of


def convert(
    log: LogPath,
    robot: RobotSource,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write: .csv or .parquet.")
    ],
    columns: ColumnMapPath = None,
    topic: Topic = None,
    wrench_topic: WrenchTopic = None,
) -> None:
    """Write a log in the plain columns and SI units, as CSV or Parquet."""
    from feeler.logs.log import Log
    from feeler.logs.read import files_of, read_chunks
    from feeler.logs.write import write_log
    from feeler.robot.file import load_robot

    arm, samples = load_robot(robot), 0
    check_outputs([output], [*files_of([log], columns, arm), robot, columns])

    def chunks() -> Iterator[Log]:
        nonlocal samples
        for chunk in read_chunks(log, arm, columns=columns, topic=topic, wrench_topic=wrench_topic):
            samples += len(chunk)
            warn_of(chunk.findings)
            yield chunk

    write_log(chunks(), output)
    print_line(f"Wrote {samples} samples of {arm.joint_count} joints to {output}.")
