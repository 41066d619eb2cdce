"""The state and the permitted speed as Modbus registers, and the coil by which a PLC may reset."""

import math
import socket
import struct
import time

from feeler.live import modbus_wire as wire
from feeler.live.listening import Address, Server
from feeler.live.update import LIMITS, Output, Running, Status

STATES = ("normal", "disturbance", "contact", "collision", "fault")
"""In the order of their numbers."""

HELD_TIME = 2.0
"""A 1 that is written again within so long [s], with no 0 between, is a button that is held, and no reset."""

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
        self._address, self._may_reset, self._pressed_at = address, may_reset, -math.inf

    def open(self, loop: Running) -> None:
        """Listen; raise `SettingError` if the address is taken."""
        self._loop, self._server = loop, Server(self._address, self._serve, _INTERVAL)
        self._server.start()

    def close(self) -> None:
        """Cut every connection."""
        self._server.close()

    def _serve(self, connection: socket.socket) -> None:
        def answer(request: bytes) -> bytes:
            self._server.wait_turn(connection)
            if self._may_reset and request[0] in (_READ_COILS, _WRITE_COIL, _WRITE_COILS):
                return self._answer_for_coil(request)
            values = registers(self._loop.status)
            return wire.read_registers(request, struct.pack(f">{len(values)}H", *values))

        wire.answer_requests(connection, answer)

    def _answer_for_coil(self, request: bytes) -> bytes:
        if request == _READ_RESET:
            return bytes([_READ_COILS, 1, 0])
        if (is_pressed := _WRITTEN.get(request)) is None:
            return wire.refusal(request, wire.BAD_ADDRESS)
        last, self._pressed_at = self._pressed_at, time.monotonic() if is_pressed else -math.inf
        if is_pressed and self._pressed_at - last > HELD_TIME:
            self._loop.reset()
        return request[:5]
