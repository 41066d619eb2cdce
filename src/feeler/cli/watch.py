"""`feeler watch`: feel touches as they happen."""

from collections import deque
from pathlib import Path
from typing import Annotated

import typer

from feeler.cli.detect import print_detection
from feeler.cli.live import follow
from feeler.cli.options import (
    ColumnMapPath,
    Method,
    RobotSource,
    Sensitivity,
    Tare,
    Topic,
    WrenchTopic,
)
from feeler.cli.output import check_outputs, print_line, warn, warn_of
from feeler.errors import SettingError

MOST_LISTED = 1000
"""Of the events at the end, so that memory stays flat."""


def watch(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="rtde://HOST[:PORT], modbus://HOST[:PORT], ros2://TOPIC, or a log to replay.",
        ),
    ],
    robot: RobotSource,
    seconds: Annotated[
        float | None, typer.Option(metavar="N", help="End after so long, not at Ctrl-C.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the samples to a new .csv or .parquet log.")
    ] = None,
    as_json: Annotated[
        bool,
        typer.Option("--json", help="Print one JSON object a line, for each event, fault and process event."),
    ] = False,
    states: Annotated[
        bool, typer.Option("--states", help="With --json, also print each change of state at once.")
    ] = False,
    pause: Annotated[
        bool, typer.Option("--pause", help="Set a UR's speed slider to 0 at a touch or a fault.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="With --pause, go on 2 s after a contact ends, unasked.")
    ] = False,
    method: Method = "adaptive",
    sensitivity: Sensitivity = 1.0,
    tare: Tare = 0.0,
    rate: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="By default the top rate over RTDE, and 125 over Modbus."),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="So long a silence is a fault; 0.5 by default.")
    ] = None,
    registers: Annotated[
        Path | None, typer.Option(metavar="MAP.toml", help="A Modbus register map; UR's by default.")
    ] = None,
    speed: Annotated[float | None, typer.Option(help="Replay a log so many times faster.")] = None,
    columns: ColumnMapPath = None,
    topic: Topic = None,
    wrench_topic: WrenchTopic = None,
    controller_payload: Annotated[
        bool, typer.Option("--controller-payload", help="Take a UR's own payload, not the robot file's.")
    ] = False,
    payload_output: Annotated[
        str | None,
        typer.Option(metavar="OUTPUT", help="A UR's output, such as DO3, that is on while it holds a part."),
    ] = None,
    payload_mass: Annotated[
        float | None, typer.Option(metavar="KG", help="The whole payload, tool and part, while that is on.")
    ] = None,
    payload_com: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help="Its centre in the flange's frame, in metres."),
    ] = None,
    contact_output: Annotated[
        str | None,
        typer.Option(metavar="OUTPUT", help="A UR's output that is on while the tool is meant to touch."),
    ] = None,
    base_sensor: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="A base sensor: netft://HOST[:PORT] or ros2://TOPIC.")
    ] = None,
    counts: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="FORCE TORQUE", help="A Net F/T's counts for a newton, and for a newton metre."),
    ] = None,
) -> None:
    """Feel touches live, from a controller or a replayed log. Not a safety function."""
    from feeler.detection.results import Detection, Event, Fault, ProcessEvent
    from feeler.live.address import open_source
    from feeler.live.watching import Watch
    from feeler.robot.file import load_robot
    from feeler.station.resetting import ResetListener

    if states and not as_json:
        raise SettingError("--states adds to --json. Give both, or neither.")
    check_outputs([record], [source, robot, registers, columns])
    arm = load_robot(robot)
    stream = open_source(
        source,
        arm,
        rate=rate,
        timeout=timeout,
        registers=registers,
        speed=speed,
        columns=columns,
        topic=topic,
        wrench_topic=wrench_topic,
        controller_payload=controller_payload,
        payload_output=payload_output,
        payload_mass=payload_mass,
        payload_com=payload_com,
        contact_output=contact_output,
        base_sensor=base_sensor,
        counts=counts,
    )
    running = Watch(
        stream,
        arm,
        method=method,
        sensitivity=sensitivity,
        tare=tare,
        seconds=seconds,
        record=record,
        pause=pause,
        resume=resume,
    )
    warn_of(running.findings)
    warn(f"watching {stream.name}. This is not a safety function. Ctrl-C ends it.", "note")
    if pause:
        running.add_output(ResetListener(source))
    events: deque[Event] = deque(maxlen=MOST_LISTED)
    faults: deque[Fault] = deque(maxlen=MOST_LISTED)
    process: deque[ProcessEvent] = deque(maxlen=MOST_LISTED)
    for update in follow(running, as_json, states):
        events += update.reading.events
        faults += update.reading.faults
        process += update.reading.process
    if not as_json:
        print_line()
        print_detection(stream.name, Detection(tuple(events), tuple(faults), process=tuple(process)))
        if MOST_LISTED in (len(events), len(faults), len(process)):
            warn(f"only the last {MOST_LISTED} of each kind are listed and counted.", "note")
