"""Reading every packet of a UR controller's RTDE stream."""

import math
import socket
import struct
import time
from collections.abc import Iterator, Mapping
from typing import Any

from feeler.errors import SettingError
from feeler.live import rtde_wire as wire, ur_status
from feeler.live.pace import CATCH_UP_TIME, LagMeter
from feeler.live.rtde_inputs import RtdeInputs
from feeler.live.rtde_loads import RtdeLoads
from feeler.live.source import TIMEOUT, BrokenError, NetworkSource, Outage, Sample

RATES = (10.0, 500.0)

_LONGEST_BEHIND = 5.0  # [s], after which a backlog is dropped.
_JOINT_FIELDS = {
    "timestamp": "DOUBLE",
    "actual_q": "VECTOR6D",
    "actual_qd": "VECTOR6D",
    "actual_current": "VECTOR6D",
}
_IN_USE = (
    "{} is IN_USE: a controller lets only one client set it, and another has claimed it. "
    "That is often UR's ROS driver, `ur-rtde`, another watch, or an EtherNet/IP, PROFINET or Modbus adapter "
    "under Installation. Stop that one, or go without --pause or the station's output"
)
_NO_PAYLOAD = (
    "the controller does not give its payload, which takes software 3.11 on a CB3 or 5.5.1 on an e-Series. "
    "Update it, or let a digital output stand for the payload, with --payload-output"
)


