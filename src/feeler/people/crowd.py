"""Everyone whom a tracker reports: who has come, who has left, and who has vanished inside the cell."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.people.body import STANDARD_SPEED, Pose
from feeler.people.live import SMOOTHING, PoseTracker, as_points
from feeler.robot.geometry import upright_rotation
from feeler.robot.model import Robot
from feeler.robot.shapes import segment_distance

MOST_PEOPLE = 12

EDGE = 0.5
"""A person who is last seen so near to the outline of a tracker's view has left it [m]."""

OUTSIDE, LEAVING = 1.5, 1.0
"""With no outline, the cell ends so far beyond the arm's reach [m]. Nobody leaves nearer than the second."""

_WALKING_SPEED = 0.3  # m/s
_SAME_PLACE, _FOUND_AGAIN = 0.5, 1.5  # m; the least and the most that a renamed person may have moved.
_SAME_BODY = 0.25  # m
_FARTHEST = 50.0  # m; no tracker sees so far.
_MOST_REMEMBERED = 64

Keypoints = Mapping[str, ArrayLike]


class Sighting(NamedTuple):
    """The people at one moment.

    Attributes:
        poses: By the tracker's name for each person.
        doubt: Why someone may be where no pose shows them; the arm must then stand.
    """

    poses: Mapping[str, Pose]
    doubt: str | None = None


@dataclass
class _Track:
    tracker: PoseTracker
    t: float
    place: Floats  # (3,), upright, with the height taken out [m].
    has_way_out: bool = False
    twins: set[str] = field(default_factory=set)  # Names that have been in the same place all along.


class Crowd:
    """Follows several people from frame to frame.

    Args:
        robot: The arm.
        stature: Of everyone [m].
        view: The corners (x, y) of the floor that the tracker sees, in the base frame turned upright [m].
        smoothing: As for `PoseTracker` [s].
    """

    def __init__(
        self,
        robot: Robot,
        stature: float,
        view: Sequence[tuple[float, float]] | None = None,
        smoothing: float = SMOOTHING,
    ) -> None:
        self._settings = robot, stature, smoothing
        self._to_floor = upright_rotation(robot.gravity) * [[1], [1], [0]]
        self._reach = float(robot.levers.max())
        corners = None if view is None else np.pad(view, ((0, 0), (0, 1))).astype(float)
        self._outline = None if corners is None else np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
        self._tracks: dict[str, _Track] = {}
        self._vanished: dict[str, _Track] = {}
        self._gone: set[str] = set()  # Who have left, but are still listed with no keypoints.
        self._is_at_edge(np.zeros(3), 0.0)  # Compiles.

    @property
    def has_vanished(self) -> bool:
        """Whether someone was lost inside the cell, and has not been seen since."""
        return bool(self._vanished)

    def forget_vanished(self) -> None:
        """Take an operator's word that nobody is hidden in the cell."""
        self._gone.update(self._vanished)
        self._vanished.clear()

    def update(self, t: float, people: Mapping[str, Keypoints]) -> Sighting:
        """Return the sighting at the time `t` [s], from everyone's keypoints in the base frame [m]."""
        if len(people) > MOST_PEOPLE:
            return Sighting({}, f"the tracker reports {len(people)} people, and the limit is {MOST_PEOPLE}")
        places = {name: place for name, own in people.items() if (place := self._place(own)) is not None}
        for name in self._tracks.keys() - places.keys():
            track = self._tracks.pop(name)
            if track.has_way_out or track.twins & places.keys():
                self._gone.add(name)
            elif len(self._vanished) < _MOST_REMEMBERED:
                self._vanished[name] = track
        newcomers, self._gone = places.keys() - self._tracks.keys(), self._gone & people.keys()
        poses = {name: self._follow(name, t, place, people[name]) for name, place in places.items()}
        # A tracker that renames someone may give both names for a moment.
        for name, track in self._tracks.items():
            others = places.keys() if name in newcomers else track.twins | newcomers
            near = (
                other
                for other in others & places.keys()
                if math.dist(places[other], track.place) <= _SAME_BODY
            )
            track.twins = set(near) - {name}
        unseen = [name for name in people if name not in places and name not in self._gone]
        return Sighting(poses, self._doubt(poses, unseen))

    def _place(self, keypoints: Keypoints) -> Floats | None:
        points = as_points(keypoints)
        seen = points[np.isfinite(points[:, 0])]
        return np.asarray(self._to_floor @ seen.mean(axis=0)) if len(seen) else None

    def _follow(self, name: str, t: float, place: Floats, keypoints: Keypoints) -> Pose:
        track = self._tracks.get(name) or self._vanished.pop(name, None) or self._new_track(t, place)
        pose = track.tracker.update(t, keypoints)
        if track.tracker.has_jumped and track.has_way_out and self._is_at_edge(place, 0.0):
            # A jump from one place outside the cell to another hides nobody.
            track.tracker = PoseTracker(*self._settings)
            pose = track.tracker.update(t, keypoints)
        outward = self._to_floor @ pose.segments["velocity"][0] @ place / max(math.hypot(*place), 1e-9)
        track.has_way_out = not track.tracker.has_jumped and self._is_at_edge(place, outward)
        track.t, track.place, self._tracks[name] = t, place, track
        return pose

    def _new_track(self, t: float, place: Floats) -> _Track:
        """Trackers rename whom they find again, so a new name inside the cell may be one who vanished."""
        reachable = {
            name: distance
            for name, lost in self._vanished.items()
            if (distance := math.dist(lost.place, place))
            <= min(_SAME_PLACE + STANDARD_SPEED * (t - lost.t), _FOUND_AGAIN)
        }
        if reachable:
            nearest = min(reachable, key=reachable.__getitem__)
            if reachable[nearest] <= _SAME_PLACE or not self._is_at_edge(place, math.inf):
                del self._vanished[nearest]
        return _Track(PoseTracker(*self._settings), t, place)

    def _is_at_edge(self, place: Floats, outward_speed: float) -> bool:
        """Tell whether someone who is last seen here has left the tracker's view, rather than been lost."""
        beyond = math.hypot(*place) - self._reach
        if beyond <= LEAVING or self._outline is None:
            return beyond > (LEAVING if outward_speed > _WALKING_SPEED else OUTSIDE)
        if segment_distance(self._outline, np.array([place, place])).min() <= EDGE:
            return True
        ends = (self._outline - place) @ (1, 1j, 0)
        winding = np.angle(ends[:, 1] / ends[:, 0]).sum()
        return bool(abs(winding) < math.pi)

    def _doubt(self, poses: Mapping[str, Pose], unseen: Sequence[str]) -> str | None:
        for name, track in self._vanished.items():
            return f"{name} vanished inside the cell, {math.hypot(*track.place):.1f} m from the base"
        for name, pose in poses.items():
            if (distance := math.hypot(*self._tracks[name].place)) > _FARTHEST:
                return (
                    f"{name} is {distance:.0f} m from the base. Give keypoints in metres, in the base frame"
                )
            if self._tracks[name].tracker.has_jumped:
                return f"{name} jumped further than anyone can move"
            if not np.isfinite(pose.segments["position"]).all():
                return f"the keypoints of {name} make no body of their stature. Give them in metres"
        return f"the tracker reports {unseen[0]}, but none of their keypoints" if unseen else None
