"""One cycle along the programmed path under a governor, while the people move in real time.

Progress is counted as the travel of the arm's fastest point, so that braking is one-dimensional: no point of
the arm goes farther, or for longer, than that travel does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feeler.arrays import Flags, Floats, Ints, Records
from feeler.compiled.jit import inlined, kernel
from feeler.compiled.records import Rows
from feeler.people.body import AREA_SLOTS, STEP
from feeler.people.person import Person
from feeler.robot.kinematics import ChainLink
from feeler.safety.envelope import Part, place_arm
from feeler.safety.governor import SpeedGovernor
from feeler.safety.pairs import govern, measure, place_flesh
from feeler.safety.published import published_scale
from feeler.safety.rules import stopping
from feeler.safety.trajectory import Trajectory

GOVERNED, UNPROTECTED, AS_PUBLISHED = range(3)

_MASS_STEP = 0.02  # s of the path between mass matrices.
_ROUNDING = 1e-9

TRACE = np.dtype(
    [(name, "f8") for name in ("path_time", "scale", "speed", "permitted", "braked", "distance")]
    + [(name, "i8") for name in ("person", "area", "part")]
)
"""One step. The arm starts it at `path_time` [s], and covers `scale` steps of its programme in it.

`speed` is that of its fastest point, and `braked` what full braking would have left [m/s]. `distance` is the
true one to the nearest person [m]. `person`, `area` and `part` set the `permitted` speed, or are −1.
"""

SIGNAL = np.dtype([("permitted", "f8"), ("person", "i8"), ("area", "i8")])
"""The speed [m/s] that a scanner permits in a step, and who is in its field with what area, or −1."""


@dataclass(frozen=True, eq=False)
class Run:
    """A cycle under one strategy.

    Attributes:
        trace: A record of `TRACE` for each step of 10 ms.
        cycle_time: [s]; None if the cycle never finished.
        delay: How old the poses are that the governor sees [s].
    """

    trace: Records
    cycle_time: float | None
    delay: float

    @property
    def t(self) -> Floats:
        """When each step starts [s]."""
        return STEP * np.arange(len(self.trace), dtype=float)

    @property
    def nearest_step(self) -> int:
        """The first step with the least distance to a person."""
        return int(self.trace["distance"].argmin())

    @property
    def violating(self) -> Flags:
        """For each step, whether the arm moves faster than is permitted, braking or not."""
        return np.asarray(self.trace["speed"] > self.trace["permitted"] + 1e-6)

    @property
    def late(self) -> Flags:
        """For each step, whether it does so without full braking."""
        return np.asarray(self.violating & (self.trace["speed"] > self.trace["braked"] + 1e-6))

    @property
    def touching(self) -> Flags:
        """For each step, whether the arm moves while it touches a person."""
        return np.asarray((self.trace["distance"] <= 0) & (self.trace["speed"] > _ROUNDING))


def run_cycle(
    governor: SpeedGovernor,
    trajectory: Trajectory,
    people: Sequence[Person],
    mode: int,
    time_limit: float,
    signals: Records | None = None,
) -> Run:
    """Run one cycle. It ends early if the arm is held by people who will never move again.

    The governor sees each pose so late that, with the step in which it acts, the whole reaction time is
    spent.

    Args:
        governor: Its rule judges each step, and in the mode `GOVERNED` sets the speed.
        trajectory: The programme.
        people: At least one.
        mode: `GOVERNED`, `UNPROTECTED` or `AS_PUBLISHED`.
        time_limit: When to give up [s].
        signals: A record of `SIGNAL` for each step, in place of the governor's rule. The last one holds.
    """
    arm, rules, path = governor._arm, governor._rules.copy(), trajectory.refined(STEP / 2)
    speeds = arm.fastest_speeds(*path.at((path.t[:-1] + path.t[1:]) / 2))
    travel = np.append(0, (speeds * np.diff(path.t)).cumsum())
    rules["reaction"] = max(governor.safety.reaction_time, STEP)
    delay = int(rules["reaction"][0] / STEP + _ROUNDING) - 1
    mass_times = np.minimum(np.arange(0, path.t[-1] + 2 * _MASS_STEP, _MASS_STEP), path.t[-1])
    trace = np.empty(int(time_limit / STEP) + 1, TRACE)
    steps, cycle_time = _run(
        rules,
        mode,
        delay,
        arm.links,
        arm.frames,
        arm.parts,
        path.t,
        path.q,
        travel,
        np.zeros((2, path.q.shape[1])),
        governor._mobility(path.at(mass_times)[0]),
        np.concatenate([person.body.packed for person in people]),
        np.concatenate([person.motion.segments for person in people]),
        np.cumsum([0, *(len(person.motion.segments) for person in people)]),
        governor._flesh,
        governor._pairs[0],
        np.zeros(0, SIGNAL) if signals is None else signals,
        trace,
    )
    if mode == UNPROTECTED:
        trace["braked"][:steps] = 0.0  # Where its programme slows down, it is not braking for anyone.
    return Run(trace[:steps].copy(), None if cycle_time < 0 else cycle_time, delay * STEP)


@inlined
def _interpolate(x: float, xs: Floats, ys: Floats, start: int) -> float:
    """Return y at x, searching on from `start`. Where xs stand still at x, it is the last of their ys."""
    i = start
    while i < len(xs) - 1 and xs[i + 1] <= x:
        i += 1
    if i == len(xs) - 1:
        return ys[i]  # type: ignore[no-any-return]
    return ys[i] + (ys[i + 1] - ys[i]) * max(x - xs[i], 0.0) / (xs[i + 1] - xs[i])  # type: ignore[no-any-return]


@inlined
def _frame(firsts: Ints, person: int, step: int) -> int:
    """Return where a person's pose at a step lies among all people's. The first and the last pose hold."""
    return int(min(firsts[person] + max(step, 0), firsts[person + 1] - 1))


@inlined
def _true_distance(parts: Rows[Part], flesh: Any, pairs: Any) -> float:
    nearest = np.inf
    for part in range(len(parts)):
        measure(parts[part], flesh, pairs)
        for area in range(AREA_SLOTS):
            nearest = min(nearest, pairs.distance[area] + flesh.slack[area])
    return max(nearest, 0.0)


@kernel
def _run(
    all_rules: Records,
    mode: int,
    delay: int,
    links: Rows[ChainLink],
    frames: Floats,
    parts: Rows[Part],
    times: Floats,
    positions: Floats,
    travel: Floats,
    state: Floats,
    mobility: Floats,
    bodies: Records,
    segments: Records,
    firsts: Ints,
    flesh: Records,
    pairs: Records,
    signals: Records,
    trace: Records,
) -> tuple[int, float]:
    """Fill `trace`, and return the number of steps and the cycle time, or −1."""
    rules, end, last_frame = all_rules[0], times[-1], len(signals)
    for person in range(len(bodies)):
        last_frame = max(last_frame, firsts[person + 1] - firsts[person] + delay)
    now, at, speed, scale, rate = 0.0, 0, 0.0, 1.0, 0.0
    for step in range(len(trace)):
        while at < len(times) - 2 and times[at + 1] <= now:
            at += 1
        for joint in range(positions.shape[1]):
            slope = (positions[at + 1, joint] - positions[at, joint]) / (times[at + 1] - times[at])
            state[0, joint], state[1, joint] = positions[at, joint] + slope * (now - times[at]), slope
        programmed = place_arm(links, frames, parts, state[0], state[1])
        masses = mobility[int(now / _MASS_STEP + 0.5) if rules.uses_matrix else 0]

        own, target = trace[step], np.inf
        own.path_time, own.permitted, own.distance = now, rules.ceiling, np.inf
        own.person, own.area, own.part = -1, rules.ceiling_area, -1
        for person in range(len(bodies)):
            place_flesh(rules, bodies[person], segments[_frame(firsts, person, step)], flesh[0])
            own.distance = min(own.distance, _true_distance(parts, flesh[0], pairs[0]))
            if len(signals):
                continue
            seen = segments[_frame(firsts, person, step - delay)]
            place_flesh(rules, bodies[person], seen, flesh[0])
            own.permitted, area, part = govern(rules, parts, masses, flesh[0], pairs, own.permitted)
            if mode == AS_PUBLISHED:
                reduced, area = published_scale(rules, parts[len(parts) - 1], bodies[person], seen)
                area, part = area if reduced * programmed < target else -1, len(parts) - 1
                target = target if area < 0 else reduced * programmed
            if area >= 0:
                own.person, own.area, own.part = person, area, part
        if len(signals):
            signal = signals[min(step, len(signals) - 1)]
            if signal.permitted < own.permitted:
                own.permitted, own.person, own.area = signal.permitted, signal.person, signal.area
        if mode == GOVERNED:
            target = own.permitted

        # Keeping the scale follows the programme's own acceleration; raising it is limited.
        done, ahead = _interpolate(now, times, travel, at), min(scale * STEP, end - now)
        kept = (_interpolate(now + ahead, times, travel, at) - done) * scale / ahead if ahead > 0 else 0.0
        own.braked = max(speed - rate * STEP, 0.0)
        wanted = max(min(max(speed + rules.acceleration * STEP, kept), target), own.braked)
        if mode == UNPROTECTED:
            wanted = np.inf
        later = min(now + STEP, end)
        if _interpolate(later, times, travel, at) - done > wanted * (later - now) + 1e-12:
            later = min(later, _interpolate(done + wanted * STEP, travel, times, at))
        later = max(later, now)
        moved, finished = _interpolate(later, times, travel, at) - done, later > end - _ROUNDING
        lasted = min(STEP, max(later - now, moved / max(wanted, _ROUNDING), _ROUNDING)) if finished else STEP
        speed, scale, now = moved / lasted, (later - now) / lasted, later
        own.speed, own.scale = speed, scale
        if finished:
            return step + 1, step * STEP + lasted
        if wanted == 0 and scale < _ROUNDING and step > last_frame:
            return step + 1, -1.0
        # A stop keeps the rate with which it began, one that meets both the stopping time and the distance.
        if speed > 0 and (rate == 0 or wanted > own.braked):
            braking, distance = stopping(rules, speed)
            rate = max(speed / braking, speed * speed / (2 * distance))
    return len(trace), -1.0
