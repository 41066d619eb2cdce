"""How long and how far an arm brakes: at a constant deceleration, or by the maker's table."""

from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, model_validator

from feeler.arrays import Floats
from feeler.files import Table
from feeler.robot.units import check_number, within

MAX_STOP_ROWS = 32
TOP_SPEED = 20.0  # m/s; what is permitted with nobody near.

_Rows = Field(min_length=1, max_length=MAX_STOP_ROWS)


class StopTable(Table):
    """The maker's stopping `time` [s] and `distance` [m] at each `speed` [m/s], without the reaction time."""

    speed: Annotated[tuple[Annotated[float, within(0.001, TOP_SPEED, "m/s")], ...], _Rows]
    time: Annotated[tuple[Annotated[float, within(0.001, 10, "s")], ...], _Rows]
    distance: Annotated[tuple[Annotated[float, within(1e-5, 10, "m")], ...], _Rows]

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        if not len(self.speed) == len(self.time) == len(self.distance):
            raise ValueError("`speed`, `time` and `distance` differ in length. Give one value each for a row")
        if any(later <= earlier for earlier, later in pairwise(self.speed)):
            raise ValueError("`speed` must rise from row to row. Sort the rows")
        for key in ("time", "distance"):
            if any(later < earlier for earlier, later in pairwise(getattr(self, key))):
                raise ValueError(f"`{key}` falls as the speed rises. Give the worst case up to each speed")
        for speed, time, distance in zip(self.speed, self.time, self.distance, strict=True):
            if distance > speed * time * (1 + 1e-9):
                raise ValueError(
                    f"no arm goes {distance:g} m in {time:g} s from {speed:g} m/s. Check the units"
                )
        return self


def _number_or_table(value: Any) -> float | StopTable:
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        keys = dict.fromkeys(key for row in value for key in row)
        value = {key: [row[key] for row in value if key in row] for key in keys}
    if isinstance(value, dict | StopTable):
        return StopTable.model_validate(value)
    if isinstance(value, list):
        raise ValueError("give m/s², or a table: { speed = [...], time = [...], distance = [...] }")
    return check_number(value, 0.01, 200, "m/s²")


Deceleration = Annotated[float | StopTable, BeforeValidator(_number_or_table)]
"""Of the arm's fastest point [m/s²], or the maker's table."""


def braking(deceleration: float | StopTable, speed: ArrayLike) -> tuple[Floats, Floats]:
    """Return T_s [s] and S_s [m] from speeds (...) [m/s], as `rules.stopping` does in compiled code.

    Below a table's first row its time still holds. Past its last row, that row's deceleration does.
    """
    speeds = np.asarray(speed, dtype=float)
    if not isinstance(deceleration, StopTable):
        return speeds / deceleration, speeds**2 / (2 * deceleration)
    beyond = np.maximum(speeds / deceleration.speed[-1], 1)
    time = np.interp(speeds, deceleration.speed, deceleration.time)
    distance = np.interp(speeds, (0, *deceleration.speed), (0, *deceleration.distance))
    return time * beyond, distance * beyond**2


def speed_to_stop_within(deceleration: float | StopTable, delay: float, travel: ArrayLike) -> Floats:
    """Return the speeds (...) [m/s] from which an arm that brakes after `delay` [s] goes `travel` [m]."""
    room = np.maximum(travel, 0.0)
    if not isinstance(deceleration, StopTable):
        return np.asarray(deceleration * (np.sqrt(delay**2 + 2 * room / deceleration) - delay))
    speeds = np.array([0, *deceleration.speed])
    return np.asarray(np.interp(room, speeds * delay + (0, *deceleration.distance), speeds))
