from functools import cache

import pytest

import feeler
from feeler.simulation import Plant, random_motion, random_touches, simulate

# Friction reaches a third of the torque on the first arm, and every link's mass is up to 10 % off.
ARMS = {
    "ur5e": Plant(rate=125, friction_scale=2.5, mass_error=0.1, log_velocity=False),
    "panda": Plant(rate=250, signal="torque", mass_error=0.1),
    "aubo_i5": Plant(rate=200, mass_error=0.1),
}


@cache
def _record(name, seed=0, touches=3, **truth):
    robot = feeler.load_robot(name)
    robot = robot.replace(drives={"torque_constant": [13, 12, 11, 8, 7.5, 7, 6][: robot.joint_count]})
    if "payload" in truth:
        truth["payload"] = {"mass": truth["payload"], "com": (0, 0, 0.08)}
    motion = random_motion(robot, 14, seed)
    pushes = random_touches(robot, motion, touches, seed) if touches else ()
    return simulate(robot.replace(**truth), motion, pushes, ARMS[name], seed).log, robot


@pytest.fixture(scope="session")
def record():
    """A simulated log with touches, and the data sheet's robot, which knows nothing of `truth`."""
    return _record
