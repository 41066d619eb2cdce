"""The one ROS 2 node that a loop's inputs and outputs share, and its parameters."""

import sys
import threading
from importlib import import_module
from typing import Annotated, Any

from feeler.errors import SettingError, SourceError
from feeler.files import Table, validate
from feeler.robot.units import within

NAME = "feeler"

_SPIN_TIME = 0.05  # [s]
_NO_ROS = (
    "ROS 2 cannot be loaded ({}). Source your ROS installation's setup file, and install feeler in a "
    "virtual environment of the same Python, made with --system-site-packages."
)


class RosSettings(Table):
    """A station file's [ros]. Each is also a parameter of the node, which goes before the file.

    Attributes:
        base_frame: TF's name for the robot file's base frame.
        joint_names: The driver's names for the joints, base to tool; by default the robot file's.
        controller_state_topic: A trajectory controller's state, for the programmed velocity.
        actual_scaling_topic: The speed scaling at which a UR runs, in per cent.
        speed_scaling_topic: Where a trajectory controller takes its speed scaling. This slows the arm.
        slider_service: Where UR's driver takes the speed slider. This slows the arm.
        slider_top: Where that slider is put at full speed, from 0 to 1, whatever the pendant says.
        planning_scene_topic: Where MoveIt takes changes of its scene, for the people.
    """

    base_frame: str = ""
    joint_names: tuple[str, ...] = ()
    controller_state_topic: str = ""
    actual_scaling_topic: str = ""
    speed_scaling_topic: str = ""
    slider_service: str = ""
    slider_top: Annotated[float, within(0.01, 1, "of full speed")] | None = None
    planning_scene_topic: str = ""


def ros_module(name: str) -> Any:
    """Return a module of a standard ROS installation; raise `SourceError` if it cannot be loaded."""
    try:
        return import_module(name)
    except ImportError as cause:
        raise SourceError(_NO_ROS.format(cause)) from cause


def optional_module(name: str) -> Any:
    """Return a module that not every ROS installation has, or None."""
    try:
        return import_module(name)
    except ImportError:
        return None


def seconds(stamp: Any) -> float:
    """Return a message's stamp [s]."""
    return float(stamp.sec + 1e-9 * stamp.nanosec)


class RosNode:
    """A node with a context of its own, so that it can run beside a program's other nodes.

    It takes `--ros-args` from the command line, and spins on a thread while anything has it open.

    Attributes:
        node: The `rclpy` node.
        settings: With the parameters' values.

    Raises:
        FeelerError: ROS 2 is not there, or an argument or a parameter is wrong.
    """

    def __init__(self, settings: RosSettings | None = None) -> None:
        rclpy, self._qos = ros_module("rclpy"), ros_module("rclpy.qos")
        self._context = ros_module("rclpy.context").Context()
        described = ros_module("rcl_interfaces.msg").ParameterDescriptor
        try:
            self._context.init(sys.argv)
            self.node = rclpy.create_node(NAME, context=self._context)
        except RuntimeError as cause:
            raise SettingError(f"ROS 2 does not start: {cause}") from cause
        values = {
            key: self.node.declare_parameter(
                key, own or None, described(dynamic_typing=True, read_only=True)
            ).value
            for key, own in (settings or RosSettings()).model_dump(mode="json").items()
        }
        given = {key: value for key, value in values.items() if value is not None}
        self.settings = validate(RosSettings, given, "the ROS parameters", SettingError)
        if self.settings.slider_service and self.settings.slider_top is None:
            raise SettingError(
                "`slider_service` overrules the pendant. Give `slider_top`, the most that it may set."
            )
        self._user_count, self._closing = 0, threading.Event()
        self._spinner = threading.Thread(target=self._spin, name="feeler ROS", daemon=True)

    def now(self) -> float:
        """Return ROS time [s], which is the simulator's under `use_sim_time`."""
        return float(1e-9 * self.node.get_clock().now().nanoseconds)

    def resolve(self, topic: str) -> str:
        """Return a topic's full name, after remapping; raise `SettingError` if no topic can have it."""
        try:
            return str(self.node.resolve_topic_name(topic))
        except RuntimeError as cause:
            raise SettingError(f"'{topic}' cannot be the name of a ROS topic. Correct it.") from cause

    def subscribe(self, kind: Any, topic: str, take: Any, depth: int = 1) -> None:
        """Have `take` called with each message. Best effort is the QoS that every publisher matches."""
        profile = self._qos.QoSProfile(depth=depth, reliability=self._qos.ReliabilityPolicy.BEST_EFFORT)
        overriding = ros_module("rclpy.qos_overriding_options").QoSOverridingOptions.with_default_policies()
        self.node.create_subscription(kind, topic, take, profile, qos_overriding_options=overriding)

    def publisher(self, kind: Any, topic: str, depth: int = 10, is_latched: bool = False) -> Any:
        """Return a reliable publisher. A latched one keeps `depth` messages for those who come later."""
        self.resolve(topic)
        durability = self._qos.DurabilityPolicy["TRANSIENT_LOCAL" if is_latched else "VOLATILE"]
        return self.node.create_publisher(
            kind, topic, self._qos.QoSProfile(depth=depth, durability=durability)
        )

    def open(self) -> None:
        """Start to spin, unless another user has."""
        self._user_count += 1
        if not self._spinner.ident:
            self._spinner.start()

    def close(self) -> None:
        """End the node, once its last user has closed it."""
        self._user_count -= 1
        if not self._user_count:
            self._closing.set()
            self._spinner.join()
            self.node.destroy_node()
            self._context.try_shutdown()

    def _spin(self) -> None:
        executor = ros_module("rclpy.executors").SingleThreadedExecutor(context=self._context)
        executor.add_node(self.node)
        while not self._closing.is_set():
            executor.spin_once(_SPIN_TIME)
        executor.shutdown()
