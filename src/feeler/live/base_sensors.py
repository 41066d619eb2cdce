"""A base sensor that has a stream of its own, apart from the joints': here, an ATI Net F/T."""

import math
import socket
import struct
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from feeler.errors import SourceError
from feeler.logs.ros_samples import MAX_WRENCH_AGE

PORT = 49152

REQUEST, RECORD = struct.Struct(">HHI"), struct.Struct(">3I6i")
_HEADER, STOP, START = 0x1234, 0, 2
_THRESHOLD_STATUS = 0x80010000  # A user's own threshold has latched; the readings are good.
_ASKING_INTERVAL = 0.5  # [s]
_MOST_DRAINED = 1024
_LEARNING_TIME, _LONGEST_APART = 0.25, 1.0  # [s]
_SLEW = 0.05  # Of the sensor's rate.


class NoWrenchError(Exception):
    """There is no reading to go with a sample. Its argument says why."""


class BaseSensorFeed(ABC):
    """Gives the wrench that goes with each sample of the joints.

    Attributes:
        name: For messages.
    """

    name: str

    @abstractmethod
    def open(self) -> None:
        """Start; raise a `FeelerError` if that cannot be done."""

    @abstractmethod
    def wrench(self, t: float) -> Sequence[float]:
        """Return force [N] and moment [N·m] (6,) for the sample just read; raise `NoWrenchError` if none."""

    @abstractmethod
    def close(self) -> None:
        """End."""


class NetFtFeed(BaseSensorFeed):
    """An ATI Net F/T's real-time stream. Each sample gets the mean of the records since the last.

    Args:
        host: The sensor's name or address.
        port: Its UDP port.
        counts: For a newton, and for a newton metre.
    """

    def __init__(self, host: str, port: int, counts: tuple[float, float]) -> None:
        self.name, self._address = f"netft://{host}:{port}", (host, port)
        self._counts = [counts[0]] * 3 + [counts[1]] * 3
        self._wrench: Sequence[float] = ()
        self._heard = self._asked = self._read_at = -math.inf
        self._sequence, self._count, self._trouble = -1, 0, ""
        self._unused: deque[tuple[int, Sequence[int]]] = deque(maxlen=8 * _MOST_DRAINED)
        self._pairing = _Pairing()

    def open(self) -> None:
        """Look the sensor up; raise `SourceError` if it has no address."""
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.connect(self._address)
        except (OSError, UnicodeError) as cause:
            self._socket.close()
            raise SourceError(f"{self.name}: cannot be reached ({cause}). Check its address.") from cause
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self._ask(START)

    def wrench(self, t: float) -> Sequence[float]:
        """Return force [N] and moment [N·m] (6,) now; raise `NoWrenchError` if the sensor gives none."""
        records, now = self._drain(), time.perf_counter()
        if now - self._read_at > _ASKING_INTERVAL:
            records = []  # What has waited unread is old, since a full buffer keeps the oldest.
            self._unused.clear()
        self._read_at = now
        for _, sequence, status, *axes in records:
            if sequence != self._sequence:
                self._count += (sequence - self._sequence) % 2**32
                self._sequence, self._heard = sequence, now
                self._trouble = f"reports the error {status:#010x}" * (status not in (0, _THRESHOLD_STATUS))
                self._unused.append((self._count, axes))
        if now - self._heard > MAX_WRENCH_AGE:
            if now - self._asked > _ASKING_INTERVAL:
                self._ask(START)  # It may have restarted, or have gone to another client.
            self._pairing = _Pairing()
            raise NoWrenchError(f"the base sensor at {self.name} sends no new readings")
        if self._trouble:
            self._unused.clear()
            raise NoWrenchError(f"the base sensor at {self.name} {self._trouble}")
        due, own = self._pairing.count_at(t, self._count), []
        while self._unused and self._unused[0][0] <= due:
            own.append(self._unused.popleft()[1])
        if own:
            sums = map(sum, zip(*own, strict=True))
            self._wrench = [total / len(own) / size for total, size in zip(sums, self._counts, strict=True)]
        return self._wrench

    def close(self) -> None:
        """Stop the stream."""
        self._ask(STOP)
        self._socket.close()

    def _ask(self, command: int) -> None:
        self._asked = time.perf_counter()
        with suppress(OSError):
            self._socket.send(REQUEST.pack(_HEADER, command, 0))

    def _drain(self) -> list[tuple[int, ...]]:
        records: list[tuple[int, ...]] = []
        with suppress(OSError):
            for _ in range(_MOST_DRAINED):
                datagram = self._socket.recv(2048)
                if len(datagram) % RECORD.size == 0:
                    records += RECORD.iter_unpack(datagram)
        return records


class _Pairing:
    """Learns how the sensor's count of samples runs against the arm's clock.

    When this computer falls behind, the newest record is later than the sample that is being judged. On a
    moving arm, the two together would feel like a touch.
    """

    def __init__(self) -> None:
        self._first, self._t, self._due = (math.nan, 0), math.nan, 0.0

    def count_at(self, t: float, newest: int) -> int:
        """Take a sample's time [s] and the newest record's count, and return the count that goes with it."""
        elapsed, step, self._t = t - self._first[0], t - self._t, t
        rate = (newest - self._first[1]) / elapsed if elapsed > _LEARNING_TIME else 0.0
        self._due += rate * step
        if rate and abs(newest - self._due) < rate * _LONGEST_APART:
            self._due += min(max(newest - self._due, -_SLEW * rate * step), _SLEW * rate * step)
        else:
            self._due = newest
            if rate or not elapsed >= 0:
                self._first = t, newest
        return round(self._due)
