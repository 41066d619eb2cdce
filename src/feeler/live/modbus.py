"""Polling a controller's joint registers over Modbus TCP. Nothing is ever written."""

import logging
import socket
import time
from collections.abc import Iterator

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ConnectionException, ModbusException

from feeler.errors import SettingError
from feeler.live.register_map import RegisterMap
from feeler.live.source import TIMEOUT, BrokenError, NetworkSource, Sample
from feeler.logs.log import Finding

PORT = 502
RATE = 125.0
RATES = (10.0, 1000.0)

_REFUSALS = {
    1: "it does not have that function. Check `table` in the register map",
    2: "it has no such registers. Check the register map, whose addresses count from 0",
    11: "the device behind it does not answer. Check `device` in the register map",
}

# Its failures are reported as outages; with no handler, Python would also print them on stderr.
logging.getLogger("pymodbus").addHandler(logging.NullHandler())


class ModbusSource(NetworkSource):
    """A controller's Modbus registers. They hold no time, so `t` is this computer's, from the first poll.

    Args:
        host: The controller's name or address.
        registers: Where it keeps what.
        port: Its Modbus TCP port.
        rate: Polls a second.
        timeout: So long [s] with no reply is an outage.
    """

    def __init__(
        self,
        host: str,
        registers: RegisterMap,
        port: int = PORT,
        *,
        rate: float = RATE,
        timeout: float = TIMEOUT,
    ) -> None:
        super().__init__("modbus", host, port, registers.current is not None, timeout)
        if not RATES[0] <= rate <= RATES[1]:
            raise SettingError(f"the rate must be from {RATES[0]:g} to {RATES[1]:g} Hz, not {rate:g}.")
        self.registers, self.rate = registers, rate
        self._origin: float | None = None
        self._has_heard = False
        advice = "Calibrate on a recording made over Modbus at this rate, or expect false alarms."
        message = f"{self.name}: registers are coarse and hold no time. {advice}"
        self.findings.append(Finding("polled", message, severity="note"))

    def _set_up(self, connection: socket.socket) -> None:
        client = self._client(connection, self._setup_timeout)
        # One request keeps the values to one moment, but not every controller lets unused registers be read.
        self._spans = self.registers.spans(across_gaps=True)
        try:
            words = self._poll(client)
        except BrokenError as cause:
            if cause.args[0] != "refused":
                raise
            self._spans = self.registers.spans(across_gaps=False)
            words = self._poll(client)
        # A payload in the wrong unit then fails the connection, and is not taken for a passing fault.
        self.registers.decode(0.0, words)

    def _samples(self, connection: socket.socket) -> Iterator[Sample]:
        client, due = self._client(connection, self.timeout), time.perf_counter()
        # Not `monotonic`, which ticks every 16 ms on Windows.
        origin = self._origin = self._origin or due
        while True:
            asked = time.perf_counter()
            words = self._poll(client)
            yield self.registers.decode(round((asked + time.perf_counter()) / 2 - origin, 6), words)
            # Polls that were missed are not made up for: they would read the same moment.
            due += (1 + (time.perf_counter() - due) * self.rate // 1) / self.rate
            time.sleep(max(due - time.perf_counter(), 0))

    def _client(self, connection: socket.socket, timeout: float) -> ModbusTcpClient:
        client = ModbusTcpClient(
            self.host, port=self.port, timeout=timeout, retries=0, trace_packet=self._hear
        )
        # pymodbus would connect by itself, but keeps the cause of a failure to its log.
        client.socket = connection
        return client

    def _hear(self, is_sent: bool, frame: bytes) -> bytes:
        self._has_heard = not is_sent
        return frame

    def _poll(self, client: ModbusTcpClient) -> dict[int, int]:
        is_holding = self.registers.table == "holding"
        read = client.read_holding_registers if is_holding else client.read_input_registers
        words: dict[int, int] = {}
        for span in self._spans:
            try:
                reply = read(span.start, count=len(span), device_id=self.registers.device)
            except ConnectionException as cause:
                raise BrokenError("disconnected", "the controller closed the connection") from cause
            except ModbusException as cause:
                if self._has_heard:
                    raise BrokenError(
                        "malformed", "a reply is not the Modbus TCP that was asked for"
                    ) from cause
                raise BrokenError(
                    "silence", f"no reply came for {client.comm_params.timeout_connect:g} s"
                ) from cause
            if reply.isError():
                reason = _REFUSALS.get(reply.exception_code, "see its manual, and check the register map")
                asked = f"registers {span.start} to {span.stop - 1} with exception {reply.exception_code}"
                raise BrokenError("refused", f"the controller refuses {asked}: {reason}")
            if len(reply.registers) != len(span) or reply.function_code != (3 if is_holding else 4):
                raise BrokenError("malformed", f"a reply does not hold the {len(span)} registers asked for")
            words.update(zip(span, reply.registers, strict=True))
        return words
