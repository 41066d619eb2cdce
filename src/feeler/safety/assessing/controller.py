"""The limits to enter in the arm's own safety controller, so that it holds the arm to what was assessed."""

from typing import NamedTuple

import numpy as np

from feeler.arrays import Floats
from feeler.robot.kinematics import link_poses
from feeler.safety.assessing.retiming import SpeedProfile
from feeler.safety.cell import Cell
from feeler.safety.phases import worst_of_phases
from feeler.safety.stopping import braking
from feeler.safety.trajectory import Trajectory

_ARM_WITH_ELBOW = 5  # joints


class ControllerLimit(NamedTuple):
    """One setting, in the `unit` of most pendants.

    Attributes:
        force_limiting: For the retimed motion; None if there is none, or it does not need this setting.
        full_speed: For the programme as it is, behind a scanner or a curtain; None likewise.
    """

    name: str
    unit: str
    force_limiting: float | None
    full_speed: float | None


def controller_limits(
    cell: Cell, top_speed: float, profile: SpeedProfile | None, threshold: float | None
) -> tuple[ControllerLimit, ...]:
    """Return the highest values that each way of running the cell reaches, or relies on.

    Args:
        cell: With its programme.
        top_speed: Of the programme's fastest point [m/s].
        profile: The retimed motion, if one keeps the limits.
        threshold: The force at which the arm is taken to stop in a clamp [N], if one figure holds for all.
    """
    limited, full = {}, {}
    if profile:
        limited = _peaks(cell, profile.trajectory, float(profile.speed.max()))
        limited |= {("Force at which the arm stops", "N"): threshold} if threshold is not None else {}
    if cell.scanner or cell.curtain:
        full = _peaks(cell, cell.trajectory.refined(0.01), top_speed)
    if cell.scanner and 0 < cell.scanner.reduced_speed < top_speed:
        full["Reduced speed of every point", "mm/s"] = 1e3 * cell.scanner.reduced_speed
    keys = sorted(limited | full, key=lambda key: key[0].startswith("Joint"))
    return tuple(ControllerLimit(*key, limited.get(key), full.get(key)) for key in keys)


def _peaks(cell: Cell, motion: Trajectory, top_speed: float) -> dict[tuple[str, str], float]:
    robot, safety = cell.robot, worst_of_phases(cell.safety, cell.phases)
    poses, steps = link_poses(robot, motion.q), np.diff(motion.t)[:, None]

    def highest_rate(values: Floats) -> float:
        return float(np.linalg.norm(np.diff(values, axis=0) / steps, axis=1).max())

    tool = (poses[:, -1] @ robot.flange.transform @ (0, 0, safety.tool_length or 0.0, 1))[:, :3]
    moments = sum(link.mass * poses[:, place, :3] @ (*link.com, 1) for place, link in enumerate(robot.links))
    time, distance = map(float, braking(safety.deceleration, top_speed))
    peaks = {("Tool speed", "mm/s"): 1e3 * highest_rate(tool)}
    if robot.joint_count >= _ARM_WITH_ELBOW:
        elbow = robot.links.index(robot.driven_links[(robot.joint_count - 1) // 2])
        peaks["Elbow speed", "mm/s"] = 1e3 * highest_rate(poses[:, elbow, :3, 3])
    peaks["Momentum of links and load", "kg·m/s"] = highest_rate(moments + safety.load * tool)
    peaks["Braking time", "ms"], peaks["Braking distance", "mm"] = 1e3 * time, 1e3 * distance
    for joint, link in enumerate(robot.driven_links):
        scale, unit = (1e3, "mm") if link.type == "prismatic" else (180 / np.pi, "°")
        positions = scale * motion.q[:, [joint]]
        peaks[f"Joint {joint + 1}, lowest position", unit] = float(positions.min())
        peaks[f"Joint {joint + 1}, highest position", unit] = float(positions.max())
        peaks[f"Joint {joint + 1}, speed", f"{unit}/s"] = highest_rate(positions)
    return peaks
