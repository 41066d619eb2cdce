"""From the name that a user gives a source to the source."""

import math
import re
from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from urllib.parse import urlsplit

from feeler.errors import SettingError
from feeler.live import base_sensors, rtde_wire
from feeler.live.register_map import UR_MAP, RegisterMap
from feeler.live.replay import ReplaySource
from feeler.live.ros.node import RosNode
from feeler.live.rtde import RtdeSource
from feeler.live.rtde_loads import RtdeLoads
from feeler.live.source import TIMEOUT, Source
from feeler.logs.read import read_chunks
from feeler.robot.model import Robot

ROS = "ros2://"

_FORMS = "Give rtde://HOST[:PORT], modbus://HOST[:PORT], ros2://TOPIC, or a log to replay."
_LOAD_SETTINGS = ("controller-payload", "payload-output", "payload-mass", "payload-com", "contact-output")
_SETTINGS = {
    "rtde": {"rate", "timeout", "base-sensor", "counts", *_LOAD_SETTINGS},
    "modbus": {"rate", "timeout", "registers", "base-sensor", "counts"},
    "ros2": {"timeout", "wrench-topic", "base-sensor", "counts"},
    "replay": {"speed", "columns", "topic", "wrench-topic"},
}
_UR_JOINTS = 6


def open_source(
    name: str | PathLike[str],
    robot: Robot,
    *,
    rate: float | None = None,
    timeout: float | None = None,
    registers: str | PathLike[str] | None = None,
    speed: float | None = None,
    columns: str | PathLike[str] | None = None,
    topic: str | None = None,
    wrench_topic: str | None = None,
    controller_payload: bool = False,
    payload_output: str | int | None = None,
    payload_mass: float | None = None,
    payload_com: Sequence[float] | None = None,
    contact_output: str | int | None = None,
    base_sensor: str | None = None,
    counts: tuple[float, float] | None = None,
    ros: RosNode | None = None,
) -> Source:
    """Return a source. It connects only when it is read.

    Args:
        name: `rtde://HOST[:PORT]`, `modbus://HOST[:PORT]`, `ros2://TOPIC`, or the path of a log to replay.
        robot: The arm.
        rate: Samples a second from a controller; by default its top rate over RTDE, and 125 over Modbus.
        timeout: So long [s] with no new sample from a controller is an outage; 0.5 by default.
        registers: A Modbus register map; UR's by default.
        speed: Of a replay, over real time.
        columns: With `topic` and `wrench_topic`, as for `read_log`.
        topic: See `columns`.
        wrench_topic: See `columns`. Beside `ros2://`, it is the base sensor's topic.
        controller_payload: Over RTDE, take the controller's own payload in place of the robot's.
        payload_output: Over RTDE, a digital output that is on while the arm carries `payload_mass`: "DO0" to
            "DO7", "CO0" to "CO7", "TO0", "TO1", or its bit from 0 to 17. With ":low" added, low is on.
        payload_mass: The whole payload [kg] while that output is on. While it is off, the robot's holds.
        payload_com: Its centre (3,) in the flange's frame [m]; by default that of the robot's payload.
        contact_output: Over RTDE, a digital output that is on while the tool is meant to touch the work.
        base_sensor: A base sensor with a stream of its own, for a `Watch`: `netft://HOST[:PORT]` or
            `ros2://TOPIC`.
        counts: A Net F/T's counts for a newton, and for a newton metre.
        ros: The node for anything that is named `ros2://`; by default a new one.

    Raises:
        SettingError: The name or a setting is wrong, or does not go with this kind of source.
        LogError: The log cannot be read.
    """
    name = fspath(name)
    kind, host, port = _parse(name)
    given: dict[str, object] = {"rate": rate, "timeout": timeout, "registers": registers, "speed": speed}
    given |= {"columns": columns, "topic": topic, "wrench-topic": wrench_topic}
    given |= {"base-sensor": base_sensor, "counts": counts}
    declaring = controller_payload or None, payload_output, payload_mass, payload_com, contact_output
    settings = given | dict(zip(_LOAD_SETTINGS, declaring, strict=True))
    if unused := [key for key, value in settings.items() if value is not None and key not in _SETTINGS[kind]]:
        instead = f", and declare loads in a {'column' if kind == 'replay' else 'register'} map" * (
            kind != "ros2"
        )
        raise SettingError(
            f"{name}: --{unused[0]} does not apply to this kind of source. "
            f"Leave it out{instead * (unused[0] in _LOAD_SETTINGS)}."
        )
    if kind == "replay":
        chunks = read_chunks(name, robot, columns=columns, topic=topic, wrench_topic=wrench_topic)
        return ReplaySource(chunks, 1.0 if speed is None else speed)
    timeout = TIMEOUT if timeout is None else timeout
    if wrench_topic and base_sensor:
        raise SettingError("--wrench-topic and --base-sensor both give the base sensor. Choose one.")
    base_sensor = f"{ROS}{wrench_topic}" if wrench_topic else base_sensor
    if kind == "ros2" or ros_topic(base_sensor or ""):
        ros = ros or RosNode()
    source: Source
    if ros and kind == "ros2":
        source = _ros_source(ros, host, robot, timeout)
    elif registers is None and robot.joint_count != _UR_JOINTS:
        raise SettingError(
            f"{name}: a UR controller has {_UR_JOINTS} joints, but {robot.name} has {robot.joint_count}. "
            f"Check --robot{', or give --registers' * (kind == 'modbus')}."
        )
    elif kind == "rtde":
        loads = RtdeLoads(
            robot, controller_payload, payload_output, payload_mass, payload_com, contact_output
        )
        source = RtdeSource(host, port or rtde_wire.PORT, rate=rate, timeout=timeout, loads=loads)
    else:
        from feeler.live import modbus

        register_map = RegisterMap.load(registers or UR_MAP, robot)
        rate = modbus.RATE if rate is None else rate
        source = modbus.ModbusSource(host, register_map, port or modbus.PORT, rate=rate, timeout=timeout)
    if base_sensor or counts:
        source.base_sensor = _base_sensor(base_sensor or "", counts, ros)
        source.feeds.append(source.base_sensor)
    return source


