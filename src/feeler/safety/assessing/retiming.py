"""The fastest way along the programmed path that keeps every contact's limit.

The arm is never faster than its programme, and keeps its pauses. Between a slow and a fast place, the speed v
of its fastest point changes at the cell's acceleration a, so v² may change by 2a for each metre of travel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feeler.arrays import Floats
from feeler.safety.cell import Cell
from feeler.safety.stopping import TOP_SPEED, StopTable
from feeler.safety.stretches import STEP_LENGTH, PathStretch
from feeler.safety.trajectory import Trajectory

# Steps are cut anew for each timing of a path, so a limit must also hold a little before and after its own.
_OVERLAP = 1.5 * STEP_LENGTH
_RESERVE = 0.999


@dataclass(frozen=True, eq=False)
class SpeedProfile:
    """A timing of the programmed path.

    Attributes:
        trajectory: The retimed motion. Its `programme_t` is the original programme's clock.
        t: (samples,) the clock of the cell's own trajectory [s].
        programmed: (samples − 1,) the fastest point's speed between the samples, as programmed [m/s].
        permitted: Likewise, the most that every contact permits; infinite where none is possible.
        speed: Likewise, as retimed.
    """

    trajectory: Trajectory
    t: Floats
    programmed: Floats
    permitted: Floats
    speed: Floats

    @property
    def cycle_time(self) -> float:
        """How long the retimed motion takes [s]."""
        return float(self.trajectory.t[-1])

    def time_at_one_speed(self) -> float:
        """Return the cycle time [s] if the lowest permitted speed held along the whole path."""
        return float(np.diff(self.t) @ np.maximum(self.programmed / self.permitted.min(), 1))


def retime(cell: Cell, stretches: Sequence[PathStretch], limits: Sequence[Floats]) -> SpeedProfile:
    """Return the profile for `limits`: for each stretch, each step's permitted speed above 0 [m/s]."""
    t = np.concatenate([[0.0], *(stretch.fine.t[1:] for stretch in stretches)])
    programmed = np.concatenate([stretch.speeds for stretch in stretches])
    permitted = np.concatenate(
        [np.repeat(own, np.diff(stretch.nodes)) for own, stretch in zip(limits, stretches, strict=True)]
    )
    stops, rate = cell.safety.deceleration, cell.safety.acceleration
    if isinstance(stops, StopTable):
        permitted = np.minimum(permitted, stops.speed[-1])
        braking_rate = min(speed / time for speed, time in zip(stops.speed, stops.time, strict=True))
    else:
        braking_rate = stops
    speed = programmed
    if (programmed > permitted).any():
        travel = np.append(0, (programmed * np.diff(t)).cumsum())
        ceiling = _RESERVE * np.minimum(permitted, TOP_SPEED)
        after = _ramps(ceiling, travel, rate)
        before = _ramps(ceiling[::-1], -travel[::-1], min(rate, braking_rate))[::-1]
        speed = np.minimum.reduce([programmed, after, before])
    stretched = np.divide(programmed, speed, out=np.ones_like(speed), where=speed > 0)
    original = cell.trajectory.programme_t
    clock = t if original is None else np.interp(t, cell.trajectory.t, original)
    retimed = Trajectory(np.append(0, (np.diff(t) * stretched).cumsum()), cell.trajectory.at(t)[0], (), clock)
    return SpeedProfile(retimed, t, programmed, permitted, speed)


def _ramps(ceiling: Floats, travel: Floats, rate: float) -> Floats:
    """Return the speeds (n,) that the `ceiling` (n,) of all earlier pieces of `travel` (n + 1,) allows."""
    starts, ends = travel[:-1], travel[1:] + _OVERLAP
    # Pieces that ended more than the overlap ago bound v² by their own, plus 2a times the way since.
    past = np.searchsorted(ends, starts, side="right")
    lowest = np.append(np.inf, np.minimum.accumulate(ceiling**2 - 2 * rate * ends))
    ramp = np.sqrt(np.maximum(lowest[past] + 2 * rate * starts, 0))
    # The others bound it by their own alone.
    spans = np.column_stack([past, np.arange(1, len(ceiling) + 1)]).ravel()
    return np.asarray(np.minimum(ramp, np.minimum.reduceat(np.append(ceiling, np.inf), spans)[::2]))
