"""What both searches work on: the arm's pose at a view of a touch, and what its joints felt there."""

import math

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import inlined, sine_cosine
from feeler.lanes import lane_record
from feeler.locating.solids import is_inside
from feeler.locating.surfaces import POINTS
from feeler.robot.dynamics import Records
from feeler.robot.geometry import Vector
from feeler.robot.model import MAX_CHANNELS, MAX_LINKS
from feeler.robot.triples import add, cross, dot, from_frame, put, scale, subtract, to_frame, triple
from feeler.sensing.sample import Record, integers, per_joint, reals, tables

FORCE_SIZES = (10.0, 40.0, 160.0)
"""The spreads [N] per axis that an unknown force is tried with."""

SCENE = lane_record(
    [("poses", "f8", (MAX_LINKS + 1, 3, 4))]  # Of the links in the base frame; the last row is the base.
    + [(name, "f8", (3, 4)) for name in ("flange", "sensor")]
    + [
        (name, "f8", 3) for name in ("anchor", "direction")
    ]  # The base sensor's line of force, in the base frame.
    + [("crossings", "f8", (MAX_LINKS + 1, 3))]  # Where it meets each body,
    + [("deviations", "f8", MAX_LINKS + 1)]  # and how far it may be off there [m].
    + [("evidence", "f8", MAX_LINKS + 1)]  # The log-likelihood of each body.
    + [(name, "f8", (len(FORCE_SIZES), POINTS)) for name in ("misfits", "weights")]
    + [("forces", "f8", (len(FORCE_SIZES), 3, POINTS))]
    + per_joint("torque variance model_error")
    + tables("rows", 7)  # A link's Jacobian, then the torque.
    + tables("matrix", MAX_CHANNELS)
    + reals("own_load")  # About the largest torque of the arm's weight.
    + reals("reach size force_variance moment_variance")
    + reals("pitch")  # The moment about the line, over the force's size [m].
    + integers("joint_count link_count")
)

LOCATION = np.dtype(
    [(name, "f8", 3) for name in ("point", "force", "point_in_base", "force_in_base")]
    + [("tool_wrench", "f8", 6)]
    + per_joint("q")
    + reals("uncertainty")
    + integers("link candidates direction basis near_singularity")
)
"""One result. What is not known is NaN; `candidates` has one bit for each joint."""

UNKNOWN, SURFACE, NEAREST, AXIS = range(4)

_HIDDEN_ODDS = 0.05  # Not zero, since shapes are often too large.
_CROSS_TALK = 0.004  # Share of the largest torque that may show at any joint.


@inlined
def place_links(scene: Record, bodies: Records, q: Floats) -> None:
    """Set the links' poses."""
    for link in range(scene.link_count):
        body, pose = bodies[link], scene.poses[link]
        parent, axis = scene.poses[body.parent], triple(body.axis)
        position = body.multiplier * q[body.joint] + body.offset
        sine, cosine = sine_cosine(body.turns * position)
        for k in range(4):
            if k < 3:
                unit = 1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)
                along = scale((1 - cosine) * dot(axis, unit), axis)
                moved = add(add(scale(cosine, unit), scale(sine, cross(axis, unit))), along)
            else:
                moved = scale((1 - body.turns) * position, axis)
            is_point = 1.0 * (k == 3)
            pose[0, k], pose[1, k], pose[2, k] = from_frame(
                parent, from_frame(body.frame, moved, is_point), is_point
            )


@inlined
def feel(scene: Record, torque: Floats, variance: Floats) -> None:
    """Set the joints' torque, and its variance with the errors that grow with it."""
    largest = 0.0
    for j in range(scene.joint_count):
        largest = max(largest, abs(torque[j]))
    for j in range(scene.joint_count):
        scene.torque[j] = torque[j]
        # The arm's own weight would have leaked into this joint too, and its variance bounds that.
        leak = min(_CROSS_TALK, 2 * math.sqrt(variance[j]) / scene.own_load)
        scene.variance[j] = variance[j] + (scene.model_error[j] * torque[j]) ** 2 + (leak * largest) ** 2


@inlined
def fill_jacobian(scene: Record, bodies: Records, link: int, point: Vector) -> None:
    """Set `rows` to the Jacobian of a point of a link, in the link's axes, with the torque below it."""
    rows, pose = scene.rows, scene.poses[link]
    for j in range(scene.joint_count):
        for k in range(6):
            rows[k, j] = 0.0
        rows[6, j] = scene.torque[j]
    while link >= 0:
        body, own = bodies[link], scene.poses[link]
        axis = to_frame(pose, from_frame(own, scale(body.multiplier, triple(body.axis)), 0.0), 0.0)
        lever = subtract(point, to_frame(pose, (own[0, 3], own[1, 3], own[2, 3]), 1.0))
        linear = cross(axis, lever) if body.turns else axis
        for k in range(3):
            rows[k, body.joint] += linear[k]
            rows[k + 3, body.joint] += body.turns * axis[k]
        link = body.parent


@inlined
def exposure(scene: Record, bodies: Records, solids: Records, link: int, point: Vector) -> float:
    """Return the odds that a link can be touched at a point of the base frame: low inside another link."""
    for other in range(scene.link_count):
        if other != link and is_inside(bodies[other], solids, to_frame(scene.poses[other], point, 1.0)):
            return _HIDDEN_ODDS
    return 1.0


@inlined
def column(rows: Floats, first: int, j: int) -> Vector:
    """Return three rows of a column."""
    return rows[first, j], rows[first + 1, j], rows[first + 2, j]


@inlined
def factorise(matrix: Floats, size: int) -> None:
    """Replace the lower triangle of a positive definite matrix by its Cholesky factor L."""
    for i in range(size):
        for j in range(i + 1):
            left = matrix[i, j]
            for k in range(j):
                left -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = math.sqrt(max(left, 1e-30)) if i == j else left / matrix[j, j]


@inlined
def whiten(factor: Floats, values: Floats, size: int) -> None:
    """Replace `values` by L⁻¹·values."""
    for i in range(size):
        for k in range(i):
            values[i] -= factor[i, k] * values[k]
        values[i] /= factor[i, i]


@inlined
def solve_rows(scene: Record, damping: float) -> tuple[Vector, Vector]:
    """Return the x, in halves, that minimises |rows[:6]ᵀ·x − rows[6]|² + |damping·x|²; `matrix` keeps L."""
    rows, matrix = scene.rows, scene.matrix
    for i in range(7):
        for k in range(min(i + 1, 6)):
            matrix[i, k] = damping**2 * (i == k)
            for j in range(scene.joint_count):
                matrix[i, k] += rows[i, j] * rows[k, j]
    factorise(matrix, 6)
    solution = matrix[6]
    whiten(matrix, solution, 6)
    for i in range(5, -1, -1):
        for k in range(i + 1, 6):
            solution[i] -= matrix[k, i] * solution[k]
        solution[i] /= matrix[i, i]
    return triple(solution), triple(solution[3:])


@inlined
def forget(values: Floats) -> None:
    """Mark three numbers as not known."""
    put(values, (np.nan, np.nan, np.nan))
