"""What the signals show with no dynamics: wrong units of position, a wrong velocity, a dead effort."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from feeler.arrays import Flags, Floats
from feeler.diagnosis.map_draft import MapDraft, mendable
from feeler.diagnosis.windows import Windows
from feeler.diagnosis.wording import about_joints
from feeler.logs.log import Finding
from feeler.robot.model import Robot

_DEGREES = 180 / np.pi
_FASTEST = 10.0  # [rad/s or m/s], unless the robot's own limit is over half of it.
_LONGEST_SLIDE = 20.0  # [m]
_CLEAR_SPEED = 0.03  # [rad/s or m/s]
_FEWEST_WINDOWS = 5
_SPEED_TOLERANCE = 0.15
_LEAST_EFFORT = 1e-6  # [A, N·m or N]
_CLOCK_UNITS = {1e3: "ms", 1e6: "us", 1e9: "ns"}
_SPEED_UNITS = {_DEGREES: "deg/s", 30 / np.pi: "rpm", 1e3: "mrad/s or mm/s"}


def check_positions(windows: Windows, robot: Robot) -> tuple[Windows, list[Finding]]:
    """Return the windows with positions in rad and m, and a finding if they were not."""
    links = robot.driven_links
    turns = np.array([link.type == "revolute" for link in links])
    # Many URDFs state too narrow limits, so nothing within a turn counts against a joint.
    stated = np.array([max(abs(link.lower or 0), abs(link.upper or 0)) for link in links])
    reach = np.where(
        turns, np.maximum(stated, 2 * np.pi) + 1, np.where(stated, 2 * stated + 1, _LONGEST_SLIDE)
    )
    far = (np.abs(windows.q) > reach).mean(axis=0) > 0.1
    top_speed = np.array([max(_FASTEST, 2 * (link.max_speed or 0)) for link in links])
    fast = (np.abs(windows.dq) > top_speed).sum(axis=0) > max(2, 0.05 * len(windows))
    # A joint with no limits may have wound up, and so may an arm's last one, whatever its URDF says.
    endless = turns & ((stated == 0) | (np.arange(len(links)) == len(links) - 1))
    wrong = (far & ~endless) | (fast & (far | ~endless))
    if (far & turns).sum() > max(2, turns.sum() / 2):
        wrong |= far & turns
    if (wrong & turns).any() and ((far | fast) & turns).sum() >= min(2, turns.sum()):
        wrong |= turns  # The others are near zero, in the same unit.
    unit_size = np.where(wrong, np.where(turns, _DEGREES, 1e3), 1.0)
    # Angles that are too large even for degrees are in a finer unit.
    if is_finer := bool(
        ((np.abs(windows.q) > reach * unit_size).mean(axis=0) > 0.1)[wrong & turns & ~endless].any()
    ):
        unit_size[wrong] = 1e3
    q, dq, ddq = (values / unit_size for values in (windows.q, windows.dq, windows.ddq))
    # The velocity may share the wrong unit, which is no second mistake.
    raw, mended = (np.nansum(np.abs(windows.logged_dq - slope)[:, wrong]) for slope in (windows.dq, dq))
    speed_size = unit_size if raw < mended else np.ones_like(unit_size)
    findings: list[Finding] = []
    for kind, joints in (("degrees", wrong & turns), ("millimetres", wrong & ~turns)):
        if joints.any():
            largest, is_sure = np.abs(windows.q[:, joints]).max(), not (is_finer and kind == "degrees")
            message = f"the position of {{joints}} looks like {kind}: it reaches {largest:.4g}. {{remedy}}"
            if not is_sure:
                message = (
                    f"the position of {{joints}} reaches {largest:.4g}, too much even for degrees. For "
                    "encoder counts, give `scale` and `offset` under [position]. It may be in milliradians: "
                    "{remedy}"
                )
            undo = partial(_divide, np.where(joints, unit_size, 1.0), np.where(joints, speed_size, 1.0))
            findings.append(
                mendable(about_joints(kind, message, robot, np.flatnonzero(joints)), undo, is_sure)
            )
    logged, rows = windows.logged_dq / speed_size, windows.row_speeds / speed_size
    return replace(windows, q=q, dq=dq, ddq=ddq, logged_dq=logged, row_speeds=rows), findings


def _divide(position_size: Floats, speed_size: Floats, draft: MapDraft) -> None:
    for table, size in zip(draft.motion, (position_size, speed_size), strict=False):
        draft.multiply(table, 1 / size)


def check_velocity(windows: Windows, robot: Robot) -> tuple[Windows, list[Finding]]:
    """Hold the logged velocity against the positions' slope. If the clock is at fault, mend the windows."""
    known = windows[np.isfinite(windows.logged_dq.sum(axis=1))]
    slope, logged = known.dq, known.logged_dq
    clear = (np.abs(slope) > _CLEAR_SPEED) | (np.abs(logged) > _DEGREES * _CLEAR_SPEED)
    clear |= (np.abs(logged) > _CLEAR_SPEED) & (np.abs(logged) > 100 * np.abs(slope))
    compared = np.flatnonzero(clear.sum(axis=0) >= _FEWEST_WINDOWS).tolist()
    wrong = [j for j in compared if not _agree(logged[clear[:, j], j], slope[clear[:, j], j])]
    if not wrong:
        return windows, []
    rows = clear & np.isin(np.arange(robot.joint_count), wrong)
    ratio = float(np.median(np.nan_to_num(logged[rows] / slope[rows], posinf=0, neginf=0)))
    scaled = ratio != 0 and _agree(logged[rows], ratio * slope[rows])
    everywhere = scaled and len(wrong) == len(compared)
    # With a clock in ms the rows seem seconds apart; with a velocity in mrad/s they do not.
    if everywhere and (ticks := _near(ratio, _CLOCK_UNITS)) and np.median(known.seconds) > 2:
        message = (
            f"the time looks like {_CLOCK_UNITS[ticks]}, not seconds: the velocity is {ratio:.3g} times the "
            "slope of the position. {remedy}"
        )
        mended = replace(windows, dq=windows.dq * ticks, ddq=windows.ddq * ticks**2)
        mended = replace(mended, seconds=windows.seconds / ticks, row_times=windows.row_times / ticks)
        return mended, [mendable(Finding("time_unit", message), lambda draft: draft.multiply_time(1 / ticks))]
    # A joint that hardly moves shares the others' unit.
    alike = np.full(robot.joint_count, everywhere) | np.isin(np.arange(robot.joint_count), wrong)
    undo: Callable[[MapDraft], None] = MapDraft.leave_out_velocity
    is_sure = True
    if not logged[rows].any():
        cause = "is zero while the position changes, so have feeler derive it."
    elif scaled and (size := _near(ratio, _SPEED_UNITS)):
        cause = f"looks like {_SPEED_UNITS[size]}."
        undo = partial(MapDraft.multiply, table="velocity", factors=np.where(alike, 1 / size, 1.0))
    elif scaled and _near(ratio, [-1.0]):
        cause = "has the opposite sign to the slope of the position."
        signs = np.where(np.isin(np.arange(robot.joint_count), wrong), -1.0, 1.0)
        undo = partial(MapDraft.multiply, table="velocity", factors=signs)
    elif sources := _sources(logged, slope, clear, wrong):
        cause = f"is that of joint {', '.join(str(source + 1) for source in sources)}."
        order = [
            dict(zip(sources, wrong, strict=True)).get(joint, joint) for joint in range(robot.joint_count)
        ]
        undo = partial(MapDraft.reorder, table="velocity", order=order)
    elif scaled:
        doubted = "the clock's rate and the position's unit" if everywhere else "the position's unit"
        cause = (
            f"is {ratio:.3g} times the slope of the position. Check {doubted}. Or the velocity may be wrong:"
        )
        is_sure = False
    else:
        cause = "does not follow the slope of the position, so have feeler derive it."
    finding = about_joints(
        "velocity_mismatch", f"the velocity of {{joints}} {cause} {{remedy}}", robot, wrong
    )
    return windows, [mendable(finding, undo, is_sure)]


