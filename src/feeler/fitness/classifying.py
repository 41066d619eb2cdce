"""An arm's genus. What was not measured gives a range, and the tests that would narrow it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from feeler.fitness.arm import NOT_MEASURED, Arm, values_to_dict
from feeler.fitness.genera import Reference, frozen_reference
from feeler.fitness.metrics import METRICS, TACTILITY, Value
from feeler.fitness.scoring import motion, tactility

_SCORED = (*TACTILITY, METRICS["RP"])
_TACTILITY_STEPS = 51  # Far finer than a genus is wide.


@dataclass(frozen=True)
class OpenTest:
    """A test that is still to do, and the genera left after it and those before it, at best and at worst."""

    test: str
    metrics: tuple[str, ...]
    if_best: tuple[str, ...]
    if_worst: tuple[str, ...]

    @property
    def verdicts(self) -> tuple[str, str]:
        """The genera at best and at worst, in words."""
        return _span(self.if_best), _span(self.if_worst)


def _span(genera: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys((genera[0], genera[-1]))) if genera else "unclassified"


@dataclass(frozen=True)
class Rating:
    """Where an arm stands.

    Attributes:
        tactility: From blanks as 0, which is the paper's score, to blanks as the best published value.
        candidates: The genera that the ranges reach; none for an arm with no data, or of another family.
        open_tests: If there are several candidates, the tests that are left, those that count most first.
        deciding: The fewest of these that can leave one genus. Middling results may need the others too.
    """

    arm: Arm
    tactility: Value
    motion: Value
    candidates: tuple[str, ...]
    open_tests: tuple[OpenTest, ...] = ()
    deciding: tuple[str, ...] = ()

    @property
    def genus(self) -> str | None:
        """The genus, if there is only one candidate."""
        return self.candidates[0] if len(self.candidates) == 1 else None

    @property
    def verdict(self) -> str:
        """Such as "soft", "cobot to tactile" or "unclassified"."""
        return _span(self.candidates)

    @property
    def published_genus(self) -> str | None:
        """The genus in which the paper puts a published arm."""
        return classify(self.arm, frozen_reference(True)).genus if self.arm.origin == "published" else None

    @property
    def full_verdict(self) -> str:
        """The verdict, and the paper's where that is another."""
        differs = self.published_genus not in (None, self.genus)
        return self.verdict + f" (paper: {self.published_genus})" * differs

    @property
    def score_texts(self) -> tuple[str, str]:
        """Tactility and motion for a reader, as ranges where they are open."""
        touch, move = (
            " to ".join(dict.fromkeys(f"{end:.2f}" for end in (score.low, score.high)))
            for score in (self.tactility, self.motion)
        )
        return touch, move if "RP" in self.arm.values else NOT_MEASURED

    @property
    def explanation(self) -> str:
        """Why the verdict is what it is, and what to do next."""
        if not self.arm.morphology.has_genera:
            return "The genera are defined only for serial arms on a fixed base."
        if self.genus:
            return f"Its scores lie nearest to the genus {self.genus}."
        lead = "The genus is open." if self.candidates else "No tactility metric is known."
        tests = ", ".join(self.deciding)
        return f"{lead} The fewest tests that can settle it, if they turn out clearly good or bad: {tests}."

    def to_dict(self) -> dict[str, Any]:
        """Return one of the `robots` of `fitness atlas --json` and `fitness classify --json`."""
        arm = self.arm
        return {
            "title": arm.title,
            "origin": arm.origin,
            "tactility": self.tactility.low,
            "tactility_range": [self.tactility.low, self.tactility.high],
            "motion": self.motion.low if "RP" in arm.values else None,
            "genus": self.genus,
            "candidates": self.candidates,
            "verdict": self.verdict,
            "published_genus": self.published_genus,
            "measured": arm.measured_count,
            "unsupported": sorted(arm.unsupported),
            "not_measured": [
                m.symbol for m in _SCORED if m.symbol not in arm.values.keys() | arm.unsupported
            ],
            "open_tests": [vars(test) for test in self.open_tests],
            "deciding_tests": self.deciding,
            **values_to_dict(arm.values),
            "notes": arm.notes,
        }


def classify(arm: Arm, reference: Reference | None = None) -> Rating:
    """Return an arm's scores and the genera that they allow, by default against the frozen reference."""
    reference = reference or frozen_reference()
    scores = tactility(arm, reference.as_published), motion(arm)
    if not arm.morphology.has_genera:
        return Rating(arm, *scores, ())
    if reference.as_published:
        touch, move = (Value.exactly(score.low) for score in scores)
        return Rating(arm, touch, move, tuple(reference.nearest(np.array([[touch.low, move.low]]))))
    candidates = _candidates(arm, reference)
    if len(candidates) == 1:
        return Rating(arm, *scores, candidates)
    left: dict[str, list[str]] = {}
    for metric in _SCORED:
        if arm.is_open(metric.symbol):
            left.setdefault(metric.test, []).append(metric.symbol)

    @cache
    def outcomes(*tests: str) -> list[tuple[str, ...]]:
        symbols = [symbol for test in tests for symbol in left[test]]
        return [_candidates(_supposing(arm, symbols, best), reference) for best in (True, False)]

    def worth(test: str) -> float:
        best, worst = (tactility(_supposing(arm, left[test], end), False).low for end in (True, False))
        return best - worst

    order = sorted(left, key=worth, reverse=True)
    firsts = [order[:count] for count in range(len(order) + 1)]
    # The pose test moves the other score, so it is tried beside each choice of the rest.
    choices = [[*tests, *pose] for tests in firsts for pose in ([], ["pose"] * ("pose" in left))]
    deciding = next((tests for tests in choices if min(map(len, outcomes(*tests))) == 1), order)
    open_tests = tuple(
        OpenTest(test, tuple(left[test]), *outcomes(*order[:count])) for count, test in enumerate(order, 1)
    )
    has_data = arm.measured_count or arm.unsupported
    return Rating(arm, *scores, candidates if has_data else (), open_tests, tuple(dict.fromkeys(deciding)))


def _candidates(arm: Arm, reference: Reference) -> tuple[str, ...]:
    touch, move = tactility(arm, False), motion(arm)
    steps = np.linspace(touch.low, touch.high, _TACTILITY_STEPS)
    edges = np.column_stack([np.tile(steps, 2), np.repeat([move.low, move.high], len(steps))])
    return tuple(reference.nearest(edges))


def _supposing(arm: Arm, symbols: Sequence[str], best: bool) -> Arm:
    """Return the arm with the best or the worst result that is still possible for these metrics."""
    values = dict(arm.values)
    for symbol in symbols:
        possible = values.get(symbol, Value(0.0, np.inf))
        values[symbol] = Value.exactly(
            possible.high if best == METRICS[symbol].higher_is_better else possible.low
        )
    return replace(arm, values=values)
