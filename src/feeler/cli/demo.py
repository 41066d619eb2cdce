"""`feeler demo`: the main job, on a simulated arm."""

import math
import socket
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feeler.cli.output import announce, check_outputs, print_line, print_table, simulated_files, suggest
from feeler.cli.run import run
from feeler.errors import SettingError

if TYPE_CHECKING:
    from feeler.report.truth import Pairing

_NOTE = (
    "Simulated: a rigid UR5e in MuJoCo that picks a part, presses it down and drags a cable. It logs motor "
    "current and a base force sensor. feeler is told nothing of its friction, true masses, part, press or "
    "cable. A real arm is harder."
)
_LIVE_NOTE = (
    "Simulated: a UR5e on a base sensor, in MuJoCo, picks a part and presses it down. Every 30 s a "
    "generated person walks up, pushes its forearm and leaves."
)


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the reports and logs.")
    ] = Path("feeler-demo"),
    live: Annotated[
        bool, typer.Option("--live", help="Run a simulated cell in real time instead, with a live page.")
    ] = False,
    port: Annotated[int | None, typer.Option(help="Of that page; by default any free one.")] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="N", help="End --live after so long, not at Ctrl-C.")
    ] = None,
) -> None:
    """Simulate an arm at work, learn its task, and find and locate the pushes and hits that it was given."""
    if live:
        return _run_live(output, port, seconds)
    if port is not None or seconds is not None:
        raise SettingError("--port and --seconds go with --live. Add it, or leave them out.")
    names = ("arm.toml", "free.csv", "task.csv", "touched.csv", "calibrated.toml", "calibration.html")
    files = [*simulated_files(output, *names).values(), output / "report.html"]
    check_outputs(files, [])
    arm_file, free_file, task_file, touched_file, calibrated_file, calibration_report, report = files

    announce("[1/4] Simulating free motion and work cycles in MuJoCo")
    from feeler.calibration.calibrate import calibrate
    from feeler.calibration.task_words import work_in_words
    from feeler.detection.offline import detect
    from feeler.logs.read import read_log
    from feeler.logs.write import write_log
    from feeler.report.calibration import write_calibration_report
    from feeler.report.detection import Trace, TracedLog, write_detection_report
    from feeler.report.truth import pair_up, tally
    from feeler.robot.file import save_robot
    from feeler.simulation.demo import demo_robot, free_run, task_run, touched_task_run

    arm = demo_robot()
    save_robot(arm, arm_file)
    write_log(free_run(arm, cable=True).log, free_file)
    write_log(task_run(arm).log.without_loads(), task_file)

    announce("[2/4] Simulating more cycles, with pushes and hits")
    touched = touched_task_run(arm, cable=True)
    write_log(touched.log.without_loads(), touched_file)

    announce(
        "[3/4] Calibrating, and learning the task (the first run also compiles, for about half a minute)"
    )
    calibration = calibrate(read_log(free_file, arm), arm, tasks=[read_log(task_file, arm)])
    robot = calibration.robot
    save_robot(robot, calibrated_file)

    announce("[4/4] Detecting, and writing the reports")
    trace = Trace(robot)
    detection = detect(read_log(touched_file, robot), robot, on_residuals=trace.add)
    write_calibration_report(calibration_report, calibration, note=_NOTE)
    runs = [TracedLog(touched_file.name, detection, trace)]
    write_detection_report(report, robot, runs, truth=touched.touches, note=_NOTE)

    pairs = pair_up(touched.touches, detection.events)
    print_line("\n".join(["", _NOTE, "", *work_in_words(robot), ""]))
    headings = "start [s]", "true kind", "true link", "force [N]", "felt as", "link", "candidates"
    print_table((*headings, "delay [ms]", "felt [N]", "point off by [mm]", ""), map(_cells, pairs))
    print_line(f"\n{tally(pairs)}\n\nOpen {report} and {calibration_report}.")
    print_line("The same job, as you would run it on your own arm's logs:\n")
    suggest("calibrate", free_file, "--task", task_file, "--robot", arm_file, "-o", calibrated_file)
    suggest("detect", touched_file, "--robot", calibrated_file, "--report", output / "simulated_again.html")


def _run_live(output: Path, port: int | None, seconds: float | None) -> None:
    from feeler.files import replacing
    from feeler.live.listening import free_port
    from feeler.robot.file import save_robot
    from feeler.simulation.controllers import NetFtController, RtdeController
    from feeler.simulation.live_demo import STATION, demo_scenario, play
    from feeler.simulation.loop import calibrate_in_simulation

    robot_file, station_file = simulated_files(output, "live_arm.toml", "station.toml").values()
    check_outputs([robot_file, station_file], [])
    announce("Calibrating a simulated arm (the first run also compiles, for about half a minute)")
    scenario, ending = demo_scenario(), threading.Event()
    save_robot(calibrate_in_simulation(scenario.robot, scenario.plant, work=scenario.work)[0], robot_file)
    with RtdeController() as rtde, NetFtController() as base:
        ports = {
            "rtde": rtde.port,
            "base": base.port,
            "people": free_port(socket.SOCK_DGRAM),
            "page": free_port() if port is None else port,
        }
        with replacing(station_file) as scratch:
            scratch.write_text(STATION.format(robot=robot_file.name, **ports), encoding="utf-8")
        print_line(
            f"{_LIVE_NOTE}\nThis is `feeler run {station_file}`. Open http://127.0.0.1:{ports['page']}/\n"
        )
        cell = threading.Thread(
            target=play, args=(scenario, rtde, base, ports["people"], ending), daemon=True
        )
        cell.start()
        try:
            run(station_file, seconds)
        finally:
            ending.set()
            cell.join()


def _cells(pair: "Pairing") -> tuple[str, ...]:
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
