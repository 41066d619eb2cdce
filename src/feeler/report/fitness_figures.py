"""The figures of the fitness reports: spectra, the plot of the genera, and the tree."""

import textwrap
from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from feeler.arrays import Floats
from feeler.fitness.arm import Arm
from feeler.fitness.classifying import Rating
from feeler.fitness.genera import GENERA, Reference
from feeler.fitness.metrics import GROUPS, TACTILITY
from feeler.fitness.scoring import spectrum
from feeler.fitness.tree import RANKS, Taxon
from feeler.report.page import COLOURS, label, new_figure, tint

GENUS_COLOURS = dict(zip(GENERA, ("fault", "contact", "disturbance", "good"), strict=True))
OWN_COLOURS = ("collision", "second", "contact", "good", "disturbance", "ink")

_HIDDEN = {"visible": False, "fixedrange": True}
_WORST_RING = 0.2  # The radius at which a metric's worst limit is drawn, so that it differs from a blank.
_ANGLES = np.pi / 2 - 2 * np.pi * np.arange(len(TACTILITY)) / len(TACTILITY)
_PLANE = (-0.25, 5.3), (-0.1, 1.1)
_TREE_ROW = 38  # [px]
_POINT_LETTERS, _LEAF_LETTERS = 18, 46  # What a line has room for, beside a point and beside a leaf.


def _polar(radius: Floats | float, angles: Floats) -> dict[str, list[float]]:
    return {
        "x": (radius * np.cos(angles)).round(4).tolist(),
        "y": (radius * np.sin(angles)).round(4).tolist(),
    }


def spectrum_figure(arms: Sequence[tuple[Arm, str]], height: int = 330) -> go.Figure:
    """Return a radar chart of arms, each with the name of its colour. A blank is drawn at the centre."""
    figure = new_figure(
        height,
        showlegend=False,
        margin=dict.fromkeys("lrtb", 4),
        xaxis=_HIDDEN | {"range": [-1.3, 1.3]},
        yaxis=_HIDDEN | {"range": [-1.22, 1.22], "scaleanchor": "x"},
    )
    quiet = {"hoverinfo": "skip", "mode": "lines", "line": {"color": COLOURS["rule"], "width": 1}}
    edges = np.pi / 2 - 2 * np.pi * (np.cumsum([0, *map(len, GROUPS.values())]) - 0.5) / len(TACTILITY)
    for number in range(len(GROUPS)):
        arc = np.linspace(edges[number], edges[number + 1], 24)
        sector = _polar(np.array([0, *np.ones(24), 0]), np.array([0, *arc, 0]))
        figure.add_scatter(**sector, **quiet, fill="toself", fillcolor=tint("measured", 0.1 * (number % 2)))
    for radius in (_WORST_RING, (1 + _WORST_RING) / 2):
        figure.add_scatter(**_polar(radius, np.linspace(0, 2 * np.pi, 49)), **quiet)
    symbols = [metric.symbol for metric in TACTILITY]
    figure.add_scatter(
        **_polar(1.14, _ANGLES),
        mode="text",
        text=[f"{head}<sub>{tail}</sub>" for head, _, tail in (symbol.partition("_") for symbol in symbols)],
        textfont={
            "size": 11,
            "color": [COLOURS["ink" if s in arms[0][0].values else "measured"] for s in symbols],
        },
        hovertext=[f"{metric.name} [{metric.unit}]" for metric in TACTILITY],
        hoverinfo="text",
    )
    for arm, colour in arms:
        places = [
            0 if place is None else _WORST_RING + (1 - _WORST_RING) * place
            for place in spectrum(arm).values()
        ]
        closed = np.arange(len(places) + 1) % len(places)
        figure.add_scatter(
            **_polar(np.array(places)[closed], _ANGLES[closed]),
            name=label(arm.label),
            mode="lines+markers",
            fill="toself",
            fillcolor=tint(colour, 0.16),
            line={
                "color": COLOURS[colour],
                "width": 1.5,
                "dash": "dot" if arm.origin == "simulated" else "solid",
            },
            marker={"size": [4 * bool(places[n]) for n in closed], "opacity": 1, "line_width": 0},
            hovertext=[label(f"{arm.label}: {TACTILITY[n].name}, {arm.text(symbols[n])}") for n in closed],
            hoverinfo="text",
            hoveron="points",
        )
    return figure


