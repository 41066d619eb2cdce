"""The demo's arm and its two runs: free motion to calibrate on, and other motion with pushes and hits."""

from feeler.robot.file import load_robot
from feeler.robot.model import Robot
from feeler.simulation.motion import random_motion
from feeler.simulation.run import Simulation, simulate
from feeler.simulation.touches import random_touches

FREE_SECONDS = 60.0
TOUCHED_SECONDS = 25.0
TOUCH_COUNT = 8


def demo_robot() -> Robot:
    """Return the built-in UR5e on a base sensor, with made-up torque constants so that it logs current."""
    drives = {"torque_constant": (12.0, 12.0, 12.0, 9.0, 9.0, 9.0)}
    return load_robot("ur5e").replace(drives=drives, base_sensor={"position": (0, 0, -0.05)})


def free_run(robot: Robot) -> Simulation:
    """Return a run in which nothing touches the arm."""
    return simulate(robot, random_motion(robot, FREE_SECONDS, seed=0), seed=0)


def touched_run(robot: Robot) -> Simulation:
    """Return a run of the same arm, on another motion, that is pushed and hit in turn."""
    motion = random_motion(robot, TOUCHED_SECONDS, seed=1)
    return simulate(robot, motion, random_touches(robot, motion, TOUCH_COUNT, seed=1), seed=1)
