"""What every live source gives, and how those on a network get over a failure."""

import math
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from feeler.errors import SettingError, SourceError
from feeler.live.base_sensors import BaseSensorFeed
from feeler.live.notices import Notices
from feeler.live.sample import Sample as Sample
from feeler.live.update import Output
from feeler.logs.loads import payload_mistake
from feeler.logs.log import Finding

TIMEOUT = 0.5
"""By default, so long [s] with no new sample is a fault."""

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 2.0
"""The wait [s] before connecting again. It doubles, until a connection has held for the longest."""

SETUP_TIMEOUT = 2.0
"""The least that a controller is given [s] to accept a connection, or to answer while it is set up."""


class Outage(NamedTuple):
    """The source is blind from now until its next sample.

    Attributes:
        kind: Such as "silence", "disconnected", "behind" or "protective_stop". The manual lists all.
        message: What happened.
    """

    kind: str
    message: str


class Feed(Protocol):
    """A stream beside the joints', such as a base sensor's or a people tracker's."""

    def open(self) -> None:
        """Start; raise a `FeelerError` if that cannot be done."""

    def close(self) -> None:
        """End."""


class BrokenError(Exception):
    """Ends a connection. Its arguments are those of an `Outage`."""


def check_timeout(timeout: float) -> float:
    """Return a timeout [s]; raise `SettingError` if it is out of range."""
    if not 0.01 <= timeout <= 60:
        raise SettingError(f"the timeout must be from 0.01 to 60 s, not {timeout:g}.")
    return timeout


def check_payload(loads: Mapping[str, Any], heaviest: float, remedy: str) -> None:
    """Raise `BrokenError` if a controller's payload cannot be meant. It is then not recorded either."""
    if mistake := payload_mistake(loads.get("payload_mass"), loads.get("payload_com"), heaviest):
        raise BrokenError("impossible_payload", f"{mistake} {remedy}")


class Source(ABC):
    """An iterator of samples, and of outages between them.

    Attributes:
        name: For messages.
        gives_current: Whether its samples hold current, rather than torque.
        findings: What a user should know of it so far.
        notices: What a user should be told while it runs.
        waits: Set it before reading, and a source that is not there yet is an outage instead of an error.
        speed_scale: The share of its programmed speed at which the arm runs, by the last sample; NaN if the
            source does not say.
        programmed_dq: The programme's own velocities (joints,) at full speed, if the source gives them.
        base_sensor: Where a watch gets the base wrench, if that is not in the samples.
        feeds: Other streams that a loop opens before it reads, and closes after.
        outputs: What a watch of this source always tells, such as ROS topics.
    """

    def __init__(self, name: str, gives_current: bool) -> None:
        self.name, self.gives_current = name, gives_current
        self.findings: list[Finding] = []
        self.notices, self.waits, self.speed_scale = Notices(), False, math.nan
        self.programmed_dq: Sequence[float] | None = None
        self.base_sensor: BaseSensorFeed | None = None
        self.feeds: list[Feed] = []
        self.outputs: list[Output] = []
        self._stopping = threading.Event()

    def __iter__(self) -> Iterator[Sample | Outage]:
        return self.read()

    @abstractmethod
    def read(self, seconds: float = math.inf) -> Iterator[Sample | Outage]:
        """Yield what comes, as it comes, for so long or until `stop`."""

    def stop(self) -> None:
        """End the reading for good. Any thread may call this."""
        self._stopping.set()


class NetworkSource(Source):
    """A controller. Only the first connection must succeed; later ones are tried for as long as it takes."""

    def __init__(self, scheme: str, host: str, port: int, gives_current: bool, timeout: float) -> None:
        if not host:
            raise SettingError(f"{scheme}:// needs the controller's address. There is no default.")
        super().__init__(f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}", gives_current)
        self.host, self.port, self.timeout = host, port, check_timeout(timeout)
        self._setup_timeout = max(SETUP_TIMEOUT, timeout)
        self._connection: socket.socket | None = None

    def stop(self) -> None:
        """End the reading for good, without waiting for a silent controller. Any thread may call this."""
        super().stop()
        if connection := self._connection:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)

    @abstractmethod
    def _set_up(self, connection: socket.socket) -> None:
        """Agree on what will be read; raise `BrokenError` if that fails."""

    @abstractmethod
    def _samples(self, connection: socket.socket) -> Iterator[Sample | Outage]:
        """Yield samples; raise `BrokenError` when that fails, or none comes within the timeout."""

    def _leave(self) -> None:
        """Say a last word to the controller, before a connection is closed."""

    def read(self, seconds: float = math.inf) -> Iterator[Sample | Outage]:
        """Yield what comes, as it comes, for so long after connecting or until `stop`.

        Raises:
            SourceError: The first connection fails, and the source does not wait.
        """
        end, pause = time.monotonic() + seconds if self.waits else None, FIRST_PAUSE
        while not self._stopping.is_set() and (end is None or time.monotonic() < end):
            connection = None
            try:
                connection = self._connection = self._connect()
                if self._stopping.is_set():
                    return
                self._set_up(connection)
                began = time.monotonic()
                end = end or began + seconds
                for sample in self._samples(connection):
                    yield sample
                    now = time.monotonic()
                    if self._stopping.is_set() or now >= end:
                        return
                    if now - began > LONGEST_PAUSE:
                        pause = FIRST_PAUSE
            except (BrokenError, OSError) as cause:
                if self._stopping.is_set():
                    return
                outage = _outage(cause)
                if end is None:
                    remedy = "" if outage.kind in ("refused", "impossible_payload") else " " + self._remedy()
                    raise SourceError(f"{self.name}: {outage.message}.{remedy}") from cause
                # Still connected, so that whoever reads this can have a last word with the controller.
                yield outage
            finally:
                if connection:
                    self._leave()
                    connection.close()
            self._stopping.wait(min(pause, (end or math.inf) - time.monotonic()))
            pause = min(2 * pause, LONGEST_PAUSE)

    def _connect(self) -> socket.socket:
        try:
            connection = socket.create_connection((self.host, self.port), self._setup_timeout)
        except (OSError, UnicodeError) as cause:
            reason = getattr(cause, "strerror", None) or cause
            raise BrokenError("disconnected", f"cannot connect ({reason})") from cause
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def _remedy(self) -> str:
        protocol = self.name.partition(":")[0]
        return f"Check the address and the port, and that the controller has {protocol} enabled."


def _outage(cause: Exception) -> Outage:
    if isinstance(cause, OSError):
        return Outage("disconnected", f"the connection was lost ({cause.strerror or cause})")
    return Outage(*cause.args)
