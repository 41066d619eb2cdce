"""What a motion file does not say: its unit, which way is up, and how tall the person is."""

import math
from dataclasses import dataclass, replace

import numpy as np

from feeler.arrays import Floats
from feeler.errors import CellError
from feeler.logs.log import Finding
from feeler.people.body import PROPORTIONS, SHORTEST, SIDES, TALLEST
from feeler.people.keypoints import BONES, Recording, middle

# Metres, decimetres, centimetres, millimetres, feet, inches, and the unit of CMU's database.
_UNITS = (1.0, 0.1, 0.01, 0.001, 0.3048, 0.0254, 0.0254 / 0.45)
_ADULTS = (1.35, 2.15)  # m
_SUSPICIOUS, _IMPOSSIBLE = 1.15, 1.45  # Ratios between a given stature and the skeleton's.
_PINNED = 0.005  # m; the pelvis of a person who stands sways by more.
_ON_THE_SPOT = 0.3  # m
_STEP_LENGTH = 0.15  # m
_STRIDE_STEPS = 10  # Frames over which a foot's travel is taken, so that noise does not add up.


@dataclass(frozen=True)
class Scale:
    """How a person's motion was sized and turned.

    Attributes:
        stature: [m].
        unit: Metres per file unit; None for generated motion.
        up: The file's axis that points up, such as "y" or "-z".
    """

    stature: float
    stature_from: str
    unit: float | None = None
    unit_from: str | None = None
    up: str | None = None


def find_scale(
    recording: Recording, unit: float | None, stature: float | None, place: str, source: str
) -> tuple[Scale, tuple[Finding, ...]]:
    """Return the unit and the stature, from those that the user gave and the lengths of the bones."""
    legs = _stature_by(recording, ("knee", "ankle"))
    if legs is None and stature is None:
        raise CellError(
            f"{place}.stature' is missing, and {source} has no legs to infer it from. Add it [m]."
        )
    size = legs or _stature_by(recording, ("elbow", "wrist")) or _stature_by_trunk(recording)
    if not size > 0:
        raise CellError(f"{source}: its joints all lie in one place. Check the export.")
    if recording.unit is not None and unit is not None:
        raise CellError(f"{place}.unit' is given, but {source} states its own. Remove it.")
    if known := unit or recording.unit:
        unit, unit_from = known, "given" if unit else "stated in the file"
    else:
        unit = min(_UNITS, key=lambda own: abs(math.log(own * size / (stature or 1.7))))
        unit_from = "inferred from limb lengths"
        if stature is not None and _ratio(unit * size, stature) > 1.25:
            unit, unit_from = stature / size, "fitted to the stature"
        elif stature is None and not _ADULTS[0] <= unit * size <= _ADULTS[1]:
            raise CellError(
                f"{place}.unit' is missing, and in no usual unit is the person in {source} an adult "
                f"({size:.4g} units tall). Add `unit` or `stature`."
            )
    measured = unit * size
    if stature is None:
        if not SHORTEST <= measured <= TALLEST:
            raise CellError(
                f"{place}.unit': it makes the person in {source} {measured:.3g} m tall. Correct it."
            )
        return Scale(round(measured, 3), "inferred from the legs", unit, unit_from), ()
    mismatch = f"the limbs in {source} fit a stature of {measured:.3g} m, not {stature:g} m"
    if _ratio(measured, stature) > _IMPOSSIBLE:
        raise CellError(f"{place}.stature': {mismatch}. Correct it, or `unit`.")
    finding = Finding(
        "stature_mismatch", f"{mismatch}. The bones are kept as recorded; check `stature` and `unit`."
    )
    return Scale(stature, "given", unit, unit_from), (finding,) * (_ratio(measured, stature) > _SUSPICIOUS)


def _ratio(first: float, second: float) -> float:
    return max(first / second, second / first)


def _stature_by(recording: Recording, joints: tuple[str, str]) -> float | None:
    estimates = []
    for side in SIDES:
        bones = {name: BONES[name] for name in (f"{side}_{joint}" for joint in joints)}
        lengths = [recording.length(parent, name) or 0.0 for name, (parent, _) in bones.items()]
        if all(lengths):
            estimates.append(sum(lengths) / sum(PROPORTIONS[bone] for _, bone in bones.values()))
    return sum(estimates) / len(estimates) if estimates else None


def _trunk(recording: Recording) -> Floats:
    return middle(recording.points, "shoulder", "neck") - middle(recording.points, "hip", "pelvis")


