"""What is written to a UR controller over RTDE. Nothing is, unless it is claimed here."""

import select
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from feeler.live import rtde_wire as wire

_PARTING_TIME = 0.05  # [s]


class Claim(NamedTuple):
    """Inputs of the controller that are written together.

    Attributes:
        fields: Their names and types.
        parting: The values that are written last, before a connection is closed; none if it is empty.
    """

    fields: Mapping[str, str]
    parting: Sequence[float] = ()


class RtdeInputs:
    """The inputs that a source takes at each connection.

    Attributes:
        claims: By what messages call them. Add to it before reading.
    """

    def __init__(self) -> None:
        self.claims: dict[str, Claim] = {}
        self._link: tuple[socket.socket, Mapping[str, int]] | None = None

    def attach(self, connection: socket.socket, recipes: Mapping[str, int]) -> None:
        """Take a connection whose stream has started, and the controller's id for each claim."""
        self._link = connection, recipes

    def send(self, name: str, *values: float) -> None:
        """Write a claim's values, if there is a connection. This never waits."""
        if link := self._link:
            connection, recipes = link
            payload = wire.layout(self.claims[name].fields.values()).pack(recipes[name], *values)
            # A lost connection is reported by the next read.
            with suppress(OSError, ValueError):
                if select.select([], [connection], [], 0)[1]:
                    connection.sendall(wire.packet(wire.DATA, payload))

    def detach(self) -> None:
        """Write the parting values, before the connection is closed."""
        partings = {name: claim.parting for name, claim in self.claims.items() if claim.parting}
        if self._link and partings:
            for name, values in partings.items():
                self.send(name, *values)
            # Closing with unread packets resets the connection, which may lose what was just sent.
            with suppress(OSError):
                self._link[0].shutdown(socket.SHUT_WR)
            time.sleep(_PARTING_TIME)
        self._link = None
