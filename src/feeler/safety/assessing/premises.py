"""What an assessment takes for granted, where it has to guess, and where its figures come from."""

from collections.abc import Sequence

import numpy as np

from feeler.arrays import Floats
from feeler.errors import CellError
from feeler.safety.assessing.contacts import ContactScenario
from feeler.safety.assessing.limiting import SHORT_LEVER
from feeler.safety.assessing.surroundings import FLOOR, Surroundings
from feeler.safety.assumptions import describe_braking, describe_stop
from feeler.safety.cell import Cell
from feeler.safety.clamping import ContactStop
from feeler.safety.envelope import TOOL
from feeler.safety.exposure import Exclusion
from feeler.safety.feeling import threshold_source, threshold_warnings
from feeler.safety.masses import NO_ROTORS, standard_mass
from feeler.safety.phases import Phase
from feeler.safety.stopping import StopTable
from feeler.safety.stretches import STEP_LENGTH, PathStretch, top_speed

SOURCES = (
    ("ISO/TS 15066:2016", "The body's limits and the energy model, from secondary sources."),
    ("ISO 13855:2024 and 2010", "Distances of scanners and light curtains, from makers' manuals and guides."),
    ("ISO 13854", "The gaps that cannot crush a body part, as recalled. No copy was at hand."),
    ("DGUV FB HM-080", "The instrument's pads, as recalled. No copy was at hand."),
    ("feeler", "The model of a clamp, and the heights and least thicknesses of the body areas."),
)

_FAR = 3.0  # m
_SUNK = 0.05  # m, by which a capsule's axis may pass under the floor.


def check_exclusions(cell: Cell, stretches: Sequence[PathStretch], around: Surroundings) -> None:
    """Raise `CellError` for an exclusion that names something which the cell does not have."""
    parts = dict.fromkeys(capsule.name for capsule in stretches[0].arm.capsules)
    known = {
        "part": [*parts],
        "against": [*(obstacle.name for obstacle in around.obstacles), *parts],
        "phase": [phase.name for phase in cell.phases],
    }
    for number, exclusion in enumerate(cell.exclusions, 1):
        for key, names in known.items():
            if (name := getattr(exclusion, key)) not in (None, *names):
                choice = f"Choose from {', '.join(names)}." if names else "Remove it."
                raise CellError(
                    f"{cell.files[0]}: 'exclusions[{number}].{key}': there is no '{name}'. {choice}"
                )


def layout_doubts(cell: Cell, stretches: Sequence[PathStretch], around: Surroundings) -> list[str]:
    """Return what is missing or unlikely in the layout; raise `CellError` if the arm is under the floor."""
    links, tools = (_axis_points(stretches, of_tool) for of_tool in (False, True))
    points = np.vstack([links, tools])
    doubts = []
    if cell.floor is None:
        doubts.append("No `floor` is given, so every body area is taken to be at every height. Give it.")
    elif (depth := -around.heights(points).min()) > _SUNK:
        raise CellError(
            f"{cell.files[0]}: the arm goes {depth:.2f} m under the floor. `floor` is the floor's height in "
            "the base frame, so it is negative for an arm on a table."
        )
    for obstacle in cell.obstacles:
        nearest = obstacle.distances(points).min()
        if nearest > _FAR:
            doubts.append(
                f"The arm stays {nearest:.1f} m from '{obstacle.name}'. Give its `xyz` in metres, in the "
                "robot's base frame, or remove it."
            )
        # A tool may dip into a fixture, but no link does.
        if obstacle.distances(links).min() < STEP_LENGTH:
            doubts.append(
                f"The arm passes into '{obstacle.name}'. Check its size, and that `xyz` is its centre."
            )
    return doubts


def _axis_points(stretches: Sequence[PathStretch], of_tool: bool) -> Floats:
    """Return points (n, 3) [m] that the axes of the tool's capsules, or of the links', pass through."""
    capsules = ((stretch, capsule) for stretch in stretches for capsule in stretch.arm.capsules)
    ends = np.vstack([stretch.ends(own) for stretch, own in capsules if (own.name == TOOL) == of_tool])
    return np.unique(np.linspace(ends[:, 0], ends[:, 1], 9).reshape(-1, 3).round(3), axis=0)


def model_doubts(
    cell: Cell, stretches: Sequence[PathStretch], contacts: Sequence[ContactScenario]
) -> list[str]:
    """Return where the arm's shape, mass or stop is a guess, or the result is too good to be likely."""
    doubts = [message for stretch in stretches for message in stretch.arm.warnings]
    if not contacts:
        doubts.append("No assessed body area can meet the arm. Check `floor`, and any [[exclusions]].")
    if stretches[0].arm.guessed:
        doubts.append("A link with no shape is not searched for pinch points against the other links.")
    if any(row.kind == "clamping" for row in contacts):
        doubts += threshold_warnings(cell.robot, cell.safety.threshold, "`threshold`")
    if cell.safety.effective_mass == "matrix" and not cell.robot.rotor_inertia.any():
        doubts.append(NO_ROTORS.format(name=cell.robot.name))
    stops, top = cell.safety.deceleration, top_speed(stretches)
    if isinstance(stops, StopTable) and top > stops.speed[-1]:
        doubts.append(
            f"The programme reaches {top:.2f} m/s and the stopping table ends at {stops.speed[-1]:g} m/s. "
            "Stops from above that are extrapolated, and the retimed motion stays below it. Add a faster row."
        )
    return doubts


