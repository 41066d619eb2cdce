"""The search's causes, as findings that say how sure they are."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from feeler.arrays import Floats
from feeler.diagnosis.causes import DECISIVE_EVIDENCE, LOOSE_MISFIT, Explanation
from feeler.diagnosis.hypotheses import Cause
from feeler.diagnosis.map_draft import mendable
from feeler.diagnosis.remedies import REMEDIES
from feeler.diagnosis.wording import about_joints
from feeler.logs.log import Finding
from feeler.robot.model import Robot

_HYPOTHESES = {
    "sign_flipped": "a flipped sign",
    "current_as_torque": "current given as torque",
    "torque_as_current": "torque given as current",
    "effort_scale": "wrong torque constants",
    "gravity_removed": "effort with gravity removed",
    "gravity_direction": "another direction of gravity",
    "payload": "a payload",
    "pose_dependent_load": "a cable",
    "joint_order": "joints in another order",
    "position_reversed": "a joint that counts the other way",
    "zero_offset": "a joint with another zero",
    "coupled_joints": "coupled joints",
}


def to_findings(explanation: Explanation, robot: Robot, is_current: bool) -> Iterator[Finding]:
    """Yield the causes if they make the model fit, and otherwise say where it does not."""
    best = explanation.rivals[0].fit if explanation.rivals else explanation.left
    explained = best.misfit.max() < 1
    if explained:
        for cause in sorted(explanation.causes, key=lambda cause: list(REMEDIES).index(cause.kind)):
            yield _finding(cause, explanation, robot, is_current)
        if not explanation.rivals:
            yield from () if explanation.causes else _loose_fit(explanation.given.misfit, robot)
            return
    misfit = (explanation.left if explained else explanation.given).misfit
    if misfit.max() < 1 and not (explained and best.cost < explanation.left.cost - DECISIVE_EVIDENCE):
        yield from () if explanation.causes else _loose_fit(misfit, robot)
        return
    if explained:
        hypotheses = " or ".join(_HYPOTHESES[cause.kind] for cause in explanation.rivals)
        rest = f"This motion cannot tell the cause, which may be {hypotheses}. Record every joint moving."
    else:
        rest = (
            "No usual mistake explains it. Check that the robot is the one recorded, that its masses are in "
            "kilograms, that the drives were on, and that nothing pressed on the arm for most of the log."
        )
    joints = np.flatnonzero(misfit >= min(1, misfit.max())).tolist()
    if robot.drives.transmission is None and robot.joint_count >= 5 and min(joints) >= robot.joint_count - 3:
        rest += " If the wrist's joints are coupled, as is usual, give `transmission` under [drives]."
    yield about_joints(
        "model_mismatch", f"the effort of {{joints}} does not fit the model. {rest}", robot, joints
    )


def _loose_fit(misfit: Floats, robot: Robot) -> Iterator[Finding]:
    if len(joints := np.flatnonzero(misfit > LOOSE_MISFIT)):
        message = (
            "the effort of {joints} fits the model only loosely, so a mistake may be hidden there. Check "
            "that the robot is the one recorded, and check a longer log in which every joint moves."
        )
        yield replace(about_joints("loose_fit", message, robot, joints), severity="note")


def _finding(cause: Cause, explanation: Explanation, robot: Robot, is_current: bool) -> Finding:
    message, joints, undo = REMEDIES[cause.kind](cause, robot, is_current)
    is_sure = explanation.is_sure
    message = re.sub(r"<([a-z ]+)\|([a-z ]+)>", r"\1" if is_sure else r"\2", message)
    if not is_sure:
        message += " The evidence is thin, so first check a log in which every joint moves widely, both ways."
    finding = about_joints(cause.kind, message, robot, joints)
    return mendable(finding, undo, is_sure) if undo else finding
