"""`Sensor`: the virtual sensor, one sample at a time."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.compiled.jit import bound
from feeler.compiled.records import columns
from feeler.detection.describing import Describer, describe_fault
from feeler.detection.reading import Reading
from feeler.detection.results import Detection, Event, Fault, ProcessEvent, State
from feeler.errors import LogError, SettingError
from feeler.logs.log import LOADS
from feeler.robot.model import Robot
from feeler.stages.engine import Engine, Method, can_use_base, check_loads, read_only
from feeler.stages.pipeline import prepare, run
from feeler.stages.signals import STATES

__all__ = ["Reading", "Sensor"]

_STATES = cast(tuple[State, ...], STATES)


class Sensor:
    """A live virtual sensor. It is not a certified safety function.

    Its settings are those of `detect`. Making one compiles, or loads, all that its steps will run.
    """

    def __init__(
        self, robot: Robot, *, method: Method = "adaptive", sensitivity: float = 1.0, tare: float = 0.0
    ):
        self._settings = method, sensitivity, tare
        self._can_use_base, self._has_stepped, self._last_checked = can_use_base(robot, method), False, b""
        self._events: list[Event] = []
        self._faults: list[Fault] = []
        self._process: list[ProcessEvent] = []
        self._make_inputs(robot.joint_count)
        for with_base in (True, False)[not self._can_use_base :]:
            self._attach(Engine(robot, *self._settings, with_base))

    def __getstate__(self) -> dict[str, Any]:
        # The rest are views of arrays, which would come apart in a copy.
        kept = "_settings _can_use_base _has_stepped _last_checked _events _faults _process _engine"
        return {name: getattr(self, name) for name in kept.split()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._make_inputs(self.robot.joint_count)
        self._attach(self._engine)

    def _make_inputs(self, joint_count: int) -> None:
        self._loads, rows = np.full(5 + joint_count, np.nan), np.zeros((3, 1, joint_count))
        self._t, self._wrench, (self._q, self._dq, self._effort) = np.zeros(1), np.zeros(6), rows[:, 0]
        self._inputs = list(map(read_only, (self._t, *rows, self._wrench[None], self._loads[None])))

    def _attach(self, engine: Engine) -> None:
        self._engine, self._describer = engine, Describer(engine)
        prepare(engine.stages, for_loads=True, finds_limits=True)
        self._run = bound(run, *engine.arrays, *self._inputs)
        # Views, because reading a record's field by name takes longer than the whole step.
        out = columns(engine.outputs, engine.robot.joint_count)
        self._state, self._score, self._ended = (
            out["state"],
            out["score"],
            engine.arrays[0]["events"]["ended_count"],
        )
        self._noted, self._place = engine.arrays[0]["process"]["entry_count"], (out["task"], out["node"])
        self._low_pass, self._band_pass = out["low_pass"][0], out["band_pass"][0]
        self._lower, self._upper = out["lower"][0], out["upper"][0]
        self._smallest_force = out["smallest_force"]
        coupling = engine.robot.drives.coupling
        self._on_joints: Callable[[Floats], Floats] = np.ndarray.copy if coupling is None else coupling.T.dot
        self._describer.locator.locate(engine.open_episode())

    @property
    def robot(self) -> Robot:
        """The arm, with the payload that it now carries."""
        return self._engine.robot

    @property
    def event(self) -> Event | None:
        """The event that is going on, as far as it is known now; None if there is none."""
        episode = self._engine.open_episode()
        return self._describer.events(episode)[0] if len(episode) and not episode["fault"][0] else None

    @property
    def fault(self) -> Fault | None:
        """The fault that is going on, up to the last sample; None if there is none."""
        episode = self._engine.open_episode()
        return describe_fault(episode[0]) if len(episode) and episode["fault"][0] else None

    @property
    def task(self) -> tuple[str, float] | None:
        """The learned task that the arm is on, and the time [s] of its typical cycle there; None off all."""
        place = self._describer.place(*(values.item(0) for values in self._place))
        return (place["task"], place["task_time"]) if place else None

    @property
    def off_task_since(self) -> float | None:
        """When the span off the learned tasks that is going on began [s]; None if there is none."""
        since = self._engine.arrays[0]["process"]["off_task_since"].item(0)
        return None if math.isnan(since) or self._engine.method != "adaptive" else since

    @property
    def thresholds(self) -> tuple[Floats, Floats]:
        """The lowest and highest `low_pass` (joints,) [N·m] that raise no alarm on one joint alone, now."""
        shift = self._on_joints(self._low_pass) - self._low_pass
        return self._lower + shift, self._upper + shift

    def step(
        self,
        t: float,
        q: ArrayLike,
        *,
        current: ArrayLike | None = None,
        torque: ArrayLike | None = None,
        dq: ArrayLike | None = None,
        base_wrench: ArrayLike | None = None,
        payload_mass: float | None = None,
        payload_com: ArrayLike | None = None,
        tool_contact: float | None = None,
        expected_torque: ArrayLike | None = None,
    ) -> Reading:
        """Take the next sample.

        Args:
            t: Its time [s].
            q: Joint positions (joints,) [rad].
            current: Motor currents (joints,) [A]; give this or `torque`.
            torque: Joint torques (joints,), gravity included [N·m].
            dq: Joint velocities (joints,) [rad/s]; estimated from `q` when left out.
            base_wrench: The force [N] and moment [N·m] on a calibrated base sensor, in its frame. Give it
                at every step or at none.
            payload_mass: What the arm carries [kg]. Like the next three, it holds until it is given again.
            payload_com: Its centre (3,) in the flange's frame [m].
            tool_contact: True while the tool is meant to touch the work.
            expected_torque: An external torque (joints,) that your own model expects [N·m].

        Raises:
            LogError: The arguments do not fit the arm. The sensor is left as it was.
        """
        if (current is None) == (torque is None):
            raise LogError("give either current= or torque=.")
        try:
            self._t[0] = t
        except (TypeError, ValueError) as cause:
            raise LogError(f"t must be a number of seconds, not {t!r}.") from cause
        _copy("q", q, self._q)
        _copy("dq", q if dq is None else dq, self._dq)
        _copy("current or torque", torque if current is None else current, self._effort)
        if base_wrench is not None:
            _copy("base_wrench", base_wrench, self._wrench)
        loads = payload_mass, payload_com, tool_contact, expected_torque
        declared = (
            None
            if payload_mass is payload_com is tool_contact is expected_torque is None
            else self._declared(loads)
        )
        if (base_wrench is not None and self._can_use_base) != self._engine.with_base:
            if self._has_stepped:
                raise LogError("give base_wrench= at every step or at none; NaN stands for a lost reading.")
            self._attach(Engine(self.robot, *self._settings, True))
        self._engine.expect(current is not None, dq is not None)
        self._has_stepped = True
        if declared is not None:
            self._loads[:] = declared
        self._run()
        if declared is not None:
            self._loads.fill(np.nan)
        ended = self._take() if self._ended.item(0) or self._noted.item(0) else ((), ())
        state, score = _STATES[self._state.item(0)], self._score.item(0)
        low_pass, band_pass = self._on_joints(self._low_pass), self._on_joints(self._band_pass)
        reading = tuple.__new__(Reading, (t, state, score, low_pass, band_pass, *ended))
        reading.smallest_force = self._smallest_force.item(0)
        return reading.with_process(self._take_process()) if self._engine.process_entries else reading

    def _declared(self, loads: tuple[Any, ...]) -> Floats:
        """Return the values of `LOADS` as one row, checked."""
        row = np.full(len(self._loads), np.nan)
        for key, values, place in zip(LOADS, loads, (row[:1], row[1:4], row[4:5], row[5:]), strict=True):
            if values is not None:
                _copy(key, [values] if key in ("payload_mass", "tool_contact") else values, place)
        if row.tobytes() != self._last_checked:
            check_loads(row, "step")
            self._last_checked = row.tobytes()
        return row

    def _take_process(self) -> tuple[ProcessEvent, ...]:
        ended = self._describer.take_process()
        self._process += ended
        return ended

    def set_payload(self, mass: float, com: ArrayLike = (0, 0, 0), *, transition: float = 0.5) -> None:
        """Change what the arm carries, with no spike in the residual.

        Args:
            mass: The whole payload [kg].
            com: Its centre in the flange's frame [m].
            transition: For so many seconds the arm may carry the old payload, the new one or anything
                between, and feels no touch as small as their difference. Call this just before the pick.
                If that leaves the arm much less sensitive for over a second, the state is "fault".
        """
        if not 0 <= transition < math.inf:
            raise SettingError(f"the transition must be zero or more seconds, not {transition:g}.")
        payload = {"mass": mass, "com": np.asarray(com).tolist()}
        self._engine.change_model(self.robot.replace(payload=payload), transition)

    def finish(self) -> Detection:
        """End any open event or fault at the last sample, and return all since the start or the last call."""
        self._engine.finish()
        self._take()
        self._take_process()
        result = Detection(tuple(self._events), tuple(self._faults), process=tuple(self._process))
        self.forget()
        return result

    def forget(self) -> None:
        """Let go of all that has ended so far, so that memory stays flat. `finish` then leaves it out."""
        for ended in (self._events, self._faults, self._process):
            ended.clear()

    def _take(self) -> tuple[tuple[Event, ...], tuple[Fault, ...]]:
        self._engine.collect()
        events, faults = self._describer.take()
        self._events += events
        self._faults += faults
        return events, faults


def _copy(name: str, values: ArrayLike | None, target: Floats) -> None:
    try:
        # The length is checked first, since one number would be spread over all joints.
        if len(values) != len(target):  # type: ignore[arg-type]
            raise ValueError
        target[...] = values
    except (TypeError, ValueError) as cause:
        raise LogError(f"{name} must hold {len(target)} numbers, not {values!r}.") from cause
