"""Poses from a live tracker's keypoints."""

import math
from collections import deque
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Flags, Floats
from feeler.errors import SettingError
from feeler.logs.damage import listing
from feeler.people.body import SEGMENT, SEGMENTS, STANDARD_SPEED, Body, Pose
from feeler.people.keypoints import KEYPOINTS, lacking_trunk
from feeler.people.skeleton import add_velocities, build_skeleton
from feeler.people.tracking import GLITCH_SPEED
from feeler.robot.geometry import upright_rotation
from feeler.robot.model import Robot

SMOOTHING = 0.2
"""By default, a line is fitted to so many seconds of each keypoint."""

SETTLING_TIME = 1.0
"""After a body has jumped, its pose is not trusted for so long [s]."""

_LONGEST_STEP = 0.1  # s; a difference over longer is no measure of speed.
_FORGOTTEN_AFTER = 0.3  # s; a point that is lost for longer gets the stand-in of one that was never seen.
_RUNNING_SPEED = 3.0  # m/s
_JITTER = 0.25  # m; a tracker's noise moves no point so far.
_INSTANT = 0.01  # s, over which the fitted lines are differenced.
_UNMEASURED = 1e-9  # m; any slack marks a segment's speed as not measured.
_SIZED_PARTS = [0, 1], [SEGMENTS.index("left_shoulder"), SEGMENTS.index("right_shoulder")]
_LEAST_SIZES, _MOST_SIZE = (0.4, 0.2), 2.2  # Of the stature's trunk and shoulders. Beyond, the unit is wrong.
_PLACES = {name: place for place, name in enumerate(KEYPOINTS)}


