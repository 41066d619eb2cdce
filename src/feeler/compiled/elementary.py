"""Elementary functions with no branches or library calls, for single numbers and for lanes."""

import numpy as np

from feeler.compiled.jit import inlined
from feeler.compiled.lanes import Lanes


@inlined
def sine_cosine(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Return sine and cosine to 1e-15 per turn of `angle` [rad]."""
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
def decay(x: Lanes) -> Lanes:
    """Return exp(−x) for x ≥ 0 to 1e-7."""
    y = min(x, 40.0) * (1 / 16)
    value = 1 / (1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120))))))
    value *= value
    value *= value
    value *= value
    return value * value
