"""`feeler limits`: the permitted force, pressure, energy and speed of a contact with a person."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from feeler.cli.options import AsJson, parse_numbers
from feeler.cli.output import (
    check_outputs,
    print_json,
    print_line,
    print_table,
    warn,
)
from feeler.errors import CellError, SettingError

if TYPE_CHECKING:
    from feeler.people.areas import BodyArea
    from feeler.robot.model import Robot
    from feeler.safety.clamping import ContactStop, Padding
    from feeler.safety.force_curve import CurveVerdict
    from feeler.safety.limits import ContactLimits

_PoseAndDirection = tuple[tuple[float, ...], tuple[float, ...]]


def limits(
    area: Annotated[
        int | None, Option(metavar="1..29", help="The body area; all of them if left out.")
    ] = None,
    effective_mass: Annotated[
        float | None, Option(metavar="KG", help="The robot's effective mass, with its load.")
    ] = None,
    contact_area: Annotated[
        float | None, Option(metavar="CM2", help="The smallest touching surface, for the pressure limit.")
    ] = None,
    clamped: Annotated[bool, Option("--clamped", help="The body part is trapped and cannot recoil.")] = False,
    stop_delay: Annotated[
        float | None, Option(metavar="S", help="With --clamped: from feeling the contact to braking.")
    ] = None,
    deceleration: Annotated[
        float | None, Option(metavar="M/S2", help="With --stop-delay: the braking.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="N", help="The force that stops the arm; else a calibrated robot's, or 50."),
    ] = None,
    retreat: Annotated[
        bool, Option("--retreat", help="The arm backs off as soon as it has stopped.")
    ] = False,
    padding: Annotated[
        float | None, Option(metavar="N/MM", help="The stiffness of a pad on the arm.")
    ] = None,
    padding_travel: Annotated[
        float | None, Option(metavar="M", help="How far that pad can be compressed.")
    ] = None,
    robot: Annotated[
        str | None, Option(metavar="R", help="Take the effective mass from this arm: M/2 + --load.")
    ] = None,
    load: Annotated[float | None, Option(metavar="KG", help="With --robot: tool and workpiece.")] = None,
    pose: Annotated[
        str | None, Option(metavar="Q1,Q2,...", help="With --direction: use the mass matrix at this pose.")
    ] = None,
    direction: Annotated[
        str | None, Option(metavar="X,Y,Z", help="The direction of contact at the flange, in the base frame.")
    ] = None,
    table: Annotated[Path | None, Option(metavar="FILE", help="Your own table of limits.")] = None,
    write_table: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write the table of limits, to edit for --table.")
    ] = None,
    curve: Annotated[
        Path | None, Option(metavar="FILE", help="Judge a measured curve: t, force and perhaps pressure.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give the permitted contact force, pressure, energy and speed for a body area, by ISO/TS 15066."""
    from feeler.people.areas import BODY_AREAS, BUILT_IN_SOURCE
    from feeler.safety.limits import contact_limits

    check_outputs([write_table], [table, curve, robot])
    areas, source = BODY_AREAS, BUILT_IN_SOURCE
    if table or write_table:
        from feeler.safety.limit_table import read_limit_table, write_limit_table

        if table:
            own = read_limit_table(table)
            areas, source = own.areas, own.source
            for message in own.warnings:
                warn(message)
        if write_table:
            write_limit_table(areas, write_table)
    arm, contact = _arm_and_contact(effective_mass, robot, load, pose, direction)
    mass = effective_mass if arm is None or load is None else _effective_mass(arm, load, contact)
    stop = _contact_stop(clamped, stop_delay, deceleration, threshold, retreat, arm, contact)
    pad = _padding(padding, padding_travel)
    if mass is None and area is not None and curve is None:
        raise SettingError("the speed depends on the robot. Give --effective-mass KG, or --robot and --load.")
    verdict = (
        None if curve is None else _check_curve(curve, area, contact_area, clamped and not retreat, areas)
    )
    numbers = range(1, len(areas) + 1) if area is None else [area]
    results = [
        contact_limits(
            number,
            1.0 if mass is None else mass,
            contact_area=contact_area,
            clamped=clamped,
            table=areas,
            stop=stop,
            padding=pad,
        )
        for number in numbers
    ]
    warnings = [] if mass is None else _warnings(results, stop, arm, threshold)
    for message in warnings:
        warn(message)
    if as_json:
        unknown = (
            {"speed": None, "reduced_mass": None, "bound_by": None, "standard_speed": None}
            if mass is None
            else {}
        )
        rows = [result.to_dict() | unknown for result in results]
        content = ({"areas": rows} if area is None else rows[0]) | {"effective_mass": mass, "source": source}
        content |= {"stop": stop and stop.model_dump(), "warnings": warnings}
        print_json(content | ({"curve": verdict.to_dict()} if verdict else {}))
        return
    _print_limits(results, mass, contact_area, stop)
    if verdict:
        _print_verdict(verdict)
    print_line(f"Limits: {source}.\nA design estimate, not a certificate.")


