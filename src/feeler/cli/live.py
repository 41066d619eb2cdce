"""What the live commands share: ROS's arguments, signals, the reset key, and the showing of the news."""

import json
import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from typer.core import TyperCommand

from feeler.cli.output import print_line

if TYPE_CHECKING:
    from feeler.live.loop import Loop
    from feeler.live.update import Line, Update


class RosCommand(TyperCommand):
    """A command that leaves `--ros-args`, and all that follows it, to ROS."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the command's own arguments."""
        return super().parse_args(ctx, args[: args.index("--ros-args")] if "--ros-args" in args else args)


def follow(
    loop: "Loop", as_json: bool, with_states: bool, outlives_stdout: bool = False
) -> Iterator["Update"]:
    """Run a loop until it ends or is told to, show its news, and yield each update that brings any.

    Args:
        loop: What to run.
        as_json: Whether the news is JSON lines. Otherwise it is words, or a view on a terminal.
        with_states: Whether the JSON lines include each change of state.
        outlives_stdout: Whether the loop goes on when nobody takes its lines any more.
    """
    say = say_if_heard if outlives_stdout else print_line
    show: Callable[[str], None] = say

    def stop() -> None:
        loop.stop()
        # A line that nobody reads would keep the command from ending.
        for stream in (sys.stdout, sys.stderr) * outlives_stdout:
            with suppress(OSError, ValueError, TypeError):
                if not select.select([], [stream], [], 0)[1]:
                    _discard(stream)

    with loop, _ended_by_signals(stop), ExitStack() as stack:
        if sys.stdout and sys.stdout.isatty() and not as_json:
            show = stack.enter_context(_terminal_view(loop))
        if sys.stdin and sys.stdin.isatty():
            _reset_by_key(loop)
        for update in loop.changes():
            for finding in update.findings:
                say(f"{finding.severity}: {finding.message}", err=True)
            for line in update.news:
                if text := _as_json(line, with_states) if as_json else _as_words(line):
                    show(text)
            yield update


def say_if_heard(text: str, err: bool = False) -> None:
    """Print a line. A stream that is closed or full gets nothing more."""
    try:
        print_line(text, err=err)
    except (OSError, ValueError):
        with suppress(OSError, ValueError):
            _discard(sys.stderr if err else sys.stdout)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _as_json(line: "Line", with_states: bool) -> str | None:
    return json.dumps(line, allow_nan=False) if with_states or line["kind"] != "state" else None


def _as_words(line: "Line") -> str | None:
    from feeler.live.news import in_words, time_of_day

    if not (words := in_words(line)):
        return None
    t, text = words
    return f"{time_of_day(line) or f'{t:10.3f} s'}  {text}"


@contextmanager
def _terminal_view(loop: "Loop") -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.live import Live

    from feeler.cli.watch_view import FRAMES_PER_SECOND, View

    view, console = View(loop), Console(markup=False, emoji=False, highlight=False)
    with Live(view, console=console, refresh_per_second=FRAMES_PER_SECOND, transient=True):
        yield view.lines.append


def _reset_by_key(loop: "Loop") -> None:
    def listen() -> None:
        with suppress(OSError):
            while typed := os.read(sys.stdin.fileno(), 256):
                if typed.strip().lower() == b"r":
                    loop.notices.clear("reset")
                    loop.notices.say("reset", f"reset: {loop.reset()[1]}.", "note")

    if hasattr(signal, "SIGTTIN"):
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # Or the shell would halt a loop in the background.
    threading.Thread(target=listen, name="feeler keys", daemon=True).start()


@contextmanager
def _ended_by_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Let Ctrl-C or SIGTERM end the loop in good order, and a second one end it at once."""

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def end(*_: object) -> None:
        restore()
        stop()

    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in before:
        signal.signal(number, end)
    try:
        yield
    finally:
        restore()
