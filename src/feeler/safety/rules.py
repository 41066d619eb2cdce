"""When a speed is permitted, for one body area and one part of the arm.

The arm's speed is always that of its fastest point. The paper counts only the part directed at the person,
but a path can turn towards them while the arm brakes.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from feeler.arrays import Records
from feeler.compiled.jit import inlined
from feeler.people.areas import BodyArea
from feeler.people.body import AREA_SLOTS, AREAS, STANDARD_SPEED
from feeler.safety.clamping import ContactStop, Cushion, DrivenClamp
from feeler.safety.limits import contact_speed, permitted_force
from feeler.safety.settings import Safety, Strategy
from feeler.safety.stopping import MAX_STOP_ROWS, TOP_SPEED, StopTable

STANDSTILL = 1e-3
"""A permitted speed below this is a stop [m/s]."""

_HALVINGS = 30

RULES = np.dtype(
    [(name, "f8") for name in ("reaction", "margin", "deceleration", "acceleration", "human_acceleration")]
    + [(name, "f8", MAX_STOP_ROWS) for name in ("stop_speed", "stop_time", "stop_distance")]
    + [
        ("stop_rows", "i8"),  # 0 for a constant deceleration.
        ("ceiling", "f8"),  # The most that is permitted with nobody near.
        ("ceiling_area", "i8"),  # The area whose limit that is, or −1.
        ("measures", "?"),  # Whether people's speeds are measured.
        ("may_touch", "?"),
        ("uses_matrix", "?"),
        ("inverse_mass", "f8"),  # The robot's, unless the mass matrix is used.
        ("gain", "f8", AREA_SLOTS),  # F/√k: times √(1/μ), an area's permitted contact speed.
        ("recoil", "f8", AREA_SLOTS),  # 1/m_H; 0 for a clamped part.
        ("clamp_speed", "f8", AREA_SLOTS),  # What the arm's stop permits a clamped part; else infinite.
    ]
)


def pack_rules(
    safety: Safety, strategy: Strategy, table: Sequence[BodyArea], mass: float, clamp: ContactStop | None
) -> Records:
    """Return one record of `RULES`.

    Args:
        safety: The parameters.
        strategy: Whose rules they are.
        table: The body's limits.
        mass: The robot's effective mass where one number is needed [kg].
        clamp: How the arm stops, if a body part can be trapped.
    """
    packed = np.zeros(1, RULES)
    rules = packed[0]
    rules["reaction"], rules["margin"] = safety.reaction_time, safety.margin
    rules["acceleration"], rules["human_acceleration"] = safety.acceleration, safety.human_acceleration
    rules["ceiling"], rules["ceiling_area"] = TOP_SPEED, -1
    if isinstance(stops := safety.deceleration, StopTable):
        rules["stop_rows"], rules["ceiling"] = len(stops.speed), stops.speed[-1]
        for key, values in stops:
            rules[f"stop_{key}"][: len(values)] = values
    else:
        rules["deceleration"] = stops
    rules["measures"] = strategy not in ("unprotected", "ssm_standard")
    rules["may_touch"] = strategy in ("pfl", "hybrid")
    rules["uses_matrix"], rules["inverse_mass"] = (
        rules["may_touch"] and safety.effective_mass == "matrix",
        1 / mass,
    )
    for slot, area in enumerate(AREAS):
        rows = [table[number - 1] for number in area.limit_rows]
        forces = [permitted_force(own, safety.contact_area, clamp is not None) for own in rows]
        rules["gain"][slot] = min(
            contact_speed(f, own.stiffness, 1.0) for f, own in zip(forces, rows, strict=True)
        )
        rules["recoil"][slot] = 0.0 if clamp else 1 / max(own.mass for own in rows)
        rules["clamp_speed"][slot] = min(_clamp_speed(own, safety.contact_area, clamp) for own in rows)
        by_energy = rules["gain"][slot] * math.sqrt(rules["recoil"][slot] + 1 / mass)
        fixed = min(by_energy, rules["clamp_speed"][slot])
        exposed = safety.exposed_areas is None or set(area.limit_rows) & set(safety.exposed_areas)
        # The head is left out. Any other area that permits no speed stops the arm.
        if (
            strategy == "pfl"
            and exposed
            and all(own.may_be_touched for own in rows)
            and fixed < rules["ceiling"]
        ):
            rules["ceiling"], rules["ceiling_area"] = fixed, slot
    return packed


def _clamp_speed(area: BodyArea, contact_area: float, stop: ContactStop | None) -> float:
    if stop is None:
        return math.inf
    clamp = DrivenClamp(Cushion(area.stiffness), stop, stop.threshold)
    lasting, transient = (permitted_force(area, contact_area, clamped) for clamped in (True, False))
    return float(clamp.speed_for(float(clamp.highest_peak(lasting, transient))))


@inlined
def stopping(rules: Any, speed: float) -> tuple[float, float]:
    """Return T_s [s] and S_s [m] from a speed [m/s]. Below a table's first row, its time still holds."""
    if rules.stop_rows == 0:
        time = speed / rules.deceleration
        return time, 0.5 * speed * time
    above = 0
    while above < rules.stop_rows - 1 and rules.stop_speed[above] < speed:
        above += 1
    if above == 0 or speed > rules.stop_speed[above]:
        ratio = speed / rules.stop_speed[above]
        beyond = max(ratio, 1.0)  # Only an unprotected arm is ever past the last row.
        return rules.stop_time[above] * beyond, rules.stop_distance[above] * ratio * beyond
    below = above - 1
    part = (speed - rules.stop_speed[below]) / (rules.stop_speed[above] - rules.stop_speed[below])
    time = rules.stop_time[below] + part * (rules.stop_time[above] - rules.stop_time[below])
    return time, rules.stop_distance[below] + part * (rules.stop_distance[above] - rules.stop_distance[below])


