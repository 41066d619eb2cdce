"""What a time column shows about itself: a wrong unit, or digits lost in an export."""

import numpy as np
import polars as pl

from feeler.errors import LogError
from feeler.logs.damage import Damage
from feeler.logs.layouts import MAP_REMEDY, POSITIONS

_FEWEST_SAMPLES = 10
# [s]: a log of 1 kHz in ms has steps of 1, and one of 100 Hz in s, taken for ms, has steps of 1e-5.
_PLAUSIBLE_STEPS = (2e-5, 0.9)
_SHARE_OF_SHARED_STAMPS = 0.4
_COARSEST_TIME = 5e-5  # [s], 5% of a step at 1 kHz.


def check_single_precision(t: pl.Series, damage: Damage) -> None:
    """Report times [s] that were stored in 32 bits, if that has rounded them too much."""
    grain = float(np.fmax.reduce(np.abs(t.to_numpy()), initial=0.0)) * float(np.finfo(np.float32).eps)
    if grain > _COARSEST_TIME:
        damage.remark(
            "coarse_time",
            f"the time is stored in 32 bits, which rounds it by up to {grain:.1g} s. Export it in 64 bits, "
            "or give a fixed `rate` in a column map.",
        )


class StampCheck:
    """Sees each frame of a log, and checks its time column at the end."""

    def __init__(self, damage: Damage) -> None:
        self._damage = damage
        self._steps = self._moves = self._moves_in_no_time = self._too_short = self._too_long = 0
        self._forward = self._backward = 0
        self._example = 0.0

    def see(self, frame: pl.DataFrame) -> None:
        """Count the steps between the rows of `frame`."""
        steps = np.diff(frame["t"].to_numpy())
        self._steps += int(np.isfinite(steps).sum())
        self._backward += int((steps < 0).sum())
        forward = steps[steps > 0]
        if len(forward) and not self._forward:
            self._example = float(np.median(forward))
        self._forward += len(forward)
        self._too_short += int((forward < _PLAUSIBLE_STEPS[0]).sum())
        self._too_long += int((forward > _PLAUSIBLE_STEPS[1]).sum())
        moves = frame.select(pl.any_horizontal(POSITIONS.diff() != 0)).to_series()[1:].to_numpy()
        self._moves += int(moves.sum())
        self._moves_in_no_time += int((moves & (steps == 0)).sum())

    def finish(self) -> None:
        """Report a clock that looks wrong; raise `LogError` if it never moves."""
        if self._steps < _FEWEST_SAMPLES:
            return
        if not self._forward + self._backward:
            raise LogError(
                f"{self._damage.path}: every sample has the same time. Export the time with all its digits, "
                "or give a fixed `rate` in a column map."
            )
        if self._moves_in_no_time > max(_SHARE_OF_SHARED_STAMPS * self._moves, _FEWEST_SAMPLES):
            self._damage.remark(
                "coarse_time",
                f"{self._moves_in_no_time} samples have a new position but the time of the one before, so "
                "the time has too few digits. Export all of them, or give a fixed `rate` in a column map.",
            )
        elif max(self._too_short, self._too_long) > 0.9 * self._forward > 0:
            self._damage.remark(
                "time_unit",
                f"samples are {self._example:g} s apart, so the time is probably in another unit, or is a "
                f"count. To give its unit (s, ms, us or ns) or a fixed rate, {MAP_REMEDY}.",
            )
