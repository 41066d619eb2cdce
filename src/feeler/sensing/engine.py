"""The arrays behind the compiled path, and their setting-up for one arm."""

import math
from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import BLOCK
from feeler.errors import LogError, RobotError, SettingError
from feeler.lanes import aligned_zeros
from feeler.logs.log import Log
from feeler.robot.dynamics import (
    JOINT_BLOCK,
    Records,
    base_terms,
    dynamics_terms,
    link_blocks,
    pack_base_links,
    pack_links,
)
from feeler.robot.model import Robot
from feeler.sensing import baseline, drift, intake, judging, observers
from feeler.sensing.defaults import default_thresholds, default_uncertainty
from feeler.sensing.episodes import EPISODE, finish
from feeler.sensing.pipeline import EPISODE_ROOM, STATE, run
from feeler.sensing.sample import SAMPLE

Method = Literal["adaptive", "paper", "filter"]
METHODS: tuple[Method, ...] = get_args(Method)

SENSITIVITY_RANGE = (0.1, 10.0)

_TRACED_ROWS = 8 * BLOCK


def can_use_base(robot: Robot, method: Method = "adaptive") -> bool:
    """Return whether the robot has a calibrated base sensor, and the method a use for it."""
    return method == "adaptive" and robot.base_sensor is not None and robot.base_sensor.bodies is not None


class Engine:
    """One run of the virtual sensor over one stream of rows, with or without the base sensor's wrench."""

    def __init__(
        self,
        robot: Robot,
        method: Method = "adaptive",
        sensitivity: float = 1.0,
        tare: float = 0.0,
        with_base: bool = False,
    ):
        _check_settings(method, sensitivity, tare)
        if massless := robot.massless_links:
            raise RobotError(
                f"{robot.name} has no mass in {', '.join(massless)}, so its dynamics would be zero. "
                "Add <inertial> tags, or identify the masses with `feeler calibrate`."
            )
        self.robot, self.with_base = robot, with_base
        self.channel_count = count = robot.joint_count + 6 * with_base
        self.states = aligned_zeros(1, STATE)
        self.state = state = self.states[0]
        self.links, self.blocks = self._packed_links(), link_blocks(robot)
        self.joints = aligned_zeros(count, JOINT_BLOCK)
        self.samples = aligned_zeros(BLOCK, SAMPLE)
        self.found = aligned_zeros(EPISODE_ROOM, EPISODE)
        self.episodes: list[Records] = []
        self._signals: tuple[bool, bool] | None = None
        calibrated = robot.base_sensor.uncertainty if with_base and robot.base_sensor else robot.uncertainty
        uncertainty = calibrated or default_uncertainty(robot, with_base)
        intake.set_up(state, robot, count)
        observers.set_up(state, robot, method, count)
        baseline.set_up(state, uncertainty)
        drift.set_up(state, uncertainty)
        if method == "adaptive":
            judging.set_up_adaptive(state, robot, uncertainty, sensitivity)
        else:
            stored = getattr(robot.thresholds, method, None)
            judging.set_up_fixed(state, stored or default_thresholds(uncertainty), sensitivity)
        state["tare_time"], state["seen_time"] = tare, np.nan

    def _packed_links(self) -> Records:
        links = pack_links(self.robot)
        return np.concatenate([links, pack_base_links(self.robot)]) if self.with_base else links

    def expect(self, is_current: bool, has_velocity: bool) -> None:
        """Say what the next rows hold.

        Raises:
            RobotError: They hold current, and the robot lacks torque constants or friction.
        """
        if (is_current, has_velocity) == self._signals:
            return
        factors = self.robot.torque_per_ampere() if is_current else 1.0
        if is_current and self.robot.friction is None:
            raise RobotError(
                f"{self.robot.name} has no friction model, and in motor current friction would pass for a "
                "touch. Run `feeler calibrate` on contact-free motion, and use the file that it writes."
            )
        self.state["torque_per_effort"][: self.robot.joint_count] = factors
        self.state["is_current"], self.state["has_velocity"] = is_current, has_velocity
        self.state["history"] = 0
        self._signals = is_current, has_velocity

    def feed(self, log: Log) -> None:
        """Process a log, or its next chunk."""
        self._run(log, 0, len(log), self.samples)

    def trace(self, log: Log) -> Iterator[Records]:
        """Process a log, yielding the `SAMPLE` of every row in batches. Each batch overwrites the last."""
        samples = aligned_zeros(_TRACED_ROWS, SAMPLE)
        for first in range(0, len(log), _TRACED_ROWS):
            last = min(first + _TRACED_ROWS, len(log))
            self._run(log, first, last, samples)
            yield samples[: last - first]

    def _run(self, log: Log, first: int, last: int, samples: Records) -> None:
        if log.q.shape[1] != (count := self.robot.joint_count):
            raise LogError(f"{log.name}: has {log.q.shape[1]} joints, but {self.robot.name} has {count}.")
        if self.with_base and log.base_wrench is None:
            raise LogError(f"{log.name}: the base sensor's wrench is missing from part of it.")
        self.expect(log.current is not None, log.dq is not None)
        # Read-only and writable arrays would each be compiled for.
        signals = log.q, log.dq, log.effort, log.base_wrench
        rows = [_read_only(log.t), *(_read_only(log.q if values is None else values) for values in signals)]
        done = first
        while done < last:
            kept = samples[(done - first) % len(samples) :]
            arrays = self.states, self.links, self.blocks, self.joints, kept, self.found
            done += run(*arrays, *(values[done:last] for values in rows))
            self.collect()

    def collect(self) -> None:
        """Move the episodes that have ended from the kernel's array to `episodes`."""
        if count := int(self.state["episode_count"]):
            self.episodes.append(self.found[:count].copy())
            self.found[0] = self.found[count]
            self.state["episode_count"] = 0

    def open_episode(self) -> Records:
        """Return the open episode as if it ended now, or no rows."""
        states, found = self.states.copy(), self.found[:1].copy()
        finish(states, found)
        return found[: states["episode_count"][0]]

    def finish(self) -> None:
        """End the open episode at the last row."""
        finish(self.states, self.found)
        self.collect()

    def change_model(self, robot: Robot, transition: float) -> None:
        """Go on with other inertias; for `transition` seconds, the weight of either passes as untouched."""
        count, pose = self.channel_count, self.state["angle"][: robot.joint_count]
        terms = (dynamics_terms, base_terms)[: 1 + self.with_base]
        before, after = (
            np.concatenate([of(arm, pose, 0 * pose).gravity[0] for of in terms])
            for arm in (self.robot, robot)
        )
        unfinished = self.state["payload_doubt"][:count] * (self.state["payload_time"] > 0)
        self.state["payload_doubt"][:count] = np.abs(after - before) + unfinished
        self.state["slow_gravity"][:count] += after - before
        self.state["payload_time"], self.state["is_primed"] = transition, False
        self.robot = robot
        self.links[:] = self._packed_links()


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view


def _check_settings(method: str, sensitivity: float, tare: float) -> None:
    least, most = SENSITIVITY_RANGE
    if method not in METHODS:
        raise SettingError(f"there is no method '{method}'. Choose from {', '.join(METHODS)}.")
    if not least <= sensitivity <= most:
        raise SettingError(f"the sensitivity must be from {least:g} to {most:g}, not {sensitivity:g}.")
    if not 0 <= tare < math.inf:
        raise SettingError(f"the tare must be zero or more seconds, not {tare:g}.")
