"""What a study takes for granted, and where its own input says otherwise."""

from collections.abc import Collection

import numpy as np

from feeler.people.body import AREAS, STANDARD_SPEED, STEP
from feeler.people.person import Person
from feeler.safety.cell import Cell
from feeler.safety.clamping import ContactStop
from feeler.safety.feeling import contact_stop
from feeler.safety.governor import SpeedGovernor
from feeler.safety.running import Run
from feeler.safety.stopping import StopTable

_WINDOW = 10  # steps, over which an acceleration is taken: single frames show mostly noise.


def assumptions(cell: Cell, pfl: SpeedGovernor) -> tuple[tuple[str, str], ...]:
    """Return a subject and a sentence for everything that the figures rest on."""
    own = cell.safety
    masses = {
        "standard": f"{pfl.effective_mass:.3g} kg: half of the moving links, and a load of {own.load:g} kg.",
        "matrix": (
            f"From the mass matrix, along the present direction to each area, with a load of {own.load:g} "
            "kg. The fixed speed of pfl uses half of the moving links and the load, "
            f"{pfl.effective_mass:.3g} kg."
        ),
    }
    tool = pfl.capsules[-1]
    exposed = (
        f"the areas {', '.join(map(str, own.exposed_areas))}" if own.exposed_areas else "all but the head"
    )
    common = {
        "Reaction": (
            f"{own.reaction_time:g} s from a person's move to the start of braking. The simulation spends "
            f"it: the governor sees each pose that much late, less its step of {STEP:g} s."
        ),
        "Stopping": describe_braking(own.deceleration),
        "Regaining speed": (
            f"At {own.acceleration:g} m/s², on the programmed path, with no restart delay. The "
            "programme's own accelerations are taken as possible, and its samples are joined by straight "
            "lines."
        ),
        "Margin": (
            f"{own.margin:g} m: intrusion {own.intrusion:g}, sensor uncertainty {own.sensor_uncertainty:g} "
            f"and robot uncertainty {own.robot_uncertainty:g} m."
        ),
        "The arm's speed": (
            "Its fastest point's, in whatever direction, since the path may turn during a stop. "
            "Moving away earns nothing."
        ),
        "People's speed": (
            f"ssm_standard takes {STANDARD_SPEED:g} m/s towards the arm. The others let each area's "
            f"measured speed grow at {own.human_acceleration:g} m/s² to {STANDARD_SPEED:g} m/s, and keep a "
            f"higher one. A part that is not tracked approaches at {STANDARD_SPEED:g} m/s."
        ),
        "Contact": (
            f"A body part can be clamped, and cannot recoil. {describe_stop(contact_stop(cell.robot, own))} "
            if own.clamping
            else "No body part can be clamped: transient limits. "
        )
        + f"The smallest touching surface is {own.contact_area:g} cm². The limit bounds the arm's and the "
        "person's speeds together. The head is never touched.",
        "Limits": (
            f"{pfl.limits.source}. Both hands take the lower of the dominant and the non-dominant figure, "
            "and feet the lower leg's."
        ),
        "Effective mass": masses.get(str(own.effective_mass), f"{pfl.effective_mass:g} kg, as given."),
        "pfl": (
            f"Never above {pfl.ceiling:.3f} m/s, the lowest contact speed of {exposed}. It also slows as "
            "hybrid does, for a head or a fast person, so it needs the same tracking."
        ),
        "The arm's shape": (
            f"Capsules around the moving links of {cell.robot.name}. The tool is one of length "
            f"{np.linalg.norm(tool.ends[1] - tool.ends[0]):.3g} m and radius {tool.radius:g} m. The base, "
            "cables, fixtures and dropped workpieces are left out."
        ),
        "Bodies": (
            f"{len(AREAS)} capsules on 18 segments, in feeler's own proportions, scaled by stature. Loose "
            "clothing and carried objects are left out. People do not react to the arm, and stay in their "
            "last pose."
        ),
    }
    if cell.phases:
        common["Phases"] = (
            "The heaviest load, the largest tool and the smallest surface of all phases hold for the whole "
            "cycle. Padding is left out."
        )
    return (*common.items(), *((f"Motion of {person.name}", _describe(person)) for person in cell.people))


def describe_braking(stops: float | StopTable) -> str:
    """Return a deceleration [m/s²] or a maker's table in sentences."""
    if not isinstance(stops, StopTable):
        return f"The arm's fastest point brakes at {stops:g} m/s², in every pose and with the load."
    rows = zip(stops.speed, stops.time, stops.distance, strict=True)
    return (
        "; ".join(f"{time:g} s and {distance:g} m from {speed:g} m/s" for speed, time, distance in rows)
        + ". Below the first row its time holds, and no speed above the last is permitted."
    )


