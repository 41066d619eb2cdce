"""A scenario's arm in real time, behind stand-in controllers, for `feeler watch` to try itself on."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from feeler.calibration.calibrate import calibrate
from feeler.errors import SettingError
from feeler.live.reactions import Command
from feeler.logs.log import Log
from feeler.robot.model import Robot
from feeler.simulation.arm import TrueState
from feeler.simulation.controllers import ModbusController, NetFtController, RtdeController
from feeler.simulation.controllers.server import Controller
from feeler.simulation.loop import Scene, calibrate_in_simulation
from feeler.simulation.motion import Motion
from feeler.simulation.scenario import Scenario

RATE = 500.0
_POLLED_EVERY = 4  # Samples, at watch's 125 Hz.
_REGISTER_STEP = 1e-3  # [rad, rad/s and A]
_RETURN_SPEED = 0.4  # [rad/s], on average.
_QUIET_TIME = 0.2  # [s] after which a prop's touch is a new one.
_MOST_LAG = 0.1  # [s]


def as_served(scenario: Scenario, rate: float = RATE) -> Scenario:
    """Return the scenario as a UR controller can give it: currents, on a programme that repeats."""
    robot, motion = scenario.robot, scenario.motion
    if robot.joint_count != 6:
        raise SettingError(
            f"{scenario.files[0]}: a UR controller serves 6 joints, and {robot.name} has "
            f"{robot.joint_count}. Serve a scenario with another robot."
        )
    back = max(1.0, np.abs(motion.q[-1] - motion.q[0]).max() / _RETURN_SPEED)
    dq = None if motion.dq is None else np.vstack([motion.dq, motion.dq[0]])
    return replace(
        scenario,
        robot=robot.replace(base_sensor=None),
        motion=Motion(np.append(motion.t, motion.seconds + back), np.vstack([motion.q, motion.q[0]]), dq),
        plant=replace(scenario.plant, rate=rate, signal="current", log_velocity=True),
    )


def calibrate_served(scenario: Scenario) -> tuple[Robot, Robot]:
    """Return a robot for RTDE and one for Modbus, whose coarse, unstamped samples need wider thresholds."""
    robot, log = calibrate_in_simulation(
        scenario.robot, scenario.plant, scenario.calibration_seconds, work=scenario.work
    )
    polls = np.arange(_POLLED_EVERY, len(log), _POLLED_EVERY)
    # A poll reads whatever cycle was published last.
    read = log[np.isin(np.arange(len(log)), polls - np.random.default_rng(0).integers(0, 2, len(polls)))]
    assert read.dq is not None
    q, dq, current = (_REGISTER_STEP * np.rint(x / _REGISTER_STEP) for x in (read.q, read.dq, read.effort))
    return robot, calibrate(Log(log.t[polls], q, dq, current, name=log.name), scenario.robot).robot


class ServedArm:
    """A scenario from `as_served` in real time. It has no reaction of its own, and obeys the speed slider.

    The RTDE controller gives the payload that the work declares, and has DO0 on while the tool presses.

    Attributes:
        has_lagged: Whether this computer has failed to keep up.
    """

    def __init__(
        self,
        scenario: Scenario,
        rtde: RtdeController,
        *others: Controller,
        base: NetFtController | None = None,
    ) -> None:
        self._scenario, self._rtde, self._controllers, self._base = scenario, rtde, (rtde, *others), base
        self.scene = Scene(
            scenario.robot,
            scenario.motion,
            scenario.props,
            scenario.plant,
            scenario.response,
            scenario.seed,
            scenario.work,
        )
        self._rest, self._origin, self.has_lagged = np.zeros(scenario.robot.joint_count), math.nan, False

    @property
    def is_at_end(self) -> bool:
        """Whether the programme is through, and so back at its start."""
        return self.scene.follower.progress >= self._scenario.motion.seconds

    def step(self) -> tuple[float, TrueState]:
        """Publish the next sample when it is due, and return its time [s] and the truth."""
        if not self.scene.arm.time:
            self._origin = time.monotonic()
        t, signals, truth = self.scene.step(Command("working", self._rtde.speed_slider, self._rest))
        assert signals.dq is not None and signals.current is not None
        declared = self._scenario.work.declared(self._scenario.robot, np.array([self.scene.progress]))
        if "payload_mass" in declared:
            self._rtde.payload, self._rtde.payload_cog = (
                declared["payload_mass"][0],
                declared["payload_com"][0],
            )
        if "tool_contact" in declared:
            self._rtde.digital_outputs = self._rtde.digital_outputs & ~1 | int(declared["tool_contact"][0])
        lag = time.monotonic() - self._origin - t
        time.sleep(max(-lag, 0))
        if lag > _MOST_LAG:
            self._origin, self.has_lagged = self._origin + lag, True
        if self._base and signals.base_wrench is not None:
            self._base.publish(signals.base_wrench)
        for controller in self._controllers:
            controller.publish(t, signals.q, signals.dq, signals.current)
        return t, truth


def serve(
    scenario: Scenario, rtde: RtdeController, modbus: ModbusController, seconds: float = math.inf
) -> Iterator[str]:
    """Run a `ServedArm` over and over, and yield a line of news now and then. The hands keep to the clock."""
    served, slider, cycle_start = ServedArm(scenario, rtde, modbus), 1.0, 0.0
    scene, last_felt = served.scene, [-math.inf] * len(scenario.props)
    while scene.arm.time < seconds:
        if slider != (asked := rtde.speed_slider):
            slider = asked
            if slider in (0, 1):
                yield f"{scene.arm.time:9.3f} s  the speed slider is at {slider:g}"
        had_lagged, (t, _) = served.has_lagged, served.step()
        if served.has_lagged and not had_lagged:
            yield "This computer lags. RTDE carries its own clock; over Modbus, expect false alarms."
        for contact in scene.contacts[-1]:
            if t - last_felt[contact.prop] > _QUIET_TIME:
                yield f"{t:9.3f} s  {scenario.props[contact.prop].name} touches link {contact.joint}"
            last_felt[contact.prop] = t
        if served.is_at_end and t - cycle_start >= scenario.last_push:
            scene.follower.progress, cycle_start = 0.0, t
            scene.arm.restart_props()
