"""From a source's samples and outages to readings, with each outage as one fault."""

import math
import time
from dataclasses import replace

import numpy as np

from feeler.detection.results import Fault
from feeler.detection.sensor import Reading, Sensor
from feeler.live.source import Outage, Sample
from feeler.live.ur_status import STOP_KINDS

# What the sensor itself makes of an outage.
_ECHOES = ("non_finite", "gap")


class OutageTracker:
    """A `Sensor` that is told of outages, and starts its observer afresh after each.

    Args:
        sensor: None if the arm is not known well enough to feel anything; the whole run is then one fault.
        joint_count: The arm's.

    Attributes:
        fault: The fault that is going on, as far as it is known.
    """

    def __init__(self, sensor: Sensor | None, joint_count: int) -> None:
        self.sensor, self._unknown = sensor, np.full(joint_count, np.nan)
        self.fault: Fault | None = None
        self._outage: Fault | None = None
        self._uncalibrated: Fault | None = None
        self._first_cause = ""
        self._last: Sample | None = None
        self._t, self._heard = math.nan, time.monotonic()
        self._is_back = False

    def take(self, sample: Sample) -> Reading:
        """Return the reading at the next sample."""
        reading = self._step(sample)
        self.fault = self.sensor.fault if self.sensor and reading.state == "fault" else None
        if self._outage:
            faults = tuple(fault for fault in reading.faults if fault.kind not in _ECHOES)
            if not self._is_back:
                self._outage, self._is_back = self._ended(self._outage, sample.t), True
                is_over = not (self.fault and self.fault.kind in _ECHOES)
            else:
                is_over = True
            if is_over:
                faults, self._outage = (self._outage, *faults), None
            else:
                self.fault = self._outage
            reading = reading._replace(faults=faults)
        if self.sensor is None:
            self._uncalibrated = self.fault = self._blind_until(sample.t)
        self._last, self._heard = sample, time.monotonic()
        self._t = sample.t if math.isfinite(sample.t) else self._t
        return reading

    def interrupt(self, outage: Outage) -> Reading:
        """Return the reading at an outage, with any event that it cuts short."""
        t = self._t if math.isfinite(self._t) else 0.0
        reading = self._blind(t)
        goes_on = self._outage if not self._is_back else None
        if goes_on and goes_on.kind != outage.kind and STOP_KINDS & {goes_on.kind, outage.kind}:
            # Each stop of the robot is a fault of its own, so that it is named.
            ended, self._heard = self._ended(goes_on, math.nan), time.monotonic()
            reading = reading._replace(faults=(ended,))
            self._outage = Fault(outage.kind, ended.end, ended.end, outage.message)
            self._first_cause = outage.message
        elif self._outage and goes_on:
            # A failed attempt to connect again.
            more = f"; now {outage.message}" * (outage.message != self._first_cause)
            self._outage = replace(self._outage, message=self._first_cause + more)
        else:
            if self._last:
                lost = (None if values is None else [math.nan] * len(values) for values in self._last[1:])
                reading = self._step(Sample._make((math.nan, *lost)))._replace(t=t)
            if self._outage:
                reading = reading._replace(faults=(self._outage,))
            self._outage = Fault(outage.kind, t, t, outage.message)
            self._first_cause, self._is_back = outage.message, False
        self.fault = self._outage
        return reading

    def finish(self) -> Reading:
        """Return a reading with only the event, faults and process events that the end cuts short."""
        reading = self._blind(self._t)
        if self.sensor and self._last:
            event, fault = self.sensor.event, self.sensor.fault
            reading = reading._replace(events=(event,) if event else (), faults=(fault,) if fault else ())
            reading = reading.with_process(self.sensor.finish().process)
        if self._outage:
            last = self._outage if self._is_back else self._ended(self._outage, math.nan)
            reading = reading._replace(faults=(last,))
        if self._uncalibrated:
            reading = reading._replace(faults=(self._uncalibrated, *reading.faults))
        return reading

    def _step(self, sample: Sample) -> Reading:
        if self.sensor is None:
            return self._blind(sample.t)
        t, q, dq, current, torque, wrench = sample
        reading = self.sensor.step(
            t, q, dq=dq, current=current, torque=torque, base_wrench=wrench, **sample.loads
        )
        if reading.events or reading.faults or reading.process:
            self.sensor.forget()
        return reading

    def _blind(self, t: float) -> Reading:
        return Reading(t, "fault", math.nan, self._unknown, self._unknown)

    def _blind_until(self, t: float) -> Fault | None:
        if not math.isfinite(t):
            return self._uncalibrated
        start = self._uncalibrated.start if self._uncalibrated else t
        return Fault(
            "not_calibrated", start, max(start, t), "the arm is not calibrated, and is only recorded"
        )

    def _ended(self, outage: Fault, t: float) -> Fault:
        """Return an outage that ends at `t`, timed by this computer where the source's clock cannot."""
        length = time.monotonic() - self._heard
        if self._last is None and math.isfinite(t):
            return replace(outage, start=t - length, end=t, message=self._first_cause)
        end = t if t >= outage.start else outage.start + length
        return replace(outage, end=end, message=self._first_cause if math.isfinite(t) else outage.message)
