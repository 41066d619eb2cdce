"""The `SpeedGovernor`: one state of the arm and one pose in, a speed scale out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats, Ints, Records
from feeler.compiled.records import aligned_zeros
from feeler.errors import SettingError
from feeler.files import validate
from feeler.people.body import AREAS, SEGMENT, SEGMENTS, Pose
from feeler.robot.model import Robot
from feeler.safety.envelope import Envelope
from feeler.safety.feeling import contact_stop, threshold_warnings
from feeler.safety.limit_table import limits_in
from feeler.safety.masses import NO_ROTORS, mobilities, standard_mass
from feeler.safety.pairs import FLESH, PAIRS, PERMISSION, govern_states
from feeler.safety.rules import pack_rules
from feeler.safety.settings import STRATEGIES, Safety, Strategy


@dataclass(frozen=True, eq=False)
class Assessment:
    """Every body area against every part of the arm. Arrays are (..., parts, areas), in metres and seconds.

    Attributes:
        parts: The name of each capsule's link, and "tool".
        areas: Each area's name.
        distance: S, between the surfaces (Eq. 1); 0 is a touch. A lost area's is the least it can be.
        robot_toward: v_rc, at the nearest point; positive when approaching (Eq. 2).
        human_toward: v_hc, likewise.
        robot_angle: φ_rc [rad], below π/2 when approaching; NaN at rest (Eq. 3).
        human_angle: φ_hc [rad], above π/2 when approaching, as in the paper.
        human_term: S_h.
        reaction_term: S_r.
        stopping_term: S_s.
        margin: S_m.
        contact_speed: The permitted relative speed of a contact; 0 where the strategy permits none.
        permitted_speed: What this pair permits the arm's fastest point.
        speed: (...) of the arm's fastest point.
    """

    parts: tuple[str, ...]
    areas: tuple[str, ...]
    distance: Floats
    robot_toward: Floats
    human_toward: Floats
    robot_angle: Floats
    human_angle: Floats
    human_term: Floats
    reaction_term: Floats
    stopping_term: Floats
    margin: float
    contact_speed: Floats
    permitted_speed: Floats
    speed: Floats

    @property
    def protective_distance(self) -> Floats:
        """S_p (Eq. 4), at the arm's present speed."""
        return self.human_term + self.reaction_term + self.stopping_term + self.margin

    @property
    def time_to_collision(self) -> Floats:
        """S / (v_rc + v_hc): infinite for a pair that is not closing, and 0 for one that touches."""
        closing = self.robot_toward + self.human_toward
        time = np.where(closing > 1e-9, self.distance / np.maximum(closing, 1e-9), np.inf)
        return np.where(self.distance > 0, time, 0.0)

    @property
    def critical(self) -> tuple[Ints, Ints]:
        """The part and the area (...) with the least time to collision; the nearest if none is closing."""
        time, flat = self.time_to_collision, (*self.distance.shape[:-2], -1)
        rank = np.where(np.isfinite(time), time, 1e12 * (1 + self.distance))
        return np.divmod(rank.reshape(flat).argmin(axis=-1), len(self.areas))


class SpeedLimit(NamedTuple):
    """How fast the arm's fastest point may move in one state, and what says so.

    Attributes:
        permitted: [m/s].
        speed: That point's speed at the velocity that was given [m/s].
        person: The place, among the poses, of whoever sets the limit; None if nobody does.
        area: Their body area.
        part: The arm's link, or "tool".
    """

    permitted: float
    speed: float
    person: int | None = None
    area: str | None = None
    part: str | None = None


