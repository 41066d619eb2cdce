"""The bytes of UR's Real-Time Data Exchange, protocol version 2: big-endian, with no padding or checksum."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

PORT = 30004
PROTOCOL = 2
CHOOSE_PROTOCOL, VERSION, OUTPUTS, INPUTS, START, PAUSE, DATA, TEXT = b"VvOISPUM"

SLIDER_FIELDS = {"speed_slider_mask": "UINT32", "speed_slider_fraction": "DOUBLE"}
PAYLOAD_FIELDS = {"payload": "DOUBLE", "payload_cog": "VECTOR3D"}
DIGITAL_FIELDS = {"actual_digital_output_bits": "UINT64"}
OUTPUT_GROUPS = ("standard", "configurable", "tool")
"""Of digital outputs. Each has eight bits of `actual_digital_output_bits`, in this order."""

_KINDS = frozenset(b"VvOISPUM")
_HEADER = struct.Struct(">HB")
_CODES = {
    "UINT8": "B",
    "INT32": "i",
    "UINT32": "I",
    "UINT64": "Q",
    "DOUBLE": "d",
    "VECTOR3D": "3d",
    "VECTOR6D": "6d",
}


class MalformedError(ValueError):
    """The bytes are not RTDE. Nothing after them can be trusted, since packets have no marker to find."""


def output_fields(groups: Iterable[str]) -> dict[str, str]:
    """Return the inputs that set some of `OUTPUT_GROUPS`: a mask and the values for each."""
    return {f"{group}_digital_output{part}": "UINT8" for group in groups for part in ("_mask", "")}


def top_rate(major_version: int) -> float:
    """Return a controller's own rate [Hz]: CB3 has major version 3, e-Series 5 and up."""
    return 500.0 if major_version >= 5 else 125.0


def packet(kind: int, payload: bytes = b"") -> bytes:
    """Return a packet. Its size counts its header."""
    return _HEADER.pack(_HEADER.size + len(payload), kind) + payload


def listed(names: Iterable[str]) -> bytes:
    """Return field or type names as a recipe carries them."""
    return ",".join(names).encode()


def names_in(payload: bytes) -> list[str]:
    """Return a recipe's field or type names. Some clients end the list with a comma."""
    return payload.decode(errors="replace").removesuffix(",").split(",")


def layout(types: Iterable[str]) -> struct.Struct:
    """Return the layout of a data packet's payload: the recipe's id, then one value of each type."""
    return struct.Struct(">B" + "".join(_CODES[name] for name in types))


def places(fields: Mapping[str, str]) -> tuple[dict[str, int], int]:
    """Return where each field starts among a data packet's unpacked values, and where the last one ends."""
    *starts, end = accumulate((int(_CODES[kind][:-1] or 1) for kind in fields.values()), initial=1)
    return dict(zip(fields, starts, strict=True)), end


class Splitter:
    """Cuts a stream into packets, however TCP has split or joined them."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def add(self, received: bytes) -> None:
        """Take the next bytes."""
        self._pending += received

    def put_back(self, kind: int, payload: bytes) -> None:
        """Make a packet that was taken the next one again."""
        self._pending[:0] = packet(kind, payload)

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Yield, once, the kind and payload of each packet that is whole so far."""
        while len(self._pending) >= _HEADER.size:
            size, kind = _HEADER.unpack_from(self._pending)
            if size < _HEADER.size or kind not in _KINDS:
                raise MalformedError(f"a packet starts with the bytes {self._pending[:3].hex(' ')}")
            if size > len(self._pending):
                return
            payload = bytes(self._pending[_HEADER.size : size])
            del self._pending[:size]
            yield kind, payload
