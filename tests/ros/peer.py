"""The test's own node, and stand-ins for the message packages that cannot be installed with pip."""

import os
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import field, make_dataclass
from types import SimpleNamespace

import pytest

if not os.environ.get("FEELER_ISOLATED"):
    pytest.skip("test_isolated.py runs these, in a network namespace", allow_module_level=True)

import rclpy
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectoryPoint

from tests.live.peers import PATIENCE, wait_until


class Peer:
    def __init__(self, node):
        self.node = node

    def heard(self, kind, topic, from_the_start=False):
        """Return a list that fills with a topic's messages."""
        messages, durability = [], DurabilityPolicy["TRANSIENT_LOCAL" if from_the_start else "VOLATILE"]
        self.node.create_subscription(
            kind, topic, messages.append, QoSProfile(depth=5000, durability=durability)
        )
        return messages

    def publisher(self, kind, topic):
        """Return a publisher, once somebody listens to it."""
        publisher = self.node.create_publisher(kind, topic, 5000)
        wait_until(publisher.get_subscription_count)
        time.sleep(0.5)  # A best-effort reader may find its writer later than it is found.
        return publisher

    def call(self, kind, name):
        client = self.node.create_client(kind, name)
        assert client.wait_for_service(PATIENCE)
        wait_until((reply := client.call_async(kind.Request())).done)
        return reply.result()


@contextmanager
def peer():
    context, ending = rclpy.Context(), threading.Event()
    context.init([])
    node, executor = rclpy.create_node("peer", context=context), SingleThreadedExecutor(context=context)
    executor.add_node(node)

    def spin():
        while not ending.is_set():
            executor.spin_once(0.02)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield Peer(node)
    finally:
        ending.set()
        thread.join()
        node.destroy_node()
        context.shutdown()


def header(t, frame=""):
    seconds, rest = divmod(round(1e9 * t), 10**9)
    return Header(stamp=Time(sec=seconds, nanosec=rest), frame_id=frame)


def joint_state(names, log, row, t):
    """A row as a driver might give it: the joints in another order, and a finger among them."""
    order = [2, 1, 0, 3, 4, 5]
    position, velocity, effort = (
        [*values[row, order].tolist(), 0.0] for values in (log.q, log.dq, log.current)
    )
    names = [*(names[joint] for joint in order), "finger"]
    return JointState(header=header(t), name=names, position=position, velocity=velocity, effort=effort)


def defined(name, constants=None, **fields):
    """Return a class with only the fields that a message's definition has. A list's type is `[type]`."""

    def check(self, key, value):
        kind = fields[key]
        assert (
            all(isinstance(one, kind[0]) for one in value)
            if isinstance(kind, list)
            else isinstance(value, kind)
        ), key
        object.__setattr__(self, key, value)

    made = [
        (key, object, field(default_factory=list if isinstance(kind, list) else kind))
        for key, kind in fields.items()
    ]
    return make_dataclass(name, made, namespace={"__setattr__": check} | (constants or {}))


CollisionObject = defined(
    "CollisionObject",
    {"ADD": b"\x00", "REMOVE": b"\x01"},
    header=Header,
    pose=Pose,
    id=str,
    primitives=[SolidPrimitive],
    primitive_poses=[Pose],
    operation=bytes,
)
PlanningScene = defined(
    "PlanningScene",
    robot_state=defined("RobotState", is_diff=bool),
    world=defined("PlanningSceneWorld", collision_objects=[CollisionObject]),
    is_diff=bool,
)
SpeedScalingFactor = defined("SpeedScalingFactor", factor=float)
ControllerState = defined("JointTrajectoryControllerState", joint_names=[str], reference=JointTrajectoryPoint)
IdsList = defined("IdsList", header=Header, ids=[str])
SetSpeedSliderFraction = SimpleNamespace(Request=defined("Request", speed_slider_fraction=float))


def install_stand_ins(monkeypatch):
    """Return what is sent by topic or service, the callbacks by topic, and TF's frames, to fill in."""
    from rclpy.node import Node

    wires = SimpleNamespace(sent={}, qos={}, callbacks={}, frames={})
    stand_ins = (PlanningScene, SpeedScalingFactor, ControllerState, IdsList, SetSpeedSliderFraction)

    def intercept(method, stand_in):
        real = getattr(Node, method)
        monkeypatch.setattr(
            Node,
            method,
            lambda node, kind, *rest, **more: (
                stand_in(*rest) if kind in stand_ins else real(node, kind, *rest, **more)
            ),
        )

    def publisher(topic, qos):
        wires.qos[topic] = qos
        return SimpleNamespace(publish=wires.sent.setdefault(topic, []).append)

    def client(name):
        asked, reply = (
            wires.sent.setdefault(name, []),
            SimpleNamespace(done=lambda: True, result=lambda: SimpleNamespace(success=True)),
        )
        return SimpleNamespace(
            service_is_ready=lambda: True,
            remove_pending_request=id,
            call_async=lambda one: asked.append(one) or reply,
        )

    intercept("create_publisher", publisher)
    intercept("create_client", client)
    intercept("create_subscription", lambda topic, callback, _: wires.callbacks.update({topic: callback}))
    buffer = SimpleNamespace(lookup_transform=lambda target, source, _: wires.frames[target, source])
    modules = {
        "moveit_msgs.msg": {"PlanningScene": PlanningScene, "CollisionObject": CollisionObject},
        "control_msgs.msg": {
            "SpeedScalingFactor": SpeedScalingFactor,
            "JointTrajectoryControllerState": ControllerState,
        },
        "ur_msgs.srv": {"SetSpeedSliderFraction": SetSpeedSliderFraction},
        "hri_msgs.msg": {"IdsList": IdsList},
        "tf2_ros": {
            "Buffer": lambda: buffer,
            "TransformListener": lambda *_: None,
            "TransformException": KeyError,
        },
    }
    for name, content in modules.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(__spec__=None, **content))
    return wires
