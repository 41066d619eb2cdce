"""An excitation motion as a program for a robot: URScript, or a ROS 2 `JointTrajectory` and its player."""

import json
import math
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from feeler.arrays import Floats
from feeler.calibration.excitation import Excitation
from feeler.calibration.way_back import Move
from feeler.errors import SettingError
from feeler.robot.model import Robot

SLOW = 0.1
"""The speed [rad/s] of the moves to and from where the arm stood, which are not checked."""

_SERVO_TIME = 0.008  # [s]; a whole number of cycles on every UR.


def check_is_ur(robot: Robot) -> None:
    """Raise `SettingError` unless an arm could be a UR."""
    if [link.type for link in robot.driven_links] != ["revolute"] * 6:
        raise SettingError(f"URScript is for a UR's six turning joints, which {robot.name} does not have.")


def urscript(motion: Excitation) -> str:
    """Return a program that plays the motion's own spline. It is up to 3 % slower, for whole cycles."""
    points = motion.control_points
    lines = [f"  play({_listed(point)})" for point in points[3:]]
    lines.append("  stopj(2.0)")
    lines += [f"  movej({_listed(move.q)}, t={move.seconds:.2f})" for move in _way_back(motion)]
    steps = math.ceil(motion.t[-1] / (len(points) - 3) / _SERVO_TIME)
    values = {"start": _listed(points[0]), "steps": steps, "servo_time": _SERVO_TIME, "slow": SLOW}
    return Template(_source("excite.script")).substitute(values, motion="\n".join(lines))


def joint_trajectory(robot: Robot, motion: Excitation) -> str:
    """Return the motion and the way back as a `JointTrajectory`, with its fields in JSON."""
    rows, rest = list(zip(*motion.at_knots(), strict=True)), np.zeros(robot.joint_count)
    for move in _way_back(motion):
        rows.append((rows[-1][0] + move.seconds, move.q, rest, rest))
    points = ",\n".join(f"  {json.dumps(_point(*row))}" for row in rows)
    return f'{{"joint_names": {json.dumps(robot.joint_names)}, "points": [\n{points}\n]}}\n'


def ros_player() -> str:
    """Return a Python program that plays the trajectory in the file of its own name, with only `rclpy`."""
    return Template(_source("player.py.txt")).substitute(slow=SLOW)


def _way_back(motion: Excitation) -> tuple[Move, ...]:
    if motion.way_back is None:
        raise SettingError("no clear way back to the start was found. Try another --seed.")
    return motion.way_back


def _point(t: float, *signals: Floats) -> dict[str, Any]:
    seconds, rest = divmod(round(1e9 * t), 10**9)
    values = (one.round(9).tolist() for one in signals)
    named = dict(zip(("positions", "velocities", "accelerations"), values, strict=True))
    return named | {"time_from_start": {"sec": seconds, "nanosec": rest}}


def _listed(values: Floats) -> str:
    return f"[{', '.join(f'{value:.6f}' for value in values)}]"


def _source(name: str) -> str:
    return (files("feeler.calibration") / "templates" / name).read_text(encoding="utf-8")