@inlined
def human_travel(rules: Any, approach: float, speed: float, time: float) -> float:
    """Return S_h [m]: how far an area can come in `time` [s].

    Its `approach` [m/s], never below 0, grows at the assumed rate to 1.6 m/s, or to its whole `speed` if that
    is higher, since it may turn.
    """
    growing = min(time, (max(speed, STANDARD_SPEED) - approach) / rules.human_acceleration)
    return approach * time + rules.human_acceleration * growing * (time - 0.5 * growing)  # type: ignore[no-any-return]


@inlined
def permits(rules: Any, own: float, gap: float, approach: float, speed: float, limit: float) -> bool:
    """Tell whether an arm at the speed `own` stops before any touch, or is slow enough at each possible one.

    Args:
        rules: One record of `RULES`.
        own: The arm's speed [m/s].
        gap: S − S_m [m].
        approach: The area's speed towards the arm [m/s].
        speed: The area's whole speed [m/s].
        limit: The permitted relative speed of a contact [m/s]; 0 for none.
    """
    braking, distance = stopping(rules, own)
    reaction, growth, top = rules.reaction, rules.human_acceleration, max(speed, STANDARD_SPEED)
    end = reaction + braking
    if human_travel(rules, approach, speed, end) + own * reaction + distance <= gap:  # Eq. 4
        return True
    final = min(top, speed + growth * end)
    if not (final <= limit and gap > -np.inf):
        return False
    if rules.stop_rows:
        # A table does not say how the speed falls, so it may last until the stop.
        return bool(own + final <= limit)
    # The closing speed is the arm's falling one plus the person's rising one. Find when it last exceeds the
    # limit: until then, the gap must stay open.
    rate = rules.deceleration
    peak = min(max((top - speed) / growth, reaction), end) if growth > rate else reaction
    if own - rate * (peak - reaction) + min(top, speed + growth * peak) <= limit:
        return True
    last = reaction + (own + top - limit) / rate
    if rate > growth:
        last = min(last, (own + rate * reaction + speed - limit) / (rate - growth))
    travel = own * last - 0.5 * rate * (last - reaction) ** 2
    return bool(human_travel(rules, approach, speed, last) + travel <= gap)


@inlined
def highest_speed(
    rules: Any, ceiling: float, gap: float, approach: float, speed: float, limit: float
) -> float:
    """Return the highest speed up to `ceiling` [m/s] that `permits` allows, never rounded up."""
    low, high = 0.0, ceiling
    for halving in range(-1, _HALVINGS):
        tried = ceiling if halving < 0 else 0.5 * (low + high)
        if permits(rules, tried, gap, approach, speed, limit):
            low = tried
        else:
            high = tried
        if low == ceiling or high < STANDSTILL:
            break
    return low if low >= STANDSTILL else 0.0
