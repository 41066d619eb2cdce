"""The arrays behind the compiled stages, and their setting-up for one arm."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np

from feeler.arrays import Floats
from feeler.compiled.records import Rows, aligned_zeros, columns
from feeler.errors import LogError, RobotError, SettingError
from feeler.logs.log import LOADS, Log
from feeler.robot.dynamics import BLOCK, JOINT_BLOCK, channel_terms, link_blocks, pack_channels
from feeler.robot.kinematics import ChainLink, pack_chain
from feeler.robot.links import Link
from feeler.robot.model import Robot
from feeler.stages import (
    attribution,
    classifier,
    dead_band,
    defaults,
    drift,
    events,
    expectation,
    following,
    freshness,
    observers,
    paper_rules,
    peaks,
    preprocessing,
    process,
    residual,
    sensitivity as force_gauge,
    thresholds,
    transmission,
    validity,
)
from feeler.stages.pipeline import EPISODE_ROOM, Inputs, Outputs, Stages, prepare, run
from feeler.stages.signals import Episode, Sensitivity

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
        self.robot, self.method, self.with_base = robot, method, with_base
        self.channel_count = count = robot.joint_count + 6 * with_base
        self._memory, self._links = Stages.rows(), pack_channels(robot, with_base)
        self._work = (
            self._memory,
            self._links,
            link_blocks(robot),
            aligned_zeros(count, JOINT_BLOCK),
            _chain_of(robot.links),
        )
        self.inputs, self.outputs, self._found = (
            Inputs.rows(BLOCK),
            Outputs.rows(sensitivity=Sensitivity()),
            Episode.rows(EPISODE_ROOM),
        )
        self.arrays = *self._work, self.inputs, self.outputs, self._found
        self.episodes: list[Rows[Episode]] = []
        self.process_entries: list[Floats] = []
        self.stages, self._signals = self._memory[0], (False, True)
        self._events, self._process = self.stages.events, self.stages.process
        self._settings = method, sensitivity, tare, with_base
        self._set_up(sensitivity, tare)

    def __getstate__(self) -> tuple[Any, ...]:
        # Views of the arrays would come apart from them in a copy, so the arrays alone are copied.
        memories = [np.asarray(array).tobytes() for array in self.arrays]
        return self.robot, self._settings, memories, self._signals, self.episodes, self.process_entries

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        robot, settings, memories, *rest = state
        Engine.__init__(self, robot, *settings)
        self._signals, self.episodes, self.process_entries = rest
        for array, memory in zip(self.arrays, memories, strict=True):
            np.asarray(array).view(np.uint8)[:] = np.frombuffer(memory, np.uint8)

    def _set_up(self, sensitivity: float, tare: float) -> None:
        robot, stages, count = self.robot, self.stages, self.channel_count
        calibrated = (
            robot.base_sensor.uncertainty if self.with_base and robot.base_sensor else robot.uncertainty
        )
        uncertainty = calibrated or defaults.default_uncertainty(robot, self.with_base)
        fixed, gains = (
            getattr(robot.thresholds, self.method, None),
            robot.observer.gains(robot.joint_count, count),
        )
        stages.is_adaptive = self.method == "adaptive"
        stages.preprocessing = preprocessing.create(robot, count)
        stages.transmission = transmission.create(robot, count)
        stages.freshness = freshness.create(robot.joint_count, calibrated)
        stages.validity = validity.create(robot.joint_count, uncertainty, tare, calibrated is not None)
        stages.sensitivity = force_gauge.create(robot, count)
        stages.expectation = expectation.create(robot, count)
        stages.residual = residual.create(robot, uncertainty, tare, fixed if self.method == "paper" else None)
        stages.observers = observers.create(*gains, butterworth=self.method == "filter")
        stages.events = events.Segmenter.rows(channel_count=robot.joint_count, looks_back=stages.is_adaptive)[
            0
        ]
        if not stages.is_adaptive:
            stages.paper_rules = paper_rules.create(
                fixed or defaults.default_thresholds(uncertainty), sensitivity
            )
            return
        hit_torque = defaults.hit_torque(robot)[:count]
        stages.dead_band = dead_band.create(robot, uncertainty)
        stages.attribution = attribution.Attributor.rows(channel_count=count, high_pass=gains[2])[0]
        stages.process = process.ProcessMonitor.rows(channel_count=count, has_tasks=bool(robot.tasks))[0]
        if robot.tasks:
            following.set_up(stages.following, robot, not self.with_base)
        stages.thresholds = thresholds.create(uncertainty, hit_torque, sensitivity)
        stages.classifier = classifier.create(uncertainty, hit_torque, sensitivity)
        stages.drift = drift.create(uncertainty, stages.residual.coulomb > 0)
        stages.peaks = peaks.PeakFinder.rows(channel_count=count, gain=gains[0][0])[0]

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
        preprocessing.expect(self.stages.preprocessing, factors, has_velocity)
        validity.expect(self.stages.validity, is_current, has_velocity)
        self.stages.transmission.is_current, self._signals = is_current, (is_current, has_velocity)

    def feed(self, log: Log) -> None:
        """Process a log, or its next chunk."""
        self._run(log, 0, len(log), self.inputs, self.outputs)

    def trace(self, log: Log) -> Iterator[dict[str, np.ndarray]]:
        """Process a log in batches, and yield each one's signals by name. The next batch overwrites them."""
        inputs, outputs = Inputs.rows(_TRACED_ROWS), Outputs.rows(_TRACED_ROWS)
        signals = columns(inputs, self.channel_count) | columns(outputs, self.channel_count)
        for first in range(0, len(log), _TRACED_ROWS):
            last = min(first + _TRACED_ROWS, len(log))
            self._run(log, first, last, inputs, outputs)
            yield {name: values[: last - first] for name, values in signals.items()}

    def _run(self, log: Log, first: int, last: int, inputs: Rows[Inputs], outputs: Rows[Outputs]) -> None:
        if log.q.shape[1] != (count := self.robot.joint_count):
            raise LogError(f"{log.name}: has {log.q.shape[1]} joints, but {self.robot.name} has {count}.")
        if self.with_base and log.base_wrench is None:
            raise LogError(f"{log.name}: the base sensor's wrench is missing from part of it.")
        self.expect(log.current is not None, log.dq is not None)
        signals = log.t, log.q, log.dq, log.effort, log.base_wrench
        rows = [read_only((log.q if values is None else values)[first:last]) for values in signals]
        rows, done = [*rows, read_only(_declared_loads(log, slice(first, last)))], 0
        prepare(self.stages, for_loads=rows[-1].size > 0, finds_limits=outputs is not self.outputs)
        while done < last - first:
            kept = inputs[done % len(inputs) :], outputs[done % len(outputs) :]
            done += run(*self._work, *kept, self._found, *(values[done:] for values in rows))
            self.collect()

    def collect(self, finishes: bool = False) -> None:
        """Move what has ended from the kernel's arrays to `episodes` and `process_entries`."""
        if len(entries := process.take_entries(self._process, finishes)):
            self.process_entries.append(entries)
        if len(ended := events.take_ended(self._events, self._found)):
            self.episodes.append(self._on_joints(ended))

    def open_episode(self) -> Rows[Episode]:
        """Return the open episode as if it ended now, or no rows."""
        return self._on_joints(events.peek(self._events, self._found))

    def _on_joints(self, episodes: Rows[Episode]) -> Rows[Episode]:
        """Return episodes with the torques of the joints in place of the drives'."""
        if self.stages.transmission.is_coupled and (coupling := self.robot.drives.coupling) is not None:
            for key in ("torque", "sharp_torque", "view_torque", "view_variance"):
                values = episodes["peak"][key][:, : len(coupling)]
                values[:] = values @ coupling ** (2 if key == "view_variance" else 1)
        return episodes

    def finish(self) -> None:
        """End the open episode at the last row."""
        events.finish(self._events, self._found)
        self.collect(finishes=True)

    def change_model(self, robot: Robot, transition: float) -> None:
        """Go on with other inertias; for `transition` seconds, the weight of either passes as untouched."""
        links = pack_channels(robot, self.with_base)
        expectation.take_payload(self.stages.expectation, robot)
        self.robot = robot
        if np.array_equal(links, self._links):
            return
        pose = self.stages.preprocessing.angle[: robot.joint_count]
        before, after = (channel_terms(robot, own, pose, 0 * pose).gravity[0] for own in (self._links, links))
        change = (after - before) @ self.stages.transmission.of_torque[: len(after), : len(after)]
        expectation.change_payload(self.stages.expectation, change, transition)
        residual.shift_gravity(self.stages.residual, change)
        validity.skip_step(self.stages.validity)
        self._links[:] = links


