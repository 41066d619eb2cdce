"""What an arm should do about what it feels (virtual-sensor paper, section 4.4). Not a safety function."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveFloat

from feeler.arrays import Floats
from feeler.detection.sensor import Reading
from feeler.errors import SettingError
from feeler.files import Table, validate

Mode = Literal["working", "paused", "guided", "retreating", "stopped"]
Cause = Literal["contact", "collision", "trapped", "fault"]

LONGEST_STEP = 0.25  # [s]; a leap of the clock must not count as time spent waiting.
_CALM_SCORE = 0.4
_SMOOTHING_TIME = 0.1  # [s]
_FELT_SHARE = 0.15  # Of the largest joint's torque.
_OPPOSING_SHARE = 0.2  # Of the speed of the joints that feel the touch.
_STANDING_SPEED = 0.002  # [rad/s]
_BLOCKED_TIME = 0.03  # [s]
_NEW_RISE = 1.5
_BRAKING_TIME = 0.15  # [s] in which a retreat slows to rest.


class Reactions(Table):
    """A `Reactor`'s settings. Speeds and distances are those of the joint that moves most.

    Attributes:
        resumes: Whether work goes on by itself after a contact. If not, it waits for `reset`.
        wait: From the end of a contact to resuming [s].
        ramp: From resuming to full speed [s].
        retreat_speed: [rad/s or m/s].
        retreat_distance: From where the touch was felt [rad or m]; 0 only stops.
        retreat_time: A retreat ends after this long, wherever the arm is [s].
        guide_admittance: Joint speed per external torque in a contact [rad/s per N·m]; 0 is no hand guiding.
        guide_speed: The most that guiding may ask for [rad/s or m/s].
    """

    resumes: bool = True
    wait: NonNegativeFloat = 2.0
    ramp: NonNegativeFloat = 0.5
    retreat_speed: PositiveFloat = 0.3
    retreat_distance: NonNegativeFloat = 0.08
    retreat_time: PositiveFloat = 1.0
    guide_admittance: NonNegativeFloat = 0.0
    guide_speed: PositiveFloat = 0.3


class Command(NamedTuple):
    """What the arm should do until the next sample.

    Attributes:
        mode: "working", "paused", "guided", "retreating" or "stopped". Only `reset` ends "stopped".
        speed_scale: For the programmed motion, 0 to 1. It drops at once; the controller brakes as it can.
        velocity: Joint velocities (joints,) to add to the programmed ones [rad/s or m/s].
        cause: "contact", "collision", "trapped" or "fault"; None while working.
    """

    mode: Mode
    speed_scale: float
    velocity: Floats
    cause: Cause | None = None


class Reactor:
    """Turns a `Sensor`'s readings into commands, for any arm. It takes the keywords of `Reactions`.

    A contact pauses the work. A collision, or a contact that opposes the motion and so may be a trapped hand,
    makes the arm retreat along the external joint torque and stop. A fault stops it where it is.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = validate(Reactions, settings, "reactions", SettingError)
        self._mode: Mode = "working"
        self._cause: Cause | None = None
        self._scale, self._t = 1.0, math.nan
        self._timer = 0.0  # Of quiet in a pause, or of the retreat so far.
        self._untouched = self._dq = self._velocity = self._direction = self._travel = np.zeros(0)
        self._peak = self._blocked = self._lowest_score = 0.0

    def reset(self) -> None:
        """Go back to work. A touch or a fault that is still there is reacted to again."""
        self._enter("working", None)

    def step(self, reading: Reading, dq: ArrayLike) -> Command:
        """Take the next reading, with the measured joint velocities (joints,) [rad/s].

        In a fault, `dq` is not looked at. Otherwise a value that is not finite counts as a fault.

        Raises:
            SettingError: `dq` does not have one number for each joint.
        """
        elapsed = float(reading.t - self._t)
        step, self._t = min(elapsed, LONGEST_STEP) if elapsed > 0 else 0.0, reading.t
        count = len(reading.low_pass)
        speed = None if reading.state == "fault" else _velocities(dq, count)
        if speed is None or not math.isfinite(speed @ reading.low_pass):
            if self._mode != "stopped":
                self._enter("stopped", "fault")
        else:
            if len(self._dq) != count:
                self._untouched, self._dq, self._velocity = np.zeros(count), speed.copy(), np.zeros(count)
            self._react(reading, speed, step)
        if self._mode == "working":
            self._scale = min(1.0, self._scale + step / self.settings.ramp) if self.settings.ramp else 1.0
        moves = self._mode in ("guided", "retreating")
        return Command(self._mode, self._scale, self._velocity if moves else np.zeros(count), self._cause)

    def _enter(self, mode: Mode, cause: Cause | None) -> None:
        self._mode, self._cause, self._timer = mode, cause, 0.0
        self._velocity, self._travel = np.zeros((2, len(self._dq)))
        self._peak = self._blocked = 0.0
        if mode != "working":
            self._scale = 0.0

    def _react(self, reading: Reading, dq: Floats, step: float) -> None:
        share = step / (step + _SMOOTHING_TIME)
        self._dq += share * (dq - self._dq)
        # What the residual held before the touch is model error or stiction, and would bend the retreat.
        torque = reading.low_pass - self._untouched
        is_touched = reading.state in ("contact", "collision")
        if not is_touched and reading.score < _CALM_SCORE:
            self._untouched += share * torque
        if reading.state == "collision" and self._mode not in ("retreating", "stopped"):
            self._enter("retreating", "collision")
        elif is_touched and self._mode == "working":
            # Judged now or never: once the arm stands, stiction can hold a hand unfelt.
            if _opposes(torque, self._dq):
                self._enter("retreating", "trapped")
            else:
                self._enter("paused", "contact")
        if self._mode == "retreating":
            self._retreat(torque, reading, dq, step)
        elif self._mode in ("paused", "guided"):
            self._pause(torque, is_touched, share, step)

    def _pause(self, torque: Floats, is_touched: bool, share: float, step: float) -> None:
        settings = self.settings
        if is_touched and settings.guide_admittance:
            wanted = settings.guide_admittance * torque
            wanted /= max(1.0, np.abs(wanted).max() / settings.guide_speed)
            self._mode, self._velocity = "guided", self._velocity + share * (wanted - self._velocity)
        elif self._mode == "guided":
            self._enter("paused", "contact")
        self._timer = 0.0 if is_touched else self._timer + step
        if settings.resumes and not is_touched and self._timer >= settings.wait:
            self._enter("working", None)

    def _retreat(self, torque: Floats, reading: Reading, dq: Floats, step: float) -> None:
        settings, size = self.settings, float(np.abs(torque).max())
        if self._timer or self._peak:
            self._travel += dq * step
        # The direction is clearest at the peak. A torque from the other side is something else in the way.
        is_opposed = self._peak > 0 and torque @ self._direction < 0
        if size > self._peak and not is_opposed:
            self._peak, self._direction, self._lowest_score = size, torque / size, reading.score
            if reading.state == "collision":  # A hit may be a contact for its first samples.
                self._cause = "collision"
        # The score of the first touch takes a while to fade, so only a new rise counts.
        self._lowest_score = min(self._lowest_score, reading.score)
        has_risen = reading.score >= max(1.0, _NEW_RISE * self._lowest_score)
        self._blocked = self._blocked + step if is_opposed and has_risen else 0.0
        self._timer += step
        if not self._peak or self._blocked >= _BLOCKED_TIME or self._timer > settings.retreat_time:
            return self._enter("stopped", self._cause)
        gone = float(self._travel @ self._direction / (self._direction @ self._direction))
        left = settings.retreat_distance - gone
        if left <= 0.05 * settings.retreat_distance or not settings.retreat_distance:
            return self._enter("stopped", self._cause)
        braking = math.sqrt(2 * left * settings.retreat_speed / _BRAKING_TIME)
        self._velocity = self._direction * min(settings.retreat_speed, braking, left / max(step, 1e-9))


def _velocities(dq: ArrayLike, count: int) -> Floats:
    try:
        return np.asarray(dq, dtype=float).reshape(count)
    except (TypeError, ValueError) as cause:
        raise SettingError(f"dq must hold {count} joint velocities, not {dq!r}.") from cause


def _opposes(torque: Floats, dq: Floats) -> bool:
    """Return whether the arm moves into the force: τ·q̇ is F·v at the touched point, wherever that is."""
    # A wrist that spins beyond the touched link must not hide a slow squeeze.
    felt = np.abs(torque) >= _FELT_SHARE * np.abs(torque).max()
    needed = max(_STANDING_SPEED, _OPPOSING_SHARE * float(np.linalg.norm(dq[felt])))
    return bool(-torque[felt] @ dq[felt] > needed * np.linalg.norm(torque))
