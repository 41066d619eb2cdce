"""The report of `feeler simulate`: the forces with and without the reaction, and what the arm did."""

from os import PathLike
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.report.page import COLOURS, SERIES, label, new_figure, tint, write_page
from feeler.report.truth import pair_up
from feeler.safety.clamping import TRANSIENT_TIME
from feeler.simulation.comparison import Comparison
from feeler.simulation.loop import LoopRun
from feeler.simulation.presses import Press
from feeler.simulation.touches import Touch
from feeler.simulation.work_done import work_done, work_forces

HEADINGS = (
    *("reaction", "touched by", "start [s]", "link", "speed [m/s]", "peak [N]", "at 0.5 s [N]"),
    *("highest later [N]", "felt as", "delay [ms]"),
)
WORK_HEADINGS = ("reaction", "work", "start [s]", "end [s]", "size", "outcome")
MODE_COLOURS = {"paused": "contact", "guided": "disturbance", "retreating": "collision", "stopped": "fault"}
_MOST_POINTS = 4000
_LANE_DOMAINS = (0.72, 1), (0.39, 0.66), (0, 0.28)  # The last gap holds two rows of legend.
_LEAD = 0.1  # [s] shown before a press.


class _Lane(NamedTuple):
    title: str
    t: Floats
    curves: dict[str, Floats]


def touch_rows(study: Comparison) -> list[tuple[str, ...]]:
    """Return, under `HEADINGS`, a row for each true touch and each further alarm of both runs."""
    rows = []
    for word, run in (("with", study.with_reaction), ("without", study.without_reaction)):
        presses = {_as_touch(press): press for press in run.presses}
        for pair in pair_up(list(presses), run.detection.events if run.detection else ()):
            felt = pair.event.kind if pair.event else "not felt"
            if pair.touch and not pair.is_repeat:
                press = presses[pair.touch]
                forces = map(_whole, (press.peak_force, press.clamping_force, press.lasting_force))
                cells = press.prop, f"{press.start:.3f}", str(press.joint), f"{press.speed:.3f}", *forces
                rows.append((word, *cells, felt, _whole(pair.delay and 1000 * pair.delay)))
            elif pair.event:
                cells = f"({pair.outcome})", f"{pair.event.detected:.3f}", *"-----"
                rows.append((word, *cells, felt, "-"))
    return rows


def work_rows(study: Comparison) -> list[tuple[str, ...]]:
    """Return, under `WORK_HEADINGS`, a row for each pick and press of both runs."""
    return [
        (
            word,
            one.kind,
            *("-" if t is None else f"{t:.3f}" for t in (one.start, one.end)),
            f"{one.size:.2f} kg" if one.kind == "pick" else f"{one.size:.0f} N",
            one.outcome,
        )
        for word, run in (("with", study.with_reaction), ("without", study.without_reaction))
        for one in work_done(study.scenario.work, run)
    ]


def write_simulation_report(path: str | PathLike[str], study: Comparison) -> None:
    """Write one HTML file about a scenario's two runs.

    Raises:
        OutputError: The file cannot be written.
    """
    scenario = study.scenario
    touched = {name: presses for name, presses in study.first_presses.items() if any(presses)}
    write_page(
        path,
        "simulation.html",
        title="Simulation report",
        subject=f"{scenario.robot.name} · {scenario.name}",
        study=study,
        scenario=scenario,
        note=study.note,
        headings=HEADINGS,
        rows=touch_rows(study),
        work_headings=WORK_HEADINGS,
        work_rows=work_rows(study),
        touched=touched,
        mode_colours=MODE_COLOURS,
        forces=[_forces(study, name, presses) for name, presses in touched.items()],
        stories=[_story(run, work_forces(scenario.work, scenario.robot, run)) for run in study.runs.values()],
    )


def _as_touch(press: Press) -> Touch:
    end = max(press.end, press.start + 1e-6)
    return Touch(press.kind, press.start, end, press.joint, press.point_in_link, press.force_in_link)


def _whole(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}"


