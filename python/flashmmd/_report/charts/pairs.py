"""Two columns against each other, in both samples."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..chart import Chart, Dots
from ..palette import SAMPLES
from ..text import shorten
from ..wording import sample_names
from .witness import drawn_rows, place

if TYPE_CHECKING:
    from ..._compare.findings import PairFinding
    from ..._compare.result import CompareResult

MOST_ROWS = 500  # of each sample


def pair_charts(result: CompareResult, most: int = 3) -> list[Chart]:
    """Of the pairs that differ, or failing that of the one that comes nearest, marked as such."""
    pairs = [pair for pair in result.pairs if pair.differs][:most] or result.pairs[:1]
    return [_pair_chart(result, pair) for pair in pairs]


def _pair_chart(result: CompareResult, pair: PairFinding) -> Chart:
    rng, split = np.random.default_rng(0), result.sample_sizes[0]
    rows, by_name = (
        drawn_rows(result.sample_sizes, MOST_ROWS, rng),
        {own.name: own for own in result._table.columns},
    )
    x, x_axis = place(by_name[pair.names[0]], rows, split, rng, vertical=False)
    y, y_axis = place(by_name[pair.names[1]], rows, split, rng, vertical=True)
    shown = ~np.isnan(x + y)
    marks = tuple(
        Dots(x[shown & side], y[shown & side], colour, name, size=3)
        for side, colour, name in zip(
            (rows < split, rows >= split), SAMPLES, sample_names(result), strict=True
        )
    )
    caption = "A dot is a row." if pair.differs else "No clear difference in this pair. A dot is a row."
    if shown.sum() < sum(result.sample_sizes):
        caption += f" {shown.sum():,} of {sum(result.sample_sizes):,} rows are shown."
    title = " and ".join(shorten(name, 24) for name in pair.names)
    return Chart(
        title, caption, f"Scatter plot: {shorten(pair.description, 300)}.", x_axis, y_axis, marks, grid=""
    )
