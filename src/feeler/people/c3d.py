"""Motion in a C3D file, read with ezc3d."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from feeler.errors import CellError, installing
from feeler.logs.damage import listing
from feeler.logs.sheets import MAX_BYTES
from feeler.people.keypoints import LENGTH_UNITS, Recording, match_names, without_lost


def read_c3d(path: Path, names: Mapping[str, Sequence[str]] | None = None) -> Recording:
    """Return a file's keypoints, in its own frame and unit. `names` maps keypoints to its markers."""
    try:
        import ezc3d
    except ImportError as cause:
        raise CellError(f"{path}: is a C3D file. Reading it needs an extra. {installing('c3d')}") from cause
    if path.stat().st_size > MAX_BYTES:
        raise CellError(f"{path}: is larger than the limit of {MAX_BYTES / 1e6:g} MB. Export less.")
    _refuse_cut(path)
    try:
        content = ezc3d.c3d(str(path))
        settings, markers = content["parameters"]["POINT"], content["data"]["points"][:3].T
        labels = [
            label for key in sorted(settings) if key.startswith("LABELS") for label in settings[key]["value"]
        ]
        rate, units = float(content["header"]["points"]["frame_rate"]), settings["UNITS"]["value"]
    except Exception as cause:  # It passes on whatever its C++ library throws.
        raise CellError(
            f"{path}: is a damaged C3D file ({listing([str(cause)])}). Export it again."
        ) from cause
    if len(markers) < 2 or not markers.shape[1] or not 1 <= rate <= 1e4:
        raise CellError(f"{path}: has no marker trajectories with a frame rate. Export it with its markers.")
    labels = labels[: markers.shape[1]]
    points = {
        keypoint: np.mean([without_lost(markers[:, place], labels[place]) for place in places], axis=0)
        for keypoint, places in match_names(labels, names, path).items()
    }
    unit = LENGTH_UNITS.get(units[0].strip().lower()) if len(units) else None
    return Recording(np.arange(len(markers)) / rate, points, unit=unit)


def _refuse_cut(path: Path) -> None:
    """Hold the file's size against its header, since ezc3d would make up the frames that are missing."""
    header = np.fromfile(path, "<u2", count=9).tolist()
    if len(header) == 9:
        _, markers, analog_values, first, last, _, _, scale_sign, first_block = header
        value_bytes = 4 if scale_sign >> 15 else 2
        if (
            path.stat().st_size
            >= 512 * (first_block - 1) + (last - first + 1) * (4 * markers + analog_values) * value_bytes
        ):
            return
    raise CellError(f"{path}: is a C3D file that is cut short. Copy or export it again.")
