"""What a file is, told from its first bytes, and what to do with one that feeler cannot read."""

import bz2
import gzip
import lzma
import re
import stat
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from feeler.errors import FeelerError, LogError
from feeler.files import reading

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BAGS = ("ros1", "ros2", "mcap", "sqlite3")
_ZSTD_START = b"\x28\xb5\x2f\xfd"

_START_BYTES = 1024
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    re.escape(_ZSTD_START): zstd.open,
}
_KINDS = {
    rb"PAR1": "parquet",
    rb"#ROSBAG": "ros1",
    rb"\x89MCAP": "mcap",
    rb"SQLite format 3": "sqlite3",
    rb"(.{512})?\x89HDF\r\n": "hdf5",  # MATLAB's version 7.3 puts its own header first.
    rb"MATLAB 5": "mat",
    rb"\x93NUMPY": "npy",
    rb"PK\x03\x04": "npz",
    rb"PathFileType": "trc",
    rb"[\x02-\x08]\x50.*\x00": "c3d",
}
_EXPORT = "Export the signals as CSV or Parquet."
_UNPACK = "Unpack it, and name the file in it."
_UNSAFE = "which could run code when opened. Save its arrays with numpy.savez."
_OTHER_FILE = "Check the path."
_UNREAD = {
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself. Fetch it with `git lfs pull`.",
    rb"[./]*(\.git)?/annex/objects/": "a git-annex pointer. Fetch the file with `git annex get`.",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Save it as CSV in UTF-8.",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook or another Office file. Save the sheet as CSV in UTF-8.",
    rb"7z\xbc\xaf|Rar!|.{257}ustar": f"an archive. {_UNPACK}",
    rb"\x04\x22\x4d\x18": "compressed with LZ4. Unpack it with `lz4 -d`.",
    rb"\x80[\x02-\x05]": f"a Python pickle, {_UNSAFE}",
    rb"ARROW1|FEA1": "an Arrow or Feather file. Save the table as Parquet.",
    rb"TDSm": f"a LabVIEW TDMS file. {_EXPORT}",
    rb"MDF {5}": f"an ASAM MDF file. {_EXPORT}",
    rb"RRF\d": f"a Rerun recording. {_EXPORT}",
    rb"CDF[\x01\x02]": f"a NetCDF 3 file. {_EXPORT}",
    rb"%PDF": f"a PDF document. {_OTHER_FILE}",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": f"an image. {_OTHER_FILE}",
    rb"....ftyp|\x1aE\xdf\xa3|RIFF....AVI": f"a video. {_OTHER_FILE}",
    rb"\s*(?i:<!doctype html|<html)": "a web page, as a failed download leaves. Download the raw file.",
    rb"\s*(<[?!].*)?<(robot|mujoco)[\s>]": "a robot's description. Give it as the robot.",
    rb"\s*<\?xml": f"an XML file. {_EXPORT}",
    # One line of JSON above a table is only its title.
    rb"(?![^\n]*\}\s*\n[\w#\"-])\s*((\[\s*)?\{\s*\"|\[\s*\[\s*-?\d)": f"JSON. {_EXPORT}",
    rb"header:\s+(seq|stamp):": "the YAML of ROS's `topic echo`. Record a bag, or use `rostopic echo -p`.",
    rb"rosbag2_bagfile_information:": "a ROS 2 bag's metadata.yaml. Name the bag's folder.",
    rb"HIERARCHY\s": "a person's motion in BVH. Name it NAME.bvh, and give it as a `motion` in a cell file.",
}


@contextmanager
def open_bytes(path: Path, error: type[FeelerError] = LogError) -> Iterator[IO[bytes]]:
    """Open a file, and unpack it on the way if it is compressed."""
    with reading(path, error):
        unpack = _unpacker(path)
        try:
            with (unpack or open)(path, "rb") as file:
                yield file
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as cause:
            if isinstance(cause, OSError) and cause.errno:
                raise
            raise error(
                f"{path}: is a cut or damaged compressed file ({cause}). Copy it again, or unpack what is "
                "left of it."
            ) from cause


def unpacked(messages: Sequence[bytes]) -> Sequence[bytes]:
    """Return a bag's messages, unpacked if each is compressed. In a lone file, nothing else says so."""
    return list(map(zstd.decompress, messages)) if messages[0][:4] == _ZSTD_START else messages


def is_compressed(path: Path) -> bool:
    """Return whether a file as a whole is packed with gzip, bzip2, xz or Zstandard."""
    return path.is_file() and _unpacker(path) is not None


def _unpacker(path: Path) -> Callable[..., Any] | None:
    with path.open("rb") as file:
        start = file.read(8)
    return next((unpack for pattern, unpack in _UNPACKERS.items() if re.match(pattern, start)), None)


def kind_of(path: Path, error: type[FeelerError] = LogError) -> str:
    """Return "text", "parquet", "hdf5", "mat", "npy", "npz", "trc", "c3d", or one of `BAGS`.

    Raises:
        error: The file is missing, or of a kind that feeler knows and does not read.
    """
    with reading(path, error):
        if path.is_dir():
            if not (path / "metadata.yaml").is_file():
                raise error(
                    f"{path}: is a folder, but not a ROS 2 bag (no metadata.yaml). Name a file in it."
                )
            return "ros2"
        if not stat.S_ISREG(path.stat().st_mode):
            raise error(f"{path}: is a pipe or a device. Save the log as a file first.")
    with open_bytes(path, error) as file:
        start = file.read(_START_BYTES).removeprefix(b"\xef\xbb\xbf")
    for pattern, what in _UNREAD.items():
        if re.match(pattern, start, re.DOTALL):
            raise error(f"{path}: is {what}")
    kind = next((kind for pattern, kind in _KINDS.items() if re.match(pattern, start, re.DOTALL)), "text")
    if kind not in ("text", "trc", *BAGS) and is_compressed(path):
        raise error(f"{path}: is a compressed {kind} file. Unpack it first.")
    if kind == "npz" and (other := _other_zip(path)):
        raise error(f"{path}: is {other}")
    return kind


def _other_zip(path: Path) -> str | None:
    """Return what a zip file is, unless it is NumPy's."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except zipfile.BadZipFile:
        return "a cut or damaged zip or npz file. Copy it again."
    if "xl/workbook.xml" in names or "content.xml" in names:
        return "a spreadsheet in its program's own format. Save the sheet as CSV in UTF-8."
    if any(name.endswith("data.pkl") for name in names):
        return f"a PyTorch file, {_UNSAFE}"
    return None if all(name.endswith(".npy") for name in names) else f"a zip archive. {_UNPACK}"
