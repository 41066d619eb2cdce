"""`feeler demo`: the main job, on a simulated arm."""

import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feeler.cli.output import check_outputs, print_line, print_table
from feeler.errors import OutputError

if TYPE_CHECKING:
    from feeler.report.truth import Pair

_NOTE = (
    "Simulated: a rigid UR5e in MuJoCo that logs motor current and a base force sensor, with friction, "
    "noise, masses and a sensor tilt that feeler is not told. A real arm is harder."
)


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the reports and logs.")
    ] = Path("feeler-demo"),
) -> None:
    """Simulate an arm, calibrate it, and find and locate the pushes and hits that it was given."""
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as cause:
        raise OutputError(f"{output}: cannot be made a folder: {cause.strerror}. Choose another.") from cause
    # These names are unlikely to be those of a user's own logs and robot files, which they would replace.
    names = ("arm.toml", "free.csv", "touched.csv", "calibrated.toml", "calibration.html")
    files = [*(output / f"simulated_{name}" for name in names), output / "report.html"]
    check_outputs(files, [])
    arm_file, free_file, touched_file, calibrated_file, calibration_report, report = files

    _progress(1, "Simulating free motion in MuJoCo")
    from feeler.calibration.calibrate import calibrate
    from feeler.detection.offline import detect
    from feeler.logs.read import read_log
    from feeler.logs.write import write_log
    from feeler.report.calibration import write_calibration_report
    from feeler.report.detection import Run, Trace, write_detection_report
    from feeler.report.truth import pair_up, tally
    from feeler.robot.file import save_robot
    from feeler.simulation.demo import demo_robot, free_run, touched_run

    arm = demo_robot()
    save_robot(arm, arm_file)
    write_log(free_run(arm).log, free_file)

    _progress(2, "Simulating other motion, with pushes and hits")
    touched = touched_run(arm)
    write_log(touched.log, touched_file)

    _progress(3, "Calibrating on the free motion (the first run also compiles, for about 20 s)")
    calibration = calibrate(read_log(free_file, arm), arm)
    robot = calibration.robot
    save_robot(robot, calibrated_file)

    _progress(4, "Detecting, and writing the reports")
    trace = Trace(robot)
    detection = detect(read_log(touched_file, robot), robot, on_residuals=trace.add)
    write_calibration_report(calibration_report, calibration, note=_NOTE)
    runs = [Run(touched_file.name, detection, trace)]
    write_detection_report(report, robot, runs, truth=touched.touches, note=_NOTE)

    pairs = pair_up(touched.touches, detection.events)
    print_line(f"\n{_NOTE}\n")
    print_table(
        (
            "start [s]",
            "true kind",
            "true link",
            "force [N]",
            "felt as",
            "link",
            "candidates",
            "delay [ms]",
            "felt [N]",
            "point off by [mm]",
            "",
        ),
        map(_cells, pairs),
    )
    print_line(f"\n{tally(pairs)}\n\nOpen {report} and {calibration_report}.")
    print_line("The same job, as you would run it on your own arm's logs:\n")
    for command in (
        ("calibrate", free_file, "--robot", arm_file, "-o", calibrated_file),
        ("detect", touched_file, "--robot", calibrated_file, "--report", output / "simulated_again.html"),
    ):
        print_line(f"  feeler {shlex.join(map(str, command))}")


def _progress(step: int, work: str) -> None:
    print_line(f"[{step}/4] {work} ...", err=True)


def _cells(pair: "Pair") -> tuple[str, ...]:
    touch, event, nothing = pair.touch, pair.event, ("-", "-", "-")
    return (
        f"{pair.span[0]:.3f}",
        *((touch.kind, str(touch.joint), f"{pair.force:.0f}") if touch else nothing),
        *((event.kind, str(event.joint), " ".join(map(str, event.candidates))) if event else nothing),
        "-" if pair.delay is None else f"{1000 * pair.delay:.0f}",
        f"{math.hypot(*event.force_in_link):.0f}" if event and event.force_in_link else "-",
        "-" if pair.point_error is None else f"{1000 * pair.point_error:.1f}",
        pair.outcome,
    )
