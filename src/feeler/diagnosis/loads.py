"""Findings on what the arm carries, and the windows with that allowed for."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feeler.diagnosis.account import Account
from feeler.diagnosis.carrying import ChangingLoad, find_changing_load
from feeler.diagnosis.fitting import Fitter
from feeler.diagnosis.hypotheses import Cause
from feeler.diagnosis.learned import is_learned_part
from feeler.diagnosis.torques import own_payload
from feeler.diagnosis.windows import Windows, thinned
from feeler.diagnosis.wording import toml_list
from feeler.logs.log import Finding
from feeler.robot.model import Robot

_LEAST_ERROR, _LEAST_SHARE = 0.025, 0.25  # Of the arm's moving mass, and of a declared change.
_FEWEST_WINDOWS = 5
_LISTED_SPANS = 3
_HEAVIEST, _USUAL_LOAD = 3.0, 30.0  # A payload beyond both is impossible: in the arm's mass, and [kg].
_DECLARE_ALL = "Declare all that the flange carries: the column replaces [payload] in the robot file."


class Loads(NamedTuple):
    """The result of `weigh`.

    Attributes:
        windows: A sample of the settled windows, with all that they were found to carry.
        changing: The finding on a load that comes and goes undeclared, if any.
        declared: The finding on a declared mass that is not the one carried, if any.
    """

    windows: Windows
    changing: list[Finding]
    declared: list[Finding]


def weigh(windows: Windows, robot: Robot, account: Account) -> Loads:
    """Find what the settled windows carry beyond what is known, reading them by `account`."""
    stretches = windows[windows.in_stretch]
    load = find_changing_load(stretches, robot, account)
    if load is None or _as_declared(load, stretches):
        windows, declared = _weigh_declared(windows, robot, account)
        return Loads(windows[windows.even], [], declared)
    learned = all(is_learned_part(robot, abs(span.mass)) for span in load.spans)
    return Loads(thinned(load.windows[load.windows.settled]), [] if learned else [_changing(load)], [])


def _as_declared(load: ChangingLoad, stretches: Windows) -> bool:
    """Tell whether a load comes and goes whenever the declared one does, which then has the wrong mass."""
    mass = stretches.payload[:, 0]
    heavy, held = mass > (mass.min() + mass.max()) / 2, load.windows.payload[:, 0] != mass
    return bool(heavy.any() and abs((heavy == held).mean() - 0.5) > 0.45)


def check_declared(windows: Windows, robot: Robot) -> tuple[Windows, list[Finding]]:
    """Return a finding if no such arm can carry the declared payload, and then the windows without it."""
    mass, moment, own = windows.payload[:, 0], windows.payload[:, 1:], own_payload(robot)
    heaviest = max(_HEAVIEST * robot.inertias[:, 3, 3].sum(), _USUAL_LOAD)
    far = np.linalg.norm(moment, axis=1) > np.abs(mass) * max(2 * robot.levers.max(), 1.0)
    wrong = ((mass < -0.5) | (mass > heaviest) | far) & (windows.payload != own).any(axis=1)
    if not wrong.any():
        return windows, []
    worst = np.argmax(np.abs(mass) * wrong)
    message = (
        f"the log declares a payload of {mass[worst]:.4g} kg at {toml_list(moment[worst] / mass[worst])} m, "
        f"which {robot.name} cannot carry. Give `payload_mass` in kilograms, and `payload_x`, `payload_y` "
        "and `payload_z` in metres."
    )
    return replace(windows, payload=np.tile(own, (len(mass), 1))), [Finding("declared_payload", message)]


def steady_load(cause: Cause, finding: Finding, robot: Robot, declares: bool) -> list[Finding]:
    """Return a `payload` finding as it holds for a learned part, or for a log that declares its payload."""
    extra = cause.after.payload[0]
    if is_learned_part(robot, extra):
        return []
    if not declares:
        return [finding]
    message = (
        f"the flange carries about {abs(extra):.2g} kg {'more' if extra > 0 else 'less'} than `payload_mass` "
        f"declares, all the time. {_DECLARE_ALL} If it is right, calibrate the robot."
    )
    return [replace(finding, message=message)]


def _weigh_declared(windows: Windows, robot: Robot, account: Account) -> tuple[Windows, list[Finding]]:
    """Hold the declared changes of mass against the efforts. What is always carried is left to `payload`."""
    mass = windows.payload[:, 0]
    if len(mass) < 2 * _FEWEST_WINDOWS:
        return windows, []
    light, heavy = np.sort(mass)[[_FEWEST_WINDOWS - 1, -_FEWEST_WINDOWS]]
    if heavy - light < 0.05:
        return windows, []
    fitter, shares = Fitter(windows, robot, in_time=True), (mass - light) / (heavy - light)
    change = fitter.any_payload(account, shares)
    change = change._replace(spreads=change.spreads * max(1, (heavy - light) / fitter.mass))
    solved = fitter.regress(replace(account, cable="room"), shared=[change], any_tool=True).solved
    body, error = solved.values[0, -4:], solved.errors[0, -4]
    windows = replace(windows, payload=windows.payload + np.outer(shares, body))
    if abs(body[0]) - 3 * error < max(_LEAST_ERROR * fitter.mass, _LEAST_SHARE * (heavy - light)):
        return windows, []
    message = (
        f"`payload_mass` changes by {heavy - light:.4g} kg, but by the efforts the load changes by about "
        f"{round(heavy - light + body[0], 1) + 0:g} kg. {_DECLARE_ALL}"
    )
    return windows, [Finding("declared_payload", message)]


def _changing(load: ChangingLoad) -> Finding:
    sizes = np.abs([span.mass for span in load.spans])
    size = (
        f"{abs(load.mass):.2g}"
        if sizes.max() < 1.5 * sizes.min()
        else f"{sizes.min():.2g} to {sizes.max():.2g}"
    )
    what = f"{size} kg carried" if load.mass > 0 else f"{size} kg of the payload missing"
    # In a long log, a span that is not whole was cut where the look at it ended.
    whole = [span for span in load.spans if span.whole]
    listed = (load.spans if len(load.spans) <= _LISTED_SPANS else whole or load.spans)[:_LISTED_SPANS]
    when = "from " + ", ".join(f"{_time(span.start)} to {_time(span.end)} s" for span in listed)
    if len(load.spans) > len(listed):
        when += f" and so on, {len(load.spans)} times in the {load.seconds:.0f} s that were looked at"
    remedy = (
        "declare all that the flange carries in the columns `payload_mass` and `payload_x`, `payload_y`, "
        f"`payload_z` (this load's centre is near {toml_list(load.com)} m), or learn it with "
        "`feeler calibrate FREE --task LOG`."
    )
    if load.sure:
        return Finding("changing_load", f"it looks like {what} {when}. To tell it from a touch, {remedy}")
    message = f"there may be {what} {when}; a steady vertical push looks the same. If it is a load, {remedy}"
    return Finding("changing_load", message, severity="note")


def _time(seconds: float) -> str:
    return f"{seconds:z.1f}".removesuffix(".0")
