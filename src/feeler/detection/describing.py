"""From the kernel's episodes to events and faults."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, cast

import numpy as np

from feeler.arrays import Floats
from feeler.compiled.records import Rows
from feeler.detection.results import Event, EventKind, Fault, ProcessEvent
from feeler.locating.locator import Locator
from feeler.locating.search import Location
from feeler.logs.log import Finding
from feeler.robot.model import MAX_JOINTS
from feeler.stages import signals
from feeler.stages.engine import Engine
from feeler.stages.process import KINDS
from feeler.stages.signals import STATES, Episode

_FAULTS = {
    signals.GAP: ("gap", "samples are missing for {length:.3g} s"),
    signals.NON_FINITE: ("non_finite", "values are missing or impossible for {length:.3g} s"),
    signals.BACKWARDS: (
        "time_backwards",
        "time runs backwards, from {start:.3f} s to {resumed:.3f} s; the stamps cannot tell what was missed",
    ),
    signals.FROZEN: ("frozen", "rows repeat exactly for {length:.3g} s: the source may have stalled"),
    signals.FROZEN_WRENCH: (
        "frozen",
        "the base sensor repeats its reading exactly for {length:.3g} s; --no-base-sensor does without it",
    ),
    signals.JUMP: ("jump", "a joint angle jumps further than the joint can have moved"),
    signals.SERVOS_OFF: (
        "servos_off",
        "the drives carry none of the arm's weight for {length:.3g} s: the servos are off, "
        "or gravity was taken out of the signal",
    ),
    signals.CLOCK_STANDS: (
        "clock_stands",
        "rows come for about {length:.3g} s, but their time stands at {start:.3f} s. Give each row its own "
        "time, from the controller's clock",
    ),
    signals.SLOW_REFRESH: (
        "slow_refresh",
        "the efforts refresh so seldom, for {length:.3g} s, that a hit can pass between two values. Read a "
        "source that refreshes faster; if this is the arm's full rate, calibrate on a log of that rate",
    ),
    signals.STUCK_EFFORT: (
        "stuck_effort",
        "the effort of {joints} stays exactly the same for {length:.3g} s while other values change: it is "
        "stuck or clipped. Check that signal's source and its range",
    ),
    signals.INTERRUPTED: (
        "interrupted",
        "the measurement starts afresh again and again for {length:.3g} s. Give the same signals at every "
        "step, look for damaged rows, and declare a payload that keeps changing with payload_mass=",
    ),
    signals.TARING: (
        "taring",
        "nothing is felt during a tare of {length:.3g} s. A tare of a second or less is enough",
    ),
    signals.NUMB: (
        "numb",
        "a threshold is far over its calibrated size for {length:.3g} s. Look for coarse angles "
        "without a velocity, noise, vibration or a long transition of set_payload; if the signals are always "
        "so, calibrate on them",
    ),
}
_PROCESS = {
    "tool_contact": "the tool meets the work with {force:.0f} N",
    "missed_contact": "the tool was meant to meet the work, and met nothing",
    "missed_pick": "the part of {mass:.2g} kg was not picked",
    "dropped_part": "the part of {mass:.2g} kg was dropped",
    "missed_release": "the part of {mass:.2g} kg was not put down",
    "off_task": "the arm is off its learned tasks for {length:.3g} s, and is judged without them",
}
_BASES = (None, "surface", "nearest", "axis")
_LOCATION_KEYS = tuple(Location.__annotations__)


class Describer:
    """Describes one engine's episodes as they end."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        robot = engine.robot
        self._count, self._joints = robot.joint_count, [joint + 1 for joint, _, _ in robot.couplings]

    @cached_property
    def _tasks(self) -> list[tuple[str, Floats]]:
        return [(task.name, task.times) for task in self._engine.robot.tasks]

    @cached_property
    def locator(self) -> Locator:
        """What finds the link, point and force."""
        return Locator(self._engine.robot, self._engine.with_base)

    def take(self) -> tuple[tuple[Event, ...], tuple[Fault, ...]]:
        """Return the events and faults that have ended since the last call."""
        events: list[Event] = []
        faults: list[Fault] = []
        for episodes in self._engine.episodes:
            is_fault = episodes["fault"] != 0
            if is_fault.any():
                faults += map(describe_fault, episodes[is_fault])
                episodes = episodes[~is_fault]
            events += self.events(episodes)
        self._engine.episodes.clear()
        return tuple(events), tuple(faults)

    def take_process(self) -> tuple[ProcessEvent, ...]:
        """Return the process events that have ended since the last call."""
        found = []
        for code, start, end, size, task, node in (
            row for rows in self._engine.process_entries for row in rows.tolist()
        ):
            kind = KINDS[int(code)]
            sizes = {} if kind == "off_task" else {"force" if "contact" in kind else "mass": size}
            message = _PROCESS[kind].format(length=end - start, **sizes)
            found.append(ProcessEvent(kind, start, end, message, **sizes, **self.place(int(task), node)))
        self._engine.process_entries.clear()
        return tuple(found)

    def place(self, task: int, node: float) -> dict[str, Any]:
        """Return the `task` and `task_time` of a task's number, from 1, and a place along its path."""
        if not task:
            return {}
        name, times = self._tasks[task - 1]
        return {"task": name, "task_time": float(np.interp(node, np.arange(len(times)), times))}

    def events(self, episodes: Rows[Episode]) -> list[Event]:
        """Return the events of episodes that are no faults."""
        if not len(episodes):
            return []
        places = (
            self._located(episodes) if self._engine.method == "adaptive" else self._by_last_joint(episodes)
        )
        times = (
            episodes[key].tolist()
            for key in ("kind", "start", "detected", "escalated", "end", "task", "node")
        )
        peaks = episodes["peak"]["torque"][:, : self._count].tolist()
        drifts = episodes["peak"]["may_be_drift"].tolist()
        return [
            Event(
                kind=cast(EventKind, STATES[kind]),
                start=start,
                detected=_known(detected),
                escalated=_known(escalated),
                end=end,
                peak_torque=tuple(peak),
                may_be_drift=may_be_drift,
                **place,
                **self.place(task, node),
            )
            for kind, start, detected, escalated, end, task, node, peak, may_be_drift, place in zip(
                *times, peaks, drifts, places, strict=True
            )
        ]

    def _by_last_joint(self, episodes: Rows[Episode]) -> Iterator[dict[str, Any]]:
        """Eq. 14 names the last joint that feels the touch; the links beyond it are not ruled out."""
        links = self._engine.robot.driven_links
        for joint, direction in episodes["peak"][["joint", "direction"]].tolist():
            candidates = tuple(range(joint, self._count + 1))
            yield {
                "joint": joint,
                "link": links[joint - 1].name,
                "candidates": candidates,
                "direction": direction,
            }

    def _located(self, episodes: Rows[Episode]) -> Iterator[dict[str, Any]]:
        locations, links = self.locator.locate(episodes), self._engine.robot.links
        for row in zip(*(locations[key].tolist() for key in _LOCATION_KEYS), strict=True):
            found = dict(zip(_LOCATION_KEYS, row, strict=True))
            yield {
                "joint": self._joints[found["link"]],
                "link": links[found["link"]].name,
                "candidates": tuple(j + 1 for j in range(self._count) if found["candidates"] >> j & 1),
                "direction": found["direction"],
                "point_in_link": _vector(found["point"]),
                "force_in_link": _vector(found["force"]),
                "point_in_base": _vector(found["point_in_base"]),
                "force_in_base": _vector(found["force_in_base"]),
                "point_uncertainty": _known(found["uncertainty"]),
                "point_basis": _BASES[found["basis"]],
                "located_by": "base_sensor" if self._engine.with_base else "joints",
                "q": tuple(found["q"][: self._count]),
                "tool_wrench": _vector(found["tool_wrench"]),
                "near_singularity": bool(found["near_singularity"]),
                "one_force": bool(found["one_force"]),
            }


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _vector(values: list[float]) -> tuple[float, ...] | None:
    return None if math.isnan(values[0]) else tuple(values)


def describe_fault(episode: Episode) -> Fault:
    """Return the fault of an episode that is one."""
    (kind, message), bits = _FAULTS[episode.fault], int(episode.joints)
    # A log with no valid stamp at all has no time to give.
    start, end, resumed = np.nan_to_num([episode.start, episode.end, episode.detected]).tolist()
    stuck = [str(joint + 1) for joint in range(MAX_JOINTS) if bits >> joint & 1]
    joints = f"joint{'s' * (len(stuck) > 1)} {', '.join(stuck)}"
    return Fault(
        kind, start, end, message.format(start=start, length=end - start, resumed=resumed, joints=joints)
    )


def drift_findings(events: Iterable[Event]) -> list[Finding]:
    """Return a finding if some touches may be drift past its bound."""
    times = [f"{event.detected:.2f}" for event in events if event.may_be_drift and event.kind == "contact"]
    if not times:
        return []
    message = (
        f"the contact at {', '.join(times[:6])}{', …' * (len(times) > 6)} s grew so slowly that it may be "
        "drift past its bound, as from a warming sensor. If nothing touched the arm, tare it again, or "
        "calibrate on logs from both a cold and a warm arm."
    )
    return [Finding("drift_past_bound", message)]
