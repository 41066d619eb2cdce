"""`Station`: the live loop, put together from a station file."""

import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from feeler.errors import SettingError
from feeler.files import validate
from feeler.live.address import open_source, ros_topic
from feeler.live.datagrams import DatagramTracker
from feeler.live.listening import Address
from feeler.live.loop import Loop
from feeler.live.news import News
from feeler.live.ros.node import RosNode
from feeler.live.rtde import RtdeSource
from feeler.live.sensing import Sensing
from feeler.live.separation import SeparationGuard
from feeler.live.slider import Slider
from feeler.live.source import Source
from feeler.live.supervisor import Supervisor
from feeler.live.trackers import ReplayedPerson, Tracker
from feeler.live.update import Output, Update
from feeler.logs.log import Finding
from feeler.people.crowd import Crowd
from feeler.people.person import PersonTable, load_person
from feeler.robot.file import BUILT_IN_ARMS, load_robot
from feeler.robot.model import Robot
from feeler.safety.governor import SpeedGovernor
from feeler.safety.placing import check_place
from feeler.station.file import PeopleTable, StationFile, read_station
from feeler.station.memory import StopMemory
from feeler.station.plc import PlcRegisters
from feeler.station.records import Records
from feeler.station.resetting import ResetListener
from feeler.station.ur_outputs import UrOutputs

FORGIVEN = 0.5
"""A fault in the samples, such as a gap, that is over within so long [s] needs no reset."""


