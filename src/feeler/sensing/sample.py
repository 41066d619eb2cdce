"""The record that carries one sample through the compiled stages, and the codes they share.

Each stage keeps its constants and memory in fields of one state record, which the stage's module lists.
A "channel" is a joint or, after the joints, an axis of the base sensor, which is treated as a joint that
never moves. Per-joint fields have a fixed width, so that eight channels are processed at a time.
"""

from typing import Any

from feeler.lanes import lane_record
from feeler.robot.model import MAX_CHANNELS

Record = Any
Fields = list[tuple[Any, ...]]

# What a sample is good for. From GAP on, each is a kind of fault.
FRESH, PRIMING, HELD, GAP, NON_FINITE, BACKWARDS, FROZEN, JUMP, SERVOS_OFF, FROZEN_WRENCH = range(10)

NORMAL, DISTURBANCE, CONTACT, COLLISION, FAULT = range(5)
STATES = ("normal", "disturbance", "contact", "collision", "fault")

NOISE_TERMS = ("speed", "creep", "load_swing", "vibration")
"""The fields of a sample that its noise grows with, in the order of `Channel.variance`."""


def per_joint(names: str) -> Fields:
    """Return one field with a number per channel for each word of `names`."""
    return [(name, "f8", MAX_CHANNELS) for name in names.split()]


def tables(names: str, rows: int) -> Fields:
    """Return one field with `rows` numbers per channel for each word of `names`."""
    return [(name, "f8", (rows, MAX_CHANNELS)) for name in names.split()]


def reals(names: str) -> Fields:
    """Return one floating-point field for each word of `names`."""
    return [(name, "f8") for name in names.split()]


def integers(names: str) -> Fields:
    """Return one integer field for each word of `names`."""
    return [(name, "i8") for name in names.split()]


SAMPLE = lane_record(
    per_joint("q dq torque momentum gravity coriolis")  # The inputs, and the dynamics terms.
    + per_joint("raw low_pass band_pass inertial")  # External torque over the last step; filtered ṗ.
    + per_joint("lower upper hit_level")  # Where each joint alone would raise an alarm.
    + per_joint("fast smooth doubt " + " ".join(NOISE_TERMS))  # What calibration measures the noise from.
    + reals("t step clock_doubt score fast_score smooth_score")
    + integers("status state is_wrench_stale")
)
