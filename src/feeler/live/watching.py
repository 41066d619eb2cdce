"""`Watch`: the simple case of the live loop, with no people and no station file."""

from collections.abc import Callable, Iterator
from os import PathLike

from feeler.errors import OutputError, SettingError
from feeler.live.address import open_source
from feeler.live.loop import Loop
from feeler.live.news import News
from feeler.live.reactions import Reactions
from feeler.live.recording import Recorder
from feeler.live.rtde import RtdeSource
from feeler.live.sensing import Sensing
from feeler.live.slider import Slider
from feeler.live.source import Source
from feeler.live.supervisor import Supervisor
from feeler.live.update import Update as Update
from feeler.logs.log import Finding
from feeler.robot.model import Robot
from feeler.stages.engine import Method


class Watch(Loop):
    """Feels touches live, and may record and pause the arm. It is not a certified safety function.

    Making a watch compiles all that it will run.

    Args:
        source: What `open_source` takes, or returns.
        robot: The arm. With `record`, it need not be calibrated; the state is then "fault" throughout.
        method: With `sensitivity` and `tare`, as for `detect`.
        seconds: End after so long.
        record: A new .csv or .parquet file for the samples.
        pause: Set a UR's speed slider to 0 at a touch or a fault. Otherwise nothing is written to the arm.
        resume: After a contact, and only then, bring the slider back without being asked.
        on_change: Called from the loop with the first update, and then with each that changes the state.

    Raises:
        FeelerError: A setting, the robot or a file is wrong. While iterating: the first connection failed,
            or, at the end, the recording did.
    """

    def __init__(
        self,
        source: Source | str | PathLike[str],
        robot: Robot,
        *,
        method: Method = "adaptive",
        sensitivity: float = 1.0,
        tare: float = 0.0,
        seconds: float | None = None,
        record: str | PathLike[str] | None = None,
        pause: bool = False,
        resume: bool = False,
        on_change: Callable[[Update], object] | None = None,
    ) -> None:
        source = source if isinstance(source, Source) else open_source(source, robot)
        if resume and not pause:
            raise SettingError("--resume is what follows --pause. Give both, or neither.")
        if pause and not isinstance(source, RtdeSource):
            raise SettingError(f"{source.name}: --pause needs a UR's speed slider, and so rtde://.")
        sensing = Sensing(source, robot, method, sensitivity, tare, record is not None and not pause)
        self._slider = Slider(source) if pause and isinstance(source, RtdeSource) else None
        supervisor = None
        if self._slider:
            # A slider cannot make the arm retreat, so a collision only stops it.
            reactions = Reactions(resumes=resume, retreat_distance=0.0)
            supervisor = Supervisor(robot.joint_count, reactions, slider=self._slider)
        elif source.outputs:
            supervisor = Supervisor(robot.joint_count, Reactions())
        self._recorder = None if record is None else Recorder(record, robot)
        outputs = [*source.outputs, *filter(None, [self._recorder])]
        super().__init__(source, sensing, supervisor, outputs, News(with_slider=pause), seconds, on_change)

    def __iter__(self) -> Iterator[Update]:
        yield from super().__iter__()
        if self._recorder and self._recorder.failure:
            raise OutputError(self._recorder.failure)

    def _last_words(self) -> list[Finding]:
        held = Finding("slider_held", "the speed slider is not put back. Raise it on the pendant.")
        return super()._last_words() + [held] * bool(self._slider and self._slider.is_holding)
