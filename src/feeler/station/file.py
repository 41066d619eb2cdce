"""The station file: where the joints and the people come from, and where the state and the speed go."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from feeler.errors import SettingError
from feeler.files import Table, read_toml, validate
from feeler.live import trackers
from feeler.live.listening import Address
from feeler.live.reactions import Reactions
from feeler.live.ros.node import RosSettings
from feeler.live.separation import TOP_SPEED
from feeler.people.body import SHORTEST, TALLEST
from feeler.people.live import SMOOTHING
from feeler.robot.units import Coordinate, within
from feeler.safety.settings import Safety
from feeler.stages.engine import Method

FORMAT = 1

Signal = Literal["may_move", "touched", "fault", "needs_reset"]

_Listening = Annotated[Address, BeforeValidator(Address.parse)]
_Output = str | Annotated[int, Field(strict=True)]


class ConnectionTable(Table):
    """A station file's [connection]: the keywords of `open_source`."""

    rate: float | None = None
    timeout: float | None = None
    registers: str | None = None
    speed: Annotated[float, Field(allow_inf_nan=True)] | None = None
    columns: str | None = None
    topic: str | None = None
    wrench_topic: str | None = None
    controller_payload: StrictBool = False
    payload_output: _Output | None = None
    payload_mass: float | None = None
    payload_com: tuple[float, float, float] | None = None
    contact_output: _Output | None = None
    base_sensor: str | None = None
    counts: tuple[float, float] | None = None


class PeopleTable(Table):
    """A station file's [people].

    Attributes:
        source: `udp://HOST:PORT`, `ros2://TOPIC`, or a recording to replay.
        stature: Of everyone [m].
        timeout: So long [s] with no new frame stops the arm, and so does a frame that is so old.
        smoothing: As for `PoseTracker` [s].
        view: The corners (x, y) of the floor that the tracker sees, in the base frame [m].
        recording: Keys of a cell file's [[people]] that place a recording outside the base frame.
    """

    source: str
    stature: Annotated[float, within(SHORTEST, TALLEST, "m")] = 1.75
    timeout: Annotated[float, within(0.05, 2, "s")] = trackers.TIMEOUT
    smoothing: Annotated[float, within(0, 1, "s")] = SMOOTHING
    view: Annotated[tuple[tuple[Coordinate, Coordinate], ...], Field(min_length=3, max_length=100)] | None = (
        None
    )
    recording: dict[str, Any] = Field(default_factory=dict)


class OutputsTable(Table):
    """A station file's [outputs]. Each is off unless it is given.

    Attributes:
        plc: Where the Modbus server listens.
        plc_reset: Whether its coil 0 resets.
        page: Where the live page is served.
        ros: Whether ROS topics are published, although no input is ROS.
        slider: Whether a UR's speed slider follows the permitted speed. This slows and stops the arm.
        slider_top: The most that the slider is left at, from 0 to 1.
        digital: A UR's digital output for each signal.
        watchdog_register: A UR's integer input register that gets the heartbeat.
    """

    plc: _Listening | None = None
    plc_reset: StrictBool = False
    page: _Listening | None = None
    ros: StrictBool = False
    slider: StrictBool = False
    slider_top: Annotated[float, within(0.01, 1, "of full speed")] = 1.0
    digital: dict[Signal, _Output] = Field(default_factory=dict)
    watchdog_register: Annotated[int, Field(strict=True, ge=24, le=47)] | None = None

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if self.plc_reset and not self.plc:
            raise ValueError("`plc_reset` needs `plc`. Add it")
        if "slider_top" in self.model_fields_set and not self.slider:
            raise ValueError("`slider_top` needs `slider = true`. Add it")
        return self


class RecordTable(Table):
    """A station file's [record].

    Attributes:
        folder: Made if it is not there.
        limit_mb: For all of the station's files in it together [MB].
        file_seconds: The longest that one file of samples lasts [s].
        before: With `after`, how much is kept around each event [s].
    """

    folder: Annotated[str, Field(min_length=1)]
    limit_mb: Annotated[float, within(1, 1e8, "MB")] = 10_000.0
    file_seconds: Annotated[float, within(1, 86_400, "s")] = 600.0
    before: Annotated[float, within(0, 60, "s")] = 10.0
    after: Annotated[float, within(0, 60, "s")] = 5.0


class StationFile(Table):
    """A station file's content. `method`, `sensitivity` and `tare` are as for `detect`.

    Attributes:
        top_speed: Of the programme's fastest point, where the source does not show it [m/s].
    """

    format: Literal[1] = 1
    robot: str
    source: str
    strategy: Literal["ssm_standard", "ssm", "pfl", "hybrid"] = "ssm"
    top_speed: Annotated[float, within(0.01, 20, "m/s")] = TOP_SPEED
    method: Method = "adaptive"
    sensitivity: float = 1.0
    tare: float = 0.0
    connection: ConnectionTable = ConnectionTable()
    safety: Safety | None = None
    people: PeopleTable | None = None
    reactions: Reactions = Reactions()
    outputs: OutputsTable = OutputsTable()
    record: RecordTable | None = None
    ros: RosSettings | None = None

    @model_validator(mode="after")
    def _check_safety(self) -> Self:
        if self.safety is None and (self.people or self.strategy == "pfl"):
            user = "[people]" if self.people else 'the strategy "pfl"'
            raise ValueError(f"[safety] is missing, and {user} needs it. Copy it from the cell file.")
        return self


def read_station(path: Path) -> StationFile:
    """Return a station file's content; raise `SettingError` if it is unreadable or impossible."""
    content = read_toml(path, SettingError, FORMAT)
    if isinstance(content.get("people"), list):
        raise SettingError(
            f"{path}: one tracker reports everybody. Head it with [people], in single brackets."
        )
    return validate(StationFile, content, path, SettingError)
