"""The speed governor on a running arm, whose programmed velocity must be worked out."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from feeler.arrays import Floats
from feeler.errors import SettingError
from feeler.live.source import Source
from feeler.live.trackers import Tracker
from feeler.live.update import Permit
from feeler.people.body import SEGMENT, SEGMENTS, Body, Pose
from feeler.safety.governor import SpeedGovernor

TOP_SPEED = 2.0
"""By default, the programme is taken to move no point faster than this where that is not known [m/s]."""

_STANDING = 0.01  # [m/s]; a slower arm does not show its programme.
_LEAST_SCALE = 0.01
_FOLLOWING_TIME = 0.15  # [s] that the arm may take to follow its scale.


class ProgrammedSpeed:
    """Estimates how fast the arm's fastest point would move at full speed. It errs on the high side.

    Args:
        top: What is assumed where that cannot be known [m/s]. It grows with the fastest that is seen.
        foresight: While the programme speeds up, its speed is taken so far ahead [s].
    """

    def __init__(self, top: float, foresight: float) -> None:
        self._top, self._foresight = top, foresight
        self._scales: deque[tuple[float, float]] = deque()
        self._smooth, self._t = 0.0, math.nan

    def step(self, t: float, speed: float, scale: float) -> float:
        """Return it [m/s], from the actual speed and the share of full speed that runs; NaN if not known."""
        elapsed, self._t = t - self._t, t
        self._scales.append((t, scale if scale >= _LEAST_SCALE else 0.0))
        while not 0 <= t - self._scales[0][0] <= _FOLLOWING_TIME:
            self._scales.popleft()
        scales = [recent for _, recent in self._scales]
        lowest, highest = min(scales), max(scales)
        self._top = max(self._top, speed / (highest if lowest > 0.5 else 1.0))
        if speed < _STANDING or not lowest:
            self._smooth = 0.0
            return self._top
        # The arm lags its scale, so its speed may belong to any of the recent ones.
        least, most = speed / highest, speed / lowest
        if elapsed > 0:
            self._smooth += (least - self._smooth) * elapsed / (elapsed + self._foresight)
        return max(least, min(most + max(least - self._smooth, 0.0), self._top))


class SeparationGuard:
    """Turns the arm's state and a tracker's people into a permitted share of the programmed speed."""

    def __init__(self, governor: SpeedGovernor, tracker: Tracker, source: Source, top_speed: float) -> None:
        self._governor, self.tracker, self._source = governor, tracker, source
        self._programmed = ProgrammedSpeed(top_speed, governor.safety.reaction_time)
        rest = np.zeros(governor.robot.joint_count)
        governor.limit(rest, rest, [])  # These two compile.
        governor.limit(rest, rest, [Pose(Body(1.75), np.zeros(len(SEGMENTS), SEGMENT))])

    def step(self, t: float, q: Sequence[float], dq: Sequence[float] | Floats) -> Permit:
        """Return what the people permit, for the actual positions and velocities (joints,)."""
        poses, doubt = self.tracker.sighting()
        planned = self._source.programmed_dq
        try:
            limit = self._governor.limit(q, dq if planned is None else planned, list(poses.values()))
        except SettingError as cause:  # Angles in degrees.
            return Permit(0.0, "fault", str(cause), people=poses)
        programmed = self._programmed.step(t, limit.speed, self._source.speed_scale if planned is None else 1)
        if doubt:
            return Permit(0.0, "tracking", doubt, self.tracker.awaits_reset, people=poses)
        if limit.permitted >= programmed:
            return Permit(1.0, "none", "nobody is near", people=poses)
        if limit.person is None:
            reason = f"[safety] permits {limit.permitted:.2f} m/s at most"
        else:
            reason = f"{list(poses)[limit.person]} is near: {limit.area} to {limit.part}"
        return Permit(limit.permitted / programmed, "person", reason, people=poses)
