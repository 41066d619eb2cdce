"""The 29 body areas of ISO/TS 15066, Annex A. The figures are from secondary sources, not its own tables."""

from dataclasses import dataclass, replace

AREA_COUNT = 29
HEAD_AREAS = (1, 2, 3)
BUILT_IN_SOURCE = "ISO/TS 15066:2016, Annex A, from secondary sources; check it against your own copy"

# Region: quasi-static force [N], stiffness [N/mm], mass [kg], and each area's quasi-static pressure [N/cm²].
_REGIONS = {
    "skull and forehead": (130, 150, 4.4, {"middle of forehead": 130, "temple": 110}),
    "face": (65, 75, 4.4, {"masticatory muscle": 110}),
    "neck": (150, 50, 1.2, {"neck muscle": 140, "seventh neck vertebra": 210}),
    "back and shoulders": (210, 35, 40, {"shoulder joint": 160, "fifth lumbar vertebra": 210}),
    "chest": (140, 25, 40, {"sternum": 120, "pectoral muscle": 170}),
    "abdomen": (110, 10, 40, {"abdominal muscle": 140}),
    "pelvis": (180, 25, 40, {"pelvic bone": 210}),
    "upper arms and elbows": (150, 30, 3, {"deltoid muscle": 190, "humerus": 220}),
    "lower arms and wrists": (160, 40, 2, {"radial bone": 190, "forearm muscle": 180, "arm nerve": 180}),
    "hands and fingers": (
        *(140, 75, 0.6),
        {
            "forefinger pad, dominant": 300,
            "forefinger pad, non-dominant": 270,
            "forefinger end joint, dominant": 280,
            "forefinger end joint, non-dominant": 220,
            "thenar eminence": 200,
            "palm, dominant": 260,
            "palm, non-dominant": 260,
            "back of hand, dominant": 200,
            "back of hand, non-dominant": 190,
        },
    ),
    "thighs and knees": (220, 50, 75, {"thigh muscle": 250, "kneecap": 220}),
    "lower legs": (130, 60, 75, {"middle of shin": 220, "calf muscle": 210}),
}

# The standard's energies [J] are F²/2k after rounding, except for these three, which are 7 % lower.
_LOWER_ENERGIES = {"neck": 0.84, "hands and fingers": 0.49, "lower legs": 0.52}


@dataclass(frozen=True)
class BodyArea:
    """One row of the table of limits.

    Attributes:
        number: 1 to 29.
        force: The quasi-static limit [N].
        pressure: The quasi-static limit [N/cm²].
        transient_factor: What a transient contact multiplies both by; 0 forbids any contact.
        stiffness: [N/mm].
        mass: The body part's effective mass [kg].
        energy: The most that a contact may pass to it [J], where that is less than the force limit allows.
    """

    number: int
    name: str
    region: str
    force: float
    pressure: float
    transient_factor: float
    stiffness: float
    mass: float
    energy: float | None = None

    @property
    def may_be_touched(self) -> bool:
        """False for the head, whatever a table says."""
        return self.transient_factor > 0 and self.number not in HEAD_AREAS


def _built_in() -> tuple[BodyArea, ...]:
    areas: list[BodyArea] = []
    for region, (force, stiffness, mass, pressures) in _REGIONS.items():
        for name, pressure in pressures.items():
            number = len(areas) + 1
            factor = 0 if number in HEAD_AREAS else 2
            figures = map(float, (force, pressure, factor, stiffness, mass))
            areas.append(
                replace(BodyArea(number, name, region, *figures), energy=_LOWER_ENERGIES.get(region))
            )
    return tuple(areas)


BODY_AREAS = _built_in()
