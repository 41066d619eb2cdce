"""`feeler assess`: the contacts, speeds and scanner fields of a cell that has no tracker."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from feeler.cli.options import AsJson, ReportPath
from feeler.cli.output import check_outputs, print_json, print_line, print_table, warn
from feeler.errors import CellError

if TYPE_CHECKING:
    from feeler.safety.assessing.assessment import CellAssessment


def assess(
    cell: Annotated[Path, Argument(metavar="CELL.toml", help="The arm, its motion and its surroundings.")],
    report: ReportPath = None,
    retimed: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the fastest motion that keeps every limit: .csv or .parquet."),
    ] = None,
    fields: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Write the scanner's fields: .csv, .dxf or .svg. May be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find where an arm can hit or trap a person, how fast it may move, and its scanner's fields."""
    from feeler.logs.write import is_parquet
    from feeler.report.field_files import check_field_file, write_fields
    from feeler.safety.assessing import assessment
    from feeler.safety.cell import load_cell

    outputs = [report, retimed, *(fields or ())]
    check_outputs(outputs, [cell])
    loaded = load_cell(cell)
    check_outputs(outputs, loaded.files)
    if retimed:
        is_parquet(retimed)
    for path in fields or ():
        check_field_file(loaded, path)
    result = assessment.assess(loaded)
    for message in result.warnings:
        warn(message)
    for path in fields or ():
        write_fields(result, path)
    if report:
        from feeler.report.assessment import write_assessment_report

        write_assessment_report(result, report)
    if retimed:
        if result.profile is None or result.obstructions:
            raise CellError(f"{retimed}: is not written. {' '.join(result.obstructions)}")
        result.profile.trajectory.write(retimed)
    if as_json:
        print_json(result.to_dict())
    else:
        _print_contacts(result)
        _print_summary(result)
        print_line(assessment.NOTICE)


def _print_contacts(result: "CellAssessment") -> None:
    headings = "row", "time [s]", "kind", "place", "body area", "force [N]", "limit [N]", "speed [m/s]"
    print_table(
        (*headings, "permitted", "verdict"),
        (
            (
                *(row.id, f"{row.start:.2f}-{row.end:.2f}", row.kind),
                f"{row.part} / {row.against}" if row.against else row.part,
                *(f"{row.area} {row.area_name}", f"{row.force:.0f}", f"{row.force_limit:.0f}"),
                *(f"{row.speed:.3f}", f"{math.floor(1e3 * row.permitted_speed) / 1e3:.3f}", row.verdict),
            )
            for row in result.contacts
        ),
    )
    print_line()
    for curve in result.measurements:
        print_line(f"Measured for {curve.contact}: {curve.peak:.0f} N in {curve.file}: {curve.verdict}.")


def _print_summary(result: "CellAssessment") -> None:
    print_line(f"As programmed, {result.nominal_time:.2f} s, with a person beside the arm: {result.verdict}.")
    for message in result.obstructions:
        print_line(f"Force limiting alone is not enough. {message}")
    if result.profile and not result.obstructions and result.verdict == "fail":
        print_line(
            f"Retimed to keep every limit{', if the guesses above hold' * result.rests_on_guesses}: "
            f"{result.profile.cycle_time:.2f} s. At the lowest permitted speed throughout: "
            f"{result.profile.time_at_one_speed():.2f} s."
        )
    for name, field in result.fields.items():
        if name != "swept":
            print_line(
                f"Scanner field {name}: {field.distance:.3f} m from the swept space, {field.area:.1f} m²."
            )
    if result.curtain_distance is not None:
        print_line(f"Light curtain: {result.curtain_distance:.3f} m from the swept space.")
    for subject, text in result.assumptions:
        if subject.startswith(("People", "Free contacts", "Exclusion")):
            print_line(f"{subject}: {text}")
    print_line("Every assumption, the remedies and the measurement plan are in --report and --json.")
