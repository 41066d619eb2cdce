"""From metrics to scores. The scale is that of the published table, so no arm can move another's score."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from feeler.arrays import Floats
from feeler.fitness.arm import Arm
from feeler.fitness.metrics import METRICS, TACTILITY, Metric, Value
from feeler.fitness.published import published_arms


@cache
def anchors() -> Mapping[str, float]:
    """Return the best published value of each metric, which scores 1. A 0 counts as 1, as for the authors."""
    best = {}
    for metric in TACTILITY:
        values = [
            arm.values[metric.symbol].low or 1.0 for arm in published_arms() if metric.symbol in arm.values
        ]
        best[metric.symbol] = max(values) if metric.higher_is_better else min(values)
    return best


def feature(metric: Metric, value: float, as_published: bool) -> float:
    """Return a value's score, 0 to 1: its ratio to the anchor.

    The authors replace 0 by 1 in the metric's unit, which gives a drift of 0.00 N almost the worst score.
    """
    anchor = anchors()[metric.symbol]
    if as_published and value == 0:
        value = 1.0
    return min(value / anchor, 1.0) if metric.higher_is_better else anchor / max(value, anchor)


def features(arm: Arm, as_published: bool) -> Floats:
    """Return (2, 26): the lowest and highest that each feature can be. The last is the share measured."""
    bounds, present = [], np.zeros(2)
    for metric in TACTILITY:
        if (value := arm.values.get(metric.symbol)) is None:
            possible = float(metric.symbol not in arm.unsupported)
            bounds.append([0.0, possible])
            present += (0, possible)
        else:
            rule = as_published and value.is_exact
            bounds.append(sorted(feature(metric, end, rule) for end in (value.low, value.high)))
            present += 1
    return np.column_stack([*bounds, present / len(TACTILITY)])


def tactility(arm: Arm, as_published: bool) -> Value:
    """Return the norm of the features, 0 to √26. The low end, with blanks as 0, is the paper's score."""
    return Value(*np.linalg.norm(features(arm, as_published), axis=1).tolist())


def motion(arm: Arm) -> Value:
    """Return 1/RP, scaled to 0 for the published table's worst arm and 1 for its best, and held to that."""
    published = [other.values["RP"].low for other in published_arms()]
    best, worst = min(published), max(published)

    def score(repeatability: float) -> float:
        return (1 / min(max(repeatability, best), worst) - 1 / worst) / (1 / best - 1 / worst)

    value = arm.values.get("RP", Value(0, math.inf))
    return Value(score(value.high), score(value.low))


def spectrum(arm: Arm) -> dict[str, float | None]:
    """Return each metric's place on the radar chart: 0 at its worst limit, 1 at the ideal, None if blank."""
    places: dict[str, float | None] = dict.fromkeys(metric.symbol for metric in TACTILITY)
    for symbol in places.keys() & arm.values.keys():
        metric, value = METRICS[symbol], arm.values[symbol]
        worse = value.low if metric.higher_is_better else value.high
        places[symbol] = min(max((worse - metric.worst) / (metric.ideal - metric.worst), 0.0), 1.0)
    return places
