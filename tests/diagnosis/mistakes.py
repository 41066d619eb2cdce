"""The mistakes that users make, put into a sound log and its robot."""

from dataclasses import replace

import numpy as np

import feeler
from feeler.robot.dynamics import dynamics_terms


def with_effort(log, effort):
    return replace(log, **{"torque" if log.current is None else "current": effort})


def with_torque_added(log, robot, torque):
    return with_effort(log, log.effort + torque / (1 if log.current is None else robot.torque_per_ampere()))


def weight(robot, log):
    return dynamics_terms(robot, log.q, 0 * log.q).gravity


def in_degrees(log):
    return replace(log, q=np.degrees(log.q), dq=None if log.dq is None else np.degrees(log.dq))


def reordered(log, columns):
    log = with_effort(log, log.effort[:, columns])
    return replace(log, q=log.q[:, columns], dq=None if log.dq is None else log.dq[:, columns])


def signs(log, joints):
    return np.where(np.isin(np.arange(log.q.shape[1]) + 1, joints), -1, 1)


def flipped(log, *joints):
    return with_effort(log, log.effort * signs(log, joints))


def mislabelled(log):
    """Amperes in the torque columns, or newton-metres in the current columns."""
    return replace(log, current=log.torque, torque=log.current)


def remounted(log, robot, gravity):
    """The efforts as they would be on another mount, friction aside."""
    return with_torque_added(log, robot, weight(robot.replace(gravity=gravity), log) - weight(robot, log))


def tilted(degrees):
    return 9.81 * np.sin(np.radians(degrees)), 0.0, -9.81 * np.cos(np.radians(degrees))


def loaded(log, robot, mass):
    """The efforts with the weight of a payload, though not its inertia."""
    heavier = robot.replace(payload={"mass": mass, "com": (0, 0, 0.05)})
    return with_torque_added(log, robot, weight(heavier, log) - weight(robot, log))


def every_mistake(log, robot):
    """Yield a name, the spoilt log, the kind of finding it should give, and its joints if certain."""
    count = robot.joint_count
    rest = list(range(3, count))
    yield "degrees", in_degrees(log), "degrees", None
    if log.dq is not None:
        yield "deg/s", replace(log, dq=np.degrees(log.dq)), "velocity_mismatch", None
        yield "velocity sign", replace(log, dq=log.dq * signs(log, [2])), "velocity_mismatch", (2,)
    other = "current_as_torque" if log.torque is None else "torque_as_current"
    yield "other effort", mislabelled(log), other, None
    yield "no gravity", remounted(log, robot, (0, 0, 0)), "gravity_removed", None
    for joint in range(1, count + 1):
        yield f"sign {joint}", flipped(log, joint), "sign_flipped", (joint,)
    yield "signs 2 3", flipped(log, 2, 3), "sign_flipped", (2, 3)
    yield "all signs", flipped(log, *range(1, count + 1)), "sign_flipped", None
    yield "swap 1 3", reordered(log, [2, 1, 0, *rest]), "joint_order", (1, 3)
    yield "swap 2 3", reordered(log, [0, 2, 1, *rest]), "joint_order", (2, 3)
    yield "swap 4 5", reordered(log, [0, 1, 2, 4, 3, *rest[2:]]), "joint_order", (4, 5)
    yield "first last", reordered(log, [1, 2, *rest, 0]), "joint_order", None
    yield "ceiling", remounted(log, robot, (0, 0, 9.81)), "gravity_direction", None
    yield "wall", remounted(log, robot, (0, -9.81, 0)), "gravity_direction", None
    yield "tilt", remounted(log, robot, tilted(15)), "gravity_direction", None
    yield "payload", loaded(log, robot, 0.12 * robot.inertias[:, 3, 3].sum()), "payload", None


def warnings(log, robot, ignore=()):
    return [finding for finding in feeler.check(log, robot, ignore).findings if finding.severity == "warning"]


def kinds(log, robot):
    return [finding.kind for finding in warnings(log, robot)]


def misnamed(log, robot, skip=(), ignore=()):
    """Return the warnings for each mistake that is not named alone, and with its joints."""
    wrong = {}
    for name, spoilt, kind, joints in every_mistake(log, robot):
        if name not in skip:
            found = [(finding.kind, finding.joints) for finding in warnings(spoilt, robot, ignore)]
            if len(found) != 1 or found[0] != (kind, joints or found[0][1]):
                wrong[name] = found
    return wrong
