"""A base sensor that has a stream of its own, apart from the joints': here, an ATI Net F/T."""

import math
import socket
import struct
import time
from abc import ABC, abstractmethod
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
_FIRST_WAIT = 0.02  # [s]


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
    """An ATI Net F/T's real-time stream. Each sample gets the mean of the records since the last one.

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
        self._sequence, self._trouble = -1, ""

    def open(self) -> None:
        """Look the sensor up; raise `SourceError` if it has no address."""
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.connect(self._address)
        except (OSError, UnicodeError) as cause:
            self._socket.close()
            raise SourceError(f"{self.name}: cannot be reached ({cause}). Check its address.") from cause
        self._socket.setblocking(False)
        self._ask(START)

    def wrench(self, t: float) -> Sequence[float]:
        """Return force [N] and moment [N·m] (6,) now; raise `NoWrenchError` if the sensor gives none."""
        records = self._drain()
        if time.perf_counter() - self._read_at > _ASKING_INTERVAL:
            # What has waited unread is old, since a full buffer keeps the oldest.
            time.sleep(_FIRST_WAIT)
            records = self._drain()
        now = self._read_at = time.perf_counter()
        if fresh := [record for record in records if record[1] != self._sequence]:
            self._sequence, self._heard = fresh[-1][1], now
            status = next((one[2] for one in fresh if one[2] not in (0, _THRESHOLD_STATUS)), 0)
            self._trouble = f"reports the error {status:#010x}" if status else ""
            axes = list(zip(*fresh, strict=True))[3:]
            self._wrench = [sum(one) / len(one) / size for one, size in zip(axes, self._counts, strict=True)]
        if now - self._heard > MAX_WRENCH_AGE:
            if now - self._asked > _ASKING_INTERVAL:
                self._ask(START)  # It may have restarted, or have gone to another client.
            raise NoWrenchError(f"the base sensor at {self.name} sends no new readings")
        if self._trouble:
            raise NoWrenchError(f"the base sensor at {self.name} {self._trouble}")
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
