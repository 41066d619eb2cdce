"""The state and the permitted speed as Modbus registers, and the coil by which a PLC may reset."""

import math
import socket
import struct

from feeler.live import modbus_wire as wire
from feeler.live.listening import Address, Server
from feeler.live.update import LIMITS, Output, Running, Status

STATES = ("normal", "disturbance", "contact", "collision", "fault")
"""In the order of their numbers."""

_INTERVAL = 0.001  # [s] between two answers.
_READ_COILS, _WRITE_COIL, _WRITE_COILS = 1, 5, 15
_READ_RESET = bytes([_READ_COILS, 0, 0, 0, 1])
_WRITTEN = {
    bytes([_WRITE_COIL, 0, 0, 0xFF, 0]): True,
    bytes([_WRITE_COIL, 0, 0, 0, 0]): False,
    bytes([_WRITE_COILS, 0, 0, 0, 1, 1, 1]): True,
    bytes([_WRITE_COILS, 0, 0, 0, 1, 1, 0]): False,
}


def registers(status: Status) -> tuple[int, ...]:
    """Return the heartbeat, state, speed, touched link, limit, and whether a reset is needed."""
    permit = status.permit
    link = permit.touch.joint if permit.touch and status.state != "fault" else 0
    speed = math.floor(1000 * permit.speed)
    return (
        status.heartbeat % 65536,
        STATES.index(status.state),
        speed,
        link,
        LIMITS.index(permit.limit),
        permit.needs_reset,
    )


class PlcRegisters(Output):
    """A Modbus TCP server for any unit id. It reads the loop's status at each request, and stores nothing."""

    def __init__(self, address: Address, may_reset: bool) -> None:
        self._address, self._may_reset = address, may_reset

    def open(self, loop: Running) -> None:
        """Listen; raise `SettingError` if the address is taken."""
        self._loop, self._server = loop, Server(self._address, self._serve, _INTERVAL)
        self._server.start()

    def close(self) -> None:
        """Cut every connection."""
        self._server.close()

    def _serve(self, connection: socket.socket) -> None:
        was_written: bool | None = None

        def answer(request: bytes) -> bytes:
            nonlocal was_written
            self._server.wait_turn(connection)
            if not self._may_reset or request[0] not in (_READ_COILS, _WRITE_COIL, _WRITE_COILS):
                values = registers(self._loop.status)
                return wire.read_registers(request, struct.pack(f">{len(values)}H", *values))
            if request == _READ_RESET:
                return bytes([_READ_COILS, 1, bool(was_written)])
            if (written := _WRITTEN.get(request)) is None:
                return wire.refusal(request, wire.BAD_ADDRESS)
            # Only a rise counts, or a button that sticks would reset after every hit and every restart.
            if written and was_written is False:
                self._loop.reset()
            was_written = written
            return request[:5]

        wire.answer_requests(connection, answer)
