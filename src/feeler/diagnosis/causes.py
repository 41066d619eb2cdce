"""The search for the mistakes that best explain why a log and its model disagree.

Each known mistake is undone in turn, and the result is fitted. The mistake whose undoing gains the most
evidence is the cause; the search then goes on from there, so its symptoms are never named.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from feeler.arrays import Floats
from feeler.diagnosis.fitting import Account, Fit, Fitter

# The evidence [nats] that each cause must gain: more for one that is rarer, or has more ways to fit by luck.
_PRICES = {
    "sign_flipped": 6.0,
    "current_as_torque": 6.0,
    "torque_as_current": 6.0,
    "gravity_removed": 6.0,
    "payload": 8.0,
    "gravity_direction": 10.0,
    "joint_order": 14.0,
    "effort_scale": 18.0,
    "position_reversed": 14.0,
    "zero_offset": 18.0,
}
_FURTHER_JOINT = 2.0  # For each joint after the first that a cause needs.
_ALPHABETICAL = 6.0
_CLOSE = 2.0  # Causes whose evidence differs by less cannot be told apart.
_MOST_CAUSES = 3
_ODD_SHARE = 0.2  # A fit that leaves more of some joint's effort is worth the costly search.
_LEAST_GAIN_ERROR = 1.35
_LEAST_TILT = {False: np.radians(5), True: np.radians(2)}  # By whether the robot is calibrated.
_LEAST_PAYLOAD = {False: 0.065, True: 0.015}  # Of the arm's moving mass.


class Cause(NamedTuple):
    """A mistake: the account with it undone, and its fit. The lowest `cost`, price included, is the best."""

    kind: str
    before: Account
    after: Account
    fit: Fit
    cost: float


@dataclass(frozen=True)
class Explanation:
    """The search's result.

    Attributes:
        causes: The mistakes found.
        rivals: Mistakes that would explain the rest about equally well.
        given: The fit of the log as given.
        left: The fit with `causes` undone.
    """

    causes: tuple[Cause, ...]
    rivals: tuple[Cause, ...]
    given: Fit
    left: Fit


def alphabetical_order(names: tuple[str, ...]) -> tuple[int, ...]:
    """Return each joint's column in a log that is sorted by name."""
    return tuple(sorted(names).index(name) for name in names)


