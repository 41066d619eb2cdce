"""An independent judge of a cycle. It imports nothing from feeler.

It is handed data alone: the robot's description, the programme, how far along it the arm was at each step,
and the people's flesh. Kinematics are Pinocchio's, distances are by another method than the governor's,
speeds are differences of positions, and the limits are typed in again here.
"""

from typing import NamedTuple

import numpy as np
import pinocchio

# First area of each region: force [N], stiffness [N/m], mass [kg]; then each area's pressure [N/cm²].
REGIONS = {
    4: (150, 50e3, 1.2),
    6: (210, 35e3, 40),
    8: (140, 25e3, 40),
    10: (110, 10e3, 40),
    11: (180, 25e3, 40),
    12: (150, 30e3, 3),
    14: (160, 40e3, 2),
    17: (140, 75e3, 0.6),
    26: (220, 50e3, 75),
    28: (130, 60e3, 75),
}
ENERGIES = {4: 0.84, 17: 0.49, 28: 0.52}  # J, where the standard's are lower than its forces give.
PRESSURES = (130, 110, 110, 140, 210, 160, 210, 120, 170, 140, 210, 190, 220, 190, 180, 180, 300, 270, 280)
PRESSURES += (220, 200, 260, 260, 200, 190, 250, 220, 220, 210)


def speed_limit(area, robot_mass, contact_area, clamped):
    if area <= 3:
        return 0.0
    region = max(first for first in REGIONS if first <= area)
    force, stiffness, mass = REGIONS[region]
    force = min(force, PRESSURES[area - 1] * contact_area)
    if clamped:
        return force / np.sqrt(robot_mass * stiffness)
    energy = min((2 * force) ** 2 / (2 * stiffness), ENERGIES.get(region, np.inf))
    return np.sqrt(2 * energy * (mass + robot_mass) / (mass * robot_mass))


def arm_capsules(robot, q, tool):
    """Return the ends (steps, capsules, 2, 3) and radii of a serial arm's capsules and its tool's."""
    model, own = pinocchio.Model(), []
    for parent, link in enumerate(robot.links):
        kind = "Revolute" if link.type == "revolute" else "Prismatic"
        joint = getattr(pinocchio, f"JointModel{kind}Unaligned")(*link.axis)
        model.addJoint(parent, joint, _frame(link), link.joint)
        own += [(parent + 1, _frame(s), (-s.length / 2, s.length / 2), s.radius) for s in link.shapes]
    own.append((len(robot.links), _frame(robot.flange), (0, tool[0]), tool[1]))
    local = np.array([[[*frame.act(np.array([0.0, 0.0, z])), 1] for z in span] for _, frame, span, _ in own])
    data, poses = model.createData(), []
    for position in q:
        pinocchio.forwardKinematics(model, data, position)
        poses.append([pose.homogeneous for pose in data.oMi])
    poses = np.array(poses)[:, [joint for joint, *_ in own], :3]
    return np.einsum("scij,cej->scei", poses, local), np.array([radius for *_, radius in own])


def _frame(origin):
    return pinocchio.SE3(pinocchio.rpy.rpyToMatrix(*origin.rpy), np.array(origin.xyz))


def segment_distances(first, second):
    """Return the distances between segments (..., 2, 3), by a golden-section search along the first."""
    start, along = second[..., 0, :], second[..., 1, :] - second[..., 0, :]
    squared = np.maximum(np.vecdot(along, along), 1e-30)

    def distance(s):
        point = first[..., 0, :] + s[..., None] * (first[..., 1, :] - first[..., 0, :]) - start
        return np.linalg.norm(
            point - np.clip(np.vecdot(point, along) / squared, 0, 1)[..., None] * along, axis=-1
        )

    low = np.zeros(np.broadcast_shapes(first.shape, second.shape)[:-2])
    high = low + 1
    for _ in range(28):
        left, right = high - 0.618 * (high - low), low + 0.618 * (high - low)
        nearer = distance(left) < distance(right)
        low, high = np.where(nearer, low, left), np.where(nearer, right, high)
    return distance((low + high) / 2)


def gaps(arm, body, within=np.inf):
    """Return the distances (steps, capsules, areas) between surfaces; infinite where surely over `within`."""
    (arm_ends, arm_radii), (body_ends, body_radii) = arm, body
    radii = arm_radii[:, None] + body_radii
    halves = [np.linalg.norm(ends[0, :, 1] - ends[0, :, 0], axis=-1) / 2 for ends in (arm_ends, body_ends)]
    centres = np.linalg.norm(arm_ends.mean(axis=2)[:, :, None] - body_ends.mean(axis=2)[:, None], axis=-1)
    step, part, area = np.nonzero(centres - halves[0][:, None] - halves[1] - radii <= within)
    found = np.full(centres.shape, np.inf)
    found[step, part, area] = (
        segment_distances(arm_ends[step, part], body_ends[step, area]) - radii[part, area]
    )
    return found


class Touch(NamedTuple):
    step: int
    area: int
    arm_speed: float
    closing_speed: float


class Verdict(NamedTuple):
    touches: list  # Those while the arm moves.
    reached: bool  # Whether the person touches the arm at all.
    top_speed: float


def judge(arm, body, numbers, step):
    """Find every step at whose start or end a moving arm touches flesh. The two speeds are taken to add."""
    touching = gaps(arm, body, within=0.0) <= 0
    arm_speeds, body_speeds = (
        np.linalg.norm(np.diff(own[0], axis=0), axis=-1).max(-1) / step for own in (arm, body)
    )
    moving = arm_speeds.max(axis=1) > 1e-7
    found = np.nonzero((touching[:-1] | touching[1:]) & moving[:, None, None])
    touches = [
        Touch(at, numbers[area], arm_speeds[at, part], arm_speeds[at, part] + body_speeds[at, area])
        for at, part, area in zip(*found, strict=True)
    ]
    return Verdict(touches, bool(touching.any()), arm_speeds.max())
