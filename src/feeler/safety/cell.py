"""The cell file: an arm, its programmed motion, the safety parameters, the surroundings and the people."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from feeler.errors import CellError, FeelerError
from feeler.files import Table, read_toml, validate
from feeler.people.person import Person, PersonTable, load_person
from feeler.robot.file import BUILT_IN_ARMS, load_robot
from feeler.robot.model import Robot
from feeler.robot.obstacles import Obstacle, ObstacleTable
from feeler.robot.units import within
from feeler.safety.exposure import Exclusion, Exposure
from feeler.safety.guards import Curtain, Scanner
from feeler.safety.measurements import MeasuredContact
from feeler.safety.phases import Phase, place_phases
from feeler.safety.placing import check_place
from feeler.safety.settings import Safety
from feeler.safety.trajectory import Trajectory, read_trajectory

FORMAT = 1
MAX_PEOPLE = 12
MAX_ENTRIES = 100  # In each of the other lists.
LONGEST_RUN = 3600.0  # s


class _CellFile(Table):
    format: Literal[1] = 1
    robot: str
    trajectory: str
    time_limit: Annotated[float, within(0.1, LONGEST_RUN, "s")] | None = None
    floor: Annotated[float, within(-10, 10, "m")] | None = None
    safety: Safety
    people: Annotated[tuple[PersonTable, ...], Field(max_length=MAX_PEOPLE)] = ()
    obstacles: Annotated[tuple[ObstacleTable, ...], Field(max_length=MAX_ENTRIES)] = ()
    phases: Annotated[tuple[Phase, ...], Field(max_length=MAX_ENTRIES)] = ()
    exclusions: Annotated[tuple[Exclusion, ...], Field(max_length=MAX_ENTRIES)] = ()
    measurements: Annotated[tuple[MeasuredContact, ...], Field(max_length=MAX_ENTRIES)] = ()
    exposure: Exposure = Exposure()
    scanner: Scanner | None = None
    curtain: Curtain | None = None


@dataclass(frozen=True, eq=False)
class Cell:
    """What a cell file describes.

    Attributes:
        time_limit: When a cycle counts as never finished [s].
        files: The cell file and all that it names.
        floor: Its height above the base frame's origin, against gravity [m]; None if it is not given.
        phases: In their order, with their times on the trajectory's clock.
    """

    robot: Robot
    trajectory: Trajectory
    safety: Safety
    people: tuple[Person, ...]
    time_limit: float
    files: tuple[Path, ...]
    floor: float | None = None
    obstacles: tuple[Obstacle, ...] = ()
    phases: tuple[Phase, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    measurements: tuple[MeasuredContact, ...] = ()
    exposure: Exposure = field(default_factory=Exposure)
    scanner: Scanner | None = None
    curtain: Curtain | None = None


def load_cell(path: str | PathLike[str]) -> Cell:
    """Return the cell that a TOML file describes. Paths in it are relative to it.

    Raises:
        FeelerError: It, or a file that it names, is unreadable or has a missing or impossible value.
    """
    path = Path(path)
    content = read_toml(path, CellError, FORMAT)
    for key in ("people", "obstacles", "phases", "exclusions", "measurements"):
        if isinstance(content.get(key), dict):
            raise CellError(f"{path}: '{key}' is a list. Head each entry with [[{key}]], in double brackets.")
    file = validate(_CellFile, content, path, CellError)
    named = {"trajectory": file.trajectory, "safety.limits": file.safety.limits}
    named |= {f"people[{number}].motion": own.motion for number, own in enumerate(file.people, 1)}
    named |= {f"obstacles[{number}].mesh": own.mesh or None for number, own in enumerate(file.obstacles, 1)}
    named |= {f"measurements[{number}].curve": own.curve for number, own in enumerate(file.measurements, 1)}
    if file.robot.lower() not in BUILT_IN_ARMS:
        named["robot"] = file.robot
    files = {key: _existing(path, key, name) for key, name in named.items() if name is not None}
    try:
        robot = load_robot(files.get("robot", file.robot))
    except FeelerError as cause:
        raise CellError(f"{path}: 'robot': {cause}") from cause
    trajectory = read_trajectory(files["trajectory"], robot)
    if file.time_limit is not None and file.time_limit < trajectory.t[-1]:
        raise CellError(
            f"{path}: 'time_limit' is less than the programme's {trajectory.t[-1]:g} s. Raise it."
        )
    people = tuple(load_person(own, path, number, robot.gravity) for number, own in enumerate(file.people, 1))
    people = tuple(check_place(person, robot, file.floor, path) for person in people)
    if len({person.name for person in people}) < len(people):
        raise CellError(f"{path}: two people have the same `name`. Rename one.")
    safety = file.safety
    if safety.limits is not None:
        safety = safety.model_copy(update={"limits": str(files["safety.limits"])})
    patience = max((person.duration for person in people), default=0.0)
    patience += max(300.0, 30 * float(trajectory.t[-1]))
    time_limit = file.time_limit or min(patience, LONGEST_RUN)
    return Cell(
        *(robot, trajectory, safety, people, time_limit, (path, *files.values())),
        floor=file.floor,
        obstacles=_load_obstacles(file.obstacles, path),
        phases=place_phases(file.phases, trajectory, safety, path),
        exclusions=file.exclusions,
        measurements=file.measurements,
        exposure=file.exposure,
        scanner=file.scanner,
        curtain=file.curtain,
    )


def _load_obstacles(tables: tuple[ObstacleTable, ...], path: Path) -> tuple[Obstacle, ...]:
    obstacles: list[Obstacle] = []
    for number, table in enumerate(tables, 1):
        try:
            obstacle = table.load(number, path.parent)
        except FeelerError as cause:
            raise CellError(f"{path}: 'obstacles[{number}]': {cause}") from cause
        if obstacle.name in (other.name for other in obstacles):
            raise CellError(f"{path}: two obstacles are named '{obstacle.name}'. Rename one.")
        obstacles.append(obstacle)
    return tuple(obstacles)


def _existing(cell: Path, key: str, name: str) -> Path:
    path = cell.parent / name
    try:
        if path.is_file():
            return path
    except (OSError, ValueError):
        pass  # A name that no file can have.
    other = f", or one of {', '.join(BUILT_IN_ARMS)}" if key == "robot" else ""
    raise CellError(
        f"{cell}: '{key}': there is no file {str(path)[:300]!r}. Give a path from the cell file's folder, "
        f"with forward slashes{other}."
    )
