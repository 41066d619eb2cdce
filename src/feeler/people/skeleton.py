"""From keypoints to the 18 segments, with a cautious stand-in for each keypoint that is missing."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from feeler.arrays import Floats, Records
from feeler.people.body import PROPORTIONS, SEGMENT, SEGMENTS, SIDES, Body, typical_lengths
from feeler.people.keypoints import BONES, middle

# How far a part that is never seen may be from its stand-in, as parts of the stature.
_UNSEEN = {"head": 0.12, "shoulder": 0.06, "knee": 0.10, "ankle": 0.17, "hand": 0.07, "toe": 0.05}
_HALF_HIPS = 0.05
_FOLDED = 1e-3  # m; the length given to a bone whose direction is not known.
_NEXT, _LAST = np.array([(1, 2, 0), (2, 0, 1)])

_ENDS = {
    "pelvis": ("pelvis", "spine"),
    "chest": ("spine", "neck"),
    "neck": ("neck", "head"),
    "head": ("neck", "head"),
} | {f"{side}_shoulder": ("neck", f"{side}_shoulder") for side in SIDES}
_ENDS |= {f"{end.partition('_')[0]}_{bone}": (start, end) for end, (start, bone) in BONES.items()}


class Skeleton(NamedTuple):
    """A person's build and motion, with no velocities yet.

    Attributes:
        segments: (frames, 18) records of `SEGMENT`.
        unseen: The keypoints that got a stand-in and count as lost.
    """

    body: Body
    segments: Records
    unseen: tuple[str, ...]


def build_skeleton(
    seen: Mapping[str, Floats],
    lost: Mapping[str, Floats],
    stature: float,
    up: Floats,
    fronts: Mapping[str, Floats] | None = None,
) -> Skeleton:
    """Return the segments that keypoints span.

    Args:
        seen: (frames, 3) for each keypoint, with no NaN [m].
        lost: (frames,) for each, how far it may be from there [m].
        stature: [m].
        up: A unit vector against gravity.
        fronts: (frames, 3), the x axis of those segments whose roll is measured.
    """
    points, slack = dict(seen), dict(lost)
    unseen = _complete_trunk(points, slack, stature, up) + _complete_limbs(points, slack, stature, up)
    segments = np.zeros((len(points["pelvis"]), len(SEGMENTS)), SEGMENT)
    rotations, lengths = _rotations(points, up, fronts or {}), typical_lengths(stature)
    for place, name in enumerate(SEGMENTS):
        start, end = _ENDS[name]
        segment = segments[:, place]
        segment["position"], segment["rotation"] = points[end if name == "head" else start], rotations[name]
        segment["slack"] = np.maximum(slack[start], slack[end])
        segment["lost"] = segment["slack"] > 0
        if not name.endswith(("hand", "foot")):
            lengths[place] = np.median(np.linalg.norm(points[end] - points[start], axis=1))
        elif end not in seen:
            # It moves with its wrist or ankle, and only its direction is a guess.
            segment["slack"] += stature * _UNSEEN[end.partition("_")[2]]
    return Skeleton(Body(stature, lengths), segments, tuple(unseen))


def _complete_trunk(
    points: dict[str, Floats], slack: dict[str, Floats], stature: float, up: Floats
) -> list[str]:
    def between(name: str, pair: str) -> None:
        points[name], slack[name] = (
            middle(points, pair, name),
            np.maximum(*(slack[f"{s}_{pair}"] for s in SIDES)),
        )

    if "neck" not in points:
        between("neck", "shoulder")
    has_hips = {"left_hip", "right_hip"} <= points.keys()
    pair = "hip" if has_hips else "shoulder"
    left = _unit(points[f"left_{pair}"] - points[f"right_{pair}"], np.roll(up, 1))
    if not has_hips:
        # A tracker of the upper body often has its root at the waist, well above the hips.
        trunk = np.median(np.linalg.norm(points["neck"] - points["pelvis"], axis=1))
        drop = max(0.0, stature * (PROPORTIONS["pelvis"] + PROPORTIONS["chest"]) - trunk)
        if drop > 0.05 * stature and "spine" not in points:
            points["spine"], slack["spine"] = points["pelvis"], slack["pelvis"]
        level = _across(left, up)
        for side, sign in zip(SIDES, (1, -1), strict=True):
            points.setdefault(
                f"{side}_hip", points["pelvis"] - drop * up + sign * _HALF_HIPS * stature * level
            )
            slack.setdefault(f"{side}_hip", slack["pelvis"])
    between("pelvis", "hip")
    points.setdefault("spine", 0.55 * points["pelvis"] + 0.45 * points["neck"])
    slack.setdefault("spine", np.maximum(slack["pelvis"], slack["neck"]))
    guesses = {
        "head": PROPORTIONS["neck"] * _unit(points["neck"] - points["spine"], up),
        "left_shoulder": PROPORTIONS["shoulder"] * left,
        "right_shoulder": -PROPORTIONS["shoulder"] * left,
    }
    unseen = [name for name in guesses if name not in points]
    for name in unseen:
        points[name] = points["neck"] + stature * guesses[name]
        slack[name] = slack["neck"] + stature * _UNSEEN[name.rpartition("_")[2]]
    return unseen


def _complete_limbs(
    points: dict[str, Floats], slack: dict[str, Floats], stature: float, up: Floats
) -> list[str]:
    unseen = []
    for name, (parent, bone) in BONES.items():
        side, _, joint = name.partition("_")
        length = stature * PROPORTIONS[bone]
        if name in points:
            # However long it is lost, it stays on its bone.
            apart = np.linalg.norm(points[name] - points[parent], axis=1)
            slack[name] = np.minimum(slack[name], slack[parent] + apart + 1.2 * length)
            continue
        slack[name] = slack[parent]
        if joint == "hand":
            points[name] = points[parent] + length * _unit(points[parent] - points[f"{side}_elbow"], -up)
        elif joint == "toe":
            points[name] = points[parent] + _cross(points["left_hip"] - points["right_hip"], up)
        elif joint in ("knee", "ankle"):
            points[name] = points[parent] - length * up
            slack[name] = slack[f"{side}_hip"] + stature * _UNSEEN[joint]
            unseen.append(name)
        else:
            # An arm could point anywhere, so it is folded into its last known joint and given its whole
            # reach.
            points[name] = points[parent] - _FOLDED * up
            slack[name] = slack[parent] + length + (joint == "wrist") * stature * PROPORTIONS["hand"]
            unseen.append(name)
    return unseen


def _rotations(points: Mapping[str, Floats], up: Floats, fronts: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return each segment's rotation (frames, 3, 3). A roll that is not given follows the parent's."""
    frames: dict[str, Floats] = {}

    def bone(name: str, fallback: Floats) -> Floats:
        return _unit(points[_ENDS[name][1]] - points[_ENDS[name][0]], fallback)

    def store(name: str, z: Floats, front: Floats) -> None:
        x = _across(fronts.get(name, front), z)
        frames[name] = np.stack([x, _cross(z, x), z], axis=-1)

    def swing(name: str, parent: str, rest: tuple[float, float, float] = (0, 0, 1)) -> None:
        """Turn the parent's front by the shortest way from `rest`, the middle of the bone's range."""
        start = frames[parent] @ (np.array(rest) / np.linalg.norm(rest))
        front, z = _across(frames[parent][..., 0], start), bone(name, start)
        store(name, z, front - _dot(z, front) / np.maximum(1 + _dot(z, start), 1e-6) * (z + start))

    for name, pair in (("pelvis", "hip"), ("chest", "shoulder")):
        z = bone(name, up)
        store(name, z, _cross(points[f"left_{pair}"] - points[f"right_{pair}"], z))
    swing("neck", "chest")
    swing("head", "neck")
    for side, sign in zip(SIDES, (1, -1), strict=True):
        swing(f"{side}_shoulder", "chest", (0, sign, 0))
        swing(f"{side}_upper_arm", "chest", (0.5, 0.5 * sign, -0.7))
        swing(f"{side}_thigh", "pelvis", (0.5, 0, -1))
        for name, parent in (
            ("forearm", "upper_arm"),
            ("hand", "forearm"),
            ("shin", "thigh"),
            ("foot", "shin"),
        ):
            swing(f"{side}_{name}", f"{side}_{parent}")
    return frames


