"""Where the arm was touched, from the joint torques alone.

A force F at a point gives the torques Jᵀ·F. With F unknown and Gaussian, the measured torques are Gaussian
with the covariance noise + σ²·JᵀJ. That likelihood, weighted by how squarely the best F pushes inward, is
averaged over a link's surface and over sizes σ. A link further out can imitate one further in only for
special forces, and the average counts that against it.
"""

import math

import numpy as np

from feeler.arrays import Vector
from feeler.compiled.elementary import decay
from feeler.compiled.jit import inlined
from feeler.compiled.lanes import Group, Lanes, any_lane, lanes, least, square, total, where
from feeler.compiled.vectors import (
    add,
    column,
    cross,
    dot,
    from_frame,
    norm,
    put,
    put_column,
    scale,
    subtract,
    triple,
)
from feeler.locating.search import (
    FORCE_SIZES,
    Location,
    Search,
    exposure,
    factorise,
    fill_system,
    jacobian_column,
    solve_rows,
    whiten,
)
from feeler.locating.solids import POINTS, Skin, Surfaces, cross_link

_HOPELESS = 25.0  # Log-likelihood behind the best, at which a link is not worth searching.
_WORST_MISFIT = 20.0  # Half the squared error [σ²] that one force may leave.
_NEGLIGIBLE = 3e-4  # Of a body's likelihood.
_CLEARANCE = 0.003  # [m] that a touch needs beside another link.
_PULL_SHARE = 0.003
_POLISHING_STEPS = 6
_STEP = 0.015, 0.2  # The typical step of the point, in the arm's reach, and of the force, in its size.
_COVERED = 0.97  # Of the probability, within the stated uncertainty.


@inlined
def weigh_body(search: Search, arm: Surfaces, row: int, best: float) -> float:
    """Return a body's log-likelihood, less a constant, and leave its points' `weights` and `forces`."""
    body, count = arm.bodies[row], search.joint_count
    fill_system(search, arm, body.link, (0.0, 0.0, 0.0))
    beyond = force = 0.0
    for j in range(count):
        linear, angular = jacobian_column(search.system, j)
        lever = norm(add(linear, cross(angular, triple(body.centre)))) + 3 * body.spacing
        if norm(linear) + norm(angular) == 0:
            beyond += 0.5 * search.torque[j] ** 2 / search.variance[j]
        else:
            force = max(force, (abs(search.torque[j]) - math.sqrt(search.variance[j])) / lever)
    if -beyond < best - _HOPELESS:
        return -np.inf
    # The true point lies between the samples, or off a guessed surface, which adds an unknown moment.
    blur = force**2 * ((0.7 * body.spacing) ** 2 + (0.5 * body.shape_error) ** 2)
    for i in range(count):
        for j in range(i + 1):
            search.matrix[i, j] = blur * dot(
                jacobian_column(search.system, i)[1], jacobian_column(search.system, j)[1]
            )
        search.matrix[i, i] += search.variance[i]
    factorise(search.matrix, count)
    for k in range(7):
        whiten(search.matrix, search.system[k], count)
    spread = 1.0
    for j in range(count):
        spread *= search.matrix[j, j] ** 2 / search.variance[j]
    smallest = np.inf
    for k in lanes(POINTS):
        smallest = min(smallest, _fit_forces(search, body, k))
    search.is_one_force |= smallest < _WORST_MISFIT
    likelihood = 1e-300
    for size in range(len(FORCE_SIZES)):
        for k in lanes(POINTS):
            search.weights[size][k] *= decay(search.misfits[size][k] - smallest)
            likelihood += total(search.weights[size][k])
    for k in lanes(POINTS):
        _weigh_hiding(search, arm, body, k, _NEGLIGIBLE * likelihood)
    for place in range(POINTS):
        likelihood -= search.hidden[place]
    return math.log(body.odds * likelihood / math.sqrt(spread)) - smallest


@inlined
def _weigh_hiding(search: Search, arm: Surfaces, body: Skin, k: Group, least_weight: float) -> None:
    """Lower the weights of those of eight points that matter and lie inside another link."""
    weight, search.hidden[k] = search.weights[0][k] + search.weights[1][k] + search.weights[2][k], 0.0
    if any_lane(weight > least_weight):
        outside = add(column(body.points, k), scale(_CLEARANCE, column(body.normals, k)))
        odds = exposure(search, arm, body.link, from_frame(search.poses[body.link], outside))
        odds = where(weight > least_weight, odds, 1.0)
        search.hidden[k] = (1 - odds) * weight
        for size in range(len(FORCE_SIZES)):
            search.weights[size][k] *= odds


