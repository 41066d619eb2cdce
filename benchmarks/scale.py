"""Whole `feeler` processes on long logs: time against other processes on the same core, and peak memory.

It needs Linux, and 2 GB of scratch space.
"""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import feeler
from benchmarks.cases import simulated_runs

FEELER = ("-m", "feeler")
# A child's peak memory counts that of the process it was forked from, so a small one stands between.
MEASURE = """
import os, resource, subprocess, sys, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


def run(*commands: tuple[object, ...], rounds: int = 1) -> list[tuple[float, float]]:
    """Return the least wall time [s] and its peak memory [MB] for each Python command. They take turns."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

    def once(command: tuple[object, ...]) -> tuple[float, ...]:
        arguments = [sys.executable, "-c", MEASURE, sys.executable, *map(str, command)]
        return tuple(map(float, subprocess.check_output(arguments, env=environment).split()))

    return list(map(min, zip(*(map(once, commands) for _ in range(rounds)), strict=True)))


def write_repeated(log: feeler.Log, hours: float, path: Path) -> Path:
    """Write a log over and over. Each seam is a fault."""
    seconds = len(log) * (log.t[1] - log.t[0])
    feeler.write_log(
        (replace(log, t=log.t + n * seconds) for n in range(round(hours * 3600 / seconds))), path
    )
    return path


def measure(folder: Path) -> None:
    """Print a Markdown table, for a simulated UR5e at 500 Hz that is touched every 3.3 s."""
    plain, training, runs = simulated_runs("ur5e")
    feeler.save_robot(plain, folder / "plain.toml")
    feeler.save_robot(feeler.calibrate(training, plain).robot, folder / "arm.toml")
    detect, touched = (*FEELER, "detect", "--robot", folder / "arm.toml"), runs[-1][0]
    print("| work | time [s] | against | ratio | peak memory [MB] |\n|---|---|---|---|---|")

    def row(
        work: str, own: tuple[float, float], other: str = "", theirs: tuple[float, float] = (0, 0)
    ) -> None:
        ratio = f"{own[0] / theirs[0]:.1f}" if other else ""
        print(f"| {work} | {own[0]:.2f} | {other} | {ratio} | {own[1]:.0f} |", flush=True)

    own, theirs = run((*FEELER, "--help"), ("-c", "import numpy"), rounds=9)
    row("`feeler --help`", own, "`import numpy`", theirs)
    table, hour = pl.read_parquet(write_repeated(touched, 1, folder / "hour.parquet")), folder / "hour.csv"
    table.write_csv(hour, float_precision=6)
    own, theirs = run((*detect, hour), ("-c", f"import polars; polars.read_csv({str(hour)!r})"), rounds=3)
    row("`detect`, an hour of CSV", own, "Polars reading it", theirs)
    hour.unlink()
    tenth, shift = (write_repeated(touched, hours, folder / f"{hours}.parquet") for hours in (0.8, 8))
    own, theirs = run((*detect, shift), (*detect, tenth))
    row("`detect`, 8 hours of Parquet", own, "a tenth of it", theirs)
    (own,) = run((*detect, shift, "--report", folder / "report.html"))
    row(f"The same with a report, of {(folder / 'report.html').stat().st_size / 1e6:.1f} MB", own)
    shift.unlink()
    calibrate = (*FEELER, "calibrate", "--robot", folder / "plain.toml", "-o", folder / "out.toml")
    free = (write_repeated(training, hours, folder / f"free{hours}.parquet") for hours in (1, 0.1))
    own, theirs = run(*((*calibrate, path) for path in free))
    row("`calibrate`, an hour", own, f"a tenth of it, in {theirs[1]:.0f} MB", theirs)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        measure(Path(scratch))
