"""Pose accuracy and repeatability, and their drift, after ISO 9283."""

import math
from collections.abc import Mapping

import numpy as np

from feeler.arrays import Floats
from feeler.fitness.arm import Measurement
from feeler.fitness.errors import FitnessError
from feeler.fitness.measuring.recordings import METRES, MetricJob, Units, open_table, read_table
from feeler.fitness.measuring.tracks import (
    COMMAND,
    LARGEST_MISS,
    LARGEST_REACH,
    points,
    read_tracks,
    repeatability,
)

_RADIANS = {"rad": 1.0, "deg": math.pi / 180, "°": math.pi / 180}
_FINEST, _COARSEST = 1e-7, 5e-3  # [m]; no arm's repeatability lies outside.
_CYCLES, _DRIFT_CYCLES = 30, 10
_SHIFT, _WEEK = 8 * 3600.0, 7 * 86400.0  # [s]


def pose(job: MetricJob) -> Measurement:
    """Return RP and AP [mm], and the same for each angle [rad], each the worst over the poses.

    Each file, and each value of its `pose` column, is one commanded pose; each row is one arrival there.
    """
    poses = _read_poses(job)
    worst: dict[str, float] = {}
    for name, columns in poses:
        for symbol, value in (_position(name, columns) | _orientation(name, columns)).items():
            worst[symbol] = max(value, worst.get(symbol, 0.0))
    job.warn_of(
        (name for name, columns in poses if len(columns["x"]) < _CYCLES),
        f"too few trials: ISO 9283 has {_CYCLES} cycles.",
    )
    job.warn_of(
        (name for name, columns in poses if len(np.unique(points(columns), axis=0)) < len(columns["x"])),
        "duplicate trials: some rows have the very same position. They stay in the result.",
    )
    if "AP" not in worst:
        job.warnings.append("AP is left out: it needs the columns command_x, command_y and command_z.")
    variant = "RP: mean distance from the barycentre + 3 s, with s over n − 1; the worst pose"
    return job.result(worst, variant, sum(len(columns["x"]) for _, columns in poses))


