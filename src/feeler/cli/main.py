"""The `feeler` command. Command modules import heavy libraries inside their function, so help is quick."""

import sys

import typer

from feeler.errors import FeelerError

app = typer.Typer(
    help="A sense of touch for ordinary robot arms. Not a certified safety function.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    """Run the command line. Bad input ends with a message on stderr and exit status 2."""
    try:
        app(prog_name="feeler")
    except FeelerError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)
