"""A motion to record for calibration: inside the limits, clear, and chosen to identify the arm.

The motion is a row of stages, each from rest to a short standstill: fast sweeps for the inertias, and crawls
there and back for friction. A stage is a cubic B-spline whose control points keep to the limits, so the curve
does too, between samples as well. Of many clear candidates for a stage, the one is kept that most raises the
information so far: its log-determinant, less a penalty on the mean variance (D- and A-optimality).
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from feeler.arrays import Flags, Floats
from feeler.calibration.clearance import Clearance, Coverage
from feeler.calibration.excitation_limits import ExcitationSettings, Limits, motion_limits
from feeler.calibration.information import Regressor
from feeler.calibration.way_back import Move, way_back
from feeler.errors import SettingError
from feeler.robot.kinematics import flange_pose
from feeler.robot.model import Robot

_KNOT_SECONDS = 0.25
_STAGE_SECONDS = 5.0
_RESTING_KNOTS = 4  # A cubic takes two to stop, which leaves half a second at rest.
_CRAWL_SPEEDS = (0.01, 0.25)  # rad/s; a slide crawls at a quarter of this, in m/s.
_SEARCH_SAMPLES = 4  # For each knot, while candidates are compared.
_CHECK_SAMPLES = 64  # For each knot, beside the written samples, before one is accepted.
_DRAWN = 96
_SCORED = 24
_ROUNDS = 3
_MAX_ROUNDS = 10
_WEAKEST_WEIGHT = 0.5
_SPEED_RESERVE = 0.88  # Of the cap on the tool's speed, which the pose changes within a knot.
_PRIOR = 1e-3  # Information that every parameter starts with, so that the first stages can be compared.


@dataclass(frozen=True, eq=False)
class Excitation:
    """A planned motion, and what was measured on its samples.

    Attributes:
        t: (samples,) [s].
        q: (samples, joints) [rad or m].
        dq: (samples, joints) [rad/s or m/s].
        ddq: (samples, joints) [rad/s² or m/s²].
        floor_gap: The least checked distance to the floor [m]; infinite if no part can sink.
        self_gap: The least checked distance between the arm's parts [m]; infinite if no pair is checked.
        obstacle_gap: The least distance to an obstacle is at least this [m]; infinite if there is none.
        coverage: Where those checks guess or are blind.
        flange_speed: The peak [m/s].
        parameters: How many the regressor has.
        condition: The scaled regressor's condition number; lower is better.
        control_points: (knots + 3, joints) of the uniform cubic B-spline that `q` samples.
        way_back: Straight moves from the last pose to the first; None if no clear way was found.
    """

    t: Floats
    q: Floats
    dq: Floats
    ddq: Floats
    floor_gap: float
    self_gap: float
    obstacle_gap: float
    coverage: Coverage
    flange_speed: float
    parameters: int
    condition: float
    control_points: Floats
    way_back: tuple[Move, ...] | None

    def at_knots(self) -> tuple[Floats, ...]:
        """Return `t`, `q`, `dq` and `ddq` at the knots, between which the motion is a cubic."""
        t = np.linspace(0, self.t[-1], len(self.control_points) - 2)
        return t, *(_curve(self.control_points, t[1], t, order) for order in range(3))


def plan_excitation(robot: Robot, settings: ExcitationSettings, *, optimise: bool = True) -> Excitation:
    """Return a motion that starts and ends at rest. Without `optimise`, each stage is any clear candidate.

    Raises:
        SettingError: The settings do not fit the arm, or leave it no clear motion.
    """
    clearance = Clearance(robot, settings.floor, settings.clearance, settings.tool, settings.obstacles)
    limits = motion_limits(robot, settings, clearance)
    t = np.arange(round(settings.seconds * settings.rate) + 1) / settings.rate
    knots = round(t[-1] / _KNOT_SECONDS)
    edges = np.linspace(0, knots, max(3, round(t[-1] / _STAGE_SECONDS)) + 1).round().astype(int).tolist()
    planner = _Planner(robot, limits, clearance, t[-1] / knots, settings.seed, optimise)
    # Two speeds for each crawl, from the slow and the fast half of the range.
    crawl_speeds = np.geomspace(*_CRAWL_SPEEDS, 2 * (len(edges) // 3)).reshape(2, -1).T
    for stage, (first, last) in enumerate(itertools.pairwise(edges)):
        written = t - first * planner.knot_seconds
        written = written[(written >= 0) & (written <= (last - first) * planner.knot_seconds)]
        planner.add_stage(last - first, written, crawl_speeds[stage // 3] if stage % 3 == 1 else None)
    q, dq, ddq = (_curve(planner.points, planner.knot_seconds, t, order) for order in range(3))
    gaps = _verify(limits, clearance, q, dq, ddq)
    tool_path = np.concatenate([flange_pose(robot, part)[:, :3, 3] for part in _in_parts(q)])
    flange_speed = float(np.linalg.norm(np.diff(tool_path, axis=0), axis=1).max() * settings.rate)
    condition = math.sqrt(np.linalg.cond(planner.information))
    back = way_back(
        _curve(planner.points, planner.knot_seconds, np.linspace(0, t[-1], 2 * knots + 1)), limits, clearance
    )
    measured = *gaps, clearance.coverage, flange_speed, len(planner.information), condition
    return Excitation(t, q, dq, ddq, *measured, planner.points, back)


def _curve(points: Floats, knot_seconds: float, t: Floats, order: int = 0) -> Floats:
    """Return a derivative (times, ...) of the uniform cubic B-spline with control points (points, ...)."""
    spline = BSpline(knot_seconds * np.arange(-3, len(points) + 1), points, 3)
    # Differencing the control points first makes a standstill exactly still.
    return np.asarray(spline.derivative(order)(t) if order else spline(t))


def _worth(information: Floats) -> Floats:
    """Return a score (...) for information matrices (..., parameters, parameters); higher is better."""
    values = np.linalg.eigvalsh(information)
    # The determinant alone would trade the worst-known parameters for those that are easy to improve.
    return np.asarray(np.log(values).mean(axis=-1) - _WEAKEST_WEIGHT * np.log((1 / values).mean(axis=-1)))


def _in_parts(q: Floats) -> list[Floats]:
    return np.array_split(q, math.ceil(len(q) / 4096))


def _verify(
    limits: Limits, clearance: Clearance, q: Floats, dq: Floats, ddq: Floats
) -> tuple[float, float, float]:
    """Check every sample once more, and return the least gaps to the floor, the arm and obstacles."""
    excess = [
        limits.lower - q,
        q - limits.upper,
        np.abs(dq) - limits.speed,
        np.abs(ddq) - limits.acceleration,
    ]
    excess += [-clearance.slack(part) for part in _in_parts(q)]
    excess += [
        clearance.fastest_speed(*part) - limits.tool_speed
        for part in zip(_in_parts(q), _in_parts(dq), strict=True)
    ]
    if not all((part <= 1e-9).all() for part in excess):
        raise SettingError(
            "the planned motion failed its final check, and is not written. Try another --seed."
        )
    floor, own, around = np.min([clearance.least_gaps(part) for part in _in_parts(q)], axis=0).tolist()
    return floor, own, around


class _Planner:
    """The control points so far, and the search for the next stage's."""

    def __init__(
        self,
        robot: Robot,
        limits: Limits,
        clearance: Clearance,
        knot_seconds: float,
        seed: int,
        optimise: bool,
    ) -> None:
        self._limits, self._clearance, self._optimise = limits, clearance, optimise
        self._regressor, self._random = Regressor(robot), np.random.default_rng(seed)
        self._crawl_scale = np.array(
            [1.0 if link.type == "revolute" else 0.25 for link in robot.driven_links]
        )
        self.knot_seconds = knot_seconds
        self.points = np.tile(limits.start, (3, 1))
        self.information = _PRIOR * np.eye(self._regressor.parameter_count)

    def add_stage(self, knots: int, written: Floats, crawl_speeds: Floats | None) -> None:
        """Add a sweep, or a crawl at two speeds, that is clear at the times `written` from its start."""
        step = self.knot_seconds / _SEARCH_SAMPLES
        coarse = np.arange(knots * _SEARCH_SAMPLES + 1, dtype=np.float64) * step
        fine = np.concatenate([written, np.linspace(0, coarse[-1], knots * _CHECK_SAMPLES + 1)])
        best_score, best = -math.inf, None
        for attempt in range(_MAX_ROUNDS):
            if best is not None and attempt >= (_ROUNDS if self._optimise else 1):
                break
            moving = knots - _RESTING_KNOTS
            wishes = self._sweeps(moving) if crawl_speeds is None else self._crawls(moving, crawl_speeds)
            if best is None:
                wishes *= 0.6**attempt  # Where room is short, smaller moves may still fit.
            else:
                # Keep most joints' share of the best so far, and draw the others anew.
                wishes = np.where(self._random.random(wishes.shape[1:]) < 0.3, wishes, best[0][:, None])
            points = self._follow(wishes)
            q = _curve(points, self.knot_seconds, coarse).swapaxes(0, 1)
            dq = _curve(points, self.knot_seconds, coarse, 1).swapaxes(0, 1)
            clear = np.flatnonzero(self._is_allowed(q, dq).all(axis=1))[:_SCORED]
            if not len(clear):
                continue
            totals = self.information + self._regressor.information(q[clear], dq[clear], step)
            scores = _worth(totals) if self._optimise else np.zeros(len(clear))
            for place in np.argsort(-scores, kind="stable"):
                if scores[place] <= best_score:
                    break
                own = points[:, clear[place]]
                if self._is_allowed(*(_curve(own, self.knot_seconds, fine, order) for order in (0, 1))).all():
                    best_score, best = scores[place], (wishes[:, clear[place]], own, totals[place])
        if best is None:
            tightest = self._clearance.describe_tightest(self.points[-1])
            raise SettingError(
                f"no clear motion was found from a pose where {tightest}. "
                "Give a roomier --start, a smaller --clearance, a higher --tool-speed or another --seed."
            )
        self.points, self.information = np.concatenate([self.points, best[1][3:]]), best[2]

    def _is_allowed(self, q: Floats, dq: Floats) -> Flags:
        return (self._clearance.slack(q) >= 0) & (
            self._clearance.fastest_speed(q, dq) <= self._limits.tool_speed
        )

    def _sweeps(self, knots: int) -> Floats:
        """Return wished velocities (knots, candidates, joints), which change about once a second."""
        shape = (knots, _DRAWN, len(self._limits.speed))
        levels = np.clip(self._random.uniform(-1.5, 1.5, shape), -1, 1) * self._limits.speed
        changes = self._random.random(shape) < self._random.uniform(0.1, 0.4, shape[1:])
        return np.take_along_axis(levels, np.minimum(changes.cumsum(axis=0), knots - 1), axis=0)

    def _crawls(self, knots: int, speeds: Floats) -> Floats:
        """Return wished velocities (knots, candidates, joints): slow, faster, and the same way back."""
        slow, faster = np.minimum(np.outer(speeds, self._crawl_scale), self._limits.speed)
        legs = np.array([slow, faster, -faster, -slow])[4 * np.arange(knots) // knots]
        return np.asarray(legs[:, None] * self._random.choice([-1.0, 1.0], (_DRAWN, len(slow))))

    def _follow(self, wishes: Floats) -> Floats:
        """Return control points (points, candidates, joints) that follow the wishes within the limits."""
        limits, change = self._limits, self._limits.acceleration * self.knot_seconds

        def safe_speed(room: Floats) -> Floats:
            """The speed that can be held for one knot and still be braked within `room`."""
            return np.asarray(np.sqrt(change**2 + 2 * limits.acceleration * np.maximum(room, 0)) - change)

        position, velocity = self.points[-1] + np.zeros_like(wishes[0]), np.zeros_like(wishes[0])
        points = [position] * 3
        for place, wish in enumerate(wishes):
            top = np.minimum(limits.speed, (len(wishes) - place) * change)
            wish = np.clip(wish, -safe_speed(position - limits.lower), safe_speed(limits.upper - position))
            step = np.clip(wish, velocity - change, velocity + change)
            speeds = self._clearance.fastest_speed(position + self.knot_seconds * step / 2, step)
            wish = step / np.maximum(speeds / (_SPEED_RESERVE * limits.tool_speed), 1)[:, None]
            velocity = np.clip(np.clip(wish, -top, top), velocity - change, velocity + change)
            position = position + self.knot_seconds * velocity
            points.append(position)
        return np.array(points + [position] * _RESTING_KNOTS)
