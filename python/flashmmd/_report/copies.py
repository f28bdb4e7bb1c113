"""Shows generated rows beside the training rows that they resemble: as text, as a page, and as panels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Floats, Ints
from .axes import number_ticks, share_axis
from .chart import Axis, Chart, Line, Mark, Panel, Picture, Steps
from .charts.images import as_bytes, thumbnail_grid
from .markup import Html, join, table, tag
from .palette import ACCENT, SAMPLES
from .scaffold import aside, cut_notice, document, figures, section
from .text import count, shorten

_PRINTED_PAIRS = 5  # More would push the verdict off a terminal's screen.
_PRINTED_WIDTH = 110  # Columns are printed while they fit this width.
_PAGE_COLUMNS = 60  # A page shows this many columns.
_PAGE_CELL_WIDTH = 200  # A cell on the page may be a whole text, up to this width.
_LARGEST_IMAGE = 128  # Thinning images to this many pixels a side keeps the page small.
_BARS = 25  # The histogram of the ratios has this many.
_RATIO = "A row's ratio is its distance to the nearest training row, over that to the fifth nearest."


@dataclass(frozen=True)
class Copies:
    """What the copying test found, as plain values."""

    headline: str
    sentences: list[str]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    ratios: tuple[Floats, Floats]  # These are of all the generated rows, and of all the held-out ones.
    cutoff: float | None
    suspects: int
    rows: Ints  # These generated rows are shown, the closest first.
    originals: Ints
    cells: dict[str, tuple[list[str], list[str]]]  # Each column has those rows' texts, and their originals'.
    images: tuple[Array, Array] | None

    @property
    def title(self) -> str:
        return "Suspects beside their originals" if self.suspects else "The closest rows, none accused"


def _lines(copies: Copies, pairs: int, cell_width: int) -> Iterator[list[str]]:
    """Yield a table's headings, and then a line for each generated row and one for its original."""
    yield ["row", "ratio", *(shorten(name, cell_width) for name in copies.cells)]
    for at, (row, original) in enumerate(zip(copies.rows[:pairs], copies.originals, strict=False)):
        heads = [f"generated {row}", f"{copies.ratios[0][row]:.2f}"], [f"train {original}", ""]
        for side, head in enumerate(heads):
            yield [*head, *(shorten(texts[side][at], cell_width) for texts in copies.cells.values())]


def printed_pairs(copies: Copies) -> list[str]:
    """Return the lines that show the first suspects, or none if there are no suspects."""
    if not copies.suspects:
        return []
    if not copies.cells:
        pairs = zip(copies.rows[:_PRINTED_PAIRS], copies.originals, strict=False)
        lines = [f"  generated {a} is like train {b} (ratio {copies.ratios[0][a]:.2f})" for a, b in pairs]
    else:
        cell_width = max(_PRINTED_WIDTH // (1 + len(copies.cells)), 24)
        grid = list(_lines(copies, _PRINTED_PAIRS, cell_width))
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        fitting = int(np.count_nonzero(np.cumsum(np.add(widths, 2)) <= _PRINTED_WIDTH))
        lines = ["  " + "  ".join(map(str.ljust, line[:fitting], widths)).rstrip() for line in grid]
        lines += [f"  and {count(len(widths) - fitting, 'more column')}"] * (fitting < len(widths))
    call = "to_html(path)" if copies.images is None else "plot() or to_html(path)"
    return ["", "The closest suspects, counted from 0:", *lines, f"To see more, call {call}."]


def _ratio_chart(copies: Copies) -> Chart:
    edges = np.linspace(0, 1, _BARS + 1)
    shares = [np.histogram(ratios, edges)[0] / len(ratios) for ratios in copies.ratios]
    y = share_axis(max(own.max() for own in shares))
    kinds = zip(shares, SAMPLES, ("generated", "held out"), strict=True)
    marks: list[Mark] = [Steps(edges, own, colour, label) for own, colour, label in kinds]
    if copies.cutoff is not None:
        marks.append(Line(np.full(2, copies.cutoff), np.array([0, y.end]), ACCENT, "cutoff", (2, 2)))
    medians = [float(np.median(ratios)) for ratios in copies.ratios]
    summary = f"The median ratio is {medians[0]:.2f} in generated rows and {medians[1]:.2f} in held-out ones."
    x = Axis(-0.02, 1.02, number_ticks(0, 1), "ratio")
    return Chart(
        "Closeness to the training rows", f"{_RATIO} Copies lie to the left.", summary, x, y, (*marks,)
    )


def _image_pairs(copies: Copies, images: tuple[Array, Array]) -> Picture:
    step = math.ceil(max(images[0].shape[1:3]) / _LARGEST_IMAGE)
    left, right = (stack[:, ::step, ::step].astype(np.float64) for stack in images)
    # Noise may overshoot the training images' range, and would then turn their black to grey.
    left = left.clip(right.min(), right.max()) if np.ptp(right) > 0 else left
    pixels = thumbnail_grid(as_bytes(np.concatenate([left, right], axis=2)), SAMPLES[0])
    caption = "In each frame the generated image is on the left, and its nearest training image on the right."
    summary = f"{count(len(copies.rows), 'generated image')}, each beside its nearest training image."
    return Picture(copies.title, caption, summary, pixels)


def copies_panels(copies: Copies) -> list[Panel]:
    """Return the pairs of images, if there are any, and the chart of the ratios."""
    pictures = [] if copies.images is None else [_image_pairs(copies, copies.images)]
    return [*pictures, _ratio_chart(copies)]


def _messages(title: str, messages: tuple[str, ...], class_: str = "") -> Html:
    listing = tag("ul", (tag("li", shorten(message, 1000)) for message in messages))
    return section(title, listing, class_=class_) if messages else Html()


def copies_html(copies: Copies) -> str:
    """Return a self-contained page."""
    headings, *lines = (
        line[: 2 + _PAGE_COLUMNS] for line in _lines(copies, len(copies.rows), _PAGE_CELL_WIDTH)
    )
    listing = table(headings, lines, "cells")
    pairs = join(
        tag("div", listing, class_="scrolling", tabindex=0, role="region", aria_label=copies.title),
        aside("Each sample's rows are counted from 0. ", _RATIO),
        cut_notice(len(copies.rows), copies.suspects, "suspects", "suspects"),
        cut_notice(_PAGE_COLUMNS, len(copies.cells), "columns"),
    )
    lead = (tag("p", sentence, class_="lead") for sentence in copies.sentences)
    return document(
        copies.headline,
        tag("header", tag("h1", copies.headline), lead, class_="differ" * bool(copies.suspects)),
        _messages(count(len(copies.warnings), "warning"), copies.warnings, "warnings"),
        _messages("What was done to the data", copies.notes),
        figures(copies_panels(copies)),
        section(copies.title, pairs),
    )
