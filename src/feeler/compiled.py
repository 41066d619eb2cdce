"""How per-sample code is compiled, and the elementary functions that let it vectorise.

Nothing uses fast-math: a sample gives the same bits alone as inside a vectorised block, which is what
makes a live sensor and a whole-log run agree exactly.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

BLOCK = 64
"""Samples processed together. A constant, so that rows of a work array lie at constant offsets."""

# Kernels allocate nothing, so reference counting (_nrt) would only cost time.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _Notice(event.Listener):  # type: ignore[misc]
    def on_start(self, happening: Any) -> None:
        if happening.data["dispatcher"].py_func.__module__.startswith("feeler."):
            logging.getLogger(__name__).info("compiling, on the first run only")

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # With no folder to write to, it is compiled anew in each process.
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it. Python cannot call it."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS, **_INNER)(function))


def bound(compiled: Any, *arguments: Any) -> Callable[[], Any]:
    """Return a kernel tied to its arguments, which saves working out their types at each call."""
    return partial(compiled.compile(tuple(map(numba.typeof, arguments))), *arguments)


@inlined
def sine_cosine(angle: float) -> tuple[float, float]:
    """Return sine and cosine to 1e-15 per turn of `angle` [rad], without branches or library calls."""
    half_turns = np.floor(angle * (1 / np.pi) + 0.5)
    x = angle - half_turns * np.pi
    y = x * x
    sine = 1 / 355687428096000 - y * (1 / 121645100408832000)
    sine = 1 / 6227020800 - y * (1 / 1307674368000 - y * sine)
    sine = 1 / 5040 - y * (1 / 362880 - y * (1 / 39916800 - y * sine))
    sine = x * (1 - y * (1 / 6 - y * (1 / 120 - y * sine)))
    cosine = 1 / 20922789888000 - y * (1 / 6402373705728000 - y * (1 / 2432902008176640000))
    cosine = 1 / 3628800 - y * (1 / 479001600 - y * (1 / 87178291200 - y * cosine))
    cosine = 1 - y * (1 / 2 - y * (1 / 24 - y * (1 / 720 - y * (1 / 40320 - y * cosine))))
    sign = 1 - 2 * (half_turns - 2 * np.floor(half_turns * 0.5))
    return sign * sine, sign * cosine


@inlined
def decay(x: float) -> float:
    """Return exp(−x) for x ≥ 0 to 1e-7, without branches or library calls."""
    y = min(x, 40.0) * (1 / 16)
    value = 1 / (1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120))))))
    value *= value
    value *= value
    value *= value
    return value * value
