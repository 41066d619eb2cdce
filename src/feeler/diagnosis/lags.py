"""Signals that come later, or earlier, than the positions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from feeler.arrays import Flags, Floats
from feeler.diagnosis.account import Account
from feeler.diagnosis.causes import explain
from feeler.diagnosis.evidence import GRAVITY, INERTIAL, OFFSET, ROTOR, VISCOUS
from feeler.diagnosis.fitting import Fitter
from feeler.diagnosis.hypotheses import MANY_OBSERVATIONS
from feeler.diagnosis.map_draft import mendable
from feeler.diagnosis.windows import Windows, effort_weights, thinned, velocity_weights
from feeler.logs.log import Finding
from feeler.robot.model import Robot

_LEAST_LAG = 0.018  # [s]; a drive's own filters take some milliseconds.
_LAGS = np.array([0.012, 0.024, 0.04, 0.06, 0.09, 0.13, 0.18, 0.25, 0.33, 0.42, 0.52])  # [s]
_FEWEST_WINDOWS, _FEWEST_LOOKS = 20, 10.0
_LONGEST_WINDOW = 0.3  # [s]
_ROUNDS = 5
_CLEAR_SPEED, _CREEP = 0.03, 0.005  # [rad/s or m/s]
# The share of the error that may be left once the lag is undone: for a finding, and for a sure one.
_VELOCITY_LEFT, _EFFORT_LEFT, _DOUBTED_LEFT, _SURE_LEFT = 0.5, 0.88, 0.72, 0.65


class _Shifter:
    """Averages a signal over each window as if it had been logged earlier."""

    def __init__(self, windows: Windows, values: Floats, weights: Callable[[Floats], Floats]) -> None:
        t = windows.row_times
        period = np.median(np.diff(t))
        breaks = np.r_[True, (np.diff(windows.number) != 1) | ~(np.abs(t[1:, 0] - t[:-1, -1]) < 4 * period)]
        # Each unbroken run of windows gets a clock of its own, whatever the log's did in between.
        runs = np.cumsum(breaks) - 1
        starts, ends = t[breaks, 0][runs], t[np.roll(breaks, -1), -1][runs]
        self._t = t - starts[:, None] + runs[:, None] * ((ends - starts).max() + 1)
        self._values = values.reshape(-1, values.shape[-1])
        self.inner: Flags = (t[:, 0] - starts >= _LAGS[-1]) & (ends - t[:, -1] >= _LAGS[-1])
        self._weights = weights(t)

    def mean(self, lag: float, places: Flags) -> Floats:
        """Return the means (windows, joints) of some `inner` windows."""
        times = self._t[places] + lag
        rows = np.stack([np.interp(times, self._t.ravel(), column) for column in self._values.T], axis=-1)
        return np.asarray((self._weights[places] @ rows)[:, 0])


def _best_lag(error: Callable[[float], float]) -> tuple[float, float]:
    """Return the lag [s] with the least error, and that error over the one with no lag."""
    errors = {0.0: error(0.0)}
    for side in (1, -1):
        # In a sound log the error rises at once on both sides, and the search ends there.
        for lag in (side * _LAGS).tolist():
            errors[lag] = error(lag)
            if errors[lag] > 1.05 * min(errors.values()):
                break
    best = min(errors, key=errors.__getitem__)
    if errors[best] < 0.95 * errors[0.0]:
        errors |= {
            lag: error(lag) for lag in (best * np.linspace(0.7, 1.4, 15)).tolist() if abs(lag) < _LAGS[-1]
        }
        best = min(errors, key=errors.__getitem__)
    return (best, errors[best] / errors[0.0]) if abs(best) >= _LEAST_LAG and errors[0.0] else (0.0, 1.0)


def _in_words(lag: float, is_sure: bool = True) -> str:
    verb = ("lags" if lag > 0 else "leads") if is_sure else f"may {'lag' if lag > 0 else 'lead'}"
    return f"{verb} the position by about {1e3 * abs(lag):.0f} ms"


def check_velocity_lag(windows: Windows) -> list[Finding]:
    """Return a finding if the logged velocity is the position's slope at another time."""
    if len(windows) < _FEWEST_WINDOWS or not np.isfinite(windows.logged_dq).all():
        return []
    shifter = _Shifter(windows, windows.row_speeds, velocity_weights)
    places = shifter.inner & (np.abs(windows.dq) > _CLEAR_SPEED).any(axis=1)
    if places.sum() < _FEWEST_WINDOWS:
        return []
    slope = windows.dq[places]

    def error(lag: float) -> float:
        return float(np.abs(shifter.mean(lag, places) - slope).mean())

    lag, left = _best_lag(error)
    period = np.median(np.diff(windows.row_times))
    # A difference of two positions is late by up to one row, and feeler's own would be no better.
    if left > _VELOCITY_LEFT or abs(lag) < 1.2 * period or error(lag) > 0.25 * np.abs(slope).mean():
        return []
    message = f"the velocity {_in_words(lag)}, which feels like a touch at each start and stop. {{remedy}}"
    return [mendable(Finding("late_velocity", message), lambda draft: draft.leave_out_velocity())]


