"""A stand-in for an ATI Net F/T: one record for each `publish`, to the client that asked last."""

import socket
from contextlib import suppress
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from feeler.live.base_sensors import RECORD, REQUEST, START
from feeler.live.listening import LOOPBACK, Address, listening

COUNTS = 1e6
"""For a newton, and for a newton metre."""


class NetFtController:
    """A context manager that serves while it is open.

    Attributes:
        port: Once it is open, the UDP port that it listens on.
    """

    def __enter__(self) -> Self:
        self._socket = listening(Address(LOOPBACK, 0), socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        self._client: tuple[str, int] | None = None
        self._count = 0
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def publish(self, wrench: ArrayLike) -> None:
        """Give force [N] and moment [N·m] (6,). Never blocks."""
        with suppress(OSError):
            request, client = self._socket.recvfrom(REQUEST.size)
            self._client = (
                client if len(request) == REQUEST.size and REQUEST.unpack(request)[1] == START else None
            )
        self._count += 1
        if self._client:
            counts = np.rint(COUNTS * np.asarray(wrench)).clip(-(2**31), 2**31 - 1).astype(int)
            self._socket.sendto(RECORD.pack(self._count, self._count, 0, *counts), self._client)