@lru_cache(maxsize=8)
def _chain_of(links: tuple[Link, ...]) -> Rows[ChainLink]:
    return pack_chain(Robot(name="arm", links=links))


def _declared_loads(log: Log, rows: slice) -> Floats:
    """Return the rows for `expectation.declare`."""
    count, fields = len(log.t[rows]), [getattr(log, key) for key in LOADS]
    if all(values is None for values in fields):
        return np.zeros((count, 0))
    widths = 1, 3, 1, log.q.shape[1]
    parts = (
        np.full((count, width), np.nan) if own is None else own[rows]
        for own, width in zip(fields, widths, strict=True)
    )
    loads = np.column_stack(list(parts))
    check_loads(loads, log.name)
    return loads


def check_loads(loads: Floats, source: str) -> None:
    """Raise `LogError` for declared loads (..., 5 + joints) that no arm can have. NaN declares nothing."""
    for key, values, least, most, unit in (
        ("payload_mass", loads[..., 0], 0, 2500, "kg"),
        ("payload_com", loads[..., 1:4], -5, 5, "m"),
        ("expected_torque", loads[..., 5:], -1e6, 1e6, "N·m"),
    ):
        if (wrong := (values < least) | (values > most)).any():
            raise LogError(f"{source}: {key} is {values[wrong][0]:g}. Give {least:g} to {most:g} {unit}.")


def read_only(values: Floats) -> Floats:
    """Return a view as `run` takes it: read-only and writable arrays would each be compiled for."""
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
