"""A stand-in for the joint registers of a UR controller's Modbus TCP server."""

import socket
import struct

import numpy as np
from numpy.typing import ArrayLike

from feeler.simulation.controllers.server import JOINTS, Controller, six_joints

_ANGLE, _SPEED, _CURRENT, _TURNS = 270, 280, 290, 320
_REGISTERS = 512
_MOST_READ = 125
_READ_FUNCTIONS = (3, 4)
_BAD_FUNCTION, _BAD_ADDRESS, _BAD_VALUE = 1, 2, 3
_HEADER = struct.Struct(">HHHB")


class ModbusController(Controller):
    """Serves the last published sample in UR's registers. Before the first, all are zero. Read-only."""

    _registers = bytes(2 * _REGISTERS)

    def publish(self, t: float, q: ArrayLike, dq: ArrayLike, current: ArrayLike) -> None:
        """Give one cycle's angles [rad], speeds [rad/s] and currents [A]. No register holds the time."""
        angles, speeds, currents = six_joints(q, dq, current)
        turns, within = np.divmod(angles, 2 * np.pi)
        registers = np.zeros(_REGISTERS, ">i2")
        counts = {_ANGLE: 1e3 * within, _SPEED: 1e3 * speeds, _CURRENT: 1e3 * currents, _TURNS: turns}
        for first, values in counts.items():
            registers[first : first + JOINTS] = np.clip(np.rint(values), -32768, 32767)
        self._registers = registers.tobytes()

    def _serve(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as stream:
            while len(header := stream.read(_HEADER.size)) == _HEADER.size:
                transaction, protocol, length, unit = _HEADER.unpack(header)
                if protocol or length < 2 or not (request := stream.read(length - 1)):
                    return
                reply = self._answer(request)
                connection.sendall(_HEADER.pack(transaction, 0, len(reply) + 1, unit) + reply)

    def _answer(self, request: bytes) -> bytes:
        function = request[0]
        address, count = int.from_bytes(request[1:3]), int.from_bytes(request[3:5])
        if function not in _READ_FUNCTIONS:
            return bytes([function | 0x80, _BAD_FUNCTION])
        if len(request) != 5 or not 1 <= count <= _MOST_READ:
            return bytes([function | 0x80, _BAD_VALUE])
        if address + count > _REGISTERS:
            return bytes([function | 0x80, _BAD_ADDRESS])
        return bytes([function, 2 * count]) + self._registers[2 * address : 2 * (address + count)]
