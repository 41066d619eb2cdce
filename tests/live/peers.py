"""Controllers that follow a script, byte by byte, on 127.0.0.1. They share no code with feeler."""

import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

PATIENCE = 30
"""For what must happen, on a machine that may be very busy [s]."""

JOINT_TYPES = b"DOUBLE,VECTOR6D,VECTOR6D,VECTOR6D"


class Link:
    def __init__(self, connection):
        self.connection, self.opened = connection, time.monotonic()
        self.stream, self.heard = connection.makefile("rb"), []

    def send(self, *parts):
        self.connection.sendall(b"".join(parts))

    def hear(self):
        """Take one RTDE packet."""
        size = self.stream.read(2)
        self.heard.append(size + self.stream.read(max(int.from_bytes(size) - 2, 0)))
        return self.heard[-1]

    def hold(self):
        """Stay connected and silent until the client goes."""
        self.heard.append(self.stream.read())

    def greet(self, *first, major=5, slider=None, started=b"\x00\x04S\x01"):
        """Go through RTDE's opening. `first` leaves with its last reply, so that no delay comes between."""
        replies = [bytes.fromhex("00045601"), packet("v", struct.pack(">4I", major, 15, 0, 0))]
        # This controller has none of the status but the slider, so the client has to ask again.
        types = b"\x01" + JOINT_TYPES + (b",DOUBLE" if slider else b",NOT_FOUND")
        replies.append(packet("O", types + b",NOT_FOUND" * 3))
        replies.append(packet("O", types.removesuffix(b",NOT_FOUND")))
        for reply in [*replies, *([packet("I", slider)] if slider else []), started + b"".join(first)]:
            self.hear()
            self.send(reply)


def packet(kind, payload=b""):
    return struct.pack(">HB", len(payload) + 3, ord(kind)) + payload


def data(*values):
    return packet("U", struct.pack(f">B{len(values)}d", 1, *values))


def rows(log, shift=0.0):
    signals = zip(log.t + shift, log.q, log.dq, log.current, strict=True)
    return b"".join(data(t, *q, *dq, *current) for t, q, dq, current in signals)


@contextmanager
def scripted(*scripts):
    """Yield a port and the links so far. Each script serves one connection; later ones are left waiting."""
    links = []

    def serve():
        for script in scripts:
            with suppress(OSError), listener.accept()[0] as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                links.append(Link(connection))
                with links[-1].stream:
                    script(links[-1])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield listener.getsockname()[1], links
        thread.join(PATIENCE)


@contextmanager
def closed_port():
    """Yield a port of our own on which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


def publish(controller, log):
    for row in zip(log.t, log.q, log.dq, log.current, strict=True):
        controller.publish(*row)


@contextmanager
def streaming(controller, log):
    """Send a log, as fast as it goes, to a stand-in's first client."""
    thread = threading.Thread(
        target=lambda: controller.wait_for_client(PATIENCE) and publish(controller, log)
    )
    thread.start()
    yield f"rtde://127.0.0.1:{controller.port}"
    thread.join()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