class PoseTracker:
    """Turns one person's keypoints into poses for a `SpeedGovernor`, frame by frame.

    Args:
        robot: The arm, whose gravity says which way is up.
        stature: [m].
        smoothing: Positions and velocities are those of a line through so many seconds of frames. A change
            of speed shows about half that time late. With 0, they come from the last two frames.

    Attributes:
        has_jumped: Whether the body has lately moved faster than anyone runs.
    """

    def __init__(self, robot: Robot, stature: float, smoothing: float = SMOOTHING) -> None:
        if not 0 <= smoothing <= 1:
            raise SettingError(f"the smoothing must be from 0 to 1 s, not {smoothing:g}.")
        self._body, self._up, self._smoothing = Body(stature), upright_rotation(robot.gravity)[2], smoothing
        self._frames: deque[tuple[float, Floats]] = deque()
        self._last_seen, self._seen_at = np.zeros((len(KEYPOINTS), 3)), np.full(len(KEYPOINTS), -np.inf)
        self._t = self._jumped_at = -math.inf
        self.has_jumped = False

    def update(self, t: float, keypoints: Mapping[str, ArrayLike]) -> Pose:
        """Return the pose at the time `t` [s], from the keypoints (3,) seen then, in the base frame [m].

        A keypoint that is left out, NaN or exactly 0, 0, 0 is lost, and may have moved at 1.6 m/s from where
        it was last seen. The pose stops the arm until a point has been seen, and for 1 s after a jump.
        """
        if not self._t < t < math.inf:
            raise SettingError(f"the time {t:g} is not after {self._t:g}. Give each frame once, in order.")
        points, self._t = as_points(keypoints), t
        self._drop_glitches(t, points)
        is_seen = np.isfinite(points[:, 0])
        self._last_seen[is_seen], self._seen_at[is_seen] = points[is_seen], t
        self._frames.append((t, points))
        while t - self._frames[0][0] > max(self._smoothing, _LONGEST_STEP * (len(self._frames) == 2)) + 1e-6:
            self._frames.popleft()
        self.has_jumped = t - self._jumped_at < SETTLING_TIME
        if self.has_jumped:
            return self._anywhere()
        age = t - self._seen_at
        if _has_trunk(is_recent := age <= _FORGOTTEN_AFTER):
            return self._skeleton(is_recent, age)
        if is_seen.any():
            return self._around(points[is_seen].mean(axis=0))
        return self._skeleton(age < np.inf, age) if _has_trunk(age < np.inf) else self._anywhere()

    def _drop_glitches(self, t: float, points: Floats) -> None:
        """Start afresh if the whole body has jumped. Make a single point that has jumped a lost one."""
        is_known = np.isfinite(points[:, 0] + self._seen_at)
        if not is_known.any():
            return
        moved, elapsed = np.linalg.norm(points - self._last_seen, axis=1) - _JITTER, t - self._seen_at
        if (moved > _RUNNING_SPEED * elapsed)[is_known].mean() > 0.5:
            self._frames.clear()
            self._seen_at[:], self._jumped_at = -np.inf, t
        else:
            points[moved > GLITCH_SPEED * elapsed] = np.nan

    def _fit_lines(self) -> tuple[Floats, Floats, Flags]:
        """Return each keypoint's position and velocity (keypoints, 3) now, and whether both are measured."""
        times, frames = (np.array(column) for column in zip(*self._frames, strict=True))
        is_seen = np.isfinite(frames[..., :1])
        is_measured = is_seen[-1] & (is_seen.sum(axis=0) > 1)
        weights = is_seen / np.maximum(is_seen.sum(axis=0), 1)
        ago, frames = (times - self._t)[:, None, None], np.where(is_seen, frames, 0.0)
        middle = (weights * ago).sum(axis=0)
        spread = np.maximum((weights * (ago - middle) ** 2).sum(axis=0), 1e-12)
        velocity = is_measured * (weights * (ago - middle) * frames).sum(axis=0) / spread
        position = np.where(is_measured, (weights * frames).sum(axis=0) - middle * velocity, self._last_seen)
        return position, velocity, is_measured[:, 0]

    def _skeleton(self, is_used: Flags, age: Floats) -> Pose:
        position, velocity, is_measured = self._fit_lines()
        moments = np.stack([position - _INSTANT * velocity, position], axis=1)
        slack = np.where(is_measured, 0.0, STANDARD_SPEED * age + _UNMEASURED)[:, None].repeat(2, axis=1)
        used = [(name, place) for name, place in _PLACES.items() if is_used[place]]
        points, lost = ({name: values[place] for name, place in used} for values in (moments, slack))
        try:
            body, frames, _ = build_skeleton(points, lost, self._body.stature, self._up)
        except SettingError:
            return self._anywhere()  # Bones of metres are a glitch or a wrong unit.
        sizes = np.array([body.lengths[part].sum() / self._body.lengths[part].sum() for part in _SIZED_PARTS])
        if not ((sizes > _LEAST_SIZES) & (sizes < _MOST_SIZE)).all():
            return self._anywhere()
        before, now = frames
        add_velocities(now, *((now[key] - before[key]) / _INSTANT for key in ("position", "rotation")))
        return Pose(body, now)

    def _around(self, point: Floats) -> Pose:
        """Return the pose of someone of whom only a part is in view."""
        segments = np.zeros(len(SEGMENTS), SEGMENT)
        segments["position"], segments["rotation"] = point, np.eye(3)
        segments["slack"], segments["lost"] = self._body.stature, 1.0
        return Pose(self._body, segments)

    def _anywhere(self) -> Pose:
        segments = np.full(len(SEGMENTS), np.nan, SEGMENT)
        segments["lost"] = 1.0
        return Pose(self._body, segments)


def as_points(keypoints: Mapping[str, ArrayLike]) -> Floats:
    """Return keypoints (keypoints, 3) in the order of `KEYPOINTS`, with NaN for those that are lost."""
    given = {name: np.array(point, dtype=float) for name, point in keypoints.items()}
    if wrong := [name for name, point in given.items() if name not in _PLACES or point.shape != (3,)]:
        raise SettingError(f"{listing(wrong)}: give three numbers for any of {', '.join(KEYPOINTS)}.")
    points = np.full((len(KEYPOINTS), 3), np.nan)
    for name, point in given.items():
        points[_PLACES[name]] = point
    points[~(np.isfinite(points).all(axis=1) & points.any(axis=1))] = np.nan
    return points


def _has_trunk(is_there: Flags) -> bool:
    return not lacking_trunk(name for name, place in _PLACES.items() if is_there[place])
