"""Listening for datagrams and for clients. Without a host, that is on 127.0.0.1."""

import os
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

from feeler.errors import SettingError

LOOPBACK = "127.0.0.1"

MOST_CLIENTS = 16
"""Of one server. For one more, the longest idle is dropped, so that dead ones keep nobody out."""

_POLL = 0.05  # [s]
_BETWEEN_CLIENTS = 0.002  # [s]


class Address(NamedTuple):
    """A host and a port."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: object) -> Self:
        """Return the address in "HOST:PORT", ":PORT" or a port's number; raise `ValueError` if it is none."""
        parts = re.fullmatch(r"(?:(?:\[([\w:.%]+)\]|([\w.-]*)):)?([0-9]{1,5})", str(text).strip())
        if not parts or not 0 < int(parts[3]) < 65536:
            raise ValueError('give "HOST:PORT", such as "127.0.0.1:5020", or a port from 1 to 65535')
        return cls(parts[1] or parts[2] or LOOPBACK, int(parts[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def listening(address: Address, kind: int = socket.SOCK_STREAM) -> socket.socket:
    """Return a bound socket; raise `SettingError` if there can be none."""
    bound = socket.socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET, kind)
    try:
        if kind == socket.SOCK_STREAM and os.name == "posix":
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # Or a restart would wait a minute.
        bound.bind(address)
        if kind == socket.SOCK_STREAM:
            bound.listen()
    except (OSError, OverflowError, UnicodeError, TypeError) as cause:
        bound.close()
        raise SettingError(
            f"cannot listen on {address}: {getattr(cause, 'strerror', None) or cause}. Choose another port, "
            "on an address of this computer."
        ) from cause
    return bound


def free_port(kind: int = socket.SOCK_STREAM) -> int:
    """Return a port of 127.0.0.1 on which nothing listens now."""
    with listening(Address(LOOPBACK, 0), kind) as bound:
        return int(bound.getsockname()[1])


class Server:
    """Serves TCP clients, each on a thread of its own.

    Args:
        address: Where to listen.
        serve: Answers one client until it goes. An `OSError` only ends that.
        interval: The least time [s] between two turns, of all clients together.

    Attributes:
        port: The one that it listens on, which is any free one if 0 was asked for.

    Raises:
        SettingError: The address cannot be had.
    """

    def __init__(
        self, address: Address, serve: Callable[[socket.socket], None], interval: float = 0.0
    ) -> None:
        self._socket, self._serve = listening(address), serve
        self._socket.settimeout(_POLL)
        self.port: int = self._socket.getsockname()[1]
        self._clients: dict[socket.socket, float] = {}  # With the time of each one's last turn.
        self._interval, self._due, self._turn = interval, 0.0, threading.Lock()
        self._closing = threading.Event()
        self._acceptor = threading.Thread(target=self._keep_accepting, name="feeler server", daemon=True)

    def start(self) -> None:
        """Start to serve."""
        self._acceptor.start()

    def wait_turn(self, connection: socket.socket) -> None:
        """Return when a client may have its next answer, so that none can keep this computer busy."""
        with self._turn:
            time.sleep(max(self._due - time.perf_counter(), 0))
            self._clients[connection] = self._due = time.perf_counter() + self._interval

    def drop_clients(self, kept: int = 0) -> None:
        """Cut the connections but the `kept` that were last active, and go on listening."""
        clients = self._clients.copy()
        for connection in sorted(clients, key=clients.__getitem__, reverse=True)[kept:]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Stop listening, and cut every connection."""
        self._closing.set()
        self._acceptor.join()
        self._socket.close()
        self.drop_clients()

    def _keep_accepting(self) -> None:
        while not self._closing.is_set():
            with suppress(OSError):
                connection = self._socket.accept()[0]
                self._clients[connection] = time.perf_counter()
                self.drop_clients(MOST_CLIENTS)
                threading.Thread(target=self._attend, args=(connection,), daemon=True).start()
            time.sleep(_BETWEEN_CLIENTS)

    def _attend(self, connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._serve(connection)
        finally:
            del self._clients[connection]
