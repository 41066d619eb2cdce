"""A body as one capsule for each segment, for a picture or for another program's planner."""

from typing import NamedTuple

import numpy as np

from feeler.arrays import Floats
from feeler.people.body import SEGMENTS, Pose


class Outline(NamedTuple):
    """Capsules along the segments' z axes that hold all their flesh, in the base frame.

    Attributes:
        ends: (segments, 2, 3) [m].
        radii: (segments,) [m].
        rotations: (segments, 3, 3).
        slack: How far each may be from where it is shown (segments,) [m].
    """

    ends: Floats
    radii: Floats
    rotations: Floats
    slack: Floats


def outline(pose: Pose) -> Outline:
    """Return the outline of a person at one moment, without the segments that could be anywhere."""
    flesh = pose.body.packed[0]
    is_carried = flesh["segment"] == np.arange(len(SEGMENTS))[:, None]
    ends = np.stack([flesh["start"], flesh["end"]])
    reach = flesh["radius"] + np.hypot(ends[:, 0], ends[:, 1]).max(axis=0)
    lowest = np.where(is_carried, ends[:, 2].min(axis=0), np.inf).min(axis=1)
    highest = np.where(is_carried, ends[:, 2].max(axis=0), -np.inf).max(axis=1)
    position, rotation, slack = (pose.segments[key] for key in ("position", "rotation", "slack"))
    placed = position[:, None] + np.column_stack([lowest, highest])[..., None] * rotation[:, None, :, 2]
    is_known = np.isfinite(placed).all(axis=(1, 2)) & np.isfinite(slack)
    radii = np.where(is_carried, reach, 0.0).max(axis=1)
    return Outline(placed[is_known], radii[is_known], rotation[is_known], slack[is_known])
