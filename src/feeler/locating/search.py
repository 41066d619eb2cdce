"""What both searches work on: the arm's pose at a view of a touch, and what its joints felt there."""

import math
from typing import Annotated

import numpy as np

from feeler.arrays import Floats, Vector
from feeler.compiled.jit import inlined
from feeler.compiled.lanes import Lanes, where
from feeler.compiled.records import Struct
from feeler.compiled.vectors import (
    column,
    from_frame,
    put,
    put_column,
    rotate_back,
    to_frame,
    triple,
)
from feeler.locating.solids import POINTS, Surfaces, is_inside
from feeler.robot.kinematics import fill_jacobian
from feeler.robot.model import MAX_CHANNELS, MAX_LINKS
from feeler.stages.signals import ChannelMatrix, Channels

FORCE_SIZES = (10.0, 40.0, 160.0)
"""The spreads [N] per axis that an unknown force is tried with."""

Triple = Annotated[Floats, 3]


class Search(Struct):
    """The arm at one view, and what the searches have found of it, in the base frame."""

    joint_count: int
    link_count: int
    reach: float
    own_load: float  # About the largest torque of the arm's weight.
    model_error: Channels
    flange: Annotated[Floats, (3, 4)]  # In the last link.
    sensor: Annotated[Floats, (3, 4)]
    poses: Annotated[Floats, (MAX_LINKS + 1, 3, 4)]  # The last is the base's.
    torque: Channels
    variance: Channels
    anchor: Triple  # With `direction` and `force_size`, the base sensor's line of force.
    direction: Triple
    force_size: float
    pitch: float  # The moment about the line, over the force's size [m].
    force_variance: float
    moment_variance: float
    crossings: Annotated[Floats, (MAX_LINKS + 1, 3)]  # Where the line meets each body,
    deviations: Annotated[Floats, MAX_LINKS + 1]  # and how far it may be off there [m].
    evidence: Annotated[Floats, MAX_LINKS + 1]  # The log-likelihood of each body.
    is_one_force: bool  # Some body has been found on which one force explains the view.
    is_one_link: bool  # The base sensor's wrench, on one link, explains the joints.
    misfits: Annotated[Floats, (len(FORCE_SIZES), POINTS)]
    weights: Annotated[Floats, (len(FORCE_SIZES), POINTS)]
    hidden: Annotated[Floats, POINTS]  # The weight that each point loses inside another link.
    forces: Annotated[Floats, (len(FORCE_SIZES), 3, POINTS)]
    system: Annotated[Floats, (7, MAX_CHANNELS)]  # A link's Jacobian, then the torque.
    matrix: ChannelMatrix


class Location(Struct):
    """One result, as in `Event`. What is not known is NaN; `candidates` has one bit for each joint."""

    link: int
    candidates: int
    direction: int
    point: Triple
    force: Triple
    point_in_base: Triple
    force_in_base: Triple
    uncertainty: float
    basis: int
    q: Channels
    tool_wrench: Annotated[Floats, 6]
    near_singularity: bool
    one_force: bool


UNKNOWN, SURFACE, NEAREST, AXIS = range(4)

_HIDDEN_ODDS = 0.05  # Not zero, since shapes are often too large.
_CROSS_TALK = 0.004  # Share of the largest torque that may show at any joint.


@inlined
def feel(search: Search, torque: Floats, variance: Floats) -> None:
    """Set the joints' torque, and its variance with the errors that grow with it."""
    largest = 0.0
    for j in range(search.joint_count):
        largest = max(largest, abs(torque[j]))
    for j in range(search.joint_count):
        search.torque[j] = torque[j]
        # The arm's own weight would have leaked into this joint too, and its variance bounds that.
        leak = min(_CROSS_TALK, 2 * math.sqrt(variance[j]) / search.own_load)
        search.variance[j] = variance[j] + (search.model_error[j] * torque[j]) ** 2 + (leak * largest) ** 2


@inlined
def fill_system(search: Search, arm: Surfaces, link: int, point: Vector) -> None:
    """Set `system` to the Jacobian of a point of a link, in the link's axes, with the torque below it."""
    rows, pose = search.system, search.poses[link]
    fill_jacobian(arm.chain, search.poses, link, from_frame(pose, point), rows)
    for j in range(search.joint_count):
        linear, angular = jacobian_column(rows, j)
        put_column(rows, j, rotate_back(pose, linear))
        rows[3, j], rows[4, j], rows[5, j] = rotate_back(pose, angular)
        rows[6, j] = search.torque[j]


@inlined
def exposure(search: Search, arm: Surfaces, link: int, point: Vector) -> Lanes:
    """Return the odds that a link can be touched at points of the base frame: low inside another link."""
    is_hidden = point[0] < -np.inf  # False, as one flag or as eight.
    for other in range(search.link_count):
        if other != link:
            is_hidden = is_hidden | is_inside(arm, other, to_frame(search.poses[other], point))
    return where(is_hidden, _HIDDEN_ODDS, 1.0)


@inlined
def jacobian_column(system: Floats, j: int) -> tuple[Vector, Vector]:
    """Return the linear and the angular half of one joint's column."""
    return column(system, j), (system[3, j], system[4, j], system[5, j])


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
def solve_rows(search: Search, damping: float) -> tuple[Vector, Vector]:
    """Return the x, in halves, that minimises |rows[:6]ᵀ·x − rows[6]|² + |damping·x|²; `matrix` keeps L."""
    rows, matrix = search.system, search.matrix
    for i in range(7):
        for k in range(min(i + 1, 6)):
            matrix[i, k] = damping**2 * (i == k)
            for j in range(search.joint_count):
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
