"""Clamps in MuJoCo at the permitted speed and at twice that, over body areas, delays and braking.

The arm, its sensor and its reaction are feeler's simulated ones. The speed comes from `contact_limits`,
which is told only the delay, the deceleration at the tool, and the calibrated robot.
"""

import itertools
from typing import NamedTuple

import numpy as np

import feeler
from feeler.live import Reactor
from feeler.safety import ContactStop
from feeler.safety.feeling import flange_threshold, sensor_lag
from feeler.safety.limits import body_area
from feeler.safety.masses import standard_mass
from feeler.simulation import Motion, Plant, Response, calibrate_in_simulation, dummy, run_loop

DOWN = np.array([0.0, 0.0, -1.0])
MET_AT, RISE = 0.6, 0.02  # s
TOOL = 0.1  # m
ARMS = {
    "ur10e": ((0.44, -1.15, 1.46, -1.88, -1.57, 0.0), Plant()),
    "iiwa14": ((0.0, 0.7, 0.0, -1.4, 0.0, 1.04, 0.0), Plant(signal="torque", rate=1000)),
}


class Press(NamedTuple):
    """The permitted speed [m/s], the limit that it keeps, and the forces that were reached [N]."""

    speed: float
    limit: float
    peak: float
    lasting: float


class Rig:
    """An arm with a ball for a tool, calibrated in the simulator, that moves straight down from a pose."""

    def __init__(self, name: str) -> None:
        q, self.plant = ARMS[name]
        robot = feeler.load_robot(name)
        ball = {
            "kind": "sphere",
            "radius": 0.04,
            "xyz": np.add(robot.flange.xyz, (0, 0, TOOL - 0.04)).tolist(),
        }
        last = dict(robot.links[-1]) | {"shapes": [*robot.links[-1].shapes, ball]}
        drives = dict(robot.drives) | {"torque_constant": [10.0] * robot.joint_count}
        self.robot, self.q = robot.replace(links=[*robot.links[:-1], last], drives=drives), np.array(q)
        self.calibrated, _ = calibrate_in_simulation(self.robot, self.plant, seconds=20)
        flange = feeler.flange_pose(self.robot, self.q)
        self.tip = (flange @ (0, 0, TOOL, 1))[:3]
        jacobian = feeler.jacobian(self.robot, feeler.link_poses(self.robot, self.q), -1, self.tip)
        self.per_metre = np.linalg.pinv(jacobian) @ (*DOWN, 0, 0, 0)

    def press(
        self, area: int, delay: float, deceleration: float, factor: float, retreat: bool = False
    ) -> Press:
        """Come down on a clamped dummy at `factor` times the permitted speed."""
        # The controller's braking takes RISE to build up, which is half of that as a delay.
        late = delay + RISE / 2 + 1 / self.plant.rate + sensor_lag(self.calibrated)
        threshold = flange_threshold(self.calibrated, self.q, DOWN)
        stop = ContactStop(delay=late, deceleration=deceleration, threshold=threshold, retreat=retreat)
        limits = feeler.contact_limits(area, standard_mass(self.robot, 0), clamped=True, stop=stop)
        velocity, times = factor * limits.speed * self.per_metre, np.array([0.0, 3.0])
        run = run_loop(
            self.robot,
            Motion(times, self.q + np.outer(times - MET_AT, velocity), np.tile(velocity, (2, 1))),
            [dummy(self.tip, -DOWN, stiffness=1e3 * body_area(area).stiffness)],
            sensor=feeler.Sensor(self.calibrated),
            reactor=Reactor(resumes=False, **{} if retreat else {"retreat_distance": 0}),
            seconds=MET_AT + 0.9,
            plant=self.plant,
            response=Response(delay=delay, braking=deceleration * np.abs(self.per_metre).max(), rise=RISE),
        )
        force = np.linalg.norm(run.forces["dummy"], axis=1)
        is_late = run.force_t > run.force_t[np.argmax(force >= 5)] + 0.5
        return Press(limits.speed, limits.force, force.max(), force[is_late].max())


def main() -> None:
    """Print, for each arm and reaction, how the peaks lie to the limit."""
    print("arm, reaction: cases; at the permitted speed: over the limit, peak / limit; at twice: the same")
    for name in ARMS:
        rig = Rig(name)
        for retreat in (False, True):
            grid = list(itertools.product((8, 10, 15, 25, 28), (0.008, 0.04, 0.1), (0.5, 4.0)))
            line = f"{name}, {'retreat' if retreat else 'stop'}: {len(grid)}"
            for factor in (1, 2):
                presses = [rig.press(*case, factor, retreat) for case in grid]
                lasting = [body_area(case[0]).force for case in grid]
                ratios = np.array(
                    [
                        max(own.peak / own.limit, own.lasting / most)
                        for own, most in zip(presses, lasting, strict=True)
                    ]
                )
                line += f"; {(ratios > 1).sum()}, {ratios.min():.2f} to {ratios.max():.2f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
