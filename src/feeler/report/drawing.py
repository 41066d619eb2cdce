"""Small SVG drawings. Unlike a Plotly figure, one scales with its place, so it prints as it is seen."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from feeler.arrays import Floats
from feeler.report.page import COLOURS

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 10, 10, 36  # The margins, in the drawing's own pixels.
_TICK_SPACING, _LETTER_WIDTH = 50, 6


class Drawing:
    """Axes with a grid. Points are (..., 2) in the axes' units, and colours are names in `COLOURS`.

    Args:
        bounds: (2, 2) the lowest and the highest point.
        titles: Of the two axes.
        width: In pixels at natural size.
        height: Likewise; None for the same scale on both axes.
    """

    def __init__(
        self, bounds: ArrayLike, titles: tuple[str, str], width: int, height: int | None = None
    ) -> None:
        self._low, self._high = np.asarray(bounds, dtype=float)
        spans, across = self._high - self._low, width - _LEFT - _RIGHT
        down = across * spans[1] / spans[0] if height is None else height - _TOP - _BOTTOM
        self.scale = np.array([across, down]) / spans
        whole = f"0 0 {width} {down + _TOP + _BOTTOM:.0f}"
        look = {"font-family": "sans-serif", "font-size": "11", "stroke-linejoin": "round"}
        self._root = Element("svg", look, xmlns="http://www.w3.org/2000/svg", viewBox=whole, role="img")
        SubElement(self._root, "rect", width="100%", height="100%", fill="white")
        self._draw_axes(titles)
        # An inner viewport cuts off what passes the axes.
        box = {"x": _LEFT, "y": _TOP, "width": across, "height": round(down, 1)}
        place = {key: str(value) for key, value in box.items()}
        self._inside = SubElement(self._root, "svg", place, viewBox=" ".join(place.values()))

    def areas(self, outlines: Iterable[Floats], colour: str, opacity: float, edge: float = 0.0) -> None:
        """Fill polygons (vertices, 2), as one shape."""
        path, paint = "".join(f"{self._path(outline)}Z" for outline in outlines), COLOURS[colour]
        look = {"fill-opacity": str(opacity), "stroke-width": str(edge)}
        SubElement(self._inside, "path", look, d=path, fill=paint, stroke=paint)

    def line(self, points: ArrayLike, colour: str, width: float = 1.5, dashes: str = "none") -> None:
        """Draw a line with round ends, `width` pixels wide."""
        look = {"stroke-width": f"{width:.1f}", "stroke-dasharray": dashes, "stroke-linecap": "round"}
        SubElement(self._inside, "path", look, d=self._path(points), fill="none", stroke=COLOURS[colour])

    def text(
        self, point: ArrayLike, words: str, colour: str, anchor: str = "middle", down: float = 4
    ) -> None:
        """Write words with a white rim, `down` pixels under a point."""
        x, y = self._pixels(point)
        if anchor == "middle":
            half = _LETTER_WIDTH * len(words) / 2
            x = min(max(x, _LEFT + half), self._pixels(self._high)[0] - half)
        label = self._label(x, y + down, words, colour, anchor)
        label.attrib |= {"stroke": "white", "stroke-width": "3", "paint-order": "stroke"}
        self._inside.append(label)

    def svg(self) -> Markup:
        """Return the drawing, for a page or for a file of its own. All text in it is escaped."""
        return Markup(tostring(self._root, encoding="unicode"))

    def _pixels(self, points: ArrayLike) -> Floats:
        corner = (self._low[0], self._high[1])
        return np.asarray((np.asarray(points) - corner) * self.scale * (1, -1) + (_LEFT, _TOP))

    def _path(self, points: ArrayLike) -> str:
        pixels = self._pixels(points).round(1)
        is_new = np.append(True, np.diff(pixels, axis=0).any(axis=1))
        is_new[-1] = True  # A line of no length is a dot.
        return "M" + "L".join(f"{x:g} {y:g}" for x, y in pixels[is_new].tolist())

    def _label(
        self, x: float, y: float, words: str, colour: str = "muted", anchor: str = "middle"
    ) -> Element:
        label = Element("text", {"text-anchor": anchor}, x=f"{x:.1f}", y=f"{y:.1f}", fill=COLOURS[colour])
        label.text = words
        return label

    def _draw_axes(self, titles: tuple[str, str]) -> None:
        for axis in range(2):
            wanted = _TICK_SPACING / self.scale[axis]
            steps = 10 ** np.floor(np.log10(wanted)) * np.array([1, 2, 5, 10])
            step = steps[np.abs(np.log(steps / wanted)).argmin()]
            for value in step * np.arange(np.ceil(self._low[axis] / step), self._high[axis] / step + 1e-9):
                ends = np.array([self._low, self._high])
                ends[:, axis] = value
                SubElement(self._root, "path", d=self._path(ends), stroke=COLOURS["rule"])
                x, y = self._pixels(ends[0]) + ((-5, 4) if axis else (0, 15))
                self._root.append(self._label(x, y, f"{value + 0:g}", anchor="end" if axis else "middle"))
        (x, y), bottom = self._pixels((self._low + self._high) / 2), self._pixels(self._low)[1]
        upright = self._label(-y, 11, titles[1])
        upright.set("transform", "rotate(-90)")
        self._root.extend([self._label(x, bottom + 31, titles[0]), upright])