def add_velocities(segments: Records, changes: Floats, turns: Floats) -> None:
    """Fill `velocity` and `spin` from the rates of change of `position` and of `rotation`."""
    skew = turns @ segments["rotation"].mT
    segments["velocity"] = changes
    segments["spin"] = (skew[..., (2, 0, 1), (1, 2, 0)] - skew[..., (1, 2, 0), (2, 0, 1)]) / 2


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.vecdot(a, b)[..., None])


def _cross(a: Floats, b: Floats) -> Floats:
    """Return a × b. For the one frame of a live pose, `np.cross` takes many times as long."""
    # Not `take`, which lets go of the interpreter so often and so briefly that no other thread gets it.
    return np.asarray(a[..., _NEXT] * b[..., _LAST] - a[..., _LAST] * b[..., _NEXT])


def _unit(vectors: Floats, fallback: Floats) -> Floats:
    lengths = np.sqrt(_dot(vectors, vectors))
    return np.where(lengths > 1e-9, vectors / np.maximum(lengths, 1e-9), fallback)


def _across(vectors: Floats, axis: Floats) -> Floats:
    """Return unit vectors at right angles to a unit `axis`, as near to `vectors` as can be."""
    across = vectors - _dot(vectors, axis) * axis
    if (lengths := np.sqrt(_dot(across, across))).min() > 1e-9:
        return np.asarray(across / lengths)
    spare = np.eye(3)[np.abs(axis).argmin(axis=-1)]
    return _unit(across, _unit(spare - _dot(spare, axis) * axis, spare))
