"""Rigid transforms and inertias as 4 × 4 matrices.

An inertia is held as its pseudo-inertia J = ∫ [x; 1][x; 1]ᵀ dm. Bodies add as J₁ + J₂, a change of frame is
T·J·Tᵀ, and a body is physically possible exactly when J is positive semi-definite.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats, Vector

Tensor = tuple[float, float, float, float, float, float]

_UPPER = np.triu_indices(3)

INERTIA_ENTRIES = np.triu_indices(4)
UNIT_INERTIAS = np.zeros((10, 4, 4))
"""A basis of the symmetric 4 × 4 matrices; a pseudo-inertia's coordinates are its upper triangle."""
UNIT_INERTIAS[np.arange(10), *INERTIA_ENTRIES] = UNIT_INERTIAS[np.arange(10), *INERTIA_ENTRIES[::-1]] = 1


def as_vector(values: ArrayLike) -> Vector:
    """Return three numbers as plain floats."""
    x, y, z = np.asarray(values, dtype=float).tolist()
    return x, y, z


def cross_matrix(vector: ArrayLike) -> Floats:
    """Return the matrix (3, 3) that takes the cross product with `vector`, from the left."""
    x, y, z = as_vector(vector)
    return np.array([(0, -z, y), (z, 0, -x), (-y, x, 0)])


def rotation_about(axis: ArrayLike, angle: ArrayLike) -> Floats:
    """Return rotations (..., 3, 3) by `angle` (...) [rad] about a unit `axis`."""
    cross, angles = cross_matrix(axis), np.asarray(angle, dtype=float)[..., None, None]
    return np.asarray(np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross))


def transform(xyz: ArrayLike = (0, 0, 0), rpy: Vector = (0, 0, 0)) -> Floats:
    """Return the transform of a URDF origin: a shift [m], and R = Rz(yaw)·Ry(pitch)·Rx(roll) [rad]."""
    (sr, sp, sy), (cr, cp, cy) = map(math.sin, rpy), map(math.cos, rpy)
    matrix = np.eye(4)
    matrix[:3, :3] = (
        (cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr),
        (sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr),
        (-sp, cp * sr, cp * cr),
    )
    matrix[:3, 3] = xyz
    return matrix


def origin_of(matrix: Floats) -> dict[str, Vector]:
    """Return the `xyz` and `rpy` for which `transform` gives `matrix`."""
    yaw = float(np.arctan2(matrix[1, 0], matrix[0, 0]))
    # Taking the yaw out first keeps the roll exact at a pitch of ±90°, where arms often are.
    rest = rotation_about((0, 0, 1), -yaw) @ matrix[:3, :3]
    pitch, roll = np.arctan2(-rest[2, 0], rest[0, 0]), np.arctan2(-rest[1, 2], rest[1, 1])
    return {"xyz": as_vector(matrix[:3, 3]), "rpy": as_vector((roll, pitch, yaw))}


def frame_along(axis: ArrayLike) -> Floats:
    """Return a pure rotation (4, 4) whose z axis is the unit vector `axis`."""
    z, matrix = np.asarray(axis, dtype=float), np.eye(4)
    x = matrix[np.argmin(np.abs(z)), :3]
    x = x - z * (x @ z)
    x /= np.linalg.norm(x)
    matrix.T[:3, :3] = x, cross_matrix(z) @ x, z
    return matrix


def face_normals(triangles: Floats) -> Floats:
    """Return normals (faces, 3), each twice as long as its triangle's area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def pseudo_inertia(mass: float, com: Vector, tensor: Tensor) -> Floats:
    """Return J from mass [kg], centre of mass [m] and xx, xy, xz, yy, yz, zz about that centre [kg·m²]."""
    xx, xy, xz, yy, yz, zz = tensor
    half = 0.5 * (xx + yy + zz)
    centred = [(half - xx, -xy, -xz, 0), (-xy, half - yy, -yz, 0), (-xz, -yz, half - zz, 0), (0, 0, 0, mass)]
    return move_inertia(np.array(centred), transform(com))


def move_inertia(inertia: Floats, frame: Floats) -> Floats:
    """Return pseudo-inertias (..., 4, 4), given in `frame`, in the frame that `frame` is given in."""
    return frame @ inertia @ frame.T


def rotational_inertia(inertia: Floats) -> Floats:
    """Return xx, xy, xz, yy, yz, zz [kg·m²] about the origin of a pseudo-inertia's frame."""
    second_moment = inertia[:3, :3]
    return np.asarray((np.trace(second_moment) * np.eye(3) - second_moment)[_UPPER])


def mass_properties(inertia: Floats) -> dict[str, float | tuple[float, ...]]:
    """Return the `mass`, `com` and `inertia` for which `pseudo_inertia` gives this matrix."""
    mass = float(inertia[3, 3])
    com = inertia[:3, 3] / mass if mass > 0 else np.zeros(3)
    tensor = rotational_inertia(move_inertia(inertia, transform(-com)))
    return {"mass": mass, "com": as_vector(com), "inertia": tuple(tensor.tolist())}


def upright_rotation(gravity: tuple[float, float, float]) -> Floats:
    """Return the smallest rotation (3, 3) from the base frame to one whose z is against gravity."""
    z = np.array([0.0, 0.0, 1.0])
    up = -np.array(gravity) / np.linalg.norm(gravity) if any(gravity) else z
    axis = np.cross(up, z)
    sine = float(np.linalg.norm(axis))
    return rotation_about(axis / sine if sine > 1e-9 else (1, 0, 0), math.atan2(sine, up[2]))
