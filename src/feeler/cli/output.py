"""How commands print, and how they keep an output from landing on an input."""

import codecs
import errno
import json
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO, TextIOWrapper
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from feeler.cli.progress import clear_progress
from feeler.errors import FeelerError, OutputError, SettingError

if TYPE_CHECKING:
    from feeler.logs.log import Finding

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_LOOK_ALIKES = dict(zip("─│├└−–·°±²µ×", "-|+`--*o~2ux", strict=True))
_LOOK_ALIKES |= {
    "±": "+/-",
    "°": " deg",
    "…": "...",
    "≤": "<=",
    "≥": ">=",
    "→": "->",
    "√": "sqrt",
    "\N{COMBINING DOT ABOVE}": "'",
}
_LOOK_ALIKES |= {"μ": "u", "π": "pi", "σ": "sigma", "█": "#"}


@contextmanager
def guarding_streams() -> Iterator[None]:
    """Let any text be printed in any encoding, and raise `OutputError` if stdout cannot take it."""
    codecs.register_error("feeler", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="feeler")
    try:
        yield
    except OSError as cause:
        if isinstance(cause, FeelerError) or cause.errno not in _DISK_ERRORS or cause.filename:
            raise
        # Python would try the rest of the text again as it exits.
        sys.stdout = StringIO()
        raise OutputError(f"the output cannot be written: {cause.strerror}. Free some space.") from cause


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Return a stand-in for a character that the stream's encoding lacks, or for a byte of a file's name."""
    from feeler.files import printable

    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    escaped = printable(character).encode("ascii", "backslashreplace").decode()
    return _LOOK_ALIKES.get(character, escaped), error.start + 1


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
    """Print a table on stdout, with no cell cut short or read as markup. A cell may hold several lines."""
    from rich.cells import cell_len, set_cell_size  # Rich's own table takes seconds for an hour's events.

    table = [headings]
    for row in rows:
        table += zip_longest(*(cell.split("\n") for cell in row), fillvalue="")
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    head, *body = ("   ".join(map(set_cell_size, row, widths)) for row in table)
    print_line("\n".join(line.rstrip() for line in (head, "-" * cell_len(head), *body)))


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


def check_new_files(paths: Iterable[Path | None], remedy: str) -> None:
    """Refuse outputs that exist, where the user may have edited them."""
    for path in paths:
        if path is not None and path.exists():
            raise OutputError(f"{path}: exists already. {remedy}")


def check_robot_output(path: Path) -> None:
    """Refuse a name under which a robot file could not be loaded again."""
    if path.suffix.lower() != ".toml":
        raise SettingError(f"{path}: a robot file's name ends in .toml.")


def announce(work: str) -> None:
    """Say on stderr what is being done."""
    print_line(f"{work} ...", err=True)


def suggest(*words: object) -> None:
    """Print a command of feeler's for the user to type."""
    print_line(f"  feeler {shlex.join(map(str, words))}")


def as_options(**values: object) -> list[object]:
    """Return the words of a command line for those of some options that have a value."""
    return [
        word for name, value in values.items() if value for word in (f"--{name.replace('_', '-')}", value)
    ]


def simulated_files(folder: Path, *names: str) -> dict[str, Path]:
    """Make a folder, and return paths in it that are unlikely to be those of a user's own files."""
    from feeler.files import writing

    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return {name: folder / f"simulated_{name}" for name in names}
