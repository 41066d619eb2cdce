"""Tables that are stored as named arrays: NumPy's npy and npz, MATLAB's MAT, and HDF5."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from feeler.errors import FeelerError, LogError, installing
from feeler.logs.damage import Damage, listing
from feeler.logs.layouts import MAX_COLUMNS, Column
from feeler.logs.stamps import check_single_precision

_BLOCK_ROWS = 1 << 17
_FORMATS = {"npy": "NumPy", "npz": "NumPy", "mat": "MAT", "hdf5": "HDF5"}


class _Place(NamedTuple):
    key: str
    field: str | None  # Of an array of records.
    place: int
    samples: int


class ArrayTable:
    """A `LogTable` of every array of numbers with one or two axes. Its samples lie along the longer axis."""

    def __init__(self, path: Path, kind: str) -> None:
        self.path, self._kind = path, kind
        self._places: list[_Place] = []
        names: list[str] = []
        with self._opened() as arrays:
            for key, array in arrays.items():
                for field in array.dtype.names or (None,):
                    cell = array.dtype[field] if field else array.dtype
                    shape, name = (*array.shape, *cell.shape), ".".join(filter(None, (key, field)))
                    sizes = [size for size in shape if size != 1]
                    width = min(sizes) if len(sizes) == 2 else 1
                    if cell.base.kind in "biuf" and 1 <= len(sizes) <= 2 and width <= MAX_COLUMNS:
                        names += [f"{name}[{n}]" for n in range(width)] if len(sizes) == 2 else [name]
                        self._places += [_Place(key, field, n, max(sizes)) for n in range(width)]
        if not names:
            raise LogError(
                f"{path}: holds no array of numbers with a row for each sample. Save plain arrays, and not "
                "objects such as dictionaries, tables or time series."
            )
        if len(names) > MAX_COLUMNS:
            raise LogError(f"{path}: has more than the limit of {MAX_COLUMNS} columns. Export fewer.")
        self.names = tuple(names)

    @property
    def lengths(self) -> list[int]:
        """The number of samples in each column."""
        return [place.samples for place in self._places]

    def read(self, columns: Mapping[str, Column], damage: Damage) -> Iterator[pl.DataFrame]:
        """Yield frames of `row` (counted from 1) and the `columns`."""
        places = {name: self._places[column.place] for name, column in columns.items()}
        lengths = {self._places[one.place].samples: self.names[one.place] for one in columns.values()}
        if len(lengths) > 1:
            found = listing(f"{name} has {count}" for count, name in lengths.items())
            raise LogError(
                f"{self.path}: its arrays differ in their number of samples: {found}. In a column map, give "
                'a signal its own clock, as in `time = { column = "NAME", unit = "s" }`.'
            )
        with self._opened() as arrays:
            for start in range(0, next(iter(lengths)), _BLOCK_ROWS):
                sources = {(place.key, place.field) for place in places.values()}
                blocks = {(key, field): _block(arrays[key], field, start) for key, field in sources}
                cells = {name: blocks[one.key, one.field][:, one.place] for name, one in places.items()}
                frame = pl.DataFrame(
                    {name: values.astype(float) / columns[name].per_si for name, values in cells.items()}
                )
                if "t" in cells and cells["t"].dtype == np.float32:
                    check_single_precision(frame["t"], damage)
                yield frame.with_columns(row=np.arange(start + 1, start + 1 + frame.height))

    @contextmanager
    def _opened(self) -> Iterator[dict[str, Any]]:
        """Yield the arrays by name. Those of HDF5 and npy stay on the disk until they are sliced."""
        try:
            with ExitStack() as stack:
                yield self._arrays(stack)
        except FeelerError:
            raise
        # On damaged bytes, each library lets through whatever its parsers and decompressors raise.
        except Exception as cause:
            raise LogError(
                f"{self.path}: is a cut or damaged {_FORMATS[self._kind]} file, or holds objects in place of "
                f"numbers ({listing([str(cause) or type(cause).__name__])}). Copy or save it again."
            ) from cause

    def _arrays(self, stack: ExitStack) -> dict[str, Any]:
        if self._kind == "npy":
            return {"": np.load(self.path, mmap_mode="r")}
        if self._kind == "npz":
            return dict(_without_objects(stack.enter_context(np.load(self.path))))
        if self._kind == "mat":
            from scipy.io import loadmat

            return dict(_leaves(loadmat(stack.enter_context(self.path.open("rb")), simplify_cells=True)))
        try:
            import h5py
        except ImportError as cause:
            raise LogError(
                f"{self.path}: is an HDF5 or MAT 7.3 file. Reading it needs an extra. {installing('hdf5')}"
            ) from cause
        file, keys = stack.enter_context(h5py.File(self.path, "r", locking=False)), list[str]()
        file.visit(keys.append)
        datasets = {key: file[key] for key in keys if isinstance(file[key], h5py.Dataset)}
        # MATLAB keeps its own records under #refs#, and stores text as numbers.
        return {
            key: array
            for key, array in datasets.items()
            if array.shape and not key.startswith("#") and array.attrs.get("MATLAB_class") != b"char"
        }


def _block(array: Any, field: str | None, start: int) -> Any:
    """Return some samples of an array, as (samples, width)."""
    axis = int(np.argmax(array.shape))
    block = array[(slice(None),) * axis + (slice(start, start + _BLOCK_ROWS),)]
    block = np.moveaxis(block[field] if field else block, axis, 0)
    return block.reshape(len(block), -1)


def _without_objects(archive: Any) -> Iterator[tuple[str, Any]]:
    for key in archive.files:
        try:
            yield key, archive[key]
        except ValueError as cause:
            if "pickle" not in str(cause):
                raise


def _leaves(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the arrays of a MATLAB struct, named as MATLAB does: `log.q`."""
    for key, value in struct.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif isinstance(value, np.ndarray) and not key.startswith("__"):
            yield prefix + key, value
