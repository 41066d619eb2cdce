"""What an excitation motion is asked to be, and the start pose and joint limits that follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feeler.arrays import Flags, Floats
from feeler.calibration.clearance import Clearance
from feeler.errors import SettingError
from feeler.robot.model import Robot
from feeler.robot.obstacles import Obstacle

ASSUMED_SPEED = {"revolute": 1.0, "prismatic": 0.25}
"""The speed limit [rad/s or m/s] of a joint whose description has none."""

_LIMIT_MARGIN = 0.02  # Of a joint's range: controllers stop short of the limit.
_START_TRIES = 4000


@dataclass(frozen=True, kw_only=True)
class ExcitationSettings:
    """The settings of `feeler excite`. Where a sequence is taken, one value serves every joint.

    Attributes:
        seconds: How long the motion lasts.
        rate: Samples a second [Hz].
        speed: The fraction of each joint's speed limit to use.
        acceleration: The limit [rad/s² or m/s²].
        start: The first pose [rad or m]; by default a clear one near the middle of the joints' ranges.
        range: How far each joint may go from `start` [rad or m]; by default half a turn, or a whole slide.
        floor: The height of the floor in the base frame [m].
        clearance: The distance to keep from the floor and between the arm's parts [m].
        tool: Length and radius [m] of a capsule about the tool, along the flange's z axis.
        seed: Picks the motion.
        tool_speed: The most that the tool, or any other part, may move at [m/s].
        obstacles: Of a cell, which are kept `clearance` away too.
    """

    seconds: float = 60.0
    rate: float = 125.0
    speed: Sequence[float] = (0.5,)
    acceleration: Sequence[float] = (2.0,)
    start: Sequence[float] | None = None
    range: Sequence[float] | None = None
    floor: float = 0.0
    clearance: float = 0.05
    tool: tuple[float, float] | None = None
    seed: int = 0
    tool_speed: float = 1.0
    obstacles: Sequence[Obstacle] = ()

    def __post_init__(self) -> None:
        for key, low, high, unit in (
            ("seconds", 10, 600, "s"),
            ("rate", 10, 2000, "Hz"),
            ("speed", 0.01, 1, "as a fraction of the speed limit"),
            ("acceleration", 0.01, 30, "rad/s² or m/s², not degrees"),
            ("range", 0.001, 6.3, "rad or m, not degrees or millimetres"),
            ("floor", -5, 5, "m, not millimetres"),
            ("clearance", 0, 0.5, "m, not millimetres"),
            ("tool", 0, 3, "m, not millimetres"),
            ("tool_speed", 0.05, 20, "m/s, not mm/s"),
            ("seed", 0, math.inf, "as a whole number"),
        ):
            for value in () if getattr(self, key) is None else np.ravel(getattr(self, key)):
                if not low <= value <= high:
                    raise SettingError(
                        f"--{key.replace('_', '-')} is {value:g}. Give {low:g} to {high:g} {unit}."
                    )


class Limits(NamedTuple):
    """What a motion must keep to, each (joints,) but the last, in SI units."""

    start: Floats
    lower: Floats
    upper: Floats
    speed: Floats
    acceleration: Floats
    tool_speed: float


def motion_limits(robot: Robot, settings: ExcitationSettings, clearance: Clearance) -> Limits:
    """Return the start pose and the limits.

    Raises:
        SettingError: A setting does not fit the arm, or the start pose is outside the limits or not clear.
    """
    lower, upper, top_speed = _joint_limits(robot)
    turns = np.array([link.type == "revolute" for link in robot.driven_links])
    if settings.range is None:
        reach = np.where(turns, math.pi, math.inf)
        for name, turning, span in zip(robot.joint_names, turns, upper - lower, strict=True):
            if not turning and span == math.inf:
                raise SettingError(f"the slide {name} has no limits. Give --start and --range.")
    else:
        reach = _per_joint(robot, "range", settings.range)
    margin = _LIMIT_MARGIN * np.minimum(upper - lower, 2 * math.pi)
    if settings.start is None:
        start = _clear_start(lower + margin, upper - margin, turns, clearance)
    else:
        start = _checked_start(robot, settings.start, lower, upper, clearance)
    return Limits(
        start,
        np.clip(lower + margin, start - reach, start),
        np.clip(upper - margin, start, start + reach),
        top_speed * _per_joint(robot, "speed", settings.speed),
        _per_joint(robot, "acceleration", settings.acceleration),
        settings.tool_speed,
    )


def _per_joint(robot: Robot, key: str, values: Sequence[float]) -> Floats:
    if len(values) not in (1, robot.joint_count):
        raise SettingError(
            f"--{key} has {len(values)} values. Give one, or one for each of the {robot.joint_count} joints."
        )
    return np.full(robot.joint_count, values, dtype=np.float64)


def _joint_limits(robot: Robot) -> tuple[Floats, Floats, Floats]:
    """Return the driven joints' lower, upper and speed limits, narrowed by those of the joints they move."""
    lower, upper = np.outer([-math.inf, math.inf], np.ones(robot.joint_count))
    speed = np.array([link.max_speed or ASSUMED_SPEED[link.type] for link in robot.driven_links])
    for link, (joint, multiplier, offset) in zip(robot.links, robot.couplings, strict=True):
        if multiplier:
            low, high = sorted((limit - offset) / multiplier for limit in link.limits())
            lower[joint], upper[joint] = max(lower[joint], low), min(upper[joint], high)
            speed[joint] = min(speed[joint], (link.max_speed or math.inf) / abs(multiplier))
    for name, low, high in zip(robot.joint_names, lower, upper, strict=True):
        if low >= high:
            raise SettingError(f"the limits of {name} leave it no room to move. Correct the robot's limits.")
    return lower, upper, speed


