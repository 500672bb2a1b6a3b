"""Charts. Those with axes are SVG, drawn by leather. Bars and grids are HTML, so that text wraps."""

import math
import re
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import leather
from markupsafe import Markup

from tabwright.core.formatting import short_number
from tabwright.io.files.atomic import check_suffix, new_file
from tabwright.profiling.columns import Histogram
from tabwright.report.templating import part, templates

COLOURS = ("#1f6f8b", "#d9772b", "#5a9e4b", "#a0519f", "#c23b4a", "#8a8f98", "#c9ccd1")
GREY = "#9aa3ad"
_LONG_FRACTION = re.compile(r"(?<=\.\d)\d+(e-\d+)?")

Points = Iterable[tuple[float, float]]
Writer = Callable[[float], str]


@dataclass(frozen=True, repr=False)
class Chart:
    """It displays itself in a notebook."""

    title: str
    body: Markup
    note: str = ""

    def __repr__(self) -> str:
        return f"Chart({self.title!r})"

    def __html__(self) -> Markup:
        return part("figure", self)

    def _repr_html_(self) -> str:
        return templates().get_template("fragment.html").render(content=self)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write it as an HTML file of its own."""
        check_suffix(Path(path), ".html", ".htm")
        with new_file(Path(path), overwrite) as scratch:
            scratch.write_text(f'<!doctype html><meta charset="utf-8">{self._repr_html_()}', "utf-8")


class Bar(NamedTuple):
    label: str
    value: float
    text: str
    interval: tuple[float, float] | None = None
    muted: bool = False


def bars(rows: Sequence[Bar], most: float | None = None) -> Markup:
    """From zero, or from the lowest value if that is negative."""
    ends = [end for row in rows for end in (row.value, *(row.interval or ())) if math.isfinite(end)]
    low, high = min([0.0, *ends]), max([most or 0.0, *ends])

    def place(value: float) -> float:
        return round(100 * (min(max(value, low), high) - low) / (high - low or 1), 1)

    return part("bars", rows, place)


class _Span(leather.Scale):  # type: ignore[misc]
    """A linear scale that fits the data, with round ticks inside it."""

    def __init__(self, values: Sequence[float], ticks: int) -> None:
        low, high = min(values), max(values)
        slack = 0.0 if high / 2 - low / 2 > 1e-12 * abs(high) + 1e-300 else abs(high) / 10 + 0.5
        self.low, self.high, self.count = low - slack, high + slack, ticks

    def contains(self, value: float) -> bool:
        return True

    def project(self, value: float, start: float, end: float) -> float:
        return start + (end - start) * ((value / 2 - self.low / 2) / (self.high / 2 - self.low / 2))

    def ticks(self) -> list[float]:
        rough = self.high / self.count - self.low / self.count
        unit = 10.0 ** math.floor(math.log10(rough))
        step = unit * min((1, 2, 5, 10), key=lambda size: abs(math.log(size * unit / rough)))
        return [k * step for k in range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)]


class _Unlisted:
    """Legends are HTML, where a long name can wrap."""

    def legend_to_svg(self, *_: Any) -> list[Any]:
        return []


class _Line(_Unlisted, leather.Line):  # type: ignore[misc]
    pass


class _Dots(_Unlisted, leather.Dots):  # type: ignore[misc]
    pass


class _Area(_Line):
    def to_svg(self, *layout: Any) -> Any:
        group = super().to_svg(*layout)
        for path in group:
            path.attrib = {"fill": path.get("stroke"), "stroke": "#fff", "d": path.get("d")}
        return group


class Plot:
    def __init__(
        self,
        x: str | None,
        y: str | None,
        *,
        write_x: Writer | None = None,
        write_y: Writer | None = None,
        wide: bool = False,
    ) -> None:
        """With no name for `y`, it is a small chart with no vertical axis."""
        self.chart, self.names, self.writers = leather.Chart(), (x, y), (write_x, write_y)
        self.extent: list[tuple[float, float]] = []
        self.legend: dict[str, str] = {}
        self.layers, self.wide = 0, wide

    def line(
        self,
        points: Points,
        colour: str = COLOURS[0],
        name: str = "",
        *,
        dots: bool = False,
        width: float = 2.5,
    ) -> "Plot":
        """A grey line is for reference, and is dashed."""
        points = list(points)
        self._add(points, _Line(colour, 1.5, "5 4") if colour == GREY else _Line(colour, width), name, colour)
        return self.dots(points, colour) if dots else self

    def dots(
        self, points: Iterable[tuple[float, ...]], colour: str, name: str = "", radius: float = 3.5
    ) -> "Plot":
        """A point's third number, if it has one, is its radius."""
        shape = _Dots(colour, lambda datum: datum.row[2] if len(datum.row) > 2 else radius)
        return self._add(points, shape, name, colour)

    def area(self, outline: Points, colour: str, name: str = "") -> "Plot":
        return self._add(outline, _Area(colour), name, colour)

    def histogram(self, histogram: Histogram, colour: str = COLOURS[0]) -> "Plot":
        least = max(histogram.counts) / (100 if self.names[1] else 30)  # A bin that has rows must be seen.
        outline = []
        for (left, right), count in zip(pairwise(histogram.edges), histogram.counts, strict=True):
            top = count and max(count, least)
            outline += [(left, 0), (left, top), (right, top), (right, 0)]
        return self.area(outline, colour)

    def including(self, *points: tuple[float, float]) -> "Plot":
        self.extent += points
        return self

    def _add(self, points: Iterable[tuple[float, ...]], shape: Any, name: str, colour: str) -> "Plot":
        if finite := [tuple(map(float, point)) for point in points if all(map(math.isfinite, point))]:
            self.chart.add_series(leather.Series(finite), shape)
            self.layers += 1
            self.extent += [(point[0], point[1]) for point in finite]
            self.legend |= {name: colour} if name else {}
        return self

    def drawn(self, label: str, x_ticks: Sequence[float] | None = None) -> Markup:
        if not self.layers:
            return part("plot", "", {})
        (xs, ys), is_small = zip(*self.extent, strict=True), self.names[1] is None
        width, height = (330, 130) if is_small else (900, 360) if self.wide else (440, 320)
        x, y = _Span(xs, 4), _Span(ys, 4)
        write_x, write_y = (
            write or _tick_writer(span) for write, span in zip(self.writers, (x, y), strict=True)
        )
        ticks = list(x_ticks or x.ticks())
        while len(ticks) > 2 and sum(len(write_x(tick)) + 2 for tick in ticks) * 8 > width:
            ticks = ticks[::2]
        self.chart.set_x_scale(x)
        self.chart.set_y_scale(y)
        self.chart.add_x_axis(ticks, lambda value, *_: write_x(value), self.names[0])
        self.chart.add_y_axis(
            [0] if is_small else None, lambda v, *_: "" if is_small else "  " + write_y(v), self.names[1]
        )
        top = 0.05 * width - 10 + (18 if self.layers > 1 else 0)  # The room for leather's legend.
        box = f"0 {top:g} {width + 8} {height - top - 0.05 * width + 8:g}"
        svg = ET.Element("svg", {"viewBox": box, "role": "img", "aria-label": label})
        if self.wide:
            svg.set("class", "broad")
        svg.append(self.chart.to_svg_group(width, height))
        for element in svg[0].iter():
            element.attrib = {
                name: _LONG_FRACTION.sub(lambda rest: rest[0] if rest[1] else "", value)
                for name, value in element.attrib.items()
                if value and name != "font-family"
            }
        return part("plot", Markup(ET.tostring(svg, encoding="unicode")), self.legend)


def _tick_writer(span: _Span) -> Writer:
    size, ticks = max(-span.low, span.high), span.ticks()
    if len({short_number(tick) for tick in ticks}) < len(ticks):
        return "{:.10g}".format
    for unit, suffix, start in ((1e9, "bn", 1e9), (1e6, "M", 1e6), (1e3, "k", 1e4)):
        if start <= size < 1e12:
            return lambda value: f"{value / unit:.6g}{suffix}" if value else "0"
    return short_number
