"""feeler's speed as ratios to other ways of doing the work, in one run on one core."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pinocchio as pin

import feeler
from benchmarks.cases import REFERENCE, reference_cases, simulated_runs
from benchmarks.production import own_cell
from benchmarks.timing import best_times, observer_loop
from tests.robot.oracle import model_of

LOOP_ROWS = 5000

ONE_LINE = "import numba; numba.njit(lambda x: x + 1)(1)"
PUSH = """
import numpy as np, feeler
robot, t, noise = feeler.load_robot("ur5e"), np.arange(500) / 500, np.random.default_rng(0).random((500, 6))
log = feeler.Log(t=t, q=1 + 1e-4 * noise, dq=0 * noise, torque=20 + noise + 50 * (t > 0.5)[:, None])
"""
FIRST_USES = {
    "The first `detect`, which locates a touch": PUSH + "assert feeler.detect(log, robot).events",
    "The first `Sensor` after it": PUSH + "feeler.Sensor(robot)",
}


def report(work: str, own: float, other: str, theirs: float) -> None:
    """Print one row; times are in seconds a sample."""
    print(f"| {work} | {own * 1e9:,.0f} | {other} | {theirs * 1e9:,.0f} | {theirs / own:.1f} |", flush=True)


def step_times(log: feeler.Log, robot: feeler.Robot) -> np.ndarray:
    """Return the wall time [s] of each `Sensor.step` over a log."""
    sensor, times = feeler.Sensor(robot), []
    for t, q, dq, current in zip(log.t.tolist(), log.q, log.dq, log.current, strict=True):
        start = time.perf_counter()
        sensor.step(t, q, current=current, dq=dq)
        times.append(time.perf_counter() - start)
    return np.array(times)


def batch_dynamics(log: feeler.Log, robot: feeler.Robot) -> Callable[[], object]:
    """Return a job that finds a log's inverse dynamics, and nothing else, in C++ on one thread."""
    pool = pin.ModelPool(model_of(robot), 1)
    speeds = np.gradient(log.q, axis=0) / np.median(np.diff(log.t)) if log.dq is None else log.dq
    q, dq, ddq = (np.asfortranarray(values.T) for values in (log.q, speeds, np.gradient(speeds, axis=0)))
    return lambda: pin.rneaInParallel(1, pool, q, dq, ddq)


def measure(log: feeler.Log, robot: feeler.Robot) -> None:
    """Print a Markdown table."""
    own, batch, loop = best_times(
        lambda: feeler.detect(log, robot), batch_dynamics(log, robot), observer_loop(log[:LOOP_ROWS], robot)
    )
    own, batch, loop = own / len(log), batch / len(log), loop / LOOP_ROWS
    steps = min((step_times(log, robot) for _ in range(3)), key=np.median)
    print("| work | ns a sample | against | ns a sample | times as fast |\n|---|---|---|---|---|")
    report("`detect`", own, "both observers as a Pinocchio + NumPy loop", loop)
    report("`detect`", own, "Pinocchio's `rneaInParallel` alone", batch)
    report("`Sensor.step`, median", np.median(steps), "one step of that loop", loop)
    report("`Sensor.step`, 99.9th percentile", np.quantile(steps, 0.999), "one step of that loop", loop)


def measure_real() -> None:
    """Print the row of the real Doosan: 300 s at 100 Hz, with a touch every 5 s."""
    case = next(reference_cases())
    ((log, _),) = case.runs
    own, batch = best_times(lambda: feeler.detect(log, case.robot), batch_dynamics(log, case.robot))
    report("`detect` on the real Doosan", own / len(log), "`rneaInParallel` alone", batch / len(log))


def processor_time(program: str, cache: str) -> float:
    """Return the processor time [s] of a new Python process whose Numba cache is the folder `cache`."""
    before = os.times()
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def measure_compiling() -> None:
    """Print a Markdown table of the first uses, from an empty cache."""
    print("\n| work | s | against | s | times as long |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        line = np.median([processor_time(ONE_LINE, cache) for _ in range(3)])
        for work, program in FIRST_USES.items():
            own = processor_time(program, cache)
            print(
                f"| {work} | {own:.1f} | a one-line Numba program | {line:.2f} | {own / line:.0f} |",
                flush=True,
            )


def main() -> None:
    """Measure on a calibrated, simulated UR5e: 100 s at 500 Hz with 30 touches. Then the other cases."""
    robot, training, runs = simulated_runs("ur5e")
    measure(runs[-1][0], feeler.calibrate(training, robot).robot)
    robot, free, task = own_cell("ur10e", "two_presses")
    robot, log = feeler.calibrate(free, robot, tasks=[task.without_loads()]).robot, task[:LOOP_ROWS]
    (loop,) = best_times(observer_loop(log, robot))
    step = min(np.median(step_times(log, robot)) for _ in range(3))
    report(
        "`Sensor.step` with a learned task and cable, median", step, "one step of the loop", loop / len(log)
    )
    if REFERENCE.is_dir():
        measure_real()
    measure_compiling()


if __name__ == "__main__":
    main()
