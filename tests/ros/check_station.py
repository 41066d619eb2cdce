"""A station with people from ROS. MoveIt, ros2_control, UR's driver, REP-155 and TF are stand-ins."""

import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import feeler
from feeler.errors import SettingError
from tests.live.peers import PATIENCE, wait_until
from tests.live.runs import touched_run
from tests.ros.peer import ControllerState, IdsList, JointState, header, install_stand_ins, joint_state, peer
from tests.safety.standing import standing
from tests.station.cell import SAFETY, in_background, repeating, swaying, write_station

# isort: split
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from rclpy.qos import DurabilityPolicy
from trajectory_msgs.msg import JointTrajectoryPoint
from visualization_msgs.msg import Marker, MarkerArray

KINECT = {
    0: "pelvis",
    1: "spine",
    3: "neck",
    26: "head",
    5: "left_shoulder",
    12: "right_shoulder",
    18: "left_hip",
    22: "right_hip",
}
MOVING = {
    "speed_scaling_topic": "/jtc/speed_scaling_input",
    "slider_service": "/slider",
    "slider_top": 0.3,
    "planning_scene_topic": "/planning_scene",
}


def station(folder, people, **ros):
    robot = touched_run().robot
    robot = robot.replace(drives=robot.drives.model_dump() | {"effort": "current"})
    tables = {"safety": SAFETY, "people": {"source": people}, "ros": ros, "connection": {"timeout": PATIENCE}}
    return feeler.Station(write_station(folder, "ros2://joint_states", robot, **tables))


@contextmanager
def swaying_arm(ros):
    log, names, joints = (
        swaying(),
        touched_run().robot.joint_names,
        ros.publisher(JointState, "/joint_states"),
    )
    with repeating(
        lambda count: joints.publish(joint_state(names, log, count % len(log), 1 + count / 125)), 1 / 125
    ):
        yield


def marker(point, frame, **fields):
    x, y, z = map(float, point)
    return Marker(header=header(time.time(), frame), pose=Pose(position=Point(x=x, y=y, z=z)), **fields)


def pelvis(running):
    return next(
        (pose.segments["position"][0] for pose in running.status.permit.people.values()), np.full(3, np.nan)
    )


def test_named_markers_need_no_more_packages_and_what_is_missing_is_said(tmp_path):
    with pytest.raises(SettingError, match="base_frame"):
        station(tmp_path, "ros2://people")
    running, frame = station(tmp_path, "ros2://people", base_frame="base_link", **MOVING), ["camera"]
    with peer() as ros, in_background(running) as told, swaying_arm(ros):
        people, shown = ros.publisher(MarkerArray, "/people"), ros.heard(MarkerArray, "/feeler/markers")

        def send(_):
            people.publish(
                MarkerArray(
                    markers=[
                        marker(point, frame[0], ns="a", text=name) for name, point in standing(0.9).items()
                    ]
                )
            )

        with repeating(send, 1 / 30):
            wait_until(lambda: "tf2_ros is not installed" in told.warnings.get("no_transform", ""))
            wait_until(lambda: running.status.permit.limit == "tracking")
            frame[0] = "base_link"
            wait_until(lambda: running.status.permit[:2] == (0, "person"))
            wait_until(lambda: shown and "person a" in [one.ns for one in shown[-1].markers])
        wait_until(lambda: running.status.permit[:2] == (0, "tracking"))
    assert all(
        name in " ".join(told.warnings.values()) for name in ("moveit_msgs", "control_msgs", "ur_msgs")
    )


