"""Warnings that come up on any thread while a loop runs, each said once."""

from collections import deque
from typing import Literal

from feeler.logs.log import Finding


class Notices:
    """Holds findings until the loop passes them on. A kind is said again only after it has been cleared."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._waiting: deque[Finding] = deque(maxlen=100)

    def say(self, kind: str, message: str, severity: Literal["warning", "note"] = "warning") -> None:
        """Add a finding, unless one of its kind stands."""
        if kind not in self._said:
            self._said.add(kind)
            self._waiting.append(Finding(kind, message, severity=severity))

    def clear(self, kind: str) -> None:
        """Say that this kind of trouble is over."""
        self._said.discard(kind)

    def take(self) -> tuple[Finding, ...]:
        """Return the findings that have not been passed on."""
        return tuple(self._waiting.popleft() for _ in range(len(self._waiting)))
