"""The search for a load that comes and goes.

Windows in a row are split into two states, which differ by one rigid body at the flange. The split and the
body are estimated in turn. A span counts only if that body's weight and inertia explain all of it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from feeler.arrays import Flags, Floats, Ints
from feeler.diagnosis.account import Account
from feeler.diagnosis.cables import Cable, drift_columns
from feeler.diagnosis.evidence import OWN, Columns
from feeler.diagnosis.fitting import Fitter, Regressed
from feeler.diagnosis.windows import Windows
from feeler.robot.kinematics import flange_pose
from feeler.robot.model import Robot

_LEAST_MASS = 0.015  # Of the arm's moving mass.
_SHORTEST = 1.0  # [s] for which a part is held.
_LEAST_TIME = 1.5  # [s] in all spans together.
_SURE_TIME, _LONGEST_PUSH = 2.0, 6.0  # [s] of travel that show a load: with its inertia, and without.
_SURE_TRAVEL = 0.1  # [m]; a hand does not keep its force steady and upright over such a way.
_SWITCH = 8.0  # [nats] for each change of state.
_CLEAR = 9.0  # A window's squared error, in variances, that is no noise.
_MOST_LEFT = 0.1  # Of a span's squared error, beside the noise.
_FARTHEST, _LONGEST_TOOL = 0.35, 0.4  # The body's centre from the flange: in the arm's reach, or [m].
_LONGEST_BREAK = 3.5  # Windows from one to the next within a stretch.
_LEAST_EVIDENCE = 30.0  # [nats] over an arm with no such load.
_ROUGH = 0.5  # A first guess of the errors, in small torques.
_ROUNDS = 3


class Span(NamedTuple):
    """A time with the load.

    Attributes:
        start: [s], with `end`.
        mass: Beyond what is known to be carried [kg]; negative if that was put down.
        whole: Whether the load was seen both to come and to go.
    """

    start: float
    end: float
    mass: float
    whole: bool


@dataclass(frozen=True)
class ChangingLoad:
    """A load that comes and goes.

    Attributes:
        spans: In their order.
        com: (3,), in the flange's frame [m].
        sure: Whether it moved with the arm for long enough that it is unlikely to be a hand.
        seconds: How much of the log was looked at.
        windows: Those looked at, with the load in their `payload`, and unsettled where it changes.
    """

    spans: tuple[Span, ...]
    com: Floats
    sure: bool
    seconds: float
    windows: Windows

    @property
    def mass(self) -> float:
        """That of the usual span [kg]."""
        return float(np.median([span.mass for span in self.spans]))


class _Split(NamedTuple):
    shares: Floats  # (windows,), how much of the body each carries.
    body: Floats  # (4,), mass and first moment.
    level: float  # What the other windows carry beyond the model [kg].
    errors: Floats  # (windows,), what is left, in variances.
    seen: Floats  # (windows,), how much of the body each seems to carry, taken alone.
    cost: float


def find_changing_load(windows: Windows, robot: Robot, account: Account) -> ChangingLoad | None:
    """Return the load that comes and goes in some stretches of windows, if there is one."""
    if windows.seconds.sum() < 2 * _LEAST_TIME:
        return None
    search = _Search(Fitter(windows, robot, in_time=True), account)
    starts = {start.tobytes(): start for start in search.starts()}
    splits = [split for start in starts.values() if (split := search.refine(start))]
    loads = (search.judge(split) for split in sorted(splits, key=lambda split: split.cost))
    return next((load for load in loads if load), None)


class _Search:
    def __init__(self, fitter: Fitter, account: Account) -> None:
        self._fitter, self._account = fitter, account
        windows = self._windows = fitter.windows
        self._units = fitter.terms(account).columns[..., OWN:]
        self._least = _LEAST_MASS * fitter.mass
        self._shortest = max(3, round(_SHORTEST / np.median(windows.seconds)))
        steps = np.diff(windows.t) / np.median(windows.seconds)
        self._first = np.r_[True, (steps <= 0) | (steps > _LONGEST_BREAK)]  # Of a stretch.
        self._flange = flange_pose(fitter.robot, fitter.positions(account))[:, :3, 3]
        self._drift = drift_columns(windows.number, fitter.scale)
        self._plain = self._fit(cable="")

    def _fit(self, *shared: Columns, cable: Cable = "room") -> Regressed:
        return self._fitter.regress(replace(self._account, cable=cable), [self._drift], shared, any_tool=True)

    def starts(self) -> list[Flags]:
        """Return guesses of the windows with the load, from the mass that each seems to carry."""
        padded = np.pad(self._masses, self._shortest // 2, "edge")
        masses = np.median(sliding_window_view(padded, self._shortest // 2 * 2 + 1), axis=1)
        # Presses and touches make further levels, so each side is cut again.
        middle, starts = _cut(masses), []
        for part in (masses, masses[masses > middle], masses[masses <= middle]):
            cut = _cut(part)
            if (part > cut).any():
                low, high = np.median(part[part <= cut]), np.median(part[part > cut])
                if high - low > 0.7 * self._least:
                    put_down = high < 0.25 * (high - low) and self._possible(low - high, high, masses <= cut)
                    starts.append(masses <= cut if put_down else masses > cut)
        return starts

    @cached_property
    def _masses(self) -> Floats:
        """Return the mass at the flange (windows,) that is beyond the model, if any window may have any.

        Friction is fitted along with it. Fitted first, it would take up a part that always goes one way.
        """
        fitter, unit, plain = self._fitter, self._units[..., 0], self._plain
        columns = plain.columns[..., :OWN] * fitter.spreads[:, None]
        # The centre is not known yet, so the wrist must not have the say.
        usual = 1 / (plain.solved.holding**2 + (_ROUGH * fitter.scale[:, None]) ** 2)
        weights = usual
        for _ in range(_ROUNDS):
            # Each window's mass is eliminated from the normal equations.
            pull, weighted = weights * unit, (columns * weights[..., None]).mT
            stiffness = (pull * unit).sum(axis=0) + fitter.mass**-2
            coupling = np.hstack(list(columns * pull[..., None]))
            alone = (pull * plain.target).sum(axis=0) / stiffness
            blocks = np.einsum("jk,jab->jakb", np.eye(len(unit)), weighted @ columns + np.eye(OWN))
            normal = blocks.reshape(len(unit) * OWN, -1) - coupling.T @ (coupling / stiffness[:, None])
            values = np.linalg.solve(normal, (weighted @ plain.target[..., None]).ravel() - alone @ coupling)
            masses = alone - coupling @ values / stiffness
            left = plain.target - (columns @ values.reshape(-1, OWN, 1))[..., 0] - masses * unit
            weights = usual / (1 + (usual * left**2).mean(axis=0))
        return np.asarray(masses)

    def _possible(self, mass: float, level: float, held: Flags) -> bool:
        """Tell whether the arm can have that much less in one state. If not, it is pushed from below."""
        known = np.median(self._windows.payload[held, 0])
        return bool(known + mass > 0.4 * mass if mass < 0 else known + level > -0.75 * mass)

    def refine(self, held: Flags) -> _Split | None:
        """Return the split that a guess leads to, unless no span is left of it."""
        fitter, account = self._fitter, self._account
        shares = np.zeros(len(held))
        for span in self._spans(held):
            shares[span] = 1
        if not shares.any() or shares.all():
            return None
        # Most logs have no such load, and this fit is cheap.
        if (
            self._fit(fitter.any_payload(account, shares), cable="").solved.cost
            > self._plain.solved.cost - _LEAST_EVIDENCE / 2
        ):
            return None
        for round_ in range(_ROUNDS):
            fit = self._fit(fitter.any_payload(account, shares))
            body, deviation = fit.solved.values[0, -4:], np.sqrt(fit.solved.variance)
            if abs(body[0]) < self._least or not self._possible(
                body[0], fit.solved.values[0, -8], shares != 0
            ):
                return None
            load = self._units @ body / deviation
            bare = fit.left / deviation + shares * load
            costs = [2 * np.log1p((bare - state * load) ** 2 / 3).sum(axis=0) for state in (0, 1)]
            shares = np.zeros(len(held))
            for span in self._spans(_likeliest(costs[1] - costs[0], self._first)):
                shares[span] = _share(bare[:, span], load[:, span], strict=round_ == _ROUNDS - 1)
            if not shares.any() or shares.all():
                return None
        level = float(np.median(self._masses[shares == 0]))  # In `fit`, a steady push passes for a cable.
        errors = ((bare - shares * load) ** 2).sum(axis=0)
        return _Split(shares, body, level, errors, _seen(bare, load), fit.solved.cost)

    def judge(self, split: _Split) -> ChangingLoad | None:
        """Return a split as a load, unless touches are the likelier cause."""
        windows, held, com = self._windows, split.shares != 0, split.body[1:] / split.body[0]
        disturbed = split.errors > _CLEAR + 3 * len(self._units)
        spans, rests = self._spans(held), self._spans(~held & ~disturbed)
        farthest = max(_FARTHEST * self._fitter.robot.levers.max(), _LONGEST_TOOL)
        if min(self._seconds(spans), self._seconds(rests)) < _LEAST_TIME or np.linalg.norm(com) > farthest:
            return None
        if split.cost > self._fit().solved.cost - _LEAST_EVIDENCE:
            return None
        split, inertia, error = self._weigh(split, spans)
        spans = [span for span in spans if split.shares[span[0]] * abs(split.body[0]) > self._least]
        if self._seconds(spans) < _LEAST_TIME or abs(inertia - 1) > 0.5 + 2 * error:
            return None
        mass = np.median(split.shares[np.concatenate(spans)]) * split.body[0]
        massive = abs(inertia - 1) + 2 * error < 0.45
        # A state that is lighter than the model may be a push from below, or brakes that hold the arm.
        if split.level / mass < -0.25 and self._seconds(rests, _SURE_TRAVEL) < _LONGEST_PUSH:
            return None
        if not (massive or self._possible(mass, split.level, held)):
            return None
        sure = self._seconds(spans, _SURE_TRAVEL) > (_SURE_TIME if massive else _LONGEST_PUSH)
        edges = np.diff(held, prepend=held[0]) | np.diff(held, append=held[-1])
        if (disturbed & ~edges).sum() > held.sum() * (1 if sure else 0.3):
            return None  # Among many touches, some point down.
        loaded = replace(
            windows, payload=windows.payload + np.outer(split.shares, split.body), settled=~edges
        )
        timed = tuple(self._timed(span, split) for span in spans)
        return ChangingLoad(timed, com, sure, float(windows.seconds.sum()), loaded)

    def _timed(self, span: Ints, split: _Split) -> Span:
        """Return a span with the windows beside it in which the weight comes and goes."""
        t, seconds, (first, last) = self._windows.t, self._windows.seconds, span[[0, -1]]
        share = split.shares[first]
        comes, goes = not self._first[first], last + 1 < len(t) and not self._first[last + 1]
        first -= comes and split.seen[first - 1] > 0.2 * share
        last += goes and split.seen[last + 1] > 0.2 * share
        start, end = t[first] - seconds[first] / 2, t[last] + seconds[last] / 2
        return Span(start, end, share * split.body[0], comes and goes)

    def _weigh(self, split: _Split, spans: list[Ints]) -> tuple[_Split, float, float]:
        """Weigh each span anew. Also return how much of its inertia shows, and that share's standard error.

        A push has the weight of a load, but no inertia.
        """
        fitter, account = self._fitter, self._account
        members = np.zeros((len(split.shares), len(spans)))
        for column, span in enumerate(spans):
            members[span, column] = 1
        each = Columns((self._units @ split.body)[..., None] * members, np.full(len(spans), 10.0))
        inertial = (self._units - fitter.payload_weights(account)) @ split.body * split.shares
        solved = self._fit(each, Columns(inertial[..., None], np.array([3.0]))).solved
        shares = members @ solved.values[0, -1 - len(spans) : -1]
        return split._replace(shares=shares), 1 + solved.values[0, -1], solved.errors[0, -1]

    def _seconds(self, spans: list[Ints], travel: float = 0.0) -> float:
        """Return the time in those spans in which the flange goes at least so far [m]."""
        far = (span for span in spans if np.linalg.norm(np.ptp(self._flange[span], axis=0)) >= travel)
        return float(sum(self._windows.seconds[span].sum() for span in far))

    def _spans(self, held: Flags) -> list[Ints]:
        """Return the windows of each span that is long enough."""
        runs = np.split(np.arange(len(held)), np.flatnonzero(np.diff(held) | self._first[1:]) + 1)
        return [run for run in runs if held[run[0]] and len(run) >= self._shortest]


def _seen(bare: Floats, load: Floats) -> Floats:
    """Return how many times `load` each window's errors are; both are (joints, windows)."""
    return np.asarray((bare * load).sum(axis=0) / ((load**2).sum(axis=0) + 1e-12))


