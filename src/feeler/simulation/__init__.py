"""A simulated arm with known touches. MuJoCo does the physics, so it is a truth independent of feeler."""

from feeler.simulation.motion import Motion, random_motion
from feeler.simulation.plant import Plant
from feeler.simulation.run import Simulation, simulate
from feeler.simulation.touches import Touch, random_touches

__all__ = ["Motion", "Plant", "Simulation", "Touch", "random_motion", "random_touches", "simulate"]
