"""People from ROS 2: a `MarkerArray` of keypoints, or the frames of REP-155, brought into the base frame."""

import math
import threading
from collections import defaultdict
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from feeler.arrays import Floats
from feeler.errors import SettingError
from feeler.live.notices import Notices
from feeler.live.ros.node import RosNode, optional_module, ros_module, seconds
from feeler.live.trackers import POLL, Frame, LiveTracker, person_label
from feeler.people.body import SIDES
from feeler.people.crowd import MOST_PEOPLE, Crowd
from feeler.people.keypoints import KEYPOINTS

# The Azure Kinect's driver numbers a marker 100 × body + joint.
_KINECT_LIMBS = {"shoulder": (5, 12), "elbow": (6, 13), "wrist": (7, 14), "hand": (9, 16)}
_KINECT_LIMBS |= {"hip": (18, 22), "knee": (19, 23), "ankle": (20, 24), "toe": (21, 25)}
_KINECT_JOINTS = {0: "pelvis", 1: "spine", 3: "neck", 26: "head"} | {
    joint: f"{side}_{name}"
    for name, joints in _KINECT_LIMBS.items()
    for side, joint in zip(SIDES, joints, strict=True)
}
_REP155_FRAMES = {"pelvis": "body", "head": "head"} | {
    f"{side}_{name}": f"{side[0]}_{name}"
    for side in SIDES
    for name in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
}
_MOST_MARKERS = 100 * MOST_PEOPLE


def ros_tracker(ros: RosNode, topic: str, crowd: Crowd, timeout: float, notices: Notices) -> LiveTracker:
    """Return REP-155's tracker for a topic that ends in `bodies/tracked`, and otherwise that of markers."""
    kind = Rep155Tracker if topic.endswith("bodies/tracked") else MarkerTracker
    return kind(ros, topic, crowd, timeout, notices)


class _RosTracker(LiveTracker):
    """Keeps a topic's newest message for the tracker's own thread, and looks frames up in TF."""

    def __init__(self, ros: RosNode, topic: str, crowd: Crowd, timeout: float, notices: Notices) -> None:
        super().__init__(f"ros2://{ros.resolve(topic)[1:]}", crowd, timeout, ros.now)
        if not ros.settings.base_frame:
            raise SettingError(
                f"{self.name}: people from ROS need `base_frame` under [ros], which is TF's name for the "
                "robot file's base frame. A wrong one puts them in the wrong place, so there is no default."
            )
        self._ros, self._topic, self._notices = ros, topic, notices
        self._tf = optional_module("tf2_ros")
        self._message: Any = None
        self._has_come, self._delay = threading.Event(), 0.0

    def _open(self, kind: Any) -> None:
        self._ros.open()
        if self._tf:
            self._buffer = self._tf.Buffer()
            self._tf_listener = self._tf.TransformListener(self._buffer, self._ros.node)
        self._ros.subscribe(kind, self._topic, self._keep)
        super().open()

    def close(self) -> None:
        super().close()
        self._ros.close()

    def _keep(self, message: Any) -> None:
        self._message = message
        self._has_come.set()

    def _wait_for_message(self, seconds: float) -> bool:
        if has_come := self._has_come.wait(seconds):
            self._has_come.clear()
        return has_come

    def _dated(self, stamp: float) -> float:
        """Return a frame's stamp [s]. One that has none, as an empty one, is about as old as the others."""
        if stamp:
            self._delay = min(max(self._ros.now() - stamp, 0.0), self._timeout / 2)
        return stamp or self._ros.now() - self._delay

    def _look_up(self, frame: str) -> Any:
        """Return TF's newest pose of a frame in the base frame; None if it has none."""
        try:
            return self._buffer.lookup_transform(
                self._ros.settings.base_frame, frame, ros_module("rclpy.time").Time()
            )
        except self._tf.TransformException:
            return None


class MarkerTracker(_RosTracker):
    """A marker for each keypoint: named by `ns` and `text`, or numbered as by a Kinect's driver."""

    def open(self) -> None:
        """Subscribe."""
        self._open(ros_module("visualization_msgs.msg").MarkerArray)

    def _next_frame(self) -> Frame | None:
        if not self._wait_for_message(POLL):
            return None
        markers = [
            marker for marker in self._message.markers[: _MOST_MARKERS + 1] if marker.action == marker.ADD
        ]
        poses = {name: self._pose_of(name) for name in {marker.header.frame_id for marker in markers}}
        people: dict[str, dict[str, Floats]] = defaultdict(dict)
        for marker in markers:
            if (pose := poses[marker.header.frame_id]) is None:
                return None
            person, keypoint = divmod(marker.id, 100)
            is_named = marker.text in KEYPOINTS
            own = people[person_label(marker.ns if is_named else f"{marker.ns}{person}")]
            point = _vector(marker.pose.position)
            # A lost point is at the origin of the tracker's frame, not of the base's.
            if (name := marker.text if is_named else _KINECT_JOINTS.get(keypoint)) and point.any():
                own[name] = pose[0] @ point + pose[1]
        if len(markers) > _MOST_MARKERS or any(marker.points for marker in markers):
            wanted = f"one marker for each keypoint, with no `points`, and {_MOST_MARKERS} at most"
            self._notices.say("bad_markers", f"{self.name}: a message is passed over. Give {wanted}.")
            return None
        return self._dated(min((seconds(marker.header.stamp) for marker in markers), default=0.0)), people

    def _pose_of(self, frame: str) -> tuple[Floats, Floats] | None:
        """Return a frame's rotation (3, 3) and origin (3,) in the base frame."""
        base = self._ros.settings.base_frame
        if frame.lstrip("/") == base:
            return np.eye(3), np.zeros(3)
        if self._tf and (found := self._look_up(frame.lstrip("/"))):
            turn = found.transform.rotation
            rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
            return rotation, _vector(found.transform.translation)
        cause = "TF does not join them" if self._tf else "tf2_ros is not installed"
        message = f"{self.name}: the markers are in '{frame[:80]}' and not in '{base}', and {cause}."
        self._notices.say("no_transform", f"{message} They are passed over, so the arm stands.")
        return None


class Rep155Tracker(_RosTracker):
    """REP-155's list of tracked bodies, whose joints are frames of TF."""

    def open(self) -> None:
        """Subscribe; raise `SettingError` if the packages are not there."""
        if not (self._tf and (messages := optional_module("hri_msgs.msg"))):
            raise SettingError(
                f"{self.name}: REP-155 needs the ROS packages hri_msgs and tf2_ros. Install them."
            )
        self._open(messages.IdsList)

    def _next_frame(self) -> Frame | None:
        # The frames of those who are listed show that the tracker lives. With nobody, only a new list does.
        is_anybody = bool(self._message and self._message.ids)
        if not (self._wait_for_message(0 if is_anybody else POLL) or is_anybody):
            return None
        people, oldest = {}, math.inf
        for body in self._message.ids[: MOST_PEOPLE + 1]:
            found = {
                name: own
                for name, frame in _REP155_FRAMES.items()
                if (own := self._look_up(f"{frame}_{body}"))
            }
            stamps = {name: seconds(own.header.stamp) for name, own in found.items()}
            newest = max(stamps.values(), default=math.inf)
            people[person_label(body)] = {
                name: _vector(own.transform.translation)
                for name, own in found.items()
                if newest - stamps[name] <= self._timeout
            }
            oldest = min(oldest, newest)
        return self._dated(oldest if oldest < math.inf else 0.0), people


def _vector(message: Any) -> Floats:
    return np.array([message.x, message.y, message.z])