def layout_warnings(cell: Cell, contacts: Sequence[ContactScenario]) -> list[str]:
    """Return what a user must know, although the result is no guess."""
    found = []
    if short := [row.id for row in contacts if row.has_short_lever and row.verdict != "pass"]:
        found.append(
            f"In {', '.join(short)} the force passes within {SHORT_LEVER:g} m of every joint's axis. An arm "
            "that feels through its joints may then push much harder than its threshold, at any speed. "
            "Measure there, or guard the gap."
        )
    if not cell.obstacles:
        found.append(
            "`clamping` is true and no obstacle says where, so every contact is taken as a clamp. Add "
            "[[obstacles]]."
            if cell.safety.clamping
            else "The cell has no [[obstacles]], so a body part is trapped only between links or on the "
            f"{FLOOR}. Add the table, the fixtures and the walls."
        )
    elif cell.safety.clamping and not any(row.kind == "clamping" for row in contacts):
        found.append(
            "`clamping` is true, but no gap closes on a body part. Check that no obstacle is missing."
        )
    return found


def assessed_assumptions(cell: Cell, stop: ContactStop, limits_source: str) -> list[tuple[str, str]]:
    """Return a subject and sentences for everything that the contacts' figures rest on."""
    own, people = cell.safety, cell.exposure
    is_calibrated = threshold_source(cell.robot, own.threshold) == "calibrated"
    posture = (
        f"They may lower the upper body by {people.stoop:g} m, and bend over anything."
        if people.stoop
        else "They stay upright, so more than an arm is trapped only in a level gap where they can stand. "
        "Give `stoop` if they bend into the cell."
    )
    exposed = (
        f" Only the areas {_listed(own.exposed_areas)} and the head are assessed."
        if own.exposed_areas
        else ""
    )
    return [
        (
            "People",
            f"{min(people.statures):g} to {max(people.statures):g} m tall, on the floor, and anywhere around "
            f"the arm. {posture}{exposed}",
        ),
        (
            "Free contacts",
            f"The body part recoils, so the transient limits apply. It comes to meet the arm at "
            f"{own.human_speed:g} m/s. The head must not be touched at all.",
        ),
        (
            "Clamps",
            "A body part can be trapped wherever a gap closes that is too narrow for it by ISO 13854, less "
            f"{own.robot_uncertainty:g} m for the arm's position. The arm is taken as rigid. "
            + describe_stop(stop, "what its calibration gives for that place" if is_calibrated else None),
        ),
        ("Stopping", describe_braking(own.deceleration)),
        ("Effective mass", _describe_mass(cell)),
        (
            "Surfaces",
            f"The smallest that can touch a person is {own.contact_area:g} cm², with no padding, except as a "
            "phase says. Pressure is the mean over it. Edges and shearing are not assessed.",
        ),
        *((f"Phase {number}", _describe_phase(phase)) for number, phase in enumerate(cell.phases, 1)),
        (
            "Shapes",
            f"Capsules around the moving links of {cell.robot.name} and its tool. The obstacles are: "
            f"{', '.join(obstacle.name for obstacle in cell.obstacles) or 'none'}. The robot's base, cables, "
            "the gripper's own jaws and whatever else moves are left out.",
        ),
        (
            "Retiming",
            f"The path and the pauses stay, and no place is faster than programmed. The speed changes at up "
            f"to {own.acceleration:g} m/s². The programme's own accelerations are taken as possible.",
        ),
        ("Limits", f"{limits_source}."),
        *((f"Exclusion {number}", _describe_exclusion(own)) for number, own in enumerate(cell.exclusions, 1)),
    ]


def _describe_exclusion(exclusion: Exclusion) -> str:
    words = {"with the areas": exclusion.areas and _listed(exclusion.areas), "of": exclusion.part}
    words |= {"against": exclusion.against, "in the phase": exclusion.phase}
    which = " ".join(f"{word} {name}" for word, name in words.items() if name)
    return f"Contacts {which} are not assessed. Reason: {exclusion.reason}"


def _describe_mass(cell: Cell) -> str:
    given, load = cell.safety.effective_mass, cell.safety.load
    if isinstance(given, float):
        return f"{given:g} kg, as given, with a load of {load:g} kg. A phase's load changes it by as much."
    standard = f"{standard_mass(cell.robot, load):.3g} kg, half of the moving links and a load of {load:g} kg"
    if given == "matrix":
        return f"From the mass matrix, at the touching point. Between two links it is {standard}."
    return f"{standard}."


def _describe_phase(phase: Phase) -> str:
    units = {"load": "kg", "contact_area": "cm²", "tool_length": "m", "tool_radius": "m"}
    given = phase.model_dump(include=set(units), exclude_none=True)
    facts = [f"{key.replace('_', ' ')} {value:g} {units[key]}" for key, value in given.items()]
    for part, pad in (("tool", phase.padding), ("links", phase.link_padding)):
        if pad:
            facts.append(f"padding of {pad.stiffness:g} N/mm over {1e3 * pad.travel:g} mm on the {part}")
    when = f"{phase.name}, from {phase.start:.2f} to {phase.end:.2f} s"
    return f"{when}: {', '.join(facts) or 'as the rest of the cycle'}."


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))
