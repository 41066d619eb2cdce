"""What both stand-in controllers share: a port on 127.0.0.1, and a thread for each client."""

import socket
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.errors import SettingError

HOST = "127.0.0.1"
JOINTS = 6


class _Listener(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True


class Controller(ABC):
    """A context manager that serves while it is open.

    Attributes:
        port: Once it is open, the port that it listens on; 0 asks for any free one.
    """

    def __init__(self, port: int = 0) -> None:
        self.port = port
        self._connections: set[socket.socket] = set()
        self._is_open = False

    def __enter__(self) -> Self:
        attend = self._attend

        class Handler(BaseRequestHandler):
            def handle(self) -> None:
                attend(self.request)

        try:
            self._listener = _Listener((HOST, self.port), Handler)
        except (OSError, OverflowError) as cause:
            reason = getattr(cause, "strerror", cause)
            raise SettingError(
                f"cannot listen on {HOST}:{self.port}: {reason}. Choose another port."
            ) from cause
        self.port, self._is_open = self._listener.server_address[1], True
        threading.Thread(target=self._listener.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        self._listener.shutdown()
        self._listener.server_close()
        self.drop_clients()

    def drop_clients(self) -> None:
        """Cut every connection, and go on listening."""
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _attend(self, connection: socket.socket) -> None:
        self._connections.add(connection)
        try:
            with suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._is_open:
                    self._serve(connection)
        finally:
            self._connections.discard(connection)

    @abstractmethod
    def _serve(self, connection: socket.socket) -> None:
        """Answer one client until it goes."""

    @abstractmethod
    def publish(self, t: float, q: ArrayLike, dq: ArrayLike, current: ArrayLike) -> None:
        """Give one cycle's time [s], angles [rad], speeds [rad/s] and currents [A]. Never blocks."""


def six_joints(*signals: ArrayLike) -> Floats:
    """Return a copy (signals, 6); raise `SettingError` if the arm has another number of joints."""
    if any(np.shape(values) != (JOINTS,) for values in signals):
        raise SettingError(f"a UR controller serves {JOINTS} joints. Simulate an arm that has {JOINTS}.")
    return np.array(signals, dtype=float)
