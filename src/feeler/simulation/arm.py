"""The simulated arm under position control, one physics step at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from feeler.arrays import Floats
from feeler.errors import SettingError
from feeler.robot.model import Robot
from feeler.simulation.mjcf import build_model
from feeler.simulation.plant import Plant, true_drives, true_robot
from feeler.simulation.touches import Touch

_SLOWEST_PHYSICS = 1000  # Hz
_LOST = 2.0  # A tracking error [rad or m] that no working controller has.
_NO_MOMENT = np.zeros(3)


class TrueState(NamedTuple):
    """The arm at one instant, before any sensor spoils it. Each is (joints,), in SI units.

    Attributes:
        friction: What friction takes from the motor's torque.
        link_torque: What is left for the link after friction and the rotor.
        external_torque: Jᵀ·F of the touches.
        base_wrench: (6,), on the base sensor and in its frame; empty if there is none.
    """

    q: Floats
    dq: Floats
    motor_torque: Floats
    friction: Floats
    link_torque: Floats
    external_torque: Floats
    base_wrench: Floats


class SimulatedArm:
    """MuJoCo's arm with a PID controller, whose gains and feed-forward follow the described arm's inertia.

    The controller knows the rotors but neither the friction nor the true masses. Its torque has no limit.

    Attributes:
        robot: The true rigid arm.
        drives: Its true drives.
        steps_per_sample: Physics steps in each sample of the log.
        step_seconds: The length of one, at most 1 ms.
    """

    def __init__(self, robot: Robot, plant: Plant, q: Floats, dq: Floats) -> None:
        self.steps_per_sample = math.ceil(_SLOWEST_PHYSICS / plant.rate)
        self.step_seconds = 1 / (plant.rate * self.steps_per_sample)
        self._described = build_model(robot.replace(base_sensor=None), self.step_seconds)
        self.robot, self.drives = true_robot(robot, plant), true_drives(robot, plant)
        self._model = build_model(self.robot, self.step_seconds, plant.base_tilt)
        self._model.dof_damping[:] = self.drives.viscous
        self._command, self._data = mujoco.MjData(self._described), mujoco.MjData(self._model)
        for model, data in ((self._described, self._command), (self._model, self._data)):
            model.dof_armature[:] = self.drives.rotor_inertia
            mujoco.mj_setConst(model, data)
        self._data.qpos[:], self._data.qvel[:] = q, dq
        pole = plant.bandwidth
        self._gains = np.array([3 * pole**2, pole**3 * self.step_seconds, 3 * pole, 1.0])
        # One row for each gain, filled in place: NumPy's cost per call is most of a step's time.
        self._terms = np.zeros((4, robot.joint_count))
        self._error, self._error_sum, self._speed_error, self._feed_forward = self._terms
        self._link_torque = np.zeros(robot.joint_count)
        self._steps = 0
        self._settle()

    @property
    def time(self) -> float:
        """The time of the next step [s]."""
        return self._steps * self.step_seconds

    def _settle(self) -> None:
        """Start with the integrator holding the true weight, as on an arm that has been on for a while."""
        mujoco.mj_forward(self._model, self._data)
        self._command.qpos[:], self._command.qvel[:] = self._data.qpos, self._data.qvel
        self._link_torque = self._data.qfrc_bias.copy()
        self._command.qfrc_applied[:] = self._link_torque
        mujoco.mj_forward(self._described, self._command)
        self._error_sum[:] = self._command.qacc / self._gains[1]

    def step(self, q: Floats, dq: Floats, ddq: Floats, touches: Sequence[Touch] = ()) -> TrueState:
        """Follow the commanded `q`, `dq` and `ddq` (joints,) for one step, and return the state at its start.

        Raises:
            SettingError: The arm has lost the commanded motion.
        """
        model, data = self._model, self._data
        position, speed = data.qpos.copy(), data.qvel.copy()
        motor_torque = self._control(q, dq, ddq)
        data.qfrc_applied[:] = motor_torque
        model.dof_frictionloss[:] = self.drives.dry_friction(speed, self._link_torque)
        mujoco.mj_step1(model, data)
        external_torque = self._apply(touches)
        mujoco.mj_step2(model, data)
        self._steps += 1
        friction = -(data.qfrc_constraint + data.qfrc_passive)
        self._link_torque = motor_torque - friction - self.drives.rotor_inertia * data.qacc
        # MuJoCo's velocities lie half a step off its positions; their mean is the velocity at this instant.
        speed = 0.5 * (speed + data.qvel)
        return TrueState(
            position, speed, motor_torque, friction, self._link_torque, external_torque, -data.sensordata
        )

    def _control(self, q: Floats, dq: Floats, ddq: Floats) -> Floats:
        command, data = self._command, self._data
        np.subtract(q, data.qpos, self._error)
        np.subtract(dq, data.qvel, self._speed_error)
        if not math.hypot(*self._error.tolist()) < _LOST:
            raise SettingError(
                f"the simulated arm lost its commanded motion at {self.time:.3f} s. "
                "Use gentler touches or motion, or more rotor inertia."
            )
        self._error_sum += self._error
        self._feed_forward[:], command.qpos[:], command.qvel[:] = ddq, data.qpos, data.qvel
        self._gains.dot(self._terms, command.qacc)
        mujoco.mj_inverse(self._described, command)
        torque: Floats = command.qfrc_inverse.copy()
        return torque

    def _apply(self, touches: Sequence[Touch]) -> Floats:
        """Put the touches on the bodies, where the base sensor feels them, and return their joint torque."""
        data = self._data
        data.xfrc_applied.fill(0)
        torque = np.zeros(len(self._error))
        for touch in touches:
            if level := touch.level(self.time):
                body = touch.joint + 1
                rotation = data.xmat[body].reshape(3, 3)
                force = level * (rotation @ touch.force_in_link)
                point = data.xpos[body] + rotation @ touch.point_in_link
                moment = np.empty(3)
                mujoco.mju_cross(moment, point - data.xipos[body], force)
                data.xfrc_applied[body] += np.concatenate([force, moment])
                mujoco.mj_applyFT(self._model, data, force, _NO_MOMENT, point, body, torque)
        return torque
