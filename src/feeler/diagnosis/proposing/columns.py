"""Which columns of a table are an arm's positions, velocities and efforts.

Each group of columns that could be the positions is put through the arm's dynamics, and each other group is
held against the torques that come out. Headings, noise and the order of the columns settle the rest.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feeler.arrays import Flags, Floats
from feeler.diagnosis.proposing.survey import Trends
from feeler.diagnosis.torques import rigid_torques
from feeler.logs.units import JOINT_UNITS, joint_units, split_unit, unit_size
from feeler.robot.model import Robot
from feeler.stages.defaults import force_unit

Group = tuple[int, ...]
"""A column for each joint, counted from 0."""

_STRIDES = range(1, 7)  # A log may give all signals of one joint, and then those of the next.
_SLIDE_UNITS = {"rad": "m", "deg": "mm", "mrad": "mm"}
_MOST_SCATTER, _LEAST_RANGE, _CLEAR_SPEED, _FASTEST = 4e-3, 0.02, 0.01, 10.0  # [rad], [rad/s]
_RARE_UNIT = 0.3
_WORDS = {
    "position": r"pos|ang|state|theta|(^|[^a-z])(q|j|a|axis|joint)([^a-z]|$)",
    "velocity": r"vel|speed|qd|dq|omega|rpm",
    "current": r"curr?|amp|(^|[^a-z])iq?([^a-z]|$)",
    "torque": r"tau|torq|trq|moment",
    "effort": r"eff|load",
    "other": r"target|cmd|command|des|ref|set|goal|action|ext|tcp|pose|temp|volt|accel|ddq|qdd|_d([^a-z]|$)",
}
# What each sign adds to a score, of which a perfect fit to the dynamics gives 1.
_NAMED, _NOISY, _HAS_VELOCITY, _ALIGNED, _AFTER_CLOCK, _UNEVEN, _FURTHER = (
    0.3,
    0.35,
    0.25,
    0.15,
    0.1,
    0.2,
    0.03,
)


class Layout(NamedTuple):
    """One way to read a table.

    Attributes:
        units: Of the positions, for each joint.
        velocity_ratio: The velocity over the slope of the position, both as logged.
        fit: The share of the efforts that the dynamics explain, with a free gain for each joint.
        moving: The share of the joints that move.
    """

    position: Group
    units: tuple[str, ...]
    velocity: Group | None
    velocity_ratio: float
    effort: Group
    fit: float
    moving: float
    score: float


def named_as(names: Sequence[str], group: Group) -> set[str]:
    """Return what the headings of a group say that it holds: among the signals, "effort", and "other"."""
    name, unit = split_unit(names[group[0]])
    by_unit = {key for key in _WORDS if unit and unit_size(unit, JOINT_UNITS.get(key, ({},))[0])}
    said = {key for key, words in _WORDS.items() if re.search(words, name, re.IGNORECASE)}
    return (by_unit or (said - {"position"} or said)) | (said & {"other"})


def layouts(
    trends: Trends,
    names: Sequence[str],
    clock: int | None,
    robot: Robot,
    position: Group | None,
    effort: Group | None,
) -> list[Layout]:
    """Return the ways to read a table, best first. `position` and `effort` are the user's answers, if any."""
    groups = [one for one in _groups(names, robot) if clock not in one and trends.mean[:, one].any()]
    found = [
        layout
        for own in ([position] if position else groups)
        for units in _units(own, names, trends, robot, is_given=bool(position))
        for layout in _with_efforts(own, units, groups, effort, trends, names, clock, robot)
    ]
    return sorted(found, key=lambda layout: -layout.score)


def _groups(names: Sequence[str], robot: Robot) -> list[Group]:
    """Return the columns whose names differ only in the joint, or else all evenly spaced ones."""
    count = robot.joint_count
    families: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for place, name in enumerate(names):
        for joint, own in enumerate(robot.joint_names):
            if match := re.search(rf"{re.escape(own)}(?!\d)", name):
                families[name[: match.start()], f"|{name[match.end() :]}"][joint] = place
        for match in re.finditer(r"\d{1,3}", name):
            families[name[: match.start()], name[match.end() :]][int(match[0])] = place
    # Columns beyond the arm's are a gripper's.
    whole = {
        tuple(one[key] for key in sorted(one)[:count])
        for one in families.values()
        if count <= len(one) <= count + 2
    }
    # Headings that count too few joints throughout are another arm's.
    if len(whole) > 1 or sum(len(one) for one in families.values() if 3 < len(one) < count) > 0.8 * len(
        names
    ):
        return sorted(whole)
    spaced = (
        range(start, start + count * stride, stride) for stride in _STRIDES for start in range(len(names))
    )
    return sorted({tuple(one) for one in spaced if one[-1] < len(names)})


def _sizes(units: Sequence[str], robot: Robot) -> Floats:
    links = robot.driven_links
    return np.array(
        [
            unit_size(unit, joint_units("position", link)) or np.nan
            for unit, link in zip(units, links, strict=True)
        ]
    )