def _left_over(design: Floats, target: Floats, used: Flags) -> Floats:
    """Return the typical error (joints,) of a robust fit to `target` (joints, windows)."""
    weights, least = used * 1.0, 1e-3 * np.abs(target).mean() + 1e-300
    joints, middle = np.arange(len(used)), (used.sum(axis=1) - 1) // 2
    for _ in range(_ROUNDS):
        weighted = (design * weights[..., None]).mT
        normal = weighted @ design + 1e-9 * np.eye(design.shape[-1])
        fitted = design @ np.linalg.solve(normal, weighted @ target[..., None])
        errors = np.where(used, np.abs(target - fitted[..., 0]), np.inf)
        usual = np.sort(errors)[joints, middle, None] + least
        weights = 1 / (1 + (errors / (2 * usual)) ** 2)
    return np.asarray(np.minimum(errors, 3 * usual).mean(axis=1, where=used) + least)


def check_effort_lag(windows: Windows, robot: Robot, is_current: bool) -> tuple[Windows, list[Finding]]:
    """Return a finding if the effort fits the motion at another time, and the windows without that lag."""
    mended, late = _effort_lag(windows, robot, Account.as_logged(robot))
    if not late:
        return windows, []
    # A wrong mount or order can pass for a lag, so it must still show once they are undone.
    explanation = explain(Fitter(windows[windows.even & windows.settled], robot), is_current)
    if explanation.causes and explanation.left.misfit.max() < 1:
        return _effort_lag(windows, robot, explanation.account)
    return mended, late


def _effort_lag(windows: Windows, robot: Robot, account: Account) -> tuple[Windows, list[Finding]]:
    """Each joint's gains are left free, so that a wrong sign or scale does not hide the lag."""
    if len(windows) < _FEWEST_WINDOWS or np.median(windows.seconds) > _LONGEST_WINDOW:
        return windows, []
    shifter = _Shifter(windows, windows.row_efforts, effort_weights)
    moving = thinned(windows[shifter.inner & windows.moving & windows.settled])
    joints = np.flatnonzero(
        (np.abs(moving.dq[:, account.order]) > _CLEAR_SPEED).sum(axis=0) >= _FEWEST_WINDOWS
    )
    # In a narrow motion, friction's own memory or the ripple of a gear fits some lag or other.
    if (
        len(joints) < min(2, robot.joint_count)
        or (fitter := Fitter(moving, robot)).observations < _FEWEST_LOOKS
    ):
        return windows, []
    places = np.isin(windows.number, moving.number)
    columns = fitter.terms(account).columns[..., [VISCOUS, ROTOR, OFFSET, GRAVITY, INERTIAL]]
    # The instant at which friction turns round is the sharpest mark of time that an effort has.
    since = moving.row_times - moving.row_times[:, [0, -1]].mean(axis=1, keepdims=True)
    _, dq, ddq = fitter.motion(account)
    speeds = robot.drives.speeds(dq[:, None] + since[..., None] * ddq[:, None])
    direction = (effort_weights(moving.row_times) @ np.tanh(speeds / _CREEP))[:, 0].T
    design = np.dstack([columns, direction, fitter.rigid_torque(account)])[joints]
    design /= np.abs(design).max(axis=1, keepdims=True) + 1e-9
    slides = (np.maximum(np.abs(speeds).max(axis=1), np.abs(moving.dq[:, account.order])) > _CLEAR_SPEED).T[
        joints
    ]

    def error(lag: float) -> float:
        return float(
            np.exp(
                np.log(
                    _left_over(design, shifter.mean(lag, places).T[list(account.order)][joints], slides)
                ).mean()
            )
        )

    lag, left = _best_lag(error)
    # Friction remembers its way, which makes a real arm's effort seem a little early.
    if left > (_EFFORT_LEFT if lag > 0 and fitter.observations > MANY_OBSERVATIONS else _DOUBTED_LEFT):
        return windows, []
    is_sure = left < _SURE_LEFT
    message = (
        f"the effort {_in_words(lag, is_sure)}, which feels like a touch wherever it changes. {{remedy}}"
    )
    mended = replace(windows[shifter.inner], effort=shifter.mean(lag, shifter.inner))
    mended = replace(mended, even=np.isin(mended.number, thinned(mended).number))
    return mended, [mendable(Finding("late_effort", message), lambda draft: draft.delay(lag), is_sure)]
