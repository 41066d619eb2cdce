"""Links from a URDF. Mesh files may be missing, but a number that does not parse is an error."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from feeler.arrays import Floats
from feeler.errors import RobotError
from feeler.robot.flange import choose_flange
from feeler.robot.geometry import (
    as_vector,
    mass_properties,
    move_inertia,
    origin_of,
    rotation_about,
    transform,
)
from feeler.robot.links import Shape
from feeler.robot.mesh_paths import find_mesh, find_package, split_package
from feeler.robot.urdf_elements import (
    check_spelling,
    read_axis,
    read_inertia,
    read_limits,
    read_numbers,
    read_origin,
    read_shapes,
)
from feeler.robot.xml_files import XacroValue, expand_xacro, is_xacro, read_xml

MAX_URDF_JOINTS = 300

_MOVING = ("revolute", "continuous", "prismatic")
_LOOSE = ("floating", "planar")  # Held at zero, as a base or an object beside the arm.
GRIPPER_WORDS = re.compile("finger|gripper|knuckle|jaw|thumb", re.IGNORECASE)
_ARM_SIZED = 5  # Two branches with this many joints each are two arms, not two fingers,
_LONGEST_DIGIT = 0.2  # unless they are shorter than this from their first joint to their last [m].
_SELF_COLLISION = "_sc"  # Franka's links with this ending are capsules, inflated by a safety distance.

ShapesOf = Callable[[Element, Floats], list[Shape | dict[str, Any]]]
"""From a link, and the frame at which it lies, to its shapes or their fields."""


def read_urdf(
    path: Path,
    tip: str | None = None,
    *,
    meshes: bool = True,
    packages: Mapping[str, Path] | None = None,
    bare: Collection[str] = (),
    by_makers_names: bool = True,
    xacro_args: Mapping[str, XacroValue] | None = None,
) -> dict[str, Any]:
    """Return the `name`, `links` and `flange` of a robot.

    Joints that are not the arm's, such as a gripper's, are locked at zero and their mass goes to the link
    that carries them. Joints that mimic one of the arm's move with it.

    Args:
        path: The URDF, or a xacro file that gives one.
        tip: The link at which the arm ends. By default it ends where the tree forks into fingers.
        meshes: Whether to read the mesh files that are found.
        packages: The folders of ROS packages, by name.
        bare: Moving links whose shapes are not wanted.
        by_makers_names: For `choose_flange`.
        xacro_args: The arguments of a xacro file.
    """
    folders, used = packages or {}, set()

    def folder_of(package: str) -> Path:
        used.add(package)
        return find_package(package, path, folders)

    def shapes_of(link: Element, frame: Floats) -> list[Shape | dict[str, Any]]:
        if link.get("name", "").endswith(_SELF_COLLISION):
            return []
        return read_shapes(link, frame, lambda name: find_mesh(name, path, folders) if meshes else None)

    root = read_xml(path)
    if is_xacro(path, root):
        root = expand_xacro(path, xacro_args or {}, folder_of)
    elif xacro_args:
        raise RobotError(f"{path}: is a plain URDF, with no arguments. Remove `xacro_args`.")
    try:
        if root.tag != "robot":
            remedy = (
                'Name it as `mjcf = "FILE"`' if root.tag == "mujoco" else "Give a URDF, xacro or MJCF file"
            )
            raise ValueError(f"its root element is <{root.tag}>, not <robot>. {remedy}.")
        check_spelling(root)
        _check_packages(root, folders, used)
        arm = LinkTree(root).reduce(tip, shapes_of, bare, by_makers_names)
        return {"name": root.get("name") or path.stem} | arm
    except ValueError as cause:
        raise RobotError(f"{path}: {cause}") from cause


def _check_packages(root: Element, packages: Collection[str], included: set[str]) -> None:
    used = included | {
        parts[0] for mesh in root.iter("mesh") if (parts := split_package(mesh.get("filename", "")))
    }
    if unused := [name for name in packages if name not in used]:
        raise ValueError(
            f"no mesh is in the package '{unused[0]}'. Under `packages` in the robot file, name one of those "
            f"that it uses: {', '.join(sorted(used)) or 'there are none'}."
        )


class LinkTree:
    """A URDF's links and joints, and the choice of the arm among them."""

    def __init__(self, root: Element) -> None:
        self.links = {link.get("name", ""): link for link in root.findall("link")}
        self.joints = {joint.get("name", ""): joint for joint in root.findall("joint")}
        if len(self.joints) > MAX_URDF_JOINTS:
            raise ValueError(f"it has {len(self.joints)} joints; the limit is {MAX_URDF_JOINTS}.")
        if len(self.links) + len(self.joints) < len(root.findall("link") + root.findall("joint")):
            raise ValueError("two links or two joints have the same name. Rename one.")
        self.below: dict[str, list[Element]] = defaultdict(list)
        self.above: dict[str, Element] = {}
        for name, joint in self.joints.items():
            if joint.get("type") not in (*_MOVING, *_LOOSE, "fixed"):
                raise ValueError(
                    f"joint '{name}' has the type '{joint.get('type')}'. Make it fixed, {', '.join(_MOVING)}."
                )
            self.below[self._end(joint, "parent")].append(joint)
            if self.above.setdefault(self._end(joint, "child"), joint) is not joint:
                raise ValueError(
                    f"link '{self._end(joint, 'child')}' has two parents. A URDF must be a tree."
                )
        roots = [name for name in self.links if name not in self.above]
        if len(roots) != 1:
            raise ValueError(
                f"it needs one link without a parent, and has {roots or 'none'}. Join its links."
            )
        self.root = roots[0]
        reached = [self.root]
        for link in reached:
            reached += [self._end(joint, "child") for joint in self.below[link]]
        if looped := [name for name in self.links if name not in reached]:
            raise ValueError(f"the links {', '.join(looped)} form a loop. A URDF must be a tree.")

    def _end(self, joint: Element, side: str) -> str:
        name = next((end.get("link", "") for end in joint.findall(side)), "")
        if name not in self.links:
            raise ValueError(f"the {side} '{name}' of joint '{joint.get('name')}' is not a link. Define it.")
        return name

    def _moving_below(self, link: str) -> list[Element]:
        """Return the nearest moving joints under a link."""
        found = []
        for joint in self.below[link]:
            found += (
                [joint] if joint.get("type") in _MOVING else self._moving_below(self._end(joint, "child"))
            )
        return found

    def _depth(self, joint: Element) -> int:
        """Return the most driven joints on a path down from, and with, this one."""
        deepest = max(map(self._depth, self._moving_below(self._end(joint, "child"))), default=0)
        return deepest + (joint.find("mimic") is None and not GRIPPER_WORDS.search(joint.get("name", "")))

    def _reach(self, link: str) -> float:
        """Return the longest way from a link, by the joints below it, to the last that moves [m]."""
        ways = (
            float(np.linalg.norm(read_origin(joint, joint)[:3, 3])) + self._reach(self._end(joint, "child"))
            for joint in self.below[link]
            if joint.get("type") in _MOVING or self._moving_below(self._end(joint, "child"))
        )
        return max(ways, default=0.0)

    def _last_link(self, joint: Element) -> str:
        """Return the link at the end of the deepest branch from a joint."""
        link = self._end(joint, "child")
        deepest = max(self._moving_below(link), key=self._depth, default=None)
        return self._last_link(deepest) if deepest is not None and self._depth(deepest) else link

    def _arm(self, tip: str | None) -> list[Element]:
        """Return the moving joints from the base to the end of the arm."""
        arm: list[Element] = []
        if tip is not None:
            if tip not in self.links:
                raise ValueError(f"the tip '{tip}' is not one of its links: {', '.join(self.links)}.")
            while tip in self.above:
                arm.insert(0, self.above[tip])
                tip = self._end(arm[0], "parent")
            return [joint for joint in arm if joint.get("type") in _MOVING]
        link = self.root
        while branches := sorted(self._moving_below(link), key=self._depth, reverse=True):
            # A rod or a spring that follows an earlier joint is part of the arm, and no finger.
            rivals = [joint for joint in branches if self._depth(joint) or not self._moved_by(joint, arm)]
            depths = [self._depth(joint) for joint in rivals]
            limbs = [joint for joint, depth in zip(rivals, depths, strict=True) if depth >= _ARM_SIZED]
            is_hand = arm and all(self._reach(self._end(one, "child")) < _LONGEST_DIGIT for one in limbs)
            if len(limbs) > 1 and not is_hand:
                raise ValueError(
                    'it holds more than one arm. Pick one with `tip = "LINK"` in a robot file; they end at '
                    f"{', '.join(map(self._last_link, limbs))}."
                )
            if any(depths):
                if len(depths) > 1 and depths[0] < depths[1] + 2:
                    break
            elif not (branches := [joint for joint in branches if joint not in rivals]):
                break
            arm.append(branches[0])
            link = self._end(branches[0], "child")
        return arm

    def _follows(self, joint: Element) -> tuple[Element, float, float]:
        """Return the joint that in the end drives this one, with the multiplier and offset."""
        multiplier, offset = 1.0, 0.0
        for _ in self.joints:
            mimic = joint.find("mimic")
            # A finger is locked in any case, so its leader need not exist.
            is_finger = GRIPPER_WORDS.search(joint.get("name", ""))
            if mimic is None or (is_finger and mimic.get("joint") not in self.joints):
                return joint, multiplier, offset
            offset += multiplier * read_numbers(joint, mimic, "offset", "0")[0]
            multiplier *= read_numbers(joint, mimic, "multiplier", "1")[0]
            if mimic.get("joint") not in self.joints:
                break
            joint = self.joints[mimic.get("joint", "")]
        raise ValueError(
            f"joint '{joint.get('name')}' mimics a joint that is missing or mimics it. Correct it."
        )

    def _moved_by(self, joint: Element, arm: list[Element]) -> bool:
        """Return whether one of the arm's joints moves this one."""
        return self._follows(joint)[0] in arm

    def reduce(
        self, tip: str | None, shapes_of: ShapesOf, bare: Collection[str], by_makers_names: bool = True
    ) -> dict[str, Any]:
        """Return the arm's moving links, each with all that is fixed or locked to it, and the flange."""
        arm = self._arm(tip)
        if not arm:
            raise ValueError(
                'no arm was found in it. Name its last link with `tip = "LINK"` in a robot file.'
            )
        for joint in arm:
            if not self._moved_by(joint, arm):
                raise ValueError(
                    f"joint '{joint.get('name')}' mimics '{self._follows(joint)[0].get('name')}', which "
                    "is not a moving joint between base and tip. Make that one mimic this one instead."
                )
        last = self._end(arm[-1], "child")
        links: dict[str, dict[str, Any]] = {}
        inertias: dict[str, Floats] = defaultdict(lambda: np.zeros((4, 4)))
        on_last: dict[str, Floats] = {}
        pending = [(self.root, "", np.eye(4))]
        for name, carrier, frame in pending:
            inertias[carrier] += move_inertia(read_inertia(self.links[name]), frame)
            if carrier and carrier not in bare:
                links[carrier]["shapes"] += shapes_of(self.links[name], frame)
            if carrier == last:
                on_last[name] = frame
            for joint in self.below[name]:
                child, placed = self._end(joint, "child"), frame @ read_origin(joint, joint)
                if joint.get("type") in _LOOSE and carrier and carrier != last and self._carries(joint, last):
                    raise ValueError(
                        f"joint '{joint.get('name')}' has the type '{joint.get('type')}', within the arm. "
                        f"Make it fixed, {', '.join(_MOVING)}."
                    )
                if joint.get("type") not in _MOVING:
                    pending.append((child, carrier, placed))
                elif self._moved_by(joint, arm):
                    if carrier == last:
                        raise ValueError(
                            f"joint '{joint.get('name')}' lies past the tip, but mimics one of the arm's. "
                            'Make it fixed, or name another `tip = "LINK"` in a robot file.'
                        )
                    links[child] = self._link(joint, carrier) | origin_of(placed)
                    pending.append((child, child, np.eye(4)))
                else:
                    pending.append((child, carrier, placed @ self._locked(joint)))
        links[last] = links.pop(last)
        return {
            "links": [fields | mass_properties(inertias[name]) for name, fields in links.items()],
            "flange": origin_of(on_last[tip] if tip in on_last else choose_flange(on_last, by_makers_names)),
        }

    def _carries(self, joint: Element, link: str) -> bool:
        """Return whether a joint lies between the root and a link."""
        while link in self.above and self.above[link] is not joint:
            link = self._end(self.above[link], "parent")
        return link in self.above

    def _link(self, joint: Element, parent: str) -> dict[str, Any]:
        leader, multiplier, offset = self._follows(joint)
        mimic = {"joint": leader.get("name"), "multiplier": multiplier, "offset": offset}
        return {
            "name": self._end(joint, "child"),
            "joint": joint.get("name"),
            "parent": parent,
            "type": "prismatic" if joint.get("type") == "prismatic" else "revolute",
            "axis": as_vector(read_axis(joint)),
            "mimic": None if leader is joint else mimic,
            "shapes": [],
        } | read_limits(joint)

    def _locked(self, joint: Element) -> Floats:
        """Return the motion of a joint whose driver stands at zero."""
        position = self._follows(joint)[2]
        if joint.get("type") == "prismatic":
            return transform(position * read_axis(joint))
        motion = np.eye(4)
        motion[:3, :3] = rotation_about(read_axis(joint), position)
        return motion
