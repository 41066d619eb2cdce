"""A quick log of a swinging arm, with torques from Pinocchio."""

from functools import cache

import numpy as np

import feeler
from tests.robot.oracle import Oracle

CONSTANTS = (13.0, 12.0, 11.0, 8.0, 7.5, 7.0)


@cache
def swinging(name="ur5e", seconds=16, rate=100, seed=0, **truth):
    """Every joint swings both ways, with friction and noise. `truth` changes the arm that moves."""
    robot, random = feeler.load_robot(name), np.random.default_rng(seed)
    if "payload" in truth:
        truth["payload"] = {"mass": truth["payload"], "com": (0, 0, 0.08)}
    count, oracle = robot.joint_count, Oracle.of(robot.replace(**truth))
    t = np.arange(seconds * rate) / rate
    speeds, phases = (
        random.uniform([[[0.4]], [[1.2]]], [[[0.9]], [[2.0]]], (2, 1, count)),
        random.uniform(0, 6, (2, 1, count)),
    )
    angles, sizes = speeds * t[:, None] + phases, np.array([0.8, 0.25])[:, None, None]
    q = (sizes * np.sin(angles)).sum(axis=0) + np.array([0, -1, 1, -1.5, 1, 1.5, 0][:count])
    dq, ddq = (sizes * speeds * np.cos(angles)).sum(axis=0), -(sizes * speeds**2 * np.sin(angles)).sum(axis=0)
    friction = np.linspace(6, 1, count)
    torque = np.array([oracle.torque(*state) for state in zip(q, dq, ddq, strict=True)])
    torque += friction * (np.tanh(dq / 0.005) + dq + random.normal(0, 0.05, q.shape))
    return feeler.Log(t, q, dq, torque=torque)
