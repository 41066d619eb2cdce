"""The force at which an arm stops in a clamp: the user's figure, a calibrated sensor's, or a usual one."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.robot.dynamics import dynamics_terms
from feeler.robot.kinematics import jacobian, link_poses
from feeler.robot.model import Robot
from feeler.safety.clamping import USUAL_THRESHOLD, ContactStop
from feeler.safety.settings import Safety

ThresholdSource = Literal["given", "calibrated", "assumed"]

_CLAMPING_SPEED = 0.2  # rad/s; the noise grows with a joint's speed, and a permitted clamp is slower.
_CONFIRMATION = 0.006  # s, for the filter after the observer, and the second sample that an alarm needs.
_SURVEYED = 2000  # Poses, each with one direction.
_WORST = 95  # Percentile: along an outstretched arm no joint feels anything.
_NEVER_FELT = 2000.0  # N


def felt_forces(robot: Robot, q: Floats, torques: Floats) -> Floats:
    """Return the forces (poses,) [N] at which a calibrated robot's sensor raises an alarm for certain.

    One joint alone must pass its noise and its whole stiction, since a joint in a slow clamp may stick.

    Args:
        robot: With `uncertainty`, from `calibrate`.
        q: (poses, joints) [rad or m].
        torques: What one newton of the contact causes (poses, joints) [N·m].
    """
    assert robot.uncertainty is not None
    at_rest, with_speed, with_creep, _, with_vibration = np.transpose(robot.uncertainty.fast.variance)
    deviation = np.sqrt((at_rest + with_speed * _CLAMPING_SPEED + with_creep) * (1 + with_vibration))
    gravity = dynamics_terms(robot, q, np.zeros_like(q)).gravity
    stiction = robot.uncertainty.stiction + robot.friction_terms["load"] * np.abs(gravity)
    shares = np.abs(torques) / (stiction + robot.uncertainty.fast.limit * deviation)
    return np.asarray(1 / np.maximum(shares.max(axis=-1), 1 / _NEVER_FELT))


def flange_threshold(robot: Robot, q: ArrayLike | None = None, direction: ArrayLike | None = None) -> float:
    """Return the force [N] felt at the flange in one pose and direction, or else in 95 % of all."""
    if q is None or direction is None:
        random = np.random.default_rng(0)
        low, high = np.transpose([link.limits(math.pi) for link in robot.driven_links])
        q, direction = random.uniform(low, high, (_SURVEYED, len(low))), random.normal(size=(_SURVEYED, 3))
    positions, directions = np.atleast_2d(q), np.atleast_2d(direction)
    poses = link_poses(robot, positions)
    linear = jacobian(robot, poses, -1, (poses[:, -1] @ robot.flange.transform)[:, :3, 3])[:, :3]
    torques = np.einsum("pk,pkj->pj", directions / np.linalg.norm(directions, axis=1, keepdims=True), linear)
    return float(np.percentile(felt_forces(robot, positions, torques), _WORST))


def sensor_lag(robot: Robot) -> float:
    """Return by how long the sensor follows a rising force [s]."""
    return float(1 / robot.observer.gains(robot.joint_count)[0].min()) + _CONFIRMATION


def threshold_source(robot: Robot | None, given: float | None) -> ThresholdSource:
    """Return where the threshold comes from, if the user has `given` this one [N] or none."""
    return "given" if given is not None else "calibrated" if robot and robot.uncertainty else "assumed"


def contact_stop(robot: Robot, safety: Safety) -> ContactStop:
    """Return how the arm of a cell stops in a clamp. A calibrated sensor's own lag is added to the delay."""
    delay = safety.reaction_time if safety.stop_delay is None else safety.stop_delay
    threshold = USUAL_THRESHOLD if safety.threshold is None else safety.threshold
    if threshold_source(robot, safety.threshold) == "calibrated":
        delay, threshold = delay + sensor_lag(robot), flange_threshold(robot)
    settings = {"delay": delay, "threshold": threshold, "retreat": safety.retreat}
    return ContactStop.model_construct(None, deceleration=safety.deceleration, **settings)


def threshold_warnings(robot: Robot | None, given: float | None, remedy: str) -> tuple[str, ...]:
    """Return what a user must know of a threshold that they did not give. `remedy` names the setting."""
    source = threshold_source(robot, given)
    if source == "assumed":
        return (
            f"The arm is taken to stop at a contact force of {USUAL_THRESHOLD:g} N. Many arms need more. "
            f"Give {remedy}, or a calibrated robot.",
        )
    if source == "given" or robot is None:
        return ()
    own = (
        f"The threshold is that of feeler's sensor on {robot.name}, at sensitivity 1. That sensor is not a "
        f"certified safety function: for a cell that is to be approved, give the controller's as {remedy}."
    )
    tolerant = (
        f"{robot.name} expects process forces on its tool. While it does, a hand under the tool is felt only "
        f"above their limit. Give that limit as {remedy}."
    )
    return (own, tolerant) if robot.tool_contact or any(task.forces for task in robot.tasks) else (own,)
