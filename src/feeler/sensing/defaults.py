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


def channel_levers(robot: Robot) -> Floats:
    """Return the most that 1 N on the arm causes in each joint, then in a base sensor's six axes."""
    levers = robot.levers
    return np.concatenate([levers, np.repeat([1.0, levers.max()], 3)])


def force_unit(robot: Robot, with_base: bool = False) -> Floats:
    """Return the arm's scale of "small" (channels,): what 1 % of its weight causes at full reach [N·m].

    A base sensor's axes get 3 %, since they also feel the table and the cables.
    """
    mass = sum(link.mass for link in robot.links) + (robot.payload.mass if robot.payload else 0.0)
    shares = np.repeat([0.01, 0.03], [robot.joint_count, 6 * with_base])
    return np.asarray(9.81 * mass * shares * channel_levers(robot)[: len(shares)])


def sliding_friction(robot: Robot, with_base: bool = False) -> Floats:
    """Return the friction (channels,) of slow sliding with no load [N·m]."""
    friction = np.zeros(robot.joint_count + 6 * with_base)
    if robot.friction:
        friction[: robot.joint_count] = np.abs(robot.friction.sliding(np.array(SLIDING_SPEED)))
    return friction


def default_uncertainty(robot: Robot, with_base: bool = False) -> Uncertainty:
    """Return what a data sheet's masses and link-side torque sensors typically leave in the residual."""
    unit, friction = force_unit(robot, with_base), sliding_friction(robot, with_base)
    count = len(unit)
    # The wrist's sensors are not as much finer as its lever is shorter.
    scale = np.sqrt(unit * np.maximum(unit, unit[: robot.joint_count].max())) + 0.5 * friction

    def channel(at_rest: float, of_vibration: float) -> Channel:
        variance = [
            ((at_rest * size) ** 2, (0.3 * size) ** 2, 0, _MODEL_ERROR**2, of_vibration) for size in scale
        ]
        return Channel(
            variance=tuple(variance), correlation=tuple(map(tuple, np.eye(count))), limit=LEAST_LIMIT
        )

    return Uncertainty(
        stiction=(STICTION_MARGIN * friction).tolist(),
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
