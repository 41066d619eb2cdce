"""The reports of `feeler fitness atlas`, `classify`, `tree` and `match`."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from os import PathLike
from typing import Any

from feeler.fitness.arm import Arm
from feeler.fitness.atlas import Atlas
from feeler.fitness.classifying import Rating, classify
from feeler.fitness.genera import SIGNIFICANCE, Reference
from feeler.fitness.matching import Match
from feeler.fitness.metrics import METRICS, TACTILITY
from feeler.fitness.morphology import Morphology
from feeler.fitness.processes import LINKS_NOTE, Process
from feeler.fitness.published import CREDIT, with_published
from feeler.fitness.tree import Taxon, grow
from feeler.report.fitness_figures import OWN_COLOURS, genera_figure, spectrum_figure, tree_figure
from feeler.report.page import write_page

_METRICS = (*TACTILITY, METRICS["RP"])


def write_atlas_report(path: str | PathLike[str], atlas: Atlas) -> None:
    """Write the genera, each published spectrum with the user's arms over it, the tests and the tree."""
    arms = [rating.arm for rating in atlas.ratings]
    colours = _colours(arm for arm in arms if arm.origin != "published")
    overlay = [(arm, colours[arm.label]) for arm in arms if arm.label in colours]
    tested = [rating for rating in atlas.ratings if rating.arm.measured_count]
    _write(
        path,
        "atlas",
        "Tactile fitness atlas",
        ["11 published arms", *colours],
        arms,
        ratings=atlas.ratings,
        tested=tested,
        reference=atlas.reference,
        own=colours,
        genera=genera_figure(atlas.ratings, atlas.reference, colours),
        spectra=[
            (rating, spectrum_figure([(rating.arm, "signal"), *overlay]))
            for rating in tested
            if rating.arm.origin == "published"
        ],
        p_values={names: pair.p for pair in atlas.pairs for names in ((pair.a, pair.b), (pair.b, pair.a))},
        significance=SIGNIFICANCE,
        groups=atlas.groups,
        tree=tree_figure(grow(atlas.ratings), colours),
    )


def write_rating_report(path: str | PathLike[str], ratings: Sequence[Rating], reference: Reference) -> None:
    """Write where some arms stand, and the tests that are left."""
    arms = [rating.arm for rating in ratings]
    colours = _colours(arms)
    everyone = [classify(arm, reference) for arm in with_published(arms)]
    _write(
        path,
        "rating",
        "Fitness rating",
        colours,
        arms,
        ratings=ratings,
        reference=reference,
        own=colours,
        genera=genera_figure(everyone, reference, colours),
        spectra=[spectrum_figure([(arm, colours[arm.label])], 400) for arm in arms],
    )


def write_tree_report(path: str | PathLike[str], root: Taxon, reference: Reference) -> None:
    """Write the tree, and each arm's morphology."""
    arms = [leaf.rating.arm for leaf in root.leaves() if leaf.rating]
    colours = _colours(arm for arm in arms if arm.origin != "published")
    values = {"tree": tree_figure(root, colours), "traits": list(Morphology.model_fields)}
    _write(
        path, "tree", "Tree of robots", ["11 published arms", *colours], arms, reference=reference, **values
    )


def write_match_report(
    path: str | PathLike[str], process: Process, matches: Sequence[Match], unjudged: Sequence[str]
) -> None:
    """Write each arm's checks against the limits for a process."""
    values = {"process": process, "matches": matches, "unjudged": unjudged, "links": LINKS_NOTE}
    _write(path, "match", "Arms for a process", [process.name], [match.arm for match in matches], **values)


def _colours(arms: Iterable[Arm]) -> dict[str, str]:
    return dict(zip((arm.label for arm in arms), cycle(OWN_COLOURS)))


def _write(
    path: str | PathLike[str],
    kind: str,
    title: str,
    subjects: Iterable[str],
    arms: Sequence[Arm],
    **values: Any,
) -> None:
    values |= {"arms": arms, "metrics": _METRICS, "credit": CREDIT}
    write_page(path, f"fitness_{kind}.html", title=title, subject=", ".join(subjects), **values)
