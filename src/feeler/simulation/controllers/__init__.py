"""Stand-ins for a UR controller and a base sensor, on 127.0.0.1 only, to try feeler with no robot."""

from feeler.simulation.controllers.modbus import ModbusController
from feeler.simulation.controllers.netft import NetFtController
from feeler.simulation.controllers.rtde import RtdeController

__all__ = ["ModbusController", "NetFtController", "RtdeController"]
