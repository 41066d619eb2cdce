"""Second-order filter sections, discretised exactly for each time step and so stable at any.

A section is ẍ + a·ẋ + b·x = b·u, with the output direct·u + of_rate·ẋ + of_level·x. The paper's Eq. 32 and 33
are forward Euler, which diverges once the step exceeds 2/K.
"""

from typing import NamedTuple

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import inlined
from feeler.lanes import Group, Lanes

# The rows of a section's array: its design, its transition matrix and its memory.
_A, _B, _DIRECT, _OF_RATE, _OF_LEVEL, _XX, _XV, _VX, _VV, _LEVEL, _RATE = range(11)
SECTION_ROWS = 11


class Design(NamedTuple):
    """A section's coefficients, each (joints,) or one number."""

    a: Floats
    b: Floats
    direct: Floats | float
    of_rate: Floats | float
    of_level: Floats | float


def low_pass_observer(k: Floats) -> Design:
    """Return K/(s + K) (Eq. 12), as a double pole with one cancelled."""
    return Design(2 * k, k * k, 0.0, 1 / k, 1.0)


def band_pass_observer(k1: Floats, k2: Floats, k3: Floats) -> Design:
    """Return K₁·s/(s² + (K₁ + K₂)·s + K₃) (Eq. 19; Eq. 21 when K₃ = K₁·K₂)."""
    return Design(k1 + k2, k3, 0.0, k1 / k3, 0.0)


def butterworth_low_pass(cutoff: Floats) -> Design:
    """Return a second-order Butterworth low-pass; `cutoff` in rad/s."""
    return Design(np.sqrt(2) * cutoff, cutoff**2, 0.0, 0.0, 1.0)


def butterworth_high_pass(cutoff: Floats) -> Design:
    """Return a second-order Butterworth high-pass; `cutoff` in rad/s."""
    return Design(np.sqrt(2) * cutoff, cutoff**2, 1.0, -np.sqrt(2) / cutoff, -1.0)


def write_design(section: Floats, design: Design) -> None:
    """Store a design in a section's array."""
    for row, values in enumerate(design):
        section[row, : len(design.a)] = values


@inlined
def discretise(section: Floats, count: int, step: float) -> None:
    """Set the transition matrix exp(A·step), for an input that is constant over `step` [s]."""
    even = odd = 0.0
    for j in range(count):
        half, b = 0.5 * section[_A, j], section[_B, j]
        if j == 0 or section[_A, j] != section[_A, j - 1] or b != section[_B, j - 1]:
            spread = np.sqrt(abs(half * half - b))
            if spread * step < 1e-5:
                even = np.exp(-half * step)
                odd = even * step
            elif half * half > b:
                slow, quick = np.exp((spread - half) * step), np.exp(-(spread + half) * step)
                even, odd = 0.5 * (slow + quick), 0.5 * (slow - quick) / spread
            else:
                envelope = np.exp(-half * step)
                even, odd = envelope * np.cos(spread * step), envelope * np.sin(spread * step) / spread
        section[_XX, j], section[_XV, j] = even + half * odd, odd
        section[_VX, j], section[_VV, j] = -b * odd, even - half * odd


@inlined
def settle(section: Floats, j: Group, value: Lanes) -> None:
    """Put the filters at rest, as if their input had always been `value`."""
    section[_LEVEL][j], section[_RATE][j] = value, 0.0


@inlined
def advance(section: Floats, j: Group, value: Lanes) -> Lanes:
    """Step the filters with the input `value`, and return their output."""
    offset, rate = section[_LEVEL][j] - value, section[_RATE][j]
    level = section[_LEVEL][j] = value + section[_XX][j] * offset + section[_XV][j] * rate
    # The constant keeps a decayed rate out of the denormal range, where arithmetic is slow.
    rate = section[_RATE][j] = section[_VX][j] * offset + section[_VV][j] * rate + 1e-100
    return section[_DIRECT][j] * value + section[_OF_RATE][j] * rate + section[_OF_LEVEL][j] * level
