"""Estimating what a user may not know of the set-up: torque constants, gravity's direction and the payload.

Each is measured against the robot's own link masses, so it is as good as they are. With a run that carries a
known mass, the torque constants are measured against that mass instead.
"""

from collections.abc import Collection
from typing import Literal, get_args

import numpy as np

from feeler.arrays import Floats
from feeler.calibration.free_motion import FreeMotion
from feeler.calibration.regression import Regression
from feeler.calibration.solver import Prior
from feeler.errors import CalibrationError
from feeler.logs.log import Finding
from feeler.robot.dynamics import drive_terms
from feeler.robot.friction import SLIDING_SPEED
from feeler.robot.geometry import UNIT_INERTIAS, move_inertia
from feeler.robot.model import Robot

Unknown = Literal["torque-constants", "gravity", "payload"]
UNKNOWNS: tuple[Unknown, ...] = get_args(Unknown)

_ROUNDS = 6
_WORST_GAIN_ERROR = 0.05  # Standard error over which a torque constant counts as not found.
_LOADED = 3.0  # In typical friction torques: the weight that shows a constant to be far off,
_GROSS_ERROR = 4.0  # by this factor.
_WORST_TILT_ERROR = 0.05  # [rad]


def estimate_setup(
    motion: FreeMotion,
    robot: Robot,
    unknowns: Collection[Unknown],
    loaded_from: int | None = None,
    payload_mass: float = 0.0,
) -> tuple[Robot, list[Finding]]:
    """Return the robot with estimates of the unknowns, and a finding for each.

    Args:
        motion: Contact-free.
        robot: The arm.
        unknowns: What to estimate.
        loaded_from: The index of the first log in which the arm also carries `payload_mass` [kg].
        payload_mass: Its centre is estimated.
    """
    if robot.massless_links:
        raise CalibrationError(
            f"{robot.name} has no masses to measure {' and '.join(unknowns)} against. Add them first."
        )
    finds_gains = "torque-constants" in unknowns
    if finds_gains and not motion.is_current:
        raise CalibrationError("the logs hold torque, so there are no torque constants to estimate.")
    given = robot.drives.torque_constant
    if finds_gains and given is None:
        robot = _with_gains(robot, _rough_gains(motion, robot))
    if finds_gains and "gravity" not in unknowns:
        robot = _with_gains(robot, robot.torque_per_ampere() * _gross_errors(motion, robot))
    for round_ in range(_ROUNDS):
        robot, errors = _improve(motion, robot, unknowns, loaded_from, payload_mass, first=round_ == 0)
    findings = []
    if finds_gains:
        robot, found = _settle_gains(robot, errors["torque-constants"], given)
        findings += found
    if "gravity" in unknowns:
        if (tilt := float(np.linalg.norm(errors["gravity"])) / 9.81) > _WORST_TILT_ERROR:
            raise CalibrationError(
                "the motion does not show gravity's direction. Move the first three joints widely."
            )
        findings.append(
            _note("gravity", f"gravity is {_listed(robot.gravity)} m/s², to ±{np.degrees(tilt):.1g}°.")
        )
    if "payload" in unknowns and robot.payload:
        text = f"the payload is {robot.payload.mass:.2f} ± {errors['payload'][0]:.2f} kg"
        text += f" at {_listed(robot.payload.com)} m in the flange's frame, beyond the robot's own masses."
        findings.append(_note("payload", text))
    return robot, findings


def _note(kind: str, message: str) -> Finding:
    return Finding(f"estimated_{kind}", message, severity="note")


def _listed(values: Collection[float]) -> str:
    return "[" + ", ".join(f"{round(value, 3) + 0:.4g}" for value in values) + "]"


def _with_gains(robot: Robot, torque_per_ampere: Floats) -> Robot:
    constants = torque_per_ampere / robot.drives.ratios
    return robot.replace(drives=dict(robot.drives) | {"torque_constant": constants.tolist()})


