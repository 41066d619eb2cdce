"""The simulated arm's friction, rotors and noise: from a calibrated robot where it has them, else assumed."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from feeler.arrays import Floats
from feeler.robot.friction import Friction, sublinear_shape
from feeler.robot.model import Robot
from feeler.simulation import Plant
from feeler.simulation.plant import drive_sizes, true_drives

Signal = Literal["current", "torque"]
_TYPICAL_SPEED = 0.5  # [rad/s]
_FROM_FILE, _ASSUMED = "robot file", "assumed"


@dataclass(frozen=True, kw_only=True)
class _JointwisePlant(Plant):
    """A plant whose friction and noise may be arrays (joints,), which its formulas take as they stand."""

    coulomb: Any = Plant.coulomb
    stiction: Any = Plant.stiction
    stribeck_speed: Any = Plant.stribeck_speed
    viscous: Any = Plant.viscous
    load_friction: Any = Plant.load_friction
    noise: Any = Plant.noise

    def __post_init__(self) -> None:
        largest = {key: value.max() for key, value in asdict(self).items() if isinstance(value, np.ndarray)}
        Plant(**asdict(self) | largest)


@dataclass(frozen=True)
class Figure:
    """One property of the drives, with a value for each joint and where it comes from."""

    name: str
    unit: str
    values: tuple[float, ...]
    source: str


def default_signal(robot: Robot) -> Signal:
    """Return "torque" for an arm that says it logs torque, or was calibrated without torque constants."""
    by_torque = robot.uncertainty is not None and robot.drives.torque_constant is None
    return "torque" if by_torque or robot.drives.effort == "torque" else "current"


def plant_for(robot: Robot, signal: Signal, rate: float) -> tuple[Plant, tuple[Figure, ...]]:
    """Return the plant that stands for an arm, and its figures."""
    plant: Plant = _JointwisePlant(rate=rate, signal=signal)
    sizes = drive_sizes(robot)
    # What was calibrated on joint torque sensors is not the friction of the drives behind them.
    has_friction = robot.friction is not None and default_signal(robot) == "current"
    has_noise = robot.uncertainty is not None and signal == default_signal(robot)
    if robot.friction and has_friction:
        plant = replace(plant, **_friction_shares(robot, robot.friction))
    if robot.uncertainty and has_noise:
        # White noise that leaves the calibrated floor in the low-pass residual.
        pole = np.exp(-robot.observer.gains(robot.joint_count)[0] / rate)
        floor = np.array(robot.uncertainty.fast.variance)[:, 0]
        plant = replace(plant, mass_error=0.0, noise=np.sqrt(floor * (1 + pole) / (1 - pole)) / sizes)
    drives, friction = true_drives(robot, plant), _FROM_FILE if has_friction else _ASSUMED
    figures: list[tuple[str, str, Floats | float, str]] = [
        ("dry friction", "N·m", drives.coulomb, friction),
        ("breakaway, over dry friction", "N·m", drives.coulomb * drives.stiction, friction),
        ("viscous friction", "N·m·s/rad", drives.viscous, friction),
        ("friction per load", "%", 100 * drives.load_friction, friction),
        (
            "rotor inertia",
            "kg·m²",
            drives.rotor_inertia,
            _FROM_FILE if robot.drives.rotor_inertia else _ASSUMED,
        ),
        ("noise of a sample", "N·m", plant.noise * sizes, _FROM_FILE if has_noise else _ASSUMED),
    ]
    return plant, tuple(
        Figure(name, unit, tuple(np.broadcast_to(values, sizes.shape).tolist()), source)
        for name, unit, values, source in figures
    )


def _friction_shares(robot: Robot, friction: Friction) -> dict[str, Any]:
    own, whole = friction.arrays(), true_drives(robot, Plant(coulomb=1.0, viscous=1.0))
    # The plant has no root term, so that becomes viscous friction of the same size at a typical speed.
    viscous = own["viscous"] + own["sublinear"] * sublinear_shape(np.array(_TYPICAL_SPEED)) / _TYPICAL_SPEED
    return {
        "coulomb": own["coulomb"] / whole.coulomb,
        "viscous": viscous / whole.viscous,
        "stiction": np.clip(own["stribeck"] / np.maximum(own["coulomb"], 1e-9), 0, 2),
        "stribeck_speed": own["stribeck_speed"],
        "load_friction": own["load"],
    }
