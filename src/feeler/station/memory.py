"""What a station must not forget when it is started again: that it waits for a reset."""

import threading
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from feeler.errors import OutputError
from feeler.files import Table, replacing
from feeler.live.slider import Slider
from feeler.live.supervisor import Supervisor
from feeler.live.update import Output, Running, Status

NAME = "station.json"

_BEFORE = "before the restart, "
_RETRY_TIME = 1.0  # [s]


class _Stored(Table):
    format: Literal[1] = 1
    waits_for_reset: str | None = None
    slider: Annotated[float, Field(gt=0, le=1)] | None = None


class StopMemory(Output):
    """Keeps the reason for a stop, and the slider's usual place, in a file in the folder of records."""

    def __init__(self, folder: Path, supervisor: Supervisor, slider: Slider | None) -> None:
        self._path, self._supervisor, self._slider = folder / NAME, supervisor, slider
        self._stored = self._wanted = _Stored()
        self._changed, self._is_closing = threading.Event(), False
        self._writer = threading.Thread(target=self._keep_writing, name="feeler memory", daemon=True)

    def open(self, loop: Running) -> None:
        """Take up the stop that the last run was in, if it was in one."""
        self._notices = loop.notices
        try:
            self._stored = self._wanted = _Stored.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            pass
        except (OSError, ValidationError):
            self._wanted = _Stored(waits_for_reset=f"{self._path} was damaged, so a stop may be forgotten")
        if reason := self._wanted.waits_for_reset:
            self._supervisor.hold(_BEFORE + reason)
        if self._slider and self._wanted.slider:
            self._slider.usual = min(self._slider.usual, self._wanted.slider)
        self._writer.start()

    def beat(self, status: Status) -> None:
        """Have any change written."""
        if status.update is None:
            return
        permit = status.permit
        # A slider at 0 is found again by itself.
        reason = (
            permit.reason.removeprefix(_BEFORE) if permit.needs_reset and permit.limit != "slider" else None
        )
        slider = self._slider.usual if self._slider else None
        if (reason, slider) != (self._wanted.waits_for_reset, self._wanted.slider):
            self._wanted = _Stored(waits_for_reset=reason, slider=slider)
            self._changed.set()

    def close(self) -> None:
        """Write what is left."""
        self._is_closing = True
        self._changed.set()
        self._writer.join()

    def _keep_writing(self) -> None:
        is_last = False
        while not is_last:
            self._changed.wait(_RETRY_TIME)
            self._changed.clear()
            is_last, wanted = self._is_closing, self._wanted
            try:
                if wanted != self._stored:
                    with replacing(self._path) as scratch:
                        scratch.write_text(wanted.model_dump_json() + "\n", encoding="utf-8")
                    self._stored = wanted
                    self._notices.clear("stop_not_stored")
            except OutputError as cause:
                self._notices.say("stop_not_stored", f"{cause} A restart now would not know of a stop.")
