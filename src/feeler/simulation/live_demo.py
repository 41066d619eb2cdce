"""The live demo's cell: an arm at work behind a stand-in controller, and a person who comes and pushes it."""

import math
import threading
from dataclasses import replace

import numpy as np

from feeler.people.tasks import Task
from feeler.robot.kinematics import link_poses
from feeler.simulation.controllers import NetFtController, RtdeController
from feeler.simulation.plant import Plant
from feeler.simulation.props import hand
from feeler.simulation.scenario import Scenario, load_scenario
from feeler.simulation.serving import ServedArm, as_served
from feeler.simulation.visitor import Visitor

VISIT = 30.0
"""The person comes once in so many seconds."""

_RATE = 250.0
_FAR, _NEAR, _FLOOR = (4.8, -1.2), (0.9, -0.2), -0.8  # [m]
_REACHES_AT, _REACHING, _PUSHING = 13.0, 1.2, 2.5  # [s]
_FORCE = (-50.0, 10.0, -35.0)  # [N]
_PUSHED = 3  # The forearm.

STATION = """\
format = 1
robot = "{robot}"
source = "rtde://127.0.0.1:{rtde}"
strategy = "ssm"
top_speed = 1.0

[connection]
controller_payload = true
contact_output = "DO0"
base_sensor = "netft://127.0.0.1:{base}"
counts = [1e6, 1e6]
timeout = 60  # A busy computer slows the simulation down. Leave this out for a real arm.

[safety]  # Made up for the demo. Measure your own.
reaction_time = 0.25
deceleration = 2.0
acceleration = 2.0
intrusion = 0.1
sensor_uncertainty = 0.05
robot_uncertainty = 0.02
human_acceleration = 10.0
load = 3.0
contact_area = 4.0
clamping = false
tool_length = 0.15
tool_radius = 0.05

[people]
source = "udp://127.0.0.1:{people}"
stature = 1.75

[outputs]
slider = true
page = "127.0.0.1:{page}"
"""


def demo_scenario() -> Scenario:
    """Return the shipped working arm, rigid and on a base sensor, with the person's hand to push it."""
    working = load_scenario("working_arm")
    push = hand(working.robot, _REACHES_AT + _REACHING, _PUSHING, _FORCE, joint=_PUSHED)
    served = as_served(replace(working, props=(push,), plant=Plant()), _RATE)
    return replace(served, robot=served.robot.replace(base_sensor={"position": (0, 0, -0.05)}))


def play(
    scenario: Scenario, rtde: RtdeController, base: NetFtController, people_port: int, ending: threading.Event
) -> None:
    """Run the cell in real time, from when a station has connected until `ending` is set."""
    served, visitor = ServedArm(scenario, rtde, base=base), Visitor(people_port, (*_FAR, _FLOOR), math.pi)
    began, has_reached = -math.inf, False
    while not (ending.is_set() or rtde.wait_for_client(0.1)):
        pass
    while not ending.is_set():
        t, truth = served.step()
        if served.is_at_end:
            served.scene.follower.progress = 0.0
        if t - began >= VISIT:
            began, has_reached = t, False
            served.scene.arm.restart_props()
            visitor.do(t, [Task(stand=4.0), Task(walk_to=_NEAR, speed=0.7)])
        if t - began >= _REACHES_AT and not has_reached:
            has_reached, ends = True, link_poses(scenario.robot, truth.q)[_PUSHED - 1 : _PUSHED + 1, :3, 3]
            target = ends.mean(axis=0) - 0.06 * np.array(_FORCE) / math.hypot(*_FORCE)
            reach = Task(reach_to=tuple(target.tolist()), duration=_REACHING, hold=_PUSHING)
            visitor.do(t, [reach, Task(walk_to=_FAR, speed=1.0)])
        visitor.send(t)
