"""How well one account of a log explains its efforts.

An `Account` says how the columns are to be read and what the arm carries. Whatever it leaves open is
fitted within what is plausible: friction, rotors, an offset, errors of the masses and a light tool.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from feeler.arrays import Floats
from feeler.diagnosis.account import Account
from feeler.diagnosis.cables import cable_columns
from feeler.diagnosis.evidence import DRY, GRAVITY, INERTIAL, LOAD, OWN, POSITIVE, Columns, Solved, solve
from feeler.diagnosis.torques import gravity_torques, own_payload, rigid_torques
from feeler.diagnosis.windows import Windows
from feeler.robot.friction import sublinear_shape
from feeler.robot.geometry import UNIT_INERTIAS, move_inertia
from feeler.robot.model import Robot
from feeler.stages.defaults import force_unit

Freed = Literal["", "gains", "gravity", "payload"]

_MOST_OBSERVATIONS = 60.0  # Model errors are systematic: more windows than this add no certainty.
_CELL = 0.25  # [rad or m]; windows this close, and going the same way, repeat one observation.
_WEIGHT_IN_TIME = 0.5
_STANDING = 0.05  # [rad or m]
_STUCK_WEIGHT = 0.1  # A standing joint holds the same unknown torque from window to window.
_MOST_CABLE = 4.0  # In small torques; beyond it, the model is more likely wrong.
_CREEP = 0.01  # [rad/s or m/s]


class Fit(NamedTuple):
    """An account held against the log.

    Attributes:
        cost: Minus the log of the evidence; differences of a few mean little.
        misfit: (joints,), the median error of the model as given, over what an honest model may err by.
        unexplained: (joints,), the share of the effort that the fit leaves.
        freed: The estimates of what was freed.
        errors: Their standard errors.
    """

    cost: float
    misfit: Floats
    unexplained: Floats
    freed: Floats
    errors: Floats


class Regressed(NamedTuple):
    """What `solve` gave, with the columns, target and weights that it took, and a cable's columns."""

    solved: Solved
    columns: Floats
    target: Floats
    weights: Floats
    cable: slice

    def torque(self, part: slice = slice(None)) -> Floats:
        """Return the torque (joints, windows) that some of the columns explain [N·m]."""
        return np.asarray((self.columns[..., part] @ self.solved.values[:, part, None])[..., 0])

    @property
    def left(self) -> Floats:
        """The torque (joints, windows) that is not explained [N·m]."""
        return self.target - self.torque()


class _Terms(NamedTuple):
    columns: Floats  # (joints, windows, own and payload columns)
    stuck: Floats  # (joints, windows), from 0 for sliding to 1.


