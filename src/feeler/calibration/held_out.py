"""Running the sensor over each fold of the logs with a model that was fitted without that fold."""

from collections.abc import Sequence

import numpy as np

from feeler.arrays import Floats
from feeler.calibration.motion import Motion, traces
from feeler.robot.model import Robot
from feeler.sensing.engine import Engine, Method, can_use_base
from feeler.sensing.sample import FRESH

_SETTLING = 0.1  # [s] after a restart, in which the filters still hold their initial values.


def held_out(
    motion: Motion, robots: Sequence[Robot], fields: str, method: Method = "adaptive"
) -> dict[str, Floats]:
    """Return fields of the sensor's samples, in the order of the logs.

    Args:
        motion: The logs and their folds.
        robots: For each fold, the robot that has not seen it. A calibrated base sensor adds its channels.
        fields: Names in `SAMPLE`, apart by spaces. `step`, `t` and `source`, the log's index, come too.
        method: The sensor's.
    """
    with_base = can_use_base(robots[0], method)
    names, count = [*fields.split(), "step", "t"], robots[0].joint_count + 6 * with_base
    parts: dict[str, list[Floats]] = {name: [] for name in (*names, "source", "row")}
    for source, (log, row_folds) in enumerate(zip(motion.logs, motion.row_folds, strict=True)):
        for fold in np.unique(row_folds):
            last = np.flatnonzero(row_folds == fold)[-1]
            restarted = -np.inf
            for rows, samples in traces(log[: last + 1], Engine(robots[fold], method, with_base=with_base)):
                measured = (samples["status"] == FRESH) & (samples["step"] > 0)
                restarts = np.concatenate([[restarted], samples["t"]])
                latest = np.maximum.accumulate(np.where([True, *~measured], np.arange(len(restarts)), 0))
                restarted = restarts[latest[-1]]
                kept = (
                    measured & (row_folds[rows] == fold) & (samples["t"] - restarts[latest[1:]] > _SETTLING)
                )
                for name in names:
                    parts[name].append(
                        samples[name][kept, :count] if samples[name].ndim > 1 else samples[name][kept]
                    )
                parts["source"].append(np.full(kept.sum(), source))
                parts["row"].append(rows[kept])
    joined = {name: np.concatenate(values) for name, values in parts.items()}
    order = np.lexsort((joined.pop("row"), joined["source"]))
    return {name: values[order] for name, values in joined.items()}


def peaks_per_second(values: Floats, step: Floats) -> Floats:
    """Return the largest size (seconds, ...) that (samples, ...) values reach in each second."""
    second = np.cumsum(step).astype(int)
    return np.asarray(
        np.maximum.reduceat(np.abs(values), np.flatnonzero(np.diff(second, prepend=-1)), axis=0)
    )


def means_over(values: Floats, step: Floats, seconds: float) -> Floats:
    """Return the means of (samples, ...) values over successive spans."""
    starts = np.flatnonzero(np.diff((np.cumsum(step) / seconds).astype(int), prepend=-1))
    return np.asarray((np.add.reduceat(values, starts, axis=0).T / np.diff(starts, append=len(values))).T)
