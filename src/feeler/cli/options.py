"""Options that several commands share, so that they have one name and one meaning."""

from pathlib import Path
from typing import Annotated

from typer import Option

RobotSource = Annotated[
    str,
    Option("--robot", metavar="R", help="A robot file, a URDF, or a built-in arm such as ur10e or panda."),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
ReportPath = Annotated[Path | None, Option("--report", metavar="FILE.html", help="Write a report.")]
ColumnMapPath = Annotated[
    Path | None, Option("--columns", metavar="MAP.toml", help="A column map, for a table in no known layout.")
]
Topic = Annotated[str | None, Option("--topic", help="The JointState topic, where several fit.")]
WrenchTopic = Annotated[
    str | None, Option("--wrench-topic", help="The base sensor's WrenchStamped topic, where several fit.")
]
