"""A stand-in for the joint registers of a UR controller's Modbus TCP server."""

import socket

import numpy as np
from numpy.typing import ArrayLike

from feeler.live.modbus_wire import answer_requests, read_registers
from feeler.simulation.controllers.server import JOINTS, Controller, six_joints

_ANGLE, _SPEED, _CURRENT, _TURNS = 270, 280, 290, 320
_REGISTERS = 512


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
        answer_requests(connection, lambda request: read_registers(request, self._registers))