def _arm_and_contact(
    mass: float | None, robot: str | None, load: float | None, pose: str | None, direction: str | None
) -> "tuple[Robot | None, _PoseAndDirection | None]":
    if robot is None:
        if (load, pose, direction) != (None, None, None):
            raise SettingError("--load, --pose and --direction need --robot. Add it, or leave them out.")
        return None, None
    if mass is not None:
        raise SettingError("--effective-mass and --robot both set the mass. Give one of them.")
    if load is None:
        raise SettingError("--robot needs --load, the mass of tool and workpiece. Give it, even if it is 0.")
    if (pose is None) != (direction is None):
        raise SettingError("--pose and --direction go together. Give both, or neither for M/2 + load.")
    from feeler.robot.file import load_robot

    if pose is None or direction is None:
        return load_robot(robot), None
    return load_robot(robot), (parse_numbers("pose", pose), parse_numbers("direction", direction))


def _effective_mass(arm: "Robot", load: float, contact: _PoseAndDirection | None) -> float:
    from feeler.safety.limits import MAX_EFFECTIVE_MASS
    from feeler.safety.masses import NO_ROTORS, directed_mass, standard_mass

    if contact is None:
        return standard_mass(arm, load)
    mass = directed_mass(arm, *contact, load)
    if mass > MAX_EFFECTIVE_MASS:
        raise SettingError("in this pose the flange cannot move along --direction. Choose another direction.")
    if not arm.rotor_inertia.any():
        warn(NO_ROTORS.format(name=arm.name))
    return mass


def _contact_stop(
    clamped: bool,
    delay: float | None,
    deceleration: float | None,
    threshold: float | None,
    retreat: bool,
    arm: "Robot | None",
    contact: _PoseAndDirection | None,
) -> "ContactStop | None":
    if (delay, deceleration, threshold, retreat) == (None, None, None, False):
        return None
    if not clamped or delay is None or deceleration is None:
        raise SettingError("the arm's stop needs --clamped, --stop-delay and --deceleration. Give all three.")
    from feeler.safety.clamping import USUAL_THRESHOLD, ContactStop

    _check_options(stop_delay=(delay, 0, 5, "s"), deceleration=(deceleration, 0.01, 200, "m/s²"))
    _check_options(threshold=(threshold or 0, 0, 2000, "N"))
    if threshold is None and arm and arm.uncertainty:
        from feeler.safety.feeling import flange_threshold, sensor_lag

        delay, threshold = min(delay + sensor_lag(arm), 5), flange_threshold(arm, *contact or ())
    felt = USUAL_THRESHOLD if threshold is None else threshold
    return ContactStop(delay=delay, deceleration=deceleration, threshold=felt, retreat=retreat)


