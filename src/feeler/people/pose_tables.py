"""Motion in a table: keypoints, segment poses, or the markers of a TRC file or a Vicon export."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from feeler.arrays import Floats
from feeler.errors import CellError
from feeler.logs.kinds import kind_of
from feeler.logs.log import Finding
from feeler.logs.sheets import SECONDS, Numbers, Sheet, open_sheet, split_heading
from feeler.logs.text_format import TextFormat, open_text, split
from feeler.people.body import SEGMENTS, SIDES
from feeler.people.c3d import read_c3d
from feeler.people.keypoints import LENGTH_UNITS, Recording, match_names, without_lost

_ROUNDED_TIME = 0.011  # [s]
_QUATERNION = ("qw", "qx", "qy", "qz")
_COORDINATE = re.compile(r"(.+?)[\s._\-]+[xX]\s*([\[(].*)?")


def read_pose_table(path: Path, names: Mapping[str, Sequence[str]] | None = None) -> Recording:
    """Return the keypoints of a table or a C3D file, in its own frame. `names` is the user's map."""
    if (kind := path.is_file() and kind_of(path, CellError)) == "c3d":
        return read_c3d(path, names)
    sheet, rate = _trc_sheet(path) if kind == "trc" else _table_sheet(path)
    labels = [match[1] for heading in sheet.headings if (match := _COORDINATE.fullmatch(heading))]
    if not labels:
        raise CellError(
            f"{path}: has no columns NAME_x, NAME_y, NAME_z. A motion is a BVH, TRC or C3D file, a Vicon "
            "export, or a table with t and three such columns for each keypoint or segment."
        )
    stems = [split_heading(label)[0] for label in labels]
    matched = match_names(labels, names, path)
    turned = [name for name in SEGMENTS if any(f"{name}_{part}" in sheet.names for part in _QUATERNION)]
    used = {f"{stems[place]}_{axis}" for places in matched.values() for place in places for axis in "xyz"}
    wanted: dict[str, Mapping[str, float]] = {"frame": {}} if rate else {}
    wanted |= {"t": SECONDS} if "t" in sheet.names or not rate else {}
    wanted |= dict.fromkeys(sorted(used), LENGTH_UNITS)
    wanted |= {f"{name}_{part}": {} for name in turned for part in _QUATERNION}
    stated = {bool(unit) for name, unit in map(split_heading, sheet.headings) if name in used}
    if len(stated) > 1:
        raise CellError(f"{path}: some coordinates state a unit and others do not. State it for all or none.")
    table = sheet.read(wanted)
    if rate:
        # A TRC file's own times are rounded, and are used only where they disagree with its rate.
        t = table.columns["frame"] / rate
        if not np.ptp(table.columns.get("t", t) - t) > _ROUNDED_TIME:
            table = replace(table, columns={**table.columns, "t": t})
    points = {
        keypoint: np.mean([_point(table, stems[place]) for place in places], axis=0)
        for keypoint, places in matched.items()
    }
    rotations = {name: _rotations(table, name) for name in turned}
    _aim_tips(path, points, rotations)
    fronts = {name: rotation[..., 0] for name, rotation in rotations.items()}
    findings = tuple(Finding("cut_row", message) for message in table.warnings)
    return Recording(table.elapsed(), points, fronts, 1.0 if True in stated else None, findings)


def _table_sheet(path: Path) -> tuple[Sheet, float | None]:
    """Return a table, and its frame rate if it is a Vicon export."""
    sheet = open_sheet(path, lambda name: name in ("t", "frame", *"xyz") or name.endswith(("_x", "_y", "_z")))
    return (
        _vicon_sheet(sheet) if sheet.names[:1] == ["frame"] and sheet.names.count("x") > 1 else (sheet, None)
    )