def pose_drift(job: MetricJob) -> Measurement:
    """Return dAP and dRP [mm]: the most that AP and RP move from those of the first set of arrivals."""
    track, *others = read_tracks(job, {}, {**COMMAND, "set": {}})
    if others:
        raise others[0].refusal("the pose-drift test takes one unbroken recording. Give only that.")
    t, columns = track.t, dict(track.columns)
    if t[-1] > _WEEK:
        raise track.refusal(
            f"lasts {t[-1]:g} s: a wrong unit? If the time is in ms, name its column 't [ms]'."
        )
    # Rows that are left over join the last set.
    numbers = np.minimum(np.arange(len(t)) // _DRIFT_CYCLES, len(t) // _DRIFT_CYCLES - 1)
    sets = np.split(np.arange(len(t)), np.flatnonzero(np.diff(columns.get("set", numbers))) + 1)
    if len(sets) < 2 or min(map(len, sets)) < 3:
        raise track.refusal(
            f"needs two sets of arrivals or more, each of {_DRIFT_CYCLES} rows, or of at least three with "
            "the same value in a column `set`."
        )
    centres = np.array([points(columns)[rows].mean(axis=0) for rows in sets])
    target = "the command"
    if "command_x" not in columns:
        columns |= {key: np.full(len(t), value) for key, value in zip(COMMAND, centres[0], strict=True)}
        target = "the first set's barycentre"
    found = [
        _position(f"{track.name}, at {t[rows[0]]:g} s", {key: own[rows] for key, own in columns.items()})
        for rows in sets
    ]
    values, details = {}, {}
    for symbol in ("AP", "RP"):
        changes = np.abs([each[symbol] - found[0][symbol] for each in found])
        values[f"d{symbol}"] = float(changes.max())
        details[f"d{symbol} is largest after"] = f"{t[sets[changes.argmax()]].mean() / 60:.4g} min"
    moved = 1e3 * float(np.linalg.norm(centres - centres[0], axis=1).max())
    details["the barycentre moved"] = f"{moved:.3g} mm"
    if moved > 2 * values["dAP"] + found[0]["RP"]:
        job.warnings.append(
            f"the barycentre moved {moved:.3g} mm, which dAP does not show: it sees only the distance from "
            "the command. Leave out the command's columns to rate a taught pose."
        )
    if t[-1] < 0.95 * _SHIFT:
        job.warnings.append(
            f"it lasts {t[-1] / 3600:.2g} h of the protocol's 8. Later drift is not in the result."
        )
    if (fewest := min(map(len, sets))) < _DRIFT_CYCLES:
        job.warnings.append(f"too few trials in a set: {fewest}, where the protocol has {_DRIFT_CYCLES}.")
    return job.result(values, f"the largest change from the first set; AP from {target}", len(sets), details)


def _read_poses(job: MetricJob) -> list[tuple[str, dict[str, Floats]]]:
    poses = []
    units = dict.fromkeys("xyz", METRES) | dict.fromkeys("abc", _RADIANS)
    optional: Units = units | {f"command_{name}": own for name, own in units.items()} | {"pose": {}}
    for path in job.paths:
        sheet = open_table(path, optional)
        wanted = {*"xyz"}
        if any(f"command_{axis}" in sheet.names for axis in "xyz"):
            wanted |= {f"command_{axis}" for axis in "xyz"}
        table = read_table(job, sheet, dict.fromkeys(sorted(wanted), METRES), optional)
        table.refuse_gaps()
        numbers = table.columns.get("pose", np.zeros(len(table.rows)))
        for number in np.unique(numbers):
            name = f"{path}, pose {number:g}" if "pose" in table.columns else str(path)
            if (own := numbers == number).sum() < 3:
                raise FitnessError(
                    f"{name}: has fewer than three cycles. Give one row for each of {_CYCLES}."
                )
            poses.append((name, {key: column[own] for key, column in table.columns.items()}))
    return poses


def _position(name: str, columns: Mapping[str, Floats]) -> dict[str, float]:
    arrivals = points(columns)
    if np.abs(arrivals).max() > LARGEST_REACH:
        raise FitnessError(
            f"{name}: a point is {np.abs(arrivals).max():g} m away: a wrong unit? Write 'x [mm]'."
        )
    centre, scatter = arrivals.mean(axis=0), float(repeatability(arrivals))
    if not _FINEST <= scatter <= _COARSEST:
        raise FitnessError(
            f"{name}: RP would be {1e3 * scatter:.3g} mm: a wrong unit (write 'x [mm]'), or not "
            "measurements of one pose. Tell several poses apart by a column `pose`."
        )
    if "command_x" not in columns:
        return {"RP": 1e3 * scatter}
    miss = float(np.linalg.norm(centre - points(columns, "command_"), axis=1).max())
    if miss > LARGEST_MISS:
        raise FitnessError(
            f"{name}: the command is {miss:.3g} m from the measured positions. Give both in one frame, and "
            "state each column's unit."
        )
    return {"RP": 1e3 * scatter, "AP": 1e3 * miss}


def _orientation(name: str, columns: dict[str, Floats]) -> dict[str, float]:
    values = {}
    for angle in (angle for angle in "abc" if angle in columns):
        command = columns.get(f"command_{angle}", columns[angle])
        if np.abs([columns[angle], command]).max() > 1.01 * math.tau:
            raise FitnessError(
                f"{name}: `{angle}` is beyond 2π: a wrong unit? Name the column '{angle} [deg]'."
            )
        # Angles near ±π wrap round.
        offsets = (columns[angle] - command[0] + math.pi) % math.tau - math.pi
        values[f"RP_{angle}"] = 3 * float(offsets.std(ddof=1))
        if f"command_{angle}" in columns:
            values[f"AP_{angle}"] = abs(float(offsets.mean()))
    return values
