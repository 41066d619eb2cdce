"""A stand-in for a UR controller's RTDE server: the joints' state out, and the slider and outputs in."""

import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue

from numpy.typing import ArrayLike

from feeler.live import rtde_wire as wire, ur_status
from feeler.simulation.controllers.server import Controller, six_joints

_OUTPUTS = {
    "timestamp": "DOUBLE",
    "actual_q": "VECTOR6D",
    "actual_qd": "VECTOR6D",
    "actual_current": "VECTOR6D",
    "target_speed_fraction": "DOUBLE",
    "speed_scaling": "DOUBLE",
    "robot_mode": "INT32",
    "safety_mode": "INT32",
    "runtime_state": "UINT32",
    **wire.PAYLOAD_FIELDS,
    **wire.DIGITAL_FIELDS,
}
_PAYLOAD_SINCE = {3: (3, 11, 0), 5: (5, 5, 1)}  # By major version.
_INPUTS = wire.SLIDER_FIELDS | {f"input_int_register_{number}": "INT32" for number in range(48)}
_INPUTS |= wire.output_fields(wire.OUTPUT_GROUPS)
_PLAYING = 2
_MOST_UNSENT = 30_000  # Packets, after which a client that has stopped reading is dropped, as UR does.


@dataclass(eq=False)
class _Client:
    connection: socket.socket
    outbox: SimpleQueue[bytes] = field(default_factory=SimpleQueue)
    outputs: list[str] = field(default_factory=list)
    inputs: list[list[str]] = field(default_factory=list)
    stride: int = 1
    cycles: int = 0
    is_started: bool = False

    def send_all(self) -> None:
        with suppress(OSError):
            while packet := self.outbox.get():
                self.connection.sendall(packet)