def _stature_by_trunk(recording: Recording) -> float:
    trunk = _trunk(recording)
    length = replace(recording, points={"low": 0 * trunk, "high": trunk}).length("low", "high")
    return (length or 0.0) / (PROPORTIONS["pelvis"] + PROPORTIONS["chest"])


def axis_vector(name: str) -> Floats:
    """Return the unit vector of an axis such as "y" or "-z"."""
    return np.asarray(np.eye(3)["xyz".index(name[-1])] * (-1 if name[0] == "-" else 1))


def find_up(recording: Recording, place: str, source: str) -> str:
    """Return the file's axis along which the body stands."""
    points, body = recording.points, _trunk(recording)
    for side in SIDES:
        if {f"{side}_hip", f"{side}_ankle"} <= points.keys():
            body = body + np.nan_to_num(points[f"{side}_hip"] - points[f"{side}_ankle"])
    lengths = np.linalg.norm(body, axis=1, keepdims=True)
    cosines = (np.hstack([body, -body]) / np.maximum(lengths, 1e-12))[np.isfinite(lengths[:, 0])]
    # Someone who bends over their work for most of a recording still straightens up in the rest.
    straightest = np.percentile(cosines, 90, axis=0)
    scores = straightest + 0.25 * cosines.mean(axis=0)
    second, best = np.argsort(scores)[-2:]
    if straightest[best] < 0.85 or scores[best] - scores[second] < 0.05:
        raise CellError(f"{place}.up' is missing, and {source} does not show which axis is up. Add it.")
    return "-" * int(best // 3) + "xyz"[best % 3]


def check_travel(recording: Recording, source: str) -> tuple[Finding, ...]:
    """Refuse or doubt a recording in metres, with z up, whose points are given relative to the pelvis.

    Many pose estimators give them so. Such a person never comes nearer, wherever they really went.
    """

    def span(points: Floats) -> float:
        return float(np.ptp(points[:, :2], axis=0).max())

    points = recording.points
    pelvis = min(
        span(middle(points, "hip", "pelvis")), span(points["pelvis"]) if "pelvis" in points else np.inf
    )
    ankles = [points[name] for name in ("left_ankle", "right_ankle") if name in points]
    remedy = "If it is centred on the hips, export it in the room's frame."
    if len(ankles) == 2 and pelvis < _ON_THE_SPOT:
        # In a real walk one foot always stands, but here both slide.
        stride = min(len(recording.t) - 1, _STRIDE_STEPS) or 1
        slides = [np.linalg.norm(np.diff(ankle[::stride, :2], axis=0), axis=1) for ankle in ankles]
        if min(map(span, ankles)) > _STEP_LENGTH and np.minimum(*slides).sum() > _ON_THE_SPOT + 2 * pelvis:
            raise CellError(f"{source}: the legs walk, but the pelvis stays on one spot. {remedy}")
    if pelvis < _PINNED and max(map(span, points.values())) > 10 * _PINNED:
        message = (
            f"{source}: the pelvis never moves while the limbs do, so the person never comes nearer. {remedy}"
        )
        return (Finding("hip_centred", message),)
    return ()


def check_posture(recording: Recording, source: str) -> tuple[Finding, ...]:
    """Refuse or doubt a recording in metres, with z up, that is upside down or mirrored."""
    points, trunk = recording.points, _trunk(recording)
    length = np.linalg.norm(trunk, axis=1)
    if (trunk[:, 2] < 0.2 * length).all():
        raise CellError(f"{source}: the person never stands upright. Check `up`, or `in_base_frame`.")
    pair = "hip" if {"left_hip", "right_hip"} <= points.keys() else "shoulder"
    front = np.cross(points[f"left_{pair}"] - points[f"right_{pair}"], (0, 0, 1))
    front /= np.maximum(np.linalg.norm(front, axis=1, keepdims=True), 1e-9)
    feet = [side for side in SIDES if {f"{side}_toe", f"{side}_ankle"} <= points.keys()]
    if sum(np.vecdot(points[f"{side}_toe"] - points[f"{side}_ankle"], front).mean() for side in feet) < -0.05:
        raise CellError(
            f"{source}: by its left and right, the toes point backward. Its axes are left-handed or its "
            "sides are swapped: negate one axis, or swap the sides in `map`."
        )
    if (leaning := (np.vecdot(trunk, front) < -0.6 * length).mean()) > 0.05:
        message = (
            f"{source}: by its left and right, the trunk leans far backward for {leaning:.0%} of the time. "
            "Its sides may be swapped or its rotations inverted: check the playback in the report."
        )
        return (Finding("leans_backward", message),)
    return ()
