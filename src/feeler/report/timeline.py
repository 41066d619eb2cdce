"""The detection report's plots: an empty figure, and the data that `timeline.js` fills it from."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from feeler.arrays import as_base64
from feeler.report.page import COLOURS, label, new_figure, tint, torque_unit
from feeler.report.trace import Trace
from feeler.robot.model import Robot

# Heights [px].
_TOP, _LANE, _SCORE, _HEADING, _LOW_PASS, _BETWEEN, _BAND_PASS, _BOTTOM = 24, 15, 84, 26, 72, 8, 44, 42
_FARTHEST = 1000  # In lengths of what was seen.
_EPOCH = 1e6  # [s]; a clock that reads more gives ticks too long to read.


def timeline_figure(robot: Robot, trace: Trace, lanes: Sequence[str]) -> go.Figure:
    """Return lanes of events, the score, and each joint's two residuals, on one time axis.

    Each curve's `meta` names the columns of `trace` between which it is filled.
    """
    above = _LANE * len(lanes) + _HEADING + _SCORE
    height = above + robot.joint_count * (_HEADING + _LOW_PASS + _BETWEEN + _BAND_PASS)
    axes: dict[str, Any] = {}
    curves, headings = [], []

    def panel(top: float, size: float, **settings: Any) -> str:
        number = len(axes) + 1
        domain = [max(1 - (top + size) / height, 0), 1 - top / height]
        fixed = {"domain": domain, "fixedrange": True, "automargin": False, "tickfont": {"size": 10}}
        axes[f"yaxis{number}"] = fixed | {"showgrid": False, "anchor": "x"} | settings
        return f"y{number}"

    def heading(top: float, name: str, remark: str) -> None:
        text = f'<b>{name}</b>  <span style="color:{COLOURS["muted"]}">{remark}</span>'
        place = {"xref": "paper", "yref": "paper", "x": 0, "y": 1 - top / height, "yanchor": "bottom"}
        headings.append(place | {"text": text, "showarrow": False, "xanchor": "left", "bgcolor": "white"})

    def band(axis: str, name: str, colour: str, high: int, low: int | None, is_limit: bool = False) -> None:
        curves.append(
            {
                "yaxis": axis,
                "name": name,
                "meta": {"high": high, "low": low},
                "mode": "lines",
                "line": {"color": tint(colour, 0.55 if is_limit else 1), "width": 0.7 if is_limit else 1.1},
                "fill": "none" if low is None else "toself",
                "fillcolor": tint(colour, 0.16 if is_limit else 0.4),
                "hoveron": "points",
                "hovertemplate": f"{name} %{{customdata:.3~g}} at %{{x:.3f}} s<extra></extra>",
            }
        )

    ticks = {"tickvals": list(range(len(lanes))), "ticktext": list(lanes), "zeroline": False}
    # The lanes' axis runs on behind all other panels, so that a mark on it can span them.
    panel(0, height, range=[height / _LANE - 0.5, -0.5], **ticks)
    heading(above - _SCORE, "Score", "all joints together; alarm at 1")
    score = panel(above - _SCORE, _SCORE, type="log", dtick=1, range=[-1.05, 1], labelalias={"0.1": "≤0.1"})
    band(score, "score", "ink", trace.column("score"), None)
    for joint, link in enumerate(robot.driven_links):
        top = above + _HEADING + joint * (_HEADING + _LOW_PASS + _BETWEEN + _BAND_PASS)
        heading(top, f"Joint {joint + 1}", f"{label(link.joint)} [{torque_unit(link)}]")
        for signal, colour, axis, limits in (
            ("low_pass", "signal", panel(top, _LOW_PASS), (("upper", 1), ("lower", -1))),
            ("band_pass", "second", panel(top + _LOW_PASS + _BETWEEN, _BAND_PASS), (("hit_level", 1),) * 2),
        ):
            high, low = (trace.column(*limit, joint) for limit in limits)
            band(axis, "threshold", "measured", high, low, is_limit=True)
            high, low = (trace.column(signal, sign, joint) for sign in (1, -1))
            band(axis, signal.replace("_", "-"), colour, high, low)
    stripes = {"shape": "/", "size": 9, "solidity": 0.16, "fgcolor": tint("blind", 0.6), "bgcolor": "white"}
    hatched = {"fill": "toself", "fillpattern": stripes, "line": {"color": COLOURS["blind"], "width": 1}}
    curves.append({"name": "blind", "mode": "lines", "hoverinfo": "skip"} | hatched)
    # It holds no data: it is there to repeat the time's ticks at the top.
    lowest, highest = f"y{len(axes)}", panel(0, 1, visible=False)
    curves.append({"xaxis": "x2", "yaxis": highest, "x": [], "y": []})
    alarm = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "yref": score, "y0": 1, "y1": 1}
    time = {"automargin": False, "zeroline": False, "ticks": "outside", "ticklen": 3, "tickangle": 0}
    time["tickformat"] = "~f"
    return new_figure(
        _TOP + height + _BOTTOM,
        margin={"l": 44, "r": 14, "t": _TOP, "b": _BOTTOM},
        xaxis=time | {"anchor": lowest, "showspikes": True, "spikemode": "across"},
        xaxis_spikethickness=-2,
        xaxis_spikecolor=COLOURS["measured"],
        xaxis_spikedash="solid",
        xaxis2=time | {"anchor": highest, "side": "top", "matches": "x", "showgrid": False},
        annotations=headings,
        shapes=[alarm | {"line": {"color": COLOURS["collision"], "width": 1, "dash": "dot"}}],
        showlegend=False,
        plot_bgcolor="rgba(0,0,0,0)",
        **axes,
    ).add_traces(curves)


def timeline_data(trace: Trace, limit: int, other_times: Sequence[float]) -> dict[str, Any]:
    """Return at most `limit` spans of one log, packed, and a time range that also holds `other_times`."""
    spans = trace.spans(limit)
    times, others = np.concatenate([spans["start"], spans["end"]]), np.array(other_times)
    if len(times):
        # One corrupt stamp makes a fault that would squeeze the whole log into a pixel.
        others = others[np.abs(others - times[0]) <= _FARTHEST * max(np.ptp(times), 1)]
    times = np.concatenate([times, others])
    first, last = (float(times.min()), float(times.max())) if len(times) else (0.0, 0.0)
    largest = np.finfo(np.float16).max
    return {
        "origin": math.floor(first) if abs(first) >= _EPOCH else 0,
        "range": [first, last if last > first else first + 1],
        "start": as_base64(spans["start"], "<f8"),
        "length": as_base64(spans["end"] - spans["start"], "<f4"),
        "resumes": as_base64(spans["pause"] > 0, "u1"),
        "highest": as_base64(np.clip(spans["highest"].T, -largest, largest), "<f2"),
    }
