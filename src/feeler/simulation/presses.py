"""From the contacts of each physics step to the forces and true touches of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feeler.arrays import Floats, Vector
from feeler.robot.geometry import as_vector
from feeler.safety.clamping import TRANSIENT_TIME
from feeler.simulation.arm import Contact
from feeler.simulation.touches import Kind

_LEAST_FORCE = 0.5  # [N]
_BOUNCE_TIME = 0.2  # [s]
_HIT_SPEED = 0.1  # [m/s]


@dataclass(frozen=True)
class Press:
    """One true touch of a prop: a force above 0.5 N, with any bounces that follow within 0.2 s.

    Attributes:
        prop: Its name.
        kind: "collision" if the surfaces met at 0.1 m/s or more, else "contact".
        start: [s].
        end: [s].
        speed: At which the surfaces met [m/s].
        joint: The joint that moves the link most pressed at the peak, from 1.
        point_in_link: Where, at the peak [m].
        force_in_link: On that link, at the peak [N].
        peak_force: [N].
        clamping_force: 0.5 s after the start [N]; None if the run ended before that.
        lasting_force: The highest from then on [N]; None likewise.
    """

    prop: str
    kind: Kind
    start: float
    end: float
    speed: float
    joint: int
    point_in_link: Vector
    force_in_link: Vector
    peak_force: float
    clamping_force: float | None
    lasting_force: float | None


def find_presses(
    t: Floats, contacts: Sequence[Sequence[Contact]], names: Sequence[str]
) -> tuple[dict[str, Floats], tuple[Press, ...]]:
    """Return each prop's force (steps, 3) and all presses, from the contacts at the times `t` (steps,)."""
    forces = np.zeros((len(names), len(t), 3))
    for step, found in enumerate(contacts):
        for contact in found:
            forces[contact.prop, step] += contact.force
    presses = []
    for prop, size in enumerate(np.linalg.norm(forces, axis=2)):
        pressed = np.flatnonzero(size > _LEAST_FORCE)
        for steps in np.split(pressed, np.flatnonzero(np.diff(t[pressed]) > _BOUNCE_TIME) + 1):
            if not len(steps):
                continue
            first, peak, last = steps[0], steps[size[steps].argmax()], steps[-1]
            speed = max(0.0, *(contact.speed for contact in contacts[first] if contact.prop == prop))
            at_peak = [contact for contact in contacts[peak] if contact.prop == prop]
            joint = max(at_peak, key=lambda contact: contact.force @ contact.force).joint
            on_link = [contact for contact in at_peak if contact.joint == joint]
            weights = [np.linalg.norm(contact.force) for contact in on_link]
            later = np.searchsorted(t, t[first] + TRANSIENT_TIME - 1e-9)
            is_seen = later < len(t)
            presses.append(
                Press(
                    prop=names[prop],
                    kind="collision" if speed >= _HIT_SPEED else "contact",
                    start=float(t[first]),
                    end=float(t[last]),
                    speed=speed,
                    joint=joint,
                    point_in_link=as_vector(np.average([one.point_in_link for one in on_link], 0, weights)),
                    force_in_link=as_vector(np.sum([one.force_in_link for one in on_link], axis=0)),
                    peak_force=float(size[peak]),
                    clamping_force=float(size[later]) if is_seen else None,
                    lasting_force=float(size[later : max(later, last) + 1].max()) if is_seen else None,
                )
            )
    return dict(zip(names, forces, strict=True)), tuple(sorted(presses, key=lambda press: press.start))
