"""Many logs of one arm, looked at together: where its alarms gather, and how its sense of touch holds up."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np

from feeler.arrays import Floats
from feeler.batch.job import Job
from feeler.calibration.harmless import NEAR_SECONDS
from feeler.detection.offline import Residuals
from feeler.detection.results import Detection, Event
from feeler.robot.work import LearnedTask
from feeler.stages.engine import SENSITIVITY_RANGE

_FACTORS = 0.5, 0.7, 1.4, 2.0  # On the job's sensitivity.
_PLACES = 100  # Along a cycle.
_FORCES = np.geomspace(0.1, 1e4, 241)  # The bins of the smallest force felt [N].
_WALL_CLOCK = 1e9, 4e9  # Stamps between these are taken as seconds since 1970.
_LONGEST_STEP = 0.25  # [s]


@dataclass(frozen=True)
class AlarmGroup:
    """The alarms that begin at one place of a task, or off all tasks on one link.

    Attributes:
        task_time: The place in the task's cycle [s].
        cycles: How often the arm went through the task.
        link: The one that most of them name.
        peak_torque: The median of their largest joint torques [N·m].
    """

    task: str | None
    task_time: float | None
    cycles: int | None
    alarms: int
    collisions: int
    days: int
    link: str
    peak_torque: float
    logs: tuple[Path, ...]


@dataclass
class Day:
    """One day's figures. Means are over the time that was watched.

    Attributes:
        watched: With `blind` [s].
        friction: The mean (joints,) of the friction over the calibrated one.
        drift: The root mean square (joints,) of the offset [N·m].
    """

    friction: Floats
    drift: Floats
    watched: float = 0.0
    blind: float = 0.0
    alarms: int = 0
    force_seconds: Floats = field(default_factory=lambda: np.zeros(len(_FORCES)), repr=False)

    @property
    def smallest_force(self) -> float:
        """The median of the smallest force felt [N]; NaN if nothing was watched."""
        return float(_quantile(self.force_seconds, 0.5))


@dataclass(frozen=True, eq=False)
class Review:
    """What `Reviewer` has found.

    Attributes:
        groups: The largest first.
        days: In their order.
        along_cycle: For each task, times in its cycle [s], and there the median and the 95th percentile of
            the smallest force felt [N].
        alarms_by_sensitivity: How many alarms all logs give at each.
    """

    groups: tuple[AlarmGroup, ...]
    days: dict[date, Day]
    along_cycle: dict[str, tuple[Floats, Floats, Floats]]
    alarms_by_sensitivity: dict[float, int]

    @property
    def hours(self) -> float:
        """The time that was watched [h]."""
        return sum(day.watched for day in self.days.values()) / 3600


@dataclass
class _Sums:
    """Of one log on one day: over the time watched, that of the friction and of the drift's square."""

    friction: Floats
    drift: Floats
    forces: Floats  # The seconds (1 + tasks, places, forces).
    laps: Floats  # (1 + tasks,).


