"""An arm's joints from a `JointState` topic, and a base sensor from a `WrenchStamped` one."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from queue import Empty, SimpleQueue
from typing import Any

from feeler.errors import SettingError
from feeler.live.base_sensors import BaseSensorFeed, NoWrenchError
from feeler.live.pace import CATCH_UP_TIME
from feeler.live.ros.node import RosNode, optional_module, ros_module, seconds
from feeler.live.source import Outage, Sample, Source, check_timeout
from feeler.logs.damage import listing
from feeler.logs.ros_samples import MAX_WRENCH_AGE
from feeler.robot.model import Robot

_DEPTH = 2000  # Messages; an observer needs every one, so a hiccup of this computer's must lose none.
_POLL = 0.05  # [s]
_FRESH = 0.15  # [s]; an older word on the programme or its scaling is not used.
_LAST_CHANCE = 0.05  # [s]
_OTHER_CLOCK = 0.5  # [s] between a wrench's stamp and the joints'.


class RosSource(Source):
    """A `JointState` topic, on its stamps' clock. It waits for a publisher, as any node does.

    Messages that lack a joint of the arm, or its effort, are passed over: a gripper may share the topic.

    Args:
        ros: The node.
        topic: Before remapping.
        robot: The arm, whose `[drives]` says what `effort` is.
        timeout: So long [s] with no new sample is an outage, by the wall clock also under simulated time.
    """

    def __init__(self, ros: RosNode, topic: str, robot: Robot, timeout: float) -> None:
        super().__init__(f"ros2://{ros.resolve(topic)[1:]}", robot.drives.effort == "current")
        if robot.drives.effort is None:
            raise SettingError(
                f"{self.name}: `effort` is motor current with some drivers and torque with others. In the "
                'robot file, under [drives], write `effort = "current"` or `effort = "torque"`.'
            )
        self.ros, self._topic, self.timeout = ros, topic, check_timeout(timeout)
        self._joints = ros.settings.joint_names or tuple(robot.joint_names)
        if len(self._joints) != robot.joint_count:
            raise SettingError(f"`joint_names` must name the {robot.joint_count} joints of {robot.name}.")
        self._arrived: SimpleQueue[tuple[float, Sample]] = SimpleQueue()
        self._has_velocity: bool | None = None
        self._trouble = ""
        self._programme: tuple[float, Sequence[float] | None] = -math.inf, None
        self._scaling = -math.inf, math.nan

    def read(self, seconds: float = math.inf) -> Iterator[Sample | Outage]:
        """Yield what comes, as it comes, for so long or until `stop`."""
        self.ros.open()
        try:
            self._subscribe()
            yield from self._received(time.perf_counter() + seconds)
        finally:
            self.ros.close()

    def _subscribe(self) -> None:
        ros, settings = self.ros, self.ros.settings
        ros.subscribe(ros_module("sensor_msgs.msg").JointState, self._topic, self._take_joints, _DEPTH)
        if topic := settings.actual_scaling_topic:
            ros.subscribe(ros_module("std_msgs.msg").Float64, ros.resolve(topic), self._take_scaling)
        if topic := settings.controller_state_topic:
            if messages := optional_module("control_msgs.msg"):
                ros.subscribe(
                    messages.JointTrajectoryControllerState, ros.resolve(topic), self._take_programme
                )
            else:
                message = f"control_msgs is not installed, so {topic} is not read. `top_speed` is assumed."
                self.notices.say("no_control_msgs", message)

    def _received(self, end: float) -> Iterator[Sample | Outage]:
        last, heard, said = -math.inf, time.perf_counter(), ""
        while not self._stopping.is_set() and (now := time.perf_counter()) < end:
            try:
                came_at, sample = self._arrived.get(timeout=_POLL)
            except Empty:
                came_at, sample = now, None
            if sample is None or sample.t == last:  # Messages whose clock stands are no sign of life.
                silence = f"no new sample came for {self.timeout:g} s{self._trouble}"
                if came_at - heard > self.timeout and said != silence:
                    yield Outage("silence", said := silence)
                continue
            if sample.t < last - self.timeout:
                yield Outage("clock_restart", f"the stamps went from {last:.3f} to {sample.t:.3f} s")
            last, heard, now = sample.t, came_at, time.perf_counter()
            if now - came_at > self.timeout + CATCH_UP_TIME:
                yield Outage("behind", "the samples come faster than this computer judges them")
                continue
            self.programmed_dq = self._programme[1] if now - self._programme[0] < _FRESH else None
            self.speed_scale = self._scaling[1] if now - self._scaling[0] < _FRESH else math.nan
            said = self._trouble = ""
            yield sample

    def _take_joints(self, message: Any) -> None:
        q, dq, effort = (
            self._of_arm(message.name, values)
            for values in (message.position, message.velocity, message.effort)
        )
        if q is None or effort is None:
            if missing := [joint for joint in self._joints if joint not in message.name]:
                found = f"have {listing(message.name, 24)}, and no {listing(missing)}. Set `joint_names`"
            else:
                found = "lack position or effort. Read the driver's own topic"
            # Once the arm has been heard, these are another publisher's.
            self._trouble = f"; the messages {found}" * (self._has_velocity is None)
            return
        if self._has_velocity is None:
            self._has_velocity = dq is not None
        dq = (dq or [math.nan] * len(q)) if self._has_velocity else None
        efforts = (effort, None) if self.gives_current else (None, effort)
        sample = Sample(seconds(message.header.stamp) or self.ros.now(), q, dq, *efforts)
        self._arrived.put((time.perf_counter(), sample))

    def _take_programme(self, message: Any) -> None:
        dq = self._of_arm(message.joint_names, message.reference.velocities)
        self._programme = time.perf_counter(), dq if dq and math.isfinite(sum(dq)) else None

    def _take_scaling(self, message: Any) -> None:
        self._scaling = time.perf_counter(), message.data / 100 if message.data <= 100 else math.nan

    def _of_arm(self, names: Sequence[str], values: Sequence[float]) -> list[float] | None:
        """Return a message's values for the arm's joints, base to tool; None if it lacks any."""
        by_name = dict(zip(names, values, strict=True)) if len(names) == len(values) else {}
        return [by_name[joint] for joint in self._joints] if by_name.keys() >= set(self._joints) else None


class RosWrenchFeed(BaseSensorFeed):
    """A `WrenchStamped` topic. Each sample gets the last wrench that is stamped no later than it."""

    def __init__(self, ros: RosNode, topic: str) -> None:
        self.name, self._ros, self._topic = f"ros2://{ros.resolve(topic)[1:]}", ros, topic
        self._recent: deque[tuple[float, list[float]]] = deque(maxlen=512)
        self._heard, self._was_there = -math.inf, False

    def open(self) -> None:
        """Subscribe."""
        self._ros.open()
        self._ros.subscribe(ros_module("geometry_msgs.msg").WrenchStamped, self._topic, self._take, _DEPTH)

    def close(self) -> None:
        """Let go of the node."""
        self._ros.close()

    def wrench(self, t: float) -> Sequence[float]:
        """Return force [N] and moment [N·m] (6,) at `t`; raise `NoWrenchError` if there is none."""
        deadline = time.perf_counter() + _LAST_CHANCE * self._was_there
        # After a hiccup, the joints may be worked off before the wrenches that came with them.
        while not (wrench := self._at(t)) and time.perf_counter() < deadline:
            time.sleep(0.001)
        self._was_there = bool(wrench)
        if not wrench:
            raise NoWrenchError(f"the base sensor at {self.name} sends no new readings")
        return wrench

    def _at(self, t: float) -> list[float] | None:
        if recent := self._recent.copy():
            if abs(recent[-1][0] - t) > _OTHER_CLOCK:
                age, wrench = time.perf_counter() - self._heard, recent[-1][1]
            else:
                stamp, wrench = next((one for one in reversed(recent) if one[0] <= t), recent[0])
                age = abs(t - stamp)
            if age <= MAX_WRENCH_AGE:
                return wrench
        return None

    def _take(self, message: Any) -> None:
        parts = message.wrench.force, message.wrench.torque
        self._heard = time.perf_counter()
        self._recent.append((seconds(message.header.stamp), [x for v in parts for x in (v.x, v.y, v.z)]))