@inlined
def _fit_forces(search: Search, body: Skin, k: Group) -> float:
    """Fit a force at each of eight points, for each size, and return the least misfit."""
    point, (nx, ny, nz) = column(body.points, k), column(body.normals, k)
    xx = xy = xz = yy = yz = zz = bx = by = bz = 0 * nx
    unexplained = 0.0
    for j in range(search.joint_count):
        linear, angular = jacobian_column(search.system, j)
        x, y, z = add(linear, cross(angular, point))
        torque = search.system[6, j]
        xx, xy, xz = xx + x * x, xy + x * y, xz + x * z
        yy, yz, zz = yy + y * y, yz + y * z, zz + z * z
        bx, by, bz = bx + x * torque, by + y * torque, bz + z * torque
        unexplained += torque * torque
    smallest = np.inf
    for size in range(len(FORCE_SIZES)):
        # The determinant lemma and Woodbury's identity leave a 3 × 3 system, solved as L·D⁻¹·Lᵀ.
        prior = 1 / FORCE_SIZES[size] ** 2
        first = 1 / (xx + prior)
        yx, zx = xy * first, xz * first
        second = 1 / (yy + prior - xy * yx)
        zy = (yz - xz * yx) * second
        third = 1 / (zz + prior - xz * zx - (yz - xz * yx) * zy)
        cy, my = by - yx * bx, ny - yx * nx
        cz, mz = bz - zx * bx - zy * cy, nz - zx * nx - zy * my
        fz = cz * third
        fy = cy * second - zy * fz
        fx = bx * first - yx * fy - zx * fz
        put_column(search.forces[size], k, (fx, fy, fz))
        variance = nx * nx * first + my * my * second + mz * mz * third
        pushing = _pushing(-dot((nx, ny, nz), (fx, fy, fz)), variance, dot((fx, fy, fz), (fx, fy, fz)))
        search.weights[size][k] = body.shares[k] * pushing * math.sqrt(first * second * third * prior**3)
        misfit = 0.5 * (unexplained - bx * fx - by * fy - bz * fz)
        misfit = search.misfits[size][k] = where(body.shares[k] > 0, misfit, 1e300)
        smallest = min(smallest, least(misfit))
    return smallest


@inlined
def _pushing(inward: Lanes, variance: Lanes, squared: Lanes) -> Lanes:
    """Return about the mean cosine, where positive, of a force whose inward part has this `variance`."""
    return _PULL_SHARE + 0.5 * (inward + math.sqrt(inward * inward + variance)) / math.sqrt(
        squared + 3 * variance
    )


@inlined
def estimate(search: Search, arm: Surfaces, row: int, location: Location) -> None:
    """After `weigh_body`, set the point and force, and the radius that holds most of the probability."""
    body, weights, whole = arm.bodies[row], search.weights, 1e-300
    point: Vector = (0.0, 0.0, 0.0)
    force: Vector = (0.0, 0.0, 0.0)
    for size in range(len(FORCE_SIZES)):
        for k in range(POINTS):
            whole += weights[size, k]
            point = add(point, scale(weights[size, k], column(body.points, k)))
            force = add(force, scale(weights[size, k], column(search.forces[size], k)))
    point, force = _polish(search, arm, row, scale(1 / whole, point), scale(1 / whole, force))
    short, long = 0.0, 0.25 * search.reach
    for _ in range(8):
        radius, within = 0.5 * (short + long), 0.0
        for j in lanes(POINTS):
            offset = subtract(column(body.points, j), point)
            near = dot(offset, offset) < square(radius)
            within += total(where(near, weights[0][j] + weights[1][j] + weights[2][j], 0.0))
        short, long = (short, radius) if within >= _COVERED * whole else (radius, long)
    put(location.point, point)
    put(location.force, force)
    location.uncertainty = long + 0.5 * body.spacing


@inlined
def _polish(search: Search, arm: Surfaces, row: int, point: Vector, force: Vector) -> tuple[Vector, Vector]:
    """Move the line of force to fit the torques, by damped Gauss–Newton, and return where it enters the body.

    The mean of the samples lies under the surface, and is only as fine as their spacing.
    """
    link, rows = arm.bodies[row].link, search.system
    for step in range(_POLISHING_STEPS + 1):
        size = norm(force) + 1e-30
        _, point = cross_link(arm, row, point, scale(1 / size, force))
        if step == _POLISHING_STEPS:
            break
        fill_system(search, arm, link, point)
        of_point, of_force = _STEP[0] * search.reach, _STEP[1] * size
        misfit = 1e-6
        for j in range(search.joint_count):
            linear, angular = jacobian_column(rows, j)
            weight, shift = 1 / math.sqrt(search.variance[j]), cross(force, angular)
            rows[6, j] = weight * (rows[6, j] - dot(linear, force))
            misfit += rows[6, j] ** 2
            for k in range(3):
                rows[k, j], rows[k + 3, j] = weight * of_force * linear[k], weight * of_point * shift[k]
        # Torques that fit better than their variance promises are followed further.
        growth, move = solve_rows(search, min(math.sqrt(misfit), 1.0))
        force, point = add(force, scale(of_force, growth)), add(point, scale(of_point, move))
    return point, force
