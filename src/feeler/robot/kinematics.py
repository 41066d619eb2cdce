"""Where the links are, and how the joints move them. Not on the per-sample path."""

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.errors import SettingError
from feeler.robot.geometry import rotation_about
from feeler.robot.model import Robot


def link_poses(robot: Robot, q: ArrayLike) -> Floats:
    """Return the frames (..., links, 4, 4) of `robot.links` in the base frame, for `q` (..., joints)."""
    positions = np.asarray(q, dtype=float)
    if positions.shape[-1:] != (robot.joint_count,):
        raise SettingError(
            f"q has the shape {positions.shape}, but {robot.name} has {robot.joint_count} joints."
        )
    poses = np.zeros((*positions.shape[:-1], len(robot.links), 4, 4))
    for place, (link, parent, coupling) in enumerate(
        zip(robot.links, robot.parents, robot.couplings, strict=True)
    ):
        joint, multiplier, offset = coupling
        position = multiplier * positions[..., joint] + offset
        motion = np.tile(np.eye(4), (*position.shape, 1, 1))
        if link.type == "prismatic":
            motion[..., :3, 3] = position[..., None] * np.array(link.axis)
        else:
            motion[..., :3, :3] = rotation_about(link.axis, position)
        local = link.transform @ motion
        poses[..., place, :, :] = local if parent < 0 else poses[..., parent, :, :] @ local
    return poses


def flange_pose(robot: Robot, q: ArrayLike) -> Floats:
    """Return the flange's frame (..., 4, 4) in the base frame."""
    return link_poses(robot, q)[..., -1, :, :] @ robot.flange.transform


def jacobian(robot: Robot, poses: Floats, link: int, point: Floats) -> Floats:
    """Return J (..., 6, joints), linear rows first, in the base frame: a wrench F gives the torque Jᵀ·F.

    Args:
        robot: The arm.
        poses: From `link_poses`.
        link: An index into `robot.links`; −1 is the last.
        point: Where on that link the force acts (..., 3), in the base frame [m].
    """
    shape = np.broadcast_shapes(poses.shape[:-3], point.shape[:-1])
    result = np.zeros((*shape, 6, robot.joint_count))
    parents, couplings = robot.parents, robot.couplings
    link = range(len(robot.links))[link]
    while link >= 0:
        joint, multiplier, _ = couplings[link]
        axis = multiplier * poses[..., link, :3, :3] @ np.array(robot.links[link].axis)
        if robot.links[link].type == "prismatic":
            result[..., :3, joint] += axis
        else:
            result[..., :3, joint] += np.cross(axis, point - poses[..., link, :3, 3])
            result[..., 3:, joint] += axis
        link = parents[link]
    return result
