"""From a mesh file's loose triangles to a small surface that faces outward. Imports trimesh."""

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from feeler.arrays import Flags, Floats, Ints

FACE_COUNTS = (2000, 4000, 8000)
TOLERANCE = 0.003  # m

_WELD = 1e-6  # m
_PROBES = 3000
_RAYS = 12


def weld(triangles: Floats) -> tuple[Floats, Ints]:
    """Return the shared vertices and the faces of triangles (faces, 3, 3), less repeated and empty ones."""
    corners = triangles.reshape(-1, 3)
    first, number = trimesh.grouping.unique_rows(np.round(corners / _WELD).astype(np.int64))
    vertices, faces = corners[first], number.reshape(-1, 3)
    faces = faces[np.sort(trimesh.grouping.unique_rows(np.sort(faces, axis=1))[0])]
    faces = faces[np.linalg.norm(_normals(vertices[faces]), axis=1) > 0]
    used, faces = np.unique(faces, return_inverse=True)
    return vertices[used], faces.reshape(-1, 3)


def reduce(vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
    """Return the surface with the fewest of `FACE_COUNTS` faces that stays within `TOLERANCE` of this one.

    Raises:
        ValueError: None does.
    """
    if len(faces) <= FACE_COUNTS[0]:
        return vertices, faces
    from fast_simplification import simplify

    whole = _Probed(vertices[faces])
    for count in FACE_COUNTS:
        if len(faces) <= count:
            return vertices, faces
        # The simplifier's thresholds are absolute, and suit coordinates of about one.
        size = np.ptp(vertices, axis=0).max()
        points, kept = simplify(vertices / size, faces, target_count=count)
        triangles = size * points[kept]
        if 0 < len(triangles) <= count:
            part = _Probed(triangles)
            if max(whole.distance_to(part), part.distance_to(whole)) <= TOLERANCE:
                return weld(triangles)
    raise ValueError(
        f"it has {len(faces)} faces, and {FACE_COUNTS[-1]} cannot follow them within {TOLERANCE * 1e3:g} mm"
    )


class _Probed:
    """A surface with points strewn over it, for measuring how far it lies from another."""

    def __init__(self, triangles: Floats) -> None:
        random = np.random.default_rng(0)
        areas = np.linalg.norm(_normals(triangles), axis=1)
        self.triangles = triangles
        self.faces = random.choice(len(triangles), 15 * _PROBES, p=areas / areas.sum())
        weights = random.dirichlet(np.ones(3), len(self.faces))
        self.points = np.einsum("ij,ijk->ik", weights, triangles[self.faces])
        self.tree = KDTree(self.points, balanced_tree=False)

    def distance_to(self, other: "_Probed") -> float:
        """Return the greatest distance [m] of this surface's probes from the other; it errs upward."""
        points = self.points[:_PROBES]
        gaps, near = other.tree.query(points, k=8)
        repeated = np.repeat(points, 8, axis=0)
        with np.errstate(all="ignore"):
            nearest = trimesh.triangles.closest_point(other.triangles[other.faces[near.ravel()]], repeated)
        exact = np.linalg.norm(nearest - repeated, axis=1).reshape(gaps.shape)
        return float(np.fmin(gaps, exact).min(axis=1).max())


def face_outward(vertices: Floats, faces: Ints) -> Ints:
    """Return the faces, wound counter-clockwise as seen from outside.

    Neighbours are made to agree. A closed piece then gets a positive volume. An open one faces the side from
    which more rays escape, or else the way that most of it did.
    """
    piece, turned, loose = _agree(faces)
    faces = np.where(turned[:, None], faces[:, ::-1], faces)
    triangles = vertices[faces] - vertices.mean(axis=0)
    normals = _normals(triangles)
    areas = np.linalg.norm(normals, axis=1)
    votes = np.bincount(piece, np.einsum("ij,ij->i", triangles[:, 0], normals))
    for label in np.unique(piece[loose]):
        members = np.flatnonzero(piece == label)
        probes = members[np.argsort(areas[members])[-_RAYS:]]
        seen = areas[probes] @ _open_side(triangles, normals, probes)
        votes[label] = seen or areas[members] @ np.where(turned[members], -1, 1)
    return np.where(votes[piece, None] < 0, faces[:, ::-1], faces)


def _agree(faces: Ints) -> tuple[Ints, Flags, Flags]:
    """Return each face's piece, whether to turn it to agree with that piece, and whether it is at a rim."""
    count = len(faces)
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    pairs = trimesh.grouping.group_rows(np.sort([start, end], axis=0).T, require_count=2).reshape(-1, 2)
    first, second = pairs.T // 3
    clash = start[pairs[:, 0]] == start[pairs[:, 1]]
    # Each face is a node twice, as it is and turned. Nodes that agree are joined.
    rows, columns = np.r_[first, first + count], np.r_[second + count * clash, second + count * ~clash]
    graph = coo_array((np.ones(len(rows)), (rows, columns)), shape=(2 * count, 2 * count))
    as_is, turned = connected_components(graph, directed=False)[1].reshape(2, count)
    return np.minimum(as_is, turned), turned < as_is, np.bincount(pairs.ravel() // 3, minlength=count) < 3


def _open_side(triangles: Floats, normals: Floats, probes: Ints) -> Ints:
    """Return 1 for each of the faces `probes` whose normal escapes only forward, −1 only backward, else 0."""
    origins, directions = triangles[probes].mean(axis=1), normals[probes]
    # A line passes through a triangle when it passes all three edges on the same hand (Plücker's test).
    following = np.roll(triangles, -1, axis=1)
    hands = (
        np.cross(triangles, following) @ directions.T
        + (following - triangles) @ np.cross(origins, directions).T
    )
    crossed = (hands >= 0).all(axis=1) | (hands <= 0).all(axis=1)
    crossed[probes, np.arange(len(probes))] = False
    heights = np.einsum("ij,ij->i", normals, triangles[:, 0])[:, None] - normals @ origins.T
    ahead = heights * (normals @ directions.T)
    return np.asarray(
        (crossed & (ahead < 0)).any(axis=0).astype(np.int64) - (crossed & (ahead > 0)).any(axis=0)
    )


def _normals(triangles: Floats) -> Floats:
    """Return normals (faces, 3), each twice as long as its triangle's area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
