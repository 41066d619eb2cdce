"""An arm's passes along a task, with what it takes to tell the wrench at its flange."""

from collections.abc import Sequence

import numpy as np

from feeler.arrays import Flags, Floats, Ints
from feeler.calibration.held_out import means_over
from feeler.calibration.task_runs import TaskRun
from feeler.logs.log import Log
from feeler.robot.kinematics import jacobian, link_poses
from feeler.robot.model import Robot

SIGNALS = "row q raw friction floor ceiling smooth_noise"

LEVER = 0.3
"""The spread of a part's centre, or of the tool's point, about the flange [m]."""

_SPAN = 0.04  # [s]


class Passes(TaskRun):
    """Means over spans of equal length. Vectors are in the flange's frame. Beside `SIGNALS` it holds these.

    - `noise` (spans, joints), with the dead band [N·m].
    - `jacobian` (spans, 6, joints), of the flange.
    - `pull` (spans, 3), gravity less the flange's acceleration [m/s²].
    - `declared_mass` (spans,), beyond the arm's own payload [kg]; NaN if none is declared.
    - `declared_contact` (spans,).
    """

    def wrench(self, torque: Floats, size: float) -> Floats:
        """Return the wrench (spans, 6) behind torques (spans, joints), for forces of about `size` [N]."""
        whitened = self["jacobian"] / self["noise"][:, None]
        prior = np.diag(np.repeat([size, size * LEVER], 3) ** -2.0)
        target = whitened @ (torque / self["noise"])[..., None]
        return np.asarray(np.linalg.solve(whitened @ whitened.mT + prior, target)[..., 0])

    @property
    def weight_columns(self) -> Floats:
        """The torque (spans, joints, 4) of a unit mass, and of each unit first moment."""
        linear, angular, pull = self["jacobian"][:, :3].mT, self["jacobian"][:, 3:].mT, self["pull"]
        return np.concatenate([linear @ pull[..., None], angular @ np.cross(np.eye(3), pull[:, None]).mT], 2)


def passes_of(run: TaskRun, logs: Sequence[Log], robot: Robot) -> Passes:
    """Return the passes in a run with the `SIGNALS`, and what its logs declare."""

    def mean(values: np.ndarray) -> Floats:
        return means_over(values, run["step"], _SPAN)

    def declared(key: str) -> Floats:
        columns = [np.full(len(log), np.nan) if (own := getattr(log, key)) is None else own for log in logs]
        rows = run["row"] + np.cumsum([0, *map(len, logs)])[run["source"]]
        return mean(np.concatenate(columns)[rows].astype(float))

    signals: dict[str, np.ndarray] = {name: mean(run[name]) for name in SIGNALS.split()}
    poses, clock = link_poses(robot, signals["q"]), mean(np.cumsum(run["step"]))
    flange = poses[:, -1] @ robot.flange.transform
    to_flange, origin = flange[:, :3, :3].mT, flange[:, :3, 3]
    in_base = robot.drives.to_drives(jacobian(robot, poses, len(robot.links) - 1, origin))
    acceleration = np.gradient(np.gradient(origin, clock, axis=0), clock, axis=0).clip(-20, 20)
    signals |= {
        "noise": np.sqrt(signals["smooth_noise"] + (signals["ceiling"] - signals["floor"]) ** 2 / 16),
        "jacobian": np.concatenate([to_flange @ in_base[:, :3], to_flange @ in_base[:, 3:]], axis=1),
        "pull": np.einsum("sij,sj->si", to_flange, robot.gravity - acceleration),
        "declared_mass": declared("payload_mass") - (robot.payload.mass if robot.payload else 0),
        "declared_contact": np.abs(declared("tool_contact")) > 0,
    }
    middle = mean(np.arange(len(run.node))).round().astype(int)
    return Passes(signals, run.node[middle], run.cycle[middle], run.node_count)


def runs(flags: Flags) -> list[Ints]:
    """Return the nodes of each unbroken run of a closed path's flags."""
    order = np.roll(np.arange(len(flags)), -int(np.argmin(flags)))
    edges = np.flatnonzero(np.diff(flags[order], prepend=False, append=False))
    return [order[first:end] for first, end in edges.reshape(-1, 2)]
