"""What is done to each log file."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from feeler import __version__
from feeler.detection.offline import Residuals, detect
from feeler.detection.results import Detection
from feeler.diagnosis.check import UNCHECKED, Inspector
from feeler.logs.log import Log, peek_chunks
from feeler.logs.read import files_of, read_chunks
from feeler.robot.model import Robot
from feeler.stages.engine import Engine, Method, can_use_base
from feeler.stages.signals import CONTACT


@dataclass(frozen=True)
class Job:
    """A robot, with the settings of `detect` and of `read_log`.

    Raises:
        RobotError: The robot has no masses.
        SettingError: A setting is out of range.
    """

    robot: Robot
    method: Method = "adaptive"
    sensitivity: float = 1.0
    tare: float = 0.0
    base_sensor: bool = True
    columns: Path | None = None
    topic: str | None = None
    wrench_topic: str | None = None

    def __post_init__(self) -> None:
        Engine(self.robot, self.method, self.sensitivity, self.tare)  # Refuses once, not for every log.

    def run(self, log: Path, on_residuals: Callable[[Residuals], object] | None = None) -> Detection:
        """Return the touches in one file, with the findings of `check` too. It is read once, in chunks."""
        robot, chunks = self._read(log)
        inspector = Inspector(robot)
        result = detect(
            inspector.passing(chunks),
            robot,
            method=self.method,
            sensitivity=self.sensitivity,
            tare=self.tare,
            base_sensor=self.base_sensor,
            on_residuals=on_residuals,
        )
        # The reader's findings are in both.
        findings = dict.fromkeys((*result.findings, *inspector.finish(UNCHECKED).findings))
        return replace(result, findings=tuple(findings))

    def count_alarms(self, log: Path, sensitivities: Sequence[float]) -> list[int]:
        """Return how many touches one file has at each of some other sensitivities."""
        robot, chunks = self._read(log)
        first, chunks = peek_chunks(chunks)
        with_base = first.base_wrench is not None and can_use_base(robot, self.method)
        engines = [Engine(robot, self.method, own, self.tare, with_base) for own in sensitivities]
        for chunk in chunks:
            for engine in engines:
                engine.feed(chunk)
        for engine in engines:
            engine.finish()
        return [sum(int((own["kind"] >= CONTACT).sum()) for own in engine.episodes) for engine in engines]

    def _read(self, log: Path) -> tuple[Robot, Iterator[Log]]:
        robot = self.robot if self.base_sensor else self.robot.replace(base_sensor=None)
        chunks = read_chunks(
            log, robot, columns=self.columns, topic=self.topic, wrench_topic=self.wrench_topic
        )
        return robot, chunks

    def fingerprint(self, log: Path) -> str:
        """Return a text that changes with anything that the log's result depends on."""
        bag = log.parent if log.name == "metadata.yaml" else log
        files = [*(sorted(bag.iterdir()) if bag.is_dir() else ()), *files_of([log], self.columns, self.robot)]
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        column_map = self.columns and self.columns.read_bytes()
        settings = vars(self) | {"robot": self.robot.model_dump_json(), "columns": column_map}
        return hashlib.sha256(repr((__version__, settings, stamps)).encode()).hexdigest()
