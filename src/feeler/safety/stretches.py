"""The programmed path in short steps: one stretch for each phase, and one for each time between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feeler.arrays import Floats, Ints
from feeler.errors import CellError
from feeler.robot.kinematics import link_poses
from feeler.robot.stand_ins import Capsule
from feeler.safety.cell import Cell
from feeler.safety.envelope import Envelope
from feeler.safety.phases import Phase, whole_cycle
from feeler.safety.settings import Safety
from feeler.safety.trajectory import Trajectory

STEP_LENGTH = 0.005
"""About how far the arm's fastest point goes in a step [m]."""

MOST_STEPS = 100_000

_LONGEST_SAMPLE = 0.02  # s
_CORNER = 0.2  # A change of the joints' velocities by this share ends a step.
_CREEP = 1e-3  # m/s; slower corners are rounding or noise.


@dataclass(frozen=True, eq=False)
class PathStretch:
    """A part of the cycle with one load and one tool.

    Attributes:
        safety: The cell's, with the phase's load and tool.
        fine: The motion on the cycle's clock, with its samples at most half a step apart.
        speeds: (samples − 1,) of the fastest point, between those samples [m/s].
        nodes: (steps + 1,) the samples at which steps begin and end.
        poses: (steps + 1, links, 4, 4) the links' frames there.
    """

    phase: Phase | None
    safety: Safety
    arm: Envelope
    fine: Trajectory
    speeds: Floats
    nodes: Ints
    poses: Floats

    @property
    def phase_name(self) -> str | None:
        """None between phases."""
        return self.phase.name if self.phase else None

    @property
    def lengths(self) -> Floats:
        """How far the fastest point goes in each step (steps,) [m]."""
        return np.add.reduceat(self.speeds * np.diff(self.fine.t), self.nodes[:-1])

    @property
    def step_speeds(self) -> Floats:
        """The fastest point's highest speed in each step (steps,) [m/s]."""
        return np.maximum.reduceat(self.speeds, self.nodes[:-1])

    def ends(self, capsule: Capsule) -> Floats:
        """Return a capsule's ends (steps + 1, 2, 3) in the base frame [m]."""
        frames = self.poses[:, capsule.link]
        return np.asarray(capsule.ends @ frames[:, :3, :3].mT + frames[:, None, :3, 3])


def divide_path(cell: Cell) -> list[PathStretch]:
    """Return the cell's cycle as stretches, in their order; raise `CellError` if it has too many steps."""
    stretches: list[PathStretch] = []
    for start, end, phase in whole_cycle(cell.phases, float(cell.trajectory.t[-1])):
        safety = phase.apply(cell.safety) if phase else cell.safety
        arm = Envelope(cell.robot, safety)
        coarse = cell.trajectory.between(start, end).refined(_LONGEST_SAMPLE)
        speeds = _fastest_speeds(arm, coarse)
        room = MOST_STEPS - sum(len(stretch.nodes) for stretch in stretches)
        _check_steps(cell, float(speeds @ np.diff(coarse.t)) / STEP_LENGTH, room)
        fine = coarse.refined(STEP_LENGTH / 2 / np.maximum(speeds, _CREEP))
        speeds = _fastest_speeds(arm, fine)
        nodes = _nodes(fine, speeds)
        _check_steps(cell, len(nodes), room)
        stretches.append(
            PathStretch(phase, safety, arm, fine, speeds, nodes, link_poses(cell.robot, fine.q[nodes]))
        )
    return stretches


def top_speed(stretches: Sequence[PathStretch]) -> float:
    """Return the highest programmed speed of the arm's fastest point [m/s]."""
    return max(float(stretch.speeds.max()) for stretch in stretches)


def _fastest_speeds(arm: Envelope, motion: Trajectory) -> Floats:
    return arm.fastest_speeds(*motion.at((motion.t[:-1] + motion.t[1:]) / 2))


def _nodes(fine: Trajectory, speeds: Floats) -> Ints:
    """Return where steps end. A step never holds a corner, which would mix one speed with another's way."""
    travel = (speeds * np.diff(fine.t)).cumsum()
    velocities = np.diff(fine.q, axis=0) / np.diff(fine.t)[:, None]
    sizes, changes = (np.linalg.norm(own, axis=1) for own in (velocities, np.diff(velocities, axis=0)))
    faster = np.maximum(speeds[1:], speeds[:-1])
    is_corner = (changes > _CORNER * np.maximum(sizes[1:], sizes[:-1])) & (faster > _CREEP)
    is_full = np.diff(travel // STEP_LENGTH) > 0
    starts_or_stops = np.diff(speeds > _CREEP)
    return np.flatnonzero([True, *(is_corner | is_full | starts_or_stops), True])


def _check_steps(cell: Cell, steps: float, room: int) -> None:
    if steps > room:
        raise CellError(
            f"{cell.files[0]}: the path has more than {MOST_STEPS:,} steps of up to {1e3 * STEP_LENGTH:g} "
            "mm. Cut the trajectory to one cycle, or smooth it if it is a noisy recording."
        )
