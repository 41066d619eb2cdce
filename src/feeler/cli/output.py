"""How commands print, and how they keep an output from landing on an input."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from feeler.cli.progress import clear_progress
from feeler.errors import OutputError

if TYPE_CHECKING:
    from feeler.logs.log import Finding


def print_line(text: str = "", err: bool = False) -> None:
    """Print a line on stdout, or on stderr if `err`, in the place of any line of progress."""
    clear_progress()
    typer.echo(text, err=err)


def warn(message: str, severity: str = "warning") -> None:
    """Print a warning or a note on stderr."""
    print_line(f"{severity}: {message}", err=True)


def warn_of(findings: Iterable["Finding"]) -> None:
    """Print findings on stderr."""
    for finding in findings:
        warn(finding.message, finding.severity)


def print_json(content: Any) -> None:
    """Print one JSON object on stdout."""
    print_line(json.dumps(content, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table on stdout, with no cell cut short and none read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    clear_progress()
    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    with console.capture() as text:  # Rich itself fails on a heading such as N/cm² in an ASCII locale.
        console.print(table)
    typer.echo(text.get(), nl=False)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Before any work, refuse outputs that have no folder, or would replace an input or each other."""
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in outputs:
        if path is None:
            continue
        if path.resolve() in taken:
            raise OutputError(f"{path}: is also an input or another output. Choose another name.")
        if path.is_dir():
            raise OutputError(f"{path}: is a folder. Give a file name.")
        if not path.parent.is_dir():
            raise OutputError(f"{path}: the folder {path.parent} does not exist. Create it first.")
        taken.add(path.resolve())
