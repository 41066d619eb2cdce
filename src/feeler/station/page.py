"""The live page: a web server that shows a loop, and takes nothing from a browser."""

import json
import socket
import time
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from typing import Any

from feeler.detection.results import Event
from feeler.live.listening import Address, Server
from feeler.live.promptness import give_way
from feeler.live.update import Line, Output, Running, Update
from feeler.report.live import live_page, live_status
from feeler.robot.model import Robot

LINES_SHOWN = 30

_INTERVAL = 0.02  # [s] between two answers, to all browsers together.
_PATIENCE = 10.0  # [s]


class LivePage(Output):
    """Serves the page at `/`, and what it shows as JSON at `/status`."""

    def __init__(self, address: Address, robot: Robot, source: str) -> None:
        self._address, self._page = address, live_page(robot, source).encode(errors="replace")
        self._lines: deque[Line] = deque(maxlen=LINES_SHOWN)
        self._touch: Event | None = None
        self._touched_at = 0.0

    def open(self, loop: Running) -> None:
        """Listen; raise `SettingError` if the address is taken."""
        self._loop, self._server = loop, Server(self._address, self._serve, _INTERVAL)
        self._server.start()

    def take(self, update: Update) -> None:
        """Keep the news, and the last touch, which may be over before a browser asks."""
        self._lines.extend(update.news)
        if update.permit and update.permit.touch:
            self._touch, self._touched_at = update.permit.touch, time.monotonic()

    def close(self) -> None:
        """Cut every connection."""
        self._server.close()

    def _serve(self, connection: socket.socket) -> None:
        give_way()
        with suppress(ValueError):
            _Request(connection, ("", 0), self)  # type: ignore[arg-type]

    def answer(self, connection: socket.socket, path: str, host: str) -> tuple[str, bytes] | HTTPStatus:
        """Return the type and the content for a request, or why there is none."""
        self._server.wait_turn(connection)
        # Another site's page must not read this one through a name of its own that points at this computer.
        if _is_local(self._address.host) and not _is_local(host.rpartition(":")[0] or host):
            return HTTPStatus.FORBIDDEN
        if path == "/":
            return "text/html; charset=utf-8", self._page
        if path != "/status":
            return HTTPStatus.NOT_FOUND
        shown = live_status(
            self._loop.status, self._lines.copy(), self._touch, time.monotonic() - self._touched_at
        )
        return "application/json", json.dumps(shown).encode()


class _Request(BaseHTTPRequestHandler):
    protocol_version, timeout = "HTTP/1.1", _PATIENCE
    server: Any

    def do_GET(self) -> None:
        answer = self.server.answer(
            self.connection, self.path.partition("?")[0], self.headers.get("Host", "")
        )
        if isinstance(answer, HTTPStatus):
            return self.send_error(answer)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", answer[0])
        self.send_header("Content-Length", str(len(answer[1])))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(answer[1])

    def log_message(self, *_: Any, **__: Any) -> None:
        """Say nothing."""


def _is_local(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
