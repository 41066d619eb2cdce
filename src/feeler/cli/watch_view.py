"""The terminal's view of a live loop."""

import math
import time
from collections import deque

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from feeler.live.loop import Loop
from feeler.live.update import Update
from feeler.live.ur_status import STOP_KINDS

_STYLES = {
    "normal": "black on green",
    "disturbance": "black on cyan",
    "contact": "black on yellow",
    "collision": "white on red",
    "fault": "white on magenta",
}
FRAMES_PER_SECOND = 8
_LINES_KEPT = 6
_HALF_GAUGE, _TO_THRESHOLD = 12, 8  # Characters from the gauge's middle.


class View:
    """The state, the rate, each joint's residual between its thresholds, and the last news."""

    def __init__(self, watch: Loop) -> None:
        self._watch = watch
        self.lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._counts: deque[tuple[float, int]] = deque(maxlen=FRAMES_PER_SECOND + 1)

    def __rich__(self) -> Group:
        watch, update = self._watch, self._watch.latest
        self._counts.append((time.monotonic(), watch.sample_count))
        if update is None:
            return Group(Text(f"Waiting for {watch.source.name} ..."))
        (then, before), (now, count) = self._counts[0], self._counts[-1]
        rate = (count - before) / (now - then) if now > then else 0.0
        state = Text(f"{update.state.upper():^13}", f"bold {_STYLES[update.state]}")
        parts = [Text.assemble(state, f"  {watch.source.name}  {rate:.0f} Hz  t = {update.t:.1f} s")]
        if update.fault:
            parts.append(Text(update.fault.message))
        else:
            parts.append(Text(f"All joints together: {update.reading.score:.2f}; an alarm is raised at 1."))
        if update.off_task_since is not None:
            parts.append(Text(f"Off its learned tasks since t = {update.off_task_since:.1f} s"))
        if permit := update.permit:
            parts.append(Text(f"Permitted speed {math.floor(100 * permit.speed)} %: {permit.reason}"))
            if update.sample is None and update.fault and update.fault.kind not in STOP_KINDS:
                parts.append(Text("The controller is out of reach, so the arm may still be moving.", "bold"))
            elif permit.needs_reset:
                parts.append(Text("The arm waits for a reset. Look at it, then type r and Enter.", "bold"))
        return Group(*parts, Text(), self._joints(update), Text(), *map(Text, self.lines.copy()))

    def _joints(self, update: Update) -> Table:
        table = Table("joint", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=0)
        for heading in ("N·m", "lower", "", "upper"):
            table.add_column(heading, justify="right", min_width=6, no_wrap=True)
        for joint, name in enumerate(self._watch.robot.joint_names):
            label = Text(f"{joint + 1} {name}")
            if update.thresholds is None:
                table.add_row(label, "-", "-", " " * (2 * _HALF_GAUGE + 1), "-")
                continue
            value, lower, upper = (float(row[joint]) for row in (update.reading.low_pass, *update.thresholds))
            table.add_row(
                label, f"{value:+.1f}", f"{lower:+.1f}", _gauge(value, lower, upper), f"{upper:+.1f}"
            )
        return table


def _gauge(value: float, lower: float, upper: float) -> Text:
    """Return a bar from the middle of the two thresholds, which are marked, to the value."""
    share = (2 * value - lower - upper) / (upper - lower) if 0 < upper - lower < math.inf else 0.0
    reach = max(-_HALF_GAUGE, min(_HALF_GAUGE, int(share * _TO_THRESHOLD))) if math.isfinite(share) else 0
    cells = (
        "█" if min(0, reach) <= place <= max(0, reach) else "|" if abs(place) == _TO_THRESHOLD else "·"
        for place in range(-_HALF_GAUGE, _HALF_GAUGE + 1)
    )
    return Text("".join(cells), "red" if abs(share) >= 1 else "green")