def _agree(logged: Floats, slope: Floats) -> bool:
    return bool((np.abs(logged - slope) <= _SPEED_TOLERANCE * np.abs(slope)).mean() > 0.5)


def _near(ratio: float, sizes: Iterable[float]) -> float | None:
    return next((size for size in sizes if abs(ratio / size - 1) < _SPEED_TOLERANCE), None)


def _sources(logged: Floats, slope: Floats, clear: Flags, wrong: list[int]) -> list[int]:
    """Return the joints whose slopes the wrong velocities follow, if each follows another."""
    sources = [
        next((k for k in wrong if _agree(logged[clear[:, k], j], slope[clear[:, k], k])), -1) for j in wrong
    ]
    return sources if sorted(sources) == wrong else []


def check_effort(windows: Windows, robot: Robot) -> list[Finding]:
    """Return a finding for the joints whose effort never changes, or is all but zero, though they move."""
    moves = (np.abs(windows.dq) > _CLEAR_SPEED).sum(axis=0) >= _FEWEST_WINDOWS
    largest = np.abs(windows.effort).max(axis=0)
    constant, tiny = np.ptp(windows.effort, axis=0) <= 1e-12 * largest, largest < _LEAST_EFFORT
    if not (moves & (constant | tiny)).any():
        return []
    dead = constant | tiny
    how = "never changes" if constant[dead].all() else "is all but zero"
    return [no_effort(f"{how} while the arm moves", robot, np.flatnonzero(dead))]


def no_effort(how: str, robot: Robot, joints: Iterable[int]) -> Finding:
    """Return the finding for joints, counted from 0, whose effort tells nothing, and `how` that shows."""
    message = (
        f"the effort of {{joints}} {how}, so no touch shows there. "
        "Record a topic or column that has the measured current or torque."
    )
    return about_joints("no_effort", message, robot, joints)
