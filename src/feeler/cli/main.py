"""The `feeler` command. Command modules import heavy libraries inside their function, so help is quick."""

import atexit
import gc
import sys

import typer

from feeler.cli.assess import assess
from feeler.cli.calibrate import calibrate
from feeler.cli.check import check
from feeler.cli.convert import convert
from feeler.cli.demo import demo
from feeler.cli.detect import detect
from feeler.cli.excite import excite
from feeler.cli.fitness import fitness
from feeler.cli.init import init
from feeler.cli.limits import limits
from feeler.cli.live import RosCommand
from feeler.cli.progress import showing_progress
from feeler.cli.run import reset, run
from feeler.cli.separation import separation
from feeler.cli.simulate import simulate
from feeler.cli.tolerate import tolerate
from feeler.cli.watch import watch
from feeler.errors import FeelerError

app = typer.Typer(
    help="A sense of touch for ordinary robot arms. Not a certified safety function.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_DESIGN, _COMMISSION = (limits, assess, separation, simulate), (init, check, convert, excite, calibrate)
for command in (demo, *_DESIGN, *_COMMISSION, watch, run, reset, detect, tolerate):
    app.command(cls=RosCommand if command in (watch, run) else None)(command)
app.add_typer(fitness, name="fitness")


def main() -> None:
    """Run the command line. Bad input ends with a message on stderr and exit status 2."""
    from feeler.cli.output import guarding_streams

    # Searching Numba's many objects for garbage, on import and again on exit, would take half a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        with guarding_streams(), showing_progress():
            app(prog_name="feeler")
    except FeelerError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)
