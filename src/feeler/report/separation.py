"""The report of a cell: cycle times, what costs them, a playback, and the paper's Figure 4."""

from collections import Counter
from os import PathLike
from typing import Any

import numpy as np
import plotly.graph_objects as go

from feeler.people.body import STANDARD_SPEED, STEP
from feeler.report.arm_drawing import arm_figure
from feeler.report.page import COLOURS, SERIES, label, new_figure, tint, write_page
from feeler.report.playback import playback_data
from feeler.safety.arrivals import Arrivals
from feeler.safety.findings import Pass, full_speed_pass
from feeler.safety.study import NOTICE, UNSAFE, RunName, Study

_LOOKS: dict[RunName, tuple[str, str]] = {
    "unprotected": ("measured", "full speed, whoever is near"),
    "ssm_standard": ("second", f"separation, with people at {STANDARD_SPEED:g} m/s"),
    "ssm": ("signal", "separation, with measured speeds"),
    "pfl": ("contact", "never above the lowest contact speed"),
    "hybrid": ("good", "stop in time, or touch slowly enough"),
    "scanner": ("disturbance", "slow or stop for a person in a field"),
}
_MOST_POINTS = 1500
_SHOWN_AREAS = 4
_SHOWN_COSTS = 4
_HEIGHT = 320


def write_separation_report(
    study: Study, path: str | PathLike[str], arrivals: Arrivals | None = None
) -> None:
    """Write the report of `separation`'s result, and of any sweep of its arrivals, to an HTML file."""
    seen = full_speed_pass(study)
    write_page(
        path,
        "separation.html",
        title="Separation",
        subject=f"{study.cell.robot.name}, {study.cell.files[0].name}",
        study=study,
        strategies=study.to_dict()["strategies"],
        looks=_LOOKS,
        estimate=NOTICE,
        unsafe=UNSAFE,
        step=STEP,
        costs={name: _costs(study, name) for name in study.runs if name != "unprotected"},
        arrivals=arrivals,
        findings=seen.to_dict(),
        playback=playback_data(study),
        figures={
            "cycles": _cycle_times(study),
            "speeds": _speeds(study),
            "nearest": _nearest(study),
            "arrivals": arrivals and _arrivals(arrivals),
            "playback": arm_figure(520),
            "distances": _distances(seen),
            "critical": _critical_areas(seen),
            "terms": _terms(seen),
            "human": _human_terms(seen),
        },
    )


def _costs(study: Study, strategy: RunName) -> list[list[tuple[str, float]]]:
    """Return the seconds that the costliest areas, and the costliest links, account for."""
    areas: Counter[str] = Counter()
    links: Counter[str] = Counter()
    for cost in study.costs(strategy):
        whose = f"{cost.person}: " if cost.person and len(study.cell.people) > 1 else ""
        fixed = f"fixed limit ({cost.area or 'stopping table'})"
        areas.update({f"{whose}{cost.area}" if cost.person else fixed: cost.seconds})
        links.update(
            {cost.link or ("the scanner's field" if cost.person else "the fastest point"): cost.seconds}
        )
    return [
        [own for own in totals.most_common(_SHOWN_COSTS) if own[1] >= STEP / 2] for totals in (areas, links)
    ]


def _cycle_times(study: Study) -> go.Figure:
    times = [run.cycle_time for run in study.runs.values()]
    longest = max(time or 0 for time in times)
    figure = new_figure(
        _HEIGHT - 60,
        xaxis={"title_text": "cycle time [s]", "range": [0, 1.2 * longest]},
        yaxis={"autorange": "reversed"},
    )
    return figure.add_bar(
        y=list(study.runs),
        x=[time or 0 for time in times],
        text=["never finishes" if time is None else f"{time:.2f}" for time in times],
        textposition="outside",
        cliponaxis=False,
        marker_color=[COLOURS[_LOOKS[name][0]] for name in study.runs],
        orientation="h",
        hoverinfo="skip",
    )


def _over_time(quantity: str, height: int = _HEIGHT) -> go.Figure:
    return new_figure(
        height,
        xaxis={"title_text": "time [s]", "hoverformat": ".2f"},
        yaxis={"title_text": quantity, "rangemode": "tozero", "hoverformat": ".3f"},
        hovermode="x unified",
        hoverlabel_namelength=-1,
    )


def _line(
    figure: go.Figure, t: Any, y: Any, name: str, colour: str, dash: str = "solid", **more: Any
) -> None:
    line = {"color": colour, "width": 1.6, "dash": dash}
    figure.add_scatter(x=np.float32(t), y=np.float32(y), name=label(name), mode="lines", line=line, **more)


