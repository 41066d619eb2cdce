"""The mistakes that may lie between a log and its model, each as a change to an `Account`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feeler.arrays import Flags
from feeler.diagnosis.account import Account, alphabetical_order, coupled, frozen, miscounted, swaps
from feeler.diagnosis.cables import Cable, drift_columns, mass_columns
from feeler.diagnosis.fitting import Fit, Fitter

# The evidence [nats] that each cause must gain: more for one that is rarer, or has more ways to fit by luck.
_PRICES = {
    "payload": 2.0,  # Its least mass is the real test.
    "sign_flipped": 6.0,
    "current_as_torque": 6.0,
    "torque_as_current": 6.0,
    "gravity_removed": 6.0,
    "gravity_direction": 10.0,
    "pose_dependent_load": 6.0,
    "joint_order": 14.0,
    "position_reversed": 14.0,
    "effort_scale": 18.0,
    "zero_offset": 18.0,
    "coupled_joints": 16.0,
}
_FURTHER_JOINT = 2.0  # For each further joint that a cause needs.
_ALPHABETICAL = -8.0
_FITTED_GAINS = 6.0

_FEW_OBSERVATIONS, MANY_OBSERVATIONS = 2.0, 25.0
_ODD_SHARE, _ODD_MISFIT = 0.22, 0.6
_COUPLED_MISFIT = 0.45
_MOST_UNEXPLAINED = 0.6  # Of a mended joint's effort.
_MOST_LEFT_WEIGHT = 0.25  # What a controller's gravity compensation may leave.
_LEAST_GAIN_ERROR = 1.35
_SURE_GAIN = 0.2  # Standard error.
_CABLE_DOUBT = 15.0  # [nats]
_LEAST_PULL = 0.1  # In small torques.
_LEAST_TILT = {False: np.radians(5), True: np.radians(2)}  # By whether the robot is calibrated.
_LEAST_PAYLOAD = {False: 0.065, True: 0.015}  # Of the arm's moving mass.


class Cause(NamedTuple):
    """A mistake: the account with it undone, that account's fit, and the evidence it must gain [nats]."""

    kind: str
    before: Account
    after: Account
    fit: Fit
    price: float
    pulled: tuple[int, ...] = ()  # The joints, from 0, that feel a cable.
    lead: float = np.inf  # The evidence [nats] by which it beats doing nothing, and every other kind.

    @property
    def cost(self) -> float:
        """The lower, the likelier."""
        return self.fit.cost + self.price

    def changed(self, *fields: str) -> list[int]:
        """Return the joints, from 0, that differ in these fields of the accounts."""
        changes = [np.not_equal(getattr(self.after, field), getattr(self.before, field)) for field in fields]
        return np.flatnonzero(np.any(changes, axis=0)).tolist()


