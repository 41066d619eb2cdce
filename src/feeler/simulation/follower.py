"""The part of a robot's controller that runs a programmed motion and obeys a `Command`, within its means."""

from collections import deque
from math import ceil

import numpy as np
from pydantic import Field

from feeler.arrays import Floats
from feeler.files import Table
from feeler.live.reactions import Command
from feeler.simulation.motion import Motion

_AHEAD = 1024  # Steps of the programme that are worked out together.
_QUICKEST_SCALING = 50.0  # [1/s]
_RETURN_GAIN, _RETURN_SPEED = 4.0, 0.3  # [1/s], [rad/s]


class Response(Table):
    """How promptly the simulated controller obeys.

    Attributes:
        delay: From a sample to the effect of its command, rounded up to whole samples [s].
        braking: The acceleration with which the fastest joint brakes and retreats [rad/s² or m/s²].
        rise: The time in which that acceleration is reached [s].
    """

    delay: float = Field(default=0.008, ge=0, le=1)
    braking: float = Field(default=8.0, gt=0, le=200)
    rise: float = Field(default=0.02, ge=0, le=0.5)


class Follower:
    """Scales the programme's clock, so a pause keeps to the path, and adds the commanded velocity to it.

    Attributes:
        progress: The programme's own time [s].
    """

    def __init__(self, motion: Motion, response: Response, step: float, period: float) -> None:
        self._motion, self._braking, self._step, self._period = motion, response.braking, step, period
        self._offset, self._velocity, self._acceleration = np.zeros((3, motion.q.shape[1]))
        self._pending = deque(
            [Command("working", 1.0, self._velocity)] * ceil(response.delay / period - 1e-9)
        )
        self.progress, self._scale, self._planned_rate, self._first = 0.0, 1.0, 0.0, -_AHEAD
        self._is_off_path = False
        # The plan changes speed abruptly. The arm gets its moving average, which has the same end.
        self._planned_scale, self._planned_velocity, self._planned_acceleration = (
            1.0,
            *np.zeros((2, motion.q.shape[1])),
        )
        length = max(1, round(response.rise / step))
        self._rates, self._accelerations = (
            deque([0.0] * length, length),
            deque([self._velocity] * length, length),
        )

    def obey(self, command: Command) -> None:
        """Take one sample's command. Each change is spread over the sample, or the torque would ripple."""
        self._pending.append(command)
        command = self._pending.popleft()
        rate = (command.speed_scale - self._planned_scale) / self._period
        if rate:
            most = self._braking / max(np.abs(self._programmed()[1]).max(), self._braking / _QUICKEST_SCALING)
            rate = min(max(rate, -most), most)
        self._planned_scale = round(self._planned_scale + rate * self._period, 12)
        self._planned_rate, wanted = rate, command.velocity
        self._is_off_path = self._is_off_path or bool(wanted.any())
        if self._is_off_path:
            if command.mode == "working":
                wanted = -_RETURN_GAIN * self._offset
                wanted *= self._scale / max(1.0, np.abs(wanted).max() / _RETURN_SPEED)
            # Braking comes first, and takes all the acceleration there is.
            acceleration = (wanted - self._planned_velocity) / self._period * (rate > -1e-6)
            acceleration /= max(1.0, np.abs(acceleration).max() / self._braking)
            self._planned_velocity = self._planned_velocity + acceleration * self._period
            self._planned_acceleration = acceleration

    def step(self) -> tuple[Floats, Floats, Floats]:
        """Return the position, velocity and acceleration (joints,) to follow in the next physics step."""
        self._rates.append(self._planned_rate)
        if not any(self._rates):
            self._scale = self._planned_scale  # Rounding errors must not leave a paused arm creeping.
        step, scale, rate = self._step, self._scale, sum(self._rates) / len(self._rates)
        q, dq, ddq = self._programmed()
        if scale != 1 or rate:
            dq, ddq = scale * dq, scale**2 * ddq + rate * dq
            self._scale = scale + step * rate
        self.progress += step * (scale + self._scale) / 2
        if self._is_off_path:
            change = (self._planned_acceleration - self._accelerations[0]) / len(self._accelerations)
            self._acceleration = self._acceleration + change
            self._accelerations.append(self._planned_acceleration)
            q, dq, ddq = q + self._offset, dq + self._velocity, ddq + self._acceleration
            self._velocity = self._velocity + step * self._acceleration
            self._offset = self._offset + step * self._velocity
        return q, dq, ddq

    def _programmed(self) -> tuple[Floats, Floats, Floats]:
        row = int(self.progress / self._step + 0.5)
        if not 0 <= row - self._first < _AHEAD:
            self._first, times = row, self._step * np.arange(row, row + _AHEAD)
            self._table = np.stack(self._motion.at(times), axis=1)
            self._table[times > self._motion.seconds, 1:] = 0
        q, dq, ddq = self._table[row - self._first]
        return q + (self.progress - row * self._step) * dq, dq, ddq
