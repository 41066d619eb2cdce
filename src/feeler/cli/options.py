"""Options that several commands share, so that they have one name and one meaning."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from feeler.errors import SettingError

RobotSource = Annotated[
    str,
    Option(
        "--robot",
        metavar="R",
        help="A robot file; a URDF, xacro or MJCF file; or a built-in arm such as ur10e.",
    ),
]
RobotOutput = Annotated[Path, Option("--output", "-o", metavar="OUT.toml", help="The robot file to write.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
ReportPath = Annotated[Path | None, Option("--report", metavar="FILE.html", help="Write a report.")]
ColumnMapPath = Annotated[
    Path | None,
    Option("--columns", metavar="MAP.toml", help="A column map: what feeler cannot tell of a log."),
]
Topic = Annotated[str | None, Option("--topic", help="The JointState topic, where several fit.")]
WrenchTopic = Annotated[
    str | None, Option("--wrench-topic", help="The base sensor's WrenchStamped topic, where several fit.")
]
LogPath = Annotated[Path, Argument(metavar="LOG", help="A table, a file of arrays, or a ROS bag.")]
Method = Annotated[
    Literal["adaptive", "paper", "filter"],
    Option(help="paper: the fixed thresholds of section 2.6. filter: the paper's comparison method."),
]
Sensitivity = Annotated[float, Option(help="Above 1, touches are felt sooner and false alarms are likelier.")]
Tare = Annotated[
    float, Option(metavar="SECONDS", help="Zero the residual on so much untouched log at the start.")
]


def parse_numbers(option: str, text: str) -> tuple[float, ...]:
    """Return the numbers in an option's value, between commas or spaces."""
    try:
        return tuple(map(float, re.split(r"\s*,\s*|\s+", text.strip("[]() "))))
    except ValueError as cause:
        raise SettingError(
            f"--{option} is '{text}'. Give numbers with decimal points, apart by commas."
        ) from cause