def _padding(stiffness: float | None, travel: float | None) -> "Padding | None":
    from feeler.safety.clamping import Padding

    if stiffness is None and travel is None:
        return None
    if stiffness is None or travel is None:
        raise SettingError("--padding and --padding-travel go together, since a pad ends up hard. Give both.")
    _check_options(padding=(stiffness, 0.1, 900, "N/mm"), padding_travel=(travel, 1e-4, 0.2, "m"))
    return Padding(stiffness=stiffness, travel=travel)


def _check_options(**options: tuple[float, float, float, str]) -> None:
    for name, (value, least, most, unit) in options.items():
        if not least <= value <= most:
            raise SettingError(f"--{name.replace('_', '-')} is {value:g}. Give {least:g} to {most:g} {unit}.")


def _warnings(
    results: "list[ContactLimits]", stop: "ContactStop | None", arm: "Robot | None", threshold: float | None
) -> list[str]:
    found = list(dict.fromkeys(message for result in results for message in result.warnings))
    if stop is None:
        return [f"{message} Give --stop-delay and --deceleration." for message in found]
    from feeler.safety.feeling import threshold_warnings

    return [*threshold_warnings(arm, threshold, "--threshold"), *found]


def _check_curve(
    path: Path, area: int | None, contact_area: float | None, clamped: bool, areas: "tuple[BodyArea, ...]"
) -> "CurveVerdict":
    from feeler.safety.force_curve import judge_curve, read_curve

    if area is None:
        raise SettingError("--curve needs --area, the body area that the measurement stands for. Add it.")
    columns, warnings = read_curve(path)
    t, force, pressure = columns["t"], columns["force"], columns.get("pressure")
    try:
        verdict = judge_curve(
            t, force, area, pressure=pressure, contact_area=contact_area, clamped=clamped, table=areas
        )
    except SettingError as cause:
        raise CellError(f"{path}: {cause}") from cause
    for message in (*warnings, *verdict.warnings):
        warn(message)
    return verdict


def _print_limits(
    results: "list[ContactLimits]", mass: float | None, contact_area: float | None, stop: "ContactStop | None"
) -> None:
    def cell(value: float | None, digits: int) -> str:
        return "no contact" if value is None else f"{value:.{digits}f}"

    headings = (
        "area",
        "name",
        "region",
        "force [N]",
        "pressure [N/cm²]",
        "energy [J]",
        "speed [m/s]",
        "set by",
        "standard's speed [m/s]",
    )
    rows = [
        (
            *(str(result.area), result.name, result.region),
            *(cell(result.force, 0), cell(result.pressure, 0), cell(result.energy, 3)),
            *(
                cell(result.speed and math.floor(1e3 * result.speed) / 1e3, 3),
                result.bound_by,
                cell(result.standard_speed, 3),
            ),
        )
        for result in results
    ]
    width = -3 if mass is None else None if stop else -1
    print_table(headings[:width], (row[:width] for row in rows))
    kind = "Clamped contact" if results[0].clamped else "Transient contact"
    if mass is None:
        print_line(f"\n{kind}. For speeds, give --effective-mass, or --robot and --load.")
        return
    print_line(f"\n{kind}, effective robot mass {mass:.4g} kg. Speeds are relative: the person's own counts.")
    if stop:
        print_line(
            f"The arm feels {stop.threshold:.0f} N, drives on for {stop.delay:.3g} s, brakes at "
            f"{stop.deceleration} m/s², and then {'backs off' if stop.retreat else 'stays'}."
        )
    if contact_area is None:
        print_line("The pressure limit is not applied to the speed: give --contact-area.")


def _print_verdict(verdict: "CurveVerdict") -> None:
    print_line()
    print_table(
        ("measured", "phase", "peak", "limit", "at [s]", ""),
        (
            (
                "force [N]" if check.quantity == "force" else "pressure [N/cm²]",
                *(check.phase, f"{check.peak:.1f}", f"{check.limit:g}", f"{check.time:.3f}"),
                "within" if check.passed else "too high",
            )
            for check in verdict.checks
        ),
    )
    print_line(f"\nCurve: {verdict.verdict} (contacts: {verdict.contacts}).")
