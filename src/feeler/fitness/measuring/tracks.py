"""Recordings of the tool's position over time, and what ISO 9283's tests ask of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from feeler.arrays import Floats
from feeler.fitness.errors import FitnessError
from feeler.fitness.measuring.recordings import METRES, MetricJob, Units, open_table, read_table
from feeler.logs.sheets import SECONDS, Numbers

COMMAND: Units = {f"command_{axis}": METRES for axis in "xyz"}
LARGEST_MISS = 0.02  # [m]; an arm that seems further off is measured in another frame or unit.

LARGEST_REACH, _LARGEST_MOVE = 100.0, 10.0  # [m]


@dataclass(frozen=True)
class Track:
    """One run.

    Attributes:
        name: The file, and the run's first row if it holds several.
        t: (samples,) from 0 [s].
        columns: Each (samples,), in SI units.
    """

    name: str
    t: Floats
    columns: Mapping[str, Floats]

    def refusal(self, text: str) -> FitnessError:
        """Return an error that names the run."""
        return FitnessError(f"{self.name}: {text}")


def points(columns: Mapping[str, Floats], prefix: str = "") -> Floats:
    """Return the columns x, y and z, with a prefix, as (samples, 3) [m]."""
    return np.column_stack([columns[prefix + axis] for axis in "xyz"])


def repeatability(positions: Floats) -> Floats:
    """Return the mean distance from the barycentre + 3 s, over the first axis of (cycles, ..., 3)."""
    distances = np.linalg.norm(positions - positions.mean(axis=0), axis=-1)
    return np.asarray(distances.mean(axis=0) + 3 * distances.std(axis=0, ddof=1))


def read_tracks(job: MetricJob, wanted: Units, optional: Units, label: str = "trial") -> list[Track]:
    """Return the runs in the job's files: one a file, or a new one wherever the column `label` changes."""
    wanted, tracks = {"t": SECONDS, **dict.fromkeys("xyz", METRES), **wanted}, []
    for path in job.paths:
        sheet = open_table(path, (*wanted, *optional, label))
        has_command = COMMAND.keys() & optional.keys() & set(sheet.names)
        table = read_table(
            job, sheet, {**wanted, **(COMMAND if has_command else {})}, {label: {}, **optional}
        )
        table.refuse_gaps()
        labels = table.columns.get(label, np.zeros(len(table.rows)))
        parts = np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1)
        for part in parts:
            name = f"{path}, from row {table.rows[part[0]]}" if len(parts) > 1 else str(path)
            columns = {key: column[part] for key, column in table.columns.items()}
            tracks.append(
                _checked(job, Track(name, Numbers(path, table.rows[part], columns).elapsed(), columns))
            )
    alike: dict[bytes, list[str]] = {}
    for track in tracks:
        alike.setdefault(points(track.columns).tobytes(), []).append(track.name)
    job.warn_of(
        (name for names in alike.values() for name in names[1:]),
        "duplicate trials, with the positions of an earlier one in every sample. They stay in the result.",
    )
    return tracks


def _checked(job: MetricJob, track: Track) -> Track:
    start, end = job.window or (0.0, np.inf)
    if (kept := (track.t >= start) & (track.t <= end)).sum() < 3:
        raise track.refusal("has fewer than three samples. Give the whole recording, and check any --window.")
    columns = {key: column[kept] for key, column in track.columns.items()}
    for prefix in ("", "command_")[: 1 + ("command_x" in columns)]:
        own = points(columns, prefix)
        if np.abs(own).max() > LARGEST_REACH or np.ptp(own, axis=0).max() > _LARGEST_MOVE:
            raise track.refusal(
                f"a point is {np.abs(own).max():g} m away: a wrong unit? Write '{prefix}x [mm]', and so on."
            )
    return Track(track.name, track.t[kept] - track.t[kept][0], columns)


def check_clock(job: MetricJob, tracks: Sequence[Track], longest_step: float) -> None:
    """Refuse samples further apart than `longest_step` [s], and warn of gaps."""
    steps = [np.diff(track.t) for track in tracks]
    for track, own in zip(tracks, steps, strict=True):
        if (step := np.median(own)) > longest_step:
            raise track.refusal(
                f"the samples are {step:g} s apart, too far for the {job.test} test. If the time is in "
                "another unit, name its column 't [ms]' or convert it to seconds."
            )
    job.warn_of(
        (track.name for track, own in zip(tracks, steps, strict=True) if own.max() > 10 * np.median(own)),
        "the recording has a gap, which may hide an extreme value.",
    )
