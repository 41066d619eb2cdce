"""A base sensor's tilt and bias, and the inertias that it sees (collision-point paper, Eq. 12–18)."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from feeler.arrays import Flags, Floats
from feeler.calibration.free_motion import FOLDS, FreeMotion, gather_motion
from feeler.calibration.noise import measure_uncertainty, with_uncertainty
from feeler.calibration.regression import Regression
from feeler.calibration.solver import Prior, inertia_of, solve
from feeler.errors import CalibrationError
from feeler.logs.log import Finding, Log
from feeler.robot.dynamics import base_terms
from feeler.robot.geometry import UNIT_INERTIAS, mass_properties, origin_of
from feeler.robot.links import RigidBody
from feeler.robot.model import MAX_CHANNELS, BaseSensor, Robot
from feeler.stages.defaults import force_unit

_PRIOR_STRENGTH = 4.0  # Loose: the joints' inertias are only as right as the torque constants.
_ROUNDS = 3
_LEAST_SWING = 1.0  # In `force_unit`s, of the moment about two axes, to tell how the sensor is turned.
_SIZE_RANGE = 0.4, 2.5  # Of the measured moment over the model's.
_FORCE_RANGE = 0.5, 2.0  # The same for the force, against the moment's.
_LEAST_SHIFT = 0.005  # [m], from which the given position is doubted.
_SURE = 4.0  # Standard errors.
_WORST_MISFIT = 0.3  # Of the spread of the moment.
_UNRELATED = "does not follow the arm's motion", "the order of its columns and its clock"


def calibrate_base_sensor(
    logs: Sequence[Log], robot: Robot, folds: Sequence[Robot], given: BaseSensor
) -> tuple[BaseSensor, list[Finding]]:
    """Return the calibrated base sensor of a robot whose joints are calibrated, and what was found.

    Args:
        logs: Contact-free motion. If none has a base wrench, the sensor is left uncalibrated.
        robot: Fitted to all of it.
        folds: Fitted without each fold.
        given: Its position is kept.

    Raises:
        CalibrationError: The wrench does not follow the arm's motion.
    """
    sensor = BaseSensor(position=given.position, rpy=given.rpy)
    logs = [log for log in logs if log.base_wrench is not None]
    if not logs or robot.joint_count + 6 > MAX_CHANNELS:
        cause = f"it needs an arm of at most {MAX_CHANNELS - 6} joints" if logs else "no log has its wrench"
        return sensor, [Finding("base_sensor_unused", f"the base sensor is not calibrated: {cause}.")]
    motion = gather_motion(logs, robot, with_base=True)
    measured, priors = motion.mean(motion.base_wrench), Regression(robot, motion).link_priors()
    priors = [Prior(prior.value, min(prior.strength, _PRIOR_STRENGTH)) for prior in priors]
    sensor = _roughly_turned(motion, robot.replace(base_sensor=sensor), measured)
    regressor = _regressor(motion, robot.replace(base_sensor=BaseSensor(position=given.position)))
    for _ in range(_ROUNDS):
        fit = _Fit(motion, robot.replace(base_sensor=sensor), regressor, measured, priors)
        sensor, misfit = fit.solve()
    if np.linalg.norm(misfit[3:]) > _WORST_MISFIT * np.linalg.norm(measured[:, 3:].std(axis=0)):
        raise CalibrationError(_refusal(*_UNRELATED))
    window_folds = motion.fold[motion.centres]
    others = [
        arm.replace(base_sensor=fit.solve(window_folds != fold)[0])
        for fold, arm in zip(range(FOLDS), folds, strict=True)
    ]
    fitted = robot.replace(base_sensor=sensor)
    fitted = with_uncertainty(fitted, measure_uncertainty(motion, fitted, others))
    assert fitted.base_sensor is not None
    angles = ", ".join(f"{angle:.2f}°" for angle in np.degrees(sensor.rpy))
    message = (
        f"the base sensor's roll, pitch and yaw are {angles}; its model errs by about "
        f"{misfit[:3].max():.2g} N and {misfit[3:].max():.2g} N·m."
    )
    findings = [Finding("estimated_base_sensor", message, severity="note")]
    return fitted.base_sensor, findings + _misplaced(fit, given)


def _misplaced(fit: "_Fit", given: BaseSensor) -> list[Finding]:
    """Warn if the wrench was taken about another point than the given one, which would shift every touch."""
    shift, error = fit.shift()
    shift = np.where(np.abs(shift) > np.maximum(_LEAST_SHIFT, _SURE * error), shift, 0.0)
    if not shift.any():
        return []
    position = ", ".join(f"{part:z.3f}" for part in given.position + shift)
    message = (
        f"the base wrench fits a sensor {1000 * np.linalg.norm(shift):.0f} mm from the given position, and "
        f"touches may be located that far off. Measure it, or write `position = [{position}]` under "
        "[base_sensor], and calibrate again."
    )
    return [Finding("base_sensor_position", message)]


def _refusal(problem: str, causes: str) -> str:
    return f"the base wrench {problem}. Check {causes}, or remove [base_sensor] from the robot file."


def _wrench(motion: FreeMotion, robot: Robot, inertias: Floats) -> Floats:
    """Return what links with these pseudo-inertias put on the sensor (windows, 6)."""
    terms = base_terms(robot, motion.q, robot.drives.joint_speeds(motion.dq), inertias)
    return -motion.mean_rate(terms.momentum) - motion.mean(terms.gravity)


def _regressor(motion: FreeMotion, robot: Robot) -> Floats:
    """Return the wrench of each of the links' inertial parameters (parameters, windows, 6)."""
    count = len(robot.links)
    alone = np.eye(count)[:, None, :, None, None] * UNIT_INERTIAS[:, None]
    return np.array([_wrench(motion, robot, inertias) for inertias in alone.reshape(-1, count, 4, 4)])