class RtdeController(Controller):
    """Each `publish` is one controller cycle, which a client that asked for the top rate gets as one packet.

    Attributes:
        speed_slider: From 0 to 1, as a client last set it. Setting it here is the hand on the pendant.
        version: What it says it is. Major version 3 is a CB3, at 125 Hz; 5 is an e-Series, at 500 Hz.
        payload: The mass [kg] that the next cycles give; not offered before version 3.11 or 5.5.1.
        payload_cog: Its centre (3,) in the flange's frame [m].
        digital_outputs: Their bits: 0 to 7 standard, 8 to 15 configurable, 16 and 17 on the tool.
        robot_mode: As UR numbers them; 7 is running.
        safety_mode: 1 is normal, and 3 a protective stop.
        speed_scaling: The controller's own limit on the speed, from 0 to 1, beside the slider.
        inputs: The last value that a client gave each input, by its name.
    """

    def __init__(self, port: int = 0, version: tuple[int, int, int, int] = (5, 23, 0, 0)) -> None:
        super().__init__(port)
        self.speed_slider, self.version = 1.0, version
        self.payload, self.payload_cog, self.digital_outputs = 0.0, (0.0, 0.0, 0.0), 0
        self.robot_mode, self.safety_mode, self.speed_scaling = ur_status.RUNNING, ur_status.NORMAL, 1.0
        self.inputs: dict[str, float] = {}
        self._clients: list[_Client] = []
        self._changed = threading.Condition()

    def publish(self, t: float, q: ArrayLike, dq: ArrayLike, current: ArrayLike) -> None:
        """Give one cycle's time [s], angles [rad], speeds [rad/s] and currents [A]. Never blocks."""
        signals = six_joints(q, dq, current).tolist()
        values = dict(zip(("actual_q", "actual_qd", "actual_current"), signals, strict=True))
        values |= {
            "timestamp": [t],
            "target_speed_fraction": [self.speed_slider],
            "runtime_state": [_PLAYING],
        }
        values |= {name: [getattr(self, name)] for name in ("robot_mode", "safety_mode", "speed_scaling")}
        values |= {"payload": [self.payload], "payload_cog": list(self.payload_cog)}
        values["actual_digital_output_bits"] = [self.digital_outputs]
        with self._changed:
            for client in self._clients:
                if client.is_started:
                    self._offer(client, values)

    def wait_for_client(self, seconds: float) -> bool:
        """Wait at most so long until a client has started its stream, and return whether one has."""
        with self._changed:
            return self._changed.wait_for(lambda: any(one.is_started for one in self._clients), seconds)

    def drop_clients(self) -> None:
        """Cut every connection, and go on listening."""
        with self._changed:
            self._clients.clear()
            super().drop_clients()

    def _offer(self, client: _Client, values: dict[str, list[float]]) -> None:
        if client.outbox.qsize() > _MOST_UNSENT:
            with suppress(OSError):
                client.connection.shutdown(socket.SHUT_RDWR)
        elif client.cycles % client.stride == 0:
            layout = wire.layout(_OUTPUTS[name] for name in client.outputs)
            payload = layout.pack(1, *(value for name in client.outputs for value in values[name]))
            client.outbox.put(wire.packet(wire.DATA, payload))
        client.cycles += 1

    def _serve(self, connection: socket.socket) -> None:
        client, packets = _Client(connection), wire.Splitter()
        threading.Thread(target=client.send_all, daemon=True).start()
        with self._changed:
            self._clients.append(client)
        try:
            with suppress(wire.MalformedError, struct.error):
                while received := connection.recv(4096):
                    packets.add(received)
                    for kind, payload in packets:
                        with self._changed:
                            if (reply := self._answer(client, kind, payload)) is not None:
                                client.outbox.put(wire.packet(kind, reply))
                            self._changed.notify_all()
        finally:
            client.outbox.put(b"")
            with self._changed, suppress(ValueError):
                self._clients.remove(client)

    def _answer(self, client: _Client, kind: int, payload: bytes) -> bytes | None:
        match kind:
            case wire.CHOOSE_PROTOCOL:
                return bytes([payload == wire.PROTOCOL.to_bytes(2)])
            case wire.VERSION:
                return struct.pack(">4I", *self.version)
            case wire.OUTPUTS:
                rate = struct.unpack_from(">d", payload)[0]
                return self._set_outputs(client, rate, wire.names_in(payload[8:]))
            case wire.INPUTS:
                return self._set_inputs(client, wire.names_in(payload))
            case wire.START:
                client.is_started = bool(client.outputs)
                return bytes([client.is_started])
            case wire.PAUSE:
                client.is_started = False
                return b"\x01"
            case wire.DATA if payload and 1 <= payload[0] <= len(client.inputs):
                self._take_inputs(client.inputs[payload[0] - 1], payload)
        return None

    def _set_outputs(self, client: _Client, rate: float, names: list[str]) -> bytes:
        is_old = self.version < _PAYLOAD_SINCE.get(self.version[0], ())
        offered = _OUTPUTS | dict.fromkeys(wire.PAYLOAD_FIELDS if is_old else (), "NOT_FOUND")
        types, top = [offered.get(name, "NOT_FOUND") for name in names], wire.top_rate(self.version[0])
        if is_usable := "NOT_FOUND" not in types and 1 <= rate <= top:
            client.outputs, client.stride = names, int(top / rate)
        return bytes([is_usable]) + wire.listed(types)

    def _set_inputs(self, client: _Client, names: list[str]) -> bytes:
        taken = {
            name for one in self._clients if one is not client for recipe in one.inputs for name in recipe
        }
        types = ["IN_USE" if name in taken else _INPUTS.get(name, "NOT_FOUND") for name in names]
        is_usable = not {"IN_USE", "NOT_FOUND"}.intersection(types) and len(client.inputs) < 255
        # A refused recipe uses up its number, because `ur-rtde` counts them and ignores the replies.
        client.inputs.append(names if is_usable else [])
        return bytes([len(client.inputs) if is_usable else 0]) + wire.listed(types)

    def _take_inputs(self, names: list[str], payload: bytes) -> None:
        numbers = wire.layout(_INPUTS[name] for name in names).unpack(payload)[1:]
        values = dict(zip(names, numbers, strict=True))
        self.inputs |= values
        for group, name in enumerate(wire.OUTPUT_GROUPS):
            mask, bits = (values.get(key, 0) << 8 * group for key in wire.output_fields([name]))
            self.digital_outputs = self.digital_outputs & ~mask | bits & mask
        if values.get("speed_slider_mask") == 1 and 0 <= values.get("speed_slider_fraction", -1) <= 1:
            self.speed_slider = values["speed_slider_fraction"]
