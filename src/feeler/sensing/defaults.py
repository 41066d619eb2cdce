"""Thresholds for an arm that has not been calibrated, from its weight and reach alone."""

import numpy as np

from feeler.arrays import Floats
from feeler.robot.friction import SLIDING_SPEED
from feeler.robot.model import Robot
from feeler.robot.tuning import Channel, FixedThresholds, Uncertainty

LEAST_LIMIT = 6.0
"""No alarm is raised under this many standard deviations, however clean the residual."""

STICTION_MARGIN = 1.1
"""How much more a joint may hold at rest than it takes to keep it sliding slowly."""

_MODEL_ERROR = 0.1  # Of the inertial and gravity torques.


def force_unit(robot: Robot) -> Floats:
    """Return the torque (joints,) of 1 % of the arm's weight at full reach [N·m]: its scale of "small"."""
    return np.asarray(0.01 * 9.81 * robot.inertias[:, 3, 3].sum() * robot.levers)


def default_uncertainty(robot: Robot) -> Uncertainty:
    """Return what a data sheet's masses and link-side torque sensors typically leave in the residual."""
    count = robot.joint_count
    unit = force_unit(robot)
    friction = robot.friction.sliding(np.full(count, SLIDING_SPEED)) if robot.friction else np.zeros(count)
    # The wrist's sensors are not as much finer as its lever is shorter.
    scale = np.sqrt(unit * unit.max()) + 0.5 * np.abs(friction)

    def channel(at_rest: float, of_vibration: float) -> Channel:
        variance = [
            ((at_rest * size) ** 2, (0.3 * size) ** 2, 0, _MODEL_ERROR**2, of_vibration) for size in scale
        ]
        return Channel(
            variance=tuple(variance), correlation=tuple(map(tuple, np.eye(count))), limit=LEAST_LIMIT
        )

    return Uncertainty(
        stiction=(STICTION_MARGIN * np.abs(friction)).tolist(),
        drift=(4 * unit).tolist(),
        top_speed=(100.0,) * count,
        fast=channel(0.1, 1.0),
        smooth=channel(0.04, 0.06),
    )


def default_thresholds(uncertainty: Uncertainty) -> FixedThresholds:
    """Return fixed thresholds at the level that `uncertainty` gives an arm at rest."""
    noise = uncertainty.fast.limit * np.sqrt([weights[0] for weights in uncertainty.fast.variance])
    level = (noise + uncertainty.stiction).tolist()
    return FixedThresholds(low_pass=level, band_pass=level)
