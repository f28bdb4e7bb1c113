"""Draws panels as HTML figures. Titles and legends stay outside the drawing, so that they can wrap."""

import base64
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Floats
from .axes import fractions
from .chart import Boxes, Chart, Dots, Line, Mark, Panel, Picture, Steps
from .markup import Html, tag
from .palette import ACCENT
from .text import width

WIDTH = 340  # Three charts fit across the page, and one across a phone.
HEIGHT = 215  # This leaves room for 14 labelled bars.
CHARACTER_WIDTH = 6.4  # This is a digit's width at the page's font size of 11.


@dataclass(frozen=True)
class _Frame:
    """Maps a chart's values to the coordinates of its drawing."""

    chart: Chart
    left: float
    right: float
    top: float
    bottom: float

    def x(self, values: Floats) -> Floats:
        return self.left + (self.right - self.left) * fractions(self.chart.x, values)

    def y(self, values: Floats) -> Floats:
        return self.bottom + (self.top - self.bottom) * fractions(self.chart.y, values)

    def points(self, x: Floats, y: Floats) -> list[str]:
        return [f"{a:.1f} {b:.1f}" for a, b in zip(self.x(x), self.y(y), strict=True)]


def figure_html(panel: Panel) -> Html:
    if isinstance(panel, Picture):
        height, width, _ = panel.pixels.shape
        body = tag("img", src=_png_address(panel.pixels), alt=panel.summary, width=width, height=height)
        entries = [(swatch(colour), label) for colour, label in panel.key]
    else:
        body = _drawing(panel)
        entries = [(_symbol(mark), mark.label) for mark in panel.marks if mark.label]
    legend = tag("ul", (tag("li", entry) for entry in entries), class_="legend") if entries else ""
    caption = tag("figcaption", panel.caption) if panel.caption else ""
    return tag("figure", tag("h3", panel.title), body, legend, caption)


def _png_address(pixels: Array) -> str:
    """Return the pixels as a `data:` address. Writing PNG by hand spares the report a dependency."""
    height, width, _ = pixels.shape
    lines = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # Each starts with 0, for no filter.
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    file = b"\x89PNG\r\n\x1a\n"
    for chunk in (header, b"IDAT" + zlib.compress(lines.tobytes()), b"IEND"):
        file += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return "data:image/png;base64," + base64.b64encode(file).decode()


def swatch(colour: str) -> Html:
    square = tag("rect", width=10, height=10, rx=2, fill=colour)
    return tag("svg", square, width=10, height=10, class_="swatch", aria_hidden="true")


def meter(share: float) -> Html:
    track = tag("rect", width=60, height=8, rx=2, fill="#888", fill_opacity=0.2)
    bar = tag("rect", width=60 * float(np.clip(share, 0, 1)), height=8, rx=2, fill=ACCENT)
    return tag("svg", track, bar, width=60, height=8, class_="swatch", aria_hidden="true")


def _symbol(mark: Mark) -> Html:
    if not isinstance(mark, Line):
        return swatch(mark.colour)
    return tag("svg", _stroke(mark, "M0 5H24"), width=24, height=10, class_="swatch", aria_hidden="true")


def _stroke(line: Line, path: str) -> Html:
    dashes = " ".join(f"{2 * length:g}" for length in line.dashes)
    return tag("path", d=path, fill="none", stroke=line.colour, stroke_width=2, stroke_dasharray=dashes)


def _drawing(chart: Chart) -> Html:
    widest = max((width(label) for _, label in chart.y.ticks), default=0)
    left = (18 if chart.y.label else 2) + CHARACTER_WIDTH * widest + 6
    frame = _Frame(chart, left, WIDTH - 8, 8, HEIGHT - (36 if chart.x.label else 20))
    content, box = (_axes(frame), (_mark(frame, mark) for mark in chart.marks)), f"0 0 {WIDTH} {HEIGHT}"
    return tag("svg", content, viewBox=box, role="img", aria_label=chart.summary, class_="chart")


def _axes(frame: _Frame) -> Iterator[Html]:
    chart = frame.chart
    xs = frame.x(np.array([value for value, _ in chart.x.ticks]))
    ys = frame.y(np.array([value for value, _ in chart.y.ticks]))
    grids = {
        "x": "".join(f"M{x:.1f} {frame.top}V{frame.bottom}" for x in xs),
        "y": "".join(f"M{frame.left:.1f} {y:.1f}H{frame.right}" for y in ys),
        "": f"M{frame.left:.1f} {frame.top}V{frame.bottom}",
    }
    yield tag("path", d=grids[chart.grid], class_="grid")
    ticks = "".join(f"M{x:.1f} {frame.bottom}v4" for x in xs)
    yield tag("path", d=f"M{frame.left:.1f} {frame.bottom}H{frame.right}{ticks}", class_="axis")
    for x, (_, label) in zip(xs, chart.x.ticks, strict=True):
        half = CHARACTER_WIDTH * width(label) / 2
        yield tag("text", label, x=np.clip(x, half, WIDTH - half), y=frame.bottom + 16, text_anchor="middle")
    for y, (_, label) in zip(ys, chart.y.ticks, strict=True):
        yield tag("text", label, x=frame.left - 5, y=y + 3.5, text_anchor="end")
    yield tag("text", chart.x.label, x=(frame.left + frame.right) / 2, y=HEIGHT - 4, text_anchor="middle")
    middle = (frame.top + frame.bottom) / 2
    yield tag("text", chart.y.label, transform=f"translate(11 {middle})rotate(-90)", text_anchor="middle")


def _mark(frame: _Frame, mark: Mark) -> Html:
    match mark:
        case Boxes():
            corners = frame.x(mark.left), frame.y(mark.bottom), frame.x(mark.right), frame.y(mark.top)
            boxes = (f"M{a:.1f} {b:.1f}H{c:.1f}V{d:.1f}H{a:.1f}z" for a, b, c, d in np.transpose(corners))
            return tag("path", d="".join(boxes), fill=mark.colour)
        case Steps():
            d = "M" + "L".join(frame.points(mark.edges.repeat(2), np.pad(mark.heights.repeat(2), 1)))
            return tag("path", d=d, fill=mark.colour, fill_opacity=0.3, stroke=mark.colour, stroke_width=1.4)
        case Line():
            return _stroke(mark, "M" + "L".join(frame.points(mark.x, mark.y)))
        case Dots():
            path = "".join(f"M{point}h0" for point in frame.points(mark.x, mark.y))
            return tag("path", d=path, stroke=mark.colour, stroke_width=mark.size, stroke_linecap="round")