class Station(Loop):
    """Joints and people in, one state and one permitted speed out. It is not a certified safety function.

    It waits for its controller and its tracker, for as long as that takes.

    Args:
        path: The station file. Paths in it are relative to it.
        seconds: End after so long.
        on_change: As for `Watch`.

    Attributes:
        listening: Where each of "plc" and "page" is served, as HOST:PORT.

    Raises:
        FeelerError: The file, or one that it names, is wrong. While iterating: an address is taken.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        seconds: float | None = None,
        on_change: Callable[[Update], object] | None = None,
    ) -> None:
        parts = _Parts(Path(path))
        file, source, robot = parts.file, parts.source, parts.robot
        sensing = Sensing(source, robot, file.method, file.sensitivity, file.tare, may_be_blind=False)
        slider = Slider(parts.ur("slider"), file.outputs.slider_top, True) if file.outputs.slider else None
        supervisor = Supervisor(robot.joint_count, file.reactions, parts.guard(), slider, FORGIVEN)
        outputs = [ResetListener(Path(path)), *parts.outputs()]
        if file.record:
            folder = parts.beside(file.record.folder)
            outputs += [Records(folder, file.record), StopMemory(folder, supervisor, slider)]
        super().__init__(source, sensing, supervisor, outputs, News(of_station=True), seconds, on_change)
        self.findings += parts.findings
        self.listening = {key: str(own) for key in ("plc", "page") if (own := getattr(file.outputs, key))}


class _Parts:
    """Makes what a station file describes. Nothing connects or listens yet."""

    def __init__(self, path: Path) -> None:
        self._path, self.file = path, read_station(path)
        self.findings: list[Finding] = []
        file = self.file
        self.robot = load_robot(
            file.robot if file.robot.lower() in BUILT_IN_ARMS else self.beside(file.robot)
        )
        names = file.source, file.connection.base_sensor, file.people and file.people.source
        uses_ros = file.outputs.ros or file.ros or any(ros_topic(name or "") for name in names)
        self._ros = RosNode(file.ros) if uses_ros else None
        self.source = self._open_source(file, self.robot)
        self.source.waits = True

    def beside(self, name: str) -> Path:
        return self._path.parent / name

    def _open_source(self, file: StationFile, robot: Robot) -> Source:
        settings = file.connection.model_dump()
        settings |= {key: self.beside(settings[key]) for key in ("registers", "columns") if settings[key]}
        is_log = "://" not in file.source and ("/" in file.source or self.beside(file.source).exists())
        try:
            return open_source(
                self.beside(file.source) if is_log else file.source, robot, ros=self._ros, **settings
            )
        except SettingError as cause:
            # The options of `watch` are keys here.
            message = re.sub(r"--([a-z-]+)", lambda option: f"`{option[1].replace('-', '_')}`", str(cause))
            raise SettingError(f"{self._path}: {message}") from cause

    def ur(self, key: str) -> RtdeSource:
        if not isinstance(self.source, RtdeSource):
            raise SettingError(f"{self._path}: 'outputs.{key}' needs a UR, and so a source that is rtde://.")
        return self.source

    def guard(self) -> SeparationGuard | None:
        safety, people = self.file.safety, self.file.people
        if safety is None or not (people or self.file.strategy == "pfl"):
            message = "the station has no [people], so only touches and faults lower the speed."
            self.findings.append(Finding("no_people", message, severity="warning" if safety else "note"))
            return None
        if safety.limits:
            safety = safety.model_copy(update={"limits": str(self.beside(safety.limits))})
        is_duller = self.file.sensitivity < 1 or self.file.method != "adaptive"
        if (
            is_duller
            and safety.clamping
            and safety.threshold is None
            and self.file.strategy in ("pfl", "hybrid")
        ):
            raise SettingError(
                f"{self._path}: with this `sensitivity` or `method`, the force at which a clamp is felt is "
                "not known. Give it as `threshold` under [safety]."
            )
        governor = SpeedGovernor(self.robot, safety, self.file.strategy)
        self.findings += [Finding("governor", warning) for warning in governor.warnings]
        tracker = self._tracker(people) if people else Tracker()
        self.source.feeds.append(tracker)
        return SeparationGuard(governor, tracker, self.source, self.file.top_speed)

    def _tracker(self, people: PeopleTable) -> Tracker:
        scheme, is_live, rest = people.source.strip().partition("://")
        if not is_live:
            return self._replayed(people)
        crowd = Crowd(self.robot, people.stature, people.view, people.smoothing)
        if self._ros and (topic := ros_topic(people.source)):
            from feeler.live.ros.people import ros_tracker

            return ros_tracker(self._ros, topic, crowd, people.timeout, self.source.notices)
        try:
            if scheme.lower() == "udp":
                return DatagramTracker(Address.parse(rest), crowd, people.timeout, self.source.notices)
        except ValueError:
            pass
        forms = "Give udp://HOST:PORT, ros2://TOPIC, or a recording to replay."
        raise SettingError(f"{self._path}: 'people.source': '{people.source}' is not a source. {forms}")

    def _replayed(self, people: PeopleTable) -> Tracker:
        keys = {"in_base_frame": "position" not in people.recording} | people.recording
        keys |= {"motion": people.source} | people.model_dump(include={"stature"}, exclude_unset=True)
        table = validate(PersonTable, keys, f"{self._path}: 'people.recording'", SettingError)
        person = check_place(
            load_person(table, self._path, 1, self.robot.gravity), self.robot, None, self._path
        )
        self.findings += person.findings
        self.findings.append(
            Finding("replayed_people", "the people are a recording. Nobody in the cell is seen.")
        )
        return ReplayedPerson(person)

    def outputs(self) -> list[Output]:
        wished, outputs = self.file.outputs, list(self.source.outputs)
        if self._ros and not outputs:
            from feeler.live.ros.topics import RosOutputs

            outputs.append(RosOutputs(self._ros, self.robot))
        if wished.plc:
            outputs.append(PlcRegisters(wished.plc, wished.plc_reset))
        if wished.page:
            from feeler.station.page import LivePage

            outputs.append(LivePage(wished.page, self.robot, self.source.name))
        if wished.digital or wished.watchdog_register:
            source = self.ur("digital" if wished.digital else "watchdog_register")
            outputs.append(UrOutputs(source.inputs, wished.digital, wished.watchdog_register))
        return outputs
