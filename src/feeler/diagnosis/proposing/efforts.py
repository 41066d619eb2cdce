"""Whether an effort is current or torque, and the torque constants, by its size against the arm's weight."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from feeler.arrays import Flags, Floats
from feeler.diagnosis.account import Account
from feeler.diagnosis.causes import explain
from feeler.diagnosis.check import on_drives
from feeler.diagnosis.evidence import GRAVITY, OWN, Columns
from feeler.diagnosis.fitting import Fitter
from feeler.diagnosis.hypotheses import MANY_OBSERVATIONS
from feeler.diagnosis.proposing.suggestions import Certainty, Suggestion
from feeler.diagnosis.sampler import Sampler
from feeler.diagnosis.torques import own_payload
from feeler.diagnosis.wording import name_joints, toml_list
from feeler.logs.log import Log
from feeler.robot.model import Robot

_WORST_ERROR = 0.15
_LEAST_RANGE = 0.05  # [rad or m]
_LEAST_WEIGHT = 0.3  # In small torques.
_LIGHTEST_TOOL = 0.03  # Of the moving mass.
_ROUNDS = 6
_NEAR_ONE = 1.4
_GEARED = (2.5, 400.0)  # [N·m/A]


class Gains(NamedTuple):
    """The torque that one unit of the effort gives.

    Attributes:
        values: (joints,) [N·m].
        is_weighed: (joints,), where the arm's weight fixes the value. Elsewhere only friction hints at it.
        is_signed: (joints,), where weight or friction fixes at least its sign.
        payload: (4,), the mass [kg] and first moment [kg·m] on the flange, beyond the robot's own.
        fits: Whether the model fits with them, and some are weighed.
        cost: Compares the robots for one log: the lower, the likelier.
    """

    values: Floats
    is_weighed: Flags
    is_signed: Flags
    payload: Floats
    fits: bool
    cost: float

    @property
    def usual(self) -> float:
        """The median size of those that are weighed, or else of the best known."""
        known = next(flags for flags in (self.is_weighed, self.is_signed, self.values != 0) if flags.any())
        return float(np.median(np.abs(self.values[known])))


def weigh_efforts(chunks: Iterable[Log], robot: Robot) -> Gains | None:
    """Return the gains of a log's effort, whatever it is called; None if they cannot be measured."""
    robot = robot.replace(drives=dict(robot.drives) | {"torque_constant": None})
    sampler = Sampler(robot)
    with np.errstate(all="ignore"):
        for chunk in chunks:
            sampler.add(chunk)
        windows = on_drives(sampler.windows(), robot, is_current=True)
        windows = windows[windows.even & windows.settled]
        if not len(windows) or len(robot.massless_links) > robot.joint_count / 2 or not windows.effort.any():
            return None
        fitter = Fitter(windows, robot)
        explanation = explain(fitter, is_current=True)
        account, errors = _with_any_tool(fitter, explanation.account)
        weights = (
            fitter.terms(account).columns[..., GRAVITY] + fitter.payload_weights(account) @ account.payload
        )
        fits = fitter.fit(account).misfit.max() < 1
    is_weighed = (errors < _WORST_ERROR) & (weights.std(axis=1) > _LEAST_WEIGHT * fitter.scale)
    is_signed = (np.abs(weights).mean(axis=1) > 3 * fitter.scale) | (np.ptp(windows.q, axis=0) > _LEAST_RANGE)
    fits = bool(fits and is_weighed.any())
    return Gains(
        np.array(account.gains), is_weighed, is_signed, np.array(account.payload), fits, explanation.cost
    )


def _with_any_tool(fitter: Fitter, account: Account) -> tuple[Account, Floats]:
    """Return the account with gains and tool fitted together, if a tool shows, and the gains' errors."""
    with_tool = account
    for _ in range(_ROUNDS):
        rigid = fitter.rigid_torque(with_tool)
        gain = Columns(rigid[..., None], np.ones((len(rigid), 1)))
        solved = fitter.regress(with_tool, [gain], any_tool=True).solved
        factors, errors = 1 + solved.values[:, OWN], solved.errors[:, OWN]
        gains = with_tool.gains / np.where(errors < 0.3 * factors, factors, 1.0)
        payload = with_tool.payload + solved.values[0, -4:] / np.median(factors)
        with_tool = replace(with_tool, gains=tuple(gains.tolist()), payload=tuple(payload.tolist()))
    least = max(3 * solved.errors[0, -4], _LIGHTEST_TOOL * fitter.mass)
    if fitter.observations > MANY_OBSERVATIONS and least < with_tool.payload[0] < fitter.mass:
        return with_tool, errors
    return account, fitter.fit(account, "gains").errors