class Fitter:
    """Fits accounts to one set of windows, whose torques are the drives' (see `robot.drives`).

    With `in_time`, it is changes over time that are sought. Windows at one pose then count in full, and a
    joint that never slides has no stiction to change.

    Attributes:
        observations: How many independent looks at the arm the windows are worth.
        mass: Of the moving links [kg].
        spreads: (joints, own columns), the priors' standard deviations.
    """

    def __init__(self, windows: Windows, robot: Robot, in_time: bool = False) -> None:
        if np.ptp(windows.q, axis=0).max() < _STANDING:  # What little it moves is from touches.
            windows = replace(windows, dq=0 * windows.dq, ddq=0 * windows.ddq)
        self.robot, self.windows = robot, windows
        self.calibrated = robot.uncertainty is not None
        self.mass = float(robot.inertias[:, 3, 3].sum())
        unit = force_unit(robot)
        self.scale = np.sqrt(unit * unit.max())  # A small torque for each joint.
        self._in_time = in_time
        self._weights = np.full(len(windows), _WEIGHT_IN_TIME) if in_time else _weights(windows)
        self.observations = float(self._weights.sum())
        # One touch can fill most of a short log.
        self._untouched_share = float(np.clip(self.observations / 60, 0.2, 0.5))
        self._terms: dict[object, _Terms] = {}
        self._carried = windows.payload - own_payload(robot)
        self._payloads = np.zeros((4, len(robot.links), 4, 4))
        self._payloads[:, -1] = [move_inertia(UNIT_INERTIAS[k], robot.flange.transform) for k in (9, 3, 6, 8)]
        error = 0.04 if self.calibrated else 0.1
        self.spreads = np.outer(self.scale, [5, 0, 5, 5, 5, 0.5, 0, 0])
        self.spreads[:, [LOAD, GRAVITY, INERTIAL]] = 0.15, error, 2.5 * error
        self._tool = self.mass * np.array([1, *[0.07 * robot.levers.max()] * 3])
        self._tool *= 0.005 if self.calibrated else 0.025

    def prepare(self, accounts: Sequence[Account]) -> None:
        """Work out the rigid-body torques of many accounts at once, and forget those of earlier ones."""
        wanted = {account.motion: account for account in accounts}
        self._terms = {key: terms for key, terms in self._terms.items() if key in wanted}
        for gravity in {key[0] for key in wanted if key not in self._terms}:
            self._add([one for key, one in wanted.items() if key[0] == gravity and key not in self._terms])

    def positions(self, account: Account) -> Floats:
        """Return the true positions (windows, joints), by the account."""
        return np.asarray(self.motion(account)[0])

    def motion(self, account: Account) -> Floats:
        """Return the true positions, velocities and accelerations (3, windows, joints), by the account."""
        windows = self.windows
        motion = np.stack([windows.q, windows.dq, windows.ddq])[..., account.order] * account.directions
        for joint, factor in account.couplings:
            motion[..., joint] -= factor * motion[..., joint - 1]
        motion[0] += account.zeros
        return motion

    def _add(self, accounts: list[Account]) -> None:
        robot = self.robot.model_copy(update={"gravity": accounts[0].gravity})
        q, dq, ddq = np.stack([self.motion(account) for account in accounts], axis=1)
        gravity, inertial = rigid_torques(robot, q, dq, ddq)
        payload = [sum(rigid_torques(robot, q, dq, ddq, unit)) for unit in self._payloads]
        dq, ddq = robot.drives.speeds(dq), robot.drives.speeds(ddq)
        change = ddq * self.windows.seconds[:, None]
        direction = sum(np.tanh((dq + part * change) / _CREEP) for part in (-0.3, 0, 0.3)) / 3
        own = [direction, direction * np.abs(gravity), sublinear_shape(dq), dq, ddq, np.ones_like(q)]
        columns = np.stack([*own, gravity, inertial, *payload], axis=-1).swapaxes(1, 2)
        for account, one in zip(accounts, columns, strict=True):
            stuck = 1 - one[..., DRY] ** 2
            if self._in_time:
                stuck[np.ptp(self.positions(account), axis=0) < _STANDING] = 0
            self._terms[account.motion] = _Terms(np.ascontiguousarray(one), stuck)

    def terms(self, account: Account) -> _Terms:
        """Return the regression's columns."""
        if account.motion not in self._terms:
            self._add([account])
        return self._terms[account.motion]

    def rigid_torque(self, account: Account) -> Floats:
        """Return the torque (joints, windows) that the account asks of the joints, without friction."""
        columns = self.terms(account).columns
        gravity = 0 if account.weightless else columns[..., GRAVITY]
        payload = np.einsum("jwk,wk->jw", columns[..., OWN:], self._carried + account.payload)
        return np.asarray(gravity + columns[..., INERTIAL] + payload - self.windows.external.T)

    def rough_gains(self, account: Account) -> Floats:
        """Return gains (joints,) of the right size and sign, from no knowledge of them."""
        effort, rigid = self.windows.effort[:, account.order].T, self.rigid_torque(account)
        direction, root = self.terms(account).columns[..., DRY], np.sqrt(self._weights)
        size = np.linalg.norm(effort * root, axis=1) + 1e-12
        design = np.stack([direction, rigid], axis=-1) * root[:, None]
        parts = (np.linalg.pinv(design) @ (effort * root)[..., None])[..., 0] * np.linalg.norm(design, axis=1)
        # Friction opposes the motion whichever way gravity points, so it has the first say.
        signs = np.where(np.abs(parts[:, 0]) > 0.1 * size, parts[:, 0], parts[:, 1])
        expected = np.linalg.norm(np.hypot(rigid, 2 * self.scale[:, None] * direction) * root, axis=1)
        expected = np.maximum(expected, 0.2 * self.scale * np.linalg.norm(root))
        return np.asarray(np.copysign(expected / size, signs))

    def regress(
        self,
        account: Account,
        own: Sequence[Columns] = (),
        shared: Sequence[Columns] = (),
        any_tool: bool = False,
    ) -> Regressed:
        """Fit what an account leaves open, and further columns: each joint's `own`, and `shared` ones.

        The coefficients are the usual ones, `own`'s, a cable's, the tool's four, and `shared`'s.
        The tool is light unless `any_tool`.
        """
        columns, stuck = self.terms(account)
        tool = self.any_payload(account) if any_tool else Columns(columns[..., OWN:], self._tool)
        own, shared = [Columns(columns[..., :OWN], self.spreads), *own], [tool, *shared]
        first = last = sum(one.values.shape[-1] for one in own)
        if account.cable:
            springs = cable_columns(self.robot, self.positions(account), self.scale, account.cable)
            own, shared = [*own, springs[0]], [springs[1], *shared]
            last += sum(one.values.shape[-1] for one in springs)
        columns = np.concatenate([one.values for one in (*own, *shared)], axis=-1)
        target = (self.windows.effort[:, account.order] * account.gains).T - self.rigid_torque(account)
        weights = self._weights * (1 - (1 - _STUCK_WEIGHT) * stuck)
        spreads = [np.concatenate([one.spreads for one in part], axis=-1) for part in (own, shared)]
        solved = solve(columns, target, weights, stuck, spreads[0], spreads[1], self.scale)
        return Regressed(solved, columns, target, weights, slice(first, last))

    def any_payload(self, account: Account, share: Floats | float = 1.0) -> Columns:
        """Return the shared columns of a payload of any size, of which each window carries a `share`."""
        columns = self.terms(account).columns[..., OWN:] * np.reshape(share, (-1, 1))
        return Columns(columns, self._tool * self.mass / self._tool[0])

    def payload_weights(self, account: Account) -> Floats:
        """Return the payload's columns (joints, windows, 4) with no inertia."""
        robot, q = self.robot.model_copy(update={"gravity": account.gravity}), self.positions(account)
        return np.stack([gravity_torques(robot, q, unit) for unit in self._payloads], axis=-1)

    def any_gravity(self, account: Account) -> Columns:
        """Return the shared columns of a change of gravity."""
        q = self.positions(account)
        arms = (self.robot.model_copy(update={"gravity": axis}) for axis in np.eye(3).tolist())
        return Columns(np.stack([gravity_torques(arm, q) for arm in arms], axis=-1), np.full(3, 20.0))

    def fit(self, account: Account, freed: Freed = "") -> Fit:
        """Fit an account. What is `freed` may take any value, and is estimated as a change to the account."""
        rigid = self.rigid_torque(account)
        own = [Columns(rigid[..., None], np.full((len(rigid), 1), 3.0))] if freed == "gains" else []
        shared = [self.any_gravity(account)] if freed == "gravity" else []
        regression = self.regress(account, own, shared, any_tool=freed == "payload")
        solved, columns, target, weights = regression[:4]
        most = _MOST_CABLE * self.scale[:, None]
        torque, cable = target + rigid, regression.torque(regression.cable).clip(-most, most)
        cost = solved.cost - weights.sum(axis=1) @ np.log(np.abs(account.gains))  # In the log's own units.
        friction = regression.torque(slice(POSITIVE))
        size = np.sqrt(
            np.average((rigid + account.weightless * columns[..., GRAVITY]) ** 2, axis=1, weights=weights)
        )[:, None]
        allowed = 0.25 * size + 0.3 * np.abs(friction) + self.scale[:, None] + 2 * solved.holding
        allowed += 2 * np.abs(self.terms(account).columns[..., OWN]) * self._tool[0]
        misfit = _quantile(np.abs(target - friction - cable) / allowed, weights, self._untouched_share)
        level = _quantile(np.abs(torque), weights, 0.5) + 0.1 * self.scale
        part = np.s_[:, OWN] if freed == "gains" else np.s_[0, -3 if freed == "gravity" else -4 :]
        return Fit(
            float(cost),
            misfit,
            solved.noise / level,
            solved.values[part],
            solved.errors[part],
        )


def _weights(windows: Windows) -> Floats:
    """Return how much of an independent observation each window is."""
    if np.ptp(windows.q, axis=0).max() < _CELL:
        return np.full(len(windows), 1 / len(windows))  # Here it is the touches that move the arm.
    cells = np.floor((windows.q - np.median(windows.q, axis=0)) / _CELL + 0.5)
    ways = np.sign(windows.dq) * (np.abs(windows.dq) > 2 * _CREEP)
    keys = ((3 * cells + ways) * np.sqrt(np.arange(cells.shape[1]) + np.pi)).sum(axis=1)
    _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
    weights = 1 / np.maximum(counts[cell], 2)
    return np.asarray(weights * min(1, _MOST_OBSERVATIONS / weights.sum()))


def _quantile(values: Floats, weights: Floats, share: float) -> Floats:
    """Return the weighted quantile of each row."""
    order = np.argsort(values, axis=1)
    totals = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    rows = np.arange(len(values))
    return np.asarray(values[rows, order[rows, (totals < share * totals[:, -1:]).sum(axis=1)]])
