"""A person in a cell: a recording or a task list, scaled, turned upright and put in its place."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, StrictBool, field_validator, model_validator

from feeler.arrays import Floats
from feeler.errors import CellError
from feeler.files import Table
from feeler.logs.damage import listing
from feeler.logs.log import Finding
from feeler.people import scaling, tracking
from feeler.people.body import ANKLE_HEIGHT, SEGMENTS, SHORTEST, STANDARD_SPEED, STEP, TALLEST, Body, Pose
from feeler.people.bvh import read_bvh
from feeler.people.keypoints import KEYPOINTS, Recording, lacking_trunk
from feeler.people.pose_tables import read_pose_table
from feeler.people.skeleton import Skeleton, add_velocities, build_skeleton
from feeler.people.tasks import LONGEST_MOTION, Task, perform
from feeler.robot.geometry import frame_along, rotation_about, upright_rotation
from feeler.robot.units import Heading, Point, within

_UP = np.array([0.0, 0.0, 1.0])
_FOR_RECORDINGS = ("unit", "up", "map", "skip", "in_base_frame")


class PersonTable(Table):
    """One of a cell file's [[people]].

    Attributes:
        motion: A BVH file or a table; or else `tasks`.
        position: The floor under the pelvis at the first frame, in the robot's base frame [m].
        heading_deg: The way the person faces at the first frame, from +x.
        in_base_frame: The motion is already in the robot's base frame, and takes no position or heading.
        unit: Metres per file unit.
        up: The file's axis that points up.
        map: For each keypoint, the joints or markers whose mean it is.
        skip: How much of the recording's start to leave out [s].
    """

    name: Annotated[str, Field(min_length=1, max_length=60)] | None = None
    motion: str | None = None
    tasks: Annotated[tuple[Task, ...], Field(min_length=1, max_length=500)] | None = None
    position: Point | None = None
    heading_deg: Heading | None = None
    stature: Annotated[float, within(SHORTEST, TALLEST, "m")] | None = None
    in_base_frame: StrictBool = False
    unit: Annotated[float, within(1e-6, 100, "metres per file unit")] | None = None
    up: Literal["x", "y", "z", "-x", "-y", "-z"] | None = None
    map: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] | None = None
    skip: Annotated[float, within(0, 1e5, "s")] = 0.0

    @field_validator("map", mode="before")
    @classmethod
    def _list_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if unknown := [key for key in given if key not in KEYPOINTS]:
            raise ValueError(f"there is no keypoint {listing(unknown)}. Choose from {', '.join(KEYPOINTS)}")
        return {key: (names,) if isinstance(names, str) else names for key, names in given.items()}

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if (self.motion is None) == (self.tasks is None):
            raise ValueError("a person needs exactly one of `motion` and `tasks`")
        if self.tasks and (extra := [key for key in _FOR_RECORDINGS if getattr(self, key)]):
            raise ValueError(f"`{extra[0]}` is for a recording, and this person has `tasks`. Remove it")
        if self.tasks and self.stature is None:
            raise ValueError("`stature` is missing, and `tasks` need it. Add it, in metres")
        for key in ("position", "heading_deg", "up")[: 3 if self.in_base_frame else 2]:
            if self.in_base_frame and getattr(self, key) is not None:
                raise ValueError(f"`{key}` does not go with `in_base_frame`. Remove one")
            if not self.in_base_frame and getattr(self, key) is None:
                raise ValueError(f"`{key}` is missing. Add it")
        return self


@dataclass(frozen=True, eq=False)
class Person:
    """A person's motion in the robot's base frame.

    Attributes:
        motion: A pose for each step of 10 ms. In the last one, the person stands still.
        source: The file's name, or "tasks".
        scale: The stature, the file's unit and up axis, and how each was found.
    """

    name: str
    motion: Pose
    source: str
    scale: scaling.Scale
    findings: tuple[Finding, ...]

    @property
    def body(self) -> Body:
        """The person's build."""
        return self.motion.body

    @property
    def duration(self) -> float:
        """How long the motion lasts [s]."""
        return STEP * (len(self.motion.segments) - 2)

    def pose(self, t: float | Floats) -> Pose:
        """Return the pose at the step nearest to a time [s], or to each of several."""
        frames = np.rint(np.clip(np.divide(t, STEP), 0, len(self.motion.segments) - 1)).astype(int)
        return Pose(self.body, self.motion.segments[frames])