def _units(
    group: Group, names: Sequence[str], trends: Trends, robot: Robot, is_given: bool
) -> Iterator[tuple[str, ...]]:
    """Yield the coarsest unit in which the columns could be this arm's positions, if there is one."""
    slides = [link.type == "prismatic" for link in robot.driven_links]
    options = [tuple(_SLIDE_UNITS[unit] if slide else unit for slide in slides) for unit in _SLIDE_UNITS]
    stated = tuple(split_unit(names[place])[1] for place in group)
    for units in [stated] if np.isfinite(_sizes(stated, robot)).all() else options:
        q, dq, scatter = (
            part[..., group] / _sizes(units, robot) for part in (trends.mean, trends.slope, trends.scatter)
        )
        # The last joint may have wound up.
        is_in_reach = np.quantile(np.abs(q[:, : max(len(group) - 1, 1)]), 0.95) < 2 * np.pi + 0.5
        if is_in_reach and np.quantile(np.abs(dq).max(axis=1), 0.95) < _FASTEST:
            if is_given or (scatter.max() < _MOST_SCATTER and np.ptp(q, axis=0).max() > _LEAST_RANGE):
                yield units
            return


def _with_efforts(
    position: Group,
    units: tuple[str, ...],
    groups: list[Group],
    given: Group | None,
    trends: Trends,
    names: Sequence[str],
    clock: int | None,
    robot: Robot,
) -> Iterator[Layout]:
    q, dq, ddq = (part[:, position] / _sizes(units, robot) for part in trends[:3])
    moves = np.abs(dq).max(axis=0) > 3 * _CLEAR_SPEED
    moves = moves if moves.any() else np.abs(dq).max(axis=0) == np.abs(dq).max()
    others = [
        one
        for one in groups
        if not set(one) & set(position) and (any(names) or _stride(one) == _stride(position))
    ]
    speeds = {one: match for one in others if (match := _as_velocity(trends, position, one, moves))}
    velocity = min(
        speeds, key=lambda one: ("other" in named_as(names, one), speeds[one][0] > 0.05, one), default=None
    )
    fits, expected = _fits(trends.mean, q, dq, ddq, robot)
    sizes, joints = np.sqrt((trends.mean**2).mean(axis=0)), np.arange(len(position))
    said = named_as(names, position)
    base = _NAMED * (("position" in said) - bool(said - {"position"})) + _HAS_VELOCITY * bool(velocity)
    base += _AFTER_CLOCK * (position[0] == (-1 if clock is None else clock) + 1) - _FURTHER * position[
        0
    ] / len(position)
    base -= _RARE_UNIT * ("mrad" in units)
    for effort in (
        [given] if given else [one for one in others if not any(set(one) & set(own) for own in speeds)]
    ):
        said, fit = named_as(names, effort), float(fits[joints, effort].mean())
        is_effort = bool(said & {"current", "torque", "effort"})
        score = base + fit + _NAMED * (is_effort - ("other" in said) - (bool(said) and not is_effort))
        score += _NOISY * trends.noisy[list(effort)].mean() - _FURTHER * effort[0] / len(effort)
        score += _ALIGNED * (_stride(effort) > 1 or (effort[0] - position[0]) % len(effort) == 0)
        # The joints' gains are alike within a small factor.
        score -= _UNEVEN * np.std(
            np.log(
                sizes[list(effort)] / expected + 1e-4 * sizes[list(effort)].max() / expected.max() + 1e-300
            )
        )
        ratio = speeds[velocity][1] if velocity else 0.0
        yield Layout(position, units, velocity, ratio, effort, fit, float(moves.mean()), float(score))


def _stride(group: Group) -> int:
    return group[1] - group[0] if len(group) > 1 else 1


def _as_velocity(trends: Trends, position: Group, group: Group, moves: Flags) -> tuple[float, float] | None:
    """Return the error and the ratio by which a group follows the positions' slope, if it does."""
    slope, logged = trends.slope[:, position][:, moves], trends.mean[:, group][:, moves]
    clear = np.abs(slope) > 0.2 * np.abs(slope).max(axis=0)
    if not clear.any() or not (ratio := float(np.median(np.abs(logged[clear] / slope[clear])))):
        return None
    # A wrong sign or a lag is left to `check`, which names it.
    errors = np.abs(np.abs(logged) - ratio * np.abs(slope)).sum(axis=0) / (ratio * np.abs(slope).sum(axis=0))
    is_still = (
        np.abs(trends.mean[:, group][:, ~moves]).mean() < 0.2 * np.abs(logged).mean()
        if not moves.all()
        else True
    )
    # At one constant speed, any constant column would do.
    variety = np.abs(np.abs(slope) / np.abs(slope).mean(axis=0) - 1).mean(axis=0)
    is_followed = np.median(errors) < min(0.2, 0.5 * np.median(variety) - 0.03)
    return (float(errors.mean()), ratio) if is_followed and is_still else None


def _fits(columns: Floats, q: Floats, dq: Floats, ddq: Floats, robot: Robot) -> tuple[Floats, Floats]:
    """Return the share (joints, columns) that each joint explains, and each joint's usual torque [N·m]."""
    rigid, direction = sum(rigid_torques(robot, q, dq, ddq)), np.tanh(dq / _CLEAR_SPEED)
    design = np.stack([rigid, direction, dq, ddq], axis=-1).swapaxes(0, 1)
    left = np.abs(columns - design @ (np.linalg.pinv(design, 1e-4) @ columns)).mean(axis=1)
    friction = force_unit(robot) * (0.5 + 2 * np.abs(direction).mean(axis=0))
    expected = np.hypot(np.sqrt(np.mean(np.square(rigid), axis=0)), friction)
    return np.clip(1 - (left + 1e-300) / (np.abs(columns).mean(axis=0) + 1e-300), 0, 1), expected