class SpeedGovernor:
    """Says how fast an arm may move along its path with people near. Not a certified safety function.

    One governor serves one thread.

    Args:
        robot: The arm.
        safety: A cell's `safety`, or a dictionary with the keys of a cell file's [safety].
        strategy: "ssm_standard", "ssm", "pfl" or "hybrid".

    Attributes:
        effective_mass: The robot's [kg], where one number is used; None for a strategy with no contact.
        ceiling: The speed that is permitted with nobody near [m/s].
        capsules: The arm's shape, with the tool's last.
        parts: The name of each capsule's link, and "tool".
        warnings: Where the result rests on a guess.

    Raises:
        FeelerError: A parameter is missing or impossible, or the robot lacks what the strategy needs.
    """

    def __init__(self, robot: Robot, safety: Safety | Mapping[str, Any], strategy: Strategy) -> None:
        if strategy not in STRATEGIES[1:]:
            raise SettingError(f"there is no strategy '{strategy}'. Choose from {', '.join(STRATEGIES[1:])}.")
        self.robot, self.strategy = robot, strategy
        self.safety = own = validate(Safety, safety, "safety", SettingError)
        self.limits = limits_in(own.limits)
        self.effective_mass: float | None = None
        if strategy in ("pfl", "hybrid"):
            given = own.effective_mass
            self.effective_mass = given if isinstance(given, float) else standard_mass(robot, own.load)
        self._arm = Envelope(robot, own)
        clamp = contact_stop(robot, own) if own.clamping and self.effective_mass else None
        self._rules = pack_rules(own, strategy, self.limits.areas, self.effective_mass or math.inf, clamp)
        self._uses_matrix = bool(self._rules["uses_matrix"][0])
        self.warnings = (*self._arm.warnings, *self.limits.warnings)
        if clamp:
            self.warnings += threshold_warnings(robot, own.threshold, "`threshold`")
        if self._uses_matrix and not robot.rotor_inertia.any():
            self.warnings += (NO_ROTORS.format(name=robot.name),)
        self._joints, self.ceiling = robot.joint_count, float(self._rules["ceiling"][0])
        self.capsules = self._arm.capsules
        self.parts = tuple(capsule.name for capsule in self.capsules)
        self._flesh, self._pairs = aligned_zeros(1, FLESH), aligned_zeros(len(self.parts), PAIRS)[None]
        self._no_mobility = np.zeros((1, 1, 6, 6))

    def step(self, q: ArrayLike, dq: ArrayLike, *poses: Pose) -> float:
        """Return the speed scale, from 0 to 1. If the arm is faster than that, it must brake fully.

        Args:
            q: (joints,) where the arm is [rad or m].
            dq: (joints,) the programmed velocity there at full speed, not the scaled one [rad/s or m/s].
            *poses: One for each person in the cell. If one, or the arm's state, holds NaN, the scale is 0.
        """
        limit = self.limit(q, dq, poses)
        return min(1.0, limit.permitted / max(limit.speed, 1e-12))

    def limit(self, q: ArrayLike, dq: ArrayLike, poses: Sequence[Pose]) -> SpeedLimit:
        """Return the permitted speed in one state. It does not depend on `dq`, which may be any."""
        positions, velocities = self._states(q, dq)
        if len(positions) != 1:
            raise SettingError("step takes one state. For several, use permitted_speeds.")
        if not math.isfinite(sum(positions[0].tolist()) + sum(velocities[0].tolist())):
            return SpeedLimit(0.0, 0.0)
        if not poses:
            return SpeedLimit(self.ceiling, float(self._arm.fastest_speeds(positions, velocities)[0]))
        permissions = [self._govern(positions, velocities, pose, self._pairs, False)[0] for pose in poses]
        person, lowest = min(enumerate(permissions), key=lambda numbered: numbered[1]["permitted"])
        speeds = float(lowest["permitted"]), float(lowest["fastest"])
        if lowest["area"] < 0:
            return SpeedLimit(*speeds)
        return SpeedLimit(*speeds, person, AREAS[lowest["area"]].name, self.parts[lowest["part"]])

    def permitted_speeds(self, q: ArrayLike, poses: Pose) -> Floats:
        """Return the permitted speed (states,) [m/s] of the fastest point, for `q` (states, joints)."""
        positions, _ = self._states(q, q)
        permitted = self._govern(positions, np.zeros_like(positions), poses, self._pairs, False)["permitted"]
        return np.where(np.isfinite(positions).all(axis=1), permitted, 0.0)

    def assess(self, q: ArrayLike, dq: ArrayLike, pose: Pose) -> Assessment:
        """Return every term for every pair, for one state or several. Here `dq` is the actual velocity."""
        positions, velocities = self._states(q, dq)
        if not np.isfinite([positions, velocities]).all():
            raise SettingError("q and dq must be finite.")
        pairs = np.zeros((len(positions), len(self._arm.parts)), PAIRS)
        permissions = self._govern(positions, velocities, pose, pairs, True)
        if np.ndim(q) == 1:
            pairs, permissions = pairs[0], permissions[0]

        def for_each_pair(values: Floats) -> Floats:
            return np.broadcast_to(np.asarray(values)[..., None, None], pairs["distance"].shape)

        def angle(toward: Floats, speed: Floats) -> Floats:
            cosine = np.clip(toward / np.maximum(speed, 1e-9), -1, 1)
            return np.where((speed > 1e-9) & (pairs["distance"] > 0), np.arccos(cosine), np.nan)

        return Assessment(
            parts=self.parts,
            areas=tuple(area.name for area in AREAS),
            distance=np.fmax(pairs["distance"], 0.0),
            robot_toward=pairs["robot_toward"],
            human_toward=pairs["human_toward"],
            robot_angle=angle(pairs["robot_toward"], pairs["robot_speed"]),
            human_angle=angle(-pairs["human_toward"], pairs["human_speed"]),
            human_term=pairs["human_term"],
            reaction_term=for_each_pair(permissions["fastest"] * self.safety.reaction_time),
            stopping_term=for_each_pair(permissions["stop_distance"]),
            margin=self.safety.margin,
            contact_speed=pairs["limit"],
            permitted_speed=pairs["permitted"],
            speed=np.asarray(permissions["fastest"]),
        )

    def _states(self, q: ArrayLike, dq: ArrayLike) -> tuple[Floats, Floats]:
        positions = np.array(q, dtype=float, ndmin=2, order="C")
        velocities = np.array(dq, dtype=float, ndmin=2, order="C")
        if positions.shape != velocities.shape or positions.shape[1:] != (self._joints,):
            raise SettingError(f"q and dq must each hold {self._joints} values, one for each joint.")
        self._arm.refuse_degrees(positions)
        return positions, velocities

    def _mobility(self, q: Floats) -> Floats:
        if not self._uses_matrix:
            return self._no_mobility
        return np.ascontiguousarray(
            mobilities(self.robot, np.nan_to_num(q), self.safety.load, self.safety.tool_length or 0.0)
        )

    def _govern(self, q: Floats, dq: Floats, pose: Pose, pairs: Records, describes: bool) -> Records:
        segments = pose.segments
        if segments.dtype != SEGMENT or segments.size != len(q) * len(SEGMENTS):
            raise SettingError(f"give one pose for each of the {len(q)} states of the arm.")
        arm, permissions = self._arm, np.empty(len(q), PERMISSION)
        govern_states(
            self._rules,
            arm.links,
            arm.frames,
            arm.parts,
            q,
            dq,
            self._mobility(q),
            pose.body.packed,
            np.ascontiguousarray(segments).reshape(len(q), -1),
            self._flesh,
            pairs,
            permissions,
            describes,
        )
        return permissions
