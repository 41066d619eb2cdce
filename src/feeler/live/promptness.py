"""Keeping Python's garbage collector and its other threads from holding up a loop."""

import gc
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_SWITCH_INTERVAL = 1e-5  # [s]; by default a thread waits 5 ms for a busy one, at each call to the system.
_STRETCH, _PAUSE = 3e-4, 1e-5  # [s]
_YOUNG_OBJECTS = 700  # Python's own default, under which a collection takes microseconds.

_changing = threading.Lock()
_undo = ExitStack()
_loop_count = 0


@contextmanager
def prompt_interpreter() -> Iterator[None]:
    """Meanwhile, threads take short turns, and collections pass over all objects that exist already."""
    global _loop_count
    with _changing:
        _loop_count += 1
        if _loop_count == 1:
            _undo.callback(sys.setswitchinterval, sys.getswitchinterval())
            _undo.callback(gc.set_threshold, *gc.get_threshold())
            if not gc.get_freeze_count():
                _undo.callback(gc.unfreeze)
            sys.setswitchinterval(_SWITCH_INTERVAL)
            gc.set_threshold(min(gc.get_threshold()[0], _YOUNG_OBJECTS))
        gc.freeze()
    try:
        yield
    finally:
        with _changing:
            _loop_count -= 1
            if not _loop_count:
                _undo.close()


def give_way() -> None:
    """From now on, have this thread pause briefly after each short stretch of work.

    A thread that computes can keep both the interpreter and its core for milliseconds, whatever the switch
    interval is. A debugger's own tracing is left alone.
    """
    due = 0.0

    def at_call(*_: object) -> None:
        nonlocal due
        if time.perf_counter() > due:
            time.sleep(_PAUSE)
            due = time.perf_counter() + _STRETCH

    if sys.gettrace() is None:
        sys.settrace(at_call)