def genera_figure(ratings: Sequence[Rating], reference: Reference, colours: dict[str, str]) -> go.Figure:
    """Return tactility against motion. The arms in `colours`, by label, stand out and show their ranges."""
    figure = new_figure(
        470,
        showlegend=False,
        xaxis={"title": "tactility", "range": _PLANE[0], "showgrid": False, "zeroline": False},
        yaxis={"title": "motion", "range": _PLANE[1], "showgrid": False, "zeroline": False},
    )
    for number, (genus, colour) in enumerate(GENUS_COLOURS.items()):
        x, y = _cell(reference.centroids, number).T.tolist()
        figure.add_scatter(
            x=x, y=y, mode="none", fill="toself", fillcolor=tint(colour, 0.13), hoverinfo="skip"
        )
        top = [across for across, up in zip(x, y, strict=True) if up > _PLANE[1][1] - 1e-9] or x
        font = {"size": 13, "color": COLOURS["muted"]}
        figure.add_annotation(x=np.mean(top), y=1.06, text=f"<b>{genus}</b>", showarrow=False, font=font)
    figure.add_scatter(
        x=reference.centroids[:, 0].tolist(),
        y=reference.centroids[:, 1].tolist(),
        mode="markers",
        marker={"symbol": "x-thin", "size": 9, "line": {"width": 1.5, "color": COLOURS["muted"]}},
        hovertext=[f"centroid of {genus}" for genus in GENERA],
        hoverinfo="text+x+y",
    )
    labelled: list[tuple[float, float]] = []
    for rating in sorted(ratings, key=lambda rating: (rating.arm.label in colours, rating.tactility.low)):
        arm, across, up = rating.arm, rating.tactility, rating.motion
        colour = colours.get(arm.label, "signal")
        if arm.label in colours and not reference.as_published:
            figure.add_scatter(
                x=[across.low, across.high, across.high, across.low, across.low],
                y=[up.low, up.low, up.high, up.high, up.low],
                mode="lines",
                fill="toself",
                fillcolor=tint(colour, 0.07),
                line={"color": tint(colour, 0.6), "width": 2, "dash": "dot"},
                hoverinfo="skip",
            )
        crowded = sum(abs(x - across.low) < 0.3 and abs(y - up.low) < 0.04 for x, y in labelled)
        labelled.append((across.low, up.low))
        figure.add_scatter(
            x=[across.low],
            y=[up.low],
            mode="markers+text",
            text=["<br>".join(map(label, textwrap.wrap(arm.label, _POINT_LETTERS, drop_whitespace=False)))],
            textposition=("top center", "bottom center", "top right", "bottom right")[crowded % 4]
            if across.low > 0.3
            else f"{'top' if arm.label in colours else 'middle'} right",
            textfont_color=COLOURS[colours.get(arm.label, "ink")],
            marker={
                "color": COLOURS[colour],
                "size": 11 if arm.label in colours else 8,
                "symbol": "circle" if arm.measured_count and arm.origin != "simulated" else "circle-open",
            },
            hovertext=label(
                f"{arm.title or arm.label}: tactility {rating.score_texts[0]}, {rating.full_verdict}"
            ),
            hoverinfo="text",
        )
    return figure


def _cell(centroids: Floats, number: int) -> Floats:
    """Return the corners (corners, 2) of the part of the plot that is nearest to one centroid."""
    (left, right), (bottom, top) = _PLANE
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
    for other in np.delete(centroids, number, axis=0):
        beyond = (corners - (other + centroids[number]) / 2) @ (other - centroids[number])
        kept = []
        for this in range(len(corners)):
            before = this - 1
            if beyond[before] * beyond[this] < 0:
                share = beyond[before] / (beyond[before] - beyond[this])
                kept.append(corners[before] + share * (corners[this] - corners[before]))
            kept += [corners[this]] * bool(beyond[this] <= 0)
        corners = np.array(kept)
    return corners


def tree_figure(root: Taxon, colours: dict[str, str]) -> go.Figure:
    """Return the tree, growing from left to right, with a column for each rank."""
    leaves = root.leaves()
    figure = new_figure(
        _TREE_ROW * len(leaves) + 60,
        showlegend=False,
        margin={"l": 4, "r": 4, "t": 24, "b": 4},
        yaxis=_HIDDEN | {"range": [len(leaves) - 0.3, -0.8]},
    )
    columns = dict(zip(RANKS, (0, 1.2, 2.4, 3.4, 4.4, 5.6, 7.2, 8.2), strict=True))
    ranks = {"tickvals": list(columns.values()), "ticktext": RANKS, "side": "top", "showline": False}
    figure.update_xaxes(range=[-0.4, 13], fixedrange=True, zeroline=False, **ranks)

    def draw(taxon: Taxon, colour: str) -> tuple[float, float]:
        colour = GENUS_COLOURS.get(taxon.name, "measured") if taxon.rank == "genus" else colour
        x, ends = columns[taxon.rank], [draw(child, colour) for child in taxon.children]
        y = (
            (ends[0][1] + ends[-1][1]) / 2
            if ends
            else next(n for n, own in enumerate(leaves) if own is taxon)
        )
        for end_x, end_y in ends:
            fork = x + (0.7 if taxon.rank == "genus" else 0.5) * (end_x - x)
            line = {"color": COLOURS[colour], "width": 2}
            figure.add_scatter(
                x=[x, fork, fork, end_x], y=[y, y, end_y, end_y], mode="lines", line=line, hoverinfo="skip"
            )
        text = label(taxon.name).replace(" and ", " and<br>").replace(" manip", "<br>manip")
        if taxon.rating:
            build = label(taxon.rating.arm.morphology.summary())
            title = textwrap.shorten(
                taxon.rating.arm.title, max(_LEAF_LETTERS - len(taxon.name), 1), placeholder="…"
            )
            name = f"<b>{label(taxon.name)}</b>  {label(title)}"
            text = f" {name}<br> <span style='color:{COLOURS['muted']}'>{build}</span>"
        figure.add_scatter(
            x=[x],
            y=[y],
            mode="markers+text",
            text=[text],
            textposition="middle right" if taxon.rating else "top center",
            textfont_color=COLOURS[colours.get(taxon.name, "ink") if taxon.rating else "ink"],
            marker={"color": COLOURS[colour], "size": 9},
            hoverinfo="skip",
        )
        return x, y

    draw(root, "signal")
    return figure
