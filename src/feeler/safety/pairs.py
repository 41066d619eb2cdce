"""Every body area against every part of the arm. The inner loops take eight areas at a time."""

import math
from typing import Any

import numpy as np

from feeler.arrays import Floats, Records
from feeler.compiled.jit import inlined, kernel
from feeler.compiled.lanes import all_lanes, lanes, least, where
from feeler.compiled.records import Rows
from feeler.compiled.vectors import (
    add,
    column,
    cross,
    dot,
    nearest_on_segments,
    norm,
    put_column,
    rotate,
    scale,
    subtract,
    triple,
)
from feeler.people.body import AREA_SLOTS, STANDARD_SPEED
from feeler.robot.kinematics import ChainLink
from feeler.safety.envelope import Part, place_arm
from feeler.safety.rules import highest_speed, human_travel, stopping

_TINY = 1e-18
_USUAL_SPEED = 0.5  # m/s


def _across_areas(numbers: str, vectors: str) -> np.dtype[Any]:
    return np.dtype(
        [(name, "f8", AREA_SLOTS) for name in numbers.split()]
        + [(name, "f8", (3, AREA_SLOTS)) for name in vectors.split()]
    )


FLESH = _across_areas("radius slack speed least_approach", "start axis start_velocity end_velocity")
"""One person's capsules in the base frame, with the speeds that the rules assume for them."""

PAIRS = _across_areas(
    "distance on_part on_area approach limit room "
    "robot_toward human_toward robot_speed human_speed human_term permitted",
    "normal",
)
"""One part of the arm against each area. `on_part` and `on_area` place the nearest points along the axes."""

PERMISSION = np.dtype(
    [(name, "f8") for name in ("permitted", "fastest", "stop_distance")] + [("area", "i8"), ("part", "i8")]
)
"""For one state: the permitted speed with the pair that sets it (−1 for none), and the arm's speed."""


@inlined
def place_flesh(rules: Any, body: Any, segments: Records, flesh: Any) -> None:
    """Fill `flesh` from the segments' states, by Eq. 5 and the corrected Eq. 6."""
    for area in range(AREA_SLOTS):
        segment = segments[body.segment[area]]
        origin, velocity, spin = triple(segment.position), triple(segment.velocity), triple(segment.spin)
        start, end = (
            rotate(segment.rotation, column(body.start, area)),
            rotate(segment.rotation, column(body.end, area)),
        )
        first, second = add(velocity, cross(spin, start)), add(velocity, cross(spin, end))
        put_column(flesh.start, area, add(origin, start))
        put_column(flesh.axis, area, subtract(end, start))
        put_column(flesh.start_velocity, area, first)
        put_column(flesh.end_velocity, area, second)
        flesh.slack[area] = segment.slack
        flesh.least_approach[area] = STANDARD_SPEED if segment.lost != 0 or not rules.measures else 0.0
    for group in lanes(AREA_SLOTS):
        at, one, other = (
            column(flesh.start, group),
            column(flesh.start_velocity, group),
            column(flesh.end_velocity, group),
        )
        squares, assumed = (dot(one, one), dot(other, other)), flesh.least_approach[group]
        known = squares[0] + squares[1] + dot(at, at) + flesh.slack[group] < np.inf
        flesh.radius[group], flesh.slack[group] = body.radius[group], where(known, flesh.slack[group], np.inf)
        flesh.speed[group] = (
            max(math.sqrt(max(squares[0], squares[1])), assumed) if rules.measures else assumed
        )


@inlined
def measure(part: Part, flesh: Any, pairs: Any) -> None:
    """Fill each pair's `distance` between surfaces less slack (Eq. 1), `normal` and `approach`."""
    start, radius = triple(part.start), part.radius
    u = subtract(triple(part.end), start)
    # Three short loops, since in one the processor would wait for each division in turn.
    for area in lanes(AREA_SLOTS):
        v, w = column(flesh.axis, area), subtract(start, column(flesh.start, area))
        pairs.on_part[area], pairs.on_area[area] = nearest_on_segments(u, v, w)
    for area in lanes(AREA_SLOTS):
        on_area = add(column(flesh.start, area), scale(pairs.on_area[area], column(flesh.axis, area)))
        apart = subtract(on_area, add(start, scale(pairs.on_part[area], u)))
        put_column(pairs.normal, area, apart)
        pairs.distance[area] = norm(apart)
    for area in lanes(AREA_SLOTS):
        length = pairs.distance[area]
        normal = scale(1 / max(length, _TINY), column(pairs.normal, area))
        put_column(pairs.normal, area, normal)
        pairs.distance[area] = length - radius - flesh.radius[area] - flesh.slack[area]
        # The faster end counts, as it may become the nearer. A retreat earns nothing: it can reverse.
        toward = -min(
            dot(column(flesh.start_velocity, area), normal), dot(column(flesh.end_velocity, area), normal)
        )
        pairs.approach[area] = min(max(toward, flesh.least_approach[area]), flesh.speed[area])


