"""`feeler simulate`: an arm that feels and reacts, in MuJoCo."""

import json
import math
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from feeler.cli.options import AsJson, ReportPath
from feeler.cli.output import (
    announce,
    check_outputs,
    print_json,
    print_line,
    print_table,
    simulated_files,
    suggest,
    warn,
)
from feeler.errors import SettingError

if TYPE_CHECKING:
    from feeler.simulation.comparison import Comparison
    from feeler.simulation.scenario import Scenario

_RUNS = ("with_reaction", "without_reaction")
_FILES = (
    *("arm.toml", "free.csv", "calibrated.toml"),
    *(run + ending for run in _RUNS for ending in (".csv", ".truth.json", ".forces.csv")),
)


def simulate(
    scenario: Annotated[
        str,
        typer.Argument(
            metavar="SCENARIO", help="A scenario file, or figure15, slow_clamp, hand_guiding or working_arm."
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write the logs, true touches and robot files."),
    ] = None,
    report: ReportPath = None,
    as_json: AsJson = False,
    show: Annotated[
        bool, typer.Option("--show", help="Only print the file, to start your own from.")
    ] = False,
    serve: Annotated[
        bool, typer.Option("--serve", help="Offer the arm over RTDE and Modbus on 127.0.0.1, for watch.")
    ] = False,
    rtde_port: Annotated[int, typer.Option(metavar="PORT", help="For --serve; 0 is any free one.")] = 0,
    modbus_port: Annotated[int, typer.Option(metavar="PORT", help="For --serve; 0 is any free one.")] = 0,
    seconds: Annotated[
        float | None, typer.Option(metavar="N", help="End --serve after so long, not at Ctrl-C.")
    ] = None,
) -> None:
    """Run an arm among hands and dummies, and give the forces with and without the reaction."""
    if serve and (report or as_json or show):
        raise SettingError("--serve makes no --report, --json or --show. Run those without it.")
    if show and (report or as_json or output):
        raise SettingError("--show only prints the scenario. Give it alone.")
    if not serve and (rtde_port or modbus_port or seconds is not None):
        raise SettingError(
            "--seconds and the ports go with --serve. A run's length is `seconds` in its file."
        )
    if seconds is not None and not seconds > 0:
        raise SettingError(f"--seconds must be above 0, not {seconds:g}.")
    from feeler.report.simulation import (
        HEADINGS,
        WORK_HEADINGS,
        touch_rows,
        work_rows,
        write_simulation_report,
    )
    from feeler.simulation.comparison import run_scenario
    from feeler.simulation.scenario import load_scenario

    loaded = load_scenario(scenario)
    if show:
        return typer.echo(loaded.files[0].read_bytes(), nl=False)
    for warning in loaded.warnings:
        warn(warning)
    if serve:
        return _serve(loaded, output, (rtde_port, modbus_port), seconds or math.inf)
    files = simulated_files(output, *_FILES) if output else {}
    check_outputs([*files.values(), report], loaded.files)
    study = run_scenario(loaded, announce)
    for warning in study.warnings:
        warn(warning)
    if files:
        _write(study, files)
    if report:
        write_simulation_report(report, study)
    if as_json:
        return print_json(study.to_dict())
    print_line(f"\n{loaded.description}\n{study.note}\n" if loaded.description else f"\n{study.note}\n")
    changes = [(f"{change.t:.3f}", change.mode, change.cause or "") for change in study.with_reaction.changes]
    print_table(("time [s]", "the arm is", "cause"), [("0.000", "working", ""), *changes])
    print_line()
    print_table(HEADINGS, touch_rows(study))
    if rows := work_rows(study):
        print_line()
        print_table(WORK_HEADINGS, rows)
    if files:
        print_line("\nTo go on from the logs, as you would from your own arm's:\n")
        suggest("calibrate", files["free.csv"], "--robot", files["arm.toml"], "-o", files["calibrated.toml"])
        suggest("detect", files["with_reaction.csv"], "--robot", files["calibrated.toml"])


def _write(study: "Comparison", files: dict[str, Path]) -> None:
    import numpy as np

    from feeler.files import replacing
    from feeler.logs.write import table_writer, write_log
    from feeler.robot.file import save_robot

    save_robot(study.scenario.robot, files["arm.toml"])
    save_robot(study.calibrated, files["calibrated.toml"])
    write_log(study.free, files["free.csv"])
    for key, run in study.runs.items():
        write_log(run.log, files[f"{key}.csv"])
        with replacing(files[f"{key}.truth.json"]) as scratch:
            scratch.write_text(json.dumps([asdict(press) for press in run.presses], indent=1) + "\n")
        # The prefix keeps a name from being a formula in a spreadsheet.
        sizes = {f"force on {name}": np.linalg.norm(force, axis=1) for name, force in run.forces.items()}
        with table_writer(files[f"{key}.forces.csv"]) as append:
            append({"t": run.force_t.round(9), **sizes})


def _serve(scenario: "Scenario", output: Path | None, ports: tuple[int, int], seconds: float) -> None:
    from feeler.robot.file import save_robot
    from feeler.simulation.controllers import ModbusController, RtdeController
    from feeler.simulation.serving import as_served, calibrate_served, serve

    scenario = as_served(scenario)
    work = scenario.work
    loads = ["--controller-payload"] * bool(work.picks) + ["--contact-output", "DO0"] * bool(work.presses)
    if loads:
        over = "Over Modbus, the" if work.declares else "The"
        warn(f"{over} stand-in declares no payload and no tool contact, so `watch` will feel both.")
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        folder = output or Path(stack.enter_context(TemporaryDirectory(prefix="feeler-")))
        files = simulated_files(folder, "rtde.toml", "modbus.toml").values()
        check_outputs(files, scenario.files)
        rtde = stack.enter_context(RtdeController(ports[0]))
        modbus = stack.enter_context(ModbusController(ports[1]))
        announce("Calibrating on simulated free motion")
        for robot, file in zip(calibrate_served(scenario), files, strict=True):
            save_robot(robot, file)
        for_rtde, for_modbus = (["--robot", str(file.resolve())] for file in files)
        for_rtde += loads if work.declares else []
        print_line(
            f"Serving a simulated {scenario.robot.name} until Ctrl-C. In another terminal, type one of:\n"
        )
        suggest("watch", f"rtde://127.0.0.1:{rtde.port}", *for_rtde)
        suggest("watch", f"rtde://127.0.0.1:{rtde.port}", *for_rtde, "--pause", "--resume")
        suggest("watch", f"modbus://127.0.0.1:{modbus.port}", *for_modbus)
        print_line()
        for line in serve(scenario, rtde, modbus, seconds):
            print_line(line)
