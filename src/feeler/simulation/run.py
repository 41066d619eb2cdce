"""A whole simulated run, and the log that imperfect sensors make of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from feeler.arrays import Floats
from feeler.errors import SettingError
from feeler.logs.log import Log
from feeler.robot.model import Robot
from feeler.simulation.arm import SimulatedArm, TrueState
from feeler.simulation.motion import Motion
from feeler.simulation.plant import Plant, TrueDrives, drive_sizes
from feeler.simulation.touches import Touch, check_joints

_DEFAULT_PLANT = Plant()
_CHUNK = 256  # Samples whose commands are worked out together.
_SPEED_WINDOW = 0.01  # s


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated log, and the truth behind it.

    Attributes:
        log: What the arm recorded. It has no `contact` column.
        touches: In order of their start.
        external_torque: Jᵀ·F of the touches (samples, joints) [N·m or N].
        robot: The rigid arm as the log shows it: true masses, and the rotors if the log is of current.
        friction: What friction took from the motors (samples, joints) [N·m or N].
        drives: The true friction coefficients and rotor inertia.
    """

    log: Log
    touches: tuple[Touch, ...]
    external_torque: Floats
    robot: Robot
    friction: Floats
    drives: TrueDrives


def simulate(
    robot: Robot, motion: Motion, touches: Iterable[Touch] = (), plant: Plant = _DEFAULT_PLANT, seed: int = 0
) -> Simulation:
    """Run an arm through a motion in MuJoCo. `seed` picks the sensors' noise; `plant.arm_seed` the arm.

    Raises:
        RobotError: The arm cannot be simulated, or current is asked of one without torque constants.
        SettingError: The motion or a touch does not fit the arm.
    """
    ordered = tuple(sorted(touches, key=lambda touch: touch.start))
    motion.check_fits(robot)
    for touch in ordered:
        check_joints(robot, [touch.joint])
        if touch.start >= motion.seconds:
            raise SettingError(
                f"a touch starts at {touch.start:g} s, after the motion's {motion.seconds:g} s."
            )
    if plant.signal == "current":
        robot.torque_per_ampere()  # Refuses before the work, not after it.
    arm = SimulatedArm(robot, plant, *motion.at(0)[:2])
    t = np.arange(max(round(motion.seconds * plant.rate), 1)) / plant.rate
    chunks = [_follow(arm, motion, ordered, min(_CHUNK, len(t) - row)) for row in range(0, len(t), _CHUNK)]
    truth = TrueState(*map(np.concatenate, zip(*chunks, strict=True)))
    log = _record(robot, plant, t, truth, np.random.default_rng(seed))
    return Simulation(log, ordered, truth.external_torque, arm.robot, truth.friction, arm.drives)


def _follow(arm: SimulatedArm, motion: Motion, touches: tuple[Touch, ...], samples: int) -> TrueState:
    """Return the next samples, with a row for each in every field."""
    times = arm.time + arm.step_seconds * np.arange(samples * arm.steps_per_sample)
    near = [touch for touch in touches if touch.start <= times[-1] and touch.end >= times[0]]
    states = [arm.step(q, dq, ddq, near) for q, dq, ddq in zip(*motion.at(times), strict=True)]
    return TrueState(*map(np.array, zip(*states[:: arm.steps_per_sample], strict=True)))


def _record(robot: Robot, plant: Plant, t: Floats, truth: TrueState, random: np.random.Generator) -> Log:
    noise = plant.noise * drive_sizes(robot) * random.normal(size=truth.q.shape)
    wrench = None
    if robot.base_sensor:
        spread = np.repeat([plant.base_force_noise, plant.base_moment_noise], 3)
        wrench = truth.base_wrench + random.normal(plant.base_bias, spread, truth.base_wrench.shape)
    return Log(
        t,
        _in_steps(truth.q, plant.encoder_step),
        _in_steps(truth.dq, plant.encoder_step / _SPEED_WINDOW) if plant.log_velocity else None,
        (truth.motor_torque + noise) / robot.torque_per_ampere() if plant.signal == "current" else None,
        truth.link_torque + noise if plant.signal == "torque" else None,
        wrench,
        name=f"simulated {robot.name}",
    )


def _in_steps(values: Floats, step: float) -> Floats:
    return np.round(values / step) * step if step else values
