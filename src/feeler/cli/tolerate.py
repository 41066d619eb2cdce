"""`feeler tolerate`: learn in a group of alarms that are known to be harmless."""

from pathlib import Path
from typing import Annotated

import typer

from feeler.cli.options import ColumnMapPath, RobotOutput, RobotSource, Sensitivity, Topic, WrenchTopic
from feeler.cli.output import check_outputs, check_robot_output, print_line, warn_of


def tolerate(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs or folders with the alarms.")],
    robot: RobotSource,
    task: Annotated[str, typer.Option(metavar="NAME", help="The learned task.")],
    at: Annotated[float, typer.Option(metavar="SECONDS", help="Where in its cycle the alarms begin.")],
    output: RobotOutput,
    sensitivity: Sensitivity = 1.0,
    columns: ColumnMapPath = None,
    topic: Topic = None,
    wrench_topic: WrenchTopic = None,
) -> None:
    """Widen a task's thresholds at one place, where you know its alarms to be no touches."""
    from feeler.batch.folders import find_logs
    from feeler.calibration.harmless import learn_harmless
    from feeler.logs.read import read_chunks
    from feeler.robot.file import load_robot, save_robot

    paths, arm = find_logs(logs), load_robot(robot)
    check_robot_output(output)
    check_outputs([output], [*paths, robot, columns])
    chunks = (
        read_chunks(path, arm, columns=columns, topic=topic, wrench_topic=wrench_topic) for path in paths
    )
    tolerant, finding = learn_harmless(chunks, arm, task, at, sensitivity)
    warn_of([finding])
    save_robot(tolerant, output)
    print_line(f"Wrote {output}.")
