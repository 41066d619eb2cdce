"""One permitted speed from the touches and the people near, and the stops that wait for a reset."""

import math

import numpy as np

from feeler.arrays import Floats
from feeler.detection.results import Event, Fault
from feeler.detection.sensor import Reading
from feeler.live.reactions import LONGEST_STEP, Command, Reactions, Reactor
from feeler.live.sample import Sample
from feeler.live.separation import SeparationGuard
from feeler.live.slider import Slider
from feeler.live.update import NOBODY, Permit
from feeler.live.ur_status import SAFETY_STOPS

FREE = Permit(1.0, "none", "nothing limits the speed")
WAITING = Permit(0.0, "fault", "no sample has been judged yet")
STUCK = Permit(0.0, "fault", "feeler's loop has stopped running")
ENDED = Permit(0.0, "fault", "feeler has ended")

_SLIDER_AT_ZERO = Permit(0.0, "slider", "the speed slider was found at 0", True)
_SHORTEST_STOP = 0.3  # [s] that the arm stands for people, so that a tracker's noise does not jolt it.
_DIFFERENCING_TIME = 0.02  # [s]
_REASONS = {
    "contact": "the arm was touched",
    "collision": "the arm was hit",
    "trapped": "a touch opposed the motion, so a hand may be trapped",
}


