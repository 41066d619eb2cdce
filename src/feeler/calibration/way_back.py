"""A clear way from the end of an excitation motion back to its start, in straight moves of the joints."""

import math
from typing import NamedTuple

import numpy as np

from feeler.arrays import Floats
from feeler.calibration.clearance import Clearance
from feeler.calibration.excitation_limits import Limits

_STEP = 0.004  # [rad or m] between the poses that are checked.
_TRIES = 12  # Earlier poses, for each move.
_GENTLENESS = 0.5  # Of each limit.
_PEAK_SPEED, _PEAK_ACCELERATION = 1.875, 5.78  # Of a minimum-jerk move of length 1 in time 1.


class Move(NamedTuple):
    """From rest to rest at `q` (joints,). It keeps to the limits with minimum jerk over `seconds`."""

    q: Floats
    seconds: float


def way_back(path: Floats, limits: Limits, clearance: Clearance) -> tuple[Move, ...] | None:
    """Return moves from the last of a clear path's poses (poses, joints) to its first; None if none is found.

    Each goes to the earliest pose that it can reach straight, so at worst the path is retraced.
    """
    moves, here = [], len(path) - 1
    while here:
        for there in np.unique(here - np.geomspace(1, here, _TRIES).round().astype(int)).tolist():
            change = path[there] - path[here]
            line = np.linspace(path[here], path[there], math.ceil(np.abs(change).max() / _STEP) + 2)
            if clearance.slack(line).min() >= -1e-9:
                break
        else:
            return None
        at_full_speed = max(
            (np.abs(change) / limits.speed).max(),
            clearance.fastest_speed(line, change).max() / limits.tool_speed,
        )
        to_accelerate = math.sqrt(_PEAK_ACCELERATION * (np.abs(change) / limits.acceleration).max())
        moves.append(
            Move(path[there], float(max(_PEAK_SPEED * at_full_speed, to_accelerate, 0.5) / _GENTLENESS))
        )
        here = there
    return tuple(moves)
