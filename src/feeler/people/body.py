"""The 18 segments of a body, and the flesh with which they carry the body areas.

A segment's frame has its origin at the joint nearer the pelvis (the head's, at its centre), z along the bone
and x to the front. The paper's table of offsets is not public, so these are feeler's own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats, Records
from feeler.errors import SettingError
from feeler.people.areas import BODY_AREAS

STANDARD_SPEED = 1.6
"""How fast a person is taken to approach when that is not measured [m/s]."""

STEP = 0.01
"""The period of people's motion, and of a cell's simulated controller [s]."""

SHORTEST, TALLEST = 1.0, 2.4  # m
SIDES = ("left", "right")

# Typical lengths, as parts of the stature. The neck's reaches the centre of the head.
_TRUNK = {"pelvis": 0.13, "chest": 0.158, "neck": 0.12, "head": 0.12}
_LIMBS = {
    "shoulder": 0.11,
    "upper_arm": 0.186,
    "forearm": 0.146,
    "hand": 0.108,
    "thigh": 0.245,
    "shin": 0.246,
    "foot": 0.11,
}
PROPORTIONS = _TRUNK | _LIMBS
SEGMENTS = (*_TRUNK, *(f"{side}_{limb}" for side in SIDES for limb in _LIMBS))
ANKLE_HEIGHT = 0.039


class _Patch(NamedTuple):
    """An area's flesh, a capsule along its segment's z. Sizes are parts of the stature."""

    numbers: tuple[int, ...]  # One for an area on the midline; else the left's and the right's.
    segment: str
    span: tuple[float, float]  # Of the segment's length.
    radius: float
    bearing: float  # Of the area's point on the skin: degrees from the front, outward.
    shift: tuple[float, float] = (0.0, 0.0)  # Added to the span's ends.
    outward: float = 0.0
    forward: float = 0.0


_PATCHES = (
    _Patch((1,), "head", (0, 0), 0.060, 0, shift=(0, 0.015)),
    _Patch((2, 2), "head", (0, 0), 0.060, 90, shift=(0, 0.005)),
    # The face reaches down towards the neck, since some skeletons put their head joint at the crown.
    _Patch((3, 3), "head", (-1, 0), 0.056, 50, shift=(0.095, -0.01)),
    _Patch((4, 4), "neck", (0.1, 0.6), 0.038, 140, outward=0.004),
    _Patch((5,), "neck", (0, 0.3), 0.042, 180),
    _Patch((6, 6), "shoulder", (0.2, 1), 0.042, 0),
    _Patch((7,), "pelvis", (0, 1), 0.060, 180, forward=-0.015),
    _Patch((8,), "chest", (0.1, 1), 0.065, 0, shift=(0, -0.04), forward=0.012),
    _Patch((9, 9), "chest", (0, 1), 0.068, 15, shift=(0, -0.045), outward=0.035),
    _Patch((10, 10), "pelvis", (0.5, 1), 0.068, 0, outward=0.03, forward=0.005),
    _Patch((11, 11), "pelvis", (0, 0.4), 0.068, 40, outward=0.042),
    _Patch((12, 12), "upper_arm", (0, 0.5), 0.036, 110),
    _Patch((13, 13), "upper_arm", (0.5, 1), 0.030, 180),
    _Patch((14, 14), "forearm", (0.6, 1), 0.023, 130),
    _Patch((15, 15), "forearm", (0.1, 0.6), 0.028, 130),
    _Patch((16, 16), "forearm", (0, 0.15), 0.029, 0),
    _Patch((18, 17), "hand", (0.55, 0.8), 0.028, -90),
    _Patch((20, 19), "hand", (0.55, 0.8), 0.028, 90),
    _Patch((21, 21), "hand", (0.15, 0.35), 0.034, -45),
    _Patch((23, 22), "hand", (0.1, 0.55), 0.030, -90),
    _Patch((25, 24), "hand", (0.1, 0.55), 0.030, 90),
    _Patch((26, 26), "thigh", (0, 0.7), 0.052, 0),
    _Patch((27, 27), "thigh", (0.7, 1), 0.038, 0),
    _Patch((28, 28), "shin", (0, 1), 0.030, 0),
    _Patch((29, 29), "shin", (0.1, 0.55), 0.036, 180, forward=-0.008),
    _Patch((29, 29), "foot", (-0.1, 1), 0.030, 0),  # Feet have no entry: they take the lower leg's lowest.
)


class Area(NamedTuple):
    """A body area on one side.

    Attributes:
        number: Its row in the table of limits.
        segment: An index into `SEGMENTS`.
        limit_rows: The rows of which the lowest limit applies: both hands', as handedness is not known.
    """

    number: int
    name: str
    segment: int
    limit_rows: tuple[int, ...]

    @property
    def unsided_name(self) -> str:
        """The name without "left" or "right"."""
        return self.name.removeprefix("left ").removeprefix("right ")


def _areas() -> tuple[tuple[Area, ...], Floats, Floats]:
    """Return the areas, and their start, end, point and radius per metre of stature and of their segment."""
    areas, by_stature, by_length = [], [], []
    for patch in _PATCHES:
        sides = zip(SIDES if len(patch.numbers) > 1 else ("",), patch.numbers, strict=True)
        for side, number in sides:
            name = "foot" if patch.segment == "foot" else BODY_AREAS[number - 1].name.partition(",")[0]
            on_limb = patch.segment in _LIMBS
            segment = SEGMENTS.index(f"{side}_{patch.segment}" if on_limb else patch.segment)
            rows = (28, 29) if patch.segment == "foot" else patch.numbers
            areas.append(Area(number, f"{side} {name}".strip(), segment, rows))
            # A limb's z points down, which turns its y to the right.
            outward = 1 if (side == "left") != on_limb else -1
            ends = np.array([(patch.forward, outward * patch.outward, shift) for shift in patch.shift])
            bearing = np.radians(patch.bearing)
            skin = patch.radius * np.array([np.cos(bearing), outward * np.sin(bearing), 0])
            by_stature.append([*ends.ravel(), *(ends.mean(axis=0) + skin), patch.radius])
            by_length.append([0, 0, patch.span[0], 0, 0, patch.span[1], 0, 0, sum(patch.span) / 2, 0])
    return tuple(areas), np.array(by_stature).T, np.array(by_length).T


AREAS, _BY_STATURE, _BY_LENGTH = _areas()
AREA_SLOTS = len(AREAS)  # The kernels take them eight at a time.
_CARRIERS = np.array([area.segment for area in AREAS])

BODY = np.dtype(
    [("segment", "i8", AREA_SLOTS), ("radius", "f8", AREA_SLOTS)]
    + [(name, "f8", (3, AREA_SLOTS)) for name in ("start", "end", "point")]
)
"""Each area's capsule and its point on the skin, in its segment's frame [m]."""

SEGMENT = np.dtype(
    [("rotation", "f8", (3, 3))]
    + [(name, "f8", 3) for name in ("position", "velocity", "spin")]
    + [("slack", "f8"), ("lost", "f8")]
)
"""A segment's state in the robot's base frame.

