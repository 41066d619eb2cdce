"""The one live loop: a source, the sensor, the decision on the speed and the outputs, run together."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Self

from numpy.typing import ArrayLike

from feeler.detection.results import Detection, Event, Fault, ProcessEvent
from feeler.detection.sensor import Reading
from feeler.errors import SettingError
from feeler.live.news import News
from feeler.live.promptness import prompt_interpreter
from feeler.live.sensing import Sensing
from feeler.live.source import Outage, Sample, Source
from feeler.live.supervisor import ENDED, STUCK, WAITING, Supervisor
from feeler.live.update import Output, Status, Update
from feeler.logs.log import Finding

MOST_WAITING = 5000
"""Updates that may wait for a slow loop. Beyond them, those that bring no news are left out."""

MOST_NEWS = 5000
"""Beyond so many, even news is left out, so that a reader who never comes back costs no more memory."""

TICK = 0.02
"""The heartbeat's period [s]."""

LATE = 0.2
"""With no sample for so long [s], the permitted speed is 0, even before the source's timeout."""

STUCK_TIME = 0.5
"""With no heartbeat for so long [s], the status is a fault."""


class Loop:
    """What a `Watch` and a `Station` share: an iterator of `Update`s. It is not a certified safety function.

    Reading, sensing and deciding run on a thread of their own, so a slow reader or callback delays only
    itself. A loop connects when it is iterated, and runs once.

    Attributes:
        latest: The newest update, however far behind its reader is.
        sample_count: The samples read so far.
        findings: What is known to be amiss from the start.
        notices: Where any thread may leave a warning for the next update.
    """

    def __init__(
        self,
        source: Source,
        sensing: Sensing,
        supervisor: Supervisor | None,
        outputs: Sequence[Output],
        news: News,
        seconds: float | None,
        on_change: Callable[[Update], object] | None,
    ) -> None:
        if seconds is not None and not seconds > 0:
            raise SettingError(f"the seconds to watch must be more than zero, not {seconds:g}.")
        self.source, self.robot, self.notices = source, sensing.robot, source.notices
        self.findings = [*source.findings, *sensing.findings]
        self.latest: Update | None = None
        self.sample_count = 0
        self._sensing, self._supervisor, self._outputs, self._news = sensing, supervisor, [*outputs], news
        self._seconds, self._on_change = seconds or math.inf, on_change
        self._updates: SimpleQueue[Update | BaseException | None] = SimpleQueue()
        self._most_waiting = MOST_WAITING
        self._reader = threading.Thread(target=self._read, name="feeler loop", daemon=True)
        self._stepping, self._has_ended, self._opened = threading.Lock(), threading.Event(), ExitStack()
        self._status, self._heard, self._beaten = Status("fault", WAITING), math.inf, math.inf
        self._gist: tuple[object, ...] = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def __iter__(self) -> Iterator[Update]:
        if self._reader.ident:
            raise SettingError("a watch runs once. Make another.")
        state = None
        try:
            self._open()
            self._reader.start()
            while (update := self._updates.get()) is not None:
                if isinstance(update, BaseException):
                    raise update
                if update.state != state and self._on_change:
                    self._on_change(update)
                state = update.state
                yield update
        finally:
            self._close()

    def changes(self) -> Iterator[Update]:
        """Run, and yield only the updates that bring news or a warning."""
        self._most_waiting = 0
        return iter(self)

    @property
    def status(self) -> Status:
        """The state and the permitted speed now, as the outputs show them. A loop that hangs permits none."""
        status = self._status
        if time.perf_counter() - self._beaten > STUCK_TIME:
            return status._replace(state="fault", permit=STUCK)
        return status

    def add_output(self, output: Output) -> None:
        """Before the start, add something that is opened with the loop and told of each update."""
        self._outputs.append(output)

    def run(self) -> Detection:
        """Watch until the end, and return all events, faults and process events."""
        events: list[Event] = []
        faults: list[Fault] = []
        process: list[ProcessEvent] = []
        findings = self.findings.copy()
        for update in self:
            events += update.reading.events
            faults += update.reading.faults
            process += update.reading.process
            findings += update.findings
        return Detection(tuple(events), tuple(faults), tuple(findings), tuple(process))

    def declare(
        self,
        *,
        payload_mass: float | None = None,
        payload_com: ArrayLike | None = None,
        tool_contact: float | None = None,
        expected_torque: ArrayLike | None = None,
    ) -> None:
        """From any thread, or before the start, say what the arm is meant to meet from the next sample on.

        The arguments are those of `Sensor.step`. Each holds until it is declared again, is recorded, and
        takes the place of the source's own for the rest of the watch.

        Raises:
            SettingError: A value does not fit the arm, or is a centre without a mass. Nothing is changed.
        """
        self._sensing.declarations.declare(
            payload_mass=payload_mass,
            payload_com=payload_com,
            tool_contact=tool_contact,
            expected_torque=expected_torque,
        )

    def stop(self) -> None:
        """From any thread or callback, stop reading. The loop ends after the updates that are left."""
        self.source.stop()

    def reset(self) -> tuple[bool, str]:
        """From any thread, say that an operator has looked. Return whether that is accepted, and an answer.

        It is refused while the touch or the fault is still there.
        """
        if self._supervisor is None:
            return True, "nothing waits for a reset"
        with self._stepping:
            return self._supervisor.reset()

    def _open(self) -> None:
        for feed in self.source.feeds:
            feed.open()
            self._opened.callback(feed.close)
        for output in self._outputs:
            output.open(self)
            self._opened.callback(output.close)
        self._opened.enter_context(prompt_interpreter())

    def _close(self) -> None:
        self.stop()
        if self._reader.is_alive():
            self._reader.join()
        self._opened.close()

    def _read(self) -> None:
        ending: BaseException | None = None
        try:
            if self._supervisor:
                threading.Thread(target=self._keep_beating, name="feeler heartbeat", daemon=True).start()
            for item in self.source.read(self._seconds):
                with self._stepping:
                    self._take(item)
            with self._stepping:
                self._has_ended.set()
                self._finish(self._sensing.finish())
        except BaseException as cause:
            ending = cause
        with self._stepping:
            self._has_ended.set()
            self._status, self._beaten = self._status._replace(state="fault", permit=ENDED), math.inf
        self._updates.put(ending)

    def _keep_beating(self) -> None:
        """Beat, and stop the arm if its samples stay away. A step that hangs has the lock, and ends this."""
        while not self._has_ended.wait(TICK):
            with self._stepping:
                if self._has_ended.is_set():
                    return
                self._beaten = time.perf_counter()
                self._status = self._status._replace(heartbeat=self._status.heartbeat + 1)
                if self._supervisor and (last := self.latest) and self._beaten - self._heard > LATE:
                    self._supervisor.go_without_samples(LATE)
                    again = Reading(*last.reading[:5])
                    self._hand_over(last.changed(reading=again, sample=None, event=None, findings=()), True)
                for output in self._outputs:
                    output.beat(self._status)

    def _take(self, item: Sample | Outage) -> None:
        update, self._heard = self._sensing.take(item), time.perf_counter()
        if self._supervisor:
            self._supervisor.step(update.reading, update.sample, update.fault, self._sensing.touch())
        self.sample_count += update.sample is not None
        self._hand_over(update)

    def _hand_over(self, update: Update, only_news: bool = False) -> None:
        """Add the decision and the warnings to an update, and give it to the outputs and to the reader."""
        notices, supervisor = self.notices.take(), self._supervisor
        if supervisor or notices:
            command = supervisor.command if supervisor else None
            update = update.changed(command=command, findings=update.findings + notices)
        gist: tuple[object, ...] = update.state, update.fault and update.fault.kind, update.off_task_since
        if supervisor:
            update.permit = supervisor.permit
            gist += supervisor.command.mode, supervisor.permit.gist
            q = update.sample.q if update.sample else self._status.q
            self._status = Status(update.state, supervisor.permit, update, q, self._status.heartbeat)
        reading = update.reading
        is_news = gist != self._gist or reading.events or reading.faults or reading.process or update.findings
        if only_news and not is_news:
            return
        update.news = self._news.of(update) if is_news else ()
        self.latest, self._gist = update, gist
        for output in self._outputs:
            output.take(update)
        if self._updates.qsize() < self._most_waiting + MOST_NEWS * bool(is_news):
            self._updates.put(update)

    def _last_words(self) -> list[Finding]:
        return [finding for finding in self.source.findings if finding not in self.findings]

    def _finish(self, cut_short: Reading) -> None:
        """Give out what the end leaves open, in an update that changes no state."""
        findings = (*self._last_words(), *self.notices.take())
        if (last := self.latest) and (cut_short.events or cut_short.faults or cut_short.process or findings):
            reading = last.reading._replace(events=cut_short.events, faults=cut_short.faults)
            update = Update(reading.with_process(cut_short.process), findings=findings)
            update.epoch = last.epoch
            self._hand_over(update)
            self.latest = last