def _speeds(study: Study) -> go.Figure:
    figure = _over_time("the arm's fastest point [m/s]", _HEIGHT - 60)
    for name, run in study.runs.items():
        firsts = np.arange(0, len(run.trace), -(-len(run.trace) // _MOST_POINTS))
        peaks = np.maximum.reduceat(run.trace["speed"], firsts)
        _line(figure, run.t[firsts], peaks, name, COLOURS[_LOOKS[name][0]])
    return figure


def _nearest(study: Study) -> go.Figure:
    figure = _over_time("distance [m]", _HEIGHT - 60)
    for name, run in study.runs.items():
        firsts, colour = (
            np.arange(0, len(run.trace), -(-len(run.trace) // _MOST_POINTS)),
            COLOURS[_LOOKS[name][0]],
        )
        distances, step = run.trace["distance"], run.nearest_step
        _line(figure, run.t[firsts], np.minimum.reduceat(distances, firsts), name, colour, legendgroup=name)
        figure.add_scatter(
            x=[run.t[step]],
            y=[distances[step]],
            mode="markers",
            marker={"color": colour, "size": 10, "symbol": "diamond"},
            name=f"{name}, least",
            legendgroup=name,
            showlegend=False,
            cliponaxis=False,
        )
    return figure


def _arrivals(arrivals: Arrivals) -> go.Figure:
    figure = _over_time("cycle time [s]", _HEIGHT - 60).update_xaxes(
        title_text="the people start later by [s]"
    )
    for name, times in arrivals.cycle_times.items():
        _line(
            figure, arrivals.delays, np.where(np.isinf(times), np.nan, times), name, COLOURS[_LOOKS[name][0]]
        )
    return figure.update_traces(mode="lines+markers", marker_size=4)


def _distances(seen: Pass) -> go.Figure:
    figure, protective = _over_time("distance [m]"), seen.protective_distance
    for area, colour in zip(seen.ranking[:_SHOWN_AREAS], SERIES, strict=False):
        name = seen.names[area]
        _line(figure, seen.t, seen.distance[:, area], name, colour, legendgroup=area)
        hidden = {"legendgroup": area, "showlegend": False}
        _line(figure, seen.t, protective[:, area], "its protective distance", colour, "dot", **hidden)
    edges = np.flatnonzero(np.diff(seen.inside, prepend=False, append=False)).reshape(-1, 2)
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "line_width": 0, "layer": "below"}
    shade["fillcolor"] = tint("collision", 0.08)
    return figure.update_layout(shapes=[shade | {"x0": seen.t[a], "x1": seen.t[b - 1]} for a, b in edges])


def _critical_areas(seen: Pass) -> go.Figure:
    figure = _over_time("").update_layout(hovermode="closest", showlegend=False)
    areas = [area for area in seen.ranking if area in seen.critical]
    areas[_SHOWN_AREAS:] = sorted(areas[_SHOWN_AREAS:], key=lambda area: -(seen.critical == area).sum())
    # More rows than this cannot be read.
    rows = {label(seen.names[area]): seen.critical == area for area in areas[:11]}
    if areas[11:]:
        rows[f"{len(areas[11:])} more"] = np.isin(seen.critical, areas[11:])
    rows["none is closing"] = seen.critical < 0
    colours = [*SERIES[: min(_SHOWN_AREAS, len(areas))], *[COLOURS["measured"]] * len(rows)]
    for (name, when), colour in zip(rows.items(), colours, strict=False):
        figure.add_scatter(
            x=np.float32(seen.t[when]),
            y=[f"{name}, {when.mean():.0%}"] * int(when.sum()),
            mode="markers",
            marker={"color": colour, "size": 10, "symbol": "line-ns-open"},
            hoverinfo="x+y",
        )
    return figure.update_yaxes(autorange="reversed", type="category", dtick=1)


def _terms(seen: Pass) -> go.Figure:
    figure = _over_time("protective distance [m]").update_layout(legend_traceorder="normal")
    for name, values, colour in (
        ("margin", np.full(len(seen.t), seen.margin), "measured"),
        ("reaction", seen.reaction_term, "contact"),
        ("stopping", seen.stopping_term, "second"),
        ("person", seen.human_term[:, seen.ranking[0]], "signal"),
    ):
        _line(figure, seen.t, values, name, COLOURS[colour], stackgroup="terms", fillcolor=tint(colour, 0.45))
    return figure


def _human_terms(seen: Pass) -> go.Figure:
    figure = _over_time("the person's term [m]")
    for area, colour in zip(seen.ranking[:_SHOWN_AREAS], SERIES, strict=False):
        _line(figure, seen.t, seen.human_term[:, area], seen.names[area], colour)
    _line(figure, seen.t, seen.standard_term, f"at {STANDARD_SPEED:g} m/s", COLOURS["ink"], "dash")
    return figure