def _vicon_sheet(sheet: Sheet) -> tuple[Sheet, float]:
    """Return a Vicon export with one heading for each column, and its frame rate."""
    shape = sheet.shape
    refusal = CellError(
        f"{sheet.path}: looks like a Vicon export, but lacks its rows of rate, marker names and units around "
        "the row Frame, Sub Frame, X, Y, Z. Export the trajectories again."
    )
    if shape is None or shape.skipped < 3:
        raise refusal
    with open_text(sheet.path) as file:
        rows = [split(line, shape.separator) for line in islice(file, shape.skipped - 3, shape.skipped + 1)]
    try:
        (written,), markers, _, units = rows
        rate = float(written.replace(",", "."))
        headings = [
            f"{markers[place - 'xyz'.index(name)]}_{name} [{units[place]}]" if name in tuple("xyz") else name
            for place, name in enumerate(sheet.names)
        ]
    except (ValueError, IndexError) as cause:
        raise refusal from cause
    if not 1 <= rate <= 1e4:
        raise refusal
    return Sheet(sheet.path, tuple(headings), replace(shape, skipped=shape.skipped + 1)), rate


def _trc_sheet(path: Path) -> tuple[Sheet, float]:
    """Return a TRC file with one heading for each column, and its frame rate."""
    with open_text(path) as file:
        lines = list(islice(file, 5))
    separator = next((one for one in "\t;," if one in "".join(lines[1:2])), " ")
    try:
        _, keys, values, (_, _, *markers), _ = (split(line.rstrip("\n"), separator) for line in lines)
        settings, markers = dict(zip(keys, values, strict=False)), list(filter(None, markers))
        rate, unit = float(settings["DataRate"].replace(",", ".")), settings["Units"]
        if int(settings["NumMarkers"]) != len(markers) or not rate > 0:
            raise ValueError
    except (ValueError, KeyError) as cause:
        raise CellError(
            f"{path}: is a TRC file, but its first five rows do not give DataRate, Units, NumMarkers, and so "
            "many names of markers. Export it again, with tabs between the cells."
        ) from cause
    headings = ("frame", "t", *(f"{marker}_{axis} [{unit}]" for marker in markers for axis in "xyz"))
    return Sheet(path, headings, TextFormat(path, separator, headings, len(lines))), rate


def _point(table: Numbers, stem: str) -> Floats:
    return without_lost(np.column_stack([table.columns[f"{stem}_{axis}"] for axis in "xyz"]), stem)


def _rotations(table: Numbers, name: str) -> Floats:
    from scipy.spatial.transform import Rotation

    quaternions = np.column_stack([table.columns[f"{name}_{part}"] for part in _QUATERNION])
    sizes = np.linalg.norm(np.clip(quaternions, -1e6, 1e6), axis=1)
    seen = sizes > 0
    if (bad := seen & (np.abs(sizes - 1) > 0.05)).any():
        raise CellError(
            f"{table.path}: row {table.rows[bad.argmax()]}: {name}_qw to {name}_qz are not a unit "
            "quaternion. Check the columns."
        )
    rotations = np.full((len(sizes), 3, 3), np.nan)
    if seen.any():
        rotations[seen] = Rotation.from_quat(quaternions[seen], scalar_first=True).as_matrix()
    return rotations


def _aim_tips(path: Path, points: dict[str, Floats], rotations: dict[str, Floats]) -> None:
    """Add the keypoints that a hand's and a foot's orientation give, once the frames prove to be feeler's."""
    for side in SIDES:
        for bone, start, end, segment, tip in (
            ("forearm", "elbow", "wrist", "hand", "hand"),
            ("shin", "knee", "ankle", "foot", "toe"),
        ):
            bone, start, end, segment, tip = (f"{side}_{name}" for name in (bone, start, end, segment, tip))
            if not {start, end} <= points.keys():
                continue
            limb = points[end] - points[start]
            length = np.linalg.norm(limb, axis=1)
            if bone in rotations and np.nansum(limb * rotations[bone][..., 2]) < 0.8 * np.nansum(
                length * np.linalg.norm(rotations[bone][..., 2], axis=1)
            ):
                raise CellError(
                    f"{path}: the z axis of {bone} does not point along its bone. Turn the segments' frames "
                    "so that it does, with x to the front, or remove the quaternion columns."
                )
            if segment in rotations:
                points.setdefault(tip, points[end] + 0.4 * length[:, None] * rotations[segment][..., 2])
