"""What is worth a line among a loop's updates: as the objects that `--json` prints, and in words."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime

from feeler.detection.results import Fault, ProcessEvent
from feeler.live.update import Line, Update

_OFF_TASK = "the arm is off its learned tasks, and is judged without them"


class News:
    """Picks the news from one loop's updates, taken in order.

    Args:
        with_slider: Whether changes of the reaction's mode are news, as `slider` lines.
        of_station: Whether changes of what limits the speed are, as `speed` lines. Each line then has the
            wall clock's `time` too.
    """

    def __init__(self, with_slider: bool = False, of_station: bool = False) -> None:
        self._with_slider, self._of_station = with_slider, of_station
        self._state: str | None = None
        self._fault: str | None = None
        self._mode = "working"
        self._limit: tuple[str, bool, bool] | None = None
        self._fault_began = math.nan, math.nan  # On the source's clock, and on the wall's.
        self._off_task_since: float | None = None

    def of(self, update: Update) -> list[Line]:
        """Return the news in the next update."""
        t = update.t if math.isfinite(update.t) else None
        lines = [*self._of_sensor(update, t), *self._of_reaction(update, t)]
        if self._of_station:
            for line in lines:
                line["time"] = wall_clock(began := self._when(line, update.epoch))
                if line.get("end") is not None:
                    line["end_time"] = wall_clock(began + line["end"] - line["start"])
        return lines

    def _when(self, line: Line, epoch: float) -> float:
        """Return when a line's event began, in seconds since 1970."""
        if "start" not in line:
            return time.time()
        if line["kind"] == "fault":
            # The source's clock may start anew before the fault ends.
            if line["start"] != self._fault_began[0]:
                self._fault_began = line["start"], epoch + line["start"]
            return self._fault_began[1]
        return float(epoch + line["start"])

    def _of_sensor(self, update: Update, t: float | None) -> Iterator[Line]:
        yield from map(asdict, update.reading.events)
        yield from (_span("fault", fault, fault.end) for fault in update.reading.faults)
        fault = update.fault
        if fault and (update.reading.faults or fault.kind != self._fault):
            yield _span("fault", fault, None)
        self._fault = fault.kind if fault else None
        yield from (_span("process", one, one.end) for one in update.reading.process)
        if (since := update.off_task_since) is not None and since != self._off_task_since:
            yield _span("process", ProcessEvent("off_task", since, since, _OFF_TASK), None)
        self._off_task_since = since
        if update.state != self._state:
            self._state, event = update.state, update.event
            place = {key: event and getattr(event, key) for key in ("joint", "link")}
            yield {"kind": "state", "t": t, "state": update.state, **place}

    def _of_reaction(self, update: Update, t: float | None) -> Iterator[Line]:
        command, permit = update.command, update.permit
        if self._with_slider and command and command.mode != self._mode:
            self._mode = command.mode
            yield {"kind": "slider", "t": t, "mode": self._mode, "cause": command.cause}
        if self._of_station and permit and permit.gist != self._limit:
            self._limit = permit.gist
            keys = ("speed", "limit", "reason", "needs_reset")
            yield {"kind": "speed", "t": t, **{key: getattr(permit, key) for key in keys}}


def _span(kind: str, span: Fault | ProcessEvent, end: float | None) -> Line:
    return asdict(span) | {"kind": kind, "cause": span.kind, "end": end}


def wall_clock(seconds: float) -> str | None:
    """Return seconds since 1970 as this computer's time in ISO 8601; None if no calendar holds them."""
    try:
        return datetime.fromtimestamp(seconds, UTC).astimezone().isoformat(timespec="milliseconds")
    except (OverflowError, OSError, ValueError):
        return None


def time_of_day(line: Line) -> str | None:
    """Return the date and the time at which a station's line was due, for a person to read."""
    written = line.get("end_time") or line.get("time")
    return written[:23].replace("T", " ") if written else None


def in_words(news: Line) -> tuple[float, str] | None:
    """Return a line's time [s] and what it says; None for one that a person need not read."""
    match news:
        case {"kind": "state", "state": "contact" | "collision" as state}:
            t, words = news["t"], f"{state} begins; link {news['joint']} is the likeliest so far"
        case {"kind": "state"} | {"kind": "process", "cause": "tool_contact"}:
            return None
        case {"kind": "process"}:
            t, words = news["start" if news["end"] is None else "end"], news["message"]
        case {"kind": "slider"}:
            t, words = news["t"], f"speed slider {_slider_words(news['mode'], news['cause'])}"
        case {"kind": "speed"}:
            lead = "full speed" if news["limit"] == "none" else "slowed" if news["speed"] else "stopped"
            t, words = news["t"], f"{lead}{' until a reset' * news['needs_reset']}: {news['reason']}"
        case {"kind": "fault", "end": None}:
            t, words = news["start"], f"fault begins: {news['message']}"
        case {"kind": "fault"}:
            length = news["end"] - news["start"]
            t, words = news["end"], f"fault ends: {news['cause']}, blind for {length:.2f} s"
        case _:
            peak, length = max(map(abs, news["peak_torque"])), news["end"] - news["start"]
            place = f"link {news['joint']} ({news['link']})"
            t, words = news["end"], f"{news['kind']} ends: {place}, {peak:.1f} N·m, {length:.2f} s"
    if news.get("task"):
        words += f"; in {news['task']} at {news['task_time']:.2f} s"
    return math.nan if t is None else t, words


def _slider_words(mode: str, cause: str | None) -> str:
    """Return what is done with the speed slider in a mode of the reaction."""
    reason = "a contact against the motion" if cause == "trapped" else f"a {cause}"
    return "free" if mode == "working" else f"sent to 0 for {reason}"
