"""Slowing an arm through its ROS 2 controller, where the settings ask for that. It is not a safety stop."""

import math
from typing import Any

from feeler.live.notices import Notices
from feeler.live.ros.node import RosNode, optional_module

_LEAST_SLIDER = 0.01  # UR's driver refuses less.


class ArmSpeed:
    """Passes the permitted speed to ros2_control's trajectory controller, and to UR's driver."""

    def __init__(self, ros: RosNode, notices: Notices) -> None:
        self._notices, self._scaling, self._slider = notices, None, None
        self._call: Any = None
        self._asked, self._top = math.nan, ros.settings.slider_top or 0.0
        if topic := ros.settings.speed_scaling_topic:
            # Humble has the package, but not this message.
            self._factor: Any = getattr(optional_module("control_msgs.msg"), "SpeedScalingFactor", None)
            if self._factor:
                self._scaling = ros.publisher(self._factor, topic, 1, is_latched=True)
            else:
                self._go_without("control_msgs/SpeedScalingFactor", topic)
        if service := ros.settings.slider_service:
            if services := optional_module("ur_msgs.srv"):
                self._request = services.SetSpeedSliderFraction.Request
                self._slider = ros.node.create_client(services.SetSpeedSliderFraction, ros.resolve(service))
                notices.say("slider_creeps", f"{service} cannot stop the arm, which creeps at 1 % instead.")
            else:
                self._go_without("ur_msgs", service)

    def follow(self, speed: float) -> None:
        """Ask for a speed from 0 to 1. This never waits."""
        if self._scaling:
            self._scaling.publish(self._factor(factor=speed))
        if self._slider:
            self._move_slider(self._slider, max(math.floor(100 * min(speed, self._top)) / 100, _LEAST_SLIDER))

    def _move_slider(self, client: Any, fraction: float) -> None:
        has_failed = bool(self._call and self._call.done() and not self._call.result().success)
        if has_failed:
            self._notices.say(
                "slider_ignored", "UR's driver refuses the speed slider. The arm is NOT slowed."
            )
        if not client.service_is_ready():
            self._asked = math.nan
        elif fraction != self._asked or has_failed:
            if self._call:
                client.remove_pending_request(self._call)
            self._call, self._asked = (
                client.call_async(self._request(speed_slider_fraction=fraction)),
                fraction,
            )

    def _go_without(self, package: str, name: str) -> None:
        self._notices.say(
            f"no_{package}", f"{package} is not installed, so {name} is NOT told, and the arm is not slowed."
        )
