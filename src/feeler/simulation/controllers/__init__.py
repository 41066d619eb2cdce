"""Stand-ins for a UR controller, on 127.0.0.1 only, so that `watch` can be tried with no robot."""

from feeler.simulation.controllers.modbus import ModbusController
from feeler.simulation.controllers.rtde import RtdeController

__all__ = ["ModbusController", "RtdeController"]
