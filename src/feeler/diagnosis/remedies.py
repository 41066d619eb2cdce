"""For each cause that the search can find: what to tell the user, and how a column map undoes it.

In a message, "<is|may be>" holds the words for a sure cause and for an unsure one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from feeler.arrays import Floats
from feeler.diagnosis.account import alphabetical_order
from feeler.diagnosis.hypotheses import Cause
from feeler.diagnosis.map_draft import MapDraft
from feeler.diagnosis.torques import own_payload
from feeler.diagnosis.wording import toml_list
from feeler.logs.damage import listing
from feeler.robot.model import Robot

_ALIGNED = np.cos(np.radians(4))  # Gravity this close to an axis is taken to lie on it.
_SLIGHT_TILT = 15.0  # [°]
_UNIT_TOLERANCE = 0.2


class Remedy(NamedTuple):
    """A cause in words, the joints (from 0) that it concerns, and the change to the map if one undoes it."""

    message: str
    joints: list[int]
    undo: Callable[[MapDraft], object] | None = None


def _loaded(robot: Robot) -> list[int]:
    """Return the joints that can feel weight: all but a first one that turns about the vertical."""
    first = robot.links[0]
    tilt = np.cross(first.transform[:3, :3] @ first.axis, robot.gravity)
    upright = robot.joint_count > 1 and first.type == "revolute" and np.linalg.norm(tilt) < 0.1
    return list(range(int(upright), robot.joint_count))


def _gain_factors(cause: Cause) -> Floats:
    return np.asarray(np.divide(cause.after.gains, cause.before.gains))


def _sign_flipped(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    effort = "current" if is_current else "torque"
    message = f"the {effort} of {{joints}} <has|may have> its sign flipped: it opposes the model. {{remedy}}"
    signs = np.sign(_gain_factors(cause))
    return Remedy(message, cause.changed("gains"), lambda draft: draft.multiply(draft.effort, signs))


def _current_as_torque(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    message = (
        "the torque of {joints} <looks like|may be> motor current: it fits the model when multiplied by "
        f"about {np.median(np.abs(cause.after.gains)):.3g}. {{remedy}}"
    )
    if robot.drives.torque_constant is None:
        message += (
            " Give `torque_constant` in the robot file too, or calibrate with `--estimate torque-constants`."
        )
    return Remedy(message, list(range(robot.joint_count)), MapDraft.swap_effort)


def _torque_as_current(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    message = (
        "the current of {joints} <looks like|may be> torque: it fits the model without the torque constants. "
        "{remedy}"
    )
    return Remedy(message, list(range(robot.joint_count)), MapDraft.swap_effort)


def _effort_scale(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    joints, factors = cause.changed("gains"), _gain_factors(cause)
    ratio = 1 / np.median(factors[joints])
    message = f"the torque of {{joints}} <is|may be> about {ratio:.3g} times the model's. "
    units = 1e3 ** np.round(np.log10(np.abs(factors)) / 3)
    if abs(np.median(np.log(factors / units)[joints])) < _UNIT_TOLERANCE and len(set(units[joints])) == 1:
        factors = np.where(factors == 1, 1.0, units)
    elif is_current:
        message += (
            "If the current is in amperes, correct `torque_constant` or `gear_ratio` in the robot file, or "
            "calibrate with `--estimate torque-constants`. If not, scale it. "
        )
    message += "{remedy} Check also that the robot is the one recorded."
    return Remedy(message, joints, lambda draft: draft.multiply(draft.effort, factors))


def _gravity_removed(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    message = (
        "the effort of {joints} <has|may have> gravity removed: it lacks the arm's weight. Record the "
        "measured current or torque, not a commanded or external one. Failing that, set `gravity = [0, 0, "
        "0]` in the robot file. The description of another arm can look the same."
    )
    return Remedy(message, _loaded(robot))


def _gravity_direction(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    given, found = np.array(cause.before.gravity), np.array(cause.after.gravity)
    strength = np.linalg.norm(found)
    if np.abs(found).max() > _ALIGNED * strength and np.linalg.norm(found - given) > strength:
        found = strength * np.round(found / strength)
    mount = "is on a wall" if abs(found[2]) < 0.1 * strength else "is tilted"
    if abs(found[2]) > 0.9999 * strength:
        mount = "hangs from the ceiling" if found[2] > 0 else "stands upright"
    angle = np.degrees(np.arctan2(np.linalg.norm(np.cross(given, found)), given @ found))
    how = (
        f"gravity <is|may be> about {angle:.0f}° from the robot file's"
        if given.any()
        else "the robot file <has no|may need> gravity"
    )
    message = (
        f"by the load on {{joints}}, {how}, as if the base {mount}. Set `gravity = {toml_list(found)}` "
        "in the robot file, or calibrate with `--estimate gravity`."
    )
    if given.any() and angle < _SLIGHT_TILT:
        message += " In a narrow motion, a hose or balancer can look the same."
    return Remedy(
        message, sorted({*_loaded(robot), *_loaded(robot.model_copy(update={"gravity": found.tolist()}))})
    )


def _payload(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    extra = np.array(cause.after.payload)
    mass, *moment = extra + own_payload(robot)
    remedy = "Correct [payload] or the last link's mass"
    if mass > 0.3 * abs(extra[0]):
        remedy = f"Set `mass = {mass:.2g}` and `com = {toml_list(np.divide(moment, mass))}` under [payload]"
    message = (
        f"by the load on {{joints}}, the flange <carries|may carry> about {abs(extra[0]):.2g} kg "
        f"{'more' if extra[0] > 0 else 'less'} than the model has. {remedy} in the robot file, or calibrate "
        "with `--estimate payload`."
    )
    return Remedy(message, _loaded(robot))


def _pose_dependent_load(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    message = (
        "a torque on {joints} changes smoothly with the pose, and no mass explains it: it "
        "<looks like|may be> a cable, hose or balancer. `feeler calibrate` learns such a load from free "
        "motion that covers the working range for 90 s or more, with the cable in place."
    )
    return Remedy(message, list(cause.pulled))


def _joint_order(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    order, names = cause.after.order, robot.joint_names
    how = "in alphabetical order" if order == alphabetical_order(names) else "in another order"
    held = listing(names[joint] for joint in np.argsort(order))
    message = (
        f"the columns of {{joints}} <are|may be> {how}: the log seems to hold {held}. {{remedy}} That reads "
        f"each signal's columns in the order {', '.join(str(column + 1) for column in order)}."
    )

    def undo(draft: MapDraft) -> None:
        for table in (*draft.motion, draft.effort):
            draft.reorder(table, order)

    return Remedy(message, cause.changed("order"), undo)


def _position_reversed(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    def undo(draft: MapDraft) -> None:
        for table in draft.motion:
            draft.multiply(table, np.multiply(cause.after.directions, cause.before.directions))
        # With no torque constants, the gains were fitted, and a sign is theirs to take.
        if not is_current or robot.drives.torque_constant:
            draft.multiply(draft.effort, np.sign(_gain_factors(cause)))

    message = "{joints} <counts|may count> the other way from the model's axis. {remedy}"
    return Remedy(message, cause.changed("directions"), undo)


def _zero_offset(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    zeros = np.subtract(cause.after.zeros, cause.before.zeros)
    message = (
        f"{{joints}} <has|may have> another zero than in the model: the log fits with {zeros.sum():+.4f} rad "
        "added to it. {remedy}"
    )
    return Remedy(message, cause.changed("zeros"), lambda draft: draft.shift(zeros))


def _coupled_joints(cause: Cause, robot: Robot, is_current: bool) -> Remedy:
    place, factor = cause.after.couplings[-1]
    message = (
        f"{{joints}} <are|may be> coupled: joint {place + 1} is logged as q{place + 1} "
        f"{'+' if factor > 0 else '-'} q{place}. {{remedy}}"
    )
    return Remedy(message, [place - 1, place], lambda draft: draft.couple(place + 1, place, factor))


# In the order in which a map takes them: the columns first, then their signs, and only then their zeros.
REMEDIES: dict[str, Callable[[Cause, Robot, bool], Remedy]] = {
    "joint_order": _joint_order,
    "current_as_torque": _current_as_torque,
    "torque_as_current": _torque_as_current,
    "effort_scale": _effort_scale,
    "sign_flipped": _sign_flipped,
    "position_reversed": _position_reversed,
    "coupled_joints": _coupled_joints,
    "zero_offset": _zero_offset,
    "gravity_removed": _gravity_removed,
    "gravity_direction": _gravity_direction,
    "payload": _payload,
    "pose_dependent_load": _pose_dependent_load,
}