def _thinned(t: Floats, values: ArrayLike) -> dict[str, Floats]:
    """Return `x` and `y` of a curve, with the highest and lowest point of each stretch of a long one."""
    y = np.asarray(values)
    size = max(1, 2 * len(t) // _MOST_POINTS)
    blocks = np.pad(y, (0, -len(y) % size), mode="edge").reshape(-1, size)
    extremes = size * np.arange(len(blocks)) + np.array([blocks.argmin(1), blocks.argmax(1)])
    kept = np.union1d(extremes, [0, len(y) - 1])
    return {"x": t[kept].round(4), "y": y[kept].round(4)}


def _forces(study: Comparison, name: str, presses: tuple[Press | None, ...]) -> go.Figure:
    figure = new_figure(280, xaxis_title="from the first touch [s]", yaxis_title="force [N]", hovermode="x")
    span = max(2 * TRANSIENT_TIME, *(press.end - press.start + _LEAD for press in presses if press))
    looks = ("with the reaction", "signal", 2), ("without", "measured", 3.5)
    # The run with the reaction is drawn last, on top.
    for run, press, (title, colour, width) in reversed(
        list(zip(study.runs.values(), presses, looks, strict=True))
    ):
        if press:
            since = run.force_t - press.start
            shown = (since >= -_LEAD) & (since <= min(span, 3 * TRANSIENT_TIME + _LEAD))
            curve = _thinned(since[shown], np.linalg.norm(run.forces[name][shown], axis=1))
            line = {"color": COLOURS[colour], "width": width}
            figure.add_scatter(**curve, name=title, mode="lines", line=line, yhoverformat=".0f")
    figure.add_vline(TRANSIENT_TIME, line={"color": COLOURS["ink"], "width": 1, "dash": "dot"})
    return figure.update_layout(showlegend=True, legend_traceorder="reversed")


def _story(run: LoopRun, of_work: dict[str, Floats]) -> go.Figure:
    """Return forces, the sensor's score and joint speeds on one clock, over the reactor's modes."""
    log = run.log
    speeds = np.gradient(log.q, log.t, axis=0) if log.dq is None else log.dq
    forces = {label(name): np.linalg.norm(force, axis=1) for name, force in run.forces.items()}
    for name, force in of_work.items():
        forces[f"<i>{name}</i>"] = np.interp(run.force_t, log.t, force)
    lanes = (
        _Lane("true force [N]", run.force_t, forces),
        _Lane("score", log.t, {"score": np.maximum(run.score, 0.1)}),
        _Lane("speed [rad/s or m/s]", log.t, {f"joint {j}": speed for j, speed in enumerate(speeds.T, 1)}),
    )
    figure = new_figure(520, xaxis={"title": "time [s]", "anchor": "y3", "range": [0, log.t[-1]]})
    for place, (lane, (bottom, top)) in enumerate(zip(lanes, _LANE_DOMAINS, strict=True)):
        number = str(place + 1) if place else ""
        axis = {"title": lane.title, "domain": [bottom, top], "hoverformat": ".3~g"}
        legend = {"orientation": "h", "x": 0, "y": top, "yanchor": "bottom", "bgcolor": "rgba(0,0,0,0)"}
        figure.update_layout({f"yaxis{number}": axis, f"legend{number}": legend}, showlegend=True)
        for order, (name, values) in enumerate(lane.curves.items()):
            colour = COLOURS["ink"] if place == 1 else SERIES[order % len(SERIES)]
            figure.add_scatter(
                **_thinned(lane.t, values),
                name=name,
                mode="lines",
                line={"color": colour, "width": 1 if place == 1 else 1.5, "simplify": False},
                yaxis=f"y{number}",
                legend=f"legend{number}",
                showlegend=place != 1,
            )
    figure.update_layout(yaxis2={"type": "log", "dtick": 1})
    alarm = {"color": COLOURS["collision"], "width": 1, "dash": "dot"}
    figure.add_shape(type="line", xref="paper", x0=0, x1=1, yref="y2", y0=1, y1=1, line=alarm)
    ends = [*(change.t for change in run.changes), log.t[-1]][1:]
    for change, end in zip(run.changes, ends, strict=True):
        if colour := MODE_COLOURS.get(change.mode, ""):
            look = {"fillcolor": tint(colour, 0.18), "line_width": 0, "layer": "below", "name": change.mode}
            figure.add_shape(type="rect", x0=change.t, x1=end, yref="paper", y0=0, y1=1, **look)
    return figure
