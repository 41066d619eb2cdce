"""The server's side of Modbus TCP: one request at a time, so that a client can pile up no work."""

import socket
import struct
from collections.abc import Callable

MOST_READ = 125
"""Registers in one request, by the Modbus standard."""

READ_REGISTERS = (3, 4)
BAD_FUNCTION, BAD_ADDRESS, BAD_VALUE = 1, 2, 3

_HEADER = struct.Struct(">HHHB")
_LONGEST = 254


def answer_requests(connection: socket.socket, answer: Callable[[bytes], bytes]) -> None:
    """Reply to a client until it goes, or sends what is not Modbus. Requests start with their function."""
    with connection.makefile("rb") as stream:
        while len(header := stream.read(_HEADER.size)) == _HEADER.size:
            transaction, protocol, length, unit = _HEADER.unpack(header)
            if protocol or not 2 <= length <= _LONGEST or not (request := stream.read(length - 1)):
                return
            reply = answer(request)
            connection.sendall(_HEADER.pack(transaction, 0, len(reply) + 1, unit) + reply)


def refusal(request: bytes, code: int) -> bytes:
    """Return the exception reply to a request."""
    return bytes([request[0] | 0x80, code])


def read_registers(request: bytes, registers: bytes) -> bytes:
    """Return the reply to a request for some of `registers`, which are big-endian and count from 0."""
    address, count = int.from_bytes(request[1:3]), int.from_bytes(request[3:5])
    if request[0] not in READ_REGISTERS:
        return refusal(request, BAD_FUNCTION)
    if len(request) != 5 or not 1 <= count <= MOST_READ:
        return refusal(request, BAD_VALUE)
    if 2 * (address + count) > len(registers):
        return refusal(request, BAD_ADDRESS)
    return bytes([request[0], 2 * count]) + registers[2 * address : 2 * (address + count)]
