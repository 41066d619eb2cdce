"""Keypoints, the form that every source of motion is brought to, and the many names that they go by."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from feeler.arrays import Floats
from feeler.errors import CellError
from feeler.logs.damage import listing
from feeler.logs.log import Finding
from feeler.people.body import SIDES

# A skeleton names a joint after the bone that starts there. The first name that is present wins, which is how
# "shoulder" is the upper arm only where nothing else is, as in Xsens.
_TRUNK_NAMES = {
    "pelvis": ("pelvis", "hips", "hip", "midhip", "spinebase"),
    "spine": ("spine", "spinemid", "chest"),
    "neck": ("neck", "spineshoulder"),
    "head": ("head",),
}
_LIMB_NAMES = {
    "shoulder": ("upperarm", "uparm", "uarm", "arm", "shldr", "shldrbend", "humerus", "shoulder"),
    "elbow": ("forearm", "lowerarm", "lowarm", "farm", "forearmbend", "elbow"),
    "wrist": ("wrist", "hand"),
    "hand": ("handtip", "index", "hand"),
    "hip": ("upleg", "upperleg", "thigh", "thighbend", "femur", "hip"),
    "knee": ("lowerleg", "lowleg", "shin", "calf", "tibia", "knee", "leg"),
    "ankle": ("ankle", "foot"),
    "toe": ("toebase", "toe", "toes", "footindex", "bigtoe", "foot"),
}
KEYPOINTS = (*_TRUNK_NAMES, *(f"{side}_{name}" for side in SIDES for name in _LIMB_NAMES))

BONES = {
    f"{side}_{end}": (f"{side}_{start}", segment)
    for side in SIDES
    for start, end, segment in (
        ("shoulder", "elbow", "upper_arm"),
        ("elbow", "wrist", "forearm"),
        ("wrist", "hand", "hand"),
        ("hip", "knee", "thigh"),
        ("knee", "ankle", "shin"),
        ("ankle", "toe", "foot"),
    )
}
"""For each keypoint of a limb, parents first: the keypoint it hangs from, and the bone between them."""

LENGTH_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}

# OptiTrack runs the side into the next capital, as in LUArm and RFArm.
_WORDS = re.compile(r"[LR](?=[UF](?i:arm))|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SIDE_WORDS = {"l": "left", "left": "left", "r": "right", "right": "right"}


@dataclass(frozen=True, eq=False)
class Recording:
    """Keypoints over time, in a file's own frame and unit.

    Attributes:
        t: (frames,), rising from 0 [s].
        points: (frames, 3) for those of `KEYPOINTS` that the file has; NaN where one is not seen.
        fronts: (frames, 3), the x axis of those segments whose roll the file gives.
        unit: Metres per file unit, if the file says.
    """

    t: Floats
    points: Mapping[str, Floats]
    fronts: Mapping[str, Floats] = field(default_factory=dict)
    unit: float | None = None
    findings: tuple[Finding, ...] = ()

    def starting_at(self, frame: int) -> "Recording":
        """Return the recording without the frames before this one."""
        return replace(
            self,
            t=self.t[frame:] - self.t[frame],
            points={name: values[frame:] for name, values in self.points.items()},
            fronts={name: values[frame:] for name, values in self.fronts.items()},
        )

    def length(self, start: str, end: str) -> float | None:
        """Return the usual distance between two keypoints; None if they are never seen together."""
        if start not in self.points or end not in self.points:
            return None
        distances = np.linalg.norm(self.points[end] - self.points[start], axis=-1)
        seen = distances[np.isfinite(distances)]
        return float(np.median(seen)) if len(seen) else None


def middle(points: Mapping[str, Floats], name: str, fallback: str) -> Floats:
    """Return the point between the left and right `name`, or else the keypoint `fallback`."""
    if f"left_{name}" in points and f"right_{name}" in points:
        return (points[f"left_{name}"] + points[f"right_{name}"]) / 2
    return points[fallback]


def without_lost(point: Floats, name: str) -> Floats:
    """Return a tracked point (frames, 3) with NaN wherever it is lost."""
    lost = np.asarray(~(np.abs(point) < 1e12).all(axis=1))
    # Many trackers write three zeros for a lost point. A pelvis may really start at the origin.
    if name.lower() not in ("pelvis", "hips", "hip"):
        lost |= ~point.any(axis=1)
    return np.where(lost[:, None], np.nan, point)


def match_names(
    names: Sequence[str], given: Mapping[str, Sequence[str]] | None, source: object
) -> dict[str, list[int]]:
    """Return, for each keypoint that a file has, the places among `names` whose mean it is.

    Args:
        names: The file's joints or markers.
        given: The user's map from keypoints to names, which goes before the known conventions.
        source: The file, for messages.
    """
    places = {
        keypoint: [_place(name, names, source) for name in own] for keypoint, own in (given or {}).items()
    }
    bare = [name.rpartition(":")[2] for name in names]
    prefix = "".join(
        column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*bare, strict=False))
    )
    known: dict[tuple[str, str], list[int]] = {}
    for place, name in enumerate(bare):
        words = [
            word.lower() for word in _WORDS.findall(name.removeprefix(prefix) if len(prefix) > 2 else name)
        ]
        side = next((_SIDE_WORDS[word] for word in words if word in _SIDE_WORDS), "")
        known.setdefault((side, "".join(word for word in words if word not in _SIDE_WORDS)), []).append(place)
    for side in ("", *SIDES):
        for keypoint, synonyms in (_LIMB_NAMES if side else _TRUNK_NAMES).items():
            taken = [place for own in places.values() for place in own]
            found = [known[side, name] for name in synonyms if (side, name) in known]
            found = [own for own in found if own[0] not in taken]
            keypoint = f"{side}_{keypoint}" if side else keypoint
            if found and keypoint not in places:
                if len(found[0]) > 1:
                    raise CellError(
                        f"{source}: {listing(names[place] for place in found[0])} could each be the "
                        f"{keypoint}. Save one person to a file, or choose in the person's `map`."
                    )
                places[keypoint] = found[0]
    face = [*known.get(("left", "ear"), ()), *known.get(("right", "ear"), ())]
    if face := face if len(face) == 2 else known.get(("", "nose"), [])[:1]:
        places.setdefault("head", face)
    if lacking := lacking_trunk(places):
        raise CellError(
            f"{source}: among {listing(names, 30)}, none is known as {lacking}. "
            'Name them in the person\'s `map`, such as map = { left_hip = "LASI" }.'
        )
    return places


def lacking_trunk(keypoints: Iterable[str]) -> str | None:
    """Return what these keypoints lack to place and turn a trunk, or None."""
    have = set(keypoints)
    hips, shoulders = ({f"left_{name}", f"right_{name}"} <= have for name in ("hip", "shoulder"))
    if not (hips or "pelvis" in have):
        return "the pelvis, or left_hip and right_hip"
    if not (shoulders or (hips and "neck" in have)):
        return "left_shoulder and right_shoulder, or the neck and both hips"
    return None


def _place(name: str, names: Sequence[str], source: object) -> int:
    def plain(text: str) -> str:
        return re.sub(r"[\s.\-_]+", "_", text.strip().lower())

    found = [
        place for place, own in enumerate(names) if plain(name) in (plain(own), plain(own.rpartition(":")[2]))
    ]
    if len(found) != 1:
        raise CellError(
            f"{source}: has {'several' if found else 'no'} '{listing([name])}', which the person's `map` "
            f"names. Choose from {listing(names, 60)}."
        )
    return found[0]