def load_person(table: PersonTable, cell: Path, number: int, gravity: tuple[float, float, float]) -> Person:
    """Return the person whom entry `number`, from 1, of the cell file's [[people]] describes."""
    upright, place = upright_rotation(gravity), f"{cell}: 'people[{number}]"
    if table.motion is None:
        assert table.tasks and table.stature and table.position and table.heading_deg is not None
        start, heading = np.array(table.position), math.radians(table.heading_deg)
        recording = perform(table.tasks, start, heading, table.stature, upright, STEP, f"{place}.tasks")
        slack = dict.fromkeys(recording.points, np.zeros(len(recording.t)))
        scale, source = scaling.Scale(table.stature, "given"), "tasks"
    else:
        path = cell.parent / table.motion
        recording, slack, scale = _read(table, path, place, upright)
        source = path.name
    skeleton = build_skeleton(recording.points, slack, scale.stature, _UP, recording.fronts)
    segments, findings = skeleton.segments, recording.findings
    if table.motion is not None and table.position is not None and table.heading_deg is not None:
        _place(skeleton, upright @ table.position, math.radians(table.heading_deg))
    segments["position"], segments["rotation"] = (
        segments["position"] @ upright,
        upright.T @ segments["rotation"],
    )
    if len(segments) > 1:
        add_velocities(
            segments, *(np.gradient(segments[key], STEP, axis=0) for key in ("position", "rotation"))
        )
    segments = np.concatenate([segments, segments[-1:]])
    segments["velocity"][-1] = segments["spin"][-1] = 0.0
    if skeleton.unseen:
        message = (
            f"{source}: has no {listing(skeleton.unseen, 20)}. Their stand-ins have room to move, and are "
            f"taken to approach at {STANDARD_SPEED:g} m/s. If the file has them under other names, give a "
            "`map`."
        )
        findings += (Finding("untracked", message),)
    return Person(table.name or f"person {number}", Pose(skeleton.body, segments), source, scale, findings)


def _read(
    table: PersonTable, path: Path, place: str, upright: Floats
) -> tuple[Recording, dict[str, Floats], scaling.Scale]:
    """Return a file's keypoints in metres, with z up and at equal steps, and their slack."""
    recording = (read_bvh if path.suffix.lower() == ".bvh" else read_pose_table)(path, table.map)
    if table.skip > recording.t[-1]:
        raise CellError(
            f"{place}.skip' is past the end of {path.name}, at {recording.t[-1]:.2f} s. Shorten it."
        )
    recording = recording.starting_at(int(np.searchsorted(recording.t, table.skip)))
    if recording.t[-1] > LONGEST_MOTION:
        raise CellError(
            f"{path}: lasts {recording.t[-1]:g} s, longer than the limit of {LONGEST_MOTION:g} s. Cut it, or "
            "if its time is in milliseconds, name that column 't [ms]'."
        )
    seen = {
        name: values for name, values in recording.points.items() if np.isfinite(values).all(axis=1).any()
    }
    _need_trunk(path, recording := replace(recording, points=seen))
    scale, findings = scaling.find_scale(recording, table.unit, table.stature, place, path.name)
    if table.in_base_frame:
        turn = upright
    else:
        scale = replace(scale, up=table.up or scaling.find_up(recording, place, path.name))
        turn = frame_along(scaling.axis_vector(str(scale.up)))[:3, :3].T
    recording = replace(
        recording,
        points={name: (scale.unit or 1.0) * values @ turn.T for name, values in recording.points.items()},
        fronts={name: values @ turn.T for name, values in recording.fronts.items()},
    )
    recording = tracking.remove_glitches(tracking.drop_lead_in(recording, path.name), path.name)
    recording, slack = tracking.resample(recording, STEP, path.name)
    _need_trunk(path, recording)
    findings += scaling.check_posture(recording, path.name) + scaling.check_travel(recording, path.name)
    return replace(recording, findings=recording.findings + findings), slack, scale


def _need_trunk(path: Path, recording: Recording) -> None:
    if lacking := lacking_trunk(recording.points):
        raise CellError(
            f"{path}: never has a usable position for {lacking}. Check the tracker and the time unit."
        )


def _place(skeleton: Skeleton, position: Floats, heading: float) -> None:
    """Move upright segments so that the first frame stands at `position` and faces `heading`."""
    segments = skeleton.segments
    feet = segments["position"][:, [SEGMENTS.index("left_foot"), SEGMENTS.index("right_foot")], 2].min(axis=1)
    # Real ankles are on the floor when lowest. Stand-ins hang from the hips, and are when those are highest.
    ankles = np.percentile(feet, 90 if {"left_ankle", "right_ankle"} <= set(skeleton.unseen) else 10)
    origin = (*segments["position"][0, 0, :2], ankles - ANKLE_HEIGHT * skeleton.body.stature)
    left = segments["rotation"][0, :2, :, 1].sum(axis=0)
    turn = rotation_about(_UP, heading - math.atan2(-left[0], left[1]))
    segments["position"] = (segments["position"] - origin) @ turn.T + position
    segments["rotation"] = turn @ segments["rotation"]