It may be up to `slack` [m] from where it is shown. Where `lost` is 1, its speed is not measured.
"""


class Body:
    """One person's build.

    Args:
        stature: [m]. It sets the flesh, and the length of each bone that is not given.
        lengths: (18,) of `SEGMENTS`, from joint to joint [m].
    """

    def __init__(self, stature: float, lengths: ArrayLike | None = None) -> None:
        if not SHORTEST <= stature <= TALLEST:
            raise SettingError(f"the stature is {stature:g} m. Give {SHORTEST:g} to {TALLEST:g} m.")
        self.stature = float(stature)
        self.lengths = typical_lengths(stature) if lengths is None else np.array(lengths, dtype=float)
        if self.lengths.shape != (len(SEGMENTS),) or not ((self.lengths >= 0) & (self.lengths < 2)).all():
            raise SettingError(f"lengths must be {len(SEGMENTS)} numbers, each from 0 to 2 m.")
        sizes = stature * _BY_STATURE + self.lengths[_CARRIERS] * _BY_LENGTH
        self.packed: Records = np.array([(_CARRIERS, sizes[9], sizes[0:3], sizes[3:6], sizes[6:9])], BODY)


def typical_lengths(stature: float) -> Floats:
    """Return the lengths (18,) [m] of `SEGMENTS` in a typical body."""
    return np.array([stature * part for part in (*_TRUNK.values(), *_LIMBS.values(), *_LIMBS.values())])


@dataclass(frozen=True, eq=False)
class Pose:
    """A person at one moment, or at several along a first axis, in the robot's base frame.

    Attributes:
        segments: (18,) or (moments, 18) records of `SEGMENT`.
    """

    body: Body
    segments: Records

    @classmethod
    def from_segments(
        cls,
        body: Body,
        positions: ArrayLike,
        rotations: ArrayLike,
        velocities: ArrayLike | None = None,
        spins: ArrayLike | None = None,
    ) -> "Pose":
        """Return the pose with these states of `SEGMENTS`.

        A segment whose velocity or spin is not given, or is NaN, is taken to approach at 1.6 m/s. One whose
        position or rotation is NaN could be anywhere, and stops the arm.

        Args:
            body: The person's build.
            positions: (18, 3) [m].
            rotations: (18, 3, 3), from each segment's frame to the base frame.
            velocities: (18, 3) [m/s].
            spins: (18, 3) [rad/s], in the base frame.

        Raises:
            SettingError: A shape is wrong, the positions are not in metres, or a rotation is none.
        """
        segments = np.zeros(len(SEGMENTS), SEGMENT)
        given = {"position": positions, "rotation": rotations, "velocity": velocities, "spin": spins}
        for name, values in given.items():
            if values is not None and np.shape(values) != segments[name].shape:
                raise SettingError(f"each {name} is needed, in the shape {segments[name].shape}.")
            segments[name] = np.nan if values is None else values
        _check_segments(body, segments)
        lost = ~np.isfinite([segments["velocity"], segments["spin"]]).all(axis=(0, 2))
        segments["velocity"][lost] = segments["spin"][lost] = 0.0
        segments["lost"] = lost
        return cls(body, segments)

    @property
    def points(self) -> Floats:
        """Each area's point on the skin (..., 48, 3) [m]: r + R·r_k (Eq. 5)."""
        return np.asarray(self.segments["position"][..., _CARRIERS, :] + self._levers("point"))

    @property
    def velocities(self) -> Floats:
        """Those points' velocities (..., 48, 3) [m/s]: v + ω × (R·r_k), which corrects Eq. 6."""
        turning = np.cross(self.segments["spin"][..., _CARRIERS, :], self._levers("point"))
        return np.asarray(self.segments["velocity"][..., _CARRIERS, :] + turning)

    @property
    def capsules(self) -> tuple[Floats, Floats]:
        """The ends (..., 48, 2, 3) and radii (48,) of the areas' flesh [m]."""
        levers = np.stack([self._levers("start"), self._levers("end")], axis=-2)
        return self.segments["position"][..., _CARRIERS, None, :] + levers, self.body.packed["radius"][0]

    def _levers(self, name: str) -> Floats:
        rotations = self.segments["rotation"][..., _CARRIERS, :, :]
        return np.asarray(np.einsum("...aij,ja->...ai", rotations, self.body.packed[name][0]))


def _check_segments(body: Body, segments: Records) -> None:
    """Refuse what would put a person far away, or shrink them, and so permit full speed."""
    seen = segments["position"][np.isfinite(segments["position"]).all(axis=1)]
    size = float(np.ptp(seen, axis=0).max()) if len(seen) else 0.0
    if size > 2 * body.stature:
        raise SettingError(
            f"the segments are {size:.4g} m apart, in a person of {body.stature:g} m. Give their positions "
            "in metres, not millimetres or centimetres."
        )
    rotations = segments["rotation"][np.isfinite(segments["rotation"]).all(axis=(1, 2))]
    if np.abs(rotations @ rotations.mT - np.eye(3)).max(initial=0.0) > 0.1:
        raise SettingError("each rotation must be a matrix of three unit axes at right angles, or NaN.")