class Search:
    """Tries mistakes on one log."""

    def __init__(self, fitter: Fitter, is_current: bool) -> None:
        self._fitter, self._is_current = fitter, is_current
        robot = self._robot = fitter.robot
        self._joints = range(robot.joint_count)
        self._constants = robot.torque_per_ampere() if robot.drives.torque_constant else None
        self._knows_gains = not is_current or self._constants is not None

    def explain(self) -> Explanation:
        """Return the fewest mistakes that account for the log."""
        ones = np.ones(len(self._joints))
        gains = self._constants if self._is_current and self._constants is not None else ones
        account = Account(
            tuple(self._joints), _frozen(ones), _frozen(0 * ones), _frozen(gains), self._robot.gravity
        )
        account = account if self._knows_gains else self._with_best_gains(account)
        given = fit = self._fitter.fit(account)
        causes: list[Cause] = []
        while len(causes) < _MOST_CAUSES:
            ranked = self._rank(account, fit, {cause.kind for cause in causes})
            if not ranked or ranked[0].cost > fit.cost:
                break
            rivals = tuple(cause for cause in ranked if cause.cost < ranked[0].cost + _CLOSE)
            if len(rivals) > 1:
                return Explanation(tuple(causes), rivals, given, fit)
            causes.append(ranked[0])
            account, fit = ranked[0].after, ranked[0].fit
        return Explanation(tuple(causes), (), given, fit)

    def _rank(self, account: Account, fit: Fit, found: set[str]) -> list[Cause]:
        """Return the best cause of each kind, best first."""
        self._fitter.prepare([account])
        tried = [*self._signs(account, fit), *self._units(account, fit), *self._loads(account)]
        if (
            fit.misfit.max() > 0.5
            or fit.unexplained.max() > _ODD_SHARE
            or any(c.cost < fit.cost for c in tried)
        ):
            tried += [*self._orders(account), *self._positions(account)]
        best: dict[str, Cause] = {}
        for cause in sorted(tried, key=lambda cause: cause.cost):
            if cause.kind not in found:
                best.setdefault(cause.kind, cause)
        return list(best.values())

    def _try(self, kind: str, before: Account, after: Account, price: float | None = None) -> Cause:
        if not self._knows_gains:
            after = self._with_best_gains(after)
        fit = self._fitter.fit(after)
        return Cause(kind, before, after, fit, fit.cost + (_PRICES[kind] if price is None else price))

    def _with_best_gains(self, account: Account) -> Account:
        gains = self._fitter.rough_gains(account)
        for _ in range(2):
            fit = self._fitter.fit(replace(account, gains=_frozen(gains)), "gains")
            factors = 1 + fit.freed
            gains = gains / np.where((fit.errors < 0.3 * factors), factors, 1.0)
        return replace(account, gains=_frozen(gains))

    def _signs(self, account: Account, fit: Fit) -> Iterator[Cause]:
        if not self._knows_gains:
            return

        def flipped(joints: list[int]) -> Cause:
            gains = [-gain if joint in joints else gain for joint, gain in enumerate(account.gains)]
            price = _PRICES["sign_flipped"] + _FURTHER_JOINT * (len(joints) - 1) * (len(joints) < len(gains))
            return self._try("sign_flipped", account, replace(account, gains=tuple(gains)), price)

        singles = [flipped([joint]) for joint in self._joints]
        yield from singles
        better = [joint for joint in self._joints if singles[joint].fit.cost < fit.cost - _FURTHER_JOINT]
        if len(better) > 1:
            yield flipped(better)
            yield flipped(list(self._joints))

    def _units(self, account: Account, fit: Fit) -> Iterator[Cause]:
        if not self._knows_gains or fit.misfit.max() < 0.4:
            return
        if self._constants is not None:
            kind = "torque_as_current" if self._is_current else "current_as_torque"
            gains = np.multiply(account.gains, self._constants ** (-1 if self._is_current else 1))
            yield self._try(kind, account, replace(account, gains=_frozen(gains)))
        best = self._with_best_gains(account)
        freed = self._fitter.fit(best, "gains")
        factors, sure = np.abs(np.divide(best.gains, account.gains)), freed.errors < 0.2
        wrong = sure & (np.abs(np.log(factors)) > np.log(_LEAST_GAIN_ERROR))
        if not wrong.any():
            return
        if wrong.sum() > sure.sum() / 2:
            factors = np.where(sure, factors, np.median(factors[wrong]))
        else:
            factors = np.where(wrong, factors, 1.0)
        in_amperes = not self._is_current and self._constants is None and np.median(factors) > 2
        gains = np.copysign(factors * account.gains, best.gains if in_amperes else account.gains)
        kind = "current_as_torque" if in_amperes else "effort_scale"
        yield self._try(
            kind, account, replace(account, gains=_frozen(gains)), _PRICES["effort_scale"] - 8 * in_amperes
        )

    def _loads(self, account: Account) -> Iterator[Cause]:
        fitter, down = self._fitter, np.array(account.gravity)
        fit = fitter.fit(account, "payload")
        mass = fit.freed[0]
        if abs(mass) - 2 * fit.errors[0] > _LEAST_PAYLOAD[fitter.calibrated] * fitter.mass:
            carried = self._robot.payload.mass if self._robot.payload else 0.0
            plausible = -1.3 * carried - 0.2 * fitter.mass < mass < 1.5 * fitter.mass
            if plausible and np.linalg.norm(fit.freed[1:]) < 0.5 * abs(mass) * self._robot.levers.max():
                yield self._try("payload", account, replace(account, payload=_frozen(fit.freed)))
        if account.weightless:
            return
        gravity, strength = down + fitter.fit(account, "gravity").freed, np.linalg.norm(down) or 9.81
        if np.linalg.norm(gravity) < 0.5 * np.linalg.norm(down):
            yield self._try("gravity_removed", account, replace(account, weightless=True))
        if np.linalg.norm(gravity) > 0.2 * strength:
            gravity *= strength / np.linalg.norm(gravity)
            if np.linalg.norm(gravity - down) > _LEAST_TILT[fitter.calibrated] * strength:
                yield self._try("gravity_direction", account, replace(account, gravity=_frozen(gravity)))

    def _orders(self, account: Account) -> Iterator[Cause]:
        """Climb from the usual wrong orders, by swapping two joints at a time."""
        given, alphabetical = account.order, alphabetical_order(self._robot.joint_names)
        tried: dict[tuple[int, ...], Cause] = {}
        orders = [alphabetical, given[::-1], given[1:] + given[:1], given[-1:] + given[:-1], *_swaps(given)]
        for _ in self._joints:
            accounts = [replace(account, order=order) for order in {*orders} - {given, *tried}]
            if not accounts:
                break
            self._fitter.prepare([account, *accounts])
            for one in accounts:
                moved = np.count_nonzero(np.subtract(one.order, given))
                price = _PRICES["joint_order"] + _FURTHER_JOINT * (moved - 2)
                tried[one.order] = self._try(
                    "joint_order", account, one, _ALPHABETICAL if one.order == alphabetical else price
                )
            best = min(tried.values(), key=lambda cause: cause.cost)
            orders = _swaps(best.after.order) if best.fit.cost < self._fitter.fit(account).cost else []
        yield from tried.values()

    def _positions(self, account: Account) -> Iterator[Cause]:
        changed = []
        for joint, link in enumerate(self._robot.driven_links):
            reverse = np.where(np.arange(len(self._joints)) == joint, -1.0, 1.0)
            backwards = replace(account, directions=_frozen(reverse * account.directions))
            changed.append(("position_reversed", backwards))
            changed.append(("position_reversed", replace(backwards, gains=_frozen(reverse * account.gains))))
            for turn in (-np.pi / 2, np.pi / 2, np.pi) if link.type == "revolute" else ():
                changed.append(
                    ("zero_offset", replace(account, zeros=_frozen(turn * (reverse < 0) + account.zeros)))
                )
        self._fitter.prepare([account, *(one for _, one in changed)])
        for kind, one in changed:
            yield self._try(kind, account, one)


def _frozen(values: Floats) -> tuple[float, ...]:
    return tuple(values.tolist())


def _swaps(order: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [tuple({a: b, b: a}.get(column, column) for column in order) for a, b in combinations(order, 2)]
