"""A station's records: rotating files of samples, the seconds around each event, and the events."""

import json
import math
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from feeler.live.promptness import give_way
from feeler.live.rows import WRITE_INTERVAL, RowFormatter, SampleRow, UnwrittenRows
from feeler.live.update import Line, Output, Running, Update
from feeler.station.file import RecordTable
from feeler.station.shelf import GrowingFile, Shelf

MOST_UNWRITTEN = 10_000
"""Samples that may wait for a stalled disk: 20 s at 500 Hz. Later ones are lost until it has caught up."""

RETRY_TIME = 2.0
"""After a write has failed, samples are let go for so long [s]."""

_SHARE = 0.1  # Of the limit, for one file.
_LONGEST_CLIP = 120.0  # [s]
_NOT_KEPT = ("tool_contact", "off_task")


class Records(Output):
    """Writes on a thread of its own. A disk that is full or slow costs samples, and nothing else."""

    def __init__(self, folder: Path, settings: RecordTable) -> None:
        self._settings, self._shelf = settings, Shelf(folder, round(1e6 * settings.limit_mb))
        self._unwritten, self._formatter = UnwrittenRows(), RowFormatter()
        self._news: deque[Line] = deque(maxlen=MOST_UNWRITTEN)
        self._wishes: deque[str] = deque(maxlen=1)  # What the next clip is for.
        # The times count the seconds of samples, so that they neither run in an outage nor leap with a clock.
        self._recent: deque[tuple[float, bytes]] = deque()
        self._t = self._clip_until = 0.0
        self._files: dict[str, tuple[GrowingFile, float]] = {}
        self._closing, self._retry_at = threading.Event(), -math.inf
        self._writer = threading.Thread(target=self._keep_writing, name="feeler records", daemon=True)

    def open(self, loop: Running) -> None:
        """Start; raise `OutputError` if the folder cannot be made."""
        self._notices = loop.notices
        self._shelf.open()
        self._writer.start()

    def take(self, update: Update) -> None:
        """Take a sample and the news. Never waits."""
        self._news.extend(update.news)
        is_touched = update.state in ("contact", "collision")
        if kind := update.state if is_touched else next(filter(None, map(_worth_keeping, update.news)), None):
            self._wishes.append(kind)
        if len(self._unwritten) < MOST_UNWRITTEN:
            self._unwritten.add(update)
        else:
            self._notices.say(
                "recording_behind", f"{self._shelf.folder}: the disk is too slow, and samples are lost."
            )

    def close(self) -> None:
        """Write what is left."""
        self._closing.set()
        self._writer.join()

    def _keep_writing(self) -> None:
        give_way()
        is_last = False
        while not is_last:
            is_last = self._closing.wait(WRITE_INTERVAL)
            block = self._format(self._unwritten.take())
            try:
                if time.monotonic() >= self._retry_at or is_last:
                    self._write(block)
            except OSError as cause:
                self._fail(cause)
        self._end(*self._files)

    def _format(self, rows: list[SampleRow]) -> bytes:
        if self._formatter.add_columns(rows):
            self._end("samples", "clips")
            self._recent.clear()
        last = self._formatter.last
        for sample, _ in rows:
            self._t += step if last and 0 < (step := sample.t - last.t) < 1 else 0.0
            last = sample
        return "".join(self._formatter.lines(rows)).encode()

    def _write(self, block: bytes) -> None:
        if news := [self._news[place] for place in range(len(self._news))]:
            self._append("events", "".join(json.dumps(line) + "\n" for line in news).encode())
            for _ in news:
                self._news.popleft()
        self._write_clip(block)
        if block:
            self._append("samples", block)
            self._recent.append((self._t, block))
            while self._recent[0][0] < self._t - self._settings.before:
                self._recent.popleft()
            self._notices.clear("recording_failed")
        self._shelf.keep_to_limit()

    def _write_clip(self, block: bytes) -> None:
        if self._wishes:
            kind, self._clip_until = self._wishes.popleft(), self._t + self._settings.after
            if "clips" not in self._files and (block or self._recent):
                self._append("clips", b"".join(earlier for _, earlier in self._recent), kind)
        if "clips" in self._files:
            self._append("clips", block)
            if self._t >= self._clip_until:
                self._end("clips")

    def _append(self, series: str, content: bytes, kind: str = "") -> None:
        """Add to the newest file of a series. A file that is full is followed by a new one."""
        if series in self._files:
            file, since = self._files[series]
            longest = {"samples": self._settings.file_seconds, "clips": _LONGEST_CLIP}.get(series, math.inf)
            if self._t - since >= longest or file.size + len(content) > _SHARE * self._shelf.limit:
                self._end(series)
        if series not in self._files:
            self._files[series] = self._shelf.new_file(series, kind), self._t
            content = (b"" if series == "events" else self._formatter.header.encode()) + content
        self._files[series][0].append(content)

    def _end(self, *series: str) -> None:
        for name in series:
            if name in self._files:
                with suppress(OSError):
                    self._files.pop(name)[0].close()

    def _fail(self, cause: OSError) -> None:
        self._end(*self._files)
        self._recent.clear()
        self._retry_at = time.monotonic() + RETRY_TIME
        self._notices.say(
            "recording_failed",
            f"{self._shelf.folder}: cannot be written: {cause.strerror or cause}. The station goes on, and "
            "records again as soon as it can. Free some room, or lower `limit_mb`.",
        )


def _worth_keeping(line: Line) -> str | None:
    """Return what to call the clip that a line asks for, if it does."""
    if line["kind"] == "process" and line["cause"] not in _NOT_KEPT:
        return str(line["cause"])
    return "fault" if line.get("state") == "fault" else None