def _rough_gains(motion: FreeMotion, robot: Robot) -> Floats:
    """Return torque per ampere such that friction has a typical size and opposes the motion."""
    sliding = np.abs(motion.dq) > SLIDING_SPEED
    if not sliding.any():
        raise CalibrationError(
            "the arm stands still, and stiction hides its torque constants. Record it moving."
        )
    regression = Regression(_with_gains(robot, np.ones(robot.joint_count)), motion)
    rigid, direction = regression.rigid_torque(robot.inertias), motion.mean(np.sign(motion.dq) * sliding)
    gains = []
    for joint, scale in enumerate(regression.scale):
        columns = np.column_stack([direction[:, joint], rigid[:, joint], np.ones(len(rigid))])
        friction = np.linalg.lstsq(columns, regression.torque[:, joint])[0][0]
        gains.append(scale / friction if sliding[:, joint].mean() > 0.02 and friction else np.nan)
    return np.where(np.isnan(gains), np.nanmedian(np.abs(gains)), gains)


def _gross_errors(motion: FreeMotion, robot: Robot) -> Floats:
    """Return the factor (joints,) by which a loaded joint's torque constant is far off, or else 1."""
    regression = Regression(robot, motion)
    rigid, torque = regression.rigid_torque(robot.inertias), regression.torque
    factors = np.linalg.norm(rigid, axis=0) / np.maximum(np.linalg.norm(torque, axis=0), 1e-9)
    is_loaded = np.sqrt(np.mean(rigid**2, axis=0)) > _LOADED * regression.scale
    is_gross = is_loaded & (np.abs(np.log(factors + 1e-9)) > np.log(_GROSS_ERROR)) & torque.any(axis=0)
    return np.where(is_gross, factors * np.sign(np.vecdot(rigid.T, torque.T)), 1.0)


def _improve(
    motion: FreeMotion,
    robot: Robot,
    unknowns: Collection[Unknown],
    loaded_from: int | None,
    payload_mass: float,
    first: bool,
) -> tuple[Robot, dict[str, Floats]]:
    """Take one Gauss–Newton step, and return the robot and each unknown's standard errors."""
    regression, count = Regression(robot, motion), robot.joint_count
    reach, flange = float(robot.levers.max()), robot.flange.transform
    rigid = regression.rigid_torque(robot.inertias)
    blocks: dict[str, tuple[Floats, list[Prior]]] = {}

    def at_flange(inertias: Floats) -> Floats:
        return np.stack([regression.on_link(-1, move_inertia(inertia, flange)) for inertia in inertias], -1)

    if loaded_from is not None:
        loaded = (motion.source[motion.centres] >= loaded_from)[:, None, None]
        # The mass adds to the friction too, which would otherwise pass for part of its weight.
        carried = robot.inertias
        carried[-1] += move_inertia(payload_mass * UNIT_INERTIAS[9], flange)
        rows = motion.source >= loaded_from
        regression.load[rows] = np.abs(drive_terms(robot, motion.q[rows], motion.dq[rows], carried).gravity)
        rigid = rigid + (loaded * at_flange(payload_mass * UNIT_INERTIAS[9:]))[..., 0]
        spreads = [
            (payload_mass * (0.3 * reach) ** (2 - np.count_nonzero(unit[3]))) ** -2
            for unit in UNIT_INERTIAS[:9]
        ]
        blocks["load"] = (
            loaded * at_flange(UNIT_INERTIAS[:9]),
            [Prior(0.0, spread, signed=True) for spread in spreads],
        )
        # Loose, since the known mass sets the scale.
        priors = [Prior(prior.value, 0.3) for prior in regression.link_priors()]
        blocks["links"] = regression.link_columns, priors
        start = np.concatenate([prior.coordinates for prior in priors])
        known = rigid - regression.rigid_torque(np.array([link.pseudo_inertia for link in robot.links]))
        rigid, target = known + regression.link_columns @ start, regression.torque - known
    else:
        target = regression.torque - rigid
    # With gravity unknown the first model may be far off, and says nothing of the gains yet.
    if "torque-constants" in unknowns and not (first and "gravity" in unknowns):
        blocks["torque-constants"] = (
            rigid[:, :, None] * np.eye(count),
            [Prior(0.0, 0.25, signed=True)] * count,
        )
    if "gravity" in unknowns:
        down = np.array(robot.gravity) if any(robot.gravity) else np.array([0, 0, -9.81])
        axes = np.linalg.svd(down[None])[2][0 if first else 1 :]
        weightless = regression.rigid_torque(robot.inertias, robot.replace(gravity=(0, 0, 0)))
        columns = [
            regression.rigid_torque(robot.inertias, robot.replace(gravity=axis.tolist())) - weightless
            for axis in axes
        ]
        blocks["gravity"] = np.stack(columns, -1), [Prior(0.0, 0.01, signed=True)] * len(axes)
    if "payload" in unknowns and not (first and len(unknowns) > 1):
        blocks["payload"] = at_flange(UNIT_INERTIAS[[9, 3, 6, 8]]), [Prior(0.0, 0.01, signed=True)] * 4
    blocks["joints"] = regression.all_joint_columns(), regression.all_joint_priors()
    design = np.concatenate([columns for columns, _ in blocks.values()], axis=2)
    solution = regression.solve(design, target, [prior for _, priors in blocks.values() for prior in priors])
    ends = np.cumsum([columns.shape[2] for columns, _ in blocks.values()])
    steps, errors = (
        dict(zip(blocks, np.split(values, ends), strict=False))
        for values in (solution.parameters, solution.errors)
    )
    if "torque-constants" in steps:
        errors["torque-constants"] /= np.abs(1 + steps["torque-constants"]) + 1e-12
        sure = errors["torque-constants"] < 0.5
        robot = _with_gains(
            robot, robot.torque_per_ampere() / np.where(sure, 1 + steps["torque-constants"], 1.0)
        )
    if "gravity" in steps:
        gravity = np.array(robot.gravity) + steps["gravity"] @ axes
        robot = robot.replace(gravity=(gravity * np.linalg.norm(down) / np.linalg.norm(gravity)).tolist())
    if "payload" in steps:
        before = robot.payload.pseudo_inertia[3] if robot.payload else np.zeros(4)
        mass, moment = before[3] + steps["payload"][0], before[:3] + steps["payload"][1:]
        com = (
            np.clip(moment / mass, -0.5 * reach, 0.5 * reach)
            if mass > 2 * errors["payload"][0]
            else np.zeros(3)
        )
        robot = robot.replace(payload={"mass": max(mass, 0.0), "com": com.tolist()})
    return robot, errors