def _checked_start(
    robot: Robot, values: Sequence[float], lower: Floats, upper: Floats, clearance: Clearance
) -> Floats:
    if len(values) != robot.joint_count:
        raise SettingError(
            f"--start has {len(values)} values. Give one for each of the {robot.joint_count} joints."
        )
    for name, value, low, high in zip(robot.joint_names, values, lower, upper, strict=True):
        # A joint without limits would take a pose in degrees for many turns.
        low, high = -4 * math.pi if math.isinf(low) else low, 4 * math.pi if math.isinf(high) else high
        if not low <= value <= high:
            raise SettingError(
                f"--start puts {name} at {value:g}, outside {low:.4g} to {high:.4g}. Give radians or metres."
            )
    start = np.array(values, dtype=float)
    if clearance.slack(start) < 0:
        raise SettingError(
            f"at --start, {clearance.describe_tightest(start)}. Change --start, --floor or --clearance."
        )
    return start


def _clear_start(lower: Floats, upper: Floats, turns: Flags, clearance: Clearance) -> Floats:
    """Return a clear pose near the middle of the ranges, in eighths of a turn, which are easy to jog to."""
    half = np.minimum((upper - lower) / 2, math.pi)
    middle = np.clip(0, lower + half, upper - half)
    random = np.random.default_rng(0)
    spread = np.linspace(0, 1, _START_TRIES)[:, None] * half
    step = np.where(turns, math.pi / 4, 0.05)
    poses = np.clip(
        np.round((middle + spread * random.uniform(-1, 1, spread.shape)) / step) * step, lower, upper
    )
    slack = clearance.slack(poses)
    if slack.max() <= 0:
        raise SettingError(
            f"no clear start pose was found: at best, {clearance.describe_tightest(poses[slack.argmax()])}. "
            "Check --floor (the arm must be on its +z side), --clearance and --tool, or give --start."
        )
    roomy = poses[slack >= slack.max() / 2]
    return np.asarray(roomy[np.abs(roomy - middle).sum(axis=1).argmin()] + 0.0)
