"""What both stand-in controllers share: a port on 127.0.0.1, and a thread for each client."""

import socket
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.errors import SettingError
from feeler.live.listening import LOOPBACK, Address, Server

JOINTS = 6


class Controller(ABC):
    """A context manager that serves while it is open.

    Attributes:
        port: Once it is open, the port that it listens on; 0 asks for any free one.
    """

    def __init__(self, port: int = 0) -> None:
        self.port = port

    def __enter__(self) -> Self:
        self._server = Server(Address(LOOPBACK, self.port), self._serve)
        self.port = self._server.port
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()
        self.drop_clients()

    def drop_clients(self) -> None:
        """Cut every connection, and go on listening."""
        self._server.drop_clients()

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