class Supervisor:
    """Decides at each sample. One thread at a time may call it.

    Args:
        joint_count: The arm's.
        reactions: What to do about touches.
        guard: What keeps the distance to people, if they are tracked.
        slider: A UR's, if it is to follow.
        forgiven: A fault in the samples that ends within so long [s] needs no reset. An outage always does.

    Attributes:
        command: The last reaction.
        permit: The last decision.
    """

    def __init__(
        self,
        joint_count: int,
        reactions: Reactions,
        guard: SeparationGuard | None = None,
        slider: Slider | None = None,
        forgiven: float = 0.0,
    ) -> None:
        # The ramp is applied here, to whichever limit lets go.
        self._reactor, self._ramp = Reactor(**reactions.model_dump() | {"ramp": 0.0}), reactions.ramp
        self._guard, self._slider, self._forgiven = guard, slider, forgiven
        self._blind = Command("paused", 0.0, np.zeros(joint_count), "fault")
        self.command, self.permit = self._blind, WAITING
        self._velocity = _Velocity(joint_count)
        self._has_judged = self._skips_ramp = False
        self._state, self._t = "fault", math.nan
        self._fault_message = self._stop_message = WAITING.reason
        self._hold = ""
        self._halt, self._halted_at = FREE, math.nan

    def hold(self, reason: str) -> None:
        """Keep the arm stopped until a reset, for something that happened before this loop began."""
        self._hold = reason

    def step(self, reading: Reading, sample: Sample | None, fault: Fault | None, touch: Event | None) -> None:
        """Decide on a reading, with the sample behind it unless there is an outage."""
        self._state = reading.state
        if self._slider and self._slider.look(reading.t, sample is not None):
            self._skips_ramp = self.reset()[0]
        dq = self._velocity.of(sample) if sample else self._blind.velocity
        self.command = self._react(reading, dq, fault, sample is None)
        permit = self._reaction_permit()
        if self._guard and sample and reading.state != "fault":
            separation = self._steadied(self._guard.step(reading.t, sample.q, dq), reading.t)
            is_lower = separation.speed < permit.speed
            permit = separation if is_lower else permit._replace(people=separation.people)
        self._decide(self._ramped(permit, reading.t)._replace(touch=touch))
        self._skips_ramp = False

    def go_without_samples(self, seconds: float) -> None:
        """Stop the arm while its joints are late, before that counts as an outage."""
        self.command = self.command._replace(velocity=self._blind.velocity)
        people = self._guard.tracker.sighting().poses if self._guard else NOBODY
        permit = self._reaction_permit()
        if permit.speed:
            permit = Permit(0.0, "fault", f"no sample has come for over {seconds:g} s")
        self._decide(permit._replace(people=people))

    def reset(self) -> tuple[bool, str]:
        """Take an operator's word that the arm may go on. Return whether it is accepted, and an answer."""
        if self._state == "fault":
            return False, f"refused, since the fault is still there: {self._fault_message}"
        if self._state in ("contact", "collision"):
            return False, "refused, since the arm is still touched"
        if self.command.mode == "retreating":
            return False, "refused, since the arm is still retreating"
        if not self.permit.needs_reset:
            return True, "nothing waits for a reset"
        self._reactor.reset()
        if self._slider:
            self._slider.release()
        self._hold = ""
        if self._guard and self.permit.limit == "tracking":  # Not for a cause that the operator has not seen.
            self._guard.tracker.reset()
        self.permit = self.permit._replace(needs_reset=False)
        return True, "the arm may go on"

    def _react(self, reading: Reading, dq: Floats, fault: Fault | None, is_outage: bool) -> Command:
        if reading.state != "fault":
            self._skips_ramp |= not self._has_judged
            self._has_judged = True
            return self._reactor.step(reading, dq)
        if fault and self.command.mode != "stopped":
            self._stop_message = fault.message
        self._fault_message = fault.message if fault else self._fault_message
        is_brief = fault and not is_outage and reading.t - fault.start < self._forgiven
        is_starting = (
            not self._has_judged
            and not (fault and fault.kind in SAFETY_STOPS)
            and self.command.mode != "stopped"
        )
        if is_starting or (is_brief and self.command.mode in ("working", "paused")):
            return self._blind
        return self._reactor.step(reading, dq)

    def _reaction_permit(self) -> Permit:
        mode, cause = self.command.mode, self.command.cause
        if self._hold and mode != "stopped":
            return Permit(0.0, "restart", self._hold, True)
        if cause is None:
            return _SLIDER_AT_ZERO if self._slider and self._slider.found == 0 else FREE
        waits = mode in ("stopped", "retreating") or (
            cause == "contact" and not self._reactor.settings.resumes
        )
        return Permit(0.0, cause, _REASONS.get(cause) or self._stop_message, waits)

    def _steadied(self, separation: Permit, t: float) -> Permit:
        if not separation.speed:
            self._halt, self._halted_at = separation, t
        elif 0 <= t - self._halted_at < _SHORTEST_STOP:
            return self._halt._replace(people=separation.people, needs_reset=False)
        return separation

    def _ramped(self, permit: Permit, t: float) -> Permit:
        """Let the speed rise no faster than the ramp. Until it has, what lowered it is still the limit."""
        elapsed, self._t = min(t - self._t, LONGEST_STEP) if t > self._t else 0.0, t
        if self._skips_ramp or not self._ramp:
            return permit
        last = self.permit
        if permit.speed <= (most := last.speed + elapsed / self._ramp):
            return permit
        if permit.limit == "none":
            return permit._replace(speed=most, limit=last.limit, reason="the arm is speeding up again")
        return permit._replace(speed=most)

    def _decide(self, permit: Permit) -> None:
        self.permit = permit
        if self.command.mode == "working":
            self.command = self.command._replace(speed_scale=permit.speed)
        if self._slider:
            self._slider.follow(permit.speed)


class _Velocity:
    """The joint velocities of a sample, or their estimate where the source gives none."""

    def __init__(self, joint_count: int) -> None:
        self._t, self._q, self._dq = math.nan, np.zeros(joint_count), np.zeros(joint_count)

    def of(self, sample: Sample) -> Floats:
        if sample.dq is not None:
            return np.array(sample.dq)
        q, elapsed = np.array(sample.q), sample.t - self._t
        if np.isfinite(q).all() and elapsed != 0:
            if elapsed > 0:
                self._dq = (self._dq * _DIFFERENCING_TIME + q - self._q) / (elapsed + _DIFFERENCING_TIME)
            self._t, self._q = sample.t, q
        return self._dq