def _share(bare: Floats, load: Floats, strict: bool) -> float:
    """Return how many times `load` a span's errors are, or 0 if they are something else or unsteady."""
    share = np.median(_seen(bare, load))
    explained, left = (np.median((part**2).sum(axis=0)) for part in (share * load, bare - share * load))
    most = 2 * len(load) + explained * (_MOST_LEFT if strict else 3 * _MOST_LEFT)
    # Stiction can put a few variances on every joint at once, but not many on any.
    clear = np.median((share * load) ** 2, axis=1).max() > _CLEAR * (1 if strict else 0.3)
    return float(share) if share > 0 and left < most and clear else 0.0


def _cut(values: Floats) -> float:
    """Return the value that best parts the lower ones from the higher (Otsu, 1979)."""
    if len(values) < 2:
        return np.inf
    ordered, lower = np.sort(values), np.arange(1, len(values))
    sums = np.cumsum(ordered - ordered.mean())[:-1]
    return float(ordered[np.argmax(sums**2 / (lower * (len(values) - lower)))])


def _likeliest(dearer: Floats, first: Flags) -> Flags:
    """Return the likeliest states (Viterbi), from how much dearer the second is in each window [nats]."""
    prices = np.where(first, 0, _SWITCH).tolist()
    leads, lead = [], 0.0
    for cost, price in zip(dearer.tolist(), prices, strict=True):
        lead = cost + min(max(lead, -price), price)
        leads.append(lead)
    states = [lead < 0]
    for lead, price in zip(leads[-2::-1], prices[:0:-1], strict=True):
        states.append(states[-1] if abs(lead) < price else lead < 0)
    return np.array(states[::-1])
