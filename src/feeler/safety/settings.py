"""The safety parameters of a cell. None that the result rests on has a default."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from feeler.files import Table
from feeler.people.areas import AREA_COUNT
from feeler.robot.units import check_number, within
from feeler.safety.clamping import Delay, Threshold
from feeler.safety.limits import MAX_CONTACT_AREA, MAX_EFFECTIVE_MASS
from feeler.safety.masses import MAX_LOAD
from feeler.safety.stopping import Deceleration

Strategy = Literal["unprotected", "ssm_standard", "ssm", "pfl", "hybrid"]
STRATEGIES: tuple[Strategy, ...] = ("unprotected", "ssm_standard", "ssm", "pfl", "hybrid")


class Safety(Table):
    """A cell file's [safety].

    Attributes:
        reaction_time: T_r, from a person's move to the start of braking [s].
        deceleration: Of the arm's fastest point [m/s²], or the maker's table.
        intrusion: C [m].
        sensor_uncertainty: Z_d [m].
        robot_uncertainty: Z_r [m].
        acceleration: How fast the arm's fastest point may regain speed [m/s²].
        human_acceleration: How fast a measured speed may grow, up to 1.6 m/s [m/s²].
        load: Tool and workpiece [kg].
        contact_area: The smallest surface that can touch a person [cm²].
        clamping: Whether a body part can be trapped.
        tool_length: With `tool_radius`, a cylinder along the flange's z that holds tool and workpiece [m].
        link_radius: Of the stand-in for a link that has no usable shape [m].
        effective_mass: "standard" is M/2 + load, "matrix" is along each contact's direction; or a mass [kg].
        limits: A table of body limits, in place of the built-in one.
        exposed_areas: The areas whose limits set `pfl`'s fixed speed; by default all but the head.
        stop_delay: From feeling a contact to the start of braking [s]; by default `reaction_time`.
        threshold: The contact force at which the arm stops [N]; by default a calibrated robot's, or 50.
        retreat: Whether the arm backs off after such a stop.
        human_speed: At which a body part meets the arm in the free contacts of `assess` [m/s].
    """

    reaction_time: Annotated[float, within(0, 5, "s")]
    deceleration: Deceleration
    intrusion: Annotated[float, within(0, 3, "m")]
    sensor_uncertainty: Annotated[float, within(0, 2, "m")]
    robot_uncertainty: Annotated[float, within(0, 1, "m")]
    acceleration: Annotated[float, within(0.01, 200, "m/s²")]
    human_acceleration: Annotated[float, within(0.001, 1000, "m/s²")]
    load: Annotated[float, within(0, MAX_LOAD, "kg")]
    contact_area: Annotated[float, within(0.01, MAX_CONTACT_AREA, "cm²")]
    clamping: StrictBool
    tool_length: Annotated[float, within(0, 5, "m")] | None = None
    tool_radius: Annotated[float, within(0.001, 2, "m")] | None = None
    link_radius: Annotated[float, within(0.01, 2, "m")] | None = None
    effective_mass: Literal["standard", "matrix"] | float = "standard"
    limits: str | None = None
    exposed_areas: (
        Annotated[tuple[Annotated[int, Field(strict=True, ge=4, le=AREA_COUNT)], ...], Field(min_length=1)]
        | None
    ) = None
    stop_delay: Delay | None = None
    threshold: Threshold | None = None
    retreat: StrictBool = False
    human_speed: Annotated[float, within(0, 3, "m/s")] = 0.0

    @field_validator("effective_mass", mode="before")
    @classmethod
    def _method_or_mass(cls, value: Any) -> Any:
        if isinstance(value, str) and value not in ("standard", "matrix"):
            raise ValueError('give "standard", "matrix", or a number of kilograms')
        return value if isinstance(value, str) else check_number(value, 0.01, MAX_EFFECTIVE_MASS, "kg")

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if (self.tool_length is None) != (self.tool_radius is None):
            raise ValueError("`tool_length` and `tool_radius` go together. Add the other")
        if isinstance(self.effective_mass, float) and self.effective_mass < self.load:
            raise ValueError("`effective_mass` is less than `load`, which is part of it. Correct one")
        return self

    @property
    def margin(self) -> float:
        """S_m = C + Z_d + Z_r [m]."""
        return self.intrusion + self.sensor_uncertainty + self.robot_uncertainty
