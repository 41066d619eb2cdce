"""The frame that all reports share: one look, one file, no network.

A report is a template that extends `page.html` and fills its block `content`. It draws a Plotly figure with
`{{ plot(figure, "id") }}`, and finds the other shared pieces in `parts.html`. Jinja escapes every value; in a
figure, text that a user wrote goes through `label`.
"""

import html
import json
import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs
from plotly.utils import PlotlyJSONEncoder

from feeler import __version__
from feeler.files import replacing
from feeler.robot.links import Link

COLOURS = {
    "ink": "#1c2733",
    "muted": "#5d6b7a",
    "rule": "#dde3ea",
    "grid": "#edf0f4",
    "signal": "#1f5fa8",
    "second": "#6b4fa3",
    "measured": "#9aa7b5",
    "good": "#1d7d55",
    "collision": "#cf2f3a",
    "contact": "#e69f00",
    "disturbance": "#3aa6b9",
    "fault": "#66707c",
    "blind": "#000000",
}
"""For figures; a style sheet has each as `var(--name)`."""

SERIES = ("#1f5fa8", "#e69f00", "#1d7d55", "#cf2f3a", "#6b4fa3", "#3aa6b9", "#8c5a3c", "#d16ba5")
"""For curves that differ only by their number, such as one for each joint."""

_FONT = 'system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif'


def label(text: object) -> str:
    """Return a user's text so that Plotly shows it as it is, not as tags or a `%{field}`."""
    return html.escape(str(text), quote=False).replace("%", "&#37;")


def tint(colour: str, opacity: float) -> str:
    """Return one of `COLOURS`, by its name, partly transparent."""
    return "rgba({},{},{},{})".format(*bytes.fromhex(COLOURS[colour][1:]), opacity)


def torque_unit(link: Link) -> str:
    """Return the unit of what drives a link's joint."""
    return "N" if link.type == "prismatic" else "N·m"


def new_figure(height: int, **layout: Any) -> go.Figure:
    """Return an empty figure in the reports' look. It is `height` pixels high, and as wide as its place."""
    axis = {
        "gridcolor": COLOURS["grid"],
        "zerolinecolor": COLOURS["rule"],
        "linecolor": COLOURS["rule"],
        "tickfont": {"size": 11, "color": COLOURS["muted"]},
        "title": {"font": {"size": 12, "color": COLOURS["muted"]}, "standoff": 6},
        "exponentformat": "none",
        "automargin": True,
    }
    look = {
        "font": {"family": _FONT, "size": 12, "color": COLOURS["ink"]},
        "colorway": SERIES,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 48, "r": 12, "t": 12, "b": 40},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": "white", "bordercolor": COLOURS["rule"], "font_color": COLOURS["ink"]},
        "xaxis": axis | {"showline": True},
        "yaxis": axis | {"ticklabelstandoff": 3},
    }
    return go.Figure(layout={"template": {"layout": look}, "height": height}).update_layout(**layout)


def write_page(path: str | PathLike[str], template: str, *, title: str, subject: str, **values: Any) -> None:
    """Write a report, whole or not at all.

    Args:
        path: The HTML file.
        template: A file in `templates/` that extends `page.html`.
        title: The kind of report.
        subject: What it is about, such as the arm and the log.
        **values: For the template.

    Raises:
        OutputError: The file cannot be written.
    """
    page = render_page(template, title=title, subject=subject, **values)
    with replacing(Path(path)) as scratch:
        # A file's name can hold bytes that are no text.
        scratch.write_text(page, encoding="utf-8", errors="replace")


def render_page(template: str, **values: Any) -> str:
    """Return the page that `write_page` writes."""
    environment = Environment(
        loader=PackageLoader("feeler.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"plot": _plot, "data": _data, "colours": COLOURS, "font": Markup(_FONT)}
    environment.filters |= {"figures": _significant, "duration": _duration, "counted": _counted}
    environment.filters["with_code"] = _with_code
    plotly = Markup(get_plotlyjs())
    return environment.get_template(template).render(version=__version__, plotly=plotly, **values)


def _data(content: Any, name: str) -> Markup:
    """Return an element that holds `content` for the page's `readData(name)`."""
    text = json.dumps(content, cls=PlotlyJSONEncoder, separators=(",", ":")).replace("<", "\\u003c")
    return Markup('<script type="application/json" id="{}-data">{}</script>').format(name, Markup(text))


def _plot(figure: go.Figure, name: str) -> Markup:
    """Return a figure's place and data. The place has the height, so that a style sheet can lower it."""
    content = figure.to_dict()
    height = content["layout"].pop("height")
    place = Markup('<div class="plot" id="{}" style="height: {}px"></div>').format(name, height)
    return place + _data(content, name)


def _with_code(message: str) -> Markup:
    """Return a message that was written for a terminal, with what it has between backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(message)))


def _significant(value: float | None, digits: int = 3) -> str:
    """Return a number to so many significant figures, with no exponent; a dash for None."""
    if value is None:
        return "–"
    whole_digits = int(np.floor(np.log10(abs(value)))) + 1 if value and np.isfinite(value) else 1
    return f"{value:.{min(max(digits - whole_digits, 0), 6)}f}".replace("-", "−")


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{_significant(seconds) if seconds else 0} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else "{} h {} min".format(*divmod(minutes, 60))


def _counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