class RtdeSource(NetworkSource):
    """A UR controller's RTDE stream, on the controller's own clock. It writes nothing unless told to.

    Args:
        host: The controller's name or address.
        port: Its RTDE port.
        rate: Packets a second, best a divisor of the controller's own 125 or 500; by default that one.
        timeout: So long [s] with no new sample is an outage.
        loads: What declares a payload or a contact; by default nothing.

    Attributes:
        inputs: What is written to the controller.
        slider: Where the last packet said that the speed slider is, from 0 to 1.
    """

    def __init__(
        self,
        host: str,
        port: int = wire.PORT,
        *,
        rate: float | None = None,
        timeout: float = TIMEOUT,
        loads: RtdeLoads | None = None,
    ) -> None:
        super().__init__("rtde", host, port, True, timeout)
        if rate is not None and not RATES[0] <= rate <= RATES[1]:
            raise SettingError(f"the rate must be from {RATES[0]:g} to {RATES[1]:g} Hz, not {rate:g}.")
        self.rate, self.inputs, self.slider = rate, RtdeInputs(), math.nan
        self._missed, self._loads, self._last_time = math.nan, loads, math.nan

    def _leave(self) -> None:
        self.inputs.detach()
        self.slider = self.speed_scale = math.nan

    def _set_up(self, connection: socket.socket) -> None:
        self._packets, self._last_words = wire.Splitter(), ""
        if self._ask(connection, wire.CHOOSE_PROTOCOL, wire.PROTOCOL.to_bytes(2)) != b"\x01":
            raise self._broken("refused", "the controller does not speak RTDE version 2. Update its software")
        top = wire.top_rate(int.from_bytes(self._ask(connection, wire.VERSION)[:4]))
        if self.rate and self.rate > top:
            raise self._broken("refused", f"this controller sends {top:g} Hz at most. Ask for no more")
        self._ask_for_outputs(connection, struct.pack(">d", self.rate or top))
        recipes = {
            name: self._claim(connection, name, one.fields) for name, one in self.inputs.claims.items()
        }
        if self._ask(connection, wire.START) != b"\x01":
            raise self._broken("refused", "the controller will not start the stream. Look in its log")
        self.inputs.attach(connection, recipes)

    def _ask_for_outputs(self, connection: socket.socket, rate: bytes) -> None:
        """Agree on the fields that are needed, and on as much of the status as the controller has."""
        needed = _JOINT_FIELDS | (self._loads.fields if self._loads else {})
        self._load_places = slice(wire.places(_JOINT_FIELDS)[1], wire.places(needed)[1])
        needed |= ur_status.SLIDER_FIELD if self.inputs.claims else {}
        wished = needed | ur_status.FIELDS
        self._recipe, offered = self._offer(connection, wire.OUTPUTS, wished, rate)
        self._check(needed, offered)
        fields = {name: kind for name, kind in wished.items() if offered.get(name) == kind}
        if fields != offered:
            self._recipe, offered = self._offer(connection, wire.OUTPUTS, fields, rate)
            self._check(fields, offered)
        self._layout = wire.layout(fields.values())
        self._places = {name: at for name, at in wire.places(fields)[0].items() if name in ur_status.FIELDS}

    def _claim(self, connection: socket.socket, name: str, fields: Mapping[str, str]) -> int:
        recipe, offered = self._offer(connection, wire.INPUTS, fields)
        if "IN_USE" in offered.values():
            raise self._broken("refused", _IN_USE.format(name))
        self._check(fields, offered)
        return recipe

    def _offer(
        self, connection: socket.socket, kind: int, fields: Mapping[str, str], rate: bytes = b""
    ) -> tuple[int, dict[str, str]]:
        """Ask for a recipe, and return its id and the controller's type for each field."""
        reply = self._ask(connection, kind, rate + wire.listed(fields))
        return int.from_bytes(reply[:1]), dict(zip(fields, wire.names_in(reply[1:]), strict=False))

    def _check(self, fields: Mapping[str, str], offered: Mapping[str, str]) -> None:
        if missing := [name for name in fields if offered.get(name) == "NOT_FOUND"]:
            if set(missing) <= set(wire.PAYLOAD_FIELDS):
                raise self._broken("refused", _NO_PAYLOAD)
            raise self._broken("refused", f"the controller has no {', '.join(missing)}. Update its software")
        if not fields.items() <= offered.items():
            raise self._broken("malformed", f"the controller gives {', '.join(fields)} other types than UR's")

    def _ask(self, connection: socket.socket, kind: int, payload: bytes = b"") -> bytes:
        connection.sendall(wire.packet(kind, payload))
        deadline = time.monotonic() + self._setup_timeout
        while found := self._next(connection, deadline):
            if found[0] == kind:
                return found[1]
            if (kind, found[0]) == (wire.START, wire.DATA):
                # Some controllers send data before their reply.
                self._packets.put_back(*found)
                return b"\x01"
        raise self._broken("silence", f"the controller gave no answer in {self._setup_timeout:g} s")

    def _samples(self, connection: socket.socket) -> Iterator[Sample | Outage]:
        """Yield the samples that are news: neither late, nor of a clock that stood before this connection."""
        meter, stood_at, is_behind = LagMeter(self.timeout), self._last_time, False
        behind = (
            f"the samples are over {self.timeout:g} s old when they are read. Ask for a lower --rate, or "
            "look for what slows this computer or the network"
        )
        for values in self._received(connection):
            late_for = meter.late_for(t := values[1], time.perf_counter())
            if late_for > _LONGEST_BEHIND:
                raise self._broken("behind", behind)
            if late_for > CATCH_UP_TIME and not is_behind:
                yield Outage("behind", behind)
            is_behind, self._last_time = late_for > CATCH_UP_TIME, t
            if not is_behind and t != stood_at:
                yield self._decode(values)

    def _decode(self, values: tuple[Any, ...]) -> Sample | Outage:
        status = {name: values[place] for name, place in self._places.items()}
        self.slider = status.get("target_speed_fraction", math.nan)
        self.speed_scale = self.slider * status.get("speed_scaling", math.nan)
        if stop := ur_status.stop_in(status):
            return stop
        loads = self._loads.decode(values[self._load_places]) if self._loads else {}
        return Sample(values[1], values[2:8], values[8:14], values[14:20], **loads)

    def _received(self, connection: socket.socket) -> Iterator[tuple[Any, ...]]:
        """Yield the values of each data packet: the recipe's id, the time, and then the other fields."""
        last, deadline = -math.inf, time.monotonic() + self.timeout
        while found := self._next(connection, deadline):
            kind, payload = found
            if kind != wire.DATA:
                continue
            if len(payload) != self._layout.size or payload[0] != self._recipe:
                raise self._broken("malformed", "a data packet does not fit the agreed recipe")
            values = self._layout.unpack(payload)
            if not math.isfinite(t := values[1]):
                raise self._broken("malformed", f"a data packet has the time {t}")
            if t < last:
                raise self._broken(
                    "clock_restart", f"the controller's clock went from {last:.3f} to {t:.3f} s"
                )
            yield values
            # Packets whose clock stands still are no sign of life.
            if t > last:
                last, deadline = t, time.monotonic() + self.timeout
        raise self._broken("silence", f"no new sample came for {self.timeout:g} s")

    def _next(self, connection: socket.socket, deadline: float) -> tuple[int, bytes] | None:
        """Return the next packet's kind and payload, or None once the deadline has passed."""
        try:
            while not (found := next(iter(self._packets), None)):
                # A delay on this side is not the controller's silence, so what has arrived is read once more.
                if deadline == self._missed:
                    return None
                if (left := deadline - time.monotonic()) <= 0:
                    self._missed = deadline
                connection.settimeout(max(left, 1e-3))
                if not (received := connection.recv(1 << 16)):
                    raise self._broken("disconnected", "the controller closed the connection")
                self._packets.add(received)
        except TimeoutError:
            return None
        except wire.MalformedError as cause:
            raise self._broken("malformed", f"this is not RTDE: {cause}") from cause
        kind, payload = found
        if kind == wire.TEXT and payload:
            text = payload[1 : 1 + payload[0]].decode(errors="replace")
            self._last_words = f" (the controller last said {text!r})"
        return found

    def _broken(self, kind: str, message: str) -> BrokenError:
        return BrokenError(kind, message + self._last_words)