@inlined
def _contact_limits(rules: Any, part: Part, mobility: Floats, pairs: Any) -> None:
    """Fill each pair's `limit`, the permitted relative speed of a contact: F/√(μk), or a clamp's if lower."""
    start = triple(part.start)
    for area in lanes(AREA_SLOTS):
        inverse_mass = rules.recoil[area]
        if rules.uses_matrix:
            normal = column(pairs.normal, area)
            point = add(start, scale(pairs.on_part[area], subtract(triple(part.end), start)))
            wrench = normal + cross(point, normal)
            for i in range(6):
                for j in range(6):
                    inverse_mass += wrench[i] * mobility[part.link, i, j] * wrench[j]
        else:
            inverse_mass += rules.inverse_mass
        pairs.limit[area] = min(rules.gain[area] * math.sqrt(max(inverse_mass, 0.0)), rules.clamp_speed[area])


@inlined
def _pair_speed(rules: Any, flesh: Any, pairs: Any, area: int, ceiling: float) -> float:
    gap = pairs.distance[area] - rules.margin
    return highest_speed(rules, ceiling, gap, pairs.approach[area], flesh.speed[area], pairs.limit[area])


@inlined
def _fill_room(rules: Any, flesh: Any, pairs: Any, speed: float) -> tuple[float, bool]:
    """Fill one part's `room`, S − S_p at this speed of the arm. Return the least, and whether all is ≥ 0."""
    braking, distance = stopping(rules, speed)
    time, own_share = rules.reaction + braking, speed * rules.reaction + distance + rules.margin
    lowest, clear = np.inf, True
    for area in lanes(AREA_SLOTS):
        room = (
            pairs.distance[area]
            - human_travel(rules, pairs.approach[area], flesh.speed[area], time)
            - own_share
        )
        pairs.room[area] = room
        lowest, clear = min(lowest, least(room)), clear & all_lanes(room >= 0.0)
    return lowest, clear


@inlined
def govern(
    rules: Any, parts: Rows[Part], mobility: Floats, flesh: Any, pairs: Records, ceiling: float
) -> tuple[float, int, int]:
    """Return the lowest permitted speed of all pairs, up to `ceiling` [m/s], and its area and part, or −1."""
    tightest, first_part = np.inf, 0
    for part in range(len(parts)):
        measure(parts[part], flesh, pairs[part])
        if rules.may_touch:
            _contact_limits(rules, parts[part], mobility, pairs[part])
        room, _ = _fill_room(rules, flesh, pairs[part], min(ceiling, _USUAL_SPEED))
        if room < tightest:
            tightest, first_part = room, part
    first_area = 0
    for area in range(AREA_SLOTS):
        if pairs[first_part].room[area] == tightest:
            first_area = area
            break
    # The pair with the least room at a usual speed is the likeliest. Most others then pass by Eq. 4 alone.
    permitted = _pair_speed(rules, flesh, pairs[first_part], first_area, ceiling)
    area_found, part_found = (first_area, first_part) if permitted < ceiling else (-1, -1)
    for part in range(len(parts)):
        if permitted == 0 or _fill_room(rules, flesh, pairs[part], permitted)[1]:
            continue
        for area in range(AREA_SLOTS):
            if permitted > 0 and not pairs[part].room[area] >= 0:
                highest = _pair_speed(rules, flesh, pairs[part], area, permitted)
                if highest < permitted:
                    permitted, area_found, part_found = highest, area, part
    return permitted, area_found, part_found


@inlined
def _describe(rules: Any, part: Part, flesh: Any, pairs: Any, time: float) -> None:
    """Fill what the governor does not need: Eq. 2 at the nearest points, S_h, each pair's own speed."""
    for area in range(AREA_SLOTS):
        normal, s, t = column(pairs.normal, area), pairs.on_part[area], pairs.on_area[area]
        robot = add(scale(1 - s, triple(part.start_velocity)), scale(s, triple(part.end_velocity)))
        human = add(
            scale(1 - t, column(flesh.start_velocity, area)), scale(t, column(flesh.end_velocity, area))
        )
        pairs.robot_toward[area], pairs.human_toward[area] = dot(robot, normal), -dot(human, normal)
        pairs.robot_speed[area], pairs.human_speed[area] = norm(robot), norm(human)
        pairs.human_term[area] = human_travel(rules, pairs.approach[area], flesh.speed[area], time)
        pairs.permitted[area] = _pair_speed(rules, flesh, pairs, area, rules.ceiling)


@kernel
def govern_states(
    all_rules: Records,
    links: Rows[ChainLink],
    frames: Floats,
    parts: Rows[Part],
    q: Floats,
    dq: Floats,
    mobility: Floats,
    bodies: Records,
    segments: Records,
    flesh: Records,
    pairs: Records,
    permissions: Records,
    describes: bool,
) -> None:
    """Fill a permission for each state of the arm and one person; if it `describes`, a row of `pairs` too."""
    rules = all_rules[0]
    for state in range(len(q)):
        permission, own = permissions[state], pairs[state if describes else 0]
        permission.fastest = place_arm(links, frames, parts, q[state], dq[state])
        place_flesh(rules, bodies[0], segments[state], flesh[0])
        masses = mobility[state if rules.uses_matrix else 0]
        permission.permitted, permission.area, permission.part = govern(
            rules, parts, masses, flesh[0], own, rules.ceiling
        )
        braking, permission.stop_distance = stopping(rules, permission.fastest)
        if describes:
            for part in range(len(parts)):
                _describe(rules, parts[part], flesh[0], own[part], rules.reaction + braking)
