"""The force of a contact and its permitted speed, as `contact_limits` gives them, for arrays of contacts."""

from dataclasses import dataclass

import numpy as np

from feeler.arrays import Floats
from feeler.people.areas import BodyArea
from feeler.safety.clamping import ContactStop, Cushion, DrivenClamp, Padding
from feeler.safety.limits import permitted_force


@dataclass(frozen=True, eq=False)
class Impact:
    """Contacts with one body area. Speeds are those of the touching point, towards the body [m/s].

    Attributes:
        contact_area: [cm²].
        mass: The reduced mass μ [kg]; in a clamp, the robot's own.
        stop: How the arm stops in a clamp; None for a free contact.
        threshold: The force that the arm feels there [N].
        share: The point's speed over that of the arm's fastest point.
        human_speed: At which the body part comes to meet the arm in a free contact [m/s].
    """

    area: BodyArea
    contact_area: float
    padding: Padding | None
    mass: float | Floats
    stop: ContactStop | None
    threshold: float | Floats
    share: float | Floats
    human_speed: float

    @property
    def cushion(self) -> Cushion:
        """The body part behind the padding."""
        return Cushion(self.area.stiffness, self.padding)

    @property
    def force_limit(self) -> Floats:
        """The most force [N] that keeps the limits of force, pressure and energy; 0 for the head."""
        lasting, transient = (permitted_force(self.area, self.contact_area, own) for own in (True, False))
        return self._clamp(self.stop).highest_peak(lasting, transient) if self.stop else np.asarray(transient)

    @property
    def permitted_speed(self) -> Floats:
        """The speed at which `force` reaches `force_limit`."""
        limit = self.force_limit
        by_energy = np.sqrt(2 * self.cushion.energy(limit) / self.mass)
        if self.stop is None:
            return np.asarray(np.maximum(by_energy - self.human_speed, 0.0))
        return np.asarray(np.minimum(by_energy, self._clamp(self.stop).speed_for(limit)))

    def force(self, speed: float) -> Floats:
        """Return the peak force [N]: that of the impact, or that of the drives if it is higher."""
        relative = speed if self.stop else speed + self.human_speed
        by_energy = self.cushion.force_of(0.5 * self.mass * relative**2)
        return np.maximum(by_energy, self._clamp(self.stop).peak_force(speed)) if self.stop else by_energy

    def _clamp(self, stop: ContactStop) -> DrivenClamp:
        return DrivenClamp(self.cushion, stop, self.threshold, self.share)