def tell_effort(gains: Gains | None, robot: Robot, said: str | None) -> tuple[str, float, Suggestion]:
    """Return "current" or "torque", the effort's SI value per logged unit, and the suggestion for both.

    `said` is the kind that the log's headings or the robot file suggest.
    """
    if gains is None:
        reason = "The log or the robot's masses tell too little to measure it. If it is wrong, give --effort."
        return (
            said or "current",
            1.0,
            Suggestion("effort", said or "current", "likely" if said else "a guess", reason),
        )
    usual, kind, unit = gains.usual, None, 1.0
    known = np.median(np.abs(robot.torque_per_ampere())) if robot.drives.torque_constant else None
    for unit in (1.0, 1e-3):
        is_torque = 1 / _NEAR_ONE < usual / unit < _NEAR_ONE
        is_current = (
            1 / _NEAR_ONE < usual / unit / known < _NEAR_ONE
            if known
            else _GEARED[0] < usual / unit < _GEARED[1]
        )
        if is_torque or is_current:
            kind = (
                said
                if said == "current" or (is_torque and is_current)
                else "torque"
                if is_torque
                else "current"
            )
            break
    measured = f"One unit of it gives about {usual:.3g} N·m."
    if kind is None:
        kind, unit = said or "current", 1.0
        reason = (
            f"{measured} That suits no usual unit, so it may be raw counts. If it is wrong, give --effort."
        )
        return kind, unit, Suggestion("effort", kind, "likely" if said else "a guess", reason)
    value = {"current": ("current, in A", "current, in mA"), "torque": ("torque, in Nm", "torque, in mNm")}[
        kind
    ][unit < 1]
    certainty: Certainty = "sure" if gains.fits and unit == 1 and kind == said else "likely"
    if said not in (None, kind) or not (gains.fits or said):
        certainty = "a guess"
    if unit < 1 and kind == "current" and not known:
        measured += " Raw counts look the same, and the torque constants then hold their scale."
    if said not in (None, kind):
        measured += f" It is called {said}, which does not fit."
    return (
        kind,
        unit,
        Suggestion(
            "effort", value, certainty, measured + " If it is wrong, give --effort." * (certainty != "sure")
        ),
    )


def torque_constants(gains: Gains, unit: float, robot: Robot) -> tuple[list[float], Suggestion]:
    """Return the motors' torque constants [N·m/A] for a current with `unit` amperes to the logged one."""
    values, weighed = gains.values / unit, np.flatnonzero(gains.is_weighed)
    unweighed = np.flatnonzero(~gains.is_weighed)
    for joint in unweighed:
        alike = [
            other for other in weighed if robot.driven_links[other].type == robot.driven_links[joint].type
        ]
        nearest = min(alike, key=lambda other: abs(other - joint), default=None)
        size = gains.usual / unit if nearest is None else abs(values[nearest])
        values[joint] = np.copysign(size, values[joint] if gains.is_signed[joint] else 1)
    constants = [float(f"{value:.3g}") for value in values / robot.drives.ratios]
    reason = "They are measured against the link masses, and are only as right as those."
    if len(unweighed):
        reason += f" Too little weight shows on {name_joints(robot, unweighed)}, so there it is a guess."
    certainty: Certainty = "likely" if gains.fits else "a guess"
    return constants, Suggestion("torque constants", f"{toml_list(constants, 8)} N·m/A", certainty, reason)


def unknown_tool(gains: Gains, robot: Robot) -> tuple[dict[str, Any], Suggestion] | None:
    """Return the [payload] that goes with the gains, if the flange carries more than the robot says."""
    if gains.payload[0] <= 0:
        return None
    mass, *moment = gains.payload + own_payload(robot)
    payload = {"mass": float(f"{mass:.2g}"), "com": [round(float(part / mass), 2) + 0 for part in moment]}
    reason = (
        "The flange seems to carry it. If you know its mass, put that in: the torque constants depend on it."
    )
    return payload, Suggestion("payload", f"{payload['mass']:g} kg", "a guess", reason)
