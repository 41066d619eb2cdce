"""The live page of a running station, and what it is sent several times a second."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from feeler.detection.results import Event
from feeler.live.news import in_words, time_of_day
from feeler.live.update import Line, Status
from feeler.people.outline import outline
from feeler.report.arm_drawing import arm_data
from feeler.report.page import render_page, torque_unit
from feeler.robot.geometry import upright_rotation
from feeler.robot.model import Robot
from feeler.robot.stand_ins import wrap_links

TOUCH_SHOWN = 5.0
"""For so long [s] after its end, a touch stays on the arm."""


def live_page(robot: Robot, source: str) -> str:
    """Return the page, which asks for `status` by itself."""
    joints = [(link.joint, torque_unit(link)) for link in robot.driven_links]
    capsules = [
        {"link": one.link, "ends": one.ends, "radius": one.radius} for one in wrap_links(robot, None)[0]
    ]
    arm = arm_data(robot) | {"link_names": [link.name for link in robot.links], "capsules": capsules}
    arm["upright"] = np.pad(upright_rotation(robot.gravity), ((0, 0), (0, 1)))
    subject = f"{robot.name} at {source}. This page is for looking only."
    return render_page("live.html", title="live", subject=subject, joints=joints, arm=arm)


def live_status(
    status: Status, lines: Iterable[Line], touch: Event | None, touch_age: float
) -> dict[str, Any]:
    """Return what the page shows, for JSON. `touch` is the last one, which was felt `touch_age` [s] ago."""
    update, permit = status.update, status.permit
    shown: dict[str, Any] = {key: getattr(permit, key) for key in ("speed", "limit", "reason", "needs_reset")}
    shown |= {"state": status.state, "heartbeat": status.heartbeat, "q": _numbers(status.q)}
    shown["fault"] = update.fault.message if update and update.fault else None
    shown["residuals"] = shown["smallest_force"] = shown["touch"] = None
    if update and update.thresholds and status.state != "fault":
        shown["residuals"] = _numbers(np.column_stack([update.reading.low_pass, *update.thresholds]))
        shown["smallest_force"] = _numbers(update.reading.smallest_force)
    if touch and touch_age < TOUCH_SHOWN:
        keys = ("kind", "joint", "link", "candidates", "point_in_link", "force_in_link")
        shown["touch"] = {key: getattr(touch, key) for key in keys} | {"age": touch_age}
    bodies = {name: outline(pose) for name, pose in permit.people.items()}
    shown["people"] = [
        {"name": name, "ends": _numbers(body.ends), "radii": _numbers(body.radii)}
        for name, body in bodies.items()
    ]
    shown["events"] = [
        {"time": time_of_day(line), "kind": line.get("state", line["kind"]), "text": words[1]}
        for line in lines
        if (words := in_words(line))
    ]
    return shown


def _numbers(values: Any) -> Any:
    """Return numbers to a thousandth; None if any is not finite."""
    rounded = np.round(np.asarray(math.nan if values is None else values, dtype=float), 3)
    return rounded.tolist() if np.isfinite(rounded).all() else None
