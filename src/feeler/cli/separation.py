"""`feeler separation`: distances, speeds and cycle times of a cell with people in it."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from feeler.cli.options import AsJson, ReportPath
from feeler.cli.output import (
    check_outputs,
    print_json,
    print_line,
    print_table,
    warn,
)

if TYPE_CHECKING:
    from feeler.safety.arrivals import Arrivals
    from feeler.safety.study import Study


def separation(
    cell: Annotated[Path, typer.Argument(metavar="CELL.toml", help="The arm, its motion and the people.")],
    report: ReportPath = None,
    steps: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each step of each strategy: .csv or .parquet.")
    ] = None,
    pairs: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write every term for each step, link and body area of one strategy."
        ),
    ] = None,
    pairs_of: Annotated[
        Literal["unprotected", "ssm_standard", "ssm", "pfl", "hybrid"],
        typer.Option(help="The strategy for --pairs."),
    ] = "hybrid",
    arrivals: Annotated[
        int, typer.Option(metavar="N", help="Also run with the people arriving at N other times; 0 for none.")
    ] = 20,
    as_published: Annotated[
        bool, typer.Option("--as-published", help="UNSAFE: use the paper's own rules, for comparison.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Estimate how fast an arm may move near people, and what each strategy costs in cycle time."""
    from feeler.logs.write import table_writer
    from feeler.safety import study
    from feeler.safety.arrivals import sweep_arrivals
    from feeler.safety.cell import load_cell
    from feeler.safety.findings import full_speed_pass

    check_outputs([report, steps, pairs], [cell])
    loaded = load_cell(cell)
    check_outputs([report, steps, pairs], loaded.files)
    result = study.separation(loaded, as_published=as_published)
    swept = sweep_arrivals(result, arrivals) if arrivals else None
    for message in result.notes:
        warn(message, "note")
    for message in (*result.warnings, *(swept.warnings if swept else ()), *[study.UNSAFE] * as_published):
        warn(message)
    with ExitStack() as outputs:
        for path, pieces in ((steps, result.step_columns()), (pairs, result.pair_columns(pairs_of))):
            if path:
                append = outputs.enter_context(table_writer(path))
                for columns in pieces:
                    append(columns)
        if report:
            from feeler.report.separation import write_separation_report

            write_separation_report(result, report, swept)
    if as_json:
        more = {"full_speed": full_speed_pass(result).to_dict(), "arrivals": swept and swept.to_dict()}
        print_json(result.to_dict() | more)
    else:
        _print_study(result, swept)
        print_line(f"{study.UNSAFE}\n{study.NOTICE}" if as_published else study.NOTICE)


def _print_study(result: "Study", swept: "Arrivals | None") -> None:
    found = result.to_dict()
    rows = []
    for name, own in found["strategies"].items():
        cost = own["costs"][0] if own["costs"] else None
        place = "in the field" if cost and cost["person"] else "fixed limit"
        rows.append(
            (
                name,
                "never" if own["cycle_time"] is None else f"{own['cycle_time']:.2f}",
                f"{own['min_distance']:.3f}",
                *(str(own[key]) for key in ("violations", "late_braking", "touches")),
                f"{cost['area'] or 'stopping table'}, {cost['link'] or place}" if cost else "",
            )
        )
    headings = "strategy", "cycle [s]", "nearest [m]", "violations", "late braking", "touches", "costs most"
    print_table(headings, rows)
    print_line(f"\nThe programme takes {result.nominal_time:.2f} s. Counts are steps of {found['step']:g} s.")
    print_line("In a violation the arm is faster than permitted; it is late if it is not yet braking fully.")
    for name, own in found["strategies"].items():
        if own["cycle_time"] is None:
            print_line(f"{name}: {own['outcome']}.")
    if swept:
        _print_arrivals(swept)
    for subject, text in result.assumptions:
        if subject.startswith(("Motion of", "Effective mass")):
            print_line(f"{subject}: {text}")
    print_line("Every assumption is in --report and --json.")


def _print_arrivals(swept: "Arrivals") -> None:
    first, last = swept.delays[[0, -1]]
    print_line(f"\nCycle times [s] for {len(swept.delays)} arrivals, from {first:+.1f} to {last:+.1f} s:")
    keys = "shortest", "median", "longest"
    print_table(
        ("strategy", *keys),
        (
            (name, *("never" if own[key] is None else f"{own[key]:.2f}" for key in keys))
            for name, own in swept.to_dict()["strategies"].items()
        ),
    )
    print_line()
