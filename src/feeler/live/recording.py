"""Writing samples to a log as they come, on a thread of its own."""

import os
import shutil
import threading
from os import PathLike
from pathlib import Path

from feeler.errors import OutputError
from feeler.files import replacing, writing
from feeler.live.rows import WRITE_INTERVAL, RowFormatter, SampleRow, UnwrittenRows
from feeler.live.update import Output, Running, Update
from feeler.logs.read import read_chunks
from feeler.logs.write import is_parquet, write_log
from feeler.robot.model import Robot

MOST_UNWRITTEN = 150_000
"""Samples that may wait for a stalled disk: five minutes at 500 Hz, and about 130 MB."""

_BLOCK_BYTES = 1 << 18  # Small, so that a copy never keeps the reading thread waiting.


class Recorder(Output):
    """Appends to one CSV file in the plain columns.

    Parquet cannot be appended to. A file of that name holds CSV, which feeler reads under any name, until
    `close` converts it. A load that is first declared later gets its columns then, by a copy of the file.

    Attributes:
        failure: Why the recording has ended early, if it has.
    """

    def __init__(self, path: str | PathLike[str], robot: Robot) -> None:
        self.path, self._robot = Path(path), robot
        self.failure: str | None = None
        self._unwritten, self._formatter = UnwrittenRows(), RowFormatter()
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="feeler recording", daemon=True)

    def open(self, loop: Running) -> None:
        """Start; raise `OutputError` if the name has another suffix, is taken, or cannot be written."""
        self._notices, self._is_parquet = loop.notices, is_parquet(self.path)
        with writing(self.path):
            # A recording cannot wait to replace a file until it is complete, and the old one may be unique.
            if self.path.exists() and (self.path.stat().st_size or not self.path.is_file()):
                raise OutputError(
                    f"{self.path}: exists, and a recording never replaces a file. Choose another name."
                )
            self._file = self.path.open("ab")
        self._writer.start()

    def take(self, update: Update) -> None:
        """Take a sample or an outage. Never waits."""
        if len(self._unwritten) >= MOST_UNWRITTEN:
            self._fail(f"the disk is {MOST_UNWRITTEN} samples behind")
        if not self.failure:
            self._unwritten.add(update)

    def close(self) -> None:
        """Write what is left. A recording of nothing leaves no file."""
        self._closing.set()
        self._writer.join()
        if self._formatter.last is None:
            self.path.unlink(missing_ok=True)
        elif self._is_parquet and not self.failure:
            write_log(read_chunks(self.path, self._robot), self.path)

    def _fail(self, reason: str) -> None:
        self.failure = self.failure or (
            f"{self.path}: the recording ended early: {reason}. What was written until then can be read."
        )
        self._notices.say("recording_failed", self.failure)

    def _keep_writing(self) -> None:
        try:
            try:
                is_last = False
                while not is_last:
                    is_last = self._closing.wait(WRITE_INTERVAL)
                    rows = self._unwritten.take()
                    self._write("".join([self._add_columns(rows), *self._formatter.lines(rows)]).encode())
                os.fsync(self._file.fileno())
            finally:
                self._file.close()
        except OSError as cause:
            self._fail(str(cause.strerror or cause))

    def _write(self, lines: bytes) -> None:
        self._file.write(lines)
        self._file.flush()

    def _add_columns(self, rows: list[SampleRow]) -> str:
        """Make room for all that the rows hold, and return the header if it is yet to be written."""
        has_header = bool(self._formatter.names)
        names = self._formatter.add_columns(rows)
        if names and has_header:
            self._widen(names)
        return self._formatter.header if names and not has_header else ""

    def _widen(self, names: list[str]) -> None:
        """Add empty columns to the rows that are written. The file is whole at every moment."""
        self._file.close()
        path = self.path.resolve()
        with replacing(path) as scratch, path.open("rb") as narrow, scratch.open("wb") as wide:
            shutil.copymode(path, scratch)
            wide.write(b",".join([narrow.readline().rstrip(), *map(str.encode, names)]) + b"\n")
            while block := narrow.read(_BLOCK_BYTES):
                wide.write(block.replace(b"\n", b"," * len(names) + b"\n"))
            wide.flush()
            os.fsync(wide.fileno())
        self._file = path.open("ab")