class Reviewer:
    """Gathers a `Review` in bounded memory. Pass `add` to `detect_logs` as `on_residuals`."""

    def __init__(self, job: Job) -> None:
        self._job, self._tasks = job, job.robot.tasks
        self._times = [task.times for task in self._tasks]
        joints, count = job.robot.joint_count, 1 + len(self._tasks)
        shapes = (joints,), (joints,), (count, _PLACES, len(_FORCES)), (count,)
        self._sums: dict[tuple[Path, date], _Sums] = defaultdict(
            lambda: _Sums(*(np.zeros(shape) for shape in shapes))
        )

    def add(self, log: Path, batch: Residuals) -> None:
        """Take a log's next residuals."""
        if len(seen := np.flatnonzero(~np.isnan(batch.score))) < 2:
            return
        force, task, node, friction, drift = (
            np.asarray(values)[seen]
            for values in (batch.smallest_force, batch.task, batch.node, batch.friction, batch.drift)
        )
        step = np.abs(np.gradient(batch.t[seen]))
        step[step > _LONGEST_STEP] = np.median(step).clip(0, _LONGEST_STEP)
        sums, place = self._sums[log, day_of(log, batch.t[seen[0]])], np.zeros(len(seen), int)
        sums.friction += step @ friction
        sums.drift += step @ drift**2
        for number, times in enumerate(self._times, 1):
            nodes, count = node[task == number], len(times) - 1
            share = np.interp(nodes, np.arange(count + 1), times) / times[-1]
            place[task == number] = (share * _PLACES).astype(int) % _PLACES
            sums.laps[number] += ((np.diff(nodes) + count / 2) % count - count / 2).sum() / count
        np.add.at(sums.forces, (task, place, np.searchsorted(_FORCES[:-1], force)), step)

    def finish(self, results: Mapping[Path, Detection]) -> Review:
        """Return the review of the logs that are done. They are read once more, at other sensitivities."""
        sums = {key: own for key, own in self._sums.items() if key[0] in results}
        forces = sum((own.forces for own in sums.values()), np.zeros((1 + len(self._tasks), _PLACES, 1)))
        middles, along_cycle = (np.arange(_PLACES) + 0.5) / _PLACES, {}
        alarms = [(log, event) for log, result in results.items() for event in result.touches]
        groups = []
        for number, task in enumerate(self._tasks, 1):
            if forces[number].any():
                quantiles = _quantile(forces[number], 0.5), _quantile(forces[number], 0.95)
                along_cycle[task.name] = middles * task.seconds, *quantiles
            cycles = round(sum(own.laps[number] for own in sums.values()))
            groups += _by_place([one for one in alarms if one[1].task == task.name], task, cycles)
        off_task = [one for one in alarms if one[1].task is None]
        for link in dict.fromkeys(event.link for _, event in off_task):
            groups.append(_group([one for one in off_task if one[1].link == link], None, None, None))
        groups.sort(key=lambda group: -group.alarms)
        counts = self._other_sensitivities(results) | {self._job.sensitivity: len(alarms)}
        return Review(tuple(groups), self._days(sums, results), along_cycle, dict(sorted(counts.items())))

    def _days(
        self, sums: Mapping[tuple[Path, date], _Sums], results: Mapping[Path, Detection]
    ) -> dict[date, Day]:
        days: dict[date, Day] = defaultdict(lambda: Day(*np.zeros((2, self._job.robot.joint_count))))
        for (_, when), own in sums.items():
            days[when].friction += own.friction
            days[when].drift += own.drift
            days[when].force_seconds += own.forces.sum(axis=(0, 1))
        for log, result in results.items():
            for event in result.touches:
                days[day_of(log, event.start)].alarms += 1
            for fault in result.faults:
                days[day_of(log, fault.start)].blind += fault.end - fault.start
        for day in days.values():
            day.watched = float(day.force_seconds.sum())
            day.friction /= day.watched or np.nan
            day.drift = np.sqrt(day.drift / (day.watched or np.nan))
        return dict(sorted(days.items()))

    def _other_sensitivities(self, results: Mapping[Path, Detection]) -> dict[float, int]:
        least, most = SENSITIVITY_RANGE
        others = [round(factor * self._job.sensitivity, 2) for factor in _FACTORS]
        others = [sensitivity for sensitivity in others if least <= sensitivity <= most]
        counts = np.sum(
            [[0] * len(others), *(self._job.count_alarms(log, others) for log in results)], axis=0, dtype=int
        )
        return dict(zip(others, counts.tolist(), strict=True))


def day_of(log: Path, t: float) -> date:
    """Return the day of a stamp [s]: by the wall clock, or a date in the log's path, or its last change."""
    if _WALL_CLOCK[0] < t < _WALL_CLOCK[1]:
        return date.fromtimestamp(t)
    for parts in reversed(re.findall(r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)", str(log))):
        with suppress(ValueError):
            return date(*map(int, parts))
    return date.fromtimestamp(log.stat().st_mtime)


def _quantile(seconds: Floats, share: float) -> Floats:
    """Return a quantile (...) of the force [N], from the time (..., forces) spent at each."""
    running = np.cumsum(seconds, axis=-1)
    return np.where(running[..., -1] > 0, _FORCES[(running >= share * running[..., -1:]).argmax(-1)], np.nan)


def _by_place(alarms: list[tuple[Path, Event]], task: LearnedTask, cycles: int) -> list[AlarmGroup]:
    """Return groups, each of the most alarms that lie within `NEAR_SECONDS` of one time."""
    times, groups = np.array([event.task_time for _, event in alarms]), []
    centres, left = np.arange(0, task.seconds, 0.1), np.arange(len(alarms))
    offsets = (times - centres[:, None] + task.seconds / 2) % task.seconds - task.seconds / 2
    while len(left):
        closeness = np.where(np.abs(offsets[:, left]) <= NEAR_SECONDS, 10 - offsets[:, left] ** 2, 0)
        best = closeness.sum(axis=1).argmax()
        members, left = left[closeness[best] > 0], left[closeness[best] == 0]
        groups.append(_group([alarms[one] for one in members], task.name, round(centres[best], 1), cycles))
    return groups


def _group(
    alarms: list[tuple[Path, Event]], task: str | None, task_time: float | None, cycles: int | None
) -> AlarmGroup:
    events = [event for _, event in alarms]
    return AlarmGroup(
        task,
        task_time,
        cycles,
        alarms=len(events),
        collisions=sum(event.kind == "collision" for event in events),
        days=len({day_of(log, event.start) for log, event in alarms}),
        link=Counter(event.link for event in events).most_common(1)[0][0],
        peak_torque=float(np.median([np.abs(event.peak_torque).max() for event in events])),
        logs=tuple(dict.fromkeys(log for log, _ in alarms)),
    )
