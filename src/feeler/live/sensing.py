"""From what a source gives to what is felt: the first half of a live loop's step."""

import math
import time

from feeler.detection.results import Event
from feeler.detection.sensor import Reading, Sensor
from feeler.detection.work_notes import work_findings
from feeler.errors import RobotError
from feeler.live.base_sensors import NoWrenchError
from feeler.live.declaring import Declarations
from feeler.live.outages import OutageTracker
from feeler.live.source import Outage, Sample, Source
from feeler.live.update import Update
from feeler.logs.log import Finding
from feeler.robot.model import Robot
from feeler.stages.engine import Engine, Method

_LOCATING_INTERVAL = 0.05  # [s] between two looks at where a touch that goes on is.


class Sensing:
    """Completes each sample with its base wrench and its declared loads, and has it judged.

    Args:
        source: What the samples come from.
        robot: The arm.
        method: With `sensitivity` and `tare`, as for `detect`.
        may_be_blind: Whether an arm that cannot be felt yet is one long fault, instead of an error.

    Attributes:
        findings: What is known to be amiss from the start.
        declarations: The loads that a program declares.
    """

    def __init__(
        self,
        source: Source,
        robot: Robot,
        method: Method,
        sensitivity: float,
        tare: float,
        may_be_blind: bool,
    ) -> None:
        self._source, self.robot = source, robot
        self.findings: list[Finding] = []
        self.declarations = Declarations(robot)
        self._sensor: Sensor | None = None
        try:
            Engine(robot, method, sensitivity, tare).expect(source.gives_current, True)
        except RobotError as cause:
            if not may_be_blind:
                remedy = "`feeler watch --record FILE` records without a calibration."
                raise RobotError(f"{cause} {remedy}") from cause
            self.findings.append(Finding("not_calibrated", f"only recording, and feeling nothing: {cause}"))
        else:
            if robot.uncertainty is None:
                message = f"{robot.name} is not calibrated, so its thresholds are a guess from its weight."
                self.findings.append(
                    Finding("not_calibrated", message, severity="note" if tare else "warning")
                )
            self.findings += work_findings(robot, method, False)
            self._sensor = Sensor(robot, method=method, sensitivity=sensitivity, tare=tare)
        # Said at the first sample that declares a contact.
        self._contact_findings = tuple(
            one for one in work_findings(robot, method, True) if self._sensor and one not in self.findings
        )
        self._tracker = OutageTracker(self._sensor, robot.joint_count)
        self._state, self._t, self._epoch = "", math.nan, math.nan
        self._touch: Event | None = None
        self._located_at = math.nan

    def take(self, item: Sample | Outage) -> Update:
        """Return the update at the source's next sample or outage, with no reaction yet."""
        if isinstance(item, Sample):
            item = self._completed(item)
        findings: tuple[Finding, ...] = ()
        if isinstance(item, Outage):
            sample, reading = None, self._tracker.interrupt(item)
        else:
            sample, reading = item, self._tracker.take(item)
            if self._contact_findings and abs(sample.tool_contact or 0) > 0:
                findings, self._contact_findings = self._contact_findings, ()
        if math.isfinite(reading.t) and (sample or math.isnan(self._epoch)):
            self._epoch = time.time() - reading.t
        sensor = None if reading.state == "fault" else self._sensor
        event = None
        if reading.state != self._state:
            self._touch = event = sensor.event if sensor and reading.state != "normal" else None
            self._located_at = reading.t
        self._state, self._t = reading.state, reading.t
        thresholds = sensor.thresholds if sensor else None
        update = Update(reading, sample, thresholds, event, self._tracker.fault, None, findings)
        update.epoch = self._epoch
        if self._sensor and self.robot.tasks:
            update.off_task_since = self._sensor.off_task_since
        return update

    def touch(self) -> Event | None:
        """Return the contact or collision that is going on, as it was located at most 50 ms ago."""
        if self._sensor is None or self._state not in ("contact", "collision"):
            return None
        if self._t - self._located_at >= _LOCATING_INTERVAL:
            self._touch, self._located_at = self._sensor.event, self._t
        return self._touch

    def finish(self) -> Reading:
        """Return a reading with only the event, faults and process events that the end cuts short."""
        return self._tracker.finish()

    def _completed(self, sample: Sample) -> Sample | Outage:
        if feed := self._source.base_sensor:
            try:
                sample = sample._replace(base_wrench=feed.wrench(sample.t))
            except NoWrenchError as cause:
                return Outage("base_sensor", str(cause))
        return self.declarations.put_on(sample)
