"""Links whose figures no real body has."""

import numpy as np

from feeler.diagnosis.wording import joined
from feeler.logs.damage import listing
from feeler.logs.log import Finding
from feeler.robot.links import Link
from feeler.robot.model import Robot

_ROUNDING = 0.05  # Of the largest moment.
_NEGLIGIBLE = 0.02  # [m]; an error of less than mass × this² does not show in any torque.
_WIDEST = 2.0  # The radius of gyration, in lengths of the whole arm.


def check_inertias(robot: Robot) -> list[Finding]:
    """Return a finding that names the links with an impossible inertia."""
    reasons = {link.name: reason for link in robot.links if (reason := _impossibility(link, robot))}
    if not reasons:
        return []
    links = joined([f"link `{listing([name])}` ({reason})" for name, reason in reasons.items()])
    message = (
        f"{robot.name} gives an impossible inertia for {links}. Correct it in the description, in kg·m² "
        "about the centre of mass. It includes whatever is fixed to that link."
    )
    joints = tuple(joint for joint, link in enumerate(robot.driven_links, 1) if link.name in reasons)
    return [Finding("impossible_inertia", message, joints)]


def _impossibility(link: Link, robot: Robot) -> str | None:
    xx, xy, xz, yy, yz, zz = link.inertia
    least, middle, most = np.linalg.eigvalsh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    slack = max(link.mass * _NEGLIGIBLE**2, 1e-6)
    if least < -slack:
        return f"a principal moment is {least:.3g}"
    if most - middle - least > slack + _ROUNDING * most:
        return f"the principal moment {most:.3g} is more than the other two together"
    if link.mass and most > link.mass * (_WIDEST * max(robot.length, 0.5)) ** 2:
        return f"{most:.3g} would put its mass {np.sqrt(most / link.mass):.3g} m from its centre"
    return None
