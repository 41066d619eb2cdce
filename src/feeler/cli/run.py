"""`feeler run` and `feeler reset`: a cell at work."""

from pathlib import Path
from typing import Annotated

import typer

from feeler.cli.live import follow, say_if_heard
from feeler.cli.output import print_line


def run(
    station: Annotated[Path, typer.Argument(metavar="STATION.toml", help="The station file.")],
    seconds: Annotated[
        float | None, typer.Option(metavar="N", help="End after so long, not at Ctrl-C.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object a line, for each event and each change.")
    ] = False,
) -> None:
    """Run a cell: touches and people in, one state and one permitted speed out. Not a safety function."""
    from feeler.station.running import Station

    running = Station(station, seconds=seconds)
    notes = [f"{finding.severity}: {finding.message}" for finding in running.findings]
    notes.append(f"note: running {running.source.name}. This is not a safety function. Ctrl-C ends it.")
    if plc := running.listening.get("plc"):
        notes.append(f"note: the Modbus registers are at {plc}")
    if page := running.listening.get("page"):
        notes.append(f"note: the live page is at http://{page}/")
    for note in notes:
        say_if_heard(note, err=True)
    for _ in follow(running, as_json, with_states=True, outlives_stdout=True):
        pass


def reset(
    station: Annotated[
        str,
        typer.Argument(
            metavar="STATION.toml", help="What `run` was given, or the source of `watch --pause`."
        ),
    ],
) -> None:
    """Say that you have looked, so that an arm that waits after a hit or a fault may go on."""
    from feeler.station.resetting import ask_for_reset

    is_accepted, answer = ask_for_reset(station if "://" in station else Path(station))
    print_line(f"{station}: {answer}.", err=not is_accepted)
    if not is_accepted:
        raise typer.Exit(1)
