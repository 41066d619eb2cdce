"""`feeler init`: from a log and an arm's description to a robot file and a column map."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from feeler.cli.check import print_findings, without_name
from feeler.cli.options import AsJson, LogPath, Topic, WrenchTopic, parse_numbers
from feeler.cli.output import as_options, check_new_files, check_outputs, print_json, print_line, suggest
from feeler.errors import SettingError

if TYPE_CHECKING:
    from feeler.diagnosis.proposing.proposal import Proposal
    from feeler.diagnosis.proposing.robot_files import Description

_Columns = Annotated[str | None, Option(metavar="A-B", help="Their numbers from 1, as 2-7 or 2,5,8.")]
# A calibration on a log with one of these would be wrong, or would fail.
_UNFIT = ("little_motion", "too_short", "low_rate", "no_effort", "slow_effort")


def init(
    log: LogPath,
    robot: Annotated[
        str | None, Option(metavar="R", help="A URDF, xacro, MJCF or robot file, or a built-in arm.")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write in.")] = Path(),
    effort: Annotated[Literal["current", "torque"] | None, Option(help="What the log's effort is.")] = None,
    rate: Annotated[float | None, Option(metavar="HZ", help="The rate of a table with no clock.")] = None,
    position_columns: _Columns = None,
    effort_columns: _Columns = None,
    torque_constants: Annotated[
        str | None, Option(metavar="K1,K2,...", help="Of the motors [N·m/A], if you know them.")
    ] = None,
    tip: Annotated[str | None, Option(metavar="LINK", help="The link at which the arm ends.")] = None,
    xacro_arg: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="May be given several times.")
    ] = None,
    package: Annotated[
        list[str] | None, Option(metavar="NAME=DIR", help="Where a package is. May be given several times.")
    ] = None,
    topic: Topic = None,
    wrench_topic: WrenchTopic = None,
    force: Annotated[bool, Option("--force", help="Replace the files of an earlier run.")] = False,
    as_json: AsJson = False,
) -> None:
    """Propose a robot file and a column map for a log, and say how sure each part is."""
    from feeler.diagnosis.mending import LogFile
    from feeler.diagnosis.proposing.proposal import Proposer
    from feeler.diagnosis.proposing.robot_files import Description
    from feeler.diagnosis.proposing.table_map import Answers

    if rate is not None and not 0 < rate < 1e6:
        raise SettingError(f"--rate is {rate:g}. Give the number of rows in a second.")
    stem = output / _stem(log)
    files = {what: Path(f"{stem}.{what}.toml") for what in ("robot", "map")}
    check_new_files(() if force else files.values(), "Give --force to replace it, or another folder with -o.")
    columns = _parse_columns("position", position_columns), _parse_columns("effort", effort_columns)
    constants = parse_numbers("torque-constants", torque_constants) if torque_constants else None
    proposer = Proposer(LogFile(log, topic, wrench_topic), Answers(effort, rate, *columns, constants))
    arms = [robot] if robot else proposer.likeliest_arms()
    description = Description(
        arms[0], tip, _parse_pairs("xacro-arg", xacro_arg), _parse_pairs("package", package)
    )
    proposal = proposer.propose(description.robot, is_guess=not robot)
    proposal = proposal if robot else proposal.for_unknown_arm(arms)
    if not robot or (description.is_complete and not proposal.settings):
        del files["robot"]
    if not proposal.column_map:
        del files["map"]
    _write(files, proposal, description, log, robot)
    topics = as_options(topic=topic, wrench_topic=wrench_topic)
    if robot:
        reading = as_options(robot=files.get("robot", robot), columns=files.get("map"))
        lead, command = _next_step(proposal, log, [*reading, *topics], stem)
    else:
        lead = (
            "Next, name the arm. If it is another, give its URDF, xacro or MJCF file in place of this name:"
        )
        answers = as_options(
            effort=effort, rate=rate, position_columns=position_columns, effort_columns=effort_columns
        )
        answers += [
            *as_options(torque_constants=torque_constants),
            *topics,
            *["-o", output] * (output != Path()),
            *["--force"] * bool(files or force),
        ]
        command = ["init", log, "--robot", arms[0], *answers]
    if not as_json:
        _print_proposal(proposal, list(files.values()), log)
        print_line(f"\n{lead}")
        suggest(*command)
        return
    print_json(
        {what: files.get(what) and str(files[what]) for what in ("robot", "map")}
        | {
            "proposed": list(map(asdict, proposal.suggestions)),
            "mended": [one.kind for one in proposal.mended],
        }
        | {"findings": list(map(asdict, proposal.findings)), "next": ["feeler", *map(str, command)]}
    )


def _stem(log: Path) -> str:
    """Return "run_1.5" for run_1.5.csv.gz, and a bag's folder for its metadata.yaml."""
    from feeler.files import printable

    path = (log.parent if log.name == "metadata.yaml" else log).resolve()
    return printable(re.sub(r"(\.[A-Za-z][A-Za-z0-9]*){1,2}$", "", path.name) or "log").replace("\\", "")


