"""Whether a cell's people are where people can be. A wrong unit puts them far away, which reads as safe."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from feeler.errors import CellError
from feeler.logs.log import Finding
from feeler.people.body import ANKLE_HEIGHT, SEGMENTS
from feeler.people.person import Person
from feeler.robot.geometry import upright_rotation
from feeler.robot.model import Robot

_HIGHEST_BASE = 10.0  # m, above or below the feet.
_OUT_OF_THE_CELL = 15.0  # m, beyond the arm's reach.
_OFF_THE_FLOOR = 0.3  # m
_FEET = [SEGMENTS.index("left_foot"), SEGMENTS.index("right_foot")]


def standing_height(person: Person, robot: Robot) -> float:
    """Return the height [m] of what a person stands on, above the base frame's origin."""
    ankles = person.motion.segments["position"][:, _FEET] @ upright_rotation(robot.gravity)[2]
    return float(np.median(ankles.min(axis=1))) - ANKLE_HEIGHT * person.body.stature


def check_place(person: Person, robot: Robot, floor: float | None, cell: Path) -> Person:
    """Return the person, with a finding if their place is unlikely; raise `CellError` if it is impossible."""
    height = standing_height(person, robot)
    remedy = "Give `position` and the tasks' places in metres, in the robot's base frame."
    if abs(height) > _HIGHEST_BASE:
        side = "under" if height < 0 else "above"
        raise CellError(f"{cell}: {person.name} stands {abs(height):.0f} m {side} the robot's base. {remedy}")
    findings = []
    away = np.linalg.norm(person.motion.segments["position"][:, 0], axis=1).max()
    if away > robot.length + _OUT_OF_THE_CELL:
        findings.append(Finding("far_away", f"{person.name} is up to {away:.0f} m from the robot. {remedy}"))
    if floor is not None and abs(height - floor) > _OFF_THE_FLOOR:
        message = f"{person.name} stands at {height:.2f} m, but `floor` is {floor:g} m. Correct one of them."
        findings.append(Finding("off_the_floor", message))
    return replace(person, findings=(*person.findings, *findings))
