"""What a log's declared loads show about themselves: a wrong name or unit, or a payload that is not meant."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from feeler.errors import LogError
from feeler.logs.damage import Damage, listing
from feeler.logs.layouts import CENTRE_COLUMNS
from feeler.logs.loads import heaviest_payload, payload_mistake
from feeler.robot.model import Robot
from feeler.robot.units import FARTHEST_CENTRE

_SAME_MASS = 0.05  # [kg]
_LOOKALIKES = {"payload_mass": r"payload|load.?mass", "tool_contact": r"tool.?contact"}


class LoadCheck:
    """Sees each frame of a log, and refuses a payload that cannot be meant before any of it is used."""

    def __init__(self, robot: Robot, damage: Damage) -> None:
        self._damage, self._heaviest = damage, heaviest_payload(robot)
        self._has_mass = self._has_centre = False

    def see(self, frame: pl.DataFrame) -> None:
        """Raise `LogError` at the first row of `frame` with an impossible payload."""
        if "payload_mass" not in frame.columns:
            return
        mass = frame["payload_mass"].to_numpy()
        has_columns = CENTRE_COLUMNS[0] in frame.columns
        centre = frame[list(CENTRE_COLUMNS)].to_numpy() if has_columns else np.empty((len(mass), 0))
        self._has_mass |= not np.isnan(mass).all()
        self._has_centre |= not np.isnan(centre).all()
        wrong = (mass < 0) | (mass > self._heaviest) | (np.abs(centre) > FARTHEST_CENTRE).any(axis=1)
        if wrong.any():
            first = int(wrong.argmax())
            raise LogError(
                f"{self._damage.path}: row {frame['row'][first]}: "
                f"{payload_mistake(mass[first], centre[first].tolist(), self._heaviest)} "
                "A payload is read in kg and m, unless a column map gives other units."
            )

    def finish(self) -> None:
        """Report a centre that never had a mass."""
        if self._has_centre and not self._has_mass:
            self._damage.remark(
                "centre_without_mass", "gives the payload's centre, but no row has its mass. Add it in kg."
            )


def remark_on_header(names: Sequence[str], columns: Collection[str], damage: Damage) -> None:
    """Report columns that are passed over though their names suggest a load."""
    patterns = [pattern for plain, pattern in _LOOKALIKES.items() if plain not in columns]
    if unread := [name for name in names if any(re.search(one, name, re.IGNORECASE) for one in patterns)]:
        damage.remark(
            "unread_load",
            f"{listing(unread)}: passed over. To declare a load, name the column under [payload_mass] or "
            "[tool_contact] in a column map.",
            "note",
        )


def watched_for_other_payload(
    frames: Iterable[pl.DataFrame], robot: Robot, damage: Damage
) -> Iterator[pl.DataFrame]:
    """Yield frames with a controller's payload, and report that it replaces the robot's.

    The controller's is often left at its default, or holds a tool that the calibration has in the last link.
    Either shows by never being the robot's own.
    """
    own, nearest = robot.payload.mass if robot.payload else 0.0, math.inf
    for frame in frames:
        masses = np.unique(frame["payload_mass"].to_numpy())
        nearest = min([nearest, *masses[np.isfinite(masses)].tolist()], key=lambda mass: abs(mass - own))
        yield frame
    if math.isinf(nearest):
        return
    differs = abs(nearest - own) > _SAME_MASS
    damage.remark(
        "controller_payload",
        "the controller's payload is read in place of the robot file's"
        + f", and is never that file's {own:g} kg (the nearest is {nearest:g} kg)" * differs
        + ". If it is not what the arm carries, or the arm was calibrated without it, give a column map "
        "that holds `controller_payload = false`.",
        "warning" if differs else "note",
    )