def test_a_kinects_markers_go_through_tf_into_moveit_and_slow_the_controller(tmp_path, monkeypatch):
    wires = install_stand_ins(monkeypatch)
    quarter_turn = Quaternion(z=0.5**0.5, w=0.5**0.5)
    wires.frames["base", "camera"] = TransformStamped(
        transform=Transform(translation=Vector3(x=2.0, z=1.0), rotation=quarter_turn)
    )
    running, at = (
        station(
            tmp_path,
            "ros2://body_tracking_data",
            base_frame="base",
            controller_state_topic="/state",
            **MOVING,
        ),
        [4.0],
    )
    with peer() as ros, in_background(running), swaying_arm(ros):
        people = ros.publisher(MarkerArray, "/body_tracking_data")

        def send(_):
            seen = {joint: standing(x)[name] for x in at for joint, name in KINECT.items()}
            markers = [
                marker((y, 2 - x, z - 1), "camera", id=300 + joint) for joint, (x, y, z) in seen.items()
            ]
            people.publish(MarkerArray(markers=markers + [marker((0, 0, 0), "camera", id=307)] * len(at)))

        with repeating(send, 1 / 30):
            wait_until(lambda: np.allclose(pelvis(running), [4, 0, 0.13], atol=0.01))
            factors, scenes = wires.sent["/jtc/speed_scaling_input"], wires.sent["/planning_scene"]
            wait_until(lambda: factors[-1].factor > 0.3 and scenes)
            fast = ControllerState(
                list(running.robot.joint_names), JointTrajectoryPoint(velocities=[60.0] + [0.0] * 5)
            )
            wait_until(lambda: wires.callbacks["/state"](fast) or 0 < factors[-1].factor < 0.15)
            [person] = scenes[-1].world.collision_objects
            at.clear()
            wait_until(lambda: scenes[-1].world.collision_objects[0].operation == person.REMOVE)
    assert (scenes[0].is_diff, scenes[0].robot_state.is_diff, person.header.frame_id) == (True, True, "base")
    assert scenes[-1].world.collision_objects[0].id == person.id == "feeler person 3"
    head, solid = person.primitive_poses[3].position, person.primitives[3]
    assert (head.x, head.y, head.z) == pytest.approx((4, 0, 0.84), abs=0.1)
    assert (solid.type, solid.dimensions[0] > 2 * solid.dimensions[1] > 0.2) == (solid.CYLINDER, True)
    assert wires.qos["/jtc/speed_scaling_input"].durability == DurabilityPolicy.TRANSIENT_LOCAL
    assert max(one.speed_slider_fraction for one in wires.sent["/slider"]) == 0.3
    assert (factors[-1].factor, wires.sent["/slider"][-1].speed_slider_fraction) == (0, 0.01)


def test_rep_155_frames_are_people_until_they_go_stale(tmp_path, monkeypatch):
    wires = install_stand_ins(monkeypatch)
    running = station(tmp_path, "ros2:///humans/bodies/tracked", base_frame="base")
    frames = {"body": "pelvis", "l_shoulder": "left_shoulder", "r_shoulder": "right_shoulder", "head": "head"}

    def broadcast(_):
        for frame, name in frames.items():
            x, y, z = standing(2.5)[name]
            moved = Transform(translation=Vector3(x=x, y=y, z=z))
            wires.frames["base", f"{frame}_ab12"] = TransformStamped(
                header=header(time.time()), transform=moved
            )

    with peer() as ros, in_background(running), swaying_arm(ros):
        wires.callbacks["/humans/bodies/tracked"](IdsList(ids=["ab12"]))
        wait_until(lambda: "none of their keypoints" in running.status.permit.reason)
        with repeating(broadcast, 1 / 30):
            wait_until(
                lambda: (
                    np.allclose(pelvis(running), [2.5, 0, 0.13], atol=0.01) and running.status.permit.speed
                )
            )
        wait_until(lambda: running.status.permit[:2] == (0, "tracking"))
        time.sleep(0.3)
        with repeating(lambda _: wires.callbacks["/humans/bodies/tracked"](IdsList()), 1 / 30):
            wait_until(lambda: running.reset()[0] and running.status.permit.speed == 1)


def test_a_wrong_argument_or_topic_is_a_message(tmp_path, monkeypatch):
    with pytest.raises(SettingError, match="cannot be the name"):
        station(tmp_path, "ros2://two words", base_frame="base")
    monkeypatch.setattr(sys, "argv", ["feeler", "--ros-args", "-p", "base_frame:=3"])
    with pytest.raises(SettingError, match="base_frame"):
        station(tmp_path, "ros2://people")
    monkeypatch.setattr(sys, "argv", ["feeler", "--ros-args", "--wrong"])
    with pytest.raises(SettingError, match="--wrong"):
        station(tmp_path, "ros2://people")
