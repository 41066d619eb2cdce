"""From the kernel's episodes to events and faults."""

import math
from functools import cached_property
from typing import cast

import numpy as np

from feeler.detection.links import LinkChooser
from feeler.detection.results import Event, EventKind, Fault
from feeler.robot.dynamics import Records
from feeler.sensing.engine import Engine
from feeler.sensing.sample import BACKWARDS, FROZEN, GAP, JUMP, NON_FINITE, SERVOS_OFF, STATES

_FAULTS = {
    GAP: ("gap", "samples are missing for {length:.3g} s"),
    NON_FINITE: ("non_finite", "values are missing or not finite for {length:.3g} s"),
    BACKWARDS: ("time_backwards", "time runs backwards, from {start:.3f} s to {resumed:.3f} s"),
    FROZEN: ("frozen", "rows repeat exactly for {length:.3g} s: the source may have stalled"),
    JUMP: ("jump", "a joint angle jumps further than the joint can have moved"),
    SERVOS_OFF: (
        "servos_off",
        "the drives carry none of the arm's weight for {length:.3g} s: the servos are off, "
        "or gravity was taken out of the signal",
    ),
}


class Describer:
    """Describes one engine's episodes as they end."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @cached_property
    def chooser(self) -> LinkChooser:
        """What picks the touched link."""
        return LinkChooser(self._engine.robot)

    def take(self) -> tuple[tuple[Event, ...], tuple[Fault, ...]]:
        """Return the events and faults that have ended since the last call."""
        events: list[Event] = []
        faults: list[Fault] = []
        for episodes in self._engine.episodes:
            events += self.events(episodes[episodes["fault"] == 0])
            faults += map(_fault, episodes[episodes["fault"] != 0])
        self._engine.episodes.clear()
        return tuple(events), tuple(faults)

    def events(self, episodes: Records) -> list[Event]:
        """Return the events of episodes that are no faults."""
        if not len(episodes):
            return []
        robot = self._engine.robot
        count, names = robot.joint_count, [link.name for link in robot.driven_links]
        if self._engine.state["is_adaptive"]:
            q, torque, variance = (episodes[key][:, :count] for key in ("q", "torque", "variance"))
            choices = self.chooser.choose(q, torque, variance)
            signs = np.where(
                torque[np.arange(len(q)), [joint - 1 for joint, _ in choices]] < 0, -1, 1
            ).tolist()
        else:
            # Eq. 14 names the last joint that feels the touch; the links beyond it are not ruled out.
            choices = [(joint, tuple(range(joint, count + 1))) for joint in episodes["joint"].tolist()]
            signs = episodes["direction"].tolist()
        times = episodes[["kind", "start", "detected", "escalated", "end"]].tolist()
        peaks = episodes["peak_torque"][:, :count].tolist()
        return [
            Event(
                kind=cast(EventKind, STATES[kind]),
                start=start,
                detected=None if math.isnan(detected) else detected,
                escalated=None if math.isnan(escalated) else escalated,
                end=end,
                joint=joint,
                link=names[joint - 1],
                candidates=candidates,
                direction=sign,
                peak_torque=tuple(peak),
            )
            for (kind, start, detected, escalated, end), (joint, candidates), sign, peak in zip(
                times, choices, signs, peaks, strict=True
            )
        ]


def _fault(episode: Records) -> Fault:
    kind, message = _FAULTS[int(episode["fault"])]
    # A log with no valid stamp at all has no time to give.
    start, end, resumed = (float(np.nan_to_num(episode[key])) for key in ("start", "end", "detected"))
    return Fault(kind, start, end, message.format(start=start, length=end - start, resumed=resumed))
