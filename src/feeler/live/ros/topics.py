"""What a loop publishes in ROS 2, and its reset service. A thread of its own does the publishing."""

import json
import math
import threading
import time
from collections import deque
from typing import Any

from feeler.live.ros.arm_speed import ArmSpeed
from feeler.live.ros.node import RosNode, ros_module
from feeler.live.ros.scene import PlanningScenePeople, marker_array
from feeler.live.update import Output, Running, Status, Update
from feeler.robot.model import Robot

PERIOD = 0.05
"""Of the state and the speed, when they do not change [s]."""

_SCENE_PERIOD, _DIAGNOSTICS_PERIOD = 0.1, 1.0  # [s]
_MOST_WAITING = 1000
_LAST_WORD_TIME = 0.1  # [s] for the last messages to leave.


class RosOutputs(Output):
    """The topics under the node's name, the diagnostics, and whatever the settings ask to be told."""

    def __init__(self, ros: RosNode, robot: Robot) -> None:
        self._ros, self._robot = ros, robot
        self._joints = list(ros.settings.joint_names or robot.joint_names)
        self._std, self._sensor = ros_module("std_msgs.msg"), ros_module("sensor_msgs.msg")
        self._diagnostic = ros_module("diagnostic_msgs.msg")
        self._updates: deque[Update] = deque(maxlen=_MOST_WAITING)
        self._news: deque[Update] = deque(maxlen=_MOST_WAITING)
        self._waking, self._is_closing = threading.Event(), False
        self._shown: tuple[object, ...] = ()
        self._due: dict[str, float] = {}
        self._publisher = threading.Thread(target=self._keep_publishing, name="feeler topics", daemon=True)

    def open(self, loop: Running) -> None:
        """Advertise, and start to publish."""
        ros, std, joint_state = self._ros, self._std, self._sensor.JointState
        self._loop = loop
        self._state = ros.publisher(std.String, "~/state", _MOST_WAITING)
        self._events = ros.publisher(std.String, "~/events", _MOST_WAITING, is_latched=True)
        self._speed = ros.publisher(std.Float64, "~/speed_scale")
        self._torque = ros.publisher(joint_state, "~/external_torque")
        self._velocity = ros.publisher(joint_state, "~/joint_velocity")
        self._markers = ros.publisher(ros_module("visualization_msgs.msg").MarkerArray, "~/markers")
        self._diagnostics = ros.publisher(self._diagnostic.DiagnosticArray, "/diagnostics")
        self._arm, self._scene = ArmSpeed(ros, loop.notices), PlanningScenePeople(ros, loop.notices)
        ros.node.create_service(ros_module("std_srvs.srv").Trigger, "~/reset", self._reset)
        ros.open()
        self._publisher.start()

    def take(self, update: Update) -> None:
        """Hand an update to the publishing thread."""
        if update.news:
            self._news.append(update)
        self._updates.append(update)
        self._waking.set()

    def close(self) -> None:
        """Publish what is left, and last of all a fault and the speed 0."""
        self._is_closing = True
        self._publisher.join()
        time.sleep(_LAST_WORD_TIME)
        self._ros.close()

    def _reset(self, _: Any, response: Any) -> Any:
        response.success, response.message = self._loop.reset()
        return response

    def _keep_publishing(self) -> None:
        is_last = False
        while not is_last:
            self._waking.wait(PERIOD / 2)
            self._waking.clear()
            is_last = self._is_closing
            for _ in range(len(self._news)):
                self._publish_news(self._news.popleft())
            self._publish_status(self._loop.status, is_last)
            for _ in range(len(self._updates)):
                self._publish_torque(self._updates.popleft())

    def _is_due(self, name: str, period: float) -> bool:
        if is_due := (now := time.perf_counter()) >= self._due.get(name, 0.0):
            self._due[name] = now + period
        return is_due

    def _publish_news(self, update: Update) -> None:
        for line in update.news:
            if line["kind"] == "state":
                self._state.publish(self._std.String(data=line["state"]))
            else:
                self._events.publish(self._std.String(data=json.dumps(line)))

    def _publish_status(self, status: Status, is_last: bool) -> None:
        command = status.update.command if status.update and status.state != "fault" else None
        velocity = command.velocity.tolist() if command else [0.0] * len(self._joints)
        shown = round(status.permit.speed, 2), status.permit.speed > 0, velocity
        if (is_due := self._is_due("state", PERIOD)) or is_last:
            self._state.publish(self._std.String(data=status.state))
        if is_due or is_last or shown != self._shown:
            self._shown = shown
            self._speed.publish(self._std.Float64(data=float(status.permit.speed)))
            self._arm.follow(float(status.permit.speed))
            self._velocity.publish(
                self._sensor.JointState(header=self._header(), name=self._joints, velocity=velocity)
            )
        if self._is_due("scene", _SCENE_PERIOD):
            if self._markers.get_subscription_count():
                self._markers.publish(marker_array(status.permit, self._header()))
            self._scene.show(status.permit, self._header())
        if self._is_due("diagnostics", _DIAGNOSTICS_PERIOD) or is_last:
            self._publish_diagnostics(status)

    def _publish_torque(self, update: Update) -> None:
        if (sample := update.sample) and update.state != "fault" and self._torque.get_subscription_count():
            message = self._sensor.JointState(name=self._joints, effort=update.reading.low_pass.tolist())
            message.position, message.header = list(map(float, sample.q)), self._header()
            self._torque.publish(message)

    def _publish_diagnostics(self, status: Status) -> None:
        kinds, permit = self._diagnostic, status.permit
        levels = kinds.DiagnosticStatus
        level = levels.WARN if permit.needs_reset or permit.limit == "tracking" else levels.OK
        smallest = status.update.reading.smallest_force if status.update else math.nan
        values = {"state": status.state, "speed": f"{permit.speed:.3f}", "limit": permit.limit}
        values |= {"needs_reset": str(permit.needs_reset), "smallest_force [N]": f"{smallest:.1f}"}
        report = kinds.DiagnosticStatus(
            level=levels.ERROR if status.state == "fault" else level,
            name=f"{self._ros.node.get_name()}: touch and speed",
            message=permit.reason,
            hardware_id=self._robot.name,
            values=[kinds.KeyValue(key=key, value=value) for key, value in values.items()],
        )
        self._diagnostics.publish(kinds.DiagnosticArray(header=self._header(), status=[report]))

    def _header(self) -> Any:
        stamp = self._ros.node.get_clock().now().to_msg()
        return self._std.Header(stamp=stamp, frame_id=self._ros.settings.base_frame or "base_link")
