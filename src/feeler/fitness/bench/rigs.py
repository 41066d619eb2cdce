"""One trial at a time on the simulated arm: the hanging weight, the pendulum and the clamping gauge."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from feeler.arrays import Floats
from feeler.detection.sensor import Sensor
from feeler.fitness.bench.placing import OVERRUN, Line, axes, ball_at
from feeler.fitness.measuring.collisions import (
    CLAMPING_SECONDS,
    REGIONS,
    STOPPING_DISTANCE,
    Clamp,
    clamp_forces,
)
from feeler.fitness.measuring.steady import WEIGHT
from feeler.live.reactions import Command, Reactor
from feeler.robot.dynamics import dynamics_terms
from feeler.robot.model import Robot
from feeler.safety.limits import body_area
from feeler.simulation import Motion, Plant, Prop, Response, dummy
from feeler.simulation.arm import LostMotionError
from feeler.simulation.loop import Scene

PAD_STIFFNESS = 70e3
"""Of 70 Shore A under the ball [N/m], by Hertz's formula at 2 mm."""

Reader = Literal["feeler", "low_pass", "raw"]
"""Who reads a force: feeler, its low-pass residual alone, or the torque less the description's gravity."""

_PAD_MASS = 0.2  # [kg], as `dummy` has it.
_APPROACH, _HANGING, _SETTLING = 2.0, 0.2, 1.0  # [s]
_AFTER_CONTACT = 1.3  # [s]


@dataclass(frozen=True)
class Swing:
    """One run into the pendulum.

    Attributes:
        travel: How far past the contact the arm stopped [m]; None if it did not, or never got there.
        delay: From the contact to the reaction [s]; None without one.
        false_alarm: It reacted before the contact, which fails the trial.
    """

    travel: float | None
    delay: float | None
    false_alarm: bool = False

    @property
    def passes(self) -> bool:
        """Whether the arm stopped within 10 mm."""
        return self.travel is not None and self.travel <= STOPPING_DISTANCE


class _Sample(NamedTuple):
    t: float
    q: Floats
    dq: Floats
    forces: list[float]
    reacts: bool


@dataclass(frozen=True)
class Rig:
    """A simulated arm, ready for trials.

    Attributes:
        robot: As described, with its ball.
        calibrated: What the sensor knows of it.
    """

    robot: Robot
    calibrated: Robot
    plant: Plant
    response: Response
    sensitivity: float

    def _run(self, motion: Motion, prop: Prop, with_sensor: bool, seed: int) -> Iterator[_Sample]:
        """Yield the true state at each sample, until well after the programme has ended."""
        scene = Scene(self.robot, motion, [prop], self.plant, self.response, seed)
        sensor = Sensor(self.calibrated, sensitivity=self.sensitivity) if with_sensor else None
        reactor, command = Reactor(resumes=False), Command("working", 1.0, np.zeros(self.robot.joint_count))
        while scene.arm.time < motion.seconds + _AFTER_CONTACT:
            try:
                t, signals, truth = scene.step(command)
            except LostMotionError:
                return
            if sensor and signals.dq is not None:
                command = reactor.step(sensor.step(t, **signals._asdict()), signals.dq)
            forces = [sum(math.hypot(*contact.force) for contact in step) for step in scene.contacts]
            yield _Sample(t, truth.q, truth.dq, forces, command.mode != "working")

    def swing(self, line: Line, mass: float, speed: float, with_sensor: bool, seed: int) -> Swing:
        """Drive the ball at `speed` [m/s] into a pendulum of `mass` [kg]. Its swing counts as straight."""
        bob = dummy(line.contact, -line.way, stiffness=PAD_STIFFNESS, mass=mass - _PAD_MASS, width=0.04)
        touch, delay = None, None
        pose, along = line.joints(0), line.way @ ball_at(self.robot, line.joints(0))[1][:3]
        for sample in self._run(line.motion(speed), bob, with_sensor, seed):
            if touch is None and any(sample.forces):
                touch = sample.t
            if touch is None:
                if sample.reacts:
                    return Swing(None, None, false_alarm=True)
                continue
            if sample.reacts and delay is None:
                delay = sample.t - touch
            if delay is not None and along @ sample.dq <= 0:
                moved = ball_at(self.robot, sample.q)[0] - ball_at(self.robot, pose)[0]
                return Swing(float(line.way @ moved), delay)
            # Beyond this the programme itself ends, which is no reaction.
            if along @ (sample.q - pose) > OVERRUN or (delay is None and sample.t - touch > OVERRUN / speed):
                break
        return Swing(None, delay)

    def clamp(self, line: Line, region: str, speed: float, with_sensor: bool, seed: int) -> Clamp | None:
        """Drive the ball at `speed` [m/s] into a region's fixed spring. None after a false alarm."""
        stiffness = 1e3 * body_area(REGIONS[region]).stiffness
        gauge = dummy(line.contact, -line.way, stiffness=stiffness, width=0.4)
        step = 1 / (self.plant.rate * math.ceil(1000 / self.plant.rate))
        count, forces = round(1.1 * CLAMPING_SECONDS / step), list[float]()
        for sample in self._run(line.motion(speed), gauge, with_sensor, seed):
            if forces or any(sample.forces):
                forces += sample.forces
            elif sample.reacts:
                return None
            if len(forces) >= count:
                break
        if not forces:
            return None
        # An arm that has lost its motion goes on pressing.
        forces += [max(forces)] * (count - len(forces))
        return clamp_forces(np.linspace(0, step * (len(forces) - 1), len(forces)), np.array(forces), region)

    def weigh(self, pose: Floats, trials: int, seconds: float) -> Iterator[dict[Reader, Floats]]:
        """Hang the weight on the standing arm again and again, and yield `seconds` [s] of each reading."""
        scale = _Scale(self, pose)
        for _ in range(trials):
            scale.hang(after=seconds)
            yield scale.record(seconds)

    def drift(self, pose: Floats, seconds: float) -> Iterator[dict[Reader, Floats]]:
        """Hang the weight once, and yield a reading of one sample each second, from 0 to `seconds` [s]."""
        scale = _Scale(self, pose)
        scale.hang(after=_SETTLING)
        for _ in range(math.floor(seconds) + 1):
            yield {reader: force[:1] for reader, force in scale.record(1.0).items()}


