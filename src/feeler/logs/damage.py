"""The tally of what a reader found and mended, by row, in bounded memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from feeler.errors import LogError
from feeler.files import printable
from feeler.logs.log import Finding

MAX_SPANS_LISTED = 10

_KINDS: dict[str, tuple[Literal["warning", "note"], str]] = {
    "title_rows": ("note", "passed over as a title or header."),
    "repeated_header": ("note", "passed over as a repeat of the header."),
    "cut_row": (
        "warning",
        "left out: the file ends here without a line break, and the row may be cut short. "
        "If it is whole, add the line break.",
    ),
    "ragged_row": (
        "warning",
        "too few or too many cells, so no value is used. Mend or delete such rows.",
    ),
    "damaged_value": (
        "warning",
        "empty, infinite or not a number in {names}{example}; read as missing. Check the recorder, or write "
        "bare numbers.",
    ),
    "corrupt_stamp": (
        "warning",
        "the time does not fit the samples on either side, so no value is used. Check the recorder.",
    ),
    "out_of_order": ("note", "out of order; sorted by time."),
    "crossed_stamps": (
        "note",
        "the motion is in order but the stamps cross; the stamps were sorted and the samples left in place.",
    ),
    "partial_message": (
        "note",
        "passed over for lack of {names}.",
    ),
    "several_publishers": (
        "warning",
        "passed over, as from a second publisher of the same joints ({names}); the busiest one that has "
        "efforts is read. Record the driver's own topic.",
    ),
    "unstamped": ("note", "the header stamp is zero or never changes, so the time of recording is used."),
    "stale_wrench": (
        "warning",
        "no recent wrench on {names}; read as missing. Check the sensor's rate and clock.",
    ),
}


@dataclass
class _Tally:
    count: int = 0
    spans: list[list[int]] = field(default_factory=list)
    names: dict[str, None] = field(default_factory=dict)


class Damage:
    """Collects rows by kind of damage, and gives one `Finding` for each kind.

    Attributes:
        path: The log.
        unit: What the numbers count: "row" (a text file's line) or "message".
        blanked: Rows that a reader has reported and filled with NaN, until that NaN has been seen.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unit = "row"
        self.blanked: set[int] = set()
        self._tallies: dict[str, _Tally] = {}
        self._examples: dict[str, str] = {}
        self._remarks: dict[str, Finding] = {}
        self._of_others: list[Finding] = []

    def include(self, other: "Damage") -> None:
        """Keep what was found in another file of the same log."""
        self._of_others += other.findings()

    def add(self, kind: str, rows: Iterable[int], names: Iterable[str] = ()) -> None:
        """Count `rows`, numbered from 1 and rising, and the columns or joints concerned."""
        for row in rows:
            tally = self._tallies.get(kind) or self._tallies.setdefault(kind, _Tally())
            tally.count += 1
            if tally.spans and tally.spans[-1][1] == row - 1:
                tally.spans[-1][1] = row
            elif len(tally.spans) < MAX_SPANS_LISTED:
                tally.spans.append([row, row])
        if kind in self._tallies and len(self._tallies[kind].names) < 50:
            self._tallies[kind].names.update(dict.fromkeys(names))

    def quote(self, kind: str, cell: str) -> None:
        """Keep the first cell given for a kind, to show in its message."""
        self._examples.setdefault(kind, f" (one cell has '{listing([cell])}')")

    def remark(self, kind: str, text: str, severity: Literal["warning", "note"] = "warning") -> None:
        """Keep a finding about the whole log; of one kind, only the first."""
        if kind not in self._remarks:
            self._remarks[kind] = Finding(kind, printable(f"{self.path}: {text}"), severity=severity)

    def findings(self) -> tuple[Finding, ...]:
        """Return what was counted so far, in a fixed order."""
        counted = (self._finding(kind) for kind in _KINDS if kind in self._tallies)
        return (*self._remarks.values(), *counted, *self._of_others)

    def refusal(self, text: str) -> LogError:
        """Return an error about the whole log, followed by the warnings that may explain it."""
        warnings = [finding.message for finding in self.findings() if finding.severity == "warning"]
        return LogError("\n  ".join([f"{self.path}: {text}", *warnings]))

    def _finding(self, kind: str) -> Finding:
        tally, (severity, text) = self._tallies[kind], _KINDS[kind]
        rows = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in tally.spans)
        if unlisted := tally.count - sum(last - first + 1 for first, last in tally.spans):
            rows += f" and {unlisted} more"
        place = f"{printable(self.path)}: {self.unit}{'s' * (tally.count > 1)} {rows}"
        text = text.format(names=listing(tally.names), example=self._examples.get(kind, ""))
        return Finding(kind, f"{place}: {text}", severity=severity)


def listing(names: Iterable[str], limit: int = 12) -> str:
    """Return names from a user's file as a short, printable list."""
    every = list(names)
    shown = ", ".join(repr(name[:80])[1:-1] for name in every[:limit])
    return f"{shown} and {len(every) - limit} more" if len(every) > limit else shown or "none"