def _roughly_turned(motion: FreeMotion, robot: Robot, measured: Floats) -> BaseSensor:
    """Return the sensor turned so that the changes of the wrench line up, however it is mounted."""
    assert robot.base_sensor is not None
    expected, felt = (
        values - values.mean(axis=0) for values in (_wrench(motion, robot, robot.inertias), measured)
    )
    swings = np.linalg.svd(expected[:, 3:], compute_uv=False) / np.sqrt(len(felt))
    if swings[1] < _LEAST_SWING * force_unit(robot, with_base=True)[-1]:
        raise CalibrationError(
            _refusal("changes too little to calibrate on", "that the first two joints move widely")
        )
    size = float(np.linalg.norm(felt[:, 3:]) / np.linalg.norm(expected[:, 3:]))
    if not _SIZE_RANGE[0] < size < _SIZE_RANGE[1]:
        raise CalibrationError(
            _refusal(f"is {size:.3g} times what the arm's motion gives", "that it is in N and N·m")
        )
    left, _, right = np.linalg.svd(expected.reshape(-1, 3).T @ felt.reshape(-1, 3))
    lined_up = size * (expected.reshape(-1, 3) @ left @ right).reshape(-1, 6)
    if np.linalg.det(left @ right) < 0:
        if np.linalg.norm((felt - lined_up)[:, 3:]) > _WORST_MISFIT * np.linalg.norm(felt[:, 3:]):
            raise CalibrationError(_refusal(*_UNRELATED))
        causes = "that it is what the arm puts on the sensor, and the order of its columns"
        raise CalibrationError(_refusal("has the wrong sign, or mirrored axes", causes))
    _check_forces(lined_up[:, :3].ravel(), felt[:, :3].ravel())
    return _turned(robot.base_sensor, left @ right)


def _check_forces(expected: Floats, felt: Floats) -> None:
    """Refuse forces in another unit than the moments. In slow motion they are small, and may not tell."""
    size = expected @ felt / (expected @ expected)
    error = _SURE * np.sqrt(np.mean((felt - size * expected) ** 2) / (expected @ expected))
    if not _FORCE_RANGE[0] - error < size < _FORCE_RANGE[1] + error:
        problem = f"has forces {size:.3g} times those that its moments imply"
        raise CalibrationError(_refusal(problem, "that its forces are in N, and the order of its columns"))


def _turned(sensor: BaseSensor, rotation: Floats) -> BaseSensor:
    frame = sensor.transform
    frame[:3, :3] = frame[:3, :3] @ rotation
    return sensor.model_copy(update={"rpy": origin_of(frame)["rpy"]})


class _Fit:
    """The wrench as a regression on the links' inertias, the bias, and a small further turn of the sensor."""

    def __init__(
        self, motion: FreeMotion, robot: Robot, regressor: Floats, measured: Floats, priors: list[Prior]
    ) -> None:
        """Set up the fit; `regressor` is in the axes of the base, and `measured` in the sensor's."""
        assert robot.base_sensor is not None
        self._sensor, count = robot.base_sensor, len(robot.links)
        axes = self._sensor.transform[:3, :3]
        columns = list((regressor.reshape(-1, 3) @ axes).reshape(regressor.shape))
        model = _wrench(motion, robot, robot.with_payload(self._sensor.bodies or robot.links))
        columns += [np.cross(model.reshape(-1, 2, 3), axis).reshape(-1, 6) for axis in np.eye(3)]
        self._design = np.concatenate([np.stack(columns, -1), np.tile(np.eye(6), (len(model), 1, 1))], axis=2)
        self._target = measured - _wrench(motion, robot, robot.with_payload([RigidBody()] * count))
        self._priors = priors + [Prior(0.0, 1.0, signed=True)] * 3 + [Prior(0.0, 1e-8, signed=True)] * 6
        # Moving the sensor by s takes s × force off the moment.
        self._of_shift = np.stack(
            [np.pad(np.cross(model[:, :3], axis), ((0, 0), (3, 0))) for axis in axes], -1
        )
        self._least_noise = 1e-3 * force_unit(robot, with_base=True)[-6:]

    def shift(self) -> tuple[Floats, Floats]:
        """Return the sensor's move (3,) that fits best, and its standard error, in the base frame [m]."""
        design = np.concatenate([self._design, self._of_shift], axis=2)
        priors = self._priors + [Prior(0.0, 1.0, signed=True)] * 3
        solution = solve(design, self._target, 0 * self._target, self._least_noise, priors)
        return solution.parameters[-3:], solution.errors[-3:]

    def solve(self, windows: Flags | slice = slice(None)) -> tuple[BaseSensor, Floats]:
        """Return the sensor that fits some windows best, and its typical misfit (6,)."""
        target = self._target[windows]
        solution = solve(self._design[windows], target, 0 * target, self._least_noise, self._priors)
        of_links, turn, bias = np.split(solution.parameters, [-9, -6])
        bodies = [mass_properties(inertia) for inertia in inertia_of(of_links.reshape(-1, 10))]
        sensor = _turned(self._sensor, Rotation.from_rotvec(turn).as_matrix())
        return BaseSensor.model_validate(
            dict(sensor) | {"bias": bias.tolist(), "bodies": bodies}
        ), solution.noise
