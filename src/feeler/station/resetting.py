"""How `feeler reset` reaches a loop: a socket file, or a pipe on Windows, named after what the loop runs."""

import hashlib
import json
import os
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Client, Listener
from pathlib import Path

from feeler.errors import SettingError, SourceError
from feeler.live.update import Output, Running

_PATIENCE = 5.0  # [s]
_RESET = b"reset"


def _address(name: Path | str) -> str:
    key = os.fsencode(name.resolve() if isinstance(name, Path) else name)
    own = f"feeler-{hashlib.sha256(key).hexdigest()[:16]}"
    return rf"\\.\pipe\{own}" if os.name == "nt" else str(Path(tempfile.gettempdir(), f"{own}.socket"))


def ask_for_reset(name: Path | str) -> tuple[bool, str]:
    """Reset the loop of a station file, or of a source's name. Return whether it accepts, and its answer.

    Raises:
        SourceError: No such loop runs on this computer, or it is another user's.
    """
    try:
        with Client(_address(name)) as connection:
            connection.send_bytes(_RESET)
            if not connection.poll(_PATIENCE):
                raise SourceError(f"{name}: its loop gives no answer. Start it again.")
            is_accepted, answer = json.loads(connection.recv_bytes())
    except PermissionError as cause:
        raise SourceError(
            f"{name}: is run by another user. Reset as that user, or join their group."
        ) from cause
    except (FileNotFoundError, ConnectionError, EOFError) as cause:
        raise SourceError(
            f"{name}: is not running on this computer. Give what `run` or `watch` was given."
        ) from cause
    return bool(is_accepted), str(answer)


class ResetListener(Output):
    """Takes resets from the user who runs the loop, and from their group."""

    def __init__(self, name: Path | str) -> None:
        self._name, self._address, self._is_closing = name, _address(name), False
        self._answerer = threading.Thread(target=self._keep_answering, name="feeler resets", daemon=True)

    def open(self, loop: Running) -> None:
        """Listen; raise `SettingError` if the same loop runs already."""
        if self._knock():
            raise SettingError(f"{self._name}: is running already. End that one first.")
        self._loop = loop
        try:
            if os.name == "posix":
                Path(self._address).unlink(missing_ok=True)  # A killed process leaves it behind.
            self._listener = Listener(self._address, backlog=8)
            if os.name == "posix":
                Path(self._address).chmod(0o660)
        except OSError as cause:
            loop.notices.say("no_reset_command", f"`feeler reset` cannot reach this loop: {cause}.")
        else:
            self._answerer.start()

    def close(self) -> None:
        """Stop listening."""
        if self._answerer.ident:
            self._is_closing = True
            if self._knock():
                self._answerer.join()
            with suppress(OSError):
                self._listener.close()

    def _knock(self) -> bool:
        """Return whether anything listens. This also wakes the listener."""
        with suppress(OSError), Client(self._address):
            return True
        return False

    def _keep_answering(self) -> None:
        while not self._is_closing:
            with suppress(OSError, EOFError), self._listener.accept() as connection:
                if connection.poll(1.0) and connection.recv_bytes(len(_RESET)) == _RESET:
                    connection.send_bytes(json.dumps(self._loop.reset()).encode())
