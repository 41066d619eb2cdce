"""How much a motion tells about an arm's inertias, rotors and friction."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import qr

from feeler.arrays import Floats
from feeler.robot.dynamics import dynamics_terms
from feeler.robot.geometry import UNIT_INERTIAS
from feeler.robot.model import Robot

_STRIBECK_SPEED = 0.05  # rad/s: friction's rise is seen only below about this speed.
_STANDING_SPEED = 0.002
_PROBE_SAMPLES = 400
_PROBE_STEP = 1e-4  # s
_RANK_TOLERANCE = 1e-6


class Regressor:
    """The matrix Y of τ = Y·θ, for the base inertial parameters, the rotors and three terms of friction.

    Rows are divided by the joints' effort limits, as noise grows with a drive's size. Columns are scaled to
    one size over random states, so that a condition number does not depend on units.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        efforts = [link.max_effort for link in robot.driven_links]
        self._weights = 1 / np.array(efforts, dtype=float) if all(efforts) else np.ones(len(efforts))
        units = [own[:, None, None] * unit for own in np.eye(len(robot.links)) for unit in UNIT_INERTIAS]
        q, dq, ddq = np.random.default_rng(0).normal(size=(3, _PROBE_SAMPLES, 1, robot.joint_count))
        dq *= np.geomspace(0.02, 2, _PROBE_SAMPLES)[:, None, None]
        t = _PROBE_STEP * np.array([[-1], [0], [1]])
        probe = self._columns(q + dq * t + ddq * t**2 / 2, dq + ddq * t, _PROBE_STEP, units)
        probe = probe.reshape(len(probe), -1)
        # Pivoting puts independent columns first; the rest are combinations that no motion can tell apart.
        triangle, order = qr(probe.T, mode="r", pivoting=True)
        pivots = np.abs(np.diag(triangle))
        base = np.sort(order[pivots > _RANK_TOLERANCE * pivots[0]])
        self._units = [units[column] for column in base if column < len(units)]
        self._drive_columns = base[base >= len(units)] - len(units)
        self._scales = np.linalg.norm(probe[base], axis=1) / np.sqrt(_PROBE_SAMPLES)

    @property
    def parameter_count(self) -> int:
        """How many parameters a motion can identify."""
        return len(self._scales)

    def information(self, q: Floats, dq: Floats, step: float) -> Floats:
        """Return ∫ YᵀY dt (motions, parameters, parameters) of (motions, samples, joints), `step` s apart."""
        columns = self._columns(q, dq, step, self._units)
        kept = np.concatenate([np.arange(len(self._units)), len(self._units) + self._drive_columns])
        rows = columns[kept].reshape(len(kept), len(q), -1).transpose(1, 0, 2)
        return np.asarray(step * (rows @ rows.mT) / np.outer(self._scales, self._scales))

    def _columns(self, q: Floats, dq: Floats, step: float, units: Iterable[Floats]) -> Floats:
        """Return Yᵀ (columns, motions, samples − 2, joints), without the first and last sample."""
        joints = self._robot.joint_count

        def rate_of(values: Floats) -> Floats:
            return (values[:, 2:] - values[:, :-2]) / (2 * step)

        columns = []
        for unit in units:
            terms = dynamics_terms(self._robot, q.reshape(-1, joints), dq.reshape(-1, joints), unit)
            momentum, gravity, coriolis = (term.reshape(q.shape) for term in terms)
            columns.append(rate_of(momentum) + (gravity - coriolis)[:, 1:-1])
        speed = dq[:, 1:-1]
        sliding = np.sign(speed) * (np.abs(speed) > _STANDING_SPEED)
        for term in (rate_of(dq), speed, sliding, sliding * np.exp(-((speed / _STRIBECK_SPEED) ** 2))):
            columns += [term * own for own in np.eye(joints)]
        stacked = np.array(columns)
        stacked *= self._weights
        return stacked