def _parse_columns(signal: str, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    spans = [
        re.fullmatch(r"\s*([1-9]\d{0,3})\s*(?:-\s*([1-9]\d{0,3})\s*)?", part) for part in text.split(",")
    ]
    places = [place for span in spans if span for place in range(int(span[1]) - 1, int(span[2] or span[1]))]
    if not (all(spans) and places):
        raise SettingError(f"--{signal}-columns is '{text}'. Give numbers from 1, as 2-7 or 2,5,8.")
    return tuple(places)


def _parse_pairs(option: str, pairs: list[str] | None) -> dict[str, str]:
    matches = [re.fullmatch(r"([\w-]+):?=(.*)", pair) for pair in pairs or ()]
    if not all(matches):
        raise SettingError(f"give each --{option} as NAME=VALUE.")
    return {match[1]: match[2] for match in matches if match}


def _write(
    files: dict[str, Path], proposal: "Proposal", description: "Description", log: Path, robot: str | None
) -> None:
    from feeler.diagnosis.mending import write_map
    from feeler.files import writing

    for path in files.values():
        with writing(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
    check_outputs(files.values(), [log, robot])
    title = f"Proposed by `feeler init` for {log.name}."
    if "robot" in files:
        notes = [str(suggestion) for suggestion in proposal.suggestions if suggestion.is_about_robot]
        description.write(files["robot"], proposal.settings, [title, *notes])
    if "map" in files:
        notes = [str(suggestion) for suggestion in proposal.suggestions if not suggestion.is_about_robot]
        notes += [f"{one.kind}: {without_name(one, log)}" for one in proposal.mended]
        write_map(proposal.column_map, files["map"], None, [title, *notes])


def _print_proposal(proposal: "Proposal", written: list[Path], log: Path) -> None:
    for suggestion in proposal.suggestions:
        print_line(str(suggestion))
    for one in proposal.mended:
        print_line(f"undone in the map [{one.kind}]: {without_name(one, log).partition(' Give `')[0]}")
    print_line(f"\nWrote {' and '.join(map(str, written))}." if written else "\nWrote no file.")
    print_findings(proposal.findings, log)


def _next_step(
    proposal: "Proposal", log: Path, reading: list[object], stem: Path
) -> tuple[str, list[object]]:
    """Return what to do next, and the command for it. `reading` are the options that read the log."""
    # With one or two joints at rest, the others can still be calibrated.
    kinds = [one.kind for one in proposal.findings if one.kind != "little_motion" or len(one.joints) > 2]
    if "model_mismatch" in kinds:
        lead = "The log does not fit the model. Answer the guesses above, or correct the files. Then run:"
        return lead, ["check", log, *reading]
    if unfit := [kind for kind in _UNFIT if kind in kinds]:
        lead = (
            f"This log is not fit to calibrate on ({', '.join(unfit)}). Next, record the untouched arm while "
            "every joint moves, and run `feeler init` on that log. This writes such a motion:"
        )
        return lead, ["excite", *reading[:2], "-o", f"{stem}.excite.csv"]
    unknowns = {
        "torque-constants": any(
            one.subject == "torque constants" and one.certainty != "given" for one in proposal.suggestions
        ),
        "payload": "payload" in proposal.settings or "payload" in kinds,
        "gravity": "gravity_direction" in kinds,
    }
    estimates = [word for name, is_unknown in unknowns.items() if is_unknown for word in ("--estimate", name)]
    lead = "Next, if nothing touched the arm in this log, calibrate on it:"
    return lead, ["calibrate", log, *reading, *estimates, "-o", f"{stem}.calibrated.toml"]