def ros_topic(name: str) -> str | None:
    """Return the topic of a name such as `ros2://joint_states`; None if it is no such name."""
    return name.strip()[len(ROS) :] if name.strip().lower().startswith(ROS) else None


def _ros_source(ros: RosNode, topic: str, robot: Robot, timeout: float) -> Source:
    from feeler.live.ros.joints import RosSource
    from feeler.live.ros.topics import RosOutputs

    source = RosSource(ros, topic, robot, timeout)
    source.outputs.append(RosOutputs(ros, robot))
    return source


def _base_sensor(
    name: str, counts: tuple[float, float] | None, ros: RosNode | None
) -> base_sensors.BaseSensorFeed:
    if ros and (topic := ros_topic(name)) and counts is None:
        from feeler.live.ros.joints import RosWrenchFeed

        return RosWrenchFeed(ros, topic)
    parts = re.fullmatch(r"(?i)netft://([\w.-]+)(?::(\d{1,5}))?/?", name.strip())
    if not parts or int(parts[2] or 0) > 65535:
        raise SettingError(
            f"'{name}' is not a base sensor. Give ros2://TOPIC, or netft://HOST[:PORT] with --counts."
        )
    if counts is None or not all(0 < count < math.inf for count in counts):
        raise SettingError(
            f"{name}: --counts must give the counts for a newton and for a newton metre. The sensor's web "
            "page shows them as counts per force and per torque, in the units that are set there."
        )
    return base_sensors.NetFtFeed(parts[1], int(parts[2] or base_sensors.PORT), counts)


def _parse(name: str) -> tuple[str, str, int | None]:
    """Return the kind of source, and a controller's host and port, or a topic."""
    if topic := ros_topic(name):
        return "ros2", topic, None
    if "://" not in name:
        looks_like_address = re.fullmatch(
            r"(?i)(rtde|modbus|ros2):.*|(\d+(\.\d+){3}|localhost)(:\d+)?|", name
        )
        if looks_like_address and not (name and Path(name).exists()):
            raise SettingError(f"'{name}' is not a source. {_FORMS}")
        return "replay", "", None
    try:
        parts = urlsplit(name.strip())
        port = parts.port
    except ValueError as cause:
        raise SettingError(f"'{name}' is not a source: {cause}. {_FORMS}") from cause
    extras = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc or port == 0
    if parts.scheme not in ("rtde", "modbus") or not parts.hostname or extras:
        raise SettingError(f"'{name}' is not a source. {_FORMS}")
    return parts.scheme, parts.hostname, port
