"""Which files in a folder are logs."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from feeler.errors import LogError

LOG_SUFFIXES: tuple[str, ...] = (".csv", ".tsv", ".txt", ".dat", ".log", ".parquet", ".bag", ".mcap", ".db3")
LOG_SUFFIXES += (".npz", ".mat", ".h5", ".hdf5")
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zstd")
DONE_FOLDER = ".feeler-done"
"""Holds each log's result in a folder of results, and so marks that folder as no place for logs."""


def is_folder(path: Path) -> bool:
    """Return whether a path is a folder of logs. A ROS 2 bag is a folder too, but one log."""
    return path.is_dir() and not (path / "metadata.yaml").is_file()


def find_logs(paths: Iterable[Path]) -> list[Path]:
    """Return the named logs and those in the named folders, at any depth, each once.

    Raises:
        LogError: A folder holds no log, or cannot be listed.
    """
    logs: dict[Path, Path] = {}
    for path in paths:
        found = sorted(_logs_in(path)) if is_folder(path) else [path]
        if not found:
            raise LogError(
                f"{path}: holds no file that ends in {', '.join(LOG_SUFFIXES)}. Name the logs one by one."
            )
        for log in found:
            logs.setdefault(log.resolve(), log)
    return list(logs.values())


def _logs_in(top: Path) -> Iterator[Path]:
    def refuse(cause: OSError) -> None:
        raise LogError(f"{cause.filename}: cannot be listed: {cause.strerror}. Check its permissions.")

    for place, folders, files in os.walk(top, onerror=refuse):
        folder = Path(place)
        if DONE_FOLDER in folders or not is_folder(folder):
            yield from () if is_folder(folder) else [folder]
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        visible = (folder / name for name in files if not name.startswith("."))
        yield from (file for file in visible if _suffix(file) in LOG_SUFFIXES)


def _suffix(file: Path) -> str:
    """Return ".csv" for run.csv, and for run.csv.gz."""
    return (Path(file.stem) if file.suffix.lower() in _PACKED else file).suffix.lower()
