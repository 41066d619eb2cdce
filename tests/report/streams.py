"""Made-up residuals whose every value is known."""

import numpy as np

from feeler.detection.offline import Residuals
from feeler.detection.results import Event
from feeler.sensing.sample import COLLISION, FAULT

RATE = 500


def residuals(low_pass, state, t):
    """Return rows with a band-pass residual of minus half the low-pass, and thresholds of 1 and 2."""
    low_pass = np.where((state == FAULT)[:, None], np.nan, low_pass)
    one = 0 * low_pass + 1
    return Residuals(t, low_pass, -0.5 * low_pass, -one, one, 2 * one, np.abs(low_pass).max(axis=1), state)


def stream(rows, hits, joint_count=6, batch=2048):
    """Yield noise under 0.5, and from each row in `hits` a ten-row collision with `peak(row)` on joint 2."""
    random = np.random.default_rng(0)
    for first in range(0, rows, batch):
        row = np.arange(first, min(first + batch, rows))
        low_pass = random.uniform(-0.5, 0.5, (len(row), joint_count))
        state = np.zeros(len(row), int)
        for hit in hits[(hits > first - 10) & (hits < first + batch)]:
            state[(row >= hit) & (row < hit + 10)] = COLLISION
            low_pass[row == hit + 4, 1] = peak(hit)
        yield residuals(low_pass, state, row / RATE)


def peak(row):
    return float((10 + row % 89) * (-1) ** (row % 2))


def collision(row, joint_count=6):
    start, torque = float(row / RATE), (1 / 3, peak(row), *[-1 / 7] * (joint_count - 2))
    return Event("collision", start, start, start, start + 9 / RATE, 2, "arm", (2, 3, 4), 1, torque)