class Hypotheses:
    """Proposes mistakes for one log, and fits each.

    Attributes:
        rich: Whether the motion is varied enough that a good fit cannot be luck.
    """

    def __init__(self, fitter: Fitter, is_current: bool) -> None:
        self._fitter, self._is_current = fitter, is_current
        self.rich = fitter.observations > MANY_OBSERVATIONS
        robot = self._robot = fitter.robot
        self._joints = range(robot.joint_count)
        self._constants = robot.torque_per_ampere() if robot.drives.torque_constant else None
        self._knows_gains = not is_current or self._constants is not None
        self._given = Account.as_logged(robot)
        if is_current and self._constants is not None:
            self._given = replace(self._given, gains=frozen(self._constants))

    def as_given(self) -> Account:
        """Return the account that takes the log and the robot at their word."""
        return self._given if self._knows_gains else self._with_best_gains(self._given)

    def odd_joints(self, fit: Fit, leniency: float = 1.0) -> Flags:
        """Return where a fit is poor enough to be worth a search; most logs are sound, and need none."""
        telling = self._fitter.observations > _FEW_OBSERVATIONS
        return (fit.misfit > leniency * _ODD_MISFIT) | (telling & (fit.unexplained > leniency * _ODD_SHARE))

    def cheap(self, account: Account, fit: Fit) -> list[Cause]:
        """Return the mistakes in the efforts and the loads."""
        self._fitter.prepare([account])
        causes = [*self._payload(account), *self._gravity(account), *self._cables(account)]
        if self._knows_gains:
            return [*causes, *self._signs(account, fit), *self._units(account, fit)]
        return [*causes, *self._mounts(account), *self._unit_gains(account, fit)]

    def costly(self, account: Account, fit: Fit) -> list[Cause]:
        """Return the mistakes in the positions, each of which needs the dynamics worked out anew."""
        return [
            *self._orders(account, fit),
            *self._positions(account, self._joints),
            *self._couplings(account),
        ]

    def look_alikes(self, leader: Cause, fit: Fit) -> list[Cause]:
        """Return the costly mistakes that could pass for one that fits a rich motion well."""
        if leader.kind in ("sign_flipped", "effort_scale") and len(leader.changed("gains")) > 1:
            return self.costly(leader.before, fit)  # Swapped joints may differ in their constants.
        if leader.kind == "pose_dependent_load" and self.odd_joints(fit).any():
            return self.costly(leader.before, fit)
        joints = {"sign_flipped": leader.changed("gains"), "gravity_direction": self._joints[:2]}
        return self._positions(leader.before, joints.get(leader.kind, ()))

    def mends(self, cause: Cause, before: Fit) -> bool:
        """Tell whether the joints that a cause changes then fit, rather than misfit a little less."""
        joints = [joint for joint, _ in {*cause.after.couplings} - {*cause.before.couplings}]
        joints = joints or cause.changed("order", "directions", "zeros") or cause.changed("gains")
        if not joints or self._fitter.observations <= _FEW_OBSERVATIONS:
            return True
        left = np.median(cause.fit.unexplained[joints])
        return bool(left < max(_MOST_UNEXPLAINED, 0.6 * np.median(before.unexplained[joints])))

    def attempt(self, kind: str, before: Account, after: Account, surcharge: float = 0.0) -> Cause:
        """Return a change as a cause, with its fit."""
        if not self._knows_gains:
            after, surcharge = self._with_best_gains(after), surcharge + _FITTED_GAINS
        return Cause(kind, before, after, self._fitter.fit(after), _PRICES[kind] + surcharge)

    def _with_best_gains(self, account: Account) -> Account:
        gains = self._fitter.rough_gains(account)
        for _ in range(2):
            fit = self._fitter.fit(replace(account, gains=frozen(gains)), "gains")
            factors = 1 + fit.freed
            gains = gains / np.where(fit.errors < 0.3 * factors, factors, 1.0)
        return replace(account, gains=frozen(gains))

    def _signs(self, account: Account, fit: Fit) -> Iterator[Cause]:
        def flipped(joints: list[int], further: int) -> Cause:
            gains = tuple(-gain if joint in joints else gain for joint, gain in enumerate(account.gains))
            return self.attempt(
                "sign_flipped", account, replace(account, gains=gains), _FURTHER_JOINT * further
            )

        # One flipped joint can hide another, so the rest are tried again once it is mended.
        joints: list[int] = []
        least_gain = _FURTHER_JOINT if self._fitter.observations > _FEW_OBSERVATIONS else 0.5
        while True:
            odd = np.flatnonzero(self.odd_joints(fit, 0.5)).tolist()
            costs = {j: flipped([*joints, j], 0).fit.cost for j in odd if j not in joints}
            if not (better := [j for j in costs if costs[j] < fit.cost - least_gain]):
                break
            options = [[*joints, *better], [*joints, min(better, key=costs.__getitem__)]]
            tried = [(flipped(option, len(option) - 1), option) for option in options]
            cause, joints = min(tried, key=lambda pair: pair[0].cost)
            fit = cause.fit
            yield cause
        if len(joints) > len(self._joints) / 2:
            yield flipped(list(self._joints), 0)

    def _units(self, account: Account, fit: Fit) -> Iterator[Cause]:
        if fit.misfit.max() < _ODD_MISFIT:
            return
        if self._constants is not None:
            kind = "torque_as_current" if self._is_current else "current_as_torque"
            gains = np.multiply(account.gains, self._constants ** (-1 if self._is_current else 1))
            yield self.attempt(kind, account, replace(account, gains=frozen(gains)))
        best = self._with_best_gains(account)
        factors = np.abs(np.divide(best.gains, account.gains))
        sure = self._fitter.fit(best, "gains").errors < _SURE_GAIN
        wrong = sure & (np.abs(np.log(factors)) > np.log(_LEAST_GAIN_ERROR))
        if not wrong.any():
            return
        if wrong.sum() > sure.sum() / 2:
            factors = np.where(sure, factors, np.median(factors[wrong]))
        else:
            factors = np.where(wrong, factors, 1.0)
        # Geared joints give some N·m for each ampere.
        if not self._is_current and self._constants is None and 2 < np.median(factors) < 200:
            after = replace(account, gains=frozen(np.copysign(factors * account.gains, best.gains)))
            yield self.attempt("current_as_torque", account, after, _FITTED_GAINS)
        else:
            after = replace(account, gains=frozen(factors * account.gains))
            yield self.attempt("effort_scale", account, after, _FURTHER_JOINT * (wrong.sum() - 1))

    def _unit_gains(self, account: Account, fit: Fit) -> Iterator[Cause]:
        """With no torque constants, gains that come out as 1 show that the current is a torque."""
        sure = self._fitter.fit(account, "gains").errors < _SURE_GAIN
        if sure.sum() > 1 and (np.abs(np.subtract(account.gains, 1))[sure] < 0.25).all():
            after = replace(account, gains=(1.0,) * len(sure))
            fitted = self._fitter.fit(after)
            # Ones cannot fit better than the best gains do, so they need only fit.
            yield Cause(
                "torque_as_current", account, after, fitted, min(fit.cost - fitted.cost, 0) - _FITTED_GAINS
            )

    def _payload(self, account: Account) -> Iterator[Cause]:
        fitter = self._fitter
        fit = fitter.fit(account, "payload")
        mass, carried = fit.freed[0], self._robot.payload.mass if self._robot.payload else 0.0
        # In a narrow motion, a touch or the links' own errors pass more easily for a payload.
        least = _LEAST_PAYLOAD[fitter.calibrated] * (fitter.mass - carried) * (1 if self.rich else 1.5)
        if (
            abs(mass) - 2 * fit.errors[0] > least
            and -1.3 * carried - 0.2 * fitter.mass < mass < 1.5 * fitter.mass
            and np.linalg.norm(fit.freed[1:]) < 0.5 * abs(mass) * self._robot.levers.max()
        ):
            yield self.attempt("payload", account, replace(account, payload=frozen(fit.freed)))

    def _gravity(self, account: Account) -> Iterator[Cause]:
        if account.weightless:
            return
        given = np.array(account.gravity)
        gravity, strength = given + self._fitter.fit(account, "gravity").freed, np.linalg.norm(given) or 9.81
        if np.linalg.norm(gravity) < _MOST_LEFT_WEIGHT * np.linalg.norm(given):
            yield self.attempt("gravity_removed", account, replace(account, weightless=True))
        if np.linalg.norm(gravity) > 0.2 * strength:
            gravity *= strength / np.linalg.norm(gravity)
            if np.linalg.norm(gravity - given) > _LEAST_TILT[self._fitter.calibrated] * strength:
                yield self.attempt("gravity_direction", account, replace(account, gravity=frozen(gravity)))

    def _cables(self, account: Account) -> Iterator[Cause]:
        """Offer a cable only for what no wrong mass, tilt or drift explains; those too vary with the pose."""
        fitter = self._fitter
        if account.cable or not self.rich:
            return
        drift = drift_columns(fitter.windows.number, fitter.scale)
        # Where gravity is itself in question, a wrong mass may weigh in either direction.
        downs = dict.fromkeys((account.gravity, self._given.gravity))
        rigid = [mass_columns(self._robot, fitter.positions(account), gravity) for gravity in downs]
        rigid.append(fitter.any_gravity(account))
        plain = fitter.regress(account, [drift], rigid).solved
        if (plain.noise < _LEAST_PULL * fitter.scale).all():
            return
        # If the log was already read in another way, a poor fit more likely shows that to be wrong.
        doubt = _CABLE_DOUBT * (account.motion != self._given.motion)
        cable: Cable
        for cable in ("room", "joints"):
            after = replace(account, cable=cable)
            pulled = fitter.regress(after, [drift], rigid).solved
            pull = np.sqrt(np.maximum(plain.noise**2 - pulled.noise**2, 0))
            felt = pull > _LEAST_PULL * fitter.scale
            if not felt.any():
                return  # A simpler cable explains no more.
            if (felt & (pull > pulled.noise)).any() and pulled.cost + doubt < plain.cost:
                cause = self.attempt("pose_dependent_load", account, after)
                yield cause._replace(pulled=tuple(np.flatnonzero(felt).tolist()))

    def _mounts(self, account: Account) -> Iterator[Cause]:
        """Try the usual mounts one by one, since unknown gains keep gravity from being solved for."""
        for gravity in 9.81 * np.vstack([np.eye(3), -np.eye(3)]):
            if np.linalg.norm(gravity - account.gravity) > 5:
                yield self.attempt("gravity_direction", account, replace(account, gravity=frozen(gravity)))

    def _orders(self, account: Account, fit: Fit) -> Iterator[Cause]:
        """Climb from the usual wrong orders, by swapping two joints at a time."""
        given, alphabetical = account.order, alphabetical_order(self._robot.joint_names)
        tried: dict[tuple[int, ...], Cause] = {}
        orders = [alphabetical, given[::-1], given[1:] + given[:1], given[-1:] + given[:-1], *swaps(given)]
        for _ in self._joints:
            accounts = [replace(account, order=order) for order in sorted({*orders} - {given, *tried})]
            if not accounts:
                break
            self._fitter.prepare([account, *accounts])
            for one in accounts:
                moved = int(np.count_nonzero(np.subtract(one.order, given)))
                surcharge = _ALPHABETICAL if one.order == alphabetical else _FURTHER_JOINT * (moved - 2)
                tried[one.order] = self.attempt("joint_order", account, one, surcharge)
            best = min(tried.values(), key=lambda cause: cause.cost)
            orders = swaps(best.after.order) if best.fit.cost < fit.cost else []
        yield from tried.values()

    def _attempts(self, account: Account, changed: list[tuple[str, Account]]) -> list[Cause]:
        self._fitter.prepare([account, *(one for _, one in changed)])
        return [self.attempt(kind, account, one) for kind, one in changed]

    def _positions(self, account: Account, joints: Iterable[int]) -> list[Cause]:
        return self._attempts(
            account, [one for joint in joints for one in miscounted(account, joint, self._robot)]
        )

    def _couplings(self, account: Account) -> list[Cause]:
        causes = self._attempts(account, [("coupled_joints", one) for one in coupled(account, self._robot)])
        # A cable on the wrist also ties one joint's torque to another's angle, but not so exactly.
        return [cause for cause in causes if cause.fit.misfit.max() < _COUPLED_MISFIT]
