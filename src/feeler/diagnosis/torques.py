"""What the rigid-body model asks of the drives."""

import numpy as np

from feeler.arrays import Floats
from feeler.robot.dynamics import drive_terms
from feeler.robot.model import Robot

_STEP = 1e-4  # [s], for the momentum's derivative.


def own_payload(robot: Robot) -> Floats:
    """Return the mass [kg] and first moment [kg·m], (4,), of the robot file's payload."""
    return robot.payload.pseudo_inertia[3, [3, 0, 1, 2]] if robot.payload else np.zeros(4)


def gravity_torques(robot: Robot, q: Floats, inertias: Floats | None = None) -> Floats:
    """Return g(q) on the drives (joints, windows)."""
    return drive_terms(robot, q, q, inertias).gravity.T


def rigid_torques(
    robot: Robot, q: Floats, dq: Floats, ddq: Floats, inertias: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return g(q) and ṗ − Cᵀq̇ (Eq. 7) on the drives, each in the shape of `q`."""
    around = (np.stack([x - _STEP * rate, x + _STEP * rate]) for x, rate in ((q, dq), (dq, ddq)))
    positions, speeds = (x.reshape(-1, q.shape[-1]) for x in around)
    terms = drive_terms(robot, positions, robot.drives.speeds(speeds), inertias)
    momentum, gravity, coriolis = (term.reshape(2, *q.shape) for term in terms)
    return gravity.mean(axis=0), (momentum[1] - momentum[0]) / (2 * _STEP) - coriolis.mean(axis=0)
