"""Simulate the recordings of the walk-through, in the current folder: `python make_logs.py`."""

import numpy as np

import feeler
from feeler.simulation import Plant, motion_around, random_touches, simulate, work_cycles

ARM = feeler.load_robot("arm.urdf").replace(drives={"torque_constant": (11, 11, 11, 8, 8, 8)})
PLANT = Plant(rate=125)
FLOOR = -0.8  # m, in the base frame
# A person who faces the arm: the distance to the right of the spine, and the height [m].
TRUNK = {"pelvis": (0, 0.95), "neck": (0, 1.5), "head": (0, 1.65)}
LIMBS = {"shoulder": (0.2, 1.43), "elbow": (0.23, 1.12), "wrist": (0.24, 0.87)}
LIMBS |= {"hip": (0.09, 0.92), "knee": (0.09, 0.5), "ankle": (0.09, 0.07)}


def record(name, run):
    """Write a log as a simple recorder might: with no header, in milliseconds, degrees and amperes."""
    log = run.log
    table = np.column_stack([1000 * log.t, np.degrees(log.q), np.degrees(log.dq), log.current])
    np.savetxt(name, table, fmt="%.4f", delimiter=",")


def write_table(name, columns):
    """Write named columns as CSV."""
    table = np.column_stack(list(columns.values()))
    np.savetxt(name, table, fmt="%.5f", delimiter=",", header=",".join(columns), comments="")


def write_visitor(name):
    """Write the keypoints of someone who comes near, waits and leaves."""
    t = np.arange(0, 40, 1 / 30)
    x = np.interp(t, [0, 2, 8, 14, 20], [4.0, 4.0, 1.8, 1.8, 4.0])
    points = TRUNK | {f"right_{part}": place for part, place in LIMBS.items()}
    points |= {f"left_{part}": (-y, z) for part, (y, z) in LIMBS.items()}
    columns = {"t": t}
    for point, (y, z) in points.items():
        columns |= {f"{point}_x": x, f"{point}_y": 0 * t + y, f"{point}_z": 0 * t + FLOOR + z}
    write_table(name, columns)


if __name__ == "__main__":
    cycle, _ = work_cycles(ARM, 1, wait=(0.5, 0.5))
    times = np.arange(0, cycle.seconds, 0.02)
    angles = cycle.at(times)[0]
    write_table("programme.csv", {"t": times} | {f"q{k + 1}": angles[:, k] for k in range(6)})
    record("free.csv", simulate(ARM, motion_around(ARM, cycle, 60), plant=PLANT))

    motion, work = work_cycles(ARM, 8, seed=1, wait=(2, 3))
    record("cycles.csv", simulate(ARM, motion, plant=PLANT, seed=1, work=work))

    motion, work = work_cycles(ARM, 3, seed=2, wait=(2, 3))
    touches = random_touches(ARM, motion, 4, seed=2)
    record("touched.csv", simulate(ARM, motion, touches, PLANT, seed=2, work=work))
    for touch in touches:
        print(f"touched.csv has a {touch.kind} on link {touch.joint} at {touch.start:.2f} s.")
    write_visitor("visitor.csv")
