"""A body part between an arm and something firm, while the drives push on until the arm has stopped.

The arm keeps its speed v until the force reaches its threshold, and for a delay T after that. Then it brakes
over the distance S_s. All of that travel compresses the body part and any padding, which are springs in
series: F = F_threshold + k·(v·T + S_s). The arm is taken as rigid, which errs on the safe side.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import StrictBool

from feeler.arrays import Floats
from feeler.files import Table
from feeler.robot.units import within
from feeler.safety.stopping import Deceleration, braking, speed_to_stop_within

TRANSIENT_TIME = 0.5
"""For how long a contact may stay above the quasi-static limits [s]."""

USUAL_THRESHOLD = 50.0
"""The force [N] at which an arm is taken to stop, where neither the user nor a calibration says."""

Delay = Annotated[float, within(0, 5, "s")]
Threshold = Annotated[float, within(0, 2000, "N")]


class Padding(Table):
    """A soft layer on the touching part.

    Attributes:
        stiffness: Over the touching surface [N/mm].
        travel: How far it can be compressed before it is hard [m]; for foam, about half its thickness.
    """

    stiffness: Annotated[float, within(0.1, 900, "N/mm")]
    travel: Annotated[float, within(1e-4, 0.2, "m")]


class ContactStop(Table):
    """How an arm stops when it feels a contact.

    Attributes:
        delay: From reaching the threshold to the start of braking [s].
        deceleration: Of the arm's fastest point [m/s²], or the maker's table.
        threshold: The force that it feels [N].
        retreat: Whether it then backs off at once, as hard as it braked.
    """

    delay: Delay
    deceleration: Deceleration
    threshold: Threshold = USUAL_THRESHOLD
    retreat: StrictBool = False


@dataclass(frozen=True)
class Cushion:
    """A body part of `stiffness` [N/mm] behind a `padding`. Forces are in N, and may be arrays."""

    stiffness: float
    padding: Padding | None = None

    def compression(self, force: float | Floats) -> Floats:
        """Return how far both give way together [m]."""
        forces = np.asarray(force, dtype=float)
        of_pad = (
            np.minimum(forces / (1e3 * self.padding.stiffness), self.padding.travel) if self.padding else 0
        )
        return np.asarray(forces / (1e3 * self.stiffness) + of_pad)

    def force_at(self, compression: float | Floats) -> Floats:
        """Return the inverse of `compression`."""
        body, (pad, travel) = 1e3 * self.stiffness, self._pad
        in_series = np.divide(compression, 1 / body + 1 / pad)
        return np.asarray(np.maximum(in_series, body * np.subtract(compression, travel)))

    def energy(self, force: float | Floats) -> Floats:
        """Return what both have taken up together [J]."""
        body, (pad, travel) = 1e3 * self.stiffness, self._pad
        on_pad = np.minimum(force, pad * travel) if self.padding else 0.0
        return np.asarray(np.square(force) / (2 * body) + np.square(on_pad) / (2 * pad))

    def force_of(self, energy: float | Floats) -> Floats:
        """Return the inverse of `energy`."""
        body, (pad, travel) = 1e3 * self.stiffness, self._pad
        in_full_pad = pad * travel**2 / 2 if self.padding else 0.0
        in_series = np.multiply(2 / (1 / body + 1 / pad), energy)
        return np.asarray(np.sqrt(np.maximum(in_series, 2 * body * np.subtract(energy, in_full_pad))))

    @property
    def _pad(self) -> tuple[float, float]:
        return (1e3 * self.padding.stiffness, self.padding.travel) if self.padding else (np.inf, 0.0)


@dataclass(frozen=True, eq=False)
class DrivenClamp:
    """The model, for one clamp or for arrays of them. Speeds are those at which the gap closes [m/s].

    Attributes:
        threshold: [N], in place of the stop's, since what a sensor feels depends on the pose.
        share: The closing speed over that of the arm's fastest point, which sets the braking; up to 1.
    """

    cushion: Cushion
    stop: ContactStop
    threshold: float | Floats
    share: float | Floats = 1.0

    def peak_force(self, speed: float | Floats) -> Floats:
        """Return the force [N] when the arm has come to rest."""
        fastest = np.divide(speed, self.share)
        travel = fastest * self.stop.delay + braking(self.stop.deceleration, fastest)[1]
        return self.cushion.force_at(self.cushion.compression(self.threshold) + travel * self.share)

    def speed_for(self, force: float | Floats) -> Floats:
        """Return the inverse of `peak_force`; 0 if the threshold is above `force` [N]."""
        travel = self.cushion.compression(force) - self.cushion.compression(self.threshold)
        fastest = speed_to_stop_within(self.stop.deceleration, self.stop.delay, travel / self.share)
        return np.asarray(fastest * self.share)

    def highest_peak(self, lasting: float, transient: float) -> Floats:
        """Return the `transient` limit [N] where a retreat is back at the `lasting` one in time; else that.

        The slowest approach that passes the lasting limit takes longest to be felt, and the fastest takes
        longest to stop. Both times count, so that every lower speed is permitted too.
        """
        slowest, fastest = self.speed_for(lasting), np.maximum(self.speed_for(transient), 1e-9)
        to_feel = self.cushion.compression(self.threshold) / np.maximum(slowest, 1e-9)
        to_brake = braking(self.stop.deceleration, fastest / self.share)[0]
        way_back = self.cushion.compression(transient) - self.cushion.compression(lasting)
        to_release = np.sqrt(2 * way_back * to_brake / fastest)
        is_brief = to_feel + self.stop.delay + to_brake + to_release <= TRANSIENT_TIME
        return np.where(is_brief & self.stop.retreat, transient, lasting)
