"""Laser scanners and light curtains, and how far from the hazard ISO 13855 wants them.

The figures are from secondary sources, not the standard's own text.
"""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from feeler.files import Table
from feeler.people.body import STANDARD_SPEED
from feeler.robot.units import within

_HAND_SPEED = 2.0  # m/s
_NEAR_CURTAIN, _NEAREST_CURTAIN = 0.5, 0.1  # m
_FULL_REACH, _ARM_REACH = 1.2, 0.85  # m


class Guard(Table):
    """A device that stops the arm when a person enters its field.

    Attributes:
        response_time: Its own, in addition to `safety.reaction_time` [s].
        tolerance: Z, the maker's allowance for its error and for reflections [m].
        edition: Of ISO 13855.
    """

    response_time: Annotated[float, within(0, 2, "s")]
    tolerance: Annotated[float, within(0, 1, "m")]
    edition: Literal[2024, 2010] = 2024


class Scanner(Guard):
    """A cell file's [scanner], whose fields are level.

    Attributes:
        height: H, of the scan plane above the floor [m].
        resolution: d, the smallest object that it detects [m].
        reduced_speed: Of the arm's fastest point, with a person in the outer field [m/s]; 0 for one field.
        switch_time: How much later than a stop the controller starts to reduce its speed [s].
        restart_delay: For how long a field must be clear before the arm goes on [s].
    """

    height: Annotated[float, within(0.01, 1, "m")]
    resolution: Annotated[float, within(0.01, 0.117, "m")] | None = None
    reduced_speed: Annotated[float, within(0, 2, "m/s")] = 0.25
    switch_time: Annotated[float, within(0, 5, "s")] = 0.5
    restart_delay: Annotated[float, within(0, 60, "s")] = 0.0

    @model_validator(mode="after")
    def _check_height(self) -> Self:
        lowest = 15 * ((self.resolution or 0) - 0.05)
        if self.height < lowest - 1e-9:
            raise ValueError(
                f"at this `resolution` an ankle can be missed. Raise `height` to {lowest:.3g} m or more"
            )
        return self

    @property
    def crawling_height(self) -> float:
        """The height [m] above which a person can crawl under the scan plane."""
        return 0.2 if self.edition == 2024 else 0.3

    @property
    def reach(self) -> float:
        """How far a person reaches over the field before a leg is in it [m]: D_DS, or C in 2010."""
        return _FULL_REACH if self.edition == 2024 else max(_ARM_REACH, _FULL_REACH - 0.4 * self.height)

    def distance(self, time: float) -> float:
        """Return S = K·T + reach + Z [m], for an arm that stands `time` [s] after the scanner's signal."""
        return STANDARD_SPEED * (self.response_time + time) + self.reach + self.tolerance


class Curtain(Guard):
    """A cell file's [curtain], an upright light curtain.

    Attributes:
        resolution: d, the smallest object that it detects [m].
    """

    tolerance: Annotated[float, within(0, 1, "m")] = 0.0
    resolution: Annotated[float, within(0.005, 0.07, "m")]

    @property
    def reach(self) -> float:
        """How far a finger, hand or arm passes through before it is detected [m]."""
        if self.resolution <= 0.04:
            return max(8 * (self.resolution - 0.014), 0.0)
        if self.edition == 2024 and self.resolution <= 0.055:
            return 0.208 + 12 * (self.resolution - 0.04)
        return _ARM_REACH

    def distance(self, time: float) -> float:
        """Return S = K·T + reach + Z [m], for an arm that stands `time` [s] after the curtain's signal.

        K is a hand's 2 m/s up to 0.5 m, and a walker's 1.6 m/s beyond.
        """
        whole = self.response_time + time
        by_hand, walking = (speed * whole + self.reach for speed in (_HAND_SPEED, STANDARD_SPEED))
        return max(_NEAREST_CURTAIN, min(by_hand, _NEAR_CURTAIN), walking) + self.tolerance

    def describe(self) -> str:
        """Return what `distance` rests on, in sentences."""
        return (
            f"By ISO 13855:{self.edition}, for reaching through an upright curtain with a resolution of "
            f"{1e3 * self.resolution:g} mm, a response time of {self.response_time:g} s and a tolerance of "
            f"{self.tolerance:g} m. Nobody can reach over, under or around it, or stand unseen behind it."
        )
