"""A simulated arm with known touches. MuJoCo does the physics, so it is a truth independent of feeler."""

from feeler.simulation.follower import Response
from feeler.simulation.loop import LoopRun, calibrate_in_simulation, run_loop
from feeler.simulation.motion import Motion, random_motion
from feeler.simulation.plant import Plant
from feeler.simulation.presses import Press
from feeler.simulation.props import Prop, dummy, hand, in_the_way
from feeler.simulation.run import Simulation, simulate
from feeler.simulation.touches import Touch, random_touches

__all__ = [
    "LoopRun",
    "Motion",
    "Plant",
    "Press",
    "Prop",
    "Response",
    "Simulation",
    "Touch",
    "calibrate_in_simulation",
    "dummy",
    "hand",
    "in_the_way",
    "random_motion",
    "random_touches",
    "run_loop",
    "simulate",
]