def describe_stop(stop: ContactStop, threshold: str | None = None) -> str:
    """Return how an arm stops in a clamp, in sentences. `threshold` stands in for the stop's own figure."""
    then = (
        "It then backs off. Where that is in time the transient limits apply, and else the quasi-static ones."
        if stop.retreat
        else "The force then stays, so the quasi-static limits apply."
    )
    return (
        f"The arm drives on until it feels {threshold or f'{stop.threshold:.0f} N'}, and for "
        f"{stop.delay:.3g} s more, before it brakes. {then}"
    )


def _describe(person: Person) -> str:
    scale = person.scale
    text = f"{person.duration:.1f} s, " + (f"from {person.source}" if scale.unit else "generated from tasks")
    text += f". Stature {scale.stature:.2f} m, {scale.stature_from}."
    if scale.unit and scale.unit_from != "stated in the file":
        text += f" One file unit is {scale.unit:.6g} m, {scale.unit_from}."
    return text + (f" Up is {scale.up}." if scale.up else "")


def study_warnings(
    cell: Cell, hybrid: SpeedGovernor, runs: Collection[tuple[str, Run]], as_published: bool
) -> tuple[str, ...]:
    """Return warnings: guessed shapes, faults in the motion, and motion outside the assumed bounds."""
    warnings = [*hybrid.warnings, *cell.trajectory.warnings]
    top, stops = dict(runs)["unprotected"].trace["speed"].max(), cell.safety.deceleration
    if isinstance(stops, StopTable) and top > stops.speed[-1]:
        warnings.append(
            f"The programme reaches {top:.2f} m/s and the stopping table ends at {stops.speed[-1]:g} m/s, so "
            "the arm is held to that. Add a faster row."
        )
    if cell.obstacles and not cell.safety.clamping:
        warnings.append(
            "The cell has obstacles, but `clamping` is false, so pfl and hybrid take no body part to be "
            "trapped. `feeler assess` finds where one can be."
        )
    for person in cell.people:
        warnings += [finding.message for finding in person.findings if finding.severity == "warning"]
        warnings += _outside_bounds(person, cell.safety.human_acceleration)
    for name, run in runs:
        if run.touching.any() and (
            name == "scanner" or (name in ("ssm_standard", "ssm") and not as_published)
        ):
            warnings.append(
                f"Under {name} the arm is still moving when it touches a person, at "
                f"{run.t[run.touching.argmax()]:.2f} s. The motion breaks that strategy's assumptions."
            )
        if name in ("pfl", "hybrid") and run.touching.any():
            warnings.append(
                f"Under {name} the moving arm touches a person, first at {run.t[run.touching.argmax()]:.2f} "
                "s. Here it moves on, as if they gave way. A real arm stops at a contact, and takes longer."
            )
    return tuple(dict.fromkeys(warnings))


def _outside_bounds(person: Person, acceleration: float) -> list[str]:
    steps = np.arange(0, len(person.motion.segments) - 1, _WINDOW, dtype=float)
    pose = person.pose(STEP * steps)
    tracked = pose.segments["lost"][:, [area.segment for area in AREAS]] == 0
    # Differences between frames so far apart are means over the window.
    velocities = np.diff(pose.capsules[0], axis=0) / (_WINDOW * STEP)
    tracked = tracked[1:] & tracked[:-1]
    speeds = np.linalg.norm(velocities, axis=-1).max(axis=-1) * tracked
    changes = np.linalg.norm(np.diff(velocities, axis=0), axis=-1).max(axis=-1) / (_WINDOW * STEP)
    found = []
    for values, bound, unit, what in (
        (speeds, STANDARD_SPEED, "m/s", "that ssm_standard assumes"),
        (changes * (tracked[1:] & tracked[:-1]), acceleration, "m/s²", "of `human_acceleration`"),
    ):
        if values.size and values.max() > 1.02 * bound:
            found.append(
                f"For {max((values.max(axis=1) > bound).mean(), 0.01):.0%} of the motion, some part of "
                f"{person.name} exceeds the {bound:g} {unit} {what} (the "
                f"{AREAS[values.max(axis=0).argmax()].name} reaches {values.max():.1f} {unit}). Only the "
                "margin covers that."
            )
    return found
