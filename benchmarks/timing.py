"""Timing on a machine that may be busy, and the loop that users would otherwise write."""

import time
from collections.abc import Callable

import numpy as np
import pinocchio as pin

import feeler
from tests.robot.oracle import model_of


def best_times(*jobs: Callable[[], object], rounds: int = 7) -> list[float]:
    """Return each job's least processor time [s]. They take turns, so all meet the same machine."""
    best = [np.inf] * len(jobs)
    for _ in range(rounds):
        for place, job in enumerate(jobs):
            start = time.process_time()
            job()
            best[place] = min(best[place], time.process_time() - start)
    return best


def observer_loop(log: feeler.Log, robot: feeler.Robot) -> Callable[[], np.ndarray]:
    """Return a job that runs Eq. 32 and 33 over a log in Pinocchio and NumPy, with static friction."""
    model = model_of(robot)
    model.armature = robot.rotor_inertia
    data, friction = model.createData(), robot.friction.arrays()
    coulomb, viscous = friction["coulomb"], friction["viscous"]
    k, k1, k2, k3 = robot.observer.gains(robot.joint_count)
    torques, step = log.joint_torque(robot), log.t[1] - log.t[0]

    def run() -> np.ndarray:
        low, band, low_sum, band_sum, band_area = np.zeros((5, robot.joint_count))
        alarms = np.zeros(len(log), bool)
        for row, (q, dq, torque) in enumerate(zip(log.q, log.dq, torques, strict=True)):
            momentum = pin.crba(model, data, q) @ dq
            drive = torque + pin.computeCoriolisMatrix(model, data, q, dq).T @ dq
            drive -= pin.computeGeneralizedGravity(model, data, q) + coulomb * np.sign(dq) + viscous * dq
            low_sum = low_sum + (drive + low) * step
            band_area = band_area + band * step
            band_sum = band_sum + (drive + band + (k2 * band + k3 * band_area) / k1) * step
            low, band = k * (momentum - low_sum), k1 * (momentum - band_sum)
            alarms[row] = np.abs(low).max() > 10 or np.abs(band).max() > 10
        return alarms

    return run
