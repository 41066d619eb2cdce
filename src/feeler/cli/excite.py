"""`feeler excite`: write a motion to record for calibration."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from feeler.cli.options import AsJson, RobotSource, parse_numbers
from feeler.cli.output import (
    check_outputs,
    print_json,
    print_line,
    print_table,
    warn,
)
from feeler.errors import OutputError, SettingError

if TYPE_CHECKING:
    from feeler.calibration.excitation import Excitation
    from feeler.calibration.excitation_limits import ExcitationSettings
    from feeler.robot.model import Robot

_NOT_CHECKED = "people, cables, torque limits, and the move to the start pose"


def excite(
    robot: RobotSource,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .csv or .parquet file.")
    ] = None,
    urscript: Annotated[Path | None, Option(metavar="FILE.script", help="Write a program for a UR.")] = None,
    ros: Annotated[
        Path | None, Option(metavar="FILE.json", help="Write a JointTrajectory, and its player FILE.py.")
    ] = None,
    cell: Annotated[
        Path | None, Option(metavar="CELL.toml", help="Keep clear of its obstacles, with its tool.")
    ] = None,
    tool_speed: Annotated[float, Option(help="The most that any part of the arm moves at, in m/s.")] = 1.0,
    seconds: Annotated[float, Option(help="How long the motion lasts.")] = 60.0,
    rate: Annotated[float, Option(help="Samples a second.")] = 125.0,
    speed: Annotated[str, Option(metavar="X[,X...]", help="Fraction of each joint's speed limit.")] = "0.5",
    acceleration: Annotated[str, Option(metavar="X[,X...]", help="Limit in rad/s² or m/s².")] = "2",
    start: Annotated[str | None, Option(metavar="Q1,Q2,...", help="The first pose, in rad or m.")] = None,
    reach: Annotated[
        str | None, Option("--range", metavar="X[,X...]", help="How far from the start, in rad or m.")
    ] = None,
    floor: Annotated[float, Option(help="Height of the floor in the base frame, in m.")] = 0.0,
    clearance: Annotated[float, Option(help="Distance to keep from the floor and itself, in m.")] = 0.05,
    tool: Annotated[
        str | None, Option(metavar="LENGTH,RADIUS", help="A capsule about the tool, from the flange, in m.")
    ] = None,
    seed: Annotated[int, Option(help="Another seed gives another motion.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Write a motion to record for calibration, clear of the floor, the arm and a cell's obstacles."""
    from feeler.calibration import programs
    from feeler.calibration.excitation import plan_excitation
    from feeler.calibration.excitation_limits import ExcitationSettings
    from feeler.files import replacing
    from feeler.logs.write import table_writer
    from feeler.robot.file import load_robot

    if not (output or urscript or ros):
        raise SettingError("give -o FILE, --urscript FILE or --ros FILE, to write the motion to.")
    if ros and ros.suffix != ".json":
        raise SettingError(f"{ros}: the trajectory's name ends in .json.")
    player = ros.with_suffix(".py") if ros else None
    check_outputs([output, urscript, ros, player], [robot, cell])
    if player and player.exists() and not player.read_bytes().startswith(programs.ros_player()[:40].encode()):
        raise OutputError(f"{player}: is not a player of feeler's, and is not replaced. Choose another name.")
    settings = ExcitationSettings(
        seconds=seconds,
        rate=rate,
        speed=parse_numbers("speed", speed),
        acceleration=parse_numbers("acceleration", acceleration),
        start=None if start is None else parse_numbers("start", start),
        range=None if reach is None else parse_numbers("range", reach),
        floor=floor,
        clearance=clearance,
        tool=None if tool is None else _tool(tool),
        seed=seed,
        tool_speed=tool_speed,
    )
    arm = load_robot(robot)
    if urscript:
        programs.check_is_ur(arm)
    if cell:
        settings = _in_cell(settings, cell, arm)
    with ExitStack() as written:
        append = written.enter_context(table_writer(output)) if output else None
        motion = plan_excitation(arm, settings)
        texts = {urscript: programs.urscript(motion)} if urscript else {}
        texts |= (
            {ros: programs.joint_trajectory(arm, motion), player: programs.ros_player()}
            if ros and player
            else {}
        )
        for path, text in texts.items():
            written.enter_context(replacing(path)).write_text(text, encoding="utf-8", newline="\n")
        if append:
            columns = {"t": motion.t}
            for prefix, values in (("q", motion.q), ("dq", motion.dq)):
                columns |= {f"{prefix}{joint}": column for joint, column in enumerate(values.T, 1)}
            append(columns)
    _warn_of_guesses(arm, motion)
    summary = _summary(arm, motion, [*filter(None, [output]), *texts])
    if as_json:
        print_json(summary)
    else:
        _print_summary(summary)


