"""People as JSON datagrams over UDP."""

import socket
from collections import deque
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from feeler.live.listening import Address, listening
from feeler.live.notices import Notices
from feeler.live.trackers import POLL, Frame, LiveTracker, person_label
from feeler.logs.damage import listing
from feeler.people.crowd import Crowd, Keypoints
from feeler.people.keypoints import KEYPOINTS

_LARGEST_DATAGRAM = 65_536
_MOST_DRAINED, _MOST_PARSED = 512, 16  # Datagrams in one turn.
_FARTHEST = 1e6  # [m]


class _Person(BaseModel):
    id: Annotated[str, Field(max_length=80)] | int
    keypoints: dict[str, tuple[float | None, float | None, float | None] | None]


class _Frame(BaseModel):
    t: Annotated[FiniteFloat, Field(strict=True, gt=-1e11, lt=1e11)]
    people: Annotated[list[_Person], Field(fail_fast=True)]


class DatagramTracker(LiveTracker):
    """Listens for frames. A datagram that cannot be read is passed over, and is no sign of life."""

    def __init__(self, address: Address, crowd: Crowd, timeout: float, notices: Notices) -> None:
        super().__init__(f"udp://{address}", crowd, timeout)
        self._address, self._notices = address, notices

    def open(self) -> None:
        """Start to listen; raise `SettingError` if the address is taken."""
        self._socket = listening(self._address, socket.SOCK_DGRAM)
        super().open()

    def close(self) -> None:
        """Stop listening."""
        super().close()
        self._socket.close()

    def _next_frame(self) -> Frame | None:
        return next(filter(None, map(self._read, reversed(self._receive()))), None)

    def _receive(self) -> deque[bytes]:
        """Wait briefly for a datagram, and return the newest of those that have come."""
        datagrams: deque[bytes] = deque(maxlen=_MOST_PARSED)
        self._socket.settimeout(POLL)
        with suppress(OSError):
            datagrams.append(self._socket.recv(_LARGEST_DATAGRAM))
            self._socket.setblocking(False)
            for _ in range(_MOST_DRAINED):
                datagrams.append(self._socket.recv(_LARGEST_DATAGRAM))
        return datagrams

    def _read(self, datagram: bytes) -> Frame | None:
        try:
            frame = _Frame.model_validate_json(datagram)
        except ValidationError as cause:
            problem = cause.errors(include_url=False, include_input=False)[0]
            place = ".".join(map(str, problem["loc"]))[:80]
            self._pass_over(f"{place}{': ' * bool(place)}{problem['msg']}")
            return None
        people = {person_label(person.id): self._keypoints(person) for person in frame.people}
        if len(people) < len(frame.people):
            self._pass_over("two people have one id")
            return None
        return frame.t, people

    def _keypoints(self, person: _Person) -> Keypoints:
        if unknown := [name[:40] for name in person.keypoints if name not in KEYPOINTS]:
            message = f"{self.name}: feeler knows no keypoint {listing(unknown)}, and goes without it."
            self._notices.say("unknown_keypoint", f"{message} It knows {', '.join(KEYPOINTS)}.")
        return {
            name: point  # type: ignore[misc]
            for name, point in person.keypoints.items()
            if name in KEYPOINTS and point and all(x is not None and abs(x) < _FARTHEST for x in point)
        }

    def _pass_over(self, cause: str) -> None:
        self._notices.say(
            "bad_datagram",
            f"{self.name}: a datagram is passed over ({cause}). Send UTF-8 JSON such as "
            '{"t": 12.3, "people": [{"id": "a", "keypoints": {"pelvis": [2, 0, 0.1]}}]}, with t in seconds.',
        )
