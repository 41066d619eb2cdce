"""Correcting a column map until `check` finds nothing more that a map can undo, and writing it."""

import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from feeler.diagnosis.check import Diagnosis, check
from feeler.diagnosis.map_draft import toml_value
from feeler.errors import LogError
from feeler.files import printable, read_toml, replacing
from feeler.logs.column_map import EFFORTS, ColumnMap
from feeler.logs.log import Finding, Log
from feeler.logs.read import read_by_map
from feeler.logs.side_files import find_file
from feeler.robot.model import Robot

_MOST_ROUNDS = 5


class LogFile(NamedTuple):
    """A log, and the topics to read from it."""

    path: Path
    topic: str | None = None
    wrench_topic: str | None = None

    def chunks(
        self, robot: Robot, content: Mapping[str, Any], map_path: Path = Path("the map")
    ) -> Iterator[Log]:
        """Yield it as read by a map with this content."""
        column_map = ColumnMap.of(content, map_path, robot)
        return read_by_map(self.path, robot, column_map, self.topic, self.wrench_topic)


def mend(
    log: LogFile, robot: Robot, content: Mapping[str, Any], map_path: Path, ignore: Collection[str] = ()
) -> tuple[dict[str, Any], tuple[Finding, ...], Diagnosis]:
    """Return a map's content with every sure mistake undone, those mistakes, and what `check` then finds.

    One mistake can hide another, so the log is read anew after each change.
    """
    mended: tuple[Finding, ...] = ()
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        diagnosis = check(log.chunks(robot, content, map_path), robot, ignore)
        if not (diagnosis.mended and rounds_left):
            break
        content, mended = diagnosis.column_map, mended + diagnosis.mended
    return dict(content), mended, diagnosis


def read_map(path: Path | None, log: Path, copy: Path) -> dict[str, Any]:
    """Return a map's content, such that its `copy` in another folder names the same files."""
    if path is None:
        return {}
    content = read_toml(path, LogError)
    for table in content.values():
        if isinstance(table, dict) and "file" in table:
            found, then = (find_file(table["file"], log, place) for place in (path, copy))
            table["file"] = table["file"] if found == then else found.absolute().as_posix()
    return content


def write_map(content: Mapping[str, Any], path: Path, based_on: Path | None, notes: Sequence[str]) -> None:
    """Write a column map with `notes` as its first comments. It keeps those of the map it is `based_on`."""
    document = tomlkit.parse(based_on.read_text("utf-8-sig") if based_on else "")
    for name in EFFORTS:
        if name in document and name not in content:
            del document[name]
    write_toml({"format": 1, **content}, path, notes, document)


def write_toml(
    content: Mapping[str, Any], path: Path, notes: Sequence[str], document: tomlkit.TOMLDocument | None = None
) -> None:
    """Write keys and tables, each value on one line, over those of a `document` that may be there already."""
    document = document or tomlkit.document()
    for name, value in content.items():
        holder, settings = (
            (document.setdefault(name, {}), value) if isinstance(value, dict) else (document, {name: value})
        )
        for key, setting in sorted(settings.items(), key=lambda item: not item[0].startswith("column")):
            if holder.get(key) != setting:
                holder[key] = tomlkit.value(toml_value(setting))
    comments = "".join(f"# {line}\n" for note in notes for line in textwrap.wrap(printable(note), 108))
    with replacing(path) as scratch:
        scratch.write_text(f"{comments}\n{tomlkit.dumps(document)}", encoding="utf-8")
