"""Showing on stderr how long work gets on. The library tells of it through `logging`, at the level INFO."""

import logging
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = {True: 1.0, False: 10.0}
"""How long work stays silent, on a terminal and elsewhere. Elsewhere it is also the time between lines."""

_REDRAW_SECONDS = 0.1
_ERASE = "\r\x1b[K"


class _Line(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._is_terminal, self._is_drawn, self._last_line = sys.stderr.isatty(), False, ""
        self._due = time.monotonic() + QUIET_SECONDS[self._is_terminal]

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if time.monotonic() < self._due or text == self._last_line:
            return
        self._due = time.monotonic() + (_REDRAW_SECONDS if self._is_terminal else QUIET_SECONDS[False])
        self._is_drawn, self._last_line = self._is_terminal, "" if self._is_terminal else text
        # A line that wraps could not be erased.
        sys.stderr.write(
            _ERASE + text[1 - shutil.get_terminal_size().columns :] if self._is_drawn else f"{text}\n"
        )
        sys.stderr.flush()

    def flush(self) -> None:
        if self._is_drawn:
            sys.stderr.write(_ERASE)
            sys.stderr.flush()
            self._is_drawn = False


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the library's progress while the block runs."""
    logger, line = logging.getLogger("feeler"), _Line()
    logger.addHandler(line)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        clear_progress()
        logger.removeHandler(line)


def clear_progress() -> None:
    """Erase the line of progress, so that something else can be printed."""
    for handler in logging.getLogger("feeler").handlers:
        handler.flush()
