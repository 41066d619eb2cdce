"""Which link was touched, from the joint torques alone.

A force F at a point of link k gives the torques Jᵀ·F. With F unknown and Gaussian, the measured torques are
Gaussian with the covariance noise + σ²·JᵀJ. Averaging that likelihood over points of the link and sizes σ
gives the evidence for the link. A link further out can imitate one further in only for special forces, and
the evidence counts that against it.
"""

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import kernel
from feeler.robot.kinematics import jacobian, link_poses
from feeler.robot.model import Robot

_FORCE_SIZES = (10.0, 40.0, 160.0)  # [N] per axis
_MODEL_ERROR = 0.03  # Share of each torque, for wrong torque constants and a flexing arm.
_CROSS_TALK = 0.004  # Share of the largest torque that may show at any joint.
_LEAST_ODDS = 0.02  # Against the likeliest link, under which a link is ruled out.
_POINTS = 24
_TOOL_SHARE = 0.15  # Of the arm's reach: how far a tool may stand out from the flange.


class LinkChooser:
    """Weighs an arm's links against each other."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._places = [place for place, link in enumerate(robot.links) if link.mimic is None]
        self._points = [_points_on(robot, place) for place in self._places]

    def choose(self, q: Floats, torque: Floats, variance: Floats) -> list[tuple[int, tuple[int, ...]]]:
        """Return for each event its likeliest link and its candidates, numbered from 1.

        Args:
            q: The pose (events, joints).
            torque: The external torque (events, joints) [N·m].
            variance: Its variance (events, joints).
        """
        largest = np.abs(torque).max(axis=1, keepdims=True)
        spread = np.sqrt(variance + (_MODEL_ERROR * torque) ** 2 + (_CROSS_TALK * largest) ** 2)
        poses = link_poses(self._robot, q)
        evidence = np.empty(torque.shape[::-1])
        for link, (place, points) in enumerate(zip(self._places, self._points, strict=True)):
            at_origin = jacobian(self._robot, poses, place, poses[:, place, :3, 3])
            # In the link's axes the points are constants, and the force's prior is the same.
            turned = poses[:, None, place, :3, :3].swapaxes(-1, -2) @ at_origin.reshape(len(q), 2, 3, -1)
            _log_evidence(turned / spread[:, None, None], torque / spread, points, evidence[link])
        plausible = (evidence >= evidence.max(axis=0) + np.log(_LEAST_ODDS)).T.tolist()
        return [
            (best + 1, tuple(link + 1 for link, kept in enumerate(row) if kept))
            for best, row in zip(evidence.argmax(axis=0).tolist(), plausible, strict=True)
        ]


def _points_on(robot: Robot, place: int) -> Floats:
    """Return points (points, 3) that wind around a link, in its frame [m]."""
    link, reach = robot.links[place], float(robot.levers.max())
    segments = []
    for shape in link.shapes:
        half = 0.5 * (shape.length * np.eye(3)[2] + np.array(shape.size) * np.eye(3)[np.argmax(shape.size)])
        ends = np.array([-half, half]) @ shape.transform[:3, :3].T + shape.xyz
        segments.append((ends, max(shape.radius, 0.5 * sorted(shape.size)[1])))
    children = [
        child.xyz for child, parent in zip(robot.links, robot.parents, strict=True) if parent == place
    ]
    if not segments:
        # Without shapes: from the joint to the next, through the centre of mass, as offset arms bend.
        far = children[0] if children else robot.flange.xyz
        segments = [
            (np.array([(0, 0, 0), link.com]), 0.05 * reach),
            (np.array([link.com, far]), 0.05 * reach),
        ]
    if place == len(robot.links) - 1:
        flange = robot.flange.transform
        segments.append(
            (np.array([flange[:3, 3], flange[:3] @ (0, 0, _TOOL_SHARE * reach, 1)]), 0.04 * reach)
        )
    count = max(_POINTS // len(segments), 6)
    share = (np.arange(count) + 0.5) / count
    # A Fibonacci sphere, shuffled against the length so that both ends get every direction.
    height, angle = 2 * ((np.arange(count) * 0.414 + 0.3) % 1) - 1, np.arange(count) * 2.39996
    around = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle]) * np.sqrt(1 - height**2)[:, None]
    around[:, 2] = height
    return np.vstack(
        [ends[0] + share[:, None] * (ends[1] - ends[0]) + radius * around for ends, radius in segments]
    )


@kernel
def _log_evidence(jacobians: Floats, torques: Floats, points: Floats, out: Floats) -> None:
    """Write each event's log-likelihood, less a constant, from whitened Jacobians (events, 2, 3, joints)."""
    for event in range(len(torques)):
        linear, angular = jacobians[event, 0], jacobians[event, 1]
        best, total = -np.inf, 0.0
        for point in points:
            xx = xy = xz = yy = yz = zz = bx = by = bz = 0.0
            for j in range(torques.shape[1]):
                x = linear[0, j] + angular[1, j] * point[2] - angular[2, j] * point[1]
                y = linear[1, j] + angular[2, j] * point[0] - angular[0, j] * point[2]
                z = linear[2, j] + angular[0, j] * point[1] - angular[1, j] * point[0]
                xx, xy, xz, yy, yz, zz = (
                    xx + x * x,
                    xy + x * y,
                    xz + x * z,
                    yy + y * y,
                    yz + y * z,
                    zz + z * z,
                )
                bx, by, bz = (
                    bx + x * torques[event, j],
                    by + y * torques[event, j],
                    bz + z * torques[event, j],
                )
            for size in _FORCE_SIZES:
                # The determinant lemma and Woodbury's identity leave a 3 × 3 system, solved as L·D·Lᵀ.
                first = xx + size**-2
                second = yy + size**-2 - xy * xy / first
                coupling = yz - xy * xz / first
                third = zz + size**-2 - xz * xz / first - coupling * coupling / second
                cy = by - xy * bx / first
                cz = bz - xz * bx / first - coupling * cy / second
                explained = 0.5 * (bx * bx / first + cy * cy / second + cz * cz / third)
                weight = 1 / (size**3 * np.sqrt(first * second * third))
                if explained > best:
                    best, total = explained, total * np.exp(best - explained) + weight
                elif explained > best - 30:
                    total += weight * np.exp(explained - best)
        out[event] = best + np.log(total / len(points))
