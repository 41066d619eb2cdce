"""`feeler fitness`: rate an arm's sense of touch."""

import typer

from feeler.cli.fitness.bench import bench
from feeler.cli.fitness.match import match
from feeler.cli.fitness.measure import measure, protocol
from feeler.cli.fitness.rate import atlas, classify, tree

fitness = typer.Typer(
    help="Rate an arm's sense of touch, beside other arms.", no_args_is_help=True, rich_markup_mode=None
)
for command in (protocol, measure, atlas, classify, tree, match, bench):
    fitness.command()(command)
