"""The conveyor cell, checked by other means: its fields, and the retiming of random cells like it.

The sweep, the gaps and the judge of the walkers use Pinocchio, and share no code with feeler.
"""

import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import feeler
from feeler import Obstacle, Shape
from feeler.people.body import STEP
from feeler.people.person import PersonTable, load_person
from feeler.safety import Cell, ContactStop, FloorField, Trajectory, sweep_arrivals
from feeler.safety.study import run_strategy
from tests.safety import checker

EXAMPLES = Path(__file__).parents[1] / "examples" / "cells"
WALKERS, SCENES = 200, 60
BALL = 0.08  # m, in radius


def arm_along(cell: Cell, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the capsules' ends (times, capsules, 2, 3) and radii, by Pinocchio."""
    q = np.column_stack([np.interp(t, cell.trajectory.t, column) for column in cell.trajectory.q.T])
    return checker.arm_capsules(cell.robot, q, (cell.safety.tool_length, cell.safety.tool_radius))


def clearances(cell: Cell, polygon: np.ndarray, samples: int) -> np.ndarray:
    """Return how far points along a polygon are from the floor under the arm, over the whole cycle [m]."""
    ends, radii = arm_along(cell, np.linspace(0, cell.trajectory.t[-1], samples))
    axes = np.linspace(ends[:, :, 0, :2], ends[:, :, 1, :2], 30)
    outline = np.linspace(polygon, np.roll(polygon, -1, axis=0), 8).reshape(-1, 2)
    trees = [KDTree(np.unique(axes[:, :, capsule].reshape(-1, 2), axis=0)) for capsule in range(len(radii))]
    return np.min(
        [tree.query(outline)[0] - radius for tree, radius in zip(trees, radii, strict=True)], axis=0
    )


def walk_in(cell: Cell, fields: dict[str, FloorField], seed: int) -> float:
    """Return how near a walker's reach comes to the moving arm [m]; below 0, it gets there.

    The walker comes from any side at any moment, at up to 1.6 m/s, and reaches 1.2 m beyond the pelvis.
    """
    random = np.random.default_rng(seed)
    bearing, wait = random.uniform(-np.pi, np.pi), random.uniform(0, 0.7 * cell.trajectory.t[-1])
    outward = np.array([np.cos(bearing), np.sin(bearing)])
    tasks = [{"stand": wait}, {"walk_to": tuple(0.3 * outward), "speed": random.choice([1.6, 1.6, 1.0])}]
    start = {"position": (*6 * outward, cell.floor), "heading_deg": np.degrees(bearing) - 180}
    walker = load_person(PersonTable(stature=1.8, tasks=tasks, **start), cell.files[0], 1, cell.robot.gravity)
    governor = feeler.SpeedGovernor(cell.robot, cell.safety, "ssm_standard")
    run = run_strategy(replace(cell, people=(walker,)), "scanner", governor, fields, as_published=False)
    ends, radii = arm_along(cell, run.trace["path_time"])
    moving = np.flatnonzero(np.abs(np.diff(ends, axis=0)).max(axis=(1, 2, 3)) > 1e-7)[-150:]
    spots = walker.pose(STEP * moving).segments["position"][:, :1, None].repeat(2, axis=2)
    return float((checker.segment_distances(spots[..., :2], ends[moving, ..., :2]) - radii).min() - 1.2)


def closing_in_gaps(example: Cell, seed: int) -> tuple[float, float]:
    """Return the fastest closing of a gap under 0.1 m [m/s], as programmed and as retimed.

    The arm and its moves are random, and four balls stand where they come near it.
    """
    random = np.random.default_rng(seed)
    robot = feeler.load_robot(random.choice(["ur5e", "ur10e", "iiwa14", "panda"]))
    low, high = np.transpose([link.limits() for link in robot.links]).clip(-2.5, 2.5)
    start = random.uniform(low, high)
    q = (start + random.uniform(-0.6, 0.6, (4, len(low)))).clip(low, high)
    cell = replace(example, robot=robot, trajectory=Trajectory(np.arange(4.0), q), phases=(), scanner=None)
    ends, radii = arm_along(cell, np.linspace(0, 3, 300))
    centres = ends[random.integers(300, size=4000), -1, 1] + random.normal(0, 0.25, (4000, 3))

    def gaps(ends: np.ndarray, centre: np.ndarray) -> np.ndarray:
        return checker.segment_distances(np.broadcast_to(centre, ends.shape), ends) - radii - BALL

    centres = list(islice((own for own in centres if 0 < gaps(ends, own).min() < 0.08), 4))
    balls = [Shape(kind="sphere", radius=BALL, xyz=tuple(centre)) for centre in centres]
    obstacles = tuple(Obstacle(f"ball {number}", ball) for number, ball in enumerate(balls))
    profile = feeler.assess(replace(cell, floor=None, obstacles=obstacles)).profile
    ends, _ = arm_along(cell, profile.t)
    found = np.hstack([gaps(ends, centre) for centre in centres])
    closed = (-np.diff(found, axis=0) * (found[:-1] < 0.1)).max(axis=1)
    return (closed / np.diff(profile.t)).max(), (closed / np.diff(profile.trajectory.t)).max()


def main() -> None:
    """Print the example's cycle times, and how its fields hold."""
    cell = feeler.load_cell(EXAMPLES / "conveyor.toml")
    feeler.assess(cell)
    start = time.process_time()
    result = feeler.assess(cell)
    print(f"assess takes {time.process_time() - start:.1f} s. Programme: {result.nominal_time:.2f} s.")
    print(f"Retimed: {result.cycle_time:.2f} s. At one speed: {result.profile.time_at_one_speed():.1f} s.")
    for row in result.contacts:
        if row.kind == "clamping":
            print(f"{row.against}: {row.start:.2f} to {row.end:.2f} s, {row.permitted_speed:.4f} m/s")
    print("\n| field | distance [m] | by Pinocchio's sweep [m] | area [m²] |\n|---|---|---|---|")
    for name, field in result.fields.items():
        clear = clearances(cell, field.polygon, 4000)
        print(
            f"| {name} | {field.distance:.3f} | {clear.min():.3f} to {clear.max():.3f} | {field.area:.1f} |"
        )
    alone, inner = {"stop": result.fields["stop"]}, {"stop": result.fields["reduced_stop"]}
    print(f"\n| fields | of {WALKERS} walkers, reach a moving arm | least room [m] |\n|---|---|---|")
    for name, fields in (("stop", alone), ("the pair", result.fields), ("reduced_stop alone", inner)):
        room = np.array([walk_in(cell, fields, seed) for seed in range(WALKERS)])
        print(f"| {name} | {(room < 0).sum()} | {room.min():.2f} |", flush=True)
    programmed, retimed = np.transpose([closing_in_gaps(cell, seed) for seed in range(SCENES)])
    stop = ContactStop(delay=0.02, deceleration=4.0, threshold=50)
    most = feeler.contact_limits(25, 15, clamped=True, stop=stop).speed
    print(
        f"\nIn {SCENES} random cells, a gap under 0.1 m closes faster than the {most:.4f} m/s of a hand in "
        f"{(programmed > most).sum()} as programmed, and in {(retimed > most).sum()} as retimed (at most "
        f"{retimed.max():.4f} m/s)."
    )
    for name in ("conveyor.toml", "workbench.toml"):
        study = feeler.separation(feeler.load_cell(EXAMPLES / name))
        print(f"\n| {name} | as in the file | shortest | median | longest |\n|---|---|---|---|---|")
        for strategy, times in sweep_arrivals(study).cycle_times.items():
            spread = study.runs[strategy].cycle_time, times.min(), np.median(times), times.max()
            print(f"| {strategy} | {' | '.join(f'{own:.2f}' for own in spread)} |")


if __name__ == "__main__":
    main()
