"""The touch and the people as markers, and the people in MoveIt's planning scene (human-motion paper)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from feeler.live.notices import Notices
from feeler.live.ros.node import RosNode, optional_module, ros_module
from feeler.live.update import Permit
from feeler.people.body import Pose
from feeler.people.outline import outline

_METRES_PER_NEWTON = 0.005
_LIFETIME = 500_000_000  # [ns]; the markers of a node that has died must not stay.
_TOUCH_COLOURS = {"contact": (0.9, 0.62, 0.0), "collision": (0.81, 0.18, 0.23)}
_PERSON_COLOUR = (0.12, 0.37, 0.66)


def marker_array(permit: Permit, header: Any) -> Any:
    """Return a `MarkerArray` with the touched point, the force as an arrow, and each person's bones."""
    kinds, std = ros_module("visualization_msgs.msg"), ros_module("std_msgs.msg")
    markers = [kinds.Marker(header=header, action=kinds.Marker.DELETEALL)]

    def add(name: str, kind: int, points: Any, size: float, colour: tuple[float, float, float]) -> None:
        marker = kinds.Marker(header=header, ns=name, type=kind, points=list(map(_point, points)))
        marker.scale.x, marker.scale.y, marker.scale.z = size, size * (1 + (name == "force")), size
        marker.color = std.ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=1.0)
        marker.lifetime.nanosec = _LIFETIME
        markers.append(marker)

    if (touch := permit.touch) and touch.point_in_base:
        point, colour = np.array(touch.point_in_base), _TOUCH_COLOURS.get(touch.kind, _PERSON_COLOUR)
        add("point", kinds.Marker.SPHERE_LIST, [point], 0.05, colour)
        if touch.force_in_base:
            tail = point - _METRES_PER_NEWTON * np.array(touch.force_in_base)
            add("force", kinds.Marker.ARROW, [tail, point], 0.02, colour)
    for name, pose in permit.people.items():
        if len(ends := outline(pose).ends):
            add(name, kinds.Marker.LINE_LIST, ends.reshape(-1, 3), 0.06, _PERSON_COLOUR)
    return kinds.MarkerArray(markers=markers)


class PlanningScenePeople:
    """Keeps an object for each person in MoveIt's scene, if the settings ask for that."""

    def __init__(self, ros: RosNode, notices: Notices) -> None:
        self._kinds, self._publisher = optional_module("moveit_msgs.msg"), None
        self._shown: set[str] = set()
        if not (topic := ros.settings.planning_scene_topic):
            return
        if self._kinds and ros.settings.base_frame:
            self._publisher = ros.publisher(self._kinds.PlanningScene, topic)
        else:
            cause = "`base_frame` is not set" if self._kinds else "moveit_msgs is not installed"
            notices.say("no_moveit", f"{cause}, so the people are NOT put into MoveIt's planning scene.")

    def show(self, permit: Permit, header: Any) -> None:
        """Replace each person's object. Those who have gone are removed, unless that is in doubt."""
        if not self._publisher:
            return
        kind, scene = self._kinds.CollisionObject, self._kinds.PlanningScene(is_diff=True)
        scene.robot_state.is_diff = True
        objects = []
        for name, pose in permit.people.items():
            if solids := list(_solids(pose)):
                primitives, poses = map(list, zip(*solids, strict=True))
                objects.append(
                    kind(
                        header=header,
                        id=f"feeler {name}",
                        primitives=primitives,
                        primitive_poses=poses,
                        operation=kind.ADD,
                    )
                )
        present = {f"feeler {name}" for name in permit.people}
        gone = set() if permit.limit in ("tracking", "fault") else self._shown - present
        self._shown = (self._shown | {one.id for one in objects}) - gone
        objects += [kind(header=header, id=name, operation=kind.REMOVE) for name in gone]
        if objects:
            scene.world.collision_objects = objects
            self._publisher.publish(scene)


def _solids(pose: Pose) -> Iterable[tuple[Any, Any]]:
    """Yield a cylinder about each segment's capsule, and its pose. MoveIt has no capsule."""
    shapes, geometry = ros_module("shape_msgs.msg").SolidPrimitive, ros_module("geometry_msgs.msg")
    body = outline(pose)
    turns = Rotation.from_matrix(body.rotations).as_quat().tolist() if len(body.ends) else []
    for ends, radius, (x, y, z, w) in zip(body.ends, (body.radii + body.slack).tolist(), turns, strict=True):
        height = float(np.linalg.norm(ends[1] - ends[0])) + 2 * radius
        placed = geometry.Pose(
            position=_point(ends.mean(axis=0)), orientation=geometry.Quaternion(x=x, y=y, z=z, w=w)
        )
        yield shapes(type=shapes.CYLINDER, dimensions=[height, radius]), placed


def _point(point: Any) -> Any:
    x, y, z = map(float, point)
    return ros_module("geometry_msgs.msg").Point(x=x, y=y, z=z)