def _settle_gains(
    robot: Robot, errors: Floats, given: tuple[float, ...] | None
) -> tuple[Robot, list[Finding]]:
    """Keep the torque constants that the data fix; give the rest the user's value, or a neighbour's."""
    gains, found = robot.torque_per_ampere(), np.flatnonzero(errors < _WORST_GAIN_ERROR)
    if not len(found):
        raise CalibrationError(
            "the motion fixes no torque constant. Swing the joints that carry weight through a wide range."
        )
    missing = np.flatnonzero(errors >= _WORST_GAIN_ERROR)
    for joint in missing:
        # A sliding joint's constant is in N/A, and says nothing of a turning one's.
        alike = [other for other in found if robot.driven_links[other].type == robot.driven_links[joint].type]
        if given:
            gains[joint] = np.multiply(given, robot.drives.ratios)[joint]
        elif alike:
            gains[joint] = np.copysign(gains[min(alike, key=lambda other: abs(other - joint))], gains[joint])
    robot = _with_gains(robot, gains)
    findings = [
        _note(
            "torque_constants",
            f"the torque constants are {_listed(robot.drives.torque_constant or ())} N·m/A.",
        )
    ]
    if len(missing):
        kept = (
            "the given one is kept" if given else "it is guessed, from the nearest joint of its kind if any"
        )
        numbers = tuple((missing + 1).tolist())
        message = (
            f"too little weight acts on joint {', '.join(map(str, numbers))} to measure its torque constant, "
            f"so {kept}. Touches are "
            "still felt, but their torque there is only as right as that value. Take it from the data sheet."
        )
        findings.append(Finding("torque_constant_not_found", message, numbers))
    return robot, findings
