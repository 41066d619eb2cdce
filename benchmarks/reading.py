"""Reading an hour of 500 Hz, six joints, against Polars reading the same file whole.

Run with `python -m benchmarks.reading`. It needs 1 GB of scratch space. Each reading has its own process.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from feeler import load_robot, read_chunks

RATE = 500
REPEATS = 3


def write(path: Path, minutes: int) -> None:
    """Write smooth motion in the plain columns."""
    t = np.arange(minutes * 60 * RATE) / RATE
    names = [f"{start}{joint}" for start in ("q", "dq", "i") for joint in range(1, 7)]
    table = pl.DataFrame({"t": t} | {name: 2 * np.sin(t * (1 + n / 7)) for n, name in enumerate(names)})
    if path.suffix == ".csv":
        table.write_csv(path, float_precision=6)
    else:
        table.write_parquet(path)


def read(path: Path, reader: str) -> tuple[float, float]:
    """Return the seconds taken, and the process's peak memory [MB, on Linux]."""
    robot, start = load_robot("ur5e"), time.perf_counter()
    if reader == "feeler":
        sum(map(len, read_chunks(path, robot)))
    else:
        getattr(pl, f"read_{path.suffix[1:]}")(path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> None:
    """Print the best of a few runs for each file."""
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, fresh:
        for name, minutes in (("log.csv", 15), ("log.csv", 60), ("log.parquet", 60)):
            path = Path(folder, name)
            fresh.submit(write, path, minutes).result()
            runs = [list(fresh.map(read, [path] * 2, ["feeler", "polars"])) for _ in range(REPEATS)]
            (ours, our_peak), (theirs, their_peak) = np.min(runs, axis=0)
            print(
                f"{name}, {minutes} min: {ours:.2f} s, {ours / theirs:.2f} times Polars' time; "
                f"peak {our_peak:.0f} MB against {their_peak:.0f} MB"
            )


if __name__ == "__main__":
    main()
