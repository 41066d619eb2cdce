"""What `playback.js` needs to replay a study: the very capsules that the distances are taken between."""

import math
from typing import Any

import numpy as np

from feeler.arrays import Floats, as_base64
from feeler.people.body import AREAS, STEP
from feeler.people.person import Person
from feeler.report.arm_drawing import arm_data
from feeler.robot.kinematics import link_poses
from feeler.safety.running import Run
from feeler.safety.study import Study

_LEAST_STRIDE = 5  # steps
_MOST_FRAMES = 2400  # Of one run, and of all people together.


def playback_data(study: Study) -> dict[str, Any]:
    """Return the arm, each run and each person, in frames that are `stride` steps apart, and their bounds."""
    cell, capsules = study.cell, study.governors["ssm"].capsules
    arm = arm_data(cell.robot)
    arm["links"] = [link | {"parts": []} for link in arm["links"]]
    poses = link_poses(cell.robot, cell.trajectory.at(np.linspace(0, study.nominal_time, 200))[0])
    swept = [own.ends @ poses[:, own.link, :3, :3].mT + poses[:, own.link, None, :3, 3] for own in capsules]
    longest = max(len(run.trace) for run in study.runs.values())
    people = [_person(person, longest, _MOST_FRAMES // len(cell.people)) for person in cell.people]
    points = np.vstack(
        [np.zeros(3), *(ends.reshape(-1, 3) for ends in [*swept, *(own[1] for own in people)])]
    )
    spare = max(0.15, *(own.radius for own in capsules))
    return {
        "step": STEP,
        "arm": arm,
        "capsules": [own._asdict() | {"ends": own.ends.tolist()} for own in capsules],
        "areas": [area.name for area in AREAS],
        "unsided": [area.unsided_name for area in AREAS],
        "people": [own[0] for own in people],
        "runs": {name: _run(study, run) for name, run in study.runs.items()},
        "bounds": np.column_stack([points.min(axis=0) - spare, points.max(axis=0) + spare]).tolist(),
    }


def _frames(steps: int, most: int) -> tuple[int, Any]:
    """Return a stride, and the steps at that stride. The last step is always among them."""
    stride = max(_LEAST_STRIDE, math.ceil(steps / most))
    return stride, np.minimum(np.arange(0, steps + stride - 1, stride), steps - 1)


def _person(person: Person, longest: int, most: int) -> tuple[dict[str, Any], Floats]:
    stride, steps = _frames(min(longest, len(person.motion.segments)), most)
    pose = person.pose(STEP * steps)
    ends, radii = pose.capsules
    lost = pose.segments["lost"][:, [area.segment for area in AREAS]]
    unit = float(np.abs(ends).max()) / np.iinfo(np.int16).max
    packed = {"ends": as_base64((ends / unit).round(), "<i2"), "lost": as_base64(lost, "u1"), "unit": unit}
    return {"name": person.name, "stride": stride, "radii": radii.round(4).tolist()} | packed, ends


def _run(study: Study, run: Run) -> dict[str, Any]:
    stride, steps = _frames(len(run.trace), _MOST_FRAMES)
    nearest = round(run.nearest_step / stride)
    steps[nearest] = run.nearest_step  # So that its frame shows the very figure of the table.
    trace = run.trace[steps]
    return (
        {"stride": stride, "steps": steps.tolist(), "nearest": nearest}
        | {"q": study.cell.trajectory.at(trace["path_time"])[0].round(4).tolist()}
        | {key: trace[key].round(3).tolist() for key in ("speed", "permitted", "distance")}
        | {key: trace[key].tolist() for key in ("person", "area", "part")}
        | {"binds": (trace["scale"] < 1 - 1e-6).astype(int).tolist()}
    )