def _in_cell(settings: "ExcitationSettings", path: Path, robot: "Robot") -> "ExcitationSettings":
    """Return the settings with a cell's obstacles, its tool unless one is given, and the higher floor."""
    from feeler.safety.cell import load_cell
    from feeler.safety.phases import worst_of_phases

    cell = load_cell(path)
    if not cell.obstacles:
        warn(f"{path}: has no [[obstacles]].")
    largest = worst_of_phases(cell.safety, cell.phases)
    length, radius, floor = largest.tool_length, largest.tool_radius, cell.floor
    if floor is not None and not robot.gravity[2] < -0.999 * math.hypot(*robot.gravity):
        warn(f"{path}: its `floor` is not checked, since the arm is not upright. Give it as an obstacle too.")
        floor = None
    tool = settings.tool or (None if length is None or radius is None else (length, radius))
    floor = settings.floor if floor is None else max(settings.floor, floor)
    return replace(settings, obstacles=cell.obstacles, tool=tool, floor=floor)


def _tool(text: str) -> tuple[float, float]:
    numbers = parse_numbers("tool", text)
    if len(numbers) != 2 or not numbers[1] > 0:
        raise SettingError(f"--tool is '{text}'. Give its length and radius in metres, such as 0.2,0.06.")
    return numbers[0], numbers[1]


def _warn_of_guesses(robot: "Robot", motion: "Excitation") -> None:
    from feeler.calibration.excitation_limits import ASSUMED_SPEED

    if motion.coverage.guessed:
        warn(
            f"no shape is known for {', '.join(motion.coverage.guessed)}, so the clearance rests on stand-in "
            "capsules. Give collision primitives in the URDF, and the tool's size with --tool."
        )
    if motion.coverage.unchecked:
        pairs = "; ".join(" and ".join(pair) for pair in motion.coverage.unchecked)
        warn(f"not checked against each other, as their capsules overlap in most poses: {pairs}.")
    if unlimited := [link.joint for link in robot.driven_links if None in (link.lower, link.upper)]:
        warn(f"no position limits are known for {', '.join(unlimited)}. If there are any, give --range.")
    if unhurried := [link.joint for link in robot.driven_links if link.max_speed is None]:
        warn(
            f"no speed limit is known for {', '.join(unhurried)}; {ASSUMED_SPEED['revolute']:g} rad/s or "
            f"{ASSUMED_SPEED['prismatic']:g} m/s is assumed."
        )


def _summary(robot: "Robot", motion: "Excitation", files: list[Path]) -> dict[str, Any]:
    return {
        "output": str(files[0]),
        "files": list(map(str, files)),
        "seconds": float(motion.t[-1]),
        "samples": len(motion.t),
        "joints": [
            {
                "name": name,
                "start": float(q[0]),
                "end": float(q[-1]),
                "lowest": float(q.min()),
                "highest": float(q.max()),
                "peak_speed": float(abs(dq).max()),
                "peak_acceleration": float(abs(ddq).max()),
            }
            for name, q, dq, ddq in zip(robot.joint_names, motion.q.T, motion.dq.T, motion.ddq.T, strict=True)
        ],
        "flange_speed": motion.flange_speed,
        "floor_gap": motion.floor_gap if math.isfinite(motion.floor_gap) else None,
        "self_gap": motion.self_gap if math.isfinite(motion.self_gap) else None,
        "obstacle_gap": motion.obstacle_gap if math.isfinite(motion.obstacle_gap) else None,
        "guessed_shapes": motion.coverage.guessed,
        "reduced_gaps": [{"parts": [a, b], "gap": gap} for a, b, gap in motion.coverage.reduced],
        "unchecked_pairs": motion.coverage.unchecked,
        "parameters": motion.parameters,
        "condition": motion.condition,
    }


def _print_summary(summary: dict[str, Any]) -> None:
    files = ", ".join(summary["files"])
    print_line(f"Wrote {files}: {summary['seconds']:g} s, {summary['samples']} samples, in SI units.\n")
    keys = list(summary["joints"][0])[1:]
    print_table(
        ["joint", *(key.replace("_", " ") for key in keys)],
        ([joint["name"], *(f"{joint[key]:7.4f}" for key in keys)] for joint in summary["joints"]),
    )
    floor, own, around = (
        "not checked" if summary[key] is None else f"{summary[key]:.3f} m"
        for key in ("floor_gap", "self_gap", "obstacle_gap")
    )
    print_line(f"\nPeak flange speed: {summary['flange_speed']:.2f} m/s")
    print_line(f"Least gap to the floor: {floor}; to itself: {own}; to obstacles: {around}")
    for pair in summary["reduced_gaps"]:
        print_line(f"  {' and '.join(pair['parts'])} are built close, and keep {pair['gap']:.3f} m")
    print_line(f"Condition number: {summary['condition']:.1f}, for {summary['parameters']} parameters")
    cell = "the cell, " * (summary["obstacle_gap"] is None)
    print_line(f"Not checked: {cell}{_NOT_CHECKED}.")
    print_line("Run it slowly first, with a hand on the stop.")
