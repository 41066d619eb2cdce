"""What a calibration has learned of the work, in words."""

import numpy as np

from feeler.robot.kinematics import flange_pose
from feeler.robot.model import Robot
from feeler.robot.work import LearnedTask, Stretch


def work_in_words(robot: Robot) -> list[str]:
    """Return lines on the loads that depend on the pose, and on each task."""
    lines = [pose_loads_in_words(robot)] if robot.pose_loads else []
    for task in robot.tasks:
        lines += [task_in_words(task), *(f"  It {load}." for load in loads_in_words(robot, task))]
    return lines


def pose_loads_in_words(robot: Robot) -> str:
    """Return a sentence on a robot's `pose_loads`."""
    assert robot.pose_loads is not None
    spread = np.array(robot.pose_loads.spread)
    strongest = np.flatnonzero(spread > 0.3 * spread.max())
    sizes = ", ".join(f"{spread[joint]:.2g} N·m on joint {joint + 1}" for joint in strongest)
    return f"A load that depends on the pose, such as a cable, is learned. It varies by {sizes}."


def task_in_words(task: LearnedTask) -> str:
    """Return a sentence on a task's cycle, and on the smallest force felt along it."""
    path, stays = task.path, np.diff(task.times)
    typical = np.quantile(path.smallest_force, 0.5, weights=stays, method="inverted_cdf")
    worst = path.smallest_force.argmax()
    return (
        f"Task '{task.name}' is learned from {task.cycles:g} cycles of about {task.seconds:.1f} s. A slow "
        f"push on the tool is felt from {typical:.0f} N as a median, and from "
        f"{path.smallest_force[worst]:.0f} N at the worst place, {path.t[worst]:.1f} s into the cycle."
    )


def loads_in_words(robot: Robot, task: LearnedTask) -> list[str]:
    """Return what the arm does along a task, in the order of its cycle."""
    path, times = task.path, task.times

    def place(node: int, time: float) -> str:
        point = ", ".join(f"{part:z.2f}" for part in flange_pose(robot, path.q[node])[:3, 3])
        return f"{time:.1f} s (flange at {point} m)"

    def span(own: Stretch) -> str:
        start, end = times[own.first], times[own.last + 1]
        words = f"from {place(own.first, start)} to {place(own.last, end)}"
        return f"{words} of the next cycle" if end < start else words

    loads = [
        (part.first, f"carries {part.mass:.2f} ± {part.spread:.2f} kg {span(part)}")
        for part in task.parts
        if part.mass
    ]
    for force in task.forces:
        size = f"{force.force:.0f} ± {force.spread:.0f} N"
        loads.append((force.first, f"presses with {size} {span(force)}; over {force.limit:.0f} N is a touch"))
    return [words for _, words in sorted(loads)] or ["carries no part and meets no force"]
