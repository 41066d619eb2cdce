"""A folder of records that keeps to a limit, by deleting its own oldest files and never any other."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from feeler.files import writing

SUFFIXES = {"samples": ".csv", "clips": ".csv", "events": ".jsonl"}
"""Each series has a folder of its name."""

_OWN_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z(_[a-z_]+)?\.(csv|jsonl)")


class GrowingFile:
    """A new file that holds whole lines, also after a write that has failed.

    Attributes:
        size: [bytes].
    """

    def __init__(self, path: Path) -> None:
        self.path, self.size, self.is_open = path, 0, True
        self._file = path.open("xb", buffering=0)

    def append(self, lines: bytes) -> None:
        """Write all of the lines; or raise `OSError`, and write none."""
        try:
            rest = memoryview(lines)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            with suppress(OSError):
                self._file.truncate(self.size)
            raise
        self.size += len(lines)

    def close(self) -> None:
        """End the file. An empty one is deleted."""
        self.is_open = False
        self._file.close()
        if not self.size:
            self.path.unlink()


class Shelf:
    """The files of one station, with those of its earlier runs.

    Attributes:
        limit: For all of them together [bytes].
    """

    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit
        self._ended: dict[str, dict[Path, int]] = {series: {} for series in SUFFIXES}  # Oldest first.
        self._sizes = dict.fromkeys(SUFFIXES, 0)  # Of those.
        self._growing: list[GrowingFile] = []

    def open(self) -> None:
        """Make the folders, and count what is in them; raise `OutputError` if that fails."""
        with writing(self.folder):
            for series in SUFFIXES:
                (self.folder / series).mkdir(parents=True, exist_ok=True)
                for path in sorted((self.folder / series).iterdir()):
                    if _OWN_NAME.fullmatch(path.name):
                        self._count(path, path.stat().st_size)

    def new_file(self, series: str, kind: str = "") -> GrowingFile:
        """Return a new file of a series, named by the time in UTC and by what it is for."""
        (self.folder / series).mkdir(parents=True, exist_ok=True)
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z{'_' * bool(kind)}{kind}{SUFFIXES[series]}"
        self._growing.append(file := GrowingFile(self.folder / series / name))
        return file

    def keep_to_limit(self) -> None:
        """Delete the oldest file of the largest series, until all are within the limit."""
        for file in [file for file in self._growing if not file.is_open]:
            self._growing.remove(file)
            self._count(file.path, file.size)
        room = self.limit - sum(file.size for file in self._growing)
        while sum(self._sizes.values()) > room and any(self._ended.values()):
            series = max(self._sizes, key=self._sizes.__getitem__)
            oldest = next(iter(self._ended[series]))
            self._sizes[series] -= self._ended[series].pop(oldest)
            oldest.unlink(missing_ok=True)

    def _count(self, path: Path, size: int) -> None:
        if size:
            self._ended[path.parent.name][path] = size
            self._sizes[path.parent.name] += size
