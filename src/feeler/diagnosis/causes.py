"""The search for the mistakes that best explain why a log and its model disagree.

Each known mistake is undone in turn, and the result is fitted. The one whose undoing gains the most evidence
is the cause; the search then goes on from there, so its symptoms are never named.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np

from feeler.diagnosis.account import Account
from feeler.diagnosis.fitting import Fit, Fitter
from feeler.diagnosis.hypotheses import Cause, Hypotheses

DECISIVE_EVIDENCE = 30.0
"""The evidence [nats] that a rare or uncertain cause needs when the model is only a little off."""

LOOSE_MISFIT = 0.65
"""A misfit that honest errors of the model can reach, but seldom do."""

_SURE_LEAD, _VERY_SURE_LEAD = 20.0, 35.0  # [nats]
_CLOSE = 2.0  # Causes whose evidence differs by less cannot be told apart [nats].
_MOST_CAUSES = 3
# A cause that fits no better than a plainer form of itself is no rival to it.
_PLAINER = {
    "effort_scale": ("current_as_torque", "torque_as_current"),
    "position_reversed": ("sign_flipped",),
    "zero_offset": ("gravity_direction",),
    "coupled_joints": ("zero_offset",),
}


@dataclass(frozen=True)
class Explanation:
    """The search's result.

    Attributes:
        causes: The mistakes found.
        rivals: Mistakes that would explain the rest about equally well.
        given: The fit of the log as given.
        account: The way to read the log with `causes` undone.
        is_rich: Whether the motion is varied enough that a good fit cannot be luck.
    """

    causes: tuple[Cause, ...]
    rivals: tuple[Cause, ...]
    given: Fit
    account: Account
    is_rich: bool

    @property
    def left(self) -> Fit:
        """The fit with `causes` undone."""
        return self.causes[-1].fit if self.causes else self.given

    @property
    def cost(self) -> float:
        """The lower, the likelier."""
        return self.left.cost + sum(cause.price for cause in self.causes)

    @property
    def is_sure(self) -> bool:
        """Whether the causes may be stated as facts. If one is in doubt, so are those found along with it."""
        needed = _SURE_LEAD if self.is_rich and len(self.causes) == 1 else _VERY_SURE_LEAD
        return all(cause.lead > needed for cause in self.causes) and self.left.misfit.max() < LOOSE_MISFIT


def explain(fitter: Fitter, is_current: bool) -> Explanation:
    """Return the fewest mistakes that account for a log."""
    hypotheses = Hypotheses(fitter, is_current)
    account = hypotheses.as_given()
    first = _extend(Explanation((), (), fitter.fit(account), account, hypotheses.rich), hypotheses)
    if not (first.causes or first.rivals or hypotheses.rich) and first.given.misfit.max() >= 1:
        # Too little motion for any cause to earn its price; say which would fit.
        tried = hypotheses.cheap(account, first.given) + hypotheses.costly(account, first.given)
        fitting = _best_of_each_kind(cause for cause in tried if cause.fit.misfit.max() < 1)
        return replace(first, rivals=tuple(fitting.values()))
    if len(first.causes) < 2:
        return first
    # The first cause was judged with the second still in the way, and may have been a stand-in for it.
    second = first.causes[1]
    alone = hypotheses.attempt(second.kind, account, _redo(second, account))
    alone = alone._replace(price=second.price, pulled=second.pulled, lead=second.lead)
    other = _extend(Explanation((alone,), (), first.given, alone.after, hypotheses.rich), hypotheses)
    # A cable bends to fit anything, so it must be found again once the other cause is out of the way.
    return other if first.causes[0].after.cable or other.cost < first.cost - _CLOSE else first


def _best_of_each_kind(causes: Iterable[Cause]) -> dict[str, Cause]:
    best: dict[str, Cause] = {}
    for cause in sorted(causes, key=lambda cause: cause.cost):
        best.setdefault(cause.kind, cause)
    return best


def _redo(cause: Cause, account: Account) -> Account:
    """Return `account` with the change that `cause` made to another."""
    before, after = vars(cause.before), vars(cause.after)
    changes = {one.name: after[one.name] for one in fields(Account) if before[one.name] != after[one.name]}
    gains = np.multiply(account.gains, np.divide(cause.after.gains, cause.before.gains))
    changes["gains"] = tuple(gains.tolist())
    return replace(account, **changes)


def _extend(found: Explanation, hypotheses: Hypotheses) -> Explanation:
    while len(found.causes) < _MOST_CAUSES and (ranked := _rank(found, hypotheses)):
        leader = ranked[0]
        others = [cause for cause in ranked[1:] if leader.kind not in _PLAINER.get(cause.kind, ())]
        if rivals := [cause for cause in others if cause.fit.cost < leader.fit.cost + _CLOSE]:
            return replace(found, rivals=(leader, *rivals))
        leader = leader._replace(lead=min([found.left.cost, *(one.cost for one in others)]) - leader.cost)
        found = replace(found, causes=(*found.causes, leader), account=leader.after)
    return found


def _rank(found: Explanation, hypotheses: Hypotheses) -> list[Cause]:
    """Return the best further cause of each kind that earns its price, best first."""
    fit, account, known = found.left, found.account, {cause.kind for cause in found.causes}

    def earns(cause: Cause) -> bool:
        # What the fit leaves of a cable is smooth in the pose, and so passes easily for something else.
        margin = DECISIVE_EVIDENCE * (
            (cause.kind in _PLAINER or bool(account.cable)) and fit.misfit.max() < 1
        )
        return (
            bool(cause.cost + margin < fit.cost) and cause.kind not in known and hypotheses.mends(cause, fit)
        )

    def earning(causes: list[Cause]) -> list[Cause]:
        best = _best_of_each_kind(filter(earns, causes))
        # Free gains can mimic much else, so they are the last resort.
        scale = best.get("effort_scale")
        if scale and any(one.fit.misfit.max() < scale.fit.misfit.max() for one in best.values()):
            del best["effort_scale"]
        return list(best.values())

    ranked = earning(hypotheses.cheap(account, fit))
    odd = hypotheses.odd_joints(ranked[0].fit if ranked else fit).any()
    if odd or (ranked and not hypotheses.rich):
        return earning(ranked + hypotheses.costly(account, fit))
    return earning(ranked + hypotheses.look_alikes(ranked[0], fit)) if ranked else []