class _Scale:
    """The standing arm, as it reads a weight on its ball."""

    def __init__(self, rig: Rig, pose: Floats) -> None:
        robot, self._rate, self._hung_at = rig.robot, rig.plant.rate, math.inf
        (self._centre, full), self._down = ball_at(robot, pose), axes(robot)["down"]
        self._to_force, self._body = np.linalg.pinv(full[:3].T, rcond=1e-3), len(robot.links) + 1
        self._scene = Scene(robot, approach(pose), [unseen("weight", self._load)], rig.plant, rig.response)
        self._sensor = Sensor(rig.calibrated, sensitivity=rig.sensitivity)
        self._working = Command("working", 1.0, np.zeros(len(pose)))
        self._gravity = dynamics_terms(robot, pose[None], np.zeros((1, len(pose)))).gravity[0]
        self._drives, self._per_ampere = robot.drives, robot.torque_per_ampere()
        self.record(_APPROACH)

    def _load(self, model: Any, data: Any, t: float) -> None:
        if t > self._hung_at:
            share = min((t - self._hung_at) / _HANGING, 1.0)
            pull_on(data, self._body, self._centre, WEIGHT * share * self._down)

    def hang(self, after: float) -> None:
        """Take the weight off for `after` [s], hang it on, and let it settle."""
        self._hung_at = self._scene.arm.time + after
        self.record(after + _HANGING + _SETTLING)

    def record(self, seconds: float) -> dict[Reader, Floats]:
        """Return the force (samples, 3) that each reader finds in the next `seconds` [N]."""
        rows = []
        for _ in range(round(seconds * self._rate)):
            t, signals, _ = self._scene.step(self._working)
            low_pass = self._sensor.step(t, **signals._asdict()).low_pass
            torque = (
                signals.torque
                if signals.current is None
                else self._drives.to_joints(signals.current * self._per_ampere)
            )
            rows.append((low_pass, *self._sensor.thresholds, torque))
        low_pass, lower, upper, torque = np.array(rows).transpose(1, 0, 2)
        torques: dict[Reader, Floats] = {
            # As for an event's force. Alone, `low_pass` has a stuck joint's friction at one end of its band.
            "feeler": low_pass - (lower + upper) / 2,
            "low_pass": low_pass,
            "raw": self._gravity - torque,
        }
        return {reader: values @ self._to_force.T for reader, values in torques.items()}


def approach(pose: Floats) -> Motion:
    """Return a short move to a pose. An arm that was put there would have no torque locked in friction."""
    return Motion(np.array([0, 0.2, _APPROACH]), np.array([pose - 0.05, pose - 0.05, pose]))


def unseen(name: str, drive: Callable[[Any, Any, float], None]) -> Prop:
    """Return a prop that touches nothing, and acts on the arm through `drive` alone."""
    return Prop(name, '<body pos="0 0 1000"><geom size="0.01"/></body>', drive)


def pull_on(data: Any, body: int, point: Floats, force: Floats) -> None:
    """Apply a force (3,) [N] to one of MuJoCo's bodies at a point (3,) [m], both in the base frame."""
    # Written out, since NumPy takes twenty times as long for one cross product.
    (ax, ay, az), (bx, by, bz) = (point - data.xipos[body]).tolist(), force.tolist()
    data.xfrc_applied[body] = bx, by, bz, ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
