"""Noise-free logs from Pinocchio's inverse dynamics, with a chosen external torque."""

import numpy as np

import feeler
from tests.robot.oracle import Oracle

POSE = np.array([0.3, -1.0, 1.2, -0.8, 1.0, 0.2, 0.5])


def swing(t, count):
    """Position, velocity and acceleration of a motion in which every joint reverses."""
    rate = 1.0 + 0.23 * np.arange(count)
    phase = np.outer(t, rate) + np.arange(count)
    return POSE[:count] + 0.5 * np.sin(phase), 0.5 * rate * np.cos(phase), -0.5 * rate**2 * np.sin(phase)


def exact_log(robot, t, external=0.0):
    q, dq, ddq = swing(t, robot.joint_count)
    oracle = Oracle.of(robot)
    torque = np.array([oracle.torque(*row) for row in zip(q, dq, ddq, strict=True)])
    return feeler.Log(t, q, dq, torque=torque - external)


def pulse(t, start, length, torque):
    """A half sine (samples, joints)."""
    return np.outer(np.sin(np.pi * np.clip((t - start) / length, 0, 1)), torque)


def residuals(log, robot, **settings):
    """The residual file's columns for a log."""
    batches = []
    feeler.detect(log, robot, on_residuals=batches.append, **settings)
    return {key: np.concatenate([getattr(batch, key) for batch in batches]) for key in vars(batches[0])}


def stepped(log, sensor):
    """Feed a log to a sensor row by row, and return its readings."""
    effort = "torque" if log.current is None else "current"
    return [
        sensor.step(
            log.t[row], log.q[row], dq=None if log.dq is None else log.dq[row], **{effort: log.effort[row]}
        )
        for row in range(len(log))
    ]
